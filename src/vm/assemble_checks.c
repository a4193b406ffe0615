/* Steps that look for mistakes within a task: threads that race, and divisors of zero.
 *
 * A round is what threads do with no barrier that could order it: one parallel nest, or one statement outside
 * any. Upstream puts a barrier between two rounds that meet in UB, unless the script has switched that off.
 */
#include "vm/task_assembler.h"

#include <math.h>

enum { MOST_LOOPS = 16, ASSUMED_TRIPS = 1024 };

static bool is_checked(const jm_task_assembler *ta)
{
    return ta->task->kind == JM_TASK_SIMT && ta->task->threads > 1;
}

static bool is_manual(const jm_task_assembler *ta, const jm_buffer *buffer)
{
    return ta->module->options[JM_NO_THREAD_SYNC] && buffer->space == JM_UB;
}

/* ---- Which buffers need watching ---- */

typedef struct survey {
    const jm_buffer *storage;
    const jm_ref *first;
    const jm_stmt *loops[MOST_LOOPS];
    int loop_count;
    bool is_stored, is_irregular;
} survey;

static bool note_loop(void *context, jm_stmt *stmt)
{
    survey *self = context;
    if (stmt->kind == JM_FOR && self->loop_count < MOST_LOOPS)
        self->loops[self->loop_count++] = stmt;
    self->is_stored |= stmt->kind == JM_STORE && stmt->ref->buffer->storage == self->storage;
    return true;
}

static void note_ref(void *context, const jm_ref *ref, jm_effect effect)
{
    (void)effect;
    survey *self = context;
    if (ref->buffer->storage != self->storage)
        return;
    self->first = self->first ? self->first : ref;
    self->is_irregular |= !jm_same_ref(ref, self->first);
}

static survey survey_of(jm_stmt *stmt, const jm_buffer *buffer)
{
    survey found = {.storage = buffer->storage};
    jm_visit_stmt(&(jm_visitor){&found, note_loop, .ref = note_ref}, stmt);
    return found;
}

/* Whether each loop's stride clears all that the loops with no greater stride span. */
static bool separates_iterations(const jm_task_assembler *ta, const survey *found, const jm_linear *offset)
{
    const jm_facts *facts = &ta->as->facts;
    for (int i = 0; i < found->loop_count; i++) {
        const jm_stmt *loop = found->loops[i];
        double stride = fabs((double)jm_factor_of(offset, loop->var)), span = 0;
        for (int j = 0; j < found->loop_count; j++) {
            const jm_stmt *other = found->loops[j];
            double step = fabs((double)jm_factor_of(offset, other->var));
            if (j != i && step <= stride)
                span += step * ((double)jm_difference_range(facts, other->value, other->start).most - 1);
        }
        if (jm_is_nonlinear_in(facts, offset, loop->var) ||
            (stride <= span && (stride > 0 || loop->loop == JM_PARALLEL)))
            return false;
    }
    return true;
}

static bool follows_thread(const jm_linear *offset)
{
    for (const struct jm_term *term = offset->terms; term < offset->terms + offset->count; term++)
        if (jm_is_builtin(term->atom, JM_THREAD_ID))
            return true;
    return false;
}

static bool may_race(const jm_task_assembler *ta, const jm_buffer *buffer)
{
    if (!is_checked(ta) || !ta->round || jm_is_private(buffer))
        return false;
    survey found = survey_of(is_manual(ta, buffer) ? ta->stmt : ta->round, buffer);
    if (!found.is_stored || found.is_irregular || is_manual(ta, buffer))
        return found.is_stored;
    jm_linear offset = jm_linear_of(&ta->as->facts, jm_offset(ta->module, found.first));
    return ta->round->kind == JM_FOR ? !separates_iterations(ta, &found, &offset) : !follows_thread(&offset);
}

/* ---- Steps ---- */

static void add_fence(jm_task_assembler *ta, jm_steps *steps, int position, bool forgets)
{
    if (!ta->task->watch_log)
        ta->task->watch_log = jm_reserve_scratch(ta, jm_watch_log_bytes());
    JM_PUSH(ta->arena, *steps, (jm_step){0});
    memmove(&steps->items[position + 1], &steps->items[position],
            (size_t)(steps->count - 1 - position) * sizeof *steps->items);
    steps->items[position] = (jm_step){JM_STEP_FENCE, .count = forgets};
}

void jm_assemble_barrier(jm_task_assembler *ta)
{
    if (is_checked(ta) && (ta->module->options[JM_NO_THREAD_SYNC] || ta->agent))
        add_fence(ta, ta->steps, ta->steps->count, true);
}

jm_round_state jm_enter_statement(jm_task_assembler *ta, jm_stmt *stmt)
{
    jm_round_state before = {ta->round, ta->agent, ta->steps->count};
    bool is_parallel = stmt->kind == JM_FOR && stmt->loop == JM_PARALLEL;
    if (!ta->round && (is_parallel || !stmt->body.first)) {
        ta->round = stmt;
        ta->is_round_watched = false;
    }
    return before;
}

void jm_number_iterations(jm_task_assembler *ta, const jm_stmt *loop)
{
    if (loop->loop != JM_PARALLEL || !is_checked(ta))
        return;
    jm_module *module = ta->module;
    const jm_expr *index = jm_cast(module, JM_I32, jm_use(module, loop->var));
    const jm_expr *trips =
        jm_is_pure(loop->value) ? jm_cast(module, JM_I32, loop->value) : jm_int(module, ASSUMED_TRIPS);
    ta->agent = ta->agent
                    ? jm_binary(module, JM_FN_ADD, jm_binary(module, JM_FN_MUL, ta->agent, trips), index)
                    : index;
}

void jm_leave_statement(jm_task_assembler *ta, jm_round_state before)
{
    if (!before.round && ta->round && ta->is_round_watched)
        add_fence(ta, ta->steps, before.first_step, !ta->module->options[JM_NO_THREAD_SYNC]);
    ta->round = before.round;
    ta->agent = before.agent;
}

bool jm_assemble_watch(jm_task_assembler *ta, const jm_place *place, int stored)
{
    if (!may_race(ta, place->buffer))
        return false;
    int agent = jm_lane_expr(ta, ta->agent ? ta->agent : jm_builtin_value(ta->module, JM_THREAD_ID));
    jm_add_step(ta, (jm_step){JM_STEP_WATCH, .count = stored ? 2 : 1, .args = {agent, stored},
                              .width = ta->agent ? 1 : JM_WARP, .place = *place});
    jm_release(ta, agent);
    ta->is_round_watched = true;
    if (!ta->task->watched_word)
        ta->task->watched_word = jm_new_words(ta->as, 1);
    return true;
}
