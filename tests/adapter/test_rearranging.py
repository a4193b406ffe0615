"""Reductions, broadcasts, gathers, sorts and the operations in repeats, each against torch."""

import operator

import pytest
import tilelang.language as T
import torch
from vector_kernel import FLOATS, assert_equal, assert_near, on_tiles, sample

HALF_AND_SINGLE = [torch.float16, torch.float32]
MOVABLE = [*FLOATS, torch.int16, torch.int32]
REDUCTIONS = {"sum": torch.sum, "max": torch.amax, "min": torch.amin}


def whole_numbers(dtype, *shape, seed=0):
    """Small enough that any order of summation is exact."""
    return sample(torch.float32, *shape, seed=seed).round().to(dtype)


def uint32(values):
    return torch.as_tensor(values).to(torch.uint32)


@pytest.mark.parametrize("dtype", [*HALF_AND_SINGLE, torch.int32], ids=str)
@pytest.mark.parametrize("dim", [0, -1])
@pytest.mark.parametrize("name", REDUCTIONS)
def test_reduce(name, dim, dtype):
    a = whole_numbers(dtype, 5, 80)
    if dtype.is_floating_point:
        a[1, 3], a[2, 7], a[3, 9] = torch.nan, torch.inf, -torch.inf
    expected = REDUCTIONS[name](a.double(), dim)
    old = whole_numbers(dtype, len(expected), seed=1)
    reduce = getattr(T, f"reduce_{name}")
    fresh, combined, kept = on_tiles(
        lambda d, e, x: (reduce(x, d, dim), reduce(x, e, dim, False)), old, old, a
    )
    assert_equal(fresh, expected)
    assert_equal(combined, REDUCTIONS[name](torch.stack([expected, old.double()]), 0))
    assert_equal(kept, a)


@pytest.mark.parametrize(("dim", "real_shape"), [(-1, [3, 21]), (0, [3, 21]), (-1, [0, 21]), (0, (3, 0))])
def test_reduce_a_corner(dim, real_shape):
    a = whole_numbers(torch.float32, 5, 32)
    expected = a[: real_shape[0] or 5, : real_shape[1] or 32].sum(dim)
    result, _ = on_tiles(lambda d, x: T.reduce_sum(x, d, dim, real_shape), torch.zeros(32), a)
    assert_equal(result[: len(expected)], expected)


def test_reduce_one_and_three_dimensions():
    a, b = whole_numbers(torch.float32, 77), whole_numbers(torch.float32, 2, 8, 16)

    def body(d, e, x, y):
        return T.reduce_max(x, d), T.reduce(y[1, :, :], e, "reduce_min", -1)

    largest, least, *_ = on_tiles(body, torch.zeros(1), torch.zeros(8, 1), a, b)
    assert_equal(largest, [a.max()])
    assert_equal(least, b[1].amin(1, keepdim=True))
    assert_equal(on_tiles(lambda d, y: T.reduce_sum(y, d), torch.zeros(2, 8), b)[0], b.sum(2))


@pytest.mark.parametrize("dtype", MOVABLE, ids=str)
@pytest.mark.parametrize(
    ("target", "source", "axis", "as_matrix"),
    [
        ((16, 48), (1, 48), None, (1, 48)),
        ((16, 48), (16, 1), None, (16, 1)),
        ((16, 48), (16,), None, (16, 1)),
        ((16, 16), (16,), None, (1, 16)),
        ((16, 16), (16,), 1, (16, 1)),
        ((16, 48), (16, 48), None, (16, 48)),
        ((48,), (1,), None, (1,)),
    ],
)
def test_broadcast(target, source, axis, as_matrix, dtype):
    a = sample(dtype, *source)
    result, _ = on_tiles(lambda d, x: T.tile.broadcast(d, x, axis), torch.zeros(target, dtype=dtype), a)
    assert_equal(result, a.view(as_matrix).expand(target))


@pytest.mark.parametrize("dtype", MOVABLE, ids=str)
def test_transpose(dtype):
    a = sample(dtype, 16, 48, special=True)
    assert_equal(on_tiles(T.tile.transpose, torch.zeros(48, 16, dtype=dtype), a)[0], a.T)


@pytest.mark.parametrize("dtype", HALF_AND_SINGLE, ids=str)
@pytest.mark.parametrize(
    ("name", "reference"), [("mul", operator.mul), ("sub", operator.sub), ("div", torch.div)]
)
def test_row_expand(name, reference, dtype):
    a, s = sample(dtype, 8, 256, special=True), sample(dtype, 8, seed=1)
    blocks = torch.zeros(8, 32 // dtype.itemsize, dtype=dtype)
    operation = getattr(T.tile, f"row_expand_{name}_experiment")

    def body(d, x, scalars, tmp):
        return operation(d[:, :128], x[:, :128], scalars, tmp), operation(d[:, 128:], x[:, 128:], tmp)

    result, _, _, spread = on_tiles(body, a, a, s, blocks)
    assert_near(result, reference(a.double(), s.double()[:, None]))
    assert_equal(spread, s[:, None].expand_as(blocks))


def test_row_expand_without_blocks():
    a, s = sample(torch.float32, 5, 24), sample(torch.float32, 1, 5, seed=1)
    assert_equal(on_tiles(T.tile.row_expand_mul, a, a, s)[0], a * s.T)


@pytest.mark.parametrize("spread", [T.tile.brcb, T.tile.brcb_experiment])
def test_brcb(spread):
    a = sample(torch.float32, 16)
    result, _ = on_tiles(lambda d, x: spread(d, x, 2, 1, 8), torch.zeros(16, 8), a)
    assert_equal(result, a[:, None].expand(16, 8))


@pytest.mark.parametrize("dtype", MOVABLE, ids=str)
def test_gathers(dtype):
    a, out = sample(dtype, 256, special=True), torch.zeros(40, dtype=dtype)
    index, size = torch.arange(40) * 37 % 200, dtype.itemsize
    result, *_ = on_tiles(lambda d, x, i: T.tile.gather(d, x, i, 16 * size), out, a, uint32(index * size))
    assert_equal(result, a[16 + index])
    result, _, scaled = on_tiles(T.tile.gather_mask, out, a, uint32(index))
    assert_equal(result, a[index])
    assert_equal(scaled, index * size)


@pytest.mark.parametrize("dtype", HALF_AND_SINGLE, ids=str)
@pytest.mark.parametrize("pattern", ["P0101", "P1010", "P0001", "P0010", "P0100", "P1000", "P1111"])
def test_gather_by_pattern(pattern, dtype):
    a = sample(dtype, 256)
    expected = a[torch.tensor([digit == "1" for digit in reversed(pattern[1:])] * 64)]
    assert_equal(on_tiles(lambda d, x: T.tile.gather_mask(d, x, pattern), expected * 0, a)[0], expected)


def test_gather_blocks():
    a, order = sample(torch.int32, 16, 8), torch.arange(16) * 5 % 16
    result, *_ = on_tiles(lambda d, x, i: T.tile.gatherb(d, x, i, 2, 1, 8), a * 0, a, uint32(order * 32))
    assert_equal(result, a[order])


def test_gather_by_bits():
    a, bits = sample(torch.float32, 128), uint32([0b1011, 1 << 31] + [0] * 6)

    def body(d, x, pattern):
        return T.tile.gathermask_experiment(d, x, pattern, False, 0, [1, 2, 8, 0], 0)

    assert_equal(on_tiles(body, torch.zeros(8), a, bits)[0], a[[0, 1, 3, 63, 64, 65, 67, 127]])


def test_fill_lanes():
    (result,) = on_tiles(lambda d: T.tile.fill_experiment(d, 2, [1 << 63 | 5, 0], 2, 1, 8), torch.zeros(128))
    assert result.nonzero().flatten().tolist() == [0, 2, 63, 64, 66, 127]
    assert result.sum() == 12


@pytest.mark.parametrize("name", REDUCTIONS)
def test_reductions_by_block_and_by_repeat(name):
    a, reference = whole_numbers(torch.float16, 4, 8, 16), REDUCTIONS[name]
    by_block, by_repeat = getattr(T.tile, f"block_reduce_{name}"), getattr(T.tile, f"wholereduce{name}")

    def body(d, e, x):
        return by_block(d, x, 4, 128, 1, 1, 8), by_repeat(e, x, 100, 4, 1, 1, 8)

    blocks, repeats, _ = on_tiles(body, torch.zeros(32).half(), torch.zeros(16).half(), a)
    assert_equal(blocks, reference(a, 2).flatten())
    rows = a.view(4, 128)[:, :100]
    if name == "sum":
        assert_equal(repeats[:4], rows.sum(1))
    else:
        assert_equal(repeats[0:8:2], reference(rows, 1))
        assert_equal(repeats.view(torch.int16)[1:8:2], getattr(rows, f"arg{name}")(1))


@pytest.mark.parametrize(
    ("body", "reference"),
    [
        (lambda d, x: T.tile.reduce_sum_experiment(d, x, 77), lambda a: [a.flatten()[:77].sum()]),
        (lambda d, x: T.tile.reduce_sum_mask_experiment(d, x, 21, 3, 8), lambda a: [a[:3, :21].sum()]),
        (lambda d, x: T.tile.sum_experiment(d, x, [3, 64, 21]), lambda a: a[:3, :21].sum(1)),
    ],
)
def test_partial_sums(body, reference):
    a = whole_numbers(torch.float32, 4, 64)
    assert_equal(on_tiles(body, torch.zeros(8), a)[0][: len(reference(a))], reference(a))


@pytest.mark.parametrize("per_block", [False, True])
def test_bilinear_interpolation(per_block):
    a, weights = whole_numbers(torch.float16, 32, 16), whole_numbers(torch.float16, 32, seed=1)
    order = torch.arange(32) * 7 % 32

    def body(d, x, offsets, w):
        return T.tile.bilinear_interpolation(d, x, offsets, w, 128, 2, per_block, 1, 128, 2)

    scale = weights.view(2, 2, 8, 1) if per_block else weights[:4].view(2, 2, 1, 1)
    expected = (a[order].view(2, 2, 8, 16) * scale).sum(1)
    assert_equal(on_tiles(body, expected * 0, a, uint32(order * 32), weights)[0], expected)


@pytest.mark.parametrize("dtype", HALF_AND_SINGLE, ids=str)
def test_sort_and_topk(dtype):
    a = whole_numbers(dtype, 96)
    a[5], a[9] = torch.inf, -torch.inf
    pairs = torch.stack(a[:77].sort(descending=True, stable=True), 1).flatten()
    result, after = on_tiles(lambda d, x: T.tile.sort(d, x, 77), torch.zeros(192, dtype=dtype), a)
    assert_equal(result[:154], pairs)
    assert_equal(after[77:], [-torch.inf] * 19 if dtype == torch.float32 else a[77:])
    result, _ = on_tiles(lambda d, x: T.tile.topk(d, x, 8, 77), torch.zeros(16, dtype=dtype), a)
    assert_equal(result, pairs[:16])


@pytest.mark.parametrize("ways", [2, 3, 4])
def test_sort32_then_merge(ways):
    a = whole_numbers(torch.float32, ways * 32)

    def body(merged, runs, x, tags):
        return T.tile.sort32(runs, x, tags), T.tile.merge_sort(merged, *[runs[k, :] for k in range(ways)])

    merged, *_ = on_tiles(body, torch.zeros(ways * 64), torch.zeros(ways, 64), a, uint32(range(len(a))))
    values, positions = a.sort(descending=True, stable=True)
    assert_equal(merged[0::2], values)
    assert_equal(merged.view(torch.int32)[1::2], positions)


def test_init_sort_buf():
    (result,) = on_tiles(lambda d: T.tile.init_sort_buf(d, 64, 64), torch.zeros(128))
    assert_equal(result[:64:2], [-torch.inf] * 32)
    assert_equal(result.view(torch.int32)[1::2], [-1] * 32 + [0] * 32)


def test_aliases_share_bytes():
    @T.macro
    def body(bits, x):
        as_integers = T.alloc_ub(64, "int32")
        T.tile.abs(T.reshape(x, (8, 8))[1, :], T.view(x, (8, 8))[1, :])
        T.reinterpretcast(as_integers, x, "int32_t")
        T.tile.add(bits, as_integers, 1)

    a = sample(torch.float32, 64)
    expected = torch.cat([a[:8], a[8:16].abs(), a[16:]]).view(torch.int32) + 1
    assert_equal(on_tiles(body, expected * 0, a)[0], expected)
