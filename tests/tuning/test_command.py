"""`jumar tune`, with its own processes and on a Dask cluster."""

import csv
import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from distributed import LocalCluster
from jumar import cli

FACTORIES = Path(__file__).with_name("factories.py")
DOUBLE = f"{FACTORIES}:double"


@pytest.fixture(autouse=True)
def in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(os, "environ", os.environ | {"JUMAR_CACHE_DIR": str(tmp_path / "jumar")})


def start(*words):
    command = [sys.executable, "-m", "jumar", "tune", *words]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    # A background job ignores Ctrl-C, and its children would inherit that.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        return subprocess.Popen(command, env=os.environ, text=True, start_new_session=True, **pipes)
    finally:
        signal.signal(signal.SIGINT, before)


def journalled():
    return sum(path.read_text().count("]\n") for path in Path("jumar").rglob("*.jsonl"))


def test_a_sweep_survives_a_crash_and_resumes_after_ctrl_c():
    words = DOUBLE, "how=,crash,fine,hang once", "--jobs", "1", "-o", "out/results.csv"
    first = start(*words)
    while not (Path("hanging").exists() and journalled() == 2) and first.poll() is None:
        time.sleep(0.05)
    os.killpg(first.pid, signal.SIGINT)
    _, errors = first.communicate(timeout=60)
    assert first.returncode == 130
    assert errors.count("building") == 2
    assert "Traceback" not in errors

    Path("mended").touch()
    second = start(*words)
    output, errors = second.communicate(timeout=300)
    assert (second.returncode, errors.count("building")) == (0, 1)
    assert "4/4" in errors
    assert output.startswith("3 of 4 configurations are sound")
    rows = list(csv.DictReader(Path("out/results.csv").read_text().splitlines()))
    assert [row["rank"] for row in rows] == ["1", "2", "3", ""]
    assert (rows[-1]["how"], rows[-1]["status"]) == ("crash", "crashed")
    assert not list(Path("jumar").iterdir())


def test_a_hang_that_ignores_signals_is_killed_and_a_sweep_needs_no_cache():
    Path("jumar").touch()
    # The second shows that the sweep goes on, and does no work that a busy machine could make late.
    command = start(DOUBLE, "how=deaf,raise", "--jobs", "1", "--timeout", "2")
    output, errors = command.communicate(timeout=300)
    assert "cannot resume" in errors
    assert "refused: 1\n  how=raise  ValueError" in output
    assert "timeout: 1\n  how=deaf  it had not stopped after 4 s" in output


def test_a_dask_cluster_does_the_work(capsys):
    Path("configs.json").write_text('[{"tile": 64}, {"tile": 4096}, {"tile": 65536}]')
    local = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=2, threads_per_worker=2, processes=False, memory_limit=0, **local) as cluster:
        words = "--configs", "configs.json", "--chip", "a3", "--dask", cluster.scheduler_address
        command = start(DOUBLE, *words, "factor=2.0,3.0", "--reference", "twice", "-o", "results.json")
        command.communicate(timeout=300)
    assert command.returncode == 0
    assert capsys.readouterr().out.count("building") == 6
    results = json.loads(Path("results.json").read_text())["results"]
    assert [result["status"] for result in results] == ["ok"] * 2 + ["wrong"] * 2 + ["does-not-fit"] * 2
    assert (results[0]["config"], results[0]["chip"]) == ({"tile": 4096, "factor": 2.0}, "a3")


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        (["gemm.py"], "is not FILE.py:FUNCTION"),
        (["absent.py:gemm"], "cannot read"),
        ([DOUBLE, "tile"], "is not NAME=VALUES"),
        ([DOUBLE, "tile=1", "tile=2"], "given twice"),
        ([DOUBLE, "-o", "results.txt"], ".csv or .json"),
        ([DOUBLE, "--configs", str(FACTORIES)], "cannot read"),
        ([DOUBLE, "--jobs", "0"], "not a positive number"),
    ],
)
def test_a_mistake_in_the_command_gets_one_line(words, complaint, capsys):
    assert cli.main(["tune", *words]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert complaint in line
