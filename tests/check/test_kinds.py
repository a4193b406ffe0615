"""Bugs of each kind as a user writes them, so that they pass through the whole compiler."""

import jumar
import pytest
import tilelang
import tilelang.language as T
import torch

N = 64
VECTOR_BUGS, CUBE_BUGS = {}, {}


def bug(table, kind, culprit):
    """Registers a macro whose one error is of this kind, and names a line that holds `culprit`."""

    def register(function):
        table[function.__name__] = T.macro(function), kind, culprit

    return register


@bug(VECTOR_BUGS, "race", "T.copy(X[1, :], a)")
def two_loads_into_one_buffer(X, Y, a, b, me):
    T.copy(X[0, :], a)
    T.copy(X[1, :], a)


@bug(VECTOR_BUGS, "race", "T.copy(b, Y[me, :])")
def two_stores_to_one_row(X, Y, a, b, me):
    T.tile.fill(a, 1.0)
    T.tile.fill(b, 2.0)
    T.barrier_all()
    T.copy(a, Y[me, :])
    T.copy(b, Y[me, :])


@bug(VECTOR_BUGS, "race", "T.copy(X[(me + 2) % 4, :], a)")
def in_place_with_another_blocks_row(X, Y, a, b, me):
    T.copy(X[(me + 2) % 4, :], a)
    T.barrier_all()
    T.copy(a, X[me, :])


@bug(VECTOR_BUGS, "race", "Y[0, me] =")
def scalars_in_one_cache_line(X, Y, a, b, me):
    Y[0, me] = X[me, 0]


@bug(VECTOR_BUGS, "race", "b[i] =")
def parallel_loop_before_its_load(X, Y, a, b, me):
    T.copy(X[me, :], a)
    for i in T.Parallel(N):
        b[i] = a[i] + a[i]


@bug(VECTOR_BUGS, "unmatched-flag", "T.set_flag")
def set_in_a_loop_and_awaited_after_it(X, Y, a, b, me):
    for _ in T.serial(2):
        T.set_flag("mte2", "v", 1)
    T.wait_flag("mte2", "v", 1)


@bug(VECTOR_BUGS, "deadlock", "T.sync_all()")
def barrier_that_one_core_skips(X, Y, a, b, me):
    if me < 3:
        T.sync_all()


@bug(VECTOR_BUGS, "uninitialized", "T.tile.axpy")
def accumulator_never_cleared(X, Y, a, b, me):
    T.copy(X[me, :], a)
    T.barrier_all()
    T.tile.axpy(b, a, 2.0)
    T.barrier_all()
    T.copy(b, Y[me, :])


@bug(VECTOR_BUGS, "uninitialized", "T.cast(a[0]")
def address_from_an_unwritten_element(X, Y, a, b, me):
    T.copy(X[T.cast(a[0], "int32"), :], b)


@bug(VECTOR_BUGS, "uninitialized", "atomic_add")
def atomic_add_into_a_fresh_output(X, Y, a, b, me):
    T.copy(X[me, :], a)
    T.barrier_all()
    T.tile.atomic_add(Y[0, :], a)


@bug(VECTOR_BUGS, "out-of-bounds", "a[i] = 1.0")
def scalar_loop_one_too_far(X, Y, a, b, me):
    T.copy(X[me, :], b)
    T.barrier_all()
    for i in T.serial(N + 1):
        a[i] = 1.0
    T.copy(b, Y[me, :])


@bug(VECTOR_BUGS, "out-of-bounds", "T.copy(X[me - 1, :], a)")
def row_before_the_tensor(X, Y, a, b, me):
    T.copy(X[me - 1, :], a)


@bug(CUBE_BUGS, "race", "T.mma")
def multiply_before_its_operands_arrive(X, Y, l1, left, right, acc):
    T.copy(l1, left)
    T.copy(l1, right)
    T.mma(left, right, acc, init=True)


@bug(CUBE_BUGS, "race", "T.copy(acc, Y)")
def store_before_the_multiply_ends(X, Y, l1, left, right, acc):
    T.copy(l1, left)
    T.copy(l1, right)
    T.barrier_all()
    T.mma(left, right, acc, init=True)
    T.copy(acc, Y)


@bug(CUBE_BUGS, "race", "T.copy(X, l1)")
def reload_while_l0_is_being_filled(X, Y, l1, left, right, acc):
    T.copy(l1, left)
    T.copy(X, l1)


@bug(CUBE_BUGS, "uninitialized", "T.mma")
def operand_never_loaded(X, Y, l1, left, right, acc):
    T.copy(l1, left)
    T.barrier_all()
    T.mma(left, right, acc, init=True)
    T.barrier_all()
    T.copy(acc, Y)


def expect(function, argument, kind, culprit):
    kernel = tilelang.compile(function, out_idx=[-1])
    [error] = (finding for finding in jumar.check(kernel, argument.npu()) if finding.is_error)
    assert error.kind == kind
    assert any(culprit in place.source for place in error.locations)


@pytest.mark.parametrize("name", VECTOR_BUGS)
def test_on_the_vector_cores(name):
    body, kind, culprit = VECTOR_BUGS[name]

    @T.prim_func
    def main(X: T.Tensor((4, N), "float32"), Y: T.Tensor((4, N), "float32")):
        with T.Kernel(2, is_npu=True) as (cid, vid), T.Scope("V"):
            a = T.alloc_ub((N,), "float32")
            b = T.alloc_ub((N,), "float32")
            body(X, Y, a, b, cid * 2 + vid)

    expect(main, torch.randn(4, N), kind, culprit)


@pytest.mark.parametrize("name", CUBE_BUGS)
def test_on_the_cube_core(name):
    body, kind, culprit = CUBE_BUGS[name]

    @T.prim_func
    def main(X: T.Tensor((N, N), "float16"), Y: T.Tensor((N, N), "float32")):
        with T.Kernel(1, is_npu=True) as (cid, vid), T.Scope("C"):
            l1 = T.alloc_L1((N, N), "float16")
            left = T.alloc_L0A((N, N), "float16")
            right = T.alloc_L0B((N, N), "float16")
            acc = T.alloc_L0C((N, N), "float32")
            T.copy(X, l1)
            T.barrier_all()
            body(X, Y, l1, left, right, acc)

    expect(main, torch.randn(N, N).half(), kind, culprit)
