# expect: capacity
"""A 384 x 256 float32 accumulator needs 384 KiB, which is more than L0C has."""

import sys

import tilelang
import tilelang.language as T
import torch

M, N, K = 384, 256, 16


@tilelang.jit(out_idx=[-1])
def build(fixed):
    rows = 64 if fixed else 384

    @T.prim_func
    def main(
        A: T.Tensor((M, K), "float16"),
        B: T.Tensor((K, N), "float16"),
        C: T.Tensor((M, N), "float32"),
    ):
        with T.Kernel(M // rows, is_npu=True) as (cid, vid):
            a_l1 = T.alloc_L1((rows, K), "float16")
            b_l1 = T.alloc_L1((K, N), "float16")
            acc = T.alloc_L0C((rows, N), "float32")  # <- here
            with T.Scope("C"):
                T.copy(A[cid * rows, 0], a_l1)
                T.copy(B[0, 0], b_l1)
                T.barrier_all()
                T.gemm_v0(a_l1, b_l1, acc, init=True)
                T.barrier_all()
                T.copy(acc, C[cid * rows, 0])

    return main


torch.manual_seed(0)
kernel = build("--fixed" in sys.argv)
a, b = torch.randn(M, K).half(), torch.randn(K, N).half()
c = kernel(a.npu(), b.npu())
torch.testing.assert_close(c.cpu(), a.float() @ b.float(), rtol=1e-3, atol=1e-3)
print("ok")
