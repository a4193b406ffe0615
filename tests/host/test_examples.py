"""The examples and the benchmarks' kernels, run in this process: so both dialects work in one."""

import importlib
import runpy
import shutil
from pathlib import Path

import jumar
import pytest
from jumar import dumps

ROOT = Path(__file__).parents[2]
BROKEN = ROOT / "examples/missing_flag.py"
DUMPING = ROOT / "examples/11_exception_dump.py"
# The last two are run with the profiler's tests and the tuner's.
OTHERS = {BROKEN, DUMPING, ROOT / "examples/08_msprof_benchmark.py", ROOT / "examples/12_tuning_sweep.py"}


def run(path):
    with jumar.collect() as found:
        runpy.run_path(str(path), run_name="__main__")
    return found


@pytest.mark.parametrize("path", sorted({*ROOT.glob("examples/*.py")} - OTHERS), ids=lambda path: path.stem)
def test_an_example_copied_by_itself_matches_torch_and_is_clean(path, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert run(shutil.copy(path, tmp_path)) == []
    assert "matches torch" in capsys.readouterr().out


def test_the_exception_dump_example_recovers_the_wild_index(capsys, tmp_path, monkeypatch):
    monkeypatch.setenv("ASCEND_DUMP_PATH", str(tmp_path))
    monkeypatch.setenv("ASCEND_DUMP_SCENE", "")
    (finding,) = run(shutil.copy(DUMPING, tmp_path))
    assert "the indices were [3, 0, 70000, 1]" in capsys.readouterr().out
    assert dumps.read(tmp_path).replay()[0] == [finding]


def test_the_broken_example_is_caught_although_its_result_is_right(capsys):
    (finding,) = run(BROKEN)
    assert finding.kind == "race"
    assert {place.source for place in finding.locations} == {"T.copy(X[vid, :], x)", "T.tile.exp(y, x)"}
    assert "is right" in capsys.readouterr().out


def test_the_broken_example_goes_wrong_under_the_lazy_schedule(capsys):
    with jumar.override(schedule="lazy", poison=True):
        run(BROKEN)
    assert "is wrong" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        *(("add", (style, 2**20)) for style in ("adapter", "simt", "simd")),
        *(("by_rows", (name, 256, 256)) for name in ("softmax", "rmsnorm", "gelu")),
        *(("gemm", (dtype, (128, 256, 128), True)) for dtype in ("float16", "bfloat16", "int8")),
        ("attention", (1, 256)),
        ("running_sum", (2, 64)),
        ("count_up", (3,)),
    ],
)
def test_a_benchmarks_kernel_agrees_with_its_peer_and_is_clean(name, arguments, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "bench")
    assert jumar.check(getattr(importlib.import_module("work"), name), *arguments) == []
