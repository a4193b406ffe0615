"""The orders in which a buffer's elements may lie."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

from jumar.errors import JumarTypeError, JumarValueError, NotBuiltError
from jumar.trace.buffer import Buffer, Shape, as_buffer, as_shape
from jumar.trace.values import describe

__all__ = ["Fragment", "Layout", "annotate_layout"]


_USE_FRACTALS = "use make_ascend_nz_layout or make_ascend_compact_nz_layout from tilelang.layout"


class Fragment:
    """How a fragment is spread over threads. That changes no value, so it is accepted and not used."""

    def __init__(
        self,
        shape: Shape,
        forward_fn: Any = None,
        forward_thread_fn: Any = None,
        replicate: int = 1,
        forward_index_fn: Any = None,
    ) -> None:
        self.shape = as_shape(shape)

    def repeat(self, *args: object, **keywords: object) -> Fragment:
        """Another spread, which changes no value either."""
        return self

    replicate = condense_rep_var = repeat


def make_fully_replicated_layout_fragment(buffer: Buffer, threads: int) -> Fragment:
    """Every thread holds every element."""
    return Fragment(as_buffer(buffer, "`buffer`").shape)


class Layout(NamedTuple):
    """An order of a buffer's elements in memory, for `T.annotate_layout`."""

    shape: object
    forward_fn: object


def make_linear_layout(buffer: Buffer) -> Layout:
    """Row by row, as UB has by default."""
    return Layout(as_buffer(buffer, "`buffer`").shape, "")


def make_ascend_nz_layout(buffer: Buffer) -> Layout:
    """Fractals of 16 rows by 32 bytes, stored column by column. L1 has this by default."""
    return Layout(as_buffer(buffer, "`buffer`").shape, "nz")


def make_ascend_compact_nz_layout(buffer: Buffer) -> Layout:
    """Columns of 32 bytes, each as tall as the buffer: the rows are not padded to 16."""
    return Layout(as_buffer(buffer, "`buffer`").shape, "compact_nz")


def make_ascend_l0c_layout(buffer: Buffer) -> Layout:
    """Fractals of 16 by 16 elements, stored column by column, as in L0C."""
    return Layout(as_buffer(buffer, "`buffer`").shape, "acc")


def make_ascend_cube_layout(buffer: Buffer, *args: object, **keywords: object) -> Layout:
    """The fractals that a buffer of the Cube core has anyway."""
    return make_ascend_nz_layout(buffer)


make_ascend_major_k_layout = make_ascend_major_mn_layout = make_ascend_sf_layout = make_ascend_cube_layout


def annotate_layout(layout_map: Mapping[Buffer, Any]) -> None:
    """Lays buffers of UB out in fractals. Elsewhere a layout cannot be observed, and changes nothing."""
    for key, layout in layout_map.items():
        buffer = as_buffer(key, "what has a layout")
        if buffer.space != "ub":
            continue
        if not isinstance(layout, Layout | Fragment):
            raise JumarTypeError(f"{describe(layout)} is not a layout", _USE_FRACTALS)
        if isinstance(layout, Fragment) or callable(layout.forward_fn):
            buffer.data.has_own_layout = isinstance(layout, Layout)
            continue
        if layout.forward_fn and len(buffer.shape) < 2:
            raise JumarValueError(f"`{buffer}` has one dimension", "only a matrix can lie in fractals")
        buffer.layout = str(layout.forward_fn)


def require_known_layout(buffer: Buffer) -> None:
    """For what goes by stored bytes."""
    if buffer.data.has_own_layout:
        raise NotBuiltError(
            f"only threads can use `{buffer.name}`, which has a layout of your own", _USE_FRACTALS
        )
