/* Building, comparing and evaluating expressions. */
#include "ir/ir.h"

static jm_expr *new_expr(jm_module *module, jm_expr_kind kind, jm_dtype dtype, int count,
                         const jm_expr *const *args)
{
    jm_expr *expr = JM_NEW(module->arena, jm_expr);
    expr->kind = kind;
    expr->dtype = dtype;
    expr->arg_count = count;
    for (int i = 0; i < count; i++) {
        expr->args[i] = args[i];
        expr->depth = (int)jm_max(expr->depth, args[i]->depth + 1);
    }
    return expr;
}

const jm_expr *jm_const(jm_module *module, jm_dtype dtype, jm_scalar value)
{
    jm_expr *expr = new_expr(module, JM_EXPR_CONST, dtype, 0, NULL);
    expr->value = value;
    return expr;
}

const jm_expr *jm_int(jm_module *module, int64_t value)
{
    return jm_const(module, value == (int32_t)value ? JM_I32 : JM_I64, (jm_scalar){.i = value});
}

const jm_expr *jm_bool(jm_module *module, bool value)
{
    return jm_const(module, JM_BOOL, (jm_scalar){.i = value});
}

const jm_expr *jm_use(jm_module *module, jm_var *var)
{
    jm_expr *expr = new_expr(module, JM_EXPR_VAR, var->dtype, 0, NULL);
    expr->var = var;
    return expr;
}

const jm_expr *jm_builtin_value(jm_module *module, jm_builtin builtin)
{
    jm_expr *expr = new_expr(module, JM_EXPR_BUILTIN, JM_I32, 0, NULL);
    expr->builtin = builtin;
    return expr;
}

const jm_expr *jm_load(jm_module *module, const jm_ref *element)
{
    jm_expr *expr = new_expr(module, JM_EXPR_LOAD, element->buffer->dtype, 0, NULL);
    expr->ref = element;
    for (int i = 0; i < element->buffer->rank; i++)
        expr->depth = (int)jm_max(expr->depth, element->start[i]->depth + 1);
    if (element->slot)
        expr->depth = (int)jm_max(expr->depth, element->slot->depth + 1);
    return expr;
}

bool jm_is_const(const jm_expr *expr, int64_t *value)
{
    if (expr->kind != JM_EXPR_CONST || jm_is_float(expr->dtype))
        return false;
    if (value)
        *value = expr->value.i;
    return true;
}

bool jm_equals(const jm_expr *expr, int64_t value)
{
    return jm_is_const(expr, NULL) && expr->value.i == value;
}

bool jm_is_var(const jm_expr *expr, const jm_var *var)
{
    return expr->kind == JM_EXPR_VAR && expr->var == var;
}

bool jm_is_builtin(const jm_expr *expr, jm_builtin builtin)
{
    return expr->kind == JM_EXPR_BUILTIN && expr->builtin == builtin;
}

/* The operand that an integer `a fn b` comes to, or NULL. */
static const jm_expr *identity(jm_fn fn, const jm_expr *a, const jm_expr *b)
{
    bool is_bool = a->dtype == JM_BOOL;
    switch (fn) {
    case JM_FN_ADD:
        return jm_equals(a, 0) ? b : jm_equals(b, 0) ? a : NULL;
    case JM_FN_SUB:
    case JM_FN_SHL:
    case JM_FN_SHR:
        return jm_equals(b, 0) ? a : NULL;
    case JM_FN_DIV:
    case JM_FN_FLOORDIV:
        return jm_equals(b, 1) ? a : NULL;
    case JM_FN_MUL:
    case JM_FN_AND:
        if (jm_equals(a, 0) || jm_equals(b, 0))
            return jm_equals(a, 0) ? a : b;
        return fn == JM_FN_AND && !is_bool ? NULL : jm_equals(a, 1) ? b : jm_equals(b, 1) ? a : NULL;
    case JM_FN_OR:
        if (is_bool && (jm_equals(a, 1) || jm_equals(b, 1)))
            return jm_equals(a, 1) ? a : b;
        return jm_equals(a, 0) ? b : jm_equals(b, 0) ? a : NULL;
    default:
        return NULL;
    }
}

const jm_expr *jm_call(jm_module *module, jm_fn fn, const jm_expr *const *args)
{
    int arity = jm_fns[fn].arity;
    jm_dtype dtype = args[0]->dtype, result = jm_fns[fn].is_test ? JM_BOOL : dtype;
    jm_scalar values[3] = {{0}};
    int constants = 0;
    for (int i = 0; i < arity; i++)
        constants += jm_is_const(args[i], &values[i].i);
    if (constants == arity)
        return jm_const(module, result, jm_integer_fn(fn, dtype, values[0], values[1], values[2]));
    const jm_expr *same = arity == 2 && constants ? identity(fn, args[0], args[1]) : NULL;
    if (same)
        return same;
    jm_expr *expr = new_expr(module, JM_EXPR_CALL, result, arity, args);
    expr->fn = fn;
    return expr;
}

const jm_expr *jm_binary(jm_module *module, jm_fn fn, const jm_expr *a, const jm_expr *b)
{
    if (a->dtype != b->dtype && !jm_is_float(a->dtype) && !jm_is_float(b->dtype)) {
        jm_dtype common = a->dtype <= JM_I32 && b->dtype <= JM_I32 ? JM_I32 : JM_I64;
        a = jm_cast(module, common, a);
        b = jm_cast(module, common, b);
    }
    return jm_call(module, fn, (const jm_expr *[3]){a, b, b});
}

const jm_expr *jm_cast(jm_module *module, jm_dtype dtype, const jm_expr *value)
{
    if (value->dtype == dtype)
        return value;
    if (value->kind == JM_EXPR_CONST)
        return jm_const(module, dtype, jm_scalar_cast(dtype, value->dtype, value->value));
    return new_expr(module, JM_EXPR_CAST, dtype, 1, &value);
}

const jm_expr *jm_bitcast(jm_module *module, jm_dtype dtype, const jm_expr *value)
{
    return value->dtype == dtype ? value : new_expr(module, JM_EXPR_BITCAST, dtype, 1, &value);
}

const jm_expr *jm_select(jm_module *module, const jm_expr *condition, const jm_expr *a, const jm_expr *b)
{
    condition = jm_cast(module, JM_BOOL, condition);
    if (jm_is_const(condition, NULL))
        return condition->value.i ? a : b;
    if (a->dtype == JM_BOOL && jm_equals(a, 1) && jm_equals(b, 0))
        return condition;
    if (jm_same_expr(a, b))
        return a;
    return new_expr(module, JM_EXPR_SELECT, a->dtype, 3, (const jm_expr *[]){condition, a, b});
}

bool jm_same_expr(const jm_expr *a, const jm_expr *b)
{
    if (a == b)
        return true;
    if (!a || !b || a->kind != b->kind)
        return false;
    if (a->dtype != b->dtype) /* an index is the same in any width */
        return jm_is_const(a, NULL) && jm_equals(b, a->value.i);
    switch (a->kind) {
    case JM_EXPR_CONST:
        return a->value.bits == b->value.bits;
    case JM_EXPR_VAR:
        return a->var == b->var;
    case JM_EXPR_BUILTIN:
        return a->builtin == b->builtin;
    case JM_EXPR_LOAD:
        return jm_same_ref(a->ref, b->ref);
    default:
        break;
    }
    if (a->kind == JM_EXPR_CALL && a->fn != b->fn)
        return false;
    for (int i = 0; i < a->arg_count; i++)
        if (a->args[i]->dtype != b->args[i]->dtype || !jm_same_expr(a->args[i], b->args[i]))
            return false;
    return true;
}

static jm_dtype widened(jm_dtype dtype)
{
    return dtype == JM_I32 ? JM_I64 : dtype;
}

jm_scalar jm_evaluate(const jm_expr *expr, const jm_scalar *values)
{
    jm_scalar args[3] = {{0}};
    for (int i = 0; i < expr->arg_count; i++)
        args[i] = jm_evaluate(expr->args[i], values);
    switch (expr->kind) {
    case JM_EXPR_VAR:
        return values[expr->var->id];
    case JM_EXPR_CALL:
        return jm_integer_fn(expr->fn, widened(expr->args[0]->dtype), args[0], args[1], args[2]);
    case JM_EXPR_CAST:
        return jm_scalar_cast(expr->dtype, widened(expr->args[0]->dtype), args[0]);
    case JM_EXPR_BITCAST:
        return jm_scalar_wrap(expr->dtype, args[0].bits);
    case JM_EXPR_SELECT:
        return args[0].i ? args[1] : args[2];
    default:
        assert(expr->kind == JM_EXPR_CONST);
        return expr->value;
    }
}
