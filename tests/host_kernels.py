"""Small kernels for the tests of the host side."""

import tilelang
import tilelang.language as T
import torch

SYNCED = {tilelang.PassConfigKey.TL_ASCEND_AUTO_SYNC: True}
N = 64


def scale_and_copy(n=N, tile=N):
    """Y = X * factor and Z = X."""

    @T.prim_func
    def main(
        X: T.Tensor((n,), "float32"),
        factor: T.float32,
        Y: T.Tensor((n,), "float32"),
        Z: T.Tensor((n,), "float32"),
    ):
        with T.Kernel(T.ceildiv(n, tile), threads=1, is_npu=True) as cid, T.Scope("V"):
            x = T.alloc_ub((tile,), "float32")
            T.copy(X[cid * tile], x)
            T.copy(x, Z[cid * tile])
            T.tile.mul(x, x, factor)
            T.copy(x, Y[cid * tile])

    return main


def double(n=N, tile=N, factor=2.0):
    """Y = X * 2, with no syncs of its own."""

    @T.prim_func
    def main(X: T.Tensor((n,), "float32"), Y: T.Tensor((n,), "float32")):
        with T.Kernel(T.ceildiv(n, tile), threads=1, is_npu=True) as cid, T.Scope("V"):
            x = T.alloc_ub((tile,), "float32")
            T.copy(X[cid * tile], x)
            T.tile.mul(x, x, factor)
            T.copy(x, Y[cid * tile])

    return main


def synced(function, **options):
    return tilelang.compile(function, pass_configs=SYNCED, **options)


def doubled_sum(n):
    """2 n, by way of a compilation and a launch. Worker processes import it from here."""
    return sum(synced(double(n, 1024), out_idx=-1)(torch.ones(n).npu()).tolist())
