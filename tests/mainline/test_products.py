"""`T.gemm` and `T.gemm_blockscaled`, with HF32, FP8 and FP4."""

import itertools

import pytest
import tilelang.ascend.language as T
import torch
from mainline_harness import eighths, like, run
from tracing import refused

# E2M1 as the OCP Microscaling specification defines it.
FLOAT4 = torch.tensor(
    [
        (-1) ** s * (2.0 ** (e - 1) * (1 + m / 2) if e else m / 2)
        for s in (0, 1)
        for e in range(4)
        for m in (0, 1)
    ]
)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32, torch.float8_e4m3fn])
@pytest.mark.parametrize("transposes", [False, True])
def test_ragged_sizes_are_padded_with_zeros(dtype, transposes):
    a, b = eighths(31, 147, dtype=dtype), eighths(19, 147, dtype=dtype, seed=1)
    stored = a.T.contiguous() if transposes else a

    @T.prim_func
    def main(A: like(stored), B: like(b), C: T.Tensor((31, 19))):
        with T.Kernel(2) as block:
            left, right = T.alloc_l1((16, 64), dtype), T.alloc_l1((32, 64), dtype)
            sums = T.alloc_l0c((16, 32), "float32")
            for k in T.Pipelined(3, num_stages=2):
                T.copy(
                    A[k * 64, block * 16] if transposes else A[block * 16, k * 64], left, transpose=transposes
                )
                T.copy(B[0, k * 64], right)
                T.gemm(left, right, sums, transpose_B=True, clear_accum=k == 0)
            T.copy(sums, C[block * 16, 0])

    assert torch.equal(run(main, stored, b, torch.zeros(31, 19)), a.float() @ b.float().T)


@pytest.mark.parametrize(("turns_a", "turns_b"), list(itertools.product([False, True], repeat=2)))
def test_l0_operands_take_any_transposes_and_a_run_time_depth(turns_a, turns_b):
    a, b = eighths(32, 32), eighths(32, 32, seed=1)

    @T.prim_func
    def main(A: like(a), B: like(b), C: T.Tensor((32, 32)), k: T.int32):
        with T.Kernel(1):
            left, right = T.alloc_l0a((32, 32), "bfloat16"), T.alloc_l0b((32, 32), "bfloat16")
            staged, sums = T.alloc_l1((32, 32), "bfloat16"), T.alloc_l0c((32, 32), "float32")
            for tensor, operand, turns in ((A, left, turns_a), (B, right, turns_b)):
                T.copy(tensor, staged)
                T.copy(staged, operand, transpose=turns)
            T.gemm(
                left[:k, :] if turns_a else left[:, :k],
                right[:, :k] if turns_b else right[:k, :],
                sums,
                turns_a,
                turns_b,
                clear_accum=True,
            )
            T.copy(sums, C)

    assert torch.equal(run(main, a, b, torch.zeros(32, 32), 21), a.float()[:, :21] @ b.float()[:21])


def times_identity(values, one, mode=None):
    """Each of 256 values, as the Cube sees it."""
    a, b = torch.zeros(256, 32).to(values.dtype), torch.zeros(16, 32).to(values.dtype)
    a[:, 0], b[0, 0] = values, one

    @T.prim_func
    def main(A: like(a), B: like(b), C: T.Tensor((256, 16))):
        with T.Kernel(1):
            left, right = T.alloc_l1(A.shape, A.dtype), T.alloc_l1(B.shape, B.dtype)
            sums = T.alloc_l0c((256, 16), "float32")
            T.set_hf32_mode(mode)
            T.copy(A, left)
            T.copy(B, right)
            T.gemm(left, right, sums, transpose_B=True, clear_accum=True)
            T.copy(sums, C)

    return run(main, a, b, torch.zeros(256, 16))[:, 0]


@pytest.mark.parametrize("dtype", [torch.float8_e4m3fn, torch.float8_e5m2])
def test_every_float8_is_read_as_torch_reads_it(dtype):
    values = torch.arange(256, dtype=torch.uint8).view(dtype)
    torch.testing.assert_close(times_identity(values, 1.0), values.float(), rtol=0, atol=0, equal_nan=True)


def test_hf32_keeps_ten_bits():
    steps = torch.arange(256.0) / 4  # in units of the last bit that is kept
    values = 1 + steps / 1024
    assert torch.equal(times_identity(values, 1.0), values)
    assert torch.equal(times_identity(values, 1.0, "nearest_even"), values.half().float())
    assert torch.equal(times_identity(values, 1.0, "nearest_zero"), 1 + torch.ceil(steps - 0.5) / 1024)


def operand(dtype, rows, k, seed, *, turned=False):
    """A tensor for the kernel, its scales in pairs, and the values that the two stand for."""
    generator = torch.Generator().manual_seed(seed)
    exponents = torch.randint(125, 130, (rows, k // 32), dtype=torch.uint8, generator=generator)
    if dtype == "float4_e2m1fn":
        codes = torch.randint(0, 16, (rows, k), dtype=torch.uint8, generator=generator)
        values, codes = FLOAT4[codes.long()], codes.T if turned else codes
        stored = (codes[:, ::2] | codes[:, 1::2] << 4).contiguous().view(torch.float4_e2m1fn_x2)
    else:
        values = eighths(rows, k, dtype=torch.float32, seed=seed)
        stored = (values.T if turned else values).contiguous().to(torch.float8_e4m3fn)
    scales = exponents.view(torch.float8_e8m0fnu).float().repeat_interleave(32, dim=1)
    return stored, exponents.view(torch.int16).T.contiguous(), values * scales


@pytest.mark.parametrize("dtype", ["float8_e4m3fn", "float4_e2m1fn"])
@pytest.mark.parametrize("way", ["l1", "l0", "turned"])
def test_block_scaled_products(dtype, way):
    k, turned = 512, way == "turned"
    (a, sa, left_values), (b, sb, right_values) = (
        operand(dtype, 64, k, 0, turned=turned),
        operand(dtype, 32, k, 1),
    )

    @T.prim_func
    def main(
        A: T.Tensor((k, 64) if turned else (64, k), dtype),
        B: T.Tensor((32, k), dtype),
        SA: like(sa),
        SB: like(sb),
        C: T.Tensor((64, 32)),
    ):
        with T.Kernel(1):
            left, right = T.alloc_l1(A.shape, dtype), T.alloc_l1(B.shape, dtype)
            left_sf, right_sf = T.alloc_l1((64, k // 64), "int16"), T.alloc_l1((32, k // 64), "int16")
            sums = T.alloc_l0c((64, 32), "float32")
            T.copy(A, left)
            T.copy(B, right)
            T.copy(SA, left_sf, transpose=True)
            T.copy(SB, right_sf, transpose=True)
            if way != "l1":
                a0, b0 = T.alloc_l0a((64, k), dtype), T.alloc_l0b((32, k), dtype)
                a0_sf, b0_sf = T.alloc_l0a_sf(a0), T.alloc_l0b_sf(b0)
                T.copy(left_sf, a0_sf)
                T.copy(right_sf, b0_sf)
                T.copy(left, a0, transpose=turned)
                T.copy(right, b0)
                left, right, left_sf, right_sf = a0, b0, a0_sf, b0_sf
            T.gemm_blockscaled(left, right, sums, left_sf, right_sf, transpose_B=True, clear_accum=True)
            T.copy(sums, C)

    assert torch.equal(run(main, a, b, sa, sb, torch.zeros(64, 32)), left_values @ right_values.T)


def test_every_scale_and_every_float4_with_a_short_k():
    """Row r has the scale r, column c the value c. Only 2 of the 64 steps are loaded."""
    exponents = torch.arange(256, dtype=torch.uint8)
    halves, codes = torch.zeros(256, 32, dtype=torch.uint8) + 1, torch.full((16, 32), 0x77, dtype=torch.uint8)
    codes[:, 0] = torch.arange(16)
    sa, sb = exponents.to(torch.int16)[None], torch.full((1, 16), 127, dtype=torch.int16)

    @T.prim_func
    def main(A: like(halves), B: like(codes), SA: like(sa), SB: like(sb), C: T.Tensor((256, 16))):
        with T.Kernel(1):
            tiles = [T.alloc_l1((rows, 64), T.float4_e2m1fn) for rows in (256, 16)]
            scales = [T.alloc_l1((rows, 1), "int16") for rows in (256, 16)]
            sums = T.alloc_l0c((256, 16), "float32")
            for data, factors, tile, slot in zip((A, B), (SA, SB), tiles, scales, strict=True):
                T.copy(T.view(data, tile.shape, T.float4_e2m1fn)[:, :2], tile[:, :2])
                T.copy(factors, slot, transpose=True)
            T.gemm_blockscaled(*tiles, sums, *scales, transpose_B=True, clear_accum=True)
            T.copy(sums, C)

    expected = exponents.view(torch.float8_e8m0fnu).float()[:, None] / 2 * FLOAT4
    torch.testing.assert_close(
        run(main, halves, codes, sa, sb, torch.zeros(256, 16)), expected, rtol=0, atol=0, equal_nan=True
    )


def test_operands_that_do_not_go_together_are_refused():
    def trace(allocate, rows):
        @T.prim_func
        def main():
            with T.Kernel(1):
                tile = allocate((16, 16), "float16")
                T.gemm(tile, tile, T.alloc_l0c((rows, 16), "float32"), transpose_B=True)

    with refused(ValueError, "UB, UB, L0C", "T.gemm"):
        trace(T.alloc_shared, 16)
    with refused(AssertionError, "M shape check", "T.gemm"):
        trace(T.alloc_l1, 32)


def test_a_large_product_has_the_bits_of_torchs_on_the_device():
    a, b = (torch.randn(256, 1024, generator=torch.Generator().manual_seed(i)).bfloat16() for i in (0, 1))

    @T.prim_func
    def main(A: like(a), B: like(b), C: T.Tensor((256, 256), "bfloat16")):
        with T.Kernel(1):
            left, right = T.alloc_l1((256, 128), "bfloat16"), T.alloc_l1((256, 128), "bfloat16")
            sums = T.alloc_l0c((256, 256), "float32")
            for k in range(8):
                T.copy(A[0, k * 128], left)
                T.copy(B[0, k * 128], right)
                T.gemm(left, right, sums, transpose_B=True, clear_accum=k == 0)
            T.copy(sums, C)

    assert torch.equal(run(main, a, b, torch.zeros(256, 256).bfloat16()), (a.npu() @ b.npu().T).cpu())
