"""Activations, softmax and the cross-entropy loss."""

from __future__ import annotations

import torch
from torch import Tensor
from torch.nn import functional

from jumar.device.fused.schema import refuse


def _halves(x: Tensor, dim: int) -> tuple[Tensor, ...]:
    if x.size(dim) % 2:
        raise ValueError(f"dimension {dim} is split in two, so it must be even, not {x.size(dim)}")
    return x.float().chunk(2, dim)


def npu_gelu(input: Tensor, *, approximate: str = "none") -> Tensor:
    """GELU, exact or with `approximate="tanh"`."""
    return functional.gelu(input, approximate=approximate)


def npu_gelu_backward(grad_output: Tensor, input: Tensor, *, approximate: str = "none") -> Tensor:
    """The gradient of `npu_gelu` at `input`."""
    grad: Tensor = torch.ops.aten.gelu_backward(grad_output, input, approximate=approximate)
    return grad


def npu_gelu_mul(input: Tensor, *, approximate: str = "none") -> Tensor:
    """GELU of the first half of the last dimension, times the second half."""
    gate, value = _halves(input, -1)
    return (functional.gelu(gate, approximate=approximate) * value).to(input.dtype)


def npu_silu(input: Tensor) -> Tensor:
    """`input * sigmoid(input)`."""
    return functional.silu(input)


def npu_swiglu(input: Tensor, dim: int = -1) -> Tensor:
    """SiLU of the first half of `dim`, times the second half."""
    gate, value = _halves(input, dim)
    return (functional.silu(gate) * value).to(input.dtype)


def npu_swiglu_backward(grad_output: Tensor, input: Tensor, dim: int = -1) -> Tensor:
    """The gradient of `npu_swiglu` at `input`.

    A `grad_output` that is too large is read flat from its start. The documentation does not say so,
    but tilelang-ascend's swi_glu_grad.py passes on the chip only if the vendor's operator does it.
    """
    gate, value = _halves(input, dim)
    if grad_output.numel() < gate.numel():
        raise ValueError(
            f"grad_output must have the shape {tuple(gate.shape)}, not {tuple(grad_output.shape)}"
        )
    grad = grad_output.flatten()[: gate.numel()].view(gate.shape).float()
    of_gate = torch.ops.aten.silu_backward(grad * value, gate).to(input.dtype)
    return torch.cat([of_gate, (grad * functional.silu(gate)).to(input.dtype)], dim)


def npu_scaled_masked_softmax(
    x: Tensor, mask: Tensor, scale: float = 1.0, fixed_triu_mask: bool = False
) -> Tensor:
    """Softmax of `x * scale` over the last dimension, with -10000 where `mask` is true."""
    refuse("npu_scaled_masked_softmax", fixed_triu_mask=fixed_triu_mask)
    return (x.float() * scale).masked_fill(mask.bool(), -10000.0).softmax(-1).to(x.dtype)


def npu_cross_entropy_loss(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    reduction: str = "mean",
    ignore_index: int = -100,
    label_smoothing: float = 0.0,
    lse_square_scale_for_zloss: float = 0.0,
    return_zloss: bool = False,
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """The loss, the log-probabilities, and two empty tensors in place of the z-loss."""
    refuse(
        "npu_cross_entropy_loss",
        lse_square_scale_for_zloss=lse_square_scale_for_zloss != 0,
        return_zloss=return_zloss,
    )
    logits = input.float()
    loss = functional.cross_entropy(
        logits,
        target.long(),
        weight,
        ignore_index=ignore_index,
        reduction=reduction,
        label_smoothing=label_smoothing,
    )
    log_prob = logits.log_softmax(-1).to(input.dtype)
    return loss.reshape(-1).to(input.dtype), log_prob, input.new_empty(0), input.new_empty(0)
