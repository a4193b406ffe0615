"""The timed kernels in the mainline dialect. They are ordinary ones, as a user would write them."""

import tilelang
import tilelang.ascend.language as T
from tilelang.ascend.language import simd as S

CORES = 64
LANES = 64  # of float32, in a register
jit = tilelang.jit(out_idx=[-1])


@T.macro
def simt_softmax(y, x):
    rows, cols = x.shape
    with T.SimtVF(threads=1024):
        values = T.alloc_fragment((rows, cols), "float32")
        peak, total = T.alloc_fragment((rows,), "float32"), T.alloc_fragment((rows,), "float32")
        T.copy(x, values)
        T.reduce_max(values, peak, dim=1)
        for r, c in T.Parallel(rows, cols):
            values[r, c] = T.exp(values[r, c] - peak[r])
        T.reduce_sum(values, total, dim=1)
        for r, c in T.Parallel(rows, cols):
            y[r, c] = values[r, c] / total[r]


@T.macro
def simt_rmsnorm(y, x):
    rows, cols = x.shape
    with T.SimtVF(threads=1024):
        squares, total = T.alloc_fragment((rows, cols), "float32"), T.alloc_fragment((rows,), "float32")
        for r, c in T.Parallel(rows, cols):
            squares[r, c] = x[r, c] * x[r, c]
        T.reduce_sum(squares, total, dim=1)
        for r, c in T.Parallel(rows, cols):
            y[r, c] = x[r, c] * T.rsqrt(total[r] / cols + 1e-6)


@T.macro
def simt_gelu(y, x):
    with T.SimtVF(threads=1024):
        for r, c in T.Parallel(*x.shape):
            v = x[r, c]
            y[r, c] = 0.5 * v * (1 + T.tanh(0.79788456 * (v + 0.044715 * v * v * v)))


@T.macro
def simt_layernorm(y, x):
    """A warp to a row, each thread striding along it."""
    rows, cols = x.shape
    with T.SimtVF(threads=32 * rows):
        r, lane = T.get_thread_binding() // 32, T.get_thread_binding() % 32
        total, squares = T.alloc_var("float32", 0.0), T.alloc_var("float32", 0.0)
        for i in T.serial(cols // 32):
            v = x[r, i * 32 + lane]
            total += v
            squares += v * v
        mean = T.warp_reduce_sum(total) / cols
        scale = T.rsqrt(T.warp_reduce_sum(squares) / cols - mean * mean + 1e-6)
        for i in T.serial(cols // 32):
            y[r, i * 32 + lane] = (x[r, i * 32 + lane] - mean) * scale


@T.macro
def simt_rope(y, x):
    """Turns each pair of neighbours by one angle."""
    rows, cols = x.shape
    with T.SimtVF(threads=1024):
        for r, c in T.Parallel(rows, cols // 2):
            even, odd = x[r, 2 * c], x[r, 2 * c + 1]
            y[r, 2 * c] = even * 0.8 - odd * 0.6
            y[r, 2 * c + 1] = even * 0.6 + odd * 0.8


@T.macro
def simd_softmax(y, x):
    rows, cols = x.shape
    with T.SimdVF():
        peak, total = S.alloc_var("float32"), S.alloc_var("float32")
        for r in T.serial(rows):
            peak = S.vdup(-1e30, "float32")
            total = S.vdup(0.0, "float32")
            for c in T.serial(0, cols, LANES):
                peak = S.vmax(peak, S.vld(x[r, c]))
            shift = S.vdupv(S.vcmax(peak))
            for c in T.serial(0, cols, LANES):
                weight = S.vexpdif(S.vld(x[r, c]), shift)
                total = S.vadd(total, weight)
                S.vsts(y[r, c], weight)
            mass = S.vdupv(S.vcadd(total))
            S.mem_bar("VST_VLD")
            for c in T.serial(0, cols, LANES):
                S.vsts(y[r, c], S.vdiv(S.vld(y[r, c]), mass))


@T.macro
def simd_rmsnorm(y, x):
    rows, cols = x.shape
    with T.SimdVF():
        total = S.alloc_var("float32")
        for r in T.serial(rows):
            total = S.vdup(0.0, "float32")
            for c in T.serial(0, cols, LANES):
                v = S.vld(x[r, c])
                total = S.vadd(total, S.vmul(v, v))
            root = S.vdupv(S.vsqrt(S.vadds(S.vmuls(S.vcadd(total), 1 / cols), 1e-6)))
            for c in T.serial(0, cols, LANES):
                S.vsts(y[r, c], S.vdiv(S.vld(x[r, c]), root))


@T.macro
def simd_gelu(y, x):
    """The tanh form, as x / (1 + exp(-2 * sqrt(2 / pi) * (x + 0.044715 * x^3)))."""
    rows, cols = x.shape
    with T.SimdVF():
        for r in T.serial(rows):
            for c in T.serial(0, cols, LANES):
                v = S.vld(x[r, c])
                slope = S.vadds(S.vmuls(S.vmul(v, v), -0.044715 * 1.5957691), -1.5957691)
                S.vsts(y[r, c], S.vdiv(v, S.vadds(S.vexp(S.vmul(slope, v)), 1.0)))


@jit
def by_rows(compute, rows, cols, tile_rows=2):
    """Applies one of the macros above to whole rows."""

    @T.prim_func
    def main(X: T.Tensor((rows, cols), "float32"), Y: T.Tensor((rows, cols), "float32")):
        with T.Kernel(CORES) as core:
            x = T.alloc_shared((tile_rows, cols), "float32")
            y = T.alloc_shared((tile_rows, cols), "float32")
            for wave in T.Pipelined(rows // (CORES * tile_rows), num_stages=2):
                T.copy(X[(wave * CORES + core) * tile_rows, 0], x)
                compute(y, x)
                T.copy(y, Y[(wave * CORES + core) * tile_rows, 0])

    return main


@jit
def transpose(rows, cols, side=64):
    @T.prim_func
    def main(X: T.Tensor((rows, cols), "float16"), Y: T.Tensor((cols, rows), "float16")):
        with T.Kernel(CORES) as core:
            x, y = T.alloc_shared((side, side), "float16"), T.alloc_shared((side, side), "float16")
            for row, col in T.Persistent([rows // side, cols // side], CORES, core):
                T.copy(X[row * side, col * side], x)
                with T.SimtVF(threads=1024):
                    for r, c in T.Parallel(side, side):
                        y[r, c] = x[c, r]
                T.copy(y, Y[col * side, row * side])

    return main


@jit
def quantise(rows, group=2 * LANES, tile=64):
    """Scales each row of `group` values to the range of float8."""

    @T.prim_func
    def main(X: T.Tensor((rows, group), "float32"), Y: T.Tensor((rows, group), "float8_e4m3fn")):
        with T.Kernel(CORES) as core:
            x, y = T.alloc_shared((tile, group), "float32"), T.alloc_shared((tile, group), "float8_e4m3fn")
            for wave in T.Pipelined(rows // (CORES * tile), num_stages=2):
                T.copy(X[(wave * CORES + core) * tile, 0], x)
                with T.SimdVF():
                    for r in T.serial(tile):
                        halves = [S.vld(x[r, 0]), S.vld(x[r, LANES])]
                        peak = S.vdupv(S.vcmax(S.vmax(S.vabs(halves[0]), S.vabs(halves[1]))))
                        for i, half in enumerate(halves):
                            narrow = S.vcvt(S.vmuls(S.vdiv(half, peak), 448.0), "float8_e4m3fn")
                            S.vsts(y[r, i * LANES], narrow, dist="PK4_B32")
                T.copy(y, Y[(wave * CORES + core) * tile, 0])

    return main


@jit
def gemm(m, n, k, dtype="bfloat16", tile=256, tile_k=128):
    """A @ B.T, which is the form that the 950 multiplies from L1."""

    @T.prim_func
    def main(A: T.Tensor((m, k), dtype), B: T.Tensor((n, k), dtype), C: T.Tensor((m, n), dtype)):
        with T.Kernel(CORES // 2) as core:
            a, b = T.alloc_l1((tile, tile_k), dtype), T.alloc_l1((tile, tile_k), dtype)
            c = T.alloc_l0c((tile, tile), "float32")
            for row, col in T.Persistent([T.ceildiv(m, tile), T.ceildiv(n, tile)], CORES // 2, core):
                for step in T.Pipelined(T.ceildiv(k, tile_k), num_stages=2):
                    T.copy(A[row * tile, step * tile_k], a)
                    T.copy(B[col * tile, step * tile_k], b)
                    T.gemm(a, b, c, transpose_B=True, clear_accum=step == 0)
                T.copy(c, C[row * tile, col * tile])

    return main


@jit
def attention(heads, length, depth=2 * LANES):
    """Flash attention in square tiles, with the softmax in registers."""
    tile, half = depth, depth // 2
    tiles = length // tile
    operand = T.Tensor((heads, length, depth), "float16")

    @T.macro
    def weigh(scores, weights, peak, decay, mass):
        with T.SimdVF():
            for r in T.serial(half):
                parts = [S.vmuls(S.vld(scores[r, c]), depth**-0.5) for c in (0, LANES)]
                old = S.vld(peak[r], "BRC_B32")
                new = S.vmax(old, S.vdupv(S.vcmax(S.vmax(*parts))))
                parts = [S.vexpdif(part, new) for part in parts]
                fade = S.vexpdif(old, new)
                total = S.vadd(S.vmul(S.vld(mass[r], "BRC_B32"), fade), S.vcadd(S.vadd(*parts)))
                for target, value in ((peak, new), (decay, fade), (mass, total)):
                    S.vsts(target[r], value, dist="ONEPT_B32")
                for i, part in enumerate(parts):
                    S.vsts(weights[r, i * LANES], S.vcvt(part, "float16"), dist="PK_B32")

    @T.macro
    def accumulate(total, part, decay):
        with T.SimdVF():
            for r in T.serial(half):
                fade = S.vld(decay[r], "BRC_B32")
                for c in T.serial(0, depth, LANES):
                    S.vsts(total[r, c], S.vadd(S.vmul(S.vld(total[r, c]), fade), S.vld(part[r, c])))

    @T.prim_func
    def main(Q: operand, K: operand, V: operand, Out: operand):
        with T.Kernel(heads * tiles) as block:
            head, first = block // tiles, block % tiles * tile
            q, k, v, p = [T.alloc_l1((tile, depth), "float16") for _ in range(4)]
            qk, pv = [T.alloc_l0c((tile, tile), "float32") for _ in range(2)]
            scores, part, total = [T.alloc_shared((half, tile), "float32") for _ in range(3)]
            weights, result = [T.alloc_shared((half, tile), "float16") for _ in range(2)]
            peak, decay, mass = [T.alloc_shared((half,), "float32") for _ in range(3)]
            T.copy(Q[head, first, 0], q)
            with T.SimdVF():
                T.fill(total, 0.0)
                T.fill(mass, 0.0)
                T.fill(peak, -1e30)
            for j in T.Pipelined(tiles, num_stages=2):
                T.copy(K[head, j * tile, 0], k)
                T.gemm(q, k, qk, transpose_B=True, clear_accum=True)
                T.dual_copy(qk, scores)
                weigh(scores, weights, peak, decay, mass)
                T.dual_copy(weights, p)
                T.copy(V[head, j * tile : (j + 1) * tile, :], v, transpose=True)
                T.gemm(p, v, pv, transpose_B=True, clear_accum=True)
                T.dual_copy(pv, part)
                accumulate(total, part, decay)
            with T.SimtVF(threads=1024):
                for r, c in T.Parallel(half, depth):
                    result[r, c] = total[r, c] / mass[r]
            T.dual_copy(result, Out[head, first : first + tile, :])

    return main
