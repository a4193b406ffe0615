"""The jumar command, in processes of its own."""

import json
import signal
import subprocess
import sys
from pathlib import Path

import pytest

BROKEN = Path(__file__).parents[2] / "examples/missing_flag.py"
# Most of what the command does needs no torch, which takes seconds to import.
WITHOUT_TORCH = (
    "import sys, jumar.cli, jumar.startup; jumar.startup.start_device = print; sys.exit(jumar.cli.main())"
)
FIND = (
    "from jumar import Finding, report\nfind = lambda: report.record([Finding('race', 'error', 'early')])\n"
)


@pytest.fixture
def jumar(tmp_path):
    def run(*words, script="", torch=False):
        (tmp_path / "script.py").write_text(script)
        start = ["-m", "jumar"] if torch else ["-c", WITHOUT_TORCH]
        command = [sys.executable, *start, *words]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=120)

    return run


def test_check_reports_a_kernels_findings_and_a_refusal_in_the_users_frames(jumar, tmp_path):
    (tmp_path / "tilelang.py").write_text("raise SystemExit('this tilelang is not the one')")
    script = BROKEN.read_text() + "    exponential(256)(x)\n    exponential(256)(x.cpu())\n"
    done = jumar("check", "--json", "r.json", "--sarif=r.sarif", "script.py", script=script, torch=True)
    assert done.returncode == 3
    assert done.stderr.count("error[race]") == done.stderr.count('File "') == 1
    assert done.stderr.endswith("jumar: 2 errors and no warnings in 2 launches\n")
    written = json.loads((tmp_path / "r.json").read_text())
    assert written["kernels"] == [{"name": "main", "engine": "cpu", "chip": "a2", "launches": 2}]
    assert [finding["kind"] for finding in written["findings"]] == ["race", "invalid"]
    assert written["findings"][1]["locations"][0]["line"] == script.count("\n")
    assert len(json.loads((tmp_path / "r.sarif").read_text())["runs"][0]["results"]) == 2


def test_plain_python_finds_the_packages_and_prints_findings(tmp_path):
    code = "import runpy, torch, tilelang.ascend.language; print(torch.npu.get_device_name()); "
    code += f"runpy.run_path({str(BROKEN)!r}, run_name='__main__'); print(torch.npu.get_device_name())"
    done = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True)
    mainline_only, _, both = done.stdout.splitlines()
    assert "950" in mainline_only and "910B" in both
    assert (done.returncode, done.stderr.count("error[race]")) == (0, 1)


@pytest.mark.parametrize("command", [["script.py"], ["-m", "script"]])
def test_a_script_sees_what_python_would_show_it(jumar, tmp_path, command):
    script = "import sys; print(__name__, sys.argv, sys.path[0], sys.modules[__name__].__file__); exit(5)"
    command = [*command, "--json", "--", "-m"]
    ours = jumar("run", "--threads", "1", *command, script=script)
    theirs = subprocess.run([sys.executable, *command], cwd=tmp_path, capture_output=True, text=True)
    assert (ours.returncode, ours.stdout) == (5, "cpu\n" + theirs.stdout)


def test_options_become_settings(jumar):
    options = ["--chip=910b4", "--schedule", "random:3", "--poison", "--threads", "2", "--no-check"]
    done = jumar("run", *options, "script.py", script="import jumar; print(jumar.settings.current())")
    assert "chip='910b4', schedule='random:3', poison=True, threads=2, check=False" in done.stdout


@pytest.mark.parametrize(
    ("verb", "ending", "status"),
    [
        ("run", "find()", 0),
        ("check", "find(); raise SystemExit(0)", 3),
        ("run", "find(); os.chdir('/'); 1 / 0", 1),
        ("run", "find(); raise KeyboardInterrupt", 130),
        ("check", "find(); os._exit(0)", 3),
        ("check", "import contextlib, io\nwith contextlib.redirect_stderr(io.StringIO()): find()", 3),
        ("run", "find(); os.kill(os.getpid(), 15)", -signal.SIGTERM),
        ("run", "find(); os.kill(os.getpid(), 9)", -signal.SIGKILL),
        ("check", "import threading; threading.Timer(0.1, find).start()", 3),
        ("check", "os.wait() if os.fork() else find()", 3),
        ("check", f"import subprocess, sys; subprocess.run([sys.executable, '-c', {FIND + 'find()'!r}])", 3),
    ],
)
def test_the_report_is_written_however_the_script_ends(jumar, tmp_path, monkeypatch, verb, ending, status):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    done = jumar(verb, "--json", "r.json", "script.py", script=f"import os\n{FIND}{ending}")
    assert (done.returncode, done.stderr.count("error[race]")) == (status, 1)
    assert len(json.loads((tmp_path / "r.json").read_text())["findings"]) == 1


def test_failing_a_check_does_not_lose_what_the_script_left_unflushed(jumar, tmp_path):
    done = jumar("check", "script.py", script=f"{FIND}file = open('log', 'w'); file.write('kept'); find()")
    assert (done.returncode, (tmp_path / "log").read_text()) == (3, "kept")


def test_check_keeps_the_scripts_status_when_nothing_is_found(jumar):
    assert jumar("check", "script.py", script="exit(7)").returncode == 7


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["run"], "name a script"),
        (["run", "absent.py"], "cannot open 'absent.py'"),
        (["run", "--chip", "z9", "script.py"], "cannot be 'z9'"),
        (["run", "--fast", "script.py"], "unrecognized arguments: --fast"),
        (["run", "--json", "script.py/r.json", "script.py"], "cannot write"),
        (["script.py"], "try `jumar run script.py`"),
    ],
)
def test_a_mistake_on_the_command_line_takes_one_line(jumar, words, message):
    done = jumar(*words, torch=True)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert message in done.stderr


def test_a_real_package_later_on_the_path_wins_under_plain_python(tmp_path):
    for name in ("tilelang", "torch_npu"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "__init__.py").write_text("from . import part")
        (tmp_path / name / "part.py").write_text("print(__name__)")
    code = "import sys; sys.path.append(sys.argv[1]); import tilelang, torch_npu\n"
    code += "print('torch' in sys.modules)"
    printed = subprocess.check_output([sys.executable, "-c", code, tmp_path], text=True)
    assert printed.split() == ["tilelang.part", "torch_npu.part", "False"]
