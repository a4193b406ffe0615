"""Threads, workers, long runs, Ctrl-C and faults. JUMAR_TEST_SCALE=20 makes the long runs full size."""

import ctypes
import gc
import itertools
import multiprocessing
import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import jumar
import pytest
import tilelang
import tilelang.ascend.language as M
import tilelang.language as T
import torch
from host_kernels import N, double, doubled_sum, synced

SCALE = int(os.environ.get("JUMAR_TEST_SCALE", "1"))
LONG = 1 << 18  # enough for a launch to fetch other threads
FOR_EVER = 2**31 - 1


def assert_the_next_launch_works():
    with jumar.collect() as findings:
        assert doubled_sum(LONG) == 2 * LONG
    assert not findings


# ---- Threads and processes ----


def test_threads_compile_and_launch_and_keep_their_own_findings():
    shared, racy = synced(double(LONG, 1024), out_idx=-1), tilelang.compile(double(), out_idx=-1)

    def work(number):
        x = torch.full((LONG,), float(number), device="npu")
        own = synced(double(LONG, 512, float(number)), out_idx=-1)
        with jumar.collect() as findings:
            for _ in range(3):
                assert torch.equal(own(shared(x)), 2 * number * x)
                if number % 2:
                    racy(x)
        return {finding.kind for finding in findings}

    with jumar.override(threads=3), ThreadPoolExecutor(6) as pool:
        assert list(pool.map(work, range(12))) == [set(), {"race"}] * 6


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.parametrize(("method", "workers"), [("fork", 8), ("spawn", 1)])
def test_workers_launch_while_the_parent_does(method, workers):
    kernel, x, is_over = synced(double(LONG, 1024), out_idx=-1), torch.ones(LONG).npu(), threading.Event()

    def keep_busy():
        while method == "fork" and not is_over.is_set():
            kernel(x)

    with jumar.override(threads=3), ThreadPoolExecutor(1) as background:
        busy = background.submit(keep_busy)
        try:
            # torch's own thread pool does not survive a fork.
            with multiprocessing.get_context(method).Pool(workers, torch.set_num_threads, [1]) as pool:
                is_over.set()
                sums = pool.map_async(doubled_sum, [LONG] * workers, chunksize=1).get(timeout=120)
        finally:
            is_over.set()
        busy.result()
    assert sums == [2 * LONG] * workers


# ---- Flat memory ----


# Each returns a structure of sizes. Apple's has the bytes in use, and glibc's has them in two parts.
STATISTICS, SIZE_COUNT, IN_USE = ("mstats", 5, [2]) if sys.platform == "darwin" else ("mallinfo2", 10, [4, 7])


class Sizes(ctypes.Structure):
    _fields_ = (("of", ctypes.c_size_t * SIZE_COUNT),)


def malloc_in_use():
    """The resident size would also grow as malloc moves through free pages that it has not touched."""
    libc = ctypes.CDLL(None)
    if not hasattr(libc, STATISTICS):
        pytest.skip(f"this C library has no {STATISTICS}")
    sizes = ctypes.CFUNCTYPE(Sizes)((STATISTICS, libc))().of
    return sum(sizes[at] for at in IN_USE)


def mapped_bytes():
    listing = subprocess.run(["ps", "-o", "vsz=", "-p", str(os.getpid())], capture_output=True, check=True)
    return int(listing.stdout) * 1024


def growth(step, count, parts=4):
    """What each of `count` steps leaves behind: bytes in malloc's or mapped memory, and Python's blocks.

    A leak shows in every part of the run, and a cache that fills or a table that doubles does not.
    """
    readings = []
    for part in range(parts + 1):
        for number in range(part * count // parts, (part + 1) * count // parts):
            step(number)
        gc.collect()
        readings.append((malloc_in_use(), mapped_bytes(), sys.getallocatedblocks()))
    taken, mapped, blocks = (
        min(after - before for before, after in itertools.pairwise(series)) * parts / count
        for series in zip(*readings, strict=True)
    )
    return max(taken, mapped), blocks


def test_a_leak_would_show():
    kept = []
    nbytes, blocks = growth(lambda i: kept.append([bytearray(1000)]), 400)
    assert nbytes > 900
    assert blocks > 1


def test_launches_leave_nothing_behind():
    clean, racy = synced(double(T.symbolic("n")), out_idx=-1), tilelang.compile(double(), out_idx=-1)
    inputs = [torch.ones(N * size).npu() for size in (1, 2, 3)]
    with jumar.collect():
        nbytes, blocks = growth(lambda i: (clean if i % 10 else racy)(inputs[i % 3]), 5000 * SCALE)
    assert nbytes < 16
    assert blocks < 0.1


def test_compiled_kernels_leave_nothing_behind():
    x = torch.ones(N).npu()
    nbytes, blocks = growth(lambda i: synced(double(factor=float(i)), out_idx=-1)(x), 100 * SCALE)
    assert nbytes < 4096  # a program is over 64 KiB
    assert blocks < 20  # the run's log has a row for each


# ---- Ctrl-C ----


def endless_adapter(work):
    @T.prim_func
    def main(X: T.Tensor((256, 256), "float16")):
        with T.Kernel(FOR_EVER if work == "blocks" else 4, is_npu=True) as (cid, _):
            with T.Scope("C"):
                a, c = T.alloc_L1((128, 1024), "float16"), T.alloc_L0C((128, 128), "float32")
                if work == "products":
                    for _ in T.serial(FOR_EVER):
                        T.gemm_v0(a, a, c, transpose_B=True, init=True)
                if work == "meetings":
                    for _ in T.serial(FOR_EVER):
                        T.sync_all()
            with T.Scope("V"):
                u = T.alloc_ub((49152,), "float32")
                if work == "blocks":
                    u[0] = X[0, 0]
                if work == "meetings":
                    for _ in T.serial(FOR_EVER):
                        T.sync_all()
                if work == "sines":
                    for _ in T.serial(FOR_EVER):
                        T.tile.sin(u, u)
                if work == "helpers":  # the launching thread finishes, and then only waits
                    for _ in T.serial(T.if_then_else(cid == 0, 1 << 18, FOR_EVER)):
                        u[0] = X[0, 0]

    return main


def endless_mainline(work):
    @M.prim_func
    def main(X: M.Tensor((256, 256), "float16")):
        with M.Kernel(2) as block:
            u = M.alloc_shared((256,), "float32")
            if work == "simt":
                with M.SimtVF(threads=1024):
                    while X[0, 0] == 0:
                        X[block + 1, 0] = 1
            if work == "parallel":
                with M.SimtVF(threads=256):
                    for i, j in M.Parallel(FOR_EVER, FOR_EVER):
                        u[j % 256] = M.sin(M.cast(i, "float32"))
            if work == "simd":
                with M.SimdVF():
                    every = M.simd.pset(32)
                    for _ in M.serial(FOR_EVER):
                        for _ in M.serial(FOR_EVER):
                            M.simd.vsts(u[0], M.simd.vadds(M.simd.vld(u[0]), 1.0, every), every)

    return main


@pytest.mark.parametrize(
    ("kernel", "work"),
    [(endless_adapter, work) for work in ("blocks", "products", "meetings", "sines", "helpers")]
    + [(endless_mainline, work) for work in ("simt", "parallel", "simd")],
)
def test_ctrl_c_stops_it_and_the_next_launch_works(kernel, work):
    endless, x, pressed = tilelang.compile(kernel(work)), torch.zeros(256, 256).half().npu(), []

    def press():
        pressed.append(time.process_time())  # which a busy machine does not stretch
        signal.raise_signal(signal.SIGINT)

    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    timer = threading.Timer(0.15, press)
    try:
        with jumar.collect(), jumar.override(threads=2), pytest.raises(KeyboardInterrupt):
            timer.start()
            endless(x)
    finally:
        timer.cancel()
        signal.signal(signal.SIGINT, before)
    assert time.process_time() - pressed[0] < 1
    assert_the_next_launch_works()


# ---- Faults ----


@pytest.mark.parametrize("schedule", ["program", "lazy", "random:1"])
def test_a_kernel_works_again_after_each_of_its_faults(schedule):
    @T.prim_func
    def main(X: T.Tensor((48, N), "float32"), fault: T.int32, Y: T.Tensor((48, N), "float32")):
        with T.Kernel(24, is_npu=True) as (cid, vid), T.Scope("V"):
            u = T.alloc_ub((2 * N,), "float32")
            mine = T.if_then_else(cid == 13, fault, 0)
            start = T.if_then_else(mine == 1, 1 << 20, T.if_then_else(mine == 2, 1, 0))
            T.copy(X[2 * cid + vid, :], u[start : start + N])
            if mine == 3:
                T.wait_flag("mte2", "v", 5)
            if mine == 4:
                T.wait_cross_flag(3)
            if mine == 5:
                T.printf("%d", u[0] + 1)
            T.copy(u[0:N], Y[2 * cid + vid, :])

    kernel, x = synced(main, out_idx=-1), torch.randn(48, N).npu()
    with jumar.override(schedule=schedule, threads=3):
        for fault, kind in enumerate(["out-of-bounds", "misaligned", "deadlock", "deadlock", "invalid"], 1):
            assert [found.kind for found in jumar.check(kernel, x, fault) if found.is_fatal] == [kind]
            with jumar.collect() as findings:
                assert torch.equal(kernel(x, 0), x)
            assert not findings
