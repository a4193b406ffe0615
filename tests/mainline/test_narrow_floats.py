"""Every conversion to and from float8 and float4, over all values, against `ml_dtypes`."""

import ml_dtypes
import numpy as np
import pytest
import tilelang
import tilelang.ascend.language as T
import torch
from tilelang.ascend.language import simd as S

FLOAT8 = ["float8_e4m3fn", "float8_e5m2"]
TILE = 4096  # elements


def numpy_type(name):
    return np.dtype(getattr(ml_dtypes, name, name))


def all_values(name):
    """For float32: every bfloat16, which includes each tie of a narrower float, and both its neighbours."""
    if name == "float32":
        bits = np.arange(65536, dtype="uint32") << 16
        return np.concatenate([bits - 1, bits, bits + 1]).view("float32")
    size = numpy_type(name).itemsize
    return np.resize(np.arange(256**size, dtype=f"uint{8 * size}"), max(256**size, TILE)).view(
        numpy_type(name)
    )


def converted(body, data, source, target, count):
    """`body(x, y)` converts a tile. `data` and the result are bytes."""
    sizes = [TILE * T.dtype(name).bits // 8 for name in (source, target)]

    @T.prim_func
    def main(X: T.Tensor((count, sizes[0]), "uint8"), Y: T.Tensor((count, sizes[1]), "uint8")):
        with T.Kernel(count) as tile:
            x, y = T.alloc_shared(sizes[0], "uint8"), T.alloc_shared(sizes[1], "uint8")
            T.copy(X[tile, :], x)
            body(T.view(x, TILE, source), T.view(y, TILE, target))
            T.copy(y, Y[tile, :])

    data = torch.from_numpy(data.view("uint8").reshape(count, -1))
    return tilelang.compile(main, out_idx=-1)(data.npu()).cpu().numpy().ravel()


@T.macro
def in_threads(x, y):
    with T.SimtVF():
        for i in T.Parallel(TILE):
            y[i] = x[i]


def in_registers(**options):
    @T.macro
    def body(x, y):
        ratio = max(x.dtype.bits, y.dtype.bits) // min(x.dtype.bits, y.dtype.bits)
        lanes = 2048 // max(x.dtype.bits, y.dtype.bits)
        with T.SimdVF():
            for i in range(TILE // lanes):
                if x.dtype.bits < y.dtype.bits:
                    S.vsts(y[i * lanes], S.vcvt(S.vld(x[i * lanes], "UNPK4_B8"), y.dtype))
                else:
                    narrow = S.vcvt(S.vld(x[i * lanes]), y.dtype, **options)
                    S.vsts(y[i * lanes], narrow, dist="PK4_B32" if ratio == 4 else "PK_B16")

    return body


def assert_agrees(actual, values, target, saturates=True):
    """Signs of zero count, and the bits of a NaN do not."""
    limit = float(ml_dtypes.finfo(numpy_type(target)).max) if saturates else np.inf
    with np.errstate(invalid="ignore", over="ignore"):
        expected = values.astype("float32").clip(-limit, limit).astype(numpy_type(target)).astype("float32")
        actual = actual.view(numpy_type(target)).astype("float32")
    np.testing.assert_array_equal(actual, expected)
    assert (np.signbit(actual) == np.signbit(expected))[~np.isnan(expected)].all()


@pytest.mark.parametrize("target", FLOAT8)
@pytest.mark.parametrize("source", ["float32", "float16", "bfloat16"])
@pytest.mark.parametrize("way", ["threads", "saturating", "plain"])
def test_narrowing_to_float8(source, target, way):
    values, body = (
        all_values(source),
        in_threads if way == "threads" else in_registers(sat=way == "saturating"),
    )
    assert_agrees(
        converted(body, values, source, target, len(values) // TILE), values, target, way != "plain"
    )


@pytest.mark.parametrize("source", FLOAT8)
@pytest.mark.parametrize(
    ("target", "body"),
    [("float32", in_registers()), *((name, in_threads) for name in ("float32", "float16", "bfloat16"))],
)
def test_widening_float8(source, target, body):
    values = all_values(source)
    assert_agrees(converted(body, values, source, target, 1), values, target, saturates=False)


def nibbles(pairs):
    return np.stack([pairs & 15, pairs >> 4], axis=1).ravel()


def test_narrowing_to_float4():
    values = all_values("bfloat16")
    values[(values.view("uint16") & 0x7FFF) > 0x7F80] = 0  # float4 has no NaN
    pairs = converted(in_registers(), values, "bfloat16", "float4_e2m1fn", len(values) // TILE)
    assert_agrees(nibbles(pairs), values, "float4_e2m1fn")


def test_widening_float4():
    pairs = np.resize(np.arange(256, dtype="uint8"), TILE // 2)
    wide = converted(in_registers(), pairs, "float4_e2m1fn", "bfloat16", 1)
    assert_agrees(wide, nibbles(pairs).view(ml_dtypes.float4_e2m1fn), "bfloat16")
