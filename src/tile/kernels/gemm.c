/* Matrix multiplication. Both operands are packed as float32 in the accumulator's own layout: panels of 16
 * columns. Products of 8-bit integers are summed in float32 too, which is exact for DEPTH of them. */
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
    DEPTH = 128
};

typedef struct workspace {
    float a[HEIGHT * DEPTH], b[DEPTH * WIDTH], c[HEIGHT * WIDTH];
    uint64_t raw[HEIGHT * DEPTH];
} workspace;

_Static_assert(sizeof(workspace) <= JM_GEMM_SCRATCH_BYTES, "the packed operands must fit");

/* Some rows of one strip of c. Panels are `a_panel` floats apart in a, and `c_panel` bytes in c. */
typedef struct strip {
    const float *a, *b;
    uint8_t *c;
    int64_t depth, a_panel, c_panel;
    bool init, is_integer;
} strip;

INLINE uint8_t *sum_address(const strip *s, int row, int vector)
{
    return s->c + vector / PANEL_VECTORS * s->c_panel + (row * PANEL + vector % PANEL_VECTORS * LANES) * 4;
}

INLINE void add_products(vf32 (*sums)[WIDTH / LANES], const float *a, const float *b, int64_t b_panel,
                         int rows, int vectors)
{
    vf32 across[WIDTH / LANES];
    UNROLLED
    for (int v = 0; v < vectors; v++)
        across[v] = load_f32(b + v / PANEL_VECTORS * b_panel + v % PANEL_VECTORS * LANES);
    UNROLLED
    for (int r = 0; r < rows; r++) {
        vf32 down = splat(a[r * PANEL]);
        UNROLLED
        for (int v = 0; v < vectors; v++)
            sums[r][v] = fused(down, across[v], sums[r][v]);
    }
}

/* The micro-kernel. `rows` and `vectors` are constants, so the sums stay in registers. */
INLINE void multiply_rows(strip s, int rows, int vectors)
{
    vf32 sums[ROWS][WIDTH / LANES];
    UNROLLED
    for (int i = 0; i < rows * vectors; i++)
        sums[i / vectors][i % vectors] =
            s.init || s.is_integer ? splat(0) : load_f32(sum_address(&s, i / vectors, i % vectors));

    const float *b = s.b;
    for (int64_t k = 0; k < s.depth; k += PANEL) {
        const float *a = s.a + k / PANEL * s.a_panel, *end = a + jm_min(PANEL, s.depth - k);
        _Pragma("GCC unroll 2") for (; a < end; a++, b += PANEL)
            add_products(sums, a, b, s.depth * PANEL, rows, vectors);
    }

    UNROLLED
    for (int i = 0; i < rows * vectors; i++) {
        uint8_t *at = sum_address(&s, i / vectors, i % vectors);
        vf32 sum = sums[i / vectors][i % vectors];
        if (s.is_integer)
            sum = (vf32)((vu32) __builtin_convertvector(sum, vi32) + (s.init ? (vu32){0} : AT(vu32, at)));
        store_f32(at, sum);
    }
}

INLINE void multiply_strip(strip s, int64_t height, int vectors)
{
    enum { FEWER = ROWS * 2 / 3 };
    for (int rows; height > 0; height -= rows, s.a += rows * PANEL, s.c += rows * PANEL * 4) {
        /* Two shorter steps keep the multipliers busy, where a full one and a stub would not. */
        if (height >= ROWS && height != 2 * FEWER)
            multiply_rows(s, rows = ROWS, vectors);
        else if (height >= FEWER)
            multiply_rows(s, rows = FEWER, vectors);
        else if (height >= FEWER / 2)
            multiply_rows(s, rows = FEWER / 2, vectors);
        else
            multiply_rows(s, rows = 1, vectors);
    }
}

static __attribute__((noinline)) void multiply_panels(const strip *s, int64_t height, int64_t width)
{
    if (PANELS > 1 && width <= PANEL)
        multiply_strip(*s, height, PANEL_VECTORS);
    else
        multiply_strip(*s, height, WIDTH / LANES);
}

static jm_matrix panels_of(void *data, jm_dtype dtype, int64_t rows)
{
    return jm_tiled_matrix(data, dtype, &(jm_tiling){JM_ACC, PANEL, rows, 0});
}

/* The last panel's spare columns become zeros. */
static void pack(float *packed, jm_matrix src, int64_t rows, int64_t cols, void *raw)
{
    int64_t count = rows * jm_round_up(cols, PANEL), size = jm_size_of(src.dtype);
    jm_matrix panels = panels_of(src.dtype == JM_F32 ? packed : raw, src.dtype, rows);
    if (cols % PANEL)
        memset(panels.data + (count - rows * PANEL) * size, 0, (size_t)(rows * PANEL * size));
    jm_copy_matrix(&panels, &src, rows, cols);
    if (src.dtype != JM_F32)
        jm_cast(packed, JM_F32, raw, src.dtype, count);
}

/* Whether the micro-kernel can work on these columns where they lie. */
static bool is_in_panels(const jm_matrix *c, int64_t width)
{
    return c->rows.shift == JM_UNGROUPED && c->rows.inner == PANEL * 4 && c->cols.shift == 4 &&
           c->cols.inner == 4 && c->cols.start % PANEL == 0 && width % PANEL == 0;
}

/* For at most HEIGHT rows and DEPTH terms. */
static void multiply_block(const jm_gemm *block, workspace *work)
{
    pack(work->a, block->a, block->m, block->k, work->raw);
    for (int64_t col = 0; col < block->n; col += WIDTH) {
        int64_t width = jm_min(WIDTH, block->n - col);
        pack(work->b, jm_matrix_from(block->b, 0, col), block->k, width, work->raw);

        jm_matrix c = jm_matrix_from(block->c, 0, col);
        bool is_direct = is_in_panels(&c, width);
        jm_matrix sums = is_direct ? c : panels_of(work->c, c.dtype, block->m);
        if (!is_direct && !block->init) {
            memset(work->c, 0, (size_t)block->m * WIDTH * sizeof(float));
            jm_copy_matrix(&sums, &c, block->m, width);
        }
        strip s = {work->a,         work->b,     jm_matrix_at(&sums, 0, 0), block->k, block->m * PANEL,
                   sums.cols.outer, block->init, c.dtype != JM_F32};
        multiply_panels(&s, block->m, width);
        if (!is_direct)
            jm_copy_matrix(&c, &sums, block->m, width);
    }
}

void jm_multiply(const jm_gemm *gemm, void *scratch)
{
    for (int64_t row = 0; row < gemm->m; row += HEIGHT) {
        for (int64_t k = 0; k < jm_max(gemm->k, 1); k += DEPTH) {
            jm_gemm block = {.c = jm_matrix_from(gemm->c, row, 0),
                             .a = jm_matrix_from(gemm->a, row, k),
                             .b = jm_matrix_from(gemm->b, k, 0),
                             .m = jm_min(HEIGHT, gemm->m - row),
                             .n = gemm->n,
                             .k = jm_min(DEPTH, gemm->k - k),
                             .init = gemm->init && k == 0};
            multiply_block(&block, scratch);
        }
    }
}
