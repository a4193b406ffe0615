"""Helpers for tests of what the tracer writes and refuses."""

import contextlib
import re

import pytest


def statements(function):
    """The lines of a traced function's first kernel, without positions, indentation or buffers."""
    lines = [re.sub(r" @\d+:\d+(:\d+)?", "", line).strip() for line in str(function).splitlines()]
    start = next(number for number, line in enumerate(lines) if line.startswith("kernel "))
    return [line for line in lines[start + 1 : -1] if not line.startswith("buffer ")]


def warned(function):
    """The source text of each line that drew a warning."""
    return [note.location.source for note in function.warnings]


@contextlib.contextmanager
def refused(kind, message, source):
    """Expects an error that says `message`, gives advice, and quotes a line that holds `source`."""
    with pytest.raises(kind, match=message) as caught:
        yield
    error = caught.value
    assert source in error.location.source
    assert f"{error.location.file}:{error.location.line}" in str(error)
    assert error.fix in str(error)
