"""Launching a kernel, placing its code on cores, and sharing tiles out among blocks."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from jumar.errors import JumarAssertionError, JumarTypeError, JumarValueError, NotBuiltError
from jumar.trace import maths
from jumar.trace.buffer import product
from jumar.trace.builder import ADAPTER, Kind, current
from jumar.trace.control import Frame, Loop, counted, launch, persistent
from jumar.trace.expr import Expr, Index, as_constant, as_expr, atom, let

__all__ = ["Kernel", "Persistent", "Pipelined", "Scope", "npu_use_swizzle", "use_swizzle"]

_BLOCK, _VECTOR = atom("block_id"), atom("vector_id")


def Kernel(
    *blocks: Index,
    threads: int | Sequence[int] | None = None,
    is_cpu: bool = False,
    prelude: str | None = None,
    is_npu: bool = False,
    pipeline: bool = False,
) -> Frame:
    """Launches blocks of one Cube core and two Vector cores: `with T.Kernel(n, is_npu=True) as (cid, vid)`.

    With `threads=2` the compiler shares the Vector work between the two cores, and with `threads=1` there
    is only one. Both of those yield `cid` alone.
    """
    if prelude or is_cpu:
        raise NotBuiltError("a kernel with `prelude` or `is_cpu` is not built", "use is_npu=True alone")
    if not is_npu and 1 <= len(blocks) <= 3:
        current().warn(
            "without is_npu=True this is the GPU form of T.Kernel. Jumar runs each block on one Vector core, "
            "but the chip would run it on two",
            "write `with T.Kernel(n, is_npu=True) as (cid, vid)`, or add threads=1",
        )
        return launch(product(blocks), "cubes(1) vectors(1)", ADAPTER, lambda: _coordinates(blocks))
    if len(blocks) != 1:
        raise JumarAssertionError(
            f"an NPU kernel takes one extent, but this has {len(blocks)}",
            "pass their product, and split `cid` with // and %",
        )
    if threads is None:
        return launch(blocks[0], "cubes(1) vectors(2)", ADAPTER, lambda: [_BLOCK, _VECTOR])
    counts = list(threads) if isinstance(threads, Sequence) else [threads]
    if counts not in ([1], [2]):
        raise JumarAssertionError(f"`threads` is {threads}, but a block has two Vector cores", "use 1 or 2")
    cores = "cubes(1) vectors(2) split" if counts == [2] else "cubes(1) vectors(1)"
    return launch(blocks[0], cores, ADAPTER, lambda: _BLOCK)


def _coordinates(extents: Sequence[Index]) -> Expr | list[Expr]:
    if len(extents) == 1:
        return _BLOCK
    return [let(_BLOCK // product(extents[:axis]) % extent) for axis, extent in enumerate(extents)]


def Scope(name: str) -> Frame:
    """Runs its body only on the Vector cores ("V") or only on the Cube core ("C"). Scopes order nothing."""
    if not isinstance(name, str):
        raise JumarTypeError("a scope's name is a string", 'use "C" or "V"')
    return Frame(lambda builder: (builder.open(Kind.SCOPE, "vector" if name == "V" else "cube"), None))


def Pipelined(
    start: Index,
    stop: Index | None = None,
    num_stages: int = 0,
    order: Sequence[int] | None = None,
    stage: Sequence[int] | None = None,
    sync: Sequence[Sequence[int]] | None = None,
    group: Sequence[Sequence[int]] | None = None,
    cross_interval: int = 1,
) -> Loop:
    """A loop whose iterations overlap, `num_stages` at a time. It gives the values of the plain loop.

    With both Cube and Vector work in the body, flags between the cores are set every `cross_interval`
    iterations. The compiler chooses the schedule, whatever `order`, `stage`, `sync` and `group` say.
    """
    stages, interval = (
        as_constant(num_stages, "`num_stages`"),
        as_constant(cross_interval, "`cross_interval`"),
    )
    if stages < 0 or interval < 1:
        raise JumarValueError(
            "`num_stages` is negative, or `cross_interval` is below 1", "use positive counts"
        )
    return counted(start, stop, suffix=f"pipelined({stages}, {interval})" if stages else "")


def Persistent(domain: Sequence[Index], wave_size: Index, index: Index, group_size: Index = 8) -> Loop:
    """Loops over this block's share of `domain`: the tasks `index`, `index + wave_size`, and so on.

    It yields one coordinate for each extent. Neighbouring tasks share `group_size` columns.
    """
    return persistent(domain, wave_size, index, group_size)


def use_swizzle(
    cid: Index,
    m: int,
    n: int,
    k: int,
    block_m: int,
    block_n: int,
    off: int = 1,
    dir: int = 0,
    in_loop: bool = False,
) -> Any:
    """The tile, as `row * columns + column`, of task `cid` in an order that is kind to the L2 cache.

    Tasks fill bands of `off` rows (of columns for `dir=1`), and every other band runs backwards.
    """
    m, n, block_m, block_n, off = (as_constant(size, "a size") for size in (m, n, block_m, block_n, off))
    if min(m, n, block_m, block_n, off) < 1 or m % block_m or n % block_n:
        raise JumarAssertionError(
            "m and n must be divisible by block_m and block_n", "use positive tile sizes that divide them"
        )
    rows, columns = m // block_m, n // block_n
    across, along = (columns, rows) if dir else (rows, columns)
    task = let(as_expr(cid) % (rows * columns))
    band, place = let(task // (off * along)), let(task % (off * along))
    height = let(as_expr(maths.min(off, across - band * off)))
    first = band * off + place % height
    second = maths.if_then_else(band % 2 == 1, along - 1 - place // height, place // height)
    return second * columns + first if dir else first * columns + second


npu_use_swizzle = use_swizzle
