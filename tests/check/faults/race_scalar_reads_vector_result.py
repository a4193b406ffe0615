# expect: race
"""The scalar loop reads sq_ub with only a Vector barrier after the multiply. The device
compiler's own synchronisation is switched off, so nothing orders Vector before Scalar."""

import sys

import tilelang
import tilelang.language as T
import torch

N = 32


@tilelang.jit(out_idx=[-1], target="ascendc", compile_flags=["--cce-auto-sync=off"])
def build(fixed):
    @T.prim_func
    def main(X: T.Tensor((2, N), "float32"), Y: T.Tensor((2, N), "float32")):
        with T.Kernel(1, is_npu=True) as (cid, vid):
            x_ub = T.alloc_ub((N,), "float32")
            sq_ub = T.alloc_ub((N,), "float32")
            y_ub = T.alloc_ub((N,), "float32")
            with T.Scope("V"):
                T.copy(X[vid, :], x_ub)
                T.barrier_all()
                T.tile.mul(sq_ub, x_ub, x_ub)  # <- here
                if fixed:
                    T.set_flag("v", "s", 0)
                    T.wait_flag("v", "s", 0)
                else:
                    T.pipe_barrier("v")
                y_ub[0] = sq_ub[0]  # <- here
                for i in T.serial(N - 1):
                    y_ub[i + 1] = y_ub[i] + sq_ub[i + 1]  # <- here
                T.set_flag("s", "mte3", 0)
                T.wait_flag("s", "mte3", 0)
                T.copy(y_ub, Y[vid, :])

    return main


torch.manual_seed(0)
kernel = build("--fixed" in sys.argv)
x = torch.randn(2, N)
torch.testing.assert_close(kernel(x.npu()).cpu(), (x * x).cumsum(dim=1), rtol=1e-4, atol=1e-4)
print("ok")
