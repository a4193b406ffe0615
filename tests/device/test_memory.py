"""The caching allocator and its accounts."""

import gc

import pytest
import torch
from jumar import device
from jumar.device.storage import backing_type

on_host = pytest.mark.skipif(backing_type() != "cpu", reason="GPU memory comes from torch's allocator")


@pytest.mark.parametrize("size", [1, 513, 100_000, 3 << 20])
def test_tensors_are_aligned(size):
    assert device.empty((size,), torch.int8).data_ptr() % 512 == 0
    assert torch.zeros(size, dtype=torch.int8).npu().data_ptr() % 512 == 0


@on_host
def test_a_large_result_takes_a_freed_block_and_leaves_it_for_the_next():
    x = torch.ones(16 << 20, device="npu")
    gc.collect()
    torch.npu.empty_cache()
    start = torch.empty_like(x).data_ptr()
    assert (x + x).data_ptr() == start
    assert torch.empty_like(x)[-1] == 2  # fresh pages would hold zeros


def test_a_backing_keeps_its_memory():
    host = device.backing(device.zeros((256,), torch.int32))
    other = device.empty((256,), torch.int32).fill_(7)
    assert (host.sum(), other.sum()) == (0, 7 * 256)


def test_any_view_of_a_fresh_tensor_reaches_all_its_storage():
    x = device.empty((4, 4), torch.int32)
    with torch.inference_mode():
        x[2].view(torch.int16).fill_(1)
    x[:2] = torch.arange(8, dtype=torch.int32).view(2, 4)
    x[3].zero_().add_(9)
    assert x.cpu().flatten().tolist() == [*range(8), *[0x10001] * 4, *[9] * 4]
    assert torch.as_strided_copy(x[3], (2,), (1,), 5).tolist() == [5, 6]


@on_host
def test_zeros_clears_a_reused_block():
    gc.collect()
    torch.npu.empty_cache()
    start = device.empty((100_000,), torch.float32).fill_(1).data_ptr()
    zeros = device.zeros((100_000,), torch.float32)
    assert zeros.data_ptr() == start and not zeros.any()


@on_host
def test_accounts():
    gc.collect()
    torch.npu.empty_cache()
    torch.npu.reset_peak_memory_stats()
    start = torch.npu.memory_allocated()
    x = torch.empty(16384, device="npu")
    assert torch.npu.memory_allocated() == start + 65536
    free, total = torch.npu.mem_get_info()
    assert total - free == start + 65536
    del x
    assert torch.npu.memory_allocated() == start
    assert torch.npu.max_memory_allocated() == torch.npu.memory_reserved() == start + 65536
    torch.npu.empty_cache()
    assert torch.npu.memory_reserved() == start


def test_live_allocations():
    x = device.empty((10,), torch.float32)
    start = x.data_ptr()
    assert (start, 40) in device.live_allocations()
    del x
    assert start not in dict(device.live_allocations())


def test_impossible_sizes():
    with pytest.raises(torch.OutOfMemoryError, match="out of memory"):
        torch.empty(1 << 58, device="npu")
    with pytest.raises(torch.OutOfMemoryError, match="out of memory"):
        device.empty((1 << 40, 1 << 40), torch.int8)
    with pytest.raises(RuntimeError, match="negative"):
        torch.empty(-2, -2, device="npu")
