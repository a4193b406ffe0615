/* The life of a group: its host memory, and the coroutines that run one block's cores in turn. */
#include "npu/execute/execute.h"
#include "npu/machine.h"

#include <stdlib.h>

/* In the units of jm_spend. A breath comes every few tens of microseconds. */
enum { WORK_PER_BREATH = 256 << 10, WORK_PER_BLOCK = 2 << 10 };

static bool reserve(jm_storage *storage, size_t bytes)
{
    if (storage->bytes && storage->capacity >= bytes)
        return true;
    free(storage->bytes);
    storage->capacity = (bytes | 63) + 1;
    storage->bytes = aligned_alloc(64, storage->capacity);
    return storage->bytes != NULL;
}

static void free_core(jm_core *core)
{
    for (jm_queue *queue = core->queues; queue < core->queues + JM_PIPE_COUNT; queue++) {
        for (int i = 0; queue->entries && i < JM_QUEUE_SLOTS; i++)
            free(queue->entries[i].captured);
        free(queue->entries);
    }
    jm_coroutine_free(core->coroutine);
    free(core->frame.bytes);
    free(core->task_scratch.bytes);
    free(core->flags);
    free(core->plans);
}

static void free_group(jm_group *group)
{
    for (int i = 0; i < JM_BLOCK_CORES; i++)
        free_core(&group->cores[i]);
    for (int i = 0; i < JM_BLOCK_MEMORIES; i++)
        free(group->memories[i].storage.bytes);
    for (jm_signal *signal = group->spare_signals, *next; signal; signal = next) {
        next = signal->next;
        free(signal);
    }
    free(group->scratch.bytes);
    free(group->task_scratch.bytes);
    free(group);
}

static bool equip_core(jm_group *group, int index)
{
    const jm_launch *launch = group->launch;
    jm_core *core = &group->cores[index];
    core->group = group;
    core->index = index;
    core->has_program = jm_has_program(launch, index);
    core->is_eager = group->schedule == JUMAR_SCHEDULE_PROGRAM && !launch->omitted_count;
    if (core->has_program)
        memset(core->planned_sites, 0, sizeof core->planned_sites);
    if (!core->flags)
        core->flags = malloc(JM_FLAG_KEYS * sizeof *core->flags);
    if (!core->flags || !core->has_program)
        return core->flags != NULL;
    /* A core that waits for no other needs no switch. */
    core->is_on_own_stack = launch->meets_blocks || group->run->is_paced ||
                            jm_has_program(launch, (index + 1) % JM_BLOCK_CORES) ||
                            jm_has_program(launch, (index + 2) % JM_BLOCK_CORES);
    if (core->is_on_own_stack && !core->coroutine)
        core->coroutine = jm_coroutine_new();
    if (core->is_on_own_stack && !core->coroutine)
        return false;
    return reserve(&core->frame, launch->frame_bytes) && reserve(&core->task_scratch, launch->task_bytes);
}

static bool equip(jm_group *group)
{
    for (int i = JM_UB; i < JM_BLOCK_MEMORIES; i++) {
        jm_memory *memory = &group->memories[i];
        memory->capacity =
            jm_address_limit(group->launch->chip->architecture, i == JM_SECOND_UB ? JM_UB : (jm_space)i) +
            (i == JM_L0C ? group->launch->bias_bytes : 0);
        memory->granule_shift = 58 - __builtin_clzll((uint64_t)memory->capacity - 1);
        if (!reserve(&memory->storage, (size_t)64 << memory->granule_shift))
            return false;
    }
    for (int i = 0; i < JM_BLOCK_CORES; i++)
        if (!equip_core(group, i))
            return false;
    return reserve(&group->scratch, JM_EXECUTE_SCRATCH_BYTES) &&
           reserve(&group->task_scratch, group->launch->task_bytes);
}

jm_group *jm_group_open(jm_run *run)
{
    jm_group *group = jm_pool_take(JM_SHELF_CORES);
    if (!group)
        group = calloc(1, sizeof *group);
    if (!group)
        return NULL;
    group->run = run;
    group->launch = run->launch;
    group->schedule = (jumar_schedule)run->options.schedule;
    group->budget = WORK_PER_BREATH;
    group->is_on_caller = false;
    if (!equip(group)) {
        free_group(group);
        return NULL;
    }
    group->observer_count = run->launch->observer_count;
    for (int o = 0; o < run->launch->observer_count; o++) {
        group->observers[o] = run->launch->observers[o];
        group->states[o] = group->observers[o]->open_group(run->states[o]);
        if (!group->states[o]) {
            group->observer_count = 0;
            jm_stop_group(group, JUMAR_NO_MEMORY);
        }
    }
    return group;
}

void jm_group_close(jm_group *group)
{
    jm_findings_clear(&group->findings);
    jm_forget_output(group);
    if (!jm_pool_keep(JM_SHELF_CORES, group))
        free_group(group);
}

static uint64_t scramble(uint64_t bits)
{
    bits = (bits ^ bits >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    bits = (bits ^ bits >> 27) * UINT64_C(0x94d049bb133111eb);
    return bits ^ bits >> 31;
}

/* SplitMix64. */
uint64_t jm_next_random(jm_group *group)
{
    return scramble(group->random += UINT64_C(0x9e3779b97f4a7c15));
}

/* The blocks of one wave start together on the chip, so the random schedule may take them in any order. */
static int64_t block_of_turn(const jm_group *group, int64_t turn)
{
    const jm_launch *launch = group->launch;
    if (group->schedule != JUMAR_SCHEDULE_RANDOM || group->run->is_paced)
        return turn;
    int64_t first = turn - turn % launch->chip->cube_cores;
    int64_t count = jm_min(launch->chip->cube_cores, launch->blocks - first);
    uint64_t bits = scramble(scramble(group->run->options.seed + 1) + (uint64_t)first);
    int64_t rotated = (turn - first + (int64_t)(bits >> 32)) % count;
    return first + (bits & 1 ? rotated : count - 1 - rotated);
}

static void hold_while_ahead(jm_core *core)
{
    const jm_group *group = core->group;
    for (int o = 0; o < group->observer_count; o++) {
        bool (*is_ahead)(void *, int) = group->observers[o]->is_ahead;
        while (is_ahead && !group->is_over && !core->running_tasks && is_ahead(group->states[o], core->index))
            jm_core_yield(core, JM_READY);
    }
}

static void run_core(void *argument)
{
    jm_core *core = argument;
    const jm_launch *launch = core->group->launch;
    hold_while_ahead(core);
    if (!core->group->is_over)
        launch->program[jm_kind_of_core(core->index)](core, launch->context);
    if (!core->group->is_over)
        jm_drain_core(core);
    JM_OBSERVE(core->group, finish_core, core->index);
    core->state = JM_FINISHED;
}

static void reset_core(jm_core *core)
{
    core->state = core->has_program ? JM_READY : JM_FINISHED;
    core->issued = core->queued = 0;
    core->held = NULL;
    for (jm_queue *queue = core->queues; queue < core->queues + JM_PIPE_COUNT; queue++) {
        queue->head = queue->count = 0;
        if (core->group->schedule == JUMAR_SCHEDULE_RANDOM)
            queue->eagerness = 1u << jm_next_random(core->group) % 4 * 2;
    }
    if (core->has_program && core->is_on_own_stack)
        jm_coroutine_prepare(core->coroutine, run_core, core);
}

void jm_begin_block(jm_group *group, int64_t turn)
{
    group->turn = turn;
    group->block = block_of_turn(group, turn);
    group->is_over = turn > group->run->last_turn;
    group->random = scramble(group->run->options.seed) + (uint64_t)turn * UINT64_C(0xd1342543de82ef95);
    for (jm_memory *memory = group->memories; memory < group->memories + JM_BLOCK_MEMORIES; memory++) {
        memory->ready = memory->lent = 0;
        memory->loan_count = 0;
    }
    for (int i = 0; i < JM_BLOCK_CORES; i++)
        reset_core(&group->cores[i]);
    JM_OBSERVE(group, begin_block, group->block);
    group->budget -= WORK_PER_BLOCK;
    if (group->budget <= 0) {
        group->budget = WORK_PER_BREATH;
        if (jm_look_around(group))
            jm_poll_caller(group->run);
    }
}

static _Thread_local jm_core *running;

/* A core may move to another thread between two calls, so no caller may keep the variable's address. */
__attribute__((noinline)) jm_core *jm_running_core(void)
{
    return running;
}

static void resume(jm_core *core)
{
    jm_core *outer = running;
    running = core;
    if (!core->is_on_own_stack)
        run_core(core);
    else
        while (jm_coroutine_resume(core->coroutine) && core->state == JM_PAUSED)
            jm_poll_caller(core->group->run);
    running = outer;
}

/* The lazy schedule starts with the Vector cores, which mostly consume what the Cube core makes. */
static jm_core *core_to_run(jm_group *group, int position, uint64_t choice)
{
    if (group->schedule == JUMAR_SCHEDULE_RANDOM)
        return &group->cores[((choice >> 1) + (uint64_t)(choice & 1 ? position : 2 * position)) %
                             JM_BLOCK_CORES];
    return &group->cores[group->schedule == JUMAR_SCHEDULE_LAZY ? JM_BLOCK_CORES - 1 - position : position];
}

jm_core_state jm_run_block(jm_group *group)
{
    for (;;) {
        int64_t changes = group->changes;
        uint64_t choice = group->schedule == JUMAR_SCHEDULE_RANDOM ? jm_next_random(group) : 0;
        unsigned states = 0;
        for (int position = 0; position < JM_BLOCK_CORES; position++) {
            jm_core *core = core_to_run(group, position, choice);
            if (core->state != JM_FINISHED)
                resume(core);
            states |= JM_BIT(core->state);
        }
        if (states == JM_BIT(JM_FINISHED))
            return JM_FINISHED;
        if (!group->is_over && changes == group->changes)
            return states & JM_BIT(JM_READY) ? JM_READY : JM_BLOCKED;
    }
}

void jm_end_block(jm_group *group)
{
    bool is_whole = !group->is_over;
    for (int i = 0; i < JM_BLOCK_CORES; i++)
        is_whole &= group->cores[i].state == JM_FINISHED;
    if (is_whole) {
        for (jm_core *core = group->cores; core < group->cores + JM_BLOCK_CORES; core++)
            if (core->has_program || core->flag_count)
                JM_OBSERVE(group, end_core, core, core->index, core->flags, core->flag_count);
        for (int o = 0; o < group->observer_count; o++)
            if (group->observers[o]->end_block)
                group->observers[o]->end_block(group->states[o]);
    } else {
        group->is_over = true;
        jm_run_block(group);
    }
    jm_keep_output(group);
    for (int i = 0; i < JM_BLOCK_CORES; i++)
        jm_forget_flags(&group->cores[i]);
}

bool jm_core_yield(jm_core *core, jm_core_state state)
{
    jm_group *group = core->group;
    if (group->is_over)
        return false;
    /* The round may end here, and whatever the schedule, the observer must have seen all that can run. */
    if (group->run->is_paced && state != JM_PAUSED && jm_run_ready(core) && state == JM_BLOCKED)
        return !group->is_over;
    core->state = state;
    if (core->is_on_own_stack)
        jm_coroutine_yield(core->coroutine);
    else if (state == JM_PAUSED)
        jm_poll_caller(group->run);
    else if (state == JM_BLOCKED)
        jm_report_deadlock(&group, 1);
    core->state = JM_READY;
    return !group->is_over;
}

bool jm_take_breath(jm_core *core)
{
    /* What a paced core records before it is held should stay in the host's cache. */
    core->group->budget = WORK_PER_BREATH / (core->group->run->is_paced ? 4 : 1);
    if (jm_look_around(core->group))
        jm_core_yield(core, JM_PAUSED);
    hold_while_ahead(core);
    return !core->group->is_over;
}

/* The loop may be spinning on what a pipe or another core is yet to write. */
bool jm_core_poll(jm_core *core)
{
    if (!jm_take_breath(core) || core->running_tasks)
        return !core->group->is_over;
    jm_run_ready(core);
    return jm_core_yield(core, JM_READY);
}

int64_t jm_core_block(const jm_core *core)
{
    return core->group->block;
}

int jm_core_vector_id(const jm_core *core)
{
    return core->index > JM_FIRST_VECTOR_CORE;
}

void *jm_core_frame(jm_core *core)
{
    return core->frame.bytes;
}

jm_diag jm_core_report(jm_core *core, jm_severity severity, jm_kind kind, const jm_loc *loc,
                       const char *format, ...)
{
    jm_group *group = core->group;
    if (group->is_over)
        return (jm_diag){&group->findings.report, NULL};
    va_list args;
    va_start(args, format);
    jm_witness witness = {group->turn, group->block, core->index};
    jm_diag diag = jm_findings_add(&group->findings, witness, severity, kind, loc, format, args);
    va_end(args);
    if (group->launch->scene)
        jm_take_scene(group, severity, kind, loc);
    if (severity == JM_FATAL)
        jm_stop_group(group, JUMAR_REFUSED);
    return diag;
}
