"""Correct programs of kinds that upstream has miscompiled or refused. Each checks its own result."""

import runpy
from pathlib import Path

import jumar
import pytest

PROGRAMS = sorted((Path(__file__).parent / "programs").glob("*.py"))


@pytest.mark.parametrize("program", PROGRAMS, ids=lambda path: path.stem)
def test_program(program, capsys):
    with jumar.collect() as findings:
        runpy.run_path(str(program), run_name="__main__")
    assert capsys.readouterr().out == "ok\n"
    assert [finding.render() for finding in findings if finding.is_error] == []
