"""Tile operations that work element by element.

Operands share one dtype and one number of elements, and may be the same buffer.
"""

from __future__ import annotations

from jumar.adapter.tile.operands import leading, one_of, same_size, tile, tile_or_scalar, whole
from jumar.errors import JumarAssertionError
from jumar.trace.buffer import Area, Memory, Region
from jumar.trace.builder import current
from jumar.trace.expr import Index, Scalar, as_expr
from jumar.trace.operation import operate

__all__ = [
    "abs", "abs_experiment", "add", "arith_progression", "axpy", "bitwise_and", "bitwise_lshift",
    "bitwise_not", "bitwise_or", "bitwise_rshift", "bitwise_xor", "cast", "clamp", "clamp_max", "clamp_min",
    "clear", "compare", "cos", "createvecindex", "div", "exp", "fill", "leaky_relu", "ln", "max", "min",
    "mins_experiment", "mul", "mul_add_dst", "pow", "reciprocal", "relu", "round", "rsqrt", "select",
    "sigmoid", "silu", "sin", "sqrt", "sub", "sub_experiment",
]  # fmt: skip

_ROUNDINGS = {
    "CAST_NONE": "even",
    "CAST_RINT": "even",
    "CAST_ROUND": "away",
    "CAST_FLOOR": "floor",
    "CAST_CEIL": "ceil",
    "CAST_TRUNC": "trunc",
    "CAST_ODD": "odd",
}
_COMPARISONS = {mode: f"compare_{mode.lower()}" for mode in ("EQ", "NE", "GT", "GE", "LT", "LE")}
# Whether the chip uses the first repeat's mask bits again for every repeat.
_SELECT_MODES = {"VSEL_CMPMASK_SPR": True, "VSEL_TENSOR_SCALAR_MODE": False, "VSEL_TENSOR_TENSOR_MODE": False}


def _map(op: str, dst: Memory, src: Memory, *scalars: Scalar, count: Index | None = None) -> None:
    operate(op, tile(dst, "dst"), tile(src, "src"), *map(as_expr, scalars), count=count)


def _unary(op: str, dst: Memory, src: Memory, *scalars: Scalar) -> None:
    same_size(dst=dst, src=src)
    _map(op, dst, src, *scalars)


def _binary(op: str, dst: Memory, src0: Memory, src1: Memory | Scalar) -> None:
    # A whole buffer of another size is allowed as src1: the count comes from dst.
    same_size(dst=dst, src0=src0, src1=src1 if isinstance(src1, Region) else None)
    operate(op, tile(dst, "dst"), tile(src0, "src0"), tile_or_scalar(src1, "src1"))


def _between_tiles(op: str, dst: Memory, src0: Memory, src1: Memory) -> None:
    if not isinstance(src1, Area):
        current().warn("upstream has no form of this operation that takes a scalar", "fill a buffer with it")
    _binary(op, dst, src0, src1)


def add(dst: Memory, src0: Memory, src1: Memory | Scalar) -> None:
    """`dst = src0 + src1`. `src1` may be a scalar."""
    _binary("add", dst, src0, src1)


def sub(dst: Memory, src0: Memory, src1: Memory | Scalar) -> None:
    """`dst = src0 - src1`. `src1` may be a scalar."""
    _binary("sub", dst, src0, src1)


def mul(dst: Memory, src0: Memory, src1: Memory | Scalar) -> None:
    """`dst = src0 * src1`. `src1` may be a scalar."""
    _binary("mul", dst, src0, src1)


def div(dst: Memory, src0: Memory, src1: Memory | Scalar) -> None:
    """`dst = src0 / src1`. `src1` may be a scalar."""
    _binary("div", dst, src0, src1)


def max(dst: Memory, src0: Memory, src1: Memory | Scalar) -> None:
    """`dst = max(src0, src1)`. `src1` may be a scalar."""
    _binary("max", dst, src0, src1)


def min(dst: Memory, src0: Memory, src1: Memory | Scalar) -> None:
    """`dst = min(src0, src1)`. `src1` may be a scalar."""
    _binary("min", dst, src0, src1)


def pow(dst: Memory, src0: Memory, src1: Memory, *, tmp: Memory | None = None) -> None:
    """`dst = src0 ** src1`."""
    _between_tiles("pow", dst, src0, src1)


def bitwise_and(dst: Memory, src0: Memory, src1: Memory) -> None:
    """`dst = src0 & src1`."""
    _between_tiles("and", dst, src0, src1)


def bitwise_or(dst: Memory, src0: Memory, src1: Memory) -> None:
    """`dst = src0 | src1`."""
    _between_tiles("or", dst, src0, src1)


def bitwise_xor(dst: Memory, src0: Memory, src1: Memory, *, tmp: Memory | None = None) -> None:
    """`dst = src0 ^ src1`."""
    _between_tiles("xor", dst, src0, src1)


def mul_add_dst(dst: Memory, src0: Memory, src1: Memory) -> None:
    """`dst += src0 * src1`."""
    same_size(dst=dst, src1=src1)
    _between_tiles("mul_add", dst, src0, src1)


def exp(dst: Memory, src0: Memory) -> None:
    """`dst = exp(src0)`."""
    _unary("exp", dst, src0)


def ln(dst: Memory, src0: Memory) -> None:
    """`dst = ln(src0)`."""
    _unary("ln", dst, src0)


def abs(dst: Memory, src0: Memory) -> None:
    """`dst = abs(src0)`."""
    _unary("abs", dst, src0)


def reciprocal(dst: Memory, src0: Memory) -> None:
    """`dst = 1 / src0`."""
    _unary("reciprocal", dst, src0)


def sqrt(dst: Memory, src0: Memory) -> None:
    """`dst = sqrt(src0)`."""
    _unary("sqrt", dst, src0)


def rsqrt(dst: Memory, src0: Memory) -> None:
    """`dst = 1 / sqrt(src0)`."""
    _unary("rsqrt", dst, src0)


def relu(dst: Memory, src0: Memory) -> None:
    """`dst = max(src0, 0)`."""
    _unary("relu", dst, src0)


def bitwise_not(dst: Memory, src0: Memory) -> None:
    """`dst = ~src0`."""
    _unary("not", dst, src0)


def sin(dst: Memory, src: Memory, *, tmp: Memory | None = None) -> None:
    """`dst = sin(src)`."""
    _unary("sin", dst, src)


def cos(dst: Memory, src: Memory, *, tmp: Memory | None = None) -> None:
    """`dst = cos(src)`."""
    _unary("cos", dst, src)


def sigmoid(dst: Memory, src: Memory, *, tmp: Memory | None = None) -> None:
    """`dst = 1 / (1 + exp(-src))`, for as many elements as `dst` has."""
    _map("sigmoid", dst, src)


def silu(dst: Memory, src: Memory) -> None:
    """`dst = src / (1 + exp(-src))`, for as many elements as `dst` has."""
    _map("silu", dst, src)


def leaky_relu(dst: Memory, src0: Memory, scalar_value: Scalar) -> None:
    """`dst = src0` where that is not negative, else `src0 * scalar_value`."""
    _unary("leaky_relu", dst, src0, scalar_value)


def axpy(dst: Memory, src0: Memory, scalar_value: Scalar) -> None:
    """`dst += src0 * scalar_value`."""
    _unary("mul_add", dst, src0, scalar_value)


def bitwise_lshift(dst: Memory, src0: Memory, scalarValue: Scalar) -> None:
    """`dst = src0 << scalarValue`."""
    _unary("shl", dst, src0, scalarValue)


def bitwise_rshift(dst: Memory, src0: Memory, scalarValue: Scalar) -> None:
    """`dst = src0 >> scalarValue`, arithmetic when signed."""
    _unary("shr", dst, src0, scalarValue)


def clamp(
    out: Memory,
    buffer: Memory,
    min_scalar: Scalar,
    max_scalar: Scalar,
    count: Index,
    *,
    tmp: Memory | None = None,
) -> None:
    """`out = min(max(buffer, min_scalar), max_scalar)`, for `count` elements."""
    _map("clamp", out, buffer, min_scalar, max_scalar, count=count)


def clamp_min(
    out: Memory, buffer: Memory, scalar_value: Scalar, count: Index, *, tmp: Memory | None = None
) -> None:
    """`out = max(buffer, scalar_value)`, for `count` elements."""
    _map("max", out, buffer, scalar_value, count=count)


def clamp_max(
    out: Memory, buffer: Memory, scalar_value: Scalar, count: Index, *, tmp: Memory | None = None
) -> None:
    """`out = min(buffer, scalar_value)`, for `count` elements."""
    _map("min", out, buffer, scalar_value, count=count)


def round(out: Memory, buffer: Memory, count: Index, *, tmp: Memory | None = None) -> None:
    """Rounds `count` elements to whole numbers, ties to even."""
    _map("rint", out, buffer, count=count)


def cast(dst: Memory, src: Memory, mode: str, count: Index) -> None:
    """Converts `count` elements to the dtype of `dst`. Integers saturate.

    `mode` is CAST_NONE or CAST_RINT (ties to even), CAST_ROUND (ties away from zero), CAST_FLOOR, CAST_CEIL,
    CAST_TRUNC or CAST_ODD. From float32 to float32 it rounds to a whole number.
    """
    operate("cast", tile(dst, "dst"), tile(src, "src"), one_of(_ROUNDINGS, mode, "mode"), count=count)


def fill(buffer: Memory, value: Scalar) -> None:
    """Sets every element to `value`."""
    operate("fill", tile(buffer, "buffer"), as_expr(value))


def clear(buffer: Memory) -> None:
    """Sets every element to 0."""
    fill(buffer, 0)


def createvecindex(dst: Memory, firstValue: Scalar) -> None:
    """`dst[i] = firstValue + i`, over the flat buffer."""
    operate("iota", whole(dst, "dst"), as_expr(firstValue), 1)


def arith_progression(buffer: Memory, first_value: Scalar, diff_value: Scalar, count: Index) -> None:
    """`buffer[i] = first_value + i * diff_value`, for `count` elements."""
    operate("iota", leading(whole(buffer, "buffer"), count), as_expr(first_value), as_expr(diff_value))


def compare(dst: Memory, src0: Memory, src1: Memory | Scalar, mode: str) -> None:
    """Sets bit `i % 8` of byte `i // 8` of `dst` to the comparison of element `i` of the sources.

    `mode` is EQ, NE, GT, GE, LT or LE. `src1` may be a scalar.
    """
    if type(src1) is int:
        current().warn("upstream refuses a Python int as the scalar of a comparison", f"write {src1}.0")
    operate(
        one_of(_COMPARISONS, mode, "mode"), tile(dst, "dst"), tile(src0, "src0"), tile_or_scalar(src1, "src1")
    )


def select(
    dst: Memory,
    selMask: Memory,
    src0: Memory,
    src1: Memory | Scalar,
    selMode: str,
    *,
    tmp: Memory | None = None,
) -> None:
    """`dst[i] = src0[i]` where bit `i` of the mask is set, else `src1[i]`.

    `selMode` is VSEL_TENSOR_TENSOR_MODE, or VSEL_TENSOR_SCALAR_MODE for a scalar `src1`. VSEL_CMPMASK_SPR
    means the first here, but the chip would use the first 256 bytes' mask bits again and again.
    """
    repeats = one_of(_SELECT_MODES, selMode, "selMode")
    if isinstance(src1, Area) and selMode == "VSEL_TENSOR_SCALAR_MODE":
        raise JumarAssertionError(
            "`src1` is a buffer, but the mode takes a scalar", "use VSEL_TENSOR_TENSOR_MODE"
        )
    same_size(dst=dst, src0=src0)
    sources = tile(src0, "src0"), tile_or_scalar(src1, "src1")
    operate("select", tile(dst, "dst"), *sources, whole(selMask, "selMask"), repeats)


def sub_experiment(dst: Memory, src0: Memory, src1: Memory, count: Index) -> None:
    """`dst = src0 - src1`, for `count` elements."""
    same_size(dst=dst, src0=src0, src1=src1)
    operate("sub", whole(dst, "dst"), whole(src0, "src0"), whole(src1, "src1"), count=count)


def abs_experiment(dst: Memory, src: Memory, count: Index) -> None:
    """`dst = abs(src)`, for `count` elements."""
    same_size(dst=dst, src=src)
    _map("abs", dst, src, count=count)


def mins_experiment(dst: Memory, src: Memory, scalarValue: Scalar, count: Index) -> None:
    """`dst = min(src, scalarValue)`, for `count` elements."""
    same_size(dst=dst, src=src)
    _map("min", dst, src, scalarValue, count=count)
