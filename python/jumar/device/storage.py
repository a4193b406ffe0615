"""The memory of npu tensors: allocation, and the way to and from their backing tensors."""

from __future__ import annotations

import functools
import math
import os
import warnings
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from jumar import settings
from jumar.device import hooks
from jumar.device.capture import submit
from jumar.device.pool import Pool, small_block

pool = Pool(limit=os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") // 8)
os.register_at_fork(after_in_child=pool.renew_lock)


class Usage:
    """The live npu storages, as a size for each address, and their total in bytes."""

    def __init__(self) -> None:
        self.sizes: dict[int, int] = {}
        self.current = 0
        self.peak = 0


usage = Usage()


# From this many elements, a result is worth a second trip through Python to get cached memory.
LARGE = 1 << 16
_POOLED_ABOVE = 32 << 10  # bytes


class _Region:
    """Rides on an npu storage, to hold the backing tensor that it was made from and to count it."""

    __slots__ = ("_address", "_nbytes", "base")
    _usage = usage  # module globals may be gone when the last storage dies

    def __init__(self, base: Tensor, storage: torch.UntypedStorage) -> None:
        self.base = base
        self._address = address = storage.data_ptr()
        self._nbytes = usage.sizes[address] = nbytes = storage.nbytes()
        usage.current += nbytes
        if usage.current > usage.peak:
            usage.peak = usage.current

    def __del__(self) -> None:
        self._usage.sizes.pop(self._address, None)
        self._usage.current -= self._nbytes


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


def allocate(shape: Sequence[int], dtype: torch.dtype) -> Tensor:
    """A contiguous, uninitialised backing tensor."""
    nbytes = math.prod(shape) * dtype.itemsize
    if nbytes <= 0 or backing_type() != "cpu":
        return torch.empty(shape, dtype=dtype, device=backing_type())
    try:
        memory = pool.take(nbytes) if nbytes > _POOLED_ABOVE else small_block(nbytes)
    except (OSError, MemoryError, OverflowError):
        raise torch.OutOfMemoryError(
            f"NPU out of memory. Tried to allocate {nbytes / 2**30:.2f} GiB of host memory, with "
            f"{usage.current / 2**30:.2f} GiB in use. Try smaller shapes."
        ) from None
    flat = torch.frombuffer(memory, dtype=dtype)
    if len(shape) == 1:
        return flat
    return flat.resize_(*shape) if shape else flat.resize_(())  # cheaper than a view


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
    tensor = hooks.alias_on("npu", base)
    storage: Any = tensor.untyped_storage()
    storage.jumar_region = _Region(base, storage)
    return tensor


def alias(tensor: Tensor) -> Tensor:
    """The backing of a tensor known to be on the device. It may be shared: do not reshape it in place."""
    region: _Region | None = getattr(tensor.untyped_storage(), "jumar_region", None)
    if region is None:  # a storage that torch made from an address, as from_dlpack does
        view = hooks.alias_on(backing_type(), tensor)
    else:
        view = region.base
        offset, shape, strides = tensor.storage_offset(), tensor.shape, tensor.stride()
        if tensor.dtype is not view.dtype:
            view = view.new_empty(0, dtype=tensor.dtype).set_(view.untyped_storage(), offset, shape, strides)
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
    if hooks.has_modes():
        with hooks.plain_torch():
            return adopt_plain(allocate(shape, dtype))
    return adopt_plain(allocate(shape, dtype))


def zeros(shape: Sequence[int], dtype: torch.dtype) -> Tensor:
    """An npu tensor of zeros. Inside a graph, every replay clears it again."""
    with hooks.plain_torch():
        base = allocate(shape, dtype)
        submit(base.zero_)
        return adopt(base)


def live_allocations() -> list[tuple[int, int]]:
    """The start and size in bytes of each live npu storage, in ascending order."""
    return sorted(usage.sizes.copy().items())


def is_npu(device: Any) -> bool:
    """Whether a `device=` argument, in any of its spellings, names this device."""
    return device is not None and torch.device(device).type == "npu"


def install() -> None:
    """Let torch make bare npu storages, as deepcopy and torch.load do. Unaided, it crashes."""
    construct: Any = torch.UntypedStorage.__new__

    def new(cls: type, *args: Any, **kwargs: Any) -> Any:
        if not is_npu(kwargs.get("device")):
            return construct(cls, *args, **kwargs)
        host = construct(cls, *args)
        return empty((host.nbytes(),), torch.uint8).untyped_storage().copy_(host)

    torch.UntypedStorage.__new__ = staticmethod(new)  # type: ignore[method-assign]
