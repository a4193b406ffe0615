"""The add, the softmax and the GEMM for Triton's interpreter, in the tiles that kernels.py uses."""

import os

os.environ["TRITON_INTERPRET"] = "1"  # read when a function is decorated

import torch
import triton
import triton.language as tl


@triton.jit
def add_tile(a, b, c, TILE: tl.constexpr):
    at = tl.program_id(0) * TILE + tl.arange(0, TILE)
    tl.store(c + at, tl.load(a + at) + tl.load(b + at))


@triton.jit
def softmax_tile(x, y, ROWS: tl.constexpr, COLS: tl.constexpr):
    at = (tl.program_id(0) * ROWS + tl.arange(0, ROWS))[:, None] * COLS + tl.arange(0, COLS)[None, :]
    values = tl.load(x + at)
    weights = tl.exp(values - tl.max(values, 1)[:, None])
    tl.store(y + at, weights / tl.sum(weights, 1)[:, None])


@triton.jit
def gemm_tile(
    a, b, c, N: tl.constexpr, K: tl.constexpr, TM: tl.constexpr, TN: tl.constexpr, TK: tl.constexpr
):
    rows = (tl.program_id(0) * TM + tl.arange(0, TM))[:, None]
    cols = (tl.program_id(1) * TN + tl.arange(0, TN))[None, :]
    left, right = a + rows * K + tl.arange(0, TK)[None, :], b + tl.arange(0, TK)[:, None] * N + cols
    total = tl.zeros((TM, TN), tl.float32)
    for _ in range(K // TK):
        total = tl.dot(tl.load(left), tl.load(right), total)
        left, right = left + TK, right + TK * N
    tl.store(c + rows * N + cols, total.to(tl.float16))


def prepare(kernel, grid, inputs, out, *constants):
    def call():
        kernel[grid](*inputs, out, *constants)
        return out

    return call


def add(a, b, tile):
    return prepare(add_tile, (len(a) // tile,), (a, b), torch.empty_like(a), tile)


def softmax(x, tile_rows):
    return prepare(softmax_tile, (len(x) // tile_rows,), (x,), torch.empty_like(x), tile_rows, x.shape[1])


def gemm(a, b, tiles):
    (m, k), n = a.shape, b.shape[1]
    return prepare(gemm_tile, (m // tiles[0], n // tiles[1]), (a, b), a.new_empty(m, n), n, k, *tiles)
