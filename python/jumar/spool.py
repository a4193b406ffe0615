"""Carries findings from the processes that a script starts to the `jumar` command or pytest that runs it."""

from __future__ import annotations

import contextlib
import dataclasses
import json
import os
import tempfile

from jumar.findings import Finding

_VARIABLE = "JUMAR_SPOOL"  # the command's process id, a colon, and a file with a finding on each line


def create() -> str:
    """Start a spool that this process owns, and return its path."""
    descriptor, path = tempfile.mkstemp(prefix="jumar-", suffix=".jsonl")
    os.close(descriptor)
    os.environ[_VARIABLE] = f"{os.getpid()}:{path}"
    return path


def send(finding: Finding) -> None:
    """Append to the spool, if there is one and it is another process's."""
    owner, _, path = os.environ.get(_VARIABLE, "").partition(":")
    if path and owner != str(os.getpid()):
        # The spool is gone if this process has outlived the command.
        with contextlib.suppress(OSError), open(os.open(path, os.O_WRONLY | os.O_APPEND), "wb", 0) as file:
            file.write(json.dumps(dataclasses.asdict(finding)).encode() + b"\n")


def read(path: str) -> list[Finding]:
    """All that has been sent so far."""
    try:
        with open(path, encoding="ascii") as file:
            return [Finding.from_json(json.loads(line)) for line in file if line.endswith("\n")]
    except FileNotFoundError:
        return []


def drain(path: str) -> list[Finding]:
    """Read a spool and remove it."""
    findings = read(path)
    with contextlib.suppress(FileNotFoundError):
        os.unlink(path)
    return findings
