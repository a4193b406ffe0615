"""The memory of npu tensors: allocation, and the way to and from their backing tensors."""

from __future__ import annotations

import functools
import math
import os
import sys
import warnings
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from jumar import settings
from jumar.device import hooks
from jumar.device.capture import submit
from jumar.native import heap

# From this many elements, a result is worth a second trip through Python to get cached memory.
LARGE = 1 << 16


@functools.cache
def backing_type() -> str:
    """Where npu tensors live: ``cpu`` or ``cuda``. The first allocation fixes it."""
    if settings.current().engine != "cuda":
        return "cpu"
    with warnings.catch_warnings():  # the engine reports a missing GPU, in its own words
        warnings.simplefilter("ignore")
        if not torch.cuda.is_available():
            return "cpu"
    # References on npu tensors sum in float32, as the Cube does. By default torch cuts corners on a GPU.
    torch.backends.cuda.matmul.allow_fp16_reduced_precision_reduction = False
    torch.backends.cuda.matmul.allow_bf16_reduced_precision_reduction = False
    torch.backends.cudnn.allow_tf32 = False
    return "cuda"


def _consume(capsule: object, dtype: torch.dtype) -> Tensor:
    tensor = hooks.from_capsule(capsule)
    return tensor if tensor.dtype is dtype else tensor.view(dtype)  # DLPack lacks int4


def alias_on(device_type: str, tensor: Tensor) -> Tensor:
    """The same memory as `tensor`, labelled as `device_type`. It keeps that memory alive.

    The new storage spans only the tensor's elements, and cannot be resized.
    """
    capsule = hooks.to_capsule(tensor)
    heap.relabel(capsule, device_type)
    return _consume(capsule, tensor.dtype)


def _out_of_memory(shape: Sequence[int], dtype: torch.dtype) -> Exception:
    return torch.OutOfMemoryError(
        f"NPU out of memory. Tried to allocate {math.prod(shape) * dtype.itemsize / 2**30:.2f} GiB of "
        f"host memory, with {heap.usage().live / 2**30:.2f} GiB in use. Try smaller shapes."
    )


@functools.cache
def _dlpack_dtype(dtype: torch.dtype) -> int:
    return heap.dtype_of(hooks.to_capsule(torch.empty(0, dtype=dtype, device="cpu")))


@functools.lru_cache(1024)
def _request(shape: tuple[int, ...], dtype: torch.dtype, device_type: str) -> bytes | None:
    """What to ask of the heap. None leaves it to torch, which also has the words for a negative size."""
    if backing_type() != "cpu" or min(shape, default=1) <= 0:
        return None
    if (nbytes := math.prod(shape) * dtype.itemsize) > sys.maxsize:
        raise _out_of_memory(shape, dtype)
    return heap.request(nbytes, _dlpack_dtype(dtype), device_type, shape)


def _from_heap(shape: Sequence[int], dtype: torch.dtype, device_type: str) -> Tensor | None:
    if (request := _request(tuple(shape), dtype, device_type)) is None:
        return None
    if (capsule := heap.allocate(request)) is None:
        raise _out_of_memory(shape, dtype)
    return _consume(capsule, dtype)


def allocate(shape: Sequence[int], dtype: torch.dtype) -> Tensor:
    """A contiguous, uninitialised backing tensor."""
    tensor = _from_heap(shape, dtype, "cpu")
    return torch.empty(shape, dtype=dtype, device=backing_type()) if tensor is None else tensor


def allocate_strided(shape: Sequence[int], strides: Sequence[int], dtype: torch.dtype) -> Tensor:
    """An uninitialised backing tensor with the given strides."""
    span = 1 + sum((size - 1) * stride for size, stride in zip(shape, strides, strict=True))
    return allocate((0 if 0 in shape else span,), dtype).as_strided_(shape, strides)


def adopt(base: Tensor) -> Tensor:
    """Make the npu tensor that the new tensor `base` backs."""
    if base.storage_offset() or base.is_conj() or base.is_neg():
        base = base.clone()
    return adopt_plain(base)


def adopt_plain(base: Tensor) -> Tensor:
    """As `adopt`, for a tensor that is known to start its storage and to have no pending signs."""
    capsule = hooks.to_capsule(base)
    heap.adopt(capsule)
    tensor = _consume(capsule, base.dtype)
    storage: Any = tensor.untyped_storage()
    storage.jumar_backing = base
    return tensor


def _find_backing(tensor: Tensor, storage: Any) -> Tensor | None:
    """What came straight from the heap gets its backing when an operator first needs it."""
    if (capsule := heap.backing(storage.data_ptr())) is None:
        return None
    with torch.inference_mode(False):  # it will serve outside that mode too
        storage.jumar_backing = base = _view_of(hooks.from_capsule(capsule), tensor, 0)
    return base


def _view_of(memory: Tensor, like: Tensor, offset: int) -> Tensor:
    view = memory.new_empty(0, dtype=like.dtype)
    return view.set_(memory.untyped_storage(), offset, like.shape, like.stride())


def alias(tensor: Tensor) -> Tensor:
    """The backing of a tensor known to be on the device. It may be shared: do not reshape it in place."""
    storage = tensor.untyped_storage()
    view: Tensor | None = getattr(storage, "jumar_backing", None)
    if view is None:
        view = _find_backing(tensor, storage)
    if view is None:  # a storage that torch made from an address, as from_dlpack does
        view = alias_on(backing_type(), tensor)
    else:
        offset, shape, strides = tensor.storage_offset(), tensor.shape, tensor.stride()
        if tensor.dtype is not view.dtype:
            view = _view_of(view, tensor, int(offset))
        elif offset or shape != view.shape or strides != view.stride():
            view = view.as_strided(shape, strides, offset)
    if tensor.is_conj() or tensor.is_neg():
        return hooks.with_lazy_flags(view.detach(), tensor)
    return view


def backing(tensor: Tensor) -> Tensor:
    """The CPU or CUDA tensor that shares the memory, shape and strides of an npu tensor."""
    with hooks.plain_torch():
        if tensor.device.type != "npu":
            raise ValueError(f"expected an npu tensor, not one on {tensor.device}: call .npu()")
        return alias(tensor).detach()


def empty(shape: Sequence[int], dtype: torch.dtype) -> Tensor:
    """An uninitialised npu tensor."""
    tensor = _from_heap(shape, dtype, "npu")
    if tensor is not None:
        return tensor
    with hooks.plain_torch():
        return adopt_plain(allocate(shape, dtype))


def zeros(shape: Sequence[int], dtype: torch.dtype) -> Tensor:
    """An npu tensor of zeros. Inside a graph, every replay clears it again."""
    with hooks.plain_torch():
        base = allocate(shape, dtype)
        submit(base.zero_)
        return adopt(base)


def is_npu(device: Any) -> bool:
    """Whether a `device=` argument, in any of its spellings, names this device."""
    return device is not None and torch.device(device).type == "npu"


def install() -> None:
    """Size the cache, and let torch make bare npu storages as deepcopy does. Unaided, it crashes."""
    heap.keep(os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") // 8)
    construct: Any = torch.UntypedStorage.__new__

    def new(cls: type, *args: Any, **kwargs: Any) -> Any:
        if not is_npu(kwargs.get("device")):
            return construct(cls, *args, **kwargs)
        host = construct(cls, *args)
        return empty((host.nbytes(),), torch.uint8).untyped_storage().copy_(host)

    torch.UntypedStorage.__new__ = staticmethod(new)  # type: ignore[method-assign]
