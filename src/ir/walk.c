/* Visiting and rewriting the IR. */
#include "ir/ir.h"

enum { MAX_REF_PARTS = 2 * JUMAR_MAX_RANK + 5 };

/* Lists where a reference keeps its expressions. */
static int parts_of(jm_ref *ref, const jm_expr **parts[MAX_REF_PARTS])
{
    int count = 0;
    if (ref->slot)
        parts[count++] = &ref->slot;
    for (int i = 0; i < ref->buffer->rank; i++) {
        parts[count++] = &ref->start[i];
        if (ref->kind == JM_REGION)
            parts[count++] = &ref->extent[i];
    }
    if (ref->kind == JM_WINDOW) {
        parts[count++] = &ref->rows;
        parts[count++] = &ref->cols;
        parts[count++] = &ref->pitch;
        parts[count++] = &ref->step;
    }
    return count;
}

void jm_visit_ref(const jm_visitor *visitor, const jm_ref *ref, jm_effect effect)
{
    const jm_expr **parts[MAX_REF_PARTS];
    int count = parts_of((jm_ref *)ref, parts);
    for (int i = 0; i < count; i++)
        jm_visit_expr(visitor, *parts[i]);
    if (visitor->ref)
        visitor->ref(visitor->context, ref, effect);
}

void jm_visit_expr(const jm_visitor *visitor, const jm_expr *expr)
{
    if (!expr)
        return;
    for (int i = 0; i < expr->arg_count; i++)
        jm_visit_expr(visitor, expr->args[i]);
    if (expr->kind == JM_EXPR_LOAD)
        jm_visit_ref(visitor, expr->ref, JM_READS);
    if (visitor->expr)
        visitor->expr(visitor->context, expr);
}

void jm_visit_parts(const jm_visitor *visitor, const jm_stmt *stmt)
{
    jm_visit_expr(visitor, stmt->start);
    jm_visit_expr(visitor, stmt->value);
    jm_visit_expr(visitor, stmt->count);
    if (stmt->ref)
        jm_visit_ref(visitor, stmt->ref, JM_WRITES);
    for (int i = 0; i < stmt->arg_count; i++) {
        jm_visit_expr(visitor, stmt->args[i].expr);
        if (stmt->args[i].ref)
            jm_visit_ref(visitor, stmt->args[i].ref, jm_effect_on(stmt, i));
    }
}

void jm_visit_stmt(const jm_visitor *visitor, jm_stmt *stmt)
{
    if (visitor->stmt && !visitor->stmt(visitor->context, stmt))
        return;
    if (visitor->expr || visitor->ref)
        jm_visit_parts(visitor, stmt);
    jm_visit_block(visitor, &stmt->body);
    jm_visit_block(visitor, &stmt->otherwise);
}

void jm_visit_block(const jm_visitor *visitor, const jm_block *block)
{
    for (jm_stmt *stmt = block->first; stmt; stmt = stmt->next)
        jm_visit_stmt(visitor, stmt);
}

const jm_stmt *jm_find_in_block(const jm_block *block, jm_stmt_test *test, const void *context)
{
    const jm_stmt *found = NULL;
    for (const jm_stmt *stmt = block->first; stmt && !found; stmt = stmt->next)
        found = jm_find_in_stmt(stmt, test, context);
    return found;
}

const jm_stmt *jm_find_in_stmt(const jm_stmt *stmt, jm_stmt_test *test, const void *context)
{
    const jm_stmt *found = test(stmt, context) ? stmt : jm_find_in_block(&stmt->body, test, context);
    return found ? found : jm_find_in_block(&stmt->otherwise, test, context);
}

static bool is_of_kind(const jm_stmt *stmt, const void *kind)
{
    return stmt->kind == *(const jm_stmt_kind *)kind;
}

bool jm_holds_kind(const jm_block *block, jm_stmt_kind kind)
{
    return jm_find_in_block(block, is_of_kind, &kind);
}

static bool is_that_op(const jm_stmt *stmt, const void *op)
{
    return jm_is_op(stmt, *(const jm_op *)op);
}

bool jm_holds_op(const jm_block *block, jm_op op)
{
    return jm_find_in_block(block, is_that_op, &op);
}

static bool add_core(void *cores, jm_stmt *stmt)
{
    if (stmt->kind == JM_SCOPE)
        *(unsigned *)cores |= JM_BIT(stmt->core);
    return true;
}

unsigned jm_cores_in(const jm_stmt *stmt)
{
    unsigned cores = 0;
    jm_visit_stmt(&(jm_visitor){&cores, .stmt = add_core}, (jm_stmt *)stmt);
    return cores;
}

const jm_ref *jm_rewrite_ref(const jm_rewriter *rewriter, const jm_ref *ref)
{
    if (!ref)
        return NULL;
    jm_ref copy;
    memcpy(&copy, ref, sizeof copy);
    const jm_expr **parts[MAX_REF_PARTS];
    int count = parts_of(&copy, parts);
    bool changed = rewriter->ref != NULL;
    for (int i = 0; i < count; i++) {
        const jm_expr *part = jm_rewrite_expr(rewriter, *parts[i]);
        changed |= part != *parts[i];
        *parts[i] = part;
    }
    if (rewriter->ref)
        rewriter->ref(rewriter->context, &copy);
    return changed ? jm_copy_ref(rewriter->module, &copy) : ref;
}

static const jm_expr *rebuild(jm_module *module, const jm_expr *expr, const jm_expr *const *args)
{
    switch (expr->kind) {
    case JM_EXPR_CALL:
        return jm_call(module, expr->fn, args);
    case JM_EXPR_CAST:
        return jm_cast(module, expr->dtype, args[0]);
    case JM_EXPR_BITCAST:
        return jm_bitcast(module, expr->dtype, args[0]);
    default:
        return jm_select(module, args[0], args[1], args[2]);
    }
}

const jm_expr *jm_rewrite_expr(const jm_rewriter *rewriter, const jm_expr *expr)
{
    if (!expr)
        return NULL;
    const jm_expr *args[3] = {0};
    bool changed = false;
    for (int i = 0; i < expr->arg_count; i++) {
        args[i] = jm_rewrite_expr(rewriter, expr->args[i]);
        changed |= args[i] != expr->args[i];
    }
    if (changed) {
        expr = rebuild(rewriter->module, expr, args);
    } else if (expr->kind == JM_EXPR_LOAD) {
        const jm_ref *ref = jm_rewrite_ref(rewriter, expr->ref);
        expr = ref == expr->ref ? expr : jm_load(rewriter->module, ref);
    }
    return rewriter->expr ? jm_cast(rewriter->module, expr->dtype, rewriter->expr(rewriter->context, expr))
                          : expr;
}

void jm_rewrite_parts(const jm_rewriter *rewriter, jm_stmt *stmt)
{
    stmt->start = jm_rewrite_expr(rewriter, stmt->start);
    stmt->value = jm_rewrite_expr(rewriter, stmt->value);
    stmt->count = jm_rewrite_expr(rewriter, stmt->count);
    stmt->ref = jm_rewrite_ref(rewriter, stmt->ref);
    for (jm_arg *arg = stmt->args; arg && arg < stmt->args + stmt->arg_count; arg++) {
        arg->expr = jm_rewrite_expr(rewriter, arg->expr);
        arg->ref = jm_rewrite_ref(rewriter, arg->ref);
    }
}

void jm_rewrite_stmt(const jm_rewriter *rewriter, jm_stmt *stmt)
{
    jm_rewrite_parts(rewriter, stmt);
    jm_rewrite_block(rewriter, &stmt->body);
    jm_rewrite_block(rewriter, &stmt->otherwise);
}

void jm_rewrite_block(const jm_rewriter *rewriter, jm_block *block)
{
    for (jm_stmt *stmt = block->first; stmt; stmt = stmt->next)
        jm_rewrite_stmt(rewriter, stmt);
}

void jm_edit_block(jm_block *block, jm_editor *edit, void *context)
{
    for (jm_stmt *stmt = block->first, *next; stmt; stmt = next) {
        next = stmt->next;
        if (edit(context, block, stmt)) {
            jm_edit_block(&stmt->body, edit, context);
            jm_edit_block(&stmt->otherwise, edit, context);
        }
    }
}

typedef struct substitution {
    const jm_var *var;
    const jm_expr *value;
} substitution;

static const jm_expr *substitute_use(void *context, const jm_expr *expr)
{
    const substitution *self = context;
    return jm_is_var(expr, self->var) ? self->value : expr;
}

const jm_expr *jm_substitute(jm_module *module, const jm_expr *expr, const jm_var *var, const jm_expr *value)
{
    return jm_rewrite_expr(&(jm_rewriter){module, &(substitution){var, value}, .expr = substitute_use}, expr);
}

void jm_substitute_in_block(jm_module *module, jm_block *block, const jm_var *var, const jm_expr *value)
{
    jm_rewrite_block(&(jm_rewriter){module, &(substitution){var, value}, .expr = substitute_use}, block);
}

static const jm_expr *zero_for_vector_id(void *module, const jm_expr *expr)
{
    return jm_is_builtin(expr, JM_VECTOR_ID) ? jm_int(module, 0) : expr;
}

jm_rewriter jm_on_first_vector(jm_module *module)
{
    return (jm_rewriter){module, module, .expr = zero_for_vector_id};
}

typedef struct census {
    const jm_var *var;
    bool has_var, has_cell, has_load;
} census;

static void count_leaf(void *context, const jm_expr *expr)
{
    census *self = context;
    self->has_load |= expr->kind == JM_EXPR_LOAD;
    self->has_cell |= expr->kind == JM_EXPR_VAR && expr->var->kind == JM_VAR_CELL;
    self->has_var |= jm_is_var(expr, self->var);
}

static census census_of(const jm_expr *expr, const jm_var *var)
{
    census result = {.var = var};
    jm_visit_expr(&(jm_visitor){&result, .expr = count_leaf}, expr);
    return result;
}

bool jm_mentions(const jm_expr *expr, const jm_var *var)
{
    return census_of(expr, var).has_var;
}

bool jm_is_pure(const jm_expr *expr)
{
    census result = census_of(expr, NULL);
    return !result.has_cell && !result.has_load;
}

bool jm_reads_memory(const jm_expr *expr)
{
    return census_of(expr, NULL).has_load;
}
