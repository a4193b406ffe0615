"""Where findings go: to stderr and the run's log, or to whoever is collecting them."""

from __future__ import annotations

import contextlib
import contextvars
import dataclasses
import os
import sys
import threading
import warnings
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from jumar import spool
from jumar.errors import Location, caller_location
from jumar.findings import Finding, KernelError


@dataclasses.dataclass
class KernelRow:
    """A compiled kernel that has been launched."""

    name: str
    engine: str
    chip: str
    launches: int = 0
    dur_us: float | None = None  # the mean modelled time of a launch, under `jumar profile`


class Log:
    """The kernels that were launched and what was found, each site once."""

    def __init__(self) -> None:
        self.kernels: list[KernelRow] = []
        self.findings: list[Finding] = []
        self.listeners: list[Callable[[Finding], None]] = []
        self.watchers: list[Callable[[Finding], None]] = []  # unlike listeners, they hear of repeats too
        self._sites: set[tuple[object, ...]] = set()
        self.renew_lock()

    def renew_lock(self) -> None:
        """A forked child needs its own, since another thread may have held the parent's."""
        self._lock = threading.RLock()

    def add(self, finding: Finding) -> None:
        with self._lock:
            is_repeat = (site := finding.site) in self._sites
            if not is_repeat and finding.is_ignored:
                return
            for watcher in self.watchers:
                watcher(finding)
            if is_repeat:
                return
            self._sites.add(site)
            self.findings.append(finding)
            for listener in self.listeners:
                listener(finding)

    def count_launch(self, row: KernelRow) -> None:
        with self._lock:
            if not row.launches:
                self.kernels.append(row)
            row.launches += 1

    @property
    def errors(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.is_error]


def is_terminal(stream: Any) -> bool:
    return hasattr(stream, "isatty") and stream.isatty() and os.environ.get("TERM") != "dumb"


def _wants_colour(stream: Any) -> bool:
    return not os.environ.get("NO_COLOR") and bool(os.environ.get("FORCE_COLOR") or is_terminal(stream))


def write(stream: Any, text: str) -> None:
    """Write and flush, whatever the stream's encoding, so that stdout and stderr stay in order."""
    if stream is None:
        return
    try:
        stream.write(text)
    except UnicodeEncodeError as error:
        stream.write(text.encode(error.encoding, "backslashreplace").decode(error.encoding))
    stream.flush()


def say(news: str) -> None:
    """Print a line of Jumar's own on stderr, after what the script has printed."""
    write(sys.stdout, "")
    write(sys.stderr, f"jumar: {news}\n")


def show(finding: Finding, source: Callable[[Location], str] | None = None) -> None:
    """Print a finding on stderr."""
    write(sys.stdout, "")
    write(sys.stderr, finding.render(_wants_colour(sys.stderr), source) + "\n")


def _show_unless_raised(finding: Finding) -> None:
    if not finding.is_fatal:
        show(finding)


run = Log()
"""The whole process's log, which `--json` writes out."""
run.listeners += [_show_unless_raised, spool.send]

os.register_at_fork(after_in_child=run.renew_lock)

_log = contextvars.ContextVar("jumar_log", default=run)


def record(findings: Iterable[Finding]) -> None:
    """Log findings, and print those that no exception will carry."""
    log = _log.get()
    for finding in findings:
        log.add(finding)


def publish(findings: list[Finding]) -> None:
    """Record findings, and raise KernelError if any is fatal."""
    record(findings)
    if fatal := [finding for finding in findings if finding.is_fatal]:
        raise KernelError(fatal)


def warn(message: str) -> None:
    """Give a Python warning at the user's line, for a doubt that is not about a kernel's code."""
    depth, frame, place = 1, sys._getframe(), caller_location()
    while place and frame.f_back and frame.f_code.co_filename != place.file:
        depth, frame = depth + 1, frame.f_back
    warnings.warn(message, stacklevel=depth)


@contextlib.contextmanager
def collect() -> Iterator[list[Finding]]:
    """Gather this thread's findings in a list. They are not printed, nor counted by `jumar check`.

    A fatal finding is gathered too, and still raises KernelError.
    """
    log = Log()
    token = _log.set(log)
    try:
        yield log.findings
    finally:
        _log.reset(token)


def check(kernel: Callable[..., object], *args: object, **kwargs: object) -> list[Finding]:
    """Call a compiled kernel, or any function that runs kernels, and return the findings.

    The list includes a kernel's warnings from its compilation, and fatal findings, which do not raise.
    """
    with collect() as findings, contextlib.suppress(KernelError):
        record(getattr(kernel, "findings", ()))
        kernel(*args, **kwargs)
    return findings
