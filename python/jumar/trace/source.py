"""Finds a function's syntax tree, and the names that its definition could see."""

from __future__ import annotations

import ast
import inspect
import linecache
import sys
import tokenize
from types import CodeType, FrameType, FunctionType
from typing import Any

from jumar.errors import JumarRuntimeError, Location


def definition_of(code: CodeType) -> ast.FunctionDef:
    """The function's tree, with the lines and columns that it has in its file."""
    file, first = code.co_filename, code.co_firstlineno
    linecache.checkcache(file)
    lines = linecache.getlines(file)[first - 1 :]
    for node in _parse_block(lines, first, file):
        if isinstance(node, ast.FunctionDef) and node.name == code.co_name:
            return node
    raise JumarRuntimeError(
        f"the source of `{code.co_name}` cannot be read, and a kernel is compiled from its source",
        "define it with `def` in a file or a notebook cell, not through exec, `python -c` or standard input; "
        "if the file has changed since it was imported, import it again",
        Location(file, first),
    )


def _parse_block(lines: list[str], first: int, file: str) -> list[ast.stmt]:
    if not lines:
        return []
    is_indented = lines[0][0] in " \t"
    try:
        text = "".join(inspect.getblock(lines))
        # An `if` in front lets an indented block parse as it stands.
        head = "\n" * (first - 2) + "if 1:\n" if is_indented else "\n" * (first - 1)
        body = ast.parse(head + text, file).body
    except (SyntaxError, tokenize.TokenError):
        return []
    return body[0].body if is_indented and isinstance(body[0], ast.If) else body


def closure_of(function: FunctionType) -> dict[str, Any]:
    values = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        try:
            values[name] = cell.cell_contents
        except ValueError:  # not assigned yet
            continue
    return values


def enclosing_locals(function: FunctionType) -> dict[str, Any]:
    """The variables of the running functions whose text encloses this one.

    Python captures no name that appears only in a postponed annotation.
    """
    values: dict[str, Any] = {}
    code = function.__code__
    frame: FrameType | None = sys._getframe(1)
    while frame is not None:
        if _encloses(frame.f_code, code):
            values = {**frame.f_locals, **values}
            code = frame.f_code
        frame = frame.f_back
    return values | closure_of(function)


def _encloses(outer: CodeType, inner: CodeType) -> bool:
    if outer.co_filename != inner.co_filename:
        return False
    return any(isinstance(c, CodeType) and (c is inner or _encloses(c, inner)) for c in outer.co_consts)
