"""The results of an unfinished sweep, a line of JSON for each."""

from __future__ import annotations

import contextlib
import dataclasses
import json
import math
import os
import pathlib
from typing import Any

from jumar.findings import Finding
from jumar.tuning.result import Result, Status

VERSION = 1


def _result(fields: dict[str, Any]) -> Result:
    """Raises on fields that no sweep would have written."""
    findings = tuple(map(Finding.from_json, fields["findings"]))
    fields = fields | {"status": Status(fields["status"]), "findings": findings}
    result = Result(**fields)
    figures = result.dur_us, result.tflops, result.gbps, result.busiest_share
    is_timed = all(isinstance(figure, int | float) and 0 <= figure < math.inf for figure in figures)
    has_figures = is_timed or (result.status is not Status.OK and set(figures) == {None})
    has_texts = all(isinstance(text, str) for text in (result.reason, result.chip, result.busiest_pipe))
    if not has_figures or not has_texts or result.rank is not None:
        raise ValueError("not a trial's result")
    return result


class Journal:
    """Lines carry the `identity` of their sweep, so that those of another are never taken for ours."""

    def __init__(self, path: str | os.PathLike[str], identity: str) -> None:
        self._path, self._identity = pathlib.Path(path), f"{VERSION}:{identity}"
        self._path.parent.mkdir(parents=True, exist_ok=True)
        self._append("")  # it fails before any work does, and ends a line that was cut short

    def read(self) -> dict[str, Result]:
        """The results so far, by their configurations' keys."""
        found = {}
        for line in self._path.read_bytes().splitlines():
            # A damaged line is only work to redo.
            with contextlib.suppress(ValueError, TypeError, KeyError, AttributeError, RecursionError):
                identity, key, fields = json.loads(line)
                if identity == self._identity:
                    found[key] = _result(fields)
        return found

    def add(self, key: str, result: Result) -> None:
        self._append(json.dumps([self._identity, key, dataclasses.asdict(result)]))

    def _append(self, line: str) -> None:
        with self._path.open("a", encoding="ascii") as file:
            file.write(line + "\n")
