"""relu(A @ B.T) in bfloat16 on the Ascend 950, in the mainline dialect's eager style.

The kernel has no flags: it is written in the order of the data, and the compiler shares it between each Cube
core and its two Vector cores. Run it with `jumar run examples/05_gemm_relu.py`.
"""

import tilelang
import tilelang.ascend.language as T
import torch

CUBE_CORES = 32


@tilelang.jit(target="ascend")
def gemm_relu(A, B, tile_m: int = 128, tile_n: int = 224, tile_k: int = 256):
    M, N, K = T.const("M, N, K")
    A: T.Tensor((M, K), T.bfloat16)
    B: T.Tensor((N, K), T.bfloat16)
    C = T.empty((M, N), T.bfloat16)

    with T.Kernel(CUBE_CORES) as core:
        a = T.alloc_l1((tile_m, tile_k), T.bfloat16)
        b = T.alloc_l1((tile_n, tile_k), T.bfloat16)
        sums = T.alloc_l0c((tile_m, tile_n), T.float32)
        # Each Vector core finishes half of the tile's rows, while the Cube core starts on the next tile.
        half = T.alloc_shared((tile_m // 2, tile_n), T.float32)
        result = T.alloc_shared((tile_m // 2, tile_n), T.bfloat16)

        tiles = [T.ceildiv(N, tile_n), T.ceildiv(M, tile_m)]
        for j, i in T.Persistent(tiles, CUBE_CORES, core, num_stages=2):
            row, column = i * tile_m, j * tile_n
            for step in T.Pipelined(T.ceildiv(K, tile_k), num_stages=2):
                T.copy(A[row, step * tile_k], a)
                T.copy(B[column, step * tile_k], b)
                T.gemm(a, b, sums, transpose_B=True, clear_accum=step == 0)
            T.dual_copy(sums, half)
            with T.SimtVF(threads=256):
                for r, c in T.Parallel(tile_m // 2, tile_n):
                    result[r, c] = T.max(half[r, c], 0)
            T.dual_copy(result, C[row : row + tile_m, column : column + tile_n])
    return C


if __name__ == "__main__":
    torch.manual_seed(0)
    a = torch.randn(256, 2048, dtype=torch.bfloat16, device="npu")
    b = torch.randn(7168, 2048, dtype=torch.bfloat16, device="npu")
    c = gemm_relu(a, b)
    torch.testing.assert_close(c.float(), torch.relu(a.float() @ b.float().T), rtol=1e-2, atol=1e-2)
    print(f"relu(A @ B.T) of shape {tuple(c.shape)} matches torch")
