"""The `T.simd` functions that move or combine values across lanes, and those on masks."""

import numpy as np
import pytest
from simd_harness import active, assert_same, random_lanes, random_mask, run
from tilelang.ascend.language import simd as S

MASK, P, Q = random_mask(), random_mask(1)[::-1], random_mask(2)
DTYPES = ["float32", "int16", "uint8"]


def row_by_row(rule, dtype, *arrays):
    """`rule` takes each register as a list, and gives the first lanes of the result. The rest are 0."""
    result = np.zeros((len(arrays[0]), 256 // np.dtype(dtype).itemsize), dtype)
    for row, registers in zip(result, zip(*arrays, strict=True), strict=True):
        lanes = rule(*(register.tolist() for register in registers))
        row[: len(lanes)] = lanes
    return result


def chosen(lanes, on):
    return [lane for lane, is_on in zip(lanes, on, strict=True) if is_on]


def groups(lanes, on, count):
    size = len(lanes) // count
    return [chosen(lanes[k * size : (k + 1) * size], on[k * size : (k + 1) * size]) for k in range(count)]


def whole_numbers(dtype):
    """So that the order of a sum does not matter."""
    return (random_lanes(dtype).astype(int) % 17 - (0 if dtype[0] == "u" else 8)).astype(dtype)


@pytest.mark.parametrize(
    ("dtype", "wide"), [("float32", "float32"), ("int16", "int32"), ("uint16", "uint32")]
)
def test_vcadd(dtype, wide):
    a = whole_numbers(dtype) if dtype == wide else random_lanes(dtype)
    assert_same(
        run(S.vcadd, a, MASK), row_by_row(lambda x, on: [sum(chosen(x, on))], wide, a, active(MASK, a))
    )


@pytest.mark.parametrize("dtype", ["float32", "float16", "int32"])
@pytest.mark.parametrize("name", ["vcgadd", "vcpadd"])
def test_sums_of_groups(name, dtype):
    a = whole_numbers(dtype)
    count = 8 if name == "vcgadd" else a.shape[1] // 2
    expected = row_by_row(lambda x, on: list(map(sum, groups(x, on, count))), dtype, a, active(MASK, a))
    assert_same(run(getattr(S, name), a, MASK), expected)


@pytest.mark.parametrize("dtype", ["float32", "float16", "int16", "uint32"])
@pytest.mark.parametrize("extreme", [max, min])
def test_extremes(extreme, dtype):
    a = whole_numbers(dtype)
    limits = (-np.inf, np.inf) if a.dtype.kind == "f" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    empty, bits = limits[extreme is min], f"uint{8 * a.itemsize}"
    folds = (S.vcmin, S.vcgmin) if extreme is min else (S.vcmax, S.vcgmax)
    whole, blocks = run(lambda *x: [fold(*x) for fold in folds], a, MASK, results=2)

    def position(x, on):
        best = extreme(chosen(x, on), default=empty)
        return [0, next((i for i, lane in enumerate(x) if on[i] and lane == best), 0)]

    def extremes(count):
        return row_by_row(
            lambda x, on: [extreme(g, default=empty) for g in groups(x, on, count)], dtype, a, active(MASK, a)
        )

    assert_same(whole.view(bits), extremes(1).view(bits) | row_by_row(position, bits, a, active(MASK, a)))
    assert_same(blocks, extremes(8))


def test_a_merged_reduction_keeps_the_other_lanes():
    def merged(a):
        target = S.alloc_local(2, "int32")
        target[1] = a
        target[1] = S.vcmax(a, mode="MODE_MERGING")
        return target[1]

    a = random_lanes("int32")
    assert_same(run(merged, a), row_by_row(lambda x: [max(x), x.index(max(x)), *x[2:]], "int32", a))


@pytest.mark.parametrize("dtype", DTYPES)
def test_interleaving(dtype):
    a, b = random_lanes(dtype, 1), random_lanes(dtype, 2)
    low, high, even, odd = run(lambda x, y: (*S.vintlv(x, y), *S.vdintlv(x, y)), a, b, results=4)
    assert_same(np.hstack([low, high]), np.stack([a, b], axis=2).reshape(len(a), -1))
    assert_same(even, np.hstack([a, b])[:, 0::2])
    assert_same(odd, np.hstack([a, b])[:, 1::2])


@pytest.mark.parametrize("part", [0, 1])
@pytest.mark.parametrize(("narrow", "wide"), [("uint16", "uint32"), ("int8", "int16"), ("int16", "int32")])
def test_packing(narrow, wide, part):
    a, b = random_lanes(wide), random_lanes(narrow)
    packed, unpacked = run(lambda x, y: (S.vpack(x, part), S.vunpack(y, part)), a, b, results=2)
    halves = [a.astype(narrow), np.zeros_like(a, narrow)]
    assert_same(packed, np.hstack(halves[::-1] if part else halves))
    assert_same(unpacked, np.hsplit(b, 2)[part].astype(wide))


@pytest.mark.parametrize("dtype", DTYPES)
def test_choosing_lanes(dtype):
    a = random_lanes(dtype)
    index, on = random_lanes(f"uint{8 * a.itemsize}", 1), active(MASK, a)

    def function(x, positions, mask):
        return S.vselr(x, positions), S.vsqz(x, mask), S.vdupv(x, mask), S.vdupv(x, mask, "POS_HIGHEST")

    picked, squeezed, first, last = run(function, a, index, MASK, results=4)
    assert_same(picked, row_by_row(lambda x, at: [x[i % len(x)] for i in at], dtype, a, index))
    assert_same(squeezed, row_by_row(chosen, dtype, a, on))
    assert_same(first, np.where(on, a[:, :1], 0).astype(dtype))
    assert_same(last, np.where(on, a[:, -1:], 0).astype(dtype))


@pytest.mark.parametrize("dtype", ["int32", "int16"])
def test_vusqz(dtype):
    on = MASK[:, :: np.dtype(dtype).itemsize]
    expected = row_by_row(lambda x: [sum(x[:i]) for i in range(len(x))], dtype, on)
    assert_same(run(lambda mask: S.vusqz(mask, dtype), MASK), expected)


@pytest.mark.parametrize("dtype", ["float32", "int16", "int8"])
def test_vci(dtype):
    up, down = run(lambda _: (S.vci(5, dtype), S.vci(5, dtype, "DEC_ORDER")), MASK[:1], results=2)
    assert_same(up[0], (5 + np.arange(up.size)).astype(dtype))
    assert_same(down[0], (5 - np.arange(up.size)).astype(dtype))


@pytest.mark.parametrize("half", [0, 1])
@pytest.mark.parametrize(("name", "counts"), [("dhistv2", int.__eq__), ("chistv2", int.__le__)])
def test_histograms(name, counts, half):
    def function(old, values, mask):
        histogram = S.alloc_var("uint16")
        histogram[0] = old
        getattr(S, name)(histogram, values, mask, half)
        return histogram

    def rule(old, values, on):
        present = chosen(values, on)
        return [(n + sum(counts(v, 128 * half + j) for v in present)) % 65536 for j, n in enumerate(old)]

    inputs = random_lanes("uint16")[:4], random_lanes("uint8")[:4], MASK[:4]
    assert_same(run(function, *inputs), row_by_row(rule, "uint16", *inputs))


@pytest.mark.parametrize("bits", [8, 16, 32])
def test_patterns(bits):
    lanes = 2048 // bits
    patterns = {"ALL": range(lanes), "ALLF": [], "H": range(lanes // 2), "Q": range(lanes // 4)}
    patterns |= {"M3": range(0, lanes, 3), "M4": range(0, lanes, 4)}
    patterns |= {f"VL{n}": range(min(n, lanes)) for n in (1, 2, 3, 4, 8, 16, 32, 64, 128)}
    for make in (S.pset, S.pge):
        masks = run(
            lambda _, make=make: [make(bits, f"PAT_{name}") for name in patterns],
            MASK[:1],
            results=len(patterns),
        )
        for mask, on in zip(masks, patterns.values(), strict=True):
            assert np.flatnonzero(mask).tolist() == [lane * bits // 8 for lane in on]


def test_update_mask():
    counts = (-3, 0, 17, 128, 500)
    masks = run(lambda _: [S.update_mask(n, 16) for n in counts], MASK[:1], results=len(counts))
    for mask, n in zip(masks, counts, strict=True):
        assert np.flatnonzero(mask).tolist() == [2 * lane for lane in range(128) if lane < n]


def test_logic_on_masks():
    def function(p, q, mask):
        return S.pand(p, q, mask), S.por(p, q, mask), S.pxor(p, q, mask), S.pnot(p, mask), S.psel(p, q, mask)

    expected = [P & Q & MASK, (P | Q) & MASK, (P ^ Q) & MASK, ~P & MASK, np.where(MASK, P, Q)]
    assert_same(np.array(run(function, P, Q, MASK, results=5)), np.array(expected))


@pytest.mark.parametrize("part", [0, "HIGHER"])
def test_packing_masks(part):
    packed, unpacked = run(lambda p: (S.ppack(p, part), S.punpack(p, part)), P, results=2)
    first = 128 if part else 0
    assert_same(packed, row_by_row(lambda p: [False] * first + p[::2], bool, P))
    assert_same(
        unpacked, row_by_row(lambda p: [i % 2 == 0 and p[first + i // 2] for i in range(256)], bool, P)
    )


@pytest.mark.parametrize("bits", [8, 16, 32])
def test_interleaving_masks(bits):
    low, high, even, odd = run(lambda p, q: (*S.pintlv(p, q, bits), *S.pdintlv(p, q, bits)), P, Q, results=4)
    p, q = (mask.reshape(len(P), -1, bits // 8) for mask in (P, Q))
    assert_same(np.hstack([low, high]), np.stack([p, q], axis=2).reshape(len(P), -1))
    assert_same(even, np.hstack([p, q])[:, 0::2].reshape(P.shape))
    assert_same(odd, np.hstack([p, q])[:, 1::2].reshape(P.shape))
