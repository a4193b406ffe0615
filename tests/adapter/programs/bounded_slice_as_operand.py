"""Slices with both bounds are operands of T.tile operations: the two halves of a row are
multiplied. Upstream once rejected them (tilelang-ascend issues 1265, 1320 and 1351)."""

import tilelang
import tilelang.language as T
import torch

N = 64


@tilelang.jit(out_idx=[-1])
def build():
    @T.prim_func
    def main(X: T.Tensor((2, 2 * N), "float32"), Y: T.Tensor((2, N), "float32")):
        with T.Kernel(1, is_npu=True) as (cid, vid):
            x_ub = T.alloc_ub((2 * N,), "float32")
            y_ub = T.alloc_ub((N,), "float32")
            with T.Scope("V"):
                T.copy(X[vid, :], x_ub)
                T.barrier_all()
                T.tile.relu(y_ub, x_ub[0:N])
                T.pipe_barrier("v")
                T.tile.mul(y_ub, y_ub, x_ub[N : 2 * N])
                T.barrier_all()
                T.copy(y_ub, Y[vid, :])

    return main


torch.manual_seed(0)
kernel = build()
x = torch.randn(2, 2 * N)
torch.testing.assert_close(kernel(x.npu()).cpu(), torch.relu(x[:, :N]) * x[:, N:])
print("ok")
