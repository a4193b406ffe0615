"""Ctrl-C while a compiler works, and time limits. test_endurance.py interrupts launches."""

import contextlib
import os
import queue
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import tilelang.language as T
import torch
from host_kernels import synced
from jumar.cuda import CudaSource, Target, compiler
from jumar.host import limit
from jumar.native import lib

ROWS = 200


def unrolled():
    @T.prim_func
    def main(X: T.Tensor((ROWS, 8), "float32"), Y: T.Tensor((ROWS, 8), "float32")):
        with T.Kernel(1, threads=1, is_npu=True), T.Scope("V"):
            x = T.alloc_ub((8,), "float32")
            [(T.copy(X[row, :], x), T.copy(x, Y[row, :])) for row in range(ROWS)]

    return main


@contextlib.contextmanager
def interrupted_in(owner, name):
    """Presses Ctrl-C as that function is called, and holds the call until the body has ended."""
    function, has_ended, finished = getattr(owner, name), threading.Event(), queue.SimpleQueue()

    def held(*arguments):
        os.kill(os.getpid(), signal.SIGINT)
        has_ended.wait()
        finished.put(result := function(*arguments))
        return result

    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.MonkeyPatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(owner, name, held)
            yield
    finally:
        signal.signal(signal.SIGINT, before)
        has_ended.set()
    finished.get(timeout=60)  # on the main thread, the interruption would have hit `held` itself


def test_ctrl_c_does_not_wait_for_a_long_kernel_to_compile():
    function, x = unrolled(), torch.randn(ROWS, 8).npu()
    with interrupted_in(lib, "jumar_compile"):
        synced(function)
    kernel = synced(function, out_idx=-1)
    assert torch.equal(kernel(x), x)
    with interrupted_in(lib, "jumar_cuda_emit"):
        CudaSource(kernel.program, Target())


def test_ctrl_c_does_not_wait_for_nvrtc(tmp_path, monkeypatch):
    pytest.importorskip("cuda.bindings.nvrtc")
    monkeypatch.setenv("JUMAR_CACHE_DIR", str(tmp_path))
    with interrupted_in(compiler, "_compile"):
        compiler.cubin_of("__global__ void nothing() {}", "sm_90a")


def test_a_time_limit_outlasts_a_body_that_swallows_it(monkeypatch):
    def dawdle():
        for _ in range(2000):
            time.sleep(0.01)

    def stubborn():
        with pytest.raises(TimeoutError), limit.time_limit(0.01):
            with contextlib.suppress(BaseException):
                dawdle()
            dawdle()

    monkeypatch.setattr(limit, "_AGAIN_SECONDS", 0.3)
    with ThreadPoolExecutor(1) as thread:
        elsewhere = thread.submit(stubborn)
        stubborn()
        elsewhere.result()
