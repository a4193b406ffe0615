"""TileLang for the Ascend 950."""

from jumar.lazy import lazy_names

__getattr__ = lazy_names(__name__)
