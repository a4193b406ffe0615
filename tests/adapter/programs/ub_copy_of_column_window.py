"""A UB-to-UB copy of columns 16 to 47 steps over the rest of each source row.
Upstream once copied one unbroken run (tilelang-ascend pull request 1163)."""

import tilelang
import tilelang.language as T
import torch

ROWS, WIDTH, FIRST, N = 4, 64, 16, 32


@tilelang.jit(out_idx=[-1])
def build():
    @T.prim_func
    def main(X: T.Tensor((2 * ROWS, WIDTH), "float32"), Y: T.Tensor((2 * ROWS, N), "float32")):
        with T.Kernel(1, is_npu=True) as (cid, vid):
            x_ub = T.alloc_ub((ROWS, WIDTH), "float32")
            y_ub = T.alloc_ub((ROWS, N), "float32")
            with T.Scope("V"):
                T.copy(X[vid * ROWS, 0], x_ub)
                T.barrier_all()
                T.copy(x_ub[:, FIRST : FIRST + N], y_ub)
                T.barrier_all()
                T.copy(y_ub, Y[vid * ROWS, 0])

    return main


torch.manual_seed(0)
kernel = build()
x = torch.randn(2 * ROWS, WIDTH)
torch.testing.assert_close(kernel(x.npu()).cpu(), x[:, FIRST : FIRST + N])
print("ok")
