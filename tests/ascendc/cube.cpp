// Kernels for test_cube.py: C = A @ B by each route through L1 and L0.
#include "kernels.h"

constexpr int M = 32, N = 64, K = 96;

template <class T> struct Product {
    using Sum = std::conditional_t<std::is_integral_v<T>, int32_t, float>;
    static constexpr int C0 = 32 / sizeof(T), FRACTAL = 16 * C0;

    // B is stored as K by N, or transposed.
    Product(T *a, T *b, bool is_b_transposed, int m = M, int k = K)
    {
        int rows = is_b_transposed ? N : k, cols = is_b_transposed ? k : N;
        DataCopy(a1, global(a), Nd2NzParams{1, m, k, 0, k, M, 1, 0});
        DataCopy(b1, global(b), Nd2NzParams{1, rows, cols, 0, cols, is_b_transposed ? N : K, 1, 0});
        PipeBarrier<PIPE_ALL>();
    }

    void load_a()
    {
        for (int band = 0; band < M / 16; band++)
            LoadData(a2[band * 16 * K], a1, LoadData2DParams{band, K / C0, M / 16, 0, 0, false, 0});
    }

    void load_transposed_b() { LoadData(b2, b1, LoadData2DParams{0, K * N / FRACTAL, 1, 0, 0, false, 0}); }

    void multiply(MmadParams params = {M, N, K, 0, false, true})
    {
        PipeBarrier<PIPE_ALL>();
        Mmad(sums, a2, b2, params);
        PipeBarrier<PIPE_ALL>();
    }

    void store(Sum *c, int m = M) { Fixpipe(global(c), sums, {N, m, AlignUp(m, 16), N, false}); }

    LocalTensor<T> a1{TPosition::A1, 0, M * K};
    LocalTensor<T> b1{TPosition::B1, 65536, K * N};
    LocalTensor<T> a2{TPosition::A2, 0, M * K};
    LocalTensor<T> b2{TPosition::B2, 0, K * N};
    LocalTensor<Sum> sums{TPosition::CO1, 0, M * N};
};

template <class T, class Sum> void by_squares(T *a, T *b, Sum *c)
{
    Product<T> p(a, b, false);
    p.load_a();
    if constexpr (sizeof(T) == 4) {
        // A square's two fractals are not neighbours in Nz, so B is dealt out one band of rows at a time.
        PipeBarrier<PIPE_ALL>();
        DataCopy(p.b1, global(b), Nd2NzParams{K / 16, 16, N, 16 * N, N, 16, 1, 16 * N});
        PipeBarrier<PIPE_ALL>();
        for (int band = 0; band < K / 16; band++)
            LoadDataWithTranspose(p.b2[band * 16 * N], p.b1, {band * N / 16, N / 16, 1, 0, N / 16 - 1});
    } else {
        constexpr int side = 32 / sizeof(T);
        for (int band = 0; band < K / side; band++)
            LoadDataWithTranspose(p.b2[band * side * N], p.b1, {band, N / side, K / side, side / 16 - 1, 0});
    }
    p.multiply();
    p.store(c);
}

KERNEL squares_int8(int8_t *a, int8_t *b, int32_t *c) { by_squares(a, b, c); }
KERNEL squares_bfloat16(bfloat16_t *a, bfloat16_t *b, float *c) { by_squares(a, b, c); }
KERNEL squares_float32(float *a, float *b, float *c) { by_squares(a, b, c); }

KERNEL turned_fractals(half *a, half *b, float *c)
{
    Product<half> p(a, b, false);
    p.load_a();
    for (int band = 0; band < K / 16; band++)
        LoadData(p.b2[band * 16 * N], p.b1, LoadData2DParams{band, N / 16, K / 16, 0, 0, true, 0});
    p.multiply();
    p.store(c);
}

// Ragged sizes, in two steps of k.
KERNEL windows(half *a, half *b, float *c, int m, int k)
{
    Product<half> p(a, b, false, m, k);
    for (int first = 0; first < k; first += 48) {
        int step = min(48, k - first);
        LoadData(p.a2, p.a1, {{0, 0, 0, 0}, 1, M, K, step, m, first, 0, 1, 1, 1, 1, 1, 1, false, false, 0});
        LoadData(p.b2, p.b1, {{0, 0, 0, 0}, 1, K, N, N, step, 0, first, 1, 1, 1, 1, 1, 1, true, false, 0});
        p.multiply({m, N, step, 0, false, first == 0});
    }
    p.store(c, m);
}

KERNEL one_row(half *a, half *b, float *c)
{
    Product<half> p(a, b, true, 1);
    InitConstValue(p.a1, {1, 16, 0, 0});
    PipeBarrier<PIPE_MTE2>();
    DataCopy(p.a1, global(a), K);
    PipeBarrier<PIPE_ALL>();
    LoadData(p.a2, p.a1, LoadData2DParams{0, 1, 1, 0, 0, false, 0});
    p.load_transposed_b();
    p.multiply({1, N, K, 0, false, true});
    p.store(c, 1);
}

KERNEL bias_and_relu(half *a, half *b, half *bias, half *c, float *strips)
{
    LocalTensor<half> staged(TPosition::C1, 131072, N);
    LocalTensor<float> table(TPosition::C2, 0, N);
    DataCopy(staged, global(bias), N);
    Product<half> p(a, b, true);
    p.load_a();
    p.load_transposed_b();
    DataCopy(table, staged, {1, N * sizeof(float) / 64, 0, 0});
    PipeBarrier<PIPE_ALL>();
    Mmad(p.sums, p.a2, p.b2, table, {M, N, K, 3, true, false});
    Fixpipe(global(c), p.sums, {N, M, M, N, true, F322F16, 0, 1, 0, 0, 3});
    Fixpipe<float, float, CFG_NZ>(global(strips), p.sums, {N, M, M, M * 2, false});
}

// A 3 by 3 convolution of a 4 by 8 image with 16 channels, padded by one pixel.
KERNEL convolution(half *image, half *filters, float *c)
{
    LocalTensor<half> pixels(TPosition::A1, 0, M * 16), unfolded(TPosition::A2, 0, M * 144);
    LocalTensor<half> weights(TPosition::B2, 0, 144 * 16);
    LocalTensor<float> sums(TPosition::CO1, 0, M * 16);
    DataCopy(pixels, global(image), M * 16);
    LoadData(weights, global(filters), LoadData2DParams{0, 9, 1, 0, 0, false, 0});
    PipeBarrier<PIPE_ALL>();
    LoadData(unfolded, pixels, {{1, 1, 1, 1}, 4, 8, 16, 144, M, 0, 0, 1, 1, 3, 3, 1, 1, false, false, 0});
    PipeBarrier<PIPE_ALL>();
    Mmad(sums, unfolded, weights, {M, 16, 144, 0, false, true});
    PipeBarrier<PIPE_ALL>();
    Fixpipe(global(c), sums, {16, M, M, 16, false});
}

// With queues, and no declared task type: each block's Vector cores double what its Cube core makes.
KERNEL mixed(half *a, half *b, float *c)
{
    TPipe pipe;
    a += block_idx * M * K, c += block_idx * M * N;
    if ASCEND_IS_AIC {
        TQue<TPosition::A1, 1> a1;
        TQue<TPosition::B1, 1> b1;
        TQue<TPosition::A2, 1> a2;
        TQue<TPosition::B2, 1> b2;
        TQue<TPosition::CO1, 1> c1;
        pipe.InitBuffer(a1, 1, M * K * 2), pipe.InitBuffer(a2, 1, M * K * 2);
        pipe.InitBuffer(b1, 1, K * N * 2), pipe.InitBuffer(b2, 1, K * N * 2), pipe.InitBuffer(c1, 1, M * N * 4);
        LocalTensor<half> left = a1.AllocTensor<half>(), right = b1.AllocTensor<half>();
        DataCopy(left, global(a), Nd2NzParams{M / 16, 16, K, 16 * K, K, 16, 1, 16 * K});
        DataCopy(right, global(b), Nd2NzParams{1, N, K, 0, K, N, 1, 0});
        a1.EnQue(left), b1.EnQue(right);
        left = a2.AllocTensor<half>(), right = b2.AllocTensor<half>();
        LoadData(left, a1.DeQue<half>(), LoadData2DParams{0, M * K / 256, 1, 0, 0, false, 0});
        LoadData(right, b1.DeQue<half>(), LoadData2DParams{0, K * N / 256, 1, 0, 0, false, 0});
        a2.EnQue(left), b2.EnQue(right);
        LocalTensor<float> sums = c1.AllocTensor<float>();
        Mmad(sums, a2.DeQue<half>(), b2.DeQue<half>(), {M, N, K, 0, false, true});
        c1.EnQue(sums);
        Fixpipe(global(c), c1.DeQue<float>(), {N, M, M, N, false});
        CrossCoreSetFlag<2, PIPE_FIX>(3);
    }
    if ASCEND_IS_AIV {
        Stage stage;
        CrossCoreWaitFlag(3);
        c += GetSubBlockIdx() * M * N / 2;
        LocalTensor<float> part = stage.in(c, M * N / 2);
        Muls(part, part, 2, M * N / 2);
        stage.out(c, part);
    }
}

KERNEL on_950(half *a, half *b, float *c)
{
    Product<half> p(a, b, false);
    LoadData(p.a2, p.a1, LoadData2DParamsV2{0, 0, M / 16, K / 16, M / 16, M / 16, false, 0});
    LoadData(p.b2, p.b1, LoadData2DParamsV2{0, 0, K / 16, N / 16, K / 16, N / 16, true, 0});
    p.multiply();
    p.store(c);
}
