"""How findings are gathered, silenced and written out."""

import pickle

import jumar
import pytest
import tilelang
import tilelang.language as T
import torch
from host_kernels import N, double, synced
from jumar import report
from jumar.cli import formats
from jumar.findings import Finding, Location


@pytest.fixture
def race(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    path = tmp_path / "a b.py"
    path.write_text("load(x)\n" + "\n" * 8 + "    add(y, x)\n")
    places = Location(str(path), 1, 1, "MTE2 writes x[0:8]"), Location(str(path), 10, 5, "V reads {x}")
    return Finding("race", "error", "too early", places, "main", "vector core 0", "add a flag")


def test_a_finding_reads_like_a_compilers(race):
    assert race.render().splitlines() == [
        "error[race]: too early",
        "  a b.py:1    load(x)     MTE2 writes x[0:8]",
        "  a b.py:10   add(y, x)   V reads {x}",
        "  on vector core 0",
        "  fix: add a flag",
    ]


@pytest.mark.parametrize(("variables", "is_coloured"), [({}, True), ({"NO_COLOR": "1"}, False)])
def test_a_terminal_gets_colour(race, capsys, monkeypatch, variables, is_coloured):
    monkeypatch.setattr("os.environ", variables)
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    report.show(race)
    assert ("\033[1;31merror[race]" in capsys.readouterr().err) == is_coloured


def test_sarif_has_relative_uris_and_keeps_text_as_text(race, tmp_path):
    log = report.Log()
    log.add(race)
    (result,) = formats.as_sarif(log, str(tmp_path))["runs"][0]["results"]
    assert (result["ruleId"], result["level"]) == ("race", "error")
    assert result["locations"][0]["physicalLocation"] == {
        "artifactLocation": {"uri": "a%20b.py"},
        "region": {"startLine": 1, "startColumn": 1},
    }
    assert result["relatedLocations"][0]["message"] == {"text": "V reads {{x}}"}


def test_a_site_is_reported_once_over_launches_and_shapes():
    with jumar.collect() as found:
        tilelang.compile(double(), out_idx=-1)(torch.ones(N).npu())
        first = list(found)
        tilelang.compile(double(128, 128), out_idx=-1)(torch.ones(128).npu())
    assert found == first
    assert {finding.kind for finding in found} == {"race"}


def test_no_check_switches_the_checker_off():
    with jumar.override(check=False):
        assert jumar.check(tilelang.compile(double(), out_idx=-1), torch.ones(N).npu()) == []


def test_a_comment_silences_only_the_kinds_that_it_names():
    @T.prim_func
    def main(X: T.Tensor((N,), "float32"), Y: T.Tensor((N,), "float32")):
        with T.Kernel(1, threads=1, is_npu=True), T.Scope("V"):
            x = T.alloc_ub((N,), "float32")
            T.copy(X, x)  # jumar: ignore[misaligned, race]
            T.copy(x, Y)
            T.set_flag("v", "mte3", 0)  # jumar: ignore[race]

    found = jumar.check(tilelang.compile(main, out_idx=-1), torch.ones(N).npu())
    assert [finding.kind for finding in found] == ["unmatched-flag"]


def test_a_fatal_finding_is_raised_and_recorded_whatever_the_comment():
    @T.prim_func
    def main():
        with T.Kernel(1, is_npu=True), T.Scope("V"):
            T.wait_flag("mte2", "v", 0)  # jumar: ignore[deadlock]

    kernel = tilelang.compile(main)
    with jumar.collect() as found, pytest.raises(jumar.KernelError, match=r"error\[deadlock\]") as caught:
        kernel()
    assert found == list(caught.value.findings) == jumar.check(kernel)
    assert pickle.loads(pickle.dumps(caught.value)).findings == caught.value.findings


def test_refusals_by_the_compiler_and_the_tracer_are_findings():
    with jumar.collect() as found:
        with pytest.raises(jumar.KernelError):
            synced(double(2**20, 2**20))
        with pytest.raises(TypeError, match="return main"):
            tilelang.jit(lambda: None)()
    assert [(finding.kind, finding.is_fatal) for finding in found] == [("capacity", True), ("invalid", True)]
