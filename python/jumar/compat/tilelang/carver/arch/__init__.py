"""The chips that carver knows."""

from tilelang.carver.arch.ascend import Ascend, is_ascend_arch

__all__ = ["Ascend", "is_ascend_arch"]
