"""`jumar cc`, the loader and its cache."""

import os
import shlex
import struct
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import jumar
import pytest
import torch
from jumar import ascendc, cli, report
from jumar.ascendc import toolchain, translate
from jumar.errors import JumarError

PROGRAM = Path(__file__).with_name("program.asc")
SOURCE = """
#include "kernel_operator.h"
#include "start.h"
struct Tiling { int32_t step; };
#define DEFINE(name) __global__ __aicore__ void name##_up(int32_t *out, GM_ADDR tiling, uint8_t times)
DEFINE(count) {
    REGISTER_TILING_DEFAULT(Tiling);
    GET_TILING_DATA(data, tiling);
    *out = START + times * data.step;
}
template <class T> __global__ __aicore__ void halve(T *out, T value) { *out = value / T(2); }
"""


@pytest.fixture
def compilations(monkeypatch):
    """The names of the sources that the compiler has been run for."""
    names, run = [], toolchain.run
    monkeypatch.setattr(toolchain, "run", lambda name, arguments: names.append(name) or run(name, arguments))
    return names


@pytest.fixture
def source(tmp_path, monkeypatch):
    monkeypatch.setenv("JUMAR_CACHE_DIR", str(tmp_path / "cache"))
    folder = tmp_path / "a földer"
    folder.mkdir()
    (folder / "start.h").write_text("#define START 100\n")
    (folder / "counting.cpp").write_text(SOURCE)
    return folder / "counting.cpp"


def counted(path):
    out = torch.zeros(1).int()
    ascendc.load(path)(out, struct.pack("i", 5), 3)
    return out.item()


# ---- The cache ----


def test_a_second_load_compiles_nothing_until_a_header_changes(source, compilations):
    assert counted(source) == 115
    compilations.clear()
    assert (counted(source), compilations) == (115, [])
    source.with_name("start.h").write_text("#define START 200\n")
    assert counted(source) == 215


def test_concurrent_builds_agree_and_damaged_entries_are_rebuilt(source, tmp_path, compilations):
    with ThreadPoolExecutor() as pool:
        assert list(pool.map(counted, [source] * 2)) == [115, 115]
    for pattern in ("*.so", "*.json"):
        for path in (tmp_path / "cache/ascendc").glob(pattern):
            half = path.read_bytes()[: path.stat().st_size // 2]
            path.unlink()  # the whole one is still mapped
            path.write_bytes(half)
        compilations.clear()
        assert counted(source) == 115
        assert compilations
    compilations.clear()
    assert (counted(source), compilations) == (115, [])


def test_text_loads_even_where_the_cache_cannot_be_written(source, monkeypatch):
    monkeypatch.setenv("JUMAR_CACHE_DIR", str(source / "under a file"))
    kernel, out = ascendc.load(SOURCE, "halve<half>", include=[source.parent]), torch.zeros(1).half().npu()
    kernel(out, 5)
    assert out.item() == 2.5
    assert report.run.kernels[-1] == report.KernelRow("halve<half>", "ascendc", "a2", 1)


# ---- The loader ----


def test_wrong_arguments_are_refused_by_name(source):
    kernel, out = ascendc.load(source), torch.zeros(2, 2).int()
    for values, words in [
        ((out,), "takes 3 arguments, not 1"),
        ((out.T, b"1234", 1), "`out` is not contiguous"),
        ((out.float(), b"1234", 1), "`out` points to int32, not float32"),
        ((out, "text", 1), "`tiling` cannot take a str"),
        ((out, b"1234", 256), "`times` is a uint8, which cannot hold 256"),
        ((out, b"1234", 0.5), "`times` is a scalar of uint8"),
    ]:
        with pytest.raises(JumarError, match=words):
            kernel(*values)
    with pytest.raises(JumarError, match="cannot run on 0 blocks"):
        kernel[0](out, b"1234", 1)
    with pytest.raises(JumarError, match=r"(?s)no kernel `other`.*count_up, halve<\.\.\.>"):
        ascendc.load(source, "other")
    with pytest.raises(JumarError, match="there is no file"):
        ascendc.load(source.with_name("absent.cpp"))


def test_parameters_without_names_or_with_defaults():
    _, [kernel], _ = translate._rewrite('# 1 "k"\n__jumar_global__ void k(int *a, float *, int n = N) {}', [])
    assert kernel.params == ("a", "", "n")


def test_code_for_one_kind_of_core_is_compiled_for_each_and_findings_name_this_file():
    text = """#include "kernel_operator.h"
    __global__ __mix__(1, 1) void both(int32_t *out) {
    #ifdef __DAV_C220_CUBE__
        out[0] = 1;
    #else
        if constexpr ASCEND_IS_AIV
            out[1] = 2;
        AscendC::SetFlag<AscendC::HardEvent::V_S>(0);
        AscendC::SetFlag<AscendC::HardEvent::V_S>(1); // jumar: ignore[unmatched-flag]
    #endif
    }"""
    out = torch.zeros(2).int()
    (found,) = jumar.check(ascendc.load(text), out)
    assert out.tolist() == [1, 2]
    assert (found.locations[0].file, found.locations[0].source[-4:]) == (__file__, "(0);")


def test_a_call_that_is_not_built_shows_the_compilers_message(tmp_path):
    path = tmp_path / "wrong.cpp"
    path.write_text('#include "kernel_operator.h"\n__global__ void k() {\n  AscendC::Matmul(); }\n')
    with pytest.raises(ascendc.CompileError, match=r"wrong\.cpp:3:.*Matmul"):
        ascendc.load(path)


def test_a_missing_compiler_is_named_in_one_line(monkeypatch, capsys):
    monkeypatch.setenv("JUMAR_CXX", "no-such-compiler")
    with pytest.raises(JumarError, match=r"^[^\n]*'no-such-compiler'[^\n]*\Z"):
        ascendc.load(PROGRAM)
    assert cli.main(["cc", str(PROGRAM)]) == cli.USAGE_ERROR
    assert capsys.readouterr().err.count("\n") == 1


# ---- jumar cc ----


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    path = tmp_path_factory.mktemp("cc") / "program"
    assert (
        cli.main(["cc", "-c", "-O0", "-Wall", "-Wextra", "-Werror", "-MD", str(PROGRAM), "-o", f"{path}.o"])
        == 0
    )
    assert cli.main(["cc", f"{path}.o", "-o", str(path)]) == 0
    assert path.with_suffix(".d").read_text().startswith(f"{path}.o:")

    def run(*words, **variables):
        return subprocess.run([path, *words], env={**os.environ, **variables}, capture_output=True, text=True)

    return run


def test_a_program_launches_in_every_way(program):
    done = program()
    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout == "9 8 17, status 0, 48 cores, not <<<a>>>(launch)\n"


def test_a_program_shows_a_race_once_and_fails(program):
    done = program("racy")
    assert (done.returncode, done.stdout[:9], done.stderr.count("error[race]")) == (3, "-7 -8 -15", 1)
    assert (
        "program.asc:23   Muls(tile, tile, tiling.factor, tiling.count);   V updates tile[0:8]" in done.stderr
    )


def test_a_program_follows_the_settings(program):
    done = program(
        "racy",
        JUMAR_CHECK="0",
        JUMAR_SCHEDULE="lazy",
        JUMAR_POISON="1",
        JUMAR_CHIP="910b4",
        JUMAR_PROFILE="1",
    )
    assert (done.returncode, done.stdout[:2] == "-7", "40 cores" in done.stdout) == (0, False, True)
    assert "us on Ascend910B4 (modelled)" in done.stderr
    done = program(JUMAR_SCHEDULE="random")
    assert (done.returncode, done.stderr.count("\n"), "JUMAR_SCHEDULE" in done.stderr) == (2, 1, True)


def test_host_memory_is_out_of_a_kernels_reach(program):
    done = program("stray")
    assert (done.returncode, "status 607015" in done.stdout) == (3, True)
    assert "points outside every allocation" in done.stderr
    assert "does not lie in one allocation" in done.stderr


def test_the_printed_flags_serve_a_build_of_ones_own(tmp_path, capsys):
    (tmp_path / "twin.cpp").write_text(
        '#include "tikicpulib.h"\n'
        "__global__ __aicore__ void k(int *out) { out[AscendC::GetBlockIdx()] = 7; }\n"
        "int main() { int *out = (int *)AscendC::GmAlloc(32); AscendC::SetKernelMode(KernelMode::MIX_MODE);\n"
        "    ICPU_RUN_KF(k, 1, out); return out[1] * jumar::ac::packed(1.5f).integer; }\n"
    )
    assert cli.main(["cc", "--cflags", "--libs"]) == 0
    subprocess.run(
        [*toolchain.compiler(), "twin.cpp", *shlex.split(capsys.readouterr().out)], cwd=tmp_path, check=True
    )
    assert subprocess.run(tmp_path / "a.out").returncode == 7


def test_common_idioms_compile():
    options = ["-std=c++17", "-Wall", "-Wextra", "-Wshadow", "-Werror", "-fsyntax-only"]
    assert cli.main(["cc", *options, str(PROGRAM.with_name("idioms.cpp"))]) == 0
