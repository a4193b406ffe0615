# expect: unmatched-flag
"""Nothing waits for the flag set in the last trip. The values come out right, but the flag
stays raised and lets a wait in a later kernel through too early."""

import sys

import tilelang
import tilelang.language as T
import torch

STEPS, N = 3, 64


@tilelang.jit(out_idx=[-1])
def build(fixed):
    @T.prim_func
    def main(X: T.Tensor((2, STEPS, N), "float32"), Y: T.Tensor((2, N), "float32")):
        with T.Kernel(1, is_npu=True) as (cid, vid):
            x_ub = T.alloc_ub((N,), "float32")
            best_ub = T.alloc_ub((N,), "float32")
            with T.Scope("V"):
                T.tile.fill(best_ub, -1000.0)
                T.set_flag("v", "mte2", 0)  # <- here
                for step in T.serial(STEPS):
                    T.wait_flag("v", "mte2", 0)
                    T.copy(X[vid, step, :], x_ub)
                    T.set_flag("mte2", "v", 0)
                    T.wait_flag("mte2", "v", 0)
                    T.pipe_barrier("v")
                    T.tile.max(best_ub, best_ub, x_ub)
                    T.set_flag("v", "mte2", 0)  # <- here
                if fixed:
                    T.wait_flag("v", "mte2", 0)
                T.set_flag("v", "mte3", 1)
                T.wait_flag("v", "mte3", 1)
                T.copy(best_ub, Y[vid, :])

    return main


torch.manual_seed(0)
kernel = build("--fixed" in sys.argv)
x = torch.randn(2, STEPS, N)
torch.testing.assert_close(kernel(x.npu()).cpu(), x.amax(dim=1))
print("ok")
