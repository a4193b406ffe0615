"""Tile operations that are given in the hardware's own terms.

A block is 32 bytes, and a repeat is 8 blocks. Strides count blocks unless stated, and `mask` is the number of
elements that take part in each repeat.
"""

from __future__ import annotations

from collections.abc import Sequence

from jumar.adapter.tile.operands import integers, leading, one_of, tile, whole
from jumar.errors import JumarAssertionError
from jumar.trace.buffer import Memory, as_area, as_memory
from jumar.trace.builder import current
from jumar.trace.dtypes import I64
from jumar.trace.expr import Index, Scalar, as_expr, convert, known, truth
from jumar.trace.operation import operate

__all__ = [
    "bilinear_interpolation", "block_reduce_max", "block_reduce_min", "block_reduce_sum", "brcb",
    "brcb_experiment", "datacachecleanandinvalid_experiment", "fill_experiment", "gatherb",
    "gathermask_experiment", "reduce_sum_experiment", "reduce_sum_mask_experiment", "sum_experiment",
    "wholereducemax", "wholereducemin", "wholereducesum",
]  # fmt: skip

_ORDERS = {"ORDER_VALUE_INDEX": 0, "ORDER_INDEX_VALUE": 1, "ORDER_ONLY_VALUE": 2, "ORDER_ONLY_INDEX": 3}


def _strided(op: str, dst: Memory, src: Memory, *counts: Index) -> None:
    operate(op, whole(dst, "dst"), whole(src, "src"), *integers(*counts))


def brcb_experiment(
    dst: Memory, src: Memory, repeat_times: Index, dst_blk_stride: Index, dst_repeat_stride: Index
) -> None:
    """`src[8 * r + k]` fills the block of `dst` at `r * dst_repeat_stride + k * dst_blk_stride`."""
    size, repeats = known(as_area(src, "src").size), known(repeat_times)
    if size is not None and repeats is not None and size < 8 * repeats:
        raise JumarAssertionError(
            f"{repeats} repeats read {8 * repeats} elements, but `src` has {size}",
            "use one repeat for every 8",
        )
    counts = integers(repeat_times, dst_blk_stride, dst_repeat_stride)
    operate("spread_blocks", tile(dst, "dst"), tile(src, "src"), *counts)


def brcb(
    dst: Memory, src: Memory, repeat_times: Index, dst_blk_stride: Index, dst_repeat_stride: Index
) -> None:
    """The old name of `brcb_experiment`."""
    current().warn("upstream emits nothing for T.tile.brcb", "use T.tile.brcb_experiment")
    brcb_experiment(dst, src, repeat_times, dst_blk_stride, dst_repeat_stride)


def gatherb(
    dst: Memory,
    src0: Memory,
    offset: Memory,
    repeat_time: Index,
    dst_blk_stride: Index,
    dst_rep_stride: Index,
) -> None:
    """Each uint32 byte offset fetches one block of `src0`, 8 in a repeat."""
    operands = whole(dst, "dst"), whole(src0, "src0"), whole(offset, "offset")
    operate("gather_blocks", *operands, *integers(repeat_time, dst_blk_stride, dst_rep_stride))


def block_reduce_sum(
    dst: Memory,
    src: Memory,
    repeat: Index,
    mask: Index,
    dstPepStride: Index,
    srcBlkStride: Index,
    srcRepStride: Index,
) -> None:
    """The sum of each block of `src`. `dstPepStride` counts 8 results."""
    _strided("block_sum", dst, src, mask, repeat, dstPepStride, srcBlkStride, srcRepStride)


def block_reduce_max(
    dst: Memory,
    src: Memory,
    repeat: Index,
    mask: Index,
    dstPepStride: Index,
    srcBlkStride: Index,
    srcRepStride: Index,
) -> None:
    """The largest of each block of `src`. `dstPepStride` counts 8 results."""
    _strided("block_max", dst, src, mask, repeat, dstPepStride, srcBlkStride, srcRepStride)


def block_reduce_min(
    dst: Memory,
    src: Memory,
    repeat: Index,
    mask: Index,
    dstPepStride: Index,
    srcBlkStride: Index,
    srcRepStride: Index,
) -> None:
    """The least of each block of `src`. `dstPepStride` counts 8 results."""
    _strided("block_min", dst, src, mask, repeat, dstPepStride, srcBlkStride, srcRepStride)


def wholereducesum(
    dst: Memory,
    src: Memory,
    mask: Index,
    repeattimes: Index,
    dstrepstride: Index,
    srcblkstride: Index,
    srcrepstride: Index,
) -> None:
    """The sum of each repeat of `src`. `dstrepstride` counts results."""
    _strided("repeat_sum", dst, src, mask, repeattimes, dstrepstride, srcblkstride, srcrepstride)


def wholereducemax(
    dst: Memory,
    src: Memory,
    mask: Index,
    repeattimes: Index,
    dstrepstride: Index,
    srcblkstride: Index,
    srcrepstride: Index,
    ReduceOrder: str = "ORDER_VALUE_INDEX",
) -> None:
    """The largest of each repeat of `src`, and its position as an integer's bits, as `ReduceOrder` says."""
    order = one_of(_ORDERS, ReduceOrder, "ReduceOrder")
    _strided("repeat_max", dst, src, mask, repeattimes, dstrepstride, srcblkstride, srcrepstride, order)


def wholereducemin(
    dst: Memory,
    src: Memory,
    mask: Index,
    repeattimes: Index,
    dstrepstride: Index,
    srcblkstride: Index,
    srcrepstride: Index,
    ReduceOrder: str = "ORDER_VALUE_INDEX",
) -> None:
    """The least of each repeat of `src`, and its position as an integer's bits, as `ReduceOrder` says."""
    order = one_of(_ORDERS, ReduceOrder, "ReduceOrder")
    _strided("repeat_min", dst, src, mask, repeattimes, dstrepstride, srcblkstride, srcrepstride, order)


def reduce_sum_experiment(dst: Memory, src: Memory, count: Index) -> None:
    """`dst[0]` = the sum of the first `count` elements."""
    sum_experiment(dst, src, (1, count, count))


def reduce_sum_mask_experiment(
    dst: Memory, src: Memory, mask: Index, repeatTime: Index, srcRepStride: Index
) -> None:
    """`dst[0]` = the sum of `mask` elements from each repeat."""
    _strided("strided_sum", dst, src, mask, repeatTime, srcRepStride)


def sum_experiment(dst: Memory, src: Memory, sumParams: Sequence[Index]) -> None:
    """With `sumParams = [rows, pitch, n]`, sums the first `n` elements of each row."""
    rows, pitch, columns = integers(*sumParams)
    source = as_area(whole(src, "src"), "src").window(rows, columns, pitch)
    operate("reduce_sum", leading(whole(dst, "dst"), rows), source, 1, False)


def gathermask_experiment(
    dst: Memory,
    src0: Memory,
    src1Pattern: Memory,
    reduceMode: bool,
    mask: Index,
    GatherMaskParams: Sequence[Index],
    rsvdCnt: Index,
) -> None:
    """Packs the elements whose pattern bit is set: of `mask` in each repeat if `reduceMode`, else of all.

    `GatherMaskParams` is `[block stride, repeats, repeat stride, the pattern's repeat stride]`.
    """
    operands = whole(dst, "dst"), whole(src0, "src0"), whole(src1Pattern, "src1Pattern")
    operate("compress", *operands, truth(reduceMode), *integers(mask, *GatherMaskParams))


def fill_experiment(
    dst: Memory,
    value: Scalar,
    mask: Sequence[Index],
    repeatTimes: Index,
    dstBlockStride: Index,
    dstRepeatStride: Index,
) -> None:
    """Fills the lanes of each repeat whose bit is set in `mask[0]`."""
    counts = integers(repeatTimes, dstBlockStride, dstRepeatStride)
    operate("fill_lanes", whole(dst, "dst"), as_expr(value), convert(mask[0], I64), *counts)


def bilinear_interpolation(
    dst: Memory,
    src0: Memory,
    src0_offset: Memory,
    src1: Memory,
    mask: Index,
    h_repeat: Index,
    repeat_mode: bool,
    dst_blk_stride: Index,
    v_r_offset: Index,
    v_repeat: Index,
) -> None:
    """Each of `v_repeat` outputs, `v_r_offset` elements apart, sums `h_repeat` steps.

    A step gathers 8 blocks of `src0` by byte offset, and scales them by the next value of `src1`, or by one
    value for each block if `repeat_mode`.
    """
    operands = whole(dst, "dst"), whole(src0, "src0"), whole(src0_offset, "src0_offset"), whole(src1, "src1")
    strides = integers(dst_blk_stride, v_r_offset, v_repeat)
    operate("bilinear", *operands, *integers(mask, h_repeat), truth(repeat_mode), *strides)


def datacachecleanandinvalid_experiment(dst: Memory, CacheLine: str, DcciDst: str) -> None:
    """Writes back and drops the scalar unit's cached lines of a tensor in global memory."""
    operate("flush_cache", as_memory(dst, "dst"))
