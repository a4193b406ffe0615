"""`jumar export`, and the project that it writes."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from jumar import cli

SCRIPT = """
import tilelang, tilelang.language as T, torch

n = T.symbolic("n")

@tilelang.jit(out_idx=[3], pass_configs={tilelang.PassConfigKey.TL_ASCEND_AUTO_SYNC: True})
def build(dtype):
    @T.prim_func
    def axpy(X: T.Tensor((n, 50), dtype), Y: T.Tensor((n, 50), dtype), a: T.float32,
             Z: T.Tensor((n, 50), dtype)):
        with T.Kernel(T.ceildiv(n, 2), is_npu=True) as (block, half):
            x, y = T.alloc_ub((64,), dtype), T.alloc_ub((64,), dtype)
            with T.Scope("V"):
                if 2 * block + half < n:
                    T.copy(X[2 * block + half, 0], x)
                    T.copy(Y[2 * block + half, 0], y)
                    T.tile.axpy(y, x, a)
                    T.copy(y, Z[2 * block + half, 0])
    return axpy

both = torch.randn(8, 50).half().npu()
for _ in range(2):
    build("float16")(both[:7], both[1:], 1.5)
build("float64")(both.cpu().double().npu(), both.cpu().double().npu(), 1.5)
print("the script ran on")
"""
JUMAR = Path(sys.executable).with_name("jumar")


def run(*command, cwd=None):
    return subprocess.run(command, cwd=cwd, capture_output=True, text=True)


def test_the_project_builds_passes_and_notices_a_wrong_result(tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    folder = tmp_path / "my é projects"
    (folder / "axpy").mkdir(parents=True)
    (folder / "axpy/notes.txt").write_text("mine")
    done = run(JUMAR, "export", "script.py", folder, cwd=tmp_path)
    assert done.returncode == 1 and "the script ran on" in done.stdout
    assert "`axpy` was not exported" in done.stderr and "float64" in done.stderr
    assert sorted(path.name for path in folder.iterdir()) == ["axpy", "axpy_2"]
    assert (folder / "axpy/notes.txt").read_text() == "mine"

    project = folder / "axpy_2"
    assert "not been run on a chip" in (project / "README.md").read_text()
    cmake = shutil.which("cmake", path=JUMAR.parent) or "cmake"
    for words in (["-B", "build", "-DWITH_JUMAR=ON", f"-DJUMAR={JUMAR}"], ["--build", "build"]):
        done = run(cmake, *words, cwd=project)
        assert done.returncode == 0, done.stdout + done.stderr
    done = run(project / "build/demo", cwd=project)
    assert (done.returncode, done.stdout, done.stderr) == (0, "Z.expected.bin: the same bits\npassed\n", "")

    expected = project / "data/Z.expected.bin"
    expected.write_bytes(expected.read_bytes()[:-2] + b"\x00\x70")
    done = run(project / "build/demo", cwd=project)
    assert done.returncode == 1 and "DIFFERENT" in done.stdout


@pytest.mark.parametrize(
    ("words", "complaint"),
    [(["script.py"], "name a script and a folder"), (["script.py", f"{__file__}/folder"], "cannot write in")],
)
def test_bad_usage_is_one_line(words, complaint, capsys):
    assert cli.main(["export", *words]) == cli.USAGE_ERROR
    message = capsys.readouterr().err
    assert complaint in message and message.count("\n") == 1
