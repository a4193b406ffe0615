"""Which thread holds an element of a fragment decides who may update it, and in what order."""

import pytest
import tilelang.ascend.language as T
import torch
from mainline_harness import eighths, findings_of, like, lines_of, run

X = eighths(64, 8, dtype=torch.float32)


def on_threads(body, outputs, threads=64, run=run):
    y, statements = torch.zeros(outputs), T.macro(body)

    @T.prim_func
    def main(X: like(X), Y: like(y)):
        with T.Kernel(1), T.SimtVF(threads=threads):
            statements(X, Y)

    return run(main, X, y)


def row_sums(X, Y):
    sums = T.alloc_fragment(64, "float32")
    T.clear(sums)
    for i, j in T.Parallel(64, 8):
        sums[i] += X[i, j]
    T.copy(sums, Y)


def column_recurrence(X, Y):
    state = T.alloc_fragment(8, "float32")
    T.clear(state)
    for i, j in T.Parallel(64, 8):
        state[j] = X[i, j] - state[j]
    T.copy(state, Y)


def group_maxima(X, Y):
    best = T.alloc_fragment(16, "float32")
    T.fill(best, -1)
    for i in T.Parallel(512):
        group = i // 32
        best[group] = T.max(best[group], X[i // 8, i % 8] + i)
    T.copy(best, Y)


def one_total(X, Y):
    total = T.alloc_fragment(1, "float32")
    total[0] = 0
    for i, j in T.Parallel(64, 8):
        total[0] += X[i, j]
    Y[0] = total[0]


def scratch_of_each_iteration(X, Y):
    twice = T.alloc_fragment(1, "float32")
    for i in T.Parallel(64):
        twice[0] = X[i, 0] * 2
        T.atomic_add(Y[i], twice[0] + 1)


def array_of_each_thread(X, Y):
    thread, pair = T.get_thread_binding(), T.alloc_fragment(2, "float32")
    T.clear(pair)
    for j in range(8):
        pair[j % 2] += X[thread, j]
    Y[thread] = pair[0] - pair[1]


def row_of_each_thread(X, Y):
    thread, row = T.get_thread_binding(), T.alloc_fragment(8, "float32")
    T.copy(X[thread, :], row)
    for j in range(8):
        Y[thread] += row[j]


def choice_of_each_thread(X, Y):
    thread, sign = T.get_thread_binding(), T.alloc_fragment(1, "float32")
    if X[thread, 0] < 0:
        sign[0] = -1
    else:
        sign[0] = 1
    Y[thread] = sign[0]


def same_update_in_every_warp(X, Y):
    thread, column = T.get_thread_binding(), T.alloc_fragment(64, "float32")
    T.clear(column)
    for i in T.serial(64):
        column[i] += X[i, 0]
    Y[thread] = column[thread % 32]


def reducer_that_is_filled(X, Y):
    best = T.alloc_reducer(8, "float32", op="min")
    T.fill(best, float("inf"))
    for i, j in T.Parallel(64, 8):
        best[j] = T.min(best[j], X[i, j] + j)
    T.finalize_reducer(best)
    for j in T.Parallel(8):
        Y[j] = best[j]


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (row_sums, X.sum(1)),
        (column_recurrence, X[1::2].sum(0) - X[::2].sum(0)),
        (group_maxima, (X.flatten() + torch.arange(512)).view(16, 32).amax(1)),
        (one_total, X.sum().view(1)),
        (scratch_of_each_iteration, X[:, 0] * 2 + 1),
        (array_of_each_thread, X[:, ::2].sum(1) - X[:, 1::2].sum(1)),
        (row_of_each_thread, X.sum(1)),
        (choice_of_each_thread, torch.where(X[:, 0] < 0, -1.0, 1.0)),
        (same_update_in_every_warp, X[:32, 0].repeat(2)),
        (reducer_that_is_filled, X.amin(0) + torch.arange(8)),
    ],
)
def test_every_update_counts(body, expected):
    assert torch.equal(on_threads(body, len(expected)), expected)


def test_one_thread_takes_the_iterations_in_order():
    def body(X, Y):
        for i in T.Parallel(64):
            Y[i] = X[i, 0] + (Y[i - 1] if i > 0 else 0.0)

    assert torch.equal(on_threads(body, 64, threads=1), X[:, 0].cumsum(0))


def test_a_sum_that_is_never_cleared_is_an_error():
    def body(X, Y):
        sums = T.alloc_fragment(64, "float32")
        for i, j in T.Parallel(64, 8):
            sums[i] += X[i, j]
        T.copy(sums, Y)

    (finding,), _ = on_threads(body, 64, run=findings_of)
    assert (finding.kind, finding.severity) == ("uninitialized", "error")
    assert lines_of(finding) == "sums[i] += X[i, j]"


def test_a_fragment_ends_with_its_vector_function():
    @T.prim_func
    def main(X: like(X), Y: like(X)):
        with T.Kernel(1):
            kept = T.alloc_fragment((64, 8), "float32")
            with T.SimtVF(threads=32):
                T.copy(X, kept)
            with T.SimtVF(threads=64):
                T.copy(kept, Y)

    (finding,), _ = findings_of(main, X, X)
    assert (finding.kind, lines_of(finding)) == ("uninitialized", "with T.SimtVF(threads=64):")
