"""Whole `T.SimdVF` blocks: variables, loops, what the checker finds, and what is refused."""

import jumar
import pytest
import tilelang.ascend.language as T
import torch
from tilelang.ascend.language import simd as S
from tilelang.layout import make_ascend_compact_nz_layout, make_ascend_l0c_layout
from tracing import refused
from vector_function import findings, run

X = torch.arange(40 * 128, dtype=torch.float32).reshape(40, 128) % 97 - 40


def test_variables_carry_values_and_bindings_keep_theirs():
    @T.macro
    def add_to(total: T.Ref, value):
        total = S.vadd(total, value)

    @T.macro
    def body(x, y):
        with T.SimdVF():
            total = T.alloc_var("float32x64", init=S.vdup(0, "float32"))
            pair = S.alloc_local(2, "float32")
            pair[0], pair[1] = S.vld(x[0, 0]), S.vld(x[0, 64])
            for row in range(40):
                before = total
                add_to(total, S.vld(x[row, 0]))
                S.vsts(y[row, 0], before)
                pair[0], pair[1] = pair[1], pair[0]
                S.vsts(y[row, 64], pair[0])

    y = run(body, X)
    assert torch.equal(y[:, :64], X[:, :64].cumsum(0) - X[:, :64])
    assert torch.equal(y[:, 64:], X[0].reshape(2, 64).flip(0).repeat(20, 1))


def test_softmax_of_rows_with_a_tail():
    @T.macro
    def body(x, y):
        with T.SimdVF():
            parts = S.alloc_local(2, "float32")
            for row in range(40):
                most = S.vdupv(S.vcmax(S.vld(x[row, 0])))
                total = S.alloc_var("float32")
                total = S.vdup(0, "float32")
                for k in range(2):
                    parts[k] = S.vexpdif(S.vld(x[row, 64 * k]), most, S.update_mask(100 - 64 * k))
                    total = S.vadd(total, parts[k])
                for k in range(2):
                    S.vsts(y[row, 64 * k], S.vdiv(parts[k], S.vdupv(S.vcadd(total))))

    expected = torch.nn.functional.pad((X[:, :100] / 8).softmax(1), (0, 28))
    torch.testing.assert_close(run(body, X / 8), expected)


@pytest.mark.parametrize("step", [64, "run-time"])
def test_pointers_advance_through_nested_loops(step):
    @T.macro
    def body(x, y):
        with T.SimdVF():
            source = S.make_ubuf_ptr(x[39, 64], "float32")
            target = S.make_ubuf_ptr(y[0, 0], "float32")
            back = T.alloc_var("int32", -64) if step == "run-time" else -step
            for _ in range(39):
                for _ in range(2):
                    value, source = S.vld(source, post_inc=back)
                    target = S.vsstb(value, target, 1 << 16 | 8, update=True)
            for _ in range(2):
                value, source = S.vld(source, post_inc=back)
                target = S.vsstb(value, target, 1 << 16 | 8, update=True)

    assert torch.equal(run(body, X), X.reshape(80, 64).flip(0).reshape(40, 128))


@pytest.mark.parametrize("by_pointer", [False, True])
def test_an_address_in_fractals_is_where_the_element_is_stored(by_pointer):
    @T.macro
    def body(x, y):
        fractals = T.alloc_shared((41, 128), "float32")
        T.annotate_layout({fractals: make_ascend_compact_nz_layout(fractals)})
        with T.SimdVF():
            for row, half in T.grid(40, 2):
                start = (
                    S.make_ubuf_ptr(fractals[row, 64 * half], "float32")
                    if by_pointer
                    else T.access_ptr(fractals[row, 64 * half])
                )
                S.vsstb(S.vld(x[row, 64 * half]), start, 41 << 16)
        with T.SimtVF():
            T.copy(fractals[0:40, :], y)

    assert torch.equal(run(body, X), X)


def test_a_register_holds_four_rows_of_an_accumulator_s_fractal():
    @T.macro
    def body(x, y):
        fractals = T.alloc_shared((32, 128), "float32")
        T.annotate_layout({fractals: make_ascend_l0c_layout(fractals)})
        with T.SimtVF():
            T.copy(x[0:32, :], fractals)
        with T.SimdVF():
            S.vsts(y[0, 0], S.vld(fractals[4, 48]))
            S.vsts(y[0, 64], S.vld(S.make_ubuf_ptr(fractals[4, 48], "float32")))

    assert torch.equal(run(body, X)[0], X[4:8, 48:64].flatten().repeat(2))


@pytest.mark.parametrize("lanes", [64, 50])
def test_a_loop_accumulates_in_order(lanes):
    @T.macro
    def body(x, y):
        with T.SimdVF():
            totals, mask = S.alloc_local(2, "float32"), S.update_mask(lanes)
            totals[0], totals[1] = S.vld(x[0, 64]), S.vld(x[1, 64])
            for row in range(40):
                value = S.vld(x[row, 0])
                totals[0] = S.vsub(value, totals[0], mask)
                S.vaxpy(totals[1], value, row, mask, "MODE_MERGING")
            for k in range(2):
                S.vsts(y[k, 0], totals[k])

    first, second, on = X[0, 64:], X[1, 64:], torch.arange(64) < lanes
    for row, value in enumerate(X[:, :64]):
        first, second = (value - first) * on, second + value * row * on
    assert torch.equal(run(body, X)[:2, :64], torch.stack([first, second]))


def test_a_fill_of_part_of_a_register_draws_a_warning():
    @T.macro
    def body(x, y):
        with T.SimdVF():
            T.fill(y[0, 3:67], 1)

    assert findings(body, X) == [("portability", "T.fill(y[0, 3:67], 1)")]


def test_overlapping_stores_keep_their_order():
    @T.macro
    def body(x, y):
        with T.SimdVF():
            flat = T.reshape(y, (40 * 128,))
            for row in range(40):
                S.vsts(flat[row * 8], S.vld(x[row, 0]))
                S.vsts(flat[row * 8 + 16], S.vld(x[row, 64]))

    expected = torch.zeros(40 * 128)
    for row in range(40):
        expected[row * 8 :][:64], expected[row * 8 + 16 :][:64] = X[row, :64], X[row, 64:]
    with jumar.override(check=False):  # on the chip they race
        assert torch.equal(run(body, X).flatten(), expected)


def test_scalars_loops_and_reductions():
    @T.macro
    def body(x, y):
        sums = T.alloc_shared((40,), "float32")
        with T.SimdVF():
            T.fill(y, 2.0)
            T.reduce_sum(x, sums, dim=1)
            for i, j in T.Parallel(40, 64):
                y[i, j] = x[i, j] * y[i, j]
            for row in range(40):
                if row % 2 == 0:
                    S.vsts(y[row, 64], S.vmuls(S.vld(x[row, 64]), sums[row]))

    expected = torch.hstack([2 * X[:, :64], X[:, 64:] * X.sum(1, keepdim=True)])
    expected[1::2, 64:] = 2
    assert torch.equal(run(body, X), expected)


@pytest.mark.parametrize(("barrier", "is_enough"), [(None, False), ("VLD_VST", False), ("VST_VLD", True)])
def test_a_load_needs_a_barrier_after_a_store(barrier, is_enough):
    @T.macro
    def body(x, y):
        with T.SimdVF():
            for row in range(40):
                S.vsts(y[row, 3], S.vld(x[row, 0]), dist="ONEPT_B32")
            S.vsts(x[0, 0], S.vld(y[7, 4], "BRC_B32"))
            if barrier:
                S.mem_bar(barrier)
            S.vsts(x[1, 0], S.vld(y[7, 3], "BRC_B32"))

    load = 'S.vsts(x[1, 0], S.vld(y[7, 3], "BRC_B32"))'
    assert findings(body, X) == ([] if is_enough else [("race", load)])


def test_a_register_that_both_use_orders_a_store_and_a_load():
    @T.macro
    def body(x, y):
        with T.SimdVF():
            total = S.alloc_var("float32")
            for row in range(40):
                total = S.vld(y[0, 0])
                S.vaxpy(total, S.vld(x[row, 0]), 2)
                S.vsts(y[0, 0], total)

    assert torch.equal(run(body, X)[0, :64], 2 * X.sum(0)[:64])


@pytest.mark.parametrize("loaded", [0, 1])
def test_the_registers_of_an_array_are_told_apart(loaded):
    @T.macro
    def body(x, y):
        with T.SimdVF():
            pair = S.alloc_local((2,), "float32")
            pair[1] = S.vld(x[0, 0])
            S.vsts(y[0, 0], pair[1])
            pair[loaded] = S.vld(y[0, 0])
            S.vsts(y[1, 0], pair[loaded])

    assert findings(body, X) == ([] if loaded else [("race", "pair[loaded] = S.vld(y[0, 0])")])


@pytest.mark.parametrize("barrier", [None, "VLD_VST"])
def test_storing_a_constant_needs_a_barrier_after_a_load(barrier):
    @T.macro
    def body(x, y):
        with T.SimdVF():
            for row in range(40):
                value = S.vld(x[row, 0])
                S.vsts(y[row, 0], value)
                S.vsts(x[row, 64], S.vadds(S.vld(x[row, 64]), 1))
                if barrier:
                    S.mem_bar(barrier)
                S.vsts(x[row, 0], S.vdup(0.0, "float32"))

    assert findings(body, X) == ([] if barrier else [("race", 'S.vsts(x[row, 0], S.vdup(0.0, "float32"))')])


@pytest.mark.parametrize("barrier", [None, "VST_VST"])
def test_stores_from_two_registers_need_a_barrier(barrier):
    @T.macro
    def body(x, y):
        with T.SimdVF():
            first, second = S.vld(x[0, 0]), S.vld(x[1, 0])
            for start in range(4):
                S.vsts(y[0, 8 * start], first)
            S.vsts(y[0, 32], first)
            S.vsts(y[0, 96], second, S.update_mask(32))
            if barrier:
                S.mem_bar(barrier)
            S.vsts(y[0, 95], second, dist="ONEPT_B32")

    assert findings(body, X) == ([] if barrier else [("race", 'S.vsts(y[0, 95], second, dist="ONEPT_B32")')])


@pytest.mark.parametrize(("second", "races"), [(56, True), (64, False), (72, True)])
def test_stores_meet_within_a_row_or_in_the_next(second, races):
    @T.macro
    def body(x, y):
        with T.SimdVF():
            for row in range(39):
                S.vsts(y[row, 0], S.vld(x[row, 0]))
                S.vsts(y[row, second], S.vld(x[row, 64]))

    assert [kind for kind, _ in findings(body, X)] == ["race"] * races


@pytest.mark.parametrize("lanes", [24, 25])
def test_undefined_lanes_matter_only_if_they_reach_the_output(lanes):
    @T.macro
    def body(x, y):
        short = T.alloc_shared((40, 64), "float32")
        with T.SimdVF():
            for row in range(40):
                S.vsts(short[row, 0], S.vld(x[row, 0]), S.update_mask(24))
            S.mem_bar("VST_VLD")
            for row in range(40):
                value = S.vld(short[row, 0])
                even, odd = S.vdintlv(S.vadds(value, 1), value)
                narrow = S.vcvt(S.vintlv(even, odd)[0], "float16")
                S.vsts(y[row, 0], S.vcadd(S.vcvt(narrow, "float32"), S.update_mask(lanes)))

    assert findings(body, X) == ([] if lanes == 24 else [("uninitialized", "value = S.vld(short[row, 0])")])


@pytest.mark.parametrize("lanes", [8, 9])
def test_a_load_may_pass_the_end_of_a_buffer_if_those_lanes_are_dropped(lanes):
    @T.macro
    def body(x, y):
        with T.SimdVF():
            value = S.vld(x[39, 120])
            S.vsts(y[0, 0], S.vadds(value, 1, S.update_mask(lanes)))

    assert findings(body, X) == ([] if lanes == 8 else [("out-of-bounds", "value = S.vld(x[39, 120])")])


@pytest.mark.parametrize(
    ("kind", "message", "mistake"),
    [
        (TypeError, "operators do not work", lambda x, g: S.vld(x[0]) + S.vld(x[0])),
        (TypeError, "float32 and float16", lambda x, g: S.vadd(S.vld(x[0]), S.vdup(1, "float16"))),
        (TypeError, "must be a register", lambda x, g: S.vadd(S.vld(x[0]), 1.0)),
        (TypeError, "must be a mask", lambda x, g: S.vabs(S.vld(x[0]), S.vld(x[0]))),
        (ValueError, "reach only UB", lambda x, g: S.vld(g[0])),
        (ValueError, "`dist` must be one of", lambda x, g: S.vld(x[0], "BRC_B64")),
        (ValueError, "needs a pointer", lambda x, g: S.vld(x[0], post_inc=64)),
        (ValueError, "changed in place", lambda x, g: S.vmula(*[S.vld(x[0])] * 3)),
        (ValueError, "nothing to merge", lambda x, g: S.vsts(x[0], S.vabs(S.vld(x[0]), mode="MODE_MERGING"))),
        (ValueError, "no conversion", lambda x, g: S.vcvt(S.vld(x[0]), "uint8")),
        (ValueError, "`part` must be one of 0, 1", lambda x, g: S.vcvt(S.vld(x[0]), "float16", part=2)),
        (IndexError, "outside the shape", lambda x, g: S.alloc_local(2, "float32")[2]),
        (ValueError, "only inside T.SimtVF", lambda x, g: T.get_thread_binding()),
    ],
)
def test_mistakes_are_refused_at_their_line(kind, message, mistake):
    with refused(kind, message, "lambda x, g"):

        @T.prim_func
        def main(g: T.Tensor((64,), "float32")):
            with T.Kernel(1):
                x = T.alloc_shared((64,), "float32")
                with T.SimdVF():
                    mistake(x, g)
