/* Explains why nothing can move: which wait is the likely cause, the set that might have been meant for it,
 * and what the other pipes wait for. */
#include "npu/machine.h"

#include <inttypes.h>

enum { MOST_WAITS = JM_BLOCK_CORES * JM_PIPE_COUNT };

/* What the block's pipes are held at. A lazy pipe may have work left that comes before its wait. */
static int list_waits(const jm_group *group, const jm_event **waits)
{
    int count = 0;
    for (const jm_core *core = group->cores; core < group->cores + JM_BLOCK_CORES; core++) {
        if (core->state == JM_FINISHED)
            continue;
        for (const jm_queue *queue = core->queues + 1; queue < core->queues + JM_PIPE_COUNT; queue++) {
            for (int i = 0; i < queue->count; i++) {
                const jm_event *event = &jm_queued(queue, i)->event;
                if (event->instruction && !jm_can_run(event)) {
                    waits[count++] = event;
                    break;
                }
            }
        }
        if (core->held)
            waits[count++] = core->held;
    }
    return count;
}

static bool other_kind_is_finished(const jm_core *core)
{
    const jm_core *cores = core->group->cores;
    if (core->index != JM_CUBE_CORE)
        return cores[JM_CUBE_CORE].state == JM_FINISHED;
    return cores[JM_FIRST_VECTOR_CORE].state == JM_FINISHED ||
           cores[JM_FIRST_VECTOR_CORE + 1].state == JM_FINISHED;
}

/* Higher for a wait that is stuck on its own account, and not behind another. */
static int suspicion(const jm_event *wait)
{
    int rank;
    switch (wait->instruction->op) {
    case JM_OP_WAIT_FLAG:
    case JM_OP_LOCK:
        rank = wait->flag->sets == wait->flag->fired ? 5 : 0;
        break;
    case JM_OP_WAIT_CROSS_FLAG:
        rank = other_kind_is_finished(wait->core) ? 4 : 2;
        break;
    case JM_OP_SET_CROSS_FLAG:
        rank = jm_overflowed_by(wait)->state == JM_FINISHED ? 4 : 3;
        break;
    default:
        rank = 1;
    }
    return rank + (wait->instruction->is_generated ? 0 : 6);
}

static const char *times(int64_t count, jm_text *text)
{
    if (count <= 2)
        return count == 1 ? "once" : "twice";
    jm_text_printf(text, "%" PRId64 " times", count);
    return jm_text_string(text);
}

static void note_wait(jm_diag diag, const jm_event *wait)
{
    const char *pipe = jm_pipe_name(wait->pipe), *core = jm_core_label(wait->core_index);
    const jm_flag *flag = wait->flag;
    if (!flag)
        jm_note(diag, *wait->loc, "%s of %s has no room for this signal", pipe, core);
    else if (flag->from != JM_PIPE_ALL)
        jm_note(diag, *wait->loc, "%s waits for %s %d from %s", pipe,
                flag->to == JM_PIPE_ALL ? "lock" : "flag", flag->id, jm_pipe_name((jm_pipe)flag->from));
    else if (flag->to == JM_INBOX)
        jm_note(diag, *wait->loc, "%s waits for cross-core flag %d", core, flag->id);
    else
        jm_note(diag, *wait->loc, "%s waits for the other cores", core);
}

/* The raised flag that differs least from the awaited one, if it differs in one way only. */
static const jm_flag *nearest_raised(const jm_core *core, const jm_flag *awaited)
{
    const jm_flag *nearest = NULL;
    int best = 0;
    for (const jm_flag *flag = core->flags; flag < core->flags + core->flag_count; flag++) {
        bool is_local = flag->from != JM_PIPE_ALL;
        bool is_spare = is_local ? flag->sets > flag->waits : flag->to == JM_INBOX && flag->raised;
        if (!is_spare || flag == awaited || flag->is_generated || is_local != (awaited->from != JM_PIPE_ALL))
            continue;
        bool same_id = flag->id == awaited->id,
             is_reversed = flag->from == awaited->to && flag->to == awaited->from;
        int likeness =
            2 * (flag->from == awaited->from) + 2 * (flag->to == awaited->to) + 2 * is_reversed + same_id;
        if (likeness >= 3 && likeness > best) {
            best = likeness;
            nearest = flag;
        }
    }
    return nearest;
}

/* The same flag's set on a core that did reach one. */
static const jm_loc *set_elsewhere(const jm_core *core, const jm_flag *awaited)
{
    for (const jm_core *other = core->group->cores; other < core->group->cores + JM_BLOCK_CORES; other++) {
        const jm_flag *flag =
            jm_find_flag(other, awaited->is_generated, awaited->from, awaited->to, awaited->id);
        if (flag && flag->sets)
            return flag->set_loc;
    }
    return NULL;
}

static jm_diag explain_flag(const jm_event *wait)
{
    const jm_flag *flag = wait->flag, *near = nearest_raised(wait->core, flag);
    const jm_launch *launch = wait->core->group->launch;
    const jm_loc *set = flag->sets ? flag->set_loc : set_elsewhere(wait->core, flag);
    jm_text call = {0}, count = {0};
    jm_diag diag =
        jm_core_report(wait->core, JM_FATAL, JM_DEADLOCK, wait->loc, "%s waits forever for flag %d from %s",
                       jm_pipe_name(wait->pipe), flag->id, jm_pipe_name((jm_pipe)flag->from));
    note_wait(diag, wait);
    jm_spell_flag(&call, launch, "set", flag->from, flag->to, flag->id);
    if (flag->sets > flag->fired) {
        jm_note(diag, *set, "its set is queued behind another wait");
        jm_fix(diag,
               "if a loop sets the flag for its next trip, add %s before the loop; else move the set before "
               "the wait that holds up its pipe",
               jm_text_string(&call));
    } else if (near) {
        jm_note(diag, *near->set_loc, "this sets flag %d from %s to %s, which nothing has waited for",
                near->id, jm_pipe_name((jm_pipe)near->from), jm_pipe_name((jm_pipe)near->to));
        jm_fix(diag, "give the set and the wait the same pipes and id, as in %s", jm_text_string(&call));
    } else if (flag->sets) {
        jm_note(diag, *set, "the flag has been set %s, last here, and each set has had its wait",
                times(flag->sets, &count));
        jm_fix(diag, "give every wait a %s of its own", jm_text_string(&call));
    } else {
        if (set)
            jm_note(diag, *set, "another core reached this set, but this one did not");
        jm_fix(diag,
               "put %s on every path to the wait; if a loop sets it for the next trip, also before the loop",
               jm_text_string(&call));
    }
    jm_text_free(&call);
    jm_text_free(&count);
    return diag;
}

static jm_diag explain_lock(const jm_event *wait)
{
    const char *holder = jm_pipe_name((jm_pipe)wait->flag->from);
    jm_diag diag = jm_core_report(wait->core, JM_FATAL, JM_DEADLOCK, wait->loc,
                                  "%s waits forever for lock %d, which %s holds", jm_pipe_name(wait->pipe),
                                  wait->flag->id, holder);
    note_wait(diag, wait);
    jm_fix(diag, "follow each T.ascend_get_buf(\"PIPE_%s\", %d) with its T.ascend_rls_buf", holder,
           wait->flag->id);
    return diag;
}

/* A set of this id that still waits for other cores to set it too. */
static const jm_flag *lone_set(const jm_core *waiter, const jm_flag *awaited, const jm_core **setter)
{
    for (*setter = waiter->group->cores; *setter < waiter->group->cores + JM_BLOCK_CORES; ++*setter) {
        for (int channel = JM_SENT_TO_BLOCKS; channel <= JM_SENT_TO_CUBE; channel++) {
            const jm_flag *flag =
                jm_find_flag(*setter, awaited->is_generated, JM_PIPE_ALL, channel, awaited->id);
            bool is_for_waiter = channel == JM_SENT_TO_CUBE
                                     ? waiter->index == JM_CUBE_CORE
                                     : jm_kind_of_core((*setter)->index) == jm_kind_of_core(waiter->index);
            if (flag && flag->raised && is_for_waiter)
                return flag;
        }
    }
    return NULL;
}

static void fix_meeting(jm_diag diag, const jm_run *run)
{
    if (run->group_count && run->launch->blocks > run->group_count)
        jm_fix(diag,
               "the launch has %" PRId64 " blocks and the chip runs %d at a time, so the rest never start: "
               "launch at most %d, and loop over the work inside them",
               run->launch->blocks, run->group_count, run->group_count);
    else
        jm_fix(diag, "make every core that takes part, in every block, reach it equally often");
}

static jm_diag explain_cross_flag(const jm_event *wait)
{
    const jm_core *setter;
    const jm_flag *flag = wait->flag, *near = nearest_raised(wait->core, flag),
                  *lone = lone_set(wait->core, flag, &setter);
    const char *source = wait->core_index == JM_CUBE_CORE ? "both Vector cores" : "the Cube core";
    jm_text count = {0};
    jm_diag diag =
        jm_core_report(wait->core, JM_FATAL, JM_DEADLOCK, wait->loc,
                       "%s waits forever for cross-core flag %d", jm_core_label(wait->core_index), flag->id);
    note_wait(diag, wait);
    if (lone) {
        jm_note(diag, *lone->set_loc, "%s has set it, but not all the others have",
                jm_core_label(setter->index));
        if (lone->to == JM_SENT_TO_BLOCKS)
            fix_meeting(diag, wait->core->group->run);
        else
            jm_fix(diag, "set the flag on both Vector cores, equally often");
    } else if (near) {
        jm_note(diag, *near->set_loc, "this sets cross-core flag %d, which nothing has waited for", near->id);
        jm_fix(diag, "give the set and the wait the same id");
    } else if (flag->fired) {
        jm_note(diag, *flag->set_loc, "the flag has been set %s, last here, and each set has had its wait",
                times(flag->fired, &count));
        jm_fix(diag, "set and wait equally often: each wait needs a set of its own from %s", source);
    } else {
        jm_fix(diag, "set cross-core flag %d on %s, before any wait there that depends on this core",
               flag->id, source);
    }
    jm_text_free(&count);
    return diag;
}

static jm_diag explain_overflow(const jm_event *set)
{
    int limit = set->core->group->launch->chip->architecture->cross_flag_limit;
    jm_diag diag =
        jm_core_report(set->core, JM_FATAL, JM_UNMATCHED_FLAG, set->loc,
                       "this cross-core flag is set more than %d times before %s can wait for it, which "
                       "overflows its counter",
                       limit, jm_core_label(jm_overflowed_by(set)->index));
    note_wait(diag, set);
    jm_fix(diag, "wait once for each set, and keep the setter at most %d sets ahead", limit);
    return diag;
}

static jm_diag explain(const jm_event *wait)
{
    if (wait->instruction->op == JM_OP_WAIT_FLAG)
        return explain_flag(wait);
    if (wait->instruction->op == JM_OP_LOCK)
        return explain_lock(wait);
    if (wait->instruction->op == JM_OP_WAIT_CROSS_FLAG)
        return explain_cross_flag(wait);
    if (wait->instruction->op == JM_OP_SET_CROSS_FLAG)
        return explain_overflow(wait);
    jm_diag diag = jm_core_report(wait->core, JM_FATAL, JM_DEADLOCK, wait->loc,
                                  "some cores never reach this barrier over the whole launch");
    note_wait(diag, wait);
    fix_meeting(diag, wait->core->group->run);
    return diag;
}

static bool is_named(jm_diag diag, const jm_loc *loc)
{
    for (int i = 0; diag.finding && i < diag.finding->location_count; i++)
        if (diag.finding->locations[i].line == loc->line)
            return true;
    return false;
}

void jm_report_deadlock(jm_group *const *groups, int count)
{
    const jm_event *waits[MOST_WAITS], *cause = NULL;
    for (int i = 0; i < count; i++)
        for (int j = 0, found = list_waits(groups[i], waits); j < found; j++)
            if (!cause || suspicion(waits[j]) > suspicion(cause) ||
                (suspicion(waits[j]) == suspicion(cause) && waits[j]->core == cause->core &&
                 waits[j]->number < cause->number))
                cause = waits[j];
    if (!cause)
        return;
    jm_diag diag = explain(cause);
    for (int j = 0, found = list_waits(cause->core->group, waits); j < found; j++)
        if (!waits[j]->instruction->is_generated && !is_named(diag, waits[j]->loc))
            note_wait(diag, waits[j]);
}
