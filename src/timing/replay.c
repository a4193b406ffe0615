/* Plays the cores' records in modelled time. A seat needs the others only for GM and for meetings, so it runs
 * ahead until each of its pipes is waiting; the copies of the whole chip then start and end in order of time.
 */
#include "timing/clock.h"

#include <math.h>
#include <stdlib.h>

typedef struct place {
    jm_seat *seat;
    jm_core_clock *core;
} place;

/* ---- Accounts ---- */

static void add_span(place at, const jm_record *record, bool is_stall, double start, double end)
{
    jm_seat *seat = at.seat;
    if (seat->span_count == seat->span_capacity) {
        seat->has_lost_spans = true;
        return;
    }
    seat->spans[seat->span_count++] = (jumar_span){.block = -1,
                                                   .core = (int32_t)(at.core - seat->cores),
                                                   .pipe = record->pipe,
                                                   .line = record->line,
                                                   .is_stall = is_stall,
                                                   .start_us = start,
                                                   .duration_us = end - start};
}

static inline void account(place at, const jm_record *record, bool is_stall, double start, double end)
{
    if (end <= start)
        return;
    jm_line *line = &at.seat->lines[record->line];
    *(is_stall ? &line->stall : &line->busy) += end - start;
    if (!is_stall)
        at.core->pipes[record->pipe].busy += end - start;
    if (at.seat->spans)
        add_span(at, record, is_stall, start, end);
}

/* ---- Waiting ---- */

/* Whether it has started. If so `time` rises to its end, unless that is too long ago to matter. */
static inline bool has_started(const jm_core_clock *core, jm_ticket ticket, double *time)
{
    const jm_pipe_clock *pipe = &core->pipes[ticket & 7];
    int64_t position = ticket >> 3;
    if (position > pipe->started)
        return false;
    if (position > pipe->started - JM_RECENT && ticket)
        *time = jm_later(*time, pipe->finished[position % JM_RECENT]);
    return true;
}

static inline bool is_blocked(const jm_pipe_clock *pipe)
{
    return pipe->blocker && pipe->blocker->started < pipe->blocked_until;
}

static inline bool is_released(place at, const jm_record *wait, double *time)
{
    const jm_seat *seat = at.seat;
    const jm_clock *clock = seat->clock;
    int64_t meeting = wait->awaited.meeting;
    if (meeting > clock->meetings_over)
        return false;
    if (meeting && meeting > clock->meetings_over - JM_RECENT)
        *time = jm_later(*time, clock->meeting_times[meeting % JM_RECENT]);
    for (int i = 0; i < JM_BLOCK_CORES; i++) {
        jm_ticket ticket = wait->awaited.tickets[i];
        if (!ticket || has_started(&seat->cores[i], ticket, time))
            continue;
        at.core->pipes[wait->pipe].blocker = wait->is_implied ? NULL : &seat->cores[i].pipes[ticket & 7];
        at.core->pipes[wait->pipe].blocked_until = ticket >> 3;
        return false;
    }
    return true;
}

/* Whether a meeting has ended. They do so in the order in which the NPU held them. */
static bool end_meetings(jm_clock *clock)
{
    int64_t before = clock->meetings_over;
    for (jm_gathering *meeting; (meeting = clock->oldest_meeting);) {
        for (int *i = &meeting->checked; *i < clock->seat_count * JM_BLOCK_CORES; ++*i)
            if (!has_started(&clock->seats[*i / JM_BLOCK_CORES]->cores[*i % JM_BLOCK_CORES],
                             meeting->tickets[*i], &meeting->time))
                return clock->meetings_over > before;
        clock->meeting_times[++clock->meetings_over % JM_RECENT] = meeting->time + clock->rates->meeting;
        clock->oldest_meeting = meeting->next;
        free(meeting);
    }
    return clock->meetings_over > before;
}

/* ---- Pipes ---- */

static inline double start_of(const jm_pipe_clock *pipe, const jm_record *record, double issued)
{
    double start = jm_later(issued, pipe->free_at);
    return record->is_serial ? jm_later(start, pipe->done_at) : start;
}

/* Starts the pipe's next record. False when that must wait for a signal, for memory, or to be known. */
static inline bool start_next(place at, const jm_record *record, double issued)
{
    jm_pipe_clock *pipe = &at.core->pipes[record->pipe];
    double start = start_of(pipe, record, issued), idle = jm_later(start, pipe->done_at), end = idle;
    if (record->is_open)
        return false;
    switch (record->kind) {
    case JM_TRAFFIC:
        at.core->pipes_at_memory |= JM_BIT(record->pipe);
        pipe->copy.start = start;
        return false;
    case JM_SIGNAL:
        end += record->latency;
        break;
    case JM_WAIT:
        if (!is_released(at, record, &start))
            return false;
        account(at, record, true, idle, start);
        pipe->free_at = start;
        break;
    case JM_FENCE:
        pipe->free_at = idle + record->busy;
        at.seat->lines[record->line].stall += pipe->free_at - start;
        break;
    default:
        pipe->free_at = start + record->busy;
        pipe->done_at = end = jm_later(pipe->done_at, pipe->free_at + record->latency);
        account(at, record, false, idle, end);
    }
    pipe->queue[pipe->started++ % JM_QUEUE_SLOTS].time = start;
    pipe->finished[pipe->started % JM_RECENT] = end;
    return true;
}

static inline jm_record *head_of(const jm_core_clock *core, const jm_pipe_clock *pipe, double *issued)
{
    *issued = pipe->queue[pipe->started % JM_QUEUE_SLOTS].time;
    return jm_record_at(core, pipe->queue[pipe->started % JM_QUEUE_SLOTS].record);
}

/* Holds the pipe until the work that its next record follows is over. False while that has not started. */
static bool catch_up(place at, jm_record *record, double issued)
{
    jm_pipe_clock *pipe = &at.core->pipes[record->pipe];
    const int64_t *positions = at.core->followed[record->pipe][pipe->started % JM_QUEUE_SLOTS];
    double time = 0, ready = start_of(pipe, record, issued);
    for (unsigned pipes = record->follows; pipes; pipes &= pipes - 1) {
        jm_pipe source = (jm_pipe)__builtin_ctz(pipes);
        if (!has_started(at.core, jm_ticket_of(positions[source], source), &time))
            return false;
    }
    pipe->free_at = jm_later(ready, time + at.seat->clock->rates->flag);
    account(at, record, true, jm_later(ready, pipe->done_at), pipe->free_at);
    record->follows = 0;
    return true;
}

static inline bool run_pipe(place at, int index)
{
    jm_pipe_clock *pipe = &at.core->pipes[index];
    int64_t before = pipe->started;
    while (pipe->started < pipe->issued) {
        double issued;
        jm_record *record = head_of(at.core, pipe, &issued);
        __builtin_prefetch(jm_record_at(at.core, pipe->queue[(pipe->started + 3) % JM_QUEUE_SLOTS].record));
        if ((record->follows && !catch_up(at, record, issued)) || !start_next(at, record, issued))
            return pipe->started > before;
    }
    at.core->waiting_pipes &= ~JM_BIT(index);
    return pipe->started > before;
}

/* ---- The scalar unit ---- */

static double all_done_at(const jm_core_clock *core)
{
    double time = core->now;
    for (const jm_pipe_clock *pipe = core->pipes; pipe < core->pipes + JM_PIPE_COUNT; pipe++)
        time = jm_later(time, jm_later(pipe->done_at, pipe->free_at));
    return time;
}

static void end_block(jm_seat *seat, int64_t block)
{
    const jm_clock *clock = seat->clock;
    double end = 0;
    for (jm_core_clock *core = seat->cores; core < seat->cores + JM_BLOCK_CORES; core++) {
        if (core->exists && !core->has_ended)
            return;
        end = jm_later(end, core->now);
    }
    bool is_mixed = seat->cores[JM_CUBE_CORE].exists && seat->cores[JM_FIRST_VECTOR_CORE].exists;
    if (--seat->blocks_left)
        end += (is_mixed ? clock->rates->mixed_gap_us : clock->rates->block_gap_us) *
               clock->launch->chip->megahertz;
    for (jm_core_clock *core = seat->cores; core < seat->cores + JM_BLOCK_CORES; core++) {
        core->cycles += core->exists ? (seat->blocks_left ? end : core->now) - seat->block_start : 0;
        core->has_ended = false;
        core->now = end;
    }
    seat->block_start = end;
    while (seat->first_span_of_block < seat->span_count)
        seat->spans[seat->first_span_of_block++].block = block;
}

/* What the scalar unit does itself. It has no queue, so the record's time has been added to its own. */
static bool run_on_scalar_unit(place at, const jm_record *record)
{
    jm_core_clock *core = at.core;
    jm_pipe_clock *unit = &core->pipes[JM_PIPE_S];
    double start = core->now + record->issue, end = start + record->busy;
    bool drains = record->kind == JM_DRAIN || record->kind == JM_END;
    if (record->is_open || (drains && core->waiting_pipes) ||
        (record->kind == JM_WAIT && !is_released(at, record, &end)))
        return false;
    if (drains)
        end = jm_later(start, all_done_at(core)) + record->busy;
    if (record->kind == JM_WORK) {
        account(at, record, false, core->now, end);
    } else {
        unit->busy += record->issue;
        if (record->kind != JM_END)
            account(at, record, true, start, end);
    }
    core->now = end;
    unit->finished[++unit->started % JM_RECENT] = end + record->latency;
    if (record->kind == JM_END) {
        core->has_ended = true;
        end_block(at.seat, record->block);
    }
    return true;
}

static inline bool issue(place at, const jm_record *record)
{
    jm_core_clock *core = at.core;
    jm_pipe_clock *pipe = &core->pipes[record->pipe];
    if (pipe->issued - pipe->started == JM_QUEUE_SLOTS) {
        core->pipes[JM_PIPE_S].blocker = pipe;
        core->pipes[JM_PIPE_S].blocked_until = pipe->started + 1;
        return false;
    }
    int slot = (int)(pipe->issued++ % JM_QUEUE_SLOTS);
    core->now = jm_later(core->now, pipe->queue[slot].time) + record->issue;
    core->pipes[JM_PIPE_S].busy += record->issue;
    if (!(core->waiting_pipes & JM_BIT(record->pipe)) && !record->follows &&
        start_next(at, record, core->now))
        return true;
    for (unsigned pipes = record->follows; pipes; pipes &= pipes - 1)
        core->followed[record->pipe][slot][__builtin_ctz(pipes)] = core->pipes[__builtin_ctz(pipes)].issued;
    pipe->queue[slot].record = core->taken;
    pipe->queue[slot].time = core->now;
    core->waiting_pipes |= JM_BIT(record->pipe);
    return true;
}

static bool run_core(place at)
{
    jm_core_clock *core = at.core;
    bool has_moved = false;
    for (unsigned pipes = core->waiting_pipes & ~core->pipes_at_memory; pipes; pipes &= pipes - 1)
        has_moved |= !is_blocked(&core->pipes[__builtin_ctz(pipes)]) && run_pipe(at, __builtin_ctz(pipes));
    if (is_blocked(&core->pipes[JM_PIPE_S]))
        return has_moved;
    for (; core->taken < core->written && !core->has_ended; core->taken++, has_moved = true) {
        const jm_record *record = jm_record_at(core, core->taken);
        __builtin_prefetch(jm_record_at(core, core->taken + JM_PREFETCHED));
        if (!(record->pipe == JM_PIPE_S ? run_on_scalar_unit(at, record) : issue(at, record)))
            break;
    }
    return has_moved;
}

/* ---- The chip ---- */

/* The seat's earliest need of the outside: a copy, or (with no pipe) more records. */
typedef struct need {
    double time;
    jm_core_clock *core;
    jm_pipe_clock *pipe;
} need;

static need first_need(jm_seat *seat)
{
    need first = {INFINITY, NULL, NULL};
    for (jm_core_clock *core = seat->cores; core < seat->cores + JM_BLOCK_CORES; core++) {
        bool is_starved =
            core->exists && seat->blocks_left && !core->has_ended && core->taken == core->written;
        if (is_starved && core->now <= first.time)
            first = (need){core->now, core, NULL};
        for (unsigned pipes = core->pipes_at_memory & ~core->pipes_in_memory; pipes; pipes &= pipes - 1) {
            jm_pipe_clock *pipe = &core->pipes[__builtin_ctz(pipes)];
            if (pipe->copy.start < first.time)
                first = (need){pipe->copy.start, core, pipe};
        }
    }
    return first;
}

/* Whether the seat will move again without help: a copy ends, or the NPU runs what it had only queued. */
static bool has_prospects(const jm_seat *seat)
{
    for (const jm_core_clock *core = seat->cores; core < seat->cores + JM_BLOCK_CORES; core++)
        if (core->pipes_in_memory)
            return true;
    double issued;
    for (const jm_core_clock *core = seat->cores; core < seat->cores + JM_BLOCK_CORES; core++)
        for (unsigned pipes = core->waiting_pipes; pipes; pipes &= pipes - 1)
            if (head_of(core, &core->pipes[__builtin_ctz(pipes)], &issued)->is_open)
                return true;
    return false;
}

/* An implied wait goes by whole buffers or pipes, so it may be for work that needs what comes after it. */
static bool drop_implied_wait(jm_core_clock *core)
{
    double issued;
    for (unsigned pipes = core->waiting_pipes; pipes; pipes &= pipes - 1) {
        jm_record *head = head_of(core, &core->pipes[__builtin_ctz(pipes)], &issued);
        if (head->follows) {
            head->follows = 0;
            return true;
        }
    }
    jm_record *record = jm_record_at(core, core->taken);
    if (core->taken == core->written || core->has_ended || !record->is_implied)
        return false;
    *record = (jm_record){.kind = JM_WORK, .pipe = JM_PIPE_S, .line = record->line};
    return true;
}

static bool unstick(jm_seat *seat)
{
    for (int i = 0; i < JM_BLOCK_CORES; i++)
        if (drop_implied_wait(&seat->cores[i]))
            return true;
    return false;
}

static void run_cores(jm_seat *seat)
{
    for (int i = 0, still = 0; still < JM_BLOCK_CORES; i = (i + 1) % JM_BLOCK_CORES) {
        while (seat->cores[i].exists && run_core((place){seat, &seat->cores[i]})) {
            seat->clock->steps++;
            still = 0;
        }
        still++;
    }
}

static need run_seat(jm_seat *seat)
{
    need first;
    do {
        run_cores(seat);
        first = first_need(seat);
    } while (!first.core && !has_prospects(seat) && unstick(seat));
    return first;
}

static void start_copy(jm_clock *clock, int seat_index, need next)
{
    jm_seat *seat = clock->seats[seat_index];
    double issued;
    jm_record *record = head_of(next.core, next.pipe, &issued);
    int core_index = (int)(next.core - seat->cores);
    next.pipe->copy = (jm_copy){seat_index, core_index, record->pipe, .start = next.time};
    next.core->pipes_in_memory |= JM_BIT(record->pipe);
    jm_link *link = core_index == JM_CUBE_CORE ? NULL : &seat->links[record->passage != JM_LOAD_THROUGH_L2];
    jm_start_copy(clock->memory, link, &next.pipe->copy, record);
    clock->steps++;
}

static void end_copy(jm_clock *clock, const jm_copy *copy)
{
    jm_core_clock *core = &clock->seats[copy->seat]->cores[copy->core];
    double issued;
    jm_record *record = head_of(core, &core->pipes[copy->pipe], &issued);
    record->kind = JM_WORK;
    record->busy = (float)(copy->end - copy->start);
    core->pipes_at_memory &= ~JM_BIT(copy->pipe);
    core->pipes_in_memory &= ~JM_BIT(copy->pipe);
}

static void release_records(jm_core_clock *core)
{
    core->released = core->taken;
    for (unsigned pipes = core->waiting_pipes; pipes; pipes &= pipes - 1) {
        const jm_pipe_clock *pipe = &core->pipes[__builtin_ctz(pipes)];
        core->released = jm_min(core->released, pipe->queue[pipe->started % JM_QUEUE_SLOTS].record);
    }
}

bool jm_replay(jm_clock *clock)
{
    need needs[JM_MAX_THREADS] = {0};
    int64_t before = clock->steps;
    for (bool runs_all = true;; runs_all = clock->oldest_meeting && end_meetings(clock)) {
        if (runs_all) {
            for (int i = 0; i < clock->seat_count; i++)
                needs[i] = run_seat(clock->seats[i]);
            continue;
        }
        int first = 0;
        for (int i = 1; i < clock->seat_count; i++)
            first = needs[i].time < needs[first].time ? i : first;
        const jm_copy *ended = jm_end_copy_by(clock->memory, needs[first].time);
        if (ended) {
            end_copy(clock, ended);
            needs[ended->seat] = run_seat(clock->seats[ended->seat]);
        } else if (needs[first].pipe) {
            start_copy(clock, first, needs[first]);
            needs[first] = first_need(clock->seats[first]);
        } else {
            break;
        }
    }
    for (int i = 0; i < clock->seat_count * JM_BLOCK_CORES; i++)
        release_records(&clock->seats[i / JM_BLOCK_CORES]->cores[i % JM_BLOCK_CORES]);
    return clock->steps > before;
}
