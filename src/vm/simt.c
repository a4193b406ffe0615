/* What threads and iterations do beyond loads and stores. Operands are numbered as in the op table. */
#include "npu/execute/execute.h"
#include "vm/lanes.h"

static const jm_lanes *operand(const jm_batch *batch, const jm_step *step, int index)
{
    return &batch->values[step->operands[index].value];
}

static jm_fn function_of(const jm_batch *batch, const jm_step *step)
{
    static const jm_fn fns[] = {[JM_REPLACE] = JM_FN_COPY,
                                [JM_COMBINE_ADD] = JM_FN_ADD,
                                [JM_COMBINE_MAX] = JM_FN_MAX,
                                [JM_COMBINE_MIN] = JM_FN_MIN};
    return fns[operand(batch, step, 2)->first.i];
}

static jm_map_kernel *combination(const jm_batch *batch, const jm_step *step)
{
    return batch->tiles->find_map(function_of(batch, step), operand(batch, step, 1)->dtype);
}

static void combine(jm_map_kernel *kernel, uint8_t *into, const uint8_t *values, int count)
{
    kernel(into, (jm_input[]){{into, false}, {values, false}}, count);
}

/* Folds in halves, in `room`, and returns where the result is. */
static const uint8_t *fold(jm_map_kernel *kernel, const uint8_t *values, int count, int size, uint8_t *room)
{
    for (; count > 1; count -= count / 2, values = room) {
        int half = count / 2, kept = count - half;
        if (values != room)
            memcpy(room + (size_t)half * size, values + (size_t)half * size, (size_t)(kept - half) * size);
        kernel(room, (jm_input[]){{values, false}, {values + (size_t)kept * size, false}}, half);
    }
    return values;
}

/* ---- Atomics ---- */

typedef struct accumulation {
    jm_walk walk;
    jm_map_kernel *kernel;
    const uint8_t *values;
    uint8_t *previous; /* NULL when no one asks */
    int size;
    jm_fn fn;
} accumulation;

static void accumulate_singly(const accumulation *job, uint8_t *element, int64_t step, int lane, int count)
{
    bool is_shared = job->walk.place->buffer->space == JM_GM && (uintptr_t)element % (unsigned)job->size == 0;
    for (size_t at = (size_t)lane * job->size; count-- > 0; at += job->size, element += step * job->size) {
        uint64_t before = 0;
        if (is_shared) {
            before = jm_combine_unit(job->kernel, element, job->values + at, job->size, job->size);
        } else {
            memcpy(&before, element, (size_t)job->size);
            combine(job->kernel, element, job->values + at, 1);
        }
        if (job->previous)
            memcpy(job->previous + at, &before, (size_t)job->size);
    }
}

static void accumulate_into_one(const accumulation *job, uint8_t *total, const uint8_t *values, int count)
{
    const jm_batch *batch = job->walk.batch;
    if (job->walk.place->dtype == JM_F32 && job->fn != JM_FN_COPY)
        batch->tiles->fold(job->fn, total, values, count, jm_spare(batch, 1));
    else
        combine(job->kernel, total, fold(job->kernel, values, count, job->size, jm_spare(batch, 1)), 1);
}

static void accumulate_span(const accumulation *job)
{
    const jm_span *span = &job->walk.span;
    jm_strided memory = span->memory;
    bool is_plain = !job->previous && job->walk.place->buffer->space != JM_GM;
    bool is_one_row = memory.pitch == memory.step * span->cols;
    int rows = is_one_row ? 1 : span->rows, cols = is_one_row ? span->rows * span->cols : span->cols;
    for (int r = 0, lane = span->lane; r < rows; r++, lane += cols) {
        uint8_t *first = memory.data + r * memory.pitch * job->size;
        const uint8_t *values = job->values + (size_t)lane * job->size;
        if (is_plain && memory.step == 0)
            accumulate_into_one(job, first, values, cols);
        else if (is_plain && memory.step == 1)
            combine(job->kernel, first, values, cols);
        else
            accumulate_singly(job, first, memory.step, lane, cols);
    }
}

/* An element is undefined if it was, or if any lane that shares it brings an undefined value. */
static void accumulate_origins(const jm_walk *walk, const jm_lanes *value)
{
    const jm_span *span = &walk->span;
    jm_origin *all = jm_area_origins(walk->batch, jm_spare(walk->batch, 0)), *origins = all + span->lane;
    bool was_undefined = jm_read_span_origins(walk, origins);
    if (!was_undefined && !jm_may_be_undefined(value))
        return;
    for (int i = 0; i < span->rows * span->cols; i++) {
        jm_origin origin = was_undefined && origins[i] ? origins[i] : jm_origin_at(value, span->lane + i);
        if (!origin && !span->memory.step && i % span->cols)
            origin = origins[i - 1];
        if (!origin && !span->memory.pitch && i >= span->cols)
            origin = origins[i - span->cols];
        origins[i] = origin;
    }
    jm_write_span_origins(walk, &(jm_lanes){.origins = all});
}

static void accumulate(jm_batch *batch, const jm_step *step, jm_lanes *result)
{
    const jm_lanes *value = operand(batch, step, 1);
    const jm_place *place = &step->operands[0].place;
    accumulation job = {
        {batch, place, place->buffer->space == JM_GM ? JM_ATOMIC : JM_MODIFIES, .loc = step->loc},
        combination(batch, step),
        jm_dense(batch, value, jm_spare(batch, 0)),
        .size = jm_size_of(value->dtype),
        .fn = function_of(batch, step)};
    if (step->op == JM_OP_FETCH_ACCUMULATE)
        job.previous = memset(jm_set_varying(batch, result), 0, (size_t)batch->lanes * job.size);
    while (jm_next_span(&job.walk)) {
        if (job.walk.span.memory.data)
            accumulate_span(&job);
        accumulate_origins(&job.walk, value);
    }
    if (job.previous)
        jm_store_lanes(batch, &step->operands[3].place, result, step->loc);
}

/* ---- Warps ---- */

static int warp_end(const jm_batch *batch, int first)
{
    return (int)jm_min(first + JM_WARP, batch->lanes);
}

static jm_origin *origins_for(const jm_batch *batch, jm_lanes *result, const jm_lanes *value)
{
    jm_origin *origins =
        jm_may_be_undefined(value) ? jm_area_origins(batch, batch->scratch + result->area) : NULL;
    result->origins = origins;
    return origins;
}

static void reduce_warps(jm_batch *batch, const jm_step *step, jm_lanes *result)
{
    const jm_lanes *value = operand(batch, step, 1);
    const uint8_t *values = jm_dense(batch, value, jm_spare(batch, 0));
    uint8_t *to = jm_set_varying(batch, result), active[JM_WARP * sizeof(jm_scalar)] = {0};
    jm_origin *origins = origins_for(batch, result, value);
    size_t size = (size_t)jm_size_of(value->dtype);
    for (int first = 0; first < batch->lanes; first += JM_WARP) {
        int count = 0;
        jm_origin origin = 0;
        for (int lane = first; lane < warp_end(batch, first); lane++)
            if (jm_is_active(batch, lane)) {
                memcpy(active + count++ * size, values + lane * size, size);
                origin = origin ? origin : jm_origin_at(value, lane);
            }
        fold(combination(batch, step), active, count, (int)size, active);
        for (int lane = first; lane < warp_end(batch, first); lane++) {
            memcpy(to + lane * size, active, size);
            if (origins)
                origins[lane] = origin;
        }
    }
}

static void ballot(jm_batch *batch, const jm_step *step, jm_lanes *result)
{
    jm_decide_by(batch, operand(batch, step, 1), step->loc);
    const uint8_t *holds = jm_dense(batch, operand(batch, step, 1), jm_spare(batch, 0));
    uint32_t *to = (uint32_t *)jm_set_varying(batch, result);
    for (int first = 0; first < batch->lanes; first += JM_WARP) {
        uint32_t votes = 0;
        for (int lane = first; lane < warp_end(batch, first); lane++)
            votes |= (uint32_t)(jm_is_active(batch, lane) && holds[lane]) << (lane - first);
        for (int lane = first; lane < warp_end(batch, first); lane++)
            to[lane] = votes;
    }
}

static void shuffle(jm_batch *batch, const jm_step *step, jm_lanes *result)
{
    const jm_lanes *value = operand(batch, step, 1);
    jm_decide_by(batch, operand(batch, step, 2), step->loc);
    const uint8_t *values = jm_dense(batch, value, jm_spare(batch, 0));
    uint8_t *to = jm_set_varying(batch, result);
    jm_origin *origins = origins_for(batch, result, value);
    size_t size = (size_t)jm_size_of(value->dtype);
    for (int lane = 0; lane < batch->lanes; lane++) {
        int source =
            lane - lane % JM_WARP + (int)(jm_lane_value(batch, operand(batch, step, 2), lane).bits % JM_WARP);
        source = source < batch->lanes && jm_is_active(batch, source) ? source : lane;
        memcpy(to + lane * size, values + source * size, size);
        if (origins)
            origins[lane] = jm_origin_at(value, source);
    }
}

/* ---- Random numbers ---- */

/* Philox4x32-10, from Salmon and others, "Parallel random numbers: as easy as 1, 2, 3" (2011). */
static uint32_t philox(uint64_t seed, uint64_t sequence, uint64_t draw)
{
    uint32_t key[2] = {(uint32_t)seed, (uint32_t)(seed >> 32)};
    uint32_t x[4] = {(uint32_t)(draw / 4), (uint32_t)(draw / 4 >> 32), (uint32_t)sequence,
                     (uint32_t)(sequence >> 32)};
    for (int round = 0; round < 10; round++, key[0] += 0x9E3779B9, key[1] += 0xBB67AE85) {
        uint64_t first = x[0] * UINT64_C(0xD2511F53), second = x[2] * UINT64_C(0xCD9E8D57);
        x[0] = (uint32_t)(second >> 32) ^ x[1] ^ key[0];
        x[1] = (uint32_t)second;
        x[2] = (uint32_t)(first >> 32) ^ x[3] ^ key[1];
        x[3] = (uint32_t)first;
    }
    return x[draw % 4];
}

static void draw(jm_batch *batch, const jm_step *step, jm_lanes *result)
{
    uint32_t *to = (uint32_t *)jm_set_varying(batch, result);
    const uint8_t *inputs[3];
    for (int i = 0; i < 3; i++) {
        jm_decide_by(batch, operand(batch, step, 1 + i), step->loc);
        inputs[i] = jm_dense(batch, operand(batch, step, 1 + i), jm_spare(batch, i));
    }
    for (int lane = 0; lane < batch->lanes; lane++) {
        uint64_t words[3];
        for (int i = 0; i < 3; i++)
            memcpy(&words[i], inputs[i] + lane * sizeof *words, sizeof *words);
        to[lane] = philox(words[0], words[1], words[2]);
    }
}

/* ---- Debugging ---- */

static void debug(jm_batch *batch, const jm_step *step)
{
    jm_operand operands[JM_MAX_PRINTED];
    jm_instruction instruction = {step->op, .operand_count = step->count, operands, step->loc};
    jm_decide_by(batch, operand(batch, step, 0), step->loc);
    for (int lane = 0; lane < batch->lanes && !batch->is_over; lane++) {
        if (!jm_is_active(batch, lane))
            continue;
        for (int i = 0; i < step->count; i++) {
            const jm_lanes *value = operand(batch, step, i);
            const char *text = step->operands[i].text;
            operands[i] =
                text ? (jm_operand){.dtype = JM_TEXT_OPERAND, .text = text}
                     : (jm_operand){.dtype = value->dtype, .scalar = jm_lane_value(batch, value, lane)};
        }
        batch->is_over = !jm_run_debug(batch->core, &instruction);
    }
}

void jm_run_simt_op(jm_batch *batch, const jm_step *step)
{
    jm_lanes *result = &batch->values[step->result];
    switch (step->op) {
    case JM_OP_ACCUMULATE:
    case JM_OP_FETCH_ACCUMULATE:
        accumulate(batch, step, result);
        return;
    case JM_OP_WARP_REDUCE:
        reduce_warps(batch, step, result);
        break;
    case JM_OP_BALLOT:
        ballot(batch, step, result);
        break;
    case JM_OP_SHUFFLE:
        shuffle(batch, step, result);
        break;
    case JM_OP_PHILOX:
        draw(batch, step, result);
        break;
    default:
        debug(batch, step);
        return;
    }
    jm_store_lanes(batch, &step->operands[0].place, result, step->loc);
}
