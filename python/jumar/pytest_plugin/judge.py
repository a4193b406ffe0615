"""Fails whichever test, fixture or module was running when an error was found."""

from __future__ import annotations

from collections.abc import Generator
from typing import Any

import pytest

import jumar
from jumar import report, settings, spool, startup
from jumar.findings import KINDS, Finding


def _render(findings: list[Finding]) -> str:
    return "\n".join(map(str, findings))


class Judge:
    def __init__(self, config: pytest.Config) -> None:
        try:
            self._settings = settings.current()
        except ValueError as error:
            raise pytest.UsageError(f"jumar: {error}") from None
        startup.put_ours_first()
        if reason := startup.start_device(self._settings.engine):
            raise pytest.UsageError(f"jumar: {reason.replace('--engine ', 'JUMAR_ENGINE=')}")
        self._found: list[Finding] = []
        self._spool, self._spooled = spool.create(), 0
        report.run.watchers.append(self._found.append)
        config.add_cleanup(self._close)

    def _close(self) -> None:
        report.run.watchers.remove(self._found.append)
        spool.drain(self._spool)

    def _new_errors(self) -> list[Finding]:
        """Since the last call, in any thread or child process, each site once."""
        sent = spool.read(self._spool)[self._spooled :]
        self._spooled += len(sent)
        found = [self._found.pop(0) for _ in range(len(self._found))] + sent
        return list({finding.site: finding for finding in reversed(found) if finding.is_error}.values())[::-1]

    def _judge(self, item: pytest.Item, phase: str) -> Generator[None, Any, Any]:
        try:
            result = yield
        except BaseException as error:
            errors = self._counted(item)
            if not errors or not isinstance(error, pytest.skip.Exception):
                item.add_report_section(phase, "jumar", _render(errors))
                raise
        else:
            if not (errors := self._counted(item)):
                return result
        raise pytest.fail.Exception(_render(errors), pytrace=False) from None

    def _counted(self, item: pytest.Item) -> list[Finding]:
        ignored = {kind for mark in item.iter_markers("jumar_ignore") for kind in mark.args or KINDS}
        return [finding for finding in self._new_errors() if finding.kind not in ignored]

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> Generator[None, Any, Any]:
        return (yield from self._judge(item, "setup"))

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None, Any, Any]:
        return (yield from self._judge(item, "call"))

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_teardown(self, item: pytest.Item) -> Generator[None, Any, Any]:
        return (yield from self._judge(item, "teardown"))

    @pytest.hookimpl(wrapper=True)
    def pytest_make_collect_report(self) -> Generator[None, pytest.CollectReport, pytest.CollectReport]:
        collected = yield
        if (errors := self._new_errors()) and not collected.failed:
            collected.outcome, collected.longrepr, collected.result = "failed", _render(errors), []
        return collected

    def pytest_report_header(self) -> str:
        chosen = self._settings
        state = "on" if chosen.check and chosen.engine != "cuda" else "off, so races go unseen"
        return f"jumar {jumar.__version__}: the {chosen.engine} engine, with the checker {state}"

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        if warnings := [finding for finding in report.run.findings if not finding.is_error]:
            terminalreporter.section("jumar's warnings")
            terminalreporter.line(_render(warnings))
