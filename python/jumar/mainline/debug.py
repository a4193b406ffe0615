"""Printing and asserting from a kernel."""

from __future__ import annotations

from jumar.errors import JumarValueError
from jumar.trace.buffer import Buffer, Element, flat_position
from jumar.trace.control import grid
from jumar.trace.expr import Expr, Index, Scalar, as_expr, atom, is_scalar, let, truth
from jumar.trace.function import quote
from jumar.trace.operation import operate
from jumar.trace.values import describe

__all__ = ["device_assert", "print"]

_C_NAMES = {
    "int8": "signed char",
    "uint8": "unsigned char",
    "int16": "short",
    "uint16": "unsigned short",
    "int32": "int",
    "uint32": "uint",
    "int64": "long",
    "uint64": "ulong",
}


def _print_line(message: str, tail: str = "", *values: Index) -> None:
    text = f"msg='{message.replace('%', '%%')}' BlockIdx=%d{tail}\n"
    operate("printf", quote(text), atom("block_id"), *values)


def _print_value(message: str, value: Expr, place: str = "", *index: Index) -> None:
    tail = f": {place}dtype={_C_NAMES.get(value.dtype, value.dtype)} value="
    if value.dtype == "bool":
        _print_line(message, tail + "%d", *index, value.astype("int32"))
    else:
        # A copy, since an element would stand for its address.
        _print_line(message, tail + ("%f" if value.kind.is_float else "%d"), *index, let(value))


def print(obj: object = None, msg: str = "") -> None:
    """Prints a value, each element of a buffer, or just `msg`, in every core and thread that gets here."""
    if obj is None:
        _print_line(msg)
    elif is_scalar(obj):
        _print_value(msg or f"expr<{obj}>", as_expr(obj))
    elif isinstance(obj, Buffer) and obj.space in ("gm", "ub", "local"):
        for found in grid(*obj.shape):
            index = found if isinstance(found, tuple) else (found,)
            position = flat_position(index, obj.shape)
            place = f"buffer={obj.name}, index=%d, "
            _print_value(msg or f"buffer<{obj.name}, {obj.dtype}>", Element(obj, index), place, position)
    else:
        raise JumarValueError(
            f"T.print cannot show {describe(obj)}",
            "pass a value, or a whole buffer in GM, UB or local memory",
        )


def device_assert(condition: Scalar, msg: str = "", no_stack_info: bool = False) -> None:
    """Stops the launch, naming this line, unless the condition holds."""
    operate("assert", truth(condition), quote(msg))
