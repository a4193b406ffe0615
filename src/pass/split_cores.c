/* Gives each kind of core its own copy of the kernel, without the other's scopes. */
#include "ir/build.h"
#include "pass/pass.h"

static bool keep_own(void *context, jm_block *block, jm_stmt *stmt)
{
    const jm_core_kind *core = context;
    if (stmt->kind != JM_SCOPE)
        return true;
    if (stmt->core != *core)
        stmt->body = (jm_block){0};
    jm_edit_block(&stmt->body, keep_own, context);
    jm_replace(block, stmt, &stmt->body);
    return false;
}

/* A core that only orders its own idle pipes need not run, and counts as present at sync_all. */
static bool find_work(void *context, jm_stmt *stmt)
{
    bool *has_work = context;
    bool is_idle = stmt->op == JM_OP_SET_FLAG || stmt->op == JM_OP_WAIT_FLAG || stmt->op == JM_OP_BARRIER ||
                   stmt->op == JM_OP_SYNC_ALL || stmt->op == JM_OP_SET_DEQ_SCALE;
    *has_work |=
        (stmt->kind == JM_STORE && stmt->ref->buffer->space != JM_LOCAL) || (stmt->kind == JM_OP && !is_idle);
    return !*has_work;
}

typedef struct reach {
    jm_module *module;
    const jm_stmt *stmt;
} reach;

static bool note_stmt(void *context, jm_stmt *stmt)
{
    ((reach *)context)->stmt = stmt;
    return true;
}

static void check_cube_reach(void *context, const jm_ref *ref, jm_effect effect)
{
    const reach *self = context;
    if (ref->kind != JM_ELEMENT || ref->buffer->space != JM_UB || effect == JM_NO_EFFECT)
        return;
    jm_diag diag = jm_refusal(
        self->module, JM_WRONG_CORE, self->stmt->loc,
        "work on the Cube core depends on this value from `%s`, but only a Vector core can read UB",
        ref->buffer->name);
    jm_fix(diag, "read the value from a tensor in GM instead");
    jm_stop(self->module);
}

void jm_pass_split_cores(jm_module *module, jm_kernel *kernel)
{
    jm_stmt whole = {.kind = JM_SCOPE, .loc = kernel->loc, .body = kernel->body};
    bool has_work[JM_CORE_KINDS] = {false, false};
    jm_rewriter without_vector_id = jm_on_first_vector(module);
    kernel->body = (jm_block){0};
    for (jm_core_kind core = JM_CUBE; core < JM_CORE_KINDS; core++) {
        if (!(core == JM_CUBE ? kernel->cubes : kernel->vectors))
            continue;
        jm_stmt *scope = jm_clone(module, &whole);
        scope->core = core;
        jm_edit_block(&scope->body, keep_own, &core);
        if (core == JM_CUBE)
            jm_rewrite_block(&without_vector_id, &scope->body);
        jm_visit_block(&(jm_visitor){&has_work[core], .stmt = find_work}, &scope->body);
        /* A kernel of nothing but flags keeps them on one core, where their faults still show. */
        if (has_work[core] || (core == JM_VECTOR && !has_work[JM_CUBE]))
            jm_append(&kernel->body, scope);
    }
    jm_pass_prune(module, kernel);
    const jm_block *cube = jm_core_program(kernel, JM_CUBE);
    if (cube)
        jm_visit_block(&(jm_visitor){&(reach){module, NULL}, .stmt = note_stmt, .ref = check_cube_reach},
                       cube);
}
