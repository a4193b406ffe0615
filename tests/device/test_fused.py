"""torch_npu's fused operators against references written another way, on the CPU."""

import pytest
import torch
import torch_npu
from jumar.device.fused import attention
from torch.nn import functional


def close(actual, expected, **tolerance):
    torch.testing.assert_close(actual, expected, check_device=False, **tolerance)


def on_npu(*tensors):
    return [x.npu() for x in tensors]


def test_what_is_not_built_says_so():
    x = torch.ones(2, 2)
    with pytest.raises(AttributeError, match="npu_no_such_op is not built"):
        torch_npu.npu_no_such_op(x)
    with pytest.raises(NotImplementedError, match="padded_mode"):
        torch_npu.npu_moe_token_permute(x.npu(), x.int().npu(), padded_mode=True)
    with pytest.raises(NotImplementedError, match="CPU"):
        torch.ops.npu.npu_swiglu(x)
    with pytest.raises(ValueError, match="even"):
        torch_npu.npu_swiglu(torch.ones(3).npu())
    assert torch_npu.npu is torch.npu


def test_activations():
    x, grad = torch.randn(4, 6, requires_grad=True), torch.randn(4, 6)
    gelu = x * (1 + torch.erf(x / 2**0.5)) / 2
    close(torch_npu.npu_gelu(x.npu()), gelu)
    close(torch_npu.npu_gelu_mul(x.npu()), gelu[:, :3] * x[:, 3:])
    close(torch_npu.npu_gelu_backward(*on_npu(grad, x)), torch.autograd.grad(gelu, x, grad)[0])
    close(torch_npu.npu_silu(x.npu()), x * x.sigmoid())
    swiglu = x[:2] * x[:2].sigmoid() * x[2:]
    close(torch.ops.npu.npu_swiglu(x.npu(), dim=0), swiglu)
    expected = torch.autograd.grad(swiglu, x, grad[:2])[0]
    close(torch.ops.npu.npu_swiglu_backward(*on_npu(grad[:2], x), 0), expected)
    close(torch.ops.npu.npu_swiglu_backward(*on_npu(grad, x), 0), expected)  # the surplus is not read


def test_softmax_and_loss():
    x, labels = torch.randn(4, 6), torch.tensor([5, 0, 2, 2])
    log_prob = x - x.logsumexp(1, keepdim=True)
    each = -log_prob[range(4), labels]
    close(torch_npu.npu_cross_entropy_loss(*on_npu(x, labels), reduction="none")[:2], (each, log_prob))
    close(torch_npu.npu_cross_entropy_loss(*on_npu(x, labels))[0], each.mean()[None])
    masked = torch_npu.npu_scaled_masked_softmax(*on_npu(x, torch.arange(6) >= 4), 2)
    close(masked, functional.pad((2 * x[:, :4]).softmax(1), (0, 2)))


def test_norms():
    x, other, gamma, beta = torch.randn(3, 8), torch.randn(3, 8), torch.randn(8), torch.randn(8)
    total = x + other
    rstd = (x.square().mean(1, keepdim=True) + 0.1) ** -0.5
    close(torch_npu.npu_rms_norm(*on_npu(x, gamma), epsilon=0.1), (x * rstd * gamma, rstd))
    close(torch_npu.npu_gemma_rms_norm(*on_npu(x, gamma), 0.1)[0], x * rstd * (1 + gamma))
    added = torch_npu.npu_add_rms_norm(*on_npu(x, other, gamma))
    close(added[::2], (functional.rms_norm(total, (8,), gamma, 1e-6), total))
    y, mean, rstd, summed = torch_npu.npu_add_layer_norm(*on_npu(x, other, gamma, beta))
    close(mean, total.mean(1, keepdim=True))
    close(rstd, (total.var(1, correction=0, keepdim=True) + 1e-5) ** -0.5)
    close((y, summed), ((total - mean.cpu()) * rstd.cpu() * gamma + beta, total))


def test_rotation_is_complex_multiplication():
    pairs = torch.randn(3, 2, 4, dtype=torch.complex64)
    turn = torch.polar(torch.ones(3, 1, 4), torch.randn(3, 1, 4))

    def halves(z):
        return torch.cat([z.real, z.imag], -1).npu()

    def woven(z):
        return torch.view_as_real(z).flatten(-2).npu()

    cos, sin = turn.real * (1 + 1j), turn.imag * (1 + 1j)
    x = woven(pairs).requires_grad_()
    y = torch_npu.npu_rotary_mul(x, woven(cos), woven(sin), rotary_mode="interleave")
    close(y, woven(pairs * turn))
    close(torch.autograd.grad(y, x, y)[0], x)  # the gradient turns back
    close(torch_npu.npu_interleave_rope(x, halves(cos), halves(sin)), halves(pairs * turn))
    q, k = halves(pairs), halves(2 * pairs)
    torch_npu.npu_apply_rotary_pos_emb(q, k, halves(cos), halves(sin))
    close((q, k), (halves(pairs * turn), halves(2 * pairs * turn)))


def test_tokens_go_to_their_experts_and_back():
    tokens = torch.tensor([[1.0], [10.0], [100.0]], device="npu", requires_grad=True)
    experts = torch.tensor([[2, 0], [0, 1], [1, 0]], dtype=torch.int32).npu()
    permuted, rows = torch_npu.npu_moe_token_permute(tokens, experts)
    assert permuted.flatten().tolist() == [1, 10, 100, 10, 100, 1]
    close(rows, torch.tensor([5, 0, 1, 3, 4, 2], dtype=torch.int32))
    assert torch_npu.npu_moe_token_unpermute(permuted, rows).flatten().tolist() == [1, 1, 10, 10, 100, 100]
    probs = torch.tensor([[1.0, 2], [3, 4], [5, 6]], device="npu", requires_grad=True)
    kept, rows = torch_npu.npu_moe_token_permute(tokens, experts, num_out_tokens=4)
    mixed = torch_npu.npu_moe_token_unpermute(kept, rows, probs)
    assert mixed.flatten().tolist() == [2, 70, 600]
    mixed.sum().backward()
    assert tokens.grad.flatten().tolist() == [2, 7, 6]
    assert probs.grad.tolist() == [[0, 1], [10, 10], [0, 100]]


def test_gating():
    probs = torch.tensor([[0.1, 0.6, 0.3], [0.5, 0.1, 0.4], [0.2, 0.1, 0.7]])
    values, experts, rows = torch_npu.npu_moe_gating_top_k_softmax(probs.log().npu(), k=2)
    close(values, torch.tensor([[0.6, 0.3], [0.5, 0.4], [0.7, 0.2]]))
    assert (experts.tolist(), rows.tolist()) == ([[1, 2], [0, 2], [2, 0]], [[0, 3], [1, 4], [2, 5]])


def test_quantisation():
    q, scale = torch_npu.npu_dynamic_quant(torch.tensor([[254.0, -7.5], [0, 0]]).half().npu())
    assert (q.dtype, q.tolist(), scale.tolist()) == (torch.int8, [[127, -4], [0, 0]], [2, 0])
    weight, bias = torch.tensor([[2], [1]], dtype=torch.int8).npu(), torch.tensor([6]).int().npu()
    half = torch.tensor([0.5]).npu()
    y = torch_npu.npu_quant_matmul(q, weight, half, pertoken_scale=scale, bias=bias, output_dtype=torch.half)
    close(y, torch.tensor([[256.0], [0]]).half())
    assert torch_npu.npu_quant_matmul(q, weight, half, bias=bias.float()).tolist() == [[127], [6]]
    close(torch_npu.npu_dtype_cast(q, torch.float32), q.float())


def sdpa(q, k, v, visible=None):
    return functional.scaled_dot_product_attention(q, k, v, visible, scale=0.3, enable_gqa=True)


@pytest.fixture
def qkv(monkeypatch):
    monkeypatch.setattr(attention, "PIECE", 64)
    return torch.randn(2, 4, 5, 8), torch.randn(2, 2, 8, 8), torch.randn(2, 2, 8, 8)


LAYOUTS = {
    "BNSD": lambda x: x,
    "BSND": lambda x: x.transpose(1, 2),
    "BSH": lambda x: x.transpose(1, 2).flatten(2),
    "SBH": lambda x: x.permute(2, 0, 1, 3).flatten(2),
    "TND": lambda x: x.transpose(1, 2).flatten(0, 1),
}
ALL = torch.ones(5, 8, dtype=torch.bool)
VISIBLE = {0: ALL.triu(1), 2: ALL.tril(), 3: ALL.tril(3), 4: ALL.tril(4).triu(1)}


@pytest.mark.parametrize("mode", VISIBLE)
@pytest.mark.parametrize("layout", LAYOUTS)
def test_fusion_attention(qkv, layout, mode):
    arrange = LAYOUTS[layout]
    mask = ~VISIBLE[0] if mode == 0 else torch.ones(16, 16, dtype=torch.bool).triu(1)
    options = {"atten_mask": mask.npu(), "sparse_mode": mode, "pre_tockens": 2, "next_tockens": 1}
    if layout == "TND":
        options |= {"actual_seq_qlen": [5, 10, 0], "actual_seq_kvlen": [8, 16, 0]}
    out = torch_npu.npu_fusion_attention(*on_npu(*map(arrange, qkv)), 4, layout, scale=0.3, **options)[0]
    close(out, arrange(sdpa(*qkv, VISIBLE[mode])))


def test_fusion_attention_statistics_and_gradient(qkv):
    q, k, v = qkv
    bias = torch.randn(1, 4, 5, 8)
    q.requires_grad_()
    out, top, total, *_ = torch_npu.npu_fusion_attention(*on_npu(q, k, v), 4, "BNSD", bias.npu(), scale=0.3)
    scores = (q @ k.repeat_interleave(2, 1).mT + bias) * 0.3
    close(top + total.log(), scores.logsumexp(-1, keepdim=True).expand(2, 4, 5, 8))
    close(*(torch.autograd.grad(y.square().sum(), q) for y in (out, sdpa(q, k, v, bias * 0.3))))


def paged(x):
    """[2, heads, 8, dim] as blocks of four tokens in reverse order, for the table below."""
    return x.transpose(1, 2).reshape(4, 4, x.size(1), -1).flip(0).npu()


TABLE = torch.tensor([[3, 2], [1, 0]], dtype=torch.int32)


def test_decoding_attention(qkv):
    q, k, v = qkv[0][:, :, :1], *qkv[1:]
    expected = sdpa(q, k, v, torch.arange(8) < torch.tensor([3, 7]).view(2, 1, 1, 1))
    options = {"num_heads": 4, "scale_value": 0.3, "input_layout": "BNSD", "actual_seq_lengths": [3, 7]}
    close(torch_npu.npu_incre_flash_attention(*on_npu(q, k, v), **options), expected)
    caches = paged(k).flatten(2), paged(v).flatten(2)
    close(torch_npu.npu_incre_flash_attention(q.npu(), *caches, block_table=TABLE.npu(), **options), expected)


@pytest.mark.parametrize("mode", [0, 3])
def test_sparse_attention(qkv, mode):
    q, k, v = qkv[0], qkv[1][:, :1], qkv[2][:, :1]
    blocks = torch.tensor([3, 0, -1], dtype=torch.int32).expand(10, 1, 3)
    visible = torch.tensor([1, 1, 0, 0, 0, 0, 1, 1]).bool() & (VISIBLE[3] if mode else ALL)
    packed = LAYOUTS["TND"](q).npu()
    out, _, _ = torch_npu.npu_sparse_flash_attention(
        *(packed[..., :6], paged(k[..., :6]), paged(v), blocks.npu(), 0.3),
        query_rope=packed[..., 6:],
        key_rope=paged(k[..., 6:]),
        block_table=TABLE.npu(),
        actual_seq_lengths_query=torch.tensor([5, 10]).npu(),
        actual_seq_lengths_kv=torch.tensor([8, 8]).npu(),
        sparse_block_size=2,
        layout_query="TND",
        layout_kv="PA_BSND",
        sparse_mode=mode,
    )
    close(out, LAYOUTS["TND"](sdpa(q, k, v, visible)))
