/* Runs a simd task's operations on the registers of a whole batch of iterations. */
#include "vm/simd.h"

static const uint8_t zero_register[JM_REGISTER_BYTES];

void jm_check_simd_op(jm_module *module, const jm_stmt *stmt)
{
    static const struct {
        const char *name;
        int least, most;
        bool is_power_of_two;
    } limits[] = {{"bytes", 1, 8, true},    {"keep", 1, 2, true},    {"repeat", 1, 256, true},
                  {"step", 1, 2, true},     {"group", 2, 256, true}, {"part", 0, 3, false},
                  {"period", 1, 256, false}};
    for (int i = 0; i < JM_COUNT(limits); i++) {
        int index = jm_operand_named(stmt->op, limits[i].name);
        int most = stmt->op == JM_OP_VLD_SPREAD && i == 0 ? JM_BLOCK_BYTES : limits[i].most;
        int64_t value;
        if (index >= 0 && (!jm_is_const(stmt->args[index].expr, &value) || value < limits[i].least ||
                           value > most || (limits[i].is_power_of_two && (value & (value - 1)))))
            jm_refuse(module, stmt->loc, "`%s` of `%s` must be a constant %s from %d to %d", limits[i].name,
                      jm_ops[stmt->op].text, limits[i].is_power_of_two ? "power of two" : "integer",
                      limits[i].least, most);
    }
}

/* ---- The register file ---- */

static jm_register *registers(const jm_batch *batch)
{
    return (jm_register *)(batch->scratch + batch->task->register_table);
}

void jm_reset_registers(jm_batch *batch)
{
    for (int i = 0; i < batch->task->register_count; i++)
        registers(batch)[i] = (jm_register){.data = zero_register};
    if (batch->task->register_count)
        jm_reset_access_log(batch);
}

static jm_register one_iteration(jm_register all, int iteration)
{
    size_t distance = (size_t)iteration * all.pitch;
    all.data += distance;
    all.shadow = all.shadow ? all.shadow + distance : NULL;
    all.pitch = 0;
    return all;
}

void jm_keep_last_registers(jm_batch *batch)
{
    jm_register *file = registers(batch);
    for (int i = 0; i < batch->task->register_count; i++)
        if (file[i].pitch)
            file[i] = one_iteration(file[i], batch->lanes - 1);
}

jm_register *jm_register_of(jm_batch *batch, const jm_step *step, int index)
{
    const jm_place *place = &step->operands[index].place;
    int64_t offset = batch->values[place->offset].first.i;
    if (offset == 0)
        return &registers(batch)[place->first_register];
    int64_t lanes = place->register_bytes / jm_size_of(place->dtype);
    if (offset > 0 && offset / lanes < place->register_count)
        return &registers(batch)[place->first_register + offset / lanes];
    jm_core_report(batch->core, JM_ERROR, JM_OUT_OF_BOUNDS, step->loc,
                   "register %lld is outside `%s`, which has %d", (long long)(offset / lanes),
                   place->buffer->name, place->register_count);
    return NULL;
}

uint8_t *jm_next_value(const jm_batch *batch, const jm_register *target)
{
    assert(target);
    size_t sides = (size_t)(target - registers(batch)) * 4 + (size_t)target->side * 2;
    return batch->scratch + batch->task->register_areas + sides * jm_register_side(batch->task);
}

void jm_set_register(jm_register *target, jm_register value)
{
    value.side = !target->side;
    *target = value;
}

/* ---- Arithmetic ---- */

/* One operation, on data and then perhaps on shadows. */
typedef struct job {
    jm_batch *batch;
    const jm_step *step;
    jm_simd_info info;
    jm_register *registers[JM_SIMD_OPERANDS];
    int outputs, count;
    bool has_varying_scalar, is_tainted;
    jm_taint taint;
} job;

static void take_taint(job *work, jm_taint taint)
{
    work->is_tainted = true;
    work->taint.origin = work->taint.origin ? work->taint.origin : taint.origin;
    work->taint.overrun = work->taint.overrun ? work->taint.overrun : taint.overrun;
}

static void take_register(job *work, const jm_register *input)
{
    work->count = input->pitch ? work->batch->lanes : work->count;
    if (input->shadow)
        take_taint(work, input->taint);
}

static bool merges(const job *work)
{
    const jm_step *step = work->step;
    return jm_ops[step->op].form == JM_FORM_LANEWISE &&
           jm_lane_value(work->batch, &work->batch->values[step->operands[step->count - 1].value], 0).bits;
}

static bool gather_operands(job *work)
{
    jm_batch *batch = work->batch;
    const jm_step *step = work->step;
    for (int i = 0; i < step->count; i++) {
        const jm_operand_info *role = &jm_ops[step->op].operands[i];
        if (!step->operands[i].place.buffer) {
            const jm_lanes *scalar = &batch->values[step->operands[i].value];
            work->has_varying_scalar |= scalar->spread != JM_UNIFORM || scalar->origins;
            for (int r = 0; jm_may_be_undefined(scalar) && role->like >= 0 && r < batch->lanes; r++)
                if (jm_origin_at(scalar, r))
                    take_taint(work, (jm_taint){.origin = jm_origin_at(scalar, r)});
            if (jm_may_be_undefined(scalar) && role->like < 0)
                jm_decide_by(batch, scalar, step->loc);
            continue;
        }
        work->registers[i] = jm_register_of(batch, step, i);
        if (!work->registers[i])
            return false;
        if (role->effect & JM_WRITES)
            work->outputs++;
        else
            take_register(work, work->registers[i]);
    }
    if (merges(work))
        take_register(work, work->registers[0]);
    work->count = work->has_varying_scalar ? batch->lanes : work->count;
    return true;
}

/* The `count` registers of an input in a row, copied to `room` if the iterations share one. */
static uint8_t *in_a_row(const jm_register *input, bool is_shadow, int count, uint8_t *room)
{
    const uint8_t *data = is_shadow ? input->shadow : input->data;
    if (data && (input->pitch || count == 1))
        return (uint8_t *)data;
    for (int r = 0; r < count; r++)
        memcpy(room + (size_t)r * JM_REGISTER_BYTES, data ? data : zero_register, JM_REGISTER_BYTES);
    return room;
}

static uint8_t *room_for(const job *work, int operand)
{
    const jm_task_code *task = work->batch->task;
    assert((JM_SIMD_OPERANDS + 1) * jm_register_side(task) <= (JM_SPARE_AREAS - 2) * jm_value_area(task));
    return jm_spare(work->batch, 2) + (size_t)operand * jm_register_side(task);
}

/* Whether the operand is the operation's mask, and leaves every lane active. */
static bool masks_nothing(const job *work, int operand)
{
    const jm_simd_info *info = &work->info;
    return operand && (operand == info->zeroing_mask || operand == info->own_mask) &&
           jm_is_full(work->registers[operand], jm_operand_width(work->step, info->width_from));
}

static bool needs_zeroing(const job *work)
{
    return work->info.zeroing_mask && !masks_nothing(work, work->info.zeroing_mask);
}

static jm_simd_call make_call(const job *work, bool is_shadow)
{
    const jm_step *step = work->step;
    jm_simd_call call;
    call.tiles = work->batch->tiles;
    call.fn = step->fn;
    call.count = work->count;
    call.operand_count = step->count;
    call.is_shadow = is_shadow;
    call.spares[0] = jm_spare(work->batch, 0);
    call.spares[1] = jm_spare(work->batch, 1);
    for (int i = 0; i < step->count; i++) {
        const jm_place *place = &step->operands[i].place;
        const jm_lanes *scalar = &work->batch->values[step->operands[i].value];
        jm_simd_operand *operand = &call.at[i];
        jm_dtype dtype = place->buffer ? place->dtype : scalar->dtype;
        *operand = (jm_simd_operand){NULL, scalar->first, dtype, jm_size_of(dtype),
                                     place->register_bytes == JM_MASK_BYTES};
        bool steers = operand->is_mask || (step->op == JM_OP_VSELR && i == 2);
        if (i == 1 && i < work->outputs && work->registers[1] == work->registers[0])
            operand->data = room_for(work, i); /* the first result wins */
        else if (i < work->outputs)
            operand->data = jm_next_value(work->batch, work->registers[i]) +
                            (is_shadow ? jm_register_side(work->batch->task) : 0);
        else if (place->buffer && !masks_nothing(work, i))
            operand->data =
                in_a_row(work->registers[i], is_shadow && !steers, work->count, room_for(work, i));
    }
    return call;
}

static void run_one_by_one(const job *work, jm_simd_call call)
{
    call.count = 1;
    for (int r = 0; r < work->count; r++) {
        for (int i = 0; i < call.operand_count; i++)
            call.at[i].scalar =
                jm_lane_value(work->batch, &work->batch->values[work->step->operands[i].value], r);
        work->info.run(&call);
        for (int i = 0; i < call.operand_count; i++)
            call.at[i].data = call.at[i].data ? call.at[i].data + JM_REGISTER_BYTES : NULL;
    }
}

static void mix_shadows(const job *work, const jm_simd_call *call)
{
    size_t bytes = (size_t)work->count * JM_REGISTER_BYTES;
    uint8_t *mixed = memset(call->at[0].data, 0, bytes);
    for (int i = work->outputs; i < call->operand_count; i++) {
        const jm_lanes *scalar = &work->batch->values[work->step->operands[i].value];
        const uint8_t *shadow = call->at[i].is_mask ? NULL : call->at[i].data;
        for (size_t k = 0; shadow && k < bytes; k++)
            mixed[k] |= shadow[k];
        for (int r = 0; r < work->count; r++)
            if (jm_origin_at(scalar, r))
                memset(mixed + (size_t)r * JM_REGISTER_BYTES, 0xff, JM_REGISTER_BYTES);
    }
    if (work->outputs > 1)
        memcpy(call->at[1].data, mixed, bytes);
}

static void run_pass(const job *work, bool is_shadow)
{
    jm_simd_call call = make_call(work, is_shadow);
    if (is_shadow && work->info.shadow == JM_SHADOW_MIXES)
        mix_shadows(work, &call);
    else if (work->has_varying_scalar)
        run_one_by_one(work, call);
    else
        work->info.run(&call);
    if (!needs_zeroing(work))
        return;
    const uint8_t *old =
        merges(work) ? in_a_row(work->registers[0], is_shadow, work->count, room_for(work, JM_SIMD_OPERANDS))
                     : NULL;
    for (int i = 0; i < work->outputs; i++)
        jm_select_lanes(call.at[i].data, call.at[work->info.zeroing_mask].data, call.at[i].data, old,
                        call.at[work->info.width_from].width, work->count);
}

static int full_width_after(const job *work)
{
    const jm_step *step = work->step;
    if (step->op == JM_OP_VCOPY && work->registers[1])
        return work->registers[1]->full_width;
    if (step->op != JM_OP_PSET || work->has_varying_scalar)
        return 0;
    int64_t bytes = work->batch->values[step->operands[1].value].first.i;
    return work->batch->values[step->operands[2].value].first.i >= JM_REGISTER_BYTES / bytes ? (int)bytes : 0;
}

static void run_once(jm_batch *batch, const jm_step *step)
{
    job work = {batch, step, jm_simd_info_of(step->op, step->count), .count = 1};
    if (!work.info.run) {
        jm_run_simd_access(batch, step);
        return;
    }
    if (!gather_operands(&work))
        return;
    run_pass(&work, false);
    bool has_shadow = work.is_tainted && work.info.shadow != JM_SHADOW_NONE &&
                      step->operands[0].place.register_bytes != JM_MASK_BYTES;
    if (has_shadow)
        run_pass(&work, true);

    int full_width = full_width_after(&work);
    size_t bytes = (size_t)work.count * JM_REGISTER_BYTES;
    const uint8_t *values[2] = {jm_next_value(batch, work.registers[0]),
                                jm_next_value(batch, work.registers[work.outputs - 1])};
    for (int i = 0; i < work.outputs; i++) {
        const uint8_t *shadow = values[i] + jm_register_side(batch->task);
        bool is_undefined = has_shadow && step->operands[i].place.register_bytes != JM_MASK_BYTES &&
                            memchr(shadow, 0xff, bytes);
        if (i == 0 || work.registers[i] != work.registers[0])
            jm_set_register(work.registers[i], (jm_register){values[i], is_undefined ? shadow : NULL,
                                                             work.count > 1 ? JM_REGISTER_BYTES : 0,
                                                             .full_width = full_width, work.taint});
    }
}

/* Shows the operation one iteration's inputs at a time. */
static void run_in_turn(jm_batch *batch, const jm_step *step)
{
    jm_register *inputs[JM_SIMD_OPERANDS] = {0}, whole[JM_SIMD_OPERANDS];
    jm_lanes scalars[JM_SIMD_OPERANDS];
    for (int i = 0; i < step->count; i++) {
        inputs[i] = step->operands[i].place.buffer ? jm_register_of(batch, step, i) : NULL;
        whole[i] = inputs[i] ? *inputs[i] : (jm_register){0};
        scalars[i] = batch->values[step->operands[i].value];
    }
    jm_batch one = *batch;
    jm_shape_batch(&one, 1, 1);
    one.active.count = 1;
    for (int r = 0; r < batch->lanes; r++) {
        for (int i = 1; i < step->count; i++) {
            if (whole[i].pitch)
                *inputs[i] = one_iteration(whole[i], r);
            jm_set_uniform(&batch->values[step->operands[i].value], jm_lane_value(batch, &scalars[i], r),
                           jm_origin_at(&scalars[i], r));
        }
        run_once(&one, step);
    }
    for (int i = 1; i < step->count; i++) {
        if (whole[i].pitch)
            *inputs[i] = whole[i];
        batch->values[step->operands[i].value] = scalars[i];
    }
}

void jm_run_simd_op(jm_batch *batch, const jm_step *step)
{
    jm_plain_map map;
    if (step->body.count) {
        uint8_t *memory =
            jm_find_plain_map(batch, step->body.items, &map) ? jm_open_plain_store(batch, step) : NULL;
        if (memory) {
            jm_compute_plain_map(&map, memory, batch->lanes);
            return;
        }
        jm_run_simd_op(batch, step->body.items);
    }
    if (jm_find_plain_map(batch, step, &map))
        jm_run_plain_map(batch, &map);
    else if (step->accumulates)
        run_in_turn(batch, step);
    else
        run_once(batch, step);
}
