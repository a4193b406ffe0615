"""A run's log as JSON, as SARIF and as one line."""

from __future__ import annotations

import contextlib
import dataclasses
import json
import os
import pathlib
import urllib.parse
from typing import Any

import jumar
from jumar.findings import KINDS, Finding, Location
from jumar.report import Log

Json = dict[str, Any]


def summary(log: Log) -> str:
    def some(count: int, one: str, many: str) -> str:
        return f"{count or 'no'} {one if count == 1 else many}"

    errors, launches = len(log.errors), sum(row.launches for row in log.kernels)
    return (
        f"{some(errors, 'error', 'errors')} and {some(len(log.findings) - errors, 'warning', 'warnings')} "
        f"in {some(launches, 'launch', 'launches')}"
    )


def as_json(log: Log, folder: str) -> Json:
    findings = [dataclasses.asdict(finding) for finding in log.findings]
    return {"version": 1, "kernels": [dataclasses.asdict(row) for row in log.kernels], "findings": findings}


def _sarif_location(place: Location, folder: str) -> Json:
    """Code scanning wants paths from the repository's root, which is taken to be `folder`."""
    path = pathlib.Path(folder, place.file)
    is_inside = path.is_relative_to(folder)
    uri = urllib.parse.quote(os.fsencode(path.relative_to(folder))) if is_inside else path.as_uri()
    physical: Json = {"artifactLocation": {"uri": uri}}
    if place.line:
        physical["region"] = {"startLine": place.line} | (
            {"startColumn": place.column} if place.column else {}
        )
    return {"physicalLocation": physical} | ({"message": _sarif_text(place.note)} if place.note else {})


def _sarif_text(text: str) -> Json:
    """SARIF reads braces as placeholders and square brackets as links."""
    return {"text": text.translate(str.maketrans({"{": "{{", "}": "}}", "[": "\\[", "]": "\\]"}))}


def _sarif_result(finding: Finding, folder: str) -> Json:
    places = [_sarif_location(place, folder) for place in finding.locations]
    return {
        "ruleId": finding.kind,
        "level": finding.severity,
        "message": _sarif_text(finding.message + (f"\nFix: {finding.fix}" if finding.fix else "")),
        "locations": places[:1],
        "relatedLocations": [{"id": number, **place} for number, place in enumerate(places[1:], 1)],
    }


def as_sarif(log: Log, folder: str) -> Json:
    rules = [{"id": kind, "shortDescription": {"text": meaning}} for kind, meaning in KINDS.items()]
    tool = {"driver": {"name": "Jumar", "version": jumar.__version__, "rules": rules}}
    return {
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{"tool": tool, "results": [_sarif_result(finding, folder) for finding in log.findings]}],
    }


def write_file(path: str, document: Json) -> None:
    """Replace a plain file in one step, so that a reader never sees half. Anything else is written to."""
    text = json.dumps(document, indent=1) + "\n"
    if os.path.islink(path) or (os.path.exists(path) and not os.path.isfile(path)):
        pathlib.Path(path).write_text(text, encoding="ascii")
        return
    draft = pathlib.Path(f"{path}.{os.getpid()}.tmp")
    try:
        draft.parent.mkdir(parents=True, exist_ok=True)
        draft.write_text(text, encoding="ascii")
        draft.replace(path)
    except OSError as error:
        with contextlib.suppress(OSError):
            draft.unlink()
        raise OSError(error.errno, error.strerror, path) from None
