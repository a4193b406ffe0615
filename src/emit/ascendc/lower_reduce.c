/* Reductions along an axis. The library's call takes whole padded rows and gives a row of its own; anything
 * else goes through float32 in the scratch, in the order in which the virtual NPU sums. */
#include "emit/ascendc/emitter.h"

typedef struct reducer {
    jm_cce *e;
    jm_module *module;
    const jm_stmt *stmt;
    const jm_ref *dst, *src;
    bool along_rows;
} reducer;

static bool has_dtype(const reducer *self, jm_dtype dtype)
{
    return dtype == JM_F32 || (dtype == JM_F16 && self->stmt->op != JM_OP_REDUCE_SUM);
}

static bool has_padded_rows(const reducer *self)
{
    const jm_cce *e = self->e;
    const jm_ref *src = self->src;
    jm_dtype dtype = src->buffer->dtype;
    jm_range gap = jm_difference_range(&e->facts, src->pitch, src->cols);
    return jm_equals(src->step, 1) &&
           (jm_equals(src->rows, 1) || (jm_cce_is_blocks(e, src->pitch, dtype) && gap.least >= 0 &&
                                        gap.most < JM_CCE_BLOCK / jm_size_of(dtype)));
}

static int64_t most_of(const reducer *self, const jm_expr *extent)
{
    return jm_max(1, jm_min(jm_range_of(&self->e->facts, extent).most, jm_element_count(self->src->buffer)));
}

static void emit_call(const reducer *self, jm_builder out, const jm_ref *dst, const jm_ref *src)
{
    jm_emit_barrier(out, JM_PIPE_V);
    jm_emit_op(
        out, self->stmt->op,
        JM_ARGS({.ref = dst}, {.ref = src}, self->stmt->args[2], {.expr = jm_bool(self->module, false)}));
    jm_emit_barrier(out, JM_PIPE_V);
}

/* dst = the value, joined with what dst held if the operation accumulates. */
static const jm_expr *final_value(const reducer *self, const jm_ref *element, const jm_expr *value)
{
    jm_module *module = self->module;
    const jm_expr *old = jm_cast(module, value->dtype, jm_load(module, element));
    const jm_expr *joined = jm_binary(module, jm_ops[self->stmt->op].fn, value, old);
    return jm_cast(module, element->buffer->dtype,
                   jm_select(module, self->stmt->args[3].expr, joined, value));
}

static void finish(const reducer *self, jm_builder out, const jm_ref *results, int64_t scratch_from)
{
    jm_cce *e = self->e;
    jm_cce_nest nest = jm_cce_new_nest(e, self->dst->rows, self->dst->cols);
    nest.dst = jm_cce_at(e, &nest, self->dst);
    nest.value = final_value(self, nest.dst, jm_load(self->module, jm_cce_at(e, &nest, results)));
    nest.scratch_from = scratch_from;
    jm_cce_assign(e, out, &nest);
}

/* to = one row of the source in float32, joined with what `to` held if `joins`. */
static void take_row(const reducer *self, jm_builder out, const jm_ref *to, const jm_expr *row, bool joins,
                     int64_t scratch_from)
{
    jm_cce *e = self->e;
    jm_module *module = self->module;
    jm_cce_nest nest = jm_cce_new_nest(e, jm_int(module, 1), self->src->cols);
    nest.dst = jm_cce_at(e, &nest, to);
    nest.value = jm_load(module, jm_cce_element(e, self->src, row, jm_use(module, nest.col)));
    nest.value = jm_cast(module, JM_F32, nest.value);
    if (joins)
        nest.value = jm_binary(module, jm_ops[self->stmt->op].fn, jm_load(module, nest.dst), nest.value);
    nest.starts_aligned =
        jm_equals(row, 0) || jm_cce_is_blocks(e, self->src->pitch, self->src->buffer->dtype);
    nest.scratch_from = scratch_from;
    jm_emit_barrier(out, JM_PIPE_V);
    jm_cce_assign(e, out, &nest);
}

static bool reduce_columns_in_scratch(const reducer *self, jm_builder out)
{
    jm_module *module = self->module;
    int64_t cols = most_of(self, self->src->cols), bytes = jm_round_up(cols * 4, JM_CCE_BLOCK);
    const jm_ref *sums = jm_cce_try_scratch(self->e, JM_F32, 0, cols);
    if (!sums)
        return false;
    const jm_expr *row;
    take_row(self, out, sums, jm_int(module, 0), false, bytes);
    jm_builder each = jm_emit_for(out, "row", jm_with(module, JM_FN_SUB, self->src->rows, 1), &row);
    take_row(self, each, sums, jm_with(module, JM_FN_ADD, row, 1), true, bytes);
    jm_emit_barrier(out, JM_PIPE_V);
    finish(self, out, sums, bytes);
    return true;
}

static bool reduce_rows_in_scratch(const reducer *self, jm_builder out)
{
    jm_cce *e = self->e;
    const jm_ref *src = self->src;
    bool is_in_place =
        src->buffer->dtype == JM_F32 && jm_equals(src->step, 1) && jm_cce_is_blocks(e, src->pitch, JM_F32);
    int64_t cols = is_in_place ? 0 : most_of(self, src->cols);
    const jm_ref *copy = jm_cce_try_scratch(e, JM_F32, JM_CCE_BLOCK, cols);
    if (!copy)
        return false;
    const jm_ref *result = jm_cce_scratch(e, JM_F32, 0, 1);
    const jm_expr *row;
    jm_builder each = jm_emit_for(out, "row", src->rows, &row);
    if (!is_in_place)
        take_row(self, each, copy, row, false, JM_CCE_BLOCK + jm_round_up(cols * 4, JM_CCE_BLOCK));
    emit_call(self, each, result,
              jm_cce_row(e, is_in_place ? jm_cce_element(e, src, row, NULL) : copy, src->cols));
    const jm_ref *element = jm_cce_element(e, self->dst, NULL, row);
    jm_cce_fence(each, NULL);
    jm_cce_store(each, element,
                 final_value(self, element, jm_load(self->module, jm_cce_element(e, result, NULL, NULL))));
    jm_cce_fence(each, NULL);
    return true;
}

static void reduce_by_scalars(const reducer *self, jm_builder out)
{
    jm_cce *e = self->e;
    jm_module *module = self->module;
    const jm_ref *src = self->src;
    jm_dtype working = jm_is_float(src->buffer->dtype) ? JM_F32 : src->buffer->dtype;
    const jm_expr *line, *step, *length = self->along_rows ? src->cols : src->rows;
    jm_cce_fence(out, NULL);
    jm_builder each = jm_emit_for(out, "line", self->dst->cols, &line);
    const jm_ref *first =
        self->along_rows ? jm_cce_element(e, src, line, NULL) : jm_cce_element(e, src, NULL, line);
    const jm_expr *total = jm_emit_let(each, "total", jm_cast(module, working, jm_load(module, first)));
    total->var->kind = JM_VAR_CELL;
    jm_builder along = jm_emit_for(each, "step", jm_with(module, JM_FN_SUB, length, 1), &step);
    step = jm_with(module, JM_FN_ADD, step, 1);
    const jm_ref *next =
        self->along_rows ? jm_cce_element(e, src, line, step) : jm_cce_element(e, src, step, line);
    jm_stmt *join = jm_new_stmt(module, JM_ASSIGN, out.loc);
    join->var = total->var;
    join->value =
        jm_binary(module, jm_ops[self->stmt->op].fn, total, jm_cast(module, working, jm_load(module, next)));
    jm_append(along.block, join);
    const jm_ref *element = jm_cce_element(e, self->dst, NULL, line);
    jm_cce_store(each, element, final_value(self, element, total));
    jm_cce_fence(out, NULL);
}

/* Reducing nothing gives the function's identity. */
static void reduce_nothing(const reducer *self, jm_builder out)
{
    jm_fn fn = jm_ops[self->stmt->op].fn;
    double identity = fn == JM_FN_ADD ? 0 : fn == JM_FN_MAX ? -__builtin_inf() : __builtin_inf();
    jm_dtype dtype = self->dst->buffer->dtype;
    jm_cce_nest nest = jm_cce_new_nest(self->e, self->dst->rows, self->dst->cols);
    nest.dst = jm_cce_at(self->e, &nest, self->dst);
    nest.value = final_value(
        self, nest.dst, jm_const(self->module, dtype, jm_scalar_from_double(dtype, identity, JM_ROUND_EVEN)));
    jm_cce_assign(self->e, out, &nest);
}

static void reduce_something(const reducer *self, jm_builder out)
{
    jm_cce *e = self->e;
    jm_dtype dtype = self->src->buffer->dtype;
    int64_t count = most_of(self, self->dst->cols);
    const jm_ref *results = NULL;
    if (has_dtype(self, dtype) && has_padded_rows(self))
        results = jm_cce_try_scratch(e, dtype, 0, count);
    if (results) {
        emit_call(self, out, results, self->src);
        finish(self, out, results, jm_round_up(count * jm_size_of(dtype), JM_CCE_BLOCK));
    } else if (!jm_is_float(dtype) ||
               !(self->along_rows ? reduce_rows_in_scratch : reduce_columns_in_scratch)(self, out)) {
        reduce_by_scalars(self, out);
    }
}

bool jm_cce_lower_reduce(jm_cce *e, jm_builder out, const jm_stmt *stmt)
{
    jm_module *module = e->module;
    reducer self = {e, module, stmt, stmt->args[0].ref, stmt->args[1].ref, jm_equals(stmt->args[2].expr, 1)};
    const jm_expr *least = jm_binary(module, JM_FN_MIN, self.src->rows, self.src->cols);
    const jm_expr *has_elements = jm_simplify(&e->facts, jm_with(module, JM_FN_GT, least, 0));
    if (!jm_equals(has_elements, 1)) {
        reduce_something(&self, jm_emit_if(out, has_elements));
        reduce_nothing(&self, (jm_builder){module, &out.block->last->otherwise, out.loc});
        return true;
    }
    const jm_expr *span = jm_binary(module, JM_FN_MUL, self.src->rows, self.src->pitch);
    if (has_dtype(&self, self.src->buffer->dtype) && has_padded_rows(&self) &&
        jm_equals(stmt->args[3].expr, 0) && jm_cce_is_flat(e, self.dst) && jm_cce_is_aligned(e, self.dst) &&
        !jm_cce_may_overlap(e, self.dst,
                            jm_cce_row(e, self.src, jm_binary(module, JM_FN_MAX, span, self.src->cols))))
        return false;
    reduce_something(&self, out);
    return true;
}
