/* In mainline, Cube work may depend on the index of a Vector core, as in a copy out of L0C under `if sid ==
 * 0`. The one Cube core then serves each Vector core in turn: the statement is written out once for each
 * index, and its Vector work is kept to the core of that index. Afterwards every core takes the same way to
 * any Cube work, which the flags between them need. */
#include "ir/build.h"
#include "ir/depend.h"
#include "ir/flow.h"
#include "pass/cores.h"
#include "pass/pass.h"

enum { TARGET = 2, UNSAID = -1 };

typedef struct server {
    jm_module *module;
    jm_dependences dependences;
    const jm_stmt *stmt; /* being written out */
    int vector;
    bool depends;
} server;

static void note_dependence(void *context, const jm_expr *expr)
{
    server *self = context;
    self->depends |= expr->arg_count == 0 && jm_depends_on(&self->dependences.facts, expr, NULL);
}

static bool depends_on_vector(server *self, jm_stmt *stmt)
{
    jm_visitor visitor = {self, .expr = note_dependence};
    self->depends = false;
    if (stmt->kind == JM_SCOPE)
        jm_visit_stmt(&visitor, stmt);
    else
        jm_visit_parts(&visitor, stmt);
    return self->depends;
}

/* The clone's own variables are newer than the facts. */
static bool is_from_outside(const server *self, const jm_var *var)
{
    return var->id < self->dependences.facts.count;
}

static const jm_expr *for_one_vector(void *context, const jm_expr *expr)
{
    server *self = context;
    if (jm_is_builtin(expr, JM_VECTOR_ID))
        return jm_int(self->module, self->vector);
    if (expr->kind != JM_EXPR_VAR || !is_from_outside(self, expr->var) ||
        !jm_depends_on(&self->dependences.facts, expr, NULL))
        return expr;
    const jm_expr *value = self->dependences.declaration[expr->var->id]->value;
    if (!jm_is_pure(value))
        jm_refuse(self->module, self->stmt->loc,
                  "Cube work here depends on `%s`, which mixes the Vector core's index with values that may "
                  "change: write its expression here instead",
                  expr->var->name);
    return jm_rewrite_expr(&(jm_rewriter){self->module, self, .expr = for_one_vector}, value);
}

static bool name_target(void *context, jm_stmt *stmt)
{
    const server *self = context;
    if (jm_is_op(stmt, JM_OP_L0C_TO_UB) && jm_equals(stmt->args[TARGET].expr, UNSAID))
        stmt->args[TARGET].expr = jm_cast(self->module, JM_I64, jm_int(self->module, self->vector));
    return true;
}

static bool keep_to_one_vector(void *context, jm_block *block, jm_stmt *stmt)
{
    const server *self = context;
    jm_module *module = self->module;
    if (stmt->kind == JM_ASSIGN && is_from_outside(self, stmt->var)) {
        stmt = jm_wrap(module, block, stmt, JM_SCOPE);
        stmt->core = JM_VECTOR;
    }
    if (stmt->kind == JM_SCOPE && stmt->core == JM_VECTOR)
        jm_wrap(module, block, stmt, JM_IF)->value =
            jm_with(module, JM_FN_EQ, jm_builtin_value(module, JM_VECTOR_ID), self->vector);
    return stmt->kind != JM_SCOPE;
}

static bool serve(void *context, jm_block *block, jm_stmt *stmt)
{
    server *self = context;
    if (!jm_has_cube_work(stmt))
        return false;
    if (!depends_on_vector(self, stmt))
        return stmt->kind != JM_SCOPE;
    if (jm_may_jump(stmt))
        jm_refuse(self->module, stmt->loc,
                  "this branch has Cube work and leaves its loop for one Vector core only: move the `break` "
                  "or `continue` out of it");
    self->stmt = stmt;
    for (self->vector = 0; self->vector < self->dependences.facts.kernel->vectors; self->vector++) {
        jm_block copy = {0};
        jm_append(&copy, jm_clone(self->module, stmt));
        jm_rewrite_block(&(jm_rewriter){self->module, self, .expr = for_one_vector}, &copy);
        jm_visit_block(&(jm_visitor){self, .stmt = name_target}, &copy);
        jm_edit_block(&copy, keep_to_one_vector, self);
        jm_splice_before(block, stmt, &copy);
    }
    jm_remove(block, stmt);
    return false;
}

void jm_pass_serve_vectors(jm_module *module, jm_kernel *kernel)
{
    if (module->dialect != JM_MAINLINE || !kernel->cubes || !kernel->vectors)
        return;
    server self = {module, jm_gather_dependences(module, kernel), NULL, 0, false};
    jm_edit_block(&kernel->body, serve, &self);
    self.vector = 0;
    jm_visit_block(&(jm_visitor){&self, .stmt = name_target}, &kernel->body);
    jm_pass_simplify(module, kernel);
}
