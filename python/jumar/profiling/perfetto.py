"""A run's timeline in the Trace Event format, which Perfetto and chrome://tracing open."""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import Any

from jumar.native.profile import PIPES
from jumar.profiling.bottleneck import place
from jumar.profiling.recorder import Kernel, Recorder

Event = dict[str, Any]

CORE_NAMES = ("Cube", "Vector 0", "Vector 1")
_CHIP = 1  # the process whose one track has a slice for each task; each core's follows


def _slice(name: str, category: str, track: tuple[int, int], start_us: float, dur_us: float) -> Event:
    """Perfetto counts whole nanoseconds. Rounding both ends alike keeps neighbours from overlapping."""
    start, end = round(start_us, 3), round(start_us + dur_us, 3)
    when = {"ts": start, "dur": round(end - start, 3)}
    return {"name": name, "cat": category, "ph": "X", "pid": track[0], "tid": track[1]} | when


def _label(track: tuple[int, int], process: str, thread: str) -> Iterator[Event]:
    for kind, name in (("process_name", process), ("thread_name", thread)):
        yield {"name": kind, "ph": "M", "pid": track[0], "tid": track[1], "args": {"name": name}}


def _track(core: int, pipe: str) -> tuple[int, int]:
    return _CHIP + 1 + core, 10 * (core + 1) + PIPES.index(pipe)


def _spans(kernel: Kernel) -> Iterator[Event]:
    for span in kernel.detail.spans:
        at = span.line.location
        name, category = (f"stall: {at.note}", "stall") if span.is_stall else (at.note, "work")
        track = _track(span.core, span.pipe)
        facts = {"line": place(at), "source": at.source, "block": span.block}
        yield _slice(name, category, track, kernel.start_us + span.start_us, span.duration_us) | {
            "args": facts
        }


def render(recorder: Recorder) -> str:
    """Every task, and under each kernel's first launch, the pipes of the chip's first cores."""
    events = list(_label((_CHIP, _CHIP), "NPU (modelled)", "tasks"))
    for task, start_us, *_ in recorder.entries:
        category = "kernel" if task.timing else "roofline"
        events.append(_slice(task.name, category, (_CHIP, _CHIP), start_us, task.dur_us))
    used = {(span.core, span.pipe) for kernel in recorder.kernels.values() for span in kernel.detail.spans}
    for core, pipe in sorted(used):
        events += _label(_track(core, pipe), CORE_NAMES[core], pipe)
    for kernel in recorder.kernels.values():
        events += _spans(kernel)
    about = {"timing": "modelled", "is_cut": any(k.detail.timeline_is_cut for k in recorder.kernels.values())}
    return json.dumps({"traceEvents": events, "displayTimeUnit": "ns", "otherData": about}) + "\n"
