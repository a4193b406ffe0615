# expect: capacity
"""Three 128 KiB tiles are live at once. Each fits in UB; together they are twice its size."""

import sys

import tilelang
import tilelang.language as T
import torch

M, N = 256, 256
HALF = M // 2


@tilelang.jit(out_idx=[-1])
def build(fixed):
    rows = 32 if fixed else 128

    @T.prim_func
    def main(
        A: T.Tensor((M, N), "float32"),
        B: T.Tensor((M, N), "float32"),
        C: T.Tensor((M, N), "float32"),
    ):
        with T.Kernel(1, is_npu=True) as (cid, vid):
            a_ub = T.alloc_ub((rows, N), "float32")  # <- here
            b_ub = T.alloc_ub((rows, N), "float32")  # <- here
            c_ub = T.alloc_ub((rows, N), "float32")  # <- here
            with T.Scope("V"):
                for step in T.serial(HALF // rows):
                    T.copy(A[vid * HALF + step * rows, 0], a_ub)
                    T.copy(B[vid * HALF + step * rows, 0], b_ub)
                    T.barrier_all()
                    T.tile.mul(c_ub, a_ub, b_ub)
                    T.barrier_all()
                    T.copy(c_ub, C[vid * HALF + step * rows, 0])
                    T.barrier_all()

    return main


torch.manual_seed(0)
kernel = build("--fixed" in sys.argv)
a, b = torch.randn(M, N), torch.randn(M, N)
torch.testing.assert_close(kernel(a.npu(), b.npu()).cpu(), a * b)
print("ok")
