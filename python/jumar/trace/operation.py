"""Writes one operation of the op table as a statement."""

from __future__ import annotations

import dis
from collections.abc import Iterable
from typing import TypeAlias

from jumar.errors import JumarValueError, user_frame
from jumar.trace.buffer import Buffer, Region
from jumar.trace.builder import Late, current
from jumar.trace.expr import Expr, as_expr, as_index
from jumar.trace.rewrite import TRACER

_PIPES = ("s", "v", "m", "mte1", "mte2", "mte3", "fix")
_POP_TOP = dis.opmap["POP_TOP"]
_CACHE = dis.opmap.get("CACHE")

# A string is text of the IR already: a keyword, a window or a quoted string.
Operand: TypeAlias = "Buffer | Region | Expr | int | float | str"


def as_pipe(name: object, *others: str) -> str:
    """One of the chip's pipes, or of `others`, as the IR writes it."""
    pipe, pipes = str(name).lower(), (*_PIPES, *others)
    if pipe not in pipes:
        raise JumarValueError(f"{name!r} is not a pipe", f"use one of {', '.join(pipes)}")
    return pipe


def statement(name: str, operands: Iterable[object]) -> list[str | Late]:
    parts: list[str | Late] = [name]
    for position, operand in enumerate(operands):
        part = operand if isinstance(operand, (str, Buffer, Region)) else as_expr(operand)
        parts += [", " if position else " ", part]
    return parts


def operate(name: str, *operands: Operand, count: object = None) -> None:
    builder, parts = current(), statement(name, operands)
    if count is not None:
        parts.append(f" count({as_expr(as_index(count, 'a count')).text})")
    builder.emit(*parts)
    if _is_dropped_upstream():
        builder.warn(
            "upstream drops an operation that a plain Python function does not return",
            "decorate the function with @T.macro",
        )


def _is_dropped_upstream() -> bool:
    """Whether the caller is code that was not rewritten, and is about to discard the call's result."""
    frame = user_frame()
    if frame is None or frame.f_code.co_varnames[:1] == (TRACER,):
        return False
    following = frame.f_code.co_code[frame.f_lasti + 2 :: 2]
    return next((opcode for opcode in following if opcode != _CACHE), None) == _POP_TOP
