"""What `jumar profile` keeps of a run."""

from __future__ import annotations

import dataclasses
import threading
from collections.abc import Sequence
from typing import NamedTuple

from jumar.errors import Location
from jumar.native.profile import Detail, Request, Timing
from jumar.profiling.clock import Launch, Listener, Program, Task

MOST_SPANS = 50_000  # for each kernel


class Operand(NamedTuple):
    """A tensor that a launch was given."""

    name: str
    dtype: str
    shape: tuple[int, ...]
    is_written: bool


@dataclasses.dataclass
class Tally:
    """The calls of one kernel or operator."""

    name: str
    calls: int = 0
    total_us: float = 0.0
    least_us: float = float("inf")
    most_us: float = 0.0

    def add(self, dur_us: float) -> None:
        self.calls += 1
        self.total_us += dur_us
        self.least_us, self.most_us = min(self.least_us, dur_us), max(self.most_us, dur_us)

    @property
    def mean_us(self) -> float:
        return self.total_us / self.calls


@dataclasses.dataclass
class Kernel:
    """A compiled kernel, and its first launch in full."""

    tally: Tally
    chip: str
    location: Location | None
    operands: list[Operand]
    timing: Timing
    detail: Detail
    start_us: float


class Entry(NamedTuple):
    """A task, at its place on the run's timeline."""

    task: Task
    start_us: float
    chip: str = ""
    operands: Sequence[Operand] = ()


def _operands(launch: Launch) -> list[Operand]:
    return [
        Operand(param.name, param.dtype, tuple(arg.shape[: max(arg.rank, 0)]), param.is_written)
        for param, arg in zip(launch.program.params, launch.args, strict=True)
        if param.is_tensor and not param.is_hidden
    ]


class Recorder(Listener):
    """Tasks follow one another with no gaps. With `timeline`, each is kept, and the pipes' spans too."""

    def __init__(self, timeline: bool = False, warm_l2: bool = False) -> None:
        self.kernels: dict[Program, Kernel] = {}
        self.operators: dict[str, Tally] = {}
        self.entries: list[Entry] = []
        self.now_us = 0.0
        self._keeps_timeline, self._warm_l2 = timeline, warm_l2
        self._lock = threading.Lock()

    def request(self, program: Program) -> Request:
        is_first = program not in self.kernels
        return Request(self._warm_l2, is_first, MOST_SPANS if is_first and self._keeps_timeline else 0)

    def hear(self, task: Task, launch: Launch | None) -> None:
        with self._lock:
            if launch and task.timing:
                tally = self._kernel(launch, task.timing).tally
                tally.add(task.dur_us)
                launch.row.dur_us = tally.mean_us
            else:
                self.operators.setdefault(task.name, Tally(task.name)).add(task.dur_us)
            if self._keeps_timeline:
                call = (launch.program.chip, _operands(launch)) if launch else ("", [])
                self.entries.append(Entry(task, self.now_us, *call))
            self.now_us += task.dur_us

    def _kernel(self, launch: Launch, timing: Timing) -> Kernel:
        program = launch.program
        if program not in self.kernels:
            location = next((param.location for param in program.params if param.location.line), None)
            first = _operands(launch), timing, launch.profile.detail(), self.now_us
            self.kernels[program] = Kernel(Tally(program.name), program.chip, location, *first)
        return self.kernels[program]

    def costliest(self) -> list[Kernel]:
        return sorted(self.kernels.values(), key=lambda kernel: -kernel.tally.total_us)
