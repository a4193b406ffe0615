"""`T.simd`: operations on the 256-byte registers of a `T.SimdVF`.

A mask has one bit for each byte of a register. Without one all lanes are active, and inactive lanes become 0.
"""

from __future__ import annotations

from jumar.errors import JumarTypeError, JumarValueError, NotBuiltError
from jumar.trace.buffer import Buffer, Memory, allocate, as_memory
from jumar.trace.builder import Kind, current
from jumar.trace.dtypes import DType, as_dtype
from jumar.trace.expr import Index, Scalar, as_expr, as_index, describe
from jumar.trace.missing import explain_missing
from jumar.trace.operation import operate

_REGISTER_BYTES = 256
_ZEROING = "MODE_ZEROING"
_PLAIN = ("NORM", "NORM_B8", "NORM_B16", "NORM_B32")
_PATTERNS = {"PAT_ALL": _REGISTER_BYTES, "PAT_ALLF": 0} | {
    f"PAT_VL{n}": n for n in (1, 2, 3, 4, 8, 16, 32, 64, 128)
}


def _new_register(kind: DType, size: int = _REGISTER_BYTES) -> Buffer:
    task = current().inside(Kind.TASK)
    if task is None or task.label != "simd":
        raise JumarValueError("T.simd is used outside a SIMD function", "put it under `with T.SimdVF():`")
    return allocate(size // kind.bytes, kind, "registers")


def _register(value: object, role: str) -> Buffer:
    if not isinstance(value, Buffer) or value.space != "registers":
        raise JumarTypeError(
            f"`{role}` must be a register, but it is {describe(value)}", "load it with T.simd.vld"
        )
    return value


def _mask(mask: Buffer | None, data: Buffer) -> Buffer:
    return pset(min(32, data.kind.bits)) if mask is None else _register(mask, "mask")


def _check_plain(dist: str) -> None:
    if dist not in _PLAIN:
        raise NotBuiltError(f"the distribution {dist!r} is not built", f"use one of {', '.join(_PLAIN)}")


def update_mask(value: Index, width: int = 32) -> Buffer:
    """The mask of the first `value` lanes of `width` bits."""
    if width not in (8, 16, 32):
        raise JumarValueError(f"a mask cannot be for lanes of {width} bits", "use 8, 16 or 32")
    mask = _new_register(as_dtype("uint8"), _REGISTER_BYTES // 8)
    operate("pset", mask, width // 8, as_index(value, "a count of lanes"))
    return mask


def pset(elem_width: int, dist: str = "PAT_ALL") -> Buffer:
    """A mask for lanes of `elem_width` bits: all (PAT_ALL), none (PAT_ALLF), or the first n (PAT_VLn)."""
    if dist not in _PATTERNS:
        raise NotBuiltError(f"the pattern {dist!r} is not built", f"use one of {', '.join(_PATTERNS)}")
    return update_mask(min(_PATTERNS[dist], 8 * _REGISTER_BYTES // max(8, elem_width)), elem_width)


pge = pset


def vld(addr: Memory, dist: str = "NORM", *, post_inc: Index | None = None) -> Buffer:
    """The 256 bytes of UB that start at the element `addr`."""
    _check_plain(dist)
    if post_inc is not None:
        raise NotBuiltError("`post_inc` is not built", "compute the index from the loop variable")
    source = as_memory(addr, "addr")
    result = _new_register(source.buffer.kind)
    operate("vld", result, source)
    return result


def vsts(
    addr: Memory, src: Buffer, mask: Buffer | None = None, dist: str = "NORM_B32", extent: object = None
) -> None:
    """Stores the active lanes of `src` from the element `addr` on."""
    _check_plain(dist)
    operate("vst", as_memory(addr, "addr"), _register(src, "src"), _mask(mask, src))


def _lanewise(op: str, mask: Buffer | None, mode: str, a: Buffer, *others: Buffer | Scalar) -> Buffer:
    if mode != _ZEROING:
        raise NotBuiltError(f"the mode {mode!r} is not built", f"use {_ZEROING}")
    result = _new_register(_register(a, "a").kind)
    operate(op, result, a, *others, _mask(mask, a), False)
    return result


def vadd(a: Buffer, b: Buffer, mask: Buffer | None = None, mode: str = _ZEROING) -> Buffer:
    """`a + b` in each lane."""
    return _lanewise("vadd", mask, mode, a, _register(b, "b"))


def vsub(a: Buffer, b: Buffer, mask: Buffer | None = None, mode: str = _ZEROING) -> Buffer:
    """`a - b` in each lane."""
    return _lanewise("vsub", mask, mode, a, _register(b, "b"))


def vmul(a: Buffer, b: Buffer, mask: Buffer | None = None, mode: str = _ZEROING) -> Buffer:
    """`a * b` in each lane."""
    return _lanewise("vmul", mask, mode, a, _register(b, "b"))


def vdiv(
    a: Buffer, b: Buffer, mask: Buffer | None = None, mode: str = _ZEROING, precision: str | None = None
) -> Buffer:
    """`a / b` in each lane."""
    return _lanewise("vdiv", mask, mode, a, _register(b, "b"))


def vmax(a: Buffer, b: Buffer, mask: Buffer | None = None, mode: str = _ZEROING) -> Buffer:
    """`max(a, b)` in each lane."""
    return _lanewise("vmax", mask, mode, a, _register(b, "b"))


def vmin(a: Buffer, b: Buffer, mask: Buffer | None = None, mode: str = _ZEROING) -> Buffer:
    """`min(a, b)` in each lane."""
    return _lanewise("vmin", mask, mode, a, _register(b, "b"))


def vadds(a: Buffer, scalar: Scalar, mask: Buffer | None = None, mode: str = _ZEROING) -> Buffer:
    """`a + scalar` in each lane."""
    return _lanewise("vadd", mask, mode, a, as_expr(scalar))


def vmuls(a: Buffer, scalar: Scalar, mask: Buffer | None = None, mode: str = _ZEROING) -> Buffer:
    """`a * scalar` in each lane."""
    return _lanewise("vmul", mask, mode, a, as_expr(scalar))


def vmaxs(a: Buffer, scalar: Scalar, mask: Buffer | None = None, mode: str = _ZEROING) -> Buffer:
    """`max(a, scalar)` in each lane."""
    return _lanewise("vmax", mask, mode, a, as_expr(scalar))


def vmins(a: Buffer, scalar: Scalar, mask: Buffer | None = None, mode: str = _ZEROING) -> Buffer:
    """`min(a, scalar)` in each lane."""
    return _lanewise("vmin", mask, mode, a, as_expr(scalar))


def vabs(a: Buffer, mask: Buffer | None = None, mode: str = _ZEROING) -> Buffer:
    """`abs(a)` in each lane."""
    return _lanewise("vabs", mask, mode, a)


def vneg(a: Buffer, mask: Buffer | None = None, mode: str = _ZEROING) -> Buffer:
    """`-a` in each lane."""
    return _lanewise("vneg", mask, mode, a)


def vrelu(a: Buffer, mask: Buffer | None = None, mode: str = _ZEROING) -> Buffer:
    """`max(a, 0)` in each lane."""
    return _lanewise("vrelu", mask, mode, a)


def vexp(a: Buffer, mask: Buffer | None = None, mode: str = _ZEROING, precision: str | None = None) -> Buffer:
    """`exp(a)` in each lane."""
    return _lanewise("vexp", mask, mode, a)


def vln(a: Buffer, mask: Buffer | None = None, mode: str = _ZEROING, precision: str | None = None) -> Buffer:
    """`ln(a)` in each lane."""
    return _lanewise("vln", mask, mode, a)


def vsqrt(
    a: Buffer, mask: Buffer | None = None, mode: str = _ZEROING, precision: str | None = None
) -> Buffer:
    """`sqrt(a)` in each lane."""
    return _lanewise("vsqrt", mask, mode, a)


__getattr__ = explain_missing(
    "T.simd",
    globals(),
    unbuilt={
        "pand por pxor pnot psel ppack punpack pintlv pdintlv pld pst alloc_var alloc_local make_ubuf_ptr "
        "pair_get vld2 vst2 vsstb vgather2 vgatherb vscatter vand vor vxor vnot vshl vshr vshls vshrs "
        "vlrelu vprelu vabsdif vexpdif vmula vmadd vaxpy vaddc vsubc vaddcs vsubcs vmull vdup vdupv vci "
        "vcmp vcmps vsel vselr vintlv vdintlv vpack vunpack vsqz vusqz vcadd vcmax vcmin vcgadd vcgmax "
        "vcgmin vcpadd dhistv2 chistv2 vcvt mem_bar": "use T.Parallel in a T.SimtVF instead"
    },
)
