# expect: race
"""Read after write: a Vector-only barrier does not hold back MTE3, so the store can read
y_ub before the multiply has written it."""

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
                T.set_flag("mte2", "v", 0)
                T.wait_flag("mte2", "v", 0)
                T.tile.mul(y_ub, x_ub, x_ub)  # <- here
                if fixed:
                    T.set_flag("v", "mte3", 0)
                    T.wait_flag("v", "mte3", 0)
                else:
                    T.pipe_barrier("v")
                T.copy(y_ub, Y[vid, :])  # <- here

    return main


torch.manual_seed(0)
kernel = build("--fixed" in sys.argv)
x = torch.randn(2, N)
torch.testing.assert_close(kernel(x.npu()).cpu(), x * x)
print("ok")
