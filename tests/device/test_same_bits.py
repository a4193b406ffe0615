"""Scripts compare a kernel with torch on the same device to the last bit."""

import pytest
import tilelang.language as T
import torch
from vector_kernel import FLOATS, on_tiles


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize(("operator", "operation"), [(torch.exp, T.tile.exp), (torch.log, T.tile.ln)])
def test_torch_gives_the_bits_of_a_kernel(operator, operation, dtype):
    x = torch.linspace(0.01, 9, 64 * 128).reshape(64, 128).to(dtype)
    result = on_tiles(lambda a: operation(a, a), x)[0]
    assert torch.equal(operator(x.npu()).cpu(), result)
    assert torch.equal(operator(x.npu().T).cpu(), result.T)
    assert torch.equal(operator(x.npu(), out=torch.empty_like(x).npu()).cpu(), result)
    torch.testing.assert_close(result, operator(x))


@pytest.mark.parametrize("shift", [3, 31, 32])
def test_dividing_by_a_power_of_two_is_a_shift_even_past_the_dtype(shift):
    x = torch.arange(-32, 32, dtype=torch.int32)
    shifted = on_tiles(lambda a: T.tile.bitwise_rshift(a, a, shift), x)[0]
    assert (x.npu() // 2**shift).tolist() == shifted.tolist() == [value >> shift for value in range(-32, 32)]
