/* Turns work on one row at a time into operations on whole tiles. A window whose step is 0 repeats a value
 * along each row, which stands for a row's scalar and for a broadcast alike. */
#include "emit/cuda/plan.h"

static jm_ref *strided(jm_module *module, const jm_ref *start, const jm_ref *like, const jm_expr *pitch,
                       const jm_expr *step)
{
    jm_ref *window = jm_window(module, start, like->rows, like->cols, pitch);
    window->step = step;
    return window;
}

static void rewrite_broadcast(jm_module *module, jm_stmt *stmt)
{
    const jm_ref *dst = stmt->args[0].ref, *src = stmt->args[1].ref;
    const jm_expr *axis = jm_cu_arg_named(stmt, "axis")->expr, *zero = jm_int(module, 0);
    if (!jm_is_const(axis, NULL))
        return;
    stmt->op = JM_OP_MOVE;
    stmt->arg_count = 2;
    stmt->args[1].ref = jm_equals(axis, 0) ? strided(module, src, dst, zero, src->step)
                                           : strided(module, src, dst, src->step, zero);
}

typedef struct row_loop {
    const jm_plan *plan;
    const jm_stmt *loop;
} row_loop;

/* How far a reference moves with each trip, or -1 if that is not a constant. */
static int64_t pitch_of(const row_loop *l, const jm_ref *ref)
{
    const jm_facts *facts = &l->plan->facts;
    const jm_expr *offset = jm_offset(l->plan->module, ref);
    jm_linear form = jm_linear_of(facts, offset);
    bool is_regular = ref->buffer->space == JM_UB && ref->buffer->layout == JM_ROW_MAJOR &&
                      jm_is_pure(offset) && !jm_is_nonlinear_in(facts, &form, l->loop->var) &&
                      (!ref->slot || jm_cu_is_invariant(l->plan, l->loop, ref->slot));
    return is_regular ? jm_factor_of(&form, l->loop->var) : -1;
}

static const jm_ref *operand_of(const jm_stmt *stmt, int index)
{
    const jm_arg *arg = &stmt->args[index];
    bool is_row_scalar = arg->expr && arg->expr->kind == JM_EXPR_LOAD &&
                         jm_operand_of(stmt->op, index)->role == JM_ROLE_MEMORY_OR_VALUE;
    return is_row_scalar ? arg->expr->ref : arg->ref;
}

static bool works_on_a_row(const row_loop *l, const jm_stmt *stmt)
{
    int64_t cols;
    if (!jm_has_form(stmt, JM_FORM_MAP) && !jm_has_form(stmt, JM_FORM_CONVERT))
        return false;
    const jm_ref *dst = stmt->args[0].ref;
    if (!jm_equals(dst->rows, 1) || !jm_equals(dst->step, 1) || !jm_is_const(dst->cols, &cols) ||
        pitch_of(l, dst) < cols)
        return false;
    for (int i = 1; i < stmt->arg_count; i++)
        if (operand_of(stmt, i) ? pitch_of(l, operand_of(stmt, i)) < 0
                                : !jm_cu_is_fixed_before(l->loop, stmt->args[i].expr))
            return false;
    jm_uses uses = jm_cu_all_uses(l->plan->module, l->loop);
    JM_EACH (use, uses)
        if (jm_cu_share_bytes(use->ref->buffer, dst->buffer) && !jm_same_ref(use->ref, dst))
            return false;
    return true;
}

static const jm_expr *at_first_trip(void *context, const jm_expr *expr)
{
    const row_loop *l = context;
    return jm_is_var(expr, l->loop->var) ? l->loop->start : expr;
}

static void widen_op(row_loop *l, jm_stmt *stmt)
{
    jm_module *module = l->plan->module;
    jm_ref shape = *stmt->args[0].ref;
    shape.rows = jm_int(module, jm_cu_constant_trips(l->loop));
    for (int i = 0; i < stmt->arg_count; i++) {
        const jm_ref *row = operand_of(stmt, i);
        if (row)
            stmt->args[i] = (jm_arg){.ref = strided(module, row, &shape, jm_int(module, pitch_of(l, row)),
                                                    row->kind == JM_WINDOW ? row->step : jm_int(module, 0))};
    }
    jm_rewrite_parts(&(jm_rewriter){module, l, .expr = at_first_trip}, stmt);
}

static bool widen(void *context, jm_block *block, jm_stmt *stmt)
{
    row_loop l = {context, stmt};
    if (jm_has_form(stmt, JM_FORM_BROADCAST))
        rewrite_broadcast(l.plan->module, stmt);
    if (stmt->kind != JM_FOR || jm_cu_constant_trips(stmt) < 1)
        return stmt->kind != JM_TASK;
    for (const jm_stmt *op = stmt->body.first; op; op = op->next)
        if (!works_on_a_row(&l, op))
            return true;
    for (jm_stmt *op = stmt->body.first; op; op = op->next)
        widen_op(&l, op);
    jm_replace(block, stmt, &stmt->body);
    return false;
}

void jm_cu_widen(jm_plan *plan)
{
    jm_edit_block(plan->body, widen, plan);
}
