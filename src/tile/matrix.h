/* Where a matrix's elements lie, in terms that cover strided views, every fractal layout and transposes. */
#ifndef JM_TILE_MATRIX_H
#define JM_TILE_MATRIX_H

#include "base/layout.h"

/* Positions come in groups of 2^shift: `outer` bytes from one group to the next, `inner` inside one. */
typedef struct jm_axis {
    int64_t start, inner, outer;
    int shift;
} jm_axis;

enum { JM_UNGROUPED = 62 };

typedef struct jm_matrix {
    uint8_t *data;
    jm_dtype dtype;
    jm_axis rows, cols;
} jm_matrix;

static inline int64_t jm_axis_offset(const jm_axis *axis, int64_t index)
{
    int64_t position = axis->start + index, group = position >> axis->shift;
    return group * axis->outer + (position - (group << axis->shift)) * axis->inner;
}

/* How many positions from `index` on are evenly spaced. */
static inline int64_t jm_axis_run(const jm_axis *axis, int64_t index)
{
    int64_t group = INT64_C(1) << axis->shift;
    return group - ((axis->start + index) & (group - 1));
}

static inline uint8_t *jm_matrix_at(const jm_matrix *matrix, int64_t row, int64_t col)
{
    return matrix->data + (jm_axis_offset(&matrix->rows, row) + jm_axis_offset(&matrix->cols, col));
}

/* `pitch` and `step` count elements. */
static inline jm_matrix jm_strided_matrix(const void *data, jm_dtype dtype, int64_t pitch, int64_t step)
{
    int64_t size = jm_size_of(dtype);
    return (jm_matrix){
        (uint8_t *)data, dtype, {0, pitch * size, 0, JM_UNGROUPED}, {0, step * size, 0, JM_UNGROUPED}};
}

/* One whole tile. */
static inline jm_matrix jm_tiled_matrix(void *data, jm_dtype dtype, const jm_tiling *tiling)
{
    int64_t size = jm_size_of(dtype), line = tiling->c0 * size;
    int shift = __builtin_ctz((unsigned)tiling->c0);
    jm_axis lines = {0, line, 0, JM_UNGROUPED};
    switch (tiling->layout) {
    case JM_NZ:
    case JM_ACC:
        return (jm_matrix){data, dtype, lines, {0, size, tiling->rows * line, shift}};
    case JM_ZZ:
        return (jm_matrix){data, dtype, {0, line, 16 * tiling->cols * size, 4}, {0, size, 16 * line, shift}};
    case JM_ZN:
        return (jm_matrix){data, dtype, {0, size, tiling->cols * line, shift}, lines};
    default:
        return jm_strided_matrix(data, dtype, tiling->cols, 1);
    }
}

/* The part from [row, col] on. */
static inline jm_matrix jm_matrix_from(jm_matrix matrix, int64_t row, int64_t col)
{
    matrix.rows.start += row;
    matrix.cols.start += col;
    return matrix;
}

static inline jm_matrix jm_transposed(jm_matrix matrix)
{
    return (jm_matrix){matrix.data, matrix.dtype, matrix.cols, matrix.rows};
}

#endif
