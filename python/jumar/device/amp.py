"""``torch.autocast("npu")``: products run in the half dtype, and delicate operators in float32."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch

from jumar.device import hooks

_IN_HALF = (
    *("addmm", "baddbmm", "bmm", "conv1d", "conv2d", "conv3d", "einsum", "linear", "matmul"),
    *("mm", "mv", "scaled_dot_product_attention"),
)
_IN_FLOAT32 = (
    *("cross_entropy_loss", "cumsum", "exp", "group_norm", "layer_norm", "log", "log_softmax.int"),
    *("mse_loss", "nll_loss", "pow.Tensor_Scalar", "rsqrt", "softmax.int", "softplus", "sum"),
    "sum.dim_IntList",
)


def autocast(
    enabled: bool = True, dtype: torch.dtype = torch.float16, cache_enabled: bool = True
) -> torch.autocast:
    """The same as ``torch.autocast("npu", ...)``."""
    return torch.autocast("npu", dtype, enabled, cache_enabled)


def _cast(value: Any, dtype: torch.dtype) -> Any:
    if isinstance(value, list):
        return [_cast(item, dtype) for item in value]
    eligible = isinstance(value, torch.Tensor) and value.is_floating_point() and not value.is_cpu
    return value.to(dtype) if eligible and value.dtype != torch.float64 else value


def _casting(name: str, dtype: Callable[[], torch.dtype]) -> hooks.Kernel:
    def kernel(*args: Any, **kwargs: Any) -> Any:
        cast = _cast(list(args), dtype())
        with autocast(enabled=False):
            return hooks.aten(name)(*cast, **kwargs)

    return kernel


def install() -> None:
    """Register the casts. Every other operator runs in the dtype that it is given."""
    hooks.library("_").fallback(torch.library.fallthrough_kernel, hooks.AUTOCAST_KEY)
    for names, dtype in (
        (_IN_HALF, lambda: torch.get_autocast_dtype("npu")),
        (_IN_FLOAT32, lambda: torch.float32),
    ):
        for name in names:
            hooks.library("aten").impl(name, _casting(name, dtype), hooks.AUTOCAST_KEY)
