# expect: invalid
"""A float16 tile is added to a float32 tile with no cast; Vector operands must share a dtype."""

import sys

import tilelang
import tilelang.language as T
import torch

N = 64


@tilelang.jit(out_idx=[-1])
def build(fixed):
    @T.prim_func
    def main(
        A: T.Tensor((2, N), "float32"),
        B: T.Tensor((2, N), "float16"),
        C: T.Tensor((2, N), "float32"),
    ):
        with T.Kernel(1, is_npu=True) as (cid, vid):
            a_ub = T.alloc_ub((N,), "float32")
            b_ub = T.alloc_ub((N,), "float16")
            c_ub = T.alloc_ub((N,), "float32")
            with T.Scope("V"):
                T.copy(A[vid, :], a_ub)
                T.copy(B[vid, :], b_ub)
                T.barrier_all()
                if fixed:
                    T.tile.cast(c_ub, b_ub, "CAST_NONE", N)
                    T.pipe_barrier("v")
                    T.tile.add(c_ub, a_ub, c_ub)
                else:
                    T.tile.add(c_ub, a_ub, b_ub)  # <- here
                T.barrier_all()
                T.copy(c_ub, C[vid, :])

    return main


torch.manual_seed(0)
kernel = build("--fixed" in sys.argv)
a, b = torch.randn(2, N), torch.randn(2, N).half()
torch.testing.assert_close(kernel(a.npu(), b.npu()).cpu(), a + b.float())
print("ok")
