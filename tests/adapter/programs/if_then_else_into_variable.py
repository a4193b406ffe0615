"""A scalar variable is assigned from T.if_then_else and then used as a row index.
Upstream once emitted C++ that did not compile (tilelang-ascend issue 1362)."""

import tilelang
import tilelang.language as T
import torch

ROWS, N = 4, 64


@tilelang.jit(out_idx=[-1])
def build():
    @T.prim_func
    def main(X: T.Tensor((ROWS, N), "float32"), Y: T.Tensor((ROWS, N), "float32")):
        with T.Kernel(ROWS // 2, is_npu=True) as (cid, vid):
            x_ub = T.alloc_ub((N,), "float32")
            source = T.alloc_var("int32", init=0)
            with T.Scope("V"):
                row = cid * 2 + vid
                source = T.if_then_else(row == 0, ROWS - 1, row - 1)
                T.copy(X[source, :], x_ub)
                T.barrier_all()
                T.copy(x_ub, Y[row, :])

    return main


torch.manual_seed(0)
kernel = build()
x = torch.randn(ROWS, N)
torch.testing.assert_close(kernel(x.npu()).cpu(), torch.roll(x, 1, dims=0))
print("ok")
