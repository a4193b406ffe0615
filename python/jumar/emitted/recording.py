"""Catches the first call of each kernel on its way to the virtual NPU, to export it."""

from __future__ import annotations

import functools
import weakref
from collections.abc import Callable

from jumar.emitted.export import Project
from jumar.emitted.source import Source
from jumar.errors import JumarError
from jumar.host import engine
from jumar.native import Args, Program, Report


def start(save: Callable[[Project], None], fail: Callable[[str, JumarError], None]) -> None:
    seen: weakref.WeakSet[Program] = weakref.WeakSet()
    exported: set[str] = set()  # a script often compiles one kernel several times

    def listen(launched: Program, args: Args) -> Callable[[], None] | None:
        if launched in seen:
            return None
        seen.add(launched)
        program = launched.for_arguments(args, Report())
        if program is None or (text := program.machine_ir) in exported:
            return None
        exported.add(text)
        try:
            return functools.partial(save, Project(Source(program), args))
        except JumarError as error:
            fail(program.name, error)
            return None

    engine.listeners.append(listen)
