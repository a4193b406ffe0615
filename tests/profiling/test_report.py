"""What `jumar profile` prints and writes."""

import csv
import io
import json
import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from host_kernels import double, synced
from jumar import cli
from jumar.profiling import clock, msprof, perfetto, plot, text
from jumar.profiling.bottleneck import explain
from jumar.profiling.recorder import Recorder

EXAMPLES = Path(__file__).parents[2] / "examples"
SOURCE = (EXAMPLES / "08_msprof_benchmark.py").read_text().splitlines()


def record(work):
    recorder = Recorder(timeline=True)
    clock.attach(recorder)
    try:
        work()
    finally:
        clock.attach(recorder, -1)
    return recorder


def words(kernel):
    return explain(kernel.timing, kernel.detail, kernel.chip)


@pytest.fixture(scope="module")
def example():
    return record(lambda: runpy.run_path(str(EXAMPLES / "08_msprof_benchmark.py"), run_name="__main__"))


def test_the_example_is_told_its_bottleneck_and_the_advice_helps(example):
    slow, fast = example.costliest()
    assert (slow.tally.name, slow.tally.calls) == ("with_barriers", 3)
    assert "The pipes wait for one another" in words(slow)
    assert "wait for one another" not in words(fast)
    assert fast.timing.duration_us < 0.9 * slow.timing.duration_us


def test_the_report_names_lines_memory_and_the_idle_barrier(example):
    first = text.render(example).split("\nwith_barriers")[1].split("\ndouble_buffered")[0]
    assert re.search(r"T.tile.sigmoid\(y, x\) +Vector +V [\d.]+ us", first)
    assert "of the roof of 5.7 for float32" in first  # 48 cores, 64 lanes, 1.85 GHz
    assert re.search(r"UB +64 KiB +33% of 192 KiB", first)
    assert re.search(r"y +at 32768 +32 KiB +\.{5}#{5}\.{20}", first)
    idle = re.findall(r"benchmark.py:(\d+)", first.split("order nothing")[1])
    assert ["not needed" in SOURCE[int(line) - 1] for line in idle] == [True]


def test_a_small_launch_is_blamed_on_overhead_and_idle_cores():
    (kernel,) = record(lambda: synced(double(), out_idx=-1)(torch.ones(64).npu())).costliest()
    assert words(kernel).startswith("Launch overhead")
    assert "Only 1 of the 48 Vector cores" in words(kernel)


def test_the_trace_has_named_tracks_whose_slices_do_not_overlap(example):
    events = json.loads(perfetto.render(example))["traceEvents"]
    names = {(e["pid"], e["tid"]): e["args"]["name"] for e in events if e["name"] == "thread_name"}
    assert {"tasks", "MTE2", "V", "MTE3"} <= set(names.values())
    ends = dict.fromkeys(names, 0)
    for event in sorted((e for e in events if e["ph"] == "X"), key=lambda e: (e["ts"], e["dur"])):
        assert event["ts"] >= ends[event["pid"], event["tid"]] - 1e-6
        ends[event["pid"], event["tid"]] = event["ts"] + event["dur"]
    assert max(ends.values()) == pytest.approx(example.now_us, abs=0.01)


def test_op_summary_has_a_row_for_each_task_that_agrees_with_msprofs_definitions():
    gemm, a = runpy.run_path(str(EXAMPLES / "04_gemm.py"))["gemm"], torch.ones(256, 256).half().npu()
    recorder = record(lambda: gemm(256, 256, 256)(a, a).neg())
    kernel, operator = csv.DictReader(io.StringIO(msprof.render(recorder)))
    assert (kernel["Task Type"], kernel["Block Num"]) == ("AI_CORE", "2")
    assert (kernel["Input Shapes"], kernel["Output Data Types"]) == ("256,256;256,256", "FLOAT16")
    core_us, duration = float(kernel["aicore_time(us)"]), float(kernel["Task Duration(us)"])
    assert 0 < core_us < duration == float(operator["Task Start Time(us)"])
    assert float(kernel["aic_mac_time(us)"]) == pytest.approx(float(kernel["aic_mac_ratio"]) * core_us, 0.02)
    assert float(kernel["cube_utilization(%)"]) == pytest.approx(100 * 2 / 24 * core_us / duration, 0.01)
    assert (operator["Op Name"], operator["aic_mac_ratio"]) == ("neg", "N/A")


def test_a_kernels_name_stays_text_everywhere():
    function = double()
    object.__setattr__(function, "name", "=$\\frac$\x1b[2J")
    recorder = record(lambda: synced(function, out_idx=-1)(torch.ones(64).npu()))
    assert "\x1b" not in text.render(recorder)
    assert next(csv.DictReader(io.StringIO(msprof.render(recorder))))["Op Name"] == f"'{function.name}"
    assert function.name in (event["name"] for event in json.loads(perfetto.render(recorder))["traceEvents"])
    assert b"=$\\frac$" in plot.render(recorder, "svg")


def test_the_command_reports_and_writes_even_when_the_script_fails(tmp_path):
    script = (EXAMPLES / "04_gemm.py").read_text().replace("1024, 1024, 1024", "256, 256, 256")
    (tmp_path / "script.py").write_text(script + "import os\nos.chdir('out')\nraise SystemExit(5)\n")
    options = ["--json", "r.json", "--trace", "out/t.json", "--plot", "p.png", "--msprof", "out"]
    command = [sys.executable, "-m", "jumar", "profile", *options, "script.py"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=300)
    assert done.returncode == 5
    assert "not measured" in done.stderr and "bottleneck" in done.stderr
    (row,) = json.loads((tmp_path / "r.json").read_text())["kernels"]
    (summary,) = tmp_path.glob("out/PROF_*/mindstudio_profiler_output/op_summary_*.csv")
    first = next(csv.DictReader(summary.read_text().splitlines()))
    assert float(first["Task Duration(us)"]) == round(row["dur_us"], 3) > 0
    assert json.loads((tmp_path / "out/t.json").read_text())["traceEvents"]
    assert (tmp_path / "p.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("options", "complaint"), [(["--plot", "p.txt"], "end its name with"), (["--trace", "."], "cannot write")]
)
def test_a_file_that_cannot_be_made_is_refused_before_the_script_runs(options, complaint, capsys):
    assert cli.main(["profile", *options, "absent.py"]) == 2
    assert complaint in capsys.readouterr().err
