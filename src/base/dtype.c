#include "base/dtype.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

const jm_dtype_info jm_dtypes[JM_DTYPE_COUNT] = {
    [JM_BOOL] = {"bool", "bool", 1, false, 0, 0, false},
    [JM_I8] = {"i8", "int8", 1, true, 0, 0, false},
    [JM_U8] = {"u8", "uint8", 1, false, 0, 0, false},
    [JM_I16] = {"i16", "int16", 2, true, 0, 0, false},
    [JM_U16] = {"u16", "uint16", 2, false, 0, 0, false},
    [JM_I32] = {"i32", "int32", 4, true, 0, 0, false},
    [JM_U32] = {"u32", "uint32", 4, false, 0, 0, false},
    [JM_I64] = {"i64", "int64", 8, true, 0, 0, false},
    [JM_U64] = {"u64", "uint64", 8, false, 0, 0, false},
    [JM_F16] = {"f16", "float16", 2, true, 5, 10, true},
    [JM_BF16] = {"bf16", "bfloat16", 2, true, 8, 7, true},
    [JM_F32] = {"f32", "float32", 4, true, 8, 23, true},
    [JM_F64] = {"f64", "float64", 8, true, 11, 52, true},
    [JM_F8E4M3] = {"f8e4m3", "float8_e4m3fn", 1, true, 4, 3, false},
    [JM_F8E5M2] = {"f8e5m2", "float8_e5m2", 1, true, 5, 2, true},
};

jm_dtype jm_dtype_named(const char *name, jm_dtype otherwise)
{
    for (jm_dtype dtype = 0; name && dtype < JM_DTYPE_COUNT; dtype++)
        if (strcmp(name, jm_dtype_name(dtype)) == 0)
            return dtype;
    return otherwise;
}

jm_scalar jm_scalar_wrap(jm_dtype dtype, uint64_t bits)
{
    if (dtype == JM_BOOL)
        return (jm_scalar){.bits = bits != 0};
    int spare = 64 - 8 * jm_size_of(dtype);
    if (jm_dtypes[dtype].is_signed && !jm_is_float(dtype))
        return (jm_scalar){.i = (int64_t)(bits << spare) >> spare};
    return (jm_scalar){.bits = bits << spare >> spare};
}

jm_scalar jm_scalar_load(jm_dtype dtype, const void *element)
{
    /* A copy of variable size would be a call, and would stall the load after it. */
    uint16_t half;
    uint32_t word;
    uint64_t bits;
    switch (jm_size_of(dtype)) {
    case 1:
        return jm_scalar_wrap(dtype, *(const uint8_t *)element);
    case 2:
        memcpy(&half, element, sizeof half);
        return jm_scalar_wrap(dtype, half);
    case 4:
        memcpy(&word, element, sizeof word);
        return jm_scalar_wrap(dtype, word);
    default:
        memcpy(&bits, element, sizeof bits);
        return jm_scalar_wrap(dtype, bits);
    }
}

static int bias_of(const jm_dtype_info *format)
{
    return (1 << (format->exponent_bits - 1)) - 1;
}

/* The first encoding above every finite number. */
static uint64_t overflow_code(const jm_dtype_info *format)
{
    uint64_t all_ones = (UINT64_C(1) << (format->exponent_bits + format->mantissa_bits)) - 1;
    return format->has_infinity ? all_ones >> format->mantissa_bits << format->mantissa_bits : all_ones;
}

static double decode(const jm_dtype_info *format, uint64_t bits)
{
    uint64_t sign = UINT64_C(1) << (format->exponent_bits + format->mantissa_bits);
    uint64_t code = bits & (sign - 1), one = UINT64_C(1) << format->mantissa_bits;
    int exponent = (int)(code >> format->mantissa_bits);
    double magnitude;
    if (code >= overflow_code(format))
        magnitude = format->has_infinity && code == overflow_code(format) ? INFINITY : NAN;
    else
        magnitude = ldexp((double)(exponent ? code % one + one : code),
                          (exponent ? exponent : 1) - bias_of(format) - format->mantissa_bits);
    return bits & sign ? -magnitude : magnitude;
}

static double round_to_integer(double value, jm_rounding rounding)
{
    switch (rounding) {
    case JM_ROUND_AWAY:
        return round(value);
    case JM_ROUND_FLOOR:
        return floor(value);
    case JM_ROUND_CEIL:
        return ceil(value);
    case JM_ROUND_TRUNC:
        return trunc(value);
    case JM_ROUND_ODD:
        return trunc(value) == value || fmod(trunc(value), 2) != 0 ? trunc(value)
                                                                   : trunc(value) + copysign(1, value);
    default:
        return nearbyint(value);
    }
}

static uint64_t encode(const jm_dtype_info *format, double value, jm_rounding rounding)
{
    uint64_t sign = (uint64_t)(signbit(value) != 0) << (format->exponent_bits + format->mantissa_bits);
    uint64_t overflow = overflow_code(format);
    if (isnan(value))
        return sign | overflow | UINT64_C(1) << (format->mantissa_bits - 1);
    if (isinf(value))
        return sign | overflow;

    /* Counting in units of the last place makes a carry out of the mantissa raise the exponent. */
    int lowest = 1 - bias_of(format);
    int exponent = value != 0 && ilogb(value) > lowest ? ilogb(value) : lowest;
    double units = fabs(round_to_integer(ldexp(value, format->mantissa_bits - exponent), rounding));
    uint64_t code = ((uint64_t)(exponent - lowest) << format->mantissa_bits) + (uint64_t)units;
    if (code < overflow)
        return sign | code;
    bool stays_finite = rounding == JM_ROUND_TRUNC || rounding == JM_ROUND_ODD ||
                        rounding == (sign ? JM_ROUND_CEIL : JM_ROUND_FLOOR);
    return sign | (overflow - stays_finite);
}

double jm_scalar_to_double(jm_dtype dtype, jm_scalar value)
{
    if (dtype == JM_F64)
        return value.f64;
    if (dtype == JM_F32)
        return value.f32;
    if (jm_is_float(dtype))
        return decode(&jm_dtypes[dtype], value.bits);
    return dtype == JM_U64 ? (double)value.bits : (double)value.i;
}

static jm_scalar saturate(jm_dtype dtype, double whole)
{
    bool is_signed = jm_dtypes[dtype].is_signed;
    int magnitude_bits = 8 * jm_size_of(dtype) - is_signed;
    uint64_t largest = UINT64_MAX >> (64 - magnitude_bits);
    double limit = ldexp(1, magnitude_bits);
    if (isnan(whole))
        return (jm_scalar){0};
    if (whole >= limit)
        return (jm_scalar){.bits = largest};
    if (whole <= (is_signed ? -limit : 0))
        return (jm_scalar){.bits = is_signed ? ~largest : 0};
    return is_signed ? (jm_scalar){.i = (int64_t)whole} : (jm_scalar){.bits = (uint64_t)whole};
}

jm_scalar jm_scalar_from_double(jm_dtype dtype, double value, jm_rounding rounding)
{
    if (dtype == JM_F64)
        return (jm_scalar){.f64 = value};
    if (dtype == JM_BOOL)
        return (jm_scalar){.bits = value != 0};
    if (jm_is_float(dtype))
        return (jm_scalar){.bits = encode(&jm_dtypes[dtype], value, rounding)};
    return saturate(dtype, round_to_integer(value, rounding));
}

/* A double that rounds to any narrower float as the integer does: dropped bits stick to the last kept one. */
static double sticky_double(jm_dtype dtype, jm_scalar value)
{
    bool negative = dtype != JM_U64 && value.i < 0;
    uint64_t magnitude = negative ? 0 - value.bits : value.bits;
    if (magnitude >> 53 && magnitude & 0x7ff)
        magnitude = (magnitude & ~UINT64_C(0x7ff)) | 0x800;
    return negative ? -(double)magnitude : (double)magnitude;
}

static jm_scalar clamp_integer(jm_dtype to, jm_dtype from, jm_scalar value)
{
    bool is_signed = jm_dtypes[to].is_signed;
    uint64_t largest = UINT64_MAX >> (64 - 8 * jm_size_of(to) + is_signed);
    if (from != JM_U64 && value.i < 0)
        return (jm_scalar){.i = jm_max(value.i, is_signed ? (int64_t)~largest : 0)};
    return (jm_scalar){.bits = value.bits < largest ? value.bits : largest};
}

static jm_scalar integer_to_float(jm_dtype to, jm_dtype from, jm_scalar value, jm_rounding rounding)
{
    bool negative = from != JM_U64 && value.i < 0;
    uint64_t magnitude = negative ? 0 - value.bits : value.bits;
    if (to != JM_F64 || magnitude >> 53 == 0)
        return jm_scalar_from_double(to, sticky_double(from, value), rounding);

    /* Only the last kept bit and the dropped ones take part in the rounding. */
    int dropped = 11 - __builtin_clzll(magnitude);
    uint64_t low = magnitude & ((UINT64_C(2) << dropped) - 1);
    double sign = negative ? -1 : 1;
    double rounded = ldexp(round_to_integer(ldexp(sign * (double)low, -dropped), rounding), dropped);
    return (jm_scalar){.f64 = sign * (double)(magnitude - low) + rounded};
}

jm_scalar jm_scalar_convert(jm_dtype to, jm_dtype from, jm_scalar value, jm_rounding rounding)
{
    if (to == from && to != JM_F32)
        return value;
    if (to == JM_BOOL && !jm_is_float(from))
        return jm_scalar_wrap(to, value.bits);
    if (!jm_is_float(from))
        return jm_is_float(to) ? integer_to_float(to, from, value, rounding) : clamp_integer(to, from, value);
    double real = jm_scalar_to_double(from, value);
    return jm_scalar_from_double(to, to == from ? round_to_integer(real, rounding) : real, rounding);
}

jm_scalar jm_scalar_cast(jm_dtype to, jm_dtype from, jm_scalar value)
{
    if (to == from)
        return value;
    if (!jm_is_float(from) && !jm_is_float(to))
        return jm_scalar_wrap(to, value.bits);
    return jm_scalar_convert(to, from, value, jm_is_float(to) ? JM_ROUND_EVEN : JM_ROUND_TRUNC);
}

jm_spelling jm_spell_real(jm_dtype dtype, jm_scalar value)
{
    double real = jm_scalar_to_double(dtype, value);
    jm_spelling spelt;
    for (int digits = 6; digits <= 17; digits++) {
        snprintf(spelt.text, sizeof spelt.text, "%.*g", digits, real);
        if (jm_scalar_from_double(dtype, strtod(spelt.text, NULL), JM_ROUND_EVEN).bits == value.bits)
            break;
    }
    char *comma = strchr(spelt.text, ','); /* the locale's point */
    if (comma)
        *comma = '.';
    if (isfinite(real) && !strpbrk(spelt.text, ".e"))
        memcpy(spelt.text + strlen(spelt.text), ".0", sizeof ".0");
    return spelt;
}
