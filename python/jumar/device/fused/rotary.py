"""Rotary position embeddings."""

from __future__ import annotations

import torch
from torch import Tensor

from jumar.device.fused.schema import refuse


def _quarter_turn(x: Tensor, mode: str) -> Tensor:
    """Turn each pair (a, b) into (-b, a). The mode says which elements pair up."""
    if mode == "half":
        first, second = x.chunk(2, -1)
        return torch.cat([-second, first], -1)
    refuse("npu_rotary_mul", rotary_mode=mode != "interleave")
    return torch.stack([-x[..., 1::2], x[..., 0::2]], -1).flatten(-2)


def npu_rotary_mul(input: Tensor, r1: Tensor, r2: Tensor, rotary_mode: str = "half") -> Tensor:
    """Rotate `input` by the angles whose cosines are `r1` and whose sines are `r2`."""
    x = input.float()
    return (x * r1.float() + _quarter_turn(x, rotary_mode) * r2.float()).to(input.dtype)


def npu_interleave_rope(x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    """Gather the even elements before the odd ones, then rotate by halves."""
    return npu_rotary_mul(torch.cat([x[..., 0::2], x[..., 1::2]], -1), cos, sin)


def npu_apply_rotary_pos_emb(
    query: Tensor,
    key: Tensor,
    cos: Tensor,
    sin: Tensor,
    layout: str = "BSND",
    rotary_mode: str = "half",
) -> tuple[Tensor, Tensor]:
    """Rotate `query` and `key` in place, and return them."""
    for tensor in (query, key):
        tensor.copy_(npu_rotary_mul(tensor, cos, sin, rotary_mode))
    return query, key
