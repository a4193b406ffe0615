"""A function named on the command line, in a form that can travel to any worker."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import importlib
import linecache
import os
import sys
import threading
import tokenize
import types
from collections.abc import Callable
from typing import Any

_loading = threading.RLock()


@dataclasses.dataclass(frozen=True)
class Named:
    """A function of a module or of a file. A file's text comes along, since workers may not have the file."""

    place: str
    name: str
    text: str | None = dataclasses.field(default=None, repr=False)

    @classmethod
    def parse(cls, words: str) -> Named:
        """From `FILE.py:NAME` or `MODULE:NAME`."""
        place, _, name = words.rpartition(":")
        if not place or not name.isidentifier():
            raise ValueError(f"{words!r} is not FILE.py:FUNCTION or MODULE:FUNCTION")
        if all(part.isidentifier() for part in place.split(".")) and not place.endswith(".py"):
            return cls(place, name)
        try:
            with tokenize.open(place) as file:
                return cls(os.path.abspath(place), name, file.read())
        except (OSError, SyntaxError, UnicodeError) as error:
            raise ValueError(f"cannot read {place!r}: {getattr(error, 'strerror', error)}") from None

    def __str__(self) -> str:
        return f"{self.place}:{self.name}"

    def load(self) -> Callable[..., Any]:
        with _loading:
            module = _load(self.place, self.text)
        function: Callable[..., Any] | None = getattr(module, self.name, None)
        if not callable(function):
            raise ValueError(f"{self.place} has no function `{self.name}`")
        return function


@functools.cache
def _load(place: str, text: str | None) -> types.ModuleType:
    """Many scripts parse their arguments and print as they are imported."""
    arguments, sys.argv = sys.argv, [place]
    folder = os.getcwd() if text is None else os.path.dirname(place)
    if folder not in sys.path:
        sys.path.insert(0, folder)
    try:
        with contextlib.redirect_stdout(sys.stderr):
            return importlib.import_module(place) if text is None else _execute(place, text)
    finally:
        sys.argv = arguments


def _execute(path: str, text: str) -> types.ModuleType:
    name = f"jumar_tuned_{abs(hash((path, text)))}"
    module = sys.modules[name] = types.ModuleType(name)
    module.__file__ = path
    # The tracer reads source from this cache. With no time stamp, an entry outlives changes to the file.
    linecache.cache[path] = (len(text), None, [f"{line}\n" for line in text.split("\n")], path)
    exec(compile(text, path, "exec", dont_inherit=True), vars(module))
    return module
