"""Tensor parameters, symbols, variables and views: the declarations that both dialects have."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from jumar.errors import JumarTypeError, JumarValueError, NotBuiltError
from jumar.trace.buffer import Buffer as _Buffer
from jumar.trace.buffer import Shape, as_buffer, as_shape, declare, new_buffer, product
from jumar.trace.dtypes import as_dtype, find_dtype
from jumar.trace.expr import Cell, Index, Scalar, distance, known, new_symbol

__all__ = ["Buffer", "Tensor", "func_attr", "reshape", "symbolic", "view"]


def _is_dtype(value: object) -> bool:
    return isinstance(value, str) or find_dtype(getattr(value, "kind_in_memory", value)) is not None


class Tensor:
    """Annotates a parameter as a tensor in global memory: `A: T.Tensor((M, N), "float16")`.

    It is contiguous unless it has `strides`. With `data=other.data`, it is instead another view of that.
    """

    shape: tuple[Index, ...]
    dtype: str
    strides: tuple[Index, ...] | None

    def __new__(
        cls,
        shape: Shape,
        dtype: object = "float32",
        data: object = None,
        scope: object = None,
        *,
        strides: Shape | None = None,
        elem_offset: object = None,
        align: object = None,
        offset_factor: object = None,
        buffer_type: object = None,
        axis_separators: object = None,
    ) -> Any:
        if elem_offset is not None and known(elem_offset) != 0:
            raise NotBuiltError("a tensor with its own offset is not built", "slice it before the call")
        if isinstance(scope, tuple | list):  # the adapter's fourth argument
            strides = scope
        if data is not None:
            return alias_of(as_buffer(data, "`data`"), shape, dtype, strides)
        tensor = super().__new__(cls)
        tensor.shape = as_shape(shape)
        tensor.dtype = as_dtype(getattr(dtype, "kind_in_memory", dtype)).name
        tensor.strides = _as_strides(strides, tensor.shape)
        return tensor

    def __class_getitem__(cls, key: Any) -> Any:
        has_dtype = isinstance(key, tuple) and len(key) == 2 and _is_dtype(key[1])
        return cls(*key) if has_dtype else cls(key)


Buffer = Tensor


def symbolic(name: str, dtype: object = "int32") -> Any:
    """A size that each call takes from its arguments' shapes, with no recompilation."""
    kind = as_dtype(dtype)
    if kind.is_float:
        raise JumarTypeError(f"a symbol is a size, so it cannot be {kind.name}", "use a scalar parameter")
    return new_symbol(str(name), kind)


def alloc_var(
    dtype: object, *args: Scalar | str, scope: str = "local.var", init: Scalar | None = None
) -> Any:
    """A scalar that keeps what is assigned to it across loops and branches. It starts as `init`, or 0."""
    values = [value for value in (*args, init) if value is not None and not isinstance(value, str)]
    if len(values) > 1:
        raise JumarTypeError("T.alloc_var was given two initial values", "pass only `init=`")
    return Cell(as_dtype(dtype), values[0] if values else 0)


def _as_strides(strides: Shape | None, shape: tuple[Index, ...]) -> tuple[Index, ...] | None:
    if strides is None or (isinstance(strides, Sequence) and not strides):
        return None
    if len(as_shape(strides)) != len(shape):
        raise JumarValueError(f"the shape {shape} does not go with the strides {strides}", "give one each")
    return as_shape(strides)


def alias_of(source: _Buffer, shape: object, dtype: object, strides: Shape | None = None) -> _Buffer:
    if (special := source.viewed_as(shape, dtype)) is not None:
        return special
    alias = new_buffer(shape, dtype, source.space)
    alias.own_strides = _as_strides(strides, alias.shape)
    alias.alias_of, alias.slot = source, source.slot
    return declare(alias)


def view(
    src: _Buffer, shape: Shape | None = None, dtype: object = None, strides: Shape | None = None
) -> _Buffer:
    """The same bytes under another shape or dtype. Nothing moves."""
    source = as_buffer(src, "what is viewed")
    is_dense = source.own_strides is None or all(
        known(size) == 1 or known(distance(stride, product(source.shape[axis + 1 :]))) == 0
        for axis, (size, stride) in enumerate(zip(source.shape, source.strides, strict=True))
    )
    if strides is None and not is_dense:
        raise JumarValueError(f"`{source}` is not contiguous", "give the view its own `strides`")
    alias = alias_of(source, source.shape if shape is None else shape, dtype or source.kind, strides)
    old, new = (known(each.size * each.kind.bits // 8) for each in (source, alias))
    if old is not None and new is not None and new > old:
        raise JumarValueError(f"the view needs {new} bytes, but `{source}` has {old}", "make the sizes agree")
    return alias


def reshape(src: _Buffer, shape: Shape) -> _Buffer:
    """The same elements under another shape. Nothing moves."""
    return view(src, shape)


def func_attr(attrs: dict[str, object]) -> None:
    """Accepted and without effect, as upstream. Passes are switched on through `pass_configs`."""
