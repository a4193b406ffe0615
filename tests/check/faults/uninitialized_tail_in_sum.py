# expect: uninitialized
"""Five rows are loaded into an eight-row tile and all eight are summed, so three rows of
leftover UB contents reach the result."""

import sys

import tilelang
import tilelang.language as T
import torch

VALID, ROWS, N = 5, 8, 64


@tilelang.jit(out_idx=[-1])
def build(fixed):
    @T.prim_func
    def main(X: T.Tensor((2, VALID, N), "float32"), Y: T.Tensor((2, N), "float32")):
        with T.Kernel(1, is_npu=True) as (cid, vid):
            x_ub = T.alloc_ub((ROWS, N), "float32")
            sum_ub = T.alloc_ub((N,), "float32")
            with T.Scope("V"):
                if fixed:
                    T.tile.fill(x_ub, 0.0)
                    T.barrier_all()
                T.copy(X[vid, :, :], x_ub[0:VALID, :])  # <- here
                T.barrier_all()
                T.reduce_sum(x_ub, sum_ub, dim=0)  # <- here
                T.barrier_all()
                T.copy(sum_ub, Y[vid, :])

    return main


torch.manual_seed(0)
kernel = build("--fixed" in sys.argv)
x = torch.randn(2, VALID, N)
torch.testing.assert_close(kernel(x.npu()).cpu(), x.sum(dim=1), rtol=1e-5, atol=1e-5)
print("ok")
