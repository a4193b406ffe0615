"""The same double-buffered add in Ascend C and in TileLang, on one virtual NPU.

Both get the same checker and the same clock: try `jumar profile`, or delete a FreeTensor and run it again.
The Ascend C half needs a C++ compiler.
"""

import tilelang
import tilelang.language as T
import torch
from jumar import ascendc
from tilelang.profiler import do_bench

BLOCKS, TILE = 8, 4096  # each Vector core takes a share of the tensor, one tile at a time

# By hand: queues own the buffers in UB, and each EnQue and DeQue is a flag between two pipes.
ASCEND_C = r"""
#include "kernel_operator.h"
using namespace AscendC;

extern "C" __global__ __aicore__ void add(GM_ADDR a, GM_ADDR b, GM_ADDR c, uint32_t length)
{
    KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_AIV_ONLY);
    const uint32_t share = length / GetBlockNum(), first = share * GetBlockIdx();
    GlobalTensor<float> aGm, bGm, cGm;
    aGm.SetGlobalBuffer((__gm__ float *)a + first, share);
    bGm.SetGlobalBuffer((__gm__ float *)b + first, share);
    cGm.SetGlobalBuffer((__gm__ float *)c + first, share);

    TPipe pipe;
    TQue<TPosition::VECIN, 1> aQueue, bQueue;
    TQue<TPosition::VECOUT, 1> cQueue;
    pipe.InitBuffer(aQueue, 2, TILE * sizeof(float));
    pipe.InitBuffer(bQueue, 2, TILE * sizeof(float));
    pipe.InitBuffer(cQueue, 2, TILE * sizeof(float));

    for (uint32_t at = 0; at < share; at += TILE) {
        LocalTensor<float> aTile = aQueue.AllocTensor<float>();
        LocalTensor<float> bTile = bQueue.AllocTensor<float>();
        DataCopy(aTile, aGm[at], TILE);
        DataCopy(bTile, bGm[at], TILE);
        aQueue.EnQue(aTile);
        bQueue.EnQue(bTile);

        aTile = aQueue.DeQue<float>();
        bTile = bQueue.DeQue<float>();
        LocalTensor<float> cTile = cQueue.AllocTensor<float>();
        Add(cTile, aTile, bTile, TILE);
        cQueue.EnQue(cTile);
        aQueue.FreeTensor(aTile);
        bQueue.FreeTensor(bTile);

        cTile = cQueue.DeQue<float>();
        DataCopy(cGm[at], cTile, TILE);
        cQueue.FreeTensor(cTile);
    }
}
"""


# In TileLang the compiler places the buffers, doubles them, and writes the flags.
@tilelang.jit(out_idx=[-1], pass_configs={tilelang.PassConfigKey.TL_ASCEND_AUTO_SYNC: True})
def add(length):
    share = length // (2 * BLOCKS)

    @T.prim_func
    def main(
        A: T.Tensor((length,), "float"), B: T.Tensor((length,), "float"), C: T.Tensor((length,), "float")
    ):
        with T.Kernel(BLOCKS, is_npu=True) as (cid, vid):
            a, b, c = T.alloc_ub((TILE,), "float"), T.alloc_ub((TILE,), "float"), T.alloc_ub((TILE,), "float")
            with T.Scope("V"):
                for tile in T.Pipelined(share // TILE, num_stages=2):
                    at = (2 * cid + vid) * share + tile * TILE
                    T.copy(A[at], a)
                    T.copy(B[at], b)
                    T.tile.add(c, a, b)
                    T.copy(c, C[at])

    return main


if __name__ == "__main__":
    length = 2**20
    a, b, c = torch.randn(length).npu(), torch.randn(length).npu(), torch.empty(length).npu()
    kernel = ascendc.load(ASCEND_C, defines={"TILE": TILE})
    by_hand = kernel[2 * BLOCKS]  # its blocks have one Vector core each
    compiled = add(length)

    by_hand(a, b, c, length)
    assert torch.equal(c, a + b)
    assert torch.equal(compiled(a, b), c)
    print("add: each kernel matches torch")
    print(f"Ascend C: {1e3 * do_bench(lambda: by_hand(a, b, c, length)):.1f} us, modelled")
    print(f"TileLang: {1e3 * do_bench(lambda: compiled(a, b)):.1f} us, modelled")
