"""Printing from a kernel."""

from __future__ import annotations

import re
from collections.abc import Sequence

from jumar.errors import JumarTypeError, JumarValueError
from jumar.trace.buffer import Memory, as_memory
from jumar.trace.expr import Index, Scalar, as_index
from jumar.trace.function import quote
from jumar.trace.operation import Operand, operate
from jumar.trace.values import describe

__all__ = ["dump_tensor", "printf"]

_CONVERSION = re.compile(r"%%|%([-+ #0]*[0-9]{0,3}(?:\.[0-9]{0,3})?)[hlz]*(.?)", re.DOTALL)


def printf(format_str: str, *args: Scalar | Memory | str) -> None:
    """Prints on every core that reaches it, with `%d`, `%i`, `%u`, `%x`, `%f`, `%s` and `%p`.

    A buffer prints its address. No newline is added.
    """
    if not isinstance(format_str, str):
        raise JumarTypeError(
            f"the format must be a string, not {describe(format_str)}", 'use T.printf("%d", x)'
        )
    wanted = sum(match[0] != "%%" for match in _CONVERSION.finditer(format_str))
    if wanted != len(args):
        raise JumarValueError(
            f"the format takes {wanted} values, but there are {len(args)}",
            "give one for each conversion, and write a percent sign as %%",
        )
    pending = iter(args)
    values: list[Operand] = []

    def fill(match: re.Match[str]) -> str:
        """Strings are known now, so they go into the format."""
        if match[0] == "%%":
            return "%%"
        value = next(pending)
        if isinstance(value, str) != (match[2] == "s"):
            raise JumarTypeError(
                f"{match[0]} does not suit {value!r}", "print strings, and only those, with %s"
            )
        if isinstance(value, str):
            return (f"%{match[1]}s" % value).replace("%", "%%")
        values.append(value)
        return "0x%x" if match[2] == "p" else match[0]

    text = _CONVERSION.sub(fill, format_str)
    operate("printf", quote(text), *values)


def dump_tensor(tensor: Memory, desc: int, dump_size: Index, shape_info: Sequence[Index] = ()) -> None:
    """Prints the first `dump_size` elements in storage order, tagged `desc` and shaped by `shape_info`."""
    if not isinstance(desc, int) or not 0 <= desc < 2**32:
        raise JumarValueError(
            f"desc must be uint32, but it is {desc!r}", "pass a Python int from 0 to 2**32 - 1"
        )
    sizes = [as_index(size, "a size") for size in (dump_size, *shape_info)]
    operate("dump", as_memory(tensor, "tensor"), desc, *sizes)
