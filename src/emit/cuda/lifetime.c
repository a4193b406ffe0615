/* How a core's program uses its buffers, and when each is live. */
#include "emit/cuda/plan.h"

enum { LOOP_WEIGHT = 8 };

typedef struct span {
    const jm_stmt *loop;
    int first, last;
} span;

typedef struct survey {
    jm_plan *plan;
    int position;
    const jm_stmt *task;
    JM_LIST(span) loops; /* inner ones first */
} survey;

static bool starts_at_origin(const jm_ref *ref)
{
    for (int d = 0; d < ref->buffer->rank; d++)
        if (!jm_equals(ref->start[d], 0))
            return false;
    return !ref->slot || jm_equals(ref->slot, 0);
}

static bool suits_registers(const jm_use_of *use)
{
    const jm_ref *ref = use->ref;
    jm_tiling tile = jm_cu_tile_of(ref->buffer);
    bool is_drained = jm_has_form(use->stmt, JM_FORM_TRANSFER) && use->effect == JM_READS &&
                      !jm_cu_arg_named(use->stmt, "transpose");
    return (is_drained || jm_cu_is_product(use->stmt, NULL)) && ref->kind == JM_WINDOW &&
           (is_drained ? !ref->slot : starts_at_origin(ref)) &&
           (jm_equals(ref->pitch, tile.cols) || jm_equals(ref->rows, 1)) && jm_equals(ref->step, 1) &&
           ref->buffer == ref->buffer->storage && jm_element_count(ref->buffer) == tile.rows * tile.cols;
}

static jm_home first_choice(const survey *s, jm_space space)
{
    if (space == JM_REGISTERS && s->task && s->task->task == JM_TASK_SIMD)
        return JM_IN_SIMD_REGISTERS;
    return space == JM_GM ? JM_IN_TENSOR : space == JM_LOCAL ? JM_IN_THREAD : JM_IN_SHARED;
}

static void note_use(survey *s, const jm_use_of *use, int64_t weight)
{
    const jm_buffer *buffer = use->ref->buffer;
    jm_cuda_buffer *storage = jm_cu_storage_of(s->plan, buffer);
    if (storage->home == JM_UNUSED) {
        storage->home = first_choice(s, buffer->space);
        storage->first = s->position;
    }
    s->plan->buffers.items[buffer->id].is_named = true;
    storage->last = s->position;
    storage->weight += weight;
    storage->is_read |= use->effect & JM_READS;
    storage->is_written |= use->effect & JM_WRITES;
    storage->has_slots |= use->ref->slot != NULL;
    storage->is_exact |=
        jm_cu_is_matrix_space(buffer->space) &&
        (buffer != buffer->storage || buffer->layout == JM_SCALES || jm_has_form(use->stmt, JM_FORM_DEBUG));
    storage->is_tracked |= jm_cu_is_fetch(use->stmt) && use->effect == JM_WRITES &&
                           (s->plan->is_merged || !starts_at_origin(use->ref));
    if (s->task && s->task->task == JM_TASK_SIMT && use->effect & JM_WRITES)
        storage->slots = (int)jm_max(storage->slots, jm_ceil_div(s->task->threads, JM_CUBE_THREADS));
    storage->needs_memory |= buffer->space == JM_L0C && !suits_registers(use);
    storage->is_summed |= use->effect == JM_MODIFIES;
}

/* The statements of a task run side by side, so they have one position. */
static void survey_block(survey *s, const jm_block *block, int64_t weight)
{
    for (const jm_stmt *stmt = block->first; stmt; stmt = stmt->next) {
        int first = s->position += !s->task;
        jm_uses uses = jm_cu_own_uses(s->plan->module, stmt);
        JM_EACH (use, uses)
            note_use(s, use, weight);
        bool is_loop = jm_is_loop(stmt), is_task = stmt->kind == JM_TASK;
        if (is_task)
            s->task = stmt;
        survey_block(s, &stmt->body,
                     is_loop || is_task ? jm_min(weight * LOOP_WEIGHT, JM_MOST_WEIGHT) : weight);
        survey_block(s, &stmt->otherwise, weight);
        if (is_task)
            s->task = NULL;
        if (is_loop && !s->task)
            JM_PUSH(s->plan->module->arena, s->loops, (span){stmt, first, s->position});
    }
}

/* A buffer that a loop uses is live throughout it, unless each trip makes it anew. That is not asked of
 * plain vector work, where reuse would only add barriers. */
static void stretch(const jm_plan *plan, const jm_buffer *buffer, const span *loop)
{
    jm_cuda_buffer *storage = jm_cu_storage_of(plan, buffer);
    if (storage->home == JM_UNUSED || storage->last < loop->first || loop->last < storage->first)
        return;
    if ((plan->kind == JM_CUBE || plan->holds_tiles) && loop->first < storage->first &&
        storage->last <= loop->last && !storage->has_slots && jm_cu_is_private(plan, loop->loop, buffer))
        return;
    storage->first = (int)jm_min(storage->first, loop->first);
    storage->last = (int)jm_max(storage->last, loop->last);
}

int jm_cu_survey(jm_plan *plan)
{
    jm_module *module = plan->module;
    while (plan->buffers.count < module->buffers.count)
        JM_PUSH(module->arena, plan->buffers, (jm_cuda_buffer){.slots = 1});
    survey s = {.plan = plan};
    survey_block(&s, plan->body, 1);
    JM_EACH (loop, s.loops)
        JM_EACH (buffer, module->buffers)
            if ((*buffer)->storage == *buffer && (*buffer)->space != JM_GM)
                stretch(plan, *buffer, loop);
    return s.position + 1;
}
