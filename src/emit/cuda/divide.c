/* Finds the loops in which warps work by themselves, and so need no barrier of the whole block.
 *
 * They share a loop whose iterations are independent but for running totals in SIMD registers: each keeps
 * its own, and those are combined afterwards. Any other SIMD loop goes to the first warp, since the rest
 * could only repeat its work. */
#include "emit/cuda/plan.h"

enum {
    FEWEST_TRIPS = 8,
    MOST_OUTCOME_REGISTERS = 16,
    EXCHANGE_ALIGNMENT = 128,
    MOST_ABREAST = 4,
    MOST_USES_ABREAST = 480 /* operands, which take registers and time to compile */
};

typedef struct divider {
    jm_plan *plan;
    jm_uses everywhere;
    int warps;
    int64_t exchange_end; /* in shared memory */
} divider;

/* ---- Running totals ---- */

/* How the partial results of `total = f(total, ...)` combine, or JM_FN_COPY if they do not. */
static jm_fn combination_of(const jm_plan *plan, const jm_stmt *stmt)
{
    if (!jm_has_form(stmt, JM_FORM_LANEWISE))
        return JM_FN_COPY;
    const jm_ref *total = stmt->args[0].ref;
    jm_dtype dtype = total->buffer->dtype;
    jm_fn fn = jm_ops[stmt->op].fn;
    int place = 0;
    for (int i = 1; i < stmt->arg_count; i++) {
        const jm_ref *input = stmt->args[i].ref;
        if (input && input->buffer->storage == total->buffer->storage) {
            if (place || !jm_same_ref(input, total))
                return JM_FN_COPY;
            place = i;
        }
    }
    /* A lane that is masked off starts again from zero, unless it merges. */
    if (!place ||
        !(jm_equals(jm_cu_arg_named(stmt, "merge")->expr, 1) || jm_cu_enables_every_lane(plan, stmt, dtype)))
        return JM_FN_COPY;
    if (fn == JM_FN_MAX || fn == JM_FN_MIN || fn == JM_FN_AND || fn == JM_FN_OR)
        return fn;
    bool adds = fn == JM_FN_ADD || (fn == JM_FN_SUB && place == 1) || (fn == JM_FN_FMA && place == 3);
    /* The order of a sum shows too much in a narrow float. */
    return adds && (dtype == JM_F32 || !jm_is_float(dtype)) ? JM_FN_ADD : JM_FN_COPY;
}

static jm_fn combination_in(const jm_plan *plan, const jm_uses *uses, const jm_use_of *update)
{
    const jm_buffer *registers = update->ref->buffer;
    jm_fn combine = combination_of(plan, update->stmt);
    JM_EACH (use, *uses)
        if (combine != JM_FN_COPY && use->ref->buffer->storage == registers->storage &&
            (combination_of(plan, use->stmt) != combine || use->stmt->args[0].ref->buffer != registers))
            return JM_FN_COPY;
    return combine;
}

/* The registers that the loop writes and something else uses. */
static jm_outcomes outcomes_of(const divider *d, const jm_uses *uses)
{
    jm_arena *arena = d->plan->module->arena;
    jm_outcomes outcomes = {0};
    bool *is_seen = JM_NEW_ARRAY(arena, bool, d->plan->buffers.count);
    JM_EACH (use, *uses) {
        const jm_buffer *buffer = use->ref->buffer;
        if (!(use->effect & JM_WRITES) || jm_cu_storage_of(d->plan, buffer)->home != JM_IN_SIMD_REGISTERS ||
            is_seen[buffer->storage->id])
            continue;
        is_seen[buffer->storage->id] = true;
        if (jm_cu_count_uses(uses, buffer) < jm_cu_count_uses(&d->everywhere, buffer))
            JM_PUSH(arena, outcomes, (jm_outcome){buffer, combination_in(d->plan, uses, use)});
    }
    return outcomes;
}

/* ---- Who runs a loop ---- */

static bool needs_whole_block(const jm_stmt *stmt, const void *unused)
{
    return stmt->kind == JM_TASK || stmt->kind == JM_WHILE || jm_cu_is_fetch(stmt) ||
           jm_cu_is_product(stmt, unused) || jm_cu_is_sync_or_debug(stmt, unused) ||
           (stmt->loop == JM_PARALLEL && !jm_find_in_stmt(stmt, jm_cu_uses_registers, unused));
}

static bool fits_a_warp(const jm_plan *plan, const jm_stmt *loop, const jm_uses *uses)
{
    JM_EACH (use, *uses) {
        const jm_buffer *buffer = use->ref->buffer;
        bool is_fragment =
            buffer->space == JM_REGISTERS && jm_cu_storage_of(plan, buffer)->home != JM_IN_SIMD_REGISTERS;
        if (jm_cu_is_held(plan, buffer) || buffer->space == JM_L0C ||
            (is_fragment && use->effect & JM_WRITES))
            return false;
    }
    return loop != plan->split && jm_holds_kind(&loop->body, JM_OP) &&
           !jm_find_in_stmt(loop, needs_whole_block, NULL);
}

static bool is_long(const jm_stmt *loop)
{
    return jm_cu_constant_trips(loop) < 0 || jm_cu_constant_trips(loop) >= FEWEST_TRIPS;
}

/* Each register costs two barriers. */
static bool can_exchange(const divider *d, const jm_warp_loop *choice)
{
    int64_t registers = 0;
    JM_EACH (outcome, choice->outcomes)
        registers += jm_cu_register_count(outcome->registers->storage);
    int64_t trips = jm_cu_constant_trips(choice->loop);
    bool pays = registers <= MOST_OUTCOME_REGISTERS && (trips < 0 || trips >= registers * FEWEST_TRIPS);
    return registers == 0 || (pays && d->exchange_end <= d->plan->target->shared_bytes);
}

static bool can_share(const jm_plan *plan, const jm_warp_loop *choice)
{
    JM_EACH (outcome, choice->outcomes)
        if (outcome->combine == JM_FN_COPY)
            return false;
    return jm_cu_is_independent(plan, choice->loop, JM_BIT(JM_REGISTERS) | JM_BIT(JM_LOCAL),
                                choice->outcomes);
}

/* The other warps' scalars would be left behind. */
static bool changes_scalars(const jm_stmt *loop, const jm_uses *uses)
{
    JM_EACH (use, *uses)
        if (use->effect & JM_WRITES && use->ref->buffer->space == JM_LOCAL)
            return true;
    return jm_cu_carries_cell(loop);
}

static bool may_fall_out_of_step(const jm_stmt *stmt, const void *unused)
{
    if (stmt->kind == JM_FOR)
        return jm_cu_constant_trips(stmt) < 0 || jm_cu_constant_trips(stmt) > INT32_MAX;
    return stmt->kind == JM_LET ? stmt->var->kind != JM_VAR_LET : !jm_cu_uses_registers(stmt, unused);
}

/* Beside a Cube core there are too few warps to hide each other's waits, so each overlaps its own. */
static int iterations_abreast(const divider *d, const jm_stmt *loop, const jm_uses *uses)
{
    if (!jm_core_program(d->plan->kernel, JM_CUBE) || jm_find_in_stmt(loop, may_fall_out_of_step, NULL))
        return 1;
    int abreast = MOST_ABREAST;
    while (abreast > 1 && (jm_cu_constant_trips(loop) % (abreast * d->warps) != 0 ||
                           abreast * uses->count > MOST_USES_ABREAST))
        abreast /= 2;
    return abreast;
}

static bool divide_block(divider *d, const jm_block *block);

/* Returns whether it is or holds a loop that keeps many warps busy. Such a loop comes first. */
static bool divide_loop(divider *d, const jm_stmt *loop)
{
    jm_plan *plan = d->plan;
    jm_uses uses = jm_cu_all_uses(plan->module, loop);
    bool is_simd = jm_find_in_stmt(loop, jm_cu_uses_registers, NULL);
    if (!(is_simd || is_long(loop)) || !fits_a_warp(plan, loop, &uses))
        return divide_block(d, &loop->body);
    jm_warp_loop choice = {loop, .outcomes = outcomes_of(d, &uses)};
    if (!can_exchange(d, &choice))
        return divide_block(d, &loop->body);

    int earlier = plan->warp_loops.count;
    choice.is_shared = can_share(plan, &choice);
    bool is_busy = choice.is_shared && is_long(loop);
    if (!is_busy && divide_block(d, &loop->body))
        return true;
    if (!choice.is_shared && (!is_simd || changes_scalars(loop, &uses)))
        return false;
    JM_EACH (outcome, choice.outcomes)
        outcome->combine = choice.is_shared ? outcome->combine : JM_FN_COPY;
    choice.abreast = choice.is_shared ? iterations_abreast(d, loop, &uses) : 1;
    plan->warp_loops.count = earlier;
    JM_PUSH(plan->module->arena, plan->warp_loops, choice);
    return is_busy;
}

static bool divide_block(divider *d, const jm_block *block)
{
    bool is_busy = false;
    for (const jm_stmt *stmt = block->first; stmt; stmt = stmt->next) {
        is_busy |= stmt->kind == JM_FOR ? divide_loop(d, stmt) : divide_block(d, &stmt->body);
        is_busy |= divide_block(d, &stmt->otherwise);
    }
    return is_busy;
}

void jm_cu_divide(jm_plan *plan, int threads)
{
    if (plan->kind == JM_CUBE && !plan->is_merged)
        return;
    plan->exchange_offset = jm_round_up(plan->shared_bytes, EXCHANGE_ALIGNMENT);
    divider d = {plan, jm_cu_block_uses(plan->module, plan->body), .warps = threads / JM_WARP_THREADS};
    d.exchange_end = plan->exchange_offset + d.warps * JM_REGISTER_BYTES;
    divide_block(&d, plan->body);
    JM_EACH (choice, plan->warp_loops)
        if (choice->outcomes.count)
            plan->shared_bytes = d.exchange_end;
}
