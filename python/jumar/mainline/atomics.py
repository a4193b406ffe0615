"""Atomic updates of elements, by threads or by the scalar unit."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from jumar.errors import JumarValueError
from jumar.mainline.lanes import (
    each_index,
    element_at,
    matched_elements,
    on_scalar_unit,
)
from jumar.mainline.reductions import COMBINATIONS, accumulate
from jumar.mainline.tasks import enclosing_task
from jumar.mainline.threads import result_of, single
from jumar.trace.buffer import (
    Buffer,
    Element,
    Memory,
    Region,
    allocate,
    as_area,
    as_memory,
)
from jumar.trace.builder import Kind, current
from jumar.trace.expr import Expr, Scalar, convert, is_scalar, let
from jumar.trace.operation import operate

__all__ = ["atomic_add", "atomic_max", "atomic_min"]


def _on_scalar_unit(operation: Callable[[], Expr | None]) -> Expr | None:
    """A task can hand its result on only through UB."""
    with on_scalar_unit():
        result = operation()
        if result is None:
            return None
        kept = allocate(1, result.kind, "ub")[0]
        kept.assign(result)
    return let(kept)


def _atomic(kind: str, result: str) -> Any:
    name = f"atomic_{COMBINATIONS[kind]}"

    def atomic(
        dst: Memory,
        value: Scalar | Memory,
        memory_order: str | None = None,
        return_prev: bool = False,
        annotations: object = None,
    ) -> Any:
        if (
            not current().inside(Kind.TASK)
            and isinstance(as_memory(dst, "dst"), Element)
            and is_scalar(value)
        ):
            return _on_scalar_unit(lambda: atomic(dst, value, return_prev=return_prev))
        enclosing_task(f"T.{name}", "simt", "scalar")
        target = as_memory(dst, "dst")
        if isinstance(target, Element) and not isinstance(value, (Buffer, Region)):
            if not return_prev:
                return accumulate(target, value, kind)
            operands = single(target), convert(value, target.kind), COMBINATIONS[kind]
            return result_of(target.kind, lambda previous: operate("fetch_accumulate", *operands, previous))
        if return_prev:
            raise JumarValueError("`return_prev` needs one element", "loop over the elements with T.Parallel")
        if isinstance(value, (Buffer, Region)):
            for source, element in matched_elements(value, target):
                accumulate(element, source, kind)
            return None
        area = as_area(target, "dst")
        for index in each_index(area.shape, area):
            accumulate(element_at(area, index), value, kind)
        return None

    atomic.__name__ = atomic.__qualname__ = name
    atomic.__doc__ = (
        f"`dst` = {result}, atomically for each element. `return_prev` gives what one element held."
    )
    return atomic


atomic_add = _atomic("sum", "`dst + value`")
atomic_max = _atomic("max", "`max(dst, value)`")
atomic_min = _atomic("min", "`min(dst, value)`")
