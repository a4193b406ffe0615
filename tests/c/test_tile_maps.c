/* Every function, dtype and instruction set, against base/fn.c and the C library in double. */
#include "numbers.h"

#include <stdlib.h>

/* An odd count leaves a tail at every width. */
enum { COUNT = 2 * EDGE_COUNT * EDGE_COUNT + 37, SWEEP = 65536 + 1 };

static double maximum(double a, double b)
{
    return isnan(a) || a > b ? a : b;
}

static double minimum(double a, double b)
{
    return isnan(a) || a < b ? a : b;
}

static double floor_remainder(double a, double b)
{
    double rest = fmod(a, b);
    return rest == 0 ? copysign(0, b) : signbit(rest) != signbit(b) ? rest + b : rest;
}

static double floor_quotient(double a, double b)
{
    double rest = floor_remainder(a, b);
    if (b == 0 || isinf(b))
        return b == 0 ? a / b : isinf(rest) ? -1 : isnan(rest) ? NAN : a / b;
    double quotient =
        rint((a - fmod(a, b)) / b) - (rest != fmod(a, b) || signbit(rest) != signbit(a)) * (fmod(a, b) != 0);
    return quotient == 0 ? copysign(0, a / b) : quotient;
}

static double reference(jm_fn fn, jm_dtype dtype, double a, double b, double c)
{
    static double (*const unary[JM_FN_COUNT])(double) = {
        [JM_FN_ABS] = fabs,    [JM_FN_EXP] = exp,   [JM_FN_EXP2] = exp2,  [JM_FN_LN] = log,
        [JM_FN_LOG2] = log2,   [JM_FN_SQRT] = sqrt, [JM_FN_SIN] = sin,    [JM_FN_COS] = cos,
        [JM_FN_TANH] = tanh,   [JM_FN_ERF] = erf,   [JM_FN_RINT] = rint,  [JM_FN_ROUND] = round,
        [JM_FN_FLOOR] = floor, [JM_FN_CEIL] = ceil, [JM_FN_TRUNC] = trunc};
    static double (*const binary[JM_FN_COUNT])(double, double) = {[JM_FN_REM] = fmod,
                                                                  [JM_FN_FLOORDIV] = floor_quotient,
                                                                  [JM_FN_FLOORMOD] = floor_remainder,
                                                                  [JM_FN_MIN] = minimum,
                                                                  [JM_FN_MAX] = maximum,
                                                                  [JM_FN_POW] = pow};
    if (unary[fn] || binary[fn])
        return unary[fn] ? unary[fn](a) : binary[fn](a, b);
    if (fn == JM_FN_FMA)
        return dtype == JM_F64 ? fma(a, b, c) : fmaf((float)a, (float)b, (float)c);
    if (fn == JM_FN_SIGMOID || fn == JM_FN_SILU) {
        bool overflows = dtype != JM_F64 && isinf((float)exp(-a));
        return (fn == JM_FN_SILU ? a : 1) / (overflows ? INFINITY : 1 + exp(-a));
    }
    const double others[JM_FN_COUNT] = {[JM_FN_COPY] = a,
                                        [JM_FN_ADD] = a + b,
                                        [JM_FN_SUB] = a - b,
                                        [JM_FN_MUL] = a * b,
                                        [JM_FN_DIV] = a / b,
                                        [JM_FN_EQ] = a == b,
                                        [JM_FN_NE] = a != b,
                                        [JM_FN_LT] = a<b, [JM_FN_LE] = a <= b, [JM_FN_GT] = a> b,
                                        [JM_FN_GE] = a >= b,
                                        [JM_FN_NEG] = -a,
                                        [JM_FN_RELU] = maximum(a, 0),
                                        [JM_FN_LEAKY_RELU] = a >= 0 ? a : a * b,
                                        [JM_FN_CLAMP] = minimum(maximum(a, b), c),
                                        [JM_FN_RSQRT] = 1 / sqrt(a),
                                        [JM_FN_RECIPROCAL] = 1 / a};
    return others[fn];
}

/* The error allowed in float32, in ulps. The functions not listed are correctly rounded. */
static const double ulps[JM_FN_COUNT] = {[JM_FN_EXP] = 1,     [JM_FN_EXP2] = 1,      [JM_FN_LN] = 1,
                                         [JM_FN_LOG2] = 0.51, [JM_FN_POW] = 0.52,    [JM_FN_RSQRT] = 1.5,
                                         [JM_FN_SIN] = 0.51,  [JM_FN_COS] = 0.51,    [JM_FN_TANH] = 1.5,
                                         [JM_FN_ERF] = 1.2,   [JM_FN_SIGMOID] = 2.5, [JM_FN_SILU] = 2.5};

/* Whether some float32 within the bound rounds to the result. */
static bool is_close(jm_fn fn, jm_dtype dtype, jm_scalar result, double exact)
{
    if (is_same(dtype, result, number(dtype, dtype == JM_F64 ? exact : (float)exact)))
        return true;
    if (dtype == JM_F64 || ulps[fn] == 0 || exact == 0 || !isfinite(exact))
        return false;
    double slack = ulps[fn] * ldexp(1, (int)jm_max(ilogb(exact), -126) - 23),
           value = jm_scalar_to_double(dtype, result);
    if (dtype == JM_F32)
        return fabs(value - exact) <= slack;
    return value == jm_scalar_to_double(dtype, number(dtype, exact - slack)) ||
           value == jm_scalar_to_double(dtype, number(dtype, exact + slack));
}

typedef struct trial {
    jm_fn fn;
    jm_dtype dtype, result_dtype;
    int count;
    jm_input inputs[3];
} trial;

static void check_element(const trial *t, jm_scalar result, int i)
{
    jm_scalar args[3] = {{0}};
    double reals[3] = {0};
    for (int k = 0; k < jm_fns[t->fn].arity; k++) {
        args[k] = element(t->dtype, t->inputs[k].data, t->inputs[k].is_uniform ? 0 : i);
        reals[k] = jm_scalar_to_double(t->dtype, args[k]);
    }
    bool is_right = jm_is_float(t->dtype)
                        ? is_close(t->fn, t->result_dtype, result,
                                   reference(t->fn, t->dtype, reals[0], reals[1], reals[2]))
                        : result.bits == jm_integer_fn(t->fn, t->dtype, args[0], args[1], args[2]).bits;
    CHECK_THAT(is_right, "%s(%a, %a, %a) in %s gave %a", jm_fns[t->fn].text, reals[0], reals[1], reals[2],
               jm_dtype_name(t->dtype), jm_scalar_to_double(t->result_dtype, result));
}

/* The portable results must be right, and the others the same. Exact sizes let the sanitizer see overruns. */
static void run_trial(const trial *t)
{
    size_t bytes = (size_t)t->count * (size_t)jm_size_of(t->result_dtype);
    uint8_t *first = calloc(bytes, 1), *other = calloc(bytes, 1);
    jm_find_tile_library("portable")->find_map(t->fn, t->dtype)(first, t->inputs, t->count);
    for (int i = 0; i < t->count; i++)
        check_element(t, element(t->result_dtype, first, i), i);
    EACH_LIBRARY (tiles) {
        tiles->find_map(t->fn, t->dtype)(memset(other, STALE, bytes), t->inputs, t->count);
        for (int i = 0; i < t->count && memcmp(first, other, bytes) != 0; i++) {
            CHECK_THAT(is_same(t->result_dtype, element(t->result_dtype, first, i),
                               element(t->result_dtype, other, i)),
                       "%s in %s on %s", jm_fns[t->fn].text, jm_dtype_name(t->dtype), tiles->isa);
            set_element(t->result_dtype, other, i, element(t->result_dtype, first, i));
        }
    }
    free(first);
    free(other);
}

/* Every pair of edges comes first, then random values. */
static void *make_input(jm_dtype dtype, int position)
{
    void *data = malloc((size_t)COUNT * (size_t)jm_size_of(dtype));
    for (int i = 0; i < COUNT; i++) {
        bool is_edge = i < EDGE_COUNT * EDGE_COUNT && position < 2;
        set_element(dtype, data, i,
                    is_edge ? edge_value(dtype, position ? i / EDGE_COUNT : i % EDGE_COUNT)
                            : random_value(dtype));
    }
    return data;
}

/* Every value of a 16-bit float, or float32s spread over all exponents. */
static void *make_sweep(jm_dtype dtype)
{
    void *data = malloc((size_t)SWEEP * (size_t)jm_size_of(dtype));
    for (uint64_t i = 0; i < SWEEP; i++)
        set_element(dtype, data, (int64_t)i,
                    (jm_scalar){.bits = dtype == JM_F32 ? i << 16 | random_bits() >> 48 : i});
    return data;
}

static void test_dtype(jm_dtype dtype)
{
    uint8_t *data[] = {make_input(dtype, 0), make_input(dtype, 1), make_input(dtype, 2)},
            *sweep = make_sweep(dtype);
    int size = jm_size_of(dtype);
    for (jm_fn fn = 0; fn < JM_FN_COUNT; fn++) {
        bool is_listed = jm_fns[fn].dtypes & JM_BIT(dtype);
        EACH_LIBRARY (tiles)
            CHECK_THAT(is_listed == (tiles->find_map(fn, dtype) != NULL), "%s", jm_fns[fn].text);
        if (!is_listed)
            continue;
        trial t = {fn,
                   dtype,
                   jm_fns[fn].is_test ? JM_BOOL : dtype,
                   COUNT,
                   {{data[0], false}, {data[1], false}, {data[2], false}}};
        run_trial(&t);
        for (int uniform = 0; uniform < 8; uniform++) {
            t.count = 1 + random_below(uniform ? 140 : 3);
            for (int k = 0; k < 3; k++)
                t.inputs[k] = (jm_input){data[k] + (COUNT - t.count) * size, uniform >> k & 1};
            run_trial(&t);
        }
        if (ulps[fn] > 0 && jm_fns[fn].arity == 1 && dtype != JM_F64)
            run_trial(&(trial){fn, dtype, dtype, SWEEP, {{sweep, false}}});
    }
    for (int k = 0; k < 3; k++)
        free(data[k]);
    free(sweep);
}

static void test_in_place(const jm_tile_library *tiles)
{
    for (jm_dtype dtype = JM_I16; dtype <= JM_F64; dtype++) {
        uint64_t data[601];
        for (int i = 0; i < JM_COUNT(data); i++)
            set_element(dtype, data, i, number(dtype, 2 + i % 5));
        tiles->find_map(JM_FN_POW, dtype)(data, (jm_input[]){{data, false}, {data, true}}, JM_COUNT(data));
        for (int i = 0; i < JM_COUNT(data); i++)
            CHECK_THAT(real_element(dtype, data, i) == (2 + i % 5) * (2 + i % 5), "%s", jm_dtype_name(dtype));
    }
}

static void test_select(const jm_tile_library *tiles)
{
    enum { LENGTH = 149 };
    for (jm_dtype dtype = JM_U8; dtype <= JM_U64; dtype += 2) {
        uint8_t conditions[LENGTH];
        uint64_t a[LENGTH], result[LENGTH], b = 77;
        for (int i = 0; i < LENGTH; i++) {
            conditions[i] = (uint8_t)(random_below(2) << i % 8);
            a[i] = random_bits();
        }
        tiles->select(result, (jm_input[]){{conditions, false}, {a, false}, {&b, true}}, jm_size_of(dtype),
                      LENGTH);
        for (int i = 0; i < LENGTH; i++)
            CHECK(element(dtype, result, i).bits == (conditions[i] ? element(dtype, a, i).bits : b));
    }
}

static void test_reduce(const jm_tile_library *tiles)
{
    float values[150];
    for (int count = 1; count <= JM_COUNT(values); count++) {
        float partials[32] = {0}, largest = -INFINITY, least = INFINITY;
        for (int i = 0; i < count; i++) {
            values[i] = (float)random_real(100);
            partials[i % 32] += values[i];
            largest = fmaxf(largest, values[i]);
            least = fminf(least, values[i]);
        }
        for (int half = 16; half > 0; half /= 2)
            for (int i = 0; i < half; i++)
                partials[i] += partials[i + half];
        CHECK(tiles->reduce(JM_FN_ADD, values, count) == partials[0]);
        CHECK(tiles->reduce(JM_FN_MAX, values, count) == largest);
        CHECK(tiles->reduce(JM_FN_MIN, values, count) == least);
        values[random_below(count)] = NAN;
        CHECK(isnan(tiles->reduce(JM_FN_MAX, values, count)) &&
              isnan(tiles->reduce(JM_FN_MIN, values, count)));
    }
}

int main(void)
{
    printf("instruction sets: %s\n", jm_available_isas());
    CHECK(strstr(jm_available_isas(), jm_find_tile_library(NULL)->isa) == jm_available_isas());
    CHECK(!jm_find_tile_library("abacus"));
    for (jm_dtype dtype = 0; dtype < JM_DTYPE_COUNT; dtype++)
        test_dtype(dtype);
    EACH_LIBRARY (tiles) {
        test_in_place(tiles);
        test_select(tiles);
        test_reduce(tiles);
    }
    return test_status();
}
