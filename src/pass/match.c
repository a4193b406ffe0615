#include "pass/match.h"

#include "ir/build.h"
#include "pass/region.h"

typedef struct axis {
    const jm_expr *extent, *stride;
    const jm_expr *room; /* up to the buffer's end; NULL where that is not clamped */
    int dimension;
} axis;

typedef struct side {
    const jm_ref *ref;
    int count;
    axis axes[JUMAR_MAX_RANK];
} side;

bool jm_is_matrix(const jm_buffer *buffer)
{
    return jm_space_owner(buffer->space) == JM_CUBE || buffer->layout != JM_ROW_MAJOR;
}

static side side_of(jm_module *module, const jm_ref *region, bool transposes)
{
    side result = {.ref = region, .count = region->buffer->rank};
    for (int d = 0; d < result.count; d++) {
        int back = result.count - d, at = transposes && back <= 2 && result.count > 1 ? d + 2 * back - 3 : d;
        result.axes[at] = (axis){region->extent[d], jm_stride(module, region->buffer, d),
                                 jm_sub(module, region->buffer->shape[d], region->start[d]), d};
    }
    return result;
}

static side squeezed(const side *whole)
{
    side result = {.ref = whole->ref};
    for (const axis *along = whole->axes; along < whole->axes + whole->count; along++)
        if (!jm_equals(along->extent, 1))
            result.axes[result.count++] = *along;
    return result;
}

static bool is_run(const side *whole)
{
    return !jm_is_matrix(whole->ref->buffer) && !whole->ref->buffer->strides[0] &&
           jm_is_contiguous(whole->ref);
}

static side as_run(jm_module *module, const side *whole)
{
    side outer = squeezed(whole);
    axis first = outer.count ? outer.axes[0] : whole->axes[whole->count - 1];
    axis run = {jm_ref_size(module, whole->ref), jm_int(module, 1),
                jm_binary(module, JM_FN_MUL, first.room, first.stride), -1};
    return (side){whole->ref, 1, {run}};
}

/* A run of consecutive elements, in the other side's shape. */
static side shaped_like(jm_module *module, const jm_ref *run, const side *model)
{
    side result = {.ref = run, .count = model->count};
    const jm_expr *stride = jm_cast(module, JM_I64, jm_int(module, 1));
    for (int i = result.count; i-- > 0;) {
        result.axes[i] = (axis){model->axes[i].extent, stride, NULL, -1};
        stride = jm_binary(module, JM_FN_MUL, stride, model->axes[i].extent);
    }
    return result;
}

/* An element takes the other side's extents, or their product where it has too few dimensions. */
static const jm_ref *as_region(jm_module *module, const jm_ref *ref, const jm_ref *other, bool transposes)
{
    if (ref->kind != JM_ELEMENT)
        return ref;
    int rank = ref->buffer->rank;
    side model = side_of(module, other, transposes), long_axes = squeezed(&model);
    if (model.count > rank)
        model = long_axes;
    jm_ref *region = jm_copy_ref(module, ref);
    region->kind = JM_REGION;
    for (int back = 1; back <= rank; back++)
        region->extent[rank - back] = back <= model.count && model.count <= rank
                                          ? model.axes[model.count - back].extent
                                          : jm_int(module, 1);
    if (model.count > rank)
        region->extent[rank - 1] = jm_ref_size(module, other);
    return region;
}

static bool have_one_shape(const jm_facts *facts, const side *sides)
{
    bool is_same = sides[JM_TO].count == sides[JM_FROM].count;
    for (int i = 0; is_same && i < sides[JM_TO].count; i++)
        is_same = jm_provably_equal(facts, sides[JM_TO].axes[i].extent, sides[JM_FROM].axes[i].extent);
    return is_same;
}

/* Keeps the last dimensions of each side, as many as the shorter has, if the others have the extent 1. */
static bool align_at_end(const side *whole, side *sides)
{
    int count = (int)jm_min(whole[JM_TO].count, whole[JM_FROM].count);
    for (int s = 0; s < JM_SIDES; s++) {
        sides[s].count = 0;
        for (int i = 0; i < whole[s].count; i++) {
            if (i >= whole[s].count - count)
                sides[s].axes[sides[s].count++] = whole[s].axes[i];
            else if (!jm_equals(whole[s].axes[i].extent, 1))
                return false;
        }
    }
    return true;
}

static bool is_column(const side *whole)
{
    return jm_equals(whole->axes[whole->count - 1].extent, 1);
}

/* Leaves the two sides with equally many axes. */
static bool line_up(const jm_facts *facts, const side *whole, side *sides)
{
    jm_module *module = facts->module;
    for (int s = 0; s < JM_SIDES; s++)
        sides[s] = squeezed(&whole[s]);
    if (have_one_shape(facts, sides))
        return true;
    bool is_reshaped = jm_provably_equal(facts, jm_ref_size(module, whole[JM_TO].ref),
                                         jm_ref_size(module, whole[JM_FROM].ref));
    bool ranks_differ = sides[JM_TO].count != sides[JM_FROM].count;
    bool has_column =
        whole[JM_TO].count == whole[JM_FROM].count && is_column(&whole[JM_TO]) != is_column(&whole[JM_FROM]);
    if (is_run(&whole[JM_TO]) && is_run(&whole[JM_FROM]) && (is_reshaped || (ranks_differ && !has_column))) {
        for (int s = 0; s < JM_SIDES; s++)
            sides[s] = as_run(module, &whole[s]);
        return true;
    }
    for (int s = 0; is_reshaped && s < JM_SIDES; s++) {
        if (is_run(&whole[s])) {
            sides[s] = shaped_like(module, whole[s].ref, &sides[!s]);
            return true;
        }
    }
    return !is_reshaped && (!ranks_differ || align_at_end(whole, sides));
}

static const jm_expr *at_most(const jm_facts *facts, const jm_expr *count, const jm_expr *limit)
{
    return limit && !jm_same_expr(count, limit)
               ? jm_simplify(facts, jm_binary(facts->module, JM_FN_MIN, count, limit))
               : count;
}

static jm_shared_axis shared(const jm_facts *facts, const axis *to, const axis *from)
{
    jm_module *module = facts->module;
    const jm_expr *requested = at_most(facts, at_most(facts, from->extent, to->extent), to->room);
    const jm_expr *count = jm_with(module, JM_FN_MAX, at_most(facts, requested, from->room), 0);
    return (jm_shared_axis){
        jm_simplify(facts, count), requested, {to->stride, from->stride}, {to->dimension, from->dimension}};
}

/* Whether the inner axis ends, on both sides, just where the next step of the outer one begins. */
static bool continues(const jm_facts *facts, const jm_shared_axis *outer, const jm_shared_axis *inner)
{
    for (int s = 0; s < JM_SIDES; s++)
        if (!jm_provably_equal(facts, outer->stride[s],
                               jm_binary(facts->module, JM_FN_MUL, inner->stride[s], inner->count)))
            return false;
    return true;
}

static void add_axis(const jm_facts *facts, jm_match *match, jm_shared_axis inner)
{
    bool may_merge = match->count && !jm_is_matrix(match->ref[JM_TO]->buffer) &&
                     !jm_is_matrix(match->ref[JM_FROM]->buffer);
    if (may_merge && continues(facts, &match->axes[match->count - 1], &inner))
        inner.count = jm_binary(facts->module, JM_FN_MUL, match->axes[--match->count].count, inner.count);
    match->axes[match->count++] = inner;
}

static const jm_expr *starts_inside(jm_module *module, const side *whole)
{
    const jm_expr *is_inside = jm_bool(module, true);
    for (const axis *along = whole->axes; along < whole->axes + whole->count; along++)
        if (jm_equals(along->extent, 1))
            is_inside = jm_binary(module, JM_FN_AND, is_inside, jm_with(module, JM_FN_GT, along->room, 0));
    return is_inside;
}

jm_match jm_match_sides(const jm_facts *facts, const jm_stmt *dma)
{
    jm_module *module = facts->module;
    const jm_ref *to = dma->args[JM_TO].ref, *from = dma->args[JM_FROM].ref;
    bool transposes = jm_equals(dma->args[2].expr, 1);
    if (to->kind == JM_WINDOW || from->kind == JM_WINDOW ||
        (to->kind == JM_ELEMENT && from->kind == JM_ELEMENT))
        jm_refuse(module, dma->loc, "a copy needs a slice or a whole buffer on at least one side");
    jm_match match = {
        .ref = {as_region(module, to, from, transposes), as_region(module, from, to, transposes)}};
    side whole[] = {side_of(module, match.ref[JM_TO], transposes),
                    side_of(module, match.ref[JM_FROM], false)};
    side sides[JM_SIDES];
    if (!line_up(facts, whole, sides))
        jm_refuse(module, dma->loc,
                  "the shapes of these parts of `%s` and `%s` cannot be lined up: slice them alike, or copy "
                  "in a loop",
                  from->buffer->name, to->buffer->name);
    for (int i = 0; i < sides[JM_TO].count; i++)
        add_axis(facts, &match, shared(facts, &sides[JM_TO].axes[i], &sides[JM_FROM].axes[i]));
    match.is_inside = jm_simplify(facts, jm_binary(module, JM_FN_AND, starts_inside(module, &whole[JM_TO]),
                                                   starts_inside(module, &whole[JM_FROM])));
    return match;
}
