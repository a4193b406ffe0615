/* The pipes' queues, and the three schedules that decide what runs when. A core runs its own queues only,
 * on its own stack. */
#include "npu/machine.h"

#include <stdlib.h>

static bool is_sync(const jm_event *event)
{
    return event->instruction && jm_ops[event->instruction->op].form == JM_FORM_SYNC;
}

static bool is_op(const jm_event *event, jm_op op)
{
    return event->instruction && event->instruction->op == op;
}

static bool is_ready(const jm_event *event)
{
    return !is_sync(event) || jm_can_run(event);
}

static inline void carry_out(const jm_event *event, const jm_stamp *stamps, const jm_task *task)
{
    if (!event->instruction)
        jm_run_task(event, stamps, task);
    else if (is_sync(event))
        jm_run_sync(event, stamps);
    else
        jm_run_instruction(event, stamps);
}

static void run_entry(jm_core *core, jm_queue *queue, int position)
{
    jm_entry *entry = jm_queued(queue, position);
    /* The tiles that have moved since the next one was queued have pushed it out of the host's cache. */
    const jm_entry *next = jm_queued(queue, position + 1);
    __builtin_prefetch(&next->event);
    __builtin_prefetch(&next->instruction.operands);
    __builtin_prefetch(&next->operands[0].scalar);
    __builtin_prefetch(&next->operands[1].scalar);
    carry_out(&entry->event, entry->stamps, &entry->task);
    entry->is_done = true;
    while (queue->count && jm_queued(queue, 0)->is_done) {
        queue->head = --queue->count ? (queue->head + 1) % JM_QUEUE_SLOTS : 0;
        core->queued--;
    }
}

static bool head_is_ready(const jm_core *core, const jm_queue *queue)
{
    return queue->count && !core->group->is_over && is_ready(&jm_queued(queue, 0)->event);
}

/* Oldest first, so that what was held up still runs in program order. */
bool jm_run_ready(jm_core *core)
{
    bool ran = false;
    while (core->queued) {
        jm_queue *oldest = NULL;
        for (jm_queue *queue = core->queues; queue < core->queues + JM_PIPE_COUNT; queue++)
            if (head_is_ready(core, queue) &&
                (!oldest || jm_queued(queue, 0)->event.number < jm_queued(oldest, 0)->event.number))
                oldest = queue;
        if (!oldest)
            break;
        run_entry(core, oldest, 0);
        ran = true;
    }
    return ran;
}

/* Runs the pipe's next entry or, if that waits for a flag, the next entry of the pipe that sets it. */
static bool run_on_demand(jm_core *core, int pipe)
{
    for (int hops = 0; hops < JM_PIPE_COUNT && pipe != JM_PIPE_ALL; hops++) {
        jm_queue *queue = &core->queues[pipe];
        if (head_is_ready(core, queue)) {
            run_entry(core, queue, 0);
            return true;
        }
        if (!queue->count || !jm_queued(queue, 0)->event.flag)
            break;
        pipe = jm_queued(queue, 0)->event.flag->from;
    }
    return false;
}

/* A core that is stuck must still send what other cores may be waiting for. */
static bool step_lazily(jm_core *core, int wanted)
{
    if (run_on_demand(core, wanted))
        return true;
    for (int pipe = 0; pipe < JM_PIPE_COUNT; pipe++) {
        const jm_queue *queue = &core->queues[pipe];
        for (int i = 0; i < queue->count; i++)
            if (is_op(&jm_queued(queue, i)->event, JM_OP_SET_CROSS_FLAG) && run_on_demand(core, pipe))
                return true;
    }
    return false;
}

/* Work may overtake other work and sets, but no wait or barrier. */
static int pick_position(jm_core *core, const jm_queue *queue, jm_pipe pipe)
{
    if (jm_runs_in_order(core->group->launch, pipe))
        return 0;
    int chosen = 0;
    for (int i = 0, candidates = 1; i < queue->count; i++) {
        const jm_entry *entry = jm_queued(queue, i);
        if (is_op(&entry->event, JM_OP_SET_FLAG) || is_op(&entry->event, JM_OP_SET_CROSS_FLAG) ||
            entry->is_done)
            continue;
        if (is_sync(&entry->event))
            break;
        if (i > 0 && jm_next_random(core->group) % (unsigned)++candidates == 0)
            chosen = i;
    }
    return chosen;
}

static bool step_randomly(jm_core *core)
{
    int chosen = -1;
    unsigned total = 0;
    for (int pipe = 0; pipe < JM_PIPE_COUNT; pipe++) {
        const jm_queue *queue = &core->queues[pipe];
        if (!head_is_ready(core, queue))
            continue;
        total += queue->eagerness;
        if (jm_next_random(core->group) % total < queue->eagerness)
            chosen = pipe;
    }
    /* The slowest pipes mostly pass, even if nothing else here can run, so other cores overtake them. */
    bool passes = chosen >= 0 && core->queues[chosen].eagerness == 1 && jm_next_random(core->group) % 32 != 0;
    if (chosen >= 0 && !passes)
        run_entry(core, &core->queues[chosen], pick_position(core, &core->queues[chosen], (jm_pipe)chosen));
    return chosen >= 0;
}

/* Now and then, the other cores get a turn in the middle of this one's. */
static bool maybe_yield(jm_core *core)
{
    if (jm_next_random(core->group) % 4 == 0)
        jm_core_yield(core, JM_READY);
    return !core->group->is_over;
}

/* While the scalar unit waits for the `wanted` pipe: runs something, or else lets the other cores run. */
static bool advance(jm_core *core, int wanted)
{
    bool ran;
    if (core->group->schedule == JUMAR_SCHEDULE_LAZY)
        ran = step_lazily(core, wanted);
    else if (core->group->schedule == JUMAR_SCHEDULE_RANDOM)
        ran = step_randomly(core) && maybe_yield(core);
    else
        ran = jm_run_ready(core);
    return ran ? !core->group->is_over : jm_core_yield(core, JM_BLOCKED);
}

bool jm_drain_pipe(jm_core *core, jm_pipe pipe, int64_t number)
{
    const jm_queue *queue = &core->queues[pipe];
    while (queue->count && jm_queued(queue, 0)->event.number <= number)
        if (!advance(core, pipe))
            return false;
    return true;
}

/* The pipe that was given work last goes first, which is the unkind order for the lazy schedule. */
bool jm_drain_core(jm_core *core)
{
    while (core->queued) {
        int latest = 0;
        int64_t number = 0;
        for (int pipe = 0; pipe < JM_PIPE_COUNT; pipe++) {
            const jm_queue *queue = &core->queues[pipe];
            if (queue->count && jm_queued(queue, queue->count - 1)->event.number > number) {
                number = jm_queued(queue, queue->count - 1)->event.number;
                latest = pipe;
            }
        }
        if (!jm_drain_pipe(core, (jm_pipe)latest, number))
            return false;
    }
    return true;
}

bool jm_hold_scalar_unit(const jm_event *event)
{
    jm_core *core = event->core;
    core->held = event;
    while (!jm_can_run(event) && advance(core, event->flag ? event->flag->from : JM_PIPE_ALL))
        continue;
    core->held = NULL;
    if (!core->group->is_over)
        jm_run_sync(event, NULL);
    return !core->group->is_over;
}

static bool keep_task(jm_entry *entry, const jm_task *task)
{
    if (entry->captured_capacity < task->captured_bytes) {
        free(entry->captured);
        entry->captured = malloc(task->captured_bytes);
        entry->captured_capacity = entry->captured ? task->captured_bytes : 0;
        if (!entry->captured)
            return false;
    }
    entry->task = *task;
    if (task->captured_bytes)
        entry->task.captured = memcpy(entry->captured, task->captured, task->captured_bytes);
    return true;
}

static bool enqueue(const jm_event *event, const jm_task *task)
{
    jm_core *core = event->core;
    jm_queue *queue = &core->queues[event->pipe];
    if (!queue->entries)
        queue->entries = calloc(JM_QUEUE_SLOTS, sizeof *queue->entries);
    if (!queue->entries)
        return jm_stop_group(core->group, JUMAR_NO_MEMORY);
    if (queue->count == JM_QUEUE_SLOTS &&
        !jm_drain_pipe(core, event->pipe, jm_queued(queue, 0)->event.number))
        return false;

    jm_entry *entry = jm_queued(queue, queue->count);
    entry->event = *event;
    entry->is_done = false;
    if (event->instruction) {
        entry->instruction = *event->instruction;
        entry->instruction.operands = memcpy(entry->operands, event->instruction->operands,
                                             (size_t)event->instruction->operand_count * sizeof(jm_operand));
        entry->event.instruction = &entry->instruction;
    } else if (!keep_task(entry, task)) {
        return jm_stop_group(core->group, JUMAR_NO_MEMORY);
    }
    queue->count++;
    core->queued++;
    JM_OBSERVE(core->group, issue, &entry->event, &entry->stamps[o]);
    return true;
}

static bool submit_later(const jm_event *event, const jm_task *task)
{
    jm_core *core = event->core;
    if (!enqueue(event, task))
        return false;
    if (core->group->schedule == JUMAR_SCHEDULE_PROGRAM && head_is_ready(core, &core->queues[event->pipe]))
        jm_run_ready(core);
    if (core->group->schedule != JUMAR_SCHEDULE_RANDOM)
        return true;
    while (jm_next_random(core->group) % 3 == 0 && step_randomly(core))
        continue;
    return maybe_yield(core);
}

bool jm_submit(jm_event *event, const jm_task *task)
{
    jm_core *core = event->core;
    jm_group *group = core->group;
    bool is_eager = group->schedule == JUMAR_SCHEDULE_PROGRAM;
    if (event->pipe == JM_PIPE_S && is_sync(event)) {
        JM_OBSERVE(group, issue, event, NULL);
        jm_hold_scalar_unit(event);
    } else if (event->pipe == JM_PIPE_S ||
               (is_eager && !core->queues[event->pipe].count && is_ready(event))) {
        JM_OBSERVE(group, issue, event, NULL);
        carry_out(event, NULL, task);
    } else {
        return submit_later(event, task) && jm_spend(core, JM_WORK_PER_ISSUE);
    }
    if (core->queued && is_eager && is_sync(event))
        jm_run_ready(core);
    return jm_spend(core, JM_WORK_PER_ISSUE);
}
