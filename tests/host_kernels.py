"""Small kernels for the tests of the host side."""

import tilelang
import tilelang.language as T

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
