#include "npu/execute/narrow.h"

#include <math.h>

void jm_unpack_float4(float *values, const uint8_t *pairs, int64_t pair_count)
{
    static const float e2m1[] = {0, 0.5F, 1, 1.5F, 2, 3, 4, 6, -0.0F, -0.5F, -1, -1.5F, -2, -3, -4, -6};
    for (int64_t i = 0; i < pair_count; i++) {
        values[2 * i] = e2m1[pairs[i] & 15];
        values[2 * i + 1] = e2m1[pairs[i] >> 4];
    }
}

void jm_turn_float4(uint8_t *dst, const uint8_t *src, int64_t rows, int64_t pairs)
{
    int64_t pitch = jm_ceil_div(rows, 2);
    for (int64_t row = 0; row < rows; row++) {
        int shift = (int)(row % 2) * 4;
        for (const uint8_t *from = src + row / 2, *end = dst + pairs; dst < end; from += 2 * pitch)
            *dst++ = (uint8_t)((from[0] >> shift & 15) | (from[pitch] >> shift & 15) << 4);
    }
}

void jm_round_to_hf32(float *values, int64_t count, jm_hf32 mode)
{
    enum { DROPPED = 13, BELOW_HALF = (1 << (DROPPED - 1)) - 1 };
    for (int64_t i = 0; mode != JM_NO_HF32 && i < count; i++) {
        uint32_t bits;
        memcpy(&bits, &values[i], sizeof bits);
        bits += BELOW_HALF + (mode == JM_HF32_TO_EVEN ? bits >> DROPPED & 1 : 0);
        bits = bits >> DROPPED << DROPPED;
        if (!isnan(values[i]))
            memcpy(&values[i], &bits, sizeof bits);
    }
}

static float from_e8m0(uint8_t exponent)
{
    uint32_t bits = (uint32_t)exponent << 23;
    float power;
    memcpy(&power, &bits, sizeof power);
    return exponent == 0 ? 0x1p-127F : exponent == UINT8_MAX ? NAN : power;
}

void jm_apply_scales(float *values, int64_t count, const uint8_t *scales)
{
    for (int64_t first = 0; first < count; first += JM_SCALE_GROUP) {
        float scale = from_e8m0(*scales++);
        for (int64_t i = first, end = jm_min(count, first + JM_SCALE_GROUP); i < end; i++)
            values[i] *= scale;
    }
}
