"""Variables and private arrays: of scalars, of short vectors, or of SIMD registers."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from jumar.errors import JumarIndexError
from jumar.mainline import simd
from jumar.mainline.simd.registers import fills_register
from jumar.trace import tensors
from jumar.trace.buffer import Shape, allocate
from jumar.trace.expr import Cell, Expr, Index, Scalar, as_constant, as_expr, known
from jumar.trace.short import Short, lanes_of, split_dtype

__all__ = ["Broadcast", "Ramp", "Shuffle", "alloc_local", "alloc_var", "broadcast", "extract_lane", "ramp"]


def alloc_var(dtype: object, *args: Any, scope: str = "local.var", init: Any = None) -> Any:
    """A scalar that keeps what is assigned to it across loops and branches. It starts as `init`, or 0.

    With a dtype such as `float32x2` it is a short vector, and with one such as `float32x64` a register.
    """
    kind, lanes = split_dtype(dtype)
    if lanes == 1:
        return tensors.alloc_var(dtype, *args, init=init)
    variable = (
        simd.alloc_var(dtype) if fills_register(kind, lanes) else Short([Cell(kind, 0) for _ in range(lanes)])
    )
    for value in (*args, init):
        if value is not None and not isinstance(value, str):
            variable.assign(value)
    return variable


def alloc_local(shape: Shape, dtype: object, scope: str = "local") -> Any:
    """An array of which each thread has its own. Its elements may be short vectors or registers."""
    is_registers = fills_register(*split_dtype(dtype))
    return simd.alloc_local(shape, dtype) if is_registers else allocate(shape, dtype, "local")


def Shuffle(vectors: Sequence[Short | Scalar], indices: Sequence[int]) -> Any:
    """The lanes at these positions of the vectors laid end to end."""
    lanes = [lane for each in vectors for lane in (each.lanes if isinstance(each, Short) else [each])]
    chosen = [extract_lane(Short(lanes), index) for index in indices]
    return Short(chosen) if len(chosen) > 1 else chosen[0]


def Ramp(base: Index, stride: Index, lanes: int) -> Short:
    """The short vector `base, base + stride, ...`. As an index it reads or writes that many elements."""
    return Short([base + lane * stride for lane in range(_lane_count(lanes))])


def Broadcast(value: Scalar, lanes: int) -> Short:
    """The short vector with `value` in each lane."""
    return Short([as_expr(value)] * _lane_count(lanes))


ramp, broadcast = Ramp, Broadcast


def _lane_count(lanes: int) -> int:
    if not 1 < as_constant(lanes, "`lanes`") <= 64:
        raise JumarIndexError(f"a short vector cannot have {lanes} lanes", "use 2 to 64")
    return int(lanes)


def extract_lane(vector: Short, lane: int) -> Expr:
    """One lane of a short vector."""
    lanes = vector.lanes if isinstance(vector, Short) else lanes_of(as_expr(vector), 1)
    if known(lane) not in range(len(lanes)):
        raise JumarIndexError(f"the vector has no lane {lane}", f"use a constant below {len(lanes)}")
    return as_expr(lanes[lane])
