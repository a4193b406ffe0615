"""Scalar functions, and the operations that upstream compiles only for GPUs."""

import math

import pytest
import tilelang.ascend.language as T
import torch
from vector_function import run, run_ported

SPECIAL = torch.tensor([0.0, -0.0, 1.0, -1.0, 1e-30, -3e20, math.inf, -math.inf, math.nan, 0.3, -0.999, 2.5])
PAIRS = torch.cartesian_prod(SPECIAL, SPECIAL).T.contiguous()
X = (torch.arange(6 * 32, dtype=torch.int32) * 37 % 101 - 50).reshape(6, 32)


@pytest.mark.parametrize("name", ["asin", "acos", "atan", "atan2", "nextafter"])
def test_functions_agree_with_torch(name):
    arity = 2 if name in ("atan2", "nextafter") else 1
    x = torch.cat([PAIRS, torch.linspace(-1, 1, 400).reshape(2, 200)], 1)

    @T.macro
    def body(x, y):
        with T.SimtVF():
            for i in T.Parallel(y.shape[0]):
                y[i] = getattr(T, name)(*[x[k, i] for k in range(arity)])

    expected = getattr(torch, name)(*(x if name == "nextafter" else x.double())[:arity]).float()
    torch.testing.assert_close(run(body, x, expected), expected, rtol=0, atol=0, equal_nan=True)


def test_short_vectors_keep_their_bits():
    @T.macro
    def body(x, y):
        with T.SimtVF(threads=32):
            t = T.get_thread_binding()
            a, b, c, d = T.reinterpret(x[0, t], "uint8x4").lanes
            y[0, t] = T.reinterpret(T.uint8x4(d, c, b, a), "int32")

    assert torch.equal(run(body, X)[0], torch.from_numpy(X[0].numpy().byteswap()))


@pytest.mark.parametrize(("dim", "reverse"), [(0, False), (-1, True)])
@pytest.mark.parametrize("name", ["cumsum", "cummax"])
def test_scans(name, dim, reverse):
    @T.macro
    def body(x, y):
        with T.SimtVF():
            getattr(T, name)(x, y, dim, reverse)

    flips = [dim] * reverse
    expected = X.flip(flips).cumsum(dim) if name == "cumsum" else X.flip(flips).cummax(dim).values
    assert torch.equal(run_ported(body, X), expected.flip(flips).int())


def test_transpose():
    @T.macro
    def body(x, y):
        with T.SimtVF():
            T.transpose(x, y)

    assert torch.equal(run_ported(body, X, X.T.contiguous()), X.T)


def test_votes_and_atomics():
    @T.macro
    def body(x, y):
        with T.SimtVF(threads=32):
            t = T.get_thread_binding()
            y[0, t] = T.warp_reduce_bitor(x[0, t] & 0x0F0) + T.warp_reduce_bitand(t | 0x300)
            y[1, t] = T.syncthreads_count(x[1, t] > 0)
            y[2, t] = T.syncthreads_and(t < 31) + 2 * T.syncthreads_or(t == 5)
            y[3, t] = T.any_of(x[t % 6, :]) + 2 * T.all_of(y[5, :])
            T.atomic_store(y[4, t], T.atomic_load(x[4, t]))
            T.atomic_addx2(y[5, 2], x[5, 4])

    y = run_ported(body, X)
    assert y[:4, 9].tolist() == [0x3F0, (X[1] > 0).sum(), 2, 1]
    assert torch.equal(y[4], X[4])
    assert y[5, :5].tolist() == [0, 0, *(32 * X[5, 4:6]).tolist(), 0]


def test_pairs():
    @T.macro
    def body(x, y):
        with T.SimtVF(threads=16):
            pair = T.Ramp(2 * T.get_thread_binding(), 1, 2)
            y[0, pair] = T.fma2(
                T.abs2(x[0, pair]), T.max2(x[1, pair], x[2, pair]), T.sub2(x[3, pair], x[4, pair])
            )

    x = X.float()
    assert torch.equal(run_ported(body, x)[0], x[0].abs() * x[1].maximum(x[2]) + x[3] - x[4])
