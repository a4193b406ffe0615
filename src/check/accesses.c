/* Turns the operands of instructions, and what tasks touch, into uses. */
#include "check/checker.h"

static inline void start_use(jm_use *use, const jm_event *event, int lane)
{
    use->time = 2 * event->number + (event->pipe == JM_PIPE_S);
    use->loc = use->statement = event->loc;
    use->by = (uint16_t)(event->instruction ? (int)event->instruction->op : JM_BY_TASK);
    use->core = (uint8_t)event->core_index;
    use->pipe = (uint8_t)event->pipe;
    use->lane = (uint8_t)lane;
}

/* What lies outside a tensor is never touched, and what a stray read gets is undefined whenever it gets it,
 * so neither can race. */
static bool clip(jm_footprint *bytes, const jm_place *place)
{
    if (place->memory == JM_GM)
        return jm_clip_footprint(bytes, 0, place->capacity);
    return place->effect != JM_READS ||
           jm_clip_footprint(bytes, place->base, place->base + place->view->buffer->bytes);
}

/* Points a use at one layer of a place. False when nothing of it can race. */
static inline bool aim(const jm_watch *watch, jm_use *use, const jm_place *place, int64_t layer, bool strays)
{
    int64_t address = jm_address_of(watch, place->view->buffer, place->memory);
    use->bytes.begin = place->footprint.begin + layer * place->layer_pitch;
    use->bytes.run = place->footprint.run;
    use->bytes.pitch = place->footprint.pitch;
    use->bytes.count = place->footprint.count;
    if ((strays || !place->is_inside) && !clip(&use->bytes, place))
        return false;
    use->bytes.begin += address;
    use->end = jm_footprint_end(&use->bytes);
    use->base = place->base + address;
    use->buffer = place->view->buffer;
    use->effect = (uint8_t)place->effect;
    return true;
}

/* ---- Instructions ---- */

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

static void use_tensor(jm_watch *watch, const jm_event *event, const jm_place *places, int index,
                       const jm_knowledge *knowledge)
{
    for (int64_t layer = 0; layer < places[index].layers; layer++) {
        jm_global_use global = {.digest = 0};
        start_use(&global.use, event, jm_lane_of(event->core_index, event->pipe));
        if (!aim(watch, &global.use, &places[index], layer, false))
            continue;
        if (index == 0 && !places[0].view->buffer->is_hollow)
            digest_transfer(&global, &places[0], &places[1]);
        jm_use_global_memory(watch, &global, knowledge);
    }
}

/* Whatever races with such a source races with the destination too. */
static inline bool is_overwritten(const jm_place *source, const jm_place *destination)
{
    return destination->effect & JM_WRITES && source->memory == destination->memory &&
           source->footprint.begin == destination->footprint.begin && source->end == destination->end &&
           destination->end == destination->footprint.begin + destination->footprint.run;
}

void jm_check_instruction(void *group, const jm_event *event, const jm_stamp *issued, const jm_place *places)
{
    jm_watch *watch = group;
    int lane = jm_lane_of(event->core_index, event->pipe);
    jm_knowledge knowledge = jm_knowledge_of(watch, event->core_index, lane, issued);
    int in_place = JM_NO_EFFECT;
    bool is_plain = !event->instruction->origin; /* nothing that it reads or overwrites is undefined */
    for (int i = event->instruction->operand_count - 1; i >= 0; i--) {
        const jm_place *place = &places[i];
        if (!place->effect)
            continue;
        if (place->memory == JM_GM) {
            is_plain &= !watch->check->tensors[place->view->buffer->tensor].defined;
            if (jm_may_race(watch, place->view->buffer))
                use_tensor(watch, event, places, i, &knowledge);
            continue;
        }
        bool strays = jm_strays(place);
        if (strays)
            jm_warn_of_overrun(watch, event->core, place, event->loc);
        is_plain = is_plain && !strays && jm_span_is_defined(watch, place);
        if (i > 0 && !strays && is_overwritten(place, &places[0])) {
            in_place = JM_READS;
            continue;
        }
        for (int64_t layer = 0; layer < place->layers; layer++) {
            jm_use *use = jm_draft_use(watch, lane);
            if (!use)
                return;
            start_use(use, event, lane);
            if (!aim(watch, use, place, layer, strays))
                continue;
            use->effect |= i == 0 ? in_place : 0;
            jm_use_chip_memory(watch, use, &knowledge);
        }
    }
    if (!is_plain)
        jm_follow_values(watch, event, places);
}

/* ---- Tasks. The lane's clock stands still, so their accesses are gathered and checked together. ---- */

static void check_gathered(jm_watch *watch, const jm_use *use, jm_footprint bytes, const jm_stamp *issued)
{
    jm_knowledge knowledge = jm_knowledge_of(watch, use->core, use->lane, issued);
    jm_global_use global = {.use = *use};
    global.use.bytes = bytes;
    if (use->buffer->space == JM_GM && use->effect == JM_WRITES) {
        const uint8_t *data = watch->launch->tensors[use->buffer->tensor].data;
        global.digest_kind = JM_OF_STORED;
        global.digest =
            jm_digest_footprint(&bytes, data + (bytes.begin - jm_address_of(watch, use->buffer, JM_GM)));
    }
    jm_check_use(watch, &global, &knowledge);
}

void jm_check_use(jm_watch *watch, jm_global_use *global, const jm_knowledge *knowledge)
{
    global->use.end = jm_footprint_end(&global->use.bytes);
    if (global->use.buffer->space == JM_GM) {
        jm_use_global_memory(watch, global, knowledge);
        return;
    }
    jm_use *draft = jm_draft_use(watch, global->use.lane);
    if (draft) {
        *draft = global->use;
        jm_use_chip_memory(watch, draft, knowledge);
    }
}

/* Any two scattered accesses look like a stride, and would seem to reach over all that lies between them. */
static void check_run(jm_watch *watch, const jm_use *run, const jm_stamp *issued)
{
    const jm_footprint *bytes = &run->bytes;
    if (bytes->count != 2) {
        check_gathered(watch, run, *bytes, issued);
        return;
    }
    check_gathered(watch, run, (jm_footprint){bytes->begin, bytes->run, 0, 1}, issued);
    check_gathered(watch, run, (jm_footprint){bytes->begin + bytes->pitch, bytes->run, 0, 1}, issued);
}

/* A task on S may have to wait for one on V, or for another core. */
static jm_open_runs *runs_of(jm_watch *watch, const jm_event *event)
{
    return event->pipe == JM_PIPE_S ? &watch->cores[event->core_index].task_runs : &watch->task_runs;
}

void jm_check_task(void *group, const jm_event *event, const jm_stamp *issued)
{
    jm_open_runs *open = runs_of(group, event);
    for (int i = 0; i < open->count; i++)
        check_run(group, &open->runs[i], issued);
    open->count = 0;
}

/* One line may read a buffer in a few places, as a stencil does, so it may keep a few runs open. */
static void gather(jm_watch *watch, const jm_event *event, const jm_stamp *issued, const jm_use *use)
{
    enum { RUNS_PER_SITE = 3 };
    jm_open_runs *open = runs_of(watch, event);
    jm_use *last = NULL;
    int of_site = 0;
    for (jm_use *run = open->runs; run < open->runs + open->count; run++) {
        if (run->loc != use->loc || run->base != use->base || run->effect != use->effect)
            continue;
        if (jm_absorb_footprint(&run->bytes, &use->bytes))
            return;
        last = run;
        of_site++;
    }
    if (of_site >= RUNS_PER_SITE) {
        check_run(watch, last, issued);
        *last = *use;
        return;
    }
    if (open->count == JM_OPEN_RUNS)
        jm_check_task(watch, event, issued);
    open->runs[open->count++] = *use;
}

void jm_check_touch(void *group, const jm_event *event, const jm_stamp *issued, const jm_place *place,
                    const jm_loc *loc)
{
    jm_watch *watch = group;
    bool strays = jm_strays(place);
    jm_use use;
    start_use(&use, event, jm_lane_of(event->core_index, event->pipe));
    use.loc = loc;
    if (strays)
        jm_warn_of_overrun(watch, event->core, place, loc);
    for (int64_t layer = 0; layer < place->layers && jm_may_race(watch, place->view->buffer); layer++)
        if (aim(watch, &use, place, layer, strays))
            gather(watch, event, issued, &use);
    if (place->effect == JM_WRITES)
        jm_record_write(watch, event->core, place, loc, NULL);
}
