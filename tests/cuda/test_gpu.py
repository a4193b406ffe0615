"""The CUDA engine against the CPU engine."""

import signal

import jumar
import pytest
import torch
from cuda_cases import CASES
from cuda_harness import compile_text, run
from cuda_kernels import MIXED, TWO_VECTORS, Case, module
from jumar.cuda import why_unavailable

pytestmark = pytest.mark.skipif(why_unavailable() is not None, reason=str(why_unavailable()))


def assert_engines_agree(case, capsys, same=()):
    program = compile_text(case.text)
    expected, printed = run(program, case, "cpu", same), capsys.readouterr().out
    for _ in range(2):
        actual = run(program, case, "cuda", same)
        for name, values in expected.items():
            scale = values.nan_to_num(0, 0, 0).abs().max().item()
            torch.testing.assert_close(
                actual[name],
                values,
                rtol=0,
                atol=case.tolerance * scale,
                equal_nan=True,
                msg=f"{name}: {{}}".format,
            )
        assert capsys.readouterr().out == printed


@pytest.mark.parametrize("name", CASES)
def test_engines_agree(name, capsys):
    assert_engines_agree(CASES[name], capsys)


def test_tensors_may_overlap(capsys):
    shifted = CASES["split simt"].text.replace("%C[%first]", "%C[%first + 2048]")
    assert_engines_agree(Case(shifted), capsys, same=("A", "C"))


def finding_of(text):
    with pytest.raises(jumar.KernelError) as raised:
        run(compile_text(text), Case(text), "cuda")
    (finding,) = raised.value.findings
    return finding, text.splitlines()[finding.locations[0].line - 1]


def test_a_deadlock_is_reported():
    body = """
        cube {
          set_cross_flag fix, 0, 2
        }
        vector {
          wait_cross_flag s, 0
          wait_cross_flag s, 1
          %A[0] = 1
        }"""
    finding, line = finding_of(module("A: f32[8]", body, 1000, MIXED))
    assert finding.kind == "deadlock" and "wait_cross_flag s, 1" in line


def test_an_assertion_stops_the_launch():
    finding, line = finding_of(
        module("A: f32[8]", 'assert block_id != 5, "not five"\nsync_all false', 8, TWO_VECTORS)
    )
    assert "not five" in finding.message and "block 5" in finding.cores and "assert" in line


def test_a_barrier_over_more_blocks_than_fit_is_refused():
    finding, line = finding_of(module("A: f32[8]", "sync_all false", 100000, TWO_VECTORS))
    assert "room for" in finding.message and "sync_all" in line


def test_an_endless_loop_can_be_interrupted():
    case = Case(module("A: i32[8]", "%A[0] = 1\nwhile %A[0] == 1 {\n%A[1] = 2\n}"))
    program = compile_text(case.text)
    jumar.cuda.CudaSource(program, jumar.cuda.Target()).cubin()
    torch.zeros(1, device="cuda")
    previous = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        signal.alarm(2)
        with pytest.raises(KeyboardInterrupt):
            run(program, case, "cuda")
    finally:
        signal.alarm(0)
        signal.signal(signal.SIGALRM, previous)
    assert torch.ones(1, device="cuda").item() == 1
