"""Sizes, tensors, pointers and outputs."""

from __future__ import annotations

from typing import Any

from jumar.errors import JumarSyntaxError, JumarTypeError, JumarValueError, NotBuiltError
from jumar.trace import maths
from jumar.trace.buffer import Buffer, Region, Shape, as_buffer, as_shape, product, span_of
from jumar.trace.builder import Kind, current
from jumar.trace.dtypes import DType, find_dtype
from jumar.trace.eager import constant_named
from jumar.trace.expr import Expr, Index, as_expr, known, let
from jumar.trace.parameters import Pointer, declare_parameter, memory_at, ptr
from jumar.trace.short import split_dtype
from jumar.trace.tensors import Tensor, alias_of
from jumar.trace.tensors import symbolic as _symbolic
from jumar.trace.values import describe

__all__ = [
    "FragmentBuffer",
    "LocalBuffer",
    "SharedBuffer",
    "StridedTensor",
    "Var",
    "const",
    "decl_buffer",
    "dynamic",
    "empty",
    "handle",
    "make_tensor",
    "make_tensor_from_addr",
    "match_buffer",
    "ptr",
    "symbolic",
]

handle = ptr
# These annotate the parameters of macros, which are not checked.
FragmentBuffer = LocalBuffer = SharedBuffer = Tensor


def _one_or_all(values: list[Any]) -> Any:
    return values[0] if len(values) == 1 else tuple(values)


def dynamic(name: str, dtype: object = "int32") -> Any:
    """A size or stride that each call takes from its arguments, with no recompilation. `"m, n"` gives two."""
    return _one_or_all([_symbolic(word, dtype) for word in name.replace(",", " ").split()])


symbolic = Var = dynamic


def const(name: str | int | float, dtype: object = None) -> Any:
    """In the eager style, sizes that the arguments give, compiled in: `M, N = T.const("M, N")`."""
    if not isinstance(name, str):
        return maths.const(name, dtype)
    return _one_or_all([constant_named(word) for word in name.replace(",", " ").split()])


class StridedTensor(Tensor):
    """A tensor whose strides, in elements, are constants or come from `T.dynamic`."""

    def __new__(
        cls,
        shape: Shape,
        strides: Shape,
        dtype: object = "float32",
        scope: object = None,
        *,
        data: object = None,
    ) -> Any:
        return Tensor(shape, dtype, data, strides=strides)

    def __class_getitem__(cls, key: Any) -> Any:
        return cls(*key)


def _counts_down(index: Index) -> bool:
    """Whether it has the form of `-1 - i`."""
    terms = index.terms if isinstance(index, Expr) else None
    return terms is not None and terms.get("", 0) < 0 and max(terms.values()) <= 0


class _OffsetView(Region):
    """A view that starts inside its buffer: the end of each row of one that starts where the buffer does."""

    def __init__(
        self, owner: Buffer, first: Index, shape: Shape, dtype: object, strides: Shape | None
    ) -> None:
        sizes = as_shape(shape)
        dense = [product(sizes[axis + 1 :]) for axis in range(len(sizes))]
        self.strides = as_shape(strides or dense)
        if known(self.strides[-1]) != 1:
            raise NotBuiltError(
                "a view that starts inside its buffer and whose last stride is not 1 is not built",
                "give it one more dimension, of size 1",
            )
        end = first + sizes[-1]
        if owner.space != "gm" and known(end) is None:  # a shape on the chip is a constant
            room = owner.data.size * owner.data.kind.bits // split_dtype(dtype)[0].bits
            end = room - sum((size - 1) * step for size, step in zip(sizes[:-1], self.strides, strict=False))
        rows = alias_of(owner, (*sizes[:-1], end), dtype, self.strides)
        rows.name = owner.name
        super().__init__(rows, (*[0] * (len(sizes) - 1), first), sizes)

    def frozen(self) -> Region:
        return self

    def _moved(self, key: Any) -> tuple[Any, ...]:
        *outer, last = key if isinstance(key, tuple) else (key,)
        start, extent = span_of(last, self.shape[-1])
        if _counts_down(start):  # once moved, it is no longer negative for the compiler to wrap
            start = maths.if_then_else(start < 0, start + self.shape[-1], start)
        start = start + self.starts[-1]
        return (*outer, slice(start, start + extent) if isinstance(last, slice) else start)

    def __getitem__(self, key: Any) -> Any:
        return self.buffer[self._moved(key)]

    def __setitem__(self, key: Any, value: Any) -> None:
        self.buffer[self._moved(key)] = value


def _view_at(owner: Buffer, offset: Index, shape: Shape, dtype: object, strides: Shape | None) -> Any:
    if known(offset) == 0:
        return alias_of(owner, shape, dtype, strides)
    return _OffsetView(owner, offset, shape, dtype, strides)


def _position_in(place: Region, kind: DType) -> Index:
    """How many elements of that dtype lie before it."""
    position, own = place.buffer.stored_position(place.starts), place.buffer.kind
    if own.bits >= kind.bits:
        return position * (own.bits // kind.bits)
    if (known(position) or 0) * own.bits % kind.bits:
        raise JumarValueError(f"this address is not aligned for {kind.name}", "start at a whole element")
    return position // (kind.bits // own.bits)


def decl_buffer(
    shape: Shape,
    dtype: object = "float32",
    name: str = "buffer",
    data: object = None,
    strides: Shape | None = None,
    elem_offset: Index | None = None,
    scope: str = "",
) -> Any:
    """Another view of the bytes of `data`, from `elem_offset` of its own elements on, read at each use."""
    return _view_at(
        as_buffer(data, "`data`"), 0 if elem_offset is None else elem_offset, shape, dtype, strides
    )


def empty(*shape: Any, dtype: object = "float32") -> Any:
    """An output, which each call allocates and the function must return. It starts undefined."""
    builder = current()
    if builder.block.real.kind is not Kind.FUNCTION:
        raise JumarSyntaxError("T.empty is inside a kernel", "move it before T.Kernel")
    if len(shape) == 2 and find_dtype(shape[1]) is not None:
        dtype, shape = shape[1], shape[:1]
    builder.outputs.append(declare_parameter(builder, Tensor(shape[0] if len(shape) == 1 else shape, dtype)))
    return builder.outputs[-1]


def make_tensor(ptr: object, shape: Shape, dtype: object = "float32", strides: Shape | None = None) -> Any:
    """The tensor at an address: a `T.ptr` parameter, a `T.access_ptr`, or a `data_ptr()` from a table."""
    if isinstance(ptr, Expr) and ptr.kind.bits == 64 and not ptr.kind.is_float:
        ptr = memory_at(current(), ptr)
    dtype = getattr(dtype, "kind_in_memory", dtype)
    if isinstance(ptr, Region):
        first = _position_in(ptr, split_dtype(dtype)[0])
        first = first if known(first) is not None else let(as_expr(first))
        return _view_at(ptr.buffer, first, shape, dtype, strides)
    if not isinstance(ptr, Buffer):
        raise JumarTypeError(
            f"T.make_tensor needs an address, not {getattr(ptr, 'dtype', describe(ptr))}",
            "annotate the parameter as T.ptr, or read the address from a tensor of T.ptr",
        )
    return alias_of(ptr, shape, dtype, strides)


def match_buffer(
    param: object, shape: Shape, dtype: object = "float32", data: object = None, strides: Shape | None = None
) -> Any:
    """Makes a `T.handle` parameter a tensor, whose shape gives symbols their values."""
    builder = current()
    position = next((at for at, line in enumerate(builder.params) if line.parts[1] is param), None)
    if position is None or not isinstance(param, Pointer):
        raise JumarTypeError(
            f"T.match_buffer needs a parameter, not {describe(param)}",
            "annotate it as T.handle, and match it once",
        )
    tensor = declare_parameter(builder, Tensor(shape, dtype, strides=strides))
    builder.params[position] = builder.params.pop()
    return tensor


def make_tensor_from_addr(
    addr: object,
    shape: Shape,
    dtype: object = "float32",
    strides: Shape | None = None,
    storage_scope: str = "global",
) -> Any:
    """The same as `make_tensor`."""
    return make_tensor(addr, shape, dtype, strides)
