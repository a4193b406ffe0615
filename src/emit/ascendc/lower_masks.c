/* Comparisons and selections, which keep a bit for each element. */
#include "emit/ascendc/emitter.h"

static const jm_expr *operand_at(const jm_cce *e, const jm_arg *arg, const jm_expr *index)
{
    return arg->ref ? jm_load(e->module, jm_cce_element(e, arg->ref, NULL, index)) : arg->expr;
}

/* The bytes of the mask from element `first` on, which is a multiple of 8. Spare bits become 0. */
static void compare_by_scalars(jm_cce *e, jm_builder out, const jm_stmt *stmt, const jm_expr *first)
{
    jm_module *module = e->module;
    const jm_ref *bytes = jm_cce_view(e, stmt->args[0].ref, JM_U8);
    const jm_expr *count = stmt->args[1].ref->cols, *byte, *bit;
    const jm_expr *first_byte = jm_with(module, JM_FN_FLOORDIV, first, 8);
    jm_cce_fence(out, NULL);
    jm_builder each_byte = jm_emit_for(out, "byte", jm_sub(module, bytes->cols, first_byte), &byte);
    byte = jm_add(module, first_byte, byte);
    const jm_ref *bits = jm_cce_element(e, bytes, NULL, byte);
    jm_cce_store(each_byte, bits, jm_int(module, 0));
    const jm_expr *base = jm_with(module, JM_FN_MUL, byte, 8);
    jm_builder each_bit =
        jm_emit_for(each_byte, "bit", jm_with(module, JM_FN_MIN, jm_sub(module, count, base), 8), &bit);
    const jm_expr *index = jm_add(module, base, bit);
    const jm_expr *holds = jm_binary(module, jm_ops[stmt->op].fn, operand_at(e, &stmt->args[1], index),
                                     operand_at(e, &stmt->args[2], index));
    jm_cce_store(jm_emit_if(each_bit, holds), bits,
                 jm_binary(module, JM_FN_OR, jm_load(module, bits),
                           jm_binary(module, JM_FN_SHL, jm_int(module, 1), bit)));
    jm_cce_fence(out, NULL);
}

/* The chip compares whole repeats only. */
bool jm_cce_lower_compare(jm_cce *e, jm_builder out, const jm_stmt *stmt)
{
    jm_module *module = e->module;
    const jm_ref *a = stmt->args[1].ref;
    jm_dtype dtype = a->buffer->dtype;
    int64_t lanes = JM_CCE_REPEAT / jm_size_of(dtype);
    bool has_call = dtype == JM_F16 || dtype == JM_F32 || (dtype == JM_I32 && stmt->op == JM_OP_COMPARE_EQ);
    const jm_expr *whole = jm_int(module, 0);
    if (has_call && jm_cce_is_multiple(e, a->cols, lanes))
        return false;
    if (has_call) {
        const jm_expr *repeats =
            jm_with(module, JM_FN_FLOORDIV, jm_with(module, JM_FN_MAX, a->cols, 0), lanes);
        whole = jm_emit_let(out, "whole", jm_simplify(&e->facts, jm_with(module, JM_FN_MUL, repeats, lanes)));
    }
    if (!jm_equals(whole, 0))
        jm_emit_op(out, stmt->op, JM_ARGS(stmt->args[0], {.ref = jm_cce_row(e, a, whole)}, stmt->args[2]));
    compare_by_scalars(e, out, stmt, whole);
    return true;
}

bool jm_cce_lower_select(jm_cce *e, jm_builder out, const jm_stmt *stmt)
{
    jm_module *module = e->module;
    const jm_ref *dst = stmt->args[0].ref;
    int size = jm_size_of(dst->buffer->dtype);
    if ((size == 2 || size == 4) && e->spares_select_area)
        return false;
    jm_cce_nest nest = jm_cce_new_nest(e, dst->rows, dst->cols);
    const jm_expr *index = jm_use(module, nest.col);
    const jm_ref *bytes = jm_cce_view(e, stmt->args[3].ref, JM_U8);
    const jm_expr *byte =
        jm_load(module, jm_cce_element(e, bytes, NULL, jm_with(module, JM_FN_SHR, index, 3)));
    const jm_expr *bit = jm_binary(module, JM_FN_SHR, byte, jm_with(module, JM_FN_AND, index, 7));
    nest.dst = jm_cce_at(e, &nest, dst);
    nest.value = jm_select(module, jm_with(module, JM_FN_AND, bit, 1), operand_at(e, &stmt->args[1], index),
                           operand_at(e, &stmt->args[2], index));
    jm_cce_assign(e, out, &nest);
    return true;
}
