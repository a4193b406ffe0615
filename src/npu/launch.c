/* Runs a grid. Independent blocks are handed out in order to whichever thread is free. Blocks that meet stay
 * resident and advance in rounds, between which the launching thread completes their barriers, so that
 * what they do never depends on the host's timing. */
#include "npu/machine.h"

#include <time.h>

enum { POLL_INTERVAL_MS = 100 };

static void abandon_after(jm_run *run, int64_t turn, jumar_status status)
{
    int64_t last = run->last_turn;
    while (turn < last && !atomic_compare_exchange_weak(&run->last_turn, &last, turn))
        continue;
    int known = run->status;
    while ((int)status > known && !atomic_compare_exchange_weak(&run->status, &known, (int)status))
        continue;
}

/* Earlier blocks run on after a fatal finding, since one of them may have the finding that comes first. */
bool jm_stop_group(jm_group *group, jumar_status status)
{
    group->is_over = true;
    abandon_after(group->run, status == JUMAR_REFUSED ? group->turn : -1, status);
    return false;
}

static int64_t now_ms(void)
{
    struct timespec now;
#ifdef CLOCK_MONOTONIC_COARSE /* the exact one waits for all the stores in flight */
    clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
#else
    clock_gettime(CLOCK_MONOTONIC, &now);
#endif
    return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static bool poll_is_due(jm_run *run)
{
    if (!run->options.poll)
        return false;
    int64_t now = now_ms();
    bool is_due = run->next_poll_ms && now >= run->next_poll_ms;
    if (is_due || !run->next_poll_ms)
        run->next_poll_ms = now + POLL_INTERVAL_MS;
    return is_due;
}

void jm_poll_caller(jm_run *run)
{
    if (run->options.poll && run->status != JUMAR_INTERRUPTED && run->options.poll(run->options.poll_context))
        abandon_after(run, -1, JUMAR_INTERRUPTED);
}

/* Waking a thread costs more than a small launch does, so this waits until the launch has proved long. */
static void ask_for_help(jm_run *run)
{
    run->has_asked_for_help = true;
    int64_t left = (run->group_count ? run->group_count : run->launch->blocks) - run->next;
    if (left <= 0)
        return;
    int threads = run->options.threads > 0 ? run->options.threads : jm_cpu_count();
    jm_pool_offer(&run->job, (int)jm_min(threads - 1, left));
}

bool jm_look_around(jm_group *group)
{
    jm_run *run = group->run;
    group->is_over |= group->turn > run->last_turn;
    if (!group->is_on_caller)
        return false;
    if (!run->has_asked_for_help)
        ask_for_help(run);
    return poll_is_due(run);
}

/* Runs `work` here, and on as many other threads as turn out to be worth waking. */
static void share(jm_run *run, void (*work)(void *context, int helper))
{
    run->job = (jm_job){.work = work, .context = run};
    run->has_asked_for_help = false;
    run->next = 0;
    work(run, 0);
    while (!jm_pool_withdraw(&run->job, POLL_INTERVAL_MS))
        jm_poll_caller(run);
}

static void run_independent_blocks(void *context, int helper)
{
    jm_run *run = context;
    jm_group *group = run->groups[helper] = jm_group_open(run);
    if (!group) {
        abandon_after(run, -1, JUMAR_NO_MEMORY);
        return;
    }
    group->is_on_caller = helper == 0;
    for (int64_t turn; (turn = run->next++) < run->launch->blocks && turn <= run->last_turn;) {
        jm_begin_block(group, turn);
        jm_core_state state = JM_READY;
        while (state == JM_READY)
            state = jm_run_block(group);
        if (state == JM_BLOCKED)
            jm_report_deadlock(&group, 1);
        jm_end_block(group);
    }
}

/* The last block of a group stays in it, since it may have signalled blocks that are still running. */
static void run_round(void *context, int helper)
{
    jm_run *run = context;
    for (int64_t index; (index = run->next++) < run->group_count;) {
        jm_group *group = run->groups[index];
        group->is_on_caller = helper == 0;
        bool moves_on;
        do {
            jm_core_state state = jm_run_block(group);
            int64_t next_turn = group->turn + run->group_count;
            moves_on = state == JM_FINISHED && !group->is_over && next_turn < run->launch->blocks;
            if (moves_on) {
                jm_end_block(group);
                jm_begin_block(group, next_turn);
            }
            if (moves_on || state == JM_READY)
                run->has_progressed = true;
        } while (moves_on && run->is_paced);
    }
}

static void end_round(jm_run *run)
{
    for (int o = 0; o < run->launch->observer_count; o++)
        if (run->launch->observers[o]->end_round && !run->launch->observers[o]->end_round(run->states[o]))
            abandon_after(run, -1, JUMAR_NO_MEMORY);
}

static void run_resident_blocks(jm_run *run)
{
    for (int count = jm_seats_of(run->launch); run->group_count < count; run->group_count++) {
        jm_group *group = run->groups[run->group_count] = jm_group_open(run);
        if (!group) {
            abandon_after(run, -1, JUMAR_NO_MEMORY);
            break;
        }
        jm_begin_block(group, run->group_count);
    }
    while (run->status == JUMAR_OK) {
        run->has_progressed = false;
        share(run, run_round);
        if (run->status != JUMAR_OK || jm_meet(run))
            continue;
        if (!run->has_progressed) {
            jm_report_deadlock(run->groups, run->group_count);
            break;
        }
        end_round(run);
    }
    for (int i = 0; i < run->group_count; i++) {
        run->groups[i]->is_on_caller = false;
        jm_end_block(run->groups[i]);
    }
}

/* A fresh tensor that the kernel also reads keeps its zeros, which some kernels rely on. */
static void poison_tensors(const jm_launch *launch)
{
    for (const jm_tensor *tensor = launch->tensors; tensor < launch->tensors + launch->tensor_count; tensor++)
        if (tensor->is_fresh && tensor->is_written && !tensor->is_read && tensor->bytes > 0)
            memset(tensor->data, 0xff, (size_t)tensor->bytes);
}

static void begin_observers(jm_run *run)
{
    for (int o = 0; o < run->launch->observer_count; o++) {
        const jm_observer *observer = run->launch->observers[o];
        run->states[o] = observer->begin_launch(observer->context, run->launch);
        run->is_paced |= observer->end_round != NULL;
        if (!run->states[o])
            abandon_after(run, -1, JUMAR_NO_MEMORY);
    }
}

static void end_observers(jm_run *run, int count)
{
    for (int o = 0; o < run->launch->observer_count; o++) {
        void *states[JM_MAX_THREADS];
        int opened = 0;
        for (int i = 0; i < count; i++)
            if (run->groups[i]->states[o])
                states[opened++] = run->groups[i]->states[o];
        jm_findings *findings = run->status == JUMAR_OK ? &run->findings : NULL;
        if (run->states[o] &&
            !run->launch->observers[o]->end_launch(run->states[o], states, opened, findings))
            abandon_after(run, -1, JUMAR_NO_MEMORY);
    }
}

static void gather_results(jm_run *run, jumar_report *report)
{
    jm_findings *parts[JM_MAX_THREADS + 1];
    int count = 0;
    for (int i = 0; i < (run->group_count ? run->group_count : run->job.joined + 1); i++)
        if (run->groups[i])
            run->groups[count++] = run->groups[i];
    end_observers(run, count);

    for (int i = 0; i < count; i++)
        parts[i] = &run->groups[i]->findings;
    parts[count] = &run->findings;
    jm_merge_output(run->groups, count, run->status == JUMAR_REFUSED ? run->last_turn : INT64_MAX,
                    &report->output);
    if (!jm_findings_merge(parts, count + 1, report) || report->output.failed)
        abandon_after(run, -1, JUMAR_NO_MEMORY);

    if (run->launch->scene)
        jm_merge_scenes(run->groups, count, run->launch->scene);

    for (int i = 0; i < count; i++)
        jm_group_close(run->groups[i]);
    jm_findings_clear(&run->findings);
}

jumar_status jm_npu_run(const jm_launch *launch, jumar_report *report)
{
    assert(launch->observer_count <= JM_MAX_OBSERVERS && launch->cubes <= 1 && launch->vectors <= 2);
    jm_run run = {.launch = launch, .last_turn = INT64_MAX};
    jm_survey_tensors(&run);
    if (launch->options)
        run.options = *launch->options;
    if (run.options.poison)
        poison_tensors(launch);
    begin_observers(&run);
    if (run.status == JUMAR_OK && launch->blocks > 0) {
        if (launch->meets_blocks || run.is_paced)
            run_resident_blocks(&run);
        else
            share(&run, run_independent_blocks);
    }
    gather_results(&run, report);
    return (jumar_status)run.status;
}
