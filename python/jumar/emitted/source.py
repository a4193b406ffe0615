"""A program as Ascend C. This needs no compiler."""

from __future__ import annotations

import ctypes
import dataclasses
import itertools
import json

from jumar.findings import Finding
from jumar.host.engine import deliver
from jumar.native import Args, Program, Report, Status, abi, lib


@dataclasses.dataclass(frozen=True)
class Kernel:
    """A kernel's function. Its arguments are the program's parameters, and then sizes."""

    name: str
    argument_names: tuple[str, ...]


def _emit(program: Program, marks_lines: bool, report: Report) -> tuple[int, ctypes.c_void_p]:
    handle = ctypes.c_void_p()
    options = abi.SourceOptions(ctypes.sizeof(abi.SourceOptions), marks_lines)
    return lib.jumar_source_emit(
        program.handle, ctypes.byref(options), ctypes.byref(handle), report.handle
    ), handle


class Source:
    """What the C library writes for a program. It raises if some line has no form in Ascend C."""

    def __init__(self, program: Program, marks_lines: bool = False) -> None:
        self._free, self.program, report = lib.jumar_source_free, program, Report()
        status, self.handle = _emit(program, marks_lines, report)
        deliver(report, status, program.name)
        self.kernels: list[Kernel] = []
        self._size_count = 0
        while found := lib.jumar_source_kernel_at(self.handle, len(self.kernels)):
            kernel = found.contents
            self._size_count = kernel.size_count
            names = itertools.islice(kernel.argument_names, len(program.params) + kernel.size_count)
            self.kernels.append(Kernel(kernel.name.decode(), tuple(name.decode() for name in names)))

    def __del__(self) -> None:
        self._free(self.handle)

    @property
    def text(self) -> str:
        return str(lib.jumar_source_text(self.handle).decode())

    def plan(self, args: Args) -> tuple[list[int], list[int]]:
        """The blocks of each kernel, and the sizes, for a call with these arguments."""
        blocks, sizes = (ctypes.c_int64 * len(self.kernels))(), (ctypes.c_int64 * self._size_count)()
        report = Report()
        status = lib.jumar_source_plan(self.handle, args, len(args), blocks, sizes, report.handle)
        deliver(report, status, self.program.name)
        return list(blocks), list(sizes)


def _refusal(finding: Finding, program: Program) -> str:
    where = "".join(f"{place.file}:{place.line}: " for place in finding.locations[:1])
    comments = "".join(f"// {line.rstrip(chr(92))}\n" for line in program.machine_ir.splitlines())
    return f"#error {json.dumps(where + finding.message)}\n\n// Its machine IR is:\n{comments}"


def text_of(program: Program) -> str:
    """The source. Scripts print it in passing, so one that is refused gives an `#error` that says why."""
    report = Report()
    status, handle = _emit(program, False, report)
    if status == Status.NO_MEMORY:
        raise MemoryError(f"no memory left to write `{program.name}` in Ascend C")
    if status == Status.REFUSED:
        return _refusal(report.findings()[-1], program)
    try:
        return str(lib.jumar_source_text(handle).decode())
    finally:
        lib.jumar_source_free(handle)
