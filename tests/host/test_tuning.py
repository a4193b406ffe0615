"""Profilers, autotune and carver."""

import runpy
import time
from pathlib import Path

import jumar
import pytest
import tilelang
import torch
from host_kernels import SYNCED, double, synced
from tilelang import carver
from tilelang.autotuner import AutoTuner, set_autotune_inputs
from tilelang.testing import torch_assert_close


def test_a_profiler_makes_up_inputs_and_compares():
    profiler = synced(double(), out_idx=-1).get_profiler()
    profiler.assert_allclose(lambda x: 2 * x)
    profiler.assert_consistent(2)
    with pytest.raises(AssertionError, match="elements differ"):
        profiler.assert_allclose(lambda x: 3 * x)
    assert synced(double(), out_idx=-1).get_profiler(tilelang.TensorSupplyType.One).run_once().sum() == 128


def test_assert_close_allows_a_share_of_mismatches():
    a, b = torch.zeros(100), torch.eye(100)[7]
    assert torch_assert_close(a, b, max_mismatched_ratio=0.01)
    with pytest.raises(AssertionError, match=r"at \(7,\)"):
        torch_assert_close(a, b)


def tuned(configs, **options):
    jitted = tilelang.jit(double, out_idx=-1, pass_configs=SYNCED)
    return tilelang.autotune(configs=configs, **{"ref_prog": lambda x: 2 * x, "rep": 1} | options)(jitted)


def test_autotune_drops_what_is_wrong_or_refused_and_reports_neither(capsys):
    build = tuned([{"tile": 64, "factor": 3.0}, {"tile": 2**20}, {"tile": 32}])
    with jumar.collect() as found:
        kernel = build(256)
    assert kernel.get_tuner_result()["config"] == {"tile": 32}
    assert found == []
    assert capsys.readouterr().err.count("autotune drops") == 2
    assert build(256) is kernel


def test_the_tuner_is_also_a_class():
    tuner = AutoTuner.from_kernel(lambda tile: double(4096, tile), [{"tile": 8}, {"tile": 512}])
    best = tuner.set_compile_args(out_idx=-1, pass_configs=SYNCED).set_profile_args(skip_check=True).run()
    assert best.config == {"tile": 512}
    assert best.kernel(torch.ones(4096).npu()).eq(2).all()


def test_an_eager_function_is_tuned_once_for_each_shape_and_then_run():
    eager = runpy.run_path(str(Path(__file__).parents[2] / "examples/05_gemm_relu.py"))["gemm_relu"]
    asked = []
    gemm_relu = tilelang.autotune(configs=lambda *call: asked.append(1) or [{"tile_k": 64}, {"tile_k": 128}])(
        eager
    )
    for value in (1, 2):
        a = torch.full((128, 128), value, dtype=torch.bfloat16).npu()
        assert gemm_relu(a, a).eq(128 * value**2).all()
    assert len(asked) == 1


def test_autotune_is_skipped_when_a_tuned_argument_is_given():
    assert tuned([{"tile": 32}])(256, 64).config is None


def test_autotune_takes_the_inputs_that_it_is_given():
    with set_autotune_inputs(torch.zeros(64).npu()):  # on zeros, any factor is right
        assert tuned([{"factor": 3.0}])(64).config == {"factor": 3.0}


def test_autotune_says_when_nothing_works():
    with pytest.raises(RuntimeError, match="none of the 1 configurations"):
        tuned([{"tile": 32}], ref_prog=lambda x: time.sleep(30), timeout=0.05)(64)
    with pytest.raises(ValueError, match="tyle"):
        tuned([{"tyle": 32}])(64)


def test_carvers_hints_divide_the_shape_and_fit_the_chip():
    arch = carver.Ascend()
    hints = carver.MatmulTemplate(M=4096, N=768, K=192).with_arch(arch).recommend_hints(topk=20)
    assert len(hints) == 20
    for hint in hints:
        (m, n), (k,) = hint.block, hint.rstep
        assert (4096 % m, 768 % n, 192 % k) == (0, 0, 0)
        assert 4 * m * n <= arch.l0c_cap
    assert hints[0].block[0] * hints[0].block[1] == 128 * 256
