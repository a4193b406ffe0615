"""Pieces of work: a kernel's call, and torch doing the same on the same memory."""

import importlib
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import assorted
import kernels
import mainline
import torch
from jumar.device import backing
from torch.nn import functional


class Work(NamedTuple):
    kernel: Callable
    peer: Callable


def checked(kernel, inputs, peer, tolerance=1e-4):
    """The work, once its two sides have been seen to agree."""
    torch.testing.assert_close(
        backing(kernel(*inputs)), peer(), rtol=tolerance, atol=tolerance, check_dtype=False
    )
    return Work(lambda: kernel(*inputs), peer)


def adder(style, n):
    return kernels.add(n) if style == "adapter" else kernels.mainline_add(n, style)


def add(style, n=2**26, peer_allocates=False):
    a, b = torch.rand(n, device="npu"), torch.rand(n, device="npu")
    x, y = backing(a), backing(b)
    out = None if peer_allocates else torch.empty_like(x)
    return checked(adder(style, n), (a, b), lambda: torch.add(x, y, out=out))


def turned(x):
    even, odd = x[:, ::2], x[:, 1::2]
    return torch.stack((even * 0.8 - odd * 0.6, even * 0.6 + odd * 0.8), -1).flatten(1)


BY_ROWS = {
    "softmax": lambda x: torch.softmax(x, -1),
    "rmsnorm": lambda x: functional.rms_norm(x, x.shape[1:], eps=1e-6),
    "gelu": lambda x: functional.gelu(x, approximate="tanh"),
    "layernorm": lambda x: functional.layer_norm(x, x.shape[1:], eps=1e-6),
    "rope": turned,
}


def row_kernel(name, style, rows, cols):
    if style in ("simt", "simd"):
        return mainline.by_rows(getattr(mainline, f"{style}_{name}"), rows, cols, tile_rows=8192 // cols)
    if name == "rope":
        return assorted.rope(rows, cols)
    macro = name if style == "adapter" else f"{style}_{name}"
    compute = getattr(kernels, macro, None) or getattr(assorted, macro)
    return kernels.by_rows(compute, rows, cols, tile_rows=16384 // cols)


def by_rows(name, rows=4096, cols=4096, style="adapter"):
    x = torch.randn(rows, cols, device="npu")
    return checked(row_kernel(name, style, rows, cols), (x,), partial(BY_ROWS[name], backing(x)))


def tiled_add(dtype, side=4096):
    a, b = (torch.rand(side, side, dtype=getattr(torch, dtype), device="npu") for _ in range(2))
    x, y = backing(a), backing(b)
    return checked(assorted.tiled_add(side, side, dtype), (a, b), lambda: x + y)


def transpose(dialect, side=4096):
    x = torch.randn(side, side).half().npu()
    kernel = (mainline if dialect == "mainline" else assorted).transpose(side, side)
    return checked(kernel, (x,), backing(x).T.contiguous)


def quantise(dialect, rows=2**17, cols=128):
    """Roundings differ, so the two sides need only agree to within a step."""
    x = torch.randn(rows, cols, device="npu")
    plain = backing(x)

    def peer():
        unit = plain / plain.abs().amax(-1, keepdim=True)
        return (unit * 448).to(torch.float8_e4m3fn) if dialect == "mainline" else (unit * 127).round().char()

    kernel = (mainline if dialect == "mainline" else assorted).quantise(rows, cols)
    torch.testing.assert_close(backing(kernel(x)).float(), peer().float(), rtol=1 / 8, atol=1)
    return Work(lambda: kernel(x), peer)


def gemm(
    dtype="float16",
    shape=(2048, 2048, 2048),
    relu=False,
    peer_dtype=torch.float32,
    dialect="adapter",
    **tiles,
):
    m, n, k = shape
    scale = 8 if dtype == "int8" else k**-0.25
    sizes = (m, k), (n, k) if dialect == "mainline" else (k, n)
    a, b = ((scale * torch.randn(size)).to(getattr(torch, dtype)).npu() for size in sizes)
    x, y = backing(a).to(peer_dtype), backing(b).to(peer_dtype)
    if dialect == "mainline":
        kernel, y = mainline.gemm(m, n, k, dtype, **tiles), y.T
    else:
        kernel = kernels.gemm(m, n, k, dtype, relu, **tiles)
    peer = (lambda: torch.matmul(x, y).relu_()) if relu else (lambda: torch.matmul(x, y))
    return checked(kernel, (a, b), peer, tolerance=2e-2)


def attention(heads=8, length=2048, depth=128, peer_dtype=torch.float32, dialect="adapter"):
    inputs = [torch.randn(heads, length, depth).half().npu() for _ in range(3)]
    wide = [backing(tensor).to(peer_dtype)[None] for tensor in inputs]
    kernel = (mainline if dialect == "mainline" else kernels).attention(heads, length, depth)
    return checked(kernel, inputs, lambda: functional.scaled_dot_product_attention(*wide)[0], tolerance=1e-2)


def interpreted(peers, name):
    """Beside one of the modules of kernels for other interpreters. Those are slow, so this is small."""
    if name == "add":
        inputs = [torch.rand(2**20) for _ in range(2)]
        kernel, tiles = kernels.add(2**20, tile=8192), 8192
    elif name == "softmax":
        inputs = [torch.randn(256, 4096)]
        kernel, tiles = kernels.by_rows(kernels.softmax, 256, 4096, tile_rows=4), 4
    else:
        inputs, tiles = [(torch.randn(512, 512) / 5).half() for _ in range(2)], (128, 256, 64)
        kernel = kernels.gemm(512, 512, 512, "float16", False, *tiles)
    peer = getattr(importlib.import_module(peers), name)(*inputs, tiles)
    return checked(
        kernel, [tensor.npu() for tensor in inputs], peer, tolerance=2e-2 if name == "gemm" else 1e-4
    )


def running_sum(rows=512, cols=4096):
    x = torch.randint(100, (rows, cols), dtype=torch.int32).npu()
    return checked(kernels.running_sum(rows, cols), (x,), lambda: backing(x).cumsum(-1))


def count_up(steps):
    x = torch.zeros(64).npu()
    return checked(kernels.count_up(steps), (x,), lambda: backing(x) + steps)
