"""Timing, profilers, autotune and carver."""

import time

import jumar
import pytest
import tilelang
import torch
from host_kernels import SYNCED, double, synced
from tilelang import carver
from tilelang.autotuner import set_autotune_inputs
from tilelang.profiler import do_bench
from tilelang.testing import torch_assert_close


def test_do_bench_gives_milliseconds_and_repeats_little():
    calls = []
    assert do_bench(lambda: calls.append(time.sleep(0.002)), _n_warmup=30, _n_repeat=1000) >= 2
    assert 2 <= len(calls) <= 11


def test_do_bench_has_upstreams_forms_of_result():
    low, high = do_bench(lambda: None, quantiles=[0.2, 0.8])
    assert low <= high
    profile = do_bench(lambda: time.sleep(0.001), backend="msprof_detail", rep=0)
    assert profile.dur_us >= 1000
    assert profile.gbps(profile.dur_ns) == 1
    with pytest.raises(ValueError, match="no backend"):
        do_bench(lambda: None, backend="sundial")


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


def test_autotune_keeps_the_fastest(monkeypatch):
    times = iter([3.0, 1.0, 2.0, 9.0])
    monkeypatch.setattr("jumar.host.profiler.do_bench", lambda *args: next(times))
    kernel = tuned(lambda args, keywords: [{"tile": args[0] // n} for n in (1, 2, 4)])(256)
    assert kernel.get_tuner_result() == {"latency": 1.0, "config": {"tile": 128}, "ref_latency": 9.0}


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
