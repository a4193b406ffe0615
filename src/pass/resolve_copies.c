/* Makes both operands of every copy regions, with at most two extents that are not 1. An element takes the
 * other side's extents, lined up at the last dimension; further dimensions become loops. */
#include "ir/build.h"
#include "pass/pass.h"
#include "pass/region.h"

static const jm_ref *with_extents(jm_module *module, const jm_ref *element, const jm_ref *other,
                                  bool transposes)
{
    const jm_expr *window[] = {other->rows, other->cols};
    const jm_expr *const *extents = other->kind == JM_WINDOW ? window : other->extent;
    int rank = element->buffer->rank, other_rank = other->kind == JM_WINDOW ? 2 : other->buffer->rank;
    jm_ref *region = jm_copy_ref(module, element);
    region->kind = JM_REGION;
    for (int back = 1; back <= rank; back++) {
        int from = transposes && back <= 2 ? 3 - back : back;
        region->extent[rank - back] = from <= other_rank ? extents[other_rank - from] : jm_int(module, 1);
    }
    return region;
}

/* The first dimension that a transfer of rows and columns would not cover, or -1. */
static int extra_dimension(const jm_ref *ref)
{
    for (int d = 0; ref->kind == JM_REGION && d < jm_row_dimension(ref); d++)
        if (!jm_equals(ref->extent[d], 1))
            return d;
    return -1;
}

static const jm_ref *slice_at(jm_module *module, const jm_ref *region, int dimension, const jm_expr *index,
                              int64_t width)
{
    jm_ref *slice = jm_copy_ref(module, region);
    slice->start[dimension] =
        jm_add(module, region->start[dimension], jm_with(module, JM_FN_MUL, index, width));
    slice->extent[dimension] = jm_int(module, width);
    return slice;
}

/* The dimension along which a UB region of fewer dimensions holds the matrices of `gm` in turn, and how much
 * of it each takes; -1 when it does not. */
static int stacking_dimension(jm_module *module, const jm_ref *ub, const jm_ref *gm, int64_t *width)
{
    int64_t size, planes, extent;
    if (ub->buffer->space != JM_UB || gm->buffer->space != JM_GM || ub->kind != JM_REGION ||
        extra_dimension(gm) < 0 || !jm_is_const(gm->extent[extra_dimension(gm)], &planes) || planes < 1 ||
        !jm_is_const(jm_ref_size(module, ub), &size) || !jm_equals(jm_ref_size(module, gm), size))
        return -1;
    int d = 0;
    while (d < ub->buffer->rank - 1 && jm_equals(ub->extent[d], 1))
        d++;
    if (!jm_is_const(ub->extent[d], &extent) || extent % planes)
        return -1;
    *width = extent / planes;
    return d;
}

static void peel_dimensions(jm_module *module, jm_block *block, jm_stmt *copy)
{
    const jm_ref *to = copy->args[0].ref, *from = copy->args[1].ref;
    int to_extra = extra_dimension(to), from_extra = extra_dimension(from);
    int64_t to_width = 1, from_width = 1;
    if (to_extra < 0)
        to_extra = stacking_dimension(module, to, from, &to_width);
    else if (from_extra < 0)
        from_extra = stacking_dimension(module, from, to, &from_width);
    if (to_extra < 0 || from_extra < 0 || (to->buffer->space == JM_UB && from->buffer->space == JM_UB))
        return;
    if (module->dialect == JM_ADAPTER)
        jm_fix(
            jm_warn(module, copy->loc,
                    "upstream copies two dimensions at most, and would silently leave the rest of `%s` out",
                    from->buffer->name),
            "copy one matrix at a time, in a loop");

    const jm_ref *deciding = to->buffer->space == JM_GM ? to : from;
    int extra = deciding == to ? to_extra : from_extra;
    const jm_expr *room = jm_sub(module, deciding->buffer->shape[extra], deciding->start[extra]), *index;
    jm_block loop = {0};
    jm_builder body = jm_emit_for((jm_builder){module, &loop, copy->loc}, "plane",
                                  jm_binary(module, JM_FN_MIN, deciding->extent[extra], room), &index);
    copy->args[0].ref = slice_at(module, to, to_extra, index, to_width);
    copy->args[1].ref = slice_at(module, from, from_extra, index, from_width);
    jm_splice_before(block, copy, &loop);
    jm_remove(block, copy);
    jm_append(body.block, copy);
    peel_dimensions(module, body.block, copy);
}

static bool resolve(void *context, jm_block *block, jm_stmt *stmt)
{
    jm_module *module = context;
    if (!jm_is_copy(stmt))
        return true;
    const jm_ref **to = &stmt->args[0].ref, **from = &stmt->args[1].ref;
    const jm_expr *transposes = stmt->op == JM_OP_COPY ? stmt->args[4].expr : jm_bool(module, false);
    if (!jm_is_const(transposes, NULL))
        jm_refuse(module, stmt->loc, "whether a copy transposes must be known at compile time");
    if ((*to)->kind == JM_ELEMENT && (*from)->kind == JM_ELEMENT)
        jm_refuse(module, stmt->loc,
                  "both sides of this copy are single elements, so nothing says how much to move: give one a "
                  "slice or a whole buffer");
    if ((*to)->kind == JM_ELEMENT)
        *to = with_extents(module, *to, *from, transposes->value.i);
    if ((*from)->kind == JM_ELEMENT)
        *from = with_extents(module, *from, *to, transposes->value.i);
    peel_dimensions(module, block, stmt);
    return false;
}

void jm_pass_resolve_copies(jm_module *module, jm_kernel *kernel)
{
    jm_edit_block(&kernel->body, resolve, module);
}
