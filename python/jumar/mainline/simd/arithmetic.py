"""Operations on each lane by itself."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeVar

from jumar.errors import JumarTypeError, JumarValueError
from jumar.mainline.simd.masks import pnot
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
    unsigned,
    width_of,
)
from jumar.trace.dtypes import BOOL, F32
from jumar.trace.expr import Expr, Scalar, convert

__all__ = [
    "vabs",
    "vabsdif",
    "vadd",
    "vaddc",
    "vaddcs",
    "vadds",
    "vand",
    "vaxpy",
    "vdiv",
    "vdup",
    "vexp",
    "vexpdif",
    "vln",
    "vlrelu",
    "vmadd",
    "vmax",
    "vmaxs",
    "vmin",
    "vmins",
    "vmul",
    "vmula",
    "vmull",
    "vmuls",
    "vneg",
    "vnot",
    "vor",
    "vprelu",
    "vrelu",
    "vsel",
    "vshl",
    "vshls",
    "vshr",
    "vshrs",
    "vsqrt",
    "vsub",
    "vsubc",
    "vsubcs",
    "vxor",
]

_Function = TypeVar("_Function", bound=Callable[..., object])
_Mask = Register | None
_Pair = tuple[Register, Register]
_ON_BITS = ("vand", "vor", "vxor", "vnot")


def _lanewise(op: str, mask: _Mask, mode: str, a: Register, *others: Register | Expr) -> Register:
    active = mask_for(mask, a.width)
    if op in _ON_BITS and a.kind.is_float:
        bits = [x.reinterpreted(unsigned(a.width)) for x in (a, *others) if isinstance(x, Register)]
        return finish(emit(op, bits[0].kind, *bits, active, False).reinterpreted(a.kind), active, mode)
    return finish(emit(op, a.kind, a, *others, active, False), active, mode)


def _described(function: _Function, name: str, meaning: str) -> _Function:
    function.__name__ = function.__qualname__ = name
    function.__doc__ = f"`{meaning}` in each lane."
    return function


def _unary(op: str, meaning: str) -> Callable[..., Register]:
    def unary(src: Register, mask: _Mask = None, mode: str = ZEROING) -> Register:
        if op == "vnot" and isinstance(src, Register) and src.kind is BOOL:
            return pnot(src, mask_for(mask, 1))
        return _lanewise(op, mask, mode, as_register(src, "src"))

    return _described(unary, op, meaning)


def _binary(op: str, meaning: str) -> Callable[..., Register]:
    def binary(src0: Register, src1: Register, mask: _Mask = None, mode: str = ZEROING) -> Register:
        a = as_register(src0, "src0")
        b = as_register(src1, "src1").reinterpreted(a.kind) if op in _ON_BITS else like(a, src1, "src1")
        return _lanewise(op, mask, mode, a, b)

    return _described(binary, op, meaning)


def _with_scalar(op: str, meaning: str) -> Callable[..., Register]:
    def with_scalar(src: Register, scalar: Scalar, mask: _Mask = None, mode: str = ZEROING) -> Register:
        a = as_register(src, "src")
        return _lanewise(op, mask, mode, a, convert(scalar, a.kind))

    return _described(with_scalar, f"{op}s", meaning)


vabs = _unary("vabs", "abs(src)")
vneg = _unary("vneg", "-src")
vrelu = _unary("vrelu", "max(src, 0)")
vnot = _unary("vnot", "~src")
vadd = _binary("vadd", "src0 + src1")
vsub = _binary("vsub", "src0 - src1")
vmul = _binary("vmul", "src0 * src1")
vmax = _binary("vmax", "max(src0, src1)")
vmin = _binary("vmin", "min(src0, src1)")
vand = _binary("vand", "src0 & src1")
vor = _binary("vor", "src0 | src1")
vxor = _binary("vxor", "src0 ^ src1")
vshl = _binary("vshl", "src0 << src1")
vshr = _binary("vshr", "src0 >> src1")
vadds = _with_scalar("vadd", "src + scalar")
vmuls = _with_scalar("vmul", "src * scalar")
vmaxs = _with_scalar("vmax", "max(src, scalar)")
vmins = _with_scalar("vmin", "min(src, scalar)")
vshls = _with_scalar("vshl", "src << scalar")
vshrs = _with_scalar("vshr", "src >> scalar")


def vdup(src: Scalar, dtype_str: object, mask: _Mask = None, mode: str = ZEROING) -> Register:
    """The scalar in each lane."""
    kind = lane_dtype(dtype_str)
    active = mask_for(mask, width_of(kind))
    return finish(emit("vmov", kind, convert(src, kind), active, False), active, mode)


def vsel(src0: Register, src1: Register, mask: Register) -> Register:
    """`src0` in the active lanes, and `src1` in the others."""
    a = as_register(src0, "src0")
    return emit("vsel", a.kind, a, like(a, src1, "src1"), as_mask(mask))


def vlrelu(src: Register, alpha: Scalar, mask: _Mask = None) -> Register:
    """`src` where it is not negative, else `src * alpha`."""
    a = as_register(src, "src")
    return _lanewise("vlrelu", mask, ZEROING, a, convert(alpha, a.kind))


def vprelu(src0: Register, src1: Register, mask: _Mask = None) -> Register:
    """`src0` where it is not negative, else `src0 * src1`."""
    a = as_register(src0, "src0")
    return _lanewise("vlrelu", mask, ZEROING, a, like(a, src1, "src1"))


def vabsdif(src0: Register, src1: Register, mask: _Mask = None, mode: str = ZEROING) -> Register:
    """`abs(src0 - src1)` in each lane."""
    if as_register(src0, "src0").kind.is_float:
        return vabs(vsub(src0, src1), mask, mode)
    return vsub(vmax(src0, src1), vmin(src0, src1), mask, mode)


# ---- The special function unit, which takes subnormal float32 numbers for zeros unless told otherwise ----


def _flushed(value: Register) -> Register:
    return emit("vflush", F32, value) if value.kind is F32 else value


def _is_precise(a: Register, precision: str | None, *precise_names: str) -> bool:
    choices = {"ftz_true": False} | dict.fromkeys(precise_names, True)
    is_precise = precision is not None and choose("precision", str(precision).lower(), choices)
    if is_precise and a.kind is not F32:
        raise JumarValueError(f"precision={precision!r} requires float32, not {a.kind.name}", "leave it out")
    return is_precise


def vdiv(
    src0: Register, src1: Register, mask: _Mask = None, mode: str = ZEROING, precision: str | None = None
) -> Register:
    """`src0 / src1` in each lane, correctly rounded at any `precision`."""
    a = as_register(src0, "src0")
    _is_precise(a, precision, "exact", "vdiv_0ulp_ftz_true")
    quotient = _lanewise("vdiv", mask, ZEROING, _flushed(a), _flushed(like(a, src1, "src1")))
    return finish(_flushed(quotient), mask_for(mask, a.width), mode)


def vexp(src: Register, mask: _Mask = None, mode: str = ZEROING, precision: str | None = None) -> Register:
    """`exp(src)` in each lane. `precision="ftz_false"` keeps subnormal results."""
    a = as_register(src, "src")
    is_precise = _is_precise(a, precision, "ftz_false", "vexp_1ulp_ftz_false")
    power = _lanewise("vexp", mask, ZEROING, a)
    return finish(power if is_precise else _flushed(power), mask_for(mask, a.width), mode)


def vln(src: Register, mask: _Mask = None, mode: str = ZEROING, precision: str | None = None) -> Register:
    """`ln(src)` in each lane. `precision="ftz_false"` keeps subnormal inputs."""
    a = as_register(src, "src")
    is_precise = _is_precise(a, precision, "ftz_false", "vln_1ulp_ftz_false")
    return _lanewise("vln", mask, mode, a if is_precise else _flushed(a))


def vsqrt(src: Register, mask: _Mask = None, mode: str = ZEROING, precision: str | None = None) -> Register:
    """`sqrt(src)` in each lane. `precision="ftz_false"` keeps subnormal inputs."""
    a = as_register(src, "src")
    is_precise = _is_precise(a, precision, "ftz_false", "vsqrt_0ulp_ftz_false")
    return _lanewise("vsqrt", mask, mode, a if is_precise else _flushed(a))


def vexpdif(src0: Register, src1: Register, mask: _Mask = None) -> Register:
    """`exp(src0 - src1)` in each lane, in float32."""
    if as_register(src0, "src0").kind is not F32:
        raise JumarTypeError("T.simd.vexpdif requires matching float32 vectors", "convert with T.simd.vcvt")
    return vexp(vsub(src0, src1), mask)


# ---- In place, with one rounding ----


def _fused(dst: Register, a: Register, b: Register | Expr, c: Register, mask: _Mask, mode: str) -> None:
    instruct("vfma", dst, a, b, c, mask_for(mask, dst.width), merges(mode))


def vmula(dst: Register, src0: Register, src1: Register, mask: _Mask = None, mode: str = ZEROING) -> None:
    """`dst = dst + src0 * src1`, fused."""
    _fused(as_variable(dst), like(dst, src0, "src0"), like(dst, src1, "src1"), dst, mask, mode)


def vmadd(dst: Register, src0: Register, src1: Register, mask: _Mask = None, mode: str = ZEROING) -> None:
    """`dst = dst * src0 + src1`, fused."""
    _fused(as_variable(dst), dst, like(dst, src0, "src0"), like(dst, src1, "src1"), mask, mode)


def vaxpy(dst: Register, src: Register, scalar: Scalar, mask: _Mask = None, mode: str = ZEROING) -> None:
    """`dst = src * scalar + dst`, fused."""
    _fused(as_variable(dst), like(dst, src, "src"), convert(scalar, dst.kind), dst, mask, mode)


# ---- Integers wider than a lane ----


def _words(src0: Register, src1: Register) -> _Pair:
    a = as_register(src0, "src0")
    if a.kind.is_float or a.width != 4:
        raise JumarTypeError(f"this needs int32 or uint32, not {a.kind.name}", "convert with T.simd.vcvt")
    return a, like(a, src1, "src1")


def _with_carry(src0: Register, src1: Register, carry: Register, mask: _Mask, *, subtracts: bool) -> _Pair:
    a, b = _words(src0, src1)
    carry_out = Register(BOOL)
    return carry_out, emit(
        "vaddc", a.kind, carry_out, a, b, mask_for(mask, 4), as_mask(carry, "carrysrcp"), subtracts
    )


def vaddc(src0: Register, src1: Register, mask: _Mask = None) -> _Pair:
    """The mask of the lanes whose unsigned sum carries, and `src0 + src1`."""
    return _with_carry(src0, src1, first_lanes(0, 4), mask, subtracts=False)


def vsubc(src0: Register, src1: Register, mask: _Mask = None) -> _Pair:
    """The mask of the lanes that do not borrow, and `src0 - src1`."""
    return _with_carry(src0, src1, mask_for(None, 4), mask, subtracts=True)


def vaddcs(src0: Register, src1: Register, carrysrcp: Register, mask: _Mask = None) -> _Pair:
    """As `vaddc`, adding 1 where `carrysrcp` is set."""
    return _with_carry(src0, src1, carrysrcp, mask, subtracts=False)


def vsubcs(src0: Register, src1: Register, carrysrcp: Register, mask: _Mask = None) -> _Pair:
    """As `vsubc`, subtracting 1 where `carrysrcp` is clear."""
    return _with_carry(src0, src1, carrysrcp, mask, subtracts=True)


def vmull(src0: Register, src1: Register, mask: _Mask = None) -> _Pair:
    """The low and the high half of the 64-bit `src0 * src1`."""
    a, b = _words(src0, src1)
    high = Register(a.kind)
    return emit("vmull", a.kind, high, a, b, mask_for(mask, 4)), high
