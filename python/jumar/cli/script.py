"""Running a script or a module as `python` would, with Jumar's `tilelang` and `torch_npu` first."""

from __future__ import annotations

import builtins
import functools
import importlib.machinery
import os
import runpy
import sys
import types
import zipfile
from collections.abc import Callable

from jumar.cli import UsageError
from jumar.startup import put_ours_first


def _set_path(first: str) -> None:
    """Replace the entry that python made for the `jumar` command with the script's."""
    is_safe = getattr(sys.flags, "safe_path", sys.flags.isolated)
    del sys.path[: 0 if is_safe else 1]
    put_ours_first()
    if not is_safe:
        sys.path.insert(0, first)


def _run_file(path: str, source: bytes) -> None:
    _set_path(os.path.dirname(os.path.realpath(path)))
    # The module stays in place afterwards, for threads, exit handlers and pickle.
    module = sys.modules["__main__"] = types.ModuleType("__main__")
    loader = importlib.machinery.SourceFileLoader("__main__", path)
    vars(module).update(__file__=path, __loader__=loader, __cached__=None, __builtins__=builtins)
    exec(compile(source, path, "exec", dont_inherit=True), vars(module))


def _run_folder(path: str) -> None:
    _set_path(path)
    runpy.run_path(path, run_name="__main__")


def _run_module(name: str) -> None:
    _set_path(os.getcwd())
    try:
        runpy.run_module(name, run_name="__main__", alter_sys=True)
    except ImportError as error:
        if user_traceback(error) is None:
            sys.exit(f"jumar: {error}")
        raise


def prepare(command: list[str]) -> Callable[[], None]:
    """Set `sys.argv` for `SCRIPT ARGS` or `-m MODULE ARGS`, and return the function that runs it."""
    if command in ([], ["-m"]):
        raise UsageError("name a script, or a module after -m")
    if command[0].startswith("-m"):
        name, *rest = command[1:] if command[0] == "-m" else [command[0][2:], *command[1:]]
        sys.argv = ["-m", *rest]
        return functools.partial(_run_module, name)
    sys.argv = list(command)
    path = os.path.abspath(command[0])
    if os.path.isdir(path) or (os.path.isfile(path) and zipfile.is_zipfile(path)):
        return functools.partial(_run_folder, command[0])
    try:
        with open(path, "rb") as file:
            return functools.partial(_run_file, path, file.read())
    except OSError as error:
        raise UsageError(f"cannot open {command[0]!r}: {error.strerror}") from None


def user_traceback(error: BaseException) -> types.TracebackType | None:
    """An exception's traceback from the script's first frame on, without those that started it."""
    step = error.__traceback__
    while step and str(step.tb_frame.f_globals.get("__name__")).startswith(("jumar.cli", "runpy")):
        step = step.tb_next
    return step
