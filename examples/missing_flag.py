"""A kernel with a bug: nothing makes the exponential wait for the load. Try `jumar check` on it.

On a chip it is wrong only now and then. `--schedule lazy --poison` makes it wrong every time.
"""

import tilelang
import tilelang.language as T
import torch


@tilelang.jit(out_idx=[-1])
def exponential(n):
    @T.prim_func
    def main(X: T.Tensor((2, n), "float32"), Y: T.Tensor((2, n), "float32")):
        with T.Kernel(1, is_npu=True) as (cid, vid):
            x = T.alloc_ub((n,), "float32")
            y = T.alloc_ub((n,), "float32")
            with T.Scope("V"):
                T.copy(X[vid, :], x)
                T.tile.exp(y, x)
                T.set_flag("v", "mte3", 0)
                T.wait_flag("v", "mte3", 0)
                T.copy(y, Y[vid, :])

    return main


if __name__ == "__main__":
    x = torch.randn(2, 256).npu()
    is_right = torch.allclose(exponential(256)(x), x.exp())
    print("the result is right, this time" if is_right else "the result is wrong")
