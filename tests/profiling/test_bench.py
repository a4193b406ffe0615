"""do_bench, events and the estimates for torch's operators, which all read one clock."""

import dataclasses
import gc
import threading
import time

import jumar
import pytest
import tilelang
import torch
import torch_npu
from host_kernels import double, synced
from jumar.host.bench import KernelProfile
from jumar.native.profile import roofline_us
from jumar.profiling import clock
from tilelang.profiler import do_bench

N = 1 << 16


@pytest.fixture(scope="module")
def call():
    gc.collect()  # the events of earlier tests keep the clock running while they live
    kernel, x = synced(double(N, 1024), out_idx=-1), torch.ones(N).npu()
    return lambda: kernel(x)


def operators(function):
    with clock.tasks() as tasks:
        function()
    return [(task.name, task.dur_us) for task in tasks]


def roofline(dtype, cube=0, vector=0, nbytes=0):
    return roofline_us(torch.npu.get_device_name(), dtype, cube, vector, nbytes)


def test_every_back_end_gives_the_same_modelled_time_from_two_calls(call):
    calls = []
    ms = do_bench(lambda: calls.append((call(), time.sleep(0.02))), _n_warmup=30, _n_repeat=100)
    assert len(calls) == 2
    assert calls[1][0].eq(2).all()
    assert 0 < ms < 1
    assert do_bench(call, backend="msprof") == do_bench(call, return_mode="max") == ms
    assert do_bench(call, backend="msprof_detail").dur_us == pytest.approx(ms * 1e3)
    assert do_bench(call, quantiles=[0.2, 0.8]) == [ms, ms]
    assert do_bench(call, quantiles=[0.5]) == ms
    assert do_bench(call, backend="msprof_detail", early_stop_baseline=ms / 2) == ms
    assert do_bench(call, backend="wall") < ms  # nothing flushes L2
    assert not clock.listeners


def test_a_profile_has_the_pipes_that_worked_and_sums_over_launches(call):
    once, twice = (do_bench(f, backend="msprof_detail") for f in (call, lambda: (call(), call())))
    assert all(0 < share < 1 for share in (once.aiv_vec, once.aiv_mte2, once.aiv_mte3))
    assert once.aic_mad == once.aic_total_cycles == 0
    assert (twice.dur_ns, twice.aiv_total_cycles) == (2 * once.dur_ns, 2 * once.aiv_total_cycles)
    assert twice.aiv_mte2 == pytest.approx(once.aiv_mte2)


def test_profiles_add_with_shares_weighted_by_cycles():
    total = KernelProfile(1000, 300, aic_mad=1.0) + KernelProfile(3000, 100, aic_mad=0.2)
    assert repr(total) == "KernelProfile(4.0us, mad=80.0%, aic_cycles=400, aiv_cycles=0)"
    assert (total.tflops(8e6), total.gbps(8000)) == (2, 2)


@pytest.mark.parametrize("options", [{"backend": "cupti"}, {"return_mode": "mode"}, {"quantiles": [50]}])
def test_a_wrong_option_is_refused_before_any_call(options):
    with pytest.raises(ValueError, match="fix"):
        do_bench(pytest.fail, **options)


def test_a_function_that_leaves_the_npu_idle_is_not_taken_for_a_fast_one():
    with pytest.raises(RuntimeError, match="no kernel ran"):
        do_bench(lambda: None, backend="msprof")
    with pytest.warns(UserWarning, match="ran nothing"):
        assert do_bench(lambda: time.sleep(0.002)) >= 2


def test_another_threads_work_is_not_counted(call):
    def with_a_neighbour():
        neighbour = threading.Thread(target=call)
        neighbour.start()
        neighbour.join()
        call()

    assert do_bench(with_a_neighbour) == do_bench(call)


def test_each_engine_says_once_whose_time_it_gives(call, capsys):
    clock._say_once.cache_clear()
    do_bench(call), do_bench(call)
    assert capsys.readouterr().err.count("modelled") == 1
    with jumar.override(engine="cuda"):
        profile = do_bench(lambda: time.sleep(0.002), backend="msprof_detail", rep=0)
    assert profile.dur_us >= 2000
    assert not any(dataclasses.astuple(profile)[1:])
    assert "no clock" in capsys.readouterr().err


def test_events_read_the_same_clock_and_stop_it_when_they_are_gone(call):
    start, end = (torch.npu.Event(enable_timing=True) for _ in range(2))
    start.record()
    call(), time.sleep(0.01), call()
    end.record()
    assert start.elapsed_time(end) == pytest.approx(2 * do_bench(call))
    del start, end
    gc.collect()
    assert not clock.listeners


def test_a_graphs_replay_takes_as_long_as_what_it_recorded(call):
    def work():
        return torch_npu.npu_rms_norm(call().half(), gamma)[0] + torch.ones(N, dtype=torch.half, device="npu")

    gamma, graph = torch.ones(N).half().npu(), torch.npu.NPUGraph()
    with torch.npu.graph(graph):
        assert operators(work) == []
    assert [us for _, us in operators(graph.replay)] == [us for _, us in operators(work)]


def test_an_operator_pays_for_what_it_reads_and_writes():
    x, rows = torch.ones(1024, 256).npu(), torch.zeros(4, dtype=torch.int32).npu()
    size = x.numel()
    assert operators(lambda: x + x) == [("add", roofline("float32", 0, size, 12 * size))]
    assert operators(lambda: x + x[0].expand_as(x))[0][1] == roofline("float32", 0, size, 8 * size + 1024)
    assert operators(lambda: x.fill_(1)) == [("fill_", roofline("float32", 0, size, 4 * size))]
    assert operators(x.half) == [("copy_", roofline("float32", 0, size, 6 * size))]
    assert operators(lambda: x.index_select(0, rows))[0][1] == roofline("float32", 0, 1024, 8192 + 16)
    assert operators(lambda: (x.view(-1), x.T, torch.empty_like(x), x.cpu().npu())) == []


def test_products_pay_for_their_flops():
    a, q = torch.zeros(1024, 1024).half().npu(), torch.zeros(1, 1, 1024, 64).half().npu()
    assert operators(lambda: a @ a) == [("mm", roofline("float16", 2 * 1024**3, 0, 6 * 1024**2))]
    attention = roofline("float16", 4 * 1024**2 * 64, 0, 8 * q.numel())
    assert operators(lambda: torch.nn.functional.scaled_dot_product_attention(q, q, q))[0][1] == attention
    image, weight = torch.zeros(1, 64, 18, 18).npu(), torch.zeros(256, 64, 3, 3).npu()
    nbytes = 4 * (image.numel() + weight.numel() + 256**2)
    assert operators(lambda: torch.conv2d(image, weight))[0][1] == roofline(
        "float32", 1152 * 256**2, 0, nbytes
    )


def test_a_fused_operator_is_one_pass_over_memory():
    x = torch.ones(64, 1024).half().npu()
    expected = roofline("float16", 0, x.numel(), 3 * x.numel())
    assert operators(lambda: torch_npu.npu_swiglu(x)) == [("npu_swiglu", expected)]


def test_autotune_keeps_the_configuration_that_do_bench_finds_fastest():
    jitted = tilelang.jit(double, out_idx=-1, pass_configs={"tl.ascend_auto_sync": True})
    times = {tile: jitted(N, tile).get_profiler().do_bench() for tile in (32, 4096, 128)}
    tuned = tilelang.autotune(configs=[{"tile": tile} for tile in times], ref_prog=lambda x: 2 * x)(jitted)
    found = tuned(N).get_tuner_result()
    assert found["config"] == {"tile": 4096}
    assert found["latency"] == pytest.approx(min(times.values()))
    assert found["ref_latency"] * 1e3 == pytest.approx(roofline("float32", 0, N, 8 * N))
