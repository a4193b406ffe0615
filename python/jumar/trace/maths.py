"""The scalar functions and dtypes that both dialects have."""

from __future__ import annotations

import builtins
import functools
import math
from collections.abc import Callable
from typing import Any

from jumar.errors import JumarTypeError, JumarValueError
from jumar.trace.builder import Kind, current
from jumar.trace.dtypes import BOOL, F32, I32, TypeName, as_dtype, find_dtype
from jumar.trace.expr import (
    Cell,
    Expr,
    Scalar,
    apply,
    as_expr,
    bitcast,
    cast_to,
    choose,
    constant,
    convert,
    let,
    logic,
    new_symbol,
    truth,
)
from jumar.trace.short import Short, lanes_of, lanewise, split_dtype
from jumar.trace.values import Vector

__all__ = [
    "And",
    "Cast",
    "Div",
    "FloatImm",
    "FloorDiv",
    "FloorMod",
    "IntImm",
    "Max",
    "Min",
    "Mod",
    "Not",
    "Or",
    "Select",
    "abs",
    "bfloat16",
    "bitwise_and",
    "bitwise_not",
    "bitwise_or",
    "bitwise_xor",
    "bool",
    "cast",
    "cdiv",
    "ceil",
    "ceildiv",
    "clamp",
    "const",
    "cos",
    "e4m3_float8",
    "e5m2_float8",
    "erf",
    "exp",
    "exp2",
    "float8_e4m3",
    "float8_e4m3fn",
    "float8_e5m2",
    "float16",
    "float32",
    "float64",
    "floor",
    "floordiv",
    "floormod",
    "fmod",
    "if_then_else",
    "infinity",
    "int8",
    "int16",
    "int32",
    "int64",
    "isfinite",
    "isinf",
    "isnan",
    "likely",
    "log",
    "log2",
    "log10",
    "max",
    "max_value",
    "min",
    "min_value",
    "nearbyint",
    "pow",
    "power",
    "reinterpret",
    "round",
    "rsqrt",
    "shift_left",
    "shift_right",
    "sigmoid",
    "sin",
    "sqrt",
    "tan",
    "tanh",
    "trunc",
    "truncdiv",
    "truncmod",
    "uint8",
    "uint16",
    "uint32",
    "uint64",
]  # fmt: skip


def _keeping_type(name: str) -> Callable[[int, Any], Any]:
    def method(a: int, b: Any) -> Any:
        result = getattr(int, name)(a, b)
        return result if result is NotImplemented else ConstantInt(result)

    return method


class ConstantInt(int):
    """An int that also answers as upstream's constant nodes do."""

    dtype = TypeName("int32")

    @property
    def value(self) -> int:
        return int(self)

    def astype(self, dtype: object) -> Any:
        return cast(self, dtype)


for _name in ("add", "sub", "mul", "floordiv", "mod"):
    for _method in (f"__{_name}__", f"__r{_name}__"):
        setattr(ConstantInt, _method, _keeping_type(_method))


def _plain(result: Expr, *arguments: object) -> Any:
    """A result that is known, as a Python number, so that it also serves outside a kernel."""
    is_untyped = not any(isinstance(argument, Expr) for argument in arguments)
    if result.constant is not None and not result.kind.is_float and (result.kind is I32 or is_untyped):
        return builtins.bool(result) if result.kind is BOOL else ConstantInt(result)
    return result


# ---- Types ----


def typed(name: TypeName, value: Any, *lanes: Any) -> Any:
    """What calling a dtype gives: a new symbol, a converted value, or a short vector of these lanes."""
    if value is None:
        return new_symbol("n", as_dtype(name))
    if name.lanes > 1:
        return Short((value, *lanes) if lanes else lanes_of(value, name.lanes)).astype(name)
    return cast(float(value) if isinstance(value, str) else value, name)


bool = TypeName("bool")
int8, int16, int32, int64 = (TypeName(f"int{bits}") for bits in (8, 16, 32, 64))
uint8, uint16, uint32, uint64 = (TypeName(f"uint{bits}") for bits in (8, 16, 32, 64))
float16, float32, float64 = (TypeName(f"float{bits}") for bits in (16, 32, 64))
bfloat16 = TypeName("bfloat16")
float8_e4m3 = float8_e4m3fn = e4m3_float8 = TypeName("float8_e4m3fn")
float8_e5m2 = e5m2_float8 = TypeName("float8_e5m2")


def cast(
    value: Scalar | Short, dtype: object, round: str = "", sat: builtins.bool = True, rbits: object = None
) -> Any:
    """Converts as C does: a float is truncated on its way to an integer. The other arguments are for GPUs."""
    if round not in ("", "rn") or not sat:
        current().warn("on Ascend upstream ignores a cast's `round` and `sat`", "use T.simd.vcvt")
    if isinstance(value, Short):
        return value.astype(dtype)
    if split_dtype(dtype)[1] > 1:
        lanes = (
            value.as_short() if hasattr(value, "as_short") else Short(lanes_of(value, split_dtype(dtype)[1]))
        )
        return lanes.astype(dtype)
    result = cast_to(value, as_dtype(dtype))
    return _plain(result, result)


def Cast(dtype: object, value: Scalar, annotations: object = None) -> Any:
    """`cast`, with the dtype first."""
    return cast(value, dtype)


def const(value: int | float, dtype: object = None) -> Any:
    """A constant of that dtype."""
    return cast(value, dtype or as_expr(value).kind)


IntImm = FloatImm = Cast


def reinterpret(dtype: Any, value: Any) -> Any:
    """The same bits in another dtype of the same width. The arguments may come in either order."""
    if isinstance(dtype, (Vector, Expr)) or (find_dtype(dtype) is None and find_dtype(value) is not None):
        dtype, value = value, dtype
    if isinstance(value, Vector):
        return value.reinterpreted(dtype)
    (kind, lanes), source = split_dtype(dtype), as_expr(value)
    if lanes > 1:
        return Short([source]).reinterpreted(dtype)
    if kind.bits != source.kind.bits:
        raise JumarTypeError(
            f"{source.dtype} has {source.kind.bits} bits and {kind.name} has {kind.bits}",
            "convert to a dtype of the same width first, with T.cast",
        )
    return bitcast(source, kind)


def infinity(dtype: object) -> Expr:
    """Positive infinity. Its negation is the usual value for a mask."""
    kind = as_dtype(dtype)
    if not kind.is_float:
        raise JumarValueError(f"{kind.name} has no infinity", "use T.max_value or T.min_value")
    return constant(math.inf, kind)


def max_value(dtype: object) -> Expr:
    """The largest finite value of a dtype."""
    kind = as_dtype(dtype)
    return constant(kind.largest, kind)


def min_value(dtype: object) -> Expr:
    """The most negative finite value of a dtype."""
    kind = as_dtype(dtype)
    return -max_value(kind) if kind.is_float else constant(-(2 ** (kind.bits - 1)) * kind.is_signed, kind)


# ---- Choices and logic ----


def choose_in_branches(condition: object, if_true: Callable[[], Any], if_false: Callable[[], Any]) -> Any:
    """For sides that may be registers, which take statements to compute."""
    builder, test = current(), truth(condition)
    start, effects = len(builder.lines), builder.effects
    branch = builder.open(Kind.BRANCH, f"if {test.text}")
    first = if_true()
    if not isinstance(first, Vector) and builder.effects == effects:
        builder.blocks.pop()
        del builder.lines[start]
        return choose(test, first, if_false())
    # Only now is the type of the result known, and it has to be declared before the branch.
    end = len(builder.lines)
    result: Any = first.new_variable() if isinstance(first, Vector) else Cell(as_expr(first).kind, 0)
    builder.lines[start:] = builder.lines[end:] + builder.lines[start:end]
    result.assign(first)
    builder.close(branch)
    branch = builder.open_else()
    result.assign(if_false())
    builder.close(branch)
    result.name = "choice"
    return result.settled() if isinstance(result, Vector) else let(result)


@lanewise
def if_then_else(cond: object, t: Any, f: Any) -> Any:
    """`t` where `cond` holds, else `f`. Only the chosen side is evaluated."""
    if isinstance(t, Vector):
        return choose_in_branches(cond, lambda: t, lambda: f)
    return _plain(choose(cond, t, f), t, f)


def Select(condition: object, true_value: Scalar, false_value: Scalar) -> Any:
    """The same as `if_then_else`."""
    return if_then_else(condition, true_value, false_value)


def And(a: object, b: object, *more: object) -> Any:
    """Whether all hold."""
    return _plain(functools.reduce(functools.partial(logic, "and"), (b, *more), truth(a)))


def Or(a: object, b: object, *more: object) -> Any:
    """Whether any holds."""
    return _plain(functools.reduce(functools.partial(logic, "or"), (b, *more), truth(a)))


def Not(a: object) -> Any:
    """Whether it does not hold."""
    return _plain(~truth(a))


def likely(cond: Any) -> Any:
    """The condition itself; the hint changes no value."""
    return cond


# ---- Arithmetic ----


def _extreme(name: str, values: tuple[Any, ...]) -> Any:
    if not any(isinstance(value, Expr) for value in values) and any(isinstance(v, float) for v in values):
        return getattr(builtins, name)(map(float, values))
    return _plain(functools.reduce(functools.partial(apply, name), values), *values)


@lanewise
def min(a: Scalar, b: Scalar, *more: Scalar) -> Any:
    """The least."""
    return _extreme("min", (a, b, *more))


@lanewise
def max(a: Scalar, b: Scalar, *more: Scalar) -> Any:
    """The largest."""
    return _extreme("max", (a, b, *more))


@lanewise
def clamp(dst: Scalar, min_val: Scalar, max_val: Scalar) -> Any:
    """`min(max(dst, min_val), max_val)`."""
    return min(max(dst, min_val), max_val)


def _binary(function: str, summary: str) -> Callable[[Scalar, Scalar], Any]:
    def binary(a: Any = None, b: Any = None, *, x: Any = None, y: Any = None) -> Any:
        a, b = (x if a is None else a), (y if b is None else b)  # upstream uses both pairs of names
        if function in ("floordiv", "floormod", "div", "rem") and isinstance(b, int) and b == 0:
            raise JumarValueError("this divides by zero", "check how the divisor is computed")
        return _plain(apply(function, a, b), a, b)

    binary.__doc__ = summary
    return lanewise(binary)


floordiv = FloorDiv = _binary("floordiv", "The quotient, rounded down.")
floormod = FloorMod = _binary("floormod", "The remainder, with the sign of `b`.")
truncdiv = Div = _binary("div", "The quotient; between integers, rounded towards zero.")
truncmod = Mod = fmod = _binary("rem", "The remainder, with the sign of `a`.")
pow = power = _binary("pow", "`a` to the power `b`.")
bitwise_and = _binary("and", "`a & b`.")
bitwise_or = _binary("or", "`a | b`.")
bitwise_xor = _binary("xor", "`a ^ b`.")
shift_left = _binary("shl", "`a << b`.")
shift_right = _binary("shr", "`a >> b`, arithmetic when `a` is signed.")
Min, Max = min, max


def ceildiv(lhs: Scalar, rhs: Scalar) -> Any:
    """The quotient, rounded up."""
    return floordiv(lhs + (rhs - 1), rhs)


cdiv = ceildiv


def bitwise_not(x: Scalar) -> Any:
    """`~x`."""
    return _plain(apply("not", x), x)


@lanewise
def abs(x: Scalar) -> Any:
    """The absolute value."""
    return _plain(apply("abs", x), x)


def _real(x: Scalar) -> Expr:
    """An integer or an 8-bit float is taken as a float32."""
    value = as_expr(x)
    return value if value.kind.is_float and value.kind.bits > 8 else convert(value, F32)


def _unary(function: str, summary: str, *, keeps_integers: builtins.bool = False) -> Callable[[Scalar], Expr]:
    def unary(x: Scalar) -> Expr:
        return as_expr(x) if keeps_integers and not as_expr(x).kind.is_float else apply(function, _real(x))

    unary.__doc__ = summary
    return lanewise(unary)


exp = _unary("exp", "e to the power `x`.")
exp2 = _unary("exp2", "2 to the power `x`.")
log = _unary("ln", "The natural logarithm.")
log2 = _unary("log2", "The logarithm to base 2.")
sqrt = _unary("sqrt", "The square root.")
rsqrt = _unary("rsqrt", "1 / sqrt(x).")
sin = _unary("sin", "The sine.")
cos = _unary("cos", "The cosine.")
tanh = _unary("tanh", "The hyperbolic tangent.")
erf = _unary("erf", "The error function.")
sigmoid = _unary("sigmoid", "1 / (1 + exp(-x)).")
floor = _unary("floor", "Rounds down.", keeps_integers=True)
ceil = _unary("ceil", "Rounds up.", keeps_integers=True)
trunc = _unary("trunc", "Rounds towards zero.", keeps_integers=True)
round = _unary("round", "The nearest whole number, ties away from zero.", keeps_integers=True)
nearbyint = _unary("rint", "The nearest whole number, ties to even.", keeps_integers=True)


def log10(x: Scalar) -> Expr:
    """The logarithm to base 10."""
    return convert(log(x) * math.log10(math.e), _real(x).kind)


def tan(x: Scalar) -> Expr:
    """The tangent."""
    return sin(x) / cos(x)


def isnan(x: Scalar) -> Expr:
    """Whether `x` is not a number."""
    return apply("ne", x, x)


def isinf(x: Scalar) -> Expr:
    """Whether `x` is an infinity of either sign."""
    return apply("eq", apply("abs", _real(x)), math.inf)


def isfinite(x: Scalar) -> Expr:
    """Whether `x` is neither infinite nor NaN."""
    return apply("lt", apply("abs", _real(x)), math.inf)
