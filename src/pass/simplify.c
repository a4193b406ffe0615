/* Folds what ranges and linear forms decide: constants, comparisons, branches, and loops that never run. */
#include "pass/pass.h"

static bool simplify(void *context, jm_block *block, jm_stmt *stmt)
{
    const jm_facts *facts = context;
    jm_simplify_parts(facts, stmt);
    if (stmt->kind == JM_IF && jm_is_const(stmt->value, NULL)) {
        jm_block *taken = stmt->value->value.i ? &stmt->body : &stmt->otherwise;
        jm_edit_block(taken, simplify, context);
        jm_replace(block, stmt, taken);
        return false;
    }
    bool never_runs =
        (stmt->kind == JM_WHILE && jm_equals(stmt->value, 0)) ||
        (stmt->kind == JM_FOR && jm_difference_range(facts, stmt->value, stmt->start).most <= 0);
    if (never_runs)
        jm_remove(block, stmt);
    return !never_runs;
}

void jm_pass_simplify(jm_module *module, jm_kernel *kernel)
{
    jm_facts facts = jm_gather_facts(module, kernel);
    jm_edit_block(&kernel->body, simplify, &facts);
}
