/* The checker's hooks: its states' lives, and the turning of what the NPU shows into uses. */
#include "base/pool.h"
#include "check/check.h"
#include "check/checker.h"

#include <stdlib.h>

/* Far enough apart for any tensor, and for any on-chip memory. */
enum { TENSOR_SHIFT = 44, MEMORY_SHIFT = 32 };

/* ---- Launches and groups ---- */

bool jm_grow_vector(jm_watch *watch, void *items, size_t *capacity, size_t wanted, size_t size)
{
    size_t larger = wanted > 2 * *capacity ? wanted : 2 * *capacity;
    void *old, *new;
    memcpy(&old, items, sizeof old);
    if (!(new = realloc(old, larger * size))) {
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
    int lowest = index;
    for (int i = 0; i < check->launch->tensor_count; i++) {
        if (!share_storage(&tensors[i], &tensors[index]))
            continue;
        check->tensors[index].may_race |= tensors[i].is_written;
        if ((uintptr_t)tensors[i].data < (uintptr_t)tensors[lowest].data ||
            (tensors[i].data == tensors[lowest].data && i < lowest))
            lowest = i;
    }
    check->tensors[index].address =
        ((int64_t)(lowest + 1) << TENSOR_SHIFT) +
        (int64_t)((uintptr_t)tensors[index].data - (uintptr_t)tensors[lowest].data);
}

static void *begin_launch(void *context, const jm_launch *launch)
{
    (void)context;
    jm_check *check = calloc(1, sizeof *check + (size_t)launch->tensor_count * sizeof *check->tensors);
    if (!check)
        return NULL;
    check->launch = launch;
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
                calloc((size_t)(tensor->bytes >> watched->unit_shift) / 64 + 1, sizeof(uint64_t));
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
    if (!watch && !(watch = calloc(1, sizeof *watch)))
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
        free(watch->shadows[i].origins);
    void *vectors[] = {watch->slots.items, watch->fixes.items,   watch->nodes.items,
                       watch->log.items,   watch->sources.items, watch->scratch_origins.items,
                       watch->read.items,  watch->written.items, watch->column_offsets.items};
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
    for (int i = 0; i < check->launch->tensor_count; i++)
        free((void *)check->tensors[i].defined);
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
        core->now = core->scalar_runs.count = 0;
    }
    jm_reset_order(watch);
    jm_reset_shadows(watch);
}

static void end_block(void *group)
{
    jm_finish_fixes(group);
    jm_log_global_uses(group);
}

/* ---- Uses ---- */

static inline int64_t address_of(const jm_watch *watch, const jm_placement *buffer, int memory)
{
    return memory == JM_GM ? watch->check->tensors[buffer->tensor].address : (int64_t)memory << MEMORY_SHIFT;
}

static inline bool may_race(const jm_watch *watch, const jm_placement *buffer)
{
    return buffer->space != JM_GM || watch->check->tensors[buffer->tensor].may_race;
}

static inline jm_use use_by(const jm_event *event, int by)
{
    return (jm_use){.time = 2 * event->number + (event->pipe == JM_PIPE_S),
                    .loc = event->loc,
                    .statement = event->loc,
                    .by = (uint16_t)by,
                    .core = (uint8_t)event->core_index,
                    .pipe = (uint8_t)event->pipe,
                    .lane = (uint8_t)jm_lane_of(event->core_index, event->pipe)};
}

/* Points a use at one layer of a place. What lies outside a tensor is never touched, and what a stray read
 * gets is undefined whenever it gets it, so neither can race. False when nothing is left. */
static inline bool aim(const jm_watch *watch, jm_use *use, const jm_place *place, int64_t layer)
{
    const jm_placement *buffer = place->view->buffer;
    int64_t address = address_of(watch, buffer, place->memory);
    use->bytes = jm_layer_of(place, layer);
    if (!place->is_inside && !jm_clip_footprint(&use->bytes, 0, place->capacity))
        return false;
    if (place->effect == JM_READS && jm_strays(place) &&
        !jm_clip_footprint(&use->bytes, place->base, place->base + buffer->bytes))
        return false;
    use->bytes.begin += address;
    use->end = jm_footprint_end(&use->bytes);
    use->base = place->base + address;
    use->buffer = buffer;
    use->effect = (uint8_t)place->effect;
    return true;
}

/* The source is in cache and the destination may not be, and no other thread can have changed it. */
static void digest_transfer(jm_global_use *store, const jm_place *dst, const jm_place *src)
{
    const jm_view *to = dst->view, *from = src->view;
    if (dst->effect != JM_WRITES || !dst->is_inside || dst->layers > 1 || !src->effect || src->layers > 1)
        return;
    int64_t size = jm_size_of(to->buffer->dtype), start = store->use.base - dst->base + dst->start;
    bool is_verbatim = from->buffer->space == JM_UB && from->buffer->dtype == to->buffer->dtype &&
                       from->rows == to->rows && from->cols == to->cols &&
                       (to->cols == 1 || (from->step == 1 && to->step == 1));
    store->digest_kind = is_verbatim ? JM_OF_STORED : JM_OF_SOURCE;
    if (!is_verbatim) {
        jm_footprint bytes = {0, src->footprint.run, src->footprint.pitch, src->footprint.count};
        store->digest = jm_digest_footprint(&bytes, src->bytes + src->footprint.begin);
    } else if (to->rows == 1 || (from->pitch == from->cols && to->pitch == to->cols)) {
        store->digest = jm_digest(start, src->bytes + src->start, to->rows * to->cols * size);
    } else {
        for (int64_t row = 0; row < to->rows; row++)
            store->digest += jm_digest(start + row * to->pitch * size,
                                       src->bytes + src->start + row * from->pitch * size, to->cols * size);
    }
}

static void execute(void *group, const jm_event *event, const jm_stamp *issued, const jm_place *places)
{
    jm_watch *watch = group;
    jm_use use = use_by(event, event->instruction->op);
    jm_knowledge knowledge = jm_knowledge_of(watch, use.core, use.lane, issued);
    for (int i = event->instruction->operand_count - 1; i >= 0; i--) {
        const jm_place *place = &places[i];
        if (!place->effect || !may_race(watch, place->view->buffer))
            continue;
        if (jm_strays(place))
            jm_warn_of_overrun(event->core, place, event->loc);
        for (int64_t layer = 0; layer < place->layers; layer++) {
            if (!aim(watch, &use, place, layer))
                continue;
            if (place->memory != JM_GM) {
                jm_use_chip_memory(watch, &use, &knowledge);
                continue;
            }
            jm_global_use global = {.use = use};
            if (i == 0)
                digest_transfer(&global, place, &places[1]);
            jm_use_global_memory(watch, &global, &knowledge);
        }
    }
    jm_follow_values(watch, event, places);
}

/* ---- Open runs. A lane's clock stands still during a task, as the scalar unit's does between two issues, so
 * their accesses can be gathered first and checked together. ---- */

static void check_run(jm_watch *watch, jm_open_run *run, const jm_stamp *issued)
{
    jm_use *use = &run->global.use;
    jm_knowledge knowledge = jm_knowledge_of(watch, use->core, use->lane, issued);
    use->end = jm_footprint_end(&use->bytes);
    if (use->buffer->space != JM_GM) {
        jm_use_chip_memory(watch, use, &knowledge);
        return;
    }
    if (use->by != JM_BY_SCALAR && use->effect == JM_WRITES) {
        const uint8_t *data = watch->launch->tensors[use->buffer->tensor].data;
        run->global.digest_kind = JM_OF_STORED;
        run->global.digest = jm_digest_footprint(
            &use->bytes, data + (use->bytes.begin - address_of(watch, use->buffer, JM_GM)));
    }
    jm_use_global_memory(watch, &run->global, &knowledge);
}

static void close_runs(jm_watch *watch, jm_open_runs *open, const jm_stamp *issued)
{
    for (int i = 0; i < open->count; i++)
        check_run(watch, &open->runs[i], issued);
    open->count = 0;
}

/* One line may read a buffer in a few places, as a stencil does. */
enum { RUNS_PER_SITE = 2 };

static inline bool is_of_site(const jm_open_run *run, const jm_loc *loc, int64_t base, int effect)
{
    return run->global.use.loc == loc && run->global.use.base == base && run->global.use.effect == effect;
}

/* Opens a run for an access that continues none, in the place of its site's last if that has enough. */
static jm_open_run *open_run(jm_watch *watch, jm_open_runs *open, const jm_use *use, const jm_stamp *issued)
{
    jm_open_run *run = NULL;
    int of_site = 0;
    for (int i = 0; i < open->count; i++)
        if (is_of_site(&open->runs[i], use->loc, use->base, use->effect) && of_site++ == 0)
            run = &open->runs[i];
    if (of_site >= (use->effect == JM_READS ? RUNS_PER_SITE : 1)) {
        check_run(watch, run, issued);
        *run = open->runs[--open->count];
    } else if (open->count == JM_OPEN_RUNS) {
        close_runs(watch, open, issued);
    }
    run = &open->runs[open->count++];
    run->global = (jm_global_use){.use = *use};
    return run;
}

static inline bool absorb(jm_open_runs *open, const jm_loc *loc, int64_t base, int effect,
                          const jm_footprint *bytes)
{
    for (jm_open_run *run = open->runs; run < open->runs + open->count; run++)
        if (is_of_site(run, loc, base, effect) && jm_absorb_footprint(&run->global.use.bytes, bytes))
            return true;
    return false;
}

static void touch(void *group, const jm_event *event, const jm_stamp *issued, const jm_place *place,
                  const jm_loc *loc)
{
    jm_watch *watch = group;
    jm_open_runs *open =
        event->pipe == JM_PIPE_S ? &watch->cores[event->core_index].scalar_runs : &watch->task_runs;
    jm_use use = use_by(event, event->instruction ? (int)event->instruction->op : JM_BY_TASK);
    use.loc = loc;
    if (jm_strays(place))
        jm_warn_of_overrun(event->core, place, loc);
    for (int64_t layer = 0; layer < place->layers && may_race(watch, place->view->buffer); layer++)
        if (aim(watch, &use, place, layer) && !absorb(open, loc, use.base, use.effect, &use.bytes))
            open_run(watch, open, &use, issued);
    if (place->effect == JM_WRITES)
        jm_record_write(watch, event->core, place, loc, NULL);
}

static void end_task(void *group, const jm_event *event, const jm_stamp *issued)
{
    jm_watch *watch = group;
    close_runs(watch,
               event->pipe == JM_PIPE_S ? &watch->cores[event->core_index].scalar_runs : &watch->task_runs,
               issued);
}

/* ---- The scalar unit ---- */

static jm_use scalar_use(const jm_watch *watch, const jm_scalar_access *access, jm_effect effect,
                         int64_t base, jm_footprint bytes)
{
    return (jm_use){bytes,
                    0,
                    base,
                    watch->cores[access->core_index].now + 1,
                    access->buffer,
                    access->loc,
                    access->loc,
                    JM_BY_SCALAR,
                    (uint8_t)access->core_index,
                    JM_PIPE_S,
                    (uint8_t)jm_first_lane(access->core_index),
                    (uint8_t)effect};
}

/* Under the vendor's syncs an access to UB cannot race. It matters only if it makes the scalar unit wait. */
static inline bool scalar_matters(const jm_watch *watch, const jm_scalar_access *access)
{
    if (access->memory == JM_GM || !watch->cores[access->core_index].has_vendor_sync ||
        watch->shares_memories)
        return may_race(watch, access->buffer);
    const jm_lane *lanes = &watch->lanes[jm_first_lane(access->core_index)];
    const int64_t *known = &lanes->clock.words[jm_first_lane(access->core_index)];
    return lanes[1].trail.latest > known[1] || lanes[2].trail.latest > known[2] ||
           lanes[3].trail.latest > known[3];
}

static void gather_scalar(jm_watch *watch, const jm_scalar_access *access, jm_effect effect)
{
    jm_watched_core *core = &watch->cores[access->core_index];
    int64_t address = address_of(watch, access->buffer, access->memory);
    jm_footprint bytes = {address + access->offset, jm_size_of(access->buffer->dtype), 0, 1};
    if (absorb(&core->scalar_runs, access->loc, address + access->base, effect, &bytes))
        return;
    jm_use use = scalar_use(watch, access, effect, address + access->base, bytes);
    core->core = access->core;
    open_run(watch, &core->scalar_runs, &use, NULL);
}

/* Its digest is of the values themselves, since another core may overwrite them before the run is closed. */
static void gather_global_store(jm_watch *watch, const jm_scalar_access *access, jm_scalar value)
{
    jm_watched_core *core = &watch->cores[access->core_index];
    int64_t address = address_of(watch, access->buffer, JM_GM), base = address + access->base;
    jm_footprint bytes = {address + access->offset, jm_size_of(access->buffer->dtype), 0, 1};
    jm_open_run *run = core->scalar_runs.runs, *end = run + core->scalar_runs.count;
    while (run < end && !is_of_site(run, access->loc, base, JM_WRITES))
        run++;
    if (run < end && run->last_address == bytes.begin) {
        run->global.digest -= run->last_digest;
    } else if (run == end || !jm_continue_footprint(&run->global.use.bytes, &bytes)) {
        jm_use use = scalar_use(watch, access, JM_WRITES, base, bytes);
        core->core = access->core;
        run = open_run(watch, &core->scalar_runs, &use, NULL);
        run->global.digest_kind = JM_OF_STORED;
    }
    run->last_address = bytes.begin;
    run->last_digest = jm_digest(bytes.begin, (const uint8_t *)&value, bytes.run);
    run->global.digest += run->last_digest;
}

static inline bool is_plainly_defined(const jm_watch *watch, const jm_scalar_access *access)
{
    if (access->memory == JM_GM)
        return !watch->check->tensors[access->buffer->tensor].defined;
    return (uint64_t)(access->offset - access->base) < (uint64_t)access->buffer->bytes &&
           jm_block_is_defined(&watch->shadows[access->memory], access->offset);
}

/* The view serves only for its buffer and its one element: the place has the offsets. */
static jm_place place_of(const jm_scalar_access *access, jm_effect effect, const jm_view *view)
{
    int size = jm_size_of(access->buffer->dtype);
    jm_place place = {.view = view,
                      .effect = effect,
                      .memory = access->memory,
                      .base = access->base,
                      .start = access->offset,
                      .footprint = {access->offset, size, 0, 1},
                      .layers = 1,
                      .end = access->offset + size,
                      .is_inside = true};
    if (jm_strays(&place))
        jm_warn_of_overrun(access->core, &place, access->loc);
    return place;
}

static jm_origin load(void *group, const jm_scalar_access *access)
{
    jm_watch *watch = group;
    if (scalar_matters(watch, access))
        gather_scalar(watch, access, JM_READS);
    if (is_plainly_defined(watch, access))
        return 0;
    jm_view view = {access->buffer, 0, 0, 1, 1, 1, 1};
    jm_place place = place_of(access, JM_READS, &view);
    jm_origin origin = 0;
    jm_load_origins(watch, &place, access->loc, false, &origin);
    return origin;
}

static void store(void *group, const jm_scalar_access *access, jm_scalar value, jm_origin origin)
{
    jm_watch *watch = group;
    if (access->memory == JM_GM)
        gather_global_store(watch, access, value);
    else if (scalar_matters(watch, access))
        gather_scalar(watch, access, JM_WRITES);
    if (!origin && is_plainly_defined(watch, access))
        return;
    jm_view view = {access->buffer, 0, 0, 1, 1, 1, 1};
    jm_place place = place_of(access, JM_WRITES, &view);
    jm_record_write(watch, access->core, &place, access->loc, origin ? &origin : NULL);
}

/* ---- The other hooks ---- */

static void issue(void *group, const jm_event *event, jm_stamp *keep)
{
    jm_watch *watch = group;
    jm_watched_core *core = &watch->cores[event->core_index];
    core->core = event->core;
    if (core->scalar_runs.count)
        close_runs(watch, &core->scalar_runs, NULL);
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
        close_runs(watch, &watch->cores[event->core_index].scalar_runs, NULL);
    jm_order_barrier(watch, event, pipe);
}

static void end_core(void *group, jm_core *core, int index, const jm_flag *flags, int flag_count)
{
    jm_watch *watch = group;
    watch->cores[index].core = core;
    close_runs(watch, &watch->cores[index].scalar_runs, NULL);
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

const jm_observer jm_checker = {
    .begin_launch = begin_launch,
    .open_group = open_group,
    .end_launch = end_launch,
    .meet = jm_check_meeting,
    .begin_block = begin_block,
    .end_core = end_core,
    .end_block = end_block,
    .issue = issue,
    .execute = execute,
    .signal = jm_order_signal,
    .wait = jm_order_wait,
    .barrier = barrier,
    .touch = touch,
    .end_task = end_task,
    .load = load,
    .store = store,
    .depends_on = depends_on,
    .read_origins = read_origins,
    .write_origins = write_origins,
};
