/* Copies between matrices. Each is cut into patches that are evenly strided on both sides. */
#include "tile/kernels/kernels.h"

/* Strides are in bytes. */
typedef struct patch {
    uint8_t *dst;
    const uint8_t *src;
    int64_t rows, cols, dst_pitch, dst_step, src_pitch, src_step;
} patch;

/* Patches of one shape, side by side. */
typedef struct band {
    patch first;
    int64_t count, dst_jump, src_jump;
} band;

#define EACH_PATCH(p, b) \
    for (int64_t left = (b).count; left > 0; left--, (p).dst += (b).dst_jump, (p).src += (b).src_jump)

INLINE void copy_elements(patch p, int size)
{
    for (int64_t r = 0; r < p.rows; r++)
        for (int64_t c = 0; c < p.cols; c++)
            memcpy(p.dst + r * p.dst_pitch + c * p.dst_step, p.src + r * p.src_pitch + c * p.src_step,
                   (size_t)size);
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

/* ---- Rows of fractals ---- */

enum { PIECE = JM_VECTOR_BYTES < 32 ? JM_VECTOR_BYTES : 32, ROWS_AHEAD = 8 };

typedef VECTOR_OF(uint8_t, PIECE) piece;

INLINE void copy_pieces(uint8_t *dst, const uint8_t *src, int bytes)
{
    for (int i = 0; i < bytes; i += PIECE)
        AT(piece, dst + i) = AT(piece, src + i);
}

/* From long rows, which may be in GM: two at a time, which completes dst's cache lines, while later ones
 * are fetched. */
INLINE void cut_rows(band b, int bytes)
{
    patch p = b.first;
    int64_t r = 0;
    for (; r + 2 <= p.rows; r += 2) {
        int64_t ahead = jm_min(ROWS_AHEAD, p.rows - r - 2) * p.src_pitch;
        p.dst = b.first.dst + r * p.dst_pitch;
        p.src = b.first.src + r * p.src_pitch;
        EACH_PATCH (p, b) {
            __builtin_prefetch(p.src + ahead + (left & 1) * p.src_pitch);
            copy_pieces(p.dst, p.src, bytes);
            copy_pieces(p.dst + p.dst_pitch, p.src + p.src_pitch, bytes);
        }
    }
    for (int64_t i = 0; r < p.rows && i < b.count; i++)
        copy_pieces(b.first.dst + r * p.dst_pitch + i * b.dst_jump, b.first.src + r * p.src_pitch + i * bytes,
                    bytes);
}

/* Into long rows, each of which is finished before the next. */
INLINE void join_rows(band b, int bytes)
{
    for (int64_t r = 0; r < b.first.rows; r++) {
        patch p = b.first;
        p.dst += r * p.dst_pitch;
        p.src += r * p.src_pitch;
        EACH_PATCH (p, b)
            copy_pieces(p.dst, p.src, bytes);
    }
}

INLINE void copy_short_rows(band b, int bytes)
{
    patch p = b.first;
    if (b.src_jump == bytes) {
        cut_rows(b, bytes);
        return;
    }
    if (b.dst_jump == bytes) {
        join_rows(b, bytes);
        return;
    }
    EACH_PATCH (p, b) {
        _Pragma("GCC unroll 4") for (int64_t r = 0; r < p.rows; r++)
            copy_pieces(p.dst + r * p.dst_pitch, p.src + r * p.src_pitch, bytes);
    }
}

static void copy_contiguous(const band *b, int64_t bytes)
{
    patch p = b->first;
    if (bytes == 32) {
        copy_short_rows(*b, 32);
    } else if (bytes == 64) {
        copy_short_rows(*b, 64);
    } else {
        bool is_dense = p.dst_pitch == bytes && p.src_pitch == bytes;
        EACH_PATCH (p, *b)
            jm_copy_rows(&(jm_rows){p.dst, p.src, is_dense ? 1 : p.rows, is_dense ? p.rows * bytes : bytes,
                                    p.dst_pitch, p.src_pitch},
                         JM_WARM);
    }
}

/* ---- Transposition, in squares whose side is 16 bytes. A piece holds a line of one square or of two. ----
 */

#ifdef X86
#define ZIP(a, b, bits, half)                                              \
    (piece)((half) ? _mm256_unpackhi_epi##bits((__m256i)(a), (__m256i)(b)) \
                   : _mm256_unpacklo_epi##bits((__m256i)(a), (__m256i)(b)))

INLINE piece load_lines(const uint8_t *src, int64_t next_square)
{
    return (piece)_mm256_set_m128i(AT(__m128i, src + next_square), AT(__m128i, src));
}
#else
#ifdef __clang__
#define SHUFFLE(a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
#define SHUFFLE(a, b, ...) __builtin_shuffle(a, b, (piece){__VA_ARGS__})
#endif
#define ZIP_BYTE(i, size, half) \
    ((i) / (2 * (size)) * (size) + (i) % (size) + (i) / (size) % 2 * 16 + (half) * 8)
#define ZIP_QUAD(i, ...)                                                                  \
    ZIP_BYTE(i, __VA_ARGS__), ZIP_BYTE(i + 1, __VA_ARGS__), ZIP_BYTE(i + 2, __VA_ARGS__), \
        ZIP_BYTE(i + 3, __VA_ARGS__)
#define ZIP(a, b, bits, half)                                                                            \
    SHUFFLE(a, b, ZIP_QUAD(0, bits / 8, half), ZIP_QUAD(4, bits / 8, half), ZIP_QUAD(8, bits / 8, half), \
            ZIP_QUAD(12, bits / 8, half))

INLINE piece load_lines(const uint8_t *src, int64_t next_square)
{
    (void)next_square;
    return AT(piece, src);
}
#endif

/* Interleaves the elements in the low (0) or high (1) halves of two lines. */
#define ZIP_BY_SIZE(a, b, size, half)    \
    ((size) == 1   ? ZIP(a, b, 8, half)  \
     : (size) == 2 ? ZIP(a, b, 16, half) \
     : (size) == 4 ? ZIP(a, b, 32, half) \
                   : ZIP(a, b, 64, half))

/* Interleaving line i with line i + side / 2, log2(side) times over, transposes a square. */
INLINE void transpose_squares(uint8_t *dst, int64_t dst_pitch, const uint8_t *src, int64_t src_step, int size)
{
    int side = 16 / size;
    piece lines[16], zipped[16];
    UNROLLED
    for (int i = 0; i < side; i++)
        lines[i] = load_lines(src + i * src_step, side * src_step);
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
        AT(piece, dst + i * dst_pitch) = lines[i];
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
    int height = 16 / size, width = PIECE / size;
    int64_t rows = p.rows & -height, cols = p.cols & -width;
    for (int64_t r = 0; r < rows; r += height)
        for (int64_t c = 0; c < cols; c += width)
            transpose_squares(p.dst + r * p.dst_pitch + c * size, p.dst_pitch,
                              p.src + r * size + c * p.src_step, p.src_step, size);
    if (cols < p.cols)
        copy_elements(part_of(p, 0, rows, cols, p.cols - cols), size);
    if (rows < p.rows)
        copy_elements(part_of(p, rows, p.rows - rows, 0, p.cols), size);
}

/* ---- Cutting into bands ---- */

INLINE void copy_scattered(const band *b, int size)
{
    patch p = b->first;
    EACH_PATCH (p, *b) {
        if (p.dst_step == size && p.src_step == 0)
            fill_rows(p, size);
        else if (p.dst_step == size && p.src_pitch == size && p.dst_pitch >= p.cols * size)
            transpose_patch(p, size);
        else
            copy_elements(p, size);
    }
}

static void copy_band(const band *b, int size)
{
    if (b->first.dst_step == size && b->first.src_step == size)
        copy_contiguous(b, b->first.cols * size);
    else if (size == 1)
        copy_scattered(b, 1);
    else if (size == 2)
        copy_scattered(b, 2);
    else if (size == 4)
        copy_scattered(b, 4);
    else
        copy_scattered(b, 8);
}

INLINE int64_t common_run(const jm_axis *a, const jm_axis *b, int64_t index, int64_t end)
{
    return jm_min(jm_min(jm_axis_run(a, index), jm_axis_run(b, index)), end - index);
}

/* How many patches of this width, from `col` on, are evenly spaced. */
INLINE int64_t even_patches(const jm_axis *axis, int64_t col, int64_t width, int64_t most)
{
    int64_t run = jm_axis_run(axis, col);
    return most == 1 || width == INT64_C(1) << axis->shift || run >= most * width ? most : run / width;
}

/* Patches want dst to be contiguous along its rows. */
static bool is_better_transposed(const jm_matrix *dst, int64_t rows, int size)
{
    return dst->cols.inner != size && dst->rows.inner == size &&
           dst->cols.inner >= jm_min(rows, jm_axis_run(&dst->rows, 0)) * size;
}

void jm_copy_matrix(const jm_matrix *dst, const jm_matrix *src, int64_t rows, int64_t cols)
{
    int size = jm_size_of(dst->dtype);
    bool flips = is_better_transposed(dst, rows, size);
    const jm_axis *dst_down = flips ? &dst->cols : &dst->rows, *dst_across = flips ? &dst->rows : &dst->cols;
    const jm_axis *src_down = flips ? &src->cols : &src->rows, *src_across = flips ? &src->rows : &src->cols;
    int64_t height = flips ? cols : rows, width = flips ? rows : cols;
    band b = {
        .first = {NULL, NULL, 0, 0, dst_down->inner, dst_across->inner, src_down->inner, src_across->inner}};
    for (int64_t c = 0; c < width; c += b.count * b.first.cols) {
        int64_t run = b.first.cols = common_run(dst_across, src_across, c, width);
        int64_t dst_col = jm_axis_offset(dst_across, c), src_col = jm_axis_offset(src_across, c);
        b.count = even_patches(dst_across, c, run, even_patches(src_across, c, run, (width - c) / run));
        b.dst_jump = jm_axis_offset(dst_across, c + run) - dst_col;
        b.src_jump = jm_axis_offset(src_across, c + run) - src_col;
        for (int64_t r = 0; r < height; r += b.first.rows) {
            b.first.rows = common_run(dst_down, src_down, r, height);
            b.first.dst = dst->data + (jm_axis_offset(dst_down, r) + dst_col);
            b.first.src = src->data + (jm_axis_offset(src_down, r) + src_col);
            copy_band(&b, size);
        }
    }
}
