/* Removes what cannot affect the result: unused values, control flow with nothing in it, and buffers that
 * nothing names. Splitting a kernel between cores leaves much of each. */
#include "pass/pass.h"

typedef struct pruner {
    bool *needed; /* by variable id */
    bool changed;
} pruner;

static void need(void *context, const jm_expr *expr)
{
    pruner *self = context;
    if (expr->kind == JM_EXPR_VAR && !self->needed[expr->var->id])
        self->changed = self->needed[expr->var->id] = true;
}

static bool matters(const pruner *self, const jm_stmt *stmt, bool jumps_matter);

static bool block_matters(const pruner *self, const jm_block *block, bool jumps_matter)
{
    for (const jm_stmt *stmt = block->first; stmt; stmt = stmt->next)
        if (matters(self, stmt, jumps_matter))
            return true;
    return false;
}

/* A jump matters only in a loop that has other work. */
static bool matters(const pruner *self, const jm_stmt *stmt, bool jumps_matter)
{
    switch (stmt->kind) {
    case JM_LET:
    case JM_ASSIGN:
        return self->needed[stmt->var->id];
    case JM_STORE:
    case JM_OP:
        return true;
    case JM_BREAK:
    case JM_CONTINUE:
        return jumps_matter;
    default:
        jumps_matter &= !jm_is_loop(stmt);
        return block_matters(self, &stmt->body, jumps_matter) ||
               block_matters(self, &stmt->otherwise, jumps_matter);
    }
}

static bool mark(void *context, jm_stmt *stmt)
{
    return matters(context, stmt, true);
}

static bool sweep(void *context, jm_block *block, jm_stmt *stmt)
{
    bool stays = matters(context, stmt, true);
    if (!stays)
        jm_remove(block, stmt);
    return stays;
}

static void prune_block(jm_module *module, jm_block *block)
{
    pruner self = {JM_NEW_ARRAY(module->arena, bool, module->vars.count), true};
    while (self.changed) {
        self.changed = false;
        jm_visit_block(&(jm_visitor){&self, .stmt = mark, .expr = need}, block);
    }
    jm_edit_block(block, sweep, &self);
}

static void note_buffer(void *context, const jm_ref *ref, jm_effect effect)
{
    (void)effect;
    bool *is_named = context;
    is_named[ref->buffer->id] = is_named[ref->buffer->storage->id] = true;
}

void jm_pass_prune(jm_module *module, jm_kernel *kernel)
{
    prune_block(module, &kernel->body);
    bool *is_named = JM_NEW_ARRAY(module->arena, bool, module->buffers.count);
    jm_visit_block(&(jm_visitor){is_named, .ref = note_buffer}, &kernel->body);
    int kept = 0;
    JM_EACH (buffer, kernel->buffers)
        if (is_named[(*buffer)->id])
            kernel->buffers.items[kept++] = *buffer;
    kernel->buffers.count = kept;
}
