"""Allocating on-chip buffers, annotating them, and copying between memories."""

from __future__ import annotations

from collections.abc import Mapping

from jumar.errors import JumarAssertionError, JumarValueError, NotBuiltError
from jumar.trace.buffer import Buffer, Element, Memory, Shape, allocate, as_buffer, as_memory, differ, pin
from jumar.trace.expr import Expr, Scalar, as_expr, truth
from jumar.trace.operation import operate

__all__ = [
    "alloc_L0A",
    "alloc_L0B",
    "alloc_L0C",
    "alloc_L1",
    "alloc_buffer",
    "alloc_fragment",
    "alloc_shared",
    "alloc_ub",
    "annotate_address",
    "annotate_layout",
    "annotate_padding",
    "copy",
    "reinterpretcast",
    "set_deq_scale",
]

_SPACES = {
    "shared": "ub",
    "shared.ub": "ub",
    "shared.l1": "l1",
    "shared.dyn": "shared",
    "wmma.matrix_a": "l0a",
    "wmma.matrix_b": "l0b",
    "wmma.accumulator": "l0c",
    "local.fragment": "fragment",
}


def alloc_buffer(shape: Shape, dtype: object = "float32", scope: str = "shared.dyn") -> Buffer:
    """An uninitialised buffer in the memory that upstream calls `scope`."""
    if scope not in _SPACES:
        raise JumarValueError(f"{scope!r} is not a memory of the chip", f"use one of {', '.join(_SPACES)}")
    buffer = allocate(shape, dtype, _SPACES[scope])
    for size in buffer.shape:
        if isinstance(size, Expr):
            raise JumarValueError(
                f"an on-chip buffer needs a constant shape, but `{size}` is known only when the kernel runs",
                "allocate for the largest case, and use a slice of it",
            )
    return buffer


def alloc_ub(shape: Shape, dtype: object) -> Buffer:
    """A buffer in UB, the Vector core's memory. Each Vector core has its own."""
    return alloc_buffer(shape, dtype, "shared")


def alloc_L1(shape: Shape, dtype: object) -> Buffer:
    """A buffer in L1, where the Cube core keeps the operands of `gemm_v0`."""
    return alloc_buffer(shape, dtype, "shared.l1")


def alloc_L0A(shape: Shape, dtype: object) -> Buffer:
    """A buffer in L0A, for the left operand of `mma`."""
    return alloc_buffer(shape, dtype, "wmma.matrix_a")


def alloc_L0B(shape: Shape, dtype: object) -> Buffer:
    """A buffer in L0B, for the right operand of `mma`."""
    return alloc_buffer(shape, dtype, "wmma.matrix_b")


def alloc_L0C(shape: Shape, dtype: object) -> Buffer:
    """A buffer in L0C, where matrix products accumulate."""
    return alloc_buffer(shape, dtype, "wmma.accumulator")


def alloc_shared(shape: Shape, dtype: object, scope: str = "shared.dyn") -> Buffer:
    """A buffer in L1 if the Cube core uses it, and otherwise in UB."""
    return alloc_buffer(shape, dtype, scope)


def alloc_fragment(shape: Shape, dtype: object, scope: str = "local.fragment") -> Buffer:
    """A buffer in L0A, L0B or L0C, according to its place in a matrix product."""
    return alloc_buffer(shape, dtype, scope)


def annotate_address(address_map: Mapping[Buffer, int]) -> None:
    """Pins each buffer at a byte offset in its memory. Pinned buffers may overlap."""
    pin(address_map, lambda owner: owner.space != "gm")


def annotate_layout(layout_map: Mapping[Buffer, object]) -> None:
    """States the fractal layout of L1 buffers. Indices stay logical, so no value changes."""
    for buffer in layout_map:
        as_buffer(buffer, "what has a layout")


def annotate_padding(padding_map: Mapping[Buffer, Scalar]) -> None:
    """The value that a scalar load outside its tensor gives. Only 0, the default, is built."""
    for buffer, value in padding_map.items():
        as_buffer(buffer, "what is padded")
        if as_expr(value).constant != 0:
            raise NotBuiltError(
                "T.annotate_padding with a value other than 0 is not built",
                "pass pad_value= to T.copy, or guard the load with T.if_then_else",
            )


def reinterpretcast(dst: Buffer, src: Buffer, casttype: str) -> None:
    """Makes `dst` another name for the bytes of `src`, throughout the kernel. Nothing moves."""
    alias, source = as_buffer(dst, "`dst`"), as_buffer(src, "`src`")
    if alias.data is source.data:
        return
    if alias.space == "gm" or alias.alias_of is not None:
        raise JumarValueError(
            f"`{alias.name}` already names other memory", "allocate a buffer for each reinterpretation"
        )
    alias.alias_of = source


def set_deq_scale(scale: Scalar) -> None:
    """Sets the factor by which later casts from int32 to float16 multiply."""
    operate("set_deq_scale", as_expr(scale))


def copy(
    src: Memory,
    dst: Memory,
    enable_relu: bool = False,
    transpose: bool = False,
    pad_value: Scalar | None = None,
) -> None:
    """Copies a tile between memories, clamped to the declared shape of the side in global memory.

    An element stands for the start of a tile with the other side's extents. Where a load into UB is cut
    short, the rest is `pad_value`, or 0. `enable_relu` acts from L0C, and `transpose` from L1 to L0.
    """
    source, target = transfer_sides(src, dst)
    if isinstance(source, Buffer) and isinstance(target, Buffer) and not transpose:
        _check_shapes(source, target)
    pad = 0 if pad_value is None else as_expr(pad_value)
    operate("copy", target, source, pad, truth(enable_relu), truth(transpose))


def _check_shapes(source: Buffer, target: Buffer) -> None:
    if len(source.shape) != len(target.shape) or any(map(differ, source.shape, target.shape)):
        raise JumarValueError(
            f"`{source}` and `{target}` differ in shape", "slice one of them, or give a starting element"
        )


def transfer_sides(src: Memory, dst: Memory) -> tuple[Memory, Memory]:
    source, target = as_memory(src, "src"), as_memory(dst, "dst")
    if isinstance(source, Element) and isinstance(target, Element):
        raise JumarAssertionError(
            "both sides are single elements, so the extents are unknown",
            "slice one side; to move one element, assign it",
        )
    return source, target
