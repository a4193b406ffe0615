"""A T.Parallel copy from 16-wide rows into 24-wide rows keeps each row in its place.
Upstream once turned it into one flat copy (tilelang-ascend issue 1194)."""

import tilelang
import tilelang.language as T
import torch

ROWS, NARROW, WIDE = 4, 16, 24


@tilelang.jit(out_idx=[-1])
def build():
    @T.prim_func
    def main(X: T.Tensor((2 * ROWS, NARROW), "float32"), Y: T.Tensor((2 * ROWS, WIDE), "float32")):
        with T.Kernel(1, is_npu=True) as (cid, vid):
            x_ub = T.alloc_ub((ROWS, NARROW), "float32")
            y_ub = T.alloc_ub((ROWS, WIDE), "float32")
            with T.Scope("V"):
                T.copy(X[vid * ROWS, 0], x_ub)
                T.tile.fill(y_ub, 7.0)
                T.barrier_all()
                for row, col in T.Parallel(ROWS, NARROW):
                    y_ub[row, col] = x_ub[row, col]
                T.barrier_all()
                T.copy(y_ub, Y[vid * ROWS, 0])

    return main


torch.manual_seed(0)
kernel = build()
x = torch.randn(2 * ROWS, NARROW)
want = torch.full((2 * ROWS, WIDE), 7.0)
want[:, :NARROW] = x
torch.testing.assert_close(kernel(x.npu()).cpu(), want)
print("ok")
