#include "api/bind.h"

static bool fits(jm_dtype dtype, int64_t value)
{
    return jm_scalar_wrap(dtype, (uint64_t)value).i == value;
}

static bool bind_scalar(const jm_var *var, const jumar_arg *arg, jm_scalar *values, jumar_report *report)
{
    if (jm_is_float(var->dtype)) {
        values[var->id] = jm_scalar_from_double(var->dtype, arg->real, JM_ROUND_EVEN);
        return true;
    }
    values[var->id].i = arg->integer;
    if (fits(var->dtype, arg->integer))
        return true;
    jm_diag diag = jm_report(report, JM_FATAL, JM_INVALID, var->loc, "%lld does not fit in `%s`, which is %s",
                             (long long)arg->integer, var->name, jm_dtype_name(var->dtype));
    jm_fix(diag, "declare it with a wider dtype");
    return false;
}

static bool check_tensor(const jm_buffer *tensor, const jumar_arg *arg, jumar_report *report)
{
    bool is_valid = arg->rank >= -1 && arg->rank <= JUMAR_MAX_RANK && (arg->rank < 0 || arg->bytes >= 0);
    for (int d = 0; is_valid && d < arg->rank; d++)
        is_valid = arg->shape[d] >= 0 && (!tensor->strides[d] || arg->strides[d] >= 0);
    if (!is_valid)
        jm_report(report, JM_FATAL, JM_INVALID, tensor->loc,
                  "the argument for `%s` needs a rank from 0 to %d, and sizes that are not negative",
                  tensor->name, JUMAR_MAX_RANK);
    return is_valid;
}

static bool is_symbol(const jm_expr *extent, const jm_var *symbol)
{
    while (extent->kind == JM_EXPR_CAST)
        extent = extent->args[0];
    return extent->kind == JM_EXPR_VAR && extent->var == symbol;
}

static bool take_extent(const jm_var *symbol, const jm_buffer *tensor, int64_t extent, jm_scalar *values,
                        jumar_report *report)
{
    values[symbol->id].i = extent;
    if (!fits(symbol->dtype, extent))
        jm_fix(jm_report(report, JM_FATAL, JM_INVALID, tensor->loc,
                         "`%s` gives `%s` the value %lld, which does not fit in %s", tensor->name,
                         symbol->name, (long long)extent, jm_dtype_name(symbol->dtype)),
               "declare `%s` as int64", symbol->name);
    return fits(symbol->dtype, extent);
}

/* Whether `extent` is the symbol with constants added and multiplied in, and some value of the symbol
 * makes it `*value`, which then becomes that value. */
static bool solve(const jm_expr *extent, const jm_var *symbol, int64_t *value)
{
    if (extent->kind == JM_EXPR_CAST)
        return solve(extent->args[0], symbol, value);
    if (extent->kind != JM_EXPR_CALL || extent->arg_count != 2)
        return is_symbol(extent, symbol);
    int64_t constant;
    bool is_first = extent->fn != JM_FN_SUB && jm_is_const(extent->args[0], &constant);
    if (!is_first && !jm_is_const(extent->args[1], &constant))
        return false;
    if (extent->fn == JM_FN_MUL && constant > 0 && *value % constant == 0)
        *value /= constant;
    else if (extent->fn == JM_FN_ADD   ? __builtin_sub_overflow(*value, constant, value)
             : extent->fn == JM_FN_SUB ? __builtin_add_overflow(*value, constant, value)
                                       : true)
        return false;
    return solve(extent->args[is_first], symbol, value);
}

/* Mainline also finds `n` in a size such as `n + 1`. Returns the tensor that has it, if any. */
static const jm_buffer *solve_for(const jm_module *module, const jm_var *symbol, const jumar_arg *args,
                                  int64_t *value)
{
    for (int p = 0; module->dialect == JM_MAINLINE && p < module->params.count; p++) {
        const jm_buffer *tensor = module->params.items[p].tensor;
        for (int d = 0; tensor && d < tensor->rank && d < args[p].rank; d++) {
            *value = args[p].shape[d];
            if (solve(tensor->shape[d], symbol, value))
                return tensor;
        }
    }
    return NULL;
}

static bool bind_symbol(const jm_module *module, const jm_var *symbol, const jumar_arg *args,
                        jm_scalar *values, jumar_report *report)
{
    const jm_buffer *user = NULL;
    bool is_left_out = false; /* an unused tensor need not be passed */
    for (int p = 0; p < module->params.count; p++) {
        const jm_buffer *tensor = module->params.items[p].tensor;
        for (int d = 0; tensor && d < tensor->rank; d++) {
            if (d < args[p].rank && is_symbol(tensor->shape[d], symbol))
                return take_extent(symbol, tensor, args[p].shape[d], values, report);
            if (d < args[p].rank && tensor->strides[d] && is_symbol(tensor->strides[d], symbol))
                return take_extent(symbol, tensor, args[p].strides[d], values, report);
            is_left_out |= !args[p].data && !args[p].rank &&
                           (jm_mentions(tensor->shape[d], symbol) ||
                            (tensor->strides[d] && jm_mentions(tensor->strides[d], symbol)));
            if (!user && jm_mentions(tensor->shape[d], symbol))
                user = tensor;
        }
    }
    int64_t solution;
    const jm_buffer *source = solve_for(module, symbol, args, &solution);
    if (source)
        return take_extent(symbol, source, solution, values, report);
    if (is_left_out)
        return true;
    jm_diag diag = jm_report(report, JM_FATAL, JM_INVALID, user ? user->loc : symbol->loc,
                             "no argument gives `%s` a value", symbol->name);
    jm_fix(diag, "pass a tensor that has `%s` as a whole dimension, or make it a scalar parameter",
           symbol->name);
    return false;
}

static bool check_strides(const jm_buffer *tensor, const jumar_arg *arg, const jm_scalar *values,
                          jumar_report *report)
{
    for (int d = 0; tensor && d < arg->rank && tensor->strides[d]; d++) {
        int64_t declared = jm_evaluate(tensor->strides[d], values).i;
        if (arg->shape[d] > 1 && arg->strides[d] != declared) {
            jm_fix(
                jm_report(report, JM_FATAL, JM_INVALID, tensor->loc,
                          "dimension %d of `%s` is declared with the stride %lld, but the argument's is %lld",
                          d, tensor->name, (long long)declared, (long long)arg->strides[d]),
                "pass a tensor with that stride, or declare it with T.dynamic");
            return false;
        }
    }
    return true;
}

bool jm_bind_arguments(const jm_module *module, const jumar_arg *args, size_t count, jm_scalar *values,
                       jumar_report *report)
{
    if (count != (size_t)module->params.count) {
        jm_loc loc = module->kernels.count ? module->kernels.items[0]->loc : (jm_loc){0};
        jm_report(report, JM_FATAL, JM_INVALID, loc, "`%s` takes %d arguments, but was given %zu",
                  module->name, module->params.count, count);
        return false;
    }
    for (size_t p = 0; p < count; p++) {
        const jm_param *param = &module->params.items[p];
        if (param->tensor ? !check_tensor(param->tensor, &args[p], report)
                          : !bind_scalar(param->scalar, &args[p], values, report))
            return false;
    }
    JM_EACH (symbol, module->symbols)
        if (!bind_symbol(module, *symbol, args, values, report))
            return false;
    for (size_t p = 0; p < count; p++)
        if (!check_strides(module->params.items[p].tensor, &args[p], values, report))
            return false;
    return true;
}

bool jm_bind_shape(const jm_buffer *tensor, const jm_scalar *values, int64_t *shape, int64_t *bytes,
                   jumar_report *report)
{
    *bytes = (int64_t)jm_size_of(tensor->dtype) * tensor->versions;
    for (int d = 0; d < tensor->rank; d++) {
        shape[d] = jm_evaluate(tensor->shape[d], values).i;
        if (shape[d] < 0 || __builtin_mul_overflow(*bytes, shape[d], bytes) || *bytes > JM_MAX_TENSOR_BYTES) {
            jm_report(report, JM_FATAL, JM_INVALID, tensor->loc,
                      "with these arguments dimension %d of `%s` is %lld, which is %s", d, tensor->name,
                      (long long)shape[d], shape[d] < 0 ? "negative" : "more than any device holds");
            return false;
        }
    }
    return true;
}

bool jm_bind_grid(const jm_kernel *kernel, const jm_scalar *values, int64_t *blocks, jumar_report *report)
{
    *blocks = jm_evaluate(kernel->grid, values).i;
    if (*blocks >= 0 && *blocks <= INT32_MAX)
        return true;
    jm_report(report, JM_FATAL, JM_INVALID, kernel->loc,
              "with these arguments the grid has %lld blocks; it must have from 0 to %d", (long long)*blocks,
              INT32_MAX);
    return false;
}
