/* Where a script gives its statements stages, the order of the data is by stage first, and by the text only
 * within one. This sorts each such block, so that later passes can go by the text alone. */
#include "pass/pass.h"

#include <stdlib.h>

typedef struct staged {
    jm_stmt *stmt;
    int64_t stage;
    int position;
} staged;

typedef struct sorter {
    int64_t *stage_of; /* by variable id, for those of the block being sorted */
    int64_t stage;
} sorter;

static int64_t marked_stage(const jm_stmt *marker)
{
    int64_t stage = 0;
    jm_is_const(marker->args[0].expr, &stage);
    return stage;
}

/* Nothing comes before the variables that it uses. */
static void follow_declaration(void *context, const jm_expr *expr)
{
    sorter *self = context;
    if (expr->kind == JM_EXPR_VAR)
        self->stage = jm_max(self->stage, self->stage_of[expr->var->id]);
}

static bool follow_assigned(void *context, jm_stmt *stmt)
{
    sorter *self = context;
    if (stmt->kind == JM_ASSIGN)
        self->stage = jm_max(self->stage, self->stage_of[stmt->var->id]);
    return true;
}

static int by_stage(const void *left, const void *right)
{
    const staged *a = left, *b = right;
    return a->stage != b->stage ? (a->stage < b->stage ? -1 : 1) : a->position - b->position;
}

static void sort_block(jm_module *module, jm_block *block)
{
    sorter self = {JM_NEW_ARRAY(module->arena, int64_t, module->vars.count), 0};
    JM_LIST(staged) list = {0};
    for (int64_t current = 0; block->first;) {
        jm_stmt *stmt = block->first;
        jm_remove(block, stmt);
        if (jm_is_op(stmt, JM_OP_STAGE)) {
            current = marked_stage(stmt);
            continue;
        }
        /* A branch only guards its statements. */
        self.stage = stmt->kind == JM_IF && jm_is_op(stmt->body.first, JM_OP_STAGE)
                         ? marked_stage(stmt->body.first)
                         : current;
        jm_visit_stmt(&(jm_visitor){&self, follow_assigned, .expr = follow_declaration}, stmt);
        if (stmt->kind == JM_LET)
            self.stage_of[stmt->var->id] = self.stage;
        staged entry = {stmt, self.stage, list.count};
        JM_PUSH(module->arena, list, entry);
    }
    if (list.count)
        qsort(list.items, (size_t)list.count, sizeof(staged), by_stage);
    JM_EACH (entry, list)
        jm_append(block, entry->stmt);
}

static void order(jm_module *module, jm_block *block)
{
    bool has_markers = false;
    for (const jm_stmt *stmt = block->first; stmt; stmt = stmt->next)
        has_markers |= jm_is_op(stmt, JM_OP_STAGE);
    if (has_markers)
        sort_block(module, block);
    for (jm_stmt *stmt = block->first; stmt; stmt = stmt->next) {
        order(module, &stmt->body);
        order(module, &stmt->otherwise);
    }
}

void jm_pass_order_stages(jm_module *module, jm_kernel *kernel)
{
    order(module, &kernel->body);
}
