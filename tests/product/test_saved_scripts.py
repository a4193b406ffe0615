"""One script, saved and run in the ways that people do, from its first line to its result and its finding."""

import json
import os
import runpy
import subprocess
import sys

import jumar
import pytest

SCRIPT = '''\
"""把每一行乘以二。"""
import tilelang
import tilelang.language as T
import torch

def 工厂(宽度):
    @T.prim_func
    def 加倍(输入: T.Tensor((2, 宽度), "float32"),
             输出: T.Tensor((2, 宽度), "float32")):
        with T.Kernel(1, is_npu=True) as (块, 核), T.Scope("V"):
            缓冲 = T.alloc_ub((宽度,), "float32")  # 统一缓冲区
            T.copy(输入[核, :], 缓冲)
            T.tile.add(缓冲, 缓冲, \\
                       缓冲)
            T.barrier_all()
            T.copy(缓冲, 输出[核, :])
            if 核 == 0:
                T.printf("完成 %d\\n", 块)
    return 加倍

结果 = tilelang.compile(工厂(8), out_idx=-1)(torch.arange(16.0).reshape(2, 8).npu()).flatten().tolist()
'''
RESULT = [2.0 * number for number in range(16)]
RACE = [(13, "T.tile.add(缓冲, 缓冲, \\"), (12, "T.copy(输入[核, :], 缓冲)")]
ODD_PATH = "mes données (2)/核 'a' \"b\" %s\\n.py"


def assert_as_expected(result, findings, printed, shift=0):
    (race,) = findings
    assert result == RESULT
    assert [(place.line - shift, place.source) for place in race.locations] == RACE
    assert "`缓冲`" in race.message and race.kernel == "加倍"
    assert "完成 0\n" in printed


def save(folder, content):
    path = folder / ODD_PATH
    path.parent.mkdir()
    path.write_bytes(content)
    return path


@pytest.mark.parametrize(
    ("content", "shift"),
    [
        pytest.param(SCRIPT.encode(), 0, id="plain"),
        pytest.param(SCRIPT.replace("\n", "\r\n").encode(), 0, id="crlf"),
        pytest.param(SCRIPT.replace("\n", "\r").encode(), 0, id="cr"),
        pytest.param(SCRIPT.replace("    ", "\t").encode(), 0, id="tabs"),
        pytest.param(SCRIPT.replace("\n", "\r\n").rstrip().encode("utf-8-sig"), 0, id="notepad"),
        pytest.param(SCRIPT.replace("\n\n", "\n\f\n").replace("统一", "\u2028").encode(), 0, id="odd breaks"),
        pytest.param(f"# -*- coding: gbk -*-\n{SCRIPT}".encode("gbk"), 1, id="gbk"),
    ],
)
def test_however_it_is_saved(tmp_path, capsys, content, shift):
    path = save(tmp_path, content)
    with jumar.collect() as findings:
        result = runpy.run_path(str(path))["结果"]
    assert_as_expected(result, findings, capsys.readouterr().out, shift)
    assert findings[0].locations[0].file == str(path)


@pytest.mark.parametrize(
    ("head", "tail"),
    [
        ("class 算子:\n", "结果 = 算子.结果"),
        ("def 外():\n", "    return 结果\n结果 = 外()"),
        ("if True:\n", ""),
    ],
    ids=["class", "nested function", "branch"],
)
def test_wherever_it_is_defined(tmp_path, capsys, head, tail):
    imports, _, rest = SCRIPT.partition("\n\n")
    body = "".join(f"    {line}\n" for line in rest.splitlines())
    with jumar.collect() as findings:
        result = runpy.run_path(str(save(tmp_path, f"{imports}\n{head}{body}{tail}".encode())))["结果"]
    assert_as_expected(result, findings, capsys.readouterr().out)


def test_under_the_command_in_a_c_locale(tmp_path):
    path = save(tmp_path, f"{SCRIPT}print(结果)".replace("\n", "\r\n").encode("utf-8-sig"))
    ascii_only = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    command = [sys.executable, "-m", "jumar", "check", "--json", "r.json", ODD_PATH]
    done = subprocess.run(command, cwd=tmp_path, env=ascii_only, capture_output=True, timeout=120)
    assert (done.returncode, json.loads(done.stdout.splitlines()[-1])) == (3, RESULT)
    assert rb"T.copy(\u8f93\u5165[\u6838, :], \u7f13\u51b2)" in done.stderr
    (race,) = json.loads((tmp_path / "r.json").read_bytes())["findings"]
    assert [(os.fsencode(at["file"]), at["line"]) for at in race["locations"]] == [
        (bytes(path), 13),
        (bytes(path), 12),
    ]


@pytest.fixture
def notebook(tmp_path, monkeypatch):
    interactive = pytest.importorskip("IPython.core.interactiveshell").InteractiveShell
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    monkeypatch.setitem(sys.modules, "__main__", sys.modules["__main__"])  # the shell replaces it
    shell = interactive(
        config=pytest.importorskip("traitlets.config").Config(HistoryManager={"enabled": False})
    )
    yield lambda cell: (shell.run_cell(cell, store_history=True).raise_error(), shell.user_ns)[1]
    shell.restore_sys_module_state()


def test_in_the_cells_of_a_notebook(notebook, capsys):
    definitions, _, call = SCRIPT.rpartition("\n\n")
    notebook(definitions.replace("T.tile.add", "T.tile.mul"))  # a first draft, which is then edited
    notebook(f"%pwd\n{definitions}")
    with jumar.collect() as findings:
        result = notebook(call)["结果"]
    assert_as_expected(result, findings, capsys.readouterr().out, shift=1)


def test_source_that_is_gone_or_never_was(tmp_path):
    definitions = SCRIPT.rpartition("\n\n")[0]
    path = save(tmp_path, definitions.encode())
    from_file, from_text = runpy.run_path(str(path)), {}
    path.unlink()
    exec(definitions, from_text)
    for scope in (from_file, from_text):
        with pytest.raises(
            RuntimeError, match=r"source of `加倍` cannot be read(.|\n)*in a file or a notebook"
        ):
            scope["工厂"](8)
