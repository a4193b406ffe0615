"""The results of an unfinished sweep, a line of JSON for each."""

from __future__ import annotations

import contextlib
import dataclasses
import json
import os
import pathlib

from jumar.findings import Finding
from jumar.tuning.result import Result, Status


class Journal:
    """Lines carry the `identity` of their sweep, so that those of another are never taken for ours."""

    def __init__(self, path: str | os.PathLike[str], identity: str) -> None:
        self._path, self._identity = pathlib.Path(path), identity
        self._path.parent.mkdir(parents=True, exist_ok=True)
        self._append("")  # it fails before any work does, and ends a line that was cut short

    def read(self) -> dict[str, Result]:
        """The results so far, by their configurations' keys."""
        found = {}
        for line in self._path.read_bytes().splitlines():
            with contextlib.suppress(ValueError, TypeError, KeyError):  # a damaged line is only work to redo
                identity, key, fields = json.loads(line)
                if identity == self._identity:
                    findings = tuple(map(Finding.from_json, fields["findings"]))
                    found[key] = Result(**fields | {"status": Status(fields["status"]), "findings": findings})
        return found

    def add(self, key: str, result: Result) -> None:
        self._append(json.dumps([self._identity, key, dataclasses.asdict(result)]))

    def _append(self, line: str) -> None:
        with self._path.open("a", encoding="ascii") as file:
            file.write(line + "\n")
