"""Tile operations that move, repeat or pick elements."""

from __future__ import annotations

from collections.abc import Sequence

from jumar.adapter.memory import transfer_sides
from jumar.adapter.tile.operands import integers, one_of, tile, whole
from jumar.errors import JumarAssertionError, JumarValueError
from jumar.trace.buffer import Buffer, Memory, Region, as_area, differ, product
from jumar.trace.expr import Index, known
from jumar.trace.operation import operate

__all__ = [
    "atomic_add", "broadcast", "gather", "gather_mask", "row_expand_div_experiment", "row_expand_mul",
    "row_expand_mul_experiment", "row_expand_sub_experiment", "transpose",
]  # fmt: skip

_BLOCK_BYTES = 32
# The first position that a pattern keeps, and its period.
_PATTERNS = {
    "P0101": (0, 2),
    "P1010": (1, 2),
    "P0001": (0, 4),
    "P0010": (1, 4),
    "P0100": (2, 4),
    "P1000": (3, 4),
    "P1111": (0, 1),
}


def atomic_add(dst: Memory, src: Memory) -> None:
    """Adds a tile in UB or L0C to global memory, atomically, with the extents and clamping of `T.copy`."""
    sides = transfer_sides(src, dst)
    source, target = (as_area(side, "an operand").buffer.data for side in sides)
    if target.space != "gm" or source.space == "gm":
        wrong = "src scope must be local" if target.space == "gm" else "dst scope must be global"
        raise JumarValueError(
            f"T.tile.atomic_add adds from the chip to global memory: {wrong}",
            "pass the tensor first, then the tile",
        )
    operate("atomic_add", *reversed(sides))


def transpose(dst: Memory, src: Memory) -> None:
    """`dst[j, i] = src[i, j]`."""
    operate("transpose", whole(dst, "dst"), whole(src, "src"))


def _last_two(area: Buffer | Region) -> Buffer | Region:
    leading = len(area.shape) - 2
    return area if leading <= 0 else Region(area.buffer, area.starts, (1,) * leading + area.shape[-2:])


def broadcast(dst: Memory, src: Memory, axis: int | None = None, *, tmp: Memory | None = None) -> None:
    """Repeats a row `(1, n)` down `dst` (axis 0), or a column `(m, 1)` across it (axis 1).

    A 1-D source is a row if its length fits, and otherwise a column. Only the last two extents count.
    """
    target, source = (_last_two(as_area(tile(x, role), role)) for x, role in ((dst, "dst"), (src, "src")))
    wanted, given = target.shape[-2:], source.shape[-2:]
    if axis not in ((None, 0, 1) if len(wanted) == 2 else (None, 0)):
        raise JumarValueError(f"`dst` has no axis {axis}", "use 0 to repeat a row, or 1 to repeat a column")
    if len(wanted) == 1:
        wanted, axis = (1, *wanted), 1
    for choice in (0, 1) if axis is None else (axis,):
        shape = given if len(given) == 2 else (*given, 1) if choice else (1, *given)
        if known(shape[choice]) == 1 and not differ(shape[1 - choice], wanted[1 - choice]):
            operate("broadcast", target, source, choice)
            return
    if len(given) != len(target.shape[-2:]) or any(map(differ, given, target.shape[-2:])):
        raise JumarValueError(
            f"the extents {list(given)} cannot be broadcast to {list(target.shape[-2:])}",
            "use one row as long as those of `dst`, or one column as tall",
        )
    operate("move", target, source)


def _pitch(area: Buffer | Region, axes: Sequence[int]) -> Index:
    """The stride of the last of these axes that the area extends along."""
    extended = [axis for axis in axes if known(area.shape[axis]) != 1]
    return product(area.buffer.shape[(extended or axes or [-1])[-1] + 1 :])


def _row_expand(op: str, dst: Memory, src0: Memory, src1: Memory, blocks: Memory | None) -> None:
    target, left, right = as_area(dst, "dst"), as_area(src0, "src0"), as_area(src1, "src1")
    rows, columns = product(target.shape[:-1]), target.shape[-1]
    if differ(product(left.shape[:-1]), rows) or differ(left.shape[-1], columns):
        raise JumarValueError(
            f"`dst` has the extents {list(target.shape)}, but `src0` has {list(left.shape)}",
            "make them agree",
        )
    if not differ(right.size, rows):
        pitch = _pitch(right, range(len(right.shape)))
    elif not differ(product(right.shape[:-1]), rows):
        pitch = _pitch(right, range(len(right.shape) - 1))
    else:
        raise JumarValueError(
            f"`src1` has the extents {list(right.shape)}, but there are {rows} rows",
            "give it one scalar, or one block of equal scalars, for each row",
        )
    if blocks is not None and known(pitch) == 1 and known(rows % 8) == 0:
        spread = as_area(blocks, "tmp")
        operate("spread_blocks", spread, right, rows // 8, 1, 8)
        right, pitch = spread, _BLOCK_BYTES // right.buffer.kind.bytes
    windows = [
        area.window(rows, columns, _pitch(area, range(len(area.shape) - 1))) for area in (target, left)
    ]
    operate(op, *windows, right.window(rows, columns, pitch, 0))


def row_expand_mul(dst: Memory, src0: Memory, src1: Memory, tmp: Memory | None = None) -> None:
    """`dst[i, j] = src0[i, j] * src1[i]`."""
    _row_expand("mul", dst, src0, src1, None)


def row_expand_mul_experiment(dst: Memory, src0: Memory, src1: Memory, tmp: Memory | None = None) -> None:
    """`dst[i, j] = src0[i, j] * src1[i]`.

    `tmp` is overwritten with one 32-byte block for each scalar. Without it, `src1` should have that form.
    """
    _row_expand("mul", dst, src0, src1, tmp)


def row_expand_sub_experiment(dst: Memory, src0: Memory, src1: Memory, tmp: Memory | None = None) -> None:
    """As `row_expand_mul_experiment`, with `src0[i, j] - src1[i]`."""
    _row_expand("sub", dst, src0, src1, tmp)


def row_expand_div_experiment(dst: Memory, src0: Memory, src1: Memory, tmp: Memory | None = None) -> None:
    """As `row_expand_mul_experiment`, with `src0[i, j] / src1[i]`."""
    _row_expand("div", dst, src0, src1, tmp)


def gather(
    dst: Memory, src: Memory, src_offset: Memory, src_base_addr: Index, *, tmp: Memory | None = None
) -> None:
    """`dst[i]` = the element at byte `src_base_addr + src_offset[i]` of `src`."""
    operands = tile(dst, "dst"), tile(src, "src"), tile(src_offset, "src_offset")
    operate("gather", *operands, *integers(src_base_addr))


def gather_mask(dst: Memory, src: Memory, src1Pattern: str | Memory, *, tmp: Memory | None = None) -> None:
    """Packs the elements of a pattern: P0101 the even ones, P1010 the odd, P0001 to P1000 one in four.

    With a uint32 buffer of indices it is `dst[i] = src[indices[i]]`, and leaves the indices multiplied by the
    element size.
    """
    operands = whole(dst, "dst"), whole(src, "src")
    if isinstance(src1Pattern, str):
        operate("pick", *operands, *one_of(_PATTERNS, src1Pattern, "pattern"))
        return
    indices = whole(src1Pattern, "src1Pattern")
    if indices.dtype != "uint32":
        raise JumarAssertionError(f"the indices are {indices.dtype}", "use a uint32 buffer")
    operate("gather_index", *operands, indices)
