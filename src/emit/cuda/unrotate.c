/* Undoes double buffering that was written by hand, where it overflows shared memory:
 *
 *     a[0] = f(0); for k: { if k < n - 1: a[(k + 1) % 2] = f(k + 1); use a[k % 2] }
 *
 * becomes `for k: { a = f(k); use a }`, which later steps cut and overlap in their own way. */
#include "emit/cuda/plan.h"

typedef struct rotation {
    jm_plan *plan;
    jm_module *module;
    jm_stmt *loop, *guard, *fetch;
    const jm_buffer *planes;
    jm_buffer *single;
    const jm_expr *trip; /* in place of the loop's variable */
} rotation;

/* Also puts the guard's own lets in place. */
static const jm_expr *at_trip(void *context, const jm_expr *expr)
{
    const rotation *r = context;
    if (expr->kind != JM_EXPR_VAR)
        return expr;
    const jm_stmt *let =
        expr->var->kind == JM_VAR_LET ? jm_find_in_stmt(r->loop, jm_cu_declares, expr->var) : NULL;
    if (let)
        return jm_rewrite_expr(&(jm_rewriter){r->module, context, .expr = at_trip}, let->value);
    return expr->var == r->loop->var ? r->trip : expr;
}

/* The fetch as the trip before this one makes it. */
static jm_stmt *fetch_for(rotation *r, const jm_expr *trip)
{
    jm_stmt *fetch = jm_clone(r->module, r->fetch);
    r->trip = jm_with(r->module, JM_FN_SUB, trip, 1);
    jm_rewrite_parts(&(jm_rewriter){r->module, r, .expr = at_trip}, fetch);
    jm_simplify_parts(&r->plan->facts, fetch);
    return fetch;
}

static bool are_equal(const jm_plan *plan, const jm_expr *a, const jm_expr *b)
{
    int64_t gap;
    if (jm_constant_difference(&plan->facts, a, b, &gap))
        return gap == 0;
    if (a->kind == JM_EXPR_VAR && jm_cu_definition(plan, a->var))
        return are_equal(plan, jm_cu_definition(plan, a->var), b);
    bool holds = a->kind == JM_EXPR_CALL && b->kind == JM_EXPR_CALL && a->fn == b->fn;
    for (int i = 0; holds && i < a->arg_count; i++)
        holds = are_equal(plan, a->args[i], b->args[i]);
    return holds;
}

static bool are_same_copy(const jm_plan *plan, const jm_stmt *a, const jm_stmt *b)
{
    bool holds = jm_same_expr(a->args[2].expr, b->args[2].expr);
    for (int i = 0; i < 2 && holds; i++) {
        const jm_ref *x = a->args[i].ref, *y = b->args[i].ref;
        holds = x->buffer == y->buffer &&
                are_equal(plan, jm_offset(plan->module, x), jm_offset(plan->module, y)) &&
                are_equal(plan, x->rows, y->rows) && are_equal(plan, x->cols, y->cols) &&
                jm_same_expr(x->pitch, y->pitch) && jm_same_expr(x->step, y->step);
    }
    return holds;
}

static bool is_all_but_the_last_trip(const rotation *r, const jm_expr *test)
{
    if (test->kind != JM_EXPR_CALL || test->fn != JM_FN_LT)
        return false;
    const jm_expr *left = jm_sub(r->module, r->loop->value, jm_use(r->module, r->loop->var));
    return are_equal(r->plan, jm_sub(r->module, test->args[1], test->args[0]),
                     jm_with(r->module, JM_FN_SUB, left, 1));
}

/* Whether it is `trip % planes`, so that no two trips in a row have the same. */
static bool alternates(const rotation *r, const jm_expr *plane)
{
    return plane->kind == JM_EXPR_CALL && plane->fn == JM_FN_FLOORMOD &&
           jm_same_expr(plane->args[1], r->planes->shape[0]) && !jm_equals(plane->args[1], 1) &&
           are_equal(r->plan, plane->args[0], jm_use(r->module, r->loop->var));
}

/* Whether the buffer is used in no other way, given the fetch that a trip should make for itself. */
static bool has_no_other_use(const rotation *r, const jm_stmt *first, const jm_stmt *own)
{
    jm_uses uses = jm_cu_block_uses(r->module, &r->plan->kernel->body);
    JM_EACH (use, uses) {
        const jm_ref *ref = use->ref;
        if (!jm_cu_share_bytes(ref->buffer, r->planes))
            continue;
        bool is_read = use->effect == JM_READS && jm_contains(r->loop, use->stmt) &&
                       jm_cu_is_rectangle(ref) &&
                       are_equal(r->plan, ref->start[0], own->args[0].ref->start[0]) &&
                       jm_range_of(&r->plan->facts, jm_add(r->module, ref->start[1], ref->rows)).most <=
                           jm_cu_tile_of(r->planes).rows;
        bool pads = jm_cu_clears(use->stmt) &&
                    (jm_contains(r->guard, use->stmt) || jm_same_loc(use->stmt->loc, first->loc));
        if (ref->buffer != r->planes || ref->slot ||
            !(is_read || pads || use->stmt == first || use->stmt == r->fetch))
            return false;
    }
    return true;
}

static void drop_plane(void *context, jm_ref *ref)
{
    const rotation *r = context;
    if (ref->buffer != r->planes)
        return;
    ref->buffer = r->single;
    for (int d = 0; d < 3; d++)
        ref->start[d] = d < 2 ? ref->start[d + 1] : NULL;
}

static bool drop_writes(void *context, jm_block *block, jm_stmt *stmt)
{
    const rotation *r = context;
    if (stmt->kind == JM_OP && jm_effect_within(stmt, r->planes) & JM_WRITES)
        jm_remove(block, stmt);
    return true;
}

static void unrotate(rotation *r)
{
    jm_module *module = r->module;
    const jm_stmt *first = r->loop->prev;
    while (first && !jm_effect_within(first, r->planes))
        first = first->prev;
    jm_stmt *own = fetch_for(r, jm_use(module, r->loop->var));
    const jm_ref *dst = own->args[0].ref;
    if (!first || !jm_cu_is_fetch(first) || !jm_cu_has_pure_parts(own) || !alternates(r, dst->start[0]) ||
        !jm_equals(dst->start[1], 0) || !jm_equals(dst->start[2], 0) ||
        !jm_cu_is_invariant(r->plan, r->loop, dst->rows) ||
        !jm_cu_is_invariant(r->plan, r->loop, dst->cols) ||
        !are_same_copy(r->plan, first, fetch_for(r, r->loop->start)) || !has_no_other_use(r, first, own))
        return;
    jm_tiling tile = jm_cu_tile_of(r->planes);
    r->single = jm_cu_new_tile(module, r->planes, JM_L1, tile.rows, tile.cols);
    jm_edit_block(r->plan->body, drop_writes, r);
    jm_block copy = {0};
    jm_cu_emit_padding((jm_builder){module, &copy, own->loc}, r->single, dst->rows, dst->cols);
    jm_append(&copy, own);
    jm_splice_before(&r->loop->body, r->loop->body.first, &copy);
    jm_rewrite_stmt(&(jm_rewriter){module, r, .ref = drop_plane}, r->loop);
}

static bool visit_loop(void *context, jm_stmt *loop)
{
    jm_plan *plan = context;
    rotation r = {plan, plan->module, .loop = loop};
    if (loop->kind != JM_FOR || jm_block_may_jump(&loop->body))
        return true;
    for (r.guard = loop->body.first; r.guard; r.guard = r.guard->next) {
        if (r.guard->kind != JM_IF || !is_all_but_the_last_trip(&r, r.guard->value))
            continue;
        for (jm_stmt *stmt = r.guard->body.first, *next; stmt; stmt = next) {
            next = stmt->next;
            r.fetch = stmt;
            r.planes = jm_cu_is_fetch(stmt) ? stmt->args[0].ref->buffer : NULL;
            if (r.planes && r.planes->rank == 3 && jm_cu_is_constant_tensor(plan, stmt->args[1].ref->buffer))
                unrotate(&r);
        }
    }
    return true;
}

void jm_cu_unrotate(jm_plan *plan)
{
    if (jm_cu_bytes_in(plan, JM_BIT(JM_L1)) > plan->target->shared_bytes)
        jm_visit_block(&(jm_visitor){plan, .stmt = visit_loop}, plan->body);
}
