"""Gathering 16 values from a 128-entry table writes 16 values and no more.
Upstream once took the count from the table (tilelang-ascend issue 1214)."""

import tilelang
import tilelang.language as T
import torch

ENTRIES, N = 128, 16


@tilelang.jit(out_idx=[-1])
def build():
    @T.prim_func
    def main(
        Table: T.Tensor((ENTRIES,), "float32"),
        Offsets: T.Tensor((2, N), "uint32"),
        Y: T.Tensor((2, N), "float32"),
    ):
        with T.Kernel(1, is_npu=True) as (cid, vid):
            table_ub = T.alloc_ub((ENTRIES,), "float32")
            offset_ub = T.alloc_ub((N,), "uint32")
            picked_ub = T.alloc_ub((N,), "float32")
            one_ub = T.alloc_ub((N,), "float32")
            with T.Scope("V"):
                T.copy(Table[0:ENTRIES], table_ub)
                T.copy(Offsets[vid, :], offset_ub)
                T.tile.fill(one_ub, 1.0)
                T.barrier_all()
                T.tile.gather(picked_ub, table_ub, offset_ub, 0)
                T.pipe_barrier("v")
                T.tile.add(picked_ub, picked_ub, one_ub)
                T.barrier_all()
                T.copy(picked_ub, Y[vid, :])

    return main


torch.manual_seed(0)
kernel = build()
table = torch.randn(ENTRIES)
index = torch.randint(0, ENTRIES, (2, N))
byte_offsets = (index * 4).to(torch.uint32)
torch.testing.assert_close(kernel(table.npu(), byte_offsets.npu()).cpu(), table[index] + 1)
print("ok")
