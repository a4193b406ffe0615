/* Beside a tensor of 2^31 elements, the int32 arithmetic that kernels are written in cannot reach every
 * element. This computes in int64 what might overflow: everything that leads to an index of global memory,
 * and all arithmetic on positions and sizes alone, since that bounds and guards those indices. Other
 * arithmetic on loaded values still wraps, as a hash needs, and what provably fits stays int32. */
#include "pass/pass.h"

typedef struct widener {
    jm_module *module;
    jm_facts facts;
    bool *is_index, *is_data; /* by variable: it leads to an index of GM; it comes from a load */
    bool has_changed;
} widener;

static const jm_expr *widen(widener *self, const jm_expr *expr, bool is_index);

static bool is_arithmetic(jm_fn fn)
{
    return (fn >= JM_FN_ADD && fn <= JM_FN_MAX) || fn == JM_FN_NEG || fn == JM_FN_ABS || fn == JM_FN_CLAMP;
}

static bool is_data(const widener *self, const jm_expr *expr)
{
    bool found = expr->kind == JM_EXPR_LOAD || (expr->kind == JM_EXPR_VAR && self->is_data[expr->var->id]);
    for (int i = 0; i < expr->arg_count && !found; i++)
        found = is_data(self, expr->args[i]);
    return found;
}

/* ---- Which variables are which ---- */

static void mark(widener *self, bool *flag)
{
    self->has_changed |= !*flag;
    *flag = true;
}

static void mark_index(widener *self, const jm_expr *expr)
{
    if (expr && expr->kind == JM_EXPR_VAR)
        mark(self, &self->is_index[expr->var->id]);
    for (int i = expr && expr->kind == JM_EXPR_SELECT; expr && i < expr->arg_count; i++)
        mark_index(self, expr->args[i]);
}

static void mark_ref(void *context, const jm_ref *ref, jm_effect effect)
{
    (void)effect;
    for (int d = 0; ref->buffer->space == JM_GM && d < ref->buffer->rank; d++)
        mark_index(context, ref->start[d]);
}

static bool mark_through(void *context, jm_stmt *stmt)
{
    widener *self = context;
    if (stmt->var && self->is_index[stmt->var->id]) {
        mark_index(self, stmt->start);
        mark_index(self, stmt->value);
    }
    if (stmt->var && stmt->kind != JM_FOR && is_data(self, stmt->value))
        mark(self, &self->is_data[stmt->var->id]);
    return true;
}

/* ---- Rewriting ---- */

static const jm_expr *as_before(widener *self, const jm_expr *expr)
{
    return expr ? jm_cast(self->module, expr->dtype, widen(self, expr, false)) : NULL;
}

static const jm_ref *widen_ref(widener *self, const jm_ref *ref)
{
    if (!ref)
        return NULL;
    jm_ref *copy = jm_copy_ref(self->module, ref);
    bool is_index = ref->buffer->space == JM_GM;
    for (int d = 0; d < ref->buffer->rank; d++) {
        copy->start[d] = widen(self, ref->start[d], is_index);
        copy->extent[d] = widen(self, ref->extent[d], is_index);
    }
    const jm_expr **others[] = {&copy->slot, &copy->rows, &copy->cols, &copy->pitch, &copy->step};
    for (int i = 0; i < JM_COUNT(others); i++)
        *others[i] = widen(self, *others[i], is_index);
    return copy;
}

static bool may_overflow(const widener *self, const jm_expr *call)
{
    bool can_grow =
        call->fn == JM_FN_ADD || call->fn == JM_FN_SUB || call->fn == JM_FN_MUL || call->fn == JM_FN_SHL;
    jm_range range = can_grow ? jm_range_of(&self->facts, call) : (jm_range){0, 0};
    return range.least <= -JM_LARGE_COUNT || range.most >= JM_LARGE_COUNT;
}

/* What is compared with one is an index, even if it has been loaded. */
static bool is_large_size(const widener *self, const jm_expr *expr)
{
    return !jm_is_float(expr->dtype) && !is_data(self, expr) &&
           jm_range_of(&self->facts, expr).most >= JM_LARGE_COUNT;
}

/* Brings them all to int64 if that is wanted, or if one is there already. */
static void agree(jm_module *module, const jm_expr **values, int count, bool is_wide)
{
    for (int i = 0; i < count; i++)
        is_wide |= values[i]->dtype == JM_I64;
    for (int i = 0; is_wide && i < count; i++)
        values[i] = jm_cast(module, JM_I64, values[i]);
}

static const jm_expr *widen_call(widener *self, const jm_expr *call, bool is_index)
{
    const jm_expr *args[3] = {0};
    bool is_narrow = call->args[0]->dtype == JM_I32, is_test = jm_fns[call->fn].is_test;
    bool is_exact = is_index || is_test || (is_arithmetic(call->fn) && !is_data(self, call));
    for (int i = 0; i < call->arg_count; i++) {
        args[i] = widen(self, call->args[i], is_index || (is_test && is_large_size(self, call->args[1 - i])));
        if (!is_narrow || !is_exact)
            args[i] = jm_cast(self->module, call->args[i]->dtype, args[i]);
    }
    if (is_narrow && is_exact)
        agree(self->module, args, call->arg_count, may_overflow(self, call));
    return jm_call(self->module, call->fn, args);
}

/* An int32 may come back as an int64. Everything else keeps its dtype. */
static const jm_expr *widen(widener *self, const jm_expr *expr, bool is_index)
{
    if (!expr)
        return NULL;
    jm_module *module = self->module;
    switch (expr->kind) {
    case JM_EXPR_VAR:
        return jm_use(module, expr->var);
    case JM_EXPR_LOAD:
        return jm_load(module, widen_ref(self, expr->ref));
    case JM_EXPR_CALL:
        return widen_call(self, expr, is_index);
    case JM_EXPR_CAST:
        return jm_cast(module, expr->dtype, widen(self, expr->args[0], is_index));
    case JM_EXPR_BITCAST:
        return jm_bitcast(module, expr->dtype, as_before(self, expr->args[0]));
    case JM_EXPR_SELECT: {
        const jm_expr *sides[] = {widen(self, expr->args[1], is_index), widen(self, expr->args[2], is_index)};
        agree(module, sides, 2, false);
        return jm_select(module, as_before(self, expr->args[0]), sides[0], sides[1]);
    }
    default:
        return expr;
    }
}

static void widen_definition(widener *self, jm_stmt *stmt)
{
    jm_var *var = stmt->var;
    bool is_index = self->is_index[var->id];
    const jm_expr *value = widen(self, stmt->value, is_index), *start = widen(self, stmt->start, is_index);
    bool is_wide = value->dtype == JM_I64 || (start && start->dtype == JM_I64);
    if (var->dtype == JM_I32 && (var->kind == JM_VAR_CELL ? is_index || !self->is_data[var->id] : is_wide))
        var->dtype = JM_I64;
    stmt->value = jm_cast(self->module, var->dtype, value);
    stmt->start = start ? jm_cast(self->module, var->dtype, start) : NULL;
}

static bool widen_stmt(void *context, jm_stmt *stmt)
{
    widener *self = context;
    if (stmt->var)
        widen_definition(self, stmt);
    else
        stmt->value = as_before(self, stmt->value);
    stmt->ref = widen_ref(self, stmt->ref);
    stmt->count = widen(self, stmt->count, false);
    for (int i = 0; i < stmt->arg_count; i++) {
        stmt->args[i].expr = as_before(self, stmt->args[i].expr);
        stmt->args[i].ref = widen_ref(self, stmt->args[i].ref);
    }
    return true;
}

static void widen_shape(widener *self, jm_buffer *buffer)
{
    for (int d = 0; buffer && d < buffer->rank; d++) {
        buffer->shape[d] = widen(self, buffer->shape[d], true);
        buffer->strides[d] = widen(self, buffer->strides[d], true);
    }
}

/* As far as constants show. An extent that only a launch knows is taken to be 1. */
static bool has_large_tensor(const jm_module *module)
{
    JM_EACH (buffer, module->buffers) {
        double count = 1, span = 0;
        for (int d = 0; (*buffer)->space == JM_GM && d < (*buffer)->rank; d++) {
            int64_t extent = 1, stride = 0;
            jm_is_const((*buffer)->shape[d], &extent);
            if ((*buffer)->strides[d])
                jm_is_const((*buffer)->strides[d], &stride);
            count *= (double)extent;
            span += (double)(extent - 1) * (double)stride;
        }
        if (count >= JM_LARGE_COUNT || span >= JM_LARGE_COUNT)
            return true;
    }
    return false;
}

void jm_pass_widen_indices(jm_module *module, jm_kernel *kernel)
{
    if (!module->options[JM_WIDE] && !has_large_tensor(module))
        return;
    widener self = {module,
                    {.module = module, .kernel = kernel},
                    JM_NEW_ARRAY(module->arena, bool, module->vars.count),
                    JM_NEW_ARRAY(module->arena, bool, module->vars.count),
                    .has_changed = true};
    while (self.has_changed) {
        self.has_changed = false;
        jm_visit_block(&(jm_visitor){&self, mark_through, .ref = mark_ref}, &kernel->body);
    }
    JM_EACH (symbol, module->symbols)
        if ((*symbol)->dtype == JM_I32)
            (*symbol)->dtype = JM_I64;
    /* The range of a block's index comes from the grid. */
    kernel->grid = widen(&self, kernel->grid, true);
    self.facts = jm_gather_facts(module, kernel);
    jm_visit_block(&(jm_visitor){&self, .stmt = widen_stmt}, &kernel->body);
    JM_EACH (param, module->params)
        widen_shape(&self, param->tensor);
    JM_EACH (buffer, kernel->buffers)
        widen_shape(&self, *buffer);
}
