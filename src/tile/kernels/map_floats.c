/* Maps on floats, generated from floats.def. */
#include "tile/kernels/elementary.h"
#include "tile/kernels/map.h"

static double wide_maximum(double a, double b)
{
    return a > b || isnan(a) ? a : b;
}

static double wide_minimum(double a, double b)
{
    return a < b || isnan(a) ? a : b;
}

static double floor_remainder(double a, double b)
{
    double rest = fmod(a, b);
    return rest == 0 ? copysign(0, b) : (rest < 0) != (b < 0) ? rest + b : rest;
}

/* As Python's: it agrees with the remainder, even where a / b rounds up to a whole number. */
static double floor_quotient(double a, double b)
{
    if (b == 0)
        return a / b;
    double rest = fmod(a, b);
    double quotient = nearbyint((a - rest) / b) - (rest != 0 && (rest < 0) != (b < 0));
    return quotient == 0 ? copysign(0, a / b) : quotient;
}

static vf32 each_lane(double (*fn)(double, double), vf32 a, vf32 b)
{
    for (int i = 0; i < LANES; i++)
        a[i] = (float)fn(a[i], b[i]);
    return a;
}

/* Runs a float32 kernel on a narrower dtype. */
static void map_widened(jm_map_kernel *kernel, jm_fn fn, jm_dtype dtype, uint8_t *dst, const jm_input *inputs,
                        int64_t count)
{
    _Alignas(64) float wide[MAX_ARITY][CHUNK], result[CHUNK];
    jm_input widened[MAX_ARITY];
    int arity = jm_fns[fn].arity, size = jm_size_of(dtype);
    for (int64_t first = 0; first < count; first += CHUNK) {
        int64_t length = jm_min(CHUNK, count - first);
        for (int i = 0; i < arity; i++) {
            widened[i] = (jm_input){wide[i], inputs[i].is_uniform};
            if (first == 0 || !inputs[i].is_uniform)
                jm_cast(wide[i], JM_F32, (const uint8_t *)inputs[i].data + first * size, dtype,
                        inputs[i].is_uniform ? 1 : length);
        }
        kernel(jm_fns[fn].is_test ? (void *)(dst + first) : result, widened, length);
        if (!jm_fns[fn].is_test)
            jm_cast(dst + first * size, dtype, result, JM_F32, length);
    }
}

#define LOAD_VECTORS(load) vf32 a = load(x), b UNUSED = load(y), c UNUSED = load(z)
#define LOAD_DOUBLES double a = AT(double, x), b UNUSED = AT(double, y), c UNUSED = AT(double, z)

#define DIRECT(id, arity, type, size, value) \
    MAP(id##_##type, arity, LANES, size, size, LOAD_VECTORS(load_##type); store_##type(out, value))
#define WIDENED(id, type, dtype)                                              \
    static void id##_##type(void *dst, const jm_input *inputs, int64_t count) \
    {                                                                         \
        map_widened(id##_f32, JM_FN_##id, dtype, dst, inputs, count);         \
    }
#define RARE_DTYPES(id, arity, wide_type, wide)                                              \
    MAP(id##_f64, arity, 1, sizeof(wide_type), 8, LOAD_DOUBLES; AT(wide_type, out) = (wide)) \
    WIDENED(id, bf16, JM_BF16)                                                               \
    WIDENED(id, e4m3, JM_F8E4M3)                                                             \
    WIDENED(id, e5m2, JM_F8E5M2)

#define QUICK(id, arity, value, wide)                                            \
    UNROLLED_MAP(id##_f32, arity, LOAD_VECTORS(load_f32); store_f32(out, value)) \
    DIRECT(id, arity, f16, 2, value)                                             \
    RARE_DTYPES(id, arity, double, wide)
#define OTHER(id, arity, value, wide) \
    DIRECT(id, arity, f32, 4, value)  \
    WIDENED(id, f16, JM_F16)          \
    RARE_DTYPES(id, arity, double, wide)
#define TEST(id, holds)                                                                     \
    MAP(id##_f32, 2, LANES, 1, 4, LOAD_VECTORS(load_f32); store_lanes(out, (holds) & 1, 1)) \
    WIDENED(id, f16, JM_F16)                                                                \
    RARE_DTYPES(id, 2, uint8_t, holds)
#include "tile/kernels/floats.def"
#undef QUICK
#undef OTHER
#undef TEST

UNROLLED_MAP(flush_f32, 1, vi32 bits = AT(vi32, x);
             AT(vi32, out) = bits & ~(((bits & 0x7f800000) == 0) & INT32_MAX))

void jm_flush(void *dst, const jm_input *inputs, int64_t count)
{
    flush_f32(dst, inputs, count);
}

jm_map_kernel *jm_float_map(jm_fn fn, jm_dtype dtype)
{
    static jm_map_kernel *const kernels[JM_FN_COUNT][JM_DTYPE_COUNT - JM_F16] = {
#define QUICK(id, ...) [JM_FN_##id] = {id##_f16, id##_bf16, id##_f32, id##_f64, id##_e4m3, id##_e5m2},
#define OTHER QUICK
#define TEST QUICK
#include "tile/kernels/floats.def"
#undef TEST
    };
    return kernels[fn][dtype - JM_F16];
}
