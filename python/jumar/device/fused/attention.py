"""Dense, paged and sparse attention.

Each operator cuts its inputs into sequences of shape [tokens, heads, dim] for `_attend`.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator

import torch
from torch import Tensor

from jumar.device.fused.schema import refuse
from jumar.device.references import PIECE

_UNLIMITED = 2**31 - 1


def _attend(
    q: Tensor, k: Tensor, v: Tensor, scale: float, hidden: Tensor | None, bias: Tensor | None = None
) -> tuple[Tensor, Tensor, Tensor]:
    """The output for one sequence, and the softmax's maximum and sum as [tokens, heads].

    `hidden` and `bias` broadcast to [heads, queries, keys]. A query that sees no key gives zeros.
    """
    queries, heads, _ = q.shape
    if heads % k.size(1):
        raise ValueError(f"{heads} query heads cannot share {k.size(1)} key heads evenly")
    if not queries or not len(k):
        nothing = q.new_zeros(queries, heads, dtype=torch.float32)
        return q.new_zeros(queries, heads, v.size(2)), nothing - math.inf, nothing
    keys, values = k.float().permute(1, 2, 0), v.float().transpose(0, 1)
    shape, step = (heads, queries, len(k)), max(1, PIECE // (heads * len(k)))
    pieces = []
    for start in range(0, queries, step):
        rows = slice(start, start + step)
        grouped = q[rows].float().transpose(0, 1).reshape(len(keys), -1, q.size(2))
        scores = (grouped @ keys).view(heads, -1, len(k))
        scores = (scores if bias is None else scores + bias.expand(shape)[:, rows]) * scale
        if hidden is not None:
            scores = scores.masked_fill(hidden.expand(shape)[:, rows], -math.inf)
        top = scores.detach().amax(-1, keepdim=True)
        weights = (scores - top.nan_to_num(neginf=0)).exp()
        total = weights.sum(-1, keepdim=True)
        mixed = (weights.reshape(len(keys), -1, len(k)) @ values).view(heads, -1, v.size(2))
        pieces.append((mixed / total.masked_fill(total == 0, 1), top, total))
    out, top, total = (torch.cat(parts, 1).transpose(0, 1) for parts in zip(*pieces, strict=True))
    return out.to(q.dtype), top[..., 0], total[..., 0].detach()


def _as_bsnd(x: Tensor, layout: str, dim: int) -> Tensor:
    """View a batch as [batch, tokens, heads, dim]."""
    if layout not in ("BSH", "SBH", "BSND", "BNSD"):
        raise NotImplementedError(f"attention in the layout {layout!r} is not built in Jumar")
    x = torch.unflatten(x, -1, (-1, dim)) if layout.endswith("H") else x
    return x.transpose(layout.index("S"), 1)


def _from_bsnd(x: Tensor, layout: str) -> Tensor:
    x = x.transpose(layout.index("S"), 1).contiguous()
    return x.flatten(-2) if layout.endswith("H") else x


def _batches(q: Tensor, k: Tensor, v: Tensor, layout: str, heads: int) -> list[Tensor]:
    """`q`, `k` and `v` as [batch, tokens, heads, dim]."""
    q = _as_bsnd(q, layout, q.size(-1) // heads)
    k = _as_bsnd(k, layout, q.size(3))
    return [q, k, _as_bsnd(v, layout, v.size(-1) // k.size(2))]


def _packed(x: Tensor, ends: list[int] | None) -> list[Tensor]:
    """The sequences of a TND tensor, given where each ends."""
    if ends is None:
        raise ValueError("the TND layout needs the cumulative lengths of queries and of keys")
    bounds = itertools.accumulate(ends, max, initial=0)  # unused batches at the end hold 0
    return [x[start:end] for start, end in itertools.pairwise(bounds)]


def _paged(cache: Tensor, table: Tensor, length: int) -> Tensor:
    """The first `length` tokens of the sequence whose blocks `table` lists."""
    return cache[table[: -(-length // cache.size(1))].long()].flatten(0, 1)[:length]


def _of_batch(x: Tensor | None, batch: int, queries: int, keys: int) -> Tensor | None:
    """The part of a mask or bias that applies to one sequence."""
    if x is None:
        return None
    return (x[batch if len(x) > 1 else 0] if x.dim() > 2 else x)[..., :queries, :keys]


def _hidden(
    mask: Tensor | None, batch: int, q: Tensor, k: Tensor, mode: int, before: int, after: int
) -> Tensor | None:
    """Which keys each query may not see. With no mask, `mode` has no effect."""
    if mask is None or mode in (0, 1):
        mask = _of_batch(mask, batch, len(q), len(k))
        return None if mask is None else mask.bool()
    if mode not in (2, 3, 4):
        raise NotImplementedError(f"attention with sparse_mode={mode} is not built in Jumar")
    ahead = torch.arange(len(k), device=q.device) - torch.arange(len(q), device=q.device)[:, None]
    if mode != 2:  # the diagonal ends in the lower right corner
        ahead -= len(k) - len(q)
    return (ahead > after) | (ahead < -before) if mode == 4 else ahead > 0


def npu_fusion_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    head_num: int,
    input_layout: str,
    pse: Tensor | None = None,
    padding_mask: Tensor | None = None,
    atten_mask: Tensor | None = None,
    scale: float = 1.0,
    keep_prob: float = 1.0,
    pre_tockens: int = _UNLIMITED,
    next_tockens: int = _UNLIMITED,
    inner_precise: int = 0,
    prefix: list[int] | None = None,
    actual_seq_qlen: list[int] | None = None,
    actual_seq_kvlen: list[int] | None = None,
    sparse_mode: int = 0,
    gen_mask_parallel: bool = True,
    sync: bool = False,
) -> tuple[Tensor, Tensor, Tensor, Tensor, int, int, int]:
    """Attention for training: the output, and the softmax's maximum and sum, each 8 times over.

    `atten_mask` is true where a key is hidden, and `pse` is added before scaling.
    """
    packed = input_layout == "TND"
    refuse(
        "npu_fusion_attention",
        padding_mask=padding_mask,
        keep_prob=keep_prob != 1,
        pse=packed and pse is not None,
    )
    if packed:
        lengths = (actual_seq_qlen, actual_seq_kvlen, actual_seq_kvlen)
        sequences = list(map(_packed, (query, key, value), lengths))
    else:
        sequences = [list(x) for x in _batches(query, key, value, input_layout, head_num)]
    results = []
    for batch, (q, k, v) in enumerate(zip(*sequences, strict=True)):
        hidden = _hidden(atten_mask, batch, q, k, sparse_mode, pre_tockens, next_tockens)
        results.append(_attend(q, k, v, scale, hidden, _of_batch(pse, batch, len(q), len(k))))
    outs, *statistics = zip(*results, strict=True)
    if packed:
        out = torch.cat(outs)
        # Shaped [tokens, heads], but each sequence's values lie head by head.
        flat = (torch.cat([part.t().flatten() for part in parts]) for parts in statistics)
        top, total = (values.view(out.shape[:2]) for values in flat)
    else:
        out = _from_bsnd(torch.stack(outs), input_layout)
        top, total = (torch.stack(parts).transpose(1, 2) for parts in statistics)
    top, total = (x[..., None].expand(*x.shape, 8).contiguous() for x in (top, total))
    return out, top, total, query.new_empty(0), 0, 0, 0


def _length(lengths: list[int] | None, batch: int) -> int | None:
    """A sequence's length. A single length applies to the whole batch."""
    return lengths[batch if len(lengths) > 1 else 0] if lengths else None


def npu_incre_flash_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    *,
    atten_mask: Tensor | None = None,
    actual_seq_lengths: list[int] | None = None,
    block_table: Tensor | None = None,
    num_heads: int = 1,
    scale_value: float = 1.0,
    input_layout: str = "BSH",
    num_key_value_heads: int = 0,
    block_size: int = 0,
    inner_precise: int = 1,
) -> Tensor:
    """Attention for decoding, over the first `actual_seq_lengths` keys of a plain or paged cache."""
    if block_table is None:
        queries, keys, values = _batches(query, key, value, input_layout, num_heads)
    else:
        queries = _as_bsnd(query, input_layout, query.size(-1) // num_heads)
        layout = "BSH" if key.dim() == 3 else "BNSD"
        keys, values = (_as_bsnd(x, layout, queries.size(3)) for x in (key, value))
    outs = []
    for batch, q in enumerate(queries):
        length = _length(actual_seq_lengths, batch)
        if block_table is None:
            k, v = keys[batch, :length], values[batch, :length]
        elif length is None:
            raise ValueError("a block_table needs actual_seq_lengths")
        else:
            k, v = (_paged(cache, block_table[batch], length) for cache in (keys, values))
        mask = atten_mask[:, None] if atten_mask is not None and atten_mask.dim() == 2 else atten_mask
        outs.append(_attend(q, k, v, scale_value, _hidden(mask, batch, q, k, 0, 0, 0))[0])
    return _from_bsnd(torch.stack(outs), input_layout)


def _sequences(
    x: Tensor, layout: str, lengths: Tensor | None, block_table: Tensor | None = None
) -> Iterator[Tensor]:
    """The sequences of an input of sparse attention, cut to their lengths."""
    counts = None if lengths is None else lengths.tolist()
    if layout == "TND":
        yield from _packed(x, counts)
    elif layout == "BSND":
        yield from (x[batch, : _length(counts, batch)] for batch in range(len(x)))
    elif layout == "PA_BSND" and block_table is not None and counts is not None:
        yield from (_paged(x, *row) for row in zip(block_table, counts, strict=True))
    else:
        raise ValueError(
            f"the layout is {layout!r}: use BSND, TND, or PA_BSND with a block_table and "
            "actual_seq_lengths_kv"
        )


def npu_sparse_flash_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    sparse_indices: Tensor,
    scale_value: float,
    *,
    block_table: Tensor | None = None,
    actual_seq_lengths_query: Tensor | None = None,
    actual_seq_lengths_kv: Tensor | None = None,
    query_rope: Tensor | None = None,
    key_rope: Tensor | None = None,
    sparse_block_size: int = 1,
    layout_query: str = "BSND",
    layout_kv: str = "BSND",
    sparse_mode: int = 3,
    attention_mode: int = 0,
    return_softmax_lse: bool = False,
) -> tuple[Tensor, Tensor, Tensor]:
    """Attention of each query to the blocks of keys that its `sparse_indices` select.

    Negative indices select nothing, and `sparse_mode=3` also hides the keys after the query.
    """
    refuse(
        "npu_sparse_flash_attention",
        key=key.size(-2) != 1,
        sparse_mode=sparse_mode not in (0, 3),
        return_softmax_lse=return_softmax_lse,
    )
    if query_rope is not None and key_rope is not None:
        query, key = torch.cat([query, query_rope], -1), torch.cat([key, key_rope], -1)
    out = query.new_zeros(*query.shape[:-1], value.size(-1))
    within_block = torch.arange(sparse_block_size, device=query.device)
    for q, selected, result, k, v in zip(
        *(_sequences(x, layout_query, actual_seq_lengths_query) for x in (query, sparse_indices, out)),
        *(_sequences(x, layout_kv, actual_seq_lengths_kv, block_table) for x in (key, value)),
        strict=True,
    ):
        for token in range(len(q)):
            limit = len(k) - (len(q) - 1 - token if sparse_mode == 3 else 0)
            rows = (selected[token, 0, :, None] * sparse_block_size + within_block).flatten()
            rows = rows[(rows >= 0) & (rows < limit)]
            result[token] = _attend(q[token, None], k[rows], v[rows], scale_value, None)[0][0]
    unused = query.new_empty(0, dtype=torch.float32)
    return out, unused, unused.clone()
