"""A function's parameters: declaring them in the IR, and describing them to its caller."""

from __future__ import annotations

from collections.abc import Sequence

from jumar.errors import JumarSyntaxError
from jumar.trace.buffer import Buffer
from jumar.trace.builder import Builder, Line
from jumar.trace.dtypes import FP4, I64, find_dtype
from jumar.trace.expr import Expr, Level, Variable, convert, let
from jumar.trace.function import Param
from jumar.trace.tensors import Tensor

ADDRESSED_MEMORY = "addressed_memory"
ADDRESS_ORIGIN = 4096  # where that tensor is said to begin, since no tensor begins at 0


class ptr:
    """Annotates a parameter as a bare address, for `T.make_tensor`. In a tensor, an address is an int64."""

    kind_in_memory = I64

    def __init__(
        self, dtype: object = None, storage_scope: str = "global", *, is_size_var: bool = False
    ) -> None:
        """Nothing about what it points to is checked."""


class Pointer(Buffer):
    """The bytes from a parameter's address on."""

    def __init__(self) -> None:
        super().__init__(1, "uint8", "gm")


def declare_hidden(builder: Builder, tensor: Buffer) -> Buffer:
    """A parameter that the caller does not pass."""
    builder.hidden_params.append(Line(0, ("tensor ", tensor, f": {tensor.type_text} hidden"), builder.here()))
    return tensor


def memory_at(builder: Builder, address: Expr) -> Buffer:
    """The bytes from an address on. They are a slot of a hidden tensor that stands for all allocations."""
    facts = builder.blocks[0].facts
    if ADDRESSED_MEMORY not in facts:
        facts[ADDRESSED_MEMORY] = declare_hidden(builder, Pointer())
        facts[ADDRESSED_MEMORY].name = ADDRESSED_MEMORY
    place = Pointer()
    place.alias_of = facts[ADDRESSED_MEMORY]
    place.slot = f"{{{let(convert(address, I64) - ADDRESS_ORIGIN).text}}}"
    return place


def declare_parameter(builder: Builder, annotation: object) -> Buffer | Variable | None:
    """The next parameter, or None if the annotation describes neither a tensor nor a scalar."""
    if annotation is ptr or isinstance(annotation, ptr):
        tensor: Buffer = Pointer()
    elif isinstance(annotation, Tensor):
        tensor = Buffer(annotation.shape, annotation.dtype, "gm")
        tensor.own_strides = annotation.strides
    elif kind := find_dtype(getattr(annotation, "kind", annotation)):
        scalar = Variable(kind, Level.LAUNCH)
        builder.params.append(Line(0, ("scalar ", scalar, f": {kind.text}"), builder.location))
        return scalar
    else:
        return None
    builder.params.append(Line(0, ("tensor ", tensor, f": {tensor.type_text}"), builder.location))
    return tensor


def describe_parameter(value: object) -> Param:
    if isinstance(value, Variable):
        return Param(value.name or "value", value.dtype, (), is_tensor=False)
    assert isinstance(value, Buffer)
    return Param(
        value.name or "output",
        f"{value.dtype}_x2" if value.kind is FP4 else value.dtype,
        tuple(value.packed(value.shape)),
        is_tensor=True,
        is_strided=value.own_strides is not None,
        is_pointer=isinstance(value, Pointer),
    )


def output_positions(builder: Builder, parameters: Sequence[object], returned: object) -> tuple[int, ...]:
    """Of what the function returned, which must be exactly the tensors that it made."""
    values = [] if returned is None else returned if isinstance(returned, tuple | list) else [returned]
    if sorted(map(id, values)) == sorted(map(id, builder.outputs)):
        return tuple(list(map(id, parameters)).index(id(value)) for value in values)
    if builder.outputs:
        message, fix = "this function must return its T.empty tensors, and nothing else", "return each once"
    else:
        message, fix = (
            "a kernel cannot return a value",
            "store it in a tensor parameter, and list that in out_idx",
        )
    raise JumarSyntaxError(message, fix, builder.location)
