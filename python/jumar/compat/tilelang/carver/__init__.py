"""Tile sizes worth trying."""

from jumar.host.carver import Ascend, Hint, MatmulTemplate

from tilelang.carver import arch

__all__ = ["Ascend", "Hint", "MatmulTemplate", "arch"]
