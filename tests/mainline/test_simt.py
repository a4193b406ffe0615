"""`T.SimtVF`: threads, fragments, reductions, warps, atomics, random numbers and printing."""

import functools
import math
import operator

import jumar
import pytest
import tilelang
import tilelang.ascend.language as T
import torch
from tracing import refused
from vector_function import findings, run

X = (torch.arange(6 * 50, dtype=torch.int32) * 37 % 101 - 50).reshape(6, 50)


def test_thread_bindings_in_three_dimensions():
    @T.macro
    def body(x, y):
        with T.SimtVF(threads=(25, 2, 6)):
            i, j, k = T.get_thread_bindings()
            y[k, j * T.get_thread_extent() + i] = x[5 - k, 2 * i + j] + T.get_thread_extents()[2]

    assert torch.equal(run(body, X), X.flip(0).reshape(6, 25, 2).mT.reshape(6, 50) + 6)


def test_statements_act_in_sequence_across_threads():
    @T.macro
    def body(x, y):
        with T.SimtVF(threads=50):
            t = T.get_thread_binding()
            y[0, t] = x[0, t]
            step = T.alloc_var("int32", 1)
            while step < 50:
                earlier = T.if_then_else(t >= step, y[0, t - step], 0)
                T.sync_threads()
                y[0, t] += earlier
                step *= 2

    assert torch.equal(run(body, X)[0], X[0].cumsum(0).int())


def test_copies_between_fragments_local_arrays_and_ub():
    @T.macro
    def body(x, y):
        with T.SimtVF(threads=6):
            t = T.get_thread_binding()
            flat, part, own = (
                T.alloc_fragment(300, "float32"),
                T.alloc_fragment((2, 10), "int16"),
                T.alloc_local(4, "int32"),
            )
            T.copy(x, flat)
            T.copy(flat, y)
            T.copy(x[3, 20], part)
            T.copy(part, y[0:2, 0:10])
            T.copy(x[t, 0:4], own)
            T.copy(own, y[5 - t, 46])
            T.fill(y[2, 10:20], 7)

    expected = X.clone()
    expected[:2, :10], expected[:, 46:], expected[2, 10:20] = X[3:5, 20:30], X[:, :4].flip(0), 7
    assert torch.equal(run(body, X), expected)


def test_threads_reach_global_memory_within_its_shape():
    @T.prim_func
    def main(A: T.Tensor((100,), "int32"), B: T.Tensor((130,), "int32")):
        with T.Kernel(3) as bx, T.SimtVF(threads=21):
            for i in T.Parallel(64):
                B[bx * 64 + i] = A[bx * 64 + i] + 1

    a = X.flatten()[:100]
    result = tilelang.compile(main, out_idx=1)(a.npu())
    assert torch.equal(result.cpu(), torch.cat([a, torch.zeros(30, dtype=torch.int32)]) + 1)


REDUCTIONS = {
    "sum": operator.add,
    "max": max,
    "min": min,
    "absmax": lambda total, value: max(total, abs(value)),
    "bitand": operator.and_,
    "bitor": operator.or_,
    "bitxor": operator.xor,
}


@pytest.mark.parametrize("dim", [0, -1])
@pytest.mark.parametrize("kind", REDUCTIONS)
def test_reductions(kind, dim):
    lines = (X if dim else X.T).tolist()

    @T.macro
    def body(x, y):
        with T.SimtVF(threads=30):
            values, dropped = T.alloc_fragment((6, 50), "int32"), T.alloc_fragment(len(lines), "int32")
            kept = T.alloc_fragment((6, 1) if dim else (1, 50), "int32")
            T.copy(x, values)
            getattr(T, f"reduce_{kind}")(values, dropped, dim)
            T.fill(kept, 21)
            T.reduce(x, kept, kind, dim, clear=False)
            T.copy(dropped, y[0, :])
            T.copy(kept, y[1, :])

    y, rule = run(body, X)[:, : len(lines)], REDUCTIONS[kind]
    assert y[0].tolist() == [functools.reduce(rule, line, *[0] * (kind == "absmax")) for line in lines]
    assert y[1].tolist() == [functools.reduce(rule, line, 21) for line in lines]


@pytest.mark.parametrize("op", ["sum", "max", "min"])
def test_reducers_in_both_forms(op):
    combine = {"sum": operator.add, "max": T.max, "min": T.min}[op]

    @T.macro
    def body(x, y):
        with T.SimtVF(threads=64):
            totals, result = T.alloc_reducer(6, "float32", op), T.alloc_fragment(6, "float32")
            older = T.alloc_reducer(5, "float32", op, replication="all")
            for again in range(2):
                T.reducer_init(totals)
                T.fill(older, {"sum": 0, "max": -99, "min": 99}[op])
                for i, j in T.Parallel(6, 50):
                    T.reducer_update(totals[i], x[i, j] + again)
                    older[j % 5] = combine(older[j % 5], x[i, j])
                T.finalize_reducer(totals, result)
                T.finalize_reducer(older)
                for i in T.Parallel(5):
                    y[again, i] = result[i]
                    y[2, i] = older[i]

    y, fold = run(body, X.float()), {"sum": torch.sum, "max": torch.amax, "min": torch.amin}[op]
    assert y[1, :5].tolist() == fold(X + 1, 1)[:5].tolist()
    assert y[2, :5].tolist() == fold(X.reshape(60, 5), 0).tolist()


def test_warp_reductions_and_votes():
    @T.macro
    def body(x, y):
        with T.SimtVF(threads=50):
            t = T.get_thread_binding()
            y[0, t], y[1, t] = T.warp_reduce_sum(x[0, t]), T.warp_reduce_max(x[0, t])
            y[2, t] = T.ballot_sync(x[0, t] > 0, 0xFFFF)
            if t % 3 == 0:
                y[3, t], y[4, t] = T.activemask(), T.warp_reduce_min(x[0, t])
                T.sync_warp()

    y = run(body, X)
    for t in range(50):
        warp = range(t // 32 * 32, min(t // 32 * 32 + 32, 50))
        values, third = X[0, warp].tolist(), [u for u in warp if u % 3 == 0]
        assert y[:3, t].tolist() == [
            sum(values),
            max(values),
            sum(1 << k for k, v in enumerate(values[:16]) if v > 0),
        ]
        assert y[3:5, t].tolist() == (
            [0, 0] if t % 3 else [sum(1 << u % 32 for u in third), X[0, third].min()]
        )


def test_shuffles_work_with_a_warning():
    @T.prim_func
    def main(y: T.Tensor((6, 64), "int32")):
        with T.Kernel(1), T.SimtVF(threads=64):
            t = T.get_thread_binding()
            y[0, t], y[1, t] = T.shfl_xor(t, 5), T.shfl_sync(t, 11, 8)
            y[2, t], y[3, t] = T.shfl_down(t, 3), T.shfl_up(t, 3, 16)
            y[4, t], y[5, t] = T.any_sync(t == 40), T.all_sync(t != 40)

    with jumar.collect() as found:
        y = tilelang.compile(main, out_idx=0)().cpu()
    assert {finding.kind for finding in found} == {"portability"}
    assert y.T.tolist() == [
        [t ^ 5, t // 8 * 8 + 3, t + 3 * (t % 32 < 29), t - 3 * (t % 16 >= 3), t >= 32, t < 32]
        for t in range(64)
    ]


def test_atomics_from_many_blocks():
    @T.prim_func
    def main(
        x: T.Tensor((6, 50), "int32"), out: T.Tensor((4, 50), "int32"), tickets: T.Tensor((300,), "int32")
    ):
        with T.Kernel(6) as bx, T.SimtVF(threads=32):
            for i in T.Parallel(50):
                T.atomic_max(out[0, i % 7], x[bx, i])
                T.atomic_min(out[1, 0], x[bx, i])
                tickets[bx * 50 + i] = T.atomic_add(out[2, 0], 1, return_prev=True)
            T.atomic_add(out[3, :], x[bx, :])

    out, tickets = torch.zeros(4, 50, dtype=torch.int32).npu(), torch.empty(300, dtype=torch.int32).npu()
    assert jumar.check(tilelang.compile(main), X.npu(), out, tickets) == []
    assert out[0, :7].tolist() == [X[:, k::7].max() for k in range(7)]
    assert out[1:3, 0].tolist() == [-50, 300]
    assert out[3].tolist() == X.sum(0).tolist()
    assert sorted(tickets.tolist()) == list(range(300))


def draws(count, threads, draw, dtype, *, seed=7, off=0):
    @T.macro
    def body(x, y):
        with T.SimtVF(threads=threads):
            T.rng_init(seed, off=off)
            for k in range(count):
                y[T.get_thread_binding(), k] = draw()

    return run(body, X, torch.empty(threads, count, dtype=dtype))


def test_philox_gives_the_published_answer():
    assert draws(4, 1, T.rng_rand, torch.int64, seed=0).tolist() == [
        [0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8]
    ]


def philox(seed, seq, block):
    x, key = [block % 2**32, block >> 32, seq % 2**32, seq >> 32], [seed % 2**32, seed >> 32]
    for _ in range(10):
        (a, b), (c, d) = divmod(0xD2511F53 * x[0], 2**32), divmod(0xCD9E8D57 * x[2], 2**32)
        x = [c ^ x[1] ^ key[0], d, a ^ x[3] ^ key[1], b]
        key = [(key[0] + 0x9E3779B9) % 2**32, (key[1] + 0xBB67AE85) % 2**32]
    return x


def test_each_thread_has_a_stream():
    options = {"seed": 2**40 + 5, "off": 2**35 + 5}
    bits = draws(8, 3, T.rng_rand, torch.int64, **options)
    assert bits.tolist() == [
        philox(2**40 + 5, t, 2**33 + 2) + philox(2**40 + 5, t, 2**33 + 3) for t in range(3)
    ]
    uniform = draws(8, 3, T.rng_rand_float, torch.float32, **options)
    assert torch.equal(uniform, bits.float() * 2**-32 + 2**-33)
    radius, angle = (-2 * uniform[:, ::2].log()).sqrt(), 2 * math.pi * uniform[:, 1::2]
    normal = draws(8, 3, lambda: T.rng_rand_float(dist="normal"), torch.float32, **options)
    torch.testing.assert_close(
        normal, torch.stack([radius * angle.sin(), radius * angle.cos()], 2).flatten(1)
    )


def test_a_parallel_loop_draws_in_pairs():
    @T.macro
    def body(x, y):
        with T.SimtVF(threads=4):
            T.rng_init(7)
            for i in T.Parallel(24):
                y[i] = T.rng_rand()

    by_thread = draws(6, 4, T.rng_rand, torch.int64)
    assert torch.equal(
        run(body, X, torch.empty(24, dtype=torch.int64)), by_thread.reshape(4, 3, 2).transpose(0, 1).flatten()
    )


@pytest.mark.parametrize("dtype", [torch.float8_e4m3fn, torch.float8_e5m2])
def test_casts_to_float8_saturate(dtype):
    @T.macro
    def body(x, y):
        with T.SimtVF():
            T.copy(x, T.view(y, dtype=dtype))

    x, limit = torch.tensor([1e9, -math.inf, 0.3, math.nan]), torch.finfo(dtype).max
    y = run(body, x, torch.empty(4, dtype=torch.uint8)).view(dtype)
    torch.testing.assert_close(y.float(), x.clamp(-limit, limit).to(dtype).float(), equal_nan=True)


def test_short_vectors():
    @T.macro
    def body(x, y):
        with T.SimtVF(threads=6):
            t = T.get_thread_binding()
            pairs, last = T.alloc_local(2, "float32x2"), T.alloc_var("int32x2")
            for k in T.vectorized(2):
                pairs[k] = T.cast(x[t, T.Ramp(4 * k, 2, 2)], "float32x2")
            last = T.int32x2(t, 9)
            last = 1 + last * T.Broadcast(t, 2)
            y[t, T.Ramp(0, 1, 2)] = T.Select(pairs[0] > pairs[1], T.max(pairs[0], 0), last)
            y[t, T.Ramp(1, 1, 2)] = y[t, T.Ramp(0, 1, 2)]
            y[t, 3] = T.extract_lane(-last, 1)

    t = torch.arange(6)
    chosen = torch.where(
        X[:, 0:4:2] > X[:, 4:8:2], X[:, 0:4:2].clamp(min=0), torch.stack([t * t, 9 * t], 1) + 1
    )
    assert run(body, X)[:, :4].tolist() == torch.column_stack([chosen[:, 0], chosen, -9 * t - 1]).tolist()


@pytest.mark.parametrize("columns", [20, 21])
def test_undefined_values_are_followed_through_fragments_and_reductions(columns):
    @T.macro
    def body(x, y):
        partial = T.alloc_shared((6, 50), "int32")
        with T.SimtVF():
            values, sums = T.alloc_fragment((6, 50), "int32"), T.alloc_fragment(6, "int32")
            T.copy(x[:, 0:20], partial[:, 0:20])
            T.copy(partial, values)
            for i, j in T.Parallel(6, 50):
                values[i, j] = T.if_then_else(j < columns, values[i, j] * 2, 0)
            T.reduce_sum(values, sums)
            T.copy(sums, y[0, :])

    assert findings(body, X) == ([] if columns == 20 else [("uninitialized", "T.copy(partial, values)")])


def test_every_thread_prints(capfd):
    @T.macro
    def body(x, y):
        T.print(x, "100%")
        with T.SimtVF(threads=2):
            T.print(x[T.get_thread_binding()] / 2.0, "half")
            T.print(msg="done")

    run(body, torch.tensor([3, -4], dtype=torch.int16))
    assert [line for line in capfd.readouterr().out.splitlines() if line.startswith("msg=")] == [
        "msg='100%' BlockIdx=0: buffer=x, index=0, dtype=short value=3",
        "msg='100%' BlockIdx=0: buffer=x, index=1, dtype=short value=-4",
        "msg='half' BlockIdx=0: dtype=float32 value=1.500000",
        "msg='half' BlockIdx=0: dtype=float32 value=-2.000000",
        *["msg='done' BlockIdx=0"] * 2,
    ]


def test_one_thread_can_fail_an_assertion():
    @T.macro
    def body(x, y):
        with T.SimtVF(threads=50):
            T.device_assert(x[0, T.get_thread_binding()] < 99, "too large")

    run(body, X)
    with pytest.raises(jumar.KernelError, match=r"(?s)assertion failed: too large.*T\.device_assert"):
        run(body, X + 99 * (torch.arange(50) == 30).int() * 2)


@pytest.mark.parametrize(
    ("kind", "message", "mistake"),
    [
        (ValueError, "no random stream", lambda x: T.rng_rand()),
        (ValueError, "does not give", lambda x: T.reduce_sum(x, T.alloc_fragment(8, "int64"), 1)),
        (ValueError, "cannot take 'bitor'", lambda x: T.alloc_reducer(1, "int32", "bitor")),
        (TypeError, "element of a reducer", lambda x: x[0, 0] + T.alloc_reducer(1, "int64")[0]),
        (TypeError, "cannot reduce int64", lambda x: T.warp_reduce_sum(x[0, 0])),
        (ValueError, "at most 2048 threads", lambda x: T.SimtVF(threads=(64, 64))),
        (ValueError, "only inside T.SimdVF", lambda x: T.simd.pset(32)),
    ],
)
def test_mistakes_are_refused_at_their_line(kind, message, mistake):
    with refused(kind, message, "lambda x"):

        @T.prim_func
        def main():
            with T.Kernel(1):
                x = T.alloc_shared((4, 8), "int64")
                with T.SimtVF():
                    mistake(x)
