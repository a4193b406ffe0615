/* The strided moves and the folds of vector functions, against plain loops. */
#include "numbers.h"

enum { BYTES = 1 << 16, MOST = 300 };

static void test_strided_copy(int size, int rows, int cols, jm_strided to, jm_strided from)
{
    static uint8_t source[BYTES], wanted[BYTES], result[BYTES];
    int64_t span = (rows * jm_max(to.pitch, from.pitch) + cols * jm_max(to.step, from.step) + 8) * size;
    span = jm_max(0, jm_min(span, BYTES)); /* as it is already, which an optimiser cannot see */
    for (int64_t i = 0; i < span; i++)
        source[i] = (uint8_t)random_below(256);
    memset(wanted, 7, (size_t)span);
    for (int r = 0; r < rows; r++)
        for (int c = 0; c < cols; c++)
            memcpy(wanted + (r * to.pitch + c * to.step) * size,
                   source + (r * from.pitch + c * from.step) * size, (size_t)size);
    from.data = source;
    EACH_LIBRARY (tiles) {
        to.data = memset(result, 7, (size_t)span);
        tiles->copy_strided(to, from, size, rows, cols);
        CHECK_THAT(memcmp(result, wanted, (size_t)span) == 0, "%d by %d of size %d on %s", rows, cols, size,
                   tiles->isa);
    }
}

/* Dense, transposed, repeating, or with gaps. */
static jm_strided random_strides(int rows, int cols)
{
    int step = random_below(5), kind = random_below(4);
    return kind == 0 ? (jm_strided){NULL, 1, rows + step}
                     : (jm_strided){NULL, kind == 1 ? random_below(3) : cols * step + kind - 2, step};
}

static void test_spacing_out(int size, int step, int part)
{
    uint8_t source[MOST * 4], wanted[MOST * 16] = {0}, result[sizeof wanted];
    for (int i = 0; i < MOST * size; i++)
        wanted[(i / size * step + part) * size + i % size] = source[i] = (uint8_t)random_below(256);
    EACH_LIBRARY (tiles) {
        tiles->space_out(memset(result, 7, sizeof result), source, size, step, part, MOST);
        CHECK(memcmp(result, wanted, (size_t)MOST * size * step) == 0);
    }
}

static float combined(jm_fn fn, float a, float b)
{
    return fn == JM_FN_ADD ? a + b : fn == JM_FN_MAX ? fmaxf(a, b) : fminf(a, b);
}

/* The values are such that a sum in another order would differ. */
static void test_folds(jm_fn fn, int count)
{
    float values[MOST], halves[MOST] = {0}, room[MOST];
    for (int i = 0; i < count; i++)
        values[i] = halves[i] = (float)(random_below(2001) - 1000) / 7;
    for (int left = count; left > 1; left -= left / 2)
        for (int i = 0; i < left / 2; i++)
            halves[i] = combined(fn, halves[i], halves[left - left / 2 + i]);
    EACH_LIBRARY (tiles) {
        float total = 0.1f;
        tiles->fold(fn, &total, values, count, room);
        CHECK_THAT(total == combined(fn, 0.1f, halves[0]), "of %d on %s", count, tiles->isa);
        tiles->combine_pairs(fn, room, memcpy(room, values, (size_t)count * sizeof *room), count / 2);
        for (int i = 0; i < count / 2; i++)
            CHECK(room[i] == combined(fn, values[2 * i], values[2 * i + 1]));
    }
}

static void test_flush(void)
{
    static const float cases[] = {0x1p-126f, -0x1.fffffcp-127f, 0x1p-149f, -INFINITY, 3};
    static const float flushed[] = {0x1p-126f, -0.f, 0, -INFINITY, 3};
    float values[MOST], result[MOST];
    for (int i = 0; i < MOST; i++)
        values[i] = cases[i % JM_COUNT(cases)];
    EACH_LIBRARY (tiles) {
        tiles->flush(memset(result, STALE, sizeof result), &(jm_input){values, false}, MOST);
        for (int i = 0; i < MOST; i++)
            CHECK(result[i] == flushed[i % JM_COUNT(cases)] && !signbit(result[i]) == !signbit(values[i]));
    }
}

int main(void)
{
    for (int i = 0; i < 1000; i++) {
        int rows = 1 + random_below(20), cols = 1 + random_below(70);
        test_strided_copy(1 << random_below(4), rows, cols, random_strides(rows, cols),
                          random_strides(rows, cols));
    }
    for (int size = 1; size <= 4; size *= 2)
        for (int step = 2; step <= 4; step *= 2)
            for (int part = 0; part < step; part++)
                test_spacing_out(size, step, part);
    for (int count = 1; count <= MOST; count++)
        test_folds((jm_fn[]){JM_FN_ADD, JM_FN_MAX, JM_FN_MIN}[count % 3], count);
    test_flush();
    return test_status();
}
