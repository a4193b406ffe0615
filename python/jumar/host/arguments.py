"""From the values in a call to the arguments of a launch.

This is most of the cost of calling a small kernel, so whatever can be is worked out beforehand.
"""

from __future__ import annotations

import ctypes
import itertools
import numbers
import struct
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from jumar import device, report, trace
from jumar.device.properties import DEVICE
from jumar.errors import JumarIndexError, JumarTypeError, JumarValueError
from jumar.findings import portability
from jumar.host.engine import deliver
from jumar.native import Arg, Args, Param, Program, Report, abi, lib
from jumar.trace.parameters import ADDRESS_ORIGIN, ADDRESSED_MEMORY

# The leading fields of a jumar_arg, for each rank: data, bytes, rank, is_fresh and shape.
_PACK_TENSOR = [struct.Struct(f"Pqii{rank}q").pack_into for rank in range(abi.MAX_RANK + 1)]


class _Slot:
    """A parameter, and its place in the array of arguments."""

    def __init__(self, index: int, param: Param, declared: trace.Param | None, is_output: bool) -> None:
        self.index = index
        self.offset = index * ctypes.sizeof(Arg)
        self.param = param
        self.dtype: torch.dtype = getattr(torch, (declared or param).dtype)
        self.is_strided = declared is not None and declared.is_strided
        self.is_pointer = declared is not None and declared.is_pointer
        self.is_packed = declared is not None and declared.dtype.endswith("_x2")  # plain bytes serve too
        self.is_plain = not (self.is_strided or self.is_pointer or self.is_packed)
        self.itemsize = self.dtype.itemsize
        self.is_static = -1 not in param.shape
        self.role = abi.ROLES.index("output" if is_output else "workspace")  # if the call allocates it

    def __str__(self) -> str:
        return f"`{self.param.name}`"


class Binder:
    """Binds the calls of one program that allocate the same parameters."""

    def __init__(
        self, program: Program, outputs: Sequence[int], workspaces: Sequence[int], func: trace.PrimFunc
    ) -> None:
        self._program, self._workspaces, self._func = program, workspaces, func
        self._dialect = func.dialect
        self._checks_shapes = func.dialect == "mainline"  # the adapter passes only addresses
        slots = [
            _Slot(index, param, declared, index in outputs)
            for index, (param, declared) in enumerate(itertools.zip_longest(program.params, func.params))
        ]
        self._array = Arg * len(slots)
        self._addressed = next(
            (s for s in slots if s.param.is_hidden and s.param.name == ADDRESSED_MEMORY), None
        )
        slots = [slot for slot in slots if slot is not self._addressed]
        self._fresh = [s for s in slots if s.index in outputs or s.index in workspaces or s.param.is_hidden]
        self._inputs = [slot for slot in slots if slot not in self._fresh]
        self._dynamic = [slot for slot in self._fresh if not slot.is_static]
        self._shorter: dict[int, Binder] = {}
        self.outputs = list(outputs)

    def for_count(self, count: int) -> Binder:
        """The binder for a call with `count` arguments."""
        if count == len(self._inputs):
            return self
        if count > len(self._inputs):
            self._note_surplus(count)
            return self
        missing = self._inputs[count:]
        needed = [s for s in missing if s.param.is_read or not (s.param.is_tensor and s.param.is_written)]
        if needed:
            raise JumarIndexError(f"{self._count_text(count)}: {_listed(needed)} missing", self._usage())
        outputs = sorted([*self.outputs, *(slot.index for slot in missing)])
        self._depart(
            f"{self._count_text(count)}, which upstream refuses; {_listed(missing)} only written, so "
            "Jumar allocates and returns that too",
            f"compile with out_idx={outputs}",
        )
        if count not in self._shorter:
            self._shorter[count] = Binder(self._program, outputs, self._workspaces, self._func)
        return self._shorter[count]

    def bind(self, values: Sequence[Any]) -> tuple[Args, dict[int, Tensor]]:
        """The arguments, and the tensors allocated for them by parameter position."""
        args = self._array()
        for slot, value in zip(self._inputs, values):  # noqa: B905 (the keyword doubles its cost)
            if not slot.param.is_tensor:
                self._bind_scalar(args[slot.index], slot, value)
            elif (
                isinstance(value, Tensor)
                and value.dtype is slot.dtype
                and value.device == DEVICE
                and value.is_contiguous()
                and slot.is_plain
            ):
                shape = value.shape
                if self._checks_shapes and shape != slot.param.shape:
                    self._check_shape(slot, shape)
                if len(shape) > abi.MAX_RANK:
                    shape = shape[: abi.MAX_RANK]
                room = value.untyped_storage().nbytes() - int(value.storage_offset()) * slot.itemsize
                _PACK_TENSOR[len(shape)](args, slot.offset, value.data_ptr(), room, len(shape), 0, *shape)
            elif isinstance(value, Tensor) and not slot.is_plain and value.device.type == "npu":
                self._bind_view(args, slot, value)
            elif value is not None or slot.param.is_read or slot.param.is_written:
                raise self._refusal(slot, value)
        if self._addressed:
            _bind_allocations(args[self._addressed.index])
        if self._dynamic:
            self._infer_shapes(args)
        fresh = {}
        for slot in self._fresh:
            fresh[slot.index] = _allocate(slot, args)
        return args, fresh

    def _bind_view(self, args: Args, slot: _Slot, value: Tensor) -> None:
        """A tensor for a parameter that has strides, holds float4, or is only an address."""
        shape = () if slot.is_pointer else value.shape
        has_dtype = value.dtype is slot.dtype or (slot.is_packed and value.dtype in (torch.int8, torch.uint8))
        if not slot.is_pointer and not (has_dtype and (slot.is_strided or value.is_contiguous())):
            raise self._refusal(slot, value)
        if not slot.is_pointer:
            if len(shape) != len(slot.param.shape):
                message = f"{slot} is declared with {len(slot.param.shape)} dimensions, but has {len(shape)}"
                raise JumarValueError(message, "pass a tensor with as many dimensions")
            self._check_shape(slot, shape)
            args[slot.index].strides[: len(shape)] = value.stride()
        room = value.untyped_storage().nbytes() - int(value.storage_offset()) * value.element_size()
        _PACK_TENSOR[len(shape)](args, slot.offset, value.data_ptr(), room, len(shape), 0, *shape)

    def _infer_shapes(self, args: Args) -> None:
        for slot in self._fresh:
            args[slot.index].rank = -1
        results = Report()
        if status := lib.jumar_infer_shapes(self._program.handle, args, len(args), results.handle):
            deliver(results, status, self._program.name)

    def _bind_scalar(self, arg: Arg, slot: _Slot, value: Any) -> None:
        what = f"{slot} of `{self._program.name}` is a scalar of {slot.param.dtype}"
        is_integer = isinstance(value, int | numbers.Integral)
        if not is_integer and not isinstance(value, float | numbers.Real):
            fix = "pass its value, with `.item()`" if hasattr(value, "item") else self._usage()
            raise JumarTypeError(f"{what}, but was given a {type(value).__name__}", fix)
        if slot.dtype.is_floating_point:
            arg.real = float(value)
            if is_integer and self._dialect == "adapter":
                self._depart(f"{what}, but upstream would pass this int's bits unconverted", "pass a float")
        elif not is_integer:
            raise JumarTypeError(f"{what}, but was given {value!r}", "pass an int")
        elif slot.dtype is not torch.bool and not _holds(slot.dtype, value):
            raise JumarValueError(f"{what}, which cannot hold {value}", "declare it with a wider dtype")
        else:
            arg.integer = bool(value) if slot.dtype is torch.bool else int(value)

    def _refusal(self, slot: _Slot, value: object) -> Exception:
        what = f"{slot} of `{self._program.name}`"
        if not isinstance(value, Tensor):
            return JumarValueError(f"{what} must be a tensor, not {type(value).__name__}", self._usage())
        if value.device.type != "npu":
            return JumarValueError(f"{what} is on {value.device}, not on the npu", "move it with `.npu()`")
        if value.dtype is not slot.dtype:
            fix = f"convert it with `.to({slot.dtype})`, or build the kernel for that dtype"
            return JumarValueError(f"dtype mismatch: {what} must be {slot.dtype}, not {value.dtype}", fix)
        layout = f"its shape is {tuple(value.shape)} and its strides are {value.stride()}"
        return JumarValueError(f"{what} must be contiguous, but {layout}", "pass it through `.contiguous()`")

    def _check_shape(self, slot: _Slot, shape: Sequence[int]) -> None:
        declared, shape = slot.param.shape, shape or (1,)
        if len(shape) != len(declared) or any(d not in (-1, n) for d, n in zip(declared, shape, strict=True)):
            sizes = ", ".join("any" if size == -1 else str(size) for size in declared)
            message = f"{slot} is declared as [{sizes}], and upstream refuses a tensor of {list(shape)}"
            self._depart(message, "reshape the tensor, or compile the kernel for its shape")

    def _note_surplus(self, count: int) -> None:
        if self._dialect == "mainline":
            self._depart(f"{self._count_text(count)}, which upstream refuses", self._usage())
        else:
            report.warn(f"{self._count_text(count)}, and ignores the rest: {self._usage()}")

    def _depart(self, message: str, fix: str) -> None:
        report.record([portability(message, fix, self._program.name)])

    def _count_text(self, count: int) -> str:
        wanted = len(self._inputs)
        return f"`{self._program.name}` takes {wanted} argument{'s' * (wanted != 1)} but was given {count}"

    def _usage(self) -> str:
        call = f"call it as kernel({', '.join(slot.param.name for slot in self._inputs)})"
        returned = ", ".join(self._program.params[index].name for index in self.outputs)
        return f"{call}, which returns {returned}" if returned else call


def _allocate(slot: _Slot, args: Args) -> Tensor:
    shape = slot.param.shape
    if slot.is_pointer:
        raise JumarValueError(f"{slot} is a pointer, so it has no size to allocate", "pass it a tensor")
    if not slot.is_static:
        shape = args[slot.index].shape[: len(shape)]
    # What a kernel reads before writing must not depend on the allocator's history.
    tensor = (device.zeros if slot.param.is_read else device.empty)(shape, slot.dtype)
    if slot.is_strided:
        args[slot.index].strides[: len(shape)] = tensor.stride()
    _PACK_TENSOR[len(shape)](
        args, slot.offset, tensor.data_ptr(), tensor.nbytes, len(shape), slot.role, *shape
    )
    return tensor


def _bind_allocations(arg: Arg) -> None:
    """Lets a kernel follow an address into any live npu tensor, and nowhere else."""
    edges = [
        edge - ADDRESS_ORIGIN for start, size in device.live_allocations() for edge in (start, start + size)
    ]
    arg.data, arg.span_count = ADDRESS_ORIGIN, len(edges) // 2
    arg.spans = (ctypes.c_int64 * (len(edges) + 1))(*edges)


def _holds(dtype: torch.dtype, value: int) -> bool:
    limits = torch.iinfo(dtype)
    return bool(limits.min <= value <= limits.max)


def _listed(slots: Sequence[_Slot]) -> str:
    return f"{', '.join(map(str, slots))} {'is' if len(slots) == 1 else 'are'}"
