"""The modelled clock. It runs only while something listens, so that other launches pay nothing for it."""

from __future__ import annotations

import contextlib
import functools
import threading
import time
import weakref
from collections.abc import Callable, Iterator
from typing import NamedTuple, Protocol

from jumar import report, settings
from jumar.findings import Finding
from jumar.native import Args, Param
from jumar.native.profile import Profile, Request, Timing


class Program(Protocol):
    """What is launched: a compiled TileLang program, or an Ascend C kernel."""

    name: str
    chip: str
    params: tuple[Param, ...]


class Launch(NamedTuple):
    """A call of a kernel. It is valid only while a listener is being told of it."""

    program: Program
    row: report.KernelRow
    args: Args
    profile: Profile


class Task(NamedTuple):
    """A kernel's launch, or one of torch's operators, which has no `timing`."""

    name: str
    dur_us: float
    timing: Timing | None = None


class Listener:
    """Hears of every task, or with a `thread`, of that thread's."""

    thread: int | None = None
    needs_values = True

    def request(self, program: Program) -> Request:
        """What it wants to know of a launch that is about to start."""
        return Request()

    def hear(self, task: Task, launch: Launch | None) -> None:
        raise NotImplementedError


listeners: dict[Listener, int] = {}
"""How many times each is attached. It is replaced and never changed, so that reading needs no lock."""

_attaching = threading.RLock()  # the garbage collector can detach at any moment


def attach(listener: Listener, times: int = 1) -> None:
    global listeners
    with _attaching:
        counts = listeners | {listener: listeners.get(listener, 0) + times}
        listeners = {each: count for each, count in counts.items() if count}


def _audience() -> list[Listener]:
    return [listener for listener in listeners if listener.thread in (None, threading.get_ident())]


def time_launch(
    program: Program, row: report.KernelRow, args: Args, launch: Callable[[Args, int | None, bool], None]
) -> None:
    """Call `launch(args, profile, no_values)`, and tell the listeners how long that takes on the chip."""
    if not (audience := _audience()):
        return launch(args, None, False)
    requests = [listener.request(program) for listener in audience]
    profile = Profile(Request(*map(max, zip(*requests, strict=True))))
    launch(args, profile.handle, not all(listener.needs_values for listener in audience))
    timing = profile.timing()
    for listener in audience:
        listener.hear(Task(program.name, timing.duration_us, timing), Launch(program, row, args, profile))


def add_operator(name: str, dur_us: float) -> None:
    for listener in _audience():
        listener.hear(Task(name, dur_us), None)


class _Tape(Listener):
    def __init__(self, values: bool, warm_l2: bool) -> None:
        self.thread, self.needs_values = threading.get_ident(), values
        self.tasks: list[Task] = []
        self._request = Request(warm_l2=warm_l2)

    def request(self, program: Program) -> Request:
        return self._request

    def hear(self, task: Task, launch: Launch | None) -> None:
        self.tasks.append(task)


@contextlib.contextmanager
def tasks(values: bool = True, warm_l2: bool = False) -> Iterator[list[Task]]:
    """Gather what this thread runs on the npu. Without `values`, kernels leave their outputs undefined."""
    tape = _Tape(values, warm_l2)
    attach(tape)
    try:
        yield tape.tasks
    finally:
        attach(tape, -1)


def time_without_values(launch: Callable[[], object], with_values: Callable[[], object]) -> list[Task]:
    """What `launch` runs, with values off. Whether two stores to one place are a race depends on their bytes,
    so if there are such, `with_values` is called too, for the checker to judge them.
    """
    found: list[Finding] = []
    try:
        with report.collect() as found, tasks(values=False) as timed:
            launch()
    finally:
        sure = [finding for finding in found if finding.kind != "race" or finding.is_error]
        report.record(sure)
    if len(sure) < len(found):
        with_values()
    return timed


def is_modelled() -> bool:
    """Only the virtual NPU has a clock."""
    return settings.current().engine != "cuda"


def say_whose_time() -> None:
    _say_once(settings.current().engine)


@functools.cache
def _say_once(engine: str) -> None:
    news = (
        "times are modelled for the chip, not measured; torch's own operators get a roofline estimate"
        if is_modelled()
        else f"the {engine} engine has no clock: times are this machine's wall time on its GPU, not an NPU's"
    )
    report.say(news)


class _Stopwatch(Listener):
    now_us = 0.0

    def hear(self, task: Task, launch: Launch | None) -> None:
        with _attaching:
            self.now_us += task.dur_us


_stopwatch = _Stopwatch()


class Reading:
    """The time now, in milliseconds. The clock runs for as long as any reading is kept."""

    def __init__(self) -> None:
        if is_modelled():
            attach(_stopwatch)
            weakref.finalize(self, attach, _stopwatch, -1)
        self.ms = _stopwatch.now_us / 1e3 if is_modelled() else time.perf_counter() * 1e3
