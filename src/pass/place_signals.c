/* Both kinds of core have the pipes S and MTE2, so a flag between cores that names one does not say whose it
 * is. In mainline it goes by the call beside it with the same id: to the same kind of core for the modes
 * among equals, and to the other kind for those between the Cube and the Vector cores. */
#include "ir/build.h"
#include "pass/pass.h"

enum { PIPE, ID, MODE };

static jm_core_kind owner_of(const jm_stmt *signal)
{
    jm_pipe pipe = (jm_pipe)signal->args[PIPE].expr->value.i;
    bool is_among_vectors = signal->op == JM_OP_SET_CROSS_FLAG && jm_equals(signal->args[MODE].expr, 1);
    return pipe == JM_PIPE_MTE3 || is_among_vectors ? JM_VECTOR : jm_pipe_owner(pipe);
}

static jm_core_kind core_for(const jm_block *block, const jm_stmt *signal)
{
    jm_core_kind core = owner_of(signal);
    for (const jm_stmt *other = block->first; other && core == JM_EITHER_CORE; other = other->next) {
        const jm_stmt *partner = other->kind == JM_SCOPE && other->body.first ? other->body.first : other;
        if (!jm_is_cross_flag(partner) || partner->op == signal->op || owner_of(partner) == JM_EITHER_CORE ||
            !jm_same_expr(partner->args[ID].expr, signal->args[ID].expr))
            continue;
        const jm_expr *mode = (signal->op == JM_OP_SET_CROSS_FLAG ? signal : partner)->args[MODE].expr;
        bool is_among_equals = jm_equals(mode, 0) || jm_equals(mode, 1);
        core = (owner_of(partner) == JM_CUBE) == is_among_equals ? JM_CUBE : JM_VECTOR;
    }
    return core;
}

static bool place(void *module, jm_block *block, jm_stmt *stmt)
{
    jm_core_kind core = jm_is_cross_flag(stmt) ? core_for(block, stmt) : JM_EITHER_CORE;
    if (core != JM_EITHER_CORE)
        jm_wrap(module, block, stmt, JM_SCOPE)->core = core;
    return stmt->kind != JM_SCOPE;
}

void jm_pass_place_signals(jm_module *module, jm_kernel *kernel)
{
    if (module->dialect == JM_MAINLINE)
        jm_edit_block(&kernel->body, place, module);
}
