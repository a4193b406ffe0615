"""`jumar run` and `jumar check`."""

from __future__ import annotations

import argparse
import os
from typing import NoReturn

from jumar import settings
from jumar.cli import UsageError, script
from jumar.cli.session import Session

_VALUED = {
    "engine": ("cpu|cuda", "where kernels run; the default is cpu"),
    "chip": ("NAME", "a2, a3, 950 or a model such as 910b4; the default comes from the script"),
    "schedule": (
        "program|lazy|random:SEED",
        "the order in which cores and pipes run; the default is program",
    ),
    "threads": ("N", "host threads; the default is one for each CPU"),
}
_FILES = {
    "json": "write the kernels and findings here",
    "sarif": "write the findings here, for code scanning",
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message}; see `{self.prog} --help`")


def _parser(verb: str) -> argparse.ArgumentParser:
    parser = _Parser(
        prog=f"jumar {verb}",
        usage="%(prog)s [OPTIONS] (SCRIPT | -m MODULE) [ARGS]",
        description="Run a Python script as python would, with Jumar as its tilelang and torch_npu.",
        allow_abbrev=False,
    )
    for name, (metavar, summary) in _VALUED.items():
        parser.add_argument(f"--{name}", metavar=metavar, help=f"{summary} ({settings.variable(name)})")
    parser.add_argument(
        "--poison", action="store_const", const="1", help="fill fresh memory with NaN (JUMAR_POISON=1)"
    )
    parser.add_argument(
        "--no-check", dest="check", action="store_const", const="0", help="no checker (JUMAR_CHECK=0)"
    )
    for name, summary in _FILES.items():
        parser.add_argument(f"--{name}", metavar="FILE", help=summary)
    return parser


def _split(arguments: list[str]) -> tuple[list[str], list[str]]:
    """Jumar's options, and the command that follows them, whose own options are left alone."""
    at = 0
    while at < len(arguments) and arguments[at].startswith("-") and not arguments[at].startswith("-m"):
        if arguments[at] == "--":
            return arguments[:at], arguments[at + 1 :]
        at += 2 if arguments[at].removeprefix("--") in (*_VALUED, *_FILES) else 1
    return arguments[:at], arguments[at:]


def _apply(options: argparse.Namespace) -> settings.Settings:
    """Options become variables, so that processes which the script starts get them too."""
    for name in (*_VALUED, "poison", "check"):
        if (value := getattr(options, name)) is not None:
            os.environ[settings.variable(name)] = value
    try:
        return settings.current()
    except ValueError as error:
        raise UsageError(error) from None


def _start(engine: str) -> None:
    from jumar.host.engine import why_unavailable
    from jumar.host.platform import activate

    if reason := why_unavailable(engine):
        raise UsageError(reason)
    activate()


def main(verb: str, arguments: list[str]) -> int:
    ours, command = _split(arguments)
    options = _parser(verb).parse_args(ours)
    session = Session(options.json, options.sarif, fails_on_errors=verb == "check")
    chosen = _apply(options)
    run_script = script.prepare(command)
    _start(chosen.engine)
    return session.run(run_script)
