"""The threads of a `T.SimtVF`: their indices and their warps."""

from __future__ import annotations

import operator
from collections.abc import Callable

from jumar.errors import JumarTypeError, JumarValueError
from jumar.mainline.tasks import enclosing_task
from jumar.trace import maths
from jumar.trace.buffer import Element, allocate
from jumar.trace.builder import Kind, current
from jumar.trace.dtypes import U32, U64, DType
from jumar.trace.expr import (
    Expr,
    Index,
    Scalar,
    as_constant,
    as_expr,
    atom,
    convert,
    let,
    truth,
)
from jumar.trace.operation import Operand, operate

__all__ = [
    "activemask",
    "all_sync",
    "any_sync",
    "ballot",
    "ballot_sync",
    "get_thread_binding",
    "get_thread_bindings",
    "get_thread_extent",
    "get_thread_extents",
    "shfl_down",
    "shfl_sync",
    "shfl_up",
    "shfl_xor",
    "sync_threads",
    "sync_warp",
    "warp_reduce_max",
    "warp_reduce_min",
    "warp_reduce_sum",
]

_WARP = 32
_WHOLE_WARP = 0xFFFFFFFF
_MOVES = {"xor": operator.xor, "down": operator.add, "up": operator.sub}
_WARP_DTYPES = ("float16", "float32", "int32", "uint32")


def single(element: Element) -> str:
    """The operand that is just this element."""
    return f"{element.text}{{1, 1, 1}}"


def result_of(kind: DType, emit: Callable[[str], None]) -> Expr:
    """The value that an operation leaves in the operand that `emit` is given."""
    element = allocate(1, kind, "local")[0]
    emit(single(element))
    return let(element)


def computed(op: str, kind: DType, *operands: Operand) -> Expr:
    return result_of(kind, lambda result: operate(op, result, *operands))


def get_thread_extents() -> list[int]:
    """How many threads there are along each of the three dimensions."""
    return list(enclosing_task("a thread's index or extent", "simt").facts["threads"])


def get_thread_bindings() -> list[Index]:
    """This thread's index along each of the three dimensions. The first varies fastest."""
    x, y, z = get_thread_extents()
    thread = atom("thread_id")
    if y * z == 1:
        return [thread, as_expr(0), as_expr(0)]
    return [thread % x, thread // x % y, thread // (x * y)]


def _dimension(dim: int) -> int:
    if as_constant(dim, "`dim`") not in range(3):
        raise JumarValueError(f"threads have no dimension {dim}", "use 0, 1 or 2")
    return int(dim)


def get_thread_binding(dim: int = 0) -> Index:
    """This thread's index along one dimension."""
    return get_thread_bindings()[_dimension(dim)]


def get_thread_extent(dim: int = 0) -> int:
    """How many threads there are along one dimension."""
    return get_thread_extents()[_dimension(dim)]


def sync_threads(barrier_id: int | None = None, arrive_count: int | None = None) -> None:
    """Waits for the other threads. Upstream adds these where UB needs them, unless that is switched off."""
    if current().inside(Kind.TASK):  # outside one there is only the scalar unit
        enclosing_task("T.sync_threads", "simt")
        operate("sync_threads", 0)


def sync_warp(mask: Index | None = None) -> None:
    """Waits for the other threads of the warp. Jumar runs them in step, so they are always there."""
    enclosing_task("T.sync_warp", "simt")


# ---- Warps ----


def _warp_reduce(how: str, value: Scalar) -> Expr:
    enclosing_task("a warp reduction", "simt")
    operand = as_expr(value)
    if operand.dtype not in _WARP_DTYPES:
        raise JumarTypeError(
            f"a warp cannot reduce {operand.dtype}", f"cast it to one of {', '.join(_WARP_DTYPES)}"
        )
    return computed("warp_reduce", operand.kind, operand, how)


def warp_reduce_sum(value: Scalar) -> Expr:
    """The sum over the active threads of this warp of 32."""
    return _warp_reduce("add", value)


def warp_reduce_max(value: Scalar) -> Expr:
    """The largest over the active threads of this warp of 32."""
    return _warp_reduce("max", value)


def warp_reduce_min(value: Scalar) -> Expr:
    """The least over the active threads of this warp of 32."""
    return _warp_reduce("min", value)


def ballot_sync(predicate: Scalar, mask: Index = _WHOLE_WARP) -> Expr:
    """A uint64 with a bit for each active thread of the warp, among `mask`, whose predicate holds."""
    enclosing_task("a vote", "simt")
    return convert(computed("ballot", U32, truth(predicate)) & convert(mask, U32), U64)


def ballot(predicate: Scalar) -> Expr:
    """A uint64 with a bit for each active thread of the warp whose predicate holds."""
    return ballot_sync(predicate)


def activemask() -> Expr:
    """A uint64 with a bit for each thread of the warp that has come this way."""
    return ballot_sync(True)


def note_gpu_only(name: str, fix: str = "use T.ballot or a T.warp_reduce function") -> None:
    enclosing_task(f"T.{name}", "simt")
    current().warn(f"upstream generates no Ascend code for T.{name}", fix)


def any_sync(predicate: Scalar, mask: Index = _WHOLE_WARP) -> Expr:
    """1 if the predicate holds in any active thread of the warp among `mask`, else 0."""
    note_gpu_only("any_sync")
    return (ballot_sync(predicate, mask) != 0).astype("int32")


def all_sync(predicate: Scalar, mask: Index = _WHOLE_WARP) -> Expr:
    """1 if the predicate holds in all active threads of the warp among `mask`, else 0."""
    note_gpu_only("all_sync")
    return (ballot_sync(~truth(predicate), mask) == 0).astype("int32")


def shuffled(how: str, value: Scalar, operand: Index, width: Index = _WARP) -> Expr:
    """The value in another thread of this group of `width`, or its own if that one is outside the group."""
    enclosing_task("a shuffle", "simt")
    lane, sent = atom("thread_id") % _WARP, as_expr(value)
    own = lane % width
    other = as_expr(operand % width if how == "sync" else _MOVES[how](own, operand))
    chosen = maths.if_then_else((other >= 0) & (other < width), other, own)
    return computed("shuffle", sent.kind, sent, lane - own + chosen)


def _shuffle(how: str, value: Scalar, operand: Index, width: Index) -> Expr:
    note_gpu_only(f"shfl_{how}", 'use T.call_extern(dtype, "asc_shfl", ...), or its _xor, _up or _down')
    return shuffled(how, value, operand, width)


def shfl_sync(value: Scalar, srcLane: Index, width: Index = _WARP, mask: Index = _WHOLE_WARP) -> Expr:
    """The value in thread `srcLane` of this group of `width` threads."""
    return _shuffle("sync", value, srcLane, width)


def shfl_xor(value: Scalar, delta: Index, width: Index = _WARP, mask: Index = _WHOLE_WARP) -> Expr:
    """The value in the thread whose position differs in the bits of `delta`."""
    return _shuffle("xor", value, delta, width)


def shfl_down(value: Scalar, delta: Index, width: Index = _WARP, mask: Index = _WHOLE_WARP) -> Expr:
    """The value in the thread `delta` later."""
    return _shuffle("down", value, delta, width)


def shfl_up(value: Scalar, delta: Index, width: Index = _WARP, mask: Index = _WHOLE_WARP) -> Expr:
    """The value in the thread `delta` earlier."""
    return _shuffle("up", value, delta, width)
