#include "pass/region.h"

bool jm_is_copy(const jm_stmt *stmt)
{
    return stmt->kind == JM_OP && (stmt->op == JM_OP_COPY || stmt->op == JM_OP_ATOMIC_ADD);
}

int jm_row_dimension(const jm_ref *region)
{
    int rank = region->buffer->rank;
    for (int d = rank - 2; d >= 0; d--)
        if (!jm_equals(region->extent[d], 1))
            return d;
    return rank - 2;
}

/* Whose columns run along that dimension. */
static jm_ref *stepping(jm_ref *window, int dimension)
{
    const jm_expr *stride = window->buffer->strides[dimension];
    window->step = stride ? stride : window->step;
    return window;
}

static jm_ref *window_of_rows(jm_module *module, const jm_ref *region, int row)
{
    int last = region->buffer->rank - 1;
    const jm_expr *rows = row < 0 ? jm_int(module, 1) : region->extent[row];
    const jm_expr *pitch = row < 0 ? region->buffer->shape[0] : jm_stride(module, region->buffer, row);
    return stepping(jm_window(module, region, rows, region->extent[last], pitch), last);
}

jm_ref *jm_transfer_window(jm_module *module, const jm_ref *region)
{
    return region->kind == JM_WINDOW ? jm_copy_ref(module, region)
                                     : window_of_rows(module, region, jm_row_dimension(region));
}

jm_ref *jm_matrix_window(jm_module *module, const jm_ref *ref)
{
    jm_ref *region = jm_copy_ref(module, ref);
    int rank = ref->buffer->rank;
    for (int d = (int)jm_max(rank - 2, 0); ref->kind == JM_ELEMENT && d < rank; d++)
        region->extent[d] = jm_binary(module, JM_FN_SUB, ref->buffer->shape[d], ref->start[d]);
    return ref->kind == JM_WINDOW ? region : window_of_rows(module, region, rank - 2);
}

jm_ref *jm_flat_window(jm_module *module, const jm_ref *ref, const jm_expr *count)
{
    return jm_window(module, ref, jm_int(module, 1), count, jm_int(module, 0));
}

/* The outermost dimension of the run of consecutive elements that ends at dimension `last`. */
static int run_start(const jm_ref *region, int last)
{
    while (last > 0 && jm_same_expr(region->extent[last], region->buffer->shape[last]))
        last--;
    return last;
}

/* The last dimension before `end` whose extent is not 1, or -1. */
static int previous_axis(const jm_ref *region, int end)
{
    do
        end--;
    while (end >= 0 && jm_equals(region->extent[end], 1));
    return end;
}

/* In a buffer that has strides of its own. */
static bool has_no_gaps(const jm_ref *region)
{
    int64_t run = 1, extent;
    for (int d = previous_axis(region, region->buffer->rank); d >= 0; d = previous_axis(region, d)) {
        if (!jm_equals(region->buffer->strides[d], run))
            return false;
        if (!jm_is_const(region->extent[d], &extent) || __builtin_mul_overflow(run, extent, &run))
            return previous_axis(region, d) < 0;
    }
    return true;
}

bool jm_is_contiguous(const jm_ref *ref)
{
    if (ref->kind == JM_WINDOW)
        return jm_equals(ref->step, 1) && (jm_equals(ref->rows, 1) || jm_same_expr(ref->cols, ref->pitch));
    if (ref->kind == JM_REGION && ref->buffer->strides[0])
        return has_no_gaps(ref);
    return ref->kind == JM_ELEMENT || previous_axis(ref, run_start(ref, ref->buffer->rank - 1)) < 0;
}

static const jm_expr *extent_product(jm_module *module, const jm_ref *region, int first, int last)
{
    const jm_expr *product = jm_int(module, 1);
    for (int d = first; d <= last; d++)
        product = jm_binary(module, JM_FN_MUL, product, region->extent[d]);
    return product;
}

/* In a buffer that has strides of its own, each direction of the window is one dimension. */
static jm_ref *window_by_strides(jm_module *module, const jm_ref *region)
{
    int col = previous_axis(region, region->buffer->rank), row = previous_axis(region, col);
    const jm_expr *const *strides = region->buffer->strides;
    if (row < 0 && col == region->buffer->rank - 1)
        return window_of_rows(module, region, -1);
    if (row < 0)
        return jm_window(module, region, region->extent[col], jm_int(module, 1), strides[col]);
    if (previous_axis(region, row) >= 0)
        return NULL;
    return stepping(jm_window(module, region, region->extent[row], region->extent[col], strides[row]), col);
}

jm_ref *jm_strided_window(jm_module *module, const jm_ref *region)
{
    if (jm_is_contiguous(region))
        return jm_flat_window(module, region, jm_ref_size(module, region));
    if (region->buffer->strides[0])
        return window_by_strides(module, region);
    int last = region->buffer->rank - 1, inner = run_start(region, last);
    int row = previous_axis(region, inner), outer = run_start(region, row);
    if (previous_axis(region, outer) >= 0)
        return NULL;
    return jm_window(module, region, extent_product(module, region, outer, row),
                     extent_product(module, region, inner, last), jm_stride(module, region->buffer, row));
}

bool jm_ref_depends_on(const jm_facts *facts, const jm_ref *ref, const jm_var *var)
{
    for (int d = 0; d < ref->buffer->rank; d++)
        if (jm_depends_on(facts, ref->start[d], var))
            return true;
    return ref->slot && jm_depends_on(facts, ref->slot, var);
}
