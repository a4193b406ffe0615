"""A run's log as JSON, as SARIF and as one line."""

from __future__ import annotations

import dataclasses
import os
import pathlib
import urllib.parse
from typing import Any

import jumar
from jumar.errors import Location
from jumar.findings import KINDS, Finding
from jumar.report import Log
from jumar.tabular import counted

Json = dict[str, Any]


def summary(log: Log) -> str:
    errors, launches = len(log.errors), sum(row.launches for row in log.kernels)
    found = f"{counted(errors, 'error')} and {counted(len(log.findings) - errors, 'warning')}"
    return f"{found} in {counted(launches, 'launch')}" if launches else f"{found}; no kernel was launched"


def as_json(log: Log) -> Json:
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
