"""Reductions along the rows or the columns of a tile."""

from __future__ import annotations

from collections.abc import Sequence

from jumar.errors import JumarTypeError, JumarValueError
from jumar.trace.buffer import Buffer, Memory, Region, as_area, differ
from jumar.trace.builder import current
from jumar.trace.expr import Index, as_index, known
from jumar.trace.operation import operate

__all__ = ["reduce", "reduce_max", "reduce_min", "reduce_sum"]

_RealShape = Sequence[Index] | None


def reduce(
    buffer: Memory,
    out: Memory,
    reduce_type: str,
    dim: int,
    real_shape: _RealShape = None,
    clear: bool = True,
    *,
    tmp: Memory | None = None,
) -> None:
    """The common form of `reduce_sum`, `reduce_max` and `reduce_min`; `reduce_type` is one of those names."""
    if reduce_type not in ("reduce_sum", "reduce_max", "reduce_min"):
        raise JumarValueError(
            f"there is no reduction {reduce_type!r}", "use reduce_sum, reduce_max or reduce_min"
        )
    if not isinstance(clear, bool):
        raise JumarTypeError("`clear` must be a bool", "use True or False, under an `if` if need be")
    whole, target = as_area(buffer, "buffer"), as_area(out, "out")
    axis = _axis(whole, dim)
    source = whole if real_shape is None else _corner(whole, real_shape)
    rank = len(source.shape)
    if rank < 3:
        is_padded = rank == 2 and real_shape is not None
        _check_result(
            source.shape[1 - axis] if rank == 2 else 1, target, whole.shape[1] if is_padded else None
        )
    operate(reduce_type, target, _tiles(source, target, axis) if rank == 3 else source, axis, not clear)


def reduce_sum(
    buffer: Memory,
    out: Memory,
    dim: int = -1,
    *args: object,
    clear: bool | None = None,
    real_shape: _RealShape = None,
    tmp: Memory | None = None,
) -> None:
    """Sums each row (`dim` -1 or 1) or each column (0 or -2) into `out`.

    `clear=False` adds to what `out` holds. `real_shape=[m, n]` takes only that corner, with 0 for all of a
    dimension. Both may also follow `dim`, in either order.
    """
    reduce(buffer, out, "reduce_sum", dim, *_options(args, real_shape, clear))


def reduce_max(
    buffer: Memory,
    out: Memory,
    dim: int = -1,
    *args: object,
    clear: bool | None = None,
    real_shape: _RealShape = None,
    tmp: Memory | None = None,
) -> None:
    """As `reduce_sum`, with the largest."""
    reduce(buffer, out, "reduce_max", dim, *_options(args, real_shape, clear))


def reduce_min(
    buffer: Memory,
    out: Memory,
    dim: int = -1,
    *args: object,
    clear: bool | None = None,
    real_shape: _RealShape = None,
    tmp: Memory | None = None,
) -> None:
    """As `reduce_sum`, with the least."""
    reduce(buffer, out, "reduce_min", dim, *_options(args, real_shape, clear))


def _options(args: tuple[object, ...], real_shape: _RealShape, clear: bool | None) -> tuple[_RealShape, bool]:
    for value in args:
        if isinstance(value, bool) and clear is None:
            clear = value
        elif isinstance(value, (list, tuple)) and real_shape is None:
            real_shape = value
        else:
            raise JumarTypeError(
                f"{value!r} is a surplus argument",
                "after `dim`, pass at most one `clear` and one `real_shape`",
            )
    return real_shape, True if clear is None else clear


def _axis(source: Buffer | Region, dim: object) -> int:
    """The IR's axis: 1 reduces each row, and 0 each column."""
    number, rank = known(dim), len(source.shape)
    if number is None or isinstance(dim, bool):
        raise JumarTypeError(
            f"`dim` must be a Python int, but it is {dim!r}", "use -1 for rows or 0 for columns"
        )
    if rank > 3 or number not in ((0, -1) if rank == 1 else (0, 1, -1, -2)):
        raise JumarValueError(
            f"dim={number} cannot be reduced in a source with the extents {list(source.shape)}",
            "use at most three dimensions, with -1 for each row or 0 for each column of the last two",
        )
    return 1 if rank == 1 else number % 2


def _corner(source: Buffer | Region, real_shape: object) -> Buffer | Region:
    if not isinstance(real_shape, (list, tuple)):
        raise JumarTypeError("`real_shape` must be a list or a tuple", "write real_shape=[rows, columns]")
    if len(real_shape) != 2:
        raise JumarValueError("`real_shape` must have length 2", "write real_shape=[rows, columns]")
    shape = list(source.shape)
    for axis in range(-min(2, len(shape)), 0):
        size, limit = as_index(real_shape[axis], "an entry of `real_shape`"), shape[axis]
        if isinstance(size, int) and (size < 0 or (isinstance(limit, int) and size > limit)):
            raise JumarValueError(
                f"real_shape={list(real_shape)} is not within the extents {list(source.shape)}",
                "use sizes from 1 up to the extent, or 0 for all of it",
            )
        shape[axis] = limit if known(size) == 0 else size
    if len(shape) != 2 and any(map(differ, shape, source.shape)):
        current().warn("upstream ignores `real_shape` unless the source is 2-D", "reduce a 2-D buffer")
    return Region(source.buffer, source.starts, tuple(shape))


def _tiles(source: Buffer | Region, target: Buffer | Region, axis: int) -> Region | str:
    """Only the first tile counts, unless `out` plainly has a place for every row of every tile."""
    tiles, rows, columns = source.shape
    _, height, pitch = source.buffer.shape
    if differ(tiles, 1):
        current().warn("upstream reduces only the first tile of a 3-D source", "reduce one tile at a time")
        if axis == 1 and known(target.size - tiles * rows) == 0 and known(height - rows) == 0:
            return source.window(tiles * rows, columns, pitch)
    return Region(source.buffer, source.starts, (1, rows, columns))


def _check_result(count: Index, target: Buffer | Region, padded_to: Index | None) -> None:
    size, needed = known(target.size), known(count)
    if size is None or needed is None or size == needed or (size > needed and size == known(padded_to)):
        return
    raise JumarValueError(
        f"the reduction gives {needed} values, but `out` has the extents {list(target.shape)}",
        f"give `out` {needed} elements, or check `dim`",
    )
