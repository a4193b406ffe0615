"""`pytest --jumar`, on a suite that was written for hardware."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

BROKEN = Path(__file__).parents[2] / "examples/missing_flag.py"
CONFTEST = "import torch\nassert torch.npu.is_available()\nimport tilelang.language\n"
SUITE = """
import contextlib, multiprocessing, threading, unittest
import jumar, pytest, torch
from kernels import exponential

def race():
    exponential(256)(torch.ones(2, 256).npu())

def overflow():
    exponential(1 << 20)

@pytest.fixture
def racing():
    race()

def test_FAILED_race(): race()
def test_PASSED_after_a_failure(): assert torch.ones(1).npu().item() == 1
def test_FAILED_the_same_race_again(): race()
def test_FAILED_for_its_own_reason(): race(); assert 1 + 1 == 3
def test_ERROR_in_a_fixture(racing): pass
def test_FAILED_before_a_skip(): race(); pytest.skip()
def test_SKIPPED_plainly(): pytest.skip()

def test_FAILED_in_a_thread():
    thread = threading.Thread(target=race); thread.start(); thread.join()

def new_race():
    jumar.report.record([jumar.Finding("race", "error", "in a child")])

@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_FAILED_in_a_process():
    child = multiprocessing.get_context("fork").Process(target=new_race); child.start(); child.join()

def test_FAILED_although_it_was_caught():
    with contextlib.suppress(Exception): overflow()

@pytest.mark.jumar_ignore("capacity")
def test_PASSED_with_an_expected_refusal():
    with pytest.raises(RuntimeError): overflow()

@pytest.mark.jumar_ignore("capacity")
def test_FAILED_with_another_kind_ignored(): race()

@pytest.mark.xfail(strict=True)
def test_XFAIL_known(): race()

def test_PASSED_collecting():
    assert jumar.check(race)

def test_PASSED_with_a_warning():
    jumar.report.record([jumar.Finding("portability", "warning", "only a doubt")])

class Old(unittest.TestCase):
    def test_FAILED_in_unittest(self): race()
"""


def run_pytest(folder, *options):
    """With no other plugin of this machine's, since some import torch."""
    command = [sys.executable, "-m", "pytest", "-p", "jumar", "-W", "error", "--strict-markers", *options]
    environment = os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    environment.pop("JUMAR_SPOOL", None)
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, timeout=120)


def test_each_error_fails_the_test_that_caused_it(tmp_path):
    files = {
        "tilelang.py": "raise SystemExit('this tilelang is not the one')",
        "conftest.py": CONFTEST,
        "kernels.py": BROKEN.read_text(),
        "test_at_import.py": "import test_suite\ntest_suite.race()\ndef test_nothing(): pass",
        "test_suite.py": SUITE,
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    done = run_pytest(tmp_path, "--jumar", "-v", "--continue-on-collection-errors")
    outcomes = re.findall(
        r"^test_suite.py::(?:Old::)?test_([A-Z]+)_(\w+) ([A-Z]+)", done.stdout, re.MULTILINE
    )
    assert len(outcomes) == SUITE.count("def test_"), done.stdout + done.stderr
    assert [name for wanted, name, got in outcomes if wanted != got] == []
    assert "ERROR collecting test_at_import.py" in done.stdout
    assert re.search(r"test_FAILED_the_same_race_again _+\nerror\[race\].*\n  kernels.py:20", done.stdout)
    assert re.search(r"1 \+ 1\) == 3(.|\n)*Captured jumar call -+\nerror\[race\]", done.stdout)
    assert re.search(r"jumar's warnings =+\nwarning\[portability\]: only a doubt", done.stdout)


def test_without_the_flag_nothing_changes(tmp_path):
    (tmp_path / "tilelang.py").write_text("real = True")
    (tmp_path / "test_plain.py").write_text(
        "import os, sys, pytest\n"
        "@pytest.mark.jumar_ignore\n"
        "def test_plain():\n"
        "    import tilelang\n"
        "    assert tilelang.real and not {'torch', 'numpy'} & set(sys.modules)\n"
        "    assert 'JUMAR_SPOOL' not in os.environ\n"
    )
    done = run_pytest(tmp_path)
    assert done.returncode == 0, done.stdout
    assert "the checker" not in done.stdout


def test_an_old_pytest_is_told_to_upgrade(monkeypatch, capsys):
    monkeypatch.setattr(pytest, "__version__", "7.4.4")
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    assert pytest.main(["-p", "jumar.pytest_plugin", "--jumar"]) == pytest.ExitCode.USAGE_ERROR
    assert "needs pytest 8" in capsys.readouterr().err
