"""A run's log as JSON, as SARIF and as one line."""

from __future__ import annotations

import dataclasses
import json
import os
import pathlib
import tempfile
import urllib.parse
from typing import Any

import jumar
from jumar.cli import UsageError
from jumar.files import write_whole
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
    kernels = [{name: value for name, value in vars(row).items() if value is not None} for row in log.kernels]
    return {"version": 1, "kernels": kernels, "findings": findings}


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


def check_writable(path: str) -> None:
    """Refuse a file now, rather than after the work that it is to hold."""
    try:
        if not os.path.exists(path):
            pathlib.Path(path).parent.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=pathlib.Path(path).parent).close()
        elif os.path.isdir(path) or not os.access(path, os.W_OK):
            open(path, "ab").close()  # for the system's own reason
    except OSError as error:
        raise UsageError(f"cannot write {path!r}: {error.strerror}") from None


def write_file(path: str, document: Json | str | bytes) -> None:
    """Replace a plain file in one step, so that a reader never sees half. Anything else is written to."""
    text = json.dumps(document, indent=1) + "\n" if isinstance(document, dict) else document
    content = text.encode(errors="backslashreplace") if isinstance(text, str) else text
    if os.path.islink(path) or (os.path.exists(path) and not os.path.isfile(path)):
        pathlib.Path(path).write_bytes(content)
    else:
        write_whole(pathlib.Path(path), content)
