# expect: uninitialized
"""No step of the K loop passes init=True, so the product is added to whatever L0C held."""

import sys

import tilelang
import tilelang.language as T
import torch

M, N, K, STEPS = 32, 32, 32, 2


@tilelang.jit(out_idx=[-1])
def build(fixed):
    @T.prim_func
    def main(
        A: T.Tensor((M, STEPS * K), "float16"),
        B: T.Tensor((STEPS * K, N), "float16"),
        C: T.Tensor((M, N), "float32"),
    ):
        with T.Kernel(1, is_npu=True) as (cid, vid):
            a_l1 = T.alloc_L1((M, K), "float16")
            b_l1 = T.alloc_L1((K, N), "float16")
            acc = T.alloc_L0C((M, N), "float32")
            with T.Scope("C"):
                for step in T.serial(STEPS):
                    T.copy(A[0, step * K], a_l1)
                    T.copy(B[step * K, 0], b_l1)
                    T.barrier_all()
                    if fixed:
                        T.gemm_v0(a_l1, b_l1, acc, init=(step == 0))
                    else:
                        T.gemm_v0(a_l1, b_l1, acc)  # <- here
                    T.barrier_all()
                T.copy(acc, C[0, 0])

    return main


torch.manual_seed(0)
kernel = build("--fixed" in sys.argv)
a, b = torch.randn(M, STEPS * K).half(), torch.randn(STEPS * K, N).half()
c = kernel(a.npu(), b.npu())
torch.testing.assert_close(c.cpu(), a.float() @ b.float(), rtol=1e-3, atol=1e-3)
print("ok")
