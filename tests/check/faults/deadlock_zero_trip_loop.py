# expect: deadlock
"""The result flag is set in the last trip of the loop. Three rows are dealt to four Vector
cores, so one core makes no trip and waits forever."""

import sys

import tilelang
import tilelang.language as T
import torch

ROWS, WORKERS, N = 3, 4, 64


@tilelang.jit(out_idx=[-1])
def build(fixed):
    @T.prim_func
    def main(X: T.Tensor((ROWS, N), "float32"), Partial: T.Tensor((WORKERS, N), "float32")):
        with T.Kernel(2, is_npu=True) as (cid, vid):
            x_ub = T.alloc_ub((N,), "float32")
            sum_ub = T.alloc_ub((N,), "float32")
            with T.Scope("V"):
                worker = cid * 2 + vid
                trips = (ROWS + WORKERS - 1 - worker) // WORKERS
                T.tile.fill(sum_ub, 0.0)
                for trip in T.serial(trips):
                    T.barrier_all()
                    T.copy(X[trip * WORKERS + worker, :], x_ub)
                    T.barrier_all()
                    T.tile.add(sum_ub, sum_ub, x_ub)
                    if not fixed and trip == trips - 1:
                        T.set_flag("v", "mte3", 0)  # <- here
                if fixed:
                    T.set_flag("v", "mte3", 0)
                T.wait_flag("v", "mte3", 0)  # <- here
                T.copy(sum_ub, Partial[worker, :])

    return main


torch.manual_seed(0)
kernel = build("--fixed" in sys.argv)
x = torch.randn(ROWS, N)
torch.testing.assert_close(kernel(x.npu()).cpu(), torch.cat([x, torch.zeros(1, N)]))
print("ok")
