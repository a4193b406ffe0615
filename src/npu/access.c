/* The accesses that a program makes itself: the scalar unit's, and those of tasks. */
#include "npu/memory.h"

enum { WORK_PER_SCALAR = 32 };

static inline bool scalar_must_wait(const jm_core *core)
{
    return core->queued && core->index != JM_CUBE_CORE && core->group->launch->vendor_sync;
}

/* ---- The scalar unit ---- */

static __attribute__((noinline)) uint8_t *reach_carefully(jm_core *core, const jm_view *view,
                                                          jm_effect effect, jm_scalar_access *access)
{
    jm_view element = {view->buffer, view->slot, view->offset, 1, 1, 1, 1};
    jm_place place;
    if (core->group->is_over || !jm_is_reachable(core, view->buffer, access->loc))
        return NULL;
    if (!jm_locate(core, &element, effect, &place)) {
        jm_report_outside(core, &place, JM_PIPE_S, access->loc);
        return NULL;
    }
    if (scalar_must_wait(core) && !jm_await_conflicts(core, &place))
        return NULL;
    jm_prepare(core->group, &place);
    access->memory = place.memory, access->base = place.base, access->offset = place.start;
    return place.bytes + place.start;
}

/* The usual element is in bounds and ready, with nothing queued to wait for. NULL for any other. */
static inline uint8_t *element_at_hand(jm_core *core, const jm_view *view, jm_scalar_access *access)
{
    const jm_placement *buffer = view->buffer;
    bool is_usual = buffer->space == JM_GM || (buffer->space == JM_UB && core->index != JM_CUBE_CORE);
    if (!is_usual || !jm_starts_nearby(view) || scalar_must_wait(core))
        return NULL;
    jm_place place;
    jm_find_memory(core, buffer, &place);
    int64_t size = jm_size_of(buffer->dtype), base = jm_base_of(view), start = base + view->offset * size;
    if (start + size > place.capacity)
        return NULL;
    if (place.memory != JM_GM) {
        const jm_memory *memory = &core->group->memories[place.memory];
        if (!jm_are_at_hand(memory, jm_granules_of(memory, start, start + size), start, start + size))
            return NULL;
    }
    access->memory = place.memory, access->base = base, access->offset = start;
    return place.bytes + start;
}

/* NULL when the element is out of reach, which has then been reported. */
static inline uint8_t *reach_element(jm_core *core, const jm_view *view, jm_effect effect,
                                     jm_scalar_access *access)
{
    uint8_t *bytes = element_at_hand(core, view, access);
    return bytes ? bytes : reach_carefully(core, view, effect, access);
}

static inline jm_scalar get_scalar(const uint8_t *bytes, jm_dtype dtype)
{
    uint32_t word;
    if (dtype != JM_F32 && dtype != JM_I32)
        return jm_scalar_load(dtype, bytes);
    memcpy(&word, bytes, sizeof word);
    return (jm_scalar){.i = dtype == JM_I32 ? (int64_t)(int32_t)word : (int64_t)word};
}

static __attribute__((noinline)) bool load_in_full(jm_core *core, const jm_view *element, const jm_loc *loc,
                                                   jm_scalar *value, jm_origin *origin)
{
    jm_group *group = core->group;
    jm_scalar_access access = {
        .core = core, .core_index = core->index, .buffer = element->buffer, .loc = loc};
    const uint8_t *bytes = reach_element(core, element, JM_READS, &access);
    *value = bytes ? get_scalar(bytes, element->buffer->dtype) : (jm_scalar){0};
    for (int o = 0; bytes && o < group->observer_count; o++)
        if (group->observers[o]->load)
            *origin |= group->observers[o]->load(group->states[o], &access);
    return jm_spend(core, WORK_PER_SCALAR);
}

bool jm_core_load(jm_core *core, const jm_view *element, const jm_loc *loc, jm_scalar *value,
                  jm_origin *origin)
{
    jm_scalar_access unobserved;
    const uint8_t *bytes = core->group->observer_count ? NULL : element_at_hand(core, element, &unobserved);
    *origin = 0;
    if (!bytes)
        return load_in_full(core, element, loc, value, origin);
    *value = get_scalar(bytes, element->buffer->dtype);
    return jm_spend(core, WORK_PER_SCALAR);
}

static inline void put_scalar(uint8_t *bytes, jm_scalar value, int size)
{
    if (size == 4)
        memcpy(bytes, &value, 4);
    else if (size == 2)
        memcpy(bytes, &value, 2);
    else
        memcpy(bytes, &value, (size_t)size);
}

bool jm_core_store(jm_core *core, const jm_view *element, const jm_loc *loc, jm_scalar value,
                   jm_origin origin)
{
    jm_scalar_access access = {
        .core = core, .core_index = core->index, .buffer = element->buffer, .loc = loc};
    uint8_t *bytes = reach_element(core, element, JM_WRITES, &access);
    if (bytes) {
        JM_OBSERVE(core->group, store, &access, value, origin);
        put_scalar(bytes, value, jm_size_of(element->buffer->dtype));
    }
    return jm_spend(core, WORK_PER_SCALAR);
}

void jm_core_compute(jm_core *core, int64_t steps)
{
    JM_OBSERVE(core->group, compute, core->index, steps);
}

void jm_core_pause(jm_core *core, const jm_loc *loc)
{
    JM_OBSERVE(core->group, pause, core->index, loc);
}

void jm_core_depends_on(jm_core *core, jm_origin origin, const jm_loc *loc)
{
    if (origin)
        JM_OBSERVE(core->group, depends_on, core, origin, loc);
}

/* ---- Tasks ---- */

static inline bool is_recalled(const jm_event *event, const jm_stamp *stamps, const jm_task *task)
{
    const jm_group *group = event->core->group;
    return group->run->options.no_values && group->observer_count == 1 && group->observers[0]->recall &&
           group->observers[0]->recall(group->states[0], event, stamps, task);
}

void jm_run_task(const jm_event *event, const jm_stamp *stamps, const jm_task *task)
{
    jm_access access = {event, stamps};
    event->core->running_tasks++;
    if (!is_recalled(event, stamps, task))
        task->run(&access, task->captured);
    event->core->running_tasks--;
    JM_OBSERVE(event->core->group, end_task, event, JM_OWN(stamps));
}

void jm_report_effort(jm_access *access, const jm_effort *effort)
{
    JM_OBSERVE(access->event->core->group, effort, access->event, JM_OWN(access->stamps), effort);
}

jm_core *jm_access_core(jm_access *access)
{
    return access->event->core;
}

void *jm_access_scratch(jm_access *access)
{
    const jm_core *core = access->event->core;
    return access->event->pipe == JM_PIPE_S ? core->task_scratch.bytes : core->group->task_scratch.bytes;
}

static inline void *touch(jm_access *access, const jm_view *view, jm_effect effect, const jm_loc *loc,
                          bool may_borrow)
{
    const jm_event *event = access->event;
    jm_core *core = event->core;
    jm_place place;
    if (jm_is_empty(view))
        return core->group->scratch.bytes; /* any address will do */
    if (!jm_is_reachable(core, view->buffer, loc))
        return NULL;
    if (!jm_locate(core, view, effect, &place)) {
        if (view->rows == 1 && view->cols == 1)
            jm_report_outside(core, &place, event->pipe, loc);
        return NULL;
    }
    if (event->pipe == JM_PIPE_S && scalar_must_wait(core))
        jm_await_conflicts(core, &place);
    const uint8_t *lent = may_borrow ? jm_borrow(core->group, &place) : NULL;
    if (!lent)
        jm_prepare(core->group, &place);
    core->group->budget -= place.footprint.run;
    JM_OBSERVE(core->group, touch, event, JM_OWN(access->stamps), &place, loc);
    return lent ? (void *)lent : place.bytes + place.start;
}

void *jm_touch(jm_access *access, const jm_view *view, jm_effect effect, const jm_loc *loc)
{
    return touch(access, view, effect, loc, false);
}

const void *jm_peek(jm_access *access, const jm_view *view, const jm_loc *loc)
{
    return touch(access, view, JM_READS, loc, true);
}

bool jm_read_origins(jm_access *access, const jm_view *view, const jm_loc *loc, jm_origin *origins)
{
    jm_group *group = access->event->core->group;
    jm_place place;
    if (!group->observer_count || !jm_locate(access->event->core, view, JM_READS, &place))
        return false;
    for (int o = 0; o < group->observer_count; o++)
        if (group->observers[o]->read_origins &&
            group->observers[o]->read_origins(group->states[o], &place, loc, origins))
            return true;
    return false;
}

void jm_write_origins(jm_access *access, const jm_view *view, const jm_loc *loc, const jm_origin *origins)
{
    jm_group *group = access->event->core->group;
    jm_place place;
    if (group->observer_count && jm_locate(access->event->core, view, JM_WRITES, &place))
        JM_OBSERVE(group, write_origins, access->event, &place, loc, origins);
}
