/* A batch's loads and stores, in GM, in UB and in the task's private arrays. */
#include "vm/lanes.h"

enum { OFFSET_SPARE = JM_SPARE_AREAS - 1, ORIGIN_SPARE = JM_SPARE_AREAS - 2, SHORTEST_STRIDED_RUN = 4 };

static const jm_array *array_of(const jm_walk *walk)
{
    return walk->place->array < 0 ? NULL : &walk->batch->task->arrays.items[walk->place->array];
}

static uint8_t *reach_array(const jm_walk *walk, const jm_view *view)
{
    const jm_array *array = array_of(walk);
    int size = jm_size_of(walk->place->dtype);
    int64_t count = array->bytes * array->copies / size;
    int64_t down = view->pitch * (view->rows - 1), across = view->step * (view->cols - 1);
    if (view->offset >= 0 && view->offset < count &&
        view->offset + jm_min(down, 0) + jm_min(across, 0) >= 0 &&
        view->offset + jm_max(down, 0) + jm_max(across, 0) < count)
        return walk->batch->scratch + array->data + view->offset * size;
    if (view->rows * view->cols == 1)
        jm_report_stray(walk->batch->core, walk->place->buffer,
                        view->offset / array->copies - (view->offset % array->copies < 0), walk->loc);
    return NULL;
}

/* Makes `rows` by `cols` lanes from the next one on the walk's span, unless some are out of bounds. */
static bool take_span(jm_walk *walk, int rows, int cols, int64_t offset, int64_t pitch, int64_t step)
{
    jm_batch *batch = walk->batch;
    const jm_place *place = walk->place;
    jm_span *span = &walk->span;
    span->lane = walk->next;
    span->rows = rows;
    span->cols = cols;
    span->memory = (jm_strided){NULL, pitch, step};
    span->view = (jm_view){NULL, 0, offset, pitch ? rows : 1, step ? cols : 1, pitch, step ? step : 1};
    if (place->array >= 0) {
        span->memory.data = reach_array(walk, &span->view);
    } else {
        span->view.buffer = &batch->run->placements[place->placement];
        const jm_lanes *version = &batch->values[place->version];
        span->view.slot =
            version->spread == JM_UNIFORM ? version->first.i : jm_lane_value(batch, version, span->lane).i;
        /* A gather goes on from its first span's address to the others. */
        span->memory.data = walk->effect == JM_READS && !walk->offsets
                                ? (uint8_t *)jm_peek(batch->access, &span->view, walk->loc)
                                : jm_touch(batch->access, &span->view, walk->effect, walk->loc);
    }
    if (!span->memory.data && span->view.rows * span->view.cols > 1)
        return false;
    walk->next += rows * cols;
    return true;
}

static bool has_one_version(const jm_walk *walk)
{
    return walk->batch->values[walk->place->version].spread == JM_UNIFORM;
}

/* How many active lanes from the next one on have offsets a constant step apart. */
static int run_length(const jm_walk *walk, int64_t *step)
{
    const jm_batch *batch = walk->batch;
    assert(walk->offsets);
    const uint64_t *offsets = (const uint64_t *)walk->offsets + walk->next;
    int most = batch->lanes - walk->next, count = 1;
    *step = 0;
    if (most == 1 || walk->next < walk->singly_until || !has_one_version(walk))
        return 1;
    uint64_t distance = offsets[1] - offsets[0];
    if (distance + INT32_MAX > 2 * (uint64_t)INT32_MAX)
        return 1;
    if (!jm_all_active(batch)) {
        const uint8_t *on = batch->active.on + walk->next, *off = memchr(on, 0, (size_t)most);
        most = off ? (int)(off - on) : most;
    }
    while (count < most && offsets[count] - offsets[count - 1] == distance)
        count++;
    if (count == 1 || (distance > 1 && count < SHORTEST_STRIDED_RUN))
        return 1;
    *step = (int64_t)distance;
    return count;
}

/* A copy, since offsets that were loaded may change under us. */
static void list_offsets(jm_walk *walk)
{
    jm_batch *batch = walk->batch;
    uint8_t *room = jm_spare(batch, OFFSET_SPARE);
    const uint8_t *offsets = jm_dense(batch, &batch->values[walk->place->offset], room);
    if (offsets != room)
        memcpy(room, offsets, batch->lanes * sizeof(int64_t));
    walk->offsets = (int64_t *)room;
}

static bool take_whole(jm_walk *walk)
{
    jm_batch *batch = walk->batch;
    const jm_lanes *offset = &batch->values[walk->place->offset];
    if (offset->origin)
        jm_decide_by(batch, offset, walk->loc);
    return offset->spread != JM_VARYING && jm_all_active(batch) && has_one_version(walk) &&
           take_span(walk, batch->rows, batch->cols, offset->first.i, offset->pitch, offset->step);
}

bool jm_next_span(jm_walk *walk)
{
    jm_batch *batch = walk->batch;
    if (walk->next == 0 && !walk->offsets) {
        if (take_whole(walk))
            return true;
        list_offsets(walk);
    }
    if (!jm_all_active(batch) && walk->next < batch->lanes) {
        const uint8_t *on = memchr(batch->active.on + walk->next, 1, (size_t)(batch->lanes - walk->next));
        walk->next = on ? (int)(on - batch->active.on) : batch->lanes;
    }
    if (walk->next == batch->lanes)
        return false;
    int64_t step;
    int count = run_length(walk, &step);
    if (take_span(walk, 1, count, walk->offsets[walk->next], 0, step))
        return true;
    walk->singly_until = walk->next + count;
    return take_span(walk, 1, 1, walk->offsets[walk->next], 0, 0);
}

/* ---- Origins ---- */

/* A private array keeps an origin for each element of its storage, from its first undefined one on. */
static bool *is_tainted(const jm_walk *walk)
{
    return (bool *)(walk->batch->scratch + walk->batch->task->array_taints) + walk->place->array;
}

static jm_origin *array_origin(const jm_walk *walk, int row, int col)
{
    const jm_array *array = array_of(walk);
    const jm_span *span = &walk->span;
    int64_t element = span->view.offset + row * span->memory.pitch + col * span->memory.step;
    return (jm_origin *)(walk->batch->scratch + array->origins) +
           element * jm_size_of(walk->place->dtype) / jm_size_of(array->storage->dtype);
}

static jm_origin *view_origin(const jm_walk *walk, int row, int col)
{
    const jm_span *span = &walk->span;
    return jm_area_origins(walk->batch, jm_spare(walk->batch, ORIGIN_SPARE)) +
           (span->memory.pitch ? row : 0) * span->view.cols + (span->memory.step ? col : 0);
}

static jm_origin *origin_of(const jm_walk *walk, int row, int col)
{
    return array_of(walk) ? array_origin(walk, row, col) : view_origin(walk, row, col);
}

bool jm_read_span_origins(const jm_walk *walk, jm_origin *origins)
{
    const jm_span *span = &walk->span;
    if (!walk->batch->run->is_observed || !span->memory.data ||
        !(array_of(walk)
              ? *is_tainted(walk)
              : jm_read_origins(walk->batch->access, &span->view, walk->loc, view_origin(walk, 0, 0))))
        return false;
    jm_origin any = 0;
    for (int r = 0; r < span->rows; r++)
        for (int c = 0; c < span->cols; c++)
            any |= *origins++ = *origin_of(walk, r, c);
    return any != 0;
}

void jm_write_span_origins(const jm_walk *walk, const jm_lanes *value)
{
    const jm_span *span = &walk->span;
    const jm_array *array = array_of(walk);
    if (!span->memory.data || !(jm_may_be_undefined(value) || (array && *is_tainted(walk))))
        return;
    if (array && !*is_tainted(walk)) {
        int64_t count = jm_element_count(array->storage) * array->copies;
        memset(walk->batch->scratch + array->origins, 0, (size_t)count * sizeof(jm_origin));
        *is_tainted(walk) = true;
    }
    jm_origin any = 0;
    for (int r = 0, lane = span->lane; r < span->rows; r++)
        for (int c = 0; c < span->cols; c++)
            any |= *origin_of(walk, r, c) = jm_origin_at(value, lane++);
    if (any && !array)
        jm_write_origins(walk->batch->access, &span->view, walk->loc, view_origin(walk, 0, 0));
}

/* ---- Loads ---- */

static void load_uniform(jm_batch *batch, const jm_place *place, jm_lanes *result, const jm_loc *loc)
{
    const jm_lanes *offset = &batch->values[place->offset];
    jm_walk walk;
    jm_start_walk(&walk, batch, place, JM_READS, loc);
    jm_origin origin = 0;
    jm_decide_by(batch, offset, loc);
    take_span(&walk, 1, 1, offset->first.i, 0, 0);
    jm_read_span_origins(&walk, &origin);
    const uint8_t *element = walk.span.memory.data;
    jm_set_uniform(result, element ? jm_scalar_load(result->dtype, element) : (jm_scalar){0}, origin);
}

static void load_origins(const jm_walk *walk, jm_lanes *result)
{
    const jm_span *span = &walk->span;
    jm_origin *found = jm_area_origins(walk->batch, jm_spare(walk->batch, OFFSET_SPARE));
    if (!walk->batch->run->is_observed || !jm_read_span_origins(walk, found))
        return;
    jm_origin *own = jm_area_origins(walk->batch, walk->batch->scratch + result->area);
    if (!result->origins)
        result->origins = memset(own, 0, walk->batch->lanes * sizeof *own);
    memcpy(own + span->lane, found, (size_t)span->rows * span->cols * sizeof *own);
}

/* Declares just the elements that the offsets name, in as few runs as they make in memory. Returns the
 * address of the least, or NULL when some are out of bounds or undefined. */
static const uint8_t *declare_marked(const jm_walk *walk, int64_t least, int count)
{
    uint8_t *marks = memset(jm_spare(walk->batch, 0), 0, (size_t)count + 1);
    for (int i = 0, lanes = walk->batch->lanes; i < lanes; i++)
        marks[walk->offsets[i] - least] = 1;
    const uint8_t *memory = NULL;
    for (const uint8_t *first = marks, *end; first; first = memchr(end, 1, (size_t)(marks + count - end))) {
        end = memchr(first, 0, (size_t)jm_min(marks + count + 1 - first, walk->batch->task->lanes + 1));
        jm_walk run = *walk;
        if (!take_span(&run, 1, (int)(end - first), least + (first - marks), 0, 1) || !run.span.memory.data ||
            jm_read_span_origins(&run, jm_area_origins(walk->batch, jm_spare(walk->batch, 1))))
            return NULL;
        memory = memory ? memory : run.span.memory.data;
    }
    return memory;
}

/* When nothing watches the footprint, one access to all that lies between the elements serves. */
static const uint8_t *declare_hull(const jm_walk *walk, int64_t least, int count)
{
    jm_batch *batch = walk->batch;
    if (array_of(walk) ? *is_tainted(walk) : batch->run->is_observed || batch->task->kind == JM_TASK_SCALAR)
        return (size_t)count < jm_element_area(batch->task) ? declare_marked(walk, least, count) : NULL;
    jm_walk hull = *walk;
    return take_span(&hull, 1, count, least, 0, 1) ? hull.span.memory.data : NULL;
}

/* Inactive lanes read an active one's element. */
static bool gather_at_once(jm_walk *walk, uint8_t *to, int size)
{
    jm_batch *batch = walk->batch;
    bool is_regular = batch->values[walk->place->offset].spread != JM_VARYING && jm_all_active(batch);
    if (is_regular || batch->active.count < batch->lanes / 8 || !has_one_version(walk))
        return false;
    list_offsets(walk);
    int64_t *offsets = walk->offsets;
    int64_t first = offsets[jm_first_active(batch)], least = first, most = first;
    for (int i = 0, lanes = jm_all_active(batch) ? 0 : batch->lanes; i < lanes; i++)
        offsets[i] ^= (offsets[i] ^ first) & (batch->active.on[i] - 1);
    for (int i = 0, lanes = batch->lanes; i < lanes; i++) {
        least = jm_min(least, offsets[i]);
        most = jm_max(most, offsets[i]);
    }
    const uint8_t *memory =
        least < 0 || most >= INT32_MAX ? NULL : declare_hull(walk, least, (int)(most - least + 1));
    if (memory)
        jm_gather(to, memory, offsets, least, size, batch->lanes);
    return memory != NULL;
}

static void load_varying(jm_walk *walk, jm_lanes *result, bool copies)
{
    int size = jm_size_of(result->dtype);
    uint8_t *own = jm_set_varying(walk->batch, result);
    if (gather_at_once(walk, own, size))
        return;
    while (jm_next_span(walk)) {
        const jm_span *span = &walk->span;
        uint8_t *to = own + (size_t)span->lane * size;
        if (!span->memory.data) {
            memset(to, 0, (size_t)span->cols * size);
        } else if (!copies && !walk->offsets) {
            result->data = span->memory.data;
            result->pitch = span->memory.pitch;
            result->step = span->memory.step;
        } else {
            walk->batch->tiles->copy_strided((jm_strided){to, span->cols, 1}, span->memory, size, span->rows,
                                             span->cols);
        }
        load_origins(walk, result);
    }
}

/* Whether all the lanes have just read these elements, as they have in `a[i] if a[i] > 0 else 0`. Reading
 * them all again adds nothing to the task's footprint. */
static bool was_read_whole(jm_batch *batch, const jm_place *place)
{
    const jm_lanes *offset = &batch->values[place->offset], *version = &batch->values[place->version];
    if (offset->spread != JM_LINEAR || version->spread != JM_UNIFORM)
        return false;
    jm_read read = {
        place->buffer,
        {version->first.i, offset->first.i, offset->pitch, offset->step, batch->rows, batch->cols}};
    if (jm_all_active(batch)) {
        batch->reads[batch->read_count++ % JM_COUNT(batch->reads)] = read;
        return true;
    }
    for (int i = 0; i < JM_COUNT(batch->reads); i++)
        if (batch->reads[i].buffer == read.buffer &&
            memcmp(batch->reads[i].where, read.where, sizeof read.where) == 0)
            return true;
    return false;
}

void jm_load_lanes(jm_batch *batch, const jm_place *place, jm_lanes *result, bool copies, const jm_loc *loc)
{
    jm_walk walk;
    jm_start_walk(&walk, batch, place, JM_READS, loc);
    if (batch->values[place->offset].spread == JM_UNIFORM && has_one_version(&walk)) {
        load_uniform(batch, place, result, loc);
        return;
    }
    jm_mask active = batch->active;
    if (was_read_whole(batch, place))
        batch->active.count = batch->lanes;
    load_varying(&walk, result, copies);
    batch->active = active;
}

/* ---- Stores ---- */

static void store_span(const jm_walk *walk, const jm_lanes *value, jm_strided from)
{
    const jm_span *span = &walk->span;
    if (span->memory.data)
        walk->batch->tiles->copy_strided(span->memory, from, jm_size_of(value->dtype), span->rows,
                                         span->cols);
    jm_write_span_origins(walk, value);
}

/* Stores the walk's span, if it has one, and all that follow. */
static void store_rest(jm_walk *walk, bool has_span, const jm_lanes *value)
{
    jm_batch *batch = walk->batch;
    const uint8_t *dense = NULL;
    for (; has_span; has_span = jm_next_span(walk)) {
        if (value->spread == JM_UNIFORM) {
            store_span(walk, value, (jm_strided){(uint8_t *)&value->first, 0, 0});
        } else if (value->spread == JM_VARYING && !walk->offsets) {
            store_span(walk, value, (jm_strided){(uint8_t *)value->data, value->pitch, value->step});
        } else {
            dense = dense ? dense : jm_dense(batch, value, jm_spare(batch, 0));
            uint8_t *first = (uint8_t *)dense + (size_t)walk->span.lane * jm_size_of(value->dtype);
            store_span(walk, value, (jm_strided){first, walk->span.cols, 1});
        }
    }
}

void jm_store_lanes(jm_batch *batch, const jm_place *place, const jm_lanes *value, const jm_loc *loc)
{
    jm_walk walk;
    jm_start_walk(&walk, batch, place, JM_WRITES, loc);
    store_rest(&walk, jm_next_span(&walk), value);
}

typedef struct extent {
    uintptr_t first, end;
} extent;

static extent extent_of(const jm_batch *batch, const uint8_t *data, int64_t pitch, int64_t step, int size)
{
    int64_t down = pitch * (batch->rows - 1), across = step * (batch->cols - 1);
    return (extent){(uintptr_t)data + (uintptr_t)((jm_min(down, 0) + jm_min(across, 0)) * size),
                    (uintptr_t)data + (uintptr_t)((jm_max(down, 0) + jm_max(across, 0) + 1) * size)};
}

/* Whether the map may write the whole batch's span as it goes: no lane may overwrite another's input. */
static bool is_safe_in_place(const jm_walk *walk, const jm_step *map)
{
    const jm_batch *batch = walk->batch;
    jm_strided to = walk->span.memory;
    int size = jm_size_of(walk->place->dtype);
    if (walk->offsets || !to.data || to.step != 1 ||
        (batch->rows > 1 && to.pitch != batch->cols && (to.pitch < batch->cols || batch->cols < 32)))
        return false;
    extent written = extent_of(batch, to.data, to.pitch, 1, size);
    for (int i = 0; i < map->count; i++) {
        const jm_lanes *input = &batch->values[map->args[i]];
        if (input->spread != JM_VARYING || (input->data == to.data && input->pitch == to.pitch &&
                                            input->step == 1 && jm_size_of(input->dtype) == size))
            continue;
        extent read = extent_of(batch, input->data, input->pitch, input->step, jm_size_of(input->dtype));
        if (read.first < written.end && written.first < read.end)
            return false;
    }
    return true;
}

void jm_run_store(jm_batch *batch, const jm_step *step)
{
    jm_lanes *value = &batch->values[step->args[0]];
    jm_walk walk;
    jm_start_walk(&walk, batch, &step->place, JM_WRITES, step->loc);
    bool has_span = jm_next_span(&walk);
    const jm_step *map = step->body.items;
    if (has_span && map && jm_can_map_in_place(batch, map) && is_safe_in_place(&walk, map)) {
        jm_map_into(batch, map, walk.span.memory.data, walk.span.memory.pitch);
        if (array_of(&walk))
            jm_write_span_origins(&walk, &(jm_lanes){0});
        return;
    }
    if (map)
        jm_run_map(batch, map);
    store_rest(&walk, has_span, value);
}
