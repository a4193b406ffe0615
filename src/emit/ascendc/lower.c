/* Rewrites a core's program until each operation is one call of Ascend C. */
#include "emit/ascendc/emitter.h"

static const jm_ref *span_of(const jm_cce *e, const jm_ref *window)
{
    jm_module *module = e->module;
    const jm_expr *down =
        jm_binary(module, JM_FN_MUL, jm_with(module, JM_FN_SUB, window->rows, 1), window->pitch);
    const jm_expr *across =
        jm_binary(module, JM_FN_MUL, jm_with(module, JM_FN_SUB, window->cols, 1), window->step);
    return jm_cce_row(e, window, jm_with(module, JM_FN_ADD, jm_add(module, down, across), 1));
}

/* The virtual NPU reads a source before it writes the result, but the chip works through both together. So a
 * source that is in the result's way is copied to the scratch, from byte `*used` on. */
static const jm_ref *copied_away(jm_cce *e, jm_builder out, const jm_ref *src, int64_t *used)
{
    jm_module *module = e->module;
    jm_dtype dtype = src->buffer->dtype;
    int64_t most = jm_max(
        1, jm_min(jm_range_of(&e->facts, jm_ref_size(module, src)).most, jm_element_count(src->buffer)));
    const jm_ref *copy =
        jm_window(module, jm_cce_scratch(e, dtype, *used, most), src->rows, src->cols, src->cols);
    *used += jm_round_up(most * jm_size_of(dtype), JM_CCE_BLOCK);
    jm_cce_nest nest = jm_cce_new_nest(e, src->rows, src->cols);
    nest.dst = jm_cce_at(e, &nest, copy);
    nest.value = jm_load(module, jm_cce_at(e, &nest, src));
    jm_emit_barrier(out, JM_PIPE_V);
    jm_cce_assign(e, out, &nest);
    jm_emit_barrier(out, JM_PIPE_V);
    return copy;
}

static const jm_ref *rearranged_source(jm_cce *e, jm_builder out, const jm_stmt *stmt, int64_t *used)
{
    const jm_ref *src = stmt->args[1].ref;
    return jm_cce_may_overlap(e, span_of(e, src), span_of(e, stmt->args[0].ref))
               ? copied_away(e, out, src, used)
               : src;
}

/* An operand of a map. A scalar is read once, since the map may overwrite where it came from. */
static const jm_expr *value_of(jm_cce *e, jm_builder out, jm_cce_nest *nest, const jm_stmt *stmt, int index)
{
    const jm_arg *arg = &stmt->args[index];
    const jm_ref *dst = stmt->args[0].ref;
    if (arg->ref) {
        bool is_in_way = dst->buffer->space == arg->ref->buffer->space && jm_cce_is_shifted(e, dst, arg->ref);
        return jm_load(
            e->module,
            jm_cce_at(e, nest, is_in_way ? copied_away(e, out, arg->ref, &nest->scratch_from) : arg->ref));
    }
    return jm_reads_memory(arg->expr) ? jm_emit_let(out, "scalar", arg->expr) : arg->expr;
}

static jm_cce_nest nest_over(jm_cce *e, const jm_stmt *stmt)
{
    const jm_ref *dst = stmt->args[0].ref;
    jm_cce_nest nest = jm_cce_new_nest(e, dst->rows, dst->cols);
    nest.dst = jm_cce_at(e, &nest, dst);
    nest.starts_aligned = !stmt->is_generated;
    return nest;
}

static void lower_map(jm_cce *e, jm_builder out, const jm_stmt *stmt)
{
    jm_cce_nest nest = nest_over(e, stmt);
    const jm_expr *args[3] = {0};
    jm_fn fn = jm_ops[stmt->op].fn;
    for (int i = 0; i < jm_fns[fn].arity; i++)
        args[i] = value_of(e, out, &nest, stmt, i + 1 < stmt->arg_count ? i + 1 : 0);
    nest.value = fn == JM_FN_COPY ? args[0] : jm_call(e->module, fn, args);
    jm_cce_assign(e, out, &nest);
}

static void lower_convert(jm_cce *e, jm_builder out, const jm_stmt *stmt)
{
    jm_module *module = e->module;
    jm_cce_nest nest = nest_over(e, stmt);
    jm_dtype dtype = nest.dst->buffer->dtype;
    nest.value = value_of(e, out, &nest, stmt, 1);
    if (stmt->op == JM_OP_DEQUANTIZE) {
        const jm_expr *real = jm_cast(module, JM_F32, nest.value);
        nest.value = jm_cast(module, dtype, jm_binary(module, JM_FN_MUL, real, stmt->args[2].expr));
    } else {
        nest.converts = dtype != nest.value->dtype || dtype == JM_F32;
        nest.rounding = (jm_rounding)stmt->args[2].expr->value.i;
    }
    jm_cce_assign(e, out, &nest);
}

static bool lower_iota(jm_cce *e, jm_builder out, const jm_stmt *stmt)
{
    jm_module *module = e->module;
    const jm_ref *dst = stmt->args[0].ref;
    jm_dtype dtype = dst->buffer->dtype, working = jm_is_float(dtype) ? JM_F32 : dtype;
    if (jm_cce_is_flat(e, dst) && jm_cce_calls[JM_OP_ADD].dtypes & JM_BIT(dtype))
        return false;
    jm_cce_nest nest = nest_over(e, stmt);
    const jm_expr *index = jm_add(module, jm_binary(module, JM_FN_MUL, jm_use(module, nest.row), dst->cols),
                                  jm_use(module, nest.col));
    const jm_expr *args[] = {jm_cast(module, working, index),
                             jm_cast(module, working, value_of(e, out, &nest, stmt, 2)),
                             jm_cast(module, working, value_of(e, out, &nest, stmt, 1))};
    nest.value = jm_cast(module, dtype, jm_call(module, JM_FN_FMA, args));
    jm_cce_assign(e, out, &nest);
    return true;
}

static bool lower_broadcast(jm_cce *e, jm_builder out, const jm_stmt *stmt)
{
    jm_module *module = e->module;
    const jm_ref *dst = stmt->args[0].ref, *src = stmt->args[1].ref;
    jm_dtype dtype = dst->buffer->dtype;
    bool across = jm_equals(stmt->args[2].expr, 1);
    if (jm_cce_is_flat(e, dst) && jm_equals(src->step, 1) && jm_size_of(dtype) <= 4 &&
        jm_range_of(&e->facts, dst->rows).least > 0 && jm_range_of(&e->facts, dst->cols).least > 0 &&
        (across || jm_cce_is_blocks(e, dst->cols, dtype)) && !jm_cce_may_overlap(e, span_of(e, dst), src))
        return false;
    jm_cce_nest nest = nest_over(e, stmt);
    src = rearranged_source(e, out, stmt, &nest.scratch_from);
    nest.value = jm_load(module, jm_cce_element(e, src, NULL, jm_use(module, across ? nest.row : nest.col)));
    jm_cce_assign(e, out, &nest);
    return true;
}

static void lower_transpose(jm_cce *e, jm_builder out, const jm_stmt *stmt)
{
    jm_module *module = e->module;
    jm_cce_nest nest = nest_over(e, stmt);
    const jm_ref *dst = stmt->args[0].ref, *src = rearranged_source(e, out, stmt, &nest.scratch_from);
    jm_dtype dtype = dst->buffer->dtype;
    if ((jm_size_of(dtype) == 2 || jm_size_of(dtype) == 4) && jm_equals(dst->step, 1) &&
        jm_equals(src->step, 1) && jm_cce_is_multiple(e, dst->rows, 16) &&
        jm_cce_is_multiple(e, dst->cols, 16) && jm_cce_is_blocks(e, dst->pitch, dtype) &&
        jm_cce_is_blocks(e, src->pitch, dtype)) {
        jm_emit_op(out, JM_OP_TRANSPOSE, JM_ARGS({.ref = dst}, {.ref = src}));
        return;
    }
    nest.value = jm_load(module, jm_cce_element(e, src, jm_use(module, nest.col), jm_use(module, nest.row)));
    jm_cce_assign(e, out, &nest);
}

/* The copy pipes take only rows of consecutive elements. */
static bool lower_copy(jm_cce *e, jm_builder out, const jm_stmt *stmt)
{
    const jm_ref *dst = stmt->args[0].ref, *src = stmt->args[1].ref;
    if (jm_equals(dst->cols, 1) || (jm_equals(dst->step, 1) && jm_equals(src->step, 1)))
        return false;
    if (stmt->op == JM_OP_STORE && !jm_equals(stmt->args[2].expr, JM_REPLACE))
        jm_cce_refuse(e, "an atomic copy with gaps between its elements");
    jm_cce_nest nest = nest_over(e, stmt);
    nest.value = value_of(e, out, &nest, stmt, 1);
    jm_cce_assign(e, out, &nest);
    return true;
}

static void refuse_fractals_in_ub(const jm_cce *e, const jm_stmt *stmt)
{
    for (const jm_arg *arg = stmt->args; arg < stmt->args + stmt->arg_count; arg++)
        if (arg->ref && arg->ref->buffer->space == JM_UB && arg->ref->buffer->layout != JM_ROW_MAJOR)
            jm_cce_refuse(e, "`%s` on `%s`, which lies in fractals in UB,", jm_ops[stmt->op].text,
                          arg->ref->buffer->name);
}

/* The 950 pads a row as part of its load. A fill does the same, out of turn. */
static void lower_pad(jm_cce *e, jm_builder out, const jm_stmt *stmt)
{
    jm_stmt fill = *stmt;
    fill.is_generated = true;
    jm_emit_barrier(out, JM_PIPE_ALL);
    lower_map(e, out, &fill);
    jm_emit_barrier(out, JM_PIPE_ALL);
}

static bool lower_op(jm_cce *e, jm_builder out, const jm_stmt *stmt)
{
    refuse_fractals_in_ub(e, stmt);
    switch (jm_ops[stmt->op].form) {
    case JM_FORM_TRANSFER:
        return (stmt->op == JM_OP_LOAD || stmt->op == JM_OP_STORE) && lower_copy(e, out, stmt);
    case JM_FORM_MAP:
        if (e->core == JM_CUBE)
            return false;
        (stmt->op == JM_OP_PAD ? lower_pad : lower_map)(e, out, stmt);
        return true;
    case JM_FORM_CONVERT:
        lower_convert(e, out, stmt);
        return true;
    case JM_FORM_TRANSPOSE:
        lower_transpose(e, out, stmt);
        return true;
    case JM_FORM_BROADCAST:
        return lower_broadcast(e, out, stmt);
    case JM_FORM_IOTA:
        return lower_iota(e, out, stmt);
    case JM_FORM_COMPARE:
        return jm_cce_lower_compare(e, out, stmt);
    case JM_FORM_SELECT:
        return jm_cce_lower_select(e, out, stmt);
    case JM_FORM_REDUCE:
        return jm_cce_lower_reduce(e, out, stmt);
    case JM_FORM_IRREGULAR:
        return jm_cce_lower_irregular(e, out, stmt);
    default:
        return false;
    }
}

/* ---- T.Parallel ---- */

static bool is_alone(const jm_stmt *stmt, jm_stmt_kind kind)
{
    return stmt && stmt->kind == kind && !stmt->next;
}

static void take_loop(jm_cce *e, jm_cce_nest *nest, const jm_stmt *loop, jm_var *var)
{
    jm_module *module = e->module;
    const jm_expr *index = jm_add(module, loop->start, jm_use(module, var));
    nest->dst = jm_substitute(module, jm_load(module, nest->dst), loop->var, index)->ref;
    nest->value = jm_substitute(module, nest->value, loop->var, index);
}

/* Loops round the innermost two stay as they are. */
static bool vectorize_loops(jm_cce *e, jm_builder out, jm_stmt *loop)
{
    if (!is_alone(loop, JM_FOR))
        return false;
    const jm_stmt *outer = is_alone(loop->body.first, JM_FOR) ? loop : NULL;
    const jm_stmt *inner = outer ? loop->body.first : loop, *store = inner->body.first;
    if (is_alone(store, JM_FOR)) {
        jm_block body = {0};
        if (!vectorize_loops(e, (jm_builder){e->module, &body, out.loc}, loop->body.first))
            return false;
        loop->body = body;
        jm_append(out.block, loop);
        return true;
    }
    if (!is_alone(store, JM_STORE) || (outer && jm_mentions(inner->value, outer->var)))
        return false;
    jm_cce_nest nest = jm_cce_new_nest(e, outer ? jm_trips(&e->facts, outer) : jm_int(e->module, 1),
                                       jm_trips(&e->facts, inner));
    nest.dst = store->ref;
    nest.value = store->value;
    take_loop(e, &nest, inner, nest.col);
    if (outer)
        take_loop(e, &nest, outer, nest.row);
    return jm_cce_vectorize(e, out, &nest);
}

static bool lower_task(jm_cce *e, jm_builder out, jm_stmt *task)
{
    if (task->task == JM_TASK_SIMT || task->task == JM_TASK_SIMD)
        return task->task == JM_TASK_SIMT && jm_cce_lower_threads(e, out, task);
    if (task->task == JM_TASK_SCALAR || !vectorize_loops(e, out, task->body.first))
        jm_cce_scalarize_task(out, task);
    return true;
}

static bool lower_stmt(void *context, jm_block *block, jm_stmt *stmt)
{
    jm_cce *e = context;
    if (stmt->kind != JM_OP && stmt->kind != JM_TASK)
        return true;
    jm_block lowered = {0};
    jm_builder out = {e->module, &lowered, stmt->loc};
    e->loc = stmt->loc;
    if (stmt->kind == JM_OP ? lower_op(e, out, stmt) : lower_task(e, out, stmt))
        jm_replace(block, stmt, &lowered);
    return false;
}

void jm_cce_lower(jm_cce *e, jm_block *program)
{
    jm_cce_flatten_windows(e, program);
    jm_cce_note_padding(e, program);
    jm_edit_block(program, lower_stmt, e);
}
