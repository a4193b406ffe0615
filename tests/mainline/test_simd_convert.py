"""`T.simd.vcvt`: which lanes pair up, and how values round and saturate."""

import math

import numpy as np
import pytest
import tilelang.ascend.language as T
import torch
from simd_harness import assert_same, random_lanes, random_mask, run
from tilelang.ascend.language import simd as S

MASK = random_mask()
FP4 = [0, 0.5, 1, 1.5, 2, 3, 4, 6]
TARGETS = {
    "float32": "float16 bfloat16 float8_e4m3fn float8_e5m2 int64 int32 int16",
    "float16": "float32 bfloat16 float8_e4m3fn float8_e5m2 int32 int16 int8 uint8",
    "bfloat16": "float32 float16 float8_e4m3fn float8_e5m2 int32",
    "float8_e4m3fn": "float32",
    "float8_e5m2": "float32",
    "int8": "float16 int16 int32",
    "uint8": "float16 uint16 uint32",
    "int16": "float16 float32 int32 uint32 uint8",
    "uint16": "uint32 uint8",
    "int32": "float32 int64 int16 uint16 uint8",
    "uint32": "int16 uint16 uint8",
    "int64": "float32 int32",
}


def size(name):
    return getattr(torch, name).itemsize


def bits_of(values, name):
    tensor = torch.tensor(np.asarray(values, "float64")).to(getattr(torch, name))
    return tensor.view(torch.uint8).numpy().view(f"uint{8 * size(name)}")


def values_of(bits, name):
    return (
        torch.from_numpy(np.ascontiguousarray(bits).view("uint8")).view(getattr(torch, name)).double().numpy()
    )


def convert(bits, source, target, *mask, **options):
    lanes = 512 if source == "float4_e2m1fn" else 256 // size(source)
    return run(
        lambda x, *m: S.vcvt(T.reinterpret(x, f"{source}x{lanes}"), target, *m, **options), bits, *mask
    )


@pytest.mark.parametrize(
    ("source", "target"), [(s, t) for s, targets in TARGETS.items() for t in targets.split()]
)
def test_lanes_pair_up_by_their_bytes(source, target):
    values = random_lanes(f"uint{8 * size(source)}") % 8
    wide, narrow = max(size(source), size(target)), min(size(source), size(target))
    part = wide // narrow - 1
    expected = np.zeros((len(values), 256 // size(target)))
    for i in range(256 // wide):
        to, origin = (i if size(name) == wide else i * wide // narrow + part for name in (target, source))
        expected[:, to] = values[:, origin] * MASK[:, origin * size(source)]
    assert_same(
        values_of(convert(bits_of(values, source), source, target, MASK, part=part), target), expected
    )


def nearest(choices, value, rounding):
    """Among ascending choices, whose positions alternate between even and odd from 0.0 outwards."""
    below = np.searchsorted(choices, value, "right") - 1
    low, high = choices[below], choices[below + (choices[below] != value)]
    even, odd = (low, high) if (below - np.searchsorted(choices, 0)) % 2 == 0 else (high, low)
    inner, outer = sorted((low, high), key=abs)
    closest = low if value - low < high - value else high
    is_tie = value - low == high - value
    return {
        "R": even if is_tie else closest,
        "A": outer if is_tie else closest,
        "F": low,
        "C": high,
        "Z": inner,
        "O": odd,
    }[rounding]


@pytest.mark.parametrize(
    ("target", "rounding"),
    [(t, r) for t in ("int16", "bfloat16", "float16") for r in "RAFCZ"] + [("float16", "O")],
)
def test_rounding(target, rounding):
    choices = values_of(np.arange(65536, dtype="uint16"), target)
    choices = np.unique(choices[np.isfinite(choices)])
    start = np.random.default_rng(0).integers(0, len(choices) - 1, (4, 64))
    values = (choices[start] + (choices[start + 1] - choices[start]) * (np.arange(64) % 4 / 4)).astype(
        "float32"
    )
    result = values_of(convert(values, "float32", target, round=f"ROUND_{rounding}"), target)[:, ::2]
    assert result.tolist() == [
        [nearest(choices, value, rounding) for value in row] for row in values.tolist()
    ]


@pytest.mark.parametrize(
    ("source", "target", "value", "saturated", "plain"),
    [
        ("float32", "float16", 1e6, 65504, math.inf),
        ("bfloat16", "float16", -(2.0**20), -65504, -math.inf),
        ("float32", "float8_e5m2", math.inf, 57344, math.inf),
        ("float32", "float8_e4m3fn", 1000, 448, math.nan),
        ("float32", "bfloat16", math.nan, math.nan, math.nan),
        ("float32", "bfloat16", -math.inf, -math.inf, -math.inf),
        ("float16", "float32", math.inf, math.inf, math.inf),
        ("float32", "int16", 70000, 32767, 70000 - 65536),
        ("int32", "uint8", -3, 0, 253),
        ("uint32", "int16", 40000, 32767, 40000 - 65536),
    ],
)
def test_saturation(source, target, value, saturated, plain):
    bits = bits_of(np.full((1, 256 // size(source)), value), source)
    results = [values_of(convert(bits, source, target, sat=sat), target)[0, 0] for sat in (True, False)]
    np.testing.assert_array_equal(results, [saturated, plain])


@pytest.mark.parametrize("name", ["float8_e4m3fn", "float8_e5m2"])
def test_every_float8_value_agrees_with_torch(name):
    codes = np.arange(256, dtype="uint8").repeat(4).reshape(4, 256)
    assert_same(convert(codes, name, "float32").astype("float64"), values_of(codes[:, ::4], name))
    halves, limit = np.arange(65536, dtype="uint16").reshape(-1, 128), torch.finfo(getattr(torch, name)).max
    for chunk in np.split(halves, 2):
        expected = values_of(bits_of(values_of(chunk, "float16").clip(-limit, limit), name), name)
        assert_same(values_of(convert(chunk, "float16", name), name)[:, ::2], expected)


def test_merging_fills_in_the_other_part():
    def both_parts(even, odd):
        result = S.alloc_var("float16")
        result[0] = S.vcvt(even, "float16")
        result[0] = S.vcvt(odd, "float16", part=1, mode="MODE_MERGING")
        return result

    a, b = random_lanes("float32", 1), random_lanes("float32", 2)
    assert_same(run(both_parts, a, b), np.stack([a, b], axis=2).reshape(len(a), -1).astype("float16"))


@pytest.mark.parametrize("part", [0, 3])
def test_every_float4_value(part):
    pairs = np.arange(256, dtype="uint8").repeat(4).reshape(4, 256) * (np.arange(256) % 4 == part)
    codes = np.stack([pairs[:, part::4] & 15, pairs[:, part::4] >> 4], axis=2).reshape(4, 128)
    wide = convert(pairs, "float4_e2m1fn", "bfloat16", part=part)
    assert_same(wide, bits_of(np.array([*FP4, *(-float(size) for size in FP4)])[codes], "bfloat16"))
    assert_same(convert(wide, "bfloat16", "float4_e2m1fn", part=part), pairs)


@pytest.mark.parametrize("rounding", "RAFCZ")
def test_rounding_to_float4(rounding):
    values, choices = np.arange(-64, 64)[None] / 8, np.unique([*FP4, *(-size for size in FP4)])
    narrow = convert(bits_of(values, "bfloat16"), "bfloat16", "float4_e2m1fn", round=f"ROUND_{rounding}")
    result = values_of(convert(narrow, "float4_e2m1fn", "bfloat16"), "bfloat16")
    assert result[0].tolist() == [nearest(choices, value, rounding) for value in values[0].clip(-6, 6)]
