"""Pieces of work: a kernel's call, and torch doing the same on the same memory."""

from collections.abc import Callable
from typing import NamedTuple

import kernels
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


def by_rows(name, rows=4096, cols=4096):
    peer = {
        "softmax": lambda x: torch.softmax(x, -1),
        "rmsnorm": lambda x: functional.rms_norm(x, (cols,), eps=1e-6),
        "gelu": lambda x: functional.gelu(x, approximate="tanh"),
    }[name]
    x = torch.randn(rows, cols, device="npu")
    plain = backing(x)
    kernel = kernels.by_rows(getattr(kernels, name), rows, cols, tile_rows=16384 // cols)
    return checked(kernel, (x,), lambda: peer(plain))


def gemm(dtype="float16", shape=(2048, 2048, 2048), relu=False, peer_dtype=torch.float32):
    m, n, k = shape
    scale = 8 if dtype == "int8" else k**-0.25
    a, b = ((scale * torch.randn(size)).to(getattr(torch, dtype)).npu() for size in ((m, k), (k, n)))
    x, y = backing(a).to(peer_dtype), backing(b).to(peer_dtype)
    peer = (lambda: torch.matmul(x, y).relu_()) if relu else (lambda: torch.matmul(x, y))
    return checked(kernels.gemm(m, n, k, dtype, relu), (a, b), peer, tolerance=2e-2)


def attention(heads=8, length=2048, depth=128, peer_dtype=torch.float32):
    inputs = [torch.randn(heads, length, depth).half().npu() for _ in range(3)]
    wide = [backing(tensor).to(peer_dtype)[None] for tensor in inputs]
    kernel = kernels.attention(heads, length, depth)
    return checked(kernel, inputs, lambda: functional.scaled_dot_product_attention(*wide)[0], tolerance=1e-2)


def running_sum(rows=512, cols=4096):
    x = torch.randint(100, (rows, cols), dtype=torch.int32).npu()
    return checked(kernels.running_sum(rows, cols), (x,), lambda: backing(x).cumsum(-1))


def count_up(steps):
    x = torch.zeros(64).npu()
    return checked(kernels.count_up(steps), (x,), lambda: backing(x) + steps)
