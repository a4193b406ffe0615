"""C = A + B on the Vector cores, one tile at a time through the Unified Buffer (UB)."""

import tilelang
import tilelang.language as T
import torch


@tilelang.jit(out_idx=[-1])
def add(rows, cols, tile_rows=64, tile_cols=128, dtype="float32"):
    tiles_across = T.ceildiv(cols, tile_cols)
    half = tile_rows // 2  # a block has two Vector cores, and each takes half of its tile

    @T.prim_func
    def main(
        A: T.Tensor((rows, cols), dtype),
        B: T.Tensor((rows, cols), dtype),
        C: T.Tensor((rows, cols), dtype),
    ):
        with T.Kernel(T.ceildiv(rows, tile_rows) * tiles_across, is_npu=True) as (cid, vid):
            row = cid // tiles_across * tile_rows + vid * half
            col = cid % tiles_across * tile_cols
            a = T.alloc_ub((half, tile_cols), dtype)
            b = T.alloc_ub((half, tile_cols), dtype)
            c = T.alloc_ub((half, tile_cols), dtype)
            with T.Scope("V"):
                T.copy(A[row, col], a)
                T.copy(B[row, col], b)
                # Loads, arithmetic and stores run on three pipes, which only a sync puts in order.
                T.barrier_all()
                T.tile.add(c, a, b)
                T.barrier_all()
                T.copy(c, C[row, col])

    return main


if __name__ == "__main__":
    a, b = torch.randn(1000, 1000).npu(), torch.randn(1000, 1000).npu()
    torch.testing.assert_close(add(1000, 1000)(a, b), a + b)
    print("elementwise: the kernel matches torch")
