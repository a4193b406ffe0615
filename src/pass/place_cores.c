/* Puts each unscoped statement that only one kind of core can run, or should, into a scope of that kind, and
 * refuses one that the user scoped to the other. What stays unscoped runs on every core. */
#include "ir/build.h"
#include "pass/pass.h"

typedef struct placer {
    jm_module *module;
    jm_kernel *kernel;
    bool *is_vectors; /* by variable id: only a Vector core knows its value */
    bool changed;
    jm_core_kind latest; /* of the last operation that its operands placed */
    bool has_work[JM_CORE_KINDS];
} placer;

/* What surrounds a statement. */
typedef struct context {
    jm_core_kind scope;
    bool is_vectors; /* a loop or branch that only a Vector core can follow */
} context;

typedef struct need {
    const placer *placer;
    jm_core_kind core;       /* that its memory belongs to */
    const jm_buffer *buffer; /* the first that says so */
    bool uses_vector_value;
} need;

static void note_ref(void *state, const jm_ref *ref, jm_effect effect)
{
    need *self = state;
    jm_core_kind owner = jm_space_owner(ref->buffer->space);
    if (owner != JM_EITHER_CORE && effect != JM_NO_EFFECT &&
        (!self->buffer || (owner == JM_CUBE && self->core != JM_CUBE))) {
        self->core = owner;
        self->buffer = ref->buffer;
    }
}

static void note_expr(void *state, const jm_expr *expr)
{
    need *self = state;
    self->uses_vector_value |= (expr->kind == JM_EXPR_VAR && self->placer->is_vectors[expr->var->id]) ||
                               jm_is_builtin(expr, JM_VECTOR_ID);
}

static need need_of(const placer *self, const jm_stmt *stmt)
{
    need result = {self, JM_EITHER_CORE, NULL, false};
    jm_visit_parts(&(jm_visitor){&result, .expr = note_expr, .ref = note_ref}, stmt);
    /* The 950's link from UB to L1 is driven by the Vector core. */
    if (stmt->kind == JM_TASK || jm_is_op(stmt, JM_OP_UB_TO_L1))
        result.core = JM_VECTOR;
    result.uses_vector_value |= result.core == JM_VECTOR;
    return result;
}

static void find_vector_values(placer *self, const jm_block *block, bool is_vectors)
{
    for (const jm_stmt *stmt = block->first; stmt; stmt = stmt->next) {
        need needs = need_of(self, stmt);
        if (needs.core != JM_EITHER_CORE)
            self->has_work[needs.core] = true;
        if (stmt->kind == JM_OP && (stmt->op == JM_OP_UB_TO_L1 || stmt->op == JM_OP_L0C_TO_UB))
            self->has_work[JM_CUBE] = self->has_work[JM_VECTOR] = true;
        bool taints = needs.uses_vector_value || (is_vectors && stmt->kind == JM_ASSIGN);
        if (stmt->var && taints && !self->is_vectors[stmt->var->id])
            self->changed = self->is_vectors[stmt->var->id] = true;
        find_vector_values(self, &stmt->body, is_vectors || needs.uses_vector_value);
        find_vector_values(self, &stmt->otherwise, is_vectors || needs.uses_vector_value);
    }
}

static jm_core_kind owner_of_pipes(const jm_stmt *sync)
{
    for (int i = 0; i < sync->arg_count && jm_operand_of(sync->op, i)->role == JM_ROLE_PIPE; i++) {
        jm_core_kind owner = jm_pipe_owner((jm_pipe)sync->args[i].expr->value.i);
        if (owner != JM_EITHER_CORE)
            return owner;
    }
    return JM_EITHER_CORE;
}

/* For an operation or a store that names no memory of one core. */
static jm_core_kind preferred_core(const placer *self, const jm_stmt *stmt, bool is_vectors)
{
    const jm_module *module = self->module;
    if (jm_has_form(stmt, JM_FORM_SYNC) && owner_of_pipes(stmt) != JM_EITHER_CORE)
        return owner_of_pipes(stmt);
    bool prints = jm_is_op(stmt, JM_OP_PRINTF);
    if (stmt->kind == JM_STORE && stmt->ref->buffer->space == JM_LOCAL)
        return JM_EITHER_CORE;
    if (is_vectors && !prints && (stmt->kind == JM_STORE || module->options[JM_SPLIT_CORES]))
        return JM_VECTOR;
    if (!module->options[JM_SPLIT_CORES] || prints)
        return JM_EITHER_CORE;
    if (stmt->kind == JM_STORE)
        return module->dialect == JM_ADAPTER || self->kernel->cubes ? JM_CUBE : JM_VECTOR;
    bool is_everyones = stmt->op == JM_OP_SYNC_ALL || stmt->op == JM_OP_SET_DEQ_SCALE || stmt->is_generated;
    return is_everyones || module->dialect == JM_MAINLINE ? JM_EITHER_CORE : self->latest;
}

static void refuse_wrong_core(const placer *self, const jm_stmt *stmt, need needs, jm_core_kind scope)
{
    const char *wanted = needs.core == JM_CUBE ? "C" : "V";
    jm_diag diag =
        needs.buffer ? jm_refusal(self->module, JM_WRONG_CORE, stmt->loc,
                                  "this line uses `%s`, which is in %s, but its scope runs on the %s core",
                                  needs.buffer->name, jm_space_name(needs.buffer->space), jm_core_name(scope))
                     : jm_refusal(self->module, JM_WRONG_CORE, stmt->loc,
                                  "this is work for the %s core, but its scope runs on the %s core",
                                  jm_core_name(needs.core), jm_core_name(scope));
    if (self->module->dialect == JM_ADAPTER)
        jm_fix(diag, "move it into `with T.Scope(\"%s\"):`", wanted);
    else
        jm_fix(diag, "move it into `with T.%s():`", jm_core_name(needs.core));
    jm_stop(self->module);
}

static void check_scoped(const placer *self, jm_block *block, jm_stmt *stmt, need needs, jm_core_kind scope)
{
    jm_module *module = self->module;
    if (stmt->kind == JM_SCOPE)
        needs.core = stmt->core;
    if (needs.core != JM_EITHER_CORE && needs.core != scope)
        refuse_wrong_core(self, stmt, needs, scope);
    if (!jm_has_form(stmt, JM_FORM_SYNC))
        return;
    if (stmt->op == JM_OP_SYNC_ALL && module->options[JM_TARGET_PTO])
        stmt->args[0].expr = jm_bool(module, true);
    jm_core_kind owner = owner_of_pipes(stmt);
    if (owner == JM_EITHER_CORE || owner == scope)
        return;
    if (stmt->op == JM_OP_SET_CROSS_FLAG)
        refuse_wrong_core(self, stmt, (need){.core = owner}, scope);
    jm_fix(jm_warn(module, stmt->loc, "this names a pipe of the %s core, so it orders nothing on the %s core",
                   jm_core_name(owner), jm_core_name(scope)),
           "name the pipes of this core, or remove it");
    jm_remove(block, stmt);
}

/* Where upstream's way of splitting a kernel loses a statement. */
static void warn_of_loss(const placer *self, const jm_stmt *stmt, jm_core_kind core, need needs)
{
    jm_module *module = self->module;
    if (module->dialect != JM_ADAPTER || !module->options[JM_SPLIT_CORES] || stmt->is_generated)
        return;
    bool is_scalar_store = stmt->kind == JM_STORE ? stmt->ref->buffer->space == JM_GM && core == JM_VECTOR
                                                  : stmt->kind == JM_ASSIGN && self->has_work[JM_VECTOR];
    if (is_scalar_store)
        jm_fix(jm_warn(module, stmt->loc,
                       "with AUTO_CV_COMBINE upstream runs this assignment on the Cube core alone, so Vector "
                       "code neither makes nor sees it"),
               "switch AUTO_CV_COMBINE off, and scope the kernel by hand");
    else if (jm_has_form(stmt, JM_FORM_SYNC) && self->latest == JM_EITHER_CORE)
        jm_fix(jm_warn(module, stmt->loc,
                       "with AUTO_CV_COMBINE upstream drops a sync that stands before every operation"),
               "move it after the first copy or fill");
    else if (jm_has_form(stmt, JM_FORM_SYNC) && needs.core == JM_EITHER_CORE &&
             owner_of_pipes(stmt) != JM_EITHER_CORE && core != self->latest)
        jm_fix(
            jm_warn(
                module, stmt->loc,
                "with AUTO_CV_COMBINE upstream gives this sync to the %s core, like the operation before it",
                jm_core_name(self->latest)),
            "move it after an operation of the %s core", jm_core_name(core));
}

static void place_block(placer *self, jm_block *block, context around)
{
    for (jm_stmt *stmt = block->first, *next; stmt; stmt = next) {
        next = stmt->next;
        need needs = need_of(self, stmt);
        bool is_leaf = stmt->kind == JM_OP || stmt->kind == JM_STORE || stmt->kind == JM_TASK;
        if (is_leaf && needs.core != JM_EITHER_CORE)
            self->latest = needs.core;
        context inner = {stmt->kind == JM_SCOPE ? stmt->core : around.scope,
                         around.is_vectors || needs.uses_vector_value};
        if (around.scope != JM_EITHER_CORE) {
            check_scoped(self, block, stmt, needs, around.scope);
        } else if (is_leaf) {
            inner.scope =
                needs.core != JM_EITHER_CORE ? needs.core : preferred_core(self, stmt, inner.is_vectors);
            if (inner.scope != JM_EITHER_CORE)
                jm_wrap(self->module, block, stmt, JM_SCOPE)->core = inner.scope;
        }
        if (around.scope == JM_EITHER_CORE)
            warn_of_loss(self, stmt, inner.scope, needs);
        place_block(self, &stmt->body, inner);
        place_block(self, &stmt->otherwise, inner);
    }
}

static bool note_scope(void *state, jm_stmt *stmt)
{
    placer *self = state;
    if (stmt->kind == JM_SCOPE)
        self->has_work[stmt->core] = true;
    return true;
}

void jm_pass_place_cores(jm_module *module, jm_kernel *kernel)
{
    placer self = {module, kernel, JM_NEW_ARRAY(module->arena, bool, module->vars.count), .changed = true,
                   .latest = JM_EITHER_CORE};
    while (self.changed) {
        self.changed = false;
        find_vector_values(&self, &kernel->body, false);
    }
    jm_visit_block(&(jm_visitor){&self, .stmt = note_scope}, &kernel->body);
    if (!kernel->cubes && !kernel->vectors) {
        kernel->cubes = self.has_work[JM_CUBE];
        kernel->vectors = !kernel->cubes ? 1 : self.has_work[JM_VECTOR] ? 2 : 0;
    }
    if ((self.has_work[JM_CUBE] && !kernel->cubes) || (self.has_work[JM_VECTOR] && !kernel->vectors)) {
        jm_refusal(module, JM_WRONG_CORE, kernel->loc,
                   "this kernel has work for a kind of core that it does not launch");
        jm_stop(module);
    }
    place_block(&self, &kernel->body, (context){JM_EITHER_CORE, false});
}
