/* Proves that a loop carries nothing in a buffer from one iteration to the next. Either each iteration
 * overwrites all of it before anything else, or each writes the same elements before it reads any, so that
 * the others are never defined. */
#include "emit/cuda/plan.h"

typedef struct question {
    const jm_plan *plan;
    const jm_stmt *loop;
    const jm_buffer *buffer;
    bool is_steady;
    const struct question *outer; /* about a loop around this one, which the answer must settle too */
} question;

static jm_effect effects_of(const question *q, const jm_stmt *stmt)
{
    jm_uses uses = jm_cu_all_uses(q->plan->module, stmt);
    return jm_cu_effects_on(&uses, q->buffer);
}

static const jm_stmt *next_user(const question *q, const jm_stmt *stmt)
{
    while (stmt && !effects_of(q, stmt))
        stmt = stmt->next;
    return stmt;
}

/* ---- Overwriting everything ---- */

/* The loops around a statement, from the innermost out. */
typedef struct nest {
    const jm_stmt *loop;
    const struct nest *outer;
} nest;

static bool names_all(const question *q, const jm_ref *ref)
{
    return ref && ref->buffer == q->buffer && !ref->slot && jm_cu_covers_buffer(ref);
}

/* Whether stores of `width` elements tile the buffer as the loops go round. A serial loop may read it too, if
 * each trip keeps to its own part. */
static bool sweeps(const question *q, const jm_ref *ref, int64_t width, const nest *loops)
{
    jm_linear form = jm_linear_of(&q->plan->facts, jm_offset(q->plan->module, ref));
    for (int level = 0, count = form.count; level < count; level++) {
        const nest *at = loops;
        while (at && jm_factor_of(&form, at->loop->var) != width)
            at = at->outer;
        int64_t trips = at && jm_equals(at->loop->start, 0) ? jm_cu_constant_trips(at->loop) : 0;
        if (trips < 2 || __builtin_mul_overflow(width, trips, &width) ||
            !(at->loop->loop == JM_PARALLEL || effects_of(q, at->loop) == JM_WRITES ||
              jm_cu_is_disjoint(q->plan, at->loop, q->buffer)))
            return false;
    }
    return ref->buffer == q->buffer && !ref->slot && form.constant == 0 &&
           width == jm_element_count(q->buffer);
}

static const jm_stmt *outermost_loop(const question *q)
{
    return q->outer ? outermost_loop(q->outer) : q->loop;
}

static bool starts_with_init(const question *q, const jm_stmt *product, const nest *loops)
{
    jm_module *module = q->plan->module;
    const jm_expr *init = jm_cu_arg_named(product, "init")->expr;
    if (init->kind == JM_EXPR_VAR && jm_cu_definition(q->plan, init->var))
        init = jm_cu_definition(q->plan, init->var);
    for (; loops; loops = loops->outer)
        init = jm_substitute(module, init, loops->loop->var,
                             jm_cast(module, loops->loop->var->dtype, loops->loop->start));
    return jm_equals(jm_simplify(&q->plan->facts, init), 1);
}

/* A copy with a tail is a fill if it is cut short, and a fetch of what there is. */
static bool is_padded_copy(const question *q, const jm_stmt *guard)
{
    const jm_stmt *fill = guard->body.first, *fetch = next_user(q, guard->next);
    return fill && !fill->next && !guard->otherwise.first && jm_has_form(fill, JM_FORM_MAP) &&
           names_all(q, fill->args[0].ref) && fetch && jm_cu_is_fetch(fetch) && fetch->loc.file &&
           jm_same_loc(fetch->loc, fill->loc);
}

static bool overwrites(const question *q, const jm_stmt *stmt, const nest *loops)
{
    switch (stmt ? stmt->kind : JM_LET) {
    case JM_OP:
        if (jm_cu_is_product(stmt, NULL))
            return names_all(q, stmt->args[0].ref) && starts_with_init(q, stmt, loops);
        if (stmt->op == JM_OP_VST && q->buffer->space == JM_UB && q->buffer->layout == JM_ROW_MAJOR)
            return jm_cu_enables_every_lane(q->plan, stmt, stmt->args[1].ref->buffer->dtype) &&
                   sweeps(q, stmt->args[0].ref, JM_REGISTER_BYTES / jm_size_of(q->buffer->dtype), loops);
        if (jm_has_form(stmt, JM_FORM_SIMD) || jm_has_form(stmt, JM_FORM_LANEWISE))
            return effects_of(q, stmt) == JM_WRITES && q->buffer->space == JM_REGISTERS &&
                   jm_version_bytes(q->buffer) == jm_register_bytes(q->buffer);
        return !jm_has_form(stmt, JM_FORM_IRREGULAR) && effects_of(q, stmt) == JM_WRITES &&
               names_all(q, stmt->args[0].ref);
    case JM_STORE:
        return effects_of(q, stmt) == JM_WRITES && sweeps(q, stmt->ref, 1, loops);
    case JM_IF:
        return is_padded_copy(q, stmt) || (overwrites(q, next_user(q, stmt->body.first), loops) &&
                                           overwrites(q, next_user(q, stmt->otherwise.first), loops));
    case JM_FOR:
        return (jm_cu_constant_trips(stmt) > 0 ||
                (q->loop && jm_cu_is_invariant(q->plan, outermost_loop(q), stmt->start) &&
                 jm_cu_is_invariant(q->plan, outermost_loop(q), stmt->value))) &&
               !jm_block_may_jump(&stmt->body) &&
               overwrites(q, next_user(q, stmt->body.first), &(nest){stmt, loops});
    case JM_TASK:
        return overwrites(q, next_user(q, stmt->body.first), loops);
    default:
        return false;
    }
}

bool jm_cu_overwrites(const jm_plan *plan, const jm_stmt *stmt, const jm_buffer *storage)
{
    return overwrites(&(question){plan, NULL, storage, true, NULL}, stmt, NULL);
}

/* ---- Writing the same elements ---- */

static bool follows_a_loop(const question *q, const jm_expr *expr)
{
    return jm_depends_on(&q->plan->facts, expr, q->loop->var) || (q->outer && follows_a_loop(q->outer, expr));
}

static void check_steady(void *context, const jm_expr *expr)
{
    question *q = context;
    q->is_steady &= jm_is_pure(expr) && !follows_a_loop(q, expr);
    const jm_stmt *let =
        expr->kind == JM_EXPR_VAR ? jm_find_in_stmt(outermost_loop(q), jm_cu_declares, expr->var) : NULL;
    if (let && q->is_steady)
        jm_visit_expr(&(jm_visitor){.context = q, .expr = check_steady}, let->value);
}

static void check_mask(question *q, const jm_buffer *mask)
{
    jm_uses uses = jm_cu_all_uses(q->plan->module, outermost_loop(q));
    JM_EACH (use, uses)
        if (use->ref->buffer->storage == mask->storage && use->effect & JM_WRITES) {
            q->is_steady &= jm_is_op(use->stmt, JM_OP_PSET);
            jm_visit_parts(&(jm_visitor){.context = q, .expr = check_steady}, use->stmt);
        }
}

static bool check_footprint(void *context, jm_stmt *stmt)
{
    question *q = context;
    jm_visitor steady = {.context = q, .expr = check_steady};
    if (stmt->kind == JM_IF || jm_is_loop(stmt))
        jm_visit_parts(&steady, stmt);
    jm_uses uses = jm_cu_own_uses(q->plan->module, stmt);
    JM_EACH (use, uses) {
        if (!(use->effect & JM_WRITES) || !jm_cu_share_bytes(use->ref->buffer, q->buffer))
            continue;
        q->is_steady &= !jm_has_form(stmt, JM_FORM_IRREGULAR) &&
                        (!jm_has_form(stmt, JM_FORM_SIMD) || jm_cu_simd_bytes(stmt));
        jm_visit_ref(&steady, use->ref, use->effect);
        if (stmt->kind == JM_OP && jm_cu_arg_named(stmt, "mask") && stmt->op != JM_OP_PSET)
            check_mask(q, jm_cu_arg_named(stmt, "mask")->ref->buffer);
    }
    return q->is_steady;
}

static bool writes_steadily(question *q, const jm_stmt *stmt)
{
    bool has_read = false;
    for (q->is_steady = true; stmt && q->is_steady; stmt = next_user(q, stmt->next)) {
        jm_effect effects = effects_of(q, stmt);
        has_read |= effects & JM_READS;
        if (effects & JM_WRITES && has_read)
            return false;
        if (effects & JM_WRITES)
            jm_visit_stmt(&(jm_visitor){.context = q, .stmt = check_footprint}, (jm_stmt *)stmt);
    }
    return q->is_steady;
}

static bool carries_nothing(question *q, const jm_block *block)
{
    const jm_stmt *first = next_user(q, block->first);
    if (!first || overwrites(q, first, NULL))
        return true;
    jm_uses own = jm_cu_own_uses(q->plan->module, first);
    if (!first->body.first || first->otherwise.first || next_user(q, first->next) ||
        jm_cu_effects_on(&own, q->buffer))
        return writes_steadily(q, first);
    if (first->kind == JM_IF)
        return carries_nothing(q, &first->body);
    bool is_serial = first->kind == JM_FOR && first->loop != JM_PARALLEL;
    if (is_serial && overwrites(q, next_user(q, first->body.first), NULL))
        return true;
    if (is_serial && carries_nothing(&(question){q->plan, first, q->buffer, true, q}, &first->body))
        return true;
    if (first->kind == JM_TASK && first->task == JM_TASK_SIMD && carries_nothing(q, &first->body))
        return true;
    return writes_steadily(q, first);
}

bool jm_cu_is_private(const jm_plan *plan, const jm_stmt *loop, const jm_buffer *storage)
{
    jm_uses inside = jm_cu_all_uses(plan->module, loop),
            everywhere = jm_cu_block_uses(plan->module, plan->body);
    question q = {plan, loop, storage, true, NULL};
    return jm_cu_count_uses(&inside, storage) == jm_cu_count_uses(&everywhere, storage) &&
           (storage->is_generated || carries_nothing(&q, &loop->body));
}
