"""Operations that move or combine values across lanes."""

from __future__ import annotations

from collections.abc import Callable

from jumar.errors import JumarTypeError
from jumar.mainline.simd.masks import is_upper
from jumar.mainline.simd.registers import (
    ZEROING,
    Register,
    as_mask,
    as_register,
    as_variable,
    choose,
    emit,
    finish,
    first_lanes,
    instruct,
    lane_dtype,
    like,
    mask_for,
    merges,
)
from jumar.trace.dtypes import DType, as_dtype
from jumar.trace.expr import Scalar, convert

__all__ = [
    "chistv2",
    "dhistv2",
    "vcadd",
    "vcgadd",
    "vcgmax",
    "vcgmin",
    "vci",
    "vcmax",
    "vcmin",
    "vcpadd",
    "vdintlv",
    "vdupv",
    "vintlv",
    "vpack",
    "vselr",
    "vsqz",
    "vunpack",
    "vusqz",
]

_Mask = Register | None
_BLOCKS = 8
_WIDER = {"int8": "int16", "uint8": "uint16", "int16": "int32", "uint16": "uint32"}
_NARROWER = {wide: narrow for narrow, wide in _WIDER.items()} | {"float32": "float16"}


def _resized(register: Register, table: dict[str, str], function: str) -> DType:
    if register.kind.name not in table:
        raise JumarTypeError(
            f"T.simd.{function} cannot take {register.kind.name}", f"use one of {', '.join(table)}"
        )
    return as_dtype(table[register.kind.name])


def vci(index: Scalar, dtype_str: object, order: str = "INC_ORDER") -> Register:
    """`index + i` in lane `i`, or with `DEC_ORDER`, `index - i`."""
    kind = lane_dtype(dtype_str)
    return emit(
        "vci", kind, convert(index, kind), choose("order", order, {"INC_ORDER": False, "DEC_ORDER": True})
    )


def vdupv(src: Register, mask: _Mask = None, pos: str = "POS_LOWEST", mode: str = ZEROING) -> Register:
    """The first lane in every lane, or with `POS_HIGHEST` the last."""
    a = as_register(src, "src")
    active, is_last = mask_for(mask, a.width), choose("pos", pos, {"POS_LOWEST": False, "POS_HIGHEST": True})
    return finish(emit("vlane", a.kind, a, active, is_last), active, mode)


def vselr(src: Register, index: Register) -> Register:
    """`src[index[i]]` in lane `i`. An index beyond the last lane counts round."""
    a, positions = as_register(src, "src"), as_register(index, "index")
    if positions.kind.is_float or positions.width != a.width:
        raise JumarTypeError(
            f"{positions.kind.name} cannot index {a.kind.name}", f"use uint{8 * a.width} indices"
        )
    return emit("vselr", a.kind, a, positions)


def _shuffled(op: str, src0: Register, src1: Register) -> tuple[Register, Register]:
    a = as_register(src0, "src0")
    second = Register(a.kind)
    return emit(op, a.kind, second, a, like(a, src1, "src1"), a.width), second


def vintlv(src0: Register, src1: Register) -> tuple[Register, Register]:
    """The two halves of `src0[0], src1[0], src0[1], src1[1], ...`."""
    return _shuffled("vintlv", src0, src1)


def vdintlv(src0: Register, src1: Register) -> tuple[Register, Register]:
    """The even and the odd lanes of `src0` followed by `src1`."""
    return _shuffled("vdintlv", src0, src1)


def vpack(src: Register, part: int | str = 0) -> Register:
    """The low half of each lane's bits, in the lower (0) or upper (1) half of the register."""
    a = as_register(src, "src")
    return emit("vpack", _resized(a, _NARROWER, "vpack"), a, is_upper(part))


def vunpack(src: Register, part: int | str = 0) -> Register:
    """The integers of the lower (0) or upper (1) half, at twice their width."""
    a = as_register(src, "src")
    return emit("vunpack", _resized(a, _WIDER, "vunpack"), a, is_upper(part))


def vsqz(src: Register, mask: _Mask = None, mode: str = "MODE_STORED") -> Register:
    """The active lanes in order, followed by zeros."""
    a = as_register(src, "src")
    return emit("vsqz", a.kind, a, mask_for(mask, a.width))


def vusqz(mask: Register, dtype: object = "int32") -> Register:
    """In each lane, how many lanes before it are active."""
    return emit("vusqz", lane_dtype(dtype), as_mask(mask))


def _fold(name: str, op: str, results: Callable[[int], int], meaning: str) -> Callable[..., Register]:
    """`results` gives the number of groups from the number of lanes."""

    def fold(src: Register, mask: _Mask = None, mode: str = ZEROING) -> Register:
        a = as_register(src, "src")
        groups = results(a.lanes)
        widens = name == "vcadd" and a.kind.name in ("int16", "uint16")
        result = emit(
            op, _resized(a, _WIDER, name) if widens else a.kind, a, mask_for(mask, a.width), a.lanes // groups
        )
        if not merges(mode):
            return result
        return finish(result, first_lanes(2 if name in ("vcmax", "vcmin") else groups, result.width), mode)

    fold.__name__ = fold.__qualname__ = name
    fold.__doc__ = f"{meaning} Only active lanes take part, and the rest of the result is 0."
    return fold


vcadd = _fold("vcadd", "vcadd", lambda _: 1, "The sum, in lane 0; 16-bit integers widen to 32 bits.")
vcmax = _fold(
    "vcmax", "vcmax", lambda _: 1, "The largest in lane 0, and its first position as the bits of lane 1."
)
vcmin = _fold(
    "vcmin", "vcmin", lambda _: 1, "The least in lane 0, and its first position as the bits of lane 1."
)
vcgadd = _fold("vcgadd", "vcadd", lambda _: _BLOCKS, "The sum of each 32-byte block, in lanes 0 to 7.")
vcgmax = _fold("vcgmax", "vcmax", lambda _: _BLOCKS, "The largest of each 32-byte block, in lanes 0 to 7.")
vcgmin = _fold("vcgmin", "vcmin", lambda _: _BLOCKS, "The least of each 32-byte block, in lanes 0 to 7.")
vcpadd = _fold(
    "vcpadd", "vcadd", lambda lanes: lanes // 2, "The sum of each two neighbours, in the lower half."
)


def _histogram(dst: Register, src: Register, mask: _Mask, half: int, *, is_cumulative: bool) -> None:
    counts, values = as_variable(dst), as_register(src, "src")
    if (counts.kind.name, values.kind.name) != ("uint16", "uint8"):
        raise JumarTypeError(
            f"a histogram cannot count {values.kind.name} in {counts.kind.name}",
            "count uint8 values in uint16",
        )
    instruct(
        "vhist",
        counts,
        counts,
        values,
        mask_for(mask, 1),
        choose("bin", half, {0: False, 1: True}),
        is_cumulative,
    )


def dhistv2(dst: Register, src: Register, mask: _Mask = None, bin: int = 0) -> None:
    """Adds to `dst[j]` the number of active bytes that equal `128 * bin + j`."""
    _histogram(dst, src, mask, bin, is_cumulative=False)


def chistv2(dst: Register, src: Register, mask: _Mask = None, bin: int = 0) -> None:
    """Adds to `dst[j]` the number of active bytes that are at most `128 * bin + j`."""
    _histogram(dst, src, mask, bin, is_cumulative=True)
