"""Checks on the operands of tile operations."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TypeVar

from jumar.errors import JumarAssertionError
from jumar.trace.buffer import Area, Buffer, Element, Region, as_area, as_memory, differ
from jumar.trace.builder import current
from jumar.trace.expr import Expr, Index, as_expr, as_index, known

_Choice = TypeVar("_Choice")


def tile(value: object, role: str) -> Buffer | Region | Element:
    """A buffer or a slice. An element is a start, with the rest of its buffer."""
    memory = as_memory(value, role)
    if isinstance(memory, Element):
        current().warn(f"upstream refuses a single element as `{role}`", "pass a slice that starts there")
    elif isinstance(memory, Region) and memory.is_bounded:
        current().warn(
            "upstream refuses a slice with both bounds here, because its parser makes that a vector load",
            "index whole rows, as in x[i, :], or copy the slice to a buffer of its own",
        )
    return memory


def whole(value: object, role: str) -> Buffer | Region | Element:
    """An operand for which upstream takes only whole buffers."""
    memory = as_memory(value, role)
    if not isinstance(memory, Buffer):
        current().warn(
            f"upstream takes only a whole buffer as `{role}`", "copy the slice to a buffer of its own"
        )
    return memory


def tile_or_scalar(value: object, role: str) -> Buffer | Region | Expr:
    if isinstance(value, Area):
        return tile(value, role)
    if isinstance(value, Element) and len(value.indices) > 1:
        is_first = all(known(index) == 0 for index in value.indices)
        if not is_first and any(known(size) != 1 for size in value.buffer.shape[1:]):
            current().warn(
                "upstream uses only the first index of this element, as a flat offset",
                "keep the scalars in a one-dimensional buffer",
            )
    return as_expr(value)


def leading(value: object, count: object) -> str:
    """The window of `count` consecutive elements from the operand's start."""
    size = as_index(count, "a count")
    return as_area(value, "the operand").window(1, size, size)


def integers(*values: object) -> list[Index]:
    return [as_index(value, "a count or a stride") for value in values]


def same_size(**operands: object) -> None:
    sizes = {role: area.size for role, area in operands.items() if isinstance(area, Area)}
    if any(differ(a, b) for a in sizes.values() for b in sizes.values()):
        counts = ", ".join(f"`{role}` has {size}" for role, size in sizes.items())
        raise JumarAssertionError(
            f"the operands' size must be same, but {counts} elements",
            "slice the larger one, or widen the smaller with T.tile.broadcast",
        )


def one_of(choices: Mapping[str, _Choice], name: object, role: str) -> _Choice:
    if not isinstance(name, str) or name not in choices:
        raise JumarAssertionError(f"{name!r} is not a valid {role}", f"use one of {', '.join(choices)}")
    return choices[name]
