"""The threads of a `T.SimtVF`: their indices, their warps and their random numbers."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from jumar.errors import JumarTypeError, JumarValueError
from jumar.mainline.tasks import enclosing_task
from jumar.trace import maths
from jumar.trace.buffer import Buffer, Element, allocate
from jumar.trace.builder import Kind, current
from jumar.trace.dtypes import F32, I64, U64, DType, as_dtype
from jumar.trace.expr import (
    Cell,
    Expr,
    Index,
    Scalar,
    as_constant,
    as_expr,
    as_index,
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
    "rng_init",
    "rng_rand",
    "rng_rand_float",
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
_U32 = as_dtype("uint32")
_WARP_DTYPES = ("float16", "float32", "int32", "uint32")


def single(element: Element) -> str:
    """The operand that is just this element."""
    return f"{element.text}{{1, 1, 1}}"


def result_of(kind: DType, emit: Callable[[str], None]) -> Expr:
    """The value that an operation leaves in the operand that `emit` is given."""
    element = allocate(1, kind, "local")[0]
    emit(single(element))
    return let(element)


def _computed(op: str, kind: DType, *operands: Operand) -> Expr:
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
    return _computed("warp_reduce", operand.kind, operand, how)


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
    return convert(_computed("ballot", _U32, truth(predicate)) & convert(mask, _U32), U64)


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


def _shuffle(name: str, value: Scalar, width: Index, source: Callable[[Expr], Index]) -> Expr:
    """`source` maps a position in a group of `width` threads to another. One outside it counts as its own."""
    note_gpu_only(name)
    lane, operand = atom("thread_id") % _WARP, as_expr(value)
    own = lane % width
    other = as_expr(source(own))
    chosen = maths.if_then_else((other >= 0) & (other < width), other, own)
    return _computed("shuffle", operand.kind, operand, lane - own + chosen)


def shfl_sync(value: Scalar, srcLane: Index, width: Index = _WARP, mask: Index = _WHOLE_WARP) -> Expr:
    """The value in thread `srcLane` of this group of `width` threads."""
    return _shuffle("shfl_sync", value, width, lambda own: srcLane % width)


def shfl_xor(value: Scalar, delta: Index, width: Index = _WARP, mask: Index = _WHOLE_WARP) -> Expr:
    """The value in the thread whose position differs in the bits of `delta`."""
    return _shuffle("shfl_xor", value, width, lambda own: own ^ delta)


def shfl_down(value: Scalar, delta: Index, width: Index = _WARP, mask: Index = _WHOLE_WARP) -> Expr:
    """The value in the thread `delta` later."""
    return _shuffle("shfl_down", value, width, lambda own: own + delta)


def shfl_up(value: Scalar, delta: Index, width: Index = _WARP, mask: Index = _WHOLE_WARP) -> Expr:
    """The value in the thread `delta` earlier."""
    return _shuffle("shfl_up", value, width, lambda own: own - delta)


# ---- Random numbers ----

_SEED, _SEQUENCE, _DRAW, _HAS_SPARE = range(4)


def rng_init(
    seed: Index, seq: Index | None = None, off: Index = 0, generator: str = "curandStatePhilox4_32_10_t"
) -> None:
    """Gives this thread stream `seq` of Philox4x32-10, from draw `off` rounded up to a multiple of 4.

    By default `seq` counts the threads of all blocks. The chip has no other `generator`.
    """
    task = enclosing_task("T.rng_init", "simt")
    if seq is None:
        seq = get_thread_binding() + atom("block_id") * get_thread_extent()
    if "random" not in task.facts:
        task.facts["random"] = allocate(4, I64, "local"), allocate(1, F32, "local")
    state = task.facts["random"][0]
    state[_SEED], state[_SEQUENCE] = as_index(seed, "`seed`"), as_index(seq, "`seq`")
    state[_DRAW], state[_HAS_SPARE] = (convert(as_index(off, "`off`"), I64) + 3) // 4 * 4, 0


def _random_state() -> tuple[Buffer, Buffer]:
    state: tuple[Buffer, Buffer] | None = enclosing_task("a random number", "simt").facts.get("random")
    if state is None:
        raise JumarValueError("the threads have no random stream", "call T.rng_init earlier in this T.SimtVF")
    return state


def rng_rand() -> Expr:
    """This thread's next 32 random bits."""
    state, _ = _random_state()
    bits = _computed("philox", _U32, state[_SEED], state[_SEQUENCE], state[_DRAW])
    state[_DRAW] = state[_DRAW] + 1
    return bits


def _uniform() -> Expr:
    return let(convert(rng_rand(), F32) * 2.0**-32 + 2.0**-33)


def _normal() -> Expr:
    """Box and Muller's method makes two at a time."""
    state, spare = _random_state()
    builder, result = current(), Cell(F32, spare[0])
    branch = builder.open(Kind.BRANCH, f"if {(state[_HAS_SPARE] == 0).text}")
    radius = let(maths.sqrt(-2.0 * maths.log(maths.max(_uniform(), 1e-7))))
    angle = let(2 * math.pi * _uniform())
    result.assign(maths.sin(angle) * radius)
    spare[0] = maths.cos(angle) * radius
    builder.close(branch)
    state[_HAS_SPARE] = 1 - state[_HAS_SPARE]
    return let(result)


def rng_rand_float(bit: int = 32, dist: str = "uniform") -> Any:
    """This thread's next float32: `uniform` in (0, 1], or standard `normal`."""
    if bit != 32 or dist not in ("uniform", "normal"):
        raise JumarValueError(
            f"the chip cannot draw {bit}-bit {dist!r} numbers", 'use bit=32, and dist="uniform" or "normal"'
        )
    return _uniform() if dist == "uniform" else _normal()
