/* Questions about statements that several steps of the CUDA emitter ask. */
#include "emit/cuda/plan.h"

typedef struct collector {
    jm_arena *arena;
    const jm_stmt *stmt;
    jm_uses uses;
} collector;

static bool enter(void *context, jm_stmt *stmt)
{
    ((collector *)context)->stmt = stmt;
    return true;
}

static void collect(void *context, const jm_ref *ref, jm_effect effect)
{
    collector *found = context;
    JM_PUSH(found->arena, found->uses, (jm_use_of){ref, effect, found->stmt});
}

jm_uses jm_cu_own_uses(jm_module *module, const jm_stmt *stmt)
{
    collector found = {module->arena, stmt, {0}};
    jm_visit_parts(&(jm_visitor){.context = &found, .ref = collect}, stmt);
    return found.uses;
}

jm_uses jm_cu_all_uses(jm_module *module, const jm_stmt *stmt)
{
    collector found = {module->arena, stmt, {0}};
    jm_visit_stmt(&(jm_visitor){.context = &found, .stmt = enter, .ref = collect}, (jm_stmt *)stmt);
    return found.uses;
}

jm_uses jm_cu_block_uses(jm_module *module, const jm_block *block)
{
    collector found = {module->arena, NULL, {0}};
    jm_visit_block(&(jm_visitor){.context = &found, .stmt = enter, .ref = collect}, block);
    return found.uses;
}

bool jm_cu_share_bytes(const jm_buffer *a, const jm_buffer *b)
{
    return a->storage == b->storage || (jm_is_on_chip(a->space) && jm_addresses_meet(a->storage, b->storage));
}

jm_effect jm_cu_effects_on(const jm_uses *uses, const jm_buffer *buffer)
{
    unsigned effects = JM_NO_EFFECT;
    JM_EACH (use, *uses)
        if (jm_cu_share_bytes(use->ref->buffer, buffer))
            effects |= use->effect & JM_MODIFIES;
    return (jm_effect)effects;
}

int jm_cu_count_uses(const jm_uses *uses, const jm_buffer *buffer)
{
    int count = 0;
    JM_EACH (use, *uses)
        count += jm_cu_share_bytes(use->ref->buffer, buffer);
    return count;
}

bool jm_cu_is_product(const jm_stmt *stmt, const void *unused)
{
    (void)unused;
    return jm_has_form(stmt, JM_FORM_MATMUL);
}

bool jm_cu_is_sync(const jm_stmt *stmt, const void *unused)
{
    (void)unused;
    return jm_has_form(stmt, JM_FORM_SYNC);
}

bool jm_cu_is_sync_or_debug(const jm_stmt *stmt, const void *unused)
{
    (void)unused;
    return jm_has_form(stmt, JM_FORM_SYNC) || jm_has_form(stmt, JM_FORM_DEBUG);
}

bool jm_cu_uses_registers(const jm_stmt *stmt, const void *unused)
{
    (void)unused;
    return jm_has_form(stmt, JM_FORM_SIMD) || jm_has_form(stmt, JM_FORM_LANEWISE);
}

bool jm_cu_declares(const jm_stmt *stmt, const void *var)
{
    return stmt->kind == JM_LET && stmt->var == var;
}

static bool assigns_outside(const jm_stmt *stmt, const void *loop)
{
    return stmt->kind == JM_ASSIGN && !jm_find_in_stmt(loop, jm_cu_declares, stmt->var);
}

bool jm_cu_carries_cell(const jm_stmt *loop)
{
    return jm_find_in_stmt(loop, assigns_outside, loop);
}

jm_arg *jm_cu_arg_named(const jm_stmt *stmt, const char *name)
{
    int index = jm_operand_named(stmt->op, name);
    return index >= 0 && index < stmt->arg_count ? &stmt->args[index] : NULL;
}

const jm_expr *jm_cu_definition(const jm_plan *plan, const jm_var *var)
{
    const jm_stmt *let = var->kind == JM_VAR_LET ? jm_find_in_block(plan->body, jm_cu_declares, var) : NULL;
    return let ? let->value : NULL;
}

int64_t jm_cu_constant_trips(const jm_stmt *loop)
{
    int64_t start, stop, trips;
    if (!jm_is_const(loop->start, &start) || !jm_is_const(loop->value, &stop) ||
        __builtin_sub_overflow(stop, start, &trips))
        return -1;
    return jm_max(trips, 0);
}

bool jm_cu_covers_buffer(const jm_ref *window)
{
    int64_t rows, cols, count = jm_element_count(window->buffer);
    if (window->kind != JM_WINDOW || !jm_is_const(window->rows, &rows) || !jm_is_const(window->cols, &cols))
        return false;
    for (int d = 0; d < window->buffer->rank; d++)
        if (!jm_equals(window->start[d], 0))
            return false;
    return cols > 0 && count % cols == 0 && rows == count / cols && jm_equals(window->step, 1) &&
           (rows == 1 || jm_equals(window->pitch, cols));
}

int64_t jm_cu_simd_bytes(const jm_stmt *stmt)
{
    int64_t bytes, keep, repeat, step;
    if (stmt->op == JM_OP_VLD_SPREAD && jm_is_const(jm_cu_arg_named(stmt, "bytes")->expr, &bytes) &&
        jm_is_const(jm_cu_arg_named(stmt, "repeat")->expr, &repeat) &&
        jm_is_const(jm_cu_arg_named(stmt, "step")->expr, &step) && bytes > 0 && bytes <= JM_REGISTER_BYTES &&
        repeat > 0 && step >= 0 && step <= JM_REGISTER_BYTES)
        return ((JM_REGISTER_BYTES - 1) / bytes / repeat * step + 1) * bytes;
    if (stmt->op == JM_OP_VST_BLOCKS && jm_is_const(jm_cu_arg_named(stmt, "stride")->expr, &step) &&
        step > 0 && step <= INT16_MAX)
        return (JM_REGISTER_BYTES - JM_SIMD_BLOCK_BYTES) * step + JM_SIMD_BLOCK_BYTES;
    if (stmt->op == JM_OP_VST_FIRST)
        return jm_size_of(stmt->args[1].ref->buffer->dtype);
    if (stmt->op == JM_OP_VST_PACK && jm_is_const(jm_cu_arg_named(stmt, "bytes")->expr, &bytes) &&
        jm_is_const(jm_cu_arg_named(stmt, "keep")->expr, &keep) && bytes > 0)
        return JM_REGISTER_BYTES / bytes * keep;
    return stmt->op == JM_OP_VLD || stmt->op == JM_OP_VST ? JM_REGISTER_BYTES : 0;
}

bool jm_cu_enables_every_lane(const jm_plan *plan, const jm_stmt *stmt, jm_dtype dtype)
{
    const jm_buffer *mask = jm_cu_arg_named(stmt, "mask")->ref->buffer->storage;
    jm_uses uses = jm_cu_block_uses(plan->module, plan->body);
    JM_EACH (use, uses) {
        int64_t bytes, count;
        if (use->ref->buffer->storage == mask && use->effect & JM_WRITES &&
            !(jm_is_op(use->stmt, JM_OP_PSET) && jm_is_const(use->stmt->args[1].expr, &bytes) &&
              jm_is_const(use->stmt->args[2].expr, &count) && bytes > 0 && bytes <= jm_size_of(dtype) &&
              count >= JM_REGISTER_BYTES / bytes))
            return false;
    }
    return true;
}

int64_t jm_cu_register_count(const jm_buffer *storage)
{
    return jm_ceil_div(jm_element_count(storage) * jm_size_of(storage->dtype), jm_register_bytes(storage));
}

bool jm_cu_may_overlap(const jm_stmt *stmt)
{
    const jm_ref *dst = stmt->args[0].ref;
    for (int i = 1; i < stmt->arg_count; i++) {
        const jm_ref *src = stmt->args[i].ref;
        if (src && jm_cu_share_bytes(dst->buffer, src->buffer) &&
            !(jm_same_ref(dst, src) && !jm_has_form(stmt, JM_FORM_COMPARE)))
            return true;
    }
    return false;
}

bool jm_cu_is_fed_by_vectors(const jm_plan *plan, const jm_buffer *buffer)
{
    const jm_block *program = jm_core_program(plan->kernel, JM_VECTOR);
    jm_uses uses = program ? jm_cu_block_uses(plan->module, program) : (jm_uses){0};
    return jm_cu_effects_on(&uses, buffer) != JM_NO_EFFECT;
}

bool jm_cu_is_fetch(const jm_stmt *stmt)
{
    return stmt->kind == JM_OP && (stmt->op == JM_OP_LOAD || stmt->op == JM_OP_LOAD_L1) &&
           stmt->args[1].ref->buffer->space == JM_GM;
}

bool jm_cu_is_constant_tensor(const jm_plan *plan, const jm_buffer *buffer)
{
    jm_stmt kernel = {.kind = JM_SCOPE, .body = plan->kernel->body};
    return buffer->space == JM_GM && !plan->target->may_alias &&
           !(jm_effect_within(&kernel, buffer->storage) & JM_WRITES);
}

bool jm_cuda_is_workspace(const jm_module *module, const jm_cuda_target *target, int param)
{
    const jm_param *declared = &module->params.items[param];
    return declared->tensor && !jm_cuda_is_addressed(module, param) &&
           (declared->is_hidden || (param < 64 && target->workspaces >> param & 1));
}

bool jm_cuda_is_addressed(const jm_module *module, int param)
{
    const jm_param *declared = &module->params.items[param];
    return declared->is_hidden && strcmp(declared->tensor->name, "addressed_memory") == 0;
}

/* A merged kernel has no sync between blocks, so only a later kernel could look. */
bool jm_cu_is_workspace(const jm_plan *plan, const jm_buffer *tensor)
{
    int users = 0;
    JM_EACH (kernel, plan->module->kernels)
        users += jm_effect_within(&(jm_stmt){.kind = JM_SCOPE, .body = (*kernel)->body}, tensor) != 0;
    return plan->is_merged && users == 1 && jm_cuda_is_workspace(plan->module, plan->target, tensor->param);
}

static void note_impurity(void *is_pure, const jm_expr *expr)
{
    *(bool *)is_pure &= jm_is_pure(expr);
}

bool jm_cu_has_pure_parts(const jm_stmt *stmt)
{
    bool is_pure = true;
    jm_visit_parts(&(jm_visitor){.context = &is_pure, .expr = note_impurity}, stmt);
    return is_pure;
}

bool jm_cu_clears(const jm_stmt *stmt)
{
    return jm_is_op(stmt, JM_OP_FILL_L1) && stmt->args[1].expr->kind == JM_EXPR_CONST &&
           stmt->args[1].expr->value.bits == 0;
}

bool jm_cu_is_rectangle(const jm_ref *window)
{
    return window->buffer->rank >= 2 && jm_equals(window->pitch, jm_cu_tile_of(window->buffer).cols) &&
           jm_is_pure(window->start[window->buffer->rank - 2]) &&
           jm_is_pure(window->start[window->buffer->rank - 1]);
}

void jm_cu_refuse(jm_module *module, jm_loc loc, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    jm_diag diag = jm_vreport(module->report, JM_FATAL, JM_INVALID, loc, format, args);
    va_end(args);
    jm_fix(diag, "run this kernel on the CPU engine, with --engine cpu");
    jm_stop(module);
}

static bool binds(const jm_stmt *stmt, const void *var)
{
    return (stmt->kind == JM_LET || stmt->kind == JM_FOR) && stmt->var == var;
}

bool jm_cu_is_invariant(const jm_plan *plan, const jm_stmt *loop, const jm_expr *expr)
{
    if (expr->kind == JM_EXPR_LOAD || jm_is_builtin(expr, JM_THREAD_ID))
        return false;
    if (expr->kind == JM_EXPR_VAR) {
        const jm_stmt *binding = jm_find_in_stmt(loop, binds, expr->var);
        return expr->var->kind != JM_VAR_CELL &&
               (!binding || (binding->kind == JM_LET && jm_cu_is_invariant(plan, loop, binding->value)));
    }
    for (int i = 0; i < expr->arg_count; i++)
        if (!jm_cu_is_invariant(plan, loop, expr->args[i]))
            return false;
    return true;
}

bool jm_cu_is_fixed_before(const jm_stmt *loop, const jm_expr *expr)
{
    bool is_fixed =
        jm_is_pure(expr) && !(expr->kind == JM_EXPR_VAR && jm_find_in_stmt(loop, binds, expr->var));
    for (int i = 0; i < expr->arg_count; i++)
        is_fixed = is_fixed && jm_cu_is_fixed_before(loop, expr->args[i]);
    return is_fixed;
}
