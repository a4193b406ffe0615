# expect: out-of-bounds
"""T.tile.add does not broadcast: it reads ROWS * N elements from a bias buffer that holds N."""

import sys

import tilelang
import tilelang.language as T
import torch

ROWS, N = 4, 64


@tilelang.jit(out_idx=[-1])
def build(fixed):
    @T.prim_func
    def main(
        X: T.Tensor((2 * ROWS, N), "float32"),
        Bias: T.Tensor((N,), "float32"),
        Y: T.Tensor((2 * ROWS, N), "float32"),
    ):
        with T.Kernel(1, is_npu=True) as (cid, vid):
            x_ub = T.alloc_ub((ROWS, N), "float32")
            y_ub = T.alloc_ub((ROWS, N), "float32")
            bias_ub = T.alloc_ub((N,), "float32")
            with T.Scope("V"):
                T.copy(X[vid * ROWS, 0], x_ub)
                T.copy(Bias[0:N], bias_ub)
                T.barrier_all()
                if fixed:
                    for row in T.serial(ROWS):
                        T.tile.add(y_ub[row, :], x_ub[row, :], bias_ub)
                else:
                    T.tile.add(y_ub, x_ub, bias_ub)  # <- here
                T.barrier_all()
                T.copy(y_ub, Y[vid * ROWS, 0])

    return main


torch.manual_seed(0)
kernel = build("--fixed" in sys.argv)
x, bias = torch.randn(2 * ROWS, N), torch.randn(N)
torch.testing.assert_close(kernel(x.npu(), bias.npu()).cpu(), x + bias)
print("ok")
