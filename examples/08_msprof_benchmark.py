"""A benchmark as msprof would take it, and how to read it. `jumar profile` on this file says more.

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


def report(function, x):
    kernel = tilelang.compile(function, out_idx=-1)
    torch.testing.assert_close(kernel(x).cpu(), torch.nn.functional.silu(x.cpu()))
    profile = do_bench(lambda: kernel(x), backend="msprof_detail")
    # Each is the share of a core's time in which that pipe works. A sum near 100% means that they take turns,
    # and a larger one that they overlap. The kernel is at its limit when the largest nears 100%.
    shares = {"V": profile.aiv_vec, "MTE2": profile.aiv_mte2, "MTE3": profile.aiv_mte3}
    print(f"{function.name}: {profile.dur_us:.1f} us, {profile.gbps(2 * x.nbytes):.0f} GB/s")
    each = ", ".join(f"{pipe} {share:.0%}" for pipe, share in shares.items())
    print(f"  {each}, {sum(shares.values()):.0%} in all")


if __name__ == "__main__":
    x = torch.randn(BLOCKS, 2, STEPS, TILE).npu()
    report(with_barriers, x)
    report(double_buffered, x)
