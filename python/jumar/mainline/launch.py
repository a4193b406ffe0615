"""Launching a kernel, its loops, and its vector functions."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from jumar.errors import JumarTypeError, JumarValueError, NotBuiltError
from jumar.trace.builder import MAINLINE
from jumar.trace.control import Frame, Loop, counted, launch, persistent, serial, unroll
from jumar.trace.dtypes import I32
from jumar.trace.expr import Expr, Index, Level, as_constant

__all__ = ["Kernel", "Persistent", "Pipelined", "Serial", "Unroll"]

Serial, Unroll = serial, unroll


class _BlockIndex(Expr):
    """Serves both `as bx` and `as (bx,)`."""

    is_atom = True

    def __iter__(self) -> Iterator[Expr]:
        yield self


def Kernel(*blocks: Index, prelude: str | None = None, threads: object = None) -> Frame:
    """Launches `n` blocks: `with T.Kernel(n) as bx`. The body decides which cores a block has."""
    if threads is not None:
        raise JumarTypeError(
            "T.Kernel takes no `threads` on Ascend", "use `with T.SimtVF(threads=...)` inside it"
        )
    if len(blocks) != 1:
        raise JumarValueError(
            f"T.Kernel takes one extent, but this has {len(blocks)}",
            "pass their product, and split the index",
        )
    if prelude:
        raise NotBuiltError("`prelude` is not built", "only the vendor's compiler can run raw Ascend C")
    return launch(blocks[0], "", MAINLINE, lambda: _BlockIndex("block_id", I32, Level.FIXED))


def _stages(num_stages: int) -> str:
    stages = as_constant(num_stages, "`num_stages`")
    return f"pipelined({stages}, 1)" if stages > 0 else ""


def Pipelined(
    start: Index,
    stop: Index | None = None,
    num_stages: int = 0,
    order: object = None,
    stage: object = None,
    sync: object = None,
    group: object = None,
    annotations: object = None,
) -> Loop:
    """A serial loop whose buffers may get up to `num_stages` versions, so that its iterations overlap."""
    return counted(start, stop, suffix=_stages(num_stages))


def Persistent(
    domain: Sequence[Index],
    wave_size: Index,
    index: Index,
    group_size: Index = 8,
    num_stages: int = 0,
    annotations: object = None,
) -> Loop:
    """Loops over this block's share of `domain`: the tasks `index`, `index + wave_size`, and so on."""
    return persistent(domain, wave_size, index, group_size, _stages(num_stages))
