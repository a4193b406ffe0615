/* Runs a task's steps, with a mask for the lanes that have taken each branch. */
#include "vm/lanes.h"

/* A step that branches has a mask of each of these numbers in its area. */
enum { FIRST_MASK = 0, SECOND_MASK, THIRD_MASK };
enum { POLL_TRIPS = 256 };

typedef struct jm_loop_masks {
    jm_mask continued;
    uint8_t *room;
} jm_loop_masks;

static void run_steps(jm_batch *batch, const jm_steps *steps);

static uint8_t *mask_room(const jm_batch *batch, const jm_step *step, int which)
{
    return batch->scratch + step->area + (size_t)which * batch->task->lanes;
}

void jm_decide_by(jm_batch *batch, const jm_lanes *value, const jm_loc *loc)
{
    jm_origin origin = value->origin;
    for (int i = 0; value->origins && !origin && i < batch->lanes; i++)
        origin = jm_is_active(batch, i) ? value->origins[i] : 0;
    if (origin)
        jm_core_depends_on(batch->core, origin, loc);
}

/* The active lanes in which the condition is `wanted`. `room` may hold the active mask. */
static jm_mask lanes_where(const jm_batch *batch, const jm_lanes *condition, bool wanted, uint8_t *room)
{
    if (condition->spread == JM_UNIFORM)
        return (condition->first.bits != 0) == wanted ? batch->active : (jm_mask){0};
    const uint8_t *holds = jm_dense(batch, condition, jm_spare(batch, 0));
    const uint8_t *on = jm_all_active(batch) ? memset(room, 1, (size_t)batch->lanes) : batch->active.on;
    uint16_t count = 0;
    for (int i = 0, lanes = batch->lanes; i < lanes; i++)
        count += room[i] = on[i] & ((holds[i] != 0) == wanted);
    return (jm_mask){room, count};
}

/* Of two masks that share no lane, in `room`, which may hold either. */
static jm_mask either(const jm_batch *batch, jm_mask a, jm_mask b, uint8_t *room)
{
    int count = a.count + b.count;
    if (count > 0 && count < batch->lanes) {
        const uint8_t *first = a.count ? a.on : b.on, *second = b.count ? b.on : a.on;
        for (int i = 0, lanes = batch->lanes; i < lanes; i++)
            room[i] = first[i] | second[i];
    }
    return (jm_mask){room, count};
}

static jm_mask run_under(jm_batch *batch, jm_mask mask, const jm_steps *steps)
{
    batch->active = mask;
    run_steps(batch, steps);
    return batch->active;
}

static void run_if(jm_batch *batch, const jm_step *step)
{
    const jm_lanes *condition = &batch->values[step->args[0]];
    jm_decide_by(batch, condition, step->loc);
    if (condition->spread == JM_UNIFORM) {
        run_steps(batch, condition->first.bits ? &step->body : &step->otherwise);
        return;
    }
    jm_mask before = batch->active,
            taken = lanes_where(batch, condition, true, mask_room(batch, step, FIRST_MASK));
    jm_mask others = lanes_where(batch, condition, false, mask_room(batch, step, SECOND_MASK));
    taken = run_under(batch, taken, &step->body);
    others = run_under(batch, others, &step->otherwise);
    batch->active = taken.count + others.count == before.count
                        ? before
                        : either(batch, taken, others, mask_room(batch, step, THIRD_MASK));
}

static void run_select(jm_batch *batch, const jm_step *step)
{
    const jm_lanes *condition = &batch->values[step->args[0]];
    jm_lanes *result = &batch->values[step->result];
    jm_mask before = batch->active,
            taken = lanes_where(batch, condition, true, mask_room(batch, step, FIRST_MASK));
    if (!condition->origins && (taken.count == 0 || taken.count == before.count)) {
        run_steps(batch, taken.count ? &step->body : &step->otherwise);
        jm_copy_value(batch, result, &batch->values[step->args[taken.count ? 1 : 2]]);
    } else {
        jm_mask others = lanes_where(batch, condition, false, mask_room(batch, step, SECOND_MASK));
        run_under(batch, taken, &step->body);
        run_under(batch, others, &step->otherwise);
        batch->active = before;
        jm_blend(batch, result, taken.on, &batch->values[step->args[taken.count ? 1 : 2]],
                 &batch->values[step->args[others.count ? 2 : 1]]);
    }
    if (condition->origins) {
        jm_origin *origins = jm_area_origins(batch, batch->scratch + result->area);
        for (int i = 0; i < batch->lanes; i++)
            origins[i] = condition->origins[i] ? condition->origins[i] : jm_origin_at(result, i);
        result->origins = origins;
    }
    result->origin = condition->origin ? condition->origin : result->origin;
}

void jm_run_trip(jm_batch *batch, const jm_step *loop)
{
    jm_mask before = batch->active;
    jm_loop_masks masks = {.room = mask_room(batch, loop, SECOND_MASK)}, *outer = batch->loop;
    batch->loop = &masks;
    run_steps(batch, &loop->body);
    batch->loop = outer;
    if (batch->active.count + masks.continued.count == before.count)
        batch->active = before;
    else
        batch->active = either(batch, batch->active, masks.continued, mask_room(batch, loop, THIRD_MASK));
    if (++batch->trips % POLL_TRIPS == 0 && !jm_core_poll(batch->core))
        batch->is_over = true;
}

static void run_loop(jm_batch *batch, const jm_step *step)
{
    const jm_lanes *condition = &batch->values[step->args[0]];
    jm_mask before = batch->active;
    if (step->trips)
        jm_run_trips_together(batch, step);
    while (batch->active.count && !batch->is_over) {
        run_steps(batch, &step->head);
        jm_decide_by(batch, condition, step->loc);
        batch->active = lanes_where(batch, condition, true, mask_room(batch, step, FIRST_MASK));
        jm_run_trip(batch, step);
        run_steps(batch, &step->otherwise);
    }
    batch->active = before;
}

/* A cell keeps its form as long as all the lanes that can see it are assigned together. */
static void assign(jm_batch *batch, const jm_step *step)
{
    jm_lanes *cell = &batch->values[step->result];
    const jm_lanes *value = &batch->values[step->args[0]];
    if (step->body.count && batch->true_lanes) {
        jm_add_to_cell(batch, step);
        return;
    }
    run_steps(batch, &step->body);
    if (batch->active.count == cell->owners)
        jm_copy_value(batch, cell, value);
    else
        jm_blend(batch, cell, batch->active.on, value, cell);
}

static void bitcast(const jm_batch *batch, jm_lanes *result, const jm_lanes *value)
{
    jm_lanes same = *value;
    if (value->spread == JM_LINEAR && value->dtype != result->dtype) {
        same.data = jm_dense(batch, value, jm_spare(batch, 0));
        same.spread = JM_VARYING;
        same.pitch = batch->cols;
        same.step = 1;
    }
    same.first = jm_scalar_wrap(result->dtype, same.first.bits);
    jm_copy_value(batch, result, &same);
}

static void run_step(jm_batch *batch, const jm_step *step)
{
    jm_lanes *result = &batch->values[step->result];
    const jm_lanes *first = &batch->values[step->args[0]];
    switch (step->kind) {
    case JM_STEP_MAP:
    case JM_STEP_CAST:
        jm_run_map(batch, step);
        break;
    case JM_STEP_BITCAST:
        bitcast(batch, result, first);
        break;
    case JM_STEP_SELECT:
        run_select(batch, step);
        break;
    case JM_STEP_SUM:
        jm_run_sum(batch, step);
        break;
    case JM_STEP_LANE:
        jm_set_linear(batch, result, batch->first_lane, batch->true_lanes ? 0 : batch->cols, 1);
        break;
    case JM_STEP_DECLARE:
        result->owners = batch->active.count;
        jm_copy_value(batch, result, first);
        break;
    case JM_STEP_ASSIGN:
        assign(batch, step);
        break;
    case JM_STEP_LOAD:
        jm_load_lanes(batch, &step->place, result, step->copies, step->loc);
        break;
    case JM_STEP_STORE:
        (step->count && batch->true_lanes ? jm_add_to_element : jm_run_store)(batch, step);
        break;
    case JM_STEP_IF:
        run_if(batch, step);
        break;
    case JM_STEP_LOOP:
        run_loop(batch, step);
        break;
    case JM_STEP_CONTINUE:
        assert(batch->loop);
        batch->loop->continued = either(batch, batch->loop->continued, batch->active, batch->loop->room);
        batch->active.count = 0;
        break;
    case JM_STEP_BREAK:
        batch->active.count = 0;
        break;
    case JM_STEP_BATCHES:
        jm_run_batches(batch, step);
        break;
    case JM_STEP_SHARE:
        jm_run_share(batch, step);
        break;
    case JM_STEP_SIMD:
        jm_run_simd_op(batch, step);
        break;
    case JM_STEP_SIMT:
        jm_run_simt_op(batch, step);
        break;
    case JM_STEP_WATCH:
        jm_run_watch(batch, step);
        break;
    case JM_STEP_FENCE:
        jm_run_fence(batch, step->count);
        break;
    case JM_STEP_DIVISOR:
        jm_check_divisor(batch, step);
        break;
    }
}

/* Between two runs of a task, tiles push its code out of the host's cache. */
static inline void fetch_ahead(const jm_step *step)
{
    __builtin_prefetch(&step[1]);
    __builtin_prefetch(&step[1].operands);
    for (int i = 0; step->operands && i < step->count; i++)
        __builtin_prefetch(&step->operands[i].place.first_register);
}

static void run_steps(jm_batch *batch, const jm_steps *steps)
{
    for (int i = 0; i < steps->count && batch->active.count && !batch->is_over; i++) {
        if (i + 2 < steps->count)
            fetch_ahead(&steps->items[i + 1]);
        run_step(batch, &steps->items[i]);
        if (batch->effort)
            jm_count_step(batch, &steps->items[i]);
    }
}

static void reset_arrays(const jm_batch *batch, const jm_scalar *captured)
{
    const jm_task_code *task = batch->task;
    memset(batch->scratch + task->array_taints, 0, (size_t)task->arrays.count);
    JM_EACH (array, task->arrays) {
        size_t bytes = (size_t)array->bytes * array->copies;
        if (array->captured_word)
            memcpy(batch->scratch + array->data, captured + array->captured_word, bytes);
        else
            memset(batch->scratch + array->data, batch->run->is_poisoned ? 0xff : 0, bytes);
    }
}

void jm_interpret_task(jm_access *access, const void *captured)
{
    jm_task_header header;
    memcpy(&header, captured, sizeof header);
    const jm_task_code *task = header.task;
    uint8_t *scratch = jm_access_scratch(access);
    jm_batch batch = {.access = access,
                      .core = jm_access_core(access),
                      .run = header.run,
                      .tiles = header.run->tiles,
                      .task = task,
                      .scratch = scratch,
                      .values = (jm_lanes *)(scratch + task->value_table),
                      .active = {.count = task->threads}};
    jm_shape_batch(&batch, task->threads / task->thread_row, task->thread_row);
    memcpy(batch.values, task->values.items, (size_t)task->values.count * sizeof *batch.values);
    const jm_scalar *words = (const jm_scalar *)captured + JM_HEADER_WORDS;
    JM_EACH (capture, task->captures) {
        jm_set_uniform(&batch.values[*capture], words[0], (jm_origin)words[1].bits);
        words += 2;
    }
    reset_arrays(&batch, captured);
    jm_reset_registers(&batch);
    jm_effort effort;
    if (header.run->is_timed) {
        effort = jm_start_effort(task);
        batch.effort = &effort;
    }
    run_steps(&batch, &task->body);
    if (batch.effort)
        jm_report_effort(access, &effort);
}
