"""Scalar functions that the IR lacks, written in those that it has."""

from __future__ import annotations

import functools
import inspect
import math
from collections.abc import Callable

from jumar.errors import JumarTypeError
from jumar.trace import maths
from jumar.trace.dtypes import F32, as_dtype
from jumar.trace.expr import Expr, Scalar, as_expr, choose, convert, let, promote
from jumar.trace.short import lanewise

__all__ = [
    "acos",
    "acosh",
    "asin",
    "asinh",
    "atan",
    "atan2",
    "atanh",
    "clz",
    "copysign",
    "cosh",
    "exp10",
    "hypot",
    "ldexp",
    "log1p",
    "nextafter",
    "popcount",
    "sinh",
]


_F64 = as_dtype("float64")


def _in_float64(formula: Callable[..., Expr]) -> Callable[..., Expr]:
    """The spare digits absorb what the formula's cancellations lose."""

    @lanewise
    @functools.wraps(formula)
    def function(*args: Scalar, **keywords: Scalar) -> Expr:
        values = inspect.signature(formula).bind(*args, **keywords).args
        kind = promote(values)
        wide = [let(convert(value, _F64)) for value in values]
        return convert(formula(*wide), kind if kind.is_float else F32)

    return function


def _odd(x: Expr, of_magnitude: Callable[[Expr], Expr]) -> Expr:
    """An odd function whose slope at 0 is 1."""
    return choose(abs(x) < 1e-7, x, copysign(of_magnitude(abs(x)), x))


def copysign(x1: Scalar, x2: Scalar) -> Expr:
    """The magnitude of `x1` with the sign of `x2`."""
    magnitude: Expr = abs(as_expr(x1))
    return choose(_has_sign(x2), -magnitude, magnitude)


def _has_sign(x: Scalar) -> Expr:
    negative: Expr = maths.reinterpret("int64", convert(x, _F64)) < 0
    return negative


def _angle(y: Expr, x: Expr) -> Expr:
    """Folds it into the first octant and halves it three times, after which a short series is exact."""
    rise, run = let(abs(y)), let(abs(x))
    ratio = maths.min(rise, run) / maths.max(rise, run)
    slope = let(choose(rise == run, convert(rise > 0, _F64), ratio))
    for _ in range(3):
        slope = let(slope / (1 + maths.sqrt(1 + slope * slope)))
    series = convert(0, _F64)
    for power in range(15, 0, -2):
        series = convert(1 / power, _F64) - slope * slope * series
    half_turn = convert(math.pi, _F64)
    angle = let(8 * slope * series)
    angle = let(choose(rise > run, half_turn / 2 - angle, angle))
    return copysign(let(choose(_has_sign(x), half_turn - angle, angle)), y)


def nextafter(x1: Scalar, x2: Scalar) -> Expr:
    """The number that follows `x1` on the way to `x2`."""
    kind = promote((x1, x2))
    if not kind.is_float:
        raise JumarTypeError(f"T.nextafter needs floats, not {kind.name}", "add or subtract 1")
    start, goal, word = let(convert(x1, kind)), let(convert(x2, kind)), as_dtype(f"int{kind.bits}")
    step = choose((start < goal) == (start > 0), 1, -1)
    moved = maths.reinterpret(kind, convert(maths.reinterpret(word, start) + step, word))
    moved = choose(start == 0, copysign(maths.reinterpret(kind, convert(1, word)), goal), moved)
    return choose((start < goal) | (start > goal), moved, choose(start == goal, goal, start + goal))


exp10 = _in_float64(lambda x: maths.exp(x * convert(math.log(10), _F64)))
expm1 = _in_float64(lambda x: choose(abs(x) < 1e-7, x + x * x / 2, maths.exp(x) - 1))
log1p = _in_float64(lambda x: choose(abs(x) < 1e-7, x - x * x / 2, maths.log(1 + x)))
cosh = _in_float64(lambda x: (maths.exp(x) + maths.exp(-x)) / 2)
sinh = _in_float64(lambda x: _odd(x, lambda a: (maths.exp(a) - maths.exp(-a)) / 2))
asinh = _in_float64(lambda x: _odd(x, lambda a: maths.log(a + maths.sqrt(a * a + 1))))
atanh = _in_float64(lambda x: _odd(x, lambda a: maths.log((1 + a) / (1 - a)) / 2))
acosh = _in_float64(lambda x: maths.log(x + maths.sqrt(x - 1) * maths.sqrt(x + 1)))
hypot = _in_float64(lambda x1, x2: maths.sqrt(x1 * x1 + x2 * x2))
ldexp = _in_float64(lambda x1, x2: x1 * maths.exp2(x2))
atan2 = _in_float64(lambda x1, x2: _angle(x1, x2))
atan = _in_float64(lambda x: _angle(x, convert(1, _F64)))
asin = _in_float64(lambda x: _angle(x, maths.sqrt((1 - x) * (1 + x))))
acos = _in_float64(lambda x: _angle(maths.sqrt((1 - x) * (1 + x)), x))


def _bits_of(x: Scalar) -> Expr:
    value = as_expr(x)
    if value.kind.is_float:
        raise JumarTypeError(f"bits are counted in integers, not in {value.dtype}", "use T.reinterpret first")
    return let(convert(convert(value, as_dtype(f"uint{value.kind.bits}")), as_dtype("uint64")))


def popcount(x: Scalar) -> Expr:
    """How many bits are set."""
    bits = _bits_of(x)
    for width in (1, 2, 4, 8, 16, 32):
        low_halves = convert((2**64 - 1) // (2**width + 1), bits.kind)
        bits = let((bits & low_halves) + (bits >> width & low_halves))
    return convert(bits, as_expr(x).kind)


def clz(x: Scalar) -> Expr:
    """How many bits above the highest set one are clear."""
    bits = _bits_of(x)
    for shift in (1, 2, 4, 8, 16, 32):
        bits = let(bits | bits >> shift)
    return as_expr(x).kind.bits - convert(popcount(bits), as_dtype("int32"))
