"""softmax(Q @ K.T / sqrt(depth)) @ V, a tile of keys at a time, so that the whole of the scores never exists.

The Cube core does the two products and the Vector cores the softmax between them. The kernel is written in
the order of the data: `pass_configs` has the compiler share it between the cores and insert every sync.
"""

import tilelang
import tilelang.language as T
import torch

AUTOMATIC = {
    tilelang.PassConfigKey.TL_ASCEND_AUTO_CV_COMBINE: True,
    tilelang.PassConfigKey.TL_ASCEND_AUTO_CV_SYNC: True,
    tilelang.PassConfigKey.TL_ASCEND_AUTO_SYNC: True,
    tilelang.PassConfigKey.TL_ASCEND_MEMORY_PLANNING: True,
}


@tilelang.jit(out_idx=[-1], pass_configs=AUTOMATIC)
def flash_attention(heads, length, depth, tile=64):
    tiles, left_over = divmod(length, tile)
    assert not left_over, f"length must be a multiple of {tile}"
    operand = T.Tensor((heads, length, depth), "float16")

    @T.prim_func
    def main(Q: operand, K: operand, V: operand, Out: operand):
        with T.Kernel(heads * tiles, threads=2, is_npu=True) as cid:  # each Vector core gets half of the rows
            head, row = cid // tiles, cid % tiles * tile
            q = T.alloc_L1((tile, depth), "float16")
            k = T.alloc_L1((tile, depth), "float16")
            v = T.alloc_L1((tile, depth), "float16")
            weights_l1 = T.alloc_L1((tile, tile), "float16")
            scores_l0c = T.alloc_L0C((tile, tile), "float32")
            part_l0c = T.alloc_L0C((tile, depth), "float32")
            scores = T.alloc_ub((tile, tile), "float32")
            weights = T.alloc_ub((tile, tile), "float16")
            part = T.alloc_ub((tile, depth), "float32")
            total = T.alloc_ub((tile, depth), "float32")
            result = T.alloc_ub((tile, depth), "float16")
            peak = T.alloc_ub((tile,), "float32")  # each row's largest score so far
            mass = T.alloc_ub((tile,), "float32")  # and its sum of exp(score - peak)
            decay = T.alloc_ub((tile,), "float32")
            column = T.alloc_ub((tile,), "float32")

            T.copy(Q[head, row : row + tile, :], q)
            T.tile.fill(total, 0.0)
            T.tile.fill(mass, 0.0)
            T.tile.fill(peak, -1e30)
            for step in T.serial(tiles):
                T.copy(K[head, step * tile : (step + 1) * tile, :], k)
                T.gemm_v0(q, k, scores_l0c, transpose_B=True, init=True)
                T.copy(scores_l0c, scores)

                T.tile.mul(scores, scores, depth**-0.5)
                T.reduce_max(scores, column, dim=-1)
                T.tile.max(column, column, peak)
                T.tile.sub(decay, peak, column)
                T.tile.exp(decay, decay)  # a higher peak shrinks all that has been summed
                T.copy(column, peak)
                for i, j in T.Parallel(tile, tile):
                    scores[i, j] = scores[i, j] - peak[i]
                T.tile.exp(scores, scores)
                T.reduce_sum(scores, column, dim=-1)
                for i in T.Parallel(tile):
                    mass[i] = mass[i] * decay[i] + column[i]
                T.copy(scores, weights)

                T.copy(weights, weights_l1)
                T.copy(V[head, step * tile : (step + 1) * tile, :], v)
                T.gemm_v0(weights_l1, v, part_l0c, init=True)
                T.copy(part_l0c, part)
                for i, j in T.Parallel(tile, depth):
                    total[i, j] = total[i, j] * decay[i] + part[i, j]

            for i, j in T.Parallel(tile, depth):
                total[i, j] = total[i, j] / mass[i]
            T.copy(total, result)
            T.copy(result, Out[head, row : row + tile, :])

    return main


if __name__ == "__main__":
    heads, length, depth = 4, 256, 128
    q, k, v = (torch.randn(heads, length, depth).half().npu() for _ in range(3))
    expected = torch.nn.functional.scaled_dot_product_attention(q, k, v)
    torch.testing.assert_close(flash_attention(heads, length, depth)(q, k, v), expected, rtol=1e-2, atol=1e-2)
    print("flash attention: the kernel matches torch")
