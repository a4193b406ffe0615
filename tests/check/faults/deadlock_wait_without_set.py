# expect: deadlock
"""The buffer-is-free flag is never set before the loop, so the first wait on it blocks forever."""

import sys

import tilelang
import tilelang.language as T
import torch

STEPS, N = 3, 64


@tilelang.jit(out_idx=[-1])
def build(fixed):
    @T.prim_func
    def main(X: T.Tensor((2, STEPS, N), "float32"), Y: T.Tensor((2, STEPS, N), "float32")):
        with T.Kernel(1, is_npu=True) as (cid, vid):
            x_ub = T.alloc_ub((N,), "float32")
            with T.Scope("V"):
                if fixed:
                    T.set_flag("mte3", "mte2", 0)
                for step in T.serial(STEPS):
                    T.wait_flag("mte3", "mte2", 0)  # <- here
                    T.copy(X[vid, step, :], x_ub)
                    T.set_flag("mte2", "v", 0)
                    T.wait_flag("mte2", "v", 0)
                    T.tile.abs(x_ub, x_ub)
                    T.set_flag("v", "mte3", 0)
                    T.wait_flag("v", "mte3", 0)
                    T.copy(x_ub, Y[vid, step, :])
                    T.set_flag("mte3", "mte2", 0)
                T.wait_flag("mte3", "mte2", 0)

    return main


torch.manual_seed(0)
kernel = build("--fixed" in sys.argv)
x = torch.randn(2, STEPS, N)
torch.testing.assert_close(kernel(x.npu()).cpu(), x.abs())
print("ok")
