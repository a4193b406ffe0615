"""Vector functions: blocks that run as one task of the Vector pipe."""

from __future__ import annotations

import math
from collections.abc import Sequence

from jumar.errors import JumarValueError
from jumar.trace.buffer import Memory, Region, as_area
from jumar.trace.builder import Block, Builder, Kind, current
from jumar.trace.control import Frame
from jumar.trace.expr import Index, as_constant

__all__ = ["SimdVF", "SimtVF", "access_ptr", "address_of"]

_MOST_THREADS = 2048
_NAMES = {"simt": "T.SimtVF", "simd": "T.SimdVF"}


def _task(kind: str, header: str, **facts: object) -> Frame:
    def open_task(builder: Builder) -> tuple[Block, None]:
        if builder.inside(Kind.TASK):
            raise JumarValueError("one vector function is inside another", "end the first before the next")
        block = builder.open(Kind.TASK, header, label=kind)
        block.facts.update(facts)
        return block, None

    return Frame(open_task)


def SimtVF(threads: int | Sequence[int] = 128, latency: int = 0) -> Frame:
    """One task of the Vector pipe, run by threads in up to three dimensions.

    Every thread runs the statements, except that `T.Parallel` shares a loop among them.
    """
    extents = [as_constant(n, "`threads`") for n in (threads if isinstance(threads, Sequence) else [threads])]
    if not 1 <= len(extents) <= 3 or min(extents) < 1 or math.prod(extents) > _MOST_THREADS:
        raise JumarValueError(
            f"`threads` is {threads}",
            f"give one to three positive extents, for at most {_MOST_THREADS} threads",
        )
    return _task("simt", f"task simt({math.prod(extents)})", threads=[*extents, 1, 1][:3])


def SimdVF(latency: int = 0, lanes: int = 128) -> Frame:
    """One task of the Vector pipe, written with the 256-byte registers of `T.simd`.

    `lanes` is how many iterations of a `T.Parallel` upstream's PTO back end takes at once. No value changes.
    """
    if lanes not in (64, 128, 256):
        raise JumarValueError(f"`lanes` cannot be {lanes!r}", "use 64, 128 or 256")
    return _task("simd", "task simd")


def access_ptr(
    base: Memory,
    access_type: str | int = "r",
    *extents: object,
    offset: Index = 0,
    extent: object = None,
    ignore_last_ndim: int = 0,
) -> Region:
    """An address for `T.simd`, `offset` elements after `base` starts. Extents are worked out, not read."""
    area = as_area(base, "`base`")
    return Region(area.buffer, (*area.starts[:-1], area.starts[-1] + offset), (1,) * len(area.starts))


address_of = access_ptr


def enclosing_task(what: str, *kinds: str) -> Block:
    """The vector function that `what` is used in, which must be of one of these kinds."""
    task = current().inside(Kind.TASK)
    if task is None or task.label not in kinds:
        names = [_NAMES[kind] for kind in kinds if kind in _NAMES]
        raise JumarValueError(
            f"{what} works only inside {' or '.join(names)}", f"put it under `with {names[0]}():`"
        )
    return task
