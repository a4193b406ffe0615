"""One script's run, from its start to its reports and exit status, however it ends."""

from __future__ import annotations

import atexit
import contextlib
import functools
import os
import signal
import sys
import types
from collections.abc import Callable
from typing import NoReturn

from jumar import report, spool
from jumar.cli import UsageError, formats, outputs, script
from jumar.errors import JumarError, is_ours
from jumar.findings import Finding, findings_of

FOUND_ERRORS = 3


class Session:
    """Make one before torch is imported, so that its exit handler is the last to run."""

    def __init__(
        self,
        json_path: str | None,
        sarif_path: str | None,
        fails_on_errors: bool,
        conclude: Callable[[], None],
    ) -> None:
        as_sarif = functools.partial(formats.as_sarif, folder=os.getcwd())
        wanted: list[tuple[str | None, Callable[[report.Log], formats.Json]]]
        wanted = [(json_path, formats.as_json), (sarif_path, as_sarif)]
        self._files = [(os.path.abspath(path), render) for path, render in wanted if path]
        self._fails_on_errors = fails_on_errors
        self._conclude = conclude
        self._process = os.getpid()
        self._raised: set[tuple[object, ...]] = set()
        self._stderr = sys.stderr
        self._captured: list[Finding] = []
        self._is_running = self._has_failed = False
        self._hard_exit = os._exit
        try:
            self._save()
        except OSError as error:
            raise UsageError(f"cannot write {error.filename!r}: {error.strerror}") from None
        atexit.register(self._at_exit)

    def run(self, run_script: Callable[[], None]) -> int:
        self._is_running = True
        self._spool = spool.create()
        # Saving at each new finding leaves a report even after a crash or SIGKILL.
        report.run.listeners += [self._keep_saved, self._note_if_captured]
        if signal.getsignal(signal.SIGTERM) is signal.SIG_DFL:
            signal.signal(signal.SIGTERM, self._on_signal)
        os._exit = self._on_hard_exit
        status = self._status_of(run_script)
        self._has_failed = self._must_fail()
        return FOUND_ERRORS if self._has_failed else status

    def _must_fail(self) -> bool:
        return self._fails_on_errors and bool(report.run.errors) and os.getpid() == self._process

    def _status_of(self, run_script: Callable[[], None]) -> int:
        try:
            run_script()
        except SystemExit as stop:
            if stop.code is None or isinstance(stop.code, int):
                return stop.code or 0
            report.write(sys.stderr, f"{stop.code}\n")
            return 1
        except KeyboardInterrupt as error:
            self._show_uncaught(error)
            return 128 + signal.SIGINT
        except BaseException as error:
            self._show_uncaught(error)
            return 1
        return 0

    def _show_uncaught(self, error: BaseException) -> None:
        trace = script.user_traceback(error)
        if isinstance(error, JumarError):
            findings = findings_of(error)
            report.record(findings)
            self._raised.update(finding.site for finding in findings)
            trace = _without_our_frames(trace)
        report.write(sys.stdout, "")
        sys.excepthook(type(error), error.with_traceback(trace), trace)

    def _save(self) -> None:
        for path, render in self._files:
            outputs.write_file(path, render(report.run))

    def _keep_saved(self, finding: Finding) -> None:
        if os.getpid() == self._process:
            with contextlib.suppress(OSError):  # the last attempt, in _finish, reports it
                self._save()

    def _note_if_captured(self, finding: Finding) -> None:
        """pytest, for one, drops what a test that passes has printed."""
        if sys.stderr is not self._stderr and not finding.is_fatal:
            self._captured.append(finding)

    def _finish(self) -> bool:
        """Write the reports, once and not in a forked child. Say whether findings decide the status."""
        if not self._is_running or os.getpid() != self._process:
            return False
        self._is_running = False
        report.run.listeners.clear()  # other processes have printed their own findings
        for finding in spool.drain(self._spool):
            report.run.add(finding)
        try:
            self._save()
        except OSError as error:
            report.say(f"cannot write {error.filename!r}: {error.strerror}")
        with contextlib.suppress(OSError, ValueError):  # the script may have closed its streams
            self._conclude()
            self._summarise()
        return self._must_fail()

    def _summarise(self) -> None:
        log = report.run
        caught = [found for found in log.findings if found.is_fatal and found.site not in self._raised]
        for finding in self._captured + caught:
            report.show(finding)
        report.write(sys.stdout, "")
        if self._fails_on_errors or log.findings:
            report.say(formats.summary(log))

    def _at_exit(self) -> None:
        # Threads, exit handlers and child processes may have found errors since the status was chosen.
        if self._finish() and not self._has_failed:
            self._hard_exit(FOUND_ERRORS)

    def _on_hard_exit(self, status: int) -> NoReturn:
        self._hard_exit(FOUND_ERRORS if self._finish() else status)

    def _on_signal(self, number: int, frame: object) -> None:
        self._finish()
        signal.signal(number, signal.SIG_DFL)
        signal.raise_signal(number)


def _without_our_frames(trace: types.TracebackType | None) -> types.TracebackType | None:
    """A mistake in the user's program is told in the user's frames alone."""
    if trace is None:
        return None
    rest = _without_our_frames(trace.tb_next)
    if is_ours(trace.tb_frame):
        return rest
    return types.TracebackType(rest, trace.tb_frame, trace.tb_lasti, trace.tb_lineno)
