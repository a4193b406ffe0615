"""The Vector core's calls and the copies, against torch and the documented formulas."""

import random
import struct

import pytest
import tilelang
import tilelang.language as T
import torch
import torch.nn.functional as F
from torch.testing import assert_close

SOURCE = "vector.cpp"
N = 256
FLOATS = ["float32", "float16"]


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


def padded(*rows):
    return torch.stack([F.pad(row.flatten(), (0, N - row.numel())) for row in rows])


def as_bits(indices):
    return indices.int().view(torch.float32)


@pytest.mark.parametrize("dtype", FLOATS)
def test_arithmetic(run, dtype):
    x = torch.randn(2, N).to(getattr(torch, dtype))
    a, b = x.float()
    p = a.abs()
    rows = [a + b, a - b, a * b, a / b, a.maximum(b), a.minimum(b), (a + b).relu(), (a - b).relu()]
    rows += [
        a + 2,
        a / 2,
        a.clamp(min=0.25),
        a.clamp(max=0),
        a.relu(),
        F.leaky_relu(a, 0.125),
        a.exp(),
        p.log(),
    ]
    rows += [
        p.sqrt(),
        p.rsqrt(),
        1 / a,
        a.sigmoid(),
        F.silu(a),
        a.tanh(),
        F.gelu(a, approximate="tanh"),
        a.erf(),
    ]
    rows += [a.sin(), a.cos(), p.log(), p.log2(), a.floor(), a.ceil(), a.round(), p**b, p**2]
    rows += [a.clamp(min=-0.5), a.clamp(max=0.5), a * b, 0 * a + 3, 3 + 2 * a, 1 + a * b, 2 * a + b]
    rows += [1 + torch.arange(N) / 2]
    y = torch.empty(len(rows), N, dtype=x.dtype)
    run(f"arithmetic_{dtype}", x, y)
    assert_close(y, torch.stack(rows).to(x.dtype))


def test_values_have_the_bits_of_the_vm(run):
    @T.prim_func
    def main(X: T.Tensor((N,), "float"), Y: T.Tensor((3, N), "float")):
        with T.Kernel(1, is_npu=True) as (cid, vid):
            a, r = T.alloc_ub((N,), "float"), T.alloc_ub((3, N), "float")
            if vid == 0:
                T.copy(X, a)
                T.tile.exp(r[0, :], a)
                T.tile.sigmoid(r[1, :], a)
                T.tile.sin(r[2, :], a)
                T.copy(r, Y)

    configs = {tilelang.PassConfigKey.TL_ASCEND_AUTO_SYNC: True}
    x, y = torch.randn(2, N), torch.empty(41, N)
    run("arithmetic_float32", x, y)
    assert torch.equal(y[[14, 19, 24]], tilelang.compile(main, [1], pass_configs=configs)(x[0].npu()).cpu())


def test_bitwise(run):
    x, y = torch.randint(-(2**15), 2**15, (2, N), dtype=torch.int16), torch.empty(7, N, dtype=torch.int16)
    a, b = x
    run("bitwise", x, y)
    assert torch.equal(y, torch.stack([a & b, a | b, a ^ b, ~a, a << 3, a >> 3, torch.arange(N).short() - 4]))


@pytest.mark.parametrize("dtype", FLOATS)
def test_masks_and_strides_follow_the_formula(run, dtype):
    chance = random.Random(1)
    for trial in range(45):
        x = torch.randn(3, 2048).to(getattr(torch, dtype))
        c0 = 32 // x.element_size()
        lanes, form, repeats, bits = 8 * c0, trial % 3, chance.randint(0, 4), chance.getrandbits(128)
        count = chance.randint(1, lanes * (4 if form == 2 else 1))
        dst_block, dst_repeat = chance.choice([(1, 8), (1, 11), (2, 16), (4, 1), (1, 0), (1, 3)])
        blocks = [dst_block, chance.randint(0, 2), chance.randint(0, 2)]
        steps = [dst_repeat, chance.randint(0, 9), chance.randint(0, 9)]
        places = [
            (r, j) for r in range(repeats) for j in range(lanes) if (bits >> j & 1 if form else j < count)
        ]
        places = [divmod(i, lanes) for i in range(count)] if form == 2 else places
        want, a, b = x.clone().numpy()
        for r, j in places:
            to, left, right = (
                (r * step + j // c0 * block) * c0 + j % c0 for block, step in zip(blocks, steps, strict=True)
            )
            want[to] = a[left] + b[right]
        run(
            f"walk_{dtype}",
            x,
            struct.pack("2Q9i4x", bits % 2**64, bits >> 64, form, count, repeats, *blocks, *steps),
        )
        assert torch.equal(x[0], torch.from_numpy(want)), trial


def test_repeats_accumulate_and_the_mask_is_kept_until_a_count_wipes_it(run):
    a, y = torch.randn(4, 64), torch.empty(4, N)
    run("mask_state", a, y)
    masked = (a + 1) * (torch.arange(64) < 5)
    assert_close(y, padded(a.sum(0), masked, a + 1, a[0, :32].view(4, 1, 8).expand(4, 8, 8)))


def test_casts(run):
    a = torch.cat([torch.arange(-8, 8) / 2, 100 * torch.randn(N - 16)])
    integers, narrow, wide = torch.empty(5, N).int(), torch.empty(2, N).half(), torch.empty(N)
    run("casts", a, integers, narrow, wide)
    away = (a.abs() + 0.5).floor() * a.sign()
    assert torch.equal(integers, torch.stack([a.round(), a.floor(), a.ceil(), away, a.trunc()]).int())
    assert torch.equal(narrow, torch.stack([a.trunc() / 2, a]).half())
    assert torch.equal(wide, 3 * a.half().float())


def test_compare_and_select(run):
    x, y, marks = torch.randn(2, N), torch.empty(3, N), torch.empty(N // 8, dtype=torch.uint8)
    a, b = x
    run("choices", x, y, marks)
    assert torch.equal((marks[:, None] >> torch.arange(8) & 1).flatten().bool(), a < b)
    assert torch.equal(
        y, torch.stack([a.minimum(b), a.where((a < b)[:64].repeat(4), b), a.where(a >= 0.5, -1)])
    )


def test_reductions(run):
    a, y = torch.randn(N), torch.empty(14, N)
    run("reductions", a, y)
    repeats, blocks, matrix = a.view(4, 64), a.view(32, 8), a.view(8, 32)[:, :30]
    largest, least = repeats.max(1), repeats[:, 1::2].min(1)
    want = padded(
        a[:200].sum(),
        repeats[:, :50].sum(),
        torch.stack([a[:200].max(), as_bits(a[:200].argmax())]),
        torch.stack([torch.tensor(0.0), repeats[:, :50].min()]),
        a[:9].sum(),
        F.pad(repeats[:, :50].sum(1, keepdim=True), (0, 1)),
        torch.stack([largest.values, as_bits(largest.indices)], 1),
        torch.stack([as_bits(2 * least.indices + 1), least.values], 1),
        blocks.sum(1),
        blocks[:, 1::2].amax(1),
        a[::2] + a[1::2],
        repeats.sum(1),
        matrix.sum(1),
        matrix.amax(0),
    )
    assert_close(y, want)
    assert torch.equal(y[[2, 6, 7]].view(torch.int32), want[[2, 6, 7]].view(torch.int32))


def test_softmaxes(run):
    x, y = torch.randn(2, 4, 64), torch.zeros(6, N)
    a, b = x
    run("softmaxes", x, y)
    short, both = F.pad(a[:, :60].softmax(1), (0, 4)), torch.cat([a, b], 1)
    first, largest = a.amax(1, keepdim=True), both.amax(1, keepdim=True)
    statistics = torch.stack([(both - largest).exp().sum(1, keepdim=True), largest, (first - largest).exp()])
    assert_close(
        y,
        padded(
            short, short, b.softmax(1), (a - first).exp(), (b - largest).exp(), statistics.expand(3, 4, 8)
        ),
    )


def test_rearrangements(run):
    a, order, y, counts = (
        torch.randn(N),
        torch.randperm(N),
        torch.empty(9, N),
        torch.zeros(3).to(torch.uint64),
    )
    run("rearrangements", a, (4 * order).to(torch.uint32), y, counts)
    spread = [a[:32].repeat_interleave(8), a[:8].repeat_interleave(32), a[:32].repeat(8)]
    kept = [a[1::2], a.view(4, 64)[:2, 2:50:4], a[a > 0]]
    assert torch.equal(y, padded(a[order], a[order], *spread, *kept, a.view(16, 16).T))
    assert counts.tolist() == [each.numel() for each in kept]


def test_transposes(run):
    a, y = torch.randn(16, 16).half(), torch.empty(2, 16, 16).half()
    run("transposes", a, y)
    assert torch.equal(y, a.T.expand(2, 16, 16))


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("count", [32, 128, 160, 1056])
def test_sorting_is_descending_and_stable(run, dtype, count):
    a = torch.randint(-50, 50, (count,)).to(getattr(torch, dtype))
    values, order = torch.empty_like(a), torch.empty(count, dtype=torch.uint32)
    run(f"sort_{dtype}", a, values, order, count)
    want = a.sort(descending=True, stable=True)
    assert torch.equal(values, want.values)
    assert torch.equal(order.long(), want.indices)


def test_a_merge_can_stop_when_a_list_runs_out(run):
    a, y, taken = torch.randn(64), torch.zeros(64, 2), torch.zeros(4).to(torch.uint16)
    run("merge_until_one_ends", a, y, taken)
    last = a[32:].topk(8).values[-1]
    assert taken.tolist() == [(a[:32] > last).sum(), 8, 0, 0]
    assert torch.equal(y[:, 0], F.pad(a[a >= last].sort(descending=True).values, (0, 64 - (a >= last).sum())))


def test_copies(run):
    x, y = torch.arange(N).half(), torch.full((6, N), -1.0).half()
    want = y.clone()
    run("copies", x, y)
    for i in range(3):
        want[0, 64 * i : 64 * i + 32] = x[48 * i : 48 * i + 32]
        want[4, 1 + 7 * i : 6 + 7 * i] = x[32 * i : 32 * i + 5]
    for i in range(2):
        burst = x[1 + 13 * i : 11 + 13 * i]
        want[1, 32 * i : 32 * i + 16] = F.pad(burst, (0, 6), value=burst[0].item())
        want[2, 32 * i : 32 * i + 32] = F.pad(burst, (3, 19), value=5)
    want[3].view(2, 8, 16)[:, :5] = F.pad(x[:120].view(5, 24)[:, :20], (0, 12)).view(5, 2, 16).transpose(0, 1)
    want[5, :160].view(4, 40)[:, :32] = x.view(2, 8, 16)[:, :4].transpose(0, 1).flatten(1)
    assert torch.equal(y, want)


def test_atomics_after_a_barrier_over_all_blocks(run):
    x, sums, largest = torch.randn(5, N), torch.full((N,), 9.0), torch.zeros(N)
    run("atomics", x, sums, largest, blocks=5)
    assert_close(sums, 1 + x.sum(0))
    assert torch.equal(largest, x.amax(0).relu())


def test_narrow_floats_round_as_torch_does(run):
    halves = torch.arange(2**16).to(torch.uint16).view(torch.float16).float()
    x = torch.cat(
        [
            halves,
            (halves[1:] + halves[:-1]) / 2,
            torch.randint(-(2**31), 2**31, (9999,)).int().view(torch.float32),
        ]
    )
    x = x[~((x.abs() > 448) & (x.abs() < 65000))]  # versions of torch differ over float8's overflow
    narrow = [
        torch.empty(len(x), dtype=dtype) for dtype in (torch.float16, torch.bfloat16, torch.float8_e4m3fn)
    ]
    back = torch.empty(3, len(x))
    run("narrow_floats", x, *narrow, back, len(x))
    want = torch.stack(
        [
            x.half().float(),
            x.bfloat16().float(),
            x.where(x.abs() <= 448, torch.nan).to(narrow[2].dtype).float(),
        ]
    )
    assert_close(back, want, rtol=0, atol=0, equal_nan=True)
    assert_close(torch.stack([each.float() for each in narrow]), want, rtol=0, atol=0, equal_nan=True)


def test_scalars_and_printing(run, capsys):
    x = torch.arange(16).half()
    run("scalars", x)
    assert x[:6].tolist() == [1, 1, 14, 1, 15, 5]
    shown = capsys.readouterr().out
    assert (
        "block 0: 14.000000 7\nDumpTensor: desc=5, addr=0, data_type=float16, position=UB, dump_size=4\n"
        in shown
    )
    assert "[[1.000000, 1.000000],\n[14.000000, 1.000000]]" in shown
