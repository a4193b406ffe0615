"""Finding a bottleneck: run `jumar profile examples/08_msprof_benchmark.py`.

Both kernels compute Y = X * sigmoid(X). The first one's profile says that its pipes wait for one another,
and names the barriers that they wait at. The second one takes that advice.
"""

import tilelang
import tilelang.language as T
import torch
from tilelang.profiler import do_bench

BLOCKS, STEPS, TILE = 24, 12, 8192
Tiles = T.Tensor((BLOCKS, 2, STEPS, TILE), "float32")


@T.prim_func
def with_barriers(X: Tiles, Y: Tiles):
    with T.Kernel(BLOCKS, is_npu=True) as (cid, vid), T.Scope("V"):
        x = T.alloc_ub((TILE,), "float32")
        y = T.alloc_ub((TILE,), "float32")
        for step in T.serial(STEPS):
            T.copy(X[cid, vid, step, :], x)
            T.barrier_all()
            T.tile.sigmoid(y, x)
            T.tile.mul(y, y, x)
            T.barrier_all()
            T.copy(y, Y[cid, vid, step, :])
            T.barrier_all()  # not needed: the next load does not touch y, and another barrier follows it


@T.prim_func
def double_buffered(X: Tiles, Y: Tiles):
    with T.Kernel(BLOCKS, is_npu=True) as (cid, vid), T.Scope("V"):
        x = T.alloc_ub((2, TILE), "float32")
        y = T.alloc_ub((2, TILE), "float32")
        for step in T.serial(STEPS):
            side = step % 2
            if step >= 2:
                T.wait_flag("mte3", "mte2", side)  # this side's last tile has left
            T.copy(X[cid, vid, step, :], x[side, :])
            T.set_flag("mte2", "v", side)
            T.wait_flag("mte2", "v", side)
            T.tile.sigmoid(y[side, :], x[side, :])
            T.tile.mul(y[side, :], y[side, :], x[side, :])
            T.set_flag("v", "mte3", side)
            T.wait_flag("v", "mte3", side)
            T.copy(y[side, :], Y[cid, vid, step, :])
            if step < STEPS - 2:
                T.set_flag("mte3", "mte2", side)


def milliseconds(function, x):
    kernel = tilelang.compile(function, out_idx=-1)
    torch.testing.assert_close(kernel(x).cpu(), torch.nn.functional.silu(x.cpu()))
    return do_bench(lambda: kernel(x))


if __name__ == "__main__":
    x = torch.randn(BLOCKS, 2, STEPS, TILE).npu()
    before, after = milliseconds(with_barriers, x), milliseconds(double_buffered, x)
    print(f"modelled: {before * 1e3:.1f} us with barriers, and {after * 1e3:.1f} us double-buffered")
