"""Engines: the things that run a compiled program."""

from __future__ import annotations

import ctypes
import sys
import threading
from collections.abc import Callable, Generator
from typing import Protocol

from jumar import report, settings
from jumar.device.storage import backing_type
from jumar.errors import JumarRuntimeError
from jumar.native import Args, Program, Report, Status, abi, lib


class Engine(Protocol):
    """Runs one program. Its constructor takes the `Program`."""

    def launch(self, args: Args) -> None:
        """Run once, with an argument for each parameter. What a C call reported goes to `deliver`."""


def deliver(source: Report, status: int, kernel: str) -> None:
    """Empty a report: printed text to stdout and findings to the log. A fatal finding raises."""
    output, findings = source.output(), source.findings(kernel)
    source.clear()
    if output:
        report.write(sys.stdout, output)
    report.publish(findings)
    if status == Status.NO_MEMORY:
        raise MemoryError(f"no memory left to run `{kernel}`")
    if status == Status.REFUSED:
        raise RuntimeError(f"`{kernel}` was refused with no reason given, which is a bug in Jumar")


def _watch(caught: list[BaseException]) -> Generator[int, object, None]:
    """Yield whether a signal handler has raised, as Ctrl-C does.

    Handlers run when Python code next does, which during a launch is the poll callback. A plain
    function would be hit on entry, before any `try`, and ctypes would drop the exception. A
    generator resumes inside its `try`.
    """
    while True:
        try:
            while True:
                yield len(caught)
        except GeneratorExit:
            return
        except BaseException as error:
            caught.append(error)


class Launcher:
    """A thread's report and launch options, kept from one launch to the next."""

    def __init__(self, chosen: settings.Settings) -> None:
        self.settings = chosen
        self.report = Report()
        self.caught: list[BaseException] = []
        watcher = _watch(self.caught)
        next(watcher)
        self.options = abi.LaunchOptions(
            size=ctypes.sizeof(abi.LaunchOptions),
            threads=chosen.threads,
            no_check=not chosen.check,
            poison=chosen.poison,
            schedule=abi.SCHEDULES.index(chosen.schedule.partition(":")[0]),
            seed=chosen.seed or 0,
            isa=chosen.isa.encode() if chosen.isa else None,
            poll=abi.Poll(watcher.send),
        )
        self.extras: tuple[int | None, bool, int | None] = (None, False, None)
        self.options_address = ctypes.addressof(self.options)


class _Idle(threading.local):
    launcher: Launcher | None = None


_idle = _Idle()

listeners: list[Callable[[Program, Args], Callable[[], None] | None]] = []
"""Each is called before a launch that computes values on the virtual NPU. What it returns is called after
that launch, unless the launch raises."""


class CpuEngine:
    """The virtual NPU."""

    keeps_scene = True  # of a fault, for an exception dump

    def __init__(self, program: Program) -> None:
        self.program = program
        self._call: Callable[[int, Args, int, int, int], int] = lib.jumar_launch

    def launch(
        self, args: Args, profile: int | None = None, no_values: bool = False, dump: int | None = None
    ) -> None:
        program = self.program
        sequels = [listen(program, args) for listen in listeners] if listeners and not no_values else ()
        chosen, launcher = settings.current(), _idle.launcher
        if launcher is None or launcher.settings is not chosen:
            launcher = Launcher(chosen)
        _idle.launcher = None  # one that an exception leaves half used is not used again
        if (extras := (profile, no_values, dump)) != launcher.extras:
            launcher.options.profile, launcher.options.no_values, launcher.options.dump = launcher.extras = (
                extras
            )
        results = launcher.report
        status = self._call(program.handle, args, len(args), launcher.options_address, results.handle)
        if status or launcher.caught or not results.is_empty():
            try:
                deliver(results, status, program.name)
            finally:
                if launcher.caught:
                    raise launcher.caught[0]
        _idle.launcher = launcher
        for sequel in sequels:
            if sequel:
                sequel()


def why_unavailable(name: str) -> str | None:
    """One line that says why an engine cannot run here, or None if it can."""
    if name == "cuda":
        from jumar import cuda

        return cuda.why_unavailable()
    if name == "ascendc":
        from jumar.ascendc import toolchain

        return toolchain.why_unavailable()
    return None


def create_engine(name: str, program: Program) -> Engine:
    if reason := why_unavailable(name):
        raise RuntimeError(reason)
    if backing_type() != ("cuda" if name == "cuda" else "cpu"):
        message = f"npu tensors are in {backing_type()} memory, which the {name} engine cannot use"
        raise JumarRuntimeError(
            message, "choose the engine for the whole process, with --engine or JUMAR_ENGINE"
        )
    if name == "cuda":
        from jumar.cuda import CudaEngine

        return CudaEngine(program)
    if name == "ascendc":
        from jumar.emitted.engine import AscendcEngine

        return AscendcEngine(program)
    return CpuEngine(program)
