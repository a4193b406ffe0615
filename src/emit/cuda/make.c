/* Pieces of IR that several steps of planning make. */
#include "emit/cuda/plan.h"

jm_buffer *jm_cu_new_tile(jm_module *module, const jm_buffer *like, jm_space space, int64_t rows,
                          int64_t cols)
{
    jm_buffer *buffer = jm_new_buffer(module, like->name, like->dtype, space, like->loc);
    buffer->rank = 2;
    buffer->shape[0] = jm_int(module, rows);
    buffer->shape[1] = jm_int(module, cols);
    return buffer;
}

jm_ref *jm_cu_window_on(jm_module *module, jm_buffer *buffer, int64_t rows, int64_t cols)
{
    const jm_expr *width = jm_int(module, cols);
    return jm_window(module, jm_whole(module, buffer), jm_int(module, rows), width, width);
}

jm_ref *jm_cu_strip_of(jm_module *module, const jm_ref *rectangle, bool of_rows, const jm_expr *first,
                       int64_t count)
{
    jm_ref *strip = jm_copy_ref(module, rectangle);
    const jm_expr **start = &strip->start[strip->buffer->rank - 1 - of_rows];
    *start = jm_add(module, *start, first);
    *(of_rows ? &strip->rows : &strip->cols) = jm_int(module, count);
    return strip;
}

void jm_cu_emit_padding(jm_builder out, jm_buffer *tile, const jm_expr *rows, const jm_expr *cols)
{
    jm_module *module = out.module;
    jm_tiling whole = jm_cu_tile_of(tile);
    const jm_expr *is_short = jm_binary(module, JM_FN_OR, jm_with(module, JM_FN_LT, rows, whole.rows),
                                        jm_with(module, JM_FN_LT, cols, whole.cols));
    if (!jm_equals(is_short, 0))
        jm_emit_op(jm_emit_if(out, is_short), JM_OP_FILL_L1,
                   JM_ARGS({.ref = jm_cu_window_on(module, tile, whole.rows, whole.cols)},
                           {.expr = jm_int(module, 0)}));
}
