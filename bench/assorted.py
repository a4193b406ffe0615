"""More ordinary kernels in the adapter dialect, so that speed is not known for a few shapes alone."""

import tilelang.language as T
from kernels import jit


@T.macro
def layernorm(y, x, column):
    T.reduce_sum(x, column, dim=-1)
    T.tile.mul(column, column, 1 / x.shape[1])
    T.tile.broadcast(y, column)
    T.tile.sub(x, x, y)
    T.tile.mul(y, x, x)
    T.reduce_sum(y, column, dim=-1)
    T.tile.mul(column, column, 1 / x.shape[1])
    T.tile.add(column, column, 1e-6)
    T.tile.rsqrt(column, column)
    for r in T.serial(x.shape[0]):
        T.tile.mul(y[r, :], x[r, :], column[r, 0])


@T.macro
def parallel_softmax(y, x, column):
    T.reduce_max(x, column, dim=-1)
    for r, c in T.Parallel(*x.shape):
        x[r, c] = x[r, c] - column[r, 0]
        x[r, c] = T.exp(x[r, c])
    T.reduce_sum(x, column, dim=-1)
    for r, c in T.Parallel(*x.shape):
        y[r, c] = x[r, c] / column[r, 0]


@jit
def tiled_add(rows, cols, dtype, tile_rows=64, tile_cols=128):
    """Tiles of a matrix, whose rows are short and far apart."""
    across = cols // tile_cols
    matrix = T.Tensor((rows, cols), dtype)

    @T.prim_func
    def main(A: matrix, B: matrix, C: matrix):
        with T.Kernel(rows // (2 * tile_rows) * across, is_npu=True) as (cid, vid), T.Scope("V"):
            row, col = (cid // across * 2 + vid) * tile_rows, cid % across * tile_cols
            a = T.alloc_ub((tile_rows, tile_cols), dtype)
            b = T.alloc_ub((tile_rows, tile_cols), dtype)
            T.copy(A[row, col], a)
            T.copy(B[row, col], b)
            T.tile.add(a, a, b)
            T.copy(a, C[row, col])

    return main


@jit
def rope(rows, cols, tile_rows=32):
    """Turns each pair of neighbours by one angle. A gather swaps them."""
    tile = (tile_rows, cols)

    @T.prim_func
    def main(X: T.Tensor((rows, cols), "float32"), Y: T.Tensor((rows, cols), "float32")):
        with T.Kernel(32, is_npu=True) as (cid, vid), T.Scope("V"):
            x = T.alloc_ub(tile, "float32")
            swapped = T.alloc_ub(tile, "float32")
            sines = T.alloc_ub(tile, "float32")
            offsets = T.alloc_ub(tile, "uint32")
            for r, c in T.Parallel(*tile):
                offsets[r, c] = 4 * ((r * cols + c) ^ 1)
                sines[r, c] = T.if_then_else(c % 2 == 0, -0.6, 0.6)
            for wave in T.serial(rows // (64 * tile_rows)):
                row = ((wave * 32 + cid) * 2 + vid) * tile_rows
                T.copy(X[row, 0], x)
                T.tile.gather(swapped, x, offsets, 0)
                T.tile.mul(swapped, swapped, sines)
                T.tile.axpy(swapped, x, 0.8)
                T.copy(swapped, Y[row, 0])

    return main


@jit
def quantise(rows, cols, tile_rows=64):
    """Scales each row to the range of int8."""
    tile = (tile_rows, cols)

    @T.prim_func
    def main(X: T.Tensor((rows, cols), "float32"), Y: T.Tensor((rows, cols), "int8")):
        with T.Kernel(rows // (2 * tile_rows), is_npu=True) as (cid, vid), T.Scope("V"):
            x = T.alloc_ub(tile, "float32")
            spread = T.alloc_ub(tile, "float32")
            peak = T.alloc_ub((tile_rows, 1), "float32")
            half = T.alloc_ub(tile, "float16")
            y = T.alloc_ub(tile, "int8")
            T.copy(X[(cid * 2 + vid) * tile_rows, 0], x)
            T.tile.abs(spread, x)
            T.reduce_max(spread, peak, dim=-1)
            T.tile.mul(peak, peak, 1 / 127)
            T.tile.broadcast(spread, peak)
            T.tile.div(x, x, spread)
            T.tile.cast(half, x, "CAST_NONE", tile_rows * cols)
            T.tile.cast(y, half, "CAST_RINT", tile_rows * cols)
            T.copy(y, Y[(cid * 2 + vid) * tile_rows, 0])

    return main


@jit
def transpose(rows, cols, side=64):
    across = cols // side

    @T.prim_func
    def main(X: T.Tensor((rows, cols), "float16"), Y: T.Tensor((cols, rows), "float16")):
        with T.Kernel(rows // (2 * side) * across, is_npu=True) as (cid, vid), T.Scope("V"):
            row, col = (cid // across * 2 + vid) * side, cid % across * side
            x = T.alloc_ub((side, side), "float16")
            y = T.alloc_ub((side, side), "float16")
            T.copy(X[row, col], x)
            T.tile.transpose(y, x)
            T.copy(y, Y[col, row])

    return main
