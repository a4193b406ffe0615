"""Catches the first call of each kernel on its way to the virtual NPU, to export it."""

from __future__ import annotations

from collections.abc import Callable

from jumar.emitted.export import Project
from jumar.emitted.source import Source
from jumar.errors import JumarError
from jumar.host import engine
from jumar.native import Args, Report


def start(save: Callable[[Project], None], fail: Callable[[str, JumarError], None]) -> None:
    exported: set[str] = set()  # a script often compiles one kernel several times

    class RecordingEngine(engine.CpuEngine):
        is_recorded = False

        def launch(
            self, args: Args, profile: int | None = None, no_values: bool = False, dump: int | None = None
        ) -> None:
            project = None if no_values or self.is_recorded else self._project(args)
            super().launch(args, profile, no_values, dump)
            if project:
                save(project)

        def _project(self, args: Args) -> Project | None:
            self.is_recorded = True
            program = self.program.for_arguments(args, Report())
            if program is None or (text := program.machine_ir) in exported:
                return None
            exported.add(text)
            try:
                return Project(Source(program), args)
            except JumarError as error:
                fail(program.name, error)
                return None

    engine.cpu_engine = RecordingEngine
