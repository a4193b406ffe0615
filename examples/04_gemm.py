"""C = A @ B on the Cube cores: operands are staged in L1, and the sum grows in L0C."""

import tilelang
import tilelang.language as T
import torch


@tilelang.jit(out_idx=[-1])
def gemm(m, n, k, tile_m=128, tile_n=256, tile_k=64, dtype="float16"):
    tiles_across = T.ceildiv(n, tile_n)

    @T.prim_func
    def main(A: T.Tensor((m, k), dtype), B: T.Tensor((k, n), dtype), C: T.Tensor((m, n), dtype)):
        with T.Kernel(T.ceildiv(m, tile_m) * tiles_across, is_npu=True) as (cid, _):
            row = cid // tiles_across * tile_m
            col = cid % tiles_across * tile_n
            a = T.alloc_L1((tile_m, tile_k), dtype)
            b = T.alloc_L1((tile_k, tile_n), dtype)
            total = T.alloc_L0C((tile_m, tile_n), "float32")
            with T.Scope("C"):
                for step in T.serial(T.ceildiv(k, tile_k)):
                    T.copy(A[row, step * tile_k], a)
                    T.copy(B[step * tile_k, col], b)
                    T.barrier_all()  # the product must not start before its operands are in L1
                    T.gemm_v0(a, b, total, init=(step == 0))
                    T.barrier_all()  # nor the next loads before the product has read them
                T.copy(total, C[row, col])

    return main


if __name__ == "__main__":
    m, n, k = 1024, 1024, 1024
    a, b = torch.randn(m, k).half().npu(), torch.randn(k, n).half().npu()
    c = gemm(m, n, k)(a, b)
    torch.testing.assert_close(c, a @ b, rtol=1e-2, atol=1e-2)
    print(f"gemm: {m} x {n} x {k} in fp16 on a simulated {torch.npu.get_device_name()} matches torch")
