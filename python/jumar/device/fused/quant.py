"""Quantisation to int8, and conversions."""

from __future__ import annotations

import torch
from torch import Tensor

from jumar.device.fused.schema import refuse


def _to_int8(x: Tensor) -> Tensor:
    return x.round().clamp(-128, 127).to(torch.int8)


def npu_dynamic_quant(
    input: Tensor,
    *,
    smooth_scales: Tensor | None = None,
    group_index: Tensor | None = None,
    dst_type: torch.dtype | None = None,
) -> tuple[Tensor, Tensor]:
    """Each row scaled so that its largest magnitude is 127, and the float32 scales."""
    refuse("npu_dynamic_quant", group_index=group_index, dst_type=dst_type not in (None, torch.int8))
    x = input.float() if smooth_scales is None else input.float() * smooth_scales.float()
    scale = x.abs().amax(-1) / 127
    return _to_int8((x / scale[..., None]).nan_to_num(0)), scale


def npu_quant_matmul(
    x1: Tensor,
    x2: Tensor,
    scale: Tensor,
    *,
    offset: Tensor | None = None,
    pertoken_scale: Tensor | None = None,
    bias: Tensor | None = None,
    output_dtype: torch.dtype | None = None,
) -> Tensor:
    """The int8 product, scaled. An int32 bias is added before the scales, and any other after."""
    refuse(
        "npu_quant_matmul",
        x1=x1.dtype != torch.int8,
        scale=not scale.is_floating_point() or scale.dim() != 1,
    )
    product = x1.int() @ x2.int()
    if bias is not None and not bias.is_floating_point():
        product, bias = product + bias, None
    if output_dtype == torch.int32:
        return product
    y = product.float() * scale.float()
    if pertoken_scale is not None:
        y = y * pertoken_scale[:, None]
    for term in (offset, bias):
        y = y if term is None else y + term.float()
    return _to_int8(y) if output_dtype in (None, torch.int8) else y.to(output_dtype)


def npu_dtype_cast(input: Tensor, dtype: torch.dtype) -> Tensor:
    """The same as `input.to(dtype)`."""
    return input.to(dtype)
