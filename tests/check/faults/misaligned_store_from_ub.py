# expect: misaligned
"""The cropped store starts 16 bytes into a UB buffer. The GM side of a copy may start
anywhere; the UB side must start on a 32-byte boundary."""

import sys

import tilelang
import tilelang.language as T
import torch

WIDTH, SKIP, N = 64, 4, 32


@tilelang.jit(out_idx=[-1])
def build(fixed):
    @T.prim_func
    def main(X: T.Tensor((2, WIDTH), "float32"), Y: T.Tensor((2, N), "float32")):
        with T.Kernel(1, is_npu=True) as (cid, vid):
            x_ub = T.alloc_ub((WIDTH,), "float32")
            with T.Scope("V"):
                if fixed:
                    T.copy(X[vid, SKIP : SKIP + N], x_ub[0:N])
                    T.barrier_all()
                    T.copy(x_ub[0:N], Y[vid, :])
                else:
                    T.copy(X[vid, :], x_ub)
                    T.barrier_all()
                    T.copy(x_ub[SKIP : SKIP + N], Y[vid, :])  # <- here

    return main


torch.manual_seed(0)
kernel = build("--fixed" in sys.argv)
x = torch.randn(2, WIDTH)
torch.testing.assert_close(kernel(x.npu()).cpu(), x[:, SKIP : SKIP + N])
print("ok")
