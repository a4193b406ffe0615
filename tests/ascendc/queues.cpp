// Kernels for test_queues.py. `left_out` is the line of a statement to skip.
#include "kernels.h"

constexpr int TILE = 128, TILES = 6;

#define STEP(...) \
    if (left_out != __LINE__) \
    __VA_ARGS__

template <int depth> struct Adder {
    Adder(int buffers)
    {
        pipe.InitBuffer(inputs, buffers, 2 * TILE * sizeof(float));
        pipe.InitBuffer(outputs, buffers, TILE * sizeof(float));
    }

    TPipe pipe;
    TQue<TPosition::VECIN, depth> inputs;
    TQue<TPosition::VECOUT, depth> outputs;
    LocalTensor<float> in, out;
};

KERNEL ordinary(float *x, float *y, int left_out)
{
    Adder<1> q(2);
    for (int i = GetBlockIdx() * TILES; i < (GetBlockIdx() + 1) * TILES; i++) {
        STEP(q.in = q.inputs.AllocTensor<float>());
        DataCopy(q.in, global(x)[2 * i * TILE], 2 * TILE);
        STEP(q.inputs.EnQue(q.in));
        STEP(q.in = q.inputs.DeQue<float>());
        STEP(q.out = q.outputs.AllocTensor<float>());
        Add(q.out, q.in, q.in[TILE], TILE);
        STEP(q.outputs.EnQue(q.out));
        STEP(q.inputs.FreeTensor(q.in));
        STEP(q.out = q.outputs.DeQue<float>());
        DataCopy(global(y)[i * TILE], q.out, TILE);
        STEP(q.outputs.FreeTensor(q.out));
    }
}

KERNEL in_place(float *x, float *y, int left_out)
{
    Adder<0> q(1);
    for (int i = GetBlockIdx() * TILES; i < (GetBlockIdx() + 1) * TILES; i++) {
        STEP(q.inputs.AllocTensor<float>(q.in));
        DataCopy(q.in, global(x)[2 * i * TILE], 2 * TILE);
        STEP(q.inputs.EnQue(q.in));
        STEP(q.inputs.DeQue<float>(q.in));
        STEP(q.outputs.AllocTensor<float>(q.out));
        Add(q.out, q.in, q.in[TILE], TILE);
        STEP(q.outputs.EnQue<float>(q.out));
        STEP(q.inputs.FreeTensor(q.in));
        STEP(q.outputs.DeQue<float>(q.out));
        DataCopy(global(y)[i * TILE], q.out, TILE);
        STEP(q.outputs.FreeTensor(q.out));
    }
}

// A bound queue in a pool, twice over, beside flags whose ids come from the TPipe.
KERNEL pooled(float *x, float *y, int32_t *facts)
{
    TPipe pipe;
    TBufPool<TPosition::VECCALC> pool;
    TQueBind<TPosition::VECIN, TPosition::VECOUT, 2> through;
    TBuf<> scratch;
    pipe.InitBufPool(pool, 2 * TILE * sizeof(float));
    pipe.InitBuffer(scratch, 100);
    for (int first = 0; first < 4 * TILE; first += 2 * TILE) {
        pool.InitBuffer(through, 2, TILE * sizeof(float));
        for (int i = 0; i < 2; i++) {
            LocalTensor<float> tile = through.AllocTensor<float>();
            DataCopy(tile, global(x)[first + i * TILE], TILE);
            through.EnQue(tile);
        }
        facts[0] = through.GetTensorCountInQue() + 10 * (through.VacantInQue() || through.HasIdleBuffer());
        facts[1] = GetTPipePtr()->FetchEventID(HardEvent::MTE2_MTE3);
        for (int i = 0; through.HasTensorInQue(); i++) {
            LocalTensor<float> tile = through.DeQue<float>();
            DataCopy(global(y)[first + i * TILE], tile, TILE);
            through.FreeTensor(tile);
        }
        pool.Reset();
    }
    facts[2] = pipe.AllocEventID<HardEvent::V_S>() + 10 * pipe.AllocEventID<HardEvent::V_S>();
    facts[3] = scratch.Get<half>().GetSize();
    facts[4] = scratch.GetWithOffset<float>(8, 32).GetPhyAddr() - scratch.Get<float>().GetPhyAddr();
}

// Each block adds one to what the block before it stored.
KERNEL relay(int32_t *board, int32_t *counts, int skips_signal)
{
    GlobalTensor<int32_t> signals = global(board);
    LocalTensor<int32_t> unused(TPosition::VECIN, 0, 8);
    int block = GetBlockIdx();
    if (block + 1 < GetBlockNum())
        IBWait(signals, unused, block + 1, 0);
    global(counts).SetValue(block, global(counts).GetValue(block + 1) + 1);
    if (block > 0 && !skips_signal)
        IBSet(signals, unused, block, 0);
}

__global__ __mix__(1, 2) void which_cores(int32_t *seen)
{
    KERNEL_TASK_TYPE(7, KERNEL_TYPE_MIX_AIC_1_1);
    global(seen)[(ASCEND_IS_AIC ? 0 : 64) + GetBlockIdx() * 16].SetValue(0, GetTaskRatio());
}

// ---- One mistake for each case. The comment gives its kind, and words from its message. ----

KERNEL mistakes(float *x, int which)
{
    KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_AIV_ONLY);
    TPipe pipe;
    TBuf<> buffer, unset;
    TQue<TPosition::VECIN, 1> queue;
    pipe.InitBuffer(buffer, 1024);
    LocalTensor<float> a = buffer.Get<float>(), b = a[128], none;
    LocalTensor<bfloat16_t> brains = a.ReinterpretCast<bfloat16_t>();
    GlobalTensor<float> in = global(x), nowhere;
    Duplicate(a, 1, 128);
    // clang-format off
    switch (which) {
    case __LINE__: DataCopy(a, in, 64); break; // race: SetFlag<HardEvent::V_MTE2>
    case __LINE__: pipe.InitBuffer(queue, 1, 32); queue.FreeTensor(b = queue.AllocTensor<float>()); Exp(b, a, 8); break; // race: been freed
    case __LINE__: pipe.InitBuffer(queue, 1, 32); queue.EnQue(b = queue.AllocTensor<float>()); Exp(b, a, 8); queue.DeQue<float>(); break; // race: its DeQue
    case __LINE__: Exp(a[1], a, 8); break; // misaligned: `buffer` is used from 4 bytes past
    case __LINE__: DataCopy(b, in[250], 64); break; // out-of-bounds: outside `x`
    case __LINE__: DataCopy(b, nowhere, 64); break; // out-of-bounds: points nowhere
    case __LINE__: Exp(a, a, 100000); break; // out-of-bounds: 192 KiB
    case __LINE__: Exp(a, a, -1); break; // out-of-bounds: negative
    case __LINE__: buffer.GetWithOffset<float>(256, 32); break; // out-of-bounds: do not fit
    case __LINE__: PipeBarrier<PIPE_ALL>(); DataCopy(in, b, 8); break; // uninitialized: with Duplicate
    case __LINE__: b.GetValue(0); break; // uninitialized: undefined element
    case __LINE__: Exp(none, a, 8); break; // invalid: has no memory
    case __LINE__: Exp(unset.Get<float>(), a, 8); break; // invalid: has no memory
    case __LINE__: queue.AllocTensor<float>(); break; // invalid: has no buffers
    case __LINE__: queue.FreeTensor(none); break; // invalid: came from no queue
    case __LINE__: Add(brains, brains, brains, 16); break; // invalid: no Add of bfloat16
    case __LINE__: Cast(brains[256], a, RoundMode::CAST_NONE, 16); break; // invalid: use CAST_RINT
    case __LINE__: { TPipe second; } break; // invalid: only one TPipe
    case __LINE__: PipeBarrier<PIPE_S>(); break; // invalid: PIPE_S
    case __LINE__: assert(which < 0, "which is %s", "large"); break; // invalid: which < 0: which is large
    case __LINE__: x[0] = which / (int)x[1]; break; // invalid: divides by zero
    case __LINE__: PRINTF("%d\n", 0.5f); break; // invalid: needs an integer
    case __LINE__: pipe.InitBuffer(queue, 2, 96 * 1024); break; // capacity: `queue` would end at byte 197632
    case __LINE__: pipe.InitBuffer(queue, 64, 32); break; // capacity: 64 buffers
    case __LINE__: for (;;) pipe.AllocEventID<HardEvent::V_S>(); // capacity: all 8 ids
    case __LINE__: WaitFlag<HardEvent::MTE2_V>(EVENT_ID2); break; // deadlock: SetFlag<HardEvent::MTE2_V>(2)
    case __LINE__: SetFlag<HardEvent::V_MTE3>(1); break; // unmatched-flag: WaitFlag<HardEvent::V_MTE3>(1)
    case __LINE__: InitConstValue(a, {1, 1, 0, 0}); break; // wrong-core: Cube core
    case __LINE__: DataCopy(b, in, 12); break; // portability: copies 8 of these 12
    case __LINE__: Exp(a, a, 64, 256, {}); break; // portability: takes it as 0
    case __LINE__: Compare(b, a, a, CMPMODE::EQ, 100); break; // portability: compares 64 of these 100
    }
    // clang-format on
}

KERNEL on_the_wrong_core(float *x)
{
    KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_MIX_AIC_1_2);
    LocalTensor<float> a(TPosition::VECIN, 0, 8);
    if ASCEND_IS_AIC
        DataCopy(a, global(x), 8);
}

KERNEL with_two_vector_steps(float *x)
{
    Stage stage;
    LocalTensor<float> a = stage.in(x, 64);
    JUMAR_LINE("made.py", 7);
    Exp(a, a, 64);
    JUMAR_LINE("", 0);
#line 9 "made.py"
    Ln(a, a, 64);
}
