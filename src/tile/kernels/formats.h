/* Moving one vector's worth of narrow elements to and from 32-bit lanes. */
#ifndef JM_TILE_KERNELS_FORMATS_H
#define JM_TILE_KERNELS_FORMATS_H

#include "tile/kernels/vector.h"

typedef VECTOR_OF(uint8_t, LANES) lanes8;
typedef VECTOR_OF(uint16_t, LANES) lanes16;

/* Elements of 1, 2 or 4 bytes, extended with zeros. */
INLINE vi32 load_lanes(const void *src, int size)
{
    if (size == 4)
        return AT(vi32, src);
#if JM_VECTOR_BYTES == 64
    return (vi32)(size == 2 ? _mm512_cvtepu16_epi32(AT(__m256i, src))
                            : _mm512_cvtepu8_epi32(AT(__m128i, src)));
#elif JM_VECTOR_BYTES == 32
    return (vi32)(size == 2 ? _mm256_cvtepu16_epi32(AT(__m128i, src))
                            : _mm256_cvtepu8_epi32(_mm_loadu_si64(src)));
#else
    lanes16 halves = size == 2 ? AT(lanes16, src) : __builtin_convertvector(AT(lanes8, src), lanes16);
    return __builtin_convertvector(halves, vi32);
#endif
}

/* The low 1, 2 or 4 bytes of each lane. */
INLINE void store_lanes(void *dst, vi32 x, int size)
{
#if JM_VECTOR_BYTES == 32
    __m256i low = (__m256i)(x & (size == 2 ? 0xffff : 0xff));
    __m128i halves = _mm_packus_epi32(_mm256_castsi256_si128(low), _mm256_extracti128_si256(low, 1));
#else
    lanes16 halves = __builtin_convertvector(x, lanes16);
#endif
    if (size == 4)
        AT(vi32, dst) = x;
    else if (size == 2)
        AT(lanes16, dst) = (lanes16)halves;
    else
#if JM_VECTOR_BYTES == 32
        AT(int64_t, dst) = _mm_packus_epi16(halves, halves)[0];
#else
        AT(lanes8, dst) = __builtin_convertvector(halves, lanes8);
#endif
}

/* A float format narrower than float32. */
typedef struct small_float {
    int bytes, mantissa_bits, bias;
    int32_t overflow; /* the first code above every finite number */
    bool has_infinity;
} small_float;

INLINE small_float small_float_of(jm_dtype dtype)
{
    const jm_dtype_info *info = &jm_dtypes[dtype];
    int32_t all_ones = (1 << (8 * info->bytes - 1)) - 1;
    int32_t overflow = info->has_infinity ? all_ones >> info->mantissa_bits << info->mantissa_bits : all_ones;
    return (small_float){info->bytes, info->mantissa_bits, (1 << (info->exponent_bits - 1)) - 1, overflow,
                         info->has_infinity};
}

/* Not for bfloat16, whose subnormals are float32's too. */
INLINE vf32 decode(vi32 bits, small_float format)
{
    int sign_at = 8 * format.bytes - 1;
    vi32 code = bits & ((1 << sign_at) - 1);
    vf32 least = (vf32)SPLAT(vi32, (128 - format.bias - format.mantissa_bits) << 23);
    vf32 size = (vf32)((code << (23 - format.mantissa_bits)) + ((127 - format.bias) << 23));
    size = choose(code < 1 << format.mantissa_bits, __builtin_convertvector(code, vf32) * least, size);
    size = choose(code >= format.overflow, splat(__builtin_nanf("")), size);
    size = choose(code == (format.has_infinity ? format.overflow : -1), splat(__builtin_inff()), size);
    return with_sign_of(size, (vf32)((vu32)bits << (31 - sign_at)));
}

INLINE vi32 encode(vf32 x, small_float format, jm_rounding rounding)
{
    vi32 size = (vi32)magnitude(x), negative = (vi32)x < 0, zero = {0};
    vi32 exponent = (size >> 23) - (size >> 23 == 0);
    vi32 significand = size - ((exponent - 1) << 23);

    /* Below the least normal exponent more bits are dropped. A carry out of the kept ones raises it. */
    vi32 above_least = exponent - (128 - format.bias), is_subnormal = above_least < 0;
    vi32 dropped = 23 - format.mantissa_bits - (above_least & is_subnormal);
    dropped = BLEND(vi32, dropped > 26, zero + 26, dropped);
    vi32 rest = ((zero + 1) << dropped) - 1;
    vi32 outward = rounding == JM_ROUND_FLOOR ? negative : rounding == JM_ROUND_CEIL ? ~negative : zero;
    vi32 increment = rest & outward;
    if (rounding == JM_ROUND_EVEN || rounding == JM_ROUND_AWAY) {
        increment = (rest >> 1) + (rounding == JM_ROUND_EVEN ? significand >> dropped & 1 : zero + 1);
        outward = ~zero;
    }
    vi32 code =
        ((above_least & ~is_subnormal) << format.mantissa_bits) + ((significand + increment) >> dropped);
    if (rounding == JM_ROUND_ODD)
        code |= ((significand & rest) != 0) & 1;

    vi32 stays_finite = ~outward & (size < 0x7f800000);
    code = BLEND(vi32, code >= format.overflow, format.overflow + stays_finite, code);
    code |= is_nan(x) & 1 << (format.mantissa_bits - 1);
    return code | (negative & 1 << (8 * format.bytes - 1));
}

/* As that with JM_ROUND_EVEN, in half the steps. Not for bfloat16. */
INLINE vi32 encode_nearest(vf32 x, small_float format)
{
    int dropped = 23 - format.mantissa_bits, least_normal = (128 - format.bias) << 23;
    vi32 size = (vi32)magnitude(x);
    vu32 rebiased = (vu32)size - (uint32_t)(least_normal - (1 << 23));
    vi32 code = (vi32)((rebiased + ((1u << (dropped - 1)) - 1) + (rebiased >> dropped & 1)) >> dropped);
    /* A sum whose last place is the least subnormal number does the rounding down there. */
    vi32 rounder = SPLAT(vi32, least_normal + (dropped << 23));
    vi32 subnormal = (vi32)((vf32)size + (vf32)rounder) - rounder;
    code = (vi32)choose(size < least_normal, (vf32)subnormal, (vf32)code);
    code = (vi32)choose(code > format.overflow, (vf32)SPLAT(vi32, format.overflow), (vf32)code);
    code |= is_nan(x) & 1 << (format.mantissa_bits - 1);
    return code | (((vi32)x < 0) & 1 << (8 * format.bytes - 1));
}

INLINE vf32 load_f32(const void *src)
{
    return AT(vf32, src);
}

INLINE void store_f32(void *dst, vf32 x)
{
    AT(vf32, dst) = x;
}

INLINE vf32 load_bf16(const void *src)
{
    return (vf32)((vu32)load_lanes(src, 2) << 16);
}

INLINE void store_bf16(void *dst, vf32 x)
{
    vu32 bits = (vu32)x, rounded = bits + 0x7fff + (bits >> 16 & 1);
    store_lanes(dst, (vi32)choose(is_nan(x), (vf32)(bits | 0x400000), (vf32)rounded) >> 16, 2);
}

INLINE vf32 load_f16(const void *src)
{
#if JM_VECTOR_BYTES == 64
    return _mm512_cvtph_ps(AT(__m256i, src));
#elif JM_VECTOR_BYTES == 32
    return _mm256_cvtph_ps(AT(__m128i, src));
#elif defined(NEON)
    return vcvt_f32_f16(AT(float16x4_t, src));
#else
    return decode(load_lanes(src, 2), small_float_of(JM_F16));
#endif
}

INLINE void store_f16(void *dst, vf32 x)
{
#ifdef X86
    AT(lanes16, dst) = (lanes16)X86(cvtps_ph)(x, _MM_FROUND_TO_NEAREST_INT);
#elif defined(NEON)
    AT(float16x4_t, dst) = vcvt_f16_f32(x);
#else
    store_lanes(dst, encode_nearest(x, small_float_of(JM_F16)), 2);
#endif
}

#endif
