"""Normalisation over the trailing dimensions that `gamma` spans."""

from __future__ import annotations

import torch
from torch import Tensor


def _mean(x: Tensor, gamma: Tensor) -> Tensor:
    return x.mean(tuple(range(-gamma.dim(), 0)), keepdim=True)


def npu_rms_norm(input: Tensor, gamma: Tensor, epsilon: float = 1e-6) -> tuple[Tensor, Tensor]:
    """The normalised input, and the float32 reciprocal of its root mean square."""
    x = input.float()
    rstd = torch.rsqrt(_mean(x * x, gamma) + epsilon)
    return (x * rstd * gamma.float()).to(input.dtype), rstd


def npu_gemma_rms_norm(input: Tensor, gamma: Tensor, epsilon: float = 1e-6) -> tuple[Tensor, Tensor]:
    """`npu_rms_norm` with the weight `1 + gamma`."""
    return npu_rms_norm(input, gamma.float() + 1, epsilon)


def npu_add_rms_norm(
    x1: Tensor, x2: Tensor, gamma: Tensor, epsilon: float = 1e-6
) -> tuple[Tensor, Tensor, Tensor]:
    """The results of `npu_rms_norm` on `x1 + x2`, then that sum."""
    total = x1 + x2
    return *npu_rms_norm(total, gamma, epsilon), total


def npu_add_layer_norm(
    x1: Tensor,
    x2: Tensor,
    gamma: Tensor,
    beta: Tensor,
    epsilon: float = 1e-5,
    additional_output: bool = False,
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """The layer norm of `x1 + x2`, its float32 mean and reciprocal deviation, and the sum."""
    total = x1.float() + x2.float()
    y, mean, rstd = torch.native_layer_norm(total, gamma.shape, gamma.float(), beta.float(), epsilon)
    return y.to(x1.dtype), mean, rstd, total.to(x1.dtype)
