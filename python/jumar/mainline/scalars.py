"""Scalar functions and spellings that only this dialect has."""

from __future__ import annotations

import builtins
import math
from collections.abc import Callable, Sequence
from typing import Any

from jumar.errors import JumarTypeError, JumarValueError
from jumar.trace import maths
from jumar.trace.buffer import product
from jumar.trace.builder import current
from jumar.trace.dtypes import F32, as_dtype
from jumar.trace.expr import Expr, Index, Scalar, apply, as_expr, choose, convert, let, promote

__all__ = [
    "EQ",
    "GE",
    "GT",
    "LE",
    "LT",
    "NE",
    "Add",
    "Mul",
    "PrimExpr",
    "Sub",
    "acosh",
    "align_up",
    "asinh",
    "atanh",
    "bind",
    "boolean",
    "break_loop",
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


def bind(value: Scalar) -> Expr:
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

    def function(*values: Scalar) -> Expr:
        kind = promote(values)
        return convert(formula(*(convert(value, _F64) for value in values)), kind if kind.is_float else F32)

    return function


def _odd(x: Expr, of_magnitude: Callable[[Expr], Expr]) -> Expr:
    """An odd function whose slope at 0 is 1."""
    return choose(builtins.abs(x) < 1e-7, x, copysign(of_magnitude(builtins.abs(x)), x))


def copysign(x1: Scalar, x2: Scalar) -> Expr:
    """The magnitude of `x1` with the sign of `x2`."""
    magnitude: Expr = builtins.abs(as_expr(x1))
    return choose(maths.reinterpret("int64", convert(x2, _F64)) < 0, -magnitude, magnitude)


exp10 = _in_float64(lambda x: maths.exp(x * convert(math.log(10), _F64)))
log1p = _in_float64(lambda x: choose(builtins.abs(x) < 1e-7, x - x * x / 2, maths.log(1 + x)))
cosh = _in_float64(lambda x: (maths.exp(x) + maths.exp(-x)) / 2)
sinh = _in_float64(lambda x: _odd(x, lambda a: (maths.exp(a) - maths.exp(-a)) / 2))
asinh = _in_float64(lambda x: _odd(x, lambda a: maths.log(a + maths.sqrt(a * a + 1))))
atanh = _in_float64(lambda x: _odd(x, lambda a: maths.log((1 + a) / (1 - a)) / 2))
acosh = _in_float64(lambda x: maths.log(x + maths.sqrt(x - 1) * maths.sqrt(x + 1)))
hypot = _in_float64(lambda x, y: maths.sqrt(x * x + y * y))
ldexp = _in_float64(lambda x, exponent: x * maths.exp2(exponent))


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
