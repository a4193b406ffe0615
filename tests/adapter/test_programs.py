"""Correct programs of kinds that upstream has miscompiled or refused. Each checks its own result."""

import runpy
from pathlib import Path

import jumar
import pytest
import tilelang.language as T

PROGRAMS = sorted((Path(__file__).parent / "programs").glob("*.py"))


@pytest.mark.parametrize("program", PROGRAMS, ids=lambda path: path.stem)
def test_program(program, capsys):
    with jumar.collect() as findings:
        runpy.run_path(str(program), run_name="__main__")
    assert capsys.readouterr().out == "ok\n"
    assert [finding.render() for finding in findings if finding.is_error] == []


@pytest.mark.parametrize(
    ("body", "warning"),
    [
        (lambda a, v: T.tile.abs(v[0:8], v[8:16]), "slice with both bounds"),
        (lambda a, v: T.tile.createvecindex(a[1, :], 0), "only a whole buffer"),
        (lambda a, v: T.tile.add(v, v, a[1, 2]), "only the first index"),
        (lambda a, v: T.tile.compare(T.view(v, dtype="uint8"), a, 0, "LT"), "Python int"),
        (lambda a, v: T.tile.pow(v, v, 2.0), "takes a scalar"),
        (lambda a, v: T.tile.init_sort_buf(v, 64, 0), "ignores `num`"),
        (lambda a, v: T.tile.add(a[1, :], a[0, :], v[3]), None),
    ],
)
def test_what_upstream_would_refuse_draws_a_warning(body, warning):
    @T.prim_func
    def main():
        with T.Kernel(1, is_npu=True):
            body(T.alloc_ub((4, 64), "float32"), T.alloc_ub(64, "float32"))

    assert [warning in note.message for note in main.warnings] == [True] * (warning is not None)
