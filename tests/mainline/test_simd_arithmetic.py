"""The `T.simd` functions that work on each lane by itself."""

import math
import operator
from fractions import Fraction

import numpy as np
import pytest
import tilelang.ascend.language as T
from simd_harness import active, assert_same, random_lanes, random_mask, run
from tilelang.ascend.language import simd as S

MASK = random_mask()
FLOATS, INTEGERS = ["float32", "float16"], ["int32", "uint16", "int8"]


def lane_by_lane(rule, *arrays, old=0):
    """`rule` takes Python numbers. Its result wraps, or is rounded, to the first array's dtype."""
    first = arrays[0]
    values = [rule(*lane) for lane in zip(*(array.ravel().tolist() for array in arrays), strict=True)]
    if first.dtype.kind != "f":
        values = np.array([value % 2**64 for value in values], np.uint64)
    with np.errstate(over="ignore"):
        result = np.array(values).astype(first.dtype).reshape(first.shape)
    return np.where(active(MASK, first), result, old).astype(first.dtype)


def cases(table):
    return [
        pytest.param(name, rule, d, id=f"{name}-{d}")
        for name, (rule, dtypes) in table.items()
        for d in dtypes
    ]


BINARY = {
    "vadd": (operator.add, FLOATS + INTEGERS),
    "vsub": (operator.sub, FLOATS + INTEGERS),
    "vmul": (operator.mul, FLOATS + INTEGERS),
    "vdiv": (operator.truediv, FLOATS),
    "vmax": (max, FLOATS + INTEGERS),
    "vmin": (min, FLOATS + INTEGERS),
    "vand": (operator.and_, INTEGERS),
    "vor": (operator.or_, INTEGERS),
    "vxor": (operator.xor, INTEGERS),
    "vabsdif": (lambda a, b: abs(a - b), FLOATS + INTEGERS),
    "vprelu": (lambda a, b: a if a >= 0 else a * b, FLOATS),
}
UNARY = {
    "vabs": (abs, [*FLOATS, "int16"]),
    "vneg": (operator.neg, [*FLOATS, "int16"]),
    "vrelu": (lambda a: max(a, 0), [*FLOATS, "int32"]),
    "vnot": (operator.invert, INTEGERS),
}
WITH_THREE = {
    "vadds": (lambda a: a + 3, FLOATS + INTEGERS),
    "vmuls": (lambda a: a * 3, FLOATS + INTEGERS),
    "vmaxs": (lambda a: max(a, 3), FLOATS + INTEGERS),
    "vmins": (lambda a: min(a, 3), FLOATS + INTEGERS),
    "vshls": (lambda a: a << 3, INTEGERS),
    "vshrs": (lambda a: a >> 3, INTEGERS),
    "vlrelu": (lambda a: a if a >= 0 else a * 3, FLOATS),
}


@pytest.mark.parametrize(("name", "rule", "dtype"), cases(BINARY))
def test_two_registers(name, rule, dtype):
    a, b = random_lanes(dtype, 1), random_lanes(dtype, 2)
    assert_same(run(getattr(S, name), a, b, MASK), lane_by_lane(rule, a, b))


@pytest.mark.parametrize(("name", "rule", "dtype"), cases(UNARY))
def test_one_register(name, rule, dtype):
    a = random_lanes(dtype)
    assert_same(run(getattr(S, name), a, MASK), lane_by_lane(rule, a))


@pytest.mark.parametrize(("name", "rule", "dtype"), cases(WITH_THREE))
def test_register_and_scalar(name, rule, dtype):
    a = random_lanes(dtype)
    assert_same(run(lambda x, mask: getattr(S, name)(x, 3, mask), a, MASK), lane_by_lane(rule, a))


@pytest.mark.parametrize("dtype", ["int32", "uint16"])
@pytest.mark.parametrize(("name", "rule"), [("vshl", operator.lshift), ("vshr", operator.rshift)])
def test_shifts_take_signed_counts(name, rule, dtype):
    a, counts = random_lanes(dtype), random_lanes(dtype.removeprefix("u"), 1) % 16
    assert_same(run(getattr(S, name), a, counts, MASK), lane_by_lane(rule, a, counts))


def test_bit_operations_take_floats():
    a, b = random_lanes("float32", 1), random_lanes("float32", 2)
    assert_same(run(S.vand, a, b).view("int32"), a.view("int32") & b.view("int32"))


@pytest.mark.parametrize(("name", "rule"), [("vexp", math.exp), ("vln", math.log), ("vsqrt", math.sqrt)])
def test_special_functions(name, rule):
    a = random_lanes("float32", low=0.01, high=20)
    np.testing.assert_array_max_ulp(run(getattr(S, name), a, MASK), lane_by_lane(rule, a), 2)


def test_vexpdif():
    a, b = random_lanes("float32", 1, -9, 9), random_lanes("float32", 2, -9, 9)
    np.testing.assert_array_max_ulp(run(S.vexpdif, a, b, MASK), lane_by_lane(math.exp, a - b), 2)


@pytest.mark.parametrize(
    ("name", "value", "flushed", "kept"),
    [
        ("vexp", -95, 0, math.exp(-95)),
        ("vln", 2**-140, -math.inf, math.log(2**-140)),
        ("vsqrt", 2**-140, 0, 2**-70),
    ],
)
def test_subnormals_are_flushed_unless_asked_for(name, value, flushed, kept):
    function, a = getattr(S, name), np.full((1, 64), value, "float32")
    bare, precise = run(lambda x: (function(x), function(x, precision="ftz_false")), a, results=2)
    assert bare[0, 0] == flushed
    assert precise[0, 0] == pytest.approx(kept, rel=1e-3, abs=0)


def variable(value):
    register = S.alloc_var(value.dtype)
    register[0] = value
    return register


@pytest.mark.parametrize("mode", ["MODE_ZEROING", "MODE_MERGING"])
@pytest.mark.parametrize(
    ("name", "rule"),
    [
        ("vmula", lambda d, a, b: d + a * b),
        ("vmadd", lambda d, a, b: d * a + b),
        ("vaxpy", lambda d, a, b: a * 7 + d),
    ],
)
def test_fused_operations_round_once(name, rule, mode):
    def fused(d, a, b, mask):
        total = variable(d)
        getattr(S, name)(total, a, 7 if name == "vaxpy" else b, mask, mode)
        return total

    d, a, b = (random_lanes("float32", seed) for seed in range(3))
    old = d if mode == "MODE_MERGING" else 0
    expected = lane_by_lane(lambda *lane: float(rule(*map(Fraction, lane))), d, a, b, old=old)
    assert_same(run(fused, d, a, b, MASK), expected)


@pytest.mark.parametrize(
    ("function", "rule"),
    [
        (lambda a, mask: S.vadds(a, 1, mask, "MODE_MERGING"), lambda a: a + 1),
        (lambda a, mask: S.vdiv(a, a, mask, "MODE_MERGING"), lambda a: 1),
        (lambda a, mask: S.vdup(5, "float32", mask, "MODE_MERGING"), lambda a: 5),
    ],
)
def test_merging_keeps_the_lanes_of_the_target(function, rule):
    def merged(old, a, mask):
        target = variable(old)
        target[0] = function(a, mask)
        return target

    old, a = random_lanes("float32", 1), random_lanes("float32", 2)
    assert_same(run(merged, old, a, MASK), lane_by_lane(rule, a, old=old))


@pytest.mark.parametrize("dtype", ["float16", "uint8"])
def test_vdup_and_vsel(dtype):
    a, b = random_lanes(dtype, 1), random_lanes(dtype, 2)
    dup, chosen = run(lambda x, y, mask: (S.vdup(7, dtype, mask), S.vsel(x, y, mask)), a, b, MASK, results=2)
    assert_same(dup, lane_by_lane(lambda _: 7, a))
    assert_same(chosen, lane_by_lane(lambda x: x, a, old=b))


@pytest.mark.parametrize("dtype", ["int32", "uint32"])
@pytest.mark.parametrize(
    ("name", "total"),
    [
        ("vaddc", lambda a, b, c: a + b),
        ("vaddcs", lambda a, b, c: a + b + c),
        ("vsubc", lambda a, b, c: 2**32 + a - b),
        ("vsubcs", lambda a, b, c: 2**32 + a - b - (1 - c)),
    ],
)
def test_carries(name, total, dtype):
    def function(x, y, carry, mask):
        pair = getattr(S, name)(x, y, carry, mask) if name.endswith("s") else getattr(S, name)(x, y, mask)
        return S.pair_get(pair, 0), S.pair_get(pair, 1)

    a, b, carry = random_lanes("uint32", 1), random_lanes("uint32", 2), random_mask(3)
    b[:, :8], b[:, 8:16] = a[:, :8], ~a[:, 8:16]  # where the carry alone decides
    carries, result = run(function, a.view(dtype), b.view(dtype), carry, MASK, results=2)
    assert_same(result, lane_by_lane(total, a, b, active(carry, a)).view(dtype))
    assert_same(carries[:, ::4], lane_by_lane(lambda *lane: total(*lane) >> 32, a, b, active(carry, a)) == 1)


@pytest.mark.parametrize("dtype", ["int32", "uint32"])
def test_vmull(dtype):
    a, b = random_lanes(dtype, 1), random_lanes(dtype, 2)
    low, high = run(S.vmull, a, b, MASK, results=2)
    assert_same(low, lane_by_lane(operator.mul, a, b))
    assert_same(high, lane_by_lane(lambda x, y: x * y >> 32, a, b))


@pytest.mark.parametrize("op", ["eq", "ne", "lt", "le", "gt", "ge"])
@pytest.mark.parametrize("dtype", ["float32", "int16"])
def test_comparisons(op, dtype):
    a, b = ((random_lanes(dtype, seed).astype(int) % 5).astype(dtype) for seed in (1, 2))
    both = run(lambda x, y, mask: (S.vcmp(x, y, mask, op), S.vcmps(x, 2, mask, op)), a, b, MASK, results=2)
    for bits, other in zip(both, (b, 2), strict=True):
        expected = np.zeros_like(MASK)
        active(expected, a)[...] = getattr(operator, op)(a, other) & active(MASK, a)
        assert_same(bits, expected)


def test_a_mask_for_wide_lanes_enables_every_second_narrow_one():
    a = random_lanes("int16")
    result = run(lambda x: T.reinterpret(S.vadds(x, 0, S.pset(32)), "int16x128"), a)
    assert_same(result[:, ::2], a[:, ::2])
    assert not result[:, 1::2].any()
