/* Where each buffer of a core lives. Accumulators and SIMD registers become registers. The rest goes to
 * shared memory, the busiest first and reusing what is dead, and spills to global scratch. Buffers that the
 * user pinned over each other move as one group. */
#include "emit/cuda/plan.h"

#include <stdlib.h>

enum {
    ACCUMULATOR_REGISTERS = 160, /* of a thread's 255 */
    PANEL_ALIGNMENT = 1024,
    PLAIN_ALIGNMENT = 128,
    LOOP_WEIGHT = 8,
    MOST_WEIGHT = 1 << 24
};

typedef struct group {
    JM_LIST(const jm_buffer *) members;
    int64_t address, bytes, weight, offset;
    int first, last, order;
    jm_home home;
} group;

typedef JM_LIST(group) groups;

static bool is_matrix_space(jm_space space)
{
    return space >= JM_L1 && space <= JM_L0C;
}

jm_tiling jm_cu_tile_of(const jm_buffer *buffer)
{
    jm_buffer plain = *buffer;
    plain.layout = JM_ROW_MAJOR;
    return jm_buffer_tiling(&plain);
}

jm_layout jm_cu_chip_layout(const jm_plan *plan, const jm_buffer *buffer)
{
    bool is_chosen = buffer->layout != JM_ROW_MAJOR || !is_matrix_space(buffer->space);
    return is_chosen ? buffer->layout : plan->module->chip->architecture->layout[buffer->space];
}

static int64_t version_bytes(const jm_buffer *buffer, jm_layout layout)
{
    if (!is_matrix_space(buffer->space))
        return jm_round_up(jm_version_bytes(buffer), 32);
    jm_tiling plain = jm_cu_tile_of(buffer),
              tile = jm_tiling_of(layout, buffer->dtype, plain.rows, plain.cols);
    return jm_element_count(buffer) / jm_max(plain.rows * plain.cols, 1) * tile.rows * tile.cols *
           jm_size_of(buffer->dtype);
}

int64_t jm_cu_matrix_bytes(const jm_buffer *buffer)
{
    return jm_round_up(version_bytes(buffer, JM_NZ), PANEL_ALIGNMENT);
}

int64_t jm_cu_bytes_in(const jm_plan *plan, unsigned spaces)
{
    jm_uses uses = jm_cu_block_uses(plan->module, plan->body);
    int *counted = JM_NEW_ARRAY(plan->module->arena, int, plan->module->buffers.count);
    int64_t total = 0;
    JM_EACH (use, uses) {
        const jm_buffer *storage = use->ref->buffer->storage;
        int versions = use->ref->slot ? storage->versions : 1;
        if (spaces & JM_BIT(storage->space) && versions > counted[storage->id]) {
            total += (versions - counted[storage->id]) * jm_cu_matrix_bytes(storage);
            counted[storage->id] = versions;
        }
    }
    return total;
}

/* ---- How the program uses its buffers ---- */

typedef struct survey {
    jm_plan *plan;
    int position;
    const jm_stmt *task;
    bool *needs_memory; /* by id: an accumulator that is used in a way that registers cannot be */
} survey;

static bool starts_at_origin(const jm_ref *ref)
{
    for (int d = 0; d < ref->buffer->rank; d++)
        if (!jm_equals(ref->start[d], 0))
            return false;
    return !ref->slot || jm_equals(ref->slot, 0);
}

static bool suits_registers(const jm_use_of *use)
{
    const jm_ref *ref = use->ref;
    jm_tiling tile = jm_cu_tile_of(ref->buffer);
    bool is_drained = jm_cu_has_form(use->stmt, JM_FORM_TRANSFER) && use->effect == JM_READS &&
                      !jm_cu_arg_named(use->stmt, "transpose");
    return (is_drained || jm_cu_is_product(use->stmt, NULL)) && ref->kind == JM_WINDOW &&
           (is_drained ? !ref->slot : starts_at_origin(ref)) &&
           (jm_equals(ref->pitch, tile.cols) || jm_equals(ref->rows, 1)) && jm_equals(ref->step, 1) &&
           ref->buffer == ref->buffer->storage && jm_element_count(ref->buffer) == tile.rows * tile.cols;
}

static jm_home first_choice(const survey *s, jm_space space)
{
    if (space == JM_REGISTERS && s->task && s->task->task == JM_TASK_SIMD)
        return JM_IN_SIMD_REGISTERS;
    return space == JM_GM ? JM_IN_TENSOR : space == JM_LOCAL ? JM_IN_THREAD : JM_IN_SHARED;
}

static void note_use(survey *s, const jm_use_of *use, int64_t weight)
{
    const jm_buffer *buffer = use->ref->buffer;
    jm_cuda_buffer *storage = jm_cu_storage_of(s->plan, buffer);
    if (storage->home == JM_UNUSED) {
        storage->home = first_choice(s, buffer->space);
        storage->first = s->position;
    }
    s->plan->buffers.items[buffer->id].is_named = true;
    storage->last = s->position;
    storage->weight += weight;
    storage->is_read |= use->effect & JM_READS;
    storage->is_written |= use->effect & JM_WRITES;
    storage->has_slots |= use->ref->slot != NULL;
    storage->is_exact |=
        is_matrix_space(buffer->space) && (buffer != buffer->storage || buffer->layout == JM_SCALES ||
                                           jm_cu_has_form(use->stmt, JM_FORM_DEBUG));
    storage->is_tracked |=
        jm_cu_is_fetch(use->stmt) && use->effect == JM_WRITES && !starts_at_origin(use->ref);
    if (s->task && s->task->task == JM_TASK_SIMT && use->effect & JM_WRITES)
        storage->slots = (int)jm_max(storage->slots, jm_ceil_div(s->task->threads, JM_CUBE_THREADS));
    if (buffer->space == JM_L0C && !suits_registers(use))
        s->needs_memory[buffer->storage->id] = true;
}

/* Positions count the statements outside all loops, so that what a loop uses is live throughout it. */
static void survey_block(survey *s, const jm_block *block, int64_t weight)
{
    for (const jm_stmt *stmt = block->first; stmt; stmt = stmt->next) {
        s->position += weight == 1;
        jm_uses uses = jm_cu_own_uses(s->plan->module, stmt);
        JM_EACH (use, uses)
            note_use(s, use, weight);
        bool repeats = stmt->kind == JM_FOR || stmt->kind == JM_WHILE || stmt->kind == JM_TASK;
        if (stmt->kind == JM_TASK)
            s->task = stmt;
        survey_block(s, &stmt->body, repeats ? jm_min(weight * LOOP_WEIGHT, MOST_WEIGHT) : weight);
        survey_block(s, &stmt->otherwise, weight);
        if (stmt->kind == JM_TASK)
            s->task = NULL;
    }
}

/* ---- Groups ---- */

static bool joins(const group *g, const jm_buffer *buffer)
{
    JM_EACH (member, g->members)
        if (jm_cu_share_bytes(*member, buffer))
            return true;
    return false;
}

static int by_address(const void *a, const void *b)
{
    const jm_buffer *x = *(const jm_buffer *const *)a, *y = *(const jm_buffer *const *)b;
    return x->address != y->address ? (x->address < y->address ? -1 : 1) : x->id - y->id;
}

/* The 950's cores can write into each other's memories. Both then find those buffers at the same offsets. */
static bool *find_common(const jm_plan *plan)
{
    bool *is_common = JM_NEW_ARRAY(plan->module->arena, bool, plan->buffers.count);
    for (const jm_stmt *scope = plan->kernel->body.first; scope; scope = scope->next) {
        jm_uses uses = jm_cu_all_uses(plan->module, scope);
        JM_EACH (use, uses)
            is_common[use->ref->buffer->storage->id] |=
                jm_is_on_chip(use->ref->buffer->space) &&
                jm_space_owner(use->ref->buffer->space) != scope->core;
    }
    return is_common;
}

static bool may_be_common(const jm_plan *plan, const jm_buffer *buffer)
{
    return (buffer->space == JM_L1 || buffer->space == JM_UB) &&
           plan->module->chip->architecture->links_cube_to_vector;
}

static groups form_groups(jm_plan *plan)
{
    jm_arena *arena = plan->module->arena;
    const bool *is_common = find_common(plan);
    JM_LIST(const jm_buffer *) sorted = {0};
    JM_EACH (buffer, plan->module->buffers)
        if ((*buffer)->storage == *buffer &&
            (jm_cu_storage_of(plan, *buffer)->home == JM_IN_SHARED || may_be_common(plan, *buffer)))
            JM_PUSH(arena, sorted, *buffer);
    if (sorted.count)
        qsort((void *)sorted.items, (size_t)sorted.count, sizeof *sorted.items, by_address);

    groups all = {0};
    JM_EACH (buffer, sorted) {
        group *g = all.items;
        while (g && g < all.items + all.count && !joins(g, *buffer))
            g++;
        if (!g || g == all.items + all.count) {
            JM_PUSH(arena, all,
                    (group){.address = (*buffer)->address, .first = INT32_MAX, .order = all.count});
            g = &all.items[all.count - 1];
        }
        JM_PUSH(arena, g->members, *buffer);
        if (g->home != JM_IN_COMMON &&
            (is_common[(*buffer)->id] || jm_cu_storage_of(plan, *buffer)->home != JM_UNUSED))
            g->home = is_common[(*buffer)->id] ? JM_IN_COMMON : JM_IN_SHARED;
    }
    return all;
}

static int64_t offset_in(const group *g, const jm_buffer *member)
{
    return member->address - g->address;
}

/* Buffers pinned over each other mostly take turns. One that is only read or only written passes its bytes
 * to another, and that depends on the layout. */
static bool shows_layout(const jm_plan *plan, const group *g)
{
    bool shows = g->home == JM_IN_COMMON;
    JM_EACH (member, g->members) {
        const jm_cuda_buffer *storage = jm_cu_storage_of(plan, *member);
        shows |= storage->is_exact || (g->members.count > 1 && storage->is_read != storage->is_written) ||
                 offset_in(g, *member) % (PANEL_ALIGNMENT / 4) != 0;
    }
    return shows;
}

static int panel_bytes(const jm_buffer *buffer, int64_t offset)
{
    int64_t row_bytes = jm_round_up(jm_cu_tile_of(buffer).cols * jm_size_of(buffer->dtype), 32);
    int bytes = 128;
    while (row_bytes % bytes != 0 || offset % (8 * bytes) != 0)
        bytes /= 2;
    return bytes;
}

static void measure(jm_plan *plan, group *g)
{
    bool is_exact = shows_layout(plan, g);
    JM_EACH (member, g->members) {
        const jm_buffer *buffer = *member;
        jm_cuda_buffer *storage = jm_cu_storage_of(plan, buffer);
        bool is_factor = is_matrix_space(buffer->space) && buffer->space != JM_L0C;
        storage->is_exact = is_exact && is_matrix_space(buffer->space);
        storage->panel_bytes = is_factor && !is_exact ? panel_bytes(buffer, offset_in(g, buffer)) : 0;
        storage->version_bytes =
            version_bytes(buffer, storage->is_exact ? jm_cu_chip_layout(plan, buffer) : JM_NZ);
        bool has_versions = storage->has_slots || g->members.count > 1 || g->home == JM_IN_COMMON;
        storage->bytes = storage->version_bytes * (has_versions ? buffer->versions : 1);
        g->bytes = jm_max(g->bytes, offset_in(g, buffer) + storage->bytes);
        if (storage->home == JM_UNUSED)
            continue;
        g->weight += storage->weight * (buffer->space == JM_L0A || buffer->space == JM_L0B ? MOST_WEIGHT : 1);
        g->first = (int)jm_min(g->first, storage->first);
        g->last = (int)jm_max(g->last, storage->last);
    }
}

/* ---- Homes ---- */

static bool take_registers(jm_plan *plan, const group *g, const bool *needs_memory, int64_t *left)
{
    int64_t registers = 0;
    JM_EACH (member, g->members) {
        if ((*member)->space != JM_L0C || needs_memory[(*member)->id] ||
            jm_cu_storage_of(plan, *member)->is_exact)
            return false;
        jm_product shape = jm_cu_accumulator_shape(*member);
        registers += jm_ceil_div(shape.rows, 16 * shape.warps_down) *
                     jm_ceil_div(shape.cols, 64 / shape.warps_down) * 4;
    }
    if (registers > *left)
        return false;
    *left -= registers;
    return true;
}

static int64_t alignment_of(const group *g)
{
    return is_matrix_space(g->members.items[0]->space) ? PANEL_ALIGNMENT : PLAIN_ALIGNMENT;
}

/* The lowest offset in shared memory that is free while the group lives. */
static int64_t first_fit(const group *placed, int count, const group *g)
{
    int64_t offset = 0;
    for (int i = 0; i < count; i++) {
        const group *other = &placed[i];
        if (other->home == JM_IN_SHARED && other->first <= g->last && g->first <= other->last &&
            offset < other->offset + other->bytes && other->offset < offset + g->bytes) {
            offset = jm_round_up(other->offset + other->bytes, alignment_of(g));
            i = -1;
        }
    }
    return offset;
}

static int64_t take(int64_t *used, int64_t bytes)
{
    int64_t offset = *used;
    *used += jm_round_up(bytes, PLAIN_ALIGNMENT);
    return offset;
}

static int by_weight(const void *a, const void *b)
{
    const group *x = a, *y = b;
    return x->weight != y->weight ? (x->weight > y->weight ? -1 : 1) : x->order - y->order;
}

static int64_t vector_bytes(const group *g)
{
    return g->home == JM_IN_COMMON && g->members.items[0]->space == JM_UB
               ? jm_round_up(g->bytes, PLAIN_ALIGNMENT)
               : 0;
}

static void settle(jm_plan *plan, const group *g)
{
    JM_EACH (member, g->members) {
        jm_cuda_buffer *storage = jm_cu_storage_of(plan, *member);
        if (storage->home != JM_UNUSED)
            storage->home = g->home;
        storage->offset = g->offset + offset_in(g, *member);
        storage->vector_bytes = vector_bytes(g);
        storage->reach = g->bytes - offset_in(g, *member) - (storage->bytes - storage->version_bytes);
        storage->is_tracked &= g->home == JM_IN_SHARED;
    }
}

bool jm_cu_overlap(const jm_plan *plan, int a, int b)
{
    const jm_cuda_buffer *x = &plan->buffers.items[a], *y = &plan->buffers.items[b];
    if (a == b || x->home != y->home)
        return a == b;
    if (x->home == JM_IN_TENSOR)
        return plan->target->may_alias;
    return x->offset < y->offset + y->bytes && y->offset < x->offset + x->bytes;
}

static bool uses_groups(const jm_stmt *stmt, const void *plan)
{
    return jm_cu_is_product(stmt, NULL) && jm_cu_plan_product(plan, stmt).uses_groups;
}

void jm_cu_place(jm_plan *plan)
{
    jm_arena *arena = plan->module->arena;
    while (plan->buffers.count < plan->module->buffers.count)
        JM_PUSH(arena, plan->buffers, (jm_cuda_buffer){.slots = 1});
    survey s = {.plan = plan, .needs_memory = JM_NEW_ARRAY(arena, bool, plan->buffers.count)};
    survey_block(&s, plan->body, 1);

    groups all = form_groups(plan);
    JM_EACH (g, all) {
        measure(plan, g);
        if (g->home == JM_IN_COMMON)
            g->offset = take(&plan->common_bytes, g->bytes + vector_bytes(g));
    }
    if (all.count)
        qsort(all.items, (size_t)all.count, sizeof *all.items, by_weight);
    int64_t registers = ACCUMULATOR_REGISTERS;
    JM_EACH (g, all) {
        if (g->home == JM_IN_SHARED && take_registers(plan, g, s.needs_memory, &registers))
            g->home = JM_IN_ACCUMULATOR;
        if (g->home == JM_IN_SHARED)
            g->offset = first_fit(all.items, (int)(g - all.items), g);
        if (g->home == JM_IN_SHARED && g->offset + g->bytes > plan->target->shared_bytes) {
            g->home = JM_IN_SCRATCH;
            g->offset = take(&plan->scratch_bytes, g->bytes);
        }
        if (g->home == JM_IN_SHARED)
            plan->shared_bytes = jm_max(plan->shared_bytes, g->offset + g->bytes);
        settle(plan, g);
    }
    plan->has_group_products = jm_cu_find_in_block(plan->body, uses_groups, plan);
}
