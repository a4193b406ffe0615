"""Kernel factories to sweep."""

import os
import pathlib
import signal
import sys

import tilelang
import tilelang.language as T
import torch


def misbehave(how):
    assert how != "assert"
    if how == "raise":
        raise ValueError("=no such luck")
    if how == "exit":
        sys.exit(7)
    if how == "crash":
        os.kill(os.getpid(), signal.SIGKILL)
    if how == "deaf":
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGALRM])
        signal.pause()
    while how == "hang" or (how == "hang once" and not pathlib.Path("mended").exists()):
        pathlib.Path("hanging").touch()


@tilelang.jit(out_idx=[-1])
def double(n=1 << 16, tile=1024, synced=True, factor=2.0, how=""):
    misbehave(how)
    print("building")

    @T.prim_func
    def main(X: T.Tensor((n,), "float32"), Y: T.Tensor((n,), "float32")):
        with T.Kernel(T.ceildiv(n, tile), threads=1, is_npu=True) as cid, T.Scope("V"):
            x = T.alloc_ub((tile,), "float32")
            T.copy(X[cid * tile], x)
            if synced:
                T.barrier_all()
            T.tile.mul(x, x, factor)
            T.barrier_all()
            T.copy(x, Y[cid * tile])

    return main


@tilelang.jit(out_idx=[-1], pass_configs={tilelang.PassConfigKey.TL_ASCEND_AUTO_SYNC: True})
def gather(blocks, stride):
    """Every block stores to the same place: the same row if `stride` is 0, and otherwise its own."""

    @T.prim_func
    def main(X: T.Tensor((64, 64), "float32"), Y: T.Tensor((64,), "float32")):
        with T.Kernel(blocks, threads=1, is_npu=True) as cid, T.Scope("V"):
            x = T.alloc_ub((64,), "float32")
            T.copy(X[cid * stride, :], x)
            T.copy(x, Y)

    return main


def twice(x):
    return 2 * x


@tilelang.jit(pass_configs={tilelang.PassConfigKey.TL_ASCEND_AUTO_SYNC: True})
def repeat(trips):
    @T.prim_func
    def main(Count: T.Tensor((1,), "int32"), Y: T.Tensor((64,), "float32")):
        with T.Kernel(1, threads=1, is_npu=True), T.Scope("V"):
            y = T.alloc_ub((64,), "float32")
            for _ in T.serial(Count[0]):
                T.tile.fill(y, 1.0)
                T.copy(y, Y)

    return main


def counts(trips):
    return torch.tensor([trips], dtype=torch.int32).npu(), torch.zeros(64).npu()
