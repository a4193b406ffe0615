"""Functions that a script calls by name: those of the chip's own library, and upstream's transfers."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from typing import Any

from jumar.errors import JumarTypeError, JumarValueError, NotBuiltError
from jumar.mainline import formulas, threads
from jumar.mainline.launch import RAW_C, get_block_binding, get_block_extent
from jumar.mainline.layouts import require_known_layout
from jumar.mainline.memory import flat_view
from jumar.trace import maths
from jumar.trace.buffer import Buffer, Memory, Region, as_area
from jumar.trace.builder import Kind, current
from jumar.trace.dtypes import F32, U32, DType, as_dtype
from jumar.trace.expr import Expr, Index, Scalar, apply, as_index, atom, convert, known, let
from jumar.trace.operation import operate

__all__ = ["call_extern", "call_intrin", "call_pure_extern"]

_Function = Callable[..., Any]

# ---- The library ----


def _on(kind: DType, function: _Function) -> _Function:
    """C converts the arguments to the parameters' type."""

    @functools.wraps(function)
    def converted(*args: Scalar) -> Any:
        return function(*(convert(arg, kind) for arg in args))

    return converted


def _ignoring_nan(function: str) -> _Function:
    def extreme(a: Expr, b: Expr) -> Any:
        a, b = let(a), let(b)
        return maths.if_then_else(a != a, b, maths.if_then_else(b != b, a, apply(function, a, b)))

    return extreme


_AS_NAMED = (
    "acos acosh asin asinh atan atan2 atanh ceil copysign cos cosh erf exp exp2 exp10 expm1 floor hypot log "
    "log1p log2 log10 nearbyint nextafter round rsqrt sin sinh sqrt tan tanh trunc"
)
_ON_FLOATS: dict[str, _Function] = {
    **{name: getattr(maths, name, None) or getattr(formulas, name) for name in _AS_NAMED.split()},
    "fabs": maths.abs,
    "fdivide": lambda a, b: a / b,
    "fma": lambda a, b, c: apply("fma", a, b, c),
    "fmax": _ignoring_nan("max"),
    "fmin": _ignoring_nan("min"),
    "fmod": lambda a, b: maths.fmod(a, b),
    "pow": lambda a, b: a**b,
    "rint": maths.nearbyint,
}
_SHUFFLES = {"shfl": "sync", "shfl_xor": "xor", "shfl_up": "up", "shfl_down": "down"}
_LIBRARY: dict[str, _Function] = {
    **{f"{name}f": _on(F32, function) for name, function in _ON_FLOATS.items()},
    **{
        prefix + name: functools.partial(threads.shuffled, how)
        for name, how in _SHUFFLES.items()
        for prefix in ("asc_", "__")
    },
    "asc_activemask": threads.activemask,
    "asc_all": lambda predicate: threads.ballot(maths.Not(predicate)) == 0,
    "asc_any": lambda predicate: threads.ballot(predicate) != 0,
    "asc_ballot": threads.ballot,
    "asc_get_block_idx": lambda: get_block_binding(),
    "asc_get_block_num": lambda: get_block_extent(),
    "asc_get_sub_block_id": lambda: atom("vector_id"),
    "asc_reduce_add": threads.warp_reduce_sum,
    "asc_reduce_max": threads.warp_reduce_max,
    "asc_reduce_min": threads.warp_reduce_min,
    "asc_syncthreads": threads.sync_threads,
    "__clz": _on(U32, formulas.clz),
    "__popc": _on(U32, formulas.popcount),
}


def _call(name: str, function: _Function, args: tuple[object, ...]) -> Any:
    try:
        inspect.signature(function).bind(*args)
    except TypeError as error:
        raise JumarTypeError(f"`{name}` cannot take {len(args)} arguments", str(error)) from None
    return function(*args)


def call_extern(dtype: object, func_name: str, *args: object) -> Any:
    """A function of the chip's library: a core's index, a shuffle, a vote, or C's mathematics on float32."""
    name = str(func_name).removeprefix("::")
    if name not in _LIBRARY:
        raise NotBuiltError(f"T.call_extern of `{name}` is not built in Jumar", RAW_C)
    result = _call(name, _LIBRARY[name], args)
    return None if result is None else convert(result, as_dtype(dtype))


call_pure_extern = call_extern

# ---- Transfers in bytes ----


def _elements(size: Index, kind: DType) -> Index:
    if (known(size) or 0) % kind.bytes:
        raise NotBuiltError(
            f"a transfer cannot cut {kind.name} at {size} bytes", "T.view the tensor as uint8"
        )
    return as_index(size, "a number of bytes") // kind.bytes


def _windows(gm: Memory, ub: Memory, rows: Index, size: Index, pitches: tuple[Index, Index]) -> list[str]:
    """The pitches, from the start of one row to the next, are GM's and UB's."""
    far, near = as_area(gm, "the address in GM"), as_area(ub, "the address in UB")
    if (far.buffer.space, near.buffer.space) != ("gm", "ub") or current().inside(Kind.TASK):
        raise JumarValueError(
            "this transfer is between GM and UB, outside vector functions", "check its order, or use T.copy"
        )
    kind, tile = far.buffer.kind, near.buffer
    if min(kind.bits, tile.kind.bits) < 8:
        raise NotBuiltError("a transfer of float4 in bytes is not built", "T.view both sides as uint8")
    require_known_layout(tile)
    if tile.layout or tile.kind is not kind:
        first = tile.stored_position(near.starts) * tile.kind.bytes
        near = Region(flat_view(tile, kind), (_elements(first, kind),), (1,))
    sides: tuple[Buffer | Region, ...] = (far, near)
    return [
        side.window(as_index(rows), _elements(size, kind), _elements(pitch, kind))
        for side, pitch in zip(sides, pitches, strict=True)
    ]


def _load(
    dst: Memory,
    src: Memory,
    sid: Index,
    rows: Index,
    size: Index,
    left_pad: Index,
    right_pad: Index,
    data_select: Index,
    l2_cache_ctrl: Index,
    src_pitch: Index,
    dst_pitch: Index,
) -> None:
    if known(left_pad) != 0 or known(right_pad) != 0:
        raise NotBuiltError("a transfer in bytes that pads is not built", "use T.copy with `pad_value`")
    operate("load", *reversed(_windows(src, dst, rows, size, (src_pitch, dst_pitch))))


def _store(
    dst: Memory,
    src: Memory,
    sid: Index,
    rows: Index,
    size: Index,
    l2_cache_ctrl: Index,
    dst_pitch: Index,
    src_pitch: Index,
) -> None:
    operate("store", *_windows(dst, src, rows, size, (dst_pitch, src_pitch)), "replace")


_INTRINSICS: dict[str, _Function] = {"tl.ascend_copy_gm_to_ubuf": _load, "tl.ascend_copy_ubuf_to_gm": _store}


def call_intrin(dtype: object, func_name: str, *args: object) -> None:
    """Upstream's own transfers between GM and UB, whose pitch may vary. They are not clamped."""
    if func_name not in _INTRINSICS:
        raise NotBuiltError(
            f"T.call_intrin of `{func_name}` is not built in Jumar", "use the dialect's function for it"
        )
    _call(func_name, _INTRINSICS[func_name], args)
