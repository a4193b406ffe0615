"""Dividing a tile by a constant divides. Upstream once multiplied by the constant instead
of by its reciprocal (tilelang-ascend pull request 289)."""

import tilelang
import tilelang.language as T
import torch

ROWS, N = 4, 64
CONFIG = {
    tilelang.PassConfigKey.TL_ASCEND_AUTO_SYNC: True,
    tilelang.PassConfigKey.TL_ASCEND_AUTO_CV_COMBINE: True,
}


@tilelang.jit(out_idx=[-1], pass_configs=CONFIG)
def build():
    @T.prim_func
    def main(X: T.Tensor((2 * ROWS, N), "float32"), Y: T.Tensor((2 * ROWS, N), "float32")):
        with T.Kernel(1, is_npu=True) as (cid, vid):
            x_ub = T.alloc_ub((ROWS, N), "float32")
            y_ub = T.alloc_ub((ROWS, N), "float32")
            T.copy(X[vid * ROWS, 0], x_ub)
            T.tile.div(y_ub, x_ub, 8.0)
            T.copy(y_ub, Y[vid * ROWS, 0])

    return main


torch.manual_seed(0)
kernel = build()
x = torch.randn(2 * ROWS, N)
torch.testing.assert_close(kernel(x.npu()).cpu(), x / 8)
print("ok")
