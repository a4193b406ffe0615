"""Looking inside a running kernel: T.printf for scalars, and T.dump_tensor for the start of a buffer.

Every core that reaches one of them prints, so choose a core with an `if`. A dump reads its buffer as any
other operation does, and needs the same syncs.
"""

import tilelang
import tilelang.language as T
import torch

BEFORE, AFTER = 1, 2  # tags, which tell the dumps apart


@tilelang.jit(out_idx=[-1])
def square(blocks, width):
    tiles = T.Tensor((blocks, 2, width), "float32")

    @T.prim_func
    def main(X: tiles, Y: tiles):
        with T.Kernel(blocks, is_npu=True) as (cid, vid), T.Scope("V"):
            x = T.alloc_ub((width,), "float32")
            T.copy(X[cid, vid, :], x)
            T.barrier_all()
            T.printf("block %d, core %d starts with %f\n", cid, vid, x[0])
            if cid == 1 and vid == 0:
                T.dump_tensor(x, BEFORE, 8)
            T.barrier_all()
            T.tile.mul(x, x, x)
            T.barrier_all()
            if cid == 1 and vid == 0:
                T.dump_tensor(x, AFTER, 8, (2, 4))  # the same 8 elements, shown as 2 rows of 4
            T.copy(x, Y[cid, vid, :])

    return main


if __name__ == "__main__":
    x = torch.arange(64.0).reshape(2, 2, 16).npu()
    torch.testing.assert_close(square(2, 16)(x), x * x)
    print("printf and dump: the kernel matches torch")
