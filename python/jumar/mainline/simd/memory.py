"""Loads and stores between UB and registers. They go by bytes from an element, past the end of its row."""

from __future__ import annotations

from typing import Any, NoReturn

from jumar.errors import JumarTypeError, JumarValueError
from jumar.mainline.layouts import require_known_layout
from jumar.mainline.memory import flat_view
from jumar.mainline.simd.across import vdintlv, vintlv
from jumar.mainline.simd.registers import (
    REGISTER_BYTES,
    Register,
    as_mask,
    as_register,
    choose,
    emit,
    instruct,
    lane_dtype,
    mask_for,
    unsigned,
    width_of,
)
from jumar.mainline.tasks import enclosing_task
from jumar.trace.buffer import Buffer, Element, Region, as_area
from jumar.trace.dtypes import BOOL, I32, DType, as_dtype
from jumar.trace.expr import Cell, Index, as_expr, as_index, known, let
from jumar.trace.values import Vector, describe

__all__ = [
    "make_ubuf_ptr",
    "mem_bar",
    "pld",
    "pst",
    "vgather2",
    "vgatherb",
    "vld",
    "vld2",
    "vscatter",
    "vsstb",
    "vst2",
    "vsts",
]

_Mask = Register | None
_BLOCK_BYTES = 32
_BITS = {"B8": 1, "B16": 2, "B32": 4}
_PLAIN = ("NORM", "NORM_B8", "NORM_B16", "NORM_B32")
# In units of `bytes`, lane i is element i // repeat * step, unless it is a repeat and there are gaps.
_SPREADS = (
    {f"BRC_{name}": (size, REGISTER_BYTES // size, 1, False) for name, size in _BITS.items()}
    | {f"US_{name}": (_BITS[name], 2, 1, False) for name in ("B8", "B16")}
    | {f"DS_{name}": (_BITS[name], 1, 2, False) for name in ("B8", "B16")}
    | {f"UNPK_{name}": (size, 2, 1, True) for name, size in _BITS.items()}
    | {f"E2B_{name}": (_BITS[name], _BLOCK_BYTES // _BITS[name], 1, False) for name in ("B16", "B32")}
    | {"UNPK4_B8": (1, 4, 1, True), "BLK": (_BLOCK_BYTES, 8, 1, False)}
)
_PACKS = {"PK_B16": (2, 1), "PK_B32": (4, 2), "PK_B64": (8, 4), "PK4_B32": (4, 1)}
_BARRIERS = "VST_VLD VV_ALL VLD_VST VST_VST VST_LD VLD_ST VST_ST VS_ALL ST_VLD LD_VST ST_VST SV_ALL"


class Pointer(Vector):
    """A position in a buffer's bytes, counted in elements of its own dtype."""

    description = "a pointer"
    dtype = "handle"

    def __init__(self, kind: DType, flat: Buffer, position: Index) -> None:
        self.kind = kind
        self.flat = flat
        self.position = position

    def moved(self, elements: Index) -> Pointer:
        return Pointer(self.kind, self.flat, let(as_expr(self.position + elements)))

    def settled(self) -> Pointer:
        return self

    def takes(self, value: object) -> bool:
        if (
            not isinstance(self.position, Cell)
            or not isinstance(value, Pointer)
            or value.flat is not self.flat
        ):
            return False
        self.position.assign(value.position)
        return True

    def reinterpreted(self, dtype: object) -> NoReturn:
        raise JumarTypeError("a pointer cannot be reinterpreted", "make another with T.simd.make_ubuf_ptr")

    def __getitem__(self, index: object) -> Pointer:
        if known(index) != 0:
            raise JumarTypeError("a pointer cannot be indexed", "load through it with T.simd.vld")
        return self

    def __setitem__(self, index: object, value: object) -> None:
        if not self[index].takes(value):
            raise JumarTypeError(
                f"this pointer cannot take {describe(value)}", "assign what advancing it returns"
            )


def _in_ub(addr: object) -> Buffer | Region:
    enclosing_task("T.simd", "simd")
    area = as_area(addr, "the address")
    require_known_layout(area.buffer)
    if area.buffer.space != "ub":
        raise JumarValueError(
            f"T.SimdVF can reach only UB, where `{area.buffer.name}` is not", "copy it to UB first"
        )
    return area


def _pointer_to(addr: object, dtype: DType | None = None) -> Pointer:
    if isinstance(addr, Pointer):
        return addr
    area = _in_ub(addr)
    buffer = area.buffer
    kind = dtype or buffer.kind
    stored = unsigned(1) if kind.bits < 8 else kind
    flat = flat_view(buffer, stored)
    position = buffer.stored_position(area.starts)
    if buffer.kind.bits != stored.bits:
        position = position * buffer.kind.bits // stored.bits
    return Pointer(kind, flat, position)


def _address(addr: object) -> tuple[Element, DType]:
    if isinstance(addr, Pointer) or _in_ub(addr).buffer.kind.bits < 8:
        pointer = _pointer_to(addr)
        return Element(pointer.flat, (pointer.position,)), pointer.kind
    area = _in_ub(addr)
    return Element(area.buffer, area.starts), area.buffer.kind


def _advancing(addr: object, role: str) -> Pointer:
    if not isinstance(addr, Pointer) or not isinstance(addr.position, Cell):
        raise JumarValueError(f"{role} needs a pointer that can change", "make one with T.simd.make_ubuf_ptr")
    return addr


def make_ubuf_ptr(buf_access: object, dtype: object) -> Pointer:
    """A variable that points at an element of UB, for `vld` with `post_inc` and `vsstb` with `update`."""
    start = _pointer_to(buf_access, lane_dtype(dtype))
    return Pointer(start.kind, start.flat, Cell(I32, start.position))


def vld(addr: object, dist: str = "NORM", *, post_inc: Index | None = None) -> Any:
    """A register from UB, in the buffer's dtype.

    `NORM` reads 256 bytes. `BRC` repeats one element, `BLK` one 32-byte block, `US` each element twice
    and `E2B` each of eight over a block. `DS` takes every second element, and `UNPK` and `UNPK4` space them
    out with zeros. With `post_inc`, `addr` is a pointer, and the result is the register and the pointer that
    many elements on.
    """
    source, kind = _address(addr)
    spread = choose("dist", dist, dict.fromkeys(_PLAIN) | _SPREADS)
    if spread is None:
        value = emit("vld", kind, source)
    elif dist.startswith("BRC") and 8 * spread[0] < kind.bits:
        raise JumarValueError(
            f"the element of {dist} does not fit a buffer of {kind.name}", "load through a narrower view"
        )
    else:
        is_wider = dist.startswith("BRC") and 8 * spread[0] != kind.bits
        value = emit("vld_spread", unsigned(spread[0]) if is_wider else kind, source, *spread)
    if post_inc is None:
        return value
    return value, _advancing(addr, "`post_inc`").moved(as_index(post_inc, "`post_inc`"))


def _two_registers(addr: object) -> tuple[Pointer, Pointer]:
    first = _pointer_to(addr)
    return first, first.moved(REGISTER_BYTES // width_of(first.kind))


def vld2(addr: object, dist: str = "DINTLV_B16", off: Index | None = None) -> tuple[Register, Register]:
    """The even and the odd elements of 512 bytes, which start `off` elements after `addr`."""
    choose("dist", dist, {f"DINTLV_{name}": None for name in _BITS})
    start = addr if off is None else _pointer_to(addr).moved(as_index(off, "`off`"))
    return vdintlv(*map(vld, _two_registers(start)))


def vsts(
    addr: object, src: Register, mask: _Mask = None, dist: str = "NORM_B32", extent: object = None
) -> None:
    """Stores the active lanes.

    `NORM` stores them in place, and `ONEPT` the first lane whatever the mask. `PK` stores the low half of
    each lane of the suffix's width side by side, and `PK4` the low byte.
    """
    target, value = _address(addr)[0], as_register(src, "src")
    ops = dict.fromkeys(_PLAIN, "vst") | {f"ONEPT_{name}": "vst_first" for name in _BITS}
    op = choose("dist", dist, ops | dict.fromkeys(_PACKS, "vst_pack"))
    if op == "vst_first":
        instruct(op, target, value)
    else:
        instruct(op, target, value, mask_for(mask, value.width), *_PACKS.get(dist, ()))


def vst2(addr: object, src0: Register, src1: Register) -> None:
    """Stores `src0[0], src1[0], src0[1], src1[1], ...`, 512 bytes."""
    for pointer, half in zip(_two_registers(addr), vintlv(src0, src1), strict=True):
        vsts(pointer, half)


def vsstb(
    src: Register, base: object, stride: Index, mask: _Mask = None, update: bool = False
) -> Pointer | None:
    """Stores each 32-byte block of the register `stride >> 16` blocks after the one before.

    The first goes `stride & 0xFFFF` blocks after `base`. With `update` it goes to `base` itself, a pointer,
    and the result is the pointer that many blocks on.
    """
    value, strides = as_register(src, "src"), as_index(stride, "`stride`")
    block_stride, blocks = strides >> 16 & 0xFFFF, strides & 0xFFFF
    moved = None
    if update or known(blocks) != 0:
        pointer = _advancing(base, "`update`") if update else _pointer_to(base)
        moved = pointer.moved(blocks * (_BLOCK_BYTES // width_of(pointer.kind)))
    target = _address(base if update or moved is None else moved)[0]
    instruct("vst_blocks", target, value, mask_for(mask, value.width), block_stride)
    return moved if update else None


def _indices(index: Register, width: int) -> Register:
    positions = as_register(index, "index")
    if positions.kind.is_float or positions.width != width:
        raise JumarTypeError(f"the indices are {positions.kind.name}", f"use uint{8 * width}")
    return positions


def vgather2(base: object, index: Register, mask: _Mask = None) -> Register:
    """`base[index[i]]` in lane `i`. Bytes are extended with zeros to 16 bits."""
    source, kind = _address(base)
    result = as_dtype({"int8": "int16", "uint8": "uint16"}.get(kind.name, kind.name))
    is_spaced = width_of(kind) == 2 and as_register(index, "index").width == 4
    width = 4 if is_spaced else max(width_of(kind), 2)
    return emit("vgather", result, source, mask_for(mask, width), _indices(index, width))


def vgatherb(base: object, index: Register, mask: _Mask = None) -> Register:
    """In block `k`, the 32 bytes that are `index[k]` bytes after `base`."""
    source, kind = _address(base)
    return emit("vgather_blocks", kind, source, mask_for(mask, 4), _indices(index, 4))


def vscatter(src: Register, base: object, index: Register, mask: _Mask = None) -> None:
    """`base[index[i]] = src[i]` for each active lane. Of bytes, the even lanes are stored."""
    value, (target, kind) = as_register(src, "src"), _address(base)
    if width_of(kind) != value.width:
        raise JumarTypeError(
            f"{value.kind.name} cannot be scattered into {kind.name}", "use a view of that dtype"
        )
    width = max(value.width, 2)
    instruct("vscatter", target, value, mask_for(mask, width), _indices(index, width))


def pld(addr: object, dist: str = "NORM") -> Register:
    """A mask from 32 bytes, from 16 with each bit twice (`US`), or from every second bit of 64 (`DS`)."""
    return emit(
        "pld", BOOL, _address(addr)[0], *choose("dist", dist, {"NORM": (1, 1), "US": (2, 1), "DS": (1, 2)})
    )


def pst(addr: object, src: Register, dist: str = "NORM") -> None:
    """Stores a mask in 32 bytes, or every second bit of it in 16 (`PK`)."""
    instruct("pst", _address(addr)[0], as_mask(src, "src"), choose("dist", dist, {"NORM": 1, "PK": 2}))


def mem_bar(mem_type: str) -> None:
    """Orders accesses to UB: `VST_VLD` earlier stores before later loads, and so on. `VV_ALL` orders all."""
    enclosing_task("T.simd", "simd")
    instruct(
        "mem_bar",
        choose("mem_type", mem_type, {kind: kind in ("VST_VLD", "VV_ALL") for kind in _BARRIERS.split()}),
    )
