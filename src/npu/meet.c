/* Barriers between blocks, which are completed between rounds, while no block runs. */
#include "npu/machine.h"

static bool takes_part(const jm_core *core, unsigned kinds)
{
    return core->has_program && kinds & JM_BIT(jm_kind_of_core(core->index));
}

static jm_flag *arrival_of(const jm_core *core, const jm_flag *like)
{
    return jm_find_flag(core, like->is_generated, JM_PIPE_ALL, like->to, like->id);
}

static bool all_have_arrived(const jm_run *run, const jm_flag *like, unsigned kinds)
{
    for (int i = 0; i < run->group_count; i++) {
        for (const jm_core *core = run->groups[i]->cores; core < run->groups[i]->cores + JM_BLOCK_CORES;
             core++) {
            const jm_flag *arrival = arrival_of(core, like);
            if (takes_part(core, kinds) && !(arrival && arrival->raised))
                return false;
        }
    }
    return true;
}

static void show_meeting(jm_run *run, jm_signal *const *signals, unsigned kinds, bool is_sync_all)
{
    void *states[JM_MAX_THREADS];
    jm_stamp *stamps[JM_MAX_THREADS];
    jm_meeting meeting = {kinds, is_sync_all, run->group_count, states, stamps, &run->findings};
    for (const jm_core *core = run->groups[0]->cores; core < run->groups[0]->cores + JM_BLOCK_CORES; core++)
        meeting.is_complete &= takes_part(core, kinds) == core->has_program;
    for (int o = 0; o < run->launch->observer_count && run->status == JUMAR_OK; o++) {
        for (int i = 0; i < run->group_count; i++) {
            states[i] = run->groups[i]->states[o];
            stamps[i] = &signals[i]->stamps[o];
        }
        if (run->launch->observers[o]->meet)
            run->launch->observers[o]->meet(run->states[o], &meeting);
    }
}

static void hold_meeting(jm_run *run, const jm_flag *like, unsigned kinds)
{
    jm_signal *signals[JM_MAX_THREADS] = {0};
    bool is_sync_all = like->to != JM_SENT_TO_BLOCKS;
    for (int i = 0; i < run->group_count; i++) {
        jm_group *group = run->groups[i];
        for (jm_core *core = group->cores; core < group->cores + JM_BLOCK_CORES; core++)
            if (takes_part(core, kinds))
                signals[i] = jm_join_signals(group, signals[i], jm_lower_flag(arrival_of(core, like)));
    }
    show_meeting(run, signals, kinds, is_sync_all);
    for (int i = 0; i < run->group_count; i++) {
        jm_group *group = run->groups[i];
        for (jm_core *core = group->cores; core < group->cores + JM_BLOCK_CORES; core++)
            if (takes_part(core, kinds))
                jm_deliver(core, like->is_generated, is_sync_all ? JM_PAST_SYNC_ALL : JM_INBOX, like->id,
                           arrival_of(core, like)->set_loc, jm_copy_signal(group, signals[i]));
        jm_recycle(group, signals[i]);
    }
}

bool jm_meet(jm_run *run)
{
    bool have_met = false;
    if (run->group_count < run->launch->blocks)
        return false;
    for (jm_core *core = run->groups[0]->cores; core < run->groups[0]->cores + JM_BLOCK_CORES; core++) {
        for (jm_flag *flag = core->flags; flag < core->flags + core->flag_count; flag++) {
            bool is_arrival =
                flag->from == JM_PIPE_ALL &&
                (flag->to == JM_SENT_TO_BLOCKS || flag->to == JM_AT_SYNC_ALL || flag->to == JM_AT_SYNC_KIND);
            unsigned kinds = flag->to == JM_AT_SYNC_ALL ? JM_BIT(JM_CUBE) | JM_BIT(JM_VECTOR)
                                                        : JM_BIT(jm_kind_of_core(core->index));
            while (is_arrival && flag->raised && all_have_arrived(run, flag, kinds)) {
                hold_meeting(run, flag, kinds);
                have_met = true;
            }
        }
    }
    return have_met;
}
