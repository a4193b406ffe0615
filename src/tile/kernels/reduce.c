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
