/* Where each buffer of a core lives. Accumulators and SIMD registers become registers. The rest goes to
 * shared memory, the busiest first and reusing what is dead, and spills to global scratch. Buffers that the
 * user pinned over each other move as one group. */
#include "emit/cuda/plan.h"

#include <stdlib.h>

enum {
    ACCUMULATOR_REGISTERS = 160, /* of a thread's 255 */
    TILE_REGISTERS = 192,        /* with held tiles */
    PANEL_ALIGNMENT = 1024,
    PLAIN_ALIGNMENT = 128
};

typedef struct group {
    JM_LIST(const jm_buffer *) members;
    int64_t address, bytes, weight, offset;
    int first, last, order;
    jm_home home;
} group;

typedef JM_LIST(group) groups;

jm_tiling jm_cu_tile_of(const jm_buffer *buffer)
{
    jm_buffer plain = *buffer;
    plain.layout = JM_ROW_MAJOR;
    return jm_buffer_tiling(&plain);
}

jm_layout jm_cu_chip_layout(const jm_plan *plan, const jm_buffer *buffer)
{
    bool is_chosen = buffer->layout != JM_ROW_MAJOR || !jm_cu_is_matrix_space(buffer->space);
    return is_chosen ? buffer->layout : plan->module->chip->architecture->layout[buffer->space];
}

static int64_t version_bytes(const jm_buffer *buffer, jm_layout layout)
{
    if (!jm_cu_is_matrix_space(buffer->space))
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
    for (const jm_stmt *scope = plan->kernel->body.first; scope && !plan->is_merged; scope = scope->next) {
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
    return (buffer->space == JM_L1 || buffer->space == JM_UB) && !plan->is_merged &&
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
        bool is_factor = jm_cu_is_matrix_space(buffer->space) && buffer->space != JM_L0C;
        storage->is_exact = is_exact && jm_cu_is_matrix_space(buffer->space);
        storage->panel_bytes = is_factor && !is_exact ? panel_bytes(buffer, offset_in(g, buffer)) : 0;
        storage->version_bytes =
            version_bytes(buffer, storage->is_exact ? jm_cu_chip_layout(plan, buffer) : JM_NZ);
        bool has_versions = storage->has_slots || g->members.count > 1 || g->home == JM_IN_COMMON;
        storage->bytes = storage->version_bytes * (has_versions ? buffer->versions : 1);
        g->bytes = jm_max(g->bytes, offset_in(g, buffer) + storage->bytes);
        if (storage->home == JM_UNUSED)
            continue;
        /* The tensor cores read nothing but shared memory. */
        g->weight +=
            storage->weight * (is_factor && (buffer->space != JM_L1 || plan->is_merged) ? JM_MOST_WEIGHT : 1);
        g->first = (int)jm_min(g->first, storage->first);
        g->last = (int)jm_max(g->last, storage->last);
    }
}

/* ---- Homes ---- */

/* `taken` has each thread's registers at each position. */
static bool take_registers(jm_plan *plan, int64_t *taken, int first, int last, int64_t count, int64_t most)
{
    for (int at = first; at <= last; at++)
        if (taken[at] + count > most)
            return false;
    for (int at = first; at <= last; at++)
        plan->registers = jm_max(plan->registers, taken[at] += count);
    return true;
}

/* The compiler sees an accumulator's life end only if no product adds to it. */
static bool keeps_in_accumulator(jm_plan *plan, const group *g, int64_t *taken, int positions)
{
    int64_t registers = 0;
    bool is_summed = g->members.count > 1;
    JM_EACH (member, g->members) {
        const jm_cuda_buffer *storage = jm_cu_storage_of(plan, *member);
        if ((*member)->space != JM_L0C || storage->needs_memory || storage->is_exact)
            return false;
        jm_product shape = jm_cu_accumulator_shape(*member);
        registers += jm_ceil_div(shape.rows, 16 * shape.warps_down) *
                     jm_ceil_div(shape.cols, 64 / shape.warps_down) * 4;
        is_summed |= storage->is_summed;
    }
    return take_registers(plan, taken, is_summed ? 0 : g->first, is_summed ? positions - 1 : g->last,
                          registers, ACCUMULATOR_REGISTERS);
}

static bool holds(jm_plan *plan, const group *g, int64_t *taken)
{
    const jm_buffer *buffer = g->members.items[0];
    return g->members.count == 1 && jm_cu_can_hold(plan, buffer) &&
           take_registers(plan, taken, g->first, g->last, jm_cu_grid_registers(jm_cu_grid_of(buffer)),
                          TILE_REGISTERS);
}

static int64_t alignment_of(const group *g)
{
    return jm_cu_is_matrix_space(g->members.items[0]->space) ? PANEL_ALIGNMENT : PLAIN_ALIGNMENT;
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
    if (a == b || x->home != y->home || x->home == JM_IN_HELD_TILE)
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
    int positions = jm_cu_survey(plan);
    groups all = form_groups(plan);
    JM_EACH (g, all) {
        measure(plan, g);
        if (g->home == JM_IN_COMMON)
            g->offset = take(&plan->common_bytes, g->bytes + vector_bytes(g));
    }
    if (all.count)
        qsort(all.items, (size_t)all.count, sizeof *all.items, by_weight);
    int64_t *taken = JM_NEW_ARRAY(plan->module->arena, int64_t, positions);
    JM_EACH (g, all)
        if (g->home == JM_IN_SHARED && keeps_in_accumulator(plan, g, taken, positions))
            g->home = JM_IN_ACCUMULATOR;
    JM_EACH (g, all) {
        if (g->home == JM_IN_SHARED && holds(plan, g, taken))
            g->home = JM_IN_HELD_TILE;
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
    plan->has_group_products = jm_find_in_block(plan->body, uses_groups, plan);
    JM_EACH (prefetch, plan->prefetches)
        jm_cu_plan_bulk(plan, prefetch);
}
