"""A kernel that faults leaves an exception dump, which holds its arguments and can be run again.

This one looks up rows of a table, and one of the indices is wild. The dump goes under ASCEND_DUMP_PATH, or
else to a new temporary folder.
"""

import os
import tempfile

if not os.environ.get("ASCEND_DUMP_PATH"):  # on a real NPU, both must be set before torch is imported
    os.environ["ASCEND_DUMP_PATH"] = tempfile.mkdtemp(prefix="dumps-")
os.environ["ASCEND_DUMP_SCENE"] = "aic_err_brief_dump"

import tilelang
import tilelang.language as T
import torch
from tilelang.tools.ascend_exception_dump_bin import parse_exception_dump

Key = tilelang.PassConfigKey


@tilelang.jit(out_idx=[-1], pass_configs={Key.TL_ASCEND_AUTO_SYNC: True, Key.TL_ASCEND_EXCEPTION_DUMP: True})
def look_up(count, rows, width):
    @T.prim_func
    def main(
        Table: T.Tensor((rows, width), "float32"),
        Indices: T.Tensor((count,), "int32"),
        Out: T.Tensor((count, width), "float32"),
    ):
        with T.Kernel(count, threads=1, is_npu=True) as cid, T.Scope("V"):
            table = T.alloc_ub((rows, width), "float32")
            T.copy(Table, table)
            T.copy(table[Indices[cid], :], Out[cid, :])

    return main


if __name__ == "__main__":
    table = torch.arange(32.0).reshape(4, 8).npu()
    indices = torch.tensor([3, 0, 70000, 1], dtype=torch.int32).npu()
    try:
        look_up(4, 4, 8)(table, indices)
        torch.npu.synchronize()  # where a real NPU reports the fault
    except RuntimeError as error:
        print(error)
        for tensor in parse_exception_dump(os.environ["ASCEND_DUMP_PATH"], "main_kernel"):
            print(f"{tensor['type']} {tensor['index']}: {tensor['dtype']}{list(tensor['data'].shape)}")
            if tensor["dtype"] == "int32":
                print(f"  the indices were {tensor['data'].tolist()}")
        print(f"to run it again without this script: jumar replay {os.environ['ASCEND_DUMP_PATH']}")
