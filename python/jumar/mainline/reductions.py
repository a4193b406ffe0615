"""Reductions and reducers inside vector functions."""

from __future__ import annotations

import math
from typing import Any

from jumar.errors import JumarTypeError, JumarValueError
from jumar.mainline.lanes import (
    copy_in_lanes,
    each_index,
    element_at,
    set_each,
)
from jumar.mainline.tasks import enclosing_task
from jumar.mainline.threads import single, sync_threads
from jumar.trace import maths
from jumar.trace.buffer import (
    Buffer,
    Element,
    Memory,
    Region,
    Shape,
    as_area,
    declare,
    differ,
)
from jumar.trace.control import serial
from jumar.trace.dtypes import DType
from jumar.trace.expr import Cell, Scalar, apply, as_constant, convert
from jumar.trace.operation import operate
from jumar.trace.values import describe

__all__ = [
    "alloc_reducer",
    "finalize_reducer",
    "reduce",
    "reduce_absmax",
    "reduce_abssum",
    "reduce_bitand",
    "reduce_bitor",
    "reduce_bitxor",
    "reduce_max",
    "reduce_min",
    "reduce_sum",
    "reducer_init",
    "reducer_update",
]

COMBINATIONS = {"sum": "add", "abssum": "add", "max": "max", "absmax": "max", "min": "min"}
_BITWISE = {"bitand": "and", "bitor": "or", "bitxor": "xor"}


def _identity(kind: str, dtype: DType) -> Scalar:
    if kind == "max":
        return -math.inf if dtype.is_float else maths.min_value(dtype)
    if kind == "min":
        return math.inf if dtype.is_float else maths.max_value(dtype)
    return -1 if kind == "bitand" else 0


def accumulate(target: Element, value: Scalar, kind: str) -> None:
    operate("accumulate", single(target), convert(value, target.kind), COMBINATIONS[kind])


def reduce(
    buffer: Memory,
    out: Memory,
    reduce_type: str,
    dim: int,
    clear: bool,
    batch: int = 1,
    annotations: object = None,
) -> None:
    """Reduces along `dim` into `out`, which drops that axis or keeps it with extent 1.

    Unless `clear`, the old contents of `out` take part.
    """
    task = enclosing_task("a reduction", "simt", "simd")
    source, target = as_area(buffer, "buffer"), as_area(out, "out")
    rank, axis = len(source.shape), as_constant(dim, "`dim`")
    if reduce_type not in COMBINATIONS | _BITWISE:
        raise JumarValueError(
            f"there is no reduction {reduce_type!r}", f"use one of {', '.join(COMBINATIONS | _BITWISE)}"
        )
    if not -rank <= axis < rank:
        raise JumarValueError(
            f"`{source.buffer}` has no dimension {axis}", f"use one from {-rank} to {rank - 1}"
        )
    axis %= rank
    kept: list[Any] = [1] if len(target.shape) == rank else []
    shape = [*source.shape[:axis], *kept, *source.shape[axis + 1 :]]
    if len(shape) != len(target.shape) or any(map(differ, shape, target.shape)):
        raise JumarValueError(
            f"reducing {list(source.shape)} along dimension {axis} does not give {list(target.shape)}",
            "give `out` the same shape without that dimension, or with 1 in its place",
        )
    if task.label == "simt":
        sync_threads()  # upstream's reduction holds barriers of its own
    if clear:
        set_each(target, _identity(reduce_type, target.buffer.kind))
    if reduce_type in _BITWISE:
        _reduce_bits(source, target, _BITWISE[reduce_type], axis)
        return
    for index in each_index(source.shape, source, target):
        value = convert(element_at(source, index), target.buffer.kind)
        place = element_at(target, [*index[:axis], *[0] * len(kept), *index[axis + 1 :]])
        accumulate(place, abs(value) if reduce_type.startswith("abs") else value, reduce_type)


def _reduce_bits(source: Buffer | Region, target: Buffer | Region, function: str, axis: int) -> None:
    after = axis + (len(target.shape) == len(source.shape))
    for index in each_index(target.shape, source, target):
        total = Cell(target.buffer.kind, element_at(target, index))
        for k in serial(source.shape[axis]):
            total.assign(apply(function, total, element_at(source, [*index[:axis], k, *index[after:]])))
        element_at(target, index).assign(total)


def _reduction(kind: str, result: str) -> Any:
    def reduce_kind(
        buffer: Memory,
        out: Memory,
        dim: int = -1,
        clear: bool = True,
        batch: int = 1,
        annotations: object = None,
    ) -> None:
        reduce(buffer, out, kind, dim, clear)

    reduce_kind.__name__ = reduce_kind.__qualname__ = f"reduce_{kind}"
    reduce_kind.__doc__ = f"`out` = {result} along `dim`. Unless `clear`, the old `out` takes part."
    return reduce_kind


reduce_sum = _reduction("sum", "the sum")
reduce_max = _reduction("max", "the largest")
reduce_min = _reduction("min", "the least")
reduce_absmax = _reduction("absmax", "the largest absolute value")
reduce_bitand = _reduction("bitand", "the bitwise and")
reduce_bitor = _reduction("bitor", "the bitwise or")
reduce_bitxor = _reduction("bitxor", "the bitwise exclusive or")


def reduce_abssum(
    buffer: Memory, out: Memory, dim: int = -1, batch: int = 1, annotations: object = None
) -> None:
    """`out` = the sum of the absolute values along `dim`."""
    reduce(buffer, out, "abssum", dim, clear=True)


# ---- Reducers ----


class _Slot:
    """An element of a reducer, which only `reducer_update` can use."""

    description = "an element of a reducer"
    instead_of_scalar = "read the fragment that T.finalize_reducer fills"

    def __init__(self, element: Element, kind: str) -> None:
        self.element = element
        self.kind = kind


class _Reducer(Buffer):
    """The older form is filled, takes `r[i] += v` or `r[i] = T.max(r[i], v)`, and is finalized in place.

    Until then `r[i]` reads as the identity, which leaves just `v` to be combined into the element.
    """

    def __init__(self, shape: Shape, dtype: object, op: str, *, is_older: bool) -> None:
        super().__init__(shape, dtype, "fragment")
        self.op = op
        self.is_older = is_older
        self.is_open = True

    def __getitem__(self, key: Any) -> Any:
        element = super().__getitem__(key)
        if not self.is_older:
            return _Slot(element, self.op)
        return convert(_identity(self.op, self.kind), self.kind) if self.is_open else element

    def __setitem__(self, key: Any, value: Scalar) -> None:
        if not self.is_older:
            raise JumarTypeError("a reducer cannot be assigned to", "use T.reducer_update(reducer[i], value)")
        element = super().__getitem__(key)
        if self.is_open:
            accumulate(element, value, self.op)
        else:
            element.assign(value)

    def on_fill(self) -> None:
        self.is_older = self.is_open = True


def alloc_reducer(shape: Shape, dtype: object, op: str = "sum", replication: str | None = None) -> Buffer:
    """Totals that the iterations of `T.Parallel` loops add to, or take the `max` or the `min` into.

    `replication`, or a fill, selects the older form, which is updated by assignment and finalized in place.
    """
    if op not in ("sum", "max", "min"):
        raise JumarValueError(f"a reducer on Ascend cannot take {op!r}", 'use "sum", "max" or "min"')
    return declare(_Reducer(shape, dtype, op, is_older=replication is not None))


def _as_reducer(value: object) -> _Reducer:
    enclosing_task("a reducer", "simt")
    if not isinstance(value, _Reducer):
        raise JumarTypeError(
            f"a reducer is needed here, but this is {describe(value)}", "use T.alloc_reducer"
        )
    return value


def reducer_init(reducer: Buffer, init: Scalar | None = None) -> None:
    """Starts the totals at `init`, or at the value that changes nothing."""
    totals = _as_reducer(reducer)
    set_each(totals, _identity(totals.op, totals.kind) if init is None else init)
    totals.is_older = False


def reducer_update(target: object, value: Scalar) -> None:
    """Combines `value` into the total `reducer[i]`."""
    if not isinstance(target, _Slot):
        raise JumarTypeError(
            f"the target is {describe(target)}", "pass an element of a reducer, as `reducer[i]`"
        )
    accumulate(target.element, value, target.kind)


def finalize_reducer(
    reducer: Buffer, dst: Memory | None = None, batch: int = 1, annotations: object = None
) -> None:
    """Puts the totals in the fragment `dst`."""
    totals = _as_reducer(reducer)
    sync_threads()
    if totals.is_older:
        totals.is_open = False
    elif dst is None:
        raise JumarTypeError(
            "T.finalize_reducer needs somewhere to put the totals", "pass a fragment as `dst`"
        )
    if dst is not None:
        copy_in_lanes(totals, dst)
