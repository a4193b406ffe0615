/* Copies between matrices. Each is cut into patches that are evenly strided on both sides. */
#include "tile/kernels/formats.h"
#include "tile/kernels/kernels.h"

/* Strides are in bytes. */
typedef struct patch {
    uint8_t *dst;
    const uint8_t *src;
    int64_t rows, cols, dst_pitch, dst_step, src_pitch, src_step;
} patch;

INLINE void copy_elements(patch p, int size)
{
    for (int64_t r = 0; r < p.rows; r++)
        for (int64_t c = 0; c < p.cols; c++)
            memcpy(p.dst + r * p.dst_pitch + c * p.dst_step, p.src + r * p.src_pitch + c * p.src_step,
                   (size_t)size);
}

/* `bytes` is a multiple of 32. */
INLINE void copy_short_rows(patch p, int bytes)
{
    enum { PIECE = JM_VECTOR_BYTES < 32 ? JM_VECTOR_BYTES : 32 };
    typedef VECTOR_OF(uint8_t, PIECE) piece;
    _Pragma("GCC unroll 4") for (int64_t r = 0; r < p.rows;
                                 r++, p.dst += p.dst_pitch, p.src += p.src_pitch) for (int i = 0; i < bytes;
                                                                                       i += PIECE)
        AT(piece, p.dst + i) = AT(piece, p.src + i);
}

INLINE void copy_rows(patch p, int size)
{
    int64_t bytes = p.cols * size;
    if (bytes == 32)
        copy_short_rows(p, 32);
    else if (bytes == 64)
        copy_short_rows(p, 64);
    else if (p.dst_pitch == bytes && p.src_pitch == bytes)
        memcpy(p.dst, p.src, (size_t)(bytes * p.rows));
    else
        for (int64_t r = 0; r < p.rows; r++)
            memcpy(p.dst + r * p.dst_pitch, p.src + r * p.src_pitch, (size_t)bytes);
}

/* Each row of dst repeats one element. */
INLINE void fill_rows(patch p, int size)
{
    int64_t bytes = p.cols * size;
    for (int64_t r = 0; r < p.rows; r++, p.dst += p.dst_pitch, p.src += p.src_pitch) {
        vu8 value = splat_element(p.src, size);
        int64_t i = 0;
        for (; i + JM_VECTOR_BYTES <= bytes; i += JM_VECTOR_BYTES)
            AT(vu8, p.dst + i) = value;
        for (; i < bytes; i += size)
            memcpy(p.dst + i, p.src, (size_t)size);
    }
}

/* ---- Transposition, in squares whose side is 16 bytes ---- */

typedef VECTOR_OF(uint8_t, 16) line;

#ifdef __clang__
#define SHUFFLE(a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
#define SHUFFLE(a, b, ...) __builtin_shuffle(a, b, (line){__VA_ARGS__})
#endif
#define ZIP_BYTE(i, size, half) \
    ((i) / (2 * (size)) * (size) + (i) % (size) + (i) / (size) % 2 * 16 + (half) * 8)
#define ZIP_QUAD(i, ...)                                                                  \
    ZIP_BYTE(i, __VA_ARGS__), ZIP_BYTE(i + 1, __VA_ARGS__), ZIP_BYTE(i + 2, __VA_ARGS__), \
        ZIP_BYTE(i + 3, __VA_ARGS__)
#define ZIP(a, b, ...)                                                                          \
    SHUFFLE(a, b, ZIP_QUAD(0, __VA_ARGS__), ZIP_QUAD(4, __VA_ARGS__), ZIP_QUAD(8, __VA_ARGS__), \
            ZIP_QUAD(12, __VA_ARGS__))
#define ZIP_BY_SIZE(a, b, size, half)   \
    ((size) == 1   ? ZIP(a, b, 1, half) \
     : (size) == 2 ? ZIP(a, b, 2, half) \
     : (size) == 4 ? ZIP(a, b, 4, half) \
                   : ZIP(a, b, 8, half))

/* Interleaving line i with line i + side / 2, log2(side) times over, transposes the square. */
INLINE void transpose_square(uint8_t *dst, int64_t dst_pitch, const uint8_t *src, int64_t src_step, int size)
{
    int side = 16 / size;
    line lines[16], zipped[16];
    UNROLLED
    for (int i = 0; i < side; i++)
        lines[i] = AT(line, src + i * src_step);
    UNROLLED
    for (int pass = 0; pass < __builtin_ctz((unsigned)side); pass++) {
        UNROLLED
        for (int i = 0; i < side / 2; i++) {
            zipped[2 * i] = ZIP_BY_SIZE(lines[i], lines[i + side / 2], size, 0);
            zipped[2 * i + 1] = ZIP_BY_SIZE(lines[i], lines[i + side / 2], size, 1);
        }
        UNROLLED
        for (int i = 0; i < side; i++)
            lines[i] = zipped[i];
    }
    UNROLLED
    for (int i = 0; i < side; i++)
        AT(line, dst + i * dst_pitch) = lines[i];
}

INLINE patch part_of(patch p, int64_t row, int64_t rows, int64_t col, int64_t cols)
{
    p.dst += row * p.dst_pitch + col * p.dst_step;
    p.src += row * p.src_pitch + col * p.src_step;
    p.rows = rows;
    p.cols = cols;
    return p;
}

/* dst is contiguous along its rows, and src down its columns. */
INLINE void transpose_patch(patch p, int size)
{
    int side = 16 / size;
    int64_t rows = p.rows & -side, cols = p.cols & -side;
    for (int64_t r = 0; r < rows; r += side)
        for (int64_t c = 0; c < cols; c += side)
            transpose_square(p.dst + r * p.dst_pitch + c * size, p.dst_pitch,
                             p.src + r * size + c * p.src_step, p.src_step, size);
    if (cols < p.cols)
        copy_elements(part_of(p, 0, rows, cols, p.cols - cols), size);
    if (rows < p.rows)
        copy_elements(part_of(p, rows, p.rows - rows, 0, p.cols), size);
}

/* ---- Cutting into patches ---- */

INLINE void copy_patch(patch p, int size)
{
    if (p.dst_step == size && p.src_step == size)
        copy_rows(p, size);
    else if (p.dst_step == size && p.src_step == 0)
        fill_rows(p, size);
    else if (p.dst_step == size && p.src_pitch == size && (p.dst_pitch >= p.cols * size || p.rows == 1))
        transpose_patch(p, size);
    else
        copy_elements(p, size);
}

INLINE int64_t common_run(const jm_axis *a, const jm_axis *b, int64_t index, int64_t end)
{
    return jm_min(jm_min(jm_axis_run(a, index), jm_axis_run(b, index)), end - index);
}

INLINE void copy_patches(const jm_matrix *dst, const jm_matrix *src, int64_t rows, int64_t cols, int size)
{
    patch p = {.dst_pitch = dst->rows.inner,
               .dst_step = dst->cols.inner,
               .src_pitch = src->rows.inner,
               .src_step = src->cols.inner};
    /* Where rows are cut, a band at a time, so that the rest of each cache line is used soon. */
    int64_t band = common_run(&dst->cols, &src->cols, 0, cols) < cols ? 16 : rows;
    for (int64_t r = 0; r < rows; r += p.rows) {
        p.rows = jm_min(band, common_run(&dst->rows, &src->rows, r, rows));
        uint8_t *dst_row = dst->data + jm_axis_offset(&dst->rows, r);
        const uint8_t *src_row = src->data + jm_axis_offset(&src->rows, r);
        for (int64_t c = 0; c < cols; c += p.cols) {
            p.cols = common_run(&dst->cols, &src->cols, c, cols);
            p.dst = dst_row + jm_axis_offset(&dst->cols, c);
            p.src = src_row + jm_axis_offset(&src->cols, c);
            copy_patch(p, size);
        }
    }
}

void jm_copy_matrix(const jm_matrix *dst, const jm_matrix *src, int64_t rows, int64_t cols)
{
    int size = jm_size_of(dst->dtype);
    /* Patches want dst to be contiguous along its rows. */
    bool flips = dst->cols.inner != size && dst->rows.inner == size &&
                 dst->cols.inner >= jm_min(rows, jm_axis_run(&dst->rows, 0)) * size;
    jm_matrix to = flips ? jm_transposed(*dst) : *dst, from = flips ? jm_transposed(*src) : *src;
    int64_t height = flips ? cols : rows, width = flips ? rows : cols;
    if (size == 1)
        copy_patches(&to, &from, height, width, 1);
    else if (size == 2)
        copy_patches(&to, &from, height, width, 2);
    else if (size == 4)
        copy_patches(&to, &from, height, width, 4);
    else
        copy_patches(&to, &from, height, width, 8);
}
