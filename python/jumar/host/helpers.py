"""The small things that scripts take from `tilelang`."""

from __future__ import annotations

import logging
from typing import Any

from jumar.trace.dtypes import TypeName


class _Size(int):
    """The adapter's TVM has `itemsize()`, and mainline's has `itemsize`."""

    def __call__(self) -> int:
        return int(self)


class DataType(TypeName):
    """A dtype's name, which also knows its size: `DataType("float16").bits` is 16."""

    @property
    def itemsize(self) -> _Size:
        return _Size(self.bytes)


def cdiv(a: Any, b: Any) -> Any:
    """`a / b`, rounded up. Either may be a symbol."""
    return (a + b - 1) // b


def next_power_of_2(x: int) -> int:
    """The least power of two that is not below `x`."""
    return 1 << max(int(x) - 1, 0).bit_length()


def set_log_level(level: int | str) -> None:
    """Set the level of the `tilelang` logger. Findings do not go through it."""
    logging.getLogger("tilelang").setLevel(level.upper() if isinstance(level, str) else level)
