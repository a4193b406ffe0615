/* The definitions on single values, against known answers and the C compiler's own conversions. */
#include "numbers.h"

static void test_known_encodings(void)
{
    static const struct {
        jm_dtype dtype;
        double value;
        uint64_t bits;
    } cases[] = {
        {JM_F16, 1, 0x3c00},         {JM_F16, 65504, 0x7bff},     {JM_F16, 0x1p-24, 1},
        {JM_F16, -INFINITY, 0xfc00}, {JM_BF16, -2, 0xc000},       {JM_BF16, 0x1p-133, 1},
        {JM_F8E4M3, 448, 0x7e},      {JM_F8E4M3, 0x1p-9, 1},      {JM_F8E4M3, -0., 0x80},
        {JM_F8E5M2, 57344, 0x7b},    {JM_F8E5M2, INFINITY, 0x7c}, {JM_F8E5M2, 0x1p-16, 1},
    };
    for (int i = 0; i < JM_COUNT(cases); i++) {
        CHECK_THAT(number(cases[i].dtype, cases[i].value).bits == cases[i].bits, "case %d", i);
        CHECK_THAT(jm_scalar_to_double(cases[i].dtype, (jm_scalar){.bits = cases[i].bits}) == cases[i].value,
                   "case %d", i);
    }
    CHECK(isnan(jm_scalar_to_double(JM_F8E4M3, number(JM_F8E4M3, 465))));
    CHECK(number(JM_F8E4M3, 464).bits == 0x7e);
}

/* The columns follow jm_rounding: even, away, floor, ceil, trunc, odd. */
static void test_roundings(void)
{
    static const struct {
        jm_dtype to, from;
        double value, results[JM_ROUNDING_COUNT];
    } cases[] = {
        {JM_I32, JM_F32, 2.5, {2, 3, 2, 3, 2, 3}},
        {JM_I32, JM_F32, -3.5, {-4, -4, -4, -3, -3, -3}},
        {JM_F32, JM_F32, 0.5, {0, 1, 0, 1, 0, 1}},
        {JM_F16, JM_I32, 2049, {2048, 2050, 2048, 2050, 2048, 2050}},
        {JM_F16, JM_F32, -70000, {-INFINITY, -INFINITY, -INFINITY, -65504, -65504, -65504}},
        {JM_F16, JM_F32, 0x1p-25, {0, 0x1p-24, 0, 0x1p-24, 0, 0x1p-24}},
        {JM_U8, JM_F16, -7, {0, 0, 0, 0, 0, 0}},
        {JM_I8, JM_I32, 300, {127, 127, 127, 127, 127, 127}},
        {JM_I16, JM_I64, -1e6, {-32768, -32768, -32768, -32768, -32768, -32768}},
        {JM_I16, JM_F32, NAN, {0, 0, 0, 0, 0, 0}},
    };
    for (int i = 0; i < JM_COUNT(cases); i++)
        for (int mode = 0; mode < JM_ROUNDING_COUNT; mode++) {
            jm_scalar result = jm_scalar_convert(cases[i].to, cases[i].from,
                                                 number(cases[i].from, cases[i].value), (jm_rounding)mode);
            CHECK_THAT(jm_scalar_to_double(cases[i].to, result) == cases[i].results[mode], "case %d, mode %d",
                       i, mode);
        }
    jm_scalar odd = {.i = -(INT64_C(1) << 53) - 1};
    CHECK(jm_scalar_convert(JM_F64, JM_I64, odd, JM_ROUND_FLOOR).f64 == -0x1p53 - 2);
    CHECK(jm_scalar_convert(JM_F64, JM_I64, odd, JM_ROUND_CEIL).f64 == -0x1p53);
}

static void test_against_c(void)
{
    for (int i = 0; i < 20000; i++) {
        jm_scalar whole = random_value(JM_I64), real = random_value(JM_F64);
        CHECK(jm_scalar_cast(JM_F32, JM_I64, whole).f32 == (float)whole.i);
        CHECK(jm_scalar_cast(JM_F32, JM_U64, whole).f32 == (float)whole.bits);
        CHECK(jm_scalar_cast(JM_F64, JM_I64, whole).f64 == (double)whole.i);
        CHECK(jm_scalar_cast(JM_F64, JM_U64, whole).f64 == (double)whole.bits);
        CHECK(jm_scalar_cast(JM_I16, JM_I64, whole).i == (int16_t)whole.i);
        CHECK(isnan(real.f64) || jm_scalar_cast(JM_F32, JM_F64, real).f32 == (float)real.f64);
    }
}

static void test_integer_functions(void)
{
    static const struct {
        jm_fn fn;
        jm_dtype dtype;
        int64_t a, b, result;
    } cases[] = {
        {JM_FN_DIV, JM_I32, -7, 2, -3},   {JM_FN_FLOORDIV, JM_I32, -7, 2, -4},
        {JM_FN_REM, JM_I32, -7, 2, -1},   {JM_FN_FLOORMOD, JM_I32, 7, -2, -1},
        {JM_FN_DIV, JM_I32, 5, 0, 0},     {JM_FN_DIV, JM_I64, INT64_MIN, -1, INT64_MIN},
        {JM_FN_ADD, JM_I8, 127, 1, -128}, {JM_FN_POW, JM_I32, -3, 3, -27},
        {JM_FN_POW, JM_I32, 2, -1, 0},    {JM_FN_SHL, JM_U16, 1, 16, 0},
        {JM_FN_SHR, JM_I16, -8, 16, -1},  {JM_FN_SHR, JM_U32, 8, 2, 2},
        {JM_FN_LT, JM_U64, -1, 1, 0},     {JM_FN_NOT, JM_BOOL, 1, 0, 0},
    };
    for (int i = 0; i < JM_COUNT(cases); i++) {
        jm_scalar a = {.i = cases[i].a}, b = {.i = cases[i].b};
        CHECK_THAT(jm_integer_fn(cases[i].fn, cases[i].dtype, a, b, b).i == cases[i].result, "case %d", i);
    }
}

int main(void)
{
    test_known_encodings();
    test_roundings();
    test_against_c();
    test_integer_functions();
    return test_status();
}
