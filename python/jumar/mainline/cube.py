"""Matrix products."""

from __future__ import annotations

import contextlib
import enum
from collections.abc import Iterator, Mapping
from typing import Any

from jumar.errors import JumarAssertionError, JumarValueError, NotBuiltError
from jumar.mainline.unit_flags import note_unit_flag
from jumar.trace.buffer import (
    Buffer,
    Element,
    Memory,
    Region,
    as_area,
    as_matrix,
    differ,
    flat_position,
)
from jumar.trace.builder import Kind, current
from jumar.trace.dtypes import FP4
from jumar.trace.expr import Scalar, as_expr, known, let, truth
from jumar.trace.operation import Operand, operate

__all__ = [
    "GemmWarpPolicy",
    "blockscaled_gemm",
    "gemm",
    "gemm_blockscaled",
    "set_hf32_mode",
    "set_mmad_direction",
]

_HF32_MODES = (None, "nearest_zero", "nearest_even")  # in the order of jm_hf32
_TILES_PER_BUFFER = 16
_BUFFERS = 16


class GemmWarpPolicy(enum.IntEnum):
    """How a GPU shares a product among warps. It means nothing on the Cube."""

    Square = 0
    FullRow = 1
    FullCol = 2


@contextlib.contextmanager
def unit_flag(pipe: str, sums: Buffer | Region | Element, control: Scalar | None) -> Iterator[None]:
    """The handshake between products into a tile of L0C and copies out of it is a lock on the tile."""
    if sums.buffer.space == "l0c":
        note_unit_flag(sums.buffer.data, pipe, 0 if control is None else known(control))
    if control is None or known(control) == 0 or sums.buffer.space != "l0c":
        yield
        return
    if known(control) not in (None, 2, 3):
        raise JumarValueError(f"`unit_flag_ctrl` cannot be {control}", "use 0, 2 or 3")
    builder, buffer = current(), sums.buffer
    numbers = builder.blocks[0].facts.setdefault("accumulators", {})
    leading = (sums.indices if isinstance(sums, Element) else sums.starts)[:-2]
    tile = flat_position(leading, buffer.shape[:-2])
    lock = (
        numbers.setdefault(buffer.data, len(numbers)) % _BUFFERS * _TILES_PER_BUFFER
        + tile % _TILES_PER_BUFFER
    )
    is_on = let(truth(control))

    def emit(word: str) -> None:
        branch = builder.open(Kind.BRANCH, f"if {is_on.text}")
        builder.emit(f"auto {word} {pipe}, {as_expr(lock).text}")
        builder.close(branch)

    emit("lock")
    yield
    emit("unlock")


def _check_product(
    a: Buffer | Region, b: Buffer | Region, c: Buffer | Region, turns: tuple[bool, bool]
) -> None:
    spaces = (a.buffer.space, b.buffer.space, c.buffer.space)
    if spaces not in (("l1", "l1", "l0c"), ("l0a", "l0b", "l0c")):
        raise JumarValueError(
            f"A, B and C are in {', '.join(spaces).upper()}",
            "put A and B both in L1, or in L0A and L0B, and C in L0C",
        )
    m, k = a.shape[-2:][:: -1 if turns[0] else 1]
    depth, n = b.shape[-2:][:: -1 if turns[1] else 1]
    for name, ours, theirs in (("M", m, c.shape[-2]), ("N", n, c.shape[-1]), ("K", k, depth)):
        if differ(ours, theirs):
            raise JumarAssertionError(
                f"T.gemm {name} shape check failed: {ours} against {theirs}",
                "check the shapes, and which operands are transposed",
            )
    if "uint8" in (a.dtype, b.dtype):
        raise JumarValueError("the Cube cannot multiply uint8", "use int8, or T.view it as float4_e2m1fn")
    if turns == (False, True):
        return
    if FP4 in (a.buffer.kind, b.buffer.kind):
        raise NotBuiltError(
            "a product of float4 whose K is not the last dimension is not built",
            "store A as [M, K] and B as [N, K], with transpose_B=True",
        )
    if spaces[0] == "l1":
        current().warn(
            "upstream multiplies from L1 only with transpose_A=False and transpose_B=True",
            "copy with transpose=True, so that K is the last dimension of both",
        )


def _multiply(
    operands: tuple[Memory, Memory, Memory],
    turns: tuple[bool, bool],
    clear: object,
    control: Scalar | None,
    *scales: Operand,
) -> None:
    a, b, c = (as_matrix(value, role) for value, role in zip(operands, "ABC", strict=True))
    _check_product(a, b, c, (bool(turns[0]), bool(turns[1])))
    with unit_flag("m", c, control):
        operate("gemm", c, a, b, *map(truth, (*turns, clear)), *scales)


def gemm(
    A: Memory,
    B: Memory,
    C: Memory,
    transpose_A: bool = False,
    transpose_B: bool = False,
    policy: GemmWarpPolicy = GemmWarpPolicy.Square,
    clear_accum: object = False,
    unit_flag_ctrl: Scalar | None = None,
    annotations: Mapping[str, Any] | None = None,
) -> None:
    """`C = (0 if clear_accum else C) + op(A) @ op(B)`, from L1 or from L0A and L0B into L0C."""
    control = (annotations or {}).get("unit_flag_ctrl", unit_flag_ctrl)
    _multiply((A, B, C), (transpose_A, transpose_B), clear_accum, control)


def gemm_blockscaled(
    A: Memory,
    B: Memory,
    C: Memory,
    SFA: Memory,
    SFB: Memory,
    transpose_A: bool = False,
    transpose_B: bool = False,
    clear_accum: object = False,
    unit_flag_ctrl: Scalar | None = None,
) -> None:
    """As `gemm`, on FP8 or FP4. Each byte `e` of the scales multiplies 32 steps of K by 2^(e - 127)."""
    scales = [as_matrix(SFA, "SFA"), as_matrix(SFB, "SFB")]
    for value, factors in zip((A, B), scales, strict=True):
        data, holder = as_area(value, "an operand").buffer, factors.buffer
        if not data.kind.is_float or data.kind.bits > 8:
            raise JumarValueError(f"`{data}` cannot be block-scaled", "use float8 or float4, or T.gemm")
        if (
            holder.space != data.space
            or holder.kind.bits not in (8, 16)
            or not (holder.layout or holder.space == "l1")
        ):
            raise JumarValueError(
                f"`{holder}` cannot hold the scales of `{data}`",
                "for operands in L1 use a uint16 buffer there, and else T.alloc_l0a_sf and T.alloc_l0b_sf",
            )
        holder.layout = "scales"
    _multiply((A, B, C), (transpose_A, transpose_B), clear_accum, unit_flag_ctrl, 0, *scales)


blockscaled_gemm = gemm_blockscaled


def set_hf32_mode(mode: str | None = None) -> None:
    """Makes later float32 products round their inputs to 10 bits of mantissa, or with None, not."""
    if mode not in _HF32_MODES:
        raise JumarValueError(f"there is no HF32 mode {mode!r}", f"use one of {_HF32_MODES}")
    operate("set_hf32", _HF32_MODES.index(mode))


def set_mmad_direction(direction: str) -> None:
    """Whether the Cube walks along "m" or "n" first, which changes no value."""
    if direction not in ("m", "n"):
        raise JumarValueError(f"there is no direction {direction!r}", 'use "m" or "n"')
