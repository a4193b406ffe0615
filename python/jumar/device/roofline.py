"""The modelled time of torch's own operators: each is taken to run at the chip's roofs."""

from __future__ import annotations

import functools
import math
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from torch import Tensor

from jumar.device.capture import submit
from jumar.device.properties import get_device_name
from jumar.native.profile import roofline_us
from jumar.profiling import clock

# The position of each product's left operand.
_PRODUCTS = {"mm": 0, "bmm": 0, "mv": 0, "_int_mm": 0, "_scaled_mm": 0, "addmm": 1, "baddbmm": 1}
# These do not read what their first argument held.
_OVERWRITING = frozenset({"copy_", "fill_", "zero_", "normal_", "uniform_", "random_", "bernoulli_"})
# These touch only as much of their first argument as another of their tensors holds.
_SPARSE = frozenset(
    {"embedding", "gather", "index", "index_select", "take", "_index_put_impl_"}
    | {"index_add_", "index_copy_", "scatter_", "scatter_add_"}
)


class _Fusing(threading.local):
    """Inside a fused operator: the FLOPs of its products so far."""

    cube_flops: float | None = None


_fusing = _Fusing()


def tensors_in(value: Any) -> Iterator[Tensor]:
    if isinstance(value, Tensor):
        yield value
    elif isinstance(value, (list, tuple)):
        for item in value:
            yield from tensors_in(item)


def _elements(tensor: Tensor) -> int:
    """A broadcast dimension is read once."""
    return math.prod(
        size for size, step in zip(tensor.shape, tensor.stride(), strict=True) if step or not size
    )


def _cube_flops(name: str, inputs: Sequence[Any], out: Tensor) -> float:
    if name in _PRODUCTS:
        return float(2 * out.numel() * inputs[_PRODUCTS[name]].shape[-1])
    if name == "convolution":
        is_transposed = inputs[6]
        return float(2 * (inputs[0] if is_transposed else out).numel() * math.prod(inputs[1].shape[1:]))
    if name == "convolution_backward":
        is_transposed, wanted = inputs[7], sum(inputs[10][:2])
        return float(2 * wanted * inputs[1 if is_transposed else 0].numel() * math.prod(inputs[2].shape[1:]))
    if name == "scaled_dot_product_attention":
        is_causal = len(inputs) > 5 and inputs[5]
        return float((1 if is_causal else 2) * (inputs[0].numel() + out.numel()) * inputs[1].shape[-2])
    return 0.0


def _add(name: str, read: list[Tensor], written: list[Tensor], cube_flops: float) -> None:
    tensors = read + written
    sizes = list(map(_elements, tensors))
    if name in _SPARSE:
        most = max(size for size, tensor in zip(sizes, tensors, strict=True) if tensor is not read[0])
        sizes = [min(size, most) for size in sizes]
    if any(sizes):
        nbytes = sum(size * tensor.element_size() for size, tensor in zip(sizes, tensors, strict=True))
        dtype = str(tensors[0].dtype).removeprefix("torch.")
        vector_flops = 0 if cube_flops else max(sizes)
        clock.add_operator(name, roofline_us(get_device_name(), dtype, cube_flops, vector_flops, nbytes))


def count(name: str, inputs: Sequence[Any], result: Any) -> None:
    """Put an operator that has just run on the clock, if that is running."""
    if not clock.listeners:
        return
    written = list(tensors_in(result))
    cube_flops = _cube_flops(name, inputs, written[0]) if written else 0.0
    if _fusing.cube_flops is None:
        _add(name, list(tensors_in(inputs[name in _OVERWRITING :])), written, cube_flops)
    else:
        _fusing.cube_flops += cube_flops


def submit_counted(name: str, work: Callable[..., Any], *tensors: Tensor) -> None:
    """Submit `work(*tensors)`, which overwrites the first of them."""

    def step() -> None:
        work(*tensors)
        count(name, tensors, tensors[0])

    submit(step)


def fused(name: str, function: Callable[..., Any]) -> Callable[..., Any]:
    """`function` as one operator: only its own arguments and results go through memory."""

    def begin() -> None:
        _fusing.cube_flops = 0.0

    def end(args: Sequence[Any], kwargs: Mapping[str, Any], result: Any) -> None:
        cube_flops, _fusing.cube_flops = _fusing.cube_flops or 0.0, None
        if clock.listeners and result is not None:
            _add(name, list(tensors_in([*args, *kwargs.values()])), list(tensors_in(result)), cube_flops)

    @functools.wraps(function)
    def kernel(*args: Any, **kwargs: Any) -> Any:
        result = None
        submit(begin)
        try:
            result = function(*args, **kwargs)
        finally:
            submit(functools.partial(end, args, kwargs, result))
        return result

    return kernel
