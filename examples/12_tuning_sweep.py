"""Choosing a GEMM's tiles for the Ascend 950 by modelled time. The command line can do it too:

jumar tune examples/12_tuning_sweep.py:gemm size=2048 tile_m=128,256 tile_n=128,256,512 tile_k=128 stages=1,2
"""

import tilelang.ascend.language as T
from jumar import tuning

CUBE_CORES = 32
GRID = {"size": 2048, "tile_m": [128, 256], "tile_n": [128, 256, 512], "tile_k": [128, 256], "stages": [1, 2]}


def gemm(size, tile_m, tile_n, tile_k, stages):
    """C = A @ B.T"""
    matrix = T.Tensor((size, size), "float16")

    @T.prim_func
    def main(A: matrix, B: matrix, C: matrix):
        with T.Kernel(CUBE_CORES) as core:
            a = T.alloc_l1((tile_m, tile_k), "float16")
            b = T.alloc_l1((tile_n, tile_k), "float16")
            sums = T.alloc_l0c((tile_m, tile_n), "float32")
            for i, j in T.Persistent([T.ceildiv(size, tile_m), T.ceildiv(size, tile_n)], CUBE_CORES, core):
                for step in T.Pipelined(T.ceildiv(size, tile_k), num_stages=stages):
                    T.copy(A[i * tile_m, step * tile_k], a)
                    T.copy(B[j * tile_n, step * tile_k], b)
                    T.gemm(a, b, sums, transpose_B=True, clear_accum=step == 0)
                T.copy(sums, C[i * tile_m, j * tile_n])

    return main


if __name__ == "__main__":
    print(tuning.as_text(tuning.sweep(gemm, GRID), top=4), end="")
