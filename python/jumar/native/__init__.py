"""The C library as Python objects. Nothing here imports torch."""

from __future__ import annotations

import ctypes
import dataclasses
import functools
import os
from typing import TypeAlias

from jumar.errors import Location
from jumar.findings import Finding
from jumar.interrupts import interruptibly
from jumar.native import abi
from jumar.native.abi import Arg, Status, lib

__all__ = [
    "Arg",
    "Args",
    "Chip",
    "Param",
    "Program",
    "Report",
    "Status",
    "available_isas",
    "find_chip",
    "lib",
]

Args: TypeAlias = "ctypes.Array[Arg]"
_QUICK_TEXT = 16 << 10  # characters of IR that compile in less time than anyone notices


def _text(raw: bytes) -> str:
    return raw.decode(errors="replace")


def _encode(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def _location(raw: abi.Location) -> Location:
    return Location(os.fsdecode(raw.file or b""), raw.line, raw.column, _text(raw.note or b""))


def _finding(raw: abi.Finding, kernel: str) -> Finding:
    return Finding(
        kind=_text(raw.kind),
        severity="error" if raw.is_error else "warning",
        message=_text(raw.message),
        locations=tuple(map(_location, raw.locations[: raw.location_count])),
        kernel=kernel,
        cores=_text(raw.cores),
        fix=_text(raw.fix),
        is_fatal=bool(raw.is_fatal),
    )


class Report:
    """Where a C call leaves its findings and what it printed. One thread uses it at a time."""

    def __init__(self) -> None:
        self._free = lib.jumar_report_free
        self.handle: int = lib.jumar_report_new()
        if not self.handle:
            raise MemoryError("no memory for a report")
        self._length = ctypes.c_size_t()
        self._length_address = ctypes.addressof(self._length)

    def __del__(self) -> None:
        if getattr(self, "handle", None):
            self._free(self.handle)

    def is_empty(self) -> bool:
        lib.jumar_report_output(self.handle, self._length_address)
        return not self._length.value and not lib.jumar_report_count(self.handle)

    def output(self) -> str:
        start = lib.jumar_report_output(self.handle, self._length_address)
        return _text(ctypes.string_at(start, self._length.value)) if self._length.value else ""

    def findings(self, kernel: str = "") -> list[Finding]:
        count = lib.jumar_report_count(self.handle)
        return [_finding(lib.jumar_report_finding(self.handle, at).contents, kernel) for at in range(count)]

    def clear(self) -> None:
        lib.jumar_report_clear(self.handle)


@dataclasses.dataclass(frozen=True)
class Chip:
    """A model of Ascend chip."""

    family: str
    name: str
    cube_cores: int
    vector_cores: int
    megahertz: int
    l2_bytes: int
    memory_bytes: int
    ub_bytes: int
    l1_bytes: int
    l0a_bytes: int
    l0b_bytes: int
    l0c_bytes: int


@functools.lru_cache
def find_chip(name: str) -> Chip | None:
    """The chip that a family or a model names, if there is one."""
    info = abi.ChipInfo()
    if not lib.jumar_find_chip(_encode(name), ctypes.byref(info)):
        return None
    sizes = (getattr(info, field.name) for field in dataclasses.fields(Chip)[2:])
    return Chip(_text(info.family), _text(info.name), *sizes)


def _shortest_name(model: str) -> str:
    """The family's name, for the model that it stands for."""
    chip = find_chip(model)
    return chip.family if chip and find_chip(chip.family) == chip else model


def available_isas() -> list[str]:
    """The instruction sets that this CPU can run, best first."""
    return _text(lib.jumar_available_isas()).split(",")


@dataclasses.dataclass(frozen=True)
class Param:
    """A parameter of a compiled program. An extent of -1 is known only at launch."""

    name: str
    dtype: str
    shape: tuple[int, ...]
    is_tensor: bool
    is_read: bool
    is_written: bool
    is_hidden: bool
    location: Location
    steers: bool  # a branch or an address depends on its contents


def _param(raw: abi.Param) -> Param:
    names = "is_tensor", "is_read", "is_written", "is_hidden", "steers"
    flags = {name: bool(getattr(raw, name)) for name in names}
    shape = tuple(raw.shape[: raw.rank])
    return Param(_text(raw.name), _text(raw.dtype), shape, location=_location(raw.location), **flags)


class Program:
    """A compiled program. Any number of threads may launch it at once."""

    def __init__(self, handle: int, owner: Program | None = None) -> None:
        self._free, self._owner = lib.jumar_program_free, owner
        self.handle = handle
        # The parameters that its caller allocates, and never reads.
        self.workspaces: tuple[int, ...] = owner.workspaces if owner else ()
        self.name = _text(lib.jumar_program_name(handle))
        self.chip = _shortest_name(_text(lib.jumar_program_chip(handle)))
        count = lib.jumar_program_param_count(handle)
        self.params = tuple(_param(lib.jumar_program_param(handle, index).contents) for index in range(count))

    def __del__(self) -> None:
        if self._owner is None:
            self._free(self.handle)

    def for_arguments(self, args: Args, report: Report) -> Program | None:
        """This program or, for very large tensors, its twin with 64-bit indices. None if `report` refuses."""
        chosen = ctypes.c_void_p()
        if lib.jumar_program_for(self.handle, args, len(args), ctypes.byref(chosen), report.handle):
            return None
        return self if chosen.value == self.handle else Program(chosen.value or 0, owner=self)

    @classmethod
    def compile(cls, text: str, report: Report, dump: str | None = None) -> Program | None:
        """Compile IR text. When the result is None, `report` says why. After Ctrl-C, drop `report`."""
        if len(text) < _QUICK_TEXT:
            return cls._compile(text, report, dump)
        return interruptibly(lambda: cls._compile(text, report, dump))

    @classmethod
    def _compile(cls, text: str, report: Report, dump: str | None) -> Program | None:
        options = abi.CompileOptions(ctypes.sizeof(abi.CompileOptions), dump=_encode(dump) if dump else None)
        source, handle = _encode(text), ctypes.c_void_p()
        status = lib.jumar_compile(
            source, len(source), ctypes.byref(options), ctypes.byref(handle), report.handle
        )
        if status == Status.NO_MEMORY:
            raise MemoryError("no memory left to compile the kernel")
        return cls(handle.value) if status == Status.OK and handle.value else None

    @property
    def machine_ir(self) -> str:
        return _text(lib.jumar_program_machine_ir(self.handle))
