/* One machine vector, in the compilers' generic notation. Intrinsics appear only where
 * that notation has no word for an operation or compiles it badly. */
#ifndef JM_TILE_KERNELS_VECTOR_H
#define JM_TILE_KERNELS_VECTOR_H

#include "base/dtype.h"

#if JM_VECTOR_BYTES == 64
#include <immintrin.h>
#define X86(name) _mm512_##name
#elif JM_VECTOR_BYTES == 32
#include <immintrin.h>
#define X86(name) _mm256_##name
#elif defined(__aarch64__)
#include <arm_neon.h>
#define NEON
#endif

enum { LANES = JM_VECTOR_BYTES / 4 };

#define INLINE static inline __attribute__((always_inline))
#define UNROLLED _Pragma("GCC unroll 32")
#define VECTOR_OF(type, lanes) type __attribute__((vector_size((lanes) * sizeof(type))))
#define VECTOR(type) type __attribute__((vector_size(JM_VECTOR_BYTES)))

typedef VECTOR(float) vf32;
typedef VECTOR(double) vf64;
typedef VECTOR(int8_t) vi8;
typedef VECTOR(uint8_t) vu8;
typedef VECTOR(int16_t) vi16;
typedef VECTOR(uint16_t) vu16;
typedef VECTOR(int32_t) vi32;
typedef VECTOR(uint32_t) vu32;
typedef VECTOR(int64_t) vi64;
typedef VECTOR(uint64_t) vu64;

/* The object of that type at any address, whatever was stored there. */
#define AT(type, address) (((struct __attribute__((packed, may_alias)) { type value; } *)(address))->value)

/* Subtracting zero, unlike adding it, keeps the sign of a zero. */
#define SPLAT(type, value) ((value) - (type){0})

/* `a` in the lanes where a comparison held, else `b`. */
#define BLEND(type, mask, a, b) ((type)(((vu64)(mask) & (vu64)(a)) | (~(vu64)(mask) & (vu64)(b))))

INLINE vf32 splat(float value)
{
    return SPLAT(vf32, value);
}

INLINE vu8 splat_element(const void *element, int size)
{
    switch (size) {
    case 1:
        return SPLAT(vu8, AT(uint8_t, element));
    case 2:
        return (vu8)SPLAT(vu16, AT(uint16_t, element));
    case 4:
        return (vu8)SPLAT(vu32, AT(uint32_t, element));
    default:
        return (vu8)SPLAT(vu64, AT(uint64_t, element));
    }
}

INLINE vf32 choose(vi32 mask, vf32 a, vf32 b)
{
#if JM_VECTOR_BYTES == 32
    return _mm256_blendv_ps(b, a, (vf32)mask);
#else
    return BLEND(vf32, mask, a, b);
#endif
}

INLINE bool any_lane(vi32 mask)
{
    int64_t any = 0;
    for (int i = 0; i < LANES / 2; i++)
        any |= ((vi64)mask)[i];
    return any != 0;
}

INLINE vf32 magnitude(vf32 x)
{
    return (vf32)((vi32)x & INT32_MAX);
}

/* For a `size` with no sign of its own. */
INLINE vf32 with_sign_of(vf32 size, vf32 x)
{
    return (vf32)((vi32)size | ((vi32)x & INT32_MIN));
}

INLINE vi32 is_nan(vf32 x)
{
    return x != x; /* NOLINT(misc-redundant-expression) */
}

/* These two give `b` when either is NaN. */
INLINE vf32 larger(vf32 a, vf32 b)
{
#ifdef X86
    return X86(max_ps)(a, b);
#else
    return choose(a > b, a, b);
#endif
}

INLINE vf32 smaller(vf32 a, vf32 b)
{
#ifdef X86
    return X86(min_ps)(a, b);
#else
    return choose(a < b, a, b);
#endif
}

/* These two give NaN when either is: a lane of ones is one. */
INLINE vf32 maximum(vf32 a, vf32 b)
{
    return (vf32)((vi32)larger(a, b) | is_nan(a));
}

INLINE vf32 minimum(vf32 a, vf32 b)
{
    return (vf32)((vi32)smaller(a, b) | is_nan(a));
}

/* a * b + c, rounded once. */
INLINE vf32 fused(vf32 a, vf32 b, vf32 c)
{
#ifdef X86
    return X86(fmadd_ps)(a, b, c);
#elif defined(NEON)
    return vfmaq_f32(c, a, b);
#else
    return (vf32){__builtin_fmaf(a[0], b[0], c[0]), __builtin_fmaf(a[1], b[1], c[1]),
                  __builtin_fmaf(a[2], b[2], c[2]), __builtin_fmaf(a[3], b[3], c[3])};
#endif
}

INLINE vf32 square_root(vf32 x)
{
#ifdef X86
    return X86(sqrt_ps)(x);
#elif defined(NEON)
    return vsqrtq_f32(x);
#else
    return (vf32){__builtin_sqrtf(x[0]), __builtin_sqrtf(x[1]), __builtin_sqrtf(x[2]), __builtin_sqrtf(x[3])};
#endif
}

INLINE vf32 round_to_whole(vf32 x, jm_rounding rounding)
{
    /* From 2^23 on every float is whole, so adding that much rounds to even. */
    vf32 size = magnitude(x), one = splat(1), zero = {0};
    vf32 whole = choose(size < 0x1p23f, size + 0x1p23f - 0x1p23f, size);
    if (rounding == JM_ROUND_EVEN)
        return with_sign_of(whole, x);
    whole -= choose(whole > size, one, zero);
    vi32 goes_up = whole < size;
    if (rounding == JM_ROUND_AWAY)
        goes_up = size - whole >= 0.5f;
    else if (rounding == JM_ROUND_ODD)
        goes_up &= ((vi32)(whole + 0x1p23f) & 1) == 0;
    else if (rounding == JM_ROUND_TRUNC)
        goes_up = (vi32){0};
    else
        goes_up &= rounding == JM_ROUND_FLOOR ? x < 0 : x > 0;
    return with_sign_of(whole + choose(goes_up, one, zero), x);
}

/* The low (0) or high (1) half of the lanes, as doubles. */
INLINE vf64 widen_half(vf32 x, int half)
{
#if JM_VECTOR_BYTES == 64
    return _mm512_cvtps_pd(half ? _mm512_extractf32x8_ps(x, 1) : _mm512_castps512_ps256(x));
#elif JM_VECTOR_BYTES == 32
    return _mm256_cvtps_pd(half ? _mm256_extractf128_ps(x, 1) : _mm256_castps256_ps128(x));
#else
    return (vf64){x[2 * half], x[2 * half + 1]};
#endif
}

INLINE vf32 narrow_halves(vf64 low, vf64 high)
{
#if JM_VECTOR_BYTES == 64
    return _mm512_insertf32x8(_mm512_castps256_ps512(_mm512_cvtpd_ps(low)), _mm512_cvtpd_ps(high), 1);
#elif JM_VECTOR_BYTES == 32
    return _mm256_set_m128(_mm256_cvtpd_ps(high), _mm256_cvtpd_ps(low));
#else
    return (vf32){(float)low[0], (float)low[1], (float)high[0], (float)high[1]};
#endif
}

#endif
