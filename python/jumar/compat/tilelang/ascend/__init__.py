"""TileLang for the Ascend 950."""
