/* Gives each value that passes through a buffer a buffer of its own.
 *
 * Scripts reuse their memory: they pin buffers over each other, rotate through slots, and hand tiles from
 * core to core through workspaces in GM. A value starts where whole rows are overwritten. If every access to
 * some bytes can be traced to one, the old buffers go, and a workspace's tiles never leave the
 * multiprocessor. */
#include "emit/cuda/plan.h"

enum { DRAIN_PADDING = 8 }; /* elements a row, so that the rows of an accumulator fall in different banks */

typedef struct value {
    const jm_ref *origin;
    int64_t rows, cols;
    const jm_block *scope;
    jm_buffer *buffer; /* the new one */
    bool is_read, is_dead;
} value;

typedef struct renamer {
    jm_plan *plan;
    jm_module *module;
    int count;          /* of the old buffers */
    bool *is_kept;      /* by id */
    jm_uses by_vectors; /* where those run apart from this core */
    JM_LIST(value *) live;
    bool applies; /* else the walk only finds out what holds */
} renamer;

static bool is_renamed(const renamer *r, const jm_buffer *buffer)
{
    return buffer->id < r->count && !r->is_kept[buffer->storage->id];
}

/* The position along the last dimension (`back` 1) or the one before it (2). */
static const jm_expr *start_of(const renamer *r, const jm_ref *ref, int back)
{
    return ref->buffer->rank < back ? jm_int(r->module, 0) : ref->start[ref->buffer->rank - back];
}

static const jm_expr *from_origin(const renamer *r, const value *v, const jm_ref *ref, int back)
{
    const jm_expr *start = start_of(r, ref, back), *origin = start_of(r, v->origin, back);
    int64_t gap;
    if (!jm_equals(origin, 0) && jm_constant_difference(&r->plan->facts, start, origin, &gap))
        return jm_int(r->module, gap);
    return jm_sub(r->module, start, origin);
}

typedef enum planes { SAME, APART, UNKNOWN } planes;

/* Compares the slots of two references to one buffer, and all but their last two dimensions. */
static planes compare_planes(const renamer *r, const jm_ref *a, const jm_ref *b)
{
    planes result = SAME;
    const jm_expr *zero = jm_int(r->module, 0);
    for (int d = -1; d < (int)jm_max(a->buffer->rank - 2, 0); d++) {
        const jm_expr *x = d < 0 ? a->slot : a->start[d], *y = d < 0 ? b->slot : b->start[d];
        int64_t gap;
        if (!jm_constant_difference(&r->plan->facts, x ? x : zero, y ? y : zero, &gap))
            result = UNKNOWN;
        else if (gap != 0)
            return APART;
    }
    return result;
}

static bool is_everything(const value *v)
{
    const jm_buffer *buffer = v->origin->buffer;
    return buffer->space != JM_GM && buffer->address == JM_NO_ADDRESS &&
           v->rows * v->cols == jm_element_count(buffer);
}

static bool lies_within(const renamer *r, const value *v, const jm_ref *ref)
{
    const jm_facts *facts = &r->plan->facts;
    jm_range down = jm_difference_range(facts, start_of(r, ref, 2), start_of(r, v->origin, 2));
    jm_range across = jm_difference_range(facts, start_of(r, ref, 1), start_of(r, v->origin, 1));
    int64_t rows = 1, cols = 1, pitch = 0, step = 0;
    if (ref->kind == JM_WINDOW) {
        rows = jm_range_of(facts, ref->rows).most;
        cols = jm_range_of(facts, ref->cols).most;
        if (!jm_is_const(ref->step, &step) || (rows > 1 && !jm_is_const(ref->pitch, &pitch)))
            return false;
    }
    int64_t parts[] = {down.least, down.most, across.least, across.most, rows, cols, pitch, step};
    for (int i = 0; i < JM_COUNT(parts); i++)
        if (parts[i] < 0 || parts[i] > 1 << 24)
            return false;
    if (ref->buffer->space == JM_GM)
        return step <= 1 &&
               (rows == 1 || jm_equals(jm_stride(r->module, ref->buffer, ref->buffer->rank - 2), pitch)) &&
               down.most + rows <= v->rows && across.most + cols <= v->cols;
    return down.most * v->cols + across.most + (rows - 1) * pitch + (cols - 1) * step < v->rows * v->cols;
}

static value *find_value(const renamer *r, const jm_ref *ref)
{
    for (int i = r->live.count - 1; i >= 0; i--) {
        value *v = r->live.items[i];
        if (!v->is_dead && v->origin->buffer == ref->buffer && compare_planes(r, v->origin, ref) == SAME &&
            (is_everything(v) || lies_within(r, v, ref)))
            return v;
    }
    return NULL;
}

static bool may_overlap(const renamer *r, const value *a, const value *b)
{
    int64_t gap;
    if (a->origin->buffer != b->origin->buffer)
        return jm_cu_share_bytes(a->origin->buffer, b->origin->buffer);
    planes relation = compare_planes(r, a->origin, b->origin);
    return relation == UNKNOWN || (relation == SAME && (!jm_is_const(from_origin(r, a, b->origin, 2), &gap) ||
                                                        (gap < a->rows && -gap < b->rows)));
}

/* ---- Where values start ---- */

static void set_shape(const renamer *r, const value *v, int64_t padding)
{
    if (!v->buffer)
        return;
    v->buffer->shape[0] = jm_int(r->module, v->rows);
    if (!v->buffer->shape[1])
        v->buffer->shape[1] = jm_int(r->module, v->cols + padding);
}

static void start_value(renamer *r, value start, const jm_stmt *stmt)
{
    value *v = JM_NEW(r->module->arena, value);
    const jm_buffer *old = start.origin->buffer;
    *v = start;
    if (r->applies) {
        v->buffer = jm_new_buffer(r->module, old->name, old->dtype, old->space == JM_GM ? JM_UB : old->space,
                                  old->loc);
        v->buffer->rank = 2;
        v->buffer->is_generated = stmt->kind != JM_FOR;
    }
    set_shape(r, v, jm_is_op(stmt, JM_OP_FIXPIPE) ? DRAIN_PADDING : 0);
    JM_PUSH(r->module->arena, r->live, v);
}

/* The whole rows that an operation overwrites; none if it is not so plain. */
static value rows_written(const renamer *r, const jm_stmt *stmt, const jm_block *scope)
{
    const jm_ref *dst = stmt->args[0].ref;
    const jm_buffer *buffer = dst->buffer;
    int64_t rows, cols, width;
    for (int d = -1; d < buffer->rank; d++)
        if (d < 0 ? dst->slot && !jm_is_pure(dst->slot) : !jm_is_pure(dst->start[d]))
            return (value){0};
    if (jm_effect_on(stmt, 0) != JM_WRITES || jm_ops[stmt->op].form >= JM_FORM_IRREGULAR ||
        jm_has_form(stmt, JM_FORM_COMPARE) || !jm_is_const(dst->rows, &rows) ||
        !jm_is_const(dst->cols, &cols) || !jm_equals(dst->step, 1) || rows <= 0 || cols <= 0 ||
        rows > (1 << 16) / cols || !jm_is_const(buffer->shape[buffer->rank - 1], &width) || width <= 0)
        return (value){0};
    if (buffer->space == JM_GM)
        return cols <= width ? (value){dst, rows, cols, .scope = scope} : (value){0};
    bool is_dense = jm_equals(start_of(r, dst, 1), 0) && (rows == 1 || jm_equals(dst->pitch, cols));
    int64_t height = rows * cols / width, last = jm_range_of(&r->plan->facts, start_of(r, dst, 2)).most;
    bool fits = rows * cols % width == 0 && last <= jm_cu_tile_of(buffer).rows - height;
    return is_dense && fits ? (value){dst, height, width, .scope = scope} : (value){0};
}

/* Two Vector cores each write their half of a tile. */
static bool extends_value(const renamer *r, const value *more)
{
    JM_EACH (item, r->live) {
        value *v = *item;
        if (!v->is_dead && !v->is_read && v->scope == more->scope && v->cols == more->cols &&
            v->origin->buffer == more->origin->buffer && compare_planes(r, v->origin, more->origin) == SAME &&
            jm_equals(from_origin(r, v, more->origin, 2), v->rows) &&
            jm_equals(from_origin(r, v, more->origin, 1), 0)) {
            v->rows += more->rows;
            set_shape(r, v, 0);
            return true;
        }
    }
    return false;
}

/* A write to a value from outside the block changes that value, since it may last beyond the block. */
static void start_at_op(renamer *r, const jm_stmt *stmt, const jm_block *scope, const jm_uses *uses)
{
    const jm_ref *dst = stmt->arg_count ? stmt->args[0].ref : NULL;
    value written = dst && is_renamed(r, dst->buffer) ? rows_written(r, stmt, scope) : (value){0};
    if (!written.rows)
        return;
    const value *old = find_value(r, dst);
    if (old && (old->scope != scope || old->rows != written.rows || old->cols != written.cols))
        return;
    JM_EACH (use, *uses) {
        const value *read =
            use->ref != dst && use->ref->buffer == dst->buffer ? find_value(r, use->ref) : NULL;
        if (use->ref->buffer == dst->buffer && use->effect & JM_READS &&
            (!read || may_overlap(r, read, &written)))
            return;
    }
    if (old || !extends_value(r, &written))
        start_value(r, written, stmt);
}

/* A task that sweeps a buffer, a copy with its padding, or a loop of products whose first one starts afresh.
 */
static void start_at_compound(renamer *r, const jm_stmt *stmt, const jm_block *scope)
{
    jm_uses uses = jm_cu_all_uses(r->module, stmt);
    JM_EACH (use, uses) {
        jm_buffer *buffer = use->ref->buffer;
        bool may_start = stmt->kind != JM_FOR || (buffer->space == JM_L0C && use->effect == JM_MODIFIES);
        if (!may_start || !(use->effect & JM_WRITES) || !is_renamed(r, buffer) || buffer->space == JM_GM ||
            buffer->rank > 2)
            continue;
        jm_tiling tile = jm_cu_tile_of(buffer);
        const jm_ref *all = jm_cu_window_on(r->module, buffer, tile.rows, tile.cols);
        if (!find_value(r, all) && jm_cu_overwrites(r->plan, stmt, buffer))
            start_value(r, (value){all, tile.rows, tile.cols, .scope = scope}, stmt);
    }
}

/* ---- The walk ---- */

static void rename_ref(void *context, jm_ref *ref)
{
    const renamer *r = context;
    const value *v = is_renamed(r, ref->buffer) ? find_value(r, ref) : NULL;
    if (!v)
        return;
    const jm_expr *row = from_origin(r, v, ref, 2), *col = from_origin(r, v, ref, 1);
    if (ref->buffer->space == JM_GM && ref->kind == JM_WINDOW)
        ref->pitch = v->buffer->shape[1];
    memset((void *)ref->start, 0, sizeof ref->start);
    ref->start[0] = row;
    ref->start[1] = col;
    ref->slot = NULL;
    ref->buffer = v->buffer;
}

static void visit(renamer *r, jm_stmt *stmt, const jm_uses *uses)
{
    JM_LIST(const value *) written = {0};
    JM_EACH (use, *uses) {
        if (!is_renamed(r, use->ref->buffer))
            continue;
        value *v = find_value(r, use->ref);
        bool may_roam = stmt->kind == JM_OP && jm_ops[stmt->op].form >= JM_FORM_IRREGULAR;
        if (!v || (may_roam && !is_everything(v))) {
            r->is_kept[use->ref->buffer->storage->id] = true;
            continue;
        }
        v->is_read |= use->effect & JM_READS;
        if (use->effect & JM_WRITES)
            JM_PUSH(r->module->arena, written, v);
    }
    if (r->applies)
        jm_rewrite_parts(&(jm_rewriter){r->module, r, .ref = rename_ref}, stmt);
    JM_EACH (v, written)
        JM_EACH (other, r->live)
            (*other)->is_dead |= *other != *v && may_overlap(r, *v, *other);
}

static void walk(renamer *r, const jm_block *block)
{
    int outer = r->live.count;
    for (jm_stmt *stmt = block->first; stmt; stmt = stmt->next) {
        jm_uses uses = jm_cu_own_uses(r->module, stmt);
        if (stmt->kind == JM_OP)
            start_at_op(r, stmt, block, &uses);
        visit(r, stmt, &uses);
        if (stmt->body.first)
            start_at_compound(r, stmt, block);
        /* A first trip finds the values that a loop destroys. */
        if (jm_is_loop(stmt)) {
            bool applies = r->applies;
            r->applies = false;
            walk(r, &stmt->body);
            r->applies = applies;
        }
        walk(r, &stmt->body);
        walk(r, &stmt->otherwise);
    }
    r->live.count = outer;
}

/* Keeps what can be seen in other ways, and whatever shares bytes with a buffer that is kept. Returns how
 * many uses that makes. */
static int keep_together(renamer *r, const jm_uses *uses)
{
    int kept = 0;
    JM_EACH (use, *uses) {
        const jm_buffer *buffer = use->ref->buffer;
        bool *is_kept = &r->is_kept[buffer->storage->id];
        *is_kept |= buffer != buffer->storage || buffer->layout != JM_ROW_MAJOR || buffer->rank < 1 ||
                    jm_has_form(use->stmt, JM_FORM_DEBUG) ||
                    (buffer->space == JM_GM ? buffer->rank < 2 || !jm_cu_is_workspace(r->plan, buffer)
                                            : !jm_is_on_chip(buffer->space));
        *is_kept |= jm_cu_effects_on(&r->by_vectors, buffer) != JM_NO_EFFECT;
        JM_EACH (other, *uses)
            if (buffer->address != JM_NO_ADDRESS && r->is_kept[other->ref->buffer->storage->id])
                *is_kept |= jm_cu_share_bytes(buffer, other->ref->buffer);
        kept += *is_kept;
    }
    return kept;
}

/* ---- A tile on its way to L1 is written there at once ---- */

static void rebind(void *context, jm_ref *ref)
{
    const jm_stmt *copy = context;
    if (ref->buffer == copy->args[1].ref->buffer)
        ref->buffer = copy->args[0].ref->buffer;
}

static bool skip_last_copy(void *context, jm_block *block, jm_stmt *stmt)
{
    const jm_plan *plan = context;
    if (!jm_is_op(stmt, JM_OP_LOAD_L1) || !jm_equals(stmt->args[2].expr, 0))
        return true;
    const jm_ref *dst = stmt->args[0].ref, *src = stmt->args[1].ref;
    if (!dst->buffer->is_generated || !src->buffer->is_generated || !jm_cu_covers_buffer(dst) ||
        !jm_cu_covers_buffer(src) || !jm_same_expr(dst->buffer->shape[1], src->buffer->shape[1]))
        return true;
    jm_uses uses = jm_cu_block_uses(plan->module, plan->body);
    bool is_after = false;
    JM_EACH (use, uses) {
        const jm_buffer *buffer = use->ref->buffer;
        is_after |= use->stmt == stmt;
        if (use->stmt != stmt && (buffer == src->buffer ? is_after || use->effect != JM_WRITES
                                                        : buffer == dst->buffer && use->effect & JM_WRITES))
            return true;
    }
    jm_remove(block, stmt);
    jm_rewrite_block(&(jm_rewriter){plan->module, stmt, .ref = rebind}, plan->body);
    return false;
}

void jm_cu_rename(jm_plan *plan)
{
    jm_module *module = plan->module;
    renamer r = {plan, module, module->buffers.count,
                 .is_kept = JM_NEW_ARRAY(module->arena, bool, module->buffers.count)};
    const jm_block *vectors = jm_core_program(plan->kernel, JM_VECTOR);
    if (vectors && vectors != plan->body)
        r.by_vectors = jm_cu_block_uses(module, vectors);
    jm_uses uses = jm_cu_block_uses(module, plan->body);
    for (int before = -1, kept = keep_together(&r, &uses); kept != before; kept = keep_together(&r, &uses)) {
        before = kept;
        walk(&r, plan->body);
    }
    r.applies = true;
    walk(&r, plan->body);
    jm_edit_block(plan->body, skip_last_copy, plan);
}
