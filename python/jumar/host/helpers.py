"""The small things that scripts take from `tilelang`."""

from __future__ import annotations

import logging
from typing import Any

from jumar.trace.dtypes import as_dtype


class DataType(str):
    """A dtype's name, which also knows its size: `DataType("float16").bits` is 16."""

    lanes = 1

    def __new__(cls, dtype: object) -> DataType:
        return super().__new__(cls, as_dtype(dtype).name)

    @property
    def bits(self) -> int:
        return as_dtype(self).bits

    @property
    def bytes(self) -> int:
        return (self.bits + 7) // 8

    def itemsize(self) -> int:
        return self.bytes


def cdiv(a: Any, b: Any) -> Any:
    """`a / b`, rounded up. Either may be a symbol."""
    return (a + b - 1) // b


def next_power_of_2(x: int) -> int:
    """The least power of two that is not below `x`."""
    return 1 << max(int(x) - 1, 0).bit_length()


def set_log_level(level: int | str) -> None:
    """Set the level of the `tilelang` logger. Findings do not go through it."""
    logging.getLogger("tilelang").setLevel(level.upper() if isinstance(level, str) else level)
