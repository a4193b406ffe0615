"""An int8 product whose K of 256 takes two passes through L0 is exact.
Upstream once read the second pass from the wrong place (tilelang-ascend pull request 1401)."""

import tilelang
import tilelang.language as T
import torch

M, N, K = 32, 64, 256


@tilelang.jit(out_idx=[-1])
def build():
    @T.prim_func
    def main(
        A: T.Tensor((M, K), "int8"),
        B: T.Tensor((K, N), "int8"),
        C: T.Tensor((M, N), "int32"),
    ):
        with T.Kernel(1, is_npu=True) as (cid, vid):
            a_l1 = T.alloc_L1((M, K), "int8")
            b_l1 = T.alloc_L1((K, N), "int8")
            acc = T.alloc_L0C((M, N), "int32")
            with T.Scope("C"):
                T.copy(A[0, 0], a_l1)
                T.copy(B[0, 0], b_l1)
                T.barrier_all()
                T.gemm_v0(a_l1, b_l1, acc, init=True)
                T.barrier_all()
                T.copy(acc, C[0, 0])

    return main


torch.manual_seed(0)
kernel = build()
a = torch.randint(-100, 100, (M, K), dtype=torch.int8)
b = torch.randint(-100, 100, (K, N), dtype=torch.int8)
want = (a.double() @ b.double()).to(torch.int32)
torch.testing.assert_close(kernel(a.npu(), b.npu()).cpu(), want, rtol=0, atol=0)
print("ok")
