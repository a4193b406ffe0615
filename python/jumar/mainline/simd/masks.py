"""Making masks, and computing on them."""

from __future__ import annotations

from jumar.mainline.simd.registers import (
    REGISTER_BYTES,
    Register,
    as_mask,
    as_register,
    choose,
    emit,
    first_lanes,
    instruct,
    like,
    mask_for,
)
from jumar.trace.dtypes import BOOL
from jumar.trace.expr import Index, Scalar, as_index, convert

__all__ = [
    "pand",
    "pdintlv",
    "pge",
    "pintlv",
    "pnot",
    "por",
    "ppack",
    "psel",
    "pset",
    "punpack",
    "pxor",
    "update_mask",
    "vcmp",
    "vcmps",
]

_WIDTHS = {8: 1, 16: 2, 32: 4, 64: 8}
_COMPARISONS = {name: f"vcmp_{name}" for name in ("eq", "ne", "gt", "ge", "lt", "le")}


def is_upper(part: object) -> bool:
    return choose("part", part, {0: False, 1: True, "LOWER": False, "HIGHER": True})


def pset(elem_width: int, dist: str = "PAT_ALL") -> Register:
    """A mask for lanes of `elem_width` bits.

    `PAT_ALL` is all of them and `PAT_ALLF` none, `PAT_VLn` the first n, `PAT_H` and `PAT_Q` the first
    half and quarter, and `PAT_M3` and `PAT_M4` every third and fourth.
    """
    width = choose("elem_width", elem_width, _WIDTHS)
    lanes = REGISTER_BYTES // width
    counts = {"PAT_ALL": lanes, "PAT_ALLF": 0, "PAT_H": lanes // 2, "PAT_Q": lanes // 4}
    counts |= {f"PAT_VL{n}": n for n in (1, 2, 3, 4, 8, 16, 32, 64, 128)}
    periods = {"PAT_M3": 3, "PAT_M4": 4}
    number = choose("dist", dist, counts | periods)
    return emit("pevery", BOOL, number * width) if dist in periods else first_lanes(number, width)


def pge(elem_width: int, dist: str = "PAT_ALL") -> Register:
    """The same as `pset`."""
    return pset(elem_width, dist)


def update_mask(value: Index, width: int = 32) -> Register:
    """The mask of the first `value` lanes of `width` bits. `value` is left as it is."""
    return first_lanes(as_index(value, "a count of lanes"), choose("width", width, _WIDTHS))


def _logic(op: str, src0: Register, src1: Register, mask: Register) -> Register:
    return emit(op, BOOL, as_mask(src0, "src0"), as_mask(src1, "src1"), as_mask(mask))


def pand(src0: Register, src1: Register, mask: Register) -> Register:
    """The bits set in both, among `mask`."""
    return _logic("pand", src0, src1, mask)


def por(src0: Register, src1: Register, mask: Register) -> Register:
    """The bits set in either, among `mask`."""
    return _logic("por", src0, src1, mask)


def pxor(src0: Register, src1: Register, mask: Register) -> Register:
    """The bits set in just one, among `mask`."""
    return _logic("pxor", src0, src1, mask)


def pnot(src: Register, mask: Register) -> Register:
    """The bits that are clear, among `mask`."""
    return _logic("pxor", src, mask, mask)


def psel(src0: Register, src1: Register, mask: Register) -> Register:
    """The bits of `src0` where `mask` is set, else those of `src1`."""
    return _logic("vsel", src0, src1, mask)


def ppack(src: Register, part: int | str = 0) -> Register:
    """The even bits, in the lower (0) or upper (1) half."""
    return emit("vpack", BOOL, as_mask(src, "src"), is_upper(part))


def punpack(src: Register, part: int | str = 0) -> Register:
    """The lower (0) or upper (1) half, in the even bits."""
    return emit("vunpack", BOOL, as_mask(src, "src"), is_upper(part))


def _shuffled(op: str, src0: Register, src1: Register, width: int) -> tuple[Register, Register]:
    pair = Register(BOOL), Register(BOOL)
    instruct(op, *pair, as_mask(src0, "src0"), as_mask(src1, "src1"), choose("width", width, _WIDTHS))
    return pair


def pintlv(src0: Register, src1: Register, width: int = 32) -> tuple[Register, Register]:
    """As `vintlv`, on masks for lanes of `width` bits."""
    return _shuffled("vintlv", src0, src1, width)


def pdintlv(src0: Register, src1: Register, width: int = 32) -> tuple[Register, Register]:
    """As `vdintlv`, on masks for lanes of `width` bits."""
    return _shuffled("vdintlv", src0, src1, width)


def vcmp(src0: Register, src1: Register, mask: Register | None = None, op: str = "eq") -> Register:
    """The mask of the active lanes in which the comparison holds: `eq`, `ne`, `gt`, `ge`, `lt` or `le`."""
    a = as_register(src0, "src0")
    return emit(choose("op", op, _COMPARISONS), BOOL, a, like(a, src1, "src1"), mask_for(mask, a.width))


def vcmps(src: Register, scalar: Scalar, mask: Register | None = None, op: str = "lt") -> Register:
    """As `vcmp`, against a scalar."""
    a = as_register(src, "src")
    return emit(choose("op", op, _COMPARISONS), BOOL, a, convert(scalar, a.kind), mask_for(mask, a.width))
