/* Matrix multiplication. Both operands are packed into 32-bit terms, in the accumulator's own layout: panels
 * of 16 columns. A term is a float32, or two integers of 16 bits that are neighbours along k. */
#include "tile/kernels/formats.h"
#include "tile/kernels/kernels.h"

enum {
    PANEL = 16,
    PANEL_VECTORS = PANEL / LANES,
    /* The sums that stay in registers: 24 of AVX-512's or NEON's 32, or 12 of AVX2's 16. */
    PANELS = LANES == 16 ? 2 : 1,
    ROWS = LANES == 16 ? 12 : 6,
    WIDTH = PANELS * PANEL,
    /* A block of a stays in the second-level cache, and a strip of b in the first. */
    HEIGHT = 256,
    DEPTH = 128,
    /* The columns of b that are packed together: a cache line of a row of 16-bit floats. */
    BREADTH = 32
};

typedef struct workspace {
    uint32_t a[HEIGHT * DEPTH], b[DEPTH * BREADTH], c[HEIGHT * WIDTH], raw[HEIGHT * DEPTH];
} workspace;

_Static_assert(sizeof(workspace) <= JM_GEMM_SCRATCH_BYTES, "the packed operands must fit");

/* ---- Fetching ahead. An operand that lies in a tensor is slow to reach, and the next product most likely
 * goes on along k. So those cache lines are asked for a few at a time, while the multipliers are busy. ----
 */

/* Rows of bytes, which need not exist. */
typedef struct lookahead {
    uintptr_t row, pitch, bytes;
    int64_t rows, at_a_time;
} lookahead;

static bool has_plain_rows(const jm_matrix *matrix)
{
    return matrix->rows.shift == JM_UNGROUPED && matrix->cols.shift == JM_UNGROUPED &&
           matrix->cols.inner == jm_size_of(matrix->dtype);
}

/* The `rows` by `k` elements after those of `operand`, or as many after a dense one, in that many turns. */
static lookahead look_along_k(jm_matrix operand, int64_t rows, int64_t k, int64_t turns)
{
    uintptr_t first = (uintptr_t)jm_matrix_at(&operand, 0, 0), along_k = (uintptr_t)(k * operand.cols.inner);
    bool is_turned = !has_plain_rows(&operand);
    if (is_turned)
        operand = jm_transposed(operand);
    if (!has_plain_rows(&operand))
        return (lookahead){0};
    int64_t count = is_turned ? k : rows, bytes = (is_turned ? rows : k) * operand.cols.inner;
    first += operand.rows.inner == bytes ? (uintptr_t)(count * bytes) : along_k;
    return (lookahead){first, (uintptr_t)operand.rows.inner, (uintptr_t)bytes + first % CACHE_LINE, count,
                       jm_ceil_div(count, turns)};
}

INLINE void fetch_some(lookahead *ahead)
{
    for (int64_t left = jm_min(ahead->at_a_time, ahead->rows); left > 0;
         left--, ahead->rows--, ahead->row += ahead->pitch)
        for (uintptr_t at = 0; at < ahead->bytes; at += CACHE_LINE)
            __builtin_prefetch((const void *)(ahead->row + at), 0, 2); /* NOLINT(performance-no-int-to-ptr) */
}

/* ---- The micro-kernel ---- */

/* Some rows of one strip of c. Panels are `a_panel` terms apart in a, and `c_panel` bytes in c. */
typedef struct strip {
    const uint32_t *a, *b;
    uint8_t *c;
    int64_t depth, a_panel, c_panel;
    bool init;
    lookahead *ahead; /* for a, then for b */
} strip;

/* Constants in each copy of the kernel, so that its sums stay in registers. */
typedef struct variant {
    int rows, vectors;
    bool is_integer;
} variant;

INLINE vf32 add_pair_products(vf32 a, vf32 b, vf32 sum)
{
#if JM_VECTOR_BYTES == 64
    vi32 products = (vi32)_mm512_madd_epi16((__m512i)a, (__m512i)b);
#elif JM_VECTOR_BYTES == 32
    vi32 products = (vi32)_mm256_madd_epi16((__m256i)a, (__m256i)b);
#else
    vi32 low_a = (vi32)((vu32)a << 16) >> 16, low_b = (vi32)((vu32)b << 16) >> 16;
    vi32 products = low_a * low_b + ((vi32)a >> 16) * ((vi32)b >> 16);
#endif
    vu32 total = (vu32)sum + (vu32)products;
#ifdef X86
    __asm__("" : "+v"(total)); /* keeps the compiler from regrouping the sums, which spills them */
#endif
    return (vf32)total;
}

INLINE void add_term(vf32 *sums, const uint32_t *a, const uint32_t *b, int64_t b_panel, variant v)
{
    vf32 across[WIDTH / LANES];
    UNROLLED
    for (int i = 0; i < v.vectors; i++)
        across[i] = load_f32(b + i / PANEL_VECTORS * b_panel + i % PANEL_VECTORS * LANES);
    UNROLLED
    for (int r = 0; r < v.rows; r++, sums += v.vectors) {
        vf32 down =
            v.is_integer ? (vf32)SPLAT(vu32, AT(uint32_t, a + r * PANEL)) : splat(AT(float, a + r * PANEL));
        UNROLLED
        for (int i = 0; i < v.vectors; i++)
            sums[i] =
                v.is_integer ? add_pair_products(down, across[i], sums[i]) : fused(down, across[i], sums[i]);
    }
}

INLINE uint8_t *sum_address(const strip *s, int index, variant v)
{
    int row = index / v.vectors, vector = index % v.vectors;
    return s->c + vector / PANEL_VECTORS * s->c_panel + (row * PANEL + vector % PANEL_VECTORS * LANES) * 4;
}

INLINE void multiply_rows(strip s, variant v)
{
    vf32 sums[ROWS * WIDTH / LANES];
    UNROLLED
    for (int i = 0; i < v.rows * v.vectors; i++)
        sums[i] = s.init ? splat(0) : load_f32(sum_address(&s, i, v));
    UNROLLED
    for (int i = 0; i < v.rows * v.vectors; i += PANEL_VECTORS)
        __builtin_prefetch(sum_address(&s, i, v) + v.rows * PANEL * 4);

    const uint32_t *a = s.a, *b = s.b;
    int64_t left = s.depth;
    for (; v.rows > ROWS / 2 && left >= PANEL; left -= PANEL, a += s.a_panel, b += PANEL * PANEL) {
        _Pragma("GCC unroll 4") for (int k = 0; k < PANEL; k++)
            add_term(sums, a + k, b + k * PANEL, s.depth * PANEL, v);
    }
    for (int64_t k = 0; k < left; k++)
        add_term(sums, a + k / PANEL * s.a_panel + k % PANEL, b + k * PANEL, s.depth * PANEL, v);

    UNROLLED
    for (int i = 0; i < v.rows * v.vectors; i++)
        store_f32(sum_address(&s, i, v), sums[i]);
}

INLINE void multiply_strip(strip s, int64_t height, int vectors, bool is_integer)
{
    enum { FEWER = ROWS * 2 / 3 };
    for (int rows; height > 0; height -= rows, s.a += rows * PANEL, s.c += rows * PANEL * 4) {
        fetch_some(s.ahead + !s.ahead->rows);
        /* Two shorter steps keep the multipliers busy, where a full one and a stub would not. */
        if (height >= ROWS && height != 2 * FEWER)
            multiply_rows(s, (variant){rows = ROWS, vectors, is_integer});
        else if (height >= FEWER)
            multiply_rows(s, (variant){rows = FEWER, vectors, is_integer});
        else
            multiply_rows(s, (variant){rows = 1, vectors, is_integer});
    }
}

static __attribute__((noinline)) void multiply_panels(const strip *s, int64_t height, int64_t width,
                                                      bool is_integer)
{
    bool is_narrow = PANELS > 1 && width <= PANEL;
    if (is_narrow && is_integer)
        multiply_strip(*s, height, PANEL_VECTORS, true);
    else if (is_narrow)
        multiply_strip(*s, height, PANEL_VECTORS, false);
    else if (is_integer)
        multiply_strip(*s, height, WIDTH / LANES, true);
    else
        multiply_strip(*s, height, WIDTH / LANES, false);
}

/* ---- Packing. The last panel's spare columns become zeros. ---- */

static jm_matrix panels_of(void *data, jm_dtype dtype, int64_t rows, int panel)
{
    int64_t size = jm_size_of(dtype);
    return (jm_matrix){data,
                       dtype,
                       {0, panel * size, 0, JM_UNGROUPED},
                       {0, size, rows * panel * size, __builtin_ctz((unsigned)panel)}};
}

/* Returns how many elements that makes. */
static int64_t copy_to_panels(void *data, const jm_matrix *src, int64_t rows, int64_t cols, int panel)
{
    jm_matrix panels = panels_of(data, src->dtype, rows, panel);
    int64_t whole = cols / panel;
    if (cols % panel)
        memset(panels.data + whole * panels.cols.outer, 0, (size_t)panels.cols.outer);
    jm_copy_matrix(&panels, src, rows, cols);
    return (whole + (cols % panel != 0)) * rows * panel;
}

/* Fractals of 16-bit floats hold lines of one panel's width, which need only be widened. */
static bool try_widening_lines(uint32_t *packed, const jm_matrix *src, int64_t rows, int64_t cols)
{
    if (jm_size_of(src->dtype) != 2 || src->cols.inner != 2 || src->cols.shift != 4 ||
        src->rows.inner != 2 * PANEL || (src->cols.start | cols) % PANEL)
        return false;
    for (int64_t col = 0; col < cols; col += PANEL) {
        for (int64_t row = 0, run; row < rows; row += run, packed += run * PANEL) {
            run = jm_min(jm_axis_run(&src->rows, row), rows - row);
            const uint8_t *lines = jm_matrix_at(src, row, col);
            for (int64_t i = 0; i < run * PANEL; i += LANES)
                store_f32(packed + i,
                          src->dtype == JM_F16 ? load_f16(lines + 2 * i) : load_bf16(lines + 2 * i));
        }
    }
    return true;
}

INLINE void widen_rows(uint32_t *packed, const jm_matrix *src, int64_t rows, int64_t cols, bool is_f16)
{
    const uint8_t *row = jm_matrix_at(src, 0, 0);
    for (int64_t r = 0, pitch = src->rows.inner; r < rows; r++, row += pitch, packed += PANEL)
        for (int64_t col = 0; col < cols; col += PANEL) {
            UNROLLED
            for (int i = 0; i < PANEL; i += LANES)
                store_f32(packed + col * rows + i,
                          is_f16 ? load_f16(row + 2 * (col + i)) : load_bf16(row + 2 * (col + i)));
        }
}

/* So do the rows of a tensor. They may be far apart, so each is visited once. */
static bool try_widening_rows(uint32_t *packed, const jm_matrix *src, int64_t rows, int64_t cols)
{
    if (jm_size_of(src->dtype) != 2 || !has_plain_rows(src) || cols % PANEL)
        return false;
    if (src->dtype == JM_F16)
        widen_rows(packed, src, rows, cols, true);
    else
        widen_rows(packed, src, rows, cols, false);
    return true;
}

static void pack_floats(uint32_t *packed, const jm_matrix *src, int64_t rows, int64_t cols, workspace *work)
{
    if (try_widening_lines(packed, src, rows, cols) || try_widening_rows(packed, src, rows, cols))
        return;
    int64_t count = copy_to_panels(src->dtype == JM_F32 ? packed : work->raw, src, rows, cols, PANEL);
    if (src->dtype != JM_F32)
        jm_cast(packed, JM_F32, work->raw, src->dtype, count);
}

static void extend_bytes(uint8_t *restrict dst, const uint8_t *restrict src, bool is_signed, int64_t count)
{
    int sign = is_signed ? 128 : 0;
    for (int64_t i = 0; i < count; i++)
        AT(int16_t, dst + 2 * i) = (int16_t)((src[i] ^ sign) - sign);
}

static void pack_pairs(uint32_t *packed, const jm_matrix *src, int64_t rows, int64_t cols, workspace *work)
{
    int64_t count = copy_to_panels(work->raw, src, rows, cols, 2 * PANEL);
    extend_bytes((uint8_t *)packed, (uint8_t *)work->raw, src->dtype == JM_I8, count);
}

/* Pairs run down b's columns. */
static bool try_pairing_rows(uint32_t *packed, const jm_matrix *src, int64_t rows, int64_t cols)
{
    if (!has_plain_rows(src) || rows % 2 || cols % PANEL)
        return false;
    int32_t sign = src->dtype == JM_I8 ? 128 : 0;
    const uint8_t *row = jm_matrix_at(src, 0, 0);
    for (int64_t r = 0, pitch = src->rows.inner; r < rows; r += 2, row += 2 * pitch, packed += PANEL)
        for (int64_t col = 0; col < cols; col += LANES) {
            vu32 low = (vu32)((load_lanes(row + col, 1) ^ sign) - sign);
            vu32 high = (vu32)((load_lanes(row + pitch + col, 1) ^ sign) - sign);
            AT(vu32, packed + (col & -PANEL) * rows / 2 + col % PANEL) = (low & 0xffff) | high << 16;
        }
    return true;
}

/* Otherwise they are made from its transpose. */
static void pack_pairs_down(uint32_t *packed, const jm_matrix *src, int64_t rows, int64_t cols,
                            workspace *work)
{
    if (try_pairing_rows(packed, src, rows, cols))
        return;
    jm_matrix across = jm_transposed(*src), pairs = jm_transposed(panels_of(work->c, JM_U32, cols, PANEL));
    pack_pairs(work->c, &across, cols, rows, work);
    copy_to_panels(packed, &pairs, jm_ceil_div(rows, 2), cols, PANEL);
}

/* ---- Blocking ---- */

/* Whether the micro-kernel can work on these columns where they lie. */
static bool is_in_panels(const jm_matrix *c, int64_t width)
{
    return c->rows.shift == JM_UNGROUPED && c->rows.inner == PANEL * 4 && c->cols.shift == 4 &&
           c->cols.inner == 4 && c->cols.start % PANEL == 0 && width % PANEL == 0;
}

static void multiply_into(strip *s, const jm_matrix *c, int64_t height, int64_t width, workspace *work)
{
    bool is_direct = is_in_panels(c, width);
    jm_matrix spare = panels_of(work->c, c->dtype, height, PANEL);
    if (!is_direct && !s->init)
        copy_to_panels(work->c, c, height, width, PANEL);
    s->c = is_direct ? jm_matrix_at(c, 0, 0) : spare.data;
    s->c_panel = is_direct ? c->cols.outer : spare.cols.outer;
    multiply_panels(s, height, width, c->dtype != JM_F32);
    if (!is_direct)
        jm_copy_matrix(c, &spare, height, width);
}

/* For at most HEIGHT rows and DEPTH terms. It moves b and c along as it goes. */
static void multiply_block(jm_gemm *block, workspace *work)
{
    bool is_integer = block->c.dtype != JM_F32;
    int64_t turns = jm_ceil_div(jm_ceil_div(block->m, ROWS) * jm_ceil_div(block->n, WIDTH), 2);
    lookahead ahead[] = {look_along_k(block->a, block->m, block->k, turns),
                         look_along_k(jm_transposed(block->b), block->n, block->k, turns)};
    strip s = {.a = work->a,
               .depth = is_integer ? jm_ceil_div(block->k, 2) : block->k,
               .a_panel = block->m * PANEL,
               .init = block->init,
               .ahead = ahead};
    (is_integer ? pack_pairs : pack_floats)(work->a, &block->a, block->m, block->k, work);
    for (int64_t col = 0; col < block->n;
         col += WIDTH, block->b.cols.start += WIDTH, block->c.cols.start += WIDTH) {
        int64_t left = block->n - col;
        if (col % BREADTH == 0)
            (is_integer ? pack_pairs_down : pack_floats)(work->b, &block->b, block->k, jm_min(BREADTH, left),
                                                         work);
        s.b = work->b + col % BREADTH * s.depth;
        multiply_into(&s, &block->c, block->m, jm_min(WIDTH, left), work);
    }
}

void jm_multiply(const jm_gemm *gemm, void *scratch)
{
    int depth = gemm->c.dtype == JM_F32 ? DEPTH : 2 * DEPTH;
    for (int64_t row = 0; row < gemm->m && gemm->n > 0; row += HEIGHT) {
        for (int64_t k = 0; k < jm_max(gemm->k, 1); k += depth) {
            jm_gemm block = {.c = jm_matrix_from(gemm->c, row, 0),
                             .a = jm_matrix_from(gemm->a, row, k),
                             .b = jm_matrix_from(gemm->b, k, 0),
                             .m = jm_min(HEIGHT, gemm->m - row),
                             .n = gemm->n,
                             .k = jm_min(depth, gemm->k - k),
                             .init = gemm->init && k == 0};
            multiply_block(&block, scratch);
        }
    }
}
