/* The forms that a value takes across a batch, and the moves between them. */
#include "tile/elements.h"
#include "vm/lanes.h"

/* Linear values stay this small, so that sums of a few cannot overflow. */
#define LINEAR_LIMIT (INT64_C(1) << 48)

void jm_gather(uint8_t *to, const uint8_t *from, const int64_t *offsets, int64_t least, int size, int count)
{
    JM_FOR_ELEMENTS(size, count, JM_AT(to, i) = JM_AT(from, offsets[i] - least))
}

static bool is_small(int64_t value)
{
    return value > -LINEAR_LIMIT && value < LINEAR_LIMIT;
}

bool jm_set_linear(const jm_batch *batch, jm_lanes *value, int64_t first, int64_t pitch, int64_t step)
{
    pitch = batch->rows > 1 ? pitch : 0;
    step = batch->cols > 1 ? step : 0;
    if (!is_small(first) || !is_small(pitch) || !is_small(step))
        return false;
    int64_t down = pitch * (batch->rows - 1), across = step * (batch->cols - 1);
    int64_t least = first + jm_min(down, 0) + jm_min(across, 0),
            most = first + jm_max(down, 0) + jm_max(across, 0);
    const jm_dtype_info *info = &jm_dtypes[value->dtype];
    int64_t end = INT64_C(1) << jm_min(8 * info->bytes - info->is_signed, 62);
    if (least < (info->is_signed ? -end : 0) || most >= (value->dtype == JM_BOOL ? 2 : end))
        return false;
    jm_set_form(value, pitch || step ? JM_LINEAR : JM_UNIFORM, pitch, step);
    value->first.i = first;
    return true;
}

uint8_t *jm_set_varying(const jm_batch *batch, jm_lanes *value)
{
    assert(value->area);
    jm_set_form(value, JM_VARYING, batch->cols, 1);
    value->data = batch->scratch + value->area;
    return batch->scratch + value->area;
}

jm_scalar jm_lane_value(const jm_batch *batch, const jm_lanes *value, int lane)
{
    if (value->spread == JM_UNIFORM)
        return value->first;
    int64_t distance = lane / batch->cols * value->pitch + lane % batch->cols * value->step;
    if (value->spread == JM_LINEAR)
        return (jm_scalar){.i = value->first.i + distance};
    return jm_scalar_load(value->dtype, value->data + distance * jm_size_of(value->dtype));
}

static void count_out(uint8_t *to, int size, int64_t first, int64_t step, int count)
{
    JM_FOR_ELEMENTS(size, count, JM_AT(to, i) = (element)(first + i * step))
}

const uint8_t *jm_dense(const jm_batch *batch, const jm_lanes *value, uint8_t *room)
{
    int size = jm_size_of(value->dtype), rows = batch->rows, cols = batch->cols;
    if (value->spread == JM_LINEAR) {
        for (int r = 0; r < rows; r++)
            count_out(room + (size_t)r * cols * size, size, value->first.i + r * value->pitch, value->step,
                      cols);
        return room;
    }
    if (value->spread == JM_VARYING && (value->step == 1 || cols == 1) && (value->pitch == cols || rows == 1))
        return value->data;
    const void *from = value->spread == JM_UNIFORM ? (const void *)&value->first : value->data;
    batch->tiles->copy_strided((jm_strided){room, cols, 1},
                               (jm_strided){(uint8_t *)from, value->pitch, value->step}, size, rows, cols);
    return room;
}

void jm_copy_value(const jm_batch *batch, jm_lanes *to, const jm_lanes *from)
{
    if (to == from)
        return;
    if (from->spread == JM_VARYING) {
        uint8_t *own = jm_set_varying(batch, to);
        const uint8_t *data = jm_dense(batch, from, own);
        if (data != own)
            memcpy(own, data, (size_t)batch->lanes * jm_size_of(to->dtype));
        if (from->origins)
            to->origins =
                memcpy(jm_area_origins(batch, own), from->origins, batch->lanes * sizeof(jm_origin));
    } else {
        jm_set_form(to, from->spread, from->pitch, from->step);
        to->first = from->first;
    }
    to->origin = from->origin;
}

jm_input jm_as_input(const jm_batch *batch, const jm_lanes *value, int spare)
{
    if (value->spread == JM_UNIFORM)
        return (jm_input){&value->first, true};
    return (jm_input){jm_dense(batch, value, jm_spare(batch, spare)), false};
}

void jm_blend(const jm_batch *batch, jm_lanes *to, const uint8_t *on, const jm_lanes *a, const jm_lanes *b)
{
    jm_input first = jm_as_input(batch, a, 0), second = jm_as_input(batch, b, 1);
    int lanes = batch->lanes;
    jm_origin *origins = NULL;
    if (jm_may_be_undefined(a) || jm_may_be_undefined(b)) {
        origins = jm_area_origins(batch, batch->scratch + to->area);
        for (int i = 0; i < lanes; i++)
            origins[i] = jm_origin_at(on[i] ? a : b, i);
    }
    uint8_t *own = jm_set_varying(batch, to);
    to->origins = origins;
    batch->tiles->select(own, (jm_input[]){{on, false}, first, second}, jm_size_of(to->dtype), lanes);
}
