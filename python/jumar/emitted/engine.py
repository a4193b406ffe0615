"""`--engine ascendc`: the emitted source, compiled against Jumar's header and run on the virtual NPU."""

from __future__ import annotations

import ctypes

from jumar.ascendc import build
from jumar.emitted.source import Source
from jumar.errors import JumarRuntimeError
from jumar.host.engine import CpuEngine, deliver
from jumar.native import Args, Program, Report, Status, lib


class _Compiled:
    def __init__(self, program: Program) -> None:
        self.source = Source(program, marks_lines=True)
        library = (
            build(self.source.text, self.source.kernels[0].name, program.chip)
            if self.source.kernels
            else None
        )
        bodies = [library.entry(kernel.name).bodies[0] for kernel in self.source.kernels if library]
        self.bodies = (ctypes.c_void_p * len(bodies))(*bodies)


class AscendcEngine(CpuEngine):
    """Compiled code always computes its values, so a launch that is only timed writes its outputs too."""

    keeps_scene = False

    def __init__(self, program: Program) -> None:
        super().__init__(program)
        self._compiled = {program.handle: _Compiled(program)}
        self._call = self._launch_compiled

    def _launch_compiled(self, handle: int, args: Args, count: int, options: int, report: int) -> int:
        if any(arg.bytes and not arg.data for arg in args):
            raise JumarRuntimeError("the ascendc engine needs real tensors", "use --engine cpu")
        results = Report()
        program = self.program.for_arguments(args, results)
        if program is None:
            deliver(results, Status.REFUSED, self.program.name)
            return Status.REFUSED
        if program.handle not in self._compiled:
            self._compiled[program.handle] = _Compiled(program)
        compiled = self._compiled[program.handle]
        return int(
            lib.jumar_source_launch(compiled.source.handle, compiled.bodies, args, count, options, report)
        )
