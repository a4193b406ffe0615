/* Addresses, which are sums of a few values times constants. */
#include "tile/elements.h"
#include "vm/lanes.h"

static void add_lanes(const jm_batch *batch, uint64_t *restrict sum, const jm_lanes *value, uint64_t factor)
{
    const uint8_t *lanes = jm_dense(batch, value, jm_spare(batch, 0));
    if (value->dtype == JM_I32 && factor == 1) {
        JM_FOR_ELEMENTS(4, batch->lanes, sum[i] += (uint64_t)(int32_t)JM_AT(lanes, i))
    } else if (value->dtype == JM_I32) {
        JM_FOR_ELEMENTS(4, batch->lanes, sum[i] += (uint64_t)(int32_t)JM_AT(lanes, i) * factor)
    } else {
        JM_FOR_ELEMENTS(8, batch->lanes, sum[i] += JM_AT(lanes, i) * factor)
    }
}

void jm_run_sum(jm_batch *batch, const jm_step *step)
{
    jm_lanes *result = &batch->values[step->result];
    uint64_t first = 0, pitch = 0, stride = 0;
    bool is_varying = false;
    for (const jm_addend *term = step->addends; term < step->addends + step->count; term++) {
        const jm_lanes *value = &batch->values[term->value];
        if (jm_may_be_undefined(value))
            jm_decide_by(batch, value, step->loc);
        is_varying |= value->spread == JM_VARYING;
        if (value->spread != JM_VARYING) {
            first += value->first.bits * term->factor;
            pitch += (uint64_t)value->pitch * term->factor;
            stride += (uint64_t)value->step * term->factor;
        }
    }
    if (!is_varying && !pitch && !stride) {
        jm_set_uniform(result, (jm_scalar){.bits = first}, 0);
        return;
    }
    if (!is_varying && jm_set_linear(batch, result, (int64_t)first, (int64_t)pitch, (int64_t)stride))
        return;

    uint64_t *sum = (uint64_t *)jm_set_varying(batch, result), *next = sum;
    for (int r = 0, cols = batch->cols; r < batch->rows; r++, first += pitch)
        for (uint64_t c = 0, offset = first; c < (uint64_t)cols; c++, offset += stride)
            *next++ = offset;
    for (const jm_addend *term = step->addends; term < step->addends + step->count; term++)
        if (batch->values[term->value].spread == JM_VARYING)
            add_lanes(batch, sum, &batch->values[term->value], term->factor);
}
