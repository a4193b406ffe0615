/* What no call of the Vector unit can do, the scalar unit does, one element at a time. */
#include "emit/ascendc/emitter.h"

void jm_cce_fence(jm_builder out, const jm_ref *gm)
{
    jm_emit_barrier(out, JM_PIPE_ALL);
    if (gm)
        jm_emit_op(out, JM_OP_FLUSH_CACHE, JM_ARGS({.ref = gm}))->is_generated = true;
}

void jm_cce_store(jm_builder out, const jm_ref *element, const jm_expr *value)
{
    jm_stmt *store = jm_new_stmt(out.module, JM_STORE, out.loc);
    store->ref = element;
    store->value = jm_cast(out.module, element->buffer->dtype, value);
    jm_append(out.block, store);
}

static void find_tensor(void *context, const jm_ref *ref, jm_effect effect)
{
    (void)effect;
    if (ref->buffer->space == JM_GM)
        *(const jm_ref **)context = ref;
}

static void emit_fenced(jm_builder out, jm_block *statements)
{
    const jm_ref *gm = NULL;
    jm_visit_block(&(jm_visitor){(void *)&gm, .ref = find_tensor}, statements);
    jm_cce_fence(out, gm);
    jm_splice_before(out.block, NULL, statements);
    jm_cce_fence(out, gm);
}

static const jm_expr *saturated(jm_module *module, jm_dtype to, const jm_expr *value)
{
    int bits = 8 * jm_size_of(to) - jm_dtypes[to].is_signed;
    int from_bits = 8 * jm_size_of(value->dtype) - jm_dtypes[value->dtype].is_signed;
    if (from_bits > bits)
        value = jm_binary(module, JM_FN_MIN, value,
                          jm_const(module, value->dtype, (jm_scalar){.bits = UINT64_MAX >> (64 - bits)}));
    if (jm_dtypes[value->dtype].is_signed && (from_bits > bits || !jm_dtypes[to].is_signed)) {
        int64_t least = jm_dtypes[to].is_signed ? -(INT64_C(1) << bits) : 0;
        value = jm_binary(module, JM_FN_MAX, value, jm_const(module, value->dtype, (jm_scalar){.i = least}));
    }
    return value;
}

/* The value that C's conversion takes to where the Vector unit's would. */
static const jm_expr *before_conversion(const jm_cce *e, const jm_cce_nest *nest)
{
    jm_dtype to = nest->dst->buffer->dtype, from = nest->value->dtype;
    bool is_exact = jm_is_float(to) && jm_size_of(to) > jm_size_of(from);
    if (to == JM_BOOL || from == JM_BOOL || is_exact)
        return nest->value;
    if (!jm_is_float(to) && !jm_is_float(from))
        return saturated(e->module, to, nest->value);
    bool rounds_to_whole = !jm_is_float(to) || to == from;
    if (nest->rounding == JM_ROUND_ODD || (!rounds_to_whole && nest->rounding != JM_ROUND_EVEN))
        jm_cce_refuse(e, "this rounding of %s to %s, for operands that lie as these do,", jm_dtype_name(from),
                      jm_dtype_name(to));
    return rounds_to_whole ? jm_call(e->module, jm_cce_rounders[nest->rounding], &nest->value) : nest->value;
}

static jm_builder emit_loop(jm_builder out, jm_var *var, const jm_expr *trips)
{
    const jm_expr *index;
    jm_builder body = jm_emit_for(out, var->name, jm_cast(out.module, var->dtype, trips), &index);
    out.block->last->var = var;
    return body;
}

void jm_cce_assign(jm_cce *e, jm_builder out, const jm_cce_nest *nest)
{
    if (jm_cce_vectorize(e, out, nest))
        return;
    jm_module *module = e->module;
    jm_block loops = {0};
    jm_builder body = {module, &loops, out.loc};
    const jm_expr *dst = jm_load(module, nest->dst),
                  *value = nest->converts ? before_conversion(e, nest) : nest->value;
    if (jm_equals(nest->rows, 1)) {
        dst = jm_substitute(module, dst, nest->row, jm_int(module, 0));
        value = jm_substitute(module, value, nest->row, jm_int(module, 0));
    } else {
        body = emit_loop(body, nest->row, nest->rows);
    }
    jm_cce_store(emit_loop(body, nest->col, nest->cols), dst->ref, value);
    emit_fenced(out, &loops);
}

void jm_cce_scalarize_task(jm_builder out, jm_stmt *task)
{
    if (task->task == JM_TASK_SCALAR)
        jm_splice_before(out.block, NULL, &task->body);
    else
        emit_fenced(out, &task->body);
}
