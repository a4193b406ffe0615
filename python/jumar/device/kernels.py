"""The kernels that torch asks of a device: allocation, copies and resizing, then the fallback."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from jumar.device import dispatch, hooks, roofline
from jumar.device.capture import not_capturable, recording, submit
from jumar.device.properties import DEVICE, check_device
from jumar.device.storage import LARGE, adopt, adopt_plain, alias, allocate, allocate_strided

# torch would build these from many small operators, or not at all; their own kernels are better.
_RUN_WHOLE = (
    *("abs", "arange", "arange.start", "arange.start_step", "convolution", "convolution_backward"),
    *("masked_fill.Scalar", "masked_fill.Tensor", "mean", "mv", "native_group_norm", "native_layer_norm"),
    *("one_hot", "rsub.Scalar", "scaled_dot_product_attention", "stack", "sum"),
)


# These touch only shapes and strides, so torch's CPU kernels serve. Every index and slice ends in one.
_ON_METADATA = (
    "_reshape_alias",
    "as_strided",
    "is_set_to",
    "view",
    "set_.source_Storage",
    "set_.source_Storage_storage_offset",
    "set_.source_Tensor",
)


def _plain(tensor: Tensor) -> Tensor:
    return alias(tensor) if tensor.device == DEVICE else tensor


def _empty_strided(
    size: Sequence[int],
    stride: Sequence[int],
    *,
    dtype: torch.dtype | None = None,
    device: torch.device | None = None,
    **_: Any,
) -> Tensor:
    check_device(device)
    return adopt_plain(allocate_strided(size, stride, dtype or torch.get_default_dtype()))


def _empty(
    size: Sequence[int],
    *,
    dtype: torch.dtype | None = None,
    device: torch.device | None = None,
    memory_format: torch.memory_format | None = None,
    **_: Any,
) -> Tensor:
    if memory_format not in (None, torch.contiguous_format):
        stride = torch.empty(size, device="meta", memory_format=memory_format).stride()
        return _empty_strided(size, stride, dtype=dtype, device=device)
    check_device(device)
    return adopt_plain(allocate(size, dtype or torch.get_default_dtype()))


def _filled(value: int) -> hooks.Kernel:
    def kernel(size: Sequence[int], *, dtype: torch.dtype | None = None, **options: Any) -> Tensor:
        check_device(options["device"])
        base = allocate(size, dtype or torch.get_default_dtype())
        roofline.submit_counted(
            "fill_", functools.partial(Tensor.fill_, value=value) if value else Tensor.zero_, base
        )
        return adopt(base)

    return kernel


def _refuse_in_capture(what: str) -> None:
    if recording.steps is not None:
        raise not_capturable(what)


def _copy(target: Tensor, source: Tensor) -> None:
    try:
        target.copy_(source)
    except RuntimeError as error:  # torch refuses a source that overlaps its target; the chip does not
        if "input tensor and the written-to tensor" not in str(error):
            raise
        target.copy_(source.clone())


def _submit_copy(target: Tensor, source: Tensor, is_on_chip: bool) -> None:
    """A copy to or from the host is no kernel, and the clock leaves it out."""
    if is_on_chip:
        roofline.submit_counted("copy_", _copy, target, source)
    else:
        submit(functools.partial(_copy, target, source))


def _copy_from(source: Tensor, target: Tensor, non_blocking: bool = False) -> Tensor:
    if target.device != DEVICE:
        _refuse_in_capture("a copy to the host")
    _submit_copy(_plain(target), _plain(source), source.device == target.device)
    return target


def _to_copy(
    tensor: Tensor,
    *,
    dtype: torch.dtype | None = None,
    device: torch.device | None = None,
    memory_format: torch.memory_format | None = None,
    **_: Any,
) -> Tensor:
    source, dtype = _plain(tensor), dtype or tensor.dtype
    memory_format = memory_format or torch.preserve_format
    if device is not None and device != DEVICE:
        if device.type != "npu":
            _refuse_in_capture("a copy to the host")
            return source.to(device, dtype, copy=True, memory_format=memory_format)
        check_device(device)
    if source is not tensor and source.numel() < LARGE and recording.steps is None:
        if dtype is not source.dtype and memory_format is torch.preserve_format:
            target = source.type(dtype)  # much quicker to call
        else:
            target = source.to(dtype, copy=True, memory_format=memory_format)
        roofline.count("copy_", (target, source), target)
        return adopt(target)
    if memory_format == torch.contiguous_format or (
        memory_format == torch.preserve_format and source.is_contiguous()
    ):
        target = allocate(source.shape, dtype)
    else:
        layout = torch.empty_like(source, device="meta", memory_format=memory_format)
        target = allocate_strided(source.shape, layout.stride(), dtype)
    _submit_copy(target, source, source is not tensor)
    return adopt_plain(target)


def _item(tensor: Tensor) -> Any:
    _refuse_in_capture("reading a number")
    return alias(tensor).item()


def _resize(tensor: Tensor, size: Sequence[int], **options: Any) -> Tensor:
    count = math.prod(size)
    needed = int(tensor.storage_offset()) + count
    old = tensor.untyped_storage()
    if count and needed * tensor.element_size() > old.nbytes():
        grown = allocate((needed,), tensor.dtype)
        if kept := old.nbytes() // tensor.element_size():
            submit(functools.partial(grown[:kept].copy_, alias(tensor).as_strided((kept,), (1,), 0)))
        tensor.set_(adopt(grown).untyped_storage(), tensor.storage_offset(), (count,), (1,))
    hooks.cpu_kernel(torch.ops.aten.resize_.default)(tensor, size, **options)
    return tensor


def _clear(tensor: Tensor) -> Tensor:
    return tensor.set_(tensor.new_empty(0))  # type: ignore[call-overload,no-any-return]


def _attention(*args: Any, **kwargs: Any) -> Any:
    """The fused kernel keeps no graph for autograd, so gradients take the step-by-step form."""
    op = torch.ops.aten.scaled_dot_product_attention.default
    if torch.is_grad_enabled() and any(isinstance(a, Tensor) and a.requires_grad for a in args):
        return op.decompose(*args, **kwargs)
    return dispatch.fallback(op, *args, **kwargs)


_KERNELS: dict[str, hooks.Kernel] = {
    "empty.memory_format": _empty,
    "empty_strided": _empty_strided,
    "zeros": _filled(0),
    "ones": _filled(1),
    "_copy_from": _copy_from,
    "_to_copy": _to_copy,
    "clone": _to_copy,
    "_local_scalar_dense": _item,
    "resize_": _resize,
    "set_": _clear,
    "record_stream": lambda tensor, stream: None,  # work is done by the time a call returns
}


def install() -> None:
    """Register every kernel of the device."""
    kernels = {name: dispatch.direct(name, True) for name in hooks.structured_operators()}
    kernels.update({name: dispatch.direct(name) for name in _RUN_WHOLE}, **_KERNELS)
    kernels.update({name: hooks.cpu_kernel(hooks.aten(name)) for name in _ON_METADATA})
    aten = hooks.library("aten")
    for name, kernel in kernels.items():
        aten.impl(name, kernel, hooks.DEVICE_KEY)
    aten.impl("scaled_dot_product_attention", _attention, hooks.AUTOGRAD_KEY)
    hooks.library("_").fallback(dispatch.fallback, hooks.DEVICE_KEY)
    # torch now looks to this device for pinned memory, and ordinary memory serves as well.
    aten.impl("_pin_memory", lambda tensor, device=None: tensor.clone(), "CPU")
