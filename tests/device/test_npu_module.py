"""torch.npu: properties, random numbers, streams, events and graphs."""

import time
from types import SimpleNamespace

import pytest
import torch
from jumar import device, native
from jumar.device import properties
from torch.nn import functional
from torch.testing import assert_close


def test_one_card():
    device.register()
    assert (torch.npu.is_available(), torch.npu.device_count()) == (True, 1)
    with pytest.warns(UserWarning, match="npu:3 means npu:0"):
        torch.npu.set_device(3)
    with pytest.warns(UserWarning, match="npu:2 means npu:0"):
        assert torch.ones(1, device="npu:2").device.index == torch.npu.current_device() == 0
    with pytest.raises(ValueError, match="npu device"):
        torch.npu.set_device("cpu")
    with pytest.raises(AttributeError, match="not built"):
        torch.npu.no_such_call()


def test_properties_follow_the_provider(monkeypatch):
    monkeypatch.setattr(properties._provider, "chip", lambda: native.find_chip("a2"))
    assert torch.npu.get_device_properties("npu").cube_core_num == 24
    chip = SimpleNamespace(name="X", cube_cores=2, vector_cores=4, memory_bytes=9, l2_bytes=3)
    device.set_chip_provider(lambda: chip)
    seen = torch.npu.get_device_properties(0)
    assert (seen.vector_core_num, seen.total_memory, seen.L2_cache_size) == (4, 9, 3)
    assert torch.npu.get_device_name() == "X"


def draws():
    ones = torch.ones(64, device="npu")
    numbers = torch.randn(64, device="npu"), torch.randint(99, (64,), device="npu"), torch.poisson(ones)
    return torch.stack([*numbers, torch.randperm(64, device="npu"), functional.dropout(ones)])


def test_seeding_is_apart_from_the_cpu():
    torch.manual_seed(1)
    first, host = draws(), torch.randn(64)
    torch.manual_seed(1)
    assert torch.equal(torch.randn(64), host)
    assert torch.equal(draws(), first)
    assert not torch.equal(first[0].cpu(), host)
    state = torch.npu.get_rng_state()
    second = draws()
    assert (second != first).any(1).all()
    torch.npu.set_rng_state(state)
    assert torch.equal(draws(), second)


def test_generators():
    generator = torch.Generator(device="npu").manual_seed(7)
    assert (generator.device.type, generator.initial_seed()) == ("npu", 7)
    torch.npu.manual_seed_all(7)
    assert torch.equal(torch.rand(9, device="npu", generator=generator), torch.rand(9, device="npu"))
    assert all(isinstance(g, torch.Generator) for g in (generator, torch.default_generator))
    assert type(torch.Generator()) is type(torch.default_generator)


def test_events_time_the_devices_work_and_not_the_hosts():
    start, end = torch.npu.Event(enable_timing=True), torch.npu.Event(enable_timing=True)
    start.record()
    with pytest.raises(RuntimeError, match="recorded"):
        start.elapsed_time(end)
    time.sleep(0.01)
    torch.ones(64, device="npu")
    torch.npu.current_stream().record_event(end).synchronize()
    assert 0 < start.elapsed_time(end) < 1
    with pytest.raises(RuntimeError, match="enable_timing"):
        start.elapsed_time(torch.npu.Event())


def test_streams_nest():
    side = torch.npu.Stream()
    side.wait_stream(torch.npu.current_stream())
    with torch.npu.stream(side), torch.npu.stream(None):
        assert torch.npu.current_stream() is side
    assert torch.npu.current_stream() is torch.npu.default_stream()
    torch.accelerator.synchronize()
    assert side.query()


def model(x):
    y = functional.layer_norm(x @ x.t(), (4,)).relu().half()
    y[0] += torch.arange(4, device=x.device)
    heads = y[None, None]
    attended = functional.scaled_dot_product_attention(heads, heads, heads)
    return [attended, torch.cat([y, y.abs()]).sum(0), y[y.argmax(1)], torch.where(y > 1, y, 0), *y.max(1)]


def test_replay_sees_new_inputs():
    x = torch.zeros(4, 8, device="npu")
    graph = torch.npu.NPUGraph()
    with torch.npu.graph(graph):
        results = model(x)
    for _ in range(2):
        x.copy_(torch.randn(4, 8))
        graph.replay()
        assert_close(results, model(x))


def test_capture_runs_nothing():
    count = torch.zeros(1, device="npu")
    graph = torch.npu.NPUGraph()
    with torch.npu.graph(graph):
        assert torch.npu.is_current_stream_capturing()
        count += 1
        total = device.zeros((1,), torch.float32)
        device.submit(lambda: device.backing(total).add_(device.backing(count)))
        noise = torch.rand(8, device="npu")
    assert count.item() == 0
    graph.replay()
    first = noise.clone()
    graph.replay()
    assert (count.item(), total.item()) == (2, 2)
    assert not torch.equal(noise, first)


@pytest.mark.parametrize(
    "read", [torch.Tensor.item, torch.Tensor.cpu, torch.nonzero, lambda x: x[x > 0], lambda x: x.equal(x + 1)]
)
def test_capture_refuses_to_read_values(read):
    x = torch.ones(1, device="npu")
    graph = torch.npu.NPUGraph()
    with pytest.raises(RuntimeError, match="graph is captured"), torch.npu.graph(graph):
        read(x)
    assert (x + 1).item() == 2
    with pytest.raises(RuntimeError, match="nothing to replay"):
        graph.replay()


def test_captures_do_not_nest():
    with torch.npu.graph(torch.npu.NPUGraph()), pytest.raises(RuntimeError, match="nested"):
        torch.npu.NPUGraph().capture_begin()
