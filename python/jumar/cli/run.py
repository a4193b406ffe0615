"""`jumar run` and `jumar check`."""

from __future__ import annotations

import argparse
import os
from collections.abc import Callable
from typing import NoReturn

from jumar import settings, startup
from jumar.cli import UsageError, script
from jumar.cli.session import Session

_VALUED = {
    "engine": ("cpu|cuda|ascendc", "where kernels run; the default is cpu"),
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


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message}; see `{self.prog} --help`")


def parser_for(verb: str) -> argparse.ArgumentParser:
    parser = Parser(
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


def _split(parser: argparse.ArgumentParser, arguments: list[str]) -> tuple[list[str], list[str]]:
    """Jumar's options, and the command that follows them, whose own options are left alone."""
    valued = {word for action in parser._actions if action.nargs != 0 for word in action.option_strings}
    at = 0
    while at < len(arguments) and arguments[at].startswith("-") and not arguments[at].startswith("-m"):
        if arguments[at] == "--":
            return arguments[:at], arguments[at + 1 :]
        at += 2 if arguments[at] in valued else 1
    return arguments[:at], arguments[at:]


def apply(options: argparse.Namespace) -> None:
    """Options become variables, so that processes which the script starts get them too."""
    for name in (*_VALUED, "poison", "check"):
        if (value := getattr(options, name, None)) is not None:
            os.environ[settings.variable(name)] = value
    try:
        settings.current()
    except ValueError as error:
        raise UsageError(error) from None


def parse(parser: argparse.ArgumentParser, arguments: list[str]) -> tuple[argparse.Namespace, list[str]]:
    """Jumar's options, which are put in force, and the script's command."""
    ours, command = _split(parser, arguments)
    options = parser.parse_args(ours)
    apply(options)
    return options, command


def execute(
    verb: str,
    options: argparse.Namespace,
    command: list[str],
    conclude: Callable[[], None] = lambda: None,
    prepare: Callable[[], None] = lambda: None,
) -> int:
    """Run the script. `prepare` is called once torch is loaded, and `conclude` after the last launch."""
    session = Session(options.json, options.sarif, verb == "check", conclude)
    run_script = script.prepare(command)
    if reason := startup.start_device(settings.current().engine):
        raise UsageError(reason)
    prepare()
    return session.run(run_script)


def main(verb: str, arguments: list[str]) -> int:
    return execute(verb, *parse(parser_for(verb), arguments))
