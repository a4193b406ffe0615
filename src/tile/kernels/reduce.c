/* Reductions of float32s, in an order that does not depend on the width of a vector. */
#include "tile/kernels/formats.h"
#include "tile/kernels/kernels.h"

#include <math.h>

enum { PARTIALS = 32, VECTORS = PARTIALS / LANES };

INLINE vf32 combine(jm_fn fn, vf32 a, vf32 b)
{
    return fn == JM_FN_ADD ? a + b : fn == JM_FN_MAX ? maximum(a, b) : minimum(a, b);
}

INLINE void absorb(jm_fn fn, vf32 *partials, const uint8_t *src)
{
    UNROLLED
    for (int i = 0; i < VECTORS; i++)
        partials[i] = combine(fn, partials[i], load_f32(src + i * JM_VECTOR_BYTES));
}

INLINE float reduce_with(jm_fn fn, float identity, const uint8_t *src, int64_t count)
{
    vf32 partials[VECTORS];
    UNROLLED
    for (int i = 0; i < VECTORS; i++)
        partials[i] = splat(identity);
    for (; count >= PARTIALS; count -= PARTIALS, src += PARTIALS * 4)
        absorb(fn, partials, src);
    if (count > 0) {
        vf32 padded[VECTORS];
        for (int i = 0; i < VECTORS; i++)
            padded[i] = splat(identity);
        memcpy(padded, src, (size_t)count * 4);
        absorb(fn, partials, (const uint8_t *)padded);
    }
    UNROLLED
    for (int half = VECTORS / 2; half > 0; half /= 2) {
        UNROLLED
        for (int i = 0; i < half; i++)
            partials[i] = combine(fn, partials[i], partials[i + half]);
    }
    vf32 folded = partials[0];
    UNROLLED
    for (int half = LANES / 2; half > 0; half /= 2) {
        vf32 swapped = folded;
        UNROLLED
        for (int i = 0; i < LANES; i++)
            swapped[i] = folded[i ^ half];
        folded = combine(fn, folded, swapped);
    }
    return folded[0];
}

float jm_reduce(jm_fn fn, const void *src, int64_t count)
{
    if (fn == JM_FN_ADD)
        return reduce_with(JM_FN_ADD, -0.f, src, count);
    return fn == JM_FN_MAX ? reduce_with(JM_FN_MAX, -INFINITY, src, count)
                           : reduce_with(JM_FN_MIN, INFINITY, src, count);
}

/* ---- The orders of the 950's threads and registers ---- */

INLINE void combine_one(jm_fn fn, uint8_t *dst, const uint8_t *a, const uint8_t *b)
{
    AT(float, dst) = combine(fn, splat(AT(float, a)), splat(AT(float, b)))[0];
}

INLINE void fold_with(jm_fn fn, uint8_t *total, const uint8_t *src, int64_t count, uint8_t *room)
{
    for (; count > 1; count -= count / 2, src = room) {
        int64_t half = count / 2 * 4, kept = count * 4 - half, i = 0;
        for (; i + JM_VECTOR_BYTES <= half; i += JM_VECTOR_BYTES)
            store_f32(room + i, combine(fn, load_f32(src + i), load_f32(src + kept + i)));
        for (; i < half; i += 4)
            combine_one(fn, room + i, src + i, src + kept + i);
        if (kept > half)
            AT(float, room + half) = AT(float, src + half);
    }
    combine_one(fn, total, total, src);
}

void jm_fold_halves(jm_fn fn, void *total, const void *src, int64_t count, void *room)
{
    if (fn == JM_FN_ADD)
        fold_with(JM_FN_ADD, total, src, count, room);
    else if (fn == JM_FN_MAX)
        fold_with(JM_FN_MAX, total, src, count, room);
    else
        fold_with(JM_FN_MIN, total, src, count, room);
}

/* fn of each two neighbours, in a and then in b. */
INLINE vf32 combine_neighbours(jm_fn fn, vf32 a, vf32 b)
{
#ifdef X86
    /* These shuffles work within each 16 bytes, which leaves pairs of results to be put in order. */
    vu64 mixed = (vu64)combine(fn, X86(shuffle_ps)(a, b, 0x88), X86(shuffle_ps)(a, b, 0xdd));
#if JM_VECTOR_BYTES == 64
    return (vf32)_mm512_permutexvar_epi64((__m512i)(vu64){0, 2, 4, 6, 1, 3, 5, 7}, (__m512i)mixed);
#else
    return (vf32)_mm256_permute4x64_epi64((__m256i)mixed, 0xd8);
#endif
#else
    return combine(fn, (vf32){a[0], a[2], b[0], b[2]}, (vf32){a[1], a[3], b[1], b[3]});
#endif
}

INLINE void combine_pairs_with(jm_fn fn, uint8_t *dst, const uint8_t *src, int64_t count)
{
    for (; count >= LANES; count -= LANES, dst += JM_VECTOR_BYTES, src += 2 * JM_VECTOR_BYTES)
        store_f32(dst, combine_neighbours(fn, load_f32(src), load_f32(src + JM_VECTOR_BYTES)));
    for (; count > 0; count--, dst += 4, src += 8)
        combine_one(fn, dst, src, src + 4);
}

void jm_combine_pairs(jm_fn fn, void *dst, const void *src, int64_t count)
{
    if (fn == JM_FN_ADD)
        combine_pairs_with(JM_FN_ADD, dst, src, count);
    else if (fn == JM_FN_MAX)
        combine_pairs_with(JM_FN_MAX, dst, src, count);
    else
        combine_pairs_with(JM_FN_MIN, dst, src, count);
}
