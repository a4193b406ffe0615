"""`jumar replay`."""

from __future__ import annotations

import argparse
import signal
import sys
from typing import Any

import numpy as np

from jumar import dumps, report, settings
from jumar.cli import UsageError, formats, outputs, run
from jumar.cli.session import FOUND_ERRORS
from jumar.findings import Finding


def _parser(verb: str) -> argparse.ArgumentParser:
    parser = run.Parser(
        prog=f"jumar {verb}",
        description="Show an exception dump and run it again. The exit status is 3 if that finds an error.",
        allow_abbrev=False,
    )
    parser.add_argument("dump", metavar="DUMP", help="a dump, or a folder to take the newest from")
    parser.add_argument("--values", action="store_true", help="print the tensors and on-chip buffers")
    parser.add_argument("--ir", action="store_true", help="print the kernel's machine IR, and run nothing")
    parser.add_argument("--threads", metavar="N", help="host threads; the default is one for each CPU")
    parser.add_argument("--json", metavar="FILE", help="write the kernel and findings here")
    return parser


def _entry(label: str, dtype: str, value: Any, in_full: bool) -> str:
    if not isinstance(value, np.ndarray):
        return f"  {label}: {dtype} = {value}\n"
    elements = f"    {np.array2string(value, prefix='    ')}\n" if in_full else ""
    return f"  {label}: {dtype}{list(value.shape)}\n{elements}"


def _describe(dump: dumps.Dump, in_full: bool) -> str:
    text = f"`{dump.kernel}` faulted in block {dump.block}, on the {dump.chip}, under Jumar {dump.writer}\n"
    for argument in dump.arguments:
        text += _entry(f"{argument.role} {argument.name}", argument.dtype, argument.value, in_full)
    for buffer in dump.buffers:
        label = f"{buffer.name}, at {buffer.address} in {buffer.memory} of {buffer.core}"
        text += _entry(label, buffer.dtype, buffer.value, in_full)
    return text


def _show(findings: list[Finding], dump: dumps.Dump) -> None:
    """With the source lines that the dump holds: the files that it names are not opened."""
    lines = dump.lines
    for finding in findings:
        report.show(finding, lambda place: lines.get((place.file, place.line), ""))


def _replay(dump: dumps.Dump, json_path: str | None) -> int:
    if dump.follows_addresses:
        _show(dump.findings, dump)
        raise UsageError(
            "this kernel cannot be replayed: it follows addresses into memory that no dump holds"
        )
    # There is nothing to tidy, so Ctrl-C ends it at once.
    handler = signal.signal(signal.SIGINT, signal.SIG_DFL)
    try:
        findings, printed = dump.replay(settings.current().threads)
    finally:
        signal.signal(signal.SIGINT, handler)
    report.write(sys.stdout, printed)
    _show(findings, dump)
    if json_path:
        log = report.Log()
        log.kernels, log.findings = [report.KernelRow(dump.kernel, "cpu", dump.chip, 1)], findings
        outputs.write_file(json_path, formats.as_json(log))
    if any(finding.site == dump.fault.site for finding in findings):
        report.say("the fault is reproduced")
    else:
        report.say("the fault did not happen again. The dump records it as:")
        _show([dump.fault], dump)
    return FOUND_ERRORS if any(finding.is_error for finding in findings) else 0


def main(verb: str, arguments: list[str]) -> int:
    options = _parser(verb).parse_args(arguments)
    run.apply(options)
    if options.json:
        outputs.check_writable(options.json)
    try:
        dump = dumps.read(options.dump)
        report.write(sys.stdout, dump.machine_ir if options.ir else _describe(dump, options.values))
    except (OSError, dumps.DumpError) as error:
        raise UsageError(
            f"cannot read {options.dump!r}: {getattr(error, 'strerror', None) or error}"
        ) from None
    return 0 if options.ir else _replay(dump, options.json)
