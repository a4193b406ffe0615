# expect: race
"""Write after write: the Vector fill that pads the row can land after the load and wipe it."""

import sys

import tilelang
import tilelang.language as T
import torch

VALID, N = 48, 64


@tilelang.jit(out_idx=[-1])
def build(fixed):
    @T.prim_func
    def main(X: T.Tensor((2, VALID), "float32"), Y: T.Tensor((2, N), "float32")):
        with T.Kernel(1, is_npu=True) as (cid, vid):
            row_ub = T.alloc_ub((N,), "float32")
            with T.Scope("V"):
                T.tile.fill(row_ub, -1.0)  # <- here
                if fixed:
                    T.set_flag("v", "mte2", 0)
                    T.wait_flag("v", "mte2", 0)
                T.copy(X[vid, :], row_ub[0:VALID])  # <- here
                T.barrier_all()
                T.copy(row_ub, Y[vid, :])

    return main


torch.manual_seed(0)
kernel = build("--fixed" in sys.argv)
x = torch.randn(2, VALID)
want = torch.cat([x, torch.full((2, N - VALID), -1.0)], dim=1)
torch.testing.assert_close(kernel(x.npu()).cpu(), want)
print("ok")
