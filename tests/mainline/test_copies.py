"""Every path of `T.copy`, its tails and padding, `T.dual_copy`, fills and atomic stores."""

import pytest
import tilelang
import tilelang.ascend.language as T
import torch
from mainline_harness import eighths, findings_of, like, run
from tilelang.layout import make_ascend_compact_nz_layout
from tracing import refused


def counting(*shape):
    return torch.arange(1.0, 1 + torch.Size(shape).numel()).reshape(shape)


def through_ub(source, tile_shape, load):
    """A tile of -1 after `load(tensor, tile)`."""

    @T.prim_func
    def main(A: like(source), Out: T.Tensor(tile_shape)):
        with T.Kernel(1):
            tile = T.alloc_shared(tile_shape, "float32")
            T.fill(tile, -1)
            T.evaluate(load(A, tile))
            T.copy(tile, Out)

    return run(main, source, torch.zeros(tile_shape))


S = slice
LOADS = {  # the tensor's shape, the tile's, the two slices, and where the values come from and go
    "tail": ((5, 12), (4, 8), (3, 8), (), (S(3, 5), S(8, 12)), (S(2), S(4))),
    "outside": ((5, 12), (4, 8), (7, 0), (), (S(0), S(0)), (S(0), S(0))),
    "middle axis": ((4, 3, 8), (4, 8), (S(None), 1, S(None)), (), (S(None), 1), ()),
    "middle axis outside": ((4, 3, 8), (4, 8), (S(None), 3, S(None)), (), (S(0), 0), (S(0),)),
    "column": ((4, 5), (8,), (S(None), 2), (S(4),), (S(None), 2), (S(4),)),
    "into a column": ((4, 1), (4, 8), (), (S(None), S(0, 1)), (), (S(None), S(1))),
    "three axes": ((3, 5, 12), (2, 4, 8), (2, 2, 6), (), (S(2, 3), S(2, 5), S(6, 12)), (S(1), S(3), S(6))),
    "short slice": ((6, 6), (4, 8), (S(1, 3), S(0, 5)), (), (S(1, 3), S(5)), (S(2), S(5))),
    "tile too small": ((9, 8), (4, 8), (S(0, 9), S(None)), (S(2, 11), S(None)), (S(2),), (S(2, 4),)),
}


@pytest.mark.parametrize("case", LOADS)
def test_a_load_moves_what_lies_inside_both_buffers(case):
    shape, tile_shape, source_key, tile_key, taken, filled = LOADS[case]
    source, expected = counting(*shape), torch.full(tile_shape, -1.0)
    expected[filled] = source[taken]

    def load(tensor, tile):
        return T.copy(tensor[source_key] if source_key else tensor, tile[tile_key] if tile_key else tile)

    assert torch.equal(through_ub(source, tile_shape, load), expected)


def test_a_flat_tensor_fills_a_matrix_up_to_its_end():
    tile = through_ub(counting(40), (4, 8), lambda tensor, tile: T.copy(tensor[20], tile))
    assert tile.flatten().tolist() == [*range(21, 41), *[-1] * 12]


def test_rows_are_padded_to_32_bytes_and_no_further():
    tile = through_ub(counting(2, 5), (2, 16), lambda tensor, tile: T.copy(tensor, tile[:, :5], pad_value=7))
    assert tile[1].tolist() == [6, 7, 8, 9, 10, 7, 7, 7, *[-1] * 8]


def test_the_pad_value_stays_set():
    @T.macro
    def load(tensor, tile):
        for row in T.serial(3):
            if row != 1:
                T.ascend_set_copy_pad_value(T.float32(row + 50))
            T.copy(tensor[row, :], tile[row, :6], data_select=True)

    assert through_ub(counting(3, 6), (3, 8), load)[:, 7].tolist() == [50, 50, 52]


def test_a_store_leaves_its_neighbours_alone():
    @T.prim_func
    def main(Out: T.Tensor((5, 6)), row: T.int32):
        with T.Kernel(1):
            tile = T.alloc_shared((4, 8), "float32")
            T.fill(tile, 1)
            T.copy(tile, Out[row, 4])

    expected = torch.zeros(5, 6)
    expected[3:, 4:] = 1
    assert torch.equal(run(main, torch.zeros(5, 6), 3), expected)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_fractals_in_ub_show_in_a_whole_copy(dtype):
    source, width = counting(4, 32), 32 // dtype.itemsize

    @T.prim_func
    def main(A: like(source), Out: T.Tensor((5, 32), dtype)):
        with T.Kernel(1):
            rows, packed = T.alloc_shared((4, 32), "float32"), T.alloc_shared((5, 32), dtype)
            T.annotate_layout({packed: make_ascend_compact_nz_layout(packed)})
            T.clear(packed)
            T.copy(A, rows)
            T.copy(rows, packed[:4, :])
            T.copy(packed, Out)

    stored = run(main, source, torch.ones(5, 32, dtype=dtype)).view(32 // width, 5, width)
    assert torch.equal(stored.permute(1, 0, 2).reshape(5, 32)[:4], source.to(dtype))


@pytest.mark.parametrize("half", [(16, 64), (32, 32)], ids=["rows", "columns"])
def test_dual_copy_gives_each_vector_core_its_half(half):
    a, identity = eighths(32, 64, dtype=torch.float32), torch.eye(64, dtype=torch.bfloat16)

    @T.prim_func
    def main(A: like(a), B: like(identity), Out: like(a)):
        with T.MixedKernel(1) as (_, sid):
            left, right = T.alloc_l1((32, 64), "bfloat16"), T.alloc_l1((64, 64), "bfloat16")
            sums, part = T.alloc_l0c((32, 64), "float32"), T.alloc_shared(half, "float32")
            T.dual_copy(A, part)
            T.dual_copy(part, left)
            T.copy(B, right)
            T.gemm(left, right, sums, transpose_B=True, clear_accum=True)
            T.dual_copy(sums, part)
            with T.SimtVF():
                for i, j in T.Parallel(*half):
                    part[i, j] += sid
            T.dual_copy(part, Out)

    expected = a.clone()
    expected[32 - half[0] :, 64 - half[1] :] += 1
    assert torch.equal(run(main, a, identity, torch.zeros_like(a)), expected)


@pytest.mark.parametrize("names_the_core", [True, False])
def test_l0c_reaches_one_vector_core(names_the_core):
    a = eighths(4, 16, 16)

    @T.prim_func
    def main(A: like(a), Out: like(a)):
        with T.MixedKernel(1) as (_, sid):
            tile, sums = T.alloc_l1((16, 16), "bfloat16"), T.alloc_l0c((16, 16), "float32")
            result = T.alloc_shared((16, 16), "bfloat16")
            for step in T.Pipelined(4, num_stages=2):
                T.copy(A[step, :, :], tile)
                T.gemm(tile, tile, sums, transpose_B=True, clear_accum=True)
                if names_the_core:
                    T.copy(sums, result, sub_blockid=step % 2)
                if sid == step % 2:
                    if not names_the_core:
                        T.copy(sums, result)
                    T.copy(result, Out[step, :, :])

    assert torch.equal(run(main, a, torch.zeros_like(a)), (a.float() @ a.float().mT).bfloat16())


@pytest.mark.parametrize(("op", "expected"), [("add", 2 + 1 + 2 + 3), ("max", 3), ("min", 1)])
def test_atomic_stores_combine_until_switched_off(op, expected):
    @T.prim_func
    def main(Out: T.Tensor((4, 8), "int32")):
        with T.Kernel(3) as block:
            tile = T.alloc_shared(8, "int32")
            T.fill(tile, block + 1)
            for turn in T.serial(2):
                if turn == 0:
                    T.set_atomic(op, "int32")
                T.copy(tile, Out[turn * (block + 1), :])
                T.set_atomic_none()

    assert run(main, torch.full((4, 8), 2, dtype=torch.int32))[:, 0].tolist() == [expected, 1, 2, 3]


def test_a_buffer_sized_by_the_arguments():
    n = T.dynamic("n")

    @T.prim_func
    def main(A: T.Tensor((n,)), Out: T.Tensor((n,))):
        with T.Kernel(1):
            tile = T.alloc_shared(T.ceildiv(n, 8) * 8, "float32")
            T.copy(A, tile[:n])
            T.copy(tile[:n], Out)

    kernel = tilelang.compile(main, out_idx=-1)
    for size in (3, 1000, 3):
        assert torch.equal(kernel(counting(size).npu()).cpu(), counting(size))
    (finding,), _ = findings_of(main, torch.zeros(70000), torch.zeros(70000))
    assert finding.kind == "capacity"


MISTAKES = {
    "no path": lambda A, ub, l1: T.copy(l1, A),
    "cannot turn": lambda A, ub, l1: T.copy(A, T.alloc_shared((16, 16), "float16")),
    "cannot transpose": lambda A, ub, l1: T.copy(A, ub, transpose=True),
    "can pad": lambda A, ub, l1: T.copy(A, l1, pad_value=0),
    "nothing has set": lambda A, ub, l1: T.copy(A[:, :3], ub[:, :3], data_select=True),
    "cannot be lined up": lambda A, ub, l1: T.copy(T.reshape(A, 256)[:100], ub[:, :8]),
    "chose float16": lambda A, ub, l1: (T.set_atomic("add", "float16"), T.copy(ub, A)),
}


def with_buffers(statement):
    @T.prim_func
    def main(A: T.Tensor((16, 16))):
        with T.Kernel(1):
            statement(A, T.alloc_shared((16, 16), "float32"), T.alloc_l1((16, 16), "float32"))

    return main


@pytest.mark.parametrize("message", MISTAKES)
def test_impossible_copies_are_refused(message):
    findings, _ = findings_of(with_buffers(MISTAKES[message]), torch.zeros(16, 16))
    assert [message in finding.message for finding in findings if finding.is_error] == [True]


def test_bad_arguments_are_refused_at_their_line():
    with refused(ValueError, "mutually exclusive", "pad_value=0"):
        with_buffers(lambda A, ub, l1: T.copy(A, ub, pad_value=0, data_select=True))
    with refused(ValueError, "no l2_cache_ctrl", "sometimes"):
        with_buffers(lambda A, ub, l1: T.copy(A, ub, l2_cache_ctrl="sometimes"))
    with refused(ValueError, "Cannot infer", "dual_copy"):
        with_buffers(lambda A, ub, l1: T.dual_copy(A, ub))
    with refused(NotImplementedError, "raw Ascend C", "call_extern"):
        with_buffers(lambda A, ub, l1: T.call_extern("void", "f"))
