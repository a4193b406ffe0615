"""`jumar profile`."""

from __future__ import annotations

import argparse
import functools
import importlib.util
import os
import sys
from collections.abc import Callable

from jumar import report, settings
from jumar.cli import UsageError, outputs, run
from jumar.profiling import clock, msprof, perfetto, text
from jumar.profiling.recorder import Recorder

Render = Callable[[Recorder], str | bytes]


def _parser(verb: str) -> argparse.ArgumentParser:
    parser = run.parser_for(verb)
    parser.description = "Run a script as `jumar run` does, and report its kernels' modelled time on stderr."
    parser.add_argument("--trace", metavar="FILE", help="write a timeline for Perfetto here")
    parser.add_argument("--plot", metavar="FILE", help="draw the pipes here, as .png, .svg or .pdf")
    parser.add_argument("--msprof", metavar="DIR", help="write an op_summary CSV under here, as msprof does")
    parser.add_argument("--warm-l2", action="store_true", help="tensors start in L2, if they all fit")
    return parser


def _plotter(path: str) -> Render:
    if importlib.util.find_spec("matplotlib") is None:
        raise UsageError("--plot needs matplotlib: run `pip install 'jumar[plot]'`")
    from jumar.profiling import plot

    try:
        return functools.partial(plot.render, picture_format=plot.format_of(path))
    except ValueError as error:
        raise UsageError(error) from None


def _files(options: argparse.Namespace) -> dict[str, Render]:
    """By full path, since the script may change its folder."""
    files: dict[str, Render] = {}
    if options.trace:
        files[options.trace] = perfetto.render
    if options.plot:
        files[options.plot] = _plotter(options.plot)
    if options.msprof:
        files[msprof.path_in(options.msprof)] = msprof.render
    for path in files:
        outputs.check_writable(path)
    return {os.path.abspath(path): render for path, render in files.items()}


def _conclude(recorder: Recorder, files: dict[str, Render]) -> None:
    news = []
    for path, render in files.items():
        try:
            outputs.write_file(path, render(recorder))
            news.append(f"jumar: wrote {path}\n")
        except OSError as error:
            news.append(f"jumar: cannot write {path!r}: {error.strerror}\n")
    if files and any(kernel.detail.timeline_is_cut for kernel in recorder.kernels.values()):
        news.append("jumar: a long kernel's timeline holds only its start\n")
    report.write(sys.stdout, "")
    report.write(sys.stderr, "".join([text.render(recorder), "\n" * bool(news), *news]))


def main(verb: str, arguments: list[str]) -> int:
    options, command = run.parse(_parser(verb), arguments)
    if not clock.is_modelled():
        engine = settings.current().engine
        raise UsageError(f"the {engine} engine has no clock, only this machine's wall time: use --engine cpu")
    files = _files(options)
    recorder = Recorder(timeline=bool(files), warm_l2=options.warm_l2)
    clock.attach(recorder)
    return run.execute(verb, options, command, functools.partial(_conclude, recorder, files))
