"""Exceptions that name the user's file and line, and say what to do."""

from __future__ import annotations

import contextlib
import dataclasses
import linecache
import os
import sys
from types import FrameType

_PACKAGE = os.path.dirname(os.path.abspath(__file__)) + os.sep


@dataclasses.dataclass(frozen=True)
class Location:
    """A place in the user's source. Lines and columns count from 1, and are 0 when unknown."""

    file: str
    line: int
    column: int = 0
    note: str = ""

    @property
    def source(self) -> str:
        """The text of that line, or nothing where it cannot be had."""
        return linecache.getline(self.file, self.line).strip()

    @property
    def short_file(self) -> str:
        """The path from the working directory, when the file is under it."""
        try:
            return self.file.removeprefix(os.path.join(os.getcwd(), ""))
        except OSError:
            return self.file

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"


def is_ours(frame: FrameType) -> bool:
    """`contextlib` stands between the user and some of our `with` blocks."""
    file = frame.f_code.co_filename
    return file.startswith(_PACKAGE) or file == contextlib.__file__


def user_frame() -> FrameType | None:
    """The innermost running frame whose code is not Jumar's."""
    frame: FrameType | None = sys._getframe(1)
    while frame is not None and is_ours(frame):
        frame = frame.f_back
    return frame


def caller_location() -> Location | None:
    """The line, outside Jumar, that led to this call."""
    frame = user_frame()
    return None if frame is None else Location(frame.f_code.co_filename, frame.f_lineno or 0)


class JumarError(Exception):
    """A mistake in a user's program. Its location is the caller's line unless one is given."""

    def __init__(self, message: str, fix: str | None = None, location: Location | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.fix = fix
        self.location = location or caller_location()

    def __str__(self) -> str:
        lines = [self.message]
        if self.location is not None:
            lines.append(f"  {self.location}   {self.location.source}".rstrip())
        if self.fix:
            lines.append(f"  fix: {self.fix}")
        return "\n".join(lines)


# Each of these is also the built-in exception that TileLang raises for such a mistake, so that a
# script's `except` clauses and `pytest.raises` keep working.


class JumarTypeError(JumarError, TypeError):
    """A value of the wrong kind."""


class JumarValueError(JumarError, ValueError):
    """A value of the right kind that is not allowed."""


class JumarIndexError(JumarError, IndexError):
    """Too few or too many indices or arguments."""


class JumarAssertionError(JumarError, AssertionError):
    """Operands that do not agree."""


class JumarAttributeError(JumarError, AttributeError):
    """An unknown operation."""


class JumarRuntimeError(JumarError, RuntimeError):
    """Something done at the wrong time or place."""


class JumarNameError(JumarRuntimeError, NameError):
    """A name with no value where it is read."""


class JumarSyntaxError(JumarRuntimeError):
    """Python that a kernel cannot hold."""


class NotBuiltError(JumarError, NotImplementedError):
    """An operation of TileLang that Jumar does not have."""
