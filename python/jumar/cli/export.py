"""`jumar export`."""

from __future__ import annotations

import argparse
import itertools
import os
import pathlib
import shutil
import sys
import tempfile
from typing import TYPE_CHECKING

from jumar import report, settings
from jumar.cli import UsageError, run
from jumar.errors import JumarError

if TYPE_CHECKING:
    from jumar.emitted.export import Project


class _Exporter:
    """Puts each project in a folder of its own, which appears whole or not at all."""

    def __init__(self, folder: str) -> None:
        self._folder = pathlib.Path(folder).absolute()
        self._news: list[str] = []
        self._has_failed = False
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=self._folder).close()
        except OSError as error:
            raise UsageError(f"cannot write in {folder!r}: {error.strerror}") from None

    def save(self, project: Project) -> None:
        """An earlier project may have been edited since, so none is replaced."""
        names = (f"{project.name}_{number}" if number > 1 else project.name for number in itertools.count(1))
        draft = self._folder / f".{project.name}.{os.getpid()}.{id(project)}"
        try:
            project.write(draft)
            target = next(self._folder / name for name in names if not os.path.lexists(self._folder / name))
            draft.rename(target)
        except OSError as error:
            shutil.rmtree(draft, ignore_errors=True)
            self.fail(project.name, f"cannot write in {str(self._folder)!r}: {error.strerror}")
        else:
            self._news.append(f"jumar: wrote {target}\n")

    def fail(self, kernel: str, reason: JumarError | str) -> None:
        self._has_failed = True
        self._news.append(f"jumar: `{kernel}` was not exported: {reason}\n")

    def conclude(self) -> None:
        report.write(sys.stdout, "")
        report.write(
            sys.stderr, "".join(self._news) or "jumar: no TileLang kernel ran, so none was exported\n"
        )

    def status(self) -> int:
        return int(self._has_failed or not self._news)


def _parser(verb: str) -> argparse.ArgumentParser:
    parser = run.parser_for(verb)
    parser.usage = "%(prog)s [OPTIONS] (SCRIPT | -m MODULE) DIR [ARGS]"
    parser.description = (
        "Run a script, and write under DIR an Ascend C project for the first call of each kernel."
    )
    return parser


def main(verb: str, arguments: list[str]) -> int:
    options, command = run.parse(_parser(verb), arguments)
    at = 2 if command[:1] == ["-m"] else 1
    if len(command) <= at:
        raise UsageError("name a script and a folder: `jumar export SCRIPT DIR`")
    if settings.current().engine != "cpu":
        raise UsageError("the expected outputs come from the cpu engine: leave --engine out")
    exporter = _Exporter(command.pop(at))

    def prepare() -> None:
        from jumar.emitted import recording

        recording.start(exporter.save, exporter.fail)

    status = run.execute(verb, options, command, exporter.conclude, prepare)
    return status or exporter.status()
