"""`jumar doctor`."""

from __future__ import annotations

import dataclasses
import json
import sys

from jumar import doctor, report
from jumar.cli import outputs, run


def _row(check: doctor.Check) -> str:
    lines = [*check.detail.splitlines(), *[f"fix: {check.fix}"] * bool(check.fix)]
    return f"{check.status:<8} {check.name:<16} " + f"\n{'':26}".join(lines) + "\n"


def main(verb: str, arguments: list[str]) -> int:
    parser = run.Parser(
        prog=f"jumar {verb}",
        description="Say what is installed and what would run. The exit status is 1 if there is a problem.",
        allow_abbrev=False,
    )
    parser.add_argument(
        "--json",
        nargs="?",
        const="-",
        metavar="FILE",
        help="write JSON to a file, or print it and nothing else",
    )
    path = parser.parse_args(arguments).json
    if path not in (None, "-"):
        outputs.check_writable(path)
    checks = []
    for check in doctor.examine():
        checks.append(check)
        if path != "-":
            report.write(sys.stdout, _row(check))
    is_well = all(check.status != "problem" for check in checks)
    document = {"version": 1, "ok": is_well, "checks": list(map(dataclasses.asdict, checks))}
    if path == "-":
        print(json.dumps(document, indent=1))
    elif path:
        outputs.write_file(path, document)
    return 0 if is_well else 1
