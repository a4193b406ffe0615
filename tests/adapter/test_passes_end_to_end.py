"""Kernels that are awkward for the passes give what they plainly say, whatever the schedule."""

import jumar
import pytest
import tilelang
import tilelang.language as T
import torch

F32, F16 = "float32", "float16"
AUTOMATIC = {
    "tl.ascend_auto_sync": True,
    "tl.ascend_memory_planning": True,
    "tl.ascend_auto_cv_combine": True,
    "tl.ascend_auto_cross_core_sync": True,
}


def small(*shape, dtype=torch.float32, seed=0):
    """Whole numbers, so that every sum is exact."""
    return torch.randint(-2, 3, shape, generator=torch.Generator().manual_seed(seed)).to(dtype)


def assert_gives(function, args, expected):
    with jumar.collect() as found:
        kernel = tilelang.compile(function, out_idx=-1, pass_configs=AUTOMATIC)
        for schedule in ("program", "lazy"):
            with jumar.override(schedule=schedule, poison=True):
                result = kernel(*(arg.npu() if torch.is_tensor(arg) else arg for arg in args))
            assert torch.equal(result.cpu().float(), expected), schedule
    assert not [finding for finding in found if finding.severity == "error"]


def test_a_state_in_l1_is_updated_from_ub_round_a_loop():
    @T.prim_func
    def main(A: T.Tensor((32, 32), F16), W: T.Tensor((32, 32), F16), C: T.Tensor((32, 32), F16)):
        with T.Kernel(1, threads=2, is_npu=True):
            state, weights = T.alloc_L1((32, 32), F16), T.alloc_L1((32, 32), F16)
            product, tile = T.alloc_L0C((32, 32), F32), T.alloc_ub((32, 32), F16)
            T.copy(A, state)
            T.copy(W, weights)
            for _ in T.serial(3):
                T.gemm_v0(state, weights, product, init=True)
                T.copy(product, tile)
                T.tile.min(tile, tile, 1.0)
                T.tile.relu(tile, tile)
                T.copy(tile, state)
            T.copy(tile, C)

    a, w = small(32, 32), small(32, 32, seed=1)
    expected = a
    for _ in range(3):
        expected = (expected @ w).clamp(0, 1)
    assert_gives(main, [a.half(), w.half()], expected)


def test_two_copies_from_ub_fill_different_columns_of_l1():
    @T.prim_func
    def main(A: T.Tensor((32, 64), F16), W: T.Tensor((64, 32), F16), C: T.Tensor((32, 32), F32)):
        with T.Kernel(1, is_npu=True) as (_, vid):
            joined, weights = T.alloc_L1((32, 64), F16), T.alloc_L1((64, 32), F16)
            product, piece = T.alloc_L0C((32, 32), F32), T.alloc_ub((16, 32), F16)
            T.copy(W, weights)
            T.copy(A[vid * 16, 0], piece)
            T.copy(piece, joined[vid * 16 : vid * 16 + 16, 0:32])
            T.copy(A[vid * 16, 32], piece)
            T.copy(piece, joined[vid * 16 : vid * 16 + 16, 32:64])
            T.gemm_v0(joined, weights, product, init=True)
            T.copy(product, C)

    a, w = small(32, 64), small(64, 32, seed=1)
    assert_gives(main, [a.half(), w.half()], a @ w)


def test_rows_reach_l1_from_both_sides_of_a_branch():
    @T.prim_func
    def main(A: T.Tensor((32, 32), F16), Rows: T.Tensor((32,), "int32"), C: T.Tensor((32, 32), F32)):
        with T.Kernel(1, threads=2, is_npu=True):
            gathered, weights = T.alloc_L1((32, 32), F16), T.alloc_L1((32, 32), F16)
            product = T.alloc_L0C((32, 32), F32)
            row, rows = T.alloc_ub((32,), F16), T.alloc_ub((32,), "int32")
            T.copy(A, weights)
            T.copy(Rows, rows)
            for i in T.serial(32):
                if rows[i] >= 0:
                    T.copy(A[rows[i], :], row)
                    T.copy(row, gathered[i, :])
                else:
                    T.tile.fill(row, 1)
                    T.copy(row, gathered[i, :])
            T.gemm_v0(gathered, weights, product, init=True)
            T.copy(product, C)

    a, rows = small(32, 32), small(32, dtype=torch.int32)
    assert_gives(main, [a.half(), rows], torch.where(rows[:, None] >= 0, a[rows], 1) @ a)


def test_the_cube_core_waits_for_its_reader_in_a_loop_with_a_break():
    @T.prim_func
    def main(A: T.Tensor((4, 32, 32), F16), last: T.int32, C: T.Tensor((32, 32), F32)):
        with T.Kernel(1, threads=2, is_npu=True):
            matrix, product = T.alloc_L1((32, 32), F16), T.alloc_L0C((32, 32), F32)
            tile, total = T.alloc_ub((32, 32), F32), T.alloc_ub((32, 32), F32)
            T.tile.fill(total, 0)
            for i in T.serial(4):
                T.copy(A[i, :, :], matrix)
                T.gemm_v0(matrix, matrix, product, init=True)
                T.copy(product, tile)
                T.tile.add(total, total, tile)
                if i == last:
                    T.loop_break()
            T.copy(total, C)

    a = small(4, 32, 32)
    assert_gives(main, [a.half(), 2], (a @ a)[:3].sum(0))


def test_padding_filled_before_a_pipelined_loop_lasts():
    @T.prim_func
    def main(A: T.Tensor((4, 64), F32), n: T.int32, C: T.Tensor((64,), F32)):
        with T.Kernel(1, threads=1, is_npu=True):
            row, total = T.alloc_ub((64,), F32), T.alloc_ub((64,), F32)
            T.tile.fill(row, 1)
            T.tile.fill(total, 0)
            for i in T.Pipelined(4, num_stages=2):
                T.copy(A[i, 0:n], row[0:n])
                T.tile.add(total, total, row)
            T.copy(total, C)

    a = small(4, 64)
    assert_gives(main, [a, 24], torch.where(torch.arange(64) < 24, a, 1).sum(0))


@pytest.mark.parametrize("rows", [8, 32])
def test_two_cores_store_one_scalar_a_row(rows):
    @T.prim_func
    def main(A: T.Tensor((rows, 64), F32), C: T.Tensor((rows,), F32)):
        with T.Kernel(1, threads=2, is_npu=True):
            tile, sums = T.alloc_ub((rows, 64), F32), T.alloc_ub((rows,), F32)
            T.copy(A, tile)
            T.reduce_sum(tile, sums, dim=-1)
            for i in T.serial(rows):
                C[i] = sums[i]

    a = small(rows, 64)
    assert_gives(main, [a], a.sum(1))


def test_two_cores_do_not_share_a_buffer_of_one_block():
    @T.prim_func
    def main(A: T.Tensor((8,), F32), C: T.Tensor((8,), F32)):
        with T.Kernel(1, threads=2, is_npu=True):
            values, total = T.alloc_ub((8,), F32), T.alloc_var(F32)
            T.copy(A, values)
            for i in T.serial(8):
                total += values[i]
                values[i] = total
            T.copy(values, C)

    a = small(8)
    assert_gives(main, [a], a.cumsum(0))


def test_two_cores_read_back_shifted_rows():
    @T.prim_func
    def main(A: T.Tensor((8, 64), F32), C: T.Tensor((8, 64), F32)):
        with T.Kernel(1, threads=2, is_npu=True):
            tile, shifted = T.alloc_ub((8, 64), F32), T.alloc_ub((4, 64), F32)
            T.copy(A, tile)
            T.copy(tile, C)
            T.copy(C[3:7, :], shifted)
            T.copy(shifted, C[0:4, :])

    a = small(8, 64)
    assert_gives(main, [a], torch.cat([a[3:7], a[4:]]))


def test_two_cores_add_to_what_they_cleared():
    @T.prim_func
    def main(A: T.Tensor((8, 64), F32), C: T.Tensor((64,), F32)):
        with T.Kernel(1, threads=2, is_npu=True):
            tile, zeros = T.alloc_ub((8, 64), F32), T.alloc_ub((64,), F32)
            T.tile.fill(zeros, 0)
            T.copy(zeros, C)
            T.copy(A, tile)
            for i in T.serial(8):
                T.tile.atomic_add(C[0:64], tile[i, :])

    a = small(8, 64)
    assert_gives(main, [a], a.sum(0))


def test_a_scratch_element_passes_a_value_within_a_parallel_iteration():
    @T.prim_func
    def main(A: T.Tensor((8, 64), F32), C: T.Tensor((8, 64), F32)):
        with T.Kernel(1, threads=1, is_npu=True):
            tile, scratch = T.alloc_ub((8, 64), F32), T.alloc_ub((1,), F32)
            T.copy(A, tile)
            for i, j in T.Parallel(8, 64):
                scratch[0] = tile[i, j] * 2
                tile[i, j] = scratch[0] + 1
            T.copy(tile, C)

    a = small(8, 64)
    assert_gives(main, [a], a * 2 + 1)


@pytest.mark.parametrize("shape", [(8, 32), (256,)])
def test_a_stack_of_matrices_is_copied_to_and_from_fewer_dimensions(shape):
    @T.prim_func
    def main(A: T.Tensor((2, 5, 32), F32), C: T.Tensor((2, 4, 32), F32)):
        with T.Kernel(1, threads=1, is_npu=True):
            tile = T.alloc_ub(shape, F32)
            T.copy(A[:, 1:5, :], tile)
            T.copy(tile, C[0:2, :, :])

    a = small(2, 5, 32)
    assert_gives(main, [a], a[:, 1:])


def test_a_piece_from_ub_leaves_the_rest_of_its_l1_tile():
    @T.prim_func
    def main(A: T.Tensor((32, 64), F16), C: T.Tensor((32, 32), F32)):
        with T.Kernel(1, threads=2, is_npu=True):
            matrix, product = T.alloc_L1((32, 64), F16), T.alloc_L0C((32, 32), F32)
            ones = T.alloc_ub((32, 32), F16)
            T.copy(A, matrix)
            T.tile.fill(ones, 1)
            T.copy(ones, matrix[:, 0:32])
            T.gemm_v0(matrix, matrix, product, transpose_B=True, init=True)
            T.copy(product, C)

    a = small(32, 64)
    assert_gives(main, [a.half()], a[:, 32:] @ a[:, 32:].T + 32)


def test_two_cores_add_rows_at_repeated_indices():
    @T.prim_func
    def main(A: T.Tensor((32, 64), F32), Rows: T.Tensor((32,), "int32"), Sums: T.Tensor((3, 64), F32)):
        with T.Kernel(1, threads=2, is_npu=True):
            tile, rows, row = T.alloc_ub((32, 64), F32), T.alloc_ub((32,), "int32"), T.alloc_ub((64,), F32)
            T.copy(A, tile)
            T.copy(Rows, rows)
            for i in T.serial(32):
                T.copy(Sums[rows[i], :], row)
                T.tile.add(row, row, tile[i, :])
                T.copy(row, Sums[rows[i], :])

    a, rows, sums = small(32, 64), small(32, dtype=torch.int32).abs(), torch.zeros(3, 64).npu()
    with jumar.collect() as found:
        tilelang.compile(main, pass_configs=AUTOMATIC)(a.npu(), rows.npu(), sums)
    assert torch.equal(sums.cpu(), torch.zeros(3, 64).index_add(0, rows, a))
    assert not [finding for finding in found if finding.severity == "error"]
