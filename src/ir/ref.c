/* Building and measuring references to parts of buffers. */
#include "ir/ir.h"

jm_ref *jm_copy_ref(jm_module *module, const jm_ref *ref)
{
    jm_ref *copy = JM_NEW(module->arena, jm_ref);
    *copy = *ref;
    return copy;
}

jm_ref *jm_whole(jm_module *module, jm_buffer *buffer)
{
    jm_ref *ref = JM_NEW(module->arena, jm_ref);
    ref->kind = JM_REGION;
    ref->buffer = buffer;
    for (int i = 0; i < buffer->rank; i++) {
        ref->start[i] = jm_int(module, 0);
        ref->extent[i] = buffer->shape[i];
    }
    return ref;
}

/* Constants take their narrowest spelling, which keeps the text short. */
static const jm_expr *tidy(jm_module *module, const jm_expr *expr)
{
    return jm_is_const(expr, NULL) ? jm_int(module, expr->value.i) : expr;
}

jm_ref *jm_window(jm_module *module, const jm_ref *ref, const jm_expr *rows, const jm_expr *cols,
                  const jm_expr *pitch)
{
    jm_ref *window = jm_copy_ref(module, ref);
    memset(window->extent, 0, sizeof window->extent);
    window->kind = JM_WINDOW;
    window->rows = tidy(module, rows);
    window->cols = tidy(module, cols);
    window->pitch = tidy(module, pitch);
    window->step = jm_int(module, 1);
    return window;
}

static const jm_expr *wide(jm_module *module, const jm_expr *expr)
{
    return jm_cast(module, JM_I64, expr);
}

const jm_expr *jm_stride(jm_module *module, const jm_buffer *buffer, int dimension)
{
    if (dimension >= 0 && buffer->strides[dimension])
        return wide(module, buffer->strides[dimension]);
    const jm_expr *stride = wide(module, jm_int(module, 1));
    for (int i = buffer->rank - 1; i > dimension; i--)
        stride = jm_binary(module, JM_FN_MUL, stride, wide(module, buffer->shape[i]));
    return stride;
}

const jm_expr *jm_offset(jm_module *module, const jm_ref *ref)
{
    const jm_expr *offset = wide(module, jm_int(module, 0));
    for (int i = 0; i < ref->buffer->rank; i++) {
        const jm_expr *stride = jm_stride(module, ref->buffer, i);
        offset = jm_binary(module, JM_FN_ADD, offset,
                           jm_binary(module, JM_FN_MUL, wide(module, ref->start[i]), stride));
    }
    return offset;
}

const jm_expr *jm_ref_size(jm_module *module, const jm_ref *ref)
{
    if (ref->kind == JM_WINDOW)
        return jm_binary(module, JM_FN_MUL, wide(module, ref->rows), wide(module, ref->cols));
    const jm_expr *size = wide(module, jm_int(module, 1));
    for (int i = 0; ref->kind == JM_REGION && i < ref->buffer->rank; i++)
        size = jm_binary(module, JM_FN_MUL, size, wide(module, ref->extent[i]));
    return size;
}

bool jm_same_ref(const jm_ref *a, const jm_ref *b)
{
    if (a->kind != b->kind || a->buffer != b->buffer || !jm_same_expr(a->slot, b->slot))
        return false;
    for (int i = 0; i < a->buffer->rank; i++)
        if (!jm_same_expr(a->start[i], b->start[i]) ||
            (a->kind == JM_REGION && !jm_same_expr(a->extent[i], b->extent[i])))
            return false;
    return a->kind != JM_WINDOW || (jm_same_expr(a->rows, b->rows) && jm_same_expr(a->cols, b->cols) &&
                                    jm_same_expr(a->pitch, b->pitch) && jm_same_expr(a->step, b->step));
}

bool jm_is_whole(const jm_ref *ref)
{
    if (ref->kind != JM_REGION)
        return false;
    for (int i = 0; i < ref->buffer->rank; i++)
        if (!jm_equals(ref->start[i], 0) || !jm_same_expr(ref->extent[i], ref->buffer->shape[i]))
            return false;
    return true;
}
