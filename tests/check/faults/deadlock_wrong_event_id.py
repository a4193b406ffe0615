# expect: deadlock
"""The load signals event 2 but the Vector pipe waits for event 3, which nothing sets."""

import sys

import tilelang
import tilelang.language as T
import torch

N = 64


@tilelang.jit(out_idx=[-1])
def build(fixed):
    @T.prim_func
    def main(X: T.Tensor((2, N), "float32"), Y: T.Tensor((2, N), "float32")):
        with T.Kernel(1, is_npu=True) as (cid, vid):
            x_ub = T.alloc_ub((N,), "float32")
            y_ub = T.alloc_ub((N,), "float32")
            with T.Scope("V"):
                T.copy(X[vid, :], x_ub)
                T.set_flag("mte2", "v", 2)  # <- here
                if fixed:
                    T.wait_flag("mte2", "v", 2)
                else:
                    T.wait_flag("mte2", "v", 3)  # <- here
                T.tile.relu(y_ub, x_ub)
                T.set_flag("v", "mte3", 0)
                T.wait_flag("v", "mte3", 0)
                T.copy(y_ub, Y[vid, :])

    return main


torch.manual_seed(0)
kernel = build("--fixed" in sys.argv)
x = torch.randn(2, N)
torch.testing.assert_close(kernel(x.npu()).cpu(), torch.relu(x))
print("ok")
