/* Finds serial loops whose iterations can run side by side: in several thread blocks, since the chip has
 * far fewer cores than a GPU needs blocks, or in the warps of one, when each iteration is a small row. */
#include "emit/cuda/plan.h"

static bool has_independent_memory(const jm_plan *plan, const jm_stmt *loop, unsigned own_spaces,
                                   jm_outcomes totals)
{
    jm_uses uses = jm_cu_all_uses(plan->module, loop);
    bool *is_checked = JM_NEW_ARRAY(plan->module->arena, bool, plan->module->buffers.count);
    JM_EACH (total, totals)
        is_checked[total->registers->id] = true;
    JM_EACH (use, uses) {
        const jm_buffer *buffer = use->ref->buffer;
        if (!(use->effect & JM_WRITES) || is_checked[buffer->id])
            continue;
        is_checked[buffer->id] = true;
        bool is_own = own_spaces & JM_BIT(buffer->space);
        bool is_proved =
            is_own ? jm_cu_is_private(plan, loop, buffer->storage) : jm_cu_is_disjoint(plan, loop, buffer);
        if ((buffer->space == JM_GM && plan->target->may_alias) ||
            !(is_proved || (own_spaces & JM_BIT(JM_UB) && jm_cu_passes_trial(plan, loop, buffer))))
            return false;
    }
    return true;
}

/* `if t >= total: break`, where t only grows: every later iteration would leave there too. */
static bool is_lasting_exit(const jm_plan *plan, const jm_stmt *loop, const jm_stmt *stmt)
{
    const jm_expr *test = stmt->value;
    if (stmt->kind != JM_IF || stmt->otherwise.first || !stmt->body.first ||
        stmt->body.first->kind != JM_BREAK || test->kind != JM_EXPR_CALL || test->fn < JM_FN_LT ||
        test->fn > JM_FN_GE || jm_is_float(test->args[0]->dtype))
        return false;
    int larger = test->fn == JM_FN_LT || test->fn == JM_FN_LE;
    jm_linear form = jm_linear_of(&plan->facts, test->args[larger]);
    for (int i = 0; i < form.count; i++)
        if (!jm_cu_is_invariant(plan, loop, form.terms[i].atom) &&
            !jm_same_expr(form.terms[i].atom, jm_use(plan->module, loop->var)))
            return false;
    return jm_factor_of(&form, loop->var) >= 0 && jm_cu_is_invariant(plan, loop, test->args[!larger]);
}

static bool has_independent_control(const jm_plan *plan, const jm_stmt *loop)
{
    jm_block rest = loop->body;
    while (rest.first && (rest.first->kind == JM_LET || is_lasting_exit(plan, loop, rest.first)))
        rest.first = rest.first->next;
    return !jm_block_may_jump(&rest) && !jm_cu_carries_cell(loop) &&
           !jm_find_in_stmt(loop, jm_cu_is_sync_or_debug, NULL);
}

bool jm_cu_is_independent(const jm_plan *plan, const jm_stmt *loop, unsigned own_spaces, jm_outcomes totals)
{
    return has_independent_control(plan, loop) && has_independent_memory(plan, loop, own_spaces, totals);
}

static bool fetches(const jm_stmt *stmt, const void *unused)
{
    (void)unused;
    return jm_cu_is_fetch(stmt);
}

/* Every thread block repeats what comes before the loop, so that may not reach outside the core, nor read
 * what the loop writes. */
void jm_cu_split(jm_plan *plan)
{
    const jm_stmt *loop = plan->body->last;
    if (!loop || loop->kind != JM_FOR || jm_cu_constant_trips(loop) == 0 || jm_cu_constant_trips(loop) == 1 ||
        jm_find_in_block(plan->body, jm_cu_is_sync_or_debug, NULL))
        return;
    jm_uses inside = jm_cu_all_uses(plan->module, loop);
    jm_repetition repeats = JM_REPEATS_NOTHING;
    for (const jm_stmt *stmt = plan->body->first; stmt != loop; stmt = stmt->next) {
        jm_uses uses = jm_cu_all_uses(plan->module, stmt);
        if (uses.count > 0 && repeats != JM_REPEATS_LOOP)
            repeats = stmt->kind == JM_FOR && jm_find_in_stmt(stmt, fetches, NULL) ? JM_REPEATS_LOOP
                                                                                   : JM_REPEATS_WORK;
        JM_EACH (use, uses)
            if (use->ref->buffer->space == JM_GM &&
                (use->effect | jm_cu_effects_on(&inside, use->ref->buffer)) & JM_WRITES)
                return;
    }
    if (jm_cu_is_independent(plan, loop, ~JM_BIT(JM_GM), (jm_outcomes){0})) {
        plan->split = loop;
        plan->repeats = repeats;
    }
}
