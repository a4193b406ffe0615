"""The kernels that are timed. They are ordinary ones, as a user would write them."""

import tilelang
import tilelang.ascend.language as M
import tilelang.language as T

SYNCED = {
    tilelang.PassConfigKey.TL_ASCEND_AUTO_SYNC: True,
    tilelang.PassConfigKey.TL_ASCEND_MEMORY_PLANNING: True,
}
jit = tilelang.jit(out_idx=[-1], pass_configs=SYNCED)


@tilelang.jit(out_idx=[-1])
def mainline_add(n, style, blocks=64, tile=8192):
    @M.prim_func
    def main(A: M.Tensor((n,), "float32"), B: M.Tensor((n,), "float32"), C: M.Tensor((n,), "float32")):
        with M.Kernel(blocks) as block:
            left = M.alloc_shared((tile,), "float32")
            right = M.alloc_shared((tile,), "float32")
            total = M.alloc_shared((tile,), "float32")
            M.annotate_buffer_versions({left: 2, right: 2, total: 2})
            for wave in M.Pipelined(n // (blocks * tile), num_stages=2):
                at = (wave * blocks + block) * tile
                M.copy(A[at : at + tile], left)
                M.copy(B[at : at + tile], right)
                if style == "simt":
                    with M.SimtVF(threads=2048):
                        for i in M.Parallel(tile):
                            total[i] = left[i] + right[i]
                else:
                    with M.SimdVF():
                        lanes = M.simd.pset(32)
                        for i in M.serial(tile // 64):
                            x, y = M.simd.vld(left[i * 64]), M.simd.vld(right[i * 64])
                            M.simd.vsts(total[i * 64], M.simd.vadd(x, y, lanes), lanes)
                M.copy(total, C[at : at + tile])

    return main


@jit
def add(n, blocks=64, tile=8192):
    @T.prim_func
    def main(A: T.Tensor((n,), "float32"), B: T.Tensor((n,), "float32"), C: T.Tensor((n,), "float32")):
        with T.Kernel(blocks, is_npu=True) as (cid, vid), T.Scope("V"):
            a = T.alloc_ub((tile,), "float32")
            b = T.alloc_ub((tile,), "float32")
            c = T.alloc_ub((tile,), "float32")
            for wave in T.serial(n // (blocks * 2 * tile)):
                at = ((wave * blocks + cid) * 2 + vid) * tile
                T.copy(A[at], a)
                T.copy(B[at], b)
                T.tile.add(c, a, b)
                T.copy(c, C[at])

    return main


@T.macro
def softmax(y, x, column):
    T.reduce_max(x, column, dim=-1)
    T.tile.broadcast(y, column)
    T.tile.sub(x, x, y)
    T.tile.exp(x, x)
    T.reduce_sum(x, column, dim=-1)
    T.tile.broadcast(y, column)
    T.tile.div(y, x, y)


@T.macro
def rmsnorm(y, x, column):
    T.tile.mul(y, x, x)
    T.reduce_sum(y, column, dim=-1)
    T.tile.mul(column, column, 1 / x.shape[1])
    T.tile.add(column, column, 1e-6)
    T.tile.rsqrt(column, column)
    T.tile.broadcast(y, column)
    T.tile.mul(y, x, y)


@T.macro
def gelu(y, x, column):
    """The tanh form, written as x * sigmoid(2 * sqrt(2 / pi) * (x + 0.044715 * x^3))."""
    T.tile.mul(y, x, x)
    T.tile.mul(y, y, 0.044715 * 1.5957691)
    T.tile.add(y, y, 1.5957691)
    T.tile.mul(y, y, x)
    T.tile.sigmoid(y, y)
    T.tile.mul(y, y, x)


@jit
def by_rows(compute, rows, cols, tile_rows=4):
    """Applies one of the macros above to whole rows."""

    @T.prim_func
    def main(X: T.Tensor((rows, cols), "float32"), Y: T.Tensor((rows, cols), "float32")):
        with T.Kernel(rows // (2 * tile_rows), is_npu=True) as (cid, vid), T.Scope("V"):
            x = T.alloc_ub((tile_rows, cols), "float32")
            y = T.alloc_ub((tile_rows, cols), "float32")
            column = T.alloc_ub((tile_rows, 1), "float32")
            T.copy(X[(cid * 2 + vid) * tile_rows, 0], x)
            compute(y, x, column)
            T.copy(y, Y[(cid * 2 + vid) * tile_rows, 0])

    return main


@jit
def gemm(m, n, k, dtype="float16", relu=False, tile_m=128, tile_n=256, tile_k=64):
    wide = "int32" if dtype == "int8" else "float32"
    result = "int32" if dtype == "int8" else dtype
    across = -(-n // tile_n)

    @T.prim_func
    def main(A: T.Tensor((m, k), dtype), B: T.Tensor((k, n), dtype), C: T.Tensor((m, n), result)):
        with T.Kernel(T.ceildiv(m, tile_m) * across, is_npu=True) as (cid, _), T.Scope("C"):
            row, col = cid // across * tile_m, cid % across * tile_n
            a = T.alloc_L1((tile_m, tile_k), dtype)
            b = T.alloc_L1((tile_k, tile_n), dtype)
            c = T.alloc_L0C((tile_m, tile_n), wide)
            for step in T.serial(T.ceildiv(k, tile_k)):
                T.copy(A[row, step * tile_k], a)
                T.copy(B[step * tile_k, col], b)
                T.gemm_v0(a, b, c, init=(step == 0))
            T.copy(c, C[row, col], enable_relu=relu)

    return main


@tilelang.jit(out_idx=[3], workspace_idx=[4, 5, 6], pass_configs=SYNCED)
def attention(heads, length, depth=128):
    """Flash attention in square tiles. The Cube and Vector cores trade tiles through global memory."""
    tile, half = depth, depth // 2
    tiles = length // tile
    operand = T.Tensor((heads, length, depth), "float16")
    scores_ready, weights_ready, part_ready = range(3)

    @T.macro
    def multiply(Q, K, V, Scores, Weights, Part, cid):
        q = T.alloc_L1((tile, depth), "float16")
        k = T.alloc_L1((tile, depth), "float16")
        v = T.alloc_L1((tile, depth), "float16")
        weights = T.alloc_L1((tile, tile), "float16")
        product = T.alloc_L0C((tile, tile), "float32")
        T.copy(Q[cid // tiles, cid % tiles * tile, 0], q)
        for j in T.serial(tiles):
            T.copy(K[cid // tiles, j * tile, 0], k)
            T.gemm_v0(q, k, product, transpose_B=True, init=True)
            T.copy(product, Scores[cid, 0, 0])
            T.set_cross_flag("FIX", scores_ready)
            T.copy(V[cid // tiles, j * tile, 0], v)
            T.wait_cross_flag(weights_ready)
            T.copy(Weights[cid, 0, 0], weights)
            T.gemm_v0(weights, v, product, init=True)
            T.copy(product, Part[cid, 0, 0])
            T.set_cross_flag("FIX", part_ready)

    @T.macro
    def normalise(Out, Scores, Weights, Part, cid, vid):
        x = T.alloc_ub((half, tile), "float32")
        spread = T.alloc_ub((half, tile), "float32")
        total = T.alloc_ub((half, depth), "float32")
        narrow = T.alloc_ub((half, tile), "float16")
        peak = T.alloc_ub((half, 1), "float32")
        decay = T.alloc_ub((half, 1), "float32")
        mass = T.alloc_ub((half, 1), "float32")
        column = T.alloc_ub((half, 1), "float32")
        T.tile.fill(total, 0.0)
        T.tile.fill(mass, 0.0)
        T.tile.fill(peak, -1e30)
        for _ in T.serial(tiles):
            T.wait_cross_flag(scores_ready)
            T.copy(Scores[cid, vid * half, 0], x)
            T.tile.mul(x, x, depth**-0.5)
            T.reduce_max(x, column, dim=-1)
            T.tile.max(column, column, peak)
            T.tile.sub(decay, peak, column)
            T.tile.exp(decay, decay)
            T.copy(column, peak)
            T.tile.broadcast(spread, peak)
            T.tile.sub(x, x, spread)
            T.tile.exp(x, x)
            T.reduce_sum(x, column, dim=-1)
            T.tile.mul(mass, mass, decay)
            T.tile.add(mass, mass, column)
            T.tile.cast(narrow, x, "CAST_RINT", half * tile)
            T.copy(narrow, Weights[cid, vid * half, 0])
            T.set_cross_flag("MTE3", weights_ready)
            T.tile.broadcast(spread, decay)
            T.tile.mul(total, total, spread)
            T.wait_cross_flag(part_ready)
            T.copy(Part[cid, vid * half, 0], x)
            T.tile.add(total, total, x)
        T.tile.broadcast(spread, mass)
        T.tile.div(total, total, spread)
        T.tile.cast(narrow, total, "CAST_RINT", half * depth)
        T.copy(narrow, Out[cid // tiles, cid % tiles * tile + vid * half, 0])

    @T.prim_func
    def main(
        Q: operand,
        K: operand,
        V: operand,
        Out: operand,
        Scores: T.Tensor((heads * tiles, tile, tile), "float32"),
        Weights: T.Tensor((heads * tiles, tile, tile), "float16"),
        Part: T.Tensor((heads * tiles, tile, depth), "float32"),
    ):
        with T.Kernel(heads * tiles, is_npu=True) as (cid, vid):
            with T.Scope("C"):
                multiply(Q, K, V, Scores, Weights, Part, cid)
            with T.Scope("V"):
                normalise(Out, Scores, Weights, Part, cid, vid)

    return main


@jit
def running_sum(rows, cols):
    """A scalar loop: every element takes two loads and a store on the scalar unit."""

    @T.prim_func
    def main(X: T.Tensor((rows, cols), "int32"), Y: T.Tensor((rows, cols), "int32")):
        with T.Kernel(rows // 2, is_npu=True) as (cid, vid), T.Scope("V"):
            row = T.alloc_ub((cols,), "int32")
            T.copy(X[cid * 2 + vid, :], row)
            for i in T.serial(1, cols):
                row[i] = row[i] + row[i - 1]
            T.copy(row, Y[cid * 2 + vid, :])

    return main


@jit
def count_up(steps, width=64):
    """One small instruction, many times over, on one core."""

    @T.prim_func
    def main(X: T.Tensor((width,), "float32"), Y: T.Tensor((width,), "float32")):
        with T.Kernel(1, threads=1, is_npu=True), T.Scope("V"):
            x = T.alloc_ub((width,), "float32")
            T.copy(X, x)
            for _ in T.serial(steps):
                T.tile.add(x, x, 1.0)
            T.copy(x, Y)

    return main
