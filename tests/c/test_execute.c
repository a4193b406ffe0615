/* The regular forms of instruction, on views of every kind. */
#include "executor.h"

#include <pthread.h>

static jm_operand random_window(jm_operand whole, int rows, int cols)
{
    int pitches[] = {cols, cols, cols + 3, 0, 1, -cols}, steps[] = {1, 1, 1, 0, 2, -1};
    return window(whole, 400 + 8 * random_below(3), rows, cols, pitches[random_below(6)],
                  steps[random_below(6)]);
}

/* All operands lie in one buffer. The sources are read first, and then dst is written in order. */
static void test_overlapping_views(jm_dtype dtype)
{
    reset();
    jm_operand whole = buffer(dtype, 1, 800), wanted = buffer(dtype, 1, 800);
    for (int trial = 0; trial < 200; trial++) {
        int rows = 1 + random_below(5), cols = random_below(4) ? 1 + random_below(40) : 1, kind = trial % 4;
        jm_operand dst = random_window(whole, rows, cols), a = random_window(whole, rows, cols),
                   b = random_window(whole, rows, cols);
        jm_operand flipped = random_window(whole, cols % 9 + 1, rows), result = dst;
        scrambled(window(whole, 200, 1, 500, 0, 1));
        memcpy(at(wanted, 0), at(whole, 0), (size_t)whole.view.buffer->bytes);
        result.view.buffer = wanted.view.buffer;
        if (kind == 3)
            cols = (int)(result.view.cols = dst.view.cols = flipped.view.rows);
        for (int i = 0; i < rows * cols; i++)
            put(result, i,
                kind == 0   ? get(a, i) - get(b, i)
                : kind == 1 ? get(dst, i) + get(a, i) * 3
                : kind == 2 ? get(a, i)
                            : get(flipped, i % cols * rows + i / cols));
        if (kind == 0)
            RUN(SUB, dst, a, b);
        else if (kind == 1)
            RUN(MUL_ADD, dst, a, value(dtype, 3));
        else if (kind == 2)
            RUN(CAST, dst, a, integer(JM_ROUND_EVEN));
        else
            RUN(TRANSPOSE, dst, flipped);
        EXPECT(whole, 800, get(wanted, i));
    }
}

/* Each row of the table finds a kernel for each of its dtypes, and hands it the operands in order. */
static void test_every_map(void)
{
    for (jm_op op = 0; op < JM_OP_COUNT; op++) {
        for (jm_dtype dtype = 0; jm_ops[op].form == JM_FORM_MAP && dtype < JM_DTYPE_COUNT; dtype++) {
            if (!(jm_ops[op].dtypes & JM_BIT(dtype)))
                continue;
            reset();
            jm_operand operands[4] = {series(buffer(dtype, 1, 9), 1, 1)}, wanted = buffer(dtype, 1, 9);
            jm_input inputs[3] = {[2] = {at(operands[0], 0), false}};
            int count = 1;
            for (; jm_ops[op].operands[count].role != JM_ROLE_NONE; count++) {
                bool is_value = jm_ops[op].operands[count].role == JM_ROLE_VALUE;
                operands[count] = is_value ? value(dtype, count) : series(buffer(dtype, 1, 9), 1, 3 - count);
                inputs[count - 1] =
                    (jm_input){is_value ? (void *)&operands[count].scalar : at(operands[count], 0), is_value};
            }
            library->find_map(jm_ops[op].fn, dtype)(at(wanted, 0), inputs, 9);
            CHECK(execute(op, operands, count) == NO_FINDING);
            EXPECT(operands[0], 9, get(wanted, i));
        }
    }
}

static void test_conversions(void)
{
    reset();
    jm_operand halves = series(buffer(JM_F16, 1, 100), -10.5, 4), bytes = buffer(JM_I8, 1, 200);
    RUN(CAST, window(bytes, 0, 1, 100, 0, 2), halves, integer(JM_ROUND_FLOOR));
    EXPECT(bytes, 200, i % 2 ? 0 : fmin(127, -11 + 2 * i));

    /* Widening in place would overwrite the source. */
    jm_operand floats = buffer(JM_F32, 1, 100);
    placements[placement_count - 1].address = 0;
    RUN(CAST, floats, halves, integer(JM_ROUND_EVEN));
    EXPECT(floats, 100, -10.5 + 4 * i);

    jm_operand sums = series(buffer(JM_I32, 2, 10), 1 << 20, 4096);
    RUN(DEQUANTIZE, window(halves, 0, 2, 10, 10, 1), sums, value(JM_F32, 0x1p-12));
    EXPECT(halves, 20, 256 + i);
}

static void test_broadcast_and_iota(jm_dtype dtype)
{
    reset();
    jm_operand dst = buffer(dtype, 5, 37), src = scrambled(buffer(dtype, 1, 37));
    RUN(BROADCAST, dst, src, integer(0));
    EXPECT(dst, 5 * 37, get(src, i % 37));
    RUN(BROADCAST, dst, window(src, 1, 1, 5, 0, 2), integer(1));
    EXPECT(dst, 5 * 37, get(src, 1 + i / 37 * 2));
    jm_operand corner = window(dst, 0, 3, 7, 37, 1);
    RUN(IOTA, corner, value(dtype, 20), value(dtype, -2));
    EXPECT(corner, 21, 20 - 2 * i);
    RUN(BROADCAST, dst, window(dst, 0, 1, 5, 0, 1), integer(1));
    EXPECT(dst, 5 * 37, 20 - (i - i % 37) / 37. * 2);
}

static void test_masks(jm_dtype dtype)
{
    enum { COUNT = 301 };
    reset();
    jm_operand a = scrambled(buffer(dtype, 1, COUNT)), b = scrambled(buffer(dtype, 1, COUNT));
    jm_operand bits = buffer(JM_U8, 1, 38), dst = buffer(dtype, 1, COUNT);
    RUN(COMPARE_GT, bits, a, b);
    for (int i = 0; i < COUNT; i++)
        CHECK((*at(bits, i / 8) >> i % 8 & 1) == (get(a, i) > get(b, i)));
    RUN(SELECT, dst, a, b, bits, integer(false));
    EXPECT(dst, COUNT, fmax(get(a, i), get(b, i)));
    RUN(COMPARE_LE, bits, a, value(dtype, 2));
    CHECK(FINDING(SELECT, dst, a, value(dtype, 2), bits, integer(true)) == JM_PORTABILITY);
    EXPECT(dst, COUNT, fmin(get(a, i), 2));
    series(bits, 0x55, 0);
    RUN(SELECT, dst, a, b, bits, integer(true));
    EXPECT(dst, COUNT, get(i % 2 ? b : a, i));
    CHECK(FINDING(COMPARE_EQ, window(bits, 0, 1, 37, 0, 1), a, b) == JM_INVALID);
}

static void test_reductions(jm_dtype dtype)
{
    reset();
    jm_operand src = window(scrambled(buffer(dtype, 6, 20)), 1, 6, 17, 20, 1), dst = buffer(dtype, 1, 17);
    double sums[6] = {0}, largest[17], least[6] = {0};
    for (int i = 0; i < 6 * 17; i++) {
        sums[i / 17] += get(src, i);
        least[i / 17] = fmin(least[i / 17], get(src, i));
        largest[i % 17] = i < 17 ? get(src, i) : fmax(largest[i % 17], get(src, i));
    }
    RUN(REDUCE_MIN, window(dst, 0, 1, 6, 0, 1), src, integer(1), integer(true));
    EXPECT(dst, 6, least[i]);
    RUN(REDUCE_MAX, dst, src, integer(0), integer(false));
    EXPECT(dst, 17, largest[i]);
    RUN(REDUCE_SUM, window(dst, 0, 1, 6, 0, 1), src, integer(1), integer(true));
    EXPECT(dst, 17, largest[i] + (i < 6 ? sums[i] : 0));
    RUN(REDUCE_SUM, dst, window(src, 0, 0, 17, 20, 1), integer(0), integer(false));
    EXPECT(dst, 17, 0);
}

/* The second tile of an L1 buffer is spliced from pieces, and b is stored transposed. */
static void test_cube(jm_dtype dtype, jm_dtype sum, jm_dtype out)
{
    enum { M = 21, N = 35, K = 18 };
    reset();
    jm_operand a = scrambled(buffer(dtype, M, K)), b = scrambled(buffer(dtype, N, K)),
               c = series(buffer(out, M, N), 1, 0);
    jm_operand l1 = tiles_in(JM_L1, JM_NZ, dtype, 2, M, K), a1 = window(l1, M * K, M, K, K, 1),
               b1 = tiles_in(JM_L1, JM_NZ, dtype, 1, N, K);
    jm_operand a0 = tiles_in(JM_L0A, JM_ZZ, dtype, 1, M, K), b0 = tiles_in(JM_L0B, JM_ZN, dtype, 1, K, N),
               c0 = tiles_in(JM_L0C, JM_ACC, sum, 1, M, N);
    RUN(FILL_L1, window(l1, 0, M, K, K, 1), value(dtype, 5));
    CHECK(FINDING(FILL_L1, window(l1, 0, 2, K, M * K, 1), value(dtype, 0)) == JM_INVALID);
    RUN(LOAD_L1, window(l1, M * K, 3, K, K, 1), window(a, 0, 3, K, K, 1), integer(false));
    RUN(LOAD_L1, window(l1, (M + 3) * K, M - 3, K, K, 1), window(a, 3 * K, M - 3, K, K, 1), integer(false));
    EXPECT(l1, 2 * M * K, i < M * K ? 5 : get(a, i - M * K));
    RUN(LOAD_L1, b1, b, integer(false));
    RUN(LOAD_L0, a0, a1, integer(false));
    RUN(LOAD_L0, b0, b1, integer(true));
    RUN(MMA, scrambled(c0), a0, b0, integer(false), integer(false), integer(true));
    RUN(GEMM, c0, a1, b1, integer(false), integer(true), integer(false));
    double twice[M * N] = {0};
    for (int i = 0; i < M * N; i++)
        for (int k = 0; k < K; k++)
            twice[i] += 2 * get(a, i / N * K + k) * get(b, i % N * K + k);
    RUN(FIXPIPE, c, c0, integer(true), integer(JM_COMBINE_ADD));
    EXPECT(c, M * N, 1 + fmax(twice[i], 0));
    RUN(FIXPIPE, c, c0, integer(false), integer(JM_REPLACE));
    EXPECT(c, M * N, twice[i]);
    CHECK(FINDING(MMA, c0, a0, window(b0, 0, K - 1, N, N, 1), integer(false), integer(false),
                  integer(true)) == JM_INVALID);
}

static void test_vector_work_on_fractals(void)
{
    reset();
    jm_operand a = series(tiles_in(JM_UB, JM_NZ, JM_F16, 1, 20, 40), 0, 1),
               b = series(buffer(JM_F16, 20, 40), 0, 1);
    RUN(MUL_ADD, a, b, value(JM_F16, -2));
    EXPECT(a, 800, -i);
    RUN(REDUCE_MAX, window(b, 0, 1, 20, 0, 1), a, integer(1), integer(false));
    EXPECT(b, 20, -40 * i);
}

enum { THREADS = 3, ADDITIONS = 600 };

static void *add_many_times(void *operands)
{
    static _Alignas(64) uint8_t scratches[THREADS][JM_EXECUTE_SCRATCH_BYTES];
    static int turn;
    uint8_t *own = scratches[__atomic_fetch_add(&turn, 1, __ATOMIC_RELAXED) % THREADS];
    for (int i = 0; i < ADDITIONS; i++)
        execute_in(own, JM_OP_STORE, operands, 3);
    return NULL;
}

static void test_atomics(jm_dtype dtype)
{
    reset();
    jm_operand whole = buffer(dtype, 2, 700), ones = series(buffer(dtype, 2, 698), 1, 0);
    jm_operand operands[] = {window(whole, 1, 2, 698, 700, 1), ones, integer(JM_COMBINE_ADD)};
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        CHECK(pthread_create(&threads[i], NULL, add_many_times, operands) == 0);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    EXPECT(whole, 1400, i % 700 % 699 ? THREADS * ADDITIONS : 0);
    RUN(STORE, window(whole, 0, 1, 4, 0, 2), ones, integer(JM_COMBINE_MIN));
    EXPECT(whole, 7, i == 0 ? 0 : i % 2 ? THREADS * ADDITIONS : 1);
}

static void test_refusals(void)
{
    reset();
    jm_operand a = buffer(JM_F32, 4, 8), whole = buffer(JM_I32, 4, 8);
    CHECK(FINDING(ABS, a, window(a, 0, 4, 7, 8, 1)) == JM_INVALID);
    CHECK(FINDING(ABS, a, whole) == JM_INVALID);
    CHECK(FINDING(EXP, whole, whole) == JM_INVALID);
    RUN(ABS, window(a, 0, -1, 8, 8, 1), a);
}

int main(void)
{
    static const jm_dtype dtypes[] = {JM_I8, JM_F16, JM_F32, JM_I64};
    EACH_LIBRARY (tiles) {
        library = tiles;
        for (int i = 0; i < JM_COUNT(dtypes); i++) {
            test_overlapping_views(dtypes[i]);
            test_broadcast_and_iota(dtypes[i]);
            test_masks(dtypes[i]);
            test_reductions(dtypes[i]);
        }
        test_every_map();
        test_conversions();
        test_cube(JM_F16, JM_F32, JM_F16);
        test_cube(JM_F32, JM_F32, JM_F32);
        test_cube(JM_I8, JM_I32, JM_I32);
        test_vector_work_on_fractals();
        test_refusals();
    }
    test_atomics(JM_F16);
    test_atomics(JM_F32);
    return test_status();
}
