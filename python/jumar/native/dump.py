"""An exception dump, as the C library holds it."""

from __future__ import annotations

import ctypes
import dataclasses
import functools
import importlib
import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from jumar.findings import Finding
from jumar.native import Report, Status, _finding, _shortest_name, _text, abi, lib

if TYPE_CHECKING:
    from numpy.typing import NDArray

_CORES = ("the cube core", "vector core 0", "vector core 1")
# numpy has no such dtypes. Their sizes in bytes:
_EXOTIC = {"bfloat16": 2, "float8_e4m3fn": 1, "float8_e5m2": 1}


class DumpError(ValueError):
    """A file that is not a dump, or is a damaged one."""


@dataclasses.dataclass(frozen=True)
class Argument:
    """`role` is input, output, workspace or scalar. A tensor that was left out has no values."""

    name: str
    role: str
    dtype: str
    value: Any  # as the fault left it: an array, a number or None
    before: Any  # as it was passed


@dataclasses.dataclass(frozen=True)
class Buffer:
    """An on-chip buffer. If it has several versions, the first dimension of `value` counts them."""

    name: str
    core: str
    memory: str
    address: int
    dtype: str
    value: NDArray[Any]


def _array(
    dtype: str, address: int, size: int, shape: Sequence[int], strides: Sequence[int] | None = None
) -> NDArray[Any]:
    """A copy of the elements in `size` bytes from an address. It is flat if the shape needs more."""
    import numpy as np

    stored = np.dtype(f"u{_EXOTIC[dtype]}" if dtype in _EXOTIC else dtype)
    memory: Any = (ctypes.c_char * size).from_address(address)
    steps = None if strides is None else [stride * stored.itemsize for stride in strides]
    span = 1 + sum((extent - 1) * stride for extent, stride in zip(shape, strides or (), strict=False))
    if 0 not in shape and span * stored.itemsize > size:
        shape, steps = [size // stored.itemsize], None
    try:
        bits = np.ndarray(tuple(shape), stored, memory, strides=steps).copy()
    except (ValueError, TypeError, OverflowError, MemoryError) as error:
        raise DumpError(f"the dump is damaged: a tensor of shape {list(shape)}: {error}") from None
    return _as_exotic(bits, dtype) if dtype in _EXOTIC else bits


def _as_exotic(bits: NDArray[Any], dtype: str) -> Any:
    """In that dtype where ml_dtypes is installed, as upstream has it. Otherwise float32 holds every value."""
    try:
        return bits.view(getattr(importlib.import_module("ml_dtypes"), dtype))
    except ImportError:
        import torch

        return torch.from_numpy(bits).view(getattr(torch, dtype)).float().numpy()


class Dump:
    """A launch that faulted: its program, arguments, findings and the faulting block's buffers."""

    def __init__(self, handle: int, source: object = None) -> None:
        self._free, self._handle, self._source = lib.jumar_dump_free, handle, source  # it points into that
        self._raw = raw = abi.Dump.from_address(handle)
        self._findings = raw.findings[: raw.finding_count]
        self.kernel, self.chip = _text(raw.name), _shortest_name(_text(raw.chip))
        self.writer = _text(raw.writer)
        self.block: int = raw.block
        self.findings = [_finding(kept.finding, self.kernel) for kept in self._findings]
        self.fault: Finding = self.findings[raw.fault]

    def __del__(self) -> None:
        self._free(self._handle)

    @classmethod
    def read(cls, path: str | os.PathLike[str]) -> Dump:
        with open(path, "rb") as file:
            content = file.read()
        handle, results = ctypes.c_void_p(), Report()
        status = lib.jumar_dump_read(content, len(content), ctypes.byref(handle), results.handle)
        if status == Status.NO_MEMORY:
            raise MemoryError("no memory left to read the dump")
        if not handle.value:
            (reason,) = results.findings()
            raise DumpError(f"{reason.message}; {reason.fix}")
        return cls(handle.value, content)

    def write(self, path: str, workspaces: Sequence[int] = ()) -> None:
        """Add the text of the source lines. `workspaces` marks more parameters than the launch did."""
        for position in workspaces:
            self._raw.args[position].role = abi.ROLES.index("workspace")
        for kept, finding in zip(self._findings, self.findings, strict=True):
            for index, place in enumerate(finding.locations):
                kept.lines[index] = place.source.encode(errors="replace")
        if error := lib.jumar_dump_write(self._handle, os.fsencode(path)):
            raise OSError(error, os.strerror(error), path)

    def replay(self, threads: int = 0) -> tuple[list[Finding], str]:
        """Run the launch again. Returns its findings, and what it printed."""
        options, results = abi.LaunchOptions(ctypes.sizeof(abi.LaunchOptions), threads), Report()
        if lib.jumar_dump_replay(self._handle, ctypes.byref(options), results.handle) == Status.NO_MEMORY:
            raise MemoryError("no memory left to replay the dump")
        return results.findings(self.kernel), results.output()

    @property
    def machine_ir(self) -> str:
        return _text(self._raw.machine_ir)

    @property
    def lines(self) -> dict[tuple[str, int], str]:
        """The source text at the findings' locations, by file and line."""
        return {
            (place.file, place.line): _text(line)
            for kept, finding in zip(self._findings, self.findings, strict=True)
            for place, line in zip(finding.locations, kept.lines, strict=False)
        }

    @property
    def follows_addresses(self) -> bool:
        """Whether the kernel reaches memory by address, which a dump does not hold."""
        return any(abi.ROLES[kept.role] == "addresses" for kept in self._raw.args[: self._raw.arg_count])

    @functools.cached_property
    def arguments(self) -> list[Argument]:
        """In the order of the parameters, with the workspaces that the compiler added at the end."""
        args = self._raw.args[: self._raw.arg_count]
        return [self._argument(kept) for kept in args if abi.ROLES[kept.role] != "addresses"]

    def _argument(self, kept: abi.DumpArg) -> Argument:
        arg, role, dtype = kept.arg, abi.ROLES[kept.role], _text(kept.dtype)
        shape, strides = arg.shape[: arg.rank], arg.strides[: arg.rank]
        value = before = None
        if role == "scalar":
            value = before = arg.real if "float" in dtype else arg.integer
        elif kept.memory >= 0:
            memory = self._raw.memories[kept.memory]
            if not shape and dtype == "uint8" and arg.bytes > 1:  # a pointer: all that lies behind it
                shape, strides = [arg.bytes], [1]
            value = before = _array(dtype, memory.after + kept.offset, arg.bytes, shape, strides)
            if memory.before:
                before = _array(dtype, memory.before + kept.offset, arg.bytes, shape, strides)
        elif 0 in shape:
            value = before = _array(dtype, self._handle, 0, shape)
        return Argument(_text(kept.name), role, dtype, value, before)

    @functools.cached_property
    def buffers(self) -> list[Buffer]:
        return list(map(_buffer, self._raw.buffers[: self._raw.buffer_count]))


def _buffer(raw: abi.DumpBuffer) -> Buffer:
    shape = [raw.versions] * (raw.versions > 1) + raw.shape[: raw.rank]
    value = _array(_text(raw.dtype), raw.data, raw.bytes, shape)
    return Buffer(_text(raw.name), _CORES[raw.core], _text(raw.memory), raw.address, _text(raw.dtype), value)
