/* From a view to host memory. Instructions, tasks and the scalar unit all come this way, and nothing gets
 * past that is outside its memory or tensor. */
#ifndef JM_NPU_MEMORY_H
#define JM_NPU_MEMORY_H

#include "npu/machine.h"

bool jm_is_in_allocation(const jm_tensor *tensor, jm_place *place);
/* Spares those that lie wholly in [keep_begin, keep_end). */
void jm_clear_granules(jm_group *group, jm_memory *memory, uint64_t granules, int64_t keep_begin,
                       int64_t keep_end);
void jm_note_range(jm_diag diag, const jm_place *place, jm_pipe pipe, const jm_loc *loc);
/* Fatal on the chip; in GM the run goes on. */
void jm_report_outside(jm_core *core, const jm_place *place, jm_pipe pipe, const jm_loc *loc);
/* Reports a buffer that belongs to the other kind of core. Always false. */
bool jm_refuse_memory(jm_core *core, const jm_placement *buffer, const jm_loc *loc);

static inline bool jm_is_reachable(jm_core *core, const jm_placement *buffer, const jm_loc *loc)
{
    bool is_cube = core->index == JM_CUBE_CORE;
    return buffer->space == JM_GM || (buffer->space == JM_UB) != is_cube ||
           jm_refuse_memory(core, buffer, loc);
}

static inline void jm_find_memory(jm_core *core, const jm_placement *buffer, jm_place *place)
{
    jm_group *group = core->group;
    place->memory =
        buffer->space == JM_UB && core->index > JM_FIRST_VECTOR_CORE ? JM_SECOND_UB : (int)buffer->space;
    if (buffer->space == JM_GM) {
        place->bytes = group->launch->tensors[buffer->tensor].data;
        place->capacity = group->launch->tensors[buffer->tensor].bytes;
    } else {
        assert(jm_is_on_chip(buffer->space));
        place->bytes = group->memories[place->memory].storage.bytes;
        place->capacity = group->memories[place->memory].capacity;
    }
}

/* Whether its start can be computed with no fear of overflow. */
static inline bool jm_starts_nearby(const jm_view *view)
{
    return !((uint64_t)view->offset >> 48 | (uint64_t)view->slot >> 8);
}

/* Where the version of its buffer starts, for such a view. */
static inline int64_t jm_base_of(const jm_view *view)
{
    return view->slot * view->buffer->version_bytes +
           (view->buffer->space == JM_GM ? 0 : view->buffer->address);
}

/* Most views are one run of bytes, of a size at which nothing can overflow. */
static inline bool jm_measure_quickly(jm_place *place)
{
    const jm_view *view = place->view;
    const jm_placement *buffer = view->buffer;
    if (!jm_is_flat(view) || buffer->tiling.layout != JM_ROW_MAJOR ||
        (uint64_t)(view->rows | view->cols) >> 24 || !jm_starts_nearby(view))
        return false;
    int64_t size = jm_size_of(buffer->dtype), bytes = jm_bytes_of_view(view);
    place->base = jm_base_of(view);
    place->start = place->base + view->offset * size;
    place->footprint = (jm_footprint){place->start, bytes, 0, 1};
    place->layers = 1;
    place->layer_pitch = 0;
    place->end = place->start + bytes;
    place->is_inside = place->end <= place->capacity;
    return true;
}

static inline const jm_tensor *jm_addressed_tensor(const jm_core *core, const jm_placement *buffer)
{
    const jm_tensor *tensor = buffer->space == JM_GM ? &core->group->launch->tensors[buffer->tensor] : NULL;
    return tensor && tensor->spans ? tensor : NULL;
}

/* False, with no report, for a view that is empty or outside its memory. */
static inline bool jm_locate(jm_core *core, const jm_view *view, jm_effect effect, jm_place *place)
{
    place->view = view;
    place->effect = jm_is_empty(view) ? JM_NO_EFFECT : effect;
    if (jm_is_empty(view))
        return false;
    jm_find_memory(core, view->buffer, place);
    if (!jm_measure_quickly(place))
        jm_measure(place);
    const jm_tensor *addressed = place->is_inside ? NULL : jm_addressed_tensor(core, view->buffer);
    return addressed ? jm_is_in_allocation(addressed, place) : place->is_inside;
}

/* Whether its elements take every byte from its first to its last. */
static inline bool jm_is_covered(const jm_place *place)
{
    int64_t bytes = jm_bytes_of_view(place->view);
    return bytes == place->footprint.run && bytes == place->end - place->footprint.begin;
}

static inline uint64_t jm_granules_of(const jm_memory *memory, int64_t begin, int64_t end)
{
    return UINT64_MAX << (begin >> memory->granule_shift) &
           UINT64_MAX >> (63 - ((end - 1) >> memory->granule_shift));
}

static inline bool jm_meets_loan(const jm_memory *memory, int64_t begin, int64_t end)
{
    for (const jm_loan *loan = memory->loans; loan < memory->loans + memory->loan_count; loan++)
        if (begin < loan->end && loan->begin < end)
            return true;
    return false;
}

/* Whether those bytes, which lie in these granules, need no preparing. */
static inline bool jm_are_at_hand(const jm_memory *memory, uint64_t granules, int64_t begin, int64_t end)
{
    return !(granules & (~memory->ready | memory->lent)) ||
           !(granules & ~memory->ready || jm_meets_loan(memory, begin, end));
}

static inline void jm_prepare_bytes(jm_group *group, int index, int64_t begin, int64_t end,
                                    bool is_overwritten)
{
    if (index == JM_GM)
        return;
    jm_memory *memory = &group->memories[index];
    uint64_t granules = jm_granules_of(memory, begin, end);
    if (granules & ~memory->ready)
        jm_clear_granules(group, memory, granules & ~memory->ready, begin, is_overwritten ? end : begin);
    if (granules & memory->lent && jm_meets_loan(memory, begin, end))
        jm_settle_loans(group, memory, begin, end, is_overwritten);
}

/* Gives the bytes of a place that is inside their contents: their first, if the block has not used them yet,
 * or those of a load that was put off. */
static inline void jm_prepare(jm_group *group, const jm_place *place)
{
    jm_prepare_bytes(group, place->memory, place->footprint.begin, place->end, false);
}

/* The first element of a place that is only to be read, if it is lent. It then needs no preparing. */
static inline const uint8_t *jm_borrow(const jm_group *group, const jm_place *place)
{
    const jm_memory *memory = &group->memories[place->memory];
    return memory->lent ? jm_find_lent(memory, place) : NULL;
}

#endif
