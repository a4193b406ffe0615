# expect: race
"""Split-K: two Cube cores store their partial products to the same GM tile with a plain copy."""

import sys

import tilelang
import tilelang.language as T
import torch

M, N, K = 32, 32, 32


@tilelang.jit(target="ascendc")
def build(fixed):
    @T.prim_func
    def main(
        A: T.Tensor((M, 2 * K), "float16"),
        B: T.Tensor((2 * K, N), "float16"),
        C: T.Tensor((M, N), "float32"),
    ):
        with T.Kernel(2, is_npu=True) as (cid, vid):
            a_l1 = T.alloc_L1((M, K), "float16")
            b_l1 = T.alloc_L1((K, N), "float16")
            acc = T.alloc_L0C((M, N), "float32")
            with T.Scope("C"):
                T.copy(A[0, cid * K], a_l1)
                T.copy(B[cid * K, 0], b_l1)
                T.barrier_all()
                T.gemm_v0(a_l1, b_l1, acc, init=True)
                T.barrier_all()
                if fixed:
                    T.tile.atomic_add(C[0, 0], acc)
                else:
                    T.copy(acc, C[0, 0])  # <- here

    return main


torch.manual_seed(0)
kernel = build("--fixed" in sys.argv)
a, b = torch.randn(M, 2 * K).half(), torch.randn(2 * K, N).half()
c = torch.zeros(M, N).npu()
kernel(a.npu(), b.npu(), c)
torch.testing.assert_close(c.cpu(), a.float() @ b.float(), rtol=1e-3, atol=1e-3)
print("ok")
