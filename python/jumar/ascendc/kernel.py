"""A hand-written kernel that takes torch tensors."""

from __future__ import annotations

import ctypes
import json
import linecache
import numbers
import os
from collections.abc import Mapping, Sequence
from typing import Any

import torch

from jumar import device, report
from jumar.ascendc import toolchain
from jumar.ascendc.launch import Runner
from jumar.ascendc.library import Entry, Parameter, build, build_file
from jumar.device.storage import backing_type
from jumar.errors import (
    JumarIndexError,
    JumarRuntimeError,
    JumarTypeError,
    JumarValueError,
    Location,
    caller_location,
)
from jumar.host.platform import activate, choose_chip
from jumar.native import Arg, Args, Param, abi
from jumar.profiling import clock

_NOWHERE = Location("", 0)


class Kernel:
    """Call it as `kernel[blocks](*arguments)`, with an argument for each of its parameters.

    A pointer takes a tensor, on the npu or the CPU, or None. Tiling data, whether it goes by pointer or by
    value, may be bytes or a ctypes structure. The results are in the tensors that the kernel wrote.
    """

    def __init__(
        self, entry: Entry, chip: str, task_type: str | None = None, vendor_sync: bool = True
    ) -> None:
        self.entry, self.name, self.chip = entry, entry.name, chip
        params = [_describe(param) for param in entry.params]
        self._runner = Runner(entry, chip, params, task_type, vendor_sync)
        self._row = report.KernelRow(entry.name, "ascendc", chip)

    def __repr__(self) -> str:
        return f"<Ascend C kernel {self.name} for {self.chip}>"

    def __getitem__(self, blocks: int) -> Any:
        return lambda *values, **options: self(*values, blocks=blocks, **options)

    def __call__(self, *values: Any, blocks: int = 1, tiling_key: int = 0) -> None:
        params = self.entry.params
        if len(values) != len(params):
            message = f"`{self.name}` takes {len(params)} arguments, not {len(values)}"
            raise JumarIndexError(message, f"pass {', '.join(param.name for param in params) or 'none'}")
        if not isinstance(blocks, numbers.Integral) or not 0 < blocks < 2**31:
            raise JumarValueError(
                f"`{self.name}` cannot run on {blocks!r} blocks", "give a positive whole number"
            )
        args = (Arg * len(params))()
        held = [_bind(arg, param, value) for arg, param, value in zip(args, params, values, strict=True)]
        self._runner.params = tuple(map(_describe, params, values))
        device.submit(lambda: self._launch(int(blocks), args, tiling_key, held))

    def _launch(self, blocks: int, args: Args, tiling_key: int, held: object) -> None:
        """`held` is there for a captured graph, to keep the arguments' memory alive."""

        def launch(args: Args, profile: int | None, no_values: bool) -> None:
            self._runner.launch(blocks, args, profile, tiling_key)

        report.run.count_launch(self._row)
        clock.time_launch(self._runner, self._row, args, launch)


def _describe(param: Parameter, value: object = None) -> Param:
    """Nothing is known of what the kernel does with a tensor, so it may read and write each."""
    dtype = (
        str(value.dtype).removeprefix("torch.") if isinstance(value, torch.Tensor) else param.dtype or "uint8"
    )
    return Param(param.name, dtype, (), param.is_pointer, True, True, False, _NOWHERE, True)


def _bind(arg: Arg, param: Parameter, value: Any) -> object:
    """Fill in the argument, and return what owns its memory."""
    if param.is_pointer and isinstance(value, torch.Tensor):
        _bind_tensor(arg, param, value)
    elif param.is_pointer or param.dtype is None:
        return None if value is None and param.is_pointer else _bind_bytes(arg, param, value)
    elif "float" in param.dtype and isinstance(value, numbers.Real):
        arg.real = float(value)
    elif isinstance(value, numbers.Integral):
        least = -(2 ** (8 * param.size - 1)) if param.dtype.startswith("int") else 0
        if not least <= int(value) < least + 2 ** (8 * param.size):
            raise JumarValueError(
                f"`{param.name}` is a {param.dtype}, which cannot hold {value}", "pass one that fits"
            )
        arg.integer = int(value)
    else:
        message = f"`{param.name}` is a scalar of {param.dtype}, not a {type(value).__name__}"
        raise JumarTypeError(message, "pass a Python number of that kind")
    return value


def _bind_tensor(arg: Arg, param: Parameter, tensor: torch.Tensor) -> None:
    where = backing_type() if tensor.device.type == "npu" else tensor.device.type
    if where != "cpu":
        message = f"`{param.name}` is in {where} memory, and Ascend C runs on the CPU"
        raise JumarRuntimeError(message, "pass npu tensors, without --engine cuda, or CPU tensors")
    if not tensor.is_contiguous():
        message = f"`{param.name}` is not contiguous, and the kernel gets only its address"
        raise JumarValueError(message, "pass `.contiguous()`, or the tensor that it is a view of")
    dtype = str(tensor.dtype).removeprefix("torch.")
    if param.dtype not in (None, "uint8", dtype):
        raise JumarTypeError(
            f"`{param.name}` points to {param.dtype}, not {dtype}", "convert it, or view it as that"
        )
    shape = tensor.shape[: abi.MAX_RANK]
    arg.data, arg.rank, arg.shape[: len(shape)] = tensor.data_ptr(), len(shape), shape
    arg.bytes = tensor.untyped_storage().nbytes() - int(tensor.storage_offset()) * tensor.element_size()


def _bind_bytes(arg: Arg, param: Parameter, value: Any) -> object:
    if not isinstance(value, bytes | bytearray | memoryview | ctypes.Structure | ctypes.Array):
        wanted = (
            "a tensor, bytes, a ctypes structure or None"
            if param.is_pointer
            else "bytes or a ctypes structure"
        )
        raise JumarTypeError(f"`{param.name}` cannot take a {type(value).__name__}", f"pass {wanted}")
    data = bytes(value)
    if not param.is_pointer and len(data) != param.size:
        message = f"`{param.name}` is a struct of {param.size} bytes, not {len(data)}"
        raise JumarValueError(message, "lay it out as the kernel declares it, with its padding")
    copy = ctypes.create_string_buffer(data, len(data) + -len(data) % 32)  # as on the device
    arg.data, arg.bytes = ctypes.addressof(copy), len(copy) if param.is_pointer else 0
    arg.rank, arg.shape[0] = 1, len(data)
    return copy


def _placed(source: str) -> str:
    """Text that is written out in the calling script takes that script's name and line numbers."""
    caller = caller_location()
    script = "".join(linecache.getlines(caller.file)) if caller else ""
    if not caller or script.count(source) != 1:
        return source
    line = script.count("\n", 0, script.index(source)) + 1
    return f"#line {line} {json.dumps(os.path.abspath(caller.file), ensure_ascii=False)}\n{source}"


def load(
    source: str | os.PathLike[str],
    name: str | None = None,
    *,
    defines: Mapping[str, object] | None = None,
    include: Sequence[str | os.PathLike[str]] = (),
    flags: Sequence[str] = (),
    platform: str = "auto",
    task_type: str | None = None,
) -> Kernel:
    """Compile an Ascend C file, or source text of more than one line, and return a kernel in it.

    `name` is needed when there are several, and may be an instance of a template, such as `add<half>`.
    `flags` go to the C++ compiler, except `--cce-auto-sync=off`. The kernel's own declaration overrides
    `task_type`, such as "MIX_AIC_1_2"; with neither, its cores are inferred.
    """
    activate()
    chip = choose_chip("adapter", platform)
    options = [
        *toolchain.CPU_DEBUG_FLAGS,
        *(f"-D{macro}={value}" for macro, value in (defines or {}).items()),
        *(f"-I{os.path.abspath(folder)}" for folder in include),
        *(flag for flag in flags if not flag.startswith("--cce-auto-sync")),
    ]
    instances = [name] if name and "<" in name else []
    if isinstance(source, str) and "\n" in source:
        library = build(_placed(source), name or "kernel", chip, options, instances)
    else:
        library = build_file(source, chip, options, instances)
    return Kernel(library.entry(name), chip, task_type, toolchain.NO_VENDOR_SYNC not in flags)
