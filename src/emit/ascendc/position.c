/* Where an element is stored: through versions, strides and fractals. */
#include "emit/ascendc/emitter.h"

static const jm_expr *scaled(jm_module *module, const jm_expr *value, int64_t factor)
{
    return jm_with(module, JM_FN_MUL, value, factor);
}

static const jm_expr *narrow(jm_module *module, const jm_expr *value)
{
    if (value->kind == JM_EXPR_CAST && value->args[0]->dtype == JM_I32)
        return value->args[0];
    return jm_is_const(value, NULL) ? jm_int(module, value->value.i) : value;
}

const jm_expr *jm_cce_offset(const jm_cce *e, const jm_ref *ref)
{
    jm_module *module = e->module;
    int64_t count;
    if (ref->buffer->strides[0] || !jm_is_const(jm_stride(module, ref->buffer, -1), &count) ||
        count > INT32_MAX / 2)
        return jm_offset(module, ref);
    const jm_expr *offset = jm_int(module, 0);
    for (int d = 0; d < ref->buffer->rank; d++)
        offset =
            jm_add(module, offset,
                   scaled(module, narrow(module, ref->start[d]), jm_stride(module, ref->buffer, d)->value.i));
    return offset;
}

jm_cce_corner jm_cce_corner_of(const jm_cce *e, const jm_ref *ref)
{
    jm_module *module = e->module;
    const jm_buffer *buffer = ref->buffer;
    int rank = buffer->rank;
    int64_t rows = rank > 1 ? buffer->shape[rank - 2]->value.i : 1, cols = buffer->shape[rank - 1]->value.i;
    const jm_expr *offset = jm_cce_offset(e, ref), *line = jm_with(module, JM_FN_FLOORDIV, offset, cols);
    jm_cce_corner corner = {jm_with(module, JM_FN_FLOORDIV, line, rows),
                            jm_with(module, JM_FN_FLOORMOD, line, rows),
                            jm_with(module, JM_FN_FLOORMOD, offset, cols)};
    /* An index that may pass its dimension carries into the next, as it does on the virtual NPU. */
    if (rank > 1 && jm_range_of(&e->facts, ref->start[rank - 1]).most < cols &&
        jm_range_of(&e->facts, ref->start[rank - 2]).most < rows) {
        corner = (jm_cce_corner){jm_int(module, 0), ref->start[rank - 2], ref->start[rank - 1]};
        for (int d = 0; d < rank - 2; d++)
            corner.tile =
                jm_add(module, scaled(module, corner.tile, buffer->shape[d]->value.i), ref->start[d]);
    }
    return corner;
}

static const jm_expr *in_fractals(jm_cce *e, const jm_ref *ref)
{
    jm_module *module = e->module;
    jm_cce_corner at = jm_cce_corner_of(e, ref);
    jm_tiling stored = jm_buffer_tiling(ref->buffer);
    jm_cce_fractals fractals = jm_cce_fractals_of(e, ref);
    const jm_expr *line = fractals.has_k_in_rows ? at.col : at.row,
                  *k = fractals.has_k_in_rows ? at.row : at.col;
    /* The chip demands that a start is on a whole fractal, or in L1 on a whole row of one. */
    const jm_expr *down = jm_binary(module, JM_FN_MUL, scaled(module, line, stored.c0), fractals.line_step);
    const jm_expr *across =
        jm_binary(module, JM_FN_MUL, scaled(module, k, JM_CCE_FRACTAL_ROWS), fractals.k_step);
    return jm_add(module, scaled(module, at.tile, stored.rows * stored.cols), jm_add(module, down, across));
}

/* An array of the scalar unit's is the host's own memory here, so an index may not leave it. */
static const jm_expr *within_array(const jm_cce *e, const jm_ref *ref, const jm_expr *position)
{
    int64_t count = ref->buffer->storage->versions * jm_element_count(ref->buffer);
    return jm_with(e->module, JM_FN_MAX, jm_with(e->module, JM_FN_MIN, position, count - 1), 0);
}

const jm_expr *jm_cce_position(jm_cce *e, const jm_ref *ref)
{
    jm_module *module = e->module;
    const jm_buffer *buffer = ref->buffer;
    bool is_in_fractals = buffer->layout != JM_ROW_MAJOR;
    const jm_expr *position = is_in_fractals ? in_fractals(e, ref) : jm_cce_offset(e, ref);
    if (ref->slot) {
        const jm_expr *version =
            buffer->space == JM_GM
                ? jm_stride(module, buffer, -1)
                : jm_int(module, jm_version_bytes(buffer->storage) / jm_size_of(buffer->dtype));
        position = jm_add(module, jm_binary(module, JM_FN_MUL, narrow(module, ref->slot), version), position);
    }
    return jm_simplify(&e->facts, buffer->space > JM_L0C ? within_array(e, ref, position) : position);
}
