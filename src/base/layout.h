/* How a matrix lies in memory. A fractal is 16 rows of C0 elements: 32 bytes' worth, or 16 in L0C.
 * The capital letter orders the fractals and the small one the elements inside: Z and z by rows, N and n
 * by columns. Tiles are padded to whole fractals. */
#ifndef JM_BASE_LAYOUT_H
#define JM_BASE_LAYOUT_H

#include "base/dtype.h"

typedef enum jm_layout {
    JM_ROW_MAJOR,
    JM_NZ,  /* L1, and L0A on the 950 */
    JM_ZZ,  /* L0A on A2 and A3 */
    JM_ZN,  /* L0B: a fractal is C0 rows by 16 columns */
    JM_ACC, /* L0C: Nz with C0 = 16 */
    /* These two describe buffers only: their tilings are Nz and row-major. */
    JM_COMPACT_NZ, /* in UB: Nz whose rows are not padded */
    JM_SCALES,     /* the scales of a product, in L1 or beside L0A and L0B */
    JM_LAYOUT_COUNT
} jm_layout;

/* The shape of one stored tile. */
typedef struct jm_tiling {
    jm_layout layout;
    int c0;
    int64_t rows, cols; /* with padding */
} jm_tiling;

static inline jm_tiling jm_tiling_of(jm_layout layout, jm_dtype dtype, int64_t rows, int64_t cols)
{
    int c0 = layout == JM_ACC ? 16 : 32 / jm_size_of(dtype);
    if (layout == JM_ROW_MAJOR || layout == JM_SCALES)
        return (jm_tiling){JM_ROW_MAJOR, c0, rows, cols};
    if (layout == JM_COMPACT_NZ)
        return (jm_tiling){JM_NZ, c0, rows, jm_round_up(cols, c0)};
    if (layout == JM_ZN)
        return (jm_tiling){layout, c0, jm_round_up(rows, c0), jm_round_up(cols, 16)};
    return (jm_tiling){layout, c0, jm_round_up(rows, 16), jm_round_up(cols, c0)};
}

/* In elements from the start of the tile. */
static inline int64_t jm_tiling_offset(const jm_tiling *tiling, int64_t row, int64_t col)
{
    int64_t c0 = tiling->c0;
    switch (tiling->layout) {
    case JM_NZ:
    case JM_ACC:
        return (col / c0 * tiling->rows + row) * c0 + col % c0;
    case JM_ZZ:
        return row / 16 * 16 * tiling->cols + (col / c0 * 16 + row % 16) * c0 + col % c0;
    case JM_ZN:
        return (row / c0 * tiling->cols + col) * c0 + row % c0;
    default:
        return row * tiling->cols + col;
    }
}

#endif
