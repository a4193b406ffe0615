"""A TileLang toolchain for Ascend NPUs that needs no NPU."""

__version__ = "0.1.0"
