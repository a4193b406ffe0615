"""Allocating buffers, and copying between memories."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from jumar.errors import JumarValueError, NotBuiltError
from jumar.mainline.lanes import copy_in_lanes
from jumar.trace.buffer import Buffer, Element, Memory, Shape, allocate, as_buffer, as_memory, differ
from jumar.trace.builder import Kind, current
from jumar.trace.expr import Scalar, as_constant, truth
from jumar.trace.operation import operate
from jumar.trace.tensors import symbolic

__all__ = [
    "alloc_fragment",
    "alloc_l0a",
    "alloc_l0b",
    "alloc_l0c",
    "alloc_l1",
    "alloc_shared",
    "annotate_buffer_versions",
    "copy",
    "dynamic",
]


def dynamic(name: str, dtype: object = "int32") -> Any:
    """A size that each call takes from its arguments' shapes. `"m, n"` gives two."""
    symbols = tuple(symbolic(word, dtype) for word in name.replace(",", " ").split())
    return symbols[0] if len(symbols) == 1 else symbols


def alloc_shared(shape: Shape, dtype: object) -> Buffer:
    """A buffer in UB. Each Vector core has its own."""
    return allocate(shape, dtype, "ub")


def alloc_l1(shape: Shape, dtype: object) -> Buffer:
    """A buffer in L1."""
    return allocate(shape, dtype, "l1")


def alloc_l0a(shape: Shape, dtype: object) -> Buffer:
    """A buffer in L0A, for the left operand of a matrix product."""
    return allocate(shape, dtype, "l0a")


def alloc_l0b(shape: Shape, dtype: object) -> Buffer:
    """A buffer in L0B, for the right operand of a matrix product."""
    return allocate(shape, dtype, "l0b")


def alloc_l0c(shape: Shape, dtype: object, layout: bool = True) -> Buffer:
    """A buffer in L0C, where matrix products accumulate."""
    return allocate(shape, dtype, "l0c")


def alloc_fragment(shape: Shape, dtype: object) -> Buffer:
    """One array spread over the registers of a `SimtVF`'s threads."""
    return allocate(shape, dtype, "fragment")


def annotate_buffer_versions(versions: Mapping[Buffer, int | str | tuple[int, str]]) -> None:
    """Gives each buffer that many physical copies, which a loop's iterations use in turn.

    A mode, alone or after the count, says when the turn advances, and changes no value.
    """
    for buffer, spec in versions.items():
        owner = as_buffer(buffer, "what has versions").data
        if isinstance(spec, str):
            continue
        owner.versions = as_constant(spec[0] if isinstance(spec, tuple) else spec, "a number of versions")
        if owner.versions < 1 or owner.space == "gm":
            raise JumarValueError(
                f"`{owner.name}` cannot have {owner.versions} versions", "give an on-chip buffer one or more"
            )


def copy(
    src: Memory,
    dst: Memory,
    *,
    coalesced_width: int | None = None,
    transpose: bool = False,
    l2_cache_ctrl: int | str | None = None,
    unit_flag_ctrl: Scalar | None = None,
    sub_blockid: Scalar | None = None,
    pad_value: Scalar | None = None,
    data_select: bool = False,
    annotations: object = None,
    loop_layout: object = None,
) -> None:
    """Copies a tile, clamped to both buffers. An element is a start, and takes the other side's extents."""
    if data_select or any(option is not None for option in (unit_flag_ctrl, sub_blockid, pad_value)):
        raise NotBuiltError(
            "T.copy with pad_value, data_select, unit_flag_ctrl or sub_blockid is not built", "leave it out"
        )
    source, target = as_memory(src, "src"), as_memory(dst, "dst")
    if isinstance(source, Element) and isinstance(target, Element):
        target.assign(source)
        return
    if current().inside(Kind.TASK):
        copy_in_lanes(source, target)
        return
    if isinstance(source, Buffer) and isinstance(target, Buffer) and differ(source.size, target.size):
        raise JumarValueError(f"`{source}` and `{target}` differ in size", "slice the larger one")
    operate("copy", target, source, 0, False, truth(transpose))
