"""torch's operators on npu tensors give the results that scripts use as references."""

import pytest
import torch
from jumar.device import references
from jumar.device.storage import backing_type
from torch.nn import functional
from torch.testing import assert_close

OPERATORS = {
    "scalar": lambda x: 2 - x * 1e-3 / 3,
    "remainder": lambda x: (x % 3, x.int() & 5, 2**x, x.int() << 2),
    "reduce": lambda x: (x.sum(), x.amax(1), *x.min(0), x.cumsum(1), x.argmax()),
    "sort": lambda x: (*x.sort(stable=True), x.topk(2).values),
    "mask": lambda x: (x[x > 0], x.masked_fill(x < 0, 1), torch.where(x > 1, x, 0.0), x.nonzero()),
    "layout": lambda x: (torch.cat([x, x.flip(0)]), x.t().reshape(-1), x.unfold(1, 2, 2), x.tril()),
    "norm": lambda x: (x.softmax(-1), functional.layer_norm(x, x.shape[1:]), functional.normalize(x)),
    "lists": lambda x: torch._foreach_add([x, x.t()], 1.0),
}


@pytest.mark.parametrize("shape", [(4, 6), (256, 256)])
@pytest.mark.parametrize("name", OPERATORS)
def test_same_as_the_cpu(name, shape):
    x = torch.randperm(shape[0] * shape[1]).view(shape) % 17 - 8.0
    assert_close(OPERATORS[name](x.npu()), OPERATORS[name](x), check_device=False)


@pytest.fixture(params=[references.PIECE, 40], ids=["whole", "pieces"])
def pieces(request, monkeypatch):
    monkeypatch.setattr(references, "PIECE", request.param)


def attention(q, k, v, **options):
    return functional.scaled_dot_product_attention(q, k, v, **options)


WIDENED = {
    "mm": (lambda a, b: a @ b.t(), [(9, 33), (7, 33)]),
    "mv": (torch.matmul, [(9, 33), (33,)]),
    "broadcast": (torch.matmul, [(3, 1, 5, 6), (2, 6, 4)]),
    "linear": (functional.linear, [(9, 33), (7, 33), (7,)]),
    "baddbmm": (lambda c, a, b: c.baddbmm(a, b, beta=0.5, alpha=2), [(5, 1), (3, 5, 6), (3, 6, 4)]),
    "in place": (lambda c, a, b: c.addmm_(a, b), [(9, 7), (9, 33), (33, 7)]),
    "out": (lambda a, b: torch.mm(a, b, out=a.new_empty(0)), [(9, 33), (33, 7)]),
    "einsum": (lambda a, b: torch.einsum("bsd,bkd->bsk", a, b), [(2, 5, 16), (2, 7, 16)]),
    "no work": (torch.mm, [(3, 0), (0, 2)]),
    "conv": (lambda x, w, b: functional.conv2d(x, w, b, padding=1), [(3, 4, 6, 6), (5, 4, 3, 3), (5,)]),
    "causal": (lambda *x: attention(*x, is_causal=True), [(2, 2, 8, 16)] * 3),
    "grouped": (
        lambda q, k, v, mask: attention(q, k, v, attn_mask=mask, enable_gqa=True),
        [(2, 4, 5, 16), (2, 2, 8, 16), (2, 2, 8, 16), (4, 5, 8)],
    ),
}


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16], ids=str)
@pytest.mark.parametrize("name", WIDENED)
def test_half_precision_is_rounded_once(name, dtype, pieces):
    function, shapes = WIDENED[name]
    inputs = [torch.randn(shape).to(dtype) for shape in shapes]
    result = function(*(x.npu() for x in inputs))
    assert result.dtype == dtype
    exact = function(*(x.double() for x in inputs))
    slack = 1e-5 if backing_type() == "cpu" else 0.05  # a GPU uses its own half-precision kernels
    assert_close(result.cpu().double(), exact, rtol=torch.finfo(dtype).eps, atol=slack)


@pytest.mark.parametrize("name", ["linear", "conv", "causal"])
def test_half_precision_gradients(name):
    function, shapes = WIDENED[name]
    exact = [torch.randn(shape).half().double().requires_grad_() for shape in shapes]
    inputs = [x.detach().half().npu().requires_grad_() for x in exact]
    for tensors in (exact, inputs):
        function(*tensors).sum().backward()
    assert_close([x.grad.cpu().double() for x in inputs], [x.grad for x in exact], rtol=2e-3, atol=2e-3)


def test_ignored_bias_may_hold_nan():
    a = torch.ones(2, 2, dtype=torch.half, device="npu")
    assert torch.addmm(a * torch.nan, a, a, beta=0).tolist() == [[2, 2], [2, 2]]


@pytest.mark.parametrize(("dtype", "limit"), [(torch.int8, 128), (torch.int32, 1 << 20)])
def test_integer_matmul_wraps(dtype, limit, pieces):
    a, b = torch.randint(-limit, limit, (2, 12, 12), dtype=dtype)
    assert_close((a.npu() @ b.npu()).cpu(), a @ b)


def test_matmul_of_other_floats():
    a = torch.randint(-2, 3, (4, 4)).float()
    assert_close((a.half().npu() @ a.npu()).cpu(), a @ a)
    assert_close(torch.mm(a.half().npu(), a.half().npu(), out_dtype=torch.float32).cpu(), a @ a)
    narrow = a.to(torch.float8_e4m3fn).npu()
    assert_close((narrow @ narrow).float().cpu(), a @ a)
    with pytest.raises(RuntimeError, match="cannot be multiplied"):
        a.half().npu() @ a[:3].half().npu()


@pytest.mark.parametrize("size", [1, 1 << 15])
@pytest.mark.parametrize(("dtype", "top"), [(torch.uint16, 2**16 - 1), (torch.uint32, 2**32 - 1)])
def test_unsigned_arithmetic(dtype, top, size):
    x = torch.tensor([top, 3, 6] * size, dtype=dtype, device="npu")
    for result, expected in [
        (x + 2, [1, 5, 8]),
        (~x, [0, top - 3, top - 6]),
        (x >> 1, [top // 2, 1, 3]),
        (x // 3, [top // 3, 1, 2]),
        (x.clone().sub_(4), [top - 4, top, 2]),
        (x.flip(0), [6, 3, top]),
        (x.masked_fill(x > 5, 0), [0, 3, 0]),
        (x.max(0, keepdim=True).values, [top]),
        (torch.arange(3, dtype=dtype, device="npu"), [0, 1, 2]),
    ]:
        assert (result.dtype, result[:3].tolist()) == (dtype, expected)
    assert_close(x[:3].argmin().cpu(), torch.tensor(1))


def test_uint64_is_exact_or_refused():
    x = torch.tensor([2**63 + 1], dtype=torch.uint64, device="npu")
    assert (x + x).tolist() == [2]
    with pytest.raises(NotImplementedError, match="uint64"):
        x // 2


def test_float8_arithmetic():
    x = torch.tensor([1.0, -2.5], device="npu").to(torch.float8_e4m3fn)
    assert ((x + x).dtype, (x + x).abs().tolist()) == (x.dtype, [2, 5])
    assert torch.randn(3, dtype=x.dtype, device="npu").float().isfinite().all()


def test_int32_class_labels():
    x = torch.randn(5, 7, requires_grad=True)
    labels = torch.randint(7, (5,))
    losses = functional.cross_entropy(x.npu(), labels.int().npu()).cpu(), functional.cross_entropy(x, labels)
    assert_close(*losses)
    assert_close(functional.one_hot(labels.int().npu(), 7).cpu(), functional.one_hot(labels, 7))
    assert_close(*(torch.autograd.grad(loss, x) for loss in losses))


def test_autocast():
    x = torch.ones(2, 2, device="npu")
    with torch.autocast("npu", dtype=torch.bfloat16):
        product = x @ x
        assert (product.dtype, product.softmax(0).dtype, (x + x).dtype) == (torch.bfloat16, x.dtype, x.dtype)
    with torch.npu.amp.autocast():
        assert_close(functional.linear(x, x), (2 * x).half())


def test_an_assigned_integer_wraps():
    bits = torch.zeros(2, dtype=torch.int8, device="npu")
    bits[0], bits[1] = 255, -5
    assert bits.tolist() == [-1, -5]
