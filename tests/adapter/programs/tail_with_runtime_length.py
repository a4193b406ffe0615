"""The last Vector core copies a shorter slice whose length is chosen at run time.
Upstream once emitted C++ that did not compile (tilelang-ascend issue 807)."""

import tilelang
import tilelang.language as T
import torch

TOTAL, CHUNK = 232, 64


@tilelang.jit(out_idx=[-1])
def build():
    @T.prim_func
    def main(X: T.Tensor((TOTAL,), "float32"), Y: T.Tensor((TOTAL,), "float32")):
        with T.Kernel(2, is_npu=True) as (cid, vid):
            x_ub = T.alloc_ub((CHUNK,), "float32")
            with T.Scope("V"):
                start = (cid * 2 + vid) * CHUNK
                length = T.if_then_else(start + CHUNK > TOTAL, TOTAL - start, CHUNK)
                T.tile.fill(x_ub, 0.0)
                T.barrier_all()
                T.copy(X[start : start + length], x_ub[0:length])
                T.barrier_all()
                T.tile.mul(x_ub, x_ub, 3.0)
                T.barrier_all()
                T.copy(x_ub[0:length], Y[start : start + length])

    return main


torch.manual_seed(0)
kernel = build()
x = torch.randn(TOTAL)
torch.testing.assert_close(kernel(x.npu()).cpu(), 3 * x)
print("ok")
