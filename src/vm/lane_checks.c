/* Finds threads of one task that race, and lanes that divide by zero.
 *
 * Threads run in step here, which would hide a race. So each element that a doubtful access touches is logged
 * with who touched it: a thread, or an iteration of a parallel loop. To keep that cheap, only so many
 * elements between two barriers are, and only the first block is watched all the way. */
#include "vm/lanes.h"

enum { LOGGED = 1 << 14, SLOTS = 4 * LOGGED };

typedef struct visit {
    const jm_loc *loc; /* NULL when there was none */
    uint32_t agent, round;
} visit;

typedef struct element {
    uint64_t key, stored;
    visit write, first_read, last_read;
} element;

/* A slot is believed only if its element has the key, so emptying the log touches no slot. */
typedef struct watch_log {
    uint32_t count, round;
    uint16_t slots[SLOTS];
    element elements[LOGGED];
} watch_log;

size_t jm_watch_log_bytes(void)
{
    return sizeof(watch_log);
}

static watch_log *log_of(const jm_batch *batch)
{
    return (watch_log *)(batch->scratch + batch->task->watch_log);
}

void jm_run_fence(const jm_batch *batch, bool forgets)
{
    watch_log *log = log_of(batch);
    log->round = forgets ? 0 : log->round + 1;
    log->count = forgets ? 0 : log->count;
}

static element *element_at(watch_log *log, const jm_buffer *buffer, int64_t version, int64_t offset)
{
    uint64_t region =
        ((uint64_t)version * 4099 + (uint64_t)buffer->storage->id) * UINT64_C(0x9E3779B97F4A7C15);
    uint64_t key = region + (uint64_t)offset * (uint64_t)jm_size_of(buffer->dtype);
    uint16_t *slot = &log->slots[key / (uint64_t)jm_size_of(buffer->storage->dtype) % SLOTS];
    if (*slot < log->count && log->elements[*slot].key == key)
        return &log->elements[*slot];
    if (log->count == LOGGED)
        return NULL;
    *slot = (uint16_t)log->count++;
    log->elements[*slot] = (element){.key = key};
    return &log->elements[*slot];
}

/* The threads of a warp move in step on the chip too. `together` agents of one round do. */
static bool is_unordered(const jm_batch *batch, const jm_step *step, visit earlier, visit now, int together)
{
    uint32_t threads = (uint32_t)batch->task->threads;
    if (!earlier.loc)
        return false;
    if (earlier.round == now.round)
        return earlier.agent / (uint32_t)together != now.agent / (uint32_t)together;
    return step->place.buffer->space == JM_UB &&
           earlier.agent % threads / JM_WARP != now.agent % threads / JM_WARP;
}

static void report_race(const jm_batch *batch, const jm_step *step, visit earlier, bool wrote, visit now)
{
    const char *name = step->place.buffer->name;
    bool writes = step->count == 2, is_one_round = earlier.round == now.round;
    const char *who = is_one_round && step->width == 1 ? "iteration" : "thread";
    uint32_t wrap = is_one_round ? UINT32_MAX : (uint32_t)batch->task->threads;
    jm_diag diag = jm_core_report(batch->core, JM_ERROR, JM_RACE, step->loc,
                                  "in one T.SimtVF, one %s %s an element of `%s` that another %s", who,
                                  writes ? "writes" : "reads", name, wrote ? "writes" : "reads");
    jm_note(diag, *now.loc, "%s %u %s %s", who, now.agent % wrap, writes ? "writes" : "reads", name);
    jm_note(diag, *earlier.loc, "%s %u %s %s", who, earlier.agent % wrap, wrote ? "writes" : "reads", name);
    jm_fix(diag, "%s",
           is_one_round ? "store into another buffer, or combine with T.atomic_add or a reducer"
                        : "between them, T.sync_threads()");
}

static int64_t *watched_so_far(const jm_batch *batch)
{
    return &((jm_scalar *)jm_core_frame(batch->core))[batch->task->watched_word].i;
}

/* Some blocks, evenly spaced from the last one down, share an allowance of accesses for each task and core.
 */
int jm_lanes_to_watch(const jm_batch *batch)
{
    enum { MOST_BLOCKS = 64, ALLOWANCE = 1 << 18 };
    int64_t block = jm_core_block(batch->core), blocks = batch->run->blocks;
    if (!batch->run->is_checked || !batch->task->watched_word ||
        (block && (blocks - 1 - block) % jm_ceil_div(blocks, MOST_BLOCKS)))
        return 0;
    return block ? (int)jm_min(batch->lanes, ALLOWANCE / jm_min(blocks, MOST_BLOCKS) - *watched_so_far(batch))
                 : batch->lanes;
}

void jm_run_watch(const jm_batch *batch, const jm_step *step)
{
    int lanes = jm_lanes_to_watch(batch);
    *watched_so_far(batch) += lanes;
    watch_log *log = log_of(batch);
    const jm_lanes *values = batch->values;
    for (int lane = 0; lane < lanes; lane++) {
        if (!jm_is_active(batch, lane))
            continue;
        element *at =
            element_at(log, step->place.buffer, jm_lane_value(batch, &values[step->place.version], lane).i,
                       jm_lane_value(batch, &values[step->place.offset], lane).i);
        if (!at)
            return;
        visit now = {step->loc, (uint32_t)jm_lane_value(batch, &values[step->args[0]], lane).bits,
                     log->round};
        if (step->count == 1) {
            if (is_unordered(batch, step, at->write, now, step->width)) {
                report_race(batch, step, at->write, true, now);
                return;
            }
            at->first_read = at->first_read.loc ? at->first_read : now;
            at->last_read = now;
            continue;
        }
        uint64_t stored = jm_lane_value(batch, &values[step->args[1]], lane).bits;
        bool overwrites = stored != at->stored && is_unordered(batch, step, at->write, now, 1);
        visit read =
            is_unordered(batch, step, at->first_read, now, step->width) ? at->first_read : at->last_read;
        if (overwrites || is_unordered(batch, step, read, now, step->width)) {
            report_race(batch, step, overwrites ? at->write : read, overwrites, now);
            return;
        }
        at->write = now;
        at->stored = stored;
    }
}

void jm_report_zero_divisor(jm_core *core, const jm_loc *loc)
{
    jm_fix(jm_core_report(core, JM_WARNING, JM_INVALID, loc,
                          "an integer is divided by zero, which gives 0 here and is undefined on the chip"),
           "test the divisor first, or divide by T.max(divisor, 1)");
}

void jm_check_divisor(const jm_batch *batch, const jm_step *step)
{
    const jm_lanes *divisor = &batch->values[step->args[0]];
    int lanes = !batch->run->is_checked ? 0 : divisor->spread == JM_UNIFORM ? 1 : batch->lanes;
    for (int lane = 0; lane < lanes; lane++)
        if ((lanes == 1 || jm_is_active(batch, lane)) && !jm_lane_value(batch, divisor, lane).bits &&
            !jm_origin_at(divisor, lane)) {
            jm_report_zero_divisor(batch->core, step->loc);
            return;
        }
}
