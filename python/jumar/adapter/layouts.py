"""The layouts that `T.annotate_layout` takes, which scripts import from `tilelang.intrinsics`."""

from __future__ import annotations

from typing import NamedTuple

from jumar.trace.buffer import Buffer, as_buffer


class Layout(NamedTuple):
    name: str
    buffer: Buffer


def make_zn_layout(buf: Buffer) -> Layout:
    """Fractals of 16 rows by 32 bytes, stored column by column. L1 has this by default."""
    return Layout("zN", as_buffer(buf, "`buf`"))


def make_nz_layout(buf: Buffer) -> Layout:
    """The transpose of `make_zn_layout`."""
    return Layout("nZ", as_buffer(buf, "`buf`"))


def make_col_major_layout(buf: Buffer) -> Layout:
    """Whole columns, one after another."""
    return Layout("column-major", as_buffer(buf, "`buf`"))
