"""Making up inputs for a kernel, and comparing its results."""

from __future__ import annotations

import dataclasses
import enum
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from jumar.errors import JumarValueError


@dataclasses.dataclass(frozen=True)
class KernelParam:
    """A kernel's parameter. A size that is not an int depends on symbols."""

    dtype: torch.dtype
    shape: list[Any]
    name: str = ""

    def is_scalar(self) -> bool:
        return not self.shape

    def is_unsigned(self) -> bool:
        return str(self.dtype).startswith("torch.uint")

    def is_float8(self) -> bool:
        return str(self.dtype).startswith("torch.float8")

    def is_boolean(self) -> bool:
        return self.dtype is torch.bool


class TensorSupplyType(enum.Enum):
    """How made-up inputs are filled. `Auto` is `Uniform` for floats and `Integer` for the rest."""

    Integer = 1
    Uniform = 2
    Normal = 3
    Randn = 4
    Zero = 5
    One = 6
    Auto = 7


def _values(param: KernelParam, kind: TensorSupplyType) -> Tensor:
    values = torch.empty(param.shape, dtype=torch.float32, device="cpu")
    if kind in (TensorSupplyType.Zero, TensorSupplyType.One):
        return values.fill_(kind is TensorSupplyType.One)
    if kind is TensorSupplyType.Integer or not param.dtype.is_floating_point:
        return values.random_(-2 if param.dtype.is_signed else 0, 2 if param.is_boolean() else 3)
    if kind in (TensorSupplyType.Normal, TensorSupplyType.Randn):
        return values.normal_(-1.0 if kind is TensorSupplyType.Normal else 0.0)
    return values.uniform_(-1.0, 1.0)


def get_tensor_supply(
    supply_type: TensorSupplyType = TensorSupplyType.Integer,
) -> Callable[[KernelParam], Tensor]:
    """A function that makes an npu tensor for a parameter."""

    def supply(param: KernelParam) -> Tensor:
        if param.is_scalar() or not all(isinstance(size, int) for size in param.shape):
            message = f"no input can be made up for `{param.name}`, which is a scalar or has a symbolic shape"
            raise JumarValueError(message, "pass `input_tensors`, or `supply_prog` when tuning")
        return _values(param, supply_type).to(param.dtype).to("npu")

    return supply


def torch_assert_close(
    tensor_a: Tensor,
    tensor_b: Tensor,
    rtol: float = 1e-2,
    atol: float = 1e-3,
    max_mismatched_ratio: float = 0.001,
    verbose: bool = False,
    equal_nan: bool = True,
    check_device: bool = True,
    check_dtype: bool = True,
    check_layout: bool = True,
    check_stride: bool = False,
    base_name: str = "LHS",
    ref_name: str = "RHS",
) -> bool:
    """Assert that two tensors are close, but for at most `max_mismatched_ratio` of their elements."""
    traits = {"shape": True, "device": check_device, "dtype": check_dtype, "layout": check_layout}
    pairs = {name: (getattr(tensor_a, name), getattr(tensor_b, name)) for name, on in traits.items() if on}
    if check_stride:
        pairs["stride"] = tensor_a.stride(), tensor_b.stride()
    for name, (ours, theirs) in pairs.items():
        if ours != theirs:
            raise AssertionError(f"{base_name} has the {name} {ours}, but {ref_name} has {theirs}")
    wide = torch.float32 if max(tensor_a.itemsize, tensor_b.itemsize) <= 2 else torch.float64
    a, b = tensor_a.detach().cpu().to(wide), tensor_b.detach().cpu().to(wide)
    differs = ~torch.isclose(a, b, rtol=rtol, atol=atol, equal_nan=equal_nan)
    count, allowed = int(differs.sum()), int(a.numel() * max_mismatched_ratio)
    summary = f"{count} of {a.numel()} elements differ, and {allowed} may"
    if verbose:
        print(summary)
    if count > allowed:
        first = tuple(differs.nonzero()[0].tolist())
        raise AssertionError(
            f"{summary}; at {first}, {base_name} is {a[first]:g} and {ref_name} is {b[first]:g}"
        )
    return True
