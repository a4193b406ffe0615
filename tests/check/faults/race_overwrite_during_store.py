# expect: race
"""Write after read: y_ub receives the second result while MTE3 may still be storing the first."""

import sys

import tilelang
import tilelang.language as T
import torch

N = 64


@tilelang.jit(out_idx=[-1])
def build(fixed):
    @T.prim_func
    def main(X: T.Tensor((2, N), "float32"), Y: T.Tensor((2, 2, N), "float32")):
        with T.Kernel(1, is_npu=True) as (cid, vid):
            x_ub = T.alloc_ub((N,), "float32")
            y_ub = T.alloc_ub((N,), "float32")
            with T.Scope("V"):
                T.copy(X[vid, :], x_ub)
                T.barrier_all()
                T.tile.add(y_ub, x_ub, 1.0)
                T.barrier_all()
                T.copy(y_ub, Y[0, vid, :])  # <- here
                if fixed:
                    T.set_flag("mte3", "v", 0)
                    T.wait_flag("mte3", "v", 0)
                T.tile.mul(y_ub, x_ub, 3.0)  # <- here
                T.barrier_all()
                T.copy(y_ub, Y[1, vid, :])

    return main


torch.manual_seed(0)
kernel = build("--fixed" in sys.argv)
x = torch.randn(2, N)
torch.testing.assert_close(kernel(x.npu()).cpu(), torch.stack([x + 1, x * 3]))
print("ok")
