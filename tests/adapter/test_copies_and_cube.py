"""Every copy path, with tails and padding, and the matrix products at the end of them."""

import pytest
import tilelang
import tilelang.language as T
import torch
from tilelang.intrinsics import make_zn_layout
from vector_kernel import AUTO_SYNC, FLOATS, SIGNED, UNSIGNED, assert_equal, launch, like, sample

Key = tilelang.PassConfigKey
AUTOMATIC = AUTO_SYNC | {Key.TL_ASCEND_AUTO_CV_COMBINE: True, Key.TL_ASCEND_AUTO_CV_SYNC: True}


@pytest.mark.parametrize("dtype", [*FLOATS, *SIGNED, *UNSIGNED, torch.float8_e5m2], ids=str)
def test_tails_are_clamped(dtype):
    a = sample(dtype, 2, 11, 45, special=True)

    @T.prim_func
    def main(A: like(a), B: like(a)):
        with T.Kernel(4, is_npu=True) as (cid, vid), T.Scope("V"):
            tile = T.alloc_ub((4, 32), A.dtype)
            row, column = (cid // 2 * 2 + vid) * 4, cid % 2 * 32
            T.copy(A[1, row, column], tile)
            T.copy(tile, B[0, row : row + 4, column : column + 32])

    _, b = launch(main, a, torch.zeros(a.shape).to(dtype))
    assert_equal(b[0], a[1])
    assert not b[1].double().any()


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
@pytest.mark.parametrize("pad", [None, 1.5, -torch.inf])
def test_a_short_load_is_padded(pad, dtype):
    a = sample(dtype, 3, 2, 21)

    @T.prim_func
    def main(A: like(a), B: T.Tensor((4, 32), dtype)):
        with T.Kernel(1, threads=1, is_npu=True), T.Scope("V"):
            tile = T.alloc_shared((4, 32), dtype)
            T.copy(A[0:4, 1, 0:32], tile, pad_value=pad)
            T.copy(tile, B)

    expected = torch.nn.functional.pad(a[:, 1], (0, 11, 0, 1), value=pad or 0)
    assert_equal(launch(main, a, torch.ones_like(expected))[1], expected)


def small(dtype, *shape, seed=0):
    """Whole numbers, so that products are exact in every dtype."""
    return sample(torch.float32, *shape, seed=seed).round().to(dtype)


@pytest.mark.parametrize("dtype", [*FLOATS, torch.int8], ids=str)
@pytest.mark.parametrize(("flip_a", "flip_b"), [(False, False), (False, True), (True, False), (True, True)])
def test_gemm_with_tails(flip_a, flip_b, dtype):
    a, b = small(dtype, 45, 77), small(dtype, 77, 19, seed=1)
    left, right = (a.T.contiguous() if flip_a else a), (b.T.contiguous() if flip_b else b)
    expected = (a.double() @ b.double()).to(torch.float32 if dtype.is_floating_point else torch.int32)

    @T.prim_func
    def main(A: like(left), B: like(right), C: like(expected)):
        with T.Kernel(2, is_npu=True) as (cid, vid), T.Scope("C"):
            x, y = T.alloc_L1((32, 32), dtype), T.alloc_L1((32, 32), dtype)
            total = T.alloc_L0C((32, 32), C.dtype)
            T.annotate_layout({x: make_zn_layout(x)})
            for k in T.Pipelined(3, num_stages=2):
                T.copy(A[k * 32, cid * 32] if flip_a else A[cid * 32, k * 32], x)
                T.copy(B[0, k * 32] if flip_b else B[k * 32, 0], y)
                T.gemm_v0(x, y, total, transpose_A=flip_a, transpose_B=flip_b, init=k == 0)
            T.copy(total, C[cid * 32, 0])

    assert_equal(launch(main, left, right, torch.zeros_like(expected))[2], expected)


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_mma_with_a_transposed_load_relu_and_an_atomic_add(dtype):
    a, b = small(torch.float16, 16, 32), small(torch.float16, 48, 32, seed=1)

    @T.prim_func
    def main(A: like(a), B: like(b), C: T.Tensor((16, 48), dtype), D: T.Tensor((16, 48), "float32")):
        with T.Kernel(1, is_npu=True), T.Scope("C"):
            x, y = T.alloc_L1(A.shape, A.dtype), T.alloc_L1(B.shape, B.dtype)
            left, right = T.alloc_L0A((16, 32), A.dtype), T.alloc_L0B((32, 48), B.dtype)
            total = T.alloc_fragment((16, 48), "float32")
            T.copy(A, x)
            T.copy(B, y)
            T.copy(x, left)
            T.copy(y, right, transpose=True)
            T.mma(left, right, total, init=True)
            T.copy(total, C, enable_relu=True)
            T.tile.atomic_add(D, total)

    *_, c, d = launch(main, a, b, torch.zeros(16, 48, dtype=dtype), torch.ones(16, 48))
    assert_equal(c, (a.float() @ b.float().T).relu())
    assert_equal(d, a.float() @ b.float().T + 1)


def test_copies_between_the_cube_and_the_vector_cores():
    a = small(torch.float16, 32, 32)

    @T.prim_func
    def main(A: like(a), C: T.Tensor((32, 32), "float32")):
        with T.Kernel(1, threads=2, is_npu=True):
            x, operand = T.alloc_ub((32, 32), "float16"), T.alloc_L1((32, 32), "float16")
            total, y = T.alloc_L0C((32, 32), "float32"), T.alloc_ub((32, 32), "float32")
            T.copy(A[0, 0], x)
            T.tile.abs(x, x)
            T.copy(x, operand)
            T.gemm_v0(operand, operand, total, init=True)
            T.copy(total, y)
            T.tile.add(y, y, 1.0)
            T.copy(y, C[0, 0])

    _, c = launch(main, a, torch.zeros(32, 32), pass_configs=AUTOMATIC)
    assert_equal(c, a.float().abs() @ a.float().abs() + 1)


def test_flags_written_by_hand():
    a = small(torch.float16, 16, 16)

    @T.prim_func
    def main(A: like(a), C: T.Tensor((2, 16, 16), "float32"), D: T.Tensor((2, 16, 16), "float32")):
        with T.Kernel(2, is_npu=True) as (cid, vid):
            x, total = T.alloc_L1((16, 16), "float16"), T.alloc_L0C((16, 16), "float32")
            y = T.alloc_ub((8, 16), "float32")
            with T.Scope("C"):
                T.copy(A, x)
                T.gemm_v0(x, x, total, init=True)
                T.copy(total, C[cid, 0, 0])
                T.set_cross_flag("FIX", 0)
            with T.Scope("V"):
                T.wait_cross_flag(0)
            T.sync_all()
            with T.Scope("V"):
                T.copy(C[1 - cid, vid * 8, 0], y)
                T.set_flag("mte2", "v", vid)
                T.wait_flag("mte2", "v", vid)
                T.tile.mul(y, y, cid + 1)
                T.init_flag({"V": {"MTE3": [0]}})
                T.clear_flag({"V": {"MTE3": [0]}})
                T.copy(y, D[cid, vid * 8, 0])
                T.tile.datacachecleanandinvalid_experiment(D, "SINGLE_CACHE_LINE", "CACHELINE_OUT")

    *_, d = launch(main, a, torch.zeros(2, 16, 16), torch.zeros(2, 16, 16), pass_configs={})
    assert_equal(d, (a.float() @ a.float()) * torch.tensor([1, 2]).view(2, 1, 1))
