"""Copies and fills inside a vector function, which are loops over elements."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence

from jumar.errors import JumarValueError
from jumar.trace import maths
from jumar.trace.buffer import Buffer, Element, Region, as_area, as_memory, differ, product
from jumar.trace.builder import Kind, current
from jumar.trace.control import Parallel, grid
from jumar.trace.expr import Expr, Index, Scalar, known, let

Area = Buffer | Region


def on_scalar_unit(*buffers: Buffer) -> contextlib.AbstractContextManager[object]:
    """Outside a vector function, a loop over elements is the scalar unit's."""
    builder = current()
    if builder.inside(Kind.TASK) or any(buffer.space == "local" for buffer in buffers):
        return contextlib.nullcontext()
    return _scalar_task()


@contextlib.contextmanager
def _scalar_task() -> Iterator[None]:
    block = current().open(Kind.TASK, "task scalar", label="scalar")
    yield
    current().close(block)


def each_index(shape: Sequence[Index], *areas: Area) -> Iterator[tuple[Index, ...]]:
    """Traces the loop's body once. A thread goes through its own arrays by itself."""
    if not shape:
        yield ()
        return
    nest = grid if any(area.buffer.space == "local" for area in areas) else Parallel
    for index in nest(*shape):
        yield index if isinstance(index, tuple) else (index,)


def element_at(area: Area, index: Sequence[Index]) -> Element:
    return Element(area.buffer, tuple(start + i for start, i in zip(area.starts, index, strict=True)))


def long_axes(area: Area) -> list[Index]:
    return [extent for extent in area.shape if known(extent) != 1]


def element_along(area: Area, index: Sequence[Index]) -> Element:
    """`index` has no entries for axes of extent 1."""
    rest = iter(index)
    return element_at(area, [0 if known(extent) == 1 else next(rest) for extent in area.shape])


def _from_origin(origin: Element, other: Area) -> Region:
    rank = len(origin.indices)
    shape = other.shape if len(other.shape) <= rank else long_axes(other)
    if len(shape) > rank:
        raise JumarValueError(f"`{origin.buffer}` has too few dimensions for the copy", "copy between slices")
    return Region(origin.buffer, origin.indices, (*[1] * (rank - len(shape)), *shape))


def _unflatten(position: Index, shape: Sequence[Index]) -> list[Index]:
    index = [position // product(shape[axis + 1 :]) for axis in range(len(shape))]
    return index[:1] + [i % extent for i, extent in zip(index[1:], shape[1:], strict=True)]


def matched_elements(src: object, dst: object) -> Iterator[tuple[Element, Element]]:
    """Pairs up a copy's two sides. An element is a start, and takes the other side's extents."""
    source, target = as_memory(src, "src"), as_memory(dst, "dst")
    if isinstance(source, Element):
        target = as_area(target, "dst")
        source = _from_origin(source, target)
    elif isinstance(target, Element):
        target = _from_origin(target, source)
    assert not isinstance(target, Element)
    ours, theirs = long_axes(source), long_axes(target)
    is_reshaped = len(ours) != len(theirs) or (
        any(map(differ, ours, theirs))
        and known(source.size) is not None
        and known(source.size) == known(target.size)
    )
    if not is_reshaped:
        for index in each_index([maths.min(a, b) for a, b in zip(ours, theirs, strict=True)], source, target):
            yield element_along(source, index), element_along(target, index)
        return
    if differ(source.size, target.size):
        raise JumarValueError(
            f"the copy's sides have the shapes {list(source.shape)} and {list(target.shape)}",
            "slice them alike",
        )
    for (position,) in each_index([maths.min(source.size, target.size)], source, target):
        yield (
            element_along(source, _unflatten(position, ours)),
            element_along(target, _unflatten(position, theirs)),
        )


def copy_in_lanes(src: object, dst: object) -> None:
    """Between GM, UB, fragments and local arrays, converting as it goes."""
    for source, target in matched_elements(src, dst):
        target.assign(source)


def _is_whole_registers(area: Area) -> bool:
    first, bits = known(area.buffer.stored_position(area.starts)) or 0, area.buffer.kind.bits
    return first * bits % 256 == 0 and known(area.size * bits % 2048) == 0


def fill_in_lanes(region: object, value: Scalar) -> None:
    area = as_area(region, "what is filled")
    if current().is_in_task("simd") and not _is_whole_registers(area):
        current().warn(
            "in T.SimdVF upstream fills only whole registers, from a multiple of 32 bytes",
            "fill it in a T.SimtVF, or with a masked T.simd.vsts",
        )
    set_each(area, value)


def set_each(area: Area, value: Scalar) -> None:
    constant = let(value) if isinstance(value, Expr) else value
    area.buffer.on_fill()
    for index in each_index(long_axes(area), area):
        element_along(area, index).assign(constant)
