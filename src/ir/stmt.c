/* Building statements and editing blocks. */
#include "ir/ir.h"

jm_stmt *jm_new_stmt(jm_module *module, jm_stmt_kind kind, jm_loc loc)
{
    jm_stmt *stmt = JM_NEW(module->arena, jm_stmt);
    stmt->kind = kind;
    stmt->loc = loc;
    return stmt;
}

static jm_dtype dtype_for(const jm_stmt *stmt, int index)
{
    const jm_operand_info *operand = jm_operand_of(stmt->op, index);
    switch (operand->role) {
    case JM_ROLE_MEMORY_OR_VALUE:
    case JM_ROLE_VALUE:
        return stmt->args[operand->like].ref->buffer->dtype;
    case JM_ROLE_FLAG:
        return JM_BOOL;
    case JM_ROLE_REAL:
        return JM_F32;
    case JM_ROLE_REST:
        return stmt->args[index].expr->dtype;
    default:
        return JM_I64;
    }
}

jm_stmt *jm_new_op(jm_module *module, jm_op op, jm_loc loc, int count, const jm_arg *args)
{
    jm_stmt *stmt = jm_new_stmt(module, JM_OP, loc);
    stmt->op = op;
    stmt->arg_count = count;
    stmt->args = JM_NEW_ARRAY(module->arena, jm_arg, count);
    for (int i = 0; i < count; i++) {
        stmt->args[i] = args[i];
        if (args[i].expr)
            stmt->args[i].expr = jm_cast(module, dtype_for(stmt, i), args[i].expr);
    }
    return stmt;
}

typedef struct cloner {
    jm_module *module;
    jm_var **renamed; /* by id */
} cloner;

static const jm_expr *rename_use(void *context, const jm_expr *expr)
{
    cloner *self = context;
    jm_var *renamed = expr->kind == JM_EXPR_VAR ? self->renamed[expr->var->id] : NULL;
    return renamed ? jm_use(self->module, renamed) : expr;
}

static jm_stmt *clone(cloner *self, const jm_stmt *stmt)
{
    jm_module *module = self->module;
    jm_stmt *copy = JM_NEW(module->arena, jm_stmt);
    *copy = *stmt;
    copy->prev = copy->next = NULL;
    copy->body = copy->otherwise = (jm_block){0};
    copy->args = JM_NEW_ARRAY(module->arena, jm_arg, stmt->arg_count);
    for (int i = 0; i < stmt->arg_count; i++)
        copy->args[i] = stmt->args[i];
    jm_rewrite_parts(&(jm_rewriter){module, self, .expr = rename_use}, copy);

    const jm_var *var = stmt->var;
    if (var && stmt->kind != JM_ASSIGN)
        self->renamed[var->id] = jm_new_var(module, var->name, var->kind, var->dtype, var->loc);
    if (var && self->renamed[var->id])
        copy->var = self->renamed[var->id];
    for (const jm_stmt *child = stmt->body.first; child; child = child->next)
        jm_append(&copy->body, clone(self, child));
    for (const jm_stmt *child = stmt->otherwise.first; child; child = child->next)
        jm_append(&copy->otherwise, clone(self, child));
    return copy;
}

jm_stmt *jm_clone(jm_module *module, const jm_stmt *stmt)
{
    return clone(&(cloner){module, JM_NEW_ARRAY(module->arena, jm_var *, module->vars.count)}, stmt);
}

void jm_insert_before(jm_block *block, jm_stmt *position, jm_stmt *stmt)
{
    stmt->next = position;
    stmt->prev = position ? position->prev : block->last;
    *(stmt->prev ? &stmt->prev->next : &block->first) = stmt;
    *(position ? &position->prev : &block->last) = stmt;
}

void jm_insert_after(jm_block *block, jm_stmt *position, jm_stmt *stmt)
{
    jm_insert_before(block, position ? position->next : block->first, stmt);
}

void jm_append(jm_block *block, jm_stmt *stmt)
{
    jm_insert_before(block, NULL, stmt);
}

void jm_remove(jm_block *block, jm_stmt *stmt)
{
    *(stmt->prev ? &stmt->prev->next : &block->first) = stmt->next;
    *(stmt->next ? &stmt->next->prev : &block->last) = stmt->prev;
    stmt->prev = stmt->next = NULL;
}

void jm_splice_before(jm_block *block, jm_stmt *position, jm_block *statements)
{
    while (statements->first) {
        jm_stmt *moved = statements->first;
        jm_remove(statements, moved);
        jm_insert_before(block, position, moved);
    }
}

void jm_replace(jm_block *block, jm_stmt *stmt, jm_block *replacement)
{
    jm_splice_before(block, stmt, replacement);
    jm_remove(block, stmt);
}

static bool may_be_set(const jm_stmt *stmt, const char *name)
{
    int index = jm_operand_named(stmt->op, name);
    return index >= 0 && !jm_equals(stmt->args[index].expr, 0);
}

jm_effect jm_effect_on(const jm_stmt *stmt, int index)
{
    jm_effect effect = jm_operand_of(stmt->op, index)->effect;
    if (index > 0 || !(effect & JM_WRITES))
        return effect;
    if (stmt->op == JM_OP_ATOMIC_ADD || may_be_set(stmt, "combine"))
        return JM_ATOMIC;
    if (may_be_set(stmt, "accumulate") || may_be_set(stmt, "merge"))
        return JM_MODIFIES;
    int init = jm_operand_named(stmt->op, "init");
    return init >= 0 && jm_equals(stmt->args[init].expr, 1) ? JM_WRITES : effect;
}

jm_block *jm_core_program(const jm_kernel *kernel, jm_core_kind core)
{
    for (jm_stmt *scope = kernel->body.first; scope; scope = scope->next)
        if (scope->kind == JM_SCOPE && scope->core == core)
            return &scope->body;
    return NULL;
}
