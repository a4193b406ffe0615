/* The elementary functions on float32. They use only operations that IEEE 754 defines exactly, in one
 * order, so every machine gives the same bits. The float32 polynomials are minimax fits; those in double
 * are Taylor series. tests/c/test_tile_maps.c holds each to its bound in ulps. */
#ifndef JM_TILE_KERNELS_ELEMENTARY_H
#define JM_TILE_KERNELS_ELEMENTARY_H

#include "tile/kernels/vector.h"

#include <math.h>

#define LN2_HIGH 0.693147182f
#define LN2_LOW (-1.90465432e-09f)

/* Adding one of these rounds a smaller number to a whole one, and leaves that in the sum's low bits. */
#define ROUNDER 0x1.8p23f
#define WIDE_ROUNDER 0x1.8p52

/* Coefficients run from the highest power down. */
INLINE vf32 polynomial(vf32 x, const float *terms, int count)
{
    vf32 sum = splat(terms[0]);
    UNROLLED
    for (int i = 1; i < count; i++)
        sum = fused(sum, x, splat(terms[i]));
    return sum;
}

INLINE vf64 wide_polynomial(vf64 x, const double *terms, int count)
{
    vf64 sum = SPLAT(vf64, terms[0]);
    UNROLLED
    for (int i = 1; i < count; i++)
        sum = sum * x + terms[i];
    return sum;
}

/* ---- Exponentials ---- */

/* exp(r) * 2^n, for |r| <= ln(2) / 2 and `shifted` = n + ROUNDER. */
INLINE vf32 scaled_exp(vf32 r, vf32 shifted)
{
    static const float terms[] = {0.00139415381f, 0.00836883578f, 0.0416663922f, 0.166665196f, 0.5f, 1, 1};
    /* 2^n itself may be out of range, so it is applied in halves. ROUNDER's bits are shifted out. */
    vu32 both = (vu32)shifted + 2 * 127, half = both >> 1;
    return polynomial(r, terms, JM_COUNT(terms)) * (vf32)(half << 23) * (vf32)((both - half) << 23);
}

/* Lanes whose result is 0 compute on 0 instead, since some CPUs are very slow to underflow. */
INLINE vf32 vector_exp(vf32 x)
{
    vi32 kept = ~(x < -104);
    x = (vf32)((vi32)smaller(splat(89), x) & kept);
    vf32 shifted = fused(x, splat((float)M_LOG2E), splat(ROUNDER)), n = shifted - ROUNDER;
    vf32 r = fused(n, splat(-LN2_LOW), fused(n, splat(-LN2_HIGH), x));
    return (vf32)((vi32)scaled_exp(r, shifted) & kept);
}

INLINE vf32 vector_exp2(vf32 x)
{
    vi32 kept = ~(x < -151);
    x = (vf32)((vi32)smaller(splat(129), x) & kept);
    vf32 shifted = x + ROUNDER;
    return (vf32)((vi32)scaled_exp((x - (shifted - ROUNDER)) * LN2_HIGH, shifted) & kept);
}

INLINE vf32 vector_tanh(vf32 x)
{
    static const float terms[] = {-0.00571620278f, 0.0206497088f, -0.0537431724f, 0.133314863f,
                                  -0.333332837f};
    vf32 size = smaller(splat(10), magnitude(x)), square = size * size;
    vf32 near = fused(polynomial(square, terms, JM_COUNT(terms)) * square, size, size);
    vf32 far = 1 - 2 / (vector_exp(size + size) + 1);
    return with_sign_of(choose(size < 0.625f, near, far), x);
}

INLINE vf32 vector_erf(vf32 x)
{
    static const float near_terms[] = {7.92036808e-05f, -0.000803076138f, 0.00519073382f, -0.026855126f,
                                       0.112836182f,    -0.376126289f,    0.128379166f};
    /* ln(erfc(1 + t)) */
    static const float far_terms[] = {0.000102155231f, -0.00151954743f, 0.00949594378f, -0.0412829593f,
                                      -0.843168318f,   -2.63896298f,    -1.84960556f};
    vf32 size = smaller(splat(4), magnitude(x));
    vf32 near = fused(polynomial(size * size, near_terms, JM_COUNT(near_terms)), size, size);
    vf32 far = 1 - vector_exp(polynomial(size - 1, far_terms, JM_COUNT(far_terms)));
    return with_sign_of(choose(size < 1, near, far), x);
}

/* ---- Logarithms and powers ---- */

/* Splits a positive finite x into 2^exponent times a number between sqrt(1/2) and sqrt(2). */
INLINE vf32 split_exponent(vf32 x, vf32 *exponent)
{
    vi32 is_subnormal = x < 0x1p-126f;
    vi32 bits = (vi32)magnitude(choose(is_subnormal, x * 0x1p23f, x));
    vi32 power = (bits - 0x3f3504f3) >> 23;
    *exponent = __builtin_convertvector(power - (is_subnormal & 23), vf32);
    return (vf32)((vu32)bits - ((vu32)power << 23));
}

/* Mends a logarithm where x is 0, negative, infinite or NaN. */
INLINE vf32 with_log_limits(vf32 x, vf32 logarithm)
{
    logarithm = choose(x < INFINITY, logarithm, x);
    return choose(x <= 0, choose(x == 0, splat(-INFINITY), splat(NAN)), logarithm);
}

INLINE vf32 vector_ln(vf32 x)
{
    static const float terms[] = {-0.0777587593f, 0.129715815f,  -0.132159621f, 0.141707808f, -0.166107506f,
                                  0.200024664f,   -0.250015467f, 0.333333224f,  -0.499999881f};
    vf32 exponent, f = split_exponent(x, &exponent) - 1;
    vf32 small = fused(polynomial(f, terms, JM_COUNT(terms)) * f, f, exponent * LN2_LOW);
    return with_log_limits(x, fused(exponent, splat(LN2_HIGH), f + small));
}

/* From split_exponent's results, by ln(m) = 2 atanh((m - 1) / (m + 1)). */
INLINE vf64 wide_log2(vf32 fraction, vf32 exponent, int half)
{
    static const double terms[] = {2. / 13, 2. / 11, 2. / 9, 2. / 7, 2. / 5, 2. / 3, 2};
    vf64 m = widen_half(fraction, half), s = (m - 1) / (m + 1);
    return wide_polynomial(s * s, terms, JM_COUNT(terms)) * s * M_LOG2E + widen_half(exponent, half);
}

/* Beyond float32's range it gives some other number beyond that range. */
INLINE vf64 wide_exp2(vf64 x)
{
    static const double terms[] = {1. / 362880, 1. / 40320, 1. / 5040, 1. / 720, 1. / 120,
                                   1. / 24,     1. / 6,     1. / 2,    1,        1};
    x = BLEND(vf64, x > 200, SPLAT(vf64, 200.), BLEND(vf64, x < -200, SPLAT(vf64, -200.), x));
    vf64 shifted = x + WIDE_ROUNDER, r = (x - (shifted - WIDE_ROUNDER)) * M_LN2;
    return wide_polynomial(r, terms, JM_COUNT(terms)) * (vf64)(((vu64)shifted + 1023) << 52);
}

INLINE vf32 vector_log2(vf32 x)
{
    vf32 exponent, fraction = split_exponent(x, &exponent);
    return with_log_limits(x,
                           narrow_halves(wide_log2(fraction, exponent, 0), wide_log2(fraction, exponent, 1)));
}

/* With the special cases of C's pow. */
INLINE vf32 vector_pow(vf32 x, vf32 y)
{
    vf32 size = magnitude(x), exponent, fraction = split_exponent(size, &exponent);
    exponent = with_log_limits(size, exponent);
    vf32 power = narrow_halves(wide_exp2(wide_log2(fraction, exponent, 0) * widen_half(y, 0)),
                               wide_exp2(wide_log2(fraction, exponent, 1) * widen_half(y, 1)));
    vi32 is_whole = round_to_whole(y, JM_ROUND_EVEN) == y;
    vi32 is_odd = is_whole & (round_to_whole(y * 0.5f, JM_ROUND_EVEN) != y * 0.5f);
    power = with_sign_of(power, (vf32)((vi32)x & is_odd));
    power = choose((x < 0) & (size < INFINITY) & ~is_whole, splat(NAN), power);
    return choose((y == 0) | (x == 1) | ((size == 1) & (magnitude(y) == INFINITY)), splat(1), power);
}

/* ---- Sine and cosine ---- */

/* An angle as a number of quarter turns, of which only the low two bits count, and the radians left over. */
typedef struct reduced_angle {
    vu64 quarters;
    vf64 rest;
} reduced_angle;

/* For 0 <= x < 2^20, where the product with the first 33 bits of pi / 2 is exact. */
INLINE reduced_angle reduce_small(vf64 x)
{
    vf64 shifted = x * M_2_PI + WIDE_ROUNDER, n = shifted - WIDE_ROUNDER;
    return (reduced_angle){(vu64)shifted, x - n * 0x1.921fb544p+0 - n * 0x1.0b4611a626331p-34};
}

/* For any float32. Its products with 28-bit pieces of 2 / pi are exact, so whole turns can be dropped. */
static inline reduced_angle reduce_large(vf64 x)
{
    static const double pieces[] = {0xa2f9836p-28,  0xe4e4415p-56,  0x29fc275p-84, 0x7d1f534p-112,
                                    0xddc0db6p-140, 0x295993cp-168, 0x439041fp-196};
    reduced_angle angle = {{0}, {0}};
    for (int i = 0; i < JM_COUNT(pieces); i++) {
        vf64 term = x * pieces[i];
        term = BLEND(vf64, term >= 0x1p54, (vf64){0}, term - (term + 0x1p54 - 0x1p54));
        vf64 whole = term + WIDE_ROUNDER, sum = angle.rest + (term - (whole - WIDE_ROUNDER));
        vf64 carry = sum + WIDE_ROUNDER;
        angle.quarters += (vu64)whole + (vu64)carry;
        angle.rest = sum - (carry - WIDE_ROUNDER);
    }
    angle.rest = angle.rest * M_PI_2 + x * 0; /* which is NaN for an infinite x */
    return angle;
}

/* sin(x + quarters * pi / 2), for x >= 0. */
INLINE vf64 wide_sine(vf64 x, uint64_t quarters)
{
    static const double sine[] = {-1. / 39916800, 1. / 362880, -1. / 5040, 1. / 120, -1. / 6, 1};
    static const double cosine[] = {-1. / 3628800, 1. / 40320, -1. / 720, 1. / 24, -1. / 2, 1};
    reduced_angle angle = reduce_small(x);
    vi64 is_large = (vi64)(x >= 0x1p20);
    if (any_lane((vi32)is_large)) {
        reduced_angle large = reduce_large(x);
        angle.quarters = BLEND(vu64, is_large, large.quarters, angle.quarters);
        angle.rest = BLEND(vf64, is_large, large.rest, angle.rest);
    }
    vu64 quadrant = angle.quarters + quarters;
    vf64 square = angle.rest * angle.rest;
    vf64 value = BLEND(vf64, -(quadrant & 1), wide_polynomial(square, cosine, JM_COUNT(cosine)),
                       wide_polynomial(square, sine, JM_COUNT(sine)) * angle.rest);
    return (vf64)((vu64)value ^ (quadrant >> 1 << 63));
}

static inline vf32 shifted_sine(vf32 x, uint64_t quarters)
{
    return narrow_halves(wide_sine(widen_half(x, 0), quarters), wide_sine(widen_half(x, 1), quarters));
}

INLINE vf32 vector_sin(vf32 x)
{
    return (vf32)((vi32)shifted_sine(magnitude(x), 0) ^ ((vi32)x & INT32_MIN));
}

INLINE vf32 vector_cos(vf32 x)
{
    return shifted_sine(magnitude(x), 1);
}

#endif
