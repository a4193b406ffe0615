"""Routing tokens to and from the experts of a mixture."""

from __future__ import annotations

import torch
from torch import Tensor

from jumar.device.fused.schema import refuse


def npu_moe_token_permute(
    tokens: Tensor, indices: Tensor, num_out_tokens: int | None = None, padded_mode: bool = False
) -> tuple[Tensor, Tensor]:
    """A copy of each token for each of its experts, sorted by expert, and each copy's row.

    A positive `num_out_tokens` keeps that many rows, and a negative one drops that many.
    """
    refuse("npu_moe_token_permute", padded_mode=padded_mode)
    top_k = indices.size(1) if indices.dim() == 2 else 1
    order = indices.flatten().argsort(stable=True)
    sources = order[: num_out_tokens or None] // top_k
    # Through float32, so that the gradients of a token's copies are summed before rounding.
    wide = tokens.float() if tokens.requires_grad else tokens
    return wide.index_select(0, sources).to(tokens.dtype), order.argsort().int()


def npu_moe_token_unpermute(
    permuted_tokens: Tensor,
    sorted_indices: Tensor,
    probs: Tensor | None = None,
    padded_mode: bool = False,
    restore_shape: list[int] | None = None,
) -> Tensor:
    """Undo the permutation, then sum each token's copies weighted by `probs`, if given.

    A copy whose row was dropped counts as zero.
    """
    refuse("npu_moe_token_unpermute", padded_mode=padded_mode)
    kept = (sorted_indices >= 0) & (sorted_indices < len(permuted_tokens))
    rows = permuted_tokens.float().index_select(0, sorted_indices * kept)
    rows = rows.masked_fill(~kept[:, None], 0)
    if probs is not None:
        rows = (torch.unflatten(rows, 0, probs.shape) * probs.float()[..., None]).sum(1)
    return rows.to(permuted_tokens.dtype)


def npu_moe_gating_top_k_softmax(
    x: Tensor, finished: Tensor | None = None, k: int = 1
) -> tuple[Tensor, Tensor, Tensor]:
    """The `k` largest probabilities of each row, their experts, and column-major row numbers."""
    refuse("npu_moe_gating_top_k_softmax", finished=finished)
    values, experts = x.float().softmax(-1).sort(dim=-1, descending=True, stable=True)
    values, experts = values[..., :k].contiguous(), experts[..., :k].contiguous()
    rows = torch.arange(experts.numel(), dtype=torch.int32, device=x.device).view(k, -1).t()
    return values.to(x.dtype), experts.int(), rows.contiguous().view(experts.shape)
