"""npu tensors behave as tensors do on an accelerator."""

import copy
import gc
import io
import os
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from jumar import device
from torch.testing import assert_close

DTYPES = [
    *(torch.bool, torch.int8, torch.int16, torch.int32, torch.int64),
    *(torch.uint8, torch.uint16, torch.uint32, torch.uint64),
    *(torch.float16, torch.bfloat16, torch.float32, torch.float64, torch.complex64),
    *(torch.float8_e4m3fn, torch.float8_e5m2),
]


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_round_trip(dtype):
    host = torch.arange(12).view(3, 4).to(dtype)
    x = host.npu()
    assert (x.device, x.dtype, x.is_npu) == (torch.device("npu:0"), dtype, True)
    assert x.t()[1:].tolist() == host.t()[1:].tolist()
    assert x.to("cpu", non_blocking=True).tolist() == host.tolist()
    assert device.zeros((2, 2), dtype).tolist() == [[0, 0], [0, 0]]
    assert "device='npu:0'" in repr(x)
    assert_close(x, x.clone())
    with pytest.raises(AssertionError):
        assert_close(x, torch.zeros_like(x))


def test_dtypes_that_only_hold_bits():
    for dtype in (torch.int4, torch.float4_e2m1fn_x2):
        assert torch.empty(2, dtype=dtype, device="npu").dtype == dtype


def test_a_copy_is_independent():
    host = torch.zeros(4)
    x = host.npu()
    host += 1
    x.cpu().add_(2)
    assert x.tolist() == [0, 0, 0, 0]


def test_a_copy_may_overlap():
    x = torch.arange(6.0, device="npu").view(1, 6)
    x[:, 2:4] = x[:, 2:4].view(-1).view(1, 2)
    x[0, 1:] = x[0, :-1]
    assert x.tolist() == [[0, 0, 1, 2, 3, 4]]


def test_views_share_memory_with_their_backing():
    x = device.zeros((4, 6), torch.float32)
    view = x[1:, ::2].t()
    host = device.backing(view)
    assert (host.data_ptr(), host.shape, host.stride()) == (x.data_ptr() + 24, (3, 3), (2, 6))
    host[2, 0] = 1.0
    assert x[1, 4] == 1.0
    assert device.backing(x.view(torch.int32))[1, 4] == 0x3F800000
    with pytest.raises(ValueError, match=r"\.npu\(\)"):
        device.backing(torch.ones(1))


def test_a_view_outlives_its_base():
    view = torch.arange(8.0).npu()[2:4]
    gc.collect()
    others = [torch.full((8,), -1.0, device="npu") for _ in range(4)]
    assert view.tolist() == [2, 3]
    assert all(other.sum() == -8 for other in others)


@pytest.mark.parametrize("size", [4, 1 << 16])
@pytest.mark.parametrize(
    "mix",
    [
        lambda npu, cpu: npu + cpu,
        lambda npu, cpu: cpu * npu,
        lambda npu, cpu: cpu.add_(npu),
        lambda npu, cpu: torch.tensor(0.0).add_(npu[0]),
        lambda npu, cpu: npu[None] @ cpu[:, None],
        lambda npu, cpu: torch.cat([npu, cpu]),
        lambda npu, cpu: torch.exp(npu, out=cpu),
        lambda npu, cpu: cpu[npu.long()],
    ],
)
def test_mixing_devices_fails(mix, size):
    with pytest.raises(RuntimeError, match="same device"):
        mix(torch.zeros(size, device="npu"), torch.zeros(size))


def test_what_may_stay_on_the_host():
    x = torch.arange(4.0, device="npu")
    assert (x * torch.tensor(2.0)).tolist() == [0, 2, 4, 6]
    assert x[torch.tensor([3, 1])].tolist() == [3, 1]
    x[torch.tensor([True, False, False, True])] = 9
    x[1:3] = torch.tensor([5.0, 6.0])
    assert x.tolist() == [9, 5, 6, 9]
    assert torch.ones(2).pin_memory().npu(non_blocking=True).tolist() == [1, 1]
    with pytest.raises(TypeError, match="npu:0"):
        x.numpy()


def test_default_device():
    torch.set_default_device("npu")
    try:
        made = [torch.randn(2), torch.arange(3), torch.eye(2), torch.tensor([1]), torch.randperm(3)]
        made += [torch.tril_indices(2, 2), torch.nn.Linear(2, 2).weight, torch.empty(0, 3)]
        assert all(x.is_npu for x in made)
        assert device.backing(device.empty((2,), torch.int8)).device.type != "npu"
        assert (made[2].half() @ made[2].half()).tolist() == [[1, 0], [0, 1]]
    finally:
        torch.set_default_device(None)


def test_out_arguments_are_resized():
    x = torch.arange(6.0, device="npu")
    assert torch.add(x, 1, out=torch.empty(0, device="npu")).tolist() == [1, 2, 3, 4, 5, 6]
    for size in (2, 9):
        out = torch.ones(size, device="npu") * 7
        tail = out[1:2]
        with pytest.warns(UserWarning, match="resized"):
            torch.neg(x, out=out)
        assert out.tolist() == [0, -1, -2, -3, -4, -5]
        assert tail.item() in (7, -1)
    assert x.resize_(2, 500)[0, :6].tolist() == [0, 1, 2, 3, 4, 5]


def test_copying_and_saving():
    x = torch.arange(6.0).npu().view(2, 3).t()
    file = io.BytesIO()
    torch.save(x, file)
    file.seek(0)
    for twin in (copy.deepcopy(x), torch.load(file), pickle.loads(pickle.dumps(x))):
        assert_close(twin, x, check_stride=True)
        assert twin.data_ptr() != x.data_ptr()
    assert_close(torch.from_dlpack(torch.to_dlpack(x)) + 0, x)


def test_pending_conjugation_is_kept():
    host = torch.randn(3, 3, dtype=torch.complex64)
    x = host.npu()
    assert_close((x.conj() @ x).cpu(), host.conj() @ host)
    assert_close(x.conj().imag.cpu(), -host.imag)


def train(model, x):
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1, momentum=0.9)
    for _ in range(2):
        optimizer.zero_grad()
        model(x).square().mean().backward()
        optimizer.step()
    return [parameter.detach().cpu() for parameter in model.parameters()]


def test_training_matches_the_cpu():
    nn = torch.nn
    model = nn.Sequential(nn.Conv2d(2, 4, 3), nn.BatchNorm2d(4), nn.ReLU(), nn.LayerNorm(3), nn.Linear(3, 2))
    x = torch.randn(2, 2, 5, 5)
    assert_close(train(copy.deepcopy(model).npu(), x.npu()), train(model, x))


def test_inference_mode():
    x = torch.zeros(2, device="npu")
    with torch.inference_mode():
        y = x.view(torch.int32) + 1
    x.view(torch.int32).add_(y)
    assert x.view(torch.int32).tolist() == [1, 1]


def test_threads():
    def gradient(n):
        x = torch.full((64,), float(n), device="npu", requires_grad=True)
        for _ in range(20):
            (x * x).sum().backward()
        return x.grad.mean().item()

    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(gradient, range(8))) == [40 * n for n in range(8)]


def test_import_registers_quietly_even_without_the_gpu_asked_for():
    script = (
        "import torch; assert not hasattr(torch, 'npu'); torch.manual_seed(5)\n"
        "import torch_npu; assert torch.npu.initial_seed() == 5\n"
        "x = torch.ones(2, device='npu', requires_grad=True); x.sum().backward(); print(x.grad)"
    )
    compat = os.path.join(os.path.dirname(device.__path__[0]), "compat")
    path = os.pathsep.join([compat, *sys.path])
    env = {**os.environ, "JUMAR_ENGINE": "cuda", "CUDA_VISIBLE_DEVICES": "", "PYTHONPATH": path}
    done = subprocess.run([sys.executable, "-c", script], env=env, capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, "tensor([1., 1.], device='npu:0')\n", "")
