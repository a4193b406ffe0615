/* Keeps the lanes' clocks: what each sync makes known, and to whom. */
#include "check/checker.h"

static void join(jm_stamp *clock, const jm_stamp *other)
{
    for (int i = 0; i < JM_CLOCK_WORDS; i++)
        clock->words[i] = jm_max(clock->words[i], other->words[i]);
}

static void learn(jm_stamp *clock, int lane, int64_t time)
{
    clock->words[lane] = jm_max(clock->words[lane], time);
}

static void forget_trail(jm_trail *trail)
{
    enum { FIRST_LIMIT = 32 };
    trail->count = 0;
    trail->latest = 0;
    trail->limit = (int)jm_min(FIRST_LIMIT, trail->capacity);
}

void jm_reset_order(jm_watch *watch)
{
    for (jm_lane *lane = watch->lanes; lane < watch->lanes + JM_LANES; lane++) {
        lane->clock = (jm_stamp){{0}};
        lane->released = lane->wait_count = 0;
        forget_trail(&lane->trail);
    }
}

/* With the vendor's syncs off, a Vector core's scalar stores need a flag like any other pipe's work. */
static bool issue_orders_scalars(const jm_watch *watch, int core)
{
    return core == JM_CUBE_CORE || watch->cores[core].has_vendor_sync;
}

void jm_order_issue(jm_watch *watch, const jm_event *event, jm_stamp *keep)
{
    int core = event->core_index, scalar = jm_first_lane(core);
    int64_t time = 2 * event->number;
    jm_lane *lane = &watch->lanes[jm_lane_of(core, event->pipe)];
    watch->cores[core].now = time;
    if (issue_orders_scalars(watch, core))
        watch->lanes[scalar].clock.words[scalar] = time;
    if (event->instruction && jm_ops[event->instruction->op].form == JM_FORM_SYNC)
        lane->released = time;
    if (keep) {
        *keep = watch->lanes[scalar].clock;
        keep->words[JM_RELEASED] = lane->released;
    }
}

void jm_order_signal(void *group, const jm_event *event, const jm_stamp *issued, jm_stamp *out)
{
    const jm_watch *watch = group;
    int lane = jm_lane_of(event->core_index, event->pipe), scalar = jm_first_lane(event->core_index);
    const jm_stamp *own = &watch->lanes[lane].clock,
                   *at_issue = issued ? issued : &watch->lanes[scalar].clock;
    for (int i = 0; i < JM_CLOCK_WORDS; i++)
        out->words[i] = jm_max(own->words[i], at_issue->words[i]);
    learn(out, lane, 2 * event->number);
    if (event->instruction->op != JM_OP_SET_FLAG)
        learn(out, scalar, 2 * event->number);
}

void jm_order_wait(void *group, const jm_event *event, const jm_stamp *issued, const jm_stamp *signal)
{
    (void)issued;
    jm_watch *watch = group;
    jm_lane *lane = &watch->lanes[jm_lane_of(event->core_index, event->pipe)];
    if (watch->cores[event->core_index].has_vendor_sync) {
        struct jm_past_wait *past = &lane->waits[(uint64_t)lane->wait_count++ % JM_REMEMBERED_WAITS];
        past->time = 2 * event->number;
        past->before = lane->clock;
    }
    join(&lane->clock, signal);
}

void jm_order_barrier(jm_watch *watch, const jm_event *event, jm_pipe pipe)
{
    int core = event->core_index, own = jm_lane_of(core, event->pipe);
    jm_stamp *clock = &watch->lanes[own].clock;
    learn(clock, own, 2 * event->number);
    for (int i = jm_first_lane(core); pipe == JM_PIPE_ALL && i < jm_end_lane(core); i++) {
        jm_lane *lane = &watch->lanes[i];
        if (watch->launch->chip->architecture->links_cube_to_vector) /* else only S hears from other cores */
            join(clock, &lane->clock);
        learn(clock, i, 2 * event->number);
        lane->released = 2 * event->number;
        if (!watch->shares_memories)
            forget_trail(&lane->trail);
    }
}

/* The clock that the lane had at that time, or NULL if it was too many waits ago. */
static const jm_stamp *clock_at(const jm_lane *lane, int64_t time)
{
    const jm_stamp *clock = &lane->clock;
    for (int64_t wait = lane->wait_count - 1; wait >= 0; wait--) {
        if (wait < lane->wait_count - JM_REMEMBERED_WAITS)
            return NULL;
        const struct jm_past_wait *past = &lane->waits[wait % JM_REMEMBERED_WAITS];
        if (past->time < time)
            break;
        clock = &past->before;
    }
    return clock;
}

/* The vendor's flag is taken to be set straight after the conflicting instruction: the least it can mean. */
void jm_grant_to_scalar(jm_watch *watch, const jm_use *other)
{
    jm_lane *source = &watch->lanes[other->lane];
    jm_stamp *clock = &watch->lanes[jm_first_lane(other->core)].clock;
    const jm_stamp *then = clock_at(source, other->time);

    if (then)
        join(clock, then);
    learn(clock, other->lane, other->time);
    source->released = jm_max(source->released, other->time);
}

bool jm_is_ordered_anyway(jm_watch *watch, const jm_use *other, const jm_use *use)
{
    if (other->core != use->core)
        return false;
    /* The accesses of one instruction do not race with each other. */
    if (other->lane == use->lane)
        return watch->lanes[use->lane].is_in_order || other->time == use->time;
    /* A scalar load has its value before anything later is issued. */
    if (other->pipe == JM_PIPE_S && other->effect == JM_READS && other->time < use->time)
        return true;
    if (!watch->cores[use->core].has_vendor_sync || (use->pipe != JM_PIPE_S && other->pipe != JM_PIPE_S))
        return false;
    if (use->pipe == JM_PIPE_S)
        jm_grant_to_scalar(watch, other);
    return true;
}

void jm_assume_fixed(jm_watch *watch, const jm_use *other, const jm_use *use)
{
    if (other->core != use->core || other->time > use->time)
        return;
    jm_stamp *clock = &watch->lanes[use->lane].clock;
    join(clock, &watch->lanes[other->lane].clock);
    learn(clock, other->lane, use->time - 1);
    watch->lanes[other->lane].released = jm_max(watch->lanes[other->lane].released, use->time - 1);
}
