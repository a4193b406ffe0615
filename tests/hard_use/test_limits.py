"""The limits of docs/limits.md, as a script meets them. tests/c/test_limits.c tries their edges."""

import itertools

import jumar
import pytest
import tilelang
import tilelang.ascend.language as T
import torch
from tracing import refused


def kernel_of(body, blocks=1, shape=(64,)):
    @T.prim_func
    def main(X: T.Tensor(shape, "float32")):
        with T.Kernel(blocks):
            body(X)

    return main


def store(X):
    X[(0,) * len(X.shape)] = 1.0


def refusal(function, *arguments, **options):
    """The message, which must come with a line of this file."""
    with jumar.collect(), pytest.raises(jumar.KernelError) as caught:
        tilelang.compile(function, **options)(*arguments)
    assert "test_limits.py:" in str(caught.value)
    return str(caught.value)


def test_endless_unrolling_is_stopped():
    def body(X):
        for _ in itertools.count():
            T.device_assert(True)

    with refused(ValueError, "more than 20000 statements", "T.device_assert"):
        kernel_of(body)


def test_nesting():
    def nest(depth):
        def body(X):
            for _ in T.grid(*[1] * depth):
                X[0] = 1.0

        return kernel_of(body)

    x = torch.zeros(64).npu()
    tilelang.compile(nest(50))(x)
    assert x[0] == 1
    assert "nest more than 64 deep" in refusal(nest(64))


def test_a_long_expression_is_not_a_deep_one():
    @T.prim_func
    def main(X: T.Tensor((64,), "float32"), n: T.int32):
        with T.Kernel(1):
            X[0] = sum([n] * 1000)

    x = torch.zeros(64).npu()
    tilelang.compile(main)(x, 3)
    assert x[0] == 3000


@pytest.mark.parametrize("blocks", [-1, 2**31, 2**40])
def test_grid(blocks):
    assert f"{blocks} blocks; it must have from 0 to 2147483647" in refusal(kernel_of(store, blocks))


def test_a_grid_from_arguments_does_not_wrap():
    @T.prim_func
    def main(X: T.Tensor((64,), "float32"), n: T.int32):
        with T.Kernel(n * n):
            X[0] = 1.0

    assert f"{2**32} blocks" in refusal(main, torch.zeros(64).npu(), 2**16)


def test_tensor_size():
    assert "more than 2^46 bytes" in refusal(kernel_of(store, shape=(2**23, 2**22)))

    n = T.dynamic("n")

    @T.prim_func
    def main(X: T.Tensor((n,), "float32"), Y: T.Tensor((n, n, n), "float32")):
        with T.Kernel(1):
            Y[0, 0, 0] = X[0]

    assert "more than any device holds" in refusal(main, torch.zeros(2**16).npu(), out_idx=-1)


def test_rank():
    with pytest.raises((ValueError, jumar.KernelError), match="8 dimensions"), jumar.collect():
        tilelang.compile(kernel_of(store, shape=(1,) * 9))
