"""Scalar functions and spellings that only this dialect has."""

from __future__ import annotations

import builtins
import functools
import inspect
import math
from collections.abc import Callable, Sequence
from typing import Any

from jumar.errors import JumarTypeError, JumarValueError
from jumar.trace import maths
from jumar.trace.buffer import Buffer, product
from jumar.trace.builder import Kind, current
from jumar.trace.control import Frame
from jumar.trace.dtypes import F32, as_dtype
from jumar.trace.expr import Expr, Index, Scalar, apply, as_expr, choose, convert, let, promote, truth
from jumar.trace.short import lanewise

__all__ = [
    "EQ",
    "GE",
    "GT",
    "LE",
    "LT",
    "NE",
    "Add",
    "Assert",
    "Mul",
    "PrimExpr",
    "Sub",
    "While",
    "acos",
    "acosh",
    "align_up",
    "asin",
    "asinh",
    "atan",
    "atan2",
    "atanh",
    "bind",
    "boolean",
    "break_loop",
    "buffer_store",
    "clz",
    "continue_loop",
    "copysign",
    "cosh",
    "double",
    "exp10",
    "fabs",
    "float",
    "half",
    "hypot",
    "index_to_coordinates",
    "int",
    "ldexp",
    "log1p",
    "long",
    "nextafter",
    "popcount",
    "round",
    "short",
    "sinh",
    "uint",
]

PrimExpr = Expr
boolean, short, int, uint, long = maths.bool, maths.int16, maths.int32, maths.uint32, maths.int64
half, float, double = maths.float16, maths.float32, maths.float64
fabs = maths.abs

_F64 = as_dtype("float64")


def _operator(function: str) -> Callable[[Scalar, Scalar], Expr]:
    return lambda a, b: apply(function, a, b)


Add, Sub, Mul = map(_operator, ("add", "sub", "mul"))
EQ, NE, LT, LE, GT, GE = map(_operator, ("eq", "ne", "lt", "le", "gt", "ge"))


def Assert(condition: Scalar, message: str = "") -> None:
    """As `assert`."""
    current().callers[-1].check(condition, lambda: message)


def While(condition: Scalar) -> Frame:
    """As `while`, in a `with` statement."""
    return Frame(lambda builder: (builder.open(Kind.LOOP, f"while {truth(condition).text}"), None))


def buffer_store(buffer: Buffer, value: Scalar, indices: Sequence[Index]) -> None:
    """As `buffer[indices] = value`."""
    buffer[tuple(indices)] = value


def bind(value: Scalar, type_annotation: object = None, *, var: object = None) -> Expr:
    """The value as it is now."""
    return let(as_expr(value))


def break_loop() -> None:
    """As `break`."""
    current().jump("break")


def continue_loop() -> None:
    """As `continue`."""
    current().jump("continue")


def align_up(x: Index, y: Index) -> Any:
    """The least multiple of `y` that is at least `x`."""
    return maths.ceildiv(x, y) * y


def index_to_coordinates(index: Index, shape: Sequence[Index]) -> list[Index]:
    """Where a row-major position lies in a shape."""
    return [index // product(shape[axis + 1 :]) % size for axis, size in enumerate(shape)]


def round(x: Scalar, rounding_mode: str = "ties-to-even") -> Expr:
    """The nearest whole number."""
    if rounding_mode not in ("ties-to-even", "ties-away-from-zero"):
        raise JumarValueError(
            f"there is no rounding mode {rounding_mode!r}", 'use "ties-to-even" or "ties-away-from-zero"'
        )
    return maths.nearbyint(x) if rounding_mode == "ties-to-even" else maths.round(x)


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
    return choose(builtins.abs(x) < 1e-7, x, copysign(of_magnitude(builtins.abs(x)), x))


def copysign(x1: Scalar, x2: Scalar) -> Expr:
    """The magnitude of `x1` with the sign of `x2`."""
    magnitude: Expr = builtins.abs(as_expr(x1))
    return choose(_has_sign(x2), -magnitude, magnitude)


def _has_sign(x: Scalar) -> Expr:
    negative: Expr = maths.reinterpret("int64", convert(x, _F64)) < 0
    return negative


def _angle(y: Expr, x: Expr) -> Expr:
    """Folds it into the first octant and halves it three times, after which a short series is exact."""
    rise, run = let(builtins.abs(y)), let(builtins.abs(x))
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
log1p = _in_float64(lambda x: choose(builtins.abs(x) < 1e-7, x - x * x / 2, maths.log(1 + x)))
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
