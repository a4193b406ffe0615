"""Kernels that give the chip the same work as published ones whose source cannot be run here.

They are only ever timed, with values off.
"""

import tilelang
import tilelang.language as T

HALF = "float16"
SYNCED = {tilelang.PassConfigKey.TL_ASCEND_AUTO_SYNC: True}


@T.macro
def hand_over(source, target, slot=0):
    T.set_flag(source, target, slot)
    T.wait_flag(source, target, slot)


@T.macro
def gelu(y, x):
    """x / (1 + exp(a * (x + b * x^3)))"""
    T.tile.mul(y, x, x)
    T.tile.mul(y, y, x)
    T.tile.mul(y, y, 0.044715)
    T.tile.add(y, y, x)
    T.tile.mul(y, y, -1.595769)
    T.tile.exp(y, y)
    T.tile.add(y, y, 1.0)
    T.tile.div(y, x, y)


@tilelang.jit
def add(cores, tile, stages=1, by_scalars=False, n=8192 * 8192):
    tiles = -(-n // tile)
    share = -(-tiles // cores)

    @T.prim_func
    def main(X: T.Tensor((n,), HALF), Y: T.Tensor((n,), HALF), Z: T.Tensor((n,), HALF)):
        with T.Kernel(-(-cores // 2), is_npu=True) as (cid, vid), T.Scope("V"):
            x = T.alloc_ub((stages, tile), HALF)
            y = T.alloc_ub((stages, tile), HALF)
            z = T.alloc_ub((stages, tile), HALF)
            first = (cid * 2 + vid) * share
            for step in T.serial(T.min(share, tiles - first)):
                at, slot = T.min((first + step) * tile, n - tile), step % stages
                if step >= stages:
                    T.wait_flag("v", "mte2", slot)
                T.copy(X[at], x[slot, :])
                T.copy(Y[at], y[slot, :])
                hand_over("mte2", "v", slot)
                if step >= stages:
                    T.wait_flag("mte3", "v", slot)
                if by_scalars:
                    for i in T.serial(tile):
                        z[slot, i] = x[slot, i] + y[slot, i]
                else:
                    T.tile.add(z[slot, :], x[slot, :], y[slot, :])
                T.set_flag("v", "mte2", slot)
                hand_over("v", "mte3", slot)
                T.copy(z[slot, :], Z[at])
                T.set_flag("mte3", "v", slot)

    return main


@tilelang.jit
def stream(groups, tile, dtype, step, n=8192):
    """Passes a matrix through UB, double buffered, and stores each tile in one piece."""
    height, width = tile
    tiles = -(-n // height) * (n // width)

    @T.prim_func
    def main(X: T.Tensor((n, n), dtype), Y: T.Tensor((tiles * height, width), dtype)):
        with T.Kernel(groups, is_npu=True) as (cid, vid), T.Scope("V"):
            x, y = (T.alloc_ub((2, *tile), dtype) for _ in range(2))
            for turn in T.serial(T.ceildiv(tiles - cid * 2 - vid, 2 * groups)):
                at, slot = (turn * groups + cid) * 2 + vid, turn % 2
                if turn >= 2:
                    T.wait_flag("v", "mte2", slot)
                    T.wait_flag("mte3", "v", slot)
                row = T.min(at // (n // width) * height, n - height)
                T.copy(X[row, at % (n // width) * width], x[slot, :, :])
                hand_over("mte2", "v", slot)
                step(y[slot, :, :], x[slot, :, :])
                T.set_flag("v", "mte2", slot)
                hand_over("v", "mte3", slot)
                T.copy(y[slot, :, :], Y[at * height, 0])
                T.set_flag("mte3", "v", slot)

    return main


@T.macro
def move(y, x):
    T.copy(x, y)


@tilelang.jit
def read(into, groups, tile, cols=12288, passes=1, slices=1, rows=12288):
    """Each core reads its rows of a matrix, one slice of the columns after another, `passes` times each."""
    height, width = tile
    per_group = 2 if into == "ub" else 1
    share, across = rows // (groups * per_group), -(-cols // (slices * width))
    allocate = T.alloc_ub if into == "ub" else T.alloc_L1

    @T.prim_func
    def main(X: T.Tensor((rows, cols), HALF)):
        with T.Kernel(groups, is_npu=True) as (cid, vid), T.Scope("V" if into == "ub" else "C"):
            x = allocate(tile, HALF)
            core = cid * 2 + vid if into == "ub" else cid
            for part, _, i, j in T.grid(slices, passes, share // height, across):
                T.copy(X[core * share + i * height, T.min((part * across + j) * width, cols - width)], x)

    return main


@tilelang.jit
def matmul(n, cores, single, base, steps, out=HALF, given=HALF, then_gelu=False):
    """A times the transpose of B. Cores take `single` blocks in turn, and load `steps` of K at once."""
    height, width, depth = base
    down, across = -(-n // single[0]), -(-n // single[1])
    chunk = depth * steps
    tiles = down * across // cores, single[1] // width, single[0] // height

    def corner(cid, turn, j, i):
        block = turn * cores + cid
        return block // across * single[0] + i * height, block % across * single[1] + j * width

    @T.macro
    def multiply(A, B, C, cid):
        a1 = T.alloc_L1((2, height, chunk), given)
        b1 = T.alloc_L1((2, width, chunk), given)
        a0 = T.alloc_L0A((2, height, depth), given)
        b0 = T.alloc_L0B((2, depth, width), given)
        c = T.alloc_L0C((height, width), "float32")
        for slot in T.serial(2):
            T.set_flag("mte1", "mte2", slot)
            T.set_flag("m", "mte1", slot)
        T.set_flag("fix", "m", 0)
        for turn, j, i in T.grid(*tiles):
            row, col = corner(cid, turn, j, i)
            if col < n:
                T.wait_flag("fix", "m", 0)
                for k in T.serial(n // chunk):
                    T.wait_flag("mte1", "mte2", k % 2)
                    T.copy(A[row, k * chunk], a1[k % 2, :, :])
                    T.copy(B[col, k * chunk], b1[k % 2, :, :])
                    hand_over("mte2", "mte1", k % 2)
                    for step in T.serial(steps):
                        slot = (k * steps + step) % 2
                        T.wait_flag("m", "mte1", slot)
                        T.copy(a1[k % 2, 0, step * depth], a0[slot, :, :])
                        T.copy(b1[k % 2, 0, step * depth], b0[slot, :, :], transpose=True)
                        hand_over("mte1", "m", slot)
                        T.mma(a0[slot, :, :], b0[slot, :, :], c, init=k + step == 0)
                        T.set_flag("m", "mte1", slot)
                    T.set_flag("mte1", "mte2", k % 2)
                hand_over("m", "fix")
                T.copy(c, C[row, col])
                T.set_flag("fix", "m", 0)
                if then_gelu:
                    T.set_cross_flag("FIX", 0)

    @T.macro
    def activate(C, cid, vid, rows=32):
        x, y = (T.alloc_ub((rows, width), out) for _ in range(2))
        for turn, j, i in T.grid(*tiles):
            row, col = corner(cid, turn, j, i)
            if col < n:
                T.wait_cross_flag(0)
                for part in T.serial(height // (2 * rows)):
                    T.copy(C[row + (2 * part + vid) * rows, col], x)
                    hand_over("mte2", "v")
                    gelu(y, x)
                    hand_over("v", "mte3")
                    T.copy(y, C[row + (2 * part + vid) * rows, col])
                    hand_over("mte3", "mte2")

    @T.prim_func
    def main(A: T.Tensor((n, n), given), B: T.Tensor((n, n), given), C: T.Tensor((n, n), out)):
        with T.Kernel(cores, is_npu=True) as (cid, vid):
            if then_gelu:
                with T.Scope("V"):
                    activate(C, cid, vid)
            with T.Scope("C"):
                multiply(A, B, C, cid)

    return main


@tilelang.jit(pass_configs=SYNCED)
def rope(tokens, heads, depth):
    """Rotates the halves of each head in place. A Vector core takes some heads of one token at a time."""
    rows, total = min(32, heads, 4096 // depth), tokens * heads
    chunks, half = -(-total // (2 * rows)), depth // 2
    blocks = min(chunks, 48)
    share = -(-chunks // blocks)

    @T.prim_func
    def main(X: T.Tensor((total, depth), HALF), Angles: T.Tensor((2, tokens, depth), HALF)):
        with T.Kernel(blocks, is_npu=True) as (cid, vid), T.Scope("V"):
            narrow = T.alloc_ub((rows, depth), HALF)
            x, swapped, sines, cosines = (T.alloc_ub((rows, depth), "float32") for _ in range(4))
            narrow_sin, narrow_cos = (T.alloc_ub((1, depth), HALF) for _ in range(2))
            sin, cos, signs = (T.alloc_ub((1, depth), "float32") for _ in range(3))
            T.tile.fill(signs, -1.0)
            for i in T.serial(half):
                signs[0, half + i] = 1.0
            for chunk in T.serial(share):
                if cid * share + chunk < chunks:
                    row = ((cid * share + chunk) * 2 + vid) * rows
                    if row + rows <= total:
                        T.copy(X[row, 0], narrow)
                    else:  # a tile that the tensor does not fill goes row by row
                        for i in T.serial(rows):
                            if row + i < total:
                                T.copy(X[row + i, :], narrow[i, :])
                    T.copy(narrow, x)
                    T.copy(Angles[0, row // heads % tokens, 0], narrow_sin)
                    T.copy(narrow_sin, sin)
                    T.copy(Angles[1, row // heads % tokens, 0], narrow_cos)
                    T.copy(narrow_cos, cos)
                    T.tile.mul(sin, sin, signs)
                    T.tile.broadcast(sines, sin)
                    T.tile.broadcast(cosines, cos)
                    for i in T.serial(rows):
                        T.copy(x[i, half:], swapped[i, :half])
                        T.copy(x[i, :half], swapped[i, half:])
                    T.tile.mul(x, x, cosines)
                    T.tile.mul(swapped, swapped, sines)
                    T.tile.add(x, x, swapped)
                    T.copy(x, narrow)
                    if row + rows <= total:
                        T.copy(narrow, X[row, 0])
                    else:
                        for i in T.serial(rows):
                            if row + i < total:
                                T.copy(narrow[i, :], X[row + i, :])

    return main


@tilelang.jit
def situ_glu(m, dtype, block=(512, 256), rows=16, n=9216):
    """tanh(gate) * sigmoid(gate) * up, double buffered. tanh comes from a sigmoid, except near 0."""
    height, width = block
    tile, widens = (rows, width), dtype != "float32"

    @T.prim_func
    def main(X: T.Tensor((m, 2 * n), dtype), Y: T.Tensor((m, n), dtype)):
        with T.Kernel(m // height * (n // width), is_npu=True) as (cid, vid), T.Scope("V"):
            gates, ups, results = (T.alloc_ub((2, *tile), dtype) for _ in range(3))
            tanh, sigmoid, near = (T.alloc_ub(tile, "float32") for _ in range(3))
            wide_gate, wide_up = (T.alloc_ub(tile, "float32") for _ in range(2))
            bits = T.alloc_ub((rows, width // 8), "uint8")
            top, col = cid // (n // width) * height + vid * rows, cid % (n // width) * width
            for step in T.serial(height // (2 * rows)):
                row, slot = top + step * 2 * rows, step % 2
                if step >= 2:
                    T.wait_flag("mte3", "mte2", slot)
                T.copy(X[row, col], gates[slot, :, :])
                T.copy(X[row, n + col], ups[slot, :, :])
                hand_over("mte2", "v", slot)
                gate, up = (wide_gate, wide_up) if widens else (gates[slot, :, :], ups[slot, :, :])
                if widens:
                    T.copy(gates[slot, :, :], gate)
                    T.copy(ups[slot, :, :], up)
                T.tile.mul(tanh, gate, 2.0)
                T.tile.sigmoid(tanh, tanh)
                T.tile.mul(tanh, tanh, 2.0)
                T.tile.sub(tanh, tanh, 1.0)
                T.tile.abs(near, gate)
                T.tile.compare(bits, near, 1e-3, "LT")
                T.tile.mul(near, gate, 1.0)
                T.tile.select(tanh, bits, near, tanh, "VSEL_TENSOR_TENSOR_MODE")
                T.tile.sigmoid(sigmoid, gate)
                T.tile.mul(tanh, tanh, sigmoid)
                T.tile.mul(near if widens else results[slot, :, :], tanh, up)
                if widens:
                    T.copy(near, results[slot, :, :])
                hand_over("v", "mte3", slot)
                T.copy(results[slot, :, :], Y[row, col])
                T.set_flag("mte3", "mte2", slot)

    return main
