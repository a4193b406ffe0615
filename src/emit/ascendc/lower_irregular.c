/* Irregular operations. Most are one of the vendor's calls already. */
#include "emit/ascendc/emitter.h"

static bool has_wide_elements(const jm_ref *ref)
{
    return jm_size_of(ref->buffer->dtype) == 2 || jm_size_of(ref->buffer->dtype) == 4;
}

static jm_cce_nest nest_along(jm_cce *e, const jm_ref *dst, const jm_expr *count, const jm_expr **index)
{
    jm_cce_nest nest = jm_cce_new_nest(e, jm_int(e->module, 1), count);
    nest.dst = jm_cce_at(e, &nest, dst);
    *index = jm_use(e->module, nest.col);
    return nest;
}

static const jm_expr *element_of(const jm_cce *e, const jm_ref *row, const jm_expr *index)
{
    return jm_load(e->module, jm_cce_element(e, row, NULL, index));
}

static const jm_expr *gathered_count(const jm_cce *e, const jm_stmt *stmt)
{
    return jm_simplify(&e->facts,
                       jm_binary(e->module, JM_FN_MIN, stmt->args[0].ref->cols, stmt->args[2].ref->cols));
}

static void lower_gather(jm_cce *e, jm_builder out, const jm_stmt *stmt, const jm_expr *base)
{
    jm_module *module = e->module;
    const jm_ref *dst = stmt->args[0].ref, *offsets = stmt->args[2].ref;
    const jm_ref *src = jm_cce_view(e, stmt->args[1].ref, dst->buffer->dtype);
    const jm_expr *count = gathered_count(e, stmt), *index;
    if (has_wide_elements(dst) && jm_size_of(offsets->buffer->dtype) == 4) {
        jm_emit_op(
            out, JM_OP_GATHER,
            JM_ARGS({.ref = jm_cce_row(e, dst, count)}, {.ref = src}, {.ref = offsets}, {.expr = base}));
        return;
    }
    jm_cce_nest nest = nest_along(e, dst, count, &index);
    const jm_expr *byte = jm_add(module, base, jm_cast(module, JM_I32, element_of(e, offsets, index)));
    nest.value = element_of(e, src, jm_with(module, JM_FN_FLOORDIV, byte, jm_size_of(dst->buffer->dtype)));
    jm_cce_assign(e, out, &nest);
}

static void lower_gather_index(jm_cce *e, jm_builder out, const jm_stmt *stmt)
{
    jm_module *module = e->module;
    const jm_ref *indices = stmt->args[2].ref;
    const jm_expr *index, *size = jm_int(module, jm_size_of(stmt->args[0].ref->buffer->dtype));
    jm_cce_nest nest = nest_along(e, indices, gathered_count(e, stmt), &index);
    nest.value = jm_binary(module, JM_FN_MUL, element_of(e, indices, index),
                           jm_cast(module, indices->buffer->dtype, size));
    nest.starts_aligned = true;
    jm_cce_assign(e, out, &nest);
    jm_emit_barrier(out, JM_PIPE_V);
    lower_gather(e, out, stmt, jm_int(module, 0));
}

/* The source of the call ends at the last element that is picked. */
static void lower_pick(jm_cce *e, jm_builder out, const jm_stmt *stmt)
{
    jm_module *module = e->module;
    const jm_ref *dst = stmt->args[0].ref, *src = stmt->args[1].ref;
    int64_t first, period;
    if (!jm_is_const(stmt->args[2].expr, &first) || !jm_is_const(stmt->args[3].expr, &period) || first < 0 ||
        period < 1 || period > INT32_MAX)
        jm_cce_refuse(e, "a gather by a pattern that is not fixed");
    const jm_expr *held =
        jm_with(module, JM_FN_FLOORDIV, jm_with(module, JM_FN_ADD, src->cols, period - 1 - first), period);
    const jm_expr *count = jm_simplify(&e->facts, jm_binary(module, JM_FN_MIN, dst->cols, held)), *index;
    if (has_wide_elements(dst) && (period == 2 || period == 4) && first < period &&
        jm_range_of(&e->facts, count).least > 0) {
        const jm_expr *reach =
            jm_with(module, JM_FN_ADD, jm_with(module, JM_FN_MUL, count, period), first + 1 - period);
        jm_emit_op(out, JM_OP_PICK,
                   JM_ARGS({.ref = dst}, {.ref = jm_cce_row(e, src, reach)}, stmt->args[2], stmt->args[3]));
        return;
    }
    jm_cce_nest nest = nest_along(e, dst, count, &index);
    nest.value =
        element_of(e, src, jm_with(module, JM_FN_ADD, jm_with(module, JM_FN_MUL, index, period), first));
    jm_cce_assign(e, out, &nest);
}

static void copy_converting(jm_cce *e, jm_builder out, const jm_ref *dst, const jm_ref *src,
                            const jm_expr *count, int64_t scratch_from)
{
    const jm_expr *index;
    jm_cce_nest nest = nest_along(e, dst, count, &index);
    nest.value = jm_cast(e->module, dst->buffer->dtype, element_of(e, src, index));
    nest.starts_aligned = true;
    nest.scratch_from = scratch_from;
    jm_emit_barrier(out, JM_PIPE_V);
    jm_cce_assign(e, out, &nest);
}

/* The scratch holds the sorted pairs, the room that sorting needs, and narrow values as float32. */
static void lower_sort(jm_cce *e, jm_builder out, const jm_stmt *stmt)
{
    enum { WORDS_FOR_EACH = 5 };
    jm_module *module = e->module;
    const jm_ref *dst = stmt->args[0].ref, *values = stmt->args[1].ref;
    const jm_expr *count = jm_emit_let(out, "count", jm_cast(module, JM_I32, stmt->args[2].expr)), *index;
    const jm_expr *groups = jm_groups(module, count, JM_CCE_SORT_GROUP);
    const jm_expr *padded = jm_emit_let(out, "padded", jm_with(module, JM_FN_MUL, groups, JM_CCE_SORT_GROUP));
    int64_t most = jm_min(jm_range_of(&e->facts, stmt->args[2].expr).most, jm_element_count(values->buffer));
    most = jm_round_up(jm_max(most, 1), JM_CCE_SORT_GROUP);
    const jm_ref *pairs = jm_cce_scratch(e, JM_F32, 0, WORDS_FOR_EACH * most);
    int64_t used = WORDS_FOR_EACH * most * 4;
    if (values->buffer->dtype != JM_F32) {
        const jm_ref *wide = jm_cce_scratch(e, JM_F32, used, most);
        used += most * 4;
        copy_converting(e, out, wide, values, count, used);
        values = wide;
    }
    const jm_ref *padding =
        jm_cce_row(e, jm_cce_element(e, values, NULL, count), jm_sub(module, padded, count));
    jm_cce_nest nest = nest_along(e, padding, padding->cols, &index);
    nest.value = jm_const(module, JM_F32, jm_scalar_from_double(JM_F32, -__builtin_inf(), JM_ROUND_EVEN));
    if (!jm_equals(padding->cols, 0))
        jm_cce_assign(e, out, &nest);
    jm_emit_op(out, JM_OP_SORT, JM_ARGS({.ref = pairs}, {.ref = values}, {.expr = padded}, {.expr = padded}));
    const jm_expr *kept = jm_binary(module, JM_FN_MIN, jm_cast(module, JM_I32, stmt->args[3].expr), padded);
    copy_converting(e, out, dst, pairs, jm_with(module, JM_FN_MUL, kept, 2), used);
}

static void lower_fill_records(jm_cce *e, jm_builder out, const jm_stmt *stmt)
{
    jm_module *module = e->module;
    const jm_expr *index;
    jm_cce_nest nest = nest_along(e, jm_cce_view(e, stmt->args[0].ref, JM_U32), stmt->args[1].expr, &index);
    nest.value =
        jm_select(module, jm_with(module, JM_FN_AND, index, 1),
                  jm_const(module, JM_U32, (jm_scalar){.bits = UINT32_MAX}),
                  jm_const(module, JM_U32, jm_scalar_from_double(JM_F32, -__builtin_inf(), JM_ROUND_EVEN)));
    jm_cce_assign(e, out, &nest);
}

bool jm_cce_lower_irregular(jm_cce *e, jm_builder out, const jm_stmt *stmt)
{
    switch (stmt->op) {
    case JM_OP_GATHER:
        lower_gather(e, out, stmt, stmt->args[3].expr);
        return true;
    case JM_OP_GATHER_INDEX:
        lower_gather_index(e, out, stmt);
        return true;
    case JM_OP_PICK:
        lower_pick(e, out, stmt);
        return true;
    case JM_OP_SORT:
        lower_sort(e, out, stmt);
        return true;
    case JM_OP_FILL_RECORDS:
        lower_fill_records(e, out, stmt);
        return true;
    default:
        return false;
    }
}
