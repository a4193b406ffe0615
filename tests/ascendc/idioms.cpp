// Ways in which real kernels write their calls. This only has to compile, as C++17 and without warnings.
#include "kernel_operator.h"
#include "kernel_tiling/kernel_tiling.h"

#include <algorithm>
#include <cmath>

using namespace AscendC;

constexpr half ONE = 1.0;

template <class T> __aicore__ inline T Ceil(T a, T b)
{
    return (a + b - 1) / b;
}

template <class T> __aicore__ inline T Min(T a, T b)
{
    return a < b ? a : b;
}

template <class T> __aicore__ inline void idioms(GM_ADDR x, GM_ADDR workspace, uint32_t count, uint64_t wide)
{
    InitSocState();
    TPipe pipe;
    TQue<QuePosition::VECIN, 2> queue;
    TBuf<TPosition::VECCALC> scratch;
    pipe.InitBuffer(queue, 2, Ceil(count, 32u) * 32);
    pipe.InitBuffer(scratch, AlignUp(wide, 32) + Min(count, 4u) + std::min(count, 4u) + max(count, wide));
    GlobalTensor<T> data;
    data.SetGlobalBuffer(reinterpret_cast<__gm__ T *>(x) + block_idx * count, count);
    data.SetL2CacheHint(CacheMode::CACHE_MODE_DISABLE);
    GlobalTensor<int32_t> board;
    board.SetGlobalBuffer((__gm__ int32_t *)GetUserWorkspace(workspace));
    DataCacheCleanAndInvalid<T, CacheLine::SINGLE_CACHE_LINE, DcciDst::CACHELINE_OUT>(data[1]);
    InitOutput<T>(data, count);

    auto tile = queue.template AllocTensor<T>();
    DataCopyExtParams params{1, static_cast<uint32_t>(count * sizeof(T)), 0, 0, 0};
    DataCopyPadExtParams<T> pad{true, 0, static_cast<uint8_t>(wide), 0};
    DataCopyParams bursts;
    bursts.blockLen = count / 8;
    bursts.srcGap = bursts.dstStride;
    DataCopyPad(tile, data[wide], params, pad);
    DataCopy<T>(tile, data, bursts);
    DataCopy(tile, data, {1, 2, 0, 0});
    queue.template EnQue<TPosition::GM, TPosition::VECIN, T>(tile);
    tile = queue.template DeQue<TPosition::GM, TPosition::VECIN, T>();

    const LocalTensor<float> sums = scratch.Get<float>(count);
    LocalTensor<uint8_t> bits = scratch.GetWithOffset<uint8_t>(32, 0);
    if constexpr (!IsSameType<T, float>::value)
        Cast<float, T>(sums, tile, RoundMode::CAST_NONE, count);
    Duplicate<float>(sums, -INFINITY, sums.GetSize());
    Muls(sums, sums, ONE, wide);
    Adds<float>(sums, sums, sums(0), count);
    Muls(sums, sums, 1 / std::sqrt(sums.GetValue(0)), 64, count / 64, {1, 1, 8, 8});
    Max(sums, sums, sums, MASK_PLACEHOLDER_LIST, 1, BinaryRepeatParams());
    ReduceSum<float>(sums, sums, sums, 64, 2, 8);
    ReduceMax<float>(sums, sums, sums, count, false);
    WholeReduceMax<float, false>(sums, sums, MASK_PLACEHOLDER, 1, 1, 1, 8, ReduceOrder::ORDER_ONLY_VALUE);
    Select(sums, bits, sums, 0.0f, SELMODE::VSEL_TENSOR_SCALAR_MODE, count);
    bits = sums < sums;
    tile.SetValue(0, sums(1));
    data.SetValue(0, ToFloat(tile.GetValue(0)) * 2 + static_cast<float>(tile(1)));

    event_t id = static_cast<event_t>(GetTPipePtr()->FetchEventID(HardEvent::V_S));
    set_flag(PIPE_V, PIPE_S, id);
    wait_flag(PIPE_V, PIPE_S, id);
    pipe_barrier(PIPE_V);
    SyncAll(board, bits.ReinterpretCast<int32_t>(), GetBlockNum());
    ASCENDC_ASSERT(count > 0, { KERNEL_LOG(KERNEL_ERROR, "no elements"); });
    queue.FreeTensor(tile);
    queue.FreeAllEvent();
    pipe.Reset();
}

extern "C" __global__ __aicore__ void entry(GM_ADDR x, GM_ADDR workspace)
{
    if (g_coreType == AIC)
        return;
    if (TILING_KEY_IS(1))
        idioms<half>(x, workspace, 1, 2);
    else if (TILING_KEY_IS(2))
        idioms<bfloat16_t>(x, workspace, 1, 2);
    else
        idioms<float>(x, workspace, 1, 2);
}
