"""Integers of 8 and 16 bits compute as in the C that upstream generates."""

import pytest
import tilelang.ascend.language as T
import torch
from vector_function import run

SIGNED = torch.tensor([100, -100, -128, 3] * 8, dtype=torch.int8)
BYTES, WIDE = SIGNED.view(torch.uint8), SIGNED.int()
HALVES = torch.tensor([-1.5, 2.0, -0.0, 7.0] * 8, dtype=torch.bfloat16)


@T.macro
def named_square(x):
    square = x * x
    return square


@pytest.mark.parametrize(
    ("function", "x", "expected"),
    [
        (lambda x: x * x, SIGNED, WIDE * WIDE),
        (lambda x: x * x, SIGNED, SIGNED * SIGNED),
        (lambda x: -x * 1.5, SIGNED, -WIDE * 1.5),
        (lambda x: x + x > x, SIGNED, (WIDE > 0).int()),
        (lambda x: (x + x) >> 1, BYTES, BYTES),
        (lambda x: x << 8 | x, BYTES, BYTES.int() * 257),
        (lambda x: (x & 15) - 8, BYTES, (BYTES.int() & 15) - 8),
        (lambda x: x & 0xFFF, SIGNED, WIDE & 0xFFF),
        (lambda x: T.cast(x << 4, "int8") >> 4, SIGNED, (SIGNED << 4 >> 4).int()),
        (named_square, SIGNED, (SIGNED * SIGNED).int()),
        (lambda x: T.reinterpret(T.reinterpret(x, "uint16") & 0x7FFF, "bfloat16"), HALVES, HALVES.abs()),
        (
            lambda x: T.reinterpret(T.cast(x, "uint16") << 7, "bfloat16"),
            BYTES,
            (2.0 ** (BYTES.int() - 127)).bfloat16(),
        ),
    ],
)
def test_results_wrap_only_when_stored_named_or_cast(function, x, expected):
    @T.macro
    def body(x, y):
        with T.SimtVF():
            for i in T.Parallel(32):
                y[i] = function(x[i])

    assert torch.equal(run(body, x, like=expected), expected)


def test_an_index_does_not_wrap():
    @T.macro
    def body(x, y):
        with T.SimtVF(threads=1):
            y[x[0] << 2] = 1

    assert run(body, BYTES, like=torch.zeros(512)).argmax() == 400
