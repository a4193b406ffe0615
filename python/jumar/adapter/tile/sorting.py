"""Tile operations that sort. All sort in descending order, and keep equal values in their order."""

from __future__ import annotations

from jumar.adapter.tile.operands import integers, tile, whole
from jumar.errors import JumarValueError
from jumar.trace.buffer import Memory
from jumar.trace.builder import current
from jumar.trace.expr import Index, known
from jumar.trace.operation import operate

__all__ = [
    "init_sort_buf", "merge_sort", "sort", "sort32", "topk",
]  # fmt: skip


def sort(dst: Memory, src: Memory, actual_num: Index, *, tmp: Memory | None = None) -> None:
    """Sorts the first `actual_num` elements into `value, index, value, index, ...`, all in the data's dtype.

    The count is rounded up to 32 with -inf, which a float32 `src` keeps.
    """
    topk(dst, src, (actual_num + 31) // 32 * 32, actual_num)


def topk(dst: Memory, src: Memory, K: Index, actual_num: Index, *, tmp: Memory | None = None) -> None:
    """The first `K` pairs that `sort` would give."""
    operate("sort", whole(dst, "dst"), whole(src, "src"), *integers(actual_num, K))


def sort32(dst: Memory, src0: Memory, src1: Memory) -> None:
    """Sorts each 32 values of `src0` into 8-byte records: the value, then its uint32 tag from `src1`."""
    operate("sort32", whole(dst, "dst"), whole(src0, "src0"), whole(src1, "src1"))


def merge_sort(
    dst: Memory,
    src0: Memory,
    src1: Memory,
    src2: Memory | None = None,
    src3: Memory | None = None,
    *,
    tmp: Memory | None = None,
) -> None:
    """Merges two to four sorted lists of 8-byte records."""
    lists = [tile(source, "a list") for source in (src0, src1, src2, src3) if source is not None]
    if len(lists) < 2:
        raise JumarValueError("there is only one list to merge", "pass two to four")
    operate("merge", tile(dst, "dst"), *lists)


def init_sort_buf(buffer: Memory, num: Index, rsv: Index) -> None:
    """Fills `num` 32-bit words with records of -inf and the tag -1."""
    if known(num - rsv) != 0:
        current().warn("upstream takes the count from `rsv` and ignores `num`", "pass the count as both")
    operate("fill_records", whole(buffer, "buffer"), *integers(num))
