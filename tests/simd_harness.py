"""Runs a few `T.simd` calls on given registers, for comparison with lane-by-lane references."""

import numpy as np
import tilelang
import tilelang.ascend.language as T
import torch
from tilelang.ascend.language import simd as S

# Each row of an input is one trip of a loop. More trips than share a dispatch, so the last few run apart.
TRIPS = 33
_BITS = {"bfloat16": "uint16", "float8_e4m3fn": "uint8", "float8_e5m2": "uint8", "float4_e2m1fn": "uint8"}


def random_lanes(dtype, seed=0, low=-100, high=100):
    generator = np.random.default_rng(seed)
    shape = (TRIPS, 256 // np.dtype(dtype).itemsize)
    if np.dtype(dtype).kind == "f":
        return generator.uniform(low, high, shape).astype(dtype)
    return generator.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True)


def random_mask(seed=9):
    """A bit for each byte. One trip has all of them, and one none."""
    bits = np.random.default_rng(seed).random((TRIPS, 256)) < 0.7
    bits[1], bits[2] = True, False
    return bits


def as_bytes(array):
    if array.dtype == bool:
        array = np.packbits(array, axis=1, bitorder="little")
    return np.ascontiguousarray(array).view(np.uint8)


def run_on_bytes(body, *arrays):
    """Calls `body(trip, *buffers)` in a loop. Each array is a buffer of bytes in UB, and comes back."""
    widths = [as_bytes(array).shape[1] for array in arrays]
    starts = np.cumsum([0, *widths]).tolist()
    trips = len(arrays[0])

    @T.prim_func
    def main(data: T.Tensor((trips, starts[-1]), "uint8")):
        with T.Kernel(1):
            buffers = [T.alloc_shared((trips, width), "uint8") for width in widths]
            for k, buffer in enumerate(buffers):
                T.copy(data[:, starts[k] : starts[k + 1]], buffer)
            with T.SimdVF():
                for trip in range(trips):
                    body(trip, *buffers)
            for k, buffer in enumerate(buffers):
                T.copy(buffer, data[:, starts[k] : starts[k + 1]])

    data = torch.from_numpy(np.concatenate([as_bytes(array) for array in arrays], axis=1)).npu()
    tilelang.compile(main, target="ascend")(data)
    return np.split(data.cpu().numpy(), starts[1:-1], axis=1)


def typed(buffer, dtype):
    return T.view(
        buffer, (buffer.shape[0], buffer.shape[1] // np.dtype(dtype).itemsize), str(np.dtype(dtype))
    )


def load(buffer, trip, array):
    return S.pld(buffer[trip, 0]) if array.dtype == bool else S.vld(typed(buffer, array.dtype)[trip, 0])


def run(function, *inputs, results=1):
    """What `function` returns for these registers, and masks (arrays of bool). Narrow floats come as bits."""
    dtypes = []

    def body(trip, *buffers):
        values = function(
            *(load(buffer, trip, array) for buffer, array in zip(buffers, inputs, strict=False))
        )
        for buffer, value in zip(buffers[len(inputs) :], values if results > 1 else [values], strict=True):
            name = value.dtype.rpartition("x")[0]
            dtypes.append(_BITS.get(name, name))
            if name == "bool":
                S.pst(buffer[trip, 0], value)
            else:
                S.vsts(buffer[trip, 0], T.reinterpret(value, "uint8x256"))

    empty = np.zeros((len(inputs[0]), 256), np.uint8)
    outputs = [
        np.unpackbits(raw[:, :32], axis=1, bitorder="little").astype(bool)
        if dtype == "bool"
        else raw.copy().view(dtype)
        for raw, dtype in zip(
            run_on_bytes(body, *inputs, *[empty] * results)[len(inputs) :], dtypes, strict=True
        )
    ]
    return outputs if results > 1 else outputs[0]


def active(mask, array):
    """For each lane of the array, the bit of its first byte."""
    return mask[:, :: array.dtype.itemsize]


def assert_same(actual, expected):
    np.testing.assert_array_equal(actual, expected, strict=True)
