"""RMSNorm and then RoPE, captured once as a graph and replayed on new inputs.

A graph remembers addresses, not values: put each new input into the tensor that was captured.
"""

import tilelang
import tilelang.language as T
import torch

SYNCED = {tilelang.PassConfigKey.TL_ASCEND_AUTO_SYNC: True}
ROWS = 16  # for each Vector core
EPSILON = 1e-6


@tilelang.jit(out_idx=[-1], pass_configs=SYNCED)
def rmsnorm(tokens, width):
    matrix = T.Tensor((tokens, width), "float32")

    @T.prim_func
    def main(X: matrix, Weight: T.Tensor((width,), "float32"), Y: matrix):
        with T.Kernel(T.ceildiv(tokens, 2 * ROWS), is_npu=True) as (cid, vid), T.Scope("V"):
            x = T.alloc_ub((ROWS, width), "float32")
            squares = T.alloc_ub((ROWS, width), "float32")
            weight = T.alloc_ub((width,), "float32")
            scale = T.alloc_ub((ROWS,), "float32")
            T.copy(X[(cid * 2 + vid) * ROWS, 0], x)
            T.copy(Weight, weight)
            T.tile.mul(squares, x, x)
            T.reduce_sum(squares, scale, dim=-1)
            T.tile.mul(scale, scale, 1 / width)
            T.tile.add(scale, scale, EPSILON)
            T.tile.rsqrt(scale, scale)
            for i, j in T.Parallel(ROWS, width):
                x[i, j] = x[i, j] * scale[i] * weight[j]
            T.copy(x, Y[(cid * 2 + vid) * ROWS, 0])

    return main


@tilelang.jit(out_idx=[-1], pass_configs=SYNCED)
def rope(tokens, width):
    """Turns each pair of elements, j and j + width / 2, by its token's angle."""
    half = width // 2
    matrix, table = T.Tensor((tokens, width), "float32"), T.Tensor((tokens, half), "float32")

    @T.prim_func
    def main(X: matrix, Cos: table, Sin: table, Y: matrix):
        with T.Kernel(T.ceildiv(tokens, 2 * ROWS), is_npu=True) as (cid, vid), T.Scope("V"):
            row = (cid * 2 + vid) * ROWS
            left = T.alloc_ub((ROWS, half), "float32")
            right = T.alloc_ub((ROWS, half), "float32")
            cos = T.alloc_ub((ROWS, half), "float32")
            sin = T.alloc_ub((ROWS, half), "float32")
            turned = T.alloc_ub((ROWS, half), "float32")
            T.copy(X[row, 0], left)
            T.copy(X[row, half], right)
            T.copy(Cos[row, 0], cos)
            T.copy(Sin[row, 0], sin)
            for i, j in T.Parallel(ROWS, half):
                turned[i, j] = left[i, j] * cos[i, j] - right[i, j] * sin[i, j]
            T.copy(turned, Y[row, 0])
            for i, j in T.Parallel(ROWS, half):
                turned[i, j] = right[i, j] * cos[i, j] + left[i, j] * sin[i, j]
            T.copy(turned, Y[row, half])

    return main


def reference(x, weight, cos, sin):
    left, right = (x * torch.rsqrt(x.square().mean(-1, keepdim=True) + EPSILON) * weight).chunk(2, -1)
    return torch.cat([left * cos - right * sin, right * cos + left * sin], -1)


if __name__ == "__main__":
    tokens, width = 128, 128
    angles = torch.outer(torch.arange(tokens), 10000.0 ** (-torch.arange(0, width, 2) / width)).npu()
    cos, sin, weight = angles.cos(), angles.sin(), torch.randn(width).npu()
    normalise, rotate = rmsnorm(tokens, width), rope(tokens, width)  # compile before the capture

    x = torch.empty(tokens, width).npu()
    graph = torch.npu.NPUGraph()
    with torch.npu.graph(graph):
        y = rotate(normalise(x, weight), cos, sin)  # recorded, not run

    for _ in range(3):
        x.copy_(torch.randn(tokens, width))
        graph.replay()
        torch.testing.assert_close(y, reference(x, weight, cos, sin), rtol=1e-4, atol=1e-4)
    print("graph: each of three replays matches torch")
