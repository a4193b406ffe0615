"""Operators that scripts use for reference results, and that torch runs slowly or not at all.

On most CPUs torch's half-precision matmul is a hundred times slower than float32. These widen
their operands a piece at a time, accumulate in float32 as the chip does, and round once.
Each takes torch's own kernel, then the operator's arguments as backing tensors.
"""

from __future__ import annotations

import functools
import itertools
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import torch
from torch import Tensor

from jumar.device import rng
from jumar.device.dtypes import FLOAT8, NARROW_FLOATS
from jumar.device.hooks import Kernel
from jumar.device.storage import LARGE, allocate
from jumar.native import lib

PIECE = 1 << 24  # the most elements that one widened temporary holds

_LEAST_IN_ORDER = 256  # in each dimension: torch is quicker on thinner products

_INTEGERS = frozenset({torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64})

# By rank, and by whether there is a bias.
_PRODUCTS: dict[tuple[int, bool], Kernel] = {
    (2, False): torch.mm,
    (2, True): torch.addmm,
    (3, False): torch.bmm,
    (3, True): torch.baddbmm,
}


def _is_slow(tensor: Tensor) -> bool:
    return tensor.dtype in (NARROW_FLOATS if tensor.is_cpu else FLOAT8)


def _float(value: Any) -> Any:
    return value.float() if isinstance(value, Tensor) and value.is_floating_point() else value


def _slices(length: int, weight: int) -> Iterator[slice]:
    """Cut `length` items of `weight` elements each into pieces."""
    step = max(1, PIECE // max(1, weight))
    return (slice(start, start + step) for start in range(0, length, step))


def _magnitude(tensor: Tensor) -> int:
    low, high = torch.aminmax(tensor)
    return max(-int(low), int(high))


def _accumulator(a: Tensor, b: Tensor) -> torch.dtype | None:
    """The dtype in which to multiply, or None if torch's own kernel is the one to use."""
    if a.dtype in _INTEGERS and b.dtype in _INTEGERS:
        exact = a.size(-1) * _magnitude(a) * _magnitude(b) < 2**53
        return torch.float64 if exact else None
    if {a.dtype, b.dtype} <= NARROW_FLOATS | {torch.float32}:
        return torch.float32 if _is_slow(a) or a.dtype != b.dtype else None
    return None


def _in_order_of_k(a: Tensor, b: Tensor) -> Tensor:
    """On the chip torch and a kernel sum alike, and scripts count on both rounding to the same bits."""
    a, b = a.contiguous(), b.contiguous()
    (_, m, k), n = a.shape, b.size(2)
    product = a.new_empty((1, m, n))
    threads = max(1, min(torch.get_num_threads(), m // _LEAST_IN_ORDER))
    shares = [
        (part.data_ptr(), rows.data_ptr(), b.data_ptr(), len(rows), n, k)
        for part, rows in zip(product[0].chunk(threads), a[0].chunk(threads), strict=True)
    ]
    with ThreadPoolExecutor(threads) as workers:
        if not all(workers.map(lambda share: lib.jumar_multiply(*share), shares)):
            raise MemoryError("there is no memory left for a matrix product")
    return product


def _tiles(a: Tensor, b: Tensor, wide: torch.dtype) -> Iterator[tuple[tuple[slice, ...], Tensor]]:
    """Yield each tile of the batched product of `a` and `b`, with its place."""
    batch, m, k = a.shape
    n = b.size(2)
    is_cube = a.is_cpu and a.dtype in NARROW_FLOATS and batch == 1 and min(m, n, k) >= _LEAST_IN_ORDER
    multiply = _in_order_of_k if is_cube else torch.bmm
    layout = torch.contiguous_format if is_cube else torch.preserve_format
    for batches in _slices(batch, max(m * k, k * n, m * n)):
        for columns in _slices(n, k):
            right = b[batches, :, columns].to(wide, memory_format=layout)
            for rows in _slices(m, max(k, right.size(2))):
                yield (batches, rows, columns), multiply(a[batches, rows].to(wide), right)


def _product(
    rank: int,
    native: Kernel,
    *operands: Any,
    **options: Any,
) -> Any:
    """mm and bmm, or with a leading bias addmm and baddbmm."""
    if isinstance(operands[-1], torch.dtype):  # the out_dtype form, which torch has only for CUDA
        widened = (operand.to(operands[-1]) for operand in operands[:-1])
        return _PRODUCTS[rank, len(operands) > 3](*widened, **options)
    *bias, a, b = operands
    plain = a.dtype is b.dtype and not bias and not options
    if plain and a.dtype is torch.float32:
        return native(a, b)
    if plain and _is_slow(a) and a.numel() * b.numel() <= PIECE:
        return native(a.float(), b.float()).to(a.dtype)
    if not (_shapes_agree(rank, a, b) and (wide := _accumulator(a, b))):
        return native(*operands, **options)
    out, alpha, beta = options.get("out"), options.get("alpha", 1), options.get("beta", 1)
    shape = (*a.shape[:-1], b.size(-1))
    if out is None:
        out = allocate(shape, a.dtype if a.dtype in FLOAT8 else torch.result_type(a, b))
    elif out.shape != shape:
        out.resize_(shape)
    batched = (None,) * (3 - rank)
    for place, product in _tiles(a[batched], b[batched], wide):
        tile = product if out.is_floating_point() else product.long()  # wraps as integers do
        if alpha != 1:
            tile *= alpha
        if bias and beta != 0:
            tile.add_(bias[0].expand(shape)[batched][place].to(tile.dtype), alpha=beta)
        out[batched][place] = tile
    return out


def _shapes_agree(rank: int, a: Tensor, b: Tensor) -> bool:
    """Whether the shapes agree and hold any work. If not, torch's kernel has the last word."""
    return (
        a.dim() == b.dim() == rank
        and a.shape[:-2] == b.shape[:-2]
        and a.size(-1) == b.size(-2)
        and a.numel() * b.numel() > 0
    )


def _matrix_vector(native: Kernel, a: Tensor, v: Tensor, **options: Any) -> Any:
    if options or v.dim() != 1:
        return native(a, v, **options)
    return _product(2, torch.mm, a, v[:, None])[:, 0]


def _convolution(native: Kernel, x: Tensor, weight: Tensor, *rest: Any) -> Any:
    if not _is_slow(x) or x.dtype != weight.dtype or not x.numel():
        return native(x, weight, *rest)
    others = [_float(value) for value in (weight, *rest)]
    images = _slices(len(x), x[0].numel())
    pieces = [native(x[some].float(), *others).to(x.dtype) for some in images]
    return pieces[0] if len(pieces) == 1 else torch.cat(pieces)


def _convolution_backward(native: Kernel, grad: Tensor, *rest: Any) -> Any:
    if not _is_slow(grad):
        return native(grad, *rest)
    results = native(grad.float(), *map(_float, rest))
    return tuple(None if result is None else result.to(grad.dtype) for result in results)


def _attention(native: Kernel, q: Tensor, k: Tensor, v: Tensor, *rest: Any, **options: Any) -> Any:
    if not (_is_slow(q) and q.dtype == k.dtype == v.dtype):
        return native(q, k, v, *rest, **options)
    alike = q.dim() == k.dim() == 4 and k.shape[:2] == v.shape[:2] and len(q) == len(k)
    group = q.size(1) // k.size(1) if alike and options.get("enable_gqa") else 1
    if q.numel() + k.numel() <= PIECE or not alike or q.size(1) != group * k.size(1):
        return native(*map(_float, (q, k, v, *rest)), **options).to(q.dtype)
    out = allocate((*q.shape[:3], v.size(3)), q.dtype)
    mask, *flags = rest or (None,)
    for batch, head in itertools.product(range(len(k)), range(k.size(1))):
        keys = (slice(batch, batch + 1), slice(head, head + 1))
        queries = (keys[0], slice(head * group, (head + 1) * group))
        part = None if mask is None else mask.expand(*q.shape[:3], k.size(2))[queries]
        out[queries] = native(*map(_float, (q[queries], k[keys], v[keys], part, *flags)), **options)
    return out


def _as_kernels_do(function: bytes, native: Kernel, x: Tensor, **options: Any) -> Any:
    """On the chip torch and a kernel use the same unit, and scripts count on getting the same bits."""
    if not x.is_cpu or x.dtype not in (torch.float32, torch.float16, torch.bfloat16):
        return native(x, **options)
    is_plain = x.dtype is torch.float32 and x.is_contiguous()
    source = x if is_plain else x.float().contiguous()
    result = torch.empty_like(source) if x.numel() < LARGE else allocate(x.shape, torch.float32)
    lib.jumar_apply(function, result.data_ptr(), source.data_ptr(), x.numel())
    if "out" in options:
        return options["out"].resize_(x.shape).copy_(result)
    return result if is_plain else torch.empty_like(x).copy_(result)


def _floor_divide(native: Kernel, x: Any, divisor: Any, **options: Any) -> Any:
    """torch's CPU kernel would first wrap a divisor that the dtype cannot hold, 2**32 to 0."""
    is_narrow = isinstance(x, Tensor) and x.dtype in _INTEGERS and type(divisor) is int
    if options or not is_narrow or abs(divisor) < 128 or abs(divisor) <= torch.iinfo(x.dtype).max:
        return native(x, divisor, **options)
    return native(x.long(), divisor).to(x.dtype)


def _with_long_target(position: int, native: Kernel, *args: Any, **options: Any) -> Any:
    """The chip takes int32 class labels, where torch insists on int64."""
    target = args[position].long() if args[position].dtype == torch.int32 else args[position]
    return native(*args[:position], target, *args[position + 1 :], **options)


def _fill(native: Kernel, x: Tensor, value: Any) -> Any:
    """The chip wraps an integer that does not fit, as in `int8_tensor[0] = 255`, where torch refuses it."""
    if type(value) is int and x.dtype in _INTEGERS:
        info = torch.iinfo(x.dtype)
        value = (value - info.min) % (1 << info.bits) + info.min
    return native(x, value)


def _dropout(native: Kernel, x: Tensor, p: float, train: bool | None) -> Any:
    """Draw from the device's generator, which torch's kernel has no argument for."""
    if train is False or p == 1:
        return native(x, p, train)
    keep = torch.empty_like(x, dtype=torch.bool)
    keep.bernoulli_(1 - p, generator=rng.default_generator())
    return x * keep / (1 - p), keep


_REFERENCES: dict[str, Kernel] = {
    "mm": functools.partial(_product, 2),
    "addmm": functools.partial(_product, 2),
    "bmm": functools.partial(_product, 3),
    "baddbmm": functools.partial(_product, 3),
    "mv": _matrix_vector,
    "exp": functools.partial(_as_kernels_do, b"exp"),
    "log": functools.partial(_as_kernels_do, b"ln"),
    "convolution": _convolution,
    "convolution_backward": _convolution_backward,
    "scaled_dot_product_attention": _attention,
    "nll_loss_forward": functools.partial(_with_long_target, 1),
    "nll_loss_backward": functools.partial(_with_long_target, 2),
    "one_hot": functools.partial(_with_long_target, 0),
    "fill_": _fill,
    "floor_divide": _floor_divide,
    "native_dropout": _dropout,
}


def lookup(name: str) -> Kernel | None:
    """What stands in for torch's kernel of the operator `name`, if anything does."""
    return _REFERENCES.get(name)
