/* Removes what only spoke to the passes, and the loops that held nothing else. */
#include "pass/pass.h"

static bool drop(void *context, jm_block *block, jm_stmt *stmt)
{
    bool is_hint = stmt->kind == JM_OP &&
                   (stmt->op == JM_OP_CLAIM || stmt->op == JM_OP_ROTATE || stmt->op == JM_OP_STAGGER);
    if (is_hint)
        jm_remove(block, stmt);
    *(bool *)context |= is_hint;
    return !is_hint;
}

void jm_pass_drop_hints(jm_module *module, jm_kernel *kernel)
{
    bool has_dropped = false;
    jm_edit_block(&kernel->body, drop, &has_dropped);
    for (jm_stmt *scope = kernel->body.first; has_dropped && scope; scope = scope->next) {
        jm_kernel core = {.body = scope->body};
        jm_pass_prune(module, &core);
        scope->body = core.body;
    }
}
