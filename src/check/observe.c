/* The checker's table of hooks, and the lives of its states. */
#include "base/pool.h"
#include "check/check.h"
#include "check/checker.h"
#include "npu/call.h"

#include <stdlib.h>

enum { TENSOR_SHIFT = 44 }; /* far enough apart for any tensor */

/* ---- Launches and groups ---- */

bool jm_grow_vector(jm_watch *watch, void *items, size_t *capacity, size_t wanted, size_t size)
{
    size_t larger = wanted > 2 * *capacity ? wanted : 2 * *capacity;
    void *old;
    memcpy(&old, items, sizeof old);
    void *new = realloc(old, larger * size);
    if (!new) {
        watch->out_of_memory = true;
        return false;
    }
    memcpy(items, &new, sizeof new);
    *capacity = larger;
    return true;
}

static bool share_storage(const jm_tensor *a, const jm_tensor *b)
{
    return (uintptr_t)a->data < (uintptr_t)b->data + (uintptr_t)b->bytes &&
           (uintptr_t)b->data < (uintptr_t)a->data + (uintptr_t)a->bytes;
}

/* Addresses are made up, so that findings come in the same order wherever the host put the tensors. */
static void place_tensor(jm_check *check, int index)
{
    const jm_tensor *tensors = check->launch->tensors;
    int count = check->launch->tensor_count;
    for (int i = 0; i < count; i++)
        check->tensors[index].may_race |=
            tensors[i].is_written && share_storage(&tensors[i], &tensors[index]);
    jm_stretch whole = jm_stretch_of(tensors, count, index);
    check->tensors[index].address = ((int64_t)(whole.first + 1) << TENSOR_SHIFT) +
                                    (int64_t)((uintptr_t)tensors[index].data - whole.begin);
}

static void *begin_launch(void *is_stored, const jm_launch *launch)
{
    jm_check *check = calloc(1, sizeof *check + (size_t)launch->tensor_count * sizeof *check->tensors);
    if (!check)
        return NULL;
    check->launch = launch;
    check->is_stored = is_stored;
    for (int i = 0; i < launch->tensor_count; i++)
        place_tensor(check, i);
    for (const jm_placement *buffer = launch->buffers; buffer < launch->buffers + launch->buffer_count;
         buffer++) {
        if (buffer->space != JM_GM)
            continue;
        const jm_tensor *tensor = &launch->tensors[buffer->tensor];
        jm_watched_tensor *watched = &check->tensors[buffer->tensor];
        if (tensor->is_fresh && tensor->is_read && !watched->defined) {
            watched->unit_shift = __builtin_ctz((unsigned)jm_size_of(buffer->dtype));
            watched->defined =
                calloc((size_t)(tensor->bytes >> watched->unit_shift) / 64 + 1, sizeof *watched->defined);
            check->out_of_memory |= !watched->defined;
        }
    }
    return check;
}

static void *open_group(void *state)
{
    jm_check *check = state;
    const jm_launch *launch = check->launch;
    jm_watch *watch = jm_pool_take(JM_SHELF_CHECKERS);
    if (!watch)
        watch = calloc(1, sizeof *watch);
    if (!watch)
        return NULL;
    watch->check = check;
    watch->launch = launch;
    watch->out_of_memory = false;
    watch->shares_memories =
        launch->chip->architecture->links_cube_to_vector && launch->cubes && launch->vectors;
    watch->log.count = 0;
    for (int core = 0; core < JM_BLOCK_CORES; core++) {
        watch->cores[core].has_vendor_sync = core != JM_CUBE_CORE && launch->vendor_sync;
        for (jm_pipe pipe = 0; pipe < JM_PIPE_COUNT; pipe++)
            if (jm_pipe_owner(pipe) == JM_EITHER_CORE || jm_pipe_owner(pipe) == jm_kind_of_core(core))
                watch->lanes[jm_lane_of(core, pipe)].is_in_order = jm_runs_in_order(launch, pipe);
    }
    watch->nodes.count = 0;
    return watch;
}

/* One that has grown for a long launch is not worth keeping. */
static void close_group(jm_watch *watch)
{
    enum { MOST_KEPT = 1 << 14 };
    if (watch->log.capacity <= MOST_KEPT && watch->nodes.capacity <= MOST_KEPT &&
        jm_pool_keep(JM_SHELF_CHECKERS, watch))
        return;
    for (int i = 0; i < JM_LANES; i++)
        free(watch->lanes[i].trail.entries);
    for (int i = 0; i < JM_BLOCK_MEMORIES; i++)
        free(watch->shadows[i].details);
    for (int i = 0; i < JM_BLOCK_CORES * JM_SCALAR_SITES; i++)
        free(watch->cores[i / JM_SCALAR_SITES].sites[i % JM_SCALAR_SITES].elements.items);
    void *vectors[] = {watch->sorted.items,          watch->slots.items, watch->fixes.items,
                       watch->nodes.items,           watch->log.items,   watch->sources.items,
                       watch->scratch_origins.items, watch->read.items,  watch->written.items,
                       watch->column_offsets.items};
    for (int i = 0; i < JM_COUNT(vectors); i++)
        free(vectors[i]);
    free(watch);
}

static bool end_launch(void *state, void *const *groups, int count, jm_findings *findings)
{
    jm_check *check = state;
    if (findings)
        jm_check_blocks(check, groups, count, findings);
    bool out_of_memory = check->out_of_memory;
    for (int i = 0; i < count; i++) {
        out_of_memory |= ((jm_watch *)groups[i])->out_of_memory;
        close_group(groups[i]);
    }
    for (int i = 0; i < check->launch->tensor_count; i++) {
        if (check->is_stored)
            check->is_stored[i] |= check->tensors[i].is_stored;
        free((void *)check->tensors[i].defined);
    }
    free(check);
    return !out_of_memory;
}

static void begin_block(void *group, int64_t block)
{
    jm_watch *watch = group;
    watch->block = block;
    watch->used_cross_ids = 0;
    watch->fixes.count = watch->nodes.count = 0;
    watch->root = watch->task_runs.count = 0;
    for (jm_watched_core *core = watch->cores; core < watch->cores + JM_BLOCK_CORES; core++) {
        if (core->has_flags) {
            memset(core->used_ids, 0, sizeof core->used_ids);
            memset(core->doubled_ids, 0, sizeof core->doubled_ids);
        }
        core->has_flags = false;
        core->now = core->site_count = core->task_runs.count = 0;
    }
    jm_reset_order(watch);
    jm_reset_shadows(watch);
}

static void end_block(void *group)
{
    jm_finish_fixes(group);
    jm_log_global_uses(group);
}

/* ---- Hooks that other files serve ---- */

static void issue(void *group, const jm_event *event, jm_stamp *keep)
{
    jm_watch *watch = group;
    jm_watched_core *core = &watch->cores[event->core_index];
    core->core = event->core;
    if (core->site_count)
        jm_check_scalars(watch, event->core_index);
    jm_order_issue(watch, event, keep);
    if (event->instruction && !event->instruction->is_generated &&
        jm_ops[event->instruction->op].form == JM_FORM_SYNC)
        jm_check_flag(watch, event);
}

static void barrier(void *group, const jm_event *event, const jm_stamp *issued, jm_pipe pipe)
{
    (void)issued;
    jm_watch *watch = group;
    if (pipe == JM_PIPE_ALL)
        jm_check_scalars(watch, event->core_index);
    jm_order_barrier(watch, event, pipe);
}

static void end_core(void *group, jm_core *core, int index, const jm_flag *flags, int flag_count)
{
    jm_watch *watch = group;
    watch->cores[index].core = core;
    jm_check_scalars(watch, index);
    jm_check_flags_left(watch, index, flags, flag_count);
}

static void depends_on(void *group, jm_core *core, jm_origin origin, const jm_loc *loc)
{
    jm_report_escape(group, core, origin, loc, NULL);
}

static bool read_origins(void *group, const jm_place *place, const jm_loc *loc, jm_origin *origins)
{
    return jm_load_origins(group, place, loc, false, origins);
}

static void write_origins(void *group, const jm_event *event, const jm_place *place, const jm_loc *loc,
                          const jm_origin *origins)
{
    jm_record_write(group, event->core, place, loc, origins);
}

jm_observer jm_checker_for(bool *is_stored)
{
    return (jm_observer){
        .context = is_stored,
        .begin_launch = begin_launch,
        .open_group = open_group,
        .end_launch = end_launch,
        .meet = jm_check_meeting,
        .begin_block = begin_block,
        .end_core = end_core,
        .end_block = end_block,
        .issue = issue,
        .execute = jm_check_instruction,
        .signal = jm_order_signal,
        .wait = jm_order_wait,
        .barrier = barrier,
        .touch = jm_check_touch,
        .end_task = jm_check_task,
        .load = jm_check_load,
        .store = jm_check_store,
        .depends_on = depends_on,
        .read_origins = read_origins,
        .write_origins = write_origins,
    };
}
