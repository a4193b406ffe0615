"""Compiling without running."""

from tilelang.engine.lower import lower
from tilelang.engine.param import KernelParam

__all__ = ["KernelParam", "lower"]
