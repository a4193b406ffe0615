/* Copies and products between random rectangles of every layout, against plain loops over base/layout.h. */
#include "numbers.h"

#include <stdlib.h>

/* A rectangle at [row, col] of a tile, perhaps seen transposed. */
typedef struct operand {
    jm_dtype dtype;
    jm_tiling tiling;
    int row, col;
    bool is_transposed;
    size_t bytes;
    uint8_t *data;
} operand;

static operand random_operand(jm_dtype dtype, jm_layout layout, int rows, int cols, bool may_transpose)
{
    operand o = {.dtype = dtype, .is_transposed = may_transpose && random_below(2)};
    if (random_below(2)) {
        o.row = random_below(2) ? 16 : random_below(20);
        o.col = random_below(2) ? 32 : random_below(20);
    }
    o.tiling = jm_tiling_of(layout, dtype, o.row + (o.is_transposed ? cols : rows),
                            o.col + (o.is_transposed ? rows : cols));
    int64_t count = o.tiling.rows * o.tiling.cols;
    o.bytes = (size_t)(count * jm_size_of(dtype));
    o.data = malloc(o.bytes + !o.bytes);
    for (int64_t i = 0; i < count; i++)
        set_element(dtype, o.data, i,
                    jm_is_float(dtype) ? number(dtype, random_real(3)) : (jm_scalar){.bits = random_bits()});
    return o;
}

static int64_t place(const operand *o, int row, int col)
{
    return jm_tiling_offset(&o->tiling, o->row + (o->is_transposed ? col : row),
                            o->col + (o->is_transposed ? row : col));
}

static jm_matrix matrix_of(const operand *o, void *data)
{
    jm_matrix matrix = jm_matrix_from(jm_tiled_matrix(data, o->dtype, &o->tiling), o->row, o->col);
    return o->is_transposed ? jm_transposed(matrix) : matrix;
}

static uint8_t *duplicate(const operand *o)
{
    return memcpy(malloc(o->bytes), o->data, o->bytes);
}

static jm_layout random_layout(void)
{
    return (jm_layout)random_below(JM_LAYOUT_COUNT);
}

static int random_size(void)
{
    return random_below(2) ? 16 * (1 + random_below(4)) : 1 + random_below(70);
}

static void test_copy(jm_dtype dtype, jm_layout to_layout, jm_layout from_layout, int rows, int cols)
{
    operand dst = random_operand(dtype, to_layout, rows, cols, true),
            src = random_operand(dtype, from_layout, rows, cols, true);
    uint8_t *wanted = duplicate(&dst);
    for (int r = 0; r < rows; r++)
        for (int c = 0; c < cols; c++)
            set_element(dtype, wanted, place(&dst, r, c), element(dtype, src.data, place(&src, r, c)));
    EACH_LIBRARY (tiles) {
        uint8_t *result = duplicate(&dst);
        jm_matrix to = matrix_of(&dst, result), from = matrix_of(&src, src.data);
        tiles->copy(&to, &from, rows, cols);
        CHECK_THAT(memcmp(result, wanted, dst.bytes) == 0, "%d by %d of %s, layout %d to %d, on %s", rows,
                   cols, jm_dtype_name(dtype), from_layout, to_layout, tiles->isa);
        free(result);
    }
    free(wanted);
    free(dst.data);
    free(src.data);
}

static void test_rows(jm_warmth warmth, int count, int bytes)
{
    operand dst = random_operand(JM_U8, JM_ROW_MAJOR, count, bytes, false);
    operand src = random_operand(JM_U8, JM_ROW_MAJOR, count, bytes, false);
    uint8_t *wanted = duplicate(&dst);
    for (int r = 0; r < count; r++)
        memcpy(wanted + place(&dst, r, 0), src.data + place(&src, r, 0), (size_t)bytes);
    EACH_LIBRARY (tiles) {
        uint8_t *result = duplicate(&dst);
        tiles->copy_rows(&(jm_rows){result + place(&dst, 0, 0), src.data + place(&src, 0, 0), count, bytes,
                                    dst.tiling.cols, src.tiling.cols},
                         warmth);
        CHECK_THAT(memcmp(result, wanted, dst.bytes) == 0, "%d rows of %d on %s", count, bytes, tiles->isa);
        free(result);
    }
    free(wanted);
    free(dst.data);
    free(src.data);
}

static float *as_floats(const operand *o, int rows, int cols)
{
    float *floats = calloc((size_t)(rows * cols) + 1, sizeof *floats);
    for (int i = 0; i < rows * cols; i++)
        floats[i] = (float)real_element(o->dtype, o->data, place(o, i / cols, i % cols));
    return floats;
}

static uint8_t *plain_product(const jm_gemm *gemm, const operand *c, const operand *a, const operand *b)
{
    int m = (int)gemm->m, n = (int)gemm->n, depth = (int)gemm->k;
    float *left = as_floats(a, m, depth), *right = as_floats(b, depth, n);
    uint8_t *result = duplicate(c);
    for (int i = 0; i < m * n; i++) {
        jm_scalar sum = gemm->init ? (jm_scalar){0} : element(c->dtype, result, place(c, i / n, i % n));
        for (int k = 0; k < depth; k++) {
            float x = left[i / n * depth + k], y = right[k * n + i % n];
            if (c->dtype == JM_F32)
                sum.f32 = fmaf(x, y, sum.f32);
            else
                sum.i += (int64_t)x * (int64_t)y;
        }
        set_element(c->dtype, result, place(c, i / n, i % n), sum);
    }
    free(left);
    free(right);
    return result;
}

static void test_gemm(jm_dtype dtype, int m, int n, int k)
{
    static _Alignas(64) uint8_t scratch[JM_GEMM_SCRATCH_BYTES];
    operand c = random_operand(jm_is_float(dtype) ? JM_F32 : JM_I32, random_below(4) ? JM_ACC : JM_ROW_MAJOR,
                               m, n, false);
    operand a = random_operand(dtype, random_layout(), m, k, true),
            b = random_operand(dtype, random_layout(), k, n, true);
    jm_gemm gemm = {.a = matrix_of(&a, a.data),
                    .b = matrix_of(&b, b.data),
                    .m = m,
                    .n = n,
                    .k = k,
                    .init = random_below(2)};
    uint8_t *wanted = plain_product(&gemm, &c, &a, &b);
    EACH_LIBRARY (tiles) {
        uint8_t *result = duplicate(&c);
        gemm.c = matrix_of(&c, result);
        memset(scratch, 0xff, sizeof scratch);
        tiles->gemm(&gemm, scratch);
        CHECK_THAT(memcmp(result, wanted, c.bytes) == 0, "%d by %d by %d of %s on %s", m, n, k,
                   jm_dtype_name(dtype), tiles->isa);
        free(result);
    }
    free(wanted);
    free(a.data);
    free(b.data);
    free(c.data);
}

int main(void)
{
    for (jm_dtype dtype = JM_U8; dtype <= JM_U64; dtype += 2) {
        for (int i = 0; i < 6 * JM_LAYOUT_COUNT * JM_LAYOUT_COUNT; i++)
            test_copy(dtype, (jm_layout)(i % JM_LAYOUT_COUNT),
                      (jm_layout)(i / JM_LAYOUT_COUNT % JM_LAYOUT_COUNT), random_size(), random_size());
    }
    for (int i = 0; i < 90; i++)
        test_rows((jm_warmth)(i % 3), 1 + random_below(9), 1 + random_below(i % 2 ? 300 : 30000));
    static const jm_dtype dtypes[] = {JM_F16, JM_BF16, JM_F32, JM_F8E4M3, JM_F8E5M2, JM_I8, JM_U8};
    for (int d = 0; d < JM_COUNT(dtypes); d++) {
        for (int i = 0; i < 8; i++)
            test_gemm(dtypes[d], random_size(), random_size(), random_size());
        test_gemm(dtypes[d], 261, 17, 9);
        test_gemm(dtypes[d], 7, 48, 300);
        test_gemm(dtypes[d], 1, 1, 1);
        test_gemm(dtypes[d], 5, 16, 0);
    }
    for (int m = 1; m <= 33; m++)
        test_gemm(JM_F16, m, 48, 19);
    return test_status();
}
