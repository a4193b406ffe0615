/* The life of the clock over one kernel: its seats, and the turns that recording and replay take. */
#include "timing/clock.h"

#include <stdlib.h>

enum { FIRST_WINDOW = 256, TENSOR_ALIGNMENT = 512 };

static bool is_ahead(void *state, int core_index)
{
    const jm_seat *seat = state;
    return seat->cores[core_index].written - seat->cores[core_index].taken >= seat->window;
}

static bool has_failed(const jm_clock *clock)
{
    for (int i = 0; i < clock->seat_count; i++)
        if (clock->seats[i]->out_of_memory)
            return true;
    return clock->out_of_memory;
}

/* The replay can be stuck on a core that spins until one that is held has written something. */
static bool end_round(void *state)
{
    jm_clock *clock = state;
    if (has_failed(clock))
        return false;
    bool is_stuck = !jm_replay(clock);
    for (int i = 0; i < clock->seat_count * JM_BLOCK_CORES; i++)
        if (is_stuck && is_ahead(clock->seats[i / JM_BLOCK_CORES], i % JM_BLOCK_CORES))
            clock->seats[i / JM_BLOCK_CORES]->window += FIRST_WINDOW;
    return true;
}

/* ---- Beginning and ending ---- */

static void free_seat(jm_seat *seat)
{
    for (int i = 0; i < JM_BLOCK_CORES; i++)
        free(seat->cores[i].records);
    free(seat->lines);
    free(seat->line_slots);
    free(seat->spans);
    free(seat);
}

static void *open_seat(void *state)
{
    jm_clock *clock = state;
    const jm_launch *launch = clock->launch;
    const jumar_profile *profile = clock->profile;
    jm_seat *seat = calloc(1, sizeof *seat);
    if (!seat)
        return NULL;
    seat->clock = clock;
    seat->window = FIRST_WINDOW;
    seat->blocks_left = jm_ceil_div(launch->blocks - clock->seat_count, jm_seats_of(launch));
    if (!launch->program[JM_CUBE] && !launch->program[JM_VECTOR])
        seat->blocks_left = 0; /* no core will come to end them */
    int group = clock->seat_count / jm_blocks_per_group(launch);
    seat->first_start = seat->block_start =
        group * clock->rates->launch_us_per_group * launch->chip->megahertz;
    bool is_whole = jm_start_recording(seat);
    for (int i = 0; i < JM_BLOCK_CORES; i++) {
        seat->cores[i].now = seat->first_start;
        seat->cores[i].exists = jm_has_program(launch, i);
    }
    int64_t shown = jm_min(jm_max(1, profile->options.timeline_groups), jm_seats_of(launch));
    if (clock->seat_count < shown && profile->options.timeline_spans > 0) {
        seat->span_capacity = (int)((profile->options.timeline_spans - profile->spans.count) / shown);
        seat->spans = malloc(((size_t)seat->span_capacity + 1) * sizeof *seat->spans);
        is_whole = is_whole && seat->spans;
    }
    if (!is_whole) {
        free_seat(seat);
        return NULL;
    }
    return clock->seats[clock->seat_count++] = seat;
}

static void free_clock(jm_clock *clock)
{
    for (int i = 0; i < clock->seat_count; i++)
        free_seat(clock->seats[i]);
    for (jm_gathering *meeting = clock->oldest_meeting, *next; meeting; meeting = next) {
        next = meeting->next;
        free(meeting);
    }
    jm_free_memory_system(clock->memory);
    free(clock->addresses);
    free(clock);
}

/* Lays the tensors end to end, but for one that is passed twice. Returns the bytes of all. */
static int64_t place_tensors(const jm_launch *launch, int64_t *addresses)
{
    int64_t end = 0;
    for (int i = 0; i < launch->tensor_count; i++) {
        const jm_tensor *tensor = &launch->tensors[i], *first = launch->tensors;
        while (first->data != tensor->data || first->bytes != tensor->bytes)
            first++;
        addresses[i] = first == tensor ? end : addresses[first - launch->tensors];
        end += first == tensor ? jm_round_up(jm_max(0, tensor->bytes), TENSOR_ALIGNMENT) : 0;
    }
    return end;
}

static void *begin_launch(void *context, const jm_launch *launch)
{
    jm_clock *clock = calloc(1, sizeof *clock);
    if (!clock)
        return NULL;
    clock->profile = context;
    clock->launch = launch;
    clock->rates = jm_rates_of(launch->chip);
    clock->addresses = calloc((size_t)launch->tensor_count + 1, sizeof *clock->addresses);
    int cores = 0;
    for (int i = 0; i < JM_BLOCK_CORES; i++)
        cores += jm_has_program(launch, i) * jm_seats_of(launch);
    if (clock->addresses)
        clock->memory = jm_new_memory_system(launch->chip, cores, place_tensors(launch, clock->addresses),
                                             clock->profile->options.warm_l2);
    if (clock->memory)
        return clock;
    free_clock(clock);
    return NULL;
}

static bool end_launch(void *state, void *const *groups, int group_count, jm_findings *findings)
{
    (void)groups, (void)group_count;
    jm_clock *clock = state;
    bool is_whole = !has_failed(clock);
    if (findings && is_whole) {
        jm_replay(clock);
        is_whole = jm_summarize(clock);
    }
    free_clock(clock);
    return is_whole;
}

jm_observer jm_clock_for(jumar_profile *profile)
{
    jm_observer observer = jm_recorder;
    observer.context = profile;
    observer.begin_launch = begin_launch;
    observer.open_group = open_seat;
    observer.end_launch = end_launch;
    observer.end_round = end_round;
    observer.is_ahead = is_ahead;
    return observer;
}
