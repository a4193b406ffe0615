/* Adds a kernel that has been replayed to its profile. */
#include "timing/clock.h"

#include <math.h>

static_assert((int)JUMAR_FIX == (int)JM_PIPE_FIX && (int)JUMAR_VECTOR == (int)JM_VECTOR,
              "the public numbers of pipes and cores are ours");

void jm_clear_profile(jumar_profile *profile)
{
    jm_arena_free(&profile->arena);
    *profile = (jumar_profile){.options = profile->options};
}

static jumar_location locate(const jm_loc *loc, const char *note)
{
    return (jumar_location){loc->file ? loc->file : "", loc->line, loc->column, note};
}

static int count_cores(const jm_clock *clock, jm_core_kind kind)
{
    int count = 0;
    for (int i = 0; i < JM_BLOCK_CORES; i++)
        count += jm_kind_of_core(i) == kind && jm_has_program(clock->launch, i);
    return count * clock->seat_count;
}

/* ---- Lines and spans ---- */

/* Sites on one line are told apart by their pipes only. Work names the line before a sync does. */
static int add_line(const jm_clock *clock, const jm_line *line)
{
    jumar_profile *profile = clock->profile;
    jumar_location location = locate(line->loc, line->name);
    int at = profile->lines.count - 1;
    for (; at >= 0; at--) {
        const jumar_line_profile *known = &profile->lines.items[at];
        if (known->location.line == location.line && known->core == line->kind && known->pipe == line->pipe &&
            strcmp(known->location.file, location.file) == 0)
            break;
    }
    if (at < 0) {
        at = profile->lines.count;
        JM_PUSH(&profile->arena, profile->lines,
                (jumar_line_profile){location, line->kind, line->pipe, 0, 0, 0});
    }
    jumar_line_profile *sum = &profile->lines.items[at];
    double cycles_per_us = (double)clock->launch->chip->megahertz * count_cores(clock, line->kind);
    if (line->busy > 0 && sum->busy_us == 0) {
        sum->location = location;
        sum->count = 0;
    }
    if (line->busy > 0 || sum->busy_us == 0)
        sum->count += line->count;
    sum->busy_us += line->busy / cycles_per_us;
    sum->stall_us += line->stall / cycles_per_us;
    return at;
}

static void add_lines(const jm_clock *clock, jm_seat *seat, double start_us)
{
    jumar_profile *profile = clock->profile;
    for (int i = 1; i < seat->line_count; i++)
        seat->lines[i].position = add_line(clock, &seat->lines[i]);
    for (int i = 0; i < seat->span_count; i++) {
        jumar_span span = seat->spans[i];
        span.line = seat->lines[span.line].position;
        span.start_us = start_us + span.start_us / clock->launch->chip->megahertz;
        span.duration_us /= clock->launch->chip->megahertz;
        JM_PUSH(&profile->arena, profile->spans, span);
    }
    profile->timing.timeline_is_cut |= seat->has_lost_spans;
}

/* ---- The user's syncs ---- */

static jm_user_sync *sync_with(const jumar_profile *profile, const jm_user_sync *like, const jm_loc *loc)
{
    JM_EACH (sync, profile->syncs)
        JM_EACH (site, sync->sites)
            if (sync->from == like->from && sync->to == like->to && jm_same_loc(*site, *loc))
                return sync;
    return NULL;
}

/* A wait belongs with the sets that it has seen, and so with their other waits. */
static void add_sync(jumar_profile *profile, const jm_line *line)
{
    bool is_flag = line->partners[0] != NULL;
    jm_user_sync like = {.from = (jm_pipe)line->source, .to = (jm_pipe)(is_flag ? line->pipe : line->source)};
    jm_user_sync *sync = sync_with(profile, &like, line->loc);
    if (!sync) {
        JM_PUSH(&profile->arena, like.sites, *line->loc);
        JM_PUSH(&profile->arena, profile->syncs, like);
        sync = &profile->syncs.items[profile->syncs.count - 1];
    }
    for (int i = 0; i < JM_PARTNERS && line->partners[i]; i++) {
        jm_user_sync *other = sync_with(profile, &like, line->partners[i]);
        if (!other) {
            JM_PUSH(&profile->arena, sync->sites, *line->partners[i]);
        } else if (other != sync) {
            JM_EACH (site, other->sites)
                JM_PUSH(&profile->arena, sync->sites, *site);
            other->sites.count = 0;
        }
    }
}

/* ---- Buffers ---- */

static void add_buffers(jumar_profile *profile, const jm_launch *launch)
{
    for (const jm_placement *buffer = launch->buffers; buffer < launch->buffers + launch->buffer_count;
         buffer++) {
        if (!jm_is_on_chip(buffer->space) || buffer->is_alias)
            continue;
        int versions = (int)jm_max(1, buffer->versions);
        JM_PUSH(&profile->arena, profile->buffers,
                (jumar_buffer_map){.name = buffer->name,
                                   .memory = jm_space_name(buffer->space),
                                   .kernel = profile->kernel_count,
                                   .versions = versions,
                                   .address = buffer->address,
                                   .bytes = (versions - 1) * buffer->version_bytes + buffer->bytes,
                                   .capacity = launch->chip->architecture->capacity[buffer->space],
                                   .location = locate(&buffer->loc, "")});
    }
}

/* ---- Totals ---- */

static void add_work(jumar_profile *profile, const jm_seat *seat)
{
    jumar_timing *timing = &profile->timing;
    timing->cube_flops += seat->tally.cube_flops;
    timing->vector_flops += seat->tally.vector_flops;
    timing->read_bytes += seat->tally.read_bytes;
    timing->written_bytes += seat->tally.written_bytes;
    profile->cube_cycles_at_roof += seat->tally.cube_cycles;
    for (int i = 0; i < JM_BLOCK_CORES; i++) {
        jm_core_kind kind = jm_kind_of_core(i);
        timing->cores[kind].cycles += (int64_t)ceil(seat->cores[i].cycles);
        for (int pipe = 0; pipe < JM_PIPE_COUNT; pipe++)
            profile->busy[kind][pipe] += seat->cores[i].pipes[pipe].busy;
    }
}

static void publish(jumar_profile *profile, const jm_chip *chip)
{
    jumar_timing *timing = &profile->timing;
    for (int kind = 0; kind < JM_CORE_KINDS; kind++)
        for (int pipe = 0; timing->cores[kind].cycles && pipe < JM_PIPE_COUNT; pipe++)
            timing->cores[kind].busy[pipe] = profile->busy[kind][pipe] / (double)timing->cores[kind].cycles;
    double flops_per_cycle = timing->cube_flops ? (double)timing->cube_flops / profile->cube_cycles_at_roof
                                                : 2 * jm_cube_rate(chip, JM_F16);
    timing->cube_roof_tflops = flops_per_cycle * chip->cube_cores * chip->megahertz / 1e6;
    timing->hbm_roof_gbps = jm_hbm_gbps(chip);
    timing->l2_roof_gbps = jm_l2_gbps(chip);
    timing->megahertz = chip->megahertz;
    timing->lines = profile->lines.items;
    timing->line_count = (size_t)profile->lines.count;
    timing->buffers = profile->buffers.items;
    timing->buffer_count = (size_t)profile->buffers.count;
    timing->spans = profile->spans.items;
    timing->span_count = (size_t)profile->spans.count;
}

static void summarize(const jm_clock *clock)
{
    jumar_profile *profile = clock->profile;
    jumar_timing *timing = &profile->timing;
    const jm_launch *launch = clock->launch;
    double launch_us = clock->rates->launch_us, end = 0;
    for (int i = 0; i < clock->seat_count; i++) {
        jm_seat *seat = clock->seats[i];
        assert(!seat->blocks_left);
        end = jm_later(end, seat->block_start);
        add_work(profile, seat);
        add_lines(clock, seat, timing->duration_us + launch_us);
        for (const jm_line *line = seat->lines; line < seat->lines + seat->line_count; line++)
            if (line->is_user_sync && profile->options.find_idle_syncs)
                add_sync(profile, line);
    }
    for (jm_core_kind kind = 0; kind < JM_CORE_KINDS; kind++)
        timing->cores[kind].cores = (int32_t)jm_max(timing->cores[kind].cores, count_cores(clock, kind));
    timing->launch_us +=
        launch_us + clock->seats[clock->seat_count - 1]->first_start / launch->chip->megahertz;
    timing->duration_us += launch_us + end / launch->chip->megahertz;
    timing->blocks += launch->blocks;
    timing->waves += jm_ceil_div(launch->blocks, jm_seats_of(launch));
    timing->hbm_bytes += jm_hbm_bytes(clock->memory);
    add_buffers(profile, launch);
    profile->kernel_count++;
    publish(profile, launch->chip);
}

bool jm_summarize(const jm_clock *clock)
{
    jmp_buf escape;
    volatile bool is_whole = false;
    clock->profile->arena.escape = &escape;
    if (setjmp(escape) == 0) {
        summarize(clock);
        is_whole = true;
    }
    clock->profile->arena.escape = NULL;
    return is_whole;
}
