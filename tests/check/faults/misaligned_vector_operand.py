# expect: misaligned
"""The shifted operand starts 4 bytes into its buffer; Vector operands must start on a
32-byte boundary."""

import sys

import tilelang
import tilelang.language as T
import torch

N = 64


@tilelang.jit(out_idx=[-1])
def build(fixed):
    next_len = N if fixed else N + 1

    @T.prim_func
    def main(X: T.Tensor((2, N + 8), "float32"), Y: T.Tensor((2, N), "float32")):
        with T.Kernel(1, is_npu=True) as (cid, vid):
            x_ub = T.alloc_ub((N,), "float32")
            next_ub = T.alloc_ub((next_len,), "float32")
            y_ub = T.alloc_ub((N,), "float32")
            with T.Scope("V"):
                T.copy(X[vid, 0:N], x_ub)
                if fixed:
                    T.copy(X[vid, 1 : N + 1], next_ub)
                    T.barrier_all()
                    T.tile.sub(y_ub, next_ub, x_ub)
                else:
                    T.copy(X[vid, 0 : N + 1], next_ub)
                    T.barrier_all()
                    T.tile.sub(y_ub, next_ub[1:], x_ub)  # <- here
                T.barrier_all()
                T.copy(y_ub, Y[vid, :])

    return main


torch.manual_seed(0)
kernel = build("--fixed" in sys.argv)
x = torch.randn(2, N + 8)
torch.testing.assert_close(kernel(x.npu()).cpu(), x[:, 1 : N + 1] - x[:, :N])
print("ok")
