"""Sizes, tensors, pointers and outputs."""

from __future__ import annotations

from typing import Any

from jumar.errors import JumarSyntaxError, JumarTypeError, NotBuiltError
from jumar.trace import maths
from jumar.trace.buffer import Buffer, Region, Shape, as_buffer
from jumar.trace.builder import Kind, current
from jumar.trace.dtypes import find_dtype
from jumar.trace.eager import constant_named
from jumar.trace.expr import Expr, known
from jumar.trace.parameters import Pointer, declare_parameter, memory_at, ptr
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


def decl_buffer(
    shape: Shape,
    dtype: object = "float32",
    name: str = "buffer",
    data: object = None,
    strides: Shape | None = None,
    elem_offset: object = None,
    scope: str = "",
) -> Any:
    """Another view of the bytes of `data`, from their start."""
    return Tensor(shape, dtype, as_buffer(data, "`data`"), strides=strides, elem_offset=elem_offset)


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
    """The tensor at an address: a `T.ptr` parameter, or the `data_ptr()` of a tensor, read from a table."""
    if isinstance(ptr, Expr) and ptr.kind.bits == 64 and not ptr.kind.is_float:
        ptr = memory_at(current(), ptr)
    if isinstance(ptr, Region) and all(known(start) == 0 for start in ptr.starts):
        ptr = ptr.buffer
    if isinstance(ptr, Region):
        raise NotBuiltError(
            "a tensor that starts inside another is not built", "add the offset to each index"
        )
    if not isinstance(ptr, Buffer):
        raise JumarTypeError(
            f"T.make_tensor needs an address, not {getattr(ptr, 'dtype', describe(ptr))}",
            "annotate the parameter as T.ptr, or read the address from a tensor of T.ptr",
        )
    return alias_of(ptr, shape, getattr(dtype, "kind_in_memory", dtype), strides)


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
