"""The wheel and the source distribution, and an environment before and after them."""

import subprocess
import sys
import tarfile
import venv
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
LOOK = """
import importlib.util, sys
assert not any(name.startswith("jumar") for name in sys.modules), "starting Python must not import Jumar"
from jumar import native, shadow
origin = importlib.util.find_spec("tilelang").origin
print(native.find_chip("a2").cube_cores, origin, shadow.find_hidden("tilelang"))
"""


def run(*command, cwd):
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def files(folder, pattern="*"):
    return {path.relative_to(folder) for path in folder.rglob(pattern) if path.is_file()}


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    pytest.importorskip("scikit_build_core")
    if not (ROOT / "build/python/CMakeCache.txt").exists():
        pytest.skip("there is no build by `make setup` to reuse")
    folder = tmp_path_factory.mktemp("dist")
    code = "import sys, scikit_build_core.build as b; b.build_sdist(sys.argv[1]); b.build_wheel(sys.argv[1])"
    run(sys.executable, "-c", code, folder, cwd=ROOT)
    return folder


def test_the_source_distribution_has_all_that_the_build_reads(built):
    with tarfile.open(*built.glob("*.tar.gz")) as archive:
        names = {Path(*Path(name).parts[1:]) for name in archive.getnames()}
    wanted = {
        folder / name for folder in ("cmake", "include", "runtime", "src") for name in files(ROOT / folder)
    }
    assert wanted | {Path("CMakeLists.txt")} <= names
    assert not {".venv", "build"} & {name.parts[0] for name in names}


def test_the_wheel_has_every_module_and_header_and_keeps_to_its_folder(built):
    with zipfile.ZipFile(*built.glob("*.whl")) as archive:
        names = set(map(Path, archive.namelist()))
    assert files(ROOT / "python", "*.py") <= names
    assert {
        "jumar/include" / name for name in files(ROOT / "runtime/ascendc") | files(ROOT / "include")
    } <= names
    assert {name.parts[0] for name in names if ".dist-info" not in name.parts[0]} == {
        "jumar",
        "zz_jumar_compat.pth",
    }


def test_installing_and_uninstalling(built, tmp_path):
    home = tmp_path / "new é"
    venv.create(home, symlinks=True)
    before, python = set(home.rglob("*")), home / "bin/python"
    pip = sys.executable, "-m", "pip", "--python", python, "--disable-pip-version-check"
    run(*pip, "install", "--no-deps", "--no-index", "--no-compile", *built.glob("*.whl"), cwd=tmp_path)
    (packages,) = home.glob("lib/*/site-packages")
    assert (
        run(python, "-B", "-c", LOOK, cwd=tmp_path)
        == f"24 {packages}/jumar/compat/tilelang/__init__.py None\n"
    )

    (packages / "tilelang.py").write_text("print('the real one')")
    assert run(python, "-B", "-c", "import tilelang", cwd=tmp_path) == "the real one\n"
    (packages / "tilelang.py").unlink()

    run(*pip, "uninstall", "--yes", "jumar", cwd=tmp_path)
    assert set(home.rglob("*")) <= before
