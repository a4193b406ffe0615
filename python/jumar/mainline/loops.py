"""Loops, with the annotations that only this dialect reads."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from jumar.mainline.memory import with_scale_slots
from jumar.trace import control
from jumar.trace.buffer import as_buffer
from jumar.trace.builder import Block, Builder
from jumar.trace.control import Loop, counted, persistent
from jumar.trace.expr import Index, as_constant

__all__ = ["Persistent", "Pipelined", "Serial", "Unroll", "Vectorized", "serial", "unroll", "vectorized"]

_Notes = Mapping[str, Any] | None


def _annotated(loop: Loop, annotations: _Notes) -> Loop:
    """Passes on which buffers take their next version in each trip, and whether trips may be staggered."""
    owned = (annotations or {}).get("multi_buffer_eligible", ())

    def open_loop(builder: Builder) -> tuple[Block, Any]:
        opened = loop.open()
        for buffer in owned:
            for each in with_scale_slots(as_buffer(buffer, "what a loop owns")):
                builder.emit("rotate ", each, has_effect=False)
        if (annotations or {}).get("enable_offset"):
            builder.emit("stagger 1", has_effect=False)
        return opened

    return Loop(open_loop)


def serial(
    start: Index, stop: Index | None = None, step: Index | None = None, *, annotations: _Notes = None
) -> Loop:
    """A run-time loop, with the arguments of `range`. In a `for` statement, `range` means this."""
    return _annotated(counted(start, stop, step), annotations)


def unroll(
    start: Index,
    stop: Index | None = None,
    step: Index | None = None,
    *,
    explicit: bool = False,
    unroll_factor: int | None = None,
    annotations: _Notes = None,
) -> Loop:
    """As `serial`. Unrolling changes no value, and the index is a run-time value all the same."""
    return _annotated(
        control.unroll(start, stop, step, explicit=explicit, unroll_factor=unroll_factor), annotations
    )


Serial, Unroll = serial, unroll


def vectorized(start: Index, stop: Index | None = None, *, annotations: object = None) -> Loop:
    """As `serial`: wider loads change no value."""
    return counted(start, stop)


Vectorized = vectorized


def _stages(num_stages: int) -> str:
    stages = as_constant(num_stages, "`num_stages`")
    return f"pipelined({stages}, 1)" if stages > 0 else ""


def Pipelined(
    start: Index,
    stop: Index | None = None,
    num_stages: int = 0,
    order: object = None,
    stage: object = None,
    annotations: _Notes = None,
    *,
    sync: object = None,
    group: object = None,
) -> Loop:
    """A serial loop whose buffers may get up to `num_stages` versions, so that its iterations overlap."""
    return _annotated(counted(start, stop, suffix=_stages(num_stages)), annotations)


def Persistent(
    domain: Sequence[Index],
    wave_size: Index,
    index: Index,
    group_size: Index = 8,
    num_stages: int = 0,
    annotations: _Notes = None,
) -> Loop:
    """Loops over this block's share of `domain`: the tasks `index`, `index + wave_size`, and so on."""
    return _annotated(persistent(domain, wave_size, index, group_size, _stages(num_stages)), annotations)
