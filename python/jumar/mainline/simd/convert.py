"""Converting a register to another dtype."""

from __future__ import annotations

from jumar.errors import JumarValueError
from jumar.mainline.simd.registers import (
    ZEROING,
    Register,
    as_register,
    choose,
    emit,
    finish,
    lane_dtype,
    mask_for,
    merges,
    unsigned,
    width_of,
)
from jumar.trace.dtypes import BOOL, DType

__all__ = ["vcvt"]

_FP4 = "float4_e2m1fn"
_FP8 = "float8_e4m3fn float8_e5m2"
_TARGETS = {
    "float32": f"float16 bfloat16 {_FP8} int64 int32 int16",
    "float16": f"float32 bfloat16 {_FP8} int32 int16 int8 uint8",
    "bfloat16": f"float32 float16 {_FP8} {_FP4} int32",
    "float8_e4m3fn": "float32",
    "float8_e5m2": "float32",
    _FP4: "bfloat16",
    "int8": "float16 int16 int32",
    "uint8": "float16 uint16 uint32",
    "int16": "float16 float32 int32 uint32 uint8",
    "uint16": "uint32 uint8",
    "int32": "float32 int64 int16 uint16 uint8",
    "uint32": "int16 uint16 uint8",
    "int64": "float32 int32",
}
_ROUNDINGS = {
    "ROUND_R": "even",
    "ROUND_A": "away",
    "ROUND_F": "floor",
    "ROUND_C": "ceil",
    "ROUND_Z": "trunc",
    "ROUND_O": "odd",
    "ROUND_H": "away",
}


def _saturates(source: DType, target: DType, asked: bool) -> bool:
    """Where the instruction has no such switch, integers extend and infinities stay.

    Kernels for the chip pass infinities through a conversion to bfloat16 without turning `sat` off.
    """
    if source.is_float and not target.is_float:
        return asked or (source.name, target.name) == ("float16", "int32")
    return asked and target.bits <= source.bits and target.name != "bfloat16"


def _written_lanes(source: DType, target: DType, mask: Register, part: int) -> Register:
    ones = emit("vmov", unsigned(width_of(source)), 1, mask, False)
    marks = emit("vcvt", unsigned(width_of(target)), ones, mask, part, "even", False)
    return emit("vcmp_ne", BOOL, marks, 0, mask_for(None, marks.width))


def vcvt(
    src: Register,
    target_dtype: object,
    mask: Register | None = None,
    round: str = "ROUND_R",
    sat: bool = True,
    part: int = 0,
    mode: str = ZEROING,
) -> Register:
    """Converts each active lane of `src`. With `sat`, what is too large becomes the target's limit.

    Lanes stay where they are: a wide lane goes to, or comes from, narrow lane `part` of those in its bytes.
    """
    a, target = as_register(src, "src"), lane_dtype(target_dtype)
    targets = _TARGETS.get(a.kind.name, "").split()
    if target.name not in targets:
        raise JumarValueError(
            f"the chip has no conversion from {a.kind.name} to {target.name}",
            f"go by way of one of {', '.join(targets)}"
            if targets
            else "use T.reinterpret and integer operations",
        )
    rounding = choose("round", round, _ROUNDINGS)
    ratio = max(a.kind.bits, target.bits) // min(a.kind.bits, target.bits)
    part = choose("part", part, {n: n for n in range(ratio)}) if ratio > 1 else 0
    active = mask_for(mask, min(a.width, width_of(target)))
    if _FP4 not in (a.kind.name, target.name):
        result = emit("vcvt", target, a, active, part, rounding, _saturates(a.kind, target, bool(sat)))
        return finish(result, _written_lanes(a.kind, target, active, part), mode) if merges(mode) else result
    if merges(mode):
        raise JumarValueError(
            "float4 cannot be converted with MODE_MERGING", "combine the parts with T.simd.vor"
        )
    if target.name == _FP4:
        return emit("vcvt_to_fp4", target, a, active, part, rounding)
    return emit("vcvt_from_fp4", target, a, active, part)
