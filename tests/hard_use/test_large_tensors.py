"""Sizes and offsets past 2^31. Only a few pages of each tensor are ever touched."""

import jumar
import pytest
import tilelang
import tilelang.ascend.language as M
import tilelang.language as T
import torch
from host_kernels import synced

BLOCKS, GAP, TILE = 5, 2**29 + 2**20, 64
COUNT = BLOCKS * GAP
ENDS = [(block + 1) * GAP - TILE for block in range(BLOCKS)]
sizes = pytest.mark.parametrize("is_dynamic", [False, True], ids=["static", "dynamic"])


@pytest.fixture
def x():
    """The last tile of each block's share holds that block's number, from 1."""
    tensor = torch.empty(COUNT, dtype=torch.float16, device="npu")
    for block, end in enumerate(ENDS):
        tensor[end : end + TILE] = block + 1
    with jumar.collect() as findings:
        yield tensor
    assert not findings


def tiles_of(tensor):
    return [set(tensor.view(-1)[end : end + TILE].tolist()) for end in ENDS]


DOUBLED = [{2.0 * (block + 1)} for block in range(BLOCKS)]


@sizes
def test_the_adapter_copies_to_and_from_far_offsets(x, is_dynamic):
    n = T.symbolic("n") if is_dynamic else COUNT

    @T.prim_func
    def main(X: T.Tensor((n,), "float16"), Y: T.Tensor((n,), "float16")):
        with T.Kernel(BLOCKS, threads=1, is_npu=True) as cid, T.Scope("V"):
            tile = T.alloc_ub((TILE,), "float16")
            start = (cid + 1) * (n // BLOCKS) - TILE
            T.copy(X[start], tile)
            T.tile.mul(tile, tile, 2.0)
            T.copy(tile, Y[start])

    kernel = synced(main, out_idx=-1)
    assert tiles_of(kernel(x)) == DOUBLED
    if is_dynamic:
        assert kernel(x[-5 * TILE :].clone())[-1] == 2 * BLOCKS


@sizes
@pytest.mark.parametrize("style", ["copy", "threads"])
def test_mainline_reaches_far_offsets(x, is_dynamic, style):
    n = M.dynamic("n") if is_dynamic else COUNT

    @M.prim_func
    def main(X: M.Tensor((n,), "float16"), Y: M.Tensor((n,), "float16")):
        with M.Kernel(M.ceildiv(n, GAP)) as block:
            tile = M.alloc_shared((TILE,), "float16")
            start = block * GAP + GAP - TILE
            M.copy(X[start : start + TILE], tile)
            with M.SimtVF(threads=32):
                for i in M.Parallel(TILE):
                    if style == "copy":
                        tile[i] = tile[i] * 2
                    elif start + i < n:
                        Y[start + i] = X[(start + TILE - 1 - i) % n] + tile[i]
            if style == "copy":
                M.copy(tile, Y[start : start + TILE])

    assert tiles_of(tilelang.compile(main, out_idx=-1)(x)) == DOUBLED


def test_a_product_of_small_sizes_gives_a_large_output(x):
    rows, cols = M.dynamic("rows, cols")

    @M.prim_func
    def main(X: M.Tensor((rows, cols), "float16"), Y: M.Tensor((rows * cols,), "float16")):
        with M.Kernel(rows) as row, M.SimtVF(threads=32):
            for i in M.Parallel(TILE):
                Y[row * cols + cols - TILE + i] = X[row, cols - TILE + i] * 2

    assert tiles_of(tilelang.compile(main, out_idx=-1)(x.view(BLOCKS, GAP))) == DOUBLED


def test_loaded_and_running_indices_are_exact_but_a_hash_still_wraps(x):
    @T.prim_func
    def main(
        X: T.Tensor((COUNT,), "float16"), R: T.Tensor((BLOCKS,), "int32"), H: T.Tensor((BLOCKS,), "int32")
    ):
        with T.Kernel(1, threads=1, is_npu=True), T.Scope("V"):
            at = T.alloc_var("int32", init=-TILE)
            for block in T.serial(BLOCKS):
                at = at + GAP
                for i in T.serial(TILE):
                    if R[block] * GAP - TILE + i < COUNT:
                        X[at + i] = X[R[block] * GAP - TILE + i] * 2
                H[block] = R[block] * GAP // 7

    rows = torch.arange(1, BLOCKS + 1, dtype=torch.int32)
    assert torch.equal(synced(main, out_idx=-1)(x, rows.npu()).cpu(), rows * GAP // 7)
    assert tiles_of(x) == DOUBLED


def test_the_cube_multiplies_a_tile_from_far_rows(x):
    rows, cols = COUNT // 16, 16

    @T.prim_func
    def main(X: T.Tensor((rows, cols), "float16"), C: T.Tensor((BLOCKS * 16, 16), "float32")):
        with T.Kernel(BLOCKS, is_npu=True) as (cid, _), T.Scope("C"):
            a, c = T.alloc_L1((16, 16), "float16"), T.alloc_L0C((16, 16), "float32")
            T.copy(X[(cid + 1) * (GAP // cols) - 16, 0], a)
            T.gemm_v0(a, a, c, transpose_B=True, init=True)
            T.copy(c, C[cid * 16, 0])

    corners = synced(main, out_idx=-1)(x.view(rows, cols))[15::16, 15]
    assert corners.tolist() == [16 * (block + 1) ** 2 for block in range(BLOCKS)]


def test_the_checker_tells_far_elements_apart(x):
    def stores(stride):
        @T.prim_func
        def main(X: T.Tensor((COUNT,), "float16")):
            with T.Kernel(2, threads=1, is_npu=True) as cid, T.Scope("V"):
                tile = T.alloc_ub((TILE,), "float16")
                T.tile.fill(tile, T.cast(cid, "float16"))
                T.copy(tile, X[2**31 - cid * stride])

        return jumar.check(synced(main), x)

    assert not stores(2**31)  # 2^32 bytes apart
    (race,) = stores(16)
    assert race.kind == "race"
    assert str(2**31) in race.render()
