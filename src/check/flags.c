/* The user's flags: set twice, left set, or with an id that the chip lacks. A flag is one bit on the chip,
 * but whether two sets really meet depends on timing, so they are judged in the order in which they are
 * issued. */
#include "check/checker.h"

#include <inttypes.h>

static uint64_t bit_of(int64_t id)
{
    return UINT64_C(1) << (id & 63);
}

static void fix_with_wait(jm_diag diag, const jm_launch *launch, const jm_flag *flag, const char *where)
{
    jm_text call = {0};
    jm_spell_flag(&call, launch, "wait", flag->from, flag->to, flag->id);
    jm_fix(diag, "add %s %s", jm_text_string(&call), where);
    jm_text_free(&call);
}

static void check_set(jm_watch *watch, const jm_event *event)
{
    const jm_flag *flag = event->flag;
    int ids = watch->launch->chip->architecture->event_ids;
    if (flag->id >= ids && flag->sets == 0) {
        jm_diag diag = jm_core_report(
            event->core, JM_WARNING, JM_PORTABILITY, event->loc,
            "each pair of pipes has event ids 0 to %d; what the chip does with %d is not documented", ids - 1,
            flag->id);
        jm_fix(diag, "use an id from 0 to %d: different pairs of pipes may use the same one", ids - 3);
    }
    if (flag->sets <= flag->waits)
        return;
    /* A flag that is ahead of its waits stays so, and would show again at each later set and at the end. */
    uint64_t *doubled = &watch->cores[event->core_index].doubled_ids[flag->from][flag->to];
    if (*doubled & bit_of(flag->id))
        return;
    *doubled |= bit_of(flag->id);
    jm_diag diag =
        jm_core_report(event->core, JM_ERROR, JM_UNMATCHED_FLAG, event->loc,
                       "flag %d from %s to %s is set again before anything has waited for it", flag->id,
                       jm_pipe_name((jm_pipe)flag->from), jm_pipe_name((jm_pipe)flag->to));
    if (!diag.finding)
        return;
    jm_note(diag, *event->loc, "a flag is one bit, so this set is lost or hangs the core");
    jm_note(diag, *flag->set_loc, "it was set here before");
    fix_with_wait(diag, watch->launch, flag, "between the two sets, or give them different ids");
}

static void check_cross_id(jm_watch *watch, const jm_event *event)
{
    const jm_architecture *chip = watch->launch->chip->architecture;
    int64_t id = event->instruction->operands[1].scalar.i;
    int ids = chip->cross_flag_ids * (chip->links_cube_to_vector ? 2 : 1);
    watch->used_cross_ids |= bit_of(id % chip->cross_flag_ids);
    if (id < ids)
        return;
    jm_diag diag = jm_core_report(event->core, JM_WARNING, JM_PORTABILITY, event->loc,
                                  "the chip keeps only the low bits of a cross-core id, so %" PRId64
                                  " is the same flag as %" PRId64,
                                  id, id % ids);
    jm_fix(diag, "use an id from 0 to 10");
}

void jm_check_flag(jm_watch *watch, const jm_event *event)
{
    jm_op op = event->instruction->op;
    jm_watched_core *core = &watch->cores[event->core_index];
    if (op == JM_OP_SET_CROSS_FLAG || op == JM_OP_WAIT_CROSS_FLAG)
        check_cross_id(watch, event);
    if (op != JM_OP_SET_FLAG)
        return;
    core->has_flags = true;
    core->used_ids[event->flag->from][event->flag->to] |= bit_of(event->flag->id);
    check_set(watch, event);
}

static void report_left_set(const jm_watch *watch, jm_core *core, const jm_flag *flag)
{
    jm_diag diag = jm_core_report(core, JM_ERROR, JM_UNMATCHED_FLAG, flag->set_loc,
                                  "flag %d from %s to %s is still set when the kernel ends", flag->id,
                                  jm_pipe_name((jm_pipe)flag->from), jm_pipe_name((jm_pipe)flag->to));
    if (!diag.finding)
        return;
    jm_note(diag, *flag->set_loc,
            "nothing waits for its last set, so a wait in the next kernel will pass too early");
    fix_with_wait(diag, watch->launch, flag, "at the end of the scope, after any loop");
}

void jm_check_flags_left(jm_watch *watch, int core, const jm_flag *flags, int count)
{
    const jm_watched_core *watched = &watch->cores[core];
    for (const jm_flag *flag = flags; flag < flags + count; flag++) {
        if (flag->is_generated || !flag->raised || (flag->from != JM_PIPE_ALL && flag->to == JM_PIPE_ALL))
            continue;
        if (flag->from == JM_PIPE_ALL) {
            jm_diag diag =
                jm_core_report(watched->core, JM_WARNING, JM_UNMATCHED_FLAG, flag->set_loc,
                               "cross-core flag %d is still raised when the kernel ends", flag->id);
            jm_fix(diag,
                   "wait for it once for each set, so that the next kernel does not take it for its own");
        } else if (!(watched->doubled_ids[flag->from][flag->to] & bit_of(flag->id))) {
            report_left_set(watch, watched->core, flag);
        }
    }
}
