/* An accumulator too large for the registers is computed in slices of rows, each through the whole loop of
 * products and out to its destination before the next begins. */
#include "emit/cuda/plan.h"

typedef struct slicer {
    jm_plan *plan;
    jm_module *module;
    const jm_buffer *whole;
    jm_buffer *slice;
    int64_t height;
    const jm_expr *top;
} slicer;

static bool is_drain(const slicer *s, const jm_stmt *stmt)
{
    return jm_has_form(stmt, JM_FORM_TRANSFER) && stmt->args[1].ref->buffer == s->whole;
}

/* Whether running it once for each slice would do harm, or it cannot be cut. */
static bool resists(const jm_stmt *stmt, const void *context)
{
    const slicer *s = context;
    if (stmt->kind != JM_OP)
        return stmt->kind != JM_LET && stmt->kind != JM_FOR && stmt->kind != JM_IF;
    if (jm_cu_is_product(stmt, NULL))
        return stmt->args[0].ref->buffer != s->whole || !jm_cu_covers_buffer(stmt->args[0].ref) ||
               stmt->args[0].ref->slot || !jm_cu_is_rectangle(stmt->args[1].ref) ||
               jm_cu_arg_named(stmt, "a_scales") || stmt->args[1].ref->buffer->dtype == JM_U8;
    if (is_drain(s, stmt))
        return !jm_cu_is_rectangle(stmt->args[1].ref) || stmt->args[1].ref->slot ||
               stmt->args[0].ref->buffer->layout != JM_ROW_MAJOR ||
               !jm_same_expr(stmt->args[0].ref->rows, stmt->args[1].ref->rows);
    return stmt->op != JM_OP_FILL_L1 && stmt->op != JM_OP_LOAD_L0 &&
           !(stmt->op == JM_OP_LOAD_L1 && jm_cu_is_constant_tensor(s->plan, stmt->args[1].ref->buffer));
}

static bool can_repeat(const slicer *s, const jm_stmt *first, const jm_stmt *last)
{
    for (const jm_stmt *stmt = first; stmt != last->next; stmt = stmt->next) {
        if (jm_find_in_stmt(stmt, resists, s) || (stmt->kind == JM_LET && jm_reads_memory(stmt->value)))
            return false;
        jm_uses uses = jm_cu_all_uses(s->module, stmt);
        JM_EACH (use, uses) {
            const jm_buffer *storage = use->ref->buffer->storage;
            if (use->effect & JM_WRITES && storage != s->whole && !is_drain(s, use->stmt) &&
                (storage->address != JM_NO_ADDRESS ||
                 jm_reads_before_writing(&s->plan->facts, first, last, storage)))
                return false;
        }
    }
    return jm_cu_overwrites(s->plan, first, s->whole);
}

static void cut_product(const slicer *s, jm_stmt *product)
{
    jm_module *module = s->module;
    bool by_rows = jm_equals(jm_cu_arg_named(product, "transpose_a")->expr, 0);
    product->args[0].ref = jm_cu_window_on(module, s->slice, s->height, jm_cu_tile_of(s->slice).cols);
    product->args[1].ref = jm_cu_strip_of(module, product->args[1].ref, by_rows, s->top, s->height);
}

static void cut_drain(const slicer *s, jm_block *block, jm_stmt *drain)
{
    jm_module *module = s->module;
    jm_ref *dst = jm_copy_ref(module, drain->args[0].ref), *src = jm_copy_ref(module, drain->args[1].ref);
    jm_block lets = {0};
    jm_builder out = {module, &lets, drain->loc};
    const jm_expr *first = jm_emit_let(out, "first", jm_binary(module, JM_FN_MAX, src->start[0], s->top));
    const jm_expr *end = jm_binary(module, JM_FN_MIN, jm_add(module, src->start[0], src->rows),
                                   jm_with(module, JM_FN_ADD, s->top, s->height));
    const jm_expr *skipped = jm_cast(module, JM_I64, jm_sub(module, first, src->start[0]));
    const jm_expr **col = &dst->start[dst->buffer->rank - 1];
    *col = jm_add(module, *col, jm_binary(module, JM_FN_MUL, skipped, dst->pitch));
    dst->rows = src->rows = jm_emit_let(out, "rows", jm_sub(module, end, first));
    src->start[0] = jm_sub(module, first, s->top);
    src->buffer = s->slice;
    drain->args[0].ref = dst;
    drain->args[1].ref = src;
    jm_splice_before(block, drain, &lets);
    jm_wrap(module, block, drain, JM_IF)->value = jm_with(module, JM_FN_GT, dst->rows, 0);
}

static bool cut(void *context, jm_block *block, jm_stmt *stmt)
{
    const slicer *s = context;
    if (jm_cu_is_product(stmt, NULL))
        cut_product(s, stmt);
    else if (is_drain(s, stmt))
        cut_drain(s, block, stmt);
    return true;
}

static void repeat(slicer *s, jm_block *block, jm_stmt *first, const jm_stmt *last)
{
    jm_module *module = s->module;
    jm_tiling tile = jm_cu_tile_of(s->whole);
    jm_block loop = {0};
    jm_builder body = jm_emit_for((jm_builder){module, &loop, first->loc}, "slice",
                                  jm_int(module, tile.rows / s->height), &s->top);
    s->top = jm_emit_let(body, "top", jm_with(module, JM_FN_MUL, s->top, s->height));
    s->slice = jm_cu_new_tile(module, s->whole, JM_L0C, s->height, tile.cols);
    jm_stmt *end = last->next;
    for (jm_stmt *stmt = first, *next; stmt != end; stmt = next) {
        next = stmt->next;
        if (stmt->kind != JM_LET) {
            jm_remove(block, stmt);
            jm_append(body.block, stmt);
        }
    }
    jm_edit_block(body.block, cut, s);
    jm_splice_before(block, end, &loop);
}

/* Goes down to the innermost block that holds every use. */
static void slice_in(slicer *s, jm_block *block)
{
    jm_stmt *first = NULL, *last = NULL;
    for (jm_stmt *stmt = block->first; stmt; stmt = stmt->next)
        if (jm_effect_within(stmt, s->whole)) {
            first = first ? first : stmt;
            last = stmt;
        }
    if (first && first == last && !first->otherwise.first)
        slice_in(s, &first->body);
    else if (first && can_repeat(s, first, last))
        repeat(s, block, first, last);
}

void jm_cu_slice(jm_plan *plan)
{
    jm_module *module = plan->module;
    for (int id = 0, count = module->buffers.count; id < count; id++) {
        const jm_buffer *buffer = module->buffers.items[id];
        if (buffer->space != JM_L0C || buffer->rank != 2 || buffer->storage != buffer ||
            buffer->address != JM_NO_ADDRESS || jm_element_count(buffer) <= JM_ACCUMULATOR_ELEMENTS)
            continue;
        jm_tiling tile = jm_cu_tile_of(buffer);
        int64_t height = JM_ACCUMULATOR_ELEMENTS / tile.cols / JM_GROUP_ROWS * JM_GROUP_ROWS;
        while (height > 0 && tile.rows % height != 0)
            height -= JM_GROUP_ROWS;
        if (height > 0)
            slice_in(&(slicer){plan, module, buffer, .height = height}, plan->body);
    }
}
