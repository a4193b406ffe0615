"""A stand-alone project for one call of a kernel: its source, a host program, and that call's data."""

from __future__ import annotations

import ctypes
import dataclasses
import importlib.resources
import math
import pathlib
import string

from jumar.emitted.source import Source
from jumar.errors import JumarValueError
from jumar.native import Arg, Args, Param, abi, find_chip


@dataclasses.dataclass
class _Memory:
    """Bytes that one or more of the arguments lie in."""

    name: str
    start: int
    end: int
    before: bytes | None = None  # None where nothing has been written yet


def _scalar(param: Param, arg: Arg) -> str:
    if "float" not in param.dtype:
        return f"{arg.integer}" if abs(arg.integer) < 2**31 else f"{arg.integer % 2**64}ull"
    if math.isfinite(arg.real):
        return f"float({arg.real!r})"
    return "NAN" if math.isnan(arg.real) else "-INFINITY" if arg.real < 0 else "INFINITY"


def _is_workspace(param: Param, arg: Arg) -> bool:
    return bool(arg.is_fresh) and (abi.ROLES[arg.is_fresh] == "workspace" or "workspace" in param.name)


def _template(name: str) -> str:
    return importlib.resources.files(__package__).joinpath(f"project/{name}").read_text(encoding="utf-8")


class Project:
    """Make one before the call, and write it after."""

    def __init__(self, source: Source, args: Args) -> None:
        if any(arg.spans for arg in args):
            raise JumarValueError(
                f"`{source.program.name}` follows addresses in a tensor, so its data cannot be saved",
                "take its source from `get_kernel_source()`",
            )
        self._source, self._args = source, args
        self._blocks, self._sizes = source.plan(args)
        self._names = source.kernels[0].argument_names
        self._memories: dict[int, _Memory] = {}  # by parameter
        self._find_memories()
        self.name = source.kernels[0].name.removesuffix("_kernel")

    def _find_memories(self) -> None:
        args, latest = self._args, None
        tensors = [index for index, param in enumerate(self._source.program.params) if param.is_tensor]
        for index in sorted(tensors, key=lambda index: args[index].data or 0):
            start = args[index].data or 0
            if latest is None or start >= latest.end:
                latest = _Memory(self._names[index].removesuffix("_addr"), start, start)
            latest.end = max(latest.end, start + args[index].bytes)
            self._memories[index] = latest
        for index in tensors:
            memory = self._memories[index]
            if args[index].is_fresh:  # as the host program does, so that what the kernel skips is the same
                ctypes.memset(args[index].data, 0, args[index].bytes)
            elif memory.before is None:
                memory.before = _read(memory.start, memory.end - memory.start)

    def _distinct_memories(self) -> list[_Memory]:
        return list({memory.name: memory for _, memory in sorted(self._memories.items())}.values())

    def _outputs(self) -> dict[int, str]:
        params = self._source.program.params
        written = (
            i
            for i in sorted(self._memories)
            if params[i].is_written and not _is_workspace(params[i], self._args[i])
        )
        return {index: self._names[index].removesuffix("_addr") for index in written}

    def _address(self, index: int) -> str:
        memory = self._memories[index]
        offset = (self._args[index].data or 0) - memory.start
        return f"{memory.name}_addr" + (f" + {offset}" if offset else "")

    def _host_lines(self) -> list[str]:
        params, args, lines = self._source.program.params, self._args, []
        for memory in self._distinct_memories():
            size = memory.end - memory.start
            making = f"Zeros({size})" if memory.before is None else f'Load("{memory.name}.input.bin", {size})'
            lines.append(f"uint8_t *{memory.name}_addr = device.{making};")
        values = [
            self._address(i) if param.is_tensor else _scalar(param, args[i]) for i, param in enumerate(params)
        ]
        arguments = ", ".join([*values, *map(str, self._sizes)])
        for kernel, blocks in zip(self._source.kernels, self._blocks, strict=True):
            if blocks:
                lines.append(f"{kernel.name}<<<{blocks}, nullptr, device.stream>>>({arguments});")
        lines.append("device.Wait();")
        for index, name in self._outputs().items():
            place = f"{self._address(index)}, {args[index].bytes}"
            lines.append(f'device.Compare("{name}.expected.bin", {place}, "{params[index].dtype}");')
        return lines

    def write(self, folder: pathlib.Path) -> None:
        program = self._source.program
        chip = find_chip(program.chip)
        assert chip is not None
        text = self._source.text
        fields = {
            "name": self.name,
            "chip": program.chip,
            "chip_name": chip.name,
            "architecture": "dav-3510" if chip.family == "950" else "dav-2201",
            "flags": " --cce-auto-sync=off" if "--cce-auto-sync=off" in text.partition("#include")[0] else "",
            "body": "\n".join(f"    {line}" for line in self._host_lines()),
        }
        (folder / "data").mkdir(parents=True)
        (folder / "kernel.h").write_text(text, encoding="utf-8")
        (folder / "host.h").write_text(_template("host.h"), encoding="utf-8")
        for name in ("main.asc", "CMakeLists.txt", "README.md"):
            filled = _Template(_template(f"{name}.in")).substitute(fields)
            (folder / name).write_text(filled, encoding="utf-8")
        for memory in self._distinct_memories():
            if memory.before is not None:
                (folder / f"data/{memory.name}.input.bin").write_bytes(memory.before)
        for index, name in self._outputs().items():
            (folder / f"data/{name}.expected.bin").write_bytes(
                _read(self._args[index].data, self._args[index].bytes)
            )


class _Template(string.Template):
    delimiter = "@"  # CMake has the dollar sign


def _read(address: int, size: int) -> bytes:
    """Unlike ctypes.string_at, for any size."""
    return bytes((ctypes.c_char * size).from_address(address)) if size else b""
