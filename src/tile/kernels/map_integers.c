/* Maps on integers and bools, generated from integers.def. */
#include "tile/kernels/map.h"

/* Writes a byte of 0 or 1 for each lane of a comparison between elements of `size` bytes. */
INLINE void store_bools(uint8_t *dst, vu8 mask, int size)
{
    typedef VECTOR_OF(uint8_t, LANES * 2) from16;
    typedef VECTOR_OF(uint8_t, LANES / 2) from64;
    if (size == 1)
        AT(vu8, dst) = mask & 1;
    else if (size == 2)
        AT(from16, dst) = __builtin_convertvector((vu16)mask & 1, from16);
    else if (size == 4)
        store_lanes(dst, (vi32)mask & 1, 1);
    else
        AT(from64, dst) = __builtin_convertvector((vu64)mask & 1, from64);
}

static void map_exactly(jm_fn fn, jm_dtype dtype, uint8_t *dst, const jm_input *inputs, int64_t count)
{
    int size = jm_size_of(dtype);
    jm_scalar values[2];
    for (int64_t at = 0; at < count * size; at += size) {
        for (int i = 0; i < 2; i++)
            if (at == 0 || !inputs[i].is_uniform)
                values[i] = jm_scalar_load(dtype, (const uint8_t *)inputs[i].data + at);
        jm_scalar result = jm_integer_fn(fn, dtype, values[0], values[1], values[1]);
        memcpy(dst + at, &result, (size_t)size);
    }
}

#define LESSER(a, b) BLEND(V, (b) < (a), b, a)
#define GREATER(a, b) BLEND(V, (a) < (b), b, a)

#define KERNEL(id, arity, sign, bits, dst_size, statement)                                                 \
    MAP(id##_##sign##bits, arity, JM_VECTOR_BYTES * 8 / bits, dst_size, bits / 8, typedef v##sign##bits V; \
        typedef vu##bits U UNUSED; enum {BITS = bits};                                                     \
        V a = AT(V, x), b UNUSED = AT(V, y), c UNUSED = AT(V, z); statement)
#define VALUE_KERNEL(sign, bits, id, arity, value) \
    KERNEL(id, arity, sign, bits, bits / 8, AT(V, out) = (value))
#define TEST_KERNEL(sign, bits, id, holds) \
    KERNEL(id, 2, sign, bits, 1, store_bools(out, (vu8)(holds), bits / 8))
#define EXACT_KERNEL(sign, bits, id, prefix)                                        \
    static void id##_##sign##bits(void *dst, const jm_input *inputs, int64_t count) \
    {                                                                               \
        map_exactly(JM_FN_##id, prefix##bits, dst, inputs, count);                  \
    }
#define WIDTHS(define, sign, ...)                                                            \
    define(sign, 8, __VA_ARGS__) define(sign, 16, __VA_ARGS__) define(sign, 32, __VA_ARGS__) \
        define(sign, 64, __VA_ARGS__)

#define ANY_SIGN(...) WIDTHS(VALUE_KERNEL, u, __VA_ARGS__)
#define BY_SIGN(...) WIDTHS(VALUE_KERNEL, u, __VA_ARGS__) WIDTHS(VALUE_KERNEL, i, __VA_ARGS__)
#define TEST(...) WIDTHS(TEST_KERNEL, u, __VA_ARGS__) WIDTHS(TEST_KERNEL, i, __VA_ARGS__)
#define EXACT(id) WIDTHS(EXACT_KERNEL, u, id, JM_U) WIDTHS(EXACT_KERNEL, i, id, JM_I)
#include "tile/kernels/integers.def"
#undef ANY_SIGN
#undef BY_SIGN
#undef TEST
#undef EXACT

MAP(not_bool, 1, JM_VECTOR_BYTES, 1, 1, store_bools(out, (vu8)(AT(vu8, x) == 0), 1))

/* Index arithmetic divides int32s, so these are vectorised. Their quotient in double is never so close to
 * a whole number as to round past it. */
INLINE vu32 divide(vi32 a, vi32 b, bool floors, bool wants_remainder)
{
    typedef VECTOR_OF(double, LANES) doubles;
    vi32 by_minus_one = b == -1, divisor = BLEND(vi32, (b == 0) | by_minus_one, SPLAT(vi32, 1), b);
    doubles exact = __builtin_convertvector(a, doubles) / __builtin_convertvector(divisor, doubles);
    vu32 quotient = BLEND(vu32, by_minus_one, -(vu32)a, __builtin_convertvector(exact, vi32));
    if (floors)
        quotient += (vu32)((quotient * (vu32)b != (vu32)a) & ((a ^ b) < 0));
    return (wants_remainder ? (vu32)a - quotient * (vu32)b : quotient) & (vu32)(b != 0);
}

#define DIVISION(name, floors, wants_remainder) \
    MAP(name, 2, LANES, 4, 4, AT(vu32, out) = divide(AT(vi32, x), AT(vi32, y), floors, wants_remainder))

DIVISION(truncated_quotient, false, false)
DIVISION(truncated_remainder, false, true)
DIVISION(floored_quotient, true, false)
DIVISION(floored_remainder, true, true)

jm_map_kernel *jm_integer_map(jm_fn fn, jm_dtype dtype)
{
    static jm_map_kernel *const kernels[JM_FN_COUNT][JM_U64 + 1] = {
#define ROW(id, sign)                                                                            \
    [JM_FN_##id] = {id##_u8,         id##_##sign##8, id##_u8,         id##_##sign##16, id##_u16, \
                    id##_##sign##32, id##_u32,       id##_##sign##64, id##_u64},
#define ANY_SIGN(id, ...) ROW(id, u)
#define BY_SIGN(id, ...) ROW(id, i)
#define TEST(id, ...) ROW(id, i)
#define EXACT(id) ROW(id, i)
#include "tile/kernels/integers.def"
    };
    static jm_map_kernel *const divisions[JM_FN_COUNT] = {
        [JM_FN_DIV] = truncated_quotient,
        [JM_FN_REM] = truncated_remainder,
        [JM_FN_FLOORDIV] = floored_quotient,
        [JM_FN_FLOORMOD] = floored_remainder,
    };
    if (dtype == JM_I32 && divisions[fn])
        return divisions[fn];
    return dtype == JM_BOOL && fn == JM_FN_NOT ? not_bool : kernels[fn][dtype];
}
