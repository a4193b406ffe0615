# expect: out-of-bounds
"""The offsets address a 64-entry table, but only its first 32 entries are held in UB."""

import sys

import tilelang
import tilelang.language as T
import torch

ENTRIES, N = 64, 64


@tilelang.jit(out_idx=[-1])
def build(fixed):
    held = 64 if fixed else 32

    @T.prim_func
    def main(
        Table: T.Tensor((ENTRIES,), "float32"),
        Offsets: T.Tensor((2, N), "uint32"),
        Y: T.Tensor((2, N), "float32"),
    ):
        with T.Kernel(1, is_npu=True) as (cid, vid):
            table_ub = T.alloc_ub((held,), "float32")
            offset_ub = T.alloc_ub((N,), "uint32")
            y_ub = T.alloc_ub((N,), "float32")
            with T.Scope("V"):
                T.copy(Table[0:held], table_ub)
                T.copy(Offsets[vid, :], offset_ub)
                T.barrier_all()
                T.tile.gather(y_ub, table_ub, offset_ub, 0)  # <- here
                T.barrier_all()
                T.copy(y_ub, Y[vid, :])

    return main


torch.manual_seed(0)
kernel = build("--fixed" in sys.argv)
table = torch.randn(ENTRIES)
index = torch.stack([torch.randperm(ENTRIES), torch.randperm(ENTRIES)])
byte_offsets = (index * 4).to(torch.uint32)
torch.testing.assert_close(kernel(table.npu(), byte_offsets.npu()).cpu(), table[index])
print("ok")
