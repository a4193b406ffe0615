"""The examples and the benchmarks' kernels, run in this process: so both dialects work in one."""

import importlib
import runpy
from pathlib import Path

import jumar
import pytest

ROOT = Path(__file__).parents[2]
BROKEN = ROOT / "examples/missing_flag.py"


def run(path):
    with jumar.collect() as found:
        runpy.run_path(str(path), run_name="__main__")
    return found


@pytest.mark.parametrize("name", ["02_elementwise", "03_double_buffering", "04_gemm", "07_simt_and_simd"])
def test_an_example_matches_torch_and_is_clean(name, capsys):
    assert run(ROOT / f"examples/{name}.py") == []
    assert "matches torch" in capsys.readouterr().out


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
