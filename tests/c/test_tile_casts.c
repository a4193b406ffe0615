/* Every pair of dtypes in every rounding mode, against base/dtype.c. */
#include "numbers.h"

#include <stdlib.h>

enum { AS_IN_C = JM_ROUNDING_COUNT };

static void check_conversion(jm_dtype to, jm_dtype from, const void *src, int count, int mode)
{
    jm_scalar *wanted = malloc((size_t)count * sizeof *wanted);
    void *dst = malloc((size_t)count * (size_t)jm_size_of(to));
    for (int i = 0; i < count; i++)
        wanted[i] = mode == AS_IN_C ? jm_scalar_cast(to, from, element(from, src, i))
                                    : jm_scalar_convert(to, from, element(from, src, i), (jm_rounding)mode);
    EACH_LIBRARY (tiles) {
        memset(dst, STALE, (size_t)count * (size_t)jm_size_of(to));
        if (mode == AS_IN_C)
            tiles->cast(dst, to, src, from, count);
        else
            tiles->convert(dst, to, src, from, count, (jm_rounding)mode);
        for (int i = 0; i < count; i++)
            CHECK_THAT(is_same(to, element(to, dst, i), wanted[i]), "%s %a to %s in mode %d on %s gave %a",
                       jm_dtype_name(from), real_element(from, src, i), jm_dtype_name(to), mode, tiles->isa,
                       real_element(to, dst, i));
    }
    free(wanted);
    free(dst);
}

/* These include every value of an 8-bit dtype. */
static void test_pairs(jm_dtype from)
{
    enum { COUNT = 1000 + 3 };
    void *src = malloc((size_t)COUNT * (size_t)jm_size_of(from));
    for (int i = 0; i < COUNT; i++)
        set_element(from, src, i, i < 256 ? jm_scalar_wrap(from, (uint64_t)i) : random_value(from));
    for (jm_dtype to = 0; to < JM_DTYPE_COUNT; to++)
        for (int mode = 0; mode <= AS_IN_C; mode++)
            check_conversion(to, from, src, COUNT, mode);
    free(src);
}

/* Every value of a narrow float, and the float32s at and around each point halfway to the next. */
static void test_every_value(jm_dtype dtype)
{
    static uint16_t codes[1 << 16];
    static float near_ties[1 << 16];
    int count = 1 << 8 * jm_size_of(dtype);
    for (int i = 0; i < count; i++)
        set_element(dtype, codes, i, (jm_scalar){.i = i});
    check_conversion(JM_F32, dtype, codes, count, AS_IN_C);
    for (int mode = 0; mode < JM_ROUNDING_COUNT; mode++) {
        for (int i = 0; i < count; i++) {
            float tie =
                (float)((real_element(dtype, codes, i) + real_element(dtype, codes, (i + 1) % count)) / 2);
            near_ties[i] = nextafterf(tie, (float[]){tie, tie, 0, 2 * tie}[random_below(4)]);
        }
        check_conversion(dtype, JM_F32, near_ties, count, mode);
    }
}

int main(void)
{
    for (jm_dtype from = 0; from < JM_DTYPE_COUNT; from++) {
        test_pairs(from);
        if (jm_is_float(from) && jm_size_of(from) < 4)
            test_every_value(from);
    }
    return test_status();
}
