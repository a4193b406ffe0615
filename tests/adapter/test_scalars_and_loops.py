"""Scalar code, control flow and the loop forms, by the values that they give."""

import itertools
import math

import jumar
import pytest
import tilelang.language as T
import torch
from vector_kernel import FLOATS, assert_equal, assert_near, launch, like, on_tiles, sample


def each_element(function, loop):
    @T.macro
    def body(d, x, y):
        for i in loop(x.shape[0]):
            d[i] = function(x[i], y[i])

    return body


LOOPS = pytest.mark.parametrize("loop", [T.serial, T.Parallel])


@LOOPS
@pytest.mark.parametrize(
    ("function", "reference"),
    [
        (lambda a, b: a // b, None),
        (lambda a, b: a % b, None),
        (lambda a, b: (a << 3) ^ (b >> 1) | ~a & b, None),
        (lambda a, b: -a * abs(b) - (a - b), None),
        (lambda a, b: (a < b) * 2 + (a == b), None),
        (T.truncdiv, lambda a, b: int(a / b)),
        (T.truncmod, math.fmod),
        (lambda a, b: T.ceildiv(a, abs(b)), lambda a, b: math.ceil(a / abs(b))),
        (lambda a, b: T.clamp(a, -3, b), lambda a, b: min(max(a, -3), b)),
        (
            lambda a, b: T.Select(T.Or(a > 2, T.And(b > 0, T.Not(a))), a, b),
            lambda a, b: a if a > 2 or (b > 0 and not a) else b,
        ),
        (lambda a, b: T.cast(T.float32(a) / b, "int32"), lambda a, b: int(a / b)),
        (lambda a, b: T.int8(a * 50), lambda a, b: (a * 50 + 128) % 256 - 128),
    ],
)
def test_integer_expressions(function, reference, loop):
    pairs = list(itertools.product(range(-7, 8), [-3, -1, 1, 2, 5]))
    a, b = torch.tensor(pairs, dtype=torch.int32).T.contiguous()
    expected = [(reference or function)(*pair) for pair in pairs]
    assert_equal(on_tiles(each_element(function, loop), a, a, b)[0], expected)


@LOOPS
@pytest.mark.parametrize(
    "name",
    [
        *("exp", "exp2", "log", "log2", "log10", "sqrt", "rsqrt", "sin", "cos", "tan", "tanh", "erf"),
        *("sigmoid", "floor", "ceil", "trunc", "abs", "isnan", "isinf", "isfinite"),
    ],
)
def test_float_functions(name, loop):
    a = sample(torch.float32, 77, special=True)
    result, *_ = on_tiles(each_element(lambda x, y: getattr(T, name)(x), loop), a, a, a)
    assert_near(result, getattr(torch, name)(a.double()))


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_parallel_loops_broadcast_and_gather(dtype):
    @T.macro
    def body(d, x, scale, order):
        for i, j in T.Parallel(5, 48):
            d[i, j] = T.max(x[order[i], j], 0) * scale[i] + x[0, j]

    a, scale = sample(dtype, 5, 48).round(), torch.arange(5).to(dtype)
    order = torch.tensor([3, 0, 4, 4, 1], dtype=torch.int32)
    assert_equal(on_tiles(body, a, a, scale, order)[0], a[order].relu() * scale[:, None] + a[0])


def test_variables_while_and_early_exits():
    @T.macro
    def body(steps):
        for i in range(1, 16):
            n = T.alloc_var("int32", init=i)
            count = T.alloc_var("int32")
            while n != 1:
                count += 1
                if count == 18:
                    T.loop_break()
                if n % 2 == 0:
                    n //= 2
                    continue
                n = 3 * n + 1
            steps[i] = count

    (result,) = on_tiles(body, torch.zeros(16, dtype=torch.int32))
    assert result.tolist() == [0, 0, 1, 7, 2, 5, 8, 16, 3, 18, 6, 14, 9, 9, 17, 17]


@pytest.mark.parametrize("bounds", [(2, 13, 3), (13, 2, -4), (5, 5, 2), (9, 3, 1), (3, 9, -1)])
def test_stepped_loops(bounds):
    @T.macro
    def body(seen):
        for i in range(*bounds):
            seen[i] += 1

    assert on_tiles(body, torch.zeros(16))[0].tolist() == [i in range(*bounds) for i in range(16)]


def test_grid_and_the_spelled_out_branch():
    @T.macro
    def body(d):
        for i, j in T.grid(3, 8):
            with T.If(i < j):
                with T.Then():
                    d[i, j] = j
                with T.Else():
                    d[i, j] = -i

    assert on_tiles(body, torch.zeros(3, 8))[0].tolist() == [
        [j if i < j else -i for j in range(8)] for i in range(3)
    ]


@pytest.mark.parametrize("domain", [(7,), (3, 16), (5, 11), (1, 2), (2, 3, 4)])
def test_persistent_visits_each_task_once(domain):
    @T.prim_func
    def main(Visits: T.Tensor((*domain, 8), "float32")):
        with T.Kernel(5, threads=1, is_npu=True) as cid, T.Scope("V"):
            one = T.alloc_ub(8, "float32")
            T.tile.fill(one, 1)
            for task in T.Persistent(domain, 5, cid):
                T.tile.atomic_add(Visits[(*(task if len(domain) > 1 else [task]), 0)], one)

    assert_equal(launch(main, torch.zeros(*domain, 8))[0], torch.ones(*domain, 8))


@pytest.mark.parametrize(
    ("direction", "expected"),
    [(0, [0, 3, 1, 4, 2, 5, 8, 7, 6, 0]), (1, [0, 1, 3, 4, 6, 7, 8, 5, 2, 0])],
)
def test_swizzle(direction, expected):
    @T.macro
    def body(d):
        for task in range(10):
            d[task] = T.use_swizzle(task, 48, 96, 64, 16, 32, off=2, dir=direction)

    assert on_tiles(body, torch.zeros(10))[0].tolist() == expected


def test_symbols_and_scalar_parameters():
    n = T.symbolic("n")

    @T.prim_func
    def main(X: T.Tensor(n, "float32"), scale: T.float32, shift: T.int32):
        blocks = T.ceildiv(n, 128)
        with T.Kernel(blocks, is_npu=True) as (cid, vid), T.Scope("V"):
            x = T.alloc_ub(64, "float32")
            start = cid * 128 + vid * 64
            T.copy(X[start], x)
            T.tile.mul(x, x, scale + shift)
            T.copy(x, X[start])

    for length in (1, 128, 333):
        x = sample(torch.float32, length)
        assert_equal(launch(main, x, 0.5, 2)[0], x * 2.5)


def test_a_failed_assertion_stops_the_launch():
    x = torch.ones(8)

    @T.prim_func
    def main(X: like(x), n: T.int32):
        with T.Kernel(1, threads=1, is_npu=True):
            assert n < 8, "n is too large"

    launch(main, x, 7)
    with pytest.raises(jumar.KernelError, match="n is too large"):
        launch(main, x, 8)


def test_printing(capfd):
    @T.macro
    def body(x):
        T.printf("%s: %d %x %.2f 100%%\n", 'a "%d"', x.shape[0], 255, x[1])
        T.dump_tensor(x, 42, 4)

    on_tiles(body, torch.arange(8.0) / 2)
    output = capfd.readouterr().out
    assert 'a "%d": 8 ff 0.50 100%\n' in output
    assert "desc=42" in output
    assert "[0.000000, 0.500000, 1.000000, 1.500000]" in output
