"""Each elementwise tile operation against torch in float64 or int64, on a length that ends inside a block."""

import operator

import pytest
import tilelang.language as T
import torch
from vector_kernel import FLOATS, SIGNED, UNSIGNED, assert_equal, assert_near, on_tiles, sample

N = 203
ARITHMETIC = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "max": torch.maximum,
    "min": torch.minimum,
}
UNARY = {
    "exp": torch.exp,
    "ln": torch.log,
    "abs": torch.abs,
    "sqrt": torch.sqrt,
    "rsqrt": torch.rsqrt,
    "reciprocal": torch.reciprocal,
    "relu": torch.relu,
    "sigmoid": torch.sigmoid,
    "silu": lambda x: x * torch.sigmoid(x),
    "sin": torch.sin,
    "cos": torch.cos,
}


def wide(tensor):
    return tensor.double() if tensor.dtype.is_floating_point else tensor.long()


def operands(dtype):
    return [sample(dtype, N, seed=seed, special=seed > 0) for seed in range(3)]


@pytest.mark.parametrize("dtype", FLOATS + SIGNED + UNSIGNED, ids=str)
@pytest.mark.parametrize("name", ARITHMETIC)
def test_arithmetic(name, dtype):
    operation = getattr(T.tile, name)
    out, a, b = operands(dtype)
    results = on_tiles(lambda d, e, x, y: (operation(d, x, y), operation(e, x, 3)), out, out, a, b)
    assert_equal(results[0], ARITHMETIC[name](wide(a), wide(b)))
    assert_equal(results[1], ARITHMETIC[name](wide(a), torch.tensor(3)))


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
@pytest.mark.parametrize("name", UNARY)
def test_functions_of_one_float(name, dtype):
    out, a, _ = operands(dtype)
    assert_near(on_tiles(getattr(T.tile, name), out, a)[0], UNARY[name](a.double()))


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
@pytest.mark.parametrize(
    ("body", "reference"),
    [
        (T.tile.div, lambda d, a, b: a / b),
        (lambda d, a, b: T.tile.div(d, a, 3), lambda d, a, b: a / 3),
        (T.tile.pow, lambda d, a, b: a**b),
        (T.tile.mul_add_dst, lambda d, a, b: d + a * b),
        (lambda d, a, b: T.tile.axpy(d, a, 0.5), lambda d, a, b: d + a * 0.5),
        (lambda d, a, b: T.tile.leaky_relu(d, a, 0.25), lambda d, a, b: torch.where(a >= 0, a, a / 4)),
        (lambda d, a, b: T.tile.sub(d, a, b[100]), lambda d, a, b: a - b[100]),
        (lambda d, a, b: T.tile.fill(d, b[100]), lambda d, a, b: b[100].expand(N)),
        (lambda d, a, b: T.tile.fill(d, -T.infinity(d.dtype)), lambda d, a, b: d - torch.inf),
        (lambda d, a, b: T.tile.clear(d), lambda d, a, b: d * 0),
    ],
)
def test_other_float_operations(body, reference, dtype):
    tensors = operands(dtype)
    assert_near(on_tiles(body, *tensors)[0], reference(*map(wide, tensors)))


@pytest.mark.parametrize("dtype", SIGNED + UNSIGNED, ids=str)
@pytest.mark.parametrize(
    ("body", "reference"),
    [
        (T.tile.bitwise_and, operator.and_),
        (T.tile.bitwise_or, operator.or_),
        (T.tile.bitwise_xor, operator.xor),
        (lambda d, a, b: T.tile.bitwise_not(d, a), lambda a, b: ~a),
        (lambda d, a, b: T.tile.bitwise_lshift(d, a, 3), lambda a, b: a << 3),
        (lambda d, a, b: T.tile.bitwise_rshift(d, a, 3), lambda a, b: a >> 3),
        (lambda d, a, b: T.tile.abs(d, a), lambda a, b: a.abs()),
        (lambda d, a, b: T.tile.relu(d, a), lambda a, b: a.relu()),
    ],
)
def test_integer_operations(body, reference, dtype):
    out, a, b = operands(dtype)
    assert_equal(on_tiles(body, out, a, b)[0], reference(wide(a), wide(b)))


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
@pytest.mark.parametrize(
    ("body", "reference"),
    [
        (lambda d, a, b: T.tile.clamp(d, a, -1, 2.0, 77), lambda a, b: a.clamp(-1, 2)),
        (lambda d, a, b: T.tile.clamp_min(d, a, -1, 77), lambda a, b: a.clamp(min=-1)),
        (lambda d, a, b: T.tile.clamp_max(d, a, 2, 77), lambda a, b: a.clamp(max=2)),
        (lambda d, a, b: T.tile.round(d, a, 77), lambda a, b: a.round()),
        (lambda d, a, b: T.tile.sub_experiment(d, a, b, 77), operator.sub),
        (lambda d, a, b: T.tile.abs_experiment(d, a, 77), lambda a, b: a.abs()),
        (lambda d, a, b: T.tile.mins_experiment(d, a, 2, 77), lambda a, b: a.clamp(max=2)),
        (lambda d, a, b: T.tile.arith_progression(d, 5, -2, 77), lambda a, b: 5.0 - 2 * torch.arange(N)),
    ],
)
def test_a_count_leaves_the_rest_alone(body, reference, dtype):
    out, a, b = operands(dtype)
    expected = torch.cat([reference(wide(a), wide(b))[:77], wide(out)[77:]])
    assert_equal(on_tiles(body, out, a, b)[0], expected)


@pytest.mark.parametrize("dtype", [*FLOATS, torch.int16, torch.int32], ids=str)
def test_an_index_vector(dtype):
    (result,) = on_tiles(lambda d: T.tile.createvecindex(d, -7), sample(dtype, 3, 32))
    assert_equal(result, torch.arange(-7, 89).view(3, 32))


def test_a_buffer_of_one_element_is_a_scalar():
    assert_equal(on_tiles(T.tile.fill, torch.zeros(4, 8), torch.tensor([2.5]))[0], torch.full((4, 8), 2.5))


def test_slices_as_operands():
    out, a = sample(torch.float32, 4, 32), sample(torch.float32, 4, 32, seed=1)

    def body(d, x):
        return T.tile.add(d[1, :], x[0, :], x[3, :]), T.tile.mul(d[2:, 8:24], x[:2, 16:], 2)

    expected = out.clone()
    expected[1], expected[2:, 8:24] = a[0] + a[3], a[:2, 16:] * 2
    assert_equal(on_tiles(body, out, a)[0], expected)


def bits_of(mask):
    return ((mask.long()[:, None] >> torch.arange(8)) & 1).flatten().bool()


@pytest.mark.parametrize("dtype", [torch.float16, torch.float32, torch.int32], ids=str)
@pytest.mark.parametrize("mode", ["EQ", "NE", "LT", "LE", "GT", "GE"])
def test_compare(mode, dtype):
    a, b = (sample(dtype, 256, seed=seed, special=True) for seed in (1, 2))
    b[100:120], mask = a[100:120], torch.zeros(32, dtype=torch.uint8)

    def body(m, n, x, y):
        return T.tile.compare(m, x, y, mode), T.tile.compare(n, x, 0.0, mode)

    masks = on_tiles(body, mask, mask, a, b)
    assert_equal(bits_of(masks[0]), getattr(operator, mode.lower())(a, b))
    assert_equal(bits_of(masks[1]), getattr(operator, mode.lower())(a, 0))


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
@pytest.mark.parametrize("mode", ["VSEL_TENSOR_TENSOR_MODE", "VSEL_CMPMASK_SPR", "VSEL_TENSOR_SCALAR_MODE"])
def test_select(mode, dtype):
    (out, a, b), mask = operands(dtype), sample(torch.uint8, 32)
    is_scalar = "SCALAR" in mode
    results = on_tiles(
        lambda d, m, x, y: T.tile.select(d, m, x, 1.5 if is_scalar else y, mode), out, mask, a, b
    )
    assert_equal(results[0], torch.where(bits_of(mask)[:N], a, 1.5 if is_scalar else b))


ROUNDINGS = {
    "CAST_RINT": torch.round,
    "CAST_ROUND": lambda x: (x.abs() + 0.5).floor() * x.sign(),
    "CAST_FLOOR": torch.floor,
    "CAST_CEIL": torch.ceil,
    "CAST_TRUNC": torch.trunc,
}


@pytest.mark.parametrize("mode", ROUNDINGS)
@pytest.mark.parametrize(
    ("source", "target"),
    [
        (torch.float32, torch.int32),
        (torch.float32, torch.int64),
        (torch.float32, torch.int16),
        (torch.float32, torch.float32),
        (torch.float16, torch.int8),
        (torch.float16, torch.uint8),
        (torch.bfloat16, torch.int32),
    ],
    ids=str,
)
def test_cast_to_whole_numbers(source, target, mode):
    a = torch.cat([torch.arange(-40, 40) / 4, torch.tensor([300.0, -300.0, 6e4, -6e4])]).to(source)
    expected = ROUNDINGS[mode](a.double())
    if not target.is_floating_point:
        expected = expected.clamp(torch.iinfo(target).min, torch.iinfo(target).max)
    result, _ = on_tiles(lambda d, x: T.tile.cast(d, x, mode=mode, count=84), torch.zeros(84).to(target), a)
    assert_equal(result, expected)


@pytest.mark.parametrize(
    ("source", "target"),
    [
        *[(torch.float32, narrow) for narrow in (torch.float16, torch.bfloat16, torch.float8_e5m2)],
        *[
            (other, torch.float32)
            for other in (torch.float16, torch.bfloat16, torch.float8_e4m3fn, *SIGNED[1:])
        ],
        *[(other, torch.float16) for other in (torch.int8, torch.uint8, torch.int16)],
        (torch.int32, torch.int64),
    ],
    ids=str,
)
def test_cast_to_nearest(source, target):
    a, out = sample(source, N, special=source != torch.float8_e4m3fn), torch.zeros(N).to(target)
    by_cast, by_copy, _ = on_tiles(
        lambda d, e, x: (T.tile.cast(d, x, "CAST_NONE", N), T.copy(x, e)), out, out, a
    )
    assert_equal(by_cast, a)
    assert_equal(by_copy, a)


@pytest.mark.parametrize(
    ("mode", "steps"),
    [
        ("CAST_RINT", [0, 2, -2]),
        ("CAST_ROUND", [1, 2, -2]),
        ("CAST_FLOOR", [0, 1, -2]),
        ("CAST_CEIL", [1, 2, -1]),
        ("CAST_TRUNC", [0, 1, -1]),
        ("CAST_ODD", [1, 1, -1]),
    ],
)
def test_cast_of_ties_to_half(mode, steps):
    ties = torch.tensor([1024.5, 1025.5, -1025.5])
    result, _ = on_tiles(lambda d, x: T.tile.cast(d, x, mode, 3), ties.half(), ties)
    assert_equal(result, 1024 * ties.sign() + torch.tensor(steps))


def test_int32_to_half_is_scaled():
    a = torch.arange(-40, 40, dtype=torch.int32) * 999
    result, _ = on_tiles(
        lambda d, x: (T.set_deq_scale(0.25), T.tile.cast(d, x, "CAST_NONE", 80)), a.half(), a
    )
    assert_equal(result, a / 4)
