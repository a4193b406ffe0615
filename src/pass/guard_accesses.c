/* Guards the single GM elements that upstream guards: in the adapter those in an innermost loop, in mainline
 * those in a simt task. Outside the declared shape, a load gives 0 and a store is skipped. */
#include "ir/build.h"
#include "pass/pass.h"

static const jm_expr *is_inside(const jm_facts *facts, const jm_ref *element)
{
    jm_module *module = facts->module;
    const jm_expr *inside = jm_bool(module, true);
    for (int d = 0; element->buffer->space == JM_GM && d < element->buffer->rank; d++) {
        inside = jm_binary(module, JM_FN_AND, inside, jm_with(module, JM_FN_GE, element->start[d], 0));
        inside = jm_binary(module, JM_FN_AND, inside,
                           jm_binary(module, JM_FN_LT, element->start[d], element->buffer->shape[d]));
    }
    return jm_simplify(facts, inside);
}

static const jm_expr *guard_load(void *context, const jm_expr *expr)
{
    const jm_facts *facts = context;
    /* A guard repeats the indices, so guards within guards would multiply without bound. */
    if (expr->kind != JM_EXPR_LOAD || expr->depth > 24)
        return expr;
    return jm_select(facts->module, is_inside(facts, expr->ref), expr,
                     jm_const(facts->module, expr->dtype, (jm_scalar){0}));
}

static bool guard(void *context, jm_block *block, jm_stmt *stmt)
{
    const jm_facts *facts = context;
    jm_rewrite_parts(&(jm_rewriter){facts->module, context, .expr = guard_load}, stmt);
    const jm_expr *inside = stmt->kind == JM_STORE ? is_inside(facts, stmt->ref) : NULL;
    if (inside && !jm_equals(inside, 1))
        jm_wrap(facts->module, block, stmt, JM_IF)->value = inside;
    return true;
}

static bool guard_where_due(void *context, jm_stmt *stmt)
{
    const jm_facts *facts = context;
    bool is_due = stmt->kind == JM_TASK && stmt->task == JM_TASK_SIMT;
    if (facts->module->dialect == JM_ADAPTER && stmt->kind == JM_FOR)
        is_due = !jm_holds_kind(&stmt->body, JM_FOR);
    if (is_due)
        jm_edit_block(&stmt->body, guard, context);
    return !is_due;
}

void jm_pass_guard_accesses(jm_module *module, jm_kernel *kernel)
{
    if (module->options[JM_NO_GUARDS])
        return;
    jm_facts facts = jm_gather_facts(module, kernel);
    jm_visit_block(&(jm_visitor){&facts, .stmt = guard_where_due}, &kernel->body);
}
