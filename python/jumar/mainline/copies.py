"""Copies and fills."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from jumar.errors import JumarValueError, NotBuiltError
from jumar.mainline.cube import unit_flag
from jumar.mainline.lanes import copy_in_lanes, element_at, fill_in_lanes, on_scalar_unit
from jumar.mainline.launch import vector_index
from jumar.mainline.layouts import require_known_layout
from jumar.mainline.memory import flat_view
from jumar.trace import maths
from jumar.trace.buffer import Buffer, Element, Memory, Region, as_area, as_memory, differ
from jumar.trace.builder import Kind, current
from jumar.trace.control import grid, serial
from jumar.trace.dtypes import FP4, as_dtype
from jumar.trace.expr import Cell, Expr, Index, Scalar, as_index, convert, distance, known, truth
from jumar.trace.function import quote
from jumar.trace.operation import operate

__all__ = [
    "ascend_nd2nz_post_copy",
    "ascend_set_copy_pad_value",
    "async_copy",
    "clear",
    "copy",
    "dual_copy",
    "fill",
    "set_atomic",
    "set_atomic_none",
]

_CACHE_POLICIES = tuple(
    f"{family}_{policy}"
    for family, policies in {
        "NORMAL": "FV LV PERS PREF RED",
        "NOTALLOC": "KEEP CLEAN DROP CI PW PI RED",
        "IDS": "FV LV PERS PREF",
        "EXCLUSIV": "FV LV PERS PREF",
        "WBH": "FV LV PERS RED",
        "WTS": "FV LV PERS RED",
    }.items()
    for policy in policies.split()
)
_ATOMIC_DTYPES = ("float32", "float16", "bfloat16", "int8", "int16", "int32")
_PRIVATE = ("local", "fragment")
_UNSAID = -1


def _check_cache_policy(policy: object) -> None:
    if isinstance(policy, str) and not policy.upper().endswith((*_CACHE_POLICIES, "INVALID")):
        raise JumarValueError(
            f"there is no l2_cache_ctrl {policy!r}", f"use one of {', '.join(_CACHE_POLICIES)}"
        )


def _is_by_elements(source: Buffer, target: Buffer) -> bool:
    if current().inside(Kind.TASK) or source.space in _PRIVATE or target.space in _PRIVATE:
        return True
    return (
        source.space == target.space and source.space in ("gm", "ub") and not (source.layout or target.layout)
    )


def copy(
    src: Memory,
    dst: Memory,
    *,
    coalesced_width: int | None = None,
    transpose: bool = False,
    l2_cache_ctrl: int | str | None = None,
    unit_flag_ctrl: Scalar | None = None,
    sub_blockid: Index | None = None,
    l0_pitch: int | None = None,
    pad_value: Scalar | None = None,
    data_select: bool = False,
    annotations: Mapping[str, Any] | None = None,
    loop_layout: object = None,
) -> None:
    """Copies a tile, clamped to both buffers. An element is a start, and takes the other side's extents.

    What is cut off keeps its old contents in UB, and becomes zeros in L1. `pad_value` completes each row
    of UB to 32 bytes. A copy from L0C to UB reaches the one Vector core `sub_blockid`.
    """
    if isinstance(dst, Cell):
        dst.assign(src)
        return
    source, target = as_memory(src, "src"), as_memory(dst, "dst")
    notes = annotations or {}
    transpose, data_select = notes.get("transpose", transpose), notes.get("data_select", data_select)
    _check_cache_policy(notes.get("l2_cache_ctrl", l2_cache_ctrl))
    if pad_value is not None and data_select:
        raise JumarValueError("`pad_value` and `data_select` are mutually exclusive", "pass only one")
    if isinstance(source, Buffer) and isinstance(target, Buffer) and differ(source.size, target.size):
        is_half = (source.space, target.space) == ("l0c", "ub") and known(source.size - 2 * target.size) == 0
        raise JumarValueError(
            f"element count mismatch: `{source}` and `{target}` differ in size",
            "give each Vector core its half with T.dual_copy" if is_half else "slice the larger one",
        )
    if isinstance(source, Element) and isinstance(target, Element):
        target.assign(source)
    elif _is_by_elements(source.buffer, target.buffer):
        if transpose or data_select or pad_value is not None:
            raise JumarValueError("a copy by elements can neither transpose nor pad", "write it as a loop")
        with on_scalar_unit(source.buffer, target.buffer):
            copy_in_lanes(source, target)
    else:
        if pad_value is not None:
            ascend_set_copy_pad_value(pad_value, target.buffer.kind)
        vector = notes.get("sub_blockid", sub_blockid)
        with unit_flag("fix", source, notes.get("unit_flag_ctrl", unit_flag_ctrl)):
            _transfer(source, target, transpose, data_select or pad_value is not None, vector)


async_copy = copy


def _transfer(
    source: Buffer | Region | Element,
    target: Buffer | Region | Element,
    transpose: object = False,
    pads: object = False,
    vector: Index | None = None,
) -> None:
    for side in (source, target):
        require_known_layout(side.buffer)
    kinds = (source.buffer.kind, target.buffer.kind)
    if FP4 in kinds and kinds != (FP4, FP4):
        raise JumarValueError(
            "a copy cannot convert to or from float4", "use T.view for its bytes, or T.simd.vcvt"
        )
    if FP4 in kinds and transpose:
        _turn_float4(source, target)
        return
    if target.buffer.layout == "scales":
        source.buffer.layout = "scales"
    operate(
        "dma", target, source, truth(transpose), truth(pads), _UNSAID if vector is None else as_index(vector)
    )


def _turn_float4(source: Buffer | Region | Element, target: Buffer | Region | Element) -> None:
    is_into_l0 = source.buffer.space == "l1" and target.buffer.space in ("l0a", "l0b")
    if not is_into_l0 or isinstance(source, Element) or isinstance(target, Element):
        raise NotBuiltError(
            "a copy that transposes float4 is built only between slices of L1 and L0",
            "load L1 as the tensor lies, and transpose on the way to L0A or L0B",
        )
    rows = maths.min(source.shape[-1], target.shape[-2])
    pairs = (maths.min(source.shape[-2], target.shape[-1]) + 1) // 2
    operate(
        "turn_float4",
        target.window(rows, pairs, target.buffer.shape[-1] // 2),
        source.window(2 * pairs, (rows + 1) // 2, source.buffer.shape[-1] // 2),
    )


def _halved_axis(full: Buffer | Region, half: Buffer | Region) -> int:
    """Counted from the end. A tail of run-time length is judged by the buffers' shapes."""
    axes = [-1] if len(full.shape) == len(half.shape) == 1 else [-2, -1]
    if min(len(full.shape), len(half.shape)) >= len(axes):
        for whole, part in ((full, half), (full.buffer, half.buffer)):
            halved = [axis for axis in axes if known(distance(2 * part.shape[axis], whole.shape[axis])) == 0]
            if len(halved) == 1 and not differ(2 * half.shape[halved[0]], full.shape[halved[0]]):
                return halved[0]
    raise JumarValueError(
        f"Cannot infer the dual_copy split between the shapes {list(full.shape)} and {list(half.shape)}",
        "make the side in UB half of the other, in exactly one of the last two dimensions",
    )


def _half_of(full: Buffer | Region, axis: int, size: Index, which: Index) -> Region:
    starts, shape = list(full.starts), list(full.shape)
    starts[axis] += which * size
    shape[axis] = size
    return Region(full.buffer, tuple(starts), tuple(shape))


def dual_copy(
    src: Memory, dst: Memory, *, unit_flag_ctrl: Scalar | None = None, l2_cache_ctrl: int | str = 0
) -> None:
    """Copies between a whole tile and its halves, one in the UB of each Vector core."""
    source, target = as_area(src, "src"), as_area(dst, "dst")
    if isinstance(src, Expr) or isinstance(dst, Expr):
        raise JumarValueError("T.dual_copy takes slices or whole buffers, not elements", "slice both sides")
    _check_cache_policy(l2_cache_ctrl)
    path = (source.buffer.space, target.buffer.space)
    if path not in (("l0c", "ub"), ("gm", "ub"), ("ub", "gm"), ("ub", "l1")) or current().inside(Kind.TASK):
        raise JumarValueError(
            f"T.dual_copy cannot go from {path[0].upper()} to {path[1].upper()} here",
            "use it outside vector functions, from L0C or GM to UB, or from UB to GM or L1",
        )
    full, half = (target, source) if path[0] == "ub" else (source, target)
    axis, vector = _halved_axis(full, half), vector_index()
    if path[0] != "l0c":
        part = _half_of(full, axis, half.shape[axis], vector)
        _transfer(*((half, part) if path[0] == "ub" else (part, half)))
        return
    if source.dtype != target.dtype:
        raise JumarValueError(
            f"T.dual_copy cannot turn {source.dtype} into {target.dtype}", "convert it in a vector function"
        )
    if axis == -1 and differ(full.shape[-1] % 32, 0):
        raise JumarValueError(f"L0C's {full.shape[-1]} columns cannot be split", "make them a multiple of 32")
    with unit_flag("fix", source, unit_flag_ctrl):
        for which in (0, 1):
            _transfer(_half_of(full, axis, full.shape[axis] // 2, which), half, vector=which)


def ascend_nd2nz_post_copy(
    dst: Memory,
    src: Memory,
    rows: int,
    cols: int,
    full_rows: int | None = None,
    dst_dtype: str | None = None,
    *,
    src_pitch: int | None = None,
    dst_pitch: int | None = None,
    dtype: str | None = None,
) -> None:
    """Moves columns of 32 bytes and `rows` rows from UB to L1, as they lie.

    They are `src_pitch` rows apart in UB, by default `rows + 1`, and `dst_pitch` or `full_rows` in L1.
    """
    target, source = as_area(dst, "dst"), as_area(src, "src")
    if (source.buffer.space, target.buffer.space) != ("ub", "l1") or len(target.shape) < 2:
        raise JumarValueError("this copy goes from UB to a matrix in L1", "use T.copy for other paths")
    kind, height = target.buffer.kind, (target.buffer.shape[-2] + 15) // 16 * 16
    named = str(dtype or dst_dtype or kind.name).removesuffix("_t")
    if as_dtype(named).bits != kind.bits or known(dst_pitch or full_rows or height) != height:
        raise JumarValueError(
            f"`{target.buffer}` lies in columns of {height} rows of {kind.name}", "pass that pitch and dtype"
        )
    width, pitch = 256 // kind.bits, rows + 1 if src_pitch is None else src_pitch
    flat = flat_view(source.buffer, kind)
    first = source.buffer.stored_position(source.starts) * source.buffer.kind.bits // kind.bits
    for column in serial(cols // width):
        corner = (*target.starts[:-1], target.starts[-1] + column * width)
        operate(
            "ub_to_l1",
            Region(target.buffer, corner, target.shape).window(rows, width, target.buffer.shape[-1]),
            Region(flat, (first + column * pitch * width,), (1,)).window(rows, width, width),
        )


def fill(buffer: Memory, value: Scalar, annotations: object = None) -> None:
    """Sets every element. In UB and outside a vector function, that is a loop on the scalar unit."""
    area = as_area(buffer, "what is filled")
    space = area.buffer.space
    if space.startswith("l0"):
        raise JumarValueError(
            f"`{area.buffer}` is in {space.upper()}, which cannot be filled",
            "start a sum with T.gemm(..., clear_accum=True)",
        )
    if space != "l1":
        with on_scalar_unit(area.buffer):
            fill_in_lanes(area, value)
        return
    *planes, rows, columns = (1, 1, *area.shape)[-max(len(area.shape), 2) :]
    for index in grid(*planes, 1):
        plane = index[:-1] if planes else ()
        corner = element_at(area, (*plane, 0, 0)[: len(area.shape)])
        tile = Region(area.buffer, corner.indices, area.shape).window(rows, columns, area.buffer.shape[-1])
        operate("fill_l1", tile, convert(value, area.buffer.kind))


def clear(buffer: Memory, annotations: object = None) -> None:
    """Fills with zeros."""
    fill(buffer, 0)


def ascend_set_copy_pad_value(value: Scalar, dtype: object = None) -> None:
    """Sets what later copies with `data_select=True` pad their rows with."""
    if dtype is None and not isinstance(value, Expr):
        raise JumarValueError(
            "a Python number needs a dtype here", 'pass dtype="float32", or whichever the copy has'
        )
    kind = as_dtype(dtype or getattr(value, "kind", None))
    if kind.bits not in (8, 16, 32):
        raise JumarValueError(f"a copy cannot pad with {kind.name}", "use a dtype of 8, 16 or 32 bits")
    operate("set_pad", maths.reinterpret(f"uint{kind.bits}", convert(value, kind)))


def set_atomic(op: str = "add", dtype: object = "float32") -> None:
    """Makes this core's later copies to GM combine with what is there, until `set_atomic_none`."""
    if op not in ("add", "max", "min"):
        raise JumarValueError(f"there is no atomic op {op!r}", 'use "add", "max" or "min"')
    if (name := as_dtype(dtype).name) not in _ATOMIC_DTYPES:
        raise JumarValueError(f"a copy cannot combine {name} atomically", f"use one of {_ATOMIC_DTYPES}")
    operate("set_atomic", op, quote(name))


def set_atomic_none() -> None:
    """Makes later copies to GM replace what is there again."""
    operate("set_atomic", "replace", quote(""))
