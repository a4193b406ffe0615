"""Random numbers: a stream of Philox4x32-10 for each thread."""

from __future__ import annotations

import math
from typing import Any

from jumar.errors import JumarValueError
from jumar.mainline.tasks import enclosing_task
from jumar.mainline.threads import computed, get_thread_binding, get_thread_extent
from jumar.trace import maths
from jumar.trace.buffer import Buffer, allocate
from jumar.trace.builder import Kind, current
from jumar.trace.dtypes import F32, I64, U32
from jumar.trace.expr import (
    Cell,
    Expr,
    Index,
    as_index,
    atom,
    convert,
    let,
)

__all__ = ["rng_init", "rng_rand", "rng_rand_float"]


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
    bits = computed("philox", U32, state[_SEED], state[_SEQUENCE], state[_DRAW])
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
