"""Short vectors such as `float32x2`, with which one thread handles a few elements at once."""

from __future__ import annotations

import functools
import operator
import re
from collections.abc import Callable, Sequence
from typing import Any, NoReturn, TypeVar, cast

from jumar.errors import JumarTypeError
from jumar.trace.dtypes import DType, TypeName, as_dtype, type_name
from jumar.trace.expr import Cell, Expr, Level, as_expr, bitcast, convert, is_scalar, let
from jumar.trace.values import Vector

_Function = TypeVar("_Function", bound=Callable[..., Any])
_VECTOR_NAME = re.compile(r"(.*[^_])x([0-9]+)")


def split_dtype(dtype: object) -> tuple[DType, int]:
    """The element type and the lanes of `float32x2`. A plain dtype has one lane."""
    vector = _VECTOR_NAME.fullmatch(dtype) if isinstance(dtype, str) else None
    return (as_dtype(vector[1]), int(vector[2])) if vector else (as_dtype(dtype), 1)


def lanes_of(value: object, count: int) -> Sequence[Any]:
    """A scalar stands for each lane."""
    lanes = value.lanes if isinstance(value, Short) else [value] * count
    if len(lanes) != count:
        raise JumarTypeError(f"one vector has {len(lanes)} lanes and another {count}", "give them one length")
    return lanes


def lanewise(function: _Function) -> _Function:
    """Lets a function of scalars take short vectors too."""

    @functools.wraps(function)
    def on_lanes(*args: Any, **keywords: Any) -> Any:
        keywords.pop("dtype", None)  # TVMScript's spelling, which upstream accepts and ignores
        for arg in args:
            if isinstance(arg, Short):
                columns = [lanes_of(other, len(arg.lanes)) for other in args]
                return Short([function(*lane, **keywords) for lane in zip(*columns, strict=True)])
        return function(*args, **keywords)

    return cast(_Function, on_lanes)


def _both_ways(function: Callable[[Any, Any], Any]) -> tuple[Any, Any]:
    return lanewise(lambda a, b: function(a, b)), lanewise(lambda a, b: function(b, a))


class Short(Vector):
    """A scalar for each lane."""

    instead_of_scalar = "take one lane with T.extract_lane, or index the buffer with T.Ramp"

    def __init__(self, lanes: Sequence[object]) -> None:
        self.lanes: list[Expr] = [as_expr(lane) for lane in lanes]

    @property
    def dtype(self) -> TypeName:
        return type_name(f"{self.lanes[0].dtype}x{len(self.lanes)}")

    @property
    def description(self) -> str:
        return f"a vector of {self.dtype}"

    @property
    def is_variable(self) -> bool:
        return all(isinstance(lane, Cell) for lane in self.lanes)

    def snapshot(self) -> Short:
        return Short([let(lane) if lane.level is Level.MEMORY else lane for lane in self.lanes])

    def settled(self) -> Short:
        return self if self.is_variable and self.name is None else self.snapshot()

    def takes(self, value: object) -> bool:
        is_new_variable = isinstance(value, Short) and value.is_variable and value.name is None
        if not self.is_variable or is_new_variable or not (isinstance(value, Short) or is_scalar(value)):
            return False
        self.assign(value)
        return True

    def assign(self, value: object) -> None:
        """For lanes that are variables or elements. All of `value` is read first."""
        places: list[Any] = self.lanes
        for place, lane in zip(places, Short(lanes_of(value, len(places))).snapshot().lanes, strict=True):
            place.assign(lane)

    def astype(self, dtype: object) -> Short:
        kind, count = split_dtype(dtype)
        return Short([convert(lane, kind) for lane in (self.lanes if count == 1 else lanes_of(self, count))])

    def reinterpreted(self, dtype: object) -> Any:
        kind, count = split_dtype(dtype)
        own = self.lanes[0].kind
        if kind.bits * count != own.bits * len(self.lanes) or kind.bits < 8:
            raise JumarTypeError(f"{self.description} is not the size of {dtype}", "keep the number of bits")
        words = [bitcast(lane, as_dtype(f"uint{own.bits}")) for lane in self.lanes]
        word, ratio = as_dtype(f"uint{kind.bits}"), max(kind.bits, own.bits) // min(kind.bits, own.bits)
        if kind.bits < own.bits:
            words = [convert(each >> part * kind.bits, word) for each in words for part in range(ratio)]
        else:
            parts = [convert(each, word) << lane % ratio * own.bits for lane, each in enumerate(words)]
            words = [
                functools.reduce(operator.or_, parts[at : at + ratio]) for at in range(0, len(parts), ratio)
            ]
        lanes = [bitcast(convert(each, word), kind) for each in words]
        return Short(lanes) if count > 1 else lanes[0]

    def __bool__(self) -> NoReturn:
        raise JumarTypeError("a branch cannot test a vector", "use T.Select")

    __add__, __radd__ = _both_ways(operator.add)
    __sub__, __rsub__ = _both_ways(operator.sub)
    __mul__, __rmul__ = _both_ways(operator.mul)
    __truediv__, __rtruediv__ = _both_ways(operator.truediv)
    __floordiv__, __rfloordiv__ = _both_ways(operator.floordiv)
    __mod__, __rmod__ = _both_ways(operator.mod)
    __and__, __rand__ = _both_ways(operator.and_)
    __or__, __ror__ = _both_ways(operator.or_)
    __xor__, __rxor__ = _both_ways(operator.xor)
    __lshift__, __rlshift__ = _both_ways(operator.lshift)
    __rshift__, __rrshift__ = _both_ways(operator.rshift)
    __lt__, __gt__ = _both_ways(operator.lt)
    __le__, __ge__ = _both_ways(operator.le)
    __eq__, __ne__ = _both_ways(operator.eq)[0], _both_ways(operator.ne)[0]
    __neg__ = lanewise(lambda a: -a)
    __invert__ = lanewise(lambda a: ~a)
    __hash__ = object.__hash__
