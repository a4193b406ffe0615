"""The `jumar` command."""

from __future__ import annotations

import importlib
import sys
from collections.abc import Sequence

import jumar

USAGE_ERROR = 2

# Each verb has a module with `main(verb, arguments)`, imported only when it is used.
_VERBS = {
    "run": ("jumar.cli.run", "run a script; findings go to stderr, and the exit status is the script's"),
    "check": ("jumar.cli.run", "the same, but exit with status 3 if there is any error finding"),
    "profile": (
        "jumar.cli.profile",
        "the same as run, and report each kernel's modelled time and bottleneck",
    ),
    "tune": ("jumar.cli.tune", "rank a kernel's configurations by modelled time"),
    "cc": ("jumar.cli.cc", "compile Ascend C and its host code into a program that runs on the virtual NPU"),
    "export": ("jumar.cli.export", "write a stand-alone Ascend C project for each kernel of a script"),
    "replay": ("jumar.cli.replay", "show an exception dump, and run its kernel again without the script"),
    "doctor": ("jumar.cli.doctor", "say what is installed and what would run, and how to mend the rest"),
}


class UsageError(Exception):
    """A mistake on the command line, or something that it asks for and cannot have. One line."""


def _help() -> str:
    verbs = "".join(f"  {verb:<8} {summary}\n" for verb, (_, summary) in _VERBS.items())
    return (
        "usage: jumar VERB [OPTIONS] ...\n\n"
        "Run and check TileLang kernels for Ascend NPUs, with no NPU.\n\n"
        f"{verbs}\n`jumar VERB --help` lists a verb's options, and `jumar --version` prints the version."
    )


def _dispatch(verb: str, arguments: list[str]) -> int:
    if verb not in _VERBS:
        hint = f"try `jumar run {verb}`" if verb.endswith(".py") else f"use one of {', '.join(_VERBS)}"
        raise UsageError(f"there is no verb {verb!r}: {hint}")
    return int(importlib.import_module(_VERBS[verb][0]).main(verb, arguments))


def main(argv: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if argv is None else argv)
    if not words:
        print(_help(), file=sys.stderr)
        return USAGE_ERROR
    if words[0] in ("-h", "--help", "help", "--version"):
        print(f"jumar {jumar.__version__}" if words[0] == "--version" else _help())
        return 0
    try:
        return _dispatch(words[0], words[1:])
    except UsageError as error:
        print(f"jumar: {error}", file=sys.stderr)
        return USAGE_ERROR
