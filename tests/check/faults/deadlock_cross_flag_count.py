# expect: deadlock
"""The Cube core signals once for the whole product, but each Vector core waits once per strip."""

import sys

import tilelang
import tilelang.language as T
import torch

M, N, K = 32, 32, 32
STRIP = M // 4


@tilelang.jit(out_idx=[-1])
def build(fixed):
    @T.prim_func
    def main(
        A: T.Tensor((M, K), "float16"),
        B: T.Tensor((K, N), "float16"),
        workspace: T.Tensor((M, N), "float32"),
        C: T.Tensor((M, N), "float32"),
    ):
        with T.Kernel(1, is_npu=True) as (cid, vid):
            a_l1 = T.alloc_L1((M, K), "float16")
            b_l1 = T.alloc_L1((K, N), "float16")
            acc = T.alloc_L0C((M, N), "float32")
            c_ub = T.alloc_ub((STRIP, N), "float32")
            with T.Scope("C"):
                T.copy(A[0, 0], a_l1)
                T.copy(B[0, 0], b_l1)
                T.barrier_all()
                T.gemm_v0(a_l1, b_l1, acc, init=True)
                T.barrier_all()
                T.copy(acc, workspace[0, 0])
                T.set_cross_flag("FIX", 1)  # <- here
            with T.Scope("V"):
                if fixed:
                    T.wait_cross_flag(1)
                for strip in T.serial(2):
                    if not fixed:
                        T.wait_cross_flag(1)  # <- here
                    T.copy(workspace[(vid * 2 + strip) * STRIP, 0], c_ub)
                    T.barrier_all()
                    T.tile.mul(c_ub, c_ub, 0.5)
                    T.barrier_all()
                    T.copy(c_ub, C[(vid * 2 + strip) * STRIP, 0])
                    T.barrier_all()

    return main


torch.manual_seed(0)
kernel = build("--fixed" in sys.argv)
a, b = torch.randn(M, K).half(), torch.randn(K, N).half()
c = kernel(a.npu(), b.npu(), torch.zeros(M, N).npu())
torch.testing.assert_close(c.cpu(), 0.5 * (a.float() @ b.float()), rtol=1e-3, atol=1e-3)
print("ok")
