"""Spellings of scalars and statements that only this dialect has."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from jumar.errors import JumarValueError
from jumar.trace import maths
from jumar.trace.buffer import Buffer, product
from jumar.trace.builder import Kind, current
from jumar.trace.control import Frame
from jumar.trace.expr import Expr, Index, Scalar, apply, as_expr, let, truth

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
    "align_up",
    "bind",
    "boolean",
    "break_loop",
    "buffer_store",
    "continue_loop",
    "double",
    "fabs",
    "float",
    "half",
    "index_to_coordinates",
    "int",
    "long",
    "round",
    "short",
    "uint",
]

PrimExpr = Expr
boolean, short, int, uint, long = maths.bool, maths.int16, maths.int32, maths.uint32, maths.int64
half, float, double = maths.float16, maths.float32, maths.float64
fabs = maths.abs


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
