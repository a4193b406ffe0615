"""C = A + B with two sets of buffers, so that one tile loads while the other is added and stored.

Three pipes share the work: MTE2 loads, V adds and MTE3 stores. A flag passes a buffer from one pipe to
another, and the flag's id says which of the two sets is meant.
"""

import tilelang
import tilelang.language as T
import torch


@tilelang.jit(out_idx=[-1])
def add(n, blocks=8, tile=4096):
    steps, left_over = divmod(n, blocks * 2 * tile)
    assert not left_over, f"n must be a multiple of {blocks * 2 * tile}"

    @T.prim_func
    def main(A: T.Tensor((n,), "float32"), B: T.Tensor((n,), "float32"), C: T.Tensor((n,), "float32")):
        with T.Kernel(blocks, is_npu=True) as (cid, vid):
            a = T.alloc_ub((2, tile), "float32")
            b = T.alloc_ub((2, tile), "float32")
            c = T.alloc_ub((2, tile), "float32")
            with T.Scope("V"):
                for side in T.serial(2):  # every buffer starts free
                    T.set_flag("v", "mte2", side)
                    T.set_flag("mte3", "v", side)

                for step in T.serial(steps):
                    side = step % 2
                    start = ((cid * 2 + vid) * steps + step) * tile

                    T.wait_flag("v", "mte2", side)  # the add of two steps ago has read a and b
                    T.copy(A[start], a[side, :])
                    T.copy(B[start], b[side, :])
                    T.set_flag("mte2", "v", side)

                    T.wait_flag("mte2", "v", side)  # a and b are full
                    T.wait_flag("mte3", "v", side)  # the store of two steps ago has read c
                    T.tile.add(c[side, :], a[side, :], b[side, :])
                    T.set_flag("v", "mte2", side)
                    T.set_flag("v", "mte3", side)

                    T.wait_flag("v", "mte3", side)  # c is full
                    T.copy(c[side, :], C[start])
                    T.set_flag("mte3", "v", side)

                for side in T.serial(2):  # a flag left set would upset the next kernel
                    T.wait_flag("v", "mte2", side)
                    T.wait_flag("mte3", "v", side)

    return main


if __name__ == "__main__":
    n = 1 << 20
    a, b = torch.randn(n).npu(), torch.randn(n).npu()
    torch.testing.assert_close(add(n)(a, b), a + b)
    print("double buffering: the kernel matches torch")
