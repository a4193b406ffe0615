/* Decides which of a simd task's loads and stores simd_order.c must watch.
 *
 * Upstream's kernels overwrite what they have loaded with values from later loads, and no barrier, so loads
 * are taken to finish in order. A store is therefore said to overtake a load only if it waits for no load at
 * all, which is judged over the whole task, whatever the order of its statements. */
#include "vm/simd.h"
#include "vm/task_assembler.h"

static bool is_simd(const jm_stmt *stmt)
{
    return stmt->kind == JM_OP && jm_is_simd_op(stmt->op);
}

static bool waits_for_a_load(const bool *is_loaded, const jm_stmt *stmt)
{
    for (int i = 0; i < stmt->arg_count; i++) {
        const jm_ref *ref = stmt->args[i].ref;
        if (ref && jm_ops[stmt->op].operands[i].effect & JM_READS &&
            (ref->buffer->space == JM_UB || is_loaded[ref->buffer->storage->id]))
            return true;
    }
    return false;
}

/* ---- The registers that may hold what was loaded, or was computed from that ---- */

typedef struct spreading {
    bool *is_loaded;
    bool has_grown;
} spreading;

static bool spread(void *context, jm_stmt *stmt)
{
    spreading *self = context;
    if (!is_simd(stmt) || !waits_for_a_load(self->is_loaded, stmt))
        return true;
    for (int i = 0; i < stmt->arg_count && jm_ops[stmt->op].operands[i].effect & JM_WRITES; i++) {
        bool *is_loaded = &self->is_loaded[stmt->args[i].ref->buffer->storage->id];
        self->has_grown |= !*is_loaded;
        *is_loaded = true;
    }
    return true;
}

static const bool *find_loaded(const jm_task_assembler *ta)
{
    spreading self = {JM_NEW_ARRAY(ta->arena, bool, ta->module->buffers.count), true};
    while (self.has_grown) {
        self.has_grown = false;
        jm_visit_block(&(jm_visitor){&self, .stmt = spread}, &ta->stmt->body);
    }
    return self.is_loaded;
}

/* ---- Stores that never meet, such as those to the two halves of each row ---- */

/* It stores `width` bytes from `start` plus some multiple of `period`. A width of 0 is unknown. */
typedef struct store {
    const jm_buffer *buffer, *source;
    int64_t start, period, width;
} store;

static bool is_modest(int64_t value)
{
    return value > -INT32_MAX && value < INT32_MAX;
}

static store store_of(const jm_task_assembler *ta, const jm_stmt *stmt)
{
    const jm_ref *ref = stmt->args[0].ref;
    store unknown = {ref->buffer, stmt->args[1].ref->buffer->storage, 0, 0, 0}, found = unknown;
    int64_t block_pitch, size = jm_size_of(ref->buffer->dtype);
    found.width = jm_simd_footprint(stmt, &block_pitch);
    if (block_pitch || ref->buffer->layout != JM_ROW_MAJOR)
        return unknown;
    jm_linear offset = jm_linear_of(&ta->as->facts, jm_offset(ta->module, ref));
    if (!is_modest(offset.constant))
        return unknown;
    found.start = offset.constant * size;
    for (const struct jm_term *term = offset.terms; term < offset.terms + offset.count; term++) {
        if (!is_modest(term->factor))
            return unknown;
        found.period = jm_common_divisor(found.period, term->factor * size);
    }
    return found;
}

static bool may_meet(const store *a, const store *b)
{
    int64_t period = jm_common_divisor(a->period, b->period), gap = b->start - a->start;
    if (a->buffer != b->buffer || !a->width || !b->width)
        return true;
    if (!period)
        return gap < a->width && -gap < b->width;
    gap = (gap % period + period) % period;
    return gap < a->width || gap + b->width > period;
}

/* ---- One buffer's loads and stores ---- */

typedef struct surveying {
    const jm_task_assembler *ta;
    jm_buffer_traffic found;
    JM_LIST(store) stores;
} surveying;

static bool accesses(const jm_stmt *stmt, int operand, const jm_buffer *storage)
{
    const jm_ref *ref = operand < stmt->arg_count ? stmt->args[operand].ref : NULL;
    return ref && ref->buffer->space == JM_UB && jm_may_overlap(ref->buffer, storage);
}

static bool note_access(void *context, jm_stmt *stmt)
{
    surveying *self = context;
    if (!is_simd(stmt))
        return true;
    self->found.is_watched |= accesses(stmt, 1, self->found.storage);
    if (!accesses(stmt, 0, self->found.storage))
        return true;
    self->found.has_hasty_store |= !waits_for_a_load(self->ta->is_loaded, stmt);
    if (self->found.is_watched)
        return true;
    store next = store_of(self->ta, stmt);
    JM_EACH (earlier, self->stores)
        self->found.is_watched |= earlier->source != next.source && may_meet(earlier, &next);
    JM_PUSH(self->ta->arena, self->stores, next);
    return true;
}

static jm_buffer_traffic traffic_of(jm_task_assembler *ta, const jm_buffer *storage)
{
    JM_EACH (known, ta->traffic)
        if (known->storage == storage)
            return *known;
    surveying self = {ta, .found.storage = storage};
    jm_visit_block(&(jm_visitor){&self, .stmt = note_access}, &ta->stmt->body);
    JM_PUSH(ta->arena, ta->traffic, self.found);
    return self.found;
}

void jm_plan_watching(jm_task_assembler *ta, const jm_stmt *stmt, int operand, jm_place *place)
{
    if (place->buffer->space != JM_UB || place->is_stable)
        return;
    if (!ta->is_loaded)
        ta->is_loaded = find_loaded(ta);
    jm_buffer_traffic traffic = traffic_of(ta, place->buffer->storage);
    place->is_watched = traffic.is_watched;
    place->is_contested = operand == 0 ? !waits_for_a_load(ta->is_loaded, stmt) : traffic.has_hasty_store;
}
