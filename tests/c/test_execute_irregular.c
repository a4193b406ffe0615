/* The irregular instructions: their values, the origins that they carry, and what bad scalars do. */
#include "executor.h"

enum { ORIGIN = 9 };

static jm_operand row(jm_dtype dtype, int count)
{
    return buffer(dtype, 1, count);
}

/* Exactly the elements from `first` up to `end` are undefined. */
static void expect_undefined(jm_operand operand, int first, int end)
{
    for (int i = 0; i < operand.view.cols; i++)
        CHECK_THAT(*origin_of(operand, i) == (i >= first && i < end ? ORIGIN : 0), "at %d", i);
}

static void test_gathers(void)
{
    reset();
    jm_operand src = series(row(JM_F16, 256), 0, 1), dst = row(JM_F16, 32),
               offsets = series(row(JM_U32, 20), 200, -6);
    *origin_of(src, 96) = *origin_of(src, 97) = ORIGIN;
    RUN(GATHER, dst, src, offsets, integer(4));
    EXPECT(dst, 32, i < 20 ? 102 - 3 * i : 0);
    expect_undefined(dst, 2, 3);

    put(offsets, 0, 0x1p31);
    CHECK(FINDING(GATHER, dst, src, offsets, integer(4)) == JM_OUT_OF_BOUNDS);
    EXPECT(dst, 20, i ? 102 - 3 * i : 0);
    expect_undefined(dst, 2, 3);
    CHECK(FINDING(GATHER, dst, src, series(offsets, 0, 1), integer(0)) == JM_MISALIGNED);
    *origin_of(series(offsets, 0, 2), 5) = ORIGIN;
    CHECK(FINDING(GATHER, dst, src, offsets, integer(0)) == JM_UNINITIALIZED);

    jm_operand indices = series(row(JM_U32, 8), 90, -2);
    RUN(GATHER_INDEX, dst, src, indices);
    EXPECT(dst, 8, 90 - 2 * i);
    EXPECT(indices, 8, 180 - 4 * i);

    jm_operand blocks = row(JM_F16, 512);
    RUN(GATHER_BLOCKS, blocks, src, series(row(JM_U32, 16), 480, -32), integer(2), integer(2), integer(16));
    EXPECT(blocks, 512, i % 32 < 16 ? 240 - (i >> 5) * 16 + i % 32 : 0);
    expect_undefined(blocks, 9 * 32, 9 * 32 + 2);
}

static void test_packing(void)
{
    reset();
    jm_operand src = series(row(JM_I32, 128), 0, 1), dst = row(JM_I32, 128),
               bits = series(row(JM_U32, 16), 0x01010101, 0);
    *origin_of(src, 7) = *origin_of(src, 16) = ORIGIN;
    RUN(PICK, dst, src, integer(3), integer(4));
    EXPECT(dst, 128, i < 32 ? 3 + 4 * i : 0);
    expect_undefined(dst, 1, 2);
    RUN(COMPRESS, dst, src, bits, integer(false), integer(0), integer(1), integer(2), integer(8), integer(0));
    EXPECT(dst, 17, i < 16 ? 8 * i : 67);
    expect_undefined(dst, 2, 3);
    put(bits, 8, 6);
    RUN(COMPRESS, dst, src, bits, integer(true), integer(9), integer(3), integer(2), integer(4), integer(1));
    EXPECT(dst, 4, ((int[]){0, 24, 33, 34})[i]);
}

static void test_filling(void)
{
    reset();
    jm_operand src = series(row(JM_F32, 16), 1, 1), dst = row(JM_F32, 256), lanes = row(JM_F32, 256);
    *origin_of(src, 9) = ORIGIN;
    RUN(SPREAD_BLOCKS, dst, src, integer(2), integer(1), integer(8));
    EXPECT(dst, 256, i < 128 ? 1 + (i >> 3) : 0);
    expect_undefined(dst, 72, 80);
    RUN(SPREAD_BLOCKS, dst, src, integer(2), integer(2), integer(1));
    EXPECT(dst, 128, 1 + (i >> 4) + (i & 8));
    RUN(FILL_LANES, lanes, value(JM_F32, 5), integer(INT64_MIN + 2), integer(2), integer(2), integer(16));
    EXPECT(lanes, 256, i % 128 == 1 || i % 128 == 14 * 8 + 7 ? 5 : 0);
    RUN(FILL_RECORDS, lanes, integer(64));
    CHECK(get(lanes, 62) == -INFINITY && element(JM_I32, at(lanes, 63), 0).i == -1 && get(lanes, 64) == 0);
}

static void test_reductions(void)
{
    reset();
    jm_operand src = series(row(JM_F16, 512), -100, 0.5), dst = row(JM_F16, 32);
    *origin_of(src, 33) = ORIGIN;
    RUN(BLOCK_MAX, dst, src, integer(40), integer(2), integer(2), integer(2), integer(16));
    EXPECT(dst, 32, i % 16 > 2 ? 0 : get(src, i / 16 * 256 + i % 16 * 32 + (i % 16 == 2 ? 7 : 15)));
    expect_undefined(dst, 1, 2);
    RUN(BLOCK_MIN, dst, src, integer(128), integer(1), integer(1), integer(1), integer(8));
    EXPECT(dst, 8, -100 + 8 * i);
    RUN(BLOCK_SUM, dst, src, integer(128), integer(2), integer(1), integer(1), integer(8));
    EXPECT(dst, 16, 16 * (-100 + 8 * i) + 60);
    RUN(REPEAT_SUM, dst, src, integer(4), integer(3), integer(1), integer(1), integer(2));
    EXPECT(dst, 3, 4 * (-100 + 16 * i) + 3);
    RUN(STRIDED_SUM, dst, src, integer(4), integer(3), integer(2));
    CHECK(get(dst, 0) == -999 && *origin_of(dst, 0) == ORIGIN);

    put(src, 128 + 5, 900);
    put(src, 128 + 70, 900);
    RUN(REPEAT_MAX, dst, src, integer(128), integer(2), integer(1), integer(1), integer(8), integer(0));
    CHECK(element(JM_U16, at(dst, 0), 1).i == 127 && get(dst, 2) == 900 &&
          element(JM_U16, at(dst, 0), 3).i == 5);
    RUN(REPEAT_MIN, dst, src, integer(128), integer(2), integer(1), integer(1), integer(8), integer(1));
    CHECK(element(JM_U16, at(dst, 0), 2).i == 0 && get(dst, 3) == -36);
    RUN(REPEAT_MAX, dst, src, integer(128), integer(2), integer(1), integer(1), integer(8), integer(2));
    CHECK(get(dst, 0) == -36.5 && get(dst, 1) == 900);
    RUN(REPEAT_MAX, dst, src, integer(128), integer(2), integer(1), integer(1), integer(8), integer(3));
    CHECK(element(JM_U32, at(dst, 0), 0).i == 127 && element(JM_U32, at(dst, 0), 1).i == 5);
}

static void test_bilinear(void)
{
    reset();
    jm_operand src = scrambled(row(JM_F16, 512)), offsets = series(row(JM_U32, 32), 0, 32);
    jm_operand weights = scrambled(row(JM_F16, 32)), dst = row(JM_F16, 256);
    *origin_of(src, 130) = ORIGIN;
    for (int per_block = 0; per_block < 2; per_block++) {
        RUN(BILINEAR, dst, src, offsets, weights, integer(128), integer(2), integer(per_block), integer(1),
            integer(128), integer(2));
        double wanted[256] = {0};
        for (int i = 0; i < 512; i++)
            wanted[i / 256 * 128 + i % 128] += get(src, i) * get(weights, per_block ? i / 16 : i / 128);
        EXPECT(dst, 256, wanted[i]);
        expect_undefined(dst, 2, 3);
    }
}

static void test_sort(jm_dtype dtype)
{
    reset();
    jm_operand src = scrambled(row(dtype, 96)), dst = row(dtype, 192);
    double last = get(src, 95);
    *origin_of(src, 80) = ORIGIN;
    RUN(SORT, dst, src, integer(75), integer(96));
    for (int i = 0; i < 96; i++) {
        double index = get(dst, 2 * i + 1), key = get(dst, 2 * i);
        CHECK(i < 75 ? key == get(src, (int64_t)index) : key == -INFINITY && index == i);
        CHECK(i == 0 || key < get(dst, 2 * i - 2) ||
              (key == get(dst, 2 * i - 2) && index > get(dst, 2 * i - 1)));
    }
    CHECK(get(src, 95) == (dtype == JM_F32 ? -INFINITY : last));
    expect_undefined(dst, 0, 0);
    put(src, 40, NAN);
    *origin_of(src, 3) = ORIGIN;
    RUN(SORT, dst, src, integer(75), integer(4));
    CHECK(get(dst, 1) == 40);
    expect_undefined(dst, 0, 8);
}

/* Three sorted groups merge into a stable sort of the whole, which the tags show. */
static void test_records(jm_dtype dtype)
{
    reset();
    int width = 8 / jm_size_of(dtype), group = 32 * width;
    jm_operand src = scrambled(row(dtype, 96)), lists = row(dtype, 3 * group), dst = row(dtype, 3 * group);
    RUN(SORT32, lists, src, series(row(JM_U32, 96), 0, 1));
    RUN(MERGE, dst, window(lists, 0, 1, group, 0, 1), window(lists, group, 1, group, 0, 1),
        window(lists, 2 * group, 1, group, 0, 1));
    for (int64_t i = 0, previous = -1; i < 96; i++) {
        int64_t tag = element(JM_U32, at(dst, 0), 2 * i + 1).i;
        CHECK(get(dst, i * width) == get(src, tag));
        CHECK(i == 0 || get(src, tag) < get(src, previous) ||
              (get(src, tag) == get(src, previous) && tag > previous));
        previous = tag;
    }
}

/* No choice of scalars may crash or hang, and a negative one is never taken quietly. */
static void test_bad_scalars(jm_op op, jm_dtype dtype)
{
    static const int64_t choices[] = {0,  1,   1,     2,       8,  8,         31,
                                      64, 300, 65535, 1 << 17, -1, INT64_MAX, INT64_MIN};
    reset();
    jm_operand data = row(dtype, 512), offsets = series(row(JM_U32, 512), 0, 32), operands[JM_MAX_OPERANDS];
    for (int trial = 0; trial < 60; trial++) {
        int count = 0;
        bool has_negative = false;
        for (const jm_operand_info *info = jm_ops[op].operands; info->role != JM_ROLE_NONE; info++) {
            int64_t choice = choices[random_below(JM_COUNT(choices))];
            operands[count++] = info->role == JM_ROLE_MEMORY
                                    ? (info->like ? offsets : data)
                                    : integer(info->role == JM_ROLE_FLAG ? 1 : choice);
            has_negative |= info->role == JM_ROLE_INT && choice < 0 && strcmp(info->name, "lanes") != 0;
        }
        CHECK_THAT(execute(op, operands, count) != NO_FINDING || !has_negative, "%s", jm_ops[op].text);
    }
}

/* The scratch suffices for operands that fill the largest UB and are all undefined. */
static void test_largest(void)
{
    reset();
    jm_operand bytes = row(JM_U8, MEMORY_BYTES);
    memory_used = 0;
    jm_operand halves = row(JM_F16, MEMORY_BYTES / 2), quarter = window(halves, 0, 1, MEMORY_BYTES / 8, 0, 1);
    for (int i = 0; i < MEMORY_BYTES; i++)
        byte_origins[i] = ORIGIN;
    CHECK(FINDING(GATHER_INDEX, bytes, bytes, bytes) == JM_UNINITIALIZED);
    RUN(MERGE, halves, quarter, quarter, quarter, quarter);
    CHECK(FINDING(SORT, halves, halves, integer(MEMORY_BYTES / 2), integer(MEMORY_BYTES / 2)) ==
          JM_OUT_OF_BOUNDS);
}

int main(void)
{
    EACH_LIBRARY (tiles) {
        library = tiles;
        test_gathers();
        test_packing();
        test_filling();
        test_reductions();
        test_bilinear();
        test_sort(JM_F16);
        test_sort(JM_F32);
        test_records(JM_F16);
        test_records(JM_F32);
    }
    for (jm_op op = 0; op < JM_OP_COUNT; op++)
        if (jm_ops[op].form == JM_FORM_IRREGULAR)
            test_bad_scalars(op, op % 2 ? JM_F16 : JM_F32);
    test_largest();
    return test_status();
}
