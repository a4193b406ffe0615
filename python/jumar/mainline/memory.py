"""Allocating buffers, and what can be said about them."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

from jumar.errors import JumarValueError
from jumar.mainline.launch import get_block_binding, get_block_extent
from jumar.trace import maths
from jumar.trace.buffer import Buffer, Shape, allocate, as_buffer, as_shape, differ, pin
from jumar.trace.builder import current
from jumar.trace.dtypes import DType, as_dtype
from jumar.trace.expr import Scalar, as_constant, known
from jumar.trace.parameters import declare_hidden
from jumar.trace.tensors import alias_of

__all__ = [
    "alloc_fragment",
    "alloc_global",
    "alloc_l0a",
    "alloc_l0a_sf",
    "alloc_l0b",
    "alloc_l0b_sf",
    "alloc_l0c",
    "alloc_l1",
    "alloc_shared",
    "alloc_ss",
    "annotate_buffer_addresses",
    "annotate_buffer_versions",
    "annotate_manual_multi_buffer",
    "annotate_safe_value",
    "annotate_unlimit_memory",
]

_SCOPES = ("shared", "shared.l1", "shared.l0a", "shared.l0b", "shared.l0c")
_VERSION_MODES = ("auto", "iteration", "counter", "write_counter")
_MOST_VERSIONS = 64
_SCALE_GROUP = 32
_SHARED_SCALAR_BYTES = 3072


def alloc_shared(shape: Shape, dtype: object, scope: str = "shared.dyn") -> Buffer:
    """A buffer in UB. Each Vector core has its own. Its size may depend on `T.dynamic` symbols."""
    sizes = [size if known(size) is not None else maths.max(size, 1) for size in as_shape(shape)]
    return allocate(sizes, dtype, scope.removeprefix("shared.") if scope in _SCOPES[1:] else "ub")


def alloc_l1(shape: Shape, dtype: object, scope: str = "shared.l1") -> Buffer:
    """A buffer in L1."""
    return allocate(shape, dtype, "l1")


def alloc_l0a(shape: Shape, dtype: object, scope: str = "shared.l0a") -> Buffer:
    """A buffer in L0A, for the left operand of a matrix product."""
    return allocate(shape, dtype, "l0a")


def alloc_l0b(shape: Shape, dtype: object, scope: str = "shared.l0b") -> Buffer:
    """A buffer in L0B, for the right operand of a matrix product."""
    return allocate(shape, dtype, "l0b")


def alloc_l0c(shape: Shape, dtype: object, scope: str = "shared.l0c", layout: bool = True) -> Buffer:
    """A buffer in L0C, where matrix products accumulate."""
    return allocate(shape, dtype, "l0c")


def alloc_fragment(shape: Shape, dtype: object, scope: str = "local.fragment") -> Buffer:
    """One array spread over the registers of a `SimtVF`'s threads."""
    # The registers of a SimdVF have no single elements, so Jumar keeps its fragments in UB.
    return allocate(shape, dtype, "ub" if current().is_in_task("simd") else "fragment")


def alloc_global(shape: Shape, dtype: object, scope: str = "global") -> Buffer:
    """A workspace in GM that all blocks share, and that each call allocates."""
    return declare_hidden(current(), Buffer(shape, dtype, "gm"))


class _BlockScalars(Buffer):
    """One row of a workspace that has a row for each block."""

    def __init__(self, rows: Buffer) -> None:
        super().__init__(rows.shape[1:], rows.kind, "ss")
        self.rows = rows

    def __getitem__(self, key: Any) -> Any:
        self.rows.name = self.rows.name or self.name
        return self.rows[(get_block_binding(), *(key if isinstance(key, tuple) else (key,)))]

    def viewed_as(self, shape: object, dtype: object) -> Buffer:
        return _BlockScalars(alias_of(self.rows, (self.rows.shape[0], *as_shape(shape)), dtype))


def alloc_ss(shape: Shape, dtype: object = "uint32") -> Buffer:
    """Scalars that the Cube core and the Vector cores of a block share. Jumar keeps them in GM."""
    sizes, kind = [as_constant(size, "a size") for size in as_shape(shape)], as_dtype(dtype)
    if kind.name not in ("uint32", "uint64") or not 0 < math.prod(sizes) * kind.bytes <= _SHARED_SCALAR_BYTES:
        fix = f"use up to {_SHARED_SCALAR_BYTES} bytes of uint32 or uint64"
        raise JumarValueError(f"T.alloc_ss cannot hold {kind.name}{sizes}", fix)
    return _BlockScalars(alloc_global((get_block_extent(), *sizes), kind))


def _scale_slots(buf: Buffer, space: str, dtype: object, shape: Shape | None) -> Buffer:
    data, kind = as_buffer(buf, "`buf`"), as_dtype(dtype)
    if data.space != space or len(data.shape) < 2:
        raise JumarValueError(
            f"`{data}` is not a matrix in {space.upper()}", f"pass one from T.alloc_{space}"
        )
    if kind.bits not in (8, 16):
        raise JumarValueError(f"scales cannot be {kind.name}", "use uint8, or uint16 for pairs")
    steps = _SCALE_GROUP * kind.bytes
    if shape is None and differ(data.shape[-1] % steps, 0):
        raise JumarValueError(f"the K of `{data}` is not a multiple of {steps}", "pass `sf_shape`")
    slots = allocate((*data.shape[:-1], data.shape[-1] // steps) if shape is None else shape, kind, space)
    slots.layout = "scales"
    current().blocks[0].facts.setdefault("scale_slots", []).append((data.data, slots))
    return slots


def with_scale_slots(buffer: Buffer) -> list[Buffer]:
    """A buffer's owner, and the scales that are tied to its address and so share its versions."""
    ties = current().blocks[0].facts.get("scale_slots", ())
    return [buffer.data, *(slots for data, slots in ties if data is buffer.data)]


def alloc_l0a_sf(buf: Buffer, sf_dtype: object = "uint16", sf_shape: Shape | None = None) -> Buffer:
    """The scales that go with a buffer in L0A. They take none of its space, and outlast reloads of it."""
    return _scale_slots(buf, "l0a", sf_dtype, sf_shape)


def alloc_l0b_sf(buf: Buffer, sf_dtype: object = "uint16", sf_shape: Shape | None = None) -> Buffer:
    """The scales that go with a buffer in L0B."""
    return _scale_slots(buf, "l0b", sf_dtype, sf_shape)


def flat_view(buffer: Buffer, kind: DType) -> Buffer:
    """All the bytes of a buffer in UB, in the order in which they lie."""
    owner = buffer.data
    size = owner.stored_position([extent - 1 for extent in owner.shape]) + 1
    flat = allocate(size * owner.kind.bits // kind.bits, kind, "ub")
    flat.alias_of, flat.name = buffer, buffer.name
    return flat


def annotate_safe_value(safe_value_map: Mapping[Buffer, Scalar]) -> None:
    """Later loads of single elements outside these tensors give that value, in place of 0."""
    for tensor, value in safe_value_map.items():
        as_buffer(tensor, "what has a safe value").safe_value = value


def annotate_buffer_versions(buffer_versions_map: Mapping[Buffer, int | str | tuple[int, str]]) -> None:
    """Gives each buffer that many physical copies, which a loop's iterations use in turn.

    A mode, alone or after the count, says when the turn advances, and changes no value.
    """
    for buffer, spec in buffer_versions_map.items():
        owner = as_buffer(buffer, "what has versions").data
        count, mode = (
            spec if isinstance(spec, tuple) else (None, spec) if isinstance(spec, str) else (spec, "auto")
        )
        if mode not in _VERSION_MODES:
            raise JumarValueError(f"there is no version mode {mode!r}", f"use one of {_VERSION_MODES}")
        if count is None:
            continue
        versions = as_constant(count, "a number of versions")
        for each in with_scale_slots(owner):
            each.versions = versions
        if not 1 <= versions <= _MOST_VERSIONS or owner.space == "gm":
            fix = f"give an on-chip buffer from 1 to {_MOST_VERSIONS}"
            raise JumarValueError(f"`{owner.name}` cannot have {owner.versions} versions", fix)


def annotate_manual_multi_buffer(*items: Buffer | Mapping[Buffer, int]) -> None:
    """The script indexes these buffers' slots itself, so they get no further versions."""
    for item in items:
        annotate_buffer_versions(dict.fromkeys(item if isinstance(item, Mapping) else [item], 1))


def annotate_buffer_addresses(buffer_addresses: Mapping[Buffer, int]) -> None:
    """Pins each buffer at a byte of its memory."""
    pin(buffer_addresses, lambda owner: owner.scope().startswith("shared") and owner.layout != "scales")


def annotate_unlimit_memory(*scopes: str) -> None:
    """Upstream's scheduler stops counting these memories. The chip's limits remain, so nothing changes."""
    if unknown := [scope for scope in scopes if scope not in _SCOPES]:
        raise JumarValueError(f"there is no memory called {unknown[0]!r}", f"use one of {_SCOPES}")
