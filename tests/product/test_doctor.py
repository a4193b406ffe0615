"""`jumar doctor`, on this machine and on broken ones."""

import json
import shutil
import sys

import pytest
from jumar import cli, settings
from jumar.host.engine import why_unavailable


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Puts a package ahead of all others, here and in new processes."""
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    monkeypatch.syspath_prepend(tmp_path)

    def write(name, text):
        (tmp_path / name).mkdir()
        (tmp_path / name / "__init__.py").write_text(text)

    return write


def doctor(capsys):
    status = cli.main(["doctor", "--json"])
    document = json.loads(capsys.readouterr().out)
    assert (document["version"], document["ok"]) == (1, status == 0)
    assert all(check["fix"] for check in document["checks"] if check["status"] in ("warning", "problem"))
    return status, {check["name"]: check for check in document["checks"]}


def test_every_engine_that_can_run_is_tried_although_a_real_tilelang_shadows_ours(
    capsys, install, monkeypatch
):
    install("tilelang", "raise SystemExit('this is the real one')")
    monkeypatch.delitem(sys.modules, "tilelang", raising=False)
    status, found = doctor(capsys)
    assert (status, found["torch"]["status"], found["torch_npu"]["status"]) == (0, "ok", "ok")
    assert found["tilelang"]["status"] == "warning" and "jumar run" in found["tilelang"]["fix"]
    for engine in settings.ENGINES:
        assert found[f"{engine} engine"]["status"] == ("absent" if why_unavailable(engine) else "ok")


@pytest.mark.parametrize(
    ("torch", "says"),
    [
        ("raise ModuleNotFoundError('no torch', name='torch')", "not installed"),
        ("print('noise', end='')\nraise OSError('libcudnn.so.9: no such file')", "libcudnn.so.9"),
        ("import os, signal\nos.kill(os.getpid(), signal.SIGKILL)", "crashed"),
        ("__version__ = '2.4.1+cpu'", "too old"),
    ],
    ids=["missing", "broken", "crashing", "old"],
)
def test_a_torch_that_does_not_work(capsys, install, torch, says):
    install("torch", torch)
    status, found = doctor(capsys)
    assert (status, found["torch"]["status"], found["cpu engine"]["detail"]) == (1, "problem", "not tried")
    assert says in found["torch"]["detail"] and "pip install" in found["torch"]["fix"]


def test_the_machines_other_parts_in_plain_text(capsys, install, tmp_path, monkeypatch):
    install("torch", "raise ImportError('broken')")
    for name in ("npu-smi", "nvidia-smi"):
        (tmp_path / name).write_text(f"#!{shutil.which('sh')}\necho Some GPU\n")
        (tmp_path / name).chmod(0o755)
    variables = {
        "PATH": tmp_path,
        "ASCEND_HOME_PATH": tmp_path,
        "JUMAR_CXX": "no-such-c++",
        "JUMAR_CHIP": "z9",
    }
    for name, value in variables.items():
        monkeypatch.setenv(name, str(value))
    assert cli.main(["doctor"]) == 1
    text = " ".join(capsys.readouterr().out.split())
    assert "problem settings chip (JUMAR_CHIP) cannot be 'z9' fix: use a2" in text
    assert f"ok CANN {tmp_path};" in text and f"ok npu-smi {tmp_path}/npu-smi" in text
    assert "warning GPU Some GPU, but torch does not see it fix:" in text
    assert "absent C++ compiler" in text
