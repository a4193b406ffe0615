"""The eager style of `@tilelang.jit`, and the ways in which a kernel takes its tensors."""

import jumar
import pytest
import tilelang
import tilelang.ascend.language as T
import torch
from mainline_harness import findings_of, like, run
from tracing import refused


@tilelang.jit
def scaled(A, factor: T.float32, repeats: int = 1, dtype: T.dtype = T.float32):
    M, N = T.const("M, N")
    A: T.Tensor[[M, N], dtype]
    Sums = T.empty(M, dtype=dtype)
    Out = T.empty((M, N), dtype)
    with T.Kernel(M) as row:
        total = T.alloc_var(dtype)
        for column in T.serial(N):
            Out[row, column] = A[row, column] * factor * repeats
            total += A[row, column]
        Sums[row] = total
    return Out, Sums


def test_a_call_runs_and_returns_its_outputs():
    a = torch.arange(6.0).reshape(2, 3).npu()
    out, sums = scaled(a, 0.5, repeats=4)
    assert torch.equal(out, 2 * a)
    assert sums.tolist() == [3, 12]
    assert scaled(factor=1, A=a.half(), dtype=torch.float16)[0].dtype is torch.float16


def test_it_is_compiled_for_each_size_but_not_for_each_scalar():
    small, large = torch.ones(2, 3).npu(), torch.ones(2, 5).npu()
    kernel = scaled.compile(small, 1.0)
    assert scaled.compile(small + 1, 2.0) is kernel
    assert scaled.compile(M=2, N=3) is kernel
    assert scaled.compile(large, 1.0) is not kernel
    assert "f32[2, 5]" in scaled.get_tir(large).script()
    assert torch.equal(kernel(3.0, small)[0], 3 * small)


def test_bad_calls_say_what_is_wrong():
    a = torch.ones(2, 3).npu()
    with refused(TypeError, "lacks `factor`", "scaled(a)"):
        scaled(a)
    with refused(TypeError, "no keyword `K`", "K=3"):
        scaled(a, 1.0, K=3)
    with refused(ValueError, "declared with 2 dimensions", "a[0]"):
        scaled(a[0], 1.0)
    with refused(ValueError, "no argument gives `N`", "M=2"):
        scaled.compile(M=2)
    with refused(TypeError, "not annotated", "a, 1.0, a"):
        scaled(a, 1.0, a)
    with refused(RuntimeError, "T.const works only", "T.const"):
        T.const("M")


def test_strides_symbols_optional_tensors_and_several_kernels():
    rows = T.dynamic("rows")

    @tilelang.jit
    def shifted_twice(A, Bias=None):
        pitch = T.const("pitch")
        A: T.StridedTensor((rows, 8), (pitch, 1), "float32")
        if Bias is not None:
            Bias: T.Tensor(1)
        flat = T.view(A, (rows, 2, 4), strides=(pitch, 4, 1))
        for _ in (0, 1):
            with T.Kernel(rows) as row, T.SimtVF(8):
                for i, j in T.Parallel(2, 4):
                    flat[row, i, j] += 1 if Bias is None else Bias[0]

    wide = torch.zeros(5, 12).npu()
    assert shifted_twice(wide[:3, :8]) is None
    shifted_twice(wide[:, :8], torch.tensor([5.0]).npu())
    assert wide[:, 7].tolist() == [12, 12, 12, 10, 10]
    assert not wide[:, 8:].any()
    assert shifted_twice.compile(wide[:3, :8]) is shifted_twice.compile(wide[:, :8])


def test_strides_come_from_the_call_and_are_checked():
    pitch = T.dynamic("pitch", "int64")

    @T.prim_func
    def main(A: T.StridedTensor((3, 8), (pitch, 1))):
        Out = T.empty((3, 8))
        with T.Kernel(1):
            tile = T.alloc_shared((3, 8), "float32")
            T.copy(A, tile)
            T.copy(tile, Out)
        return Out

    kernel, wide = tilelang.compile(main), torch.arange(120.0).reshape(6, 20).npu()
    for view in (wide[:3, 2:10], wide[::2, :8]):
        assert torch.equal(kernel(view), view)
    with jumar.collect(), pytest.raises(jumar.KernelError, match="declared with the stride 1"):
        kernel(wide[:3, :16:2])


def test_a_view_whose_stride_is_computed_in_the_kernel():
    a = torch.arange(64.0).reshape(8, 8)

    @T.prim_func
    def main(A: like(a), Out: T.Tensor((3, 2, 8))):
        with T.Kernel(1):
            tile = T.alloc_shared((2, 8), "float32")
            for gap in T.serial(3):
                T.copy(T.StridedTensor((2, 8), (8 * (gap + 1), 1), data=A.data), tile)
                T.copy(tile, Out[gap, :, :])

    assert run(main, a, torch.zeros(3, 2, 8))[:, 1, 0].tolist() == [8, 16, 24]


def test_a_pointer_parameter_takes_its_shape_in_the_body():
    @T.prim_func
    def main(address: T.ptr, count: T.int32):
        numbers = T.make_tensor(address, (count,), "int16")
        with T.Kernel(1):
            numbers[count - 1] = 7

    assert run(main, torch.zeros(4, dtype=torch.int16), 3).tolist() == [0, 0, 7, 0]


def test_addresses_from_a_table_reach_live_tensors_only():
    @T.prim_func
    def main(Table: T.Tensor(2, T.ptr), Out: T.Tensor((2, 8))):
        with T.Kernel(2) as block:
            tile = T.alloc_shared(8, "float32")
            T.copy(T.make_tensor(Table[block], (8,), "float32"), tile)
            T.copy(tile, Out[block, :])

    first, second = torch.ones(8).npu(), torch.arange(12.0).npu()
    table = torch.tensor([first.data_ptr(), second[4:].data_ptr()])
    assert run(main, table, torch.zeros(2, 8))[:, 7].tolist() == [1, 11]
    on_cpu = torch.ones(8)
    for stray in (second[5:].data_ptr(), 0, 4096, on_cpu.data_ptr()):
        table[1] = stray
        findings, result = findings_of(main, table, torch.zeros(2, 8))
        assert ([finding.kind for finding in findings], result) == (["out-of-bounds"], None)


def test_an_output_must_be_returned():
    with refused(RuntimeError, "must return its T.empty", "prim_func"):

        @T.prim_func
        def main():
            Out = T.empty(4)
            with T.Kernel(1):
                Out[0] = 1


@pytest.mark.parametrize(
    "name", ["log1p", "sinh", "cosh", "asinh", "acosh", "atanh", "round", "hypot", "copysign"]
)
def test_scalar_functions_match_torch(name):
    x = torch.tensor([0.0, 1e-9, -1e-5, 0.3, -0.5, 1.0, 2.5, 3.5, -40.0, 80.0])
    operands = 1 + (name in ("hypot", "copysign"))

    @T.prim_func
    def main(X: like(x), Out: like(x)):
        with T.Kernel(1), T.SimtVF():
            for i in T.Parallel(10):
                Out[i] = getattr(T, name)(*[X[i], X[9 - i]][:operands])

    expected = getattr(torch, name)(*[x, x.flip(0)][:operands])
    torch.testing.assert_close(run(main, x, torch.zeros(10)), expected, rtol=3e-7, atol=0, equal_nan=True)


def test_bits_are_counted():
    x = torch.tensor([0, 1, 0x00F0_0F00, -1], dtype=torch.int32)

    @T.prim_func
    def main(X: like(x), Out: T.Tensor((2, 4), "int32")):
        with T.Kernel(4) as i:
            Out[0, i], Out[1, i] = T.popcount(X[i]), T.clz(X[i])

    assert run(main, x, torch.zeros(2, 4, dtype=torch.int32)).tolist() == [[0, 1, 8, 32], [32, 31, 8, 0]]
