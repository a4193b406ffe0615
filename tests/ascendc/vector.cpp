// Kernels for test_vector.py. Each result takes one row of its output.
#include "kernels.h"

constexpr int N = 256;

#define ROW(call) (call, stage.out(y + N * row++, r))

template <class T> void arithmetic(T *x, T *y)
{
    Stage stage;
    LocalTensor<T> a = stage.in(x, N), b = stage.in(x + N, N), p = stage.spare<T>(N), r = stage.spare<T>(N);
    LocalTensor<uint8_t> tmp = stage.spare<uint8_t>(N);
    int row = 0;
    Abs(p, a, N);
    ROW(Add(r, a, b, N)), ROW(Sub(r, a, b, N)), ROW(Mul(r, a, b, N)), ROW(Div(r, a, b, N));
    ROW(Max(r, a, b, N)), ROW(Min(r, a, b, N)), ROW(AddRelu(r, a, b, N)), ROW(SubRelu(r, a, b, N));
    ROW(Adds(r, a, 2, N)), ROW(Muls(r, a, 0.5f, N)), ROW(Maxs(r, a, T(0.25), N)), ROW(Mins(r, a, 0, N));
    ROW(Relu(r, a, N)), ROW(LeakyRelu(r, a, 0.125, N)), ROW(Exp(r, a, N)), ROW(Ln(r, p, N));
    ROW(Sqrt(r, p, N)), ROW(Rsqrt(r, p, N)), ROW(Reciprocal(r, a, N)), ROW(Sigmoid(r, a, tmp, N));
    ROW(Silu(r, a, N)), ROW(Tanh(r, a)), ROW(Gelu(r, a, tmp)), ROW(Erf(r, a, N)), ROW(Sin(r, a, N));
    ROW(Cos(r, a, N)), ROW(Log(r, p, N)), ROW(Log2(r, p, N)), ROW(Floor(r, a, N)), ROW(Ceil(r, a, N));
    ROW(Round(r, a, N)), ROW(Power(r, p, b, N)), ROW(Power(r, p, 2, tmp, N));
    ROW(ClampMin(r, a, tmp, -0.5, N)), ROW(ClampMax(r, a, tmp, 0.5, N)), ROW(r = a * b);
    ROW(Duplicate(r, 3, N)), ROW(Axpy(r, a, 2, N)), ROW((Duplicate(r, 1, N), MulAddDst(r, a, b, N)));
    ROW((Duplicate(r, 2, N), FusedMulAdd(r, a, b, N))), ROW(ArithProgression(r, 1, 0.5, N));
}

KERNEL arithmetic_float32(float *x, float *y) { arithmetic(x, y); }
KERNEL arithmetic_float16(half *x, half *y) { arithmetic(x, y); }

KERNEL bitwise(int16_t *x, int16_t *y)
{
    Stage stage;
    LocalTensor<int16_t> a = stage.in(x, N), b = stage.in(x + N, N), r = stage.spare<int16_t>(N);
    int row = 0;
    ROW(And(r, a, b, N)), ROW(Or(r, a, b, N)), ROW(Xor(r, a, b, N)), ROW(Not(r, a, N));
    ROW(ShiftLeft(r, a, 3, N)), ROW(ShiftRight(r, a, 3, N)), ROW(CreateVecIndex(r, -4, N));
}

// dst = a + b in place over three regions of `x`, with whatever mask and strides the test chooses.
struct Walk {
    uint64_t bits[2];
    int32_t form, count, repeats, strides[6];
};

template <class T> void walk(T *x, Walk w)
{
    Stage stage;
    LocalTensor<T> dst = stage.in(x, 2048), a = stage.in(x + 2048, 2048), b = stage.in(x + 4096, 2048);
    const int32_t *s = w.strides;
    BinaryRepeatParams params{s[0], s[1], s[2], s[3], s[4], s[5]};
    if (w.form == 0) {
        Add(dst, a, b, w.count, w.repeats, params);
    } else if (w.form == 1) {
        Add(dst, a, b, w.bits, w.repeats, params);
    } else {
        SetMaskCount();
        SetVectorMask<T, MaskMode::COUNTER>(w.count);
        Add<T, false>(dst, a, b, MASK_PLACEHOLDER, 1, params);
    }
    stage.out(x, dst);
}

KERNEL walk_float32(float *x, Walk w) { walk(x, w); }
KERNEL walk_float16(half *x, Walk w) { walk(x, w); }

KERNEL mask_state(float *x, float *y)
{
    Stage stage;
    LocalTensor<float> a = stage.in(x, N), r = stage.spare<float>(N);
    int row = 0;
    Duplicate(r, 0, N);
    ROW(Add(r, a, r, 64, 4, {1, 1, 1, 0, 8, 0}));
    Duplicate(r, 0, N);
    SetVectorMask<float>(5);
    ROW((Adds<float, false>(r, a, 1, MASK_PLACEHOLDER, 4, {})));
    SetVectorMask<float>(5);
    Duplicate(r, 0, N);
    ROW((Adds<float, false>(r, a, 1, MASK_PLACEHOLDER, 4, {})));
    ROW(Copy(r, a, 64, 4, {1, 0, 8, 1}));
}

KERNEL casts(float *x, int32_t *integers, half *narrow, float *wide)
{
    Stage stage;
    LocalTensor<float> a = stage.in(x, N), f = stage.spare<float>(N);
    LocalTensor<int32_t> i = stage.spare<int32_t>(N);
    LocalTensor<half> h = stage.spare<half>(N);
    for (int mode = 1; mode <= 5; mode++) {
        Cast(i, a, static_cast<RoundMode>(mode), N);
        stage.out(integers + (mode - 1) * N, i);
    }
    SetDeqScale(half(0.5));
    Cast(h, i, RoundMode::CAST_NONE, N);
    stage.out(narrow, h);
    Cast(h, a, RoundMode::CAST_NONE, 64, N / 64, {1, 1, 4, 8});
    stage.out(narrow + N, h);
    Cast(f, h, RoundMode::CAST_NONE, 64, N / 64, {1, 1, 8, 4});
    Axpy(f, h, 2, N);
    stage.out(wide, f);
}

KERNEL choices(float *x, float *y, uint8_t *marks)
{
    Stage stage;
    LocalTensor<float> a = stage.in(x, N), b = stage.in(x + N, N), r = stage.spare<float>(N);
    LocalTensor<uint8_t> bits = stage.spare<uint8_t>(N / 8);
    int row = 0;
    Compare(bits, a, b, CMPMODE::LT, N);
    stage.out(marks, bits);
    ROW(Select(r, bits, a, b, SELMODE::VSEL_TENSOR_TENSOR_MODE, N));
    ROW(Select(r, bits, a, b, SELMODE::VSEL_CMPMASK_SPR, N));
    CompareScalar(bits, a, 0.5f, CMPMODE::GE, 64, N / 64, {});
    ROW(Select(r, bits, a, -1, SELMODE::VSEL_TENSOR_SCALAR_MODE, 64, N / 64, {}));
}

KERNEL reductions(float *x, float *y)
{
    Stage stage;
    LocalTensor<float> a = stage.in(x, N), work = stage.spare<float>(N), r = stage.spare<float>(N);
    uint64_t odd[] = {0xaaaaaaaaaaaaaaaa};
    const uint32_t shape[] = {8, 30};
    int row = 0;
#define FRESH(call) (Duplicate(r, 0, N), ROW(call))
    FRESH(ReduceSum(r, a, work, 200)), FRESH(ReduceSum(r, a, work, 50, 4, 8));
    FRESH(ReduceMax(r, a, work, 200, true)), FRESH(ReduceMin(r[1], a, work, 50, 4, 8));
    FRESH((ReduceSum(work, a, work, 9), r.SetValue(0, GetAccVal<float>())));
    FRESH(WholeReduceSum(r, a, 50, 4, 2, 1, 8)), FRESH(WholeReduceMax(r, a, 64, 4, 1, 1, 8));
    FRESH(WholeReduceMin(r, a, odd, 4, 1, 1, 8, ReduceOrder::ORDER_INDEX_VALUE));
    FRESH(BlockReduceSum(r, a, 4, 64, 1, 1, 8)), FRESH(BlockReduceMax(r, a, 4, odd, 1, 1, 8));
    FRESH(PairReduceSum(r, a, 4, 64, 1, 1, 8)), FRESH(RepeatReduceSum(r, a, 4, 64, 0, 1, 1, 8));
    FRESH((ReduceSum<float, Pattern::Reduce::AR>(r, a, shape, true)));
    FRESH((ReduceMax<float, Pattern::Reduce::RA>(r, a, work.ReinterpretCast<uint8_t>(), shape, true)));
}

// Of 4 rows of 60 in a pitch of 64; then of longer rows in two halves, as flash attention takes them.
KERNEL softmaxes(float *x, float *y)
{
    Stage stage;
    LocalTensor<float> a = stage.in(x, N), b = stage.in(x + N, N), r = stage.spare<float>(N);
    LocalTensor<float> sum = stage.spare<float>(32), largest = stage.spare<float>(32), factor = stage.spare<float>(32);
    LocalTensor<uint8_t> tmp = stage.spare<uint8_t>(32);
    SoftMaxTiling tiling;
    int row = 0;
    ROW(SoftMax<float>(r, sum, largest, a, tmp, tiling, {4, 64, 4, 60}));
    ROW(SimpleSoftMax<float>(r, sum, largest, a, tiling, {4, 64, 4, 60}));
    ROW(SoftMax<float>(r, b, tiling, {4, 64, 4, 64}));
    ROW((SoftmaxFlashV2<float, false>(r, sum, largest, a, factor, sum, largest, tiling, {4, 64, 4, 64})));
    ROW((SoftmaxFlashV2<float, true>(r, sum, largest, b, factor, sum, largest, tmp, tiling, {4, 64, 4, 64})));
    stage.out(y + N * row, sum), stage.out(y + N * row + 32, largest), stage.out(y + N * row + 64, factor);
}

KERNEL rearrangements(float *x, uint32_t *offsets, float *y, uint64_t *counts)
{
    Stage stage;
    LocalTensor<float> a = stage.in(x, N), r = stage.spare<float>(N);
    LocalTensor<uint32_t> where = stage.in(offsets, N);
    LocalTensor<uint8_t> bits = stage.spare<uint8_t>(N / 8);
    const uint32_t whole[] = {8, 32}, column[] = {8, 1}, line[] = {1, 32};
    int row = 0;
    FRESH(Gather(r, a, where, 0, N)), FRESH(Gather(r, a, where, 0, 64, 4, 8)), FRESH(Brcb(r, a, 4, {1, 8}));
    FRESH((Broadcast<float, 2, 1>(r, a, whole, column))), FRESH((Broadcast<float, 2, 0>(r, a, whole, line)));
    FRESH(GatherMask(r, a, 2, false, 0, {1, 4, 8, 0}, counts[0]));
    FRESH(GatherMask(r, a, 5, true, 50, {1, 2, 8, 0}, counts[1]));
    CompareScalar(bits, a, 0.0f, CMPMODE::GT, N);
    FRESH(GatherMask(r, a, bits.ReinterpretCast<uint32_t>(), true, N, {1, 1, 8, 8}, counts[2]));
    LocalTensor<float> to[16], from[16];
    for (int i = 0; i < 16; i++)
        to[i] = r[8 * i], from[i] = a[16 * i];
    FRESH(TransDataTo5HD(to, from, {false, false, 2, 16, 1}));
}

KERNEL transposes(half *x, half *y)
{
    Stage stage;
    LocalTensor<half> a = stage.in(x, N), r = stage.spare<half>(N);
    int row = 0;
    ROW(Transpose(r, a));
    uint64_t to[16], from[16];
    for (int i = 0; i < 16; i++)
        to[i] = r[16 * i].GetPhyAddr(), from[i] = a[16 * i].GetPhyAddr();
    FRESH(TransDataTo5HD<half>(to, from, {}));
}

template <class T> void sort(T *x, T *values, uint32_t *order, int count)
{
    Stage stage;
    LocalTensor<T> a = stage.in(x, count), joined, r = stage.spare<T>(count);
    LocalTensor<T> sorted = stage.spare<T>(GetSortLen<T>(count)), tmp = stage.spare<T>(GetSortLen<T>(count));
    LocalTensor<uint32_t> indices = stage.spare<uint32_t>(count);
    CreateVecIndex(indices.ReinterpretCast<int32_t>(), 0, count);
    Concat(joined, a, tmp, count / 32);
    Sort<T, true>(sorted, joined, indices, tmp, count / 32);
    Extract(r, indices, sorted, count / 32);
    stage.out(values, r);
    stage.out(order, indices);
}

KERNEL sort_float32(float *x, float *values, uint32_t *order, int count) { sort(x, values, order, count); }
KERNEL sort_float16(half *x, half *values, uint32_t *order, int count) { sort(x, values, order, count); }

KERNEL merge_until_one_ends(float *x, float *y, uint16_t *taken)
{
    Stage stage;
    LocalTensor<float> a = stage.in(x, 64), runs = stage.spare<float>(128), merged = stage.in(y, 128);
    LocalTensor<int32_t> indices = stage.spare<int32_t>(64);
    CreateVecIndex(indices, 0, 64);
    Sort32(runs, a, indices.ReinterpretCast<uint32_t>(), 2);
    MrgSort(merged, MrgSortSrcList<float>(runs, runs[64], runs, runs), MrgSort4Info({32, 8, 0, 0}, true, 3, 1));
    GetMrgSortResult(taken[0], taken[1], taken[2], taken[3]);
    stage.out(y, merged);
}

// ---- Copies ----

KERNEL copies(half *x, half *y)
{
    Stage stage;
    LocalTensor<half> r = stage.spare<half>(N);
    GlobalTensor<half> source = global(x);
    int row = 0;
#define LOADED(call) (Duplicate(r, -1, N), PipeBarrier<PIPE_ALL>(), ROW(call))
    LOADED(DataCopy(r, source, {3, 2, 1, 2}));
    LOADED(DataCopyPad(r, source[1], {2, 20, 6, 1, 0}, {false, 0, 0, 0}));
    LOADED(DataCopyPad(r, source[1], DataCopyParams{2, 20, 6, 0}, {true, 3, 4, 0x4500}));
    LOADED(DataCopy(r, source, Nd2NzParams{1, 5, 20, 0, 24, 8, 1, 0}));
    LocalTensor<half> a = stage.in(x, N);
    DataCopyPad(global(y)[N * row++ + 1], a, {3, 10, 1, 4, 0});
    DataCopy(global(y)[N * row++], a, Nz2NdParamsFull{1, 4, 32, 1, 8, 40, 1});
}

KERNEL atomics(float *x, float *sums, float *largest)
{
    Stage stage;
    LocalTensor<float> a = stage.in(x + N * GetBlockIdx(), N);
    if (GetBlockIdx() == 0)
        InitGlobalMemory(global(sums), N, 1);
    SyncAll();
    SetAtomicAdd<float>();
    stage.out(sums, a);
    SetAtomicMax<float>();
    stage.out(largest, a);
    SetAtomicNone();
}

// ---- Scalars ----

KERNEL narrow_floats(float *x, half *halves, bfloat16_t *brains, fp8_e4m3fn_t *bytes, float *back, int count)
{
    for (int i = 0; i < count; i++) {
        halves[i] = x[i], brains[i] = x[i], bytes[i] = x[i];
        back[i] = halves[i], back[count + i] = brains[i], back[2 * count + i] = bytes[i];
    }
}

KERNEL scalars(half *x)
{
    Stage stage;
    LocalTensor<half> a = stage.in(x, 16);
    a(0) = a(1);
    a(2) += a.GetValue(3) * a.GetValue(4);
    a.SetValue(3, min(7, GetBlockNum()));
    reinterpret_cast<__ubuf__ half *>(a.GetPhyAddr())[4] = global(x)(15);
    printf("%s %d: %f %u\n", "block", block_idx, a(2), 7u);
    const uint32_t shape[] = {2, 2};
    DumpTensor(a, 5, 4, ShapeInfo(2, shape));
    stage.out(x, a);
}
