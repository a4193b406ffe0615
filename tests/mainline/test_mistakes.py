"""Mistakes that only this dialect allows: threads that race, zero divisors, unit flags and locks."""

import pytest
import tilelang
import tilelang.ascend.language as T
import torch
from mainline_harness import MANUAL, findings_of, run
from tracing import refused
from vector_function import findings
from vector_function import run as run_body

X = torch.arange(1, 257, dtype=torch.int32)
NO_BARRIERS = {tilelang.PassConfigKey.TL_DISABLE_THREAD_STORAGE_SYNC: True}


@T.macro
def sums_into_one_element(x, y):
    with T.SimtVF(threads=64):
        for i in T.Parallel(256):
            y[0] += x[i]


@T.macro
def shifts_in_place(x, y):
    with T.SimtVF(threads=64):
        for i in T.Parallel(255):
            x[i] = x[i + 1]


@T.macro
def scatters_twice(x, y):
    with T.SimtVF(threads=64):
        for i, j in T.Parallel(16, 16):
            y[i * 15 + j] = x[i * 16 + j]


@T.macro
def counts_without_atomics(x, y):
    with T.SimtVF(threads=128):
        y[x[T.get_thread_binding()] % 4] += 1


@pytest.mark.parametrize(
    "body", [sums_into_one_element, shifts_in_place, scatters_twice, counts_without_atomics]
)
def test_threads_that_meet_in_one_statement_race(body):
    assert {kind for kind, _ in findings(body, X)} == {"race"}


def test_threads_may_store_one_value_or_keep_to_their_own_elements():
    @T.macro
    def body(x, y):
        with T.SimtVF(threads=64):
            for i in T.Parallel(128):
                y[i * 7 % 128] += x[i]
                y[128] = 5
            t = T.get_thread_binding()
            if t < 32:
                y[160 + t] = y[161 + t]

    result = run_body(body, X)
    assert torch.equal(result[torch.arange(128) * 7 % 128], X[:128])
    assert result[128] == 5


@pytest.mark.parametrize(("blocks", "clashing"), [(40, 17), (1000, 999), (40, None)])
def test_threads_that_meet_only_in_a_later_block(blocks, clashing):
    @T.prim_func
    def main(Places: T.Tensor((blocks, 64), "int32"), Y: T.Tensor((blocks, 64), "int32")):
        with T.Kernel(blocks) as block, T.SimtVF(threads=64):
            for i in T.Parallel(64):
                Y[block, Places[block, i]] = i

    places = torch.arange(64, dtype=torch.int32).repeat(blocks, 1)
    if clashing:
        places[clashing, 50] = 3
    found, _ = findings_of(main, places, torch.zeros_like(places))
    assert [(each.kind, f"block {clashing}" in each.render()) for each in found] == [("race", True)] * bool(
        clashing
    )


def exchange(threads, waits):
    @T.prim_func
    def main(A: T.Tensor(threads, "int32"), B: T.Tensor(threads, "int32")):
        with T.Kernel(1):
            shared = T.alloc_shared(threads, "int32")
            with T.SimtVF(threads=threads):
                t = T.get_thread_binding()
                shared[t] = A[t]
                if waits:
                    T.sync_threads()
                B[t] = shared[threads - 1 - t]

    return main


@pytest.mark.parametrize(
    ("threads", "waits", "configs"), [(256, False, {}), (256, True, NO_BARRIERS), (32, False, NO_BARRIERS)]
)
def test_barriers_and_warps_order_threads(threads, waits, configs):
    a = X[:threads]
    assert torch.equal(run(exchange(threads, waits), a, torch.zeros_like(a), pass_configs=configs), a.flip(0))


def test_a_missing_barrier_is_a_race():
    (finding,), _ = findings_of(exchange(256, False), X, X, pass_configs=NO_BARRIERS)
    assert (finding.kind, finding.severity) == ("race", "error")
    assert {place.source for place in finding.locations} == {
        "shared[t] = A[t]",
        "B[t] = shared[threads - 1 - t]",
    }
    assert "T.sync_threads()" in finding.render()


def test_dividing_by_zero_warns_unless_it_is_guarded():
    @T.macro
    def body(x, y):
        zero = x[0] - 1
        y[0] = x[1] // zero
        y[1] = T.if_then_else(zero != 0, 7 // zero, 0)
        if zero != 0 and 7 % zero == 1:
            y[2] = 7 // zero
        with T.SimtVF(threads=32):
            for i in T.Parallel(8):
                y[8 + i] = 7 % (x[i] - 4)
                if x[i] != 4:
                    y[16 + i] = 7 // (x[i] - 4)
                if zero != 0:
                    y[24 + i] = 7 // zero

    assert findings(body, X) == [("invalid", "y[0] = x[1] // zero"), ("invalid", "y[8 + i] = 7 % (x[i] - 4)")]


def square(on_product, on_copy):
    @T.prim_func
    def main(A: T.Tensor((16, 16)), C: T.Tensor((16, 16))):
        with T.Kernel(1):
            a, c = T.alloc_l1((16, 16), "float32"), T.alloc_l0c((16, 16), "float32")
            T.copy(A, a)
            T.gemm(a, a, c, transpose_B=True, clear_accum=True, unit_flag_ctrl=on_product)
            T.copy(c, C, unit_flag_ctrl=on_copy)

    return main


def test_unit_flags_must_pair():
    for on_product in (None, 2):
        with refused(ValueError, "would wait for ever", "T.copy(c, C"):
            square(on_product, 3)
    (finding,), _ = findings_of(square(3, None), torch.eye(16), torch.eye(16))
    assert "no copy lowers" in finding.message
    assert torch.equal(run(square(3, 3), 2 * torch.eye(16), torch.eye(16)), 4 * torch.eye(16))


def handed_over(store_waits):
    @T.prim_func
    def main(A: T.Tensor(256, "int32"), B: T.Tensor(256, "int32")):
        with T.Kernel(1):
            tile = T.alloc_shared(256, "int32")
            T.ascend_get_buf("PIPE_MTE2", 0, mode=True)
            T.copy(A, tile)
            T.ascend_rls_buf("PIPE_MTE2", 0, mode=True)
            T.ascend_get_buf("PIPE_MTE3", 0, mode=not store_waits)
            T.copy(tile, B)
            T.ascend_rls_buf("PIPE_MTE3", 0, mode=not store_waits)

    return main


def test_a_lock_that_does_not_wait_still_signals():
    assert torch.equal(run(handed_over(True), X, torch.zeros_like(X), **MANUAL), X)
    assert findings_of(handed_over(False), X, X, **MANUAL)[0][0].kind == "race"


def test_torch_functions_say_what_to_use():
    @T.macro
    def body(x, y):
        y[0] = torch.exp(x[0])

    with refused(TypeError, "runs on the host", "torch.exp"):
        run_body(body, X)


def test_tvms_methods_work_or_say_what_to_use():
    @T.macro
    def compare(x, y):
        y[0], y[1] = x[0].equal(x[0] * 1), x[0].equal(x[0] + 1)

    @T.macro
    def point(x, y):
        x.access_ptr("r", offset=8)

    assert run_body(compare, torch.full((8,), 3.0))[:2].tolist() == [1, 0]
    with refused(NotImplementedError, "T.access_ptr", "x.access_ptr"):
        run_body(point, X)
