# expect: race
"""Double-buffer reuse: an input slot is handed back to MTE2 before the add has read it,
so the load two steps later can overwrite it."""

import sys

import tilelang
import tilelang.language as T
import torch

STEPS, N = 4, 64


@tilelang.jit(out_idx=[-1])
def build(fixed):
    @T.prim_func
    def main(X: T.Tensor((2, STEPS, N), "float32"), Y: T.Tensor((2, N), "float32")):
        with T.Kernel(1, is_npu=True) as (cid, vid):
            x_ub = T.alloc_ub((2, N), "float32")
            sum_ub = T.alloc_ub((N,), "float32")
            with T.Scope("V"):
                T.tile.fill(sum_ub, 0.0)
                T.set_flag("v", "mte2", 0)
                T.set_flag("v", "mte2", 1)
                for step in T.serial(STEPS):
                    slot = step % 2
                    T.wait_flag("v", "mte2", slot)
                    T.copy(X[vid, step, :], x_ub[slot, :])  # <- here
                    T.set_flag("mte2", "v", slot)
                    T.wait_flag("mte2", "v", slot)
                    T.pipe_barrier("v")
                    if fixed:
                        T.tile.add(sum_ub, sum_ub, x_ub[slot, :])
                        T.set_flag("v", "mte2", slot)
                    else:
                        T.set_flag("v", "mte2", slot)  # <- here
                        T.tile.add(sum_ub, sum_ub, x_ub[slot, :])  # <- here
                T.wait_flag("v", "mte2", 0)
                T.wait_flag("v", "mte2", 1)
                T.barrier_all()
                T.copy(sum_ub, Y[vid, :])

    return main


torch.manual_seed(0)
kernel = build("--fixed" in sys.argv)
x = torch.randn(2, STEPS, N)
torch.testing.assert_close(kernel(x.npu()).cpu(), x.sum(dim=1), rtol=1e-5, atol=1e-5)
print("ok")
