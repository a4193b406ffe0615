"""The loads and stores of `T.simd`."""

import numpy as np
import pytest
import tilelang.ascend.language as T
from simd_harness import (
    TRIPS,
    active,
    as_bytes,
    assert_same,
    load,
    random_lanes,
    random_mask,
    run_on_bytes,
    typed,
)
from tilelang.ascend.language import simd as S

MASK = random_mask()
MEMORY = np.random.default_rng(5).integers(0, 256, (TRIPS, 1024), np.uint8)


def loaded(function, dtype, *others):
    """The register that `function(element of MEMORY, *others)` gives in each trip, as bytes."""

    def body(trip, result, memory, *buffers):
        inputs = [load(buffer, trip, array) for buffer, array in zip(buffers, others, strict=True)]
        value = function(typed(memory, dtype)[trip, 0], *inputs)
        S.vsts(result[trip, 0], T.reinterpret(value, "uint8x256"))

    return run_on_bytes(body, np.zeros((TRIPS, 256), np.uint8), MEMORY, *others)[0].copy()


def stored(function, dtype, *others):
    """MEMORY after `function(element of MEMORY, *others)` in each trip."""

    def body(trip, memory, *buffers):
        function(
            typed(memory, dtype)[trip, 0], *(load(b, trip, a) for b, a in zip(buffers, others, strict=True))
        )

    return run_on_bytes(body, MEMORY, *others)[0].copy().view(dtype)


def after(dtype, writes):
    """MEMORY after `writes(trip)`, which gives positions with their values."""
    memory = MEMORY.copy().view(dtype)
    for trip, row in enumerate(memory):
        for position, value in writes(trip):
            row[position] = value
    return memory


LOADS = {
    "NORM": ("uint32", lambda i: i),
    "NORM_B16": ("uint16", lambda i: i),
    **{f"BRC_B{bits}": (f"uint{bits}", lambda i: 0) for bits in (8, 16, 32)},
    **{f"US_B{bits}": (f"uint{bits}", lambda i: i // 2) for bits in (8, 16)},
    **{f"DS_B{bits}": (f"uint{bits}", lambda i: 2 * i) for bits in (8, 16)},
    **{f"UNPK_B{bits}": (f"uint{bits}", lambda i: None if i % 2 else i // 2) for bits in (8, 16, 32)},
    "UNPK4_B8": ("uint8", lambda i: None if i % 4 else i // 4),
    "BLK": ("uint16", lambda i: i % 16),
    "E2B_B16": ("uint16", lambda i: i // 16),
    "E2B_B32": ("uint32", lambda i: i // 8),
}


@pytest.mark.parametrize("dist", LOADS)
def test_load_distributions(dist):
    dtype, source = LOADS[dist]
    result = loaded(lambda address: S.vld(address, dist), dtype).view(dtype)
    sources = list(map(source, range(result.shape[1])))
    assert result.tolist() == [[0 if i is None else row[i] for i in sources] for row in MEMORY.view(dtype)]


def test_a_broadcast_may_be_wider_than_an_element():
    result = loaded(lambda address: S.vld(address, "BRC_B16"), "uint8").view("uint16")
    assert_same(result, np.repeat(MEMORY.view("uint16")[:, :1], 128, axis=1))


@pytest.mark.parametrize("bits", [8, 16, 32])
@pytest.mark.parametrize("member", [0, 1])
def test_vld2(bits, member):
    dtype = f"uint{bits}"
    result = loaded(lambda address: S.vld2(address, f"DINTLV_B{bits}")[member], dtype)
    assert_same(result.view(dtype), MEMORY[:, :512].view(dtype)[:, member::2])


def test_a_load_advances_its_pointer_afterwards():
    def third(address):
        pointer = S.make_ubuf_ptr(T.access_ptr(address, "r", extent=512), "uint16")
        for step in (384, -256, 0):
            value, pointer[0] = S.vld(pointer, post_inc=step)
        return value

    assert_same(loaded(third, "uint8"), MEMORY[:, 256:512])


@pytest.mark.parametrize(
    ("dtype", "lanes"), [("uint32", "uint32"), ("uint16", "uint16"), ("uint8", "uint16")]
)
def test_vgather2(dtype, lanes):
    index = random_lanes(lanes) % 256
    expected = np.take_along_axis(MEMORY.view(dtype), index.astype(int), axis=1) * active(MASK, index)
    assert_same(loaded(S.vgather2, dtype, index, MASK).view(lanes), expected.astype(lanes))


def test_vgatherb():
    index = random_lanes("uint32") % 32 * 32
    expected = [
        [row[at[byte // 32] + byte % 32] * on[byte // 32 * 4] for byte in range(256)]
        for row, at, on in zip(MEMORY, index, MASK, strict=True)
    ]
    assert loaded(S.vgatherb, "uint16", index, MASK).tolist() == expected


@pytest.mark.parametrize(
    ("dist", "source"), [("NORM", lambda i: i), ("US", lambda i: i // 2), ("DS", lambda i: 2 * i)]
)
def test_pld(dist, source):
    result = loaded(lambda address: S.vdup(1, "uint8", S.pld(address, dist)), "uint32")
    assert result.tolist() == [
        [row[source(i) // 8] >> source(i) % 8 & 1 for i in range(256)] for row in MEMORY
    ]


@pytest.mark.parametrize(("dist", "step"), [("NORM", 1), ("PK", 2)])
def test_pst(dist, step):
    bits = as_bytes(MASK[:, ::step])
    assert_same(
        stored(lambda address, mask: S.pst(address, mask, dist), "uint8", MASK),
        after("uint8", lambda t: enumerate(bits[t])),
    )


@pytest.mark.parametrize(
    ("dist", "lanes", "dtype"),
    [
        ("NORM_B32", "uint32", "uint32"),
        ("NORM_B32", "uint16", "uint16"),
        ("NORM_B8", "uint8", "uint8"),
        ("PK_B16", "uint16", "uint8"),
        ("PK_B32", "uint32", "uint16"),
        ("PK4_B32", "uint32", "uint8"),
    ],
)
@pytest.mark.parametrize("is_constant", [False, True])
def test_masked_stores(dist, lanes, dtype, is_constant):
    def store(address, value, mask):
        first_three = S.pset(8 * a.itemsize, "PAT_VL3")
        S.vsts(
            address,
            T.reinterpret(value, f"{dtype}x{2048 // np.iinfo(dtype).bits}"),
            first_three if is_constant else mask,
            dist,
        )

    def writes(trip):
        on = np.arange(a.shape[1]) < 3 if is_constant else active(MASK, a)[trip]
        return [(i, lane) for i, lane in enumerate(a[trip].astype(dtype)) if on[i]]

    a = random_lanes(lanes)
    assert_same(stored(store, dtype, a, MASK), after(dtype, writes))


def test_a_one_point_store_ignores_its_mask():
    a = random_lanes("uint16")
    result = stored(lambda *operands: S.vsts(*operands, "ONEPT_B32"), "uint16", a, MASK)
    assert_same(result, after("uint16", lambda trip: [(0, a[trip, 0])]))


def test_vst2():
    a, b = random_lanes("uint16", 1), random_lanes("uint16", 2)
    expected = after("uint16", lambda trip: [(i, (a, b)[i % 2][trip, i // 2]) for i in range(256)])
    assert_same(stored(S.vst2, "uint16", a, b), expected)


@pytest.mark.parametrize("is_masked", [False, True])
@pytest.mark.parametrize("update", [False, True])
def test_vsstb(update, is_masked):
    def store(address, value, mask):
        base = S.make_ubuf_ptr(address, "uint16")
        moved = S.vsstb(value, base, 3 << 16 | 2, mask if is_masked else None, update)
        if update:
            S.vsts(moved, value, dist="ONEPT_B16")

    def writes(trip):
        first, on = 0 if update else 32, active(MASK, a)[trip] | (not is_masked)
        blocks = [(first + i // 16 * 48 + i % 16, lane) for i, lane in enumerate(a[trip]) if on[i]]
        return blocks + [(32, a[trip, 0])] * update

    a = random_lanes("uint16")
    assert_same(stored(store, "uint16", a, MASK), after("uint16", writes))


@pytest.mark.parametrize(
    ("dtype", "indices"), [("uint32", "uint32"), ("uint16", "uint16"), ("uint8", "uint16")]
)
def test_vscatter(dtype, indices):
    a, count = random_lanes(indices), 256 // np.dtype(indices).itemsize
    index = np.array([np.random.default_rng(trip).permutation(256)[:count] for trip in range(TRIPS)], indices)
    result = stored(
        lambda address, x, at, mask: S.vscatter(x, address, at, mask), dtype, a.view(dtype), index, MASK
    )
    on = active(MASK, a)
    assert_same(result, after(dtype, lambda t: zip(index[t][on[t]], a[t].astype(dtype)[on[t]], strict=True)))
