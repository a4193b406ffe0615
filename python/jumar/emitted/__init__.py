"""TileLang kernels as Ascend C: the source, the engine that runs it, and projects for the chip."""
