"""What needs no GPU: the emitted source, NVRTC and the disk cache."""

import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import jumar
import pytest
import torch
from cuda_cases import CASES
from cuda_harness import compile_text, kernel_text
from cuda_kernels import copy, module
from jumar.cuda import CudaSource, Target, compiler

nvrtc = pytest.importorskip("cuda.bindings.nvrtc")

ELF = b"\x7fELF"
ROOT = Path(__file__).parents[2]
TINY = 'extern "C" __global__ void nothing() {}'


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("JUMAR_CACHE_DIR", str(tmp_path))
    return tmp_path / "cuda"


@pytest.mark.parametrize("name", CASES)
def test_a_kernel_is_mapped_as_expected(name):
    case = CASES[name]
    text = kernel_text(CudaSource(compile_text(case.text), Target()))
    assert [mark for mark in case.shows if mark not in text] == []
    assert [mark for mark in case.lacks if mark in text] == []


def test_the_cases_use_every_operation():
    rows = re.findall(r'JM_OP\(\w+, "(\w+)", \w+, (\w+)', (ROOT / "src/ir/ops.def").read_text())
    used = set()
    for case in CASES.values():
        used.update(re.findall(r"\w+", case.text + compile_text(case.text).machine_ir))
    assert len(rows) > 100
    assert [name for name, form in rows if form != "SURFACE" and name not in used] == []


def translate(source):
    """As far as PTX, and without the optimiser where NVRTC can leave it out. It raises on an error."""
    is_recent = tuple(nvrtc.nvrtcVersion()[1:]) >= (12, 9)
    architecture = source.target.architecture.replace("sm_", "compute_")
    compiler.cubin_of(source.text, architecture, *["--Ofast-compile=max"] * is_recent)


def test_every_kernel_compiles():
    sources = {name: CudaSource(compile_text(case.text), Target()) for name, case in CASES.items()}
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        outcomes = {name: pool.submit(translate, source) for name, source in sources.items()}
    assert {name: str(done.exception()) for name, done in outcomes.items() if done.exception()} == {}


@pytest.mark.parametrize("name", ["gemm with a long sum", "gemm int8", "gemm f8e4m3"])
def test_the_tensor_cores_instructions_assemble(name):
    assert CudaSource(compile_text(CASES[name].text), Target()).cubin().startswith(ELF)


def test_an_older_gpu_gets_none_of_hoppers_instructions():
    source = CudaSource(compile_text(CASES["gemm transposed"].text), Target(80, 99 << 10))
    assert "WarpUnit" in kernel_text(source)
    assert source.cubin().startswith(ELF)


@pytest.mark.parametrize("name", ["gemm", "split simt"])
def test_nothing_is_reordered_for_tensors_that_overlap(name):
    text = kernel_text(CudaSource(compile_text(CASES[name].text), Target(), may_alias=True))
    assert "await_all_but" not in text and "at += header.parts" not in text


def test_a_users_text_never_becomes_code():
    body = """
        buffer %数据: f32[8] ub
        let %return: i32 = block_id
        fill %数据, %return
        printf "*/ #error %d\\n", %return
        """
    text = module("int: f32[8]", body + copy("int", "数据")).replace('"case"', '"\\"; #error"')
    source = CudaSource(compile_text(text), Target())
    assert source.text.isascii() and "#error" not in source.text
    assert source.cubin().startswith(ELF)


def test_what_cannot_be_mapped_is_refused_at_its_line():
    text = module("A: f32[8]", "%A[0] = 1")
    with pytest.raises(jumar.KernelError) as raised:
        CudaSource(compile_text(text), Target(75))
    (finding,) = raised.value.findings
    assert "capability" in finding.message and "--engine cpu" in finding.fix
    assert "kernel" in text.splitlines()[finding.locations[0].line - 1]


def test_the_cache_spares_a_second_compilation(monkeypatch):
    first = compiler.cubin_of(TINY, "sm_90a")
    assert compiler.cubin_of(TINY, "sm_80") != first
    monkeypatch.setattr(compiler, "_compile", None)
    assert compiler.cubin_of(TINY, "sm_90a") == first


@pytest.mark.parametrize(
    "damage", [lambda entry: b"", lambda entry: entry[:-9], lambda entry: entry[:-1] + b"?"]
)
def test_a_damaged_entry_is_rebuilt(cache, damage):
    cubin = compiler.cubin_of(TINY, "sm_90a")
    (path,) = cache.iterdir()
    whole = path.read_bytes()
    path.write_bytes(damage(whole))
    assert compiler.cubin_of(TINY, "sm_90a") == cubin
    assert path.read_bytes() == whole


def test_a_cache_that_cannot_be_written_only_costs_time(cache):
    cache.write_text("a file where the folder should be")
    assert compiler.cubin_of(TINY, "sm_90a").startswith(ELF)


def test_processes_share_the_cache(cache):
    script = f"""from jumar.cuda import compiler
for i in range(4):
    assert compiler.cubin_of({TINY!r} + " " * i, "sm_90a").startswith({ELF!r})"""
    processes = [subprocess.Popen([sys.executable, "-c", script]) for _ in range(3)]
    assert [process.wait() for process in processes] == [0, 0, 0]
    assert len(list(cache.iterdir())) == 4


@pytest.mark.skipif(torch.cuda.is_available(), reason="there is a GPU")
def test_without_a_gpu_the_engine_says_so_in_one_line():
    reason = jumar.cuda.why_unavailable()
    assert "GPU" in reason and "--engine cpu" in reason and "\n" not in reason
