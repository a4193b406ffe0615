# expect: race
"""b_ub is placed as if a_ub held 2-byte elements, so it covers the upper half of a_ub and
its load can overwrite data that the multiply is still reading."""

import sys

import tilelang
import tilelang.language as T
import torch

N = 64


@tilelang.jit(out_idx=[-1])
def build(fixed):
    a_bytes = 4 * N if fixed else 2 * N

    @T.prim_func
    def main(
        A: T.Tensor((2, N), "float32"),
        B: T.Tensor((2, N), "float32"),
        Y: T.Tensor((2, N), "float32"),
    ):
        with T.Kernel(1, is_npu=True) as (cid, vid):
            y_ub = T.alloc_ub((N,), "float32")
            a_ub = T.alloc_ub((N,), "float32")
            b_ub = T.alloc_ub((N,), "float32")
            T.annotate_address({y_ub: 0, a_ub: 4 * N, b_ub: 4 * N + a_bytes})  # <- here
            with T.Scope("V"):
                T.copy(A[vid, :], a_ub)
                T.barrier_all()
                T.tile.mul(y_ub, a_ub, 2.0)  # <- here
                T.copy(B[vid, :], b_ub)  # <- here
                T.barrier_all()
                T.tile.add(y_ub, y_ub, b_ub)
                T.barrier_all()
                T.copy(y_ub, Y[vid, :])

    return main


torch.manual_seed(0)
kernel = build("--fixed" in sys.argv)
a, b = torch.randn(2, N), torch.randn(2, N)
torch.testing.assert_close(kernel(a.npu(), b.npu()).cpu(), 2 * a + b)
print("ok")
