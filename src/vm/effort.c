/* Counts a task's work for the clock. What is the same in every lane, or linear in it, is the work of
 * address arithmetic, and free. */
#include "vm/lanes.h"

static jm_cost cost_of(const jm_step *map)
{
    if (map->kind == JM_STEP_CAST)
        return JM_COST_CONVERT;
    switch (map->fn) {
    case JM_FN_DIV:
    case JM_FN_REM:
    case JM_FN_FLOORDIV:
    case JM_FN_FLOORMOD:
        return JM_COST_DIVIDE;
    case JM_FN_EXP:
    case JM_FN_EXP2:
    case JM_FN_LN:
    case JM_FN_LOG2:
    case JM_FN_SQRT:
        return JM_COST_SPECIAL;
    case JM_FN_POW:
    case JM_FN_SIN:
    case JM_FN_COS:
    case JM_FN_TANH:
    case JM_FN_ERF:
    case JM_FN_SIGMOID:
    case JM_FN_SILU:
        return JM_COST_ROUTINE;
    default:
        return JM_COST_UNARY;
    }
}

static int count_instructions(const jm_steps *steps)
{
    int count = 0;
    JM_EACH (step, *steps)
        count += (step->kind == JM_STEP_STORE) +
                 count_instructions(&step->body) * (step->kind != JM_STEP_STORE) +
                 count_instructions(&step->otherwise);
    return count;
}

jm_effort jm_start_effort(const jm_task_code *task)
{
    static const jm_task_style styles[] = {[JM_TASK_LANES] = JM_IN_INSTRUCTIONS,
                                           [JM_TASK_SCALAR] = JM_IN_SCALARS,
                                           [JM_TASK_SIMT] = JM_IN_THREADS,
                                           [JM_TASK_SIMD] = JM_IN_REGISTERS};
    return (jm_effort){
        .style = styles[task->kind], .instructions = count_instructions(&task->body), .is_hollow = true};
}

/* A thread's value takes a whole 32-bit lane. */
static void count_lanes(const jm_batch *batch, jm_cost cost, jm_dtype dtype)
{
    int size = batch->task->kind == JM_TASK_SIMT ? 4 : (int)jm_min(jm_size_of(dtype), 4);
    batch->effort->bytes[cost] += (int64_t)batch->active.count * size;
}

static void count_map(const jm_batch *batch, const jm_step *map)
{
    int varying = 0;
    for (int i = 0; i < map->count; i++)
        varying += batch->values[map->args[i]].spread == JM_VARYING;
    if (!varying)
        return;
    jm_cost cost = cost_of(map);
    count_lanes(batch, cost == JM_COST_UNARY && varying > 1 ? JM_COST_BINARY : cost,
                batch->values[map->result].dtype);
    batch->effort->operations += map->kind == JM_STEP_MAP ? batch->active.count : 0;
}

static void note_place(const jm_batch *batch, const jm_place *place)
{
    if (place->buffer && (int)place->buffer->space < JM_MEMORY_COUNT)
        batch->effort->is_hollow &=
            place->buffer->space != JM_GM && batch->run->placements[place->placement].is_hollow;
}

static void count_register_op(const jm_batch *batch, const jm_step *step)
{
    assert(step->operands);
    const jm_op_info *op = &jm_ops[step->op];
    jm_cost cost = op->cost;
    for (int i = 0; i < step->count; i++)
        if (cost != JM_COST_GATHER && step->operands[i].place.buffer &&
            step->operands[i].place.buffer->space == JM_UB)
            cost = JM_COST_TRANSFER;
    const jm_place *result = &step->operands[0].place;
    if (result->register_bytes == JM_MASK_BYTES && cost == JM_COST_UNARY)
        return; /* masks have a unit of their own */
    batch->effort->bytes[cost] += (int64_t)batch->active.count * JM_REGISTER_BYTES;
    if (op->fn != JM_FN_COPY && result->buffer)
        batch->effort->operations +=
            batch->active.count * JM_REGISTER_BYTES / jm_size_of(result->buffer->dtype);
}

void jm_count_step(const jm_batch *batch, const jm_step *step)
{
    note_place(batch, &step->place);
    for (int i = 0; step->operands && i < step->count; i++)
        note_place(batch, &step->operands[i].place);
    switch (step->kind) {
    case JM_STEP_MAP:
    case JM_STEP_CAST:
        count_map(batch, step);
        break;
    case JM_STEP_LOAD:
    case JM_STEP_STORE:
        if (step->body.count)
            count_map(batch, step->body.items);
        if (step->place.array < 0)
            count_lanes(batch, JM_COST_TRANSFER, step->place.buffer->dtype);
        break;
    case JM_STEP_SELECT:
        if (batch->values[step->result].spread == JM_VARYING)
            count_lanes(batch, JM_COST_COMPARE, batch->values[step->result].dtype);
        break;
    case JM_STEP_SIMT:
        count_lanes(batch, jm_ops[step->op].cost, JM_F32);
        break;
    case JM_STEP_SIMD:
        if (step->body.count)
            count_register_op(batch, step->body.items);
        count_register_op(batch, step);
        break;
    default:
        break;
    }
}
