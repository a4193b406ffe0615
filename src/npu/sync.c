/* What each sync instruction does, when it is issued and when its pipe reaches it. */
#include "npu/machine.h"

#include <inttypes.h>

/* In mode 4 the Cube core knows the second Vector core's flags by this bit of their ids. */
enum { SECOND_VECTOR_BIT = 16 };
/* The operand that an issued lock gains: how many of its holder's unlocks are for earlier ones. */
enum { TICKET = 2 };

/* ---- Between cores ---- */

static int64_t operand(const jm_event *event, int index)
{
    return event->instruction->operands[index].scalar.i;
}

/* The chip keeps only the low bits of a user's id. */
static int cross_id(const jm_event *event, bool may_name_a_vector)
{
    int ids = event->core->group->launch->chip->architecture->cross_flag_ids;
    if (event->instruction->is_generated)
        ids = JM_FLAG_IDS;
    else if (may_name_a_vector && event->core_index == JM_CUBE_CORE)
        ids = 2 * SECOND_VECTOR_BIT;
    return (int)(operand(event, 1) & (ids - 1));
}

/* Where a cross-core set goes. */
typedef struct route {
    int channel;      /* where it waits for the sets of other cores, or JM_INBOX */
    jm_flag *partner; /* the other Vector core's set, which this one completes */
    unsigned targets; /* the cores that it reaches now */
    int id;
} route;

static route route_of(const jm_event *event)
{
    const jm_group *group = event->core->group;
    int mode = (int)operand(event, 2), id = cross_id(event, mode == 4);
    unsigned vectors = (JM_BIT(group->launch->vectors) - 1) << JM_FIRST_VECTOR_CORE;
    if (mode == 0)
        return (route){JM_SENT_TO_BLOCKS, NULL, 0, id};
    if (event->core_index == JM_CUBE_CORE && mode == 4) {
        unsigned target = JM_BIT(JM_FIRST_VECTOR_CORE + !!(id & SECOND_VECTOR_BIT));
        return (route){JM_INBOX, NULL, target & vectors, id & ~SECOND_VECTOR_BIT};
    }
    if (event->core_index == JM_CUBE_CORE)
        return (route){JM_INBOX, NULL, mode == 2 ? vectors : 0, id};
    if (mode == 4)
        return (route){JM_INBOX, NULL, JM_BIT(JM_CUBE_CORE),
                       id | jm_core_vector_id(event->core) * SECOND_VECTOR_BIT};

    unsigned targets = mode == 1 ? vectors : JM_BIT(JM_CUBE_CORE);
    if (group->launch->vectors == 1)
        return (route){JM_INBOX, NULL, targets, id};
    int channel = mode == 1 ? JM_SENT_TO_VECTORS : JM_SENT_TO_CUBE;
    const jm_core *other = &group->cores[JM_BLOCK_CORES - event->core_index];
    jm_flag *partner = jm_find_flag(other, event->instruction->is_generated, JM_PIPE_ALL, channel, id);
    return partner && partner->raised ? (route){JM_INBOX, partner, targets, id}
                                      : (route){channel, NULL, 0, id};
}

/* Holding the set gives the other core every chance to catch up, so an overflow that remains is certain. */
const jm_core *jm_overflowed_by(const jm_event *event)
{
    const jm_group *group = event->core->group;
    if (event->instruction->is_generated)
        return NULL;
    route to = route_of(event);
    for (const jm_core *target = group->cores; target < group->cores + JM_BLOCK_CORES; target++) {
        const jm_flag *inbox = jm_find_flag(target, false, JM_PIPE_ALL, JM_INBOX, to.id);
        if (to.targets & JM_BIT(target->index) && inbox &&
            inbox->raised >= group->launch->chip->architecture->cross_flag_limit)
            return target;
    }
    return NULL;
}

static void send(const jm_event *event, jm_signal *signal)
{
    jm_group *group = event->core->group;
    bool is_generated = event->instruction->is_generated;
    route to = route_of(event);
    if (to.channel != JM_INBOX) {
        jm_deliver(event->core, is_generated, to.channel, to.id, event->loc, signal);
        return;
    }
    if (to.partner)
        signal = jm_join_signals(group, signal, jm_lower_flag(to.partner));
    for (int i = 0; i < JM_BLOCK_CORES; i++)
        if (to.targets & JM_BIT(i))
            jm_deliver(&group->cores[i], is_generated, JM_INBOX, to.id, event->loc,
                       jm_copy_signal(group, signal));
    jm_recycle(group, signal);
}

/* ---- Carrying out ---- */

static jm_signal *make_signal(const jm_event *event, const jm_stamp *stamps)
{
    jm_group *group = event->core->group;
    jm_signal *signal = jm_new_signal(group);
    if (signal)
        JM_OBSERVE(group, signal, event, JM_OWN(stamps), &signal->stamps[o]);
    return signal;
}

bool jm_can_run(const jm_event *event)
{
    switch (event->instruction->op) {
    case JM_OP_WAIT_FLAG:
    case JM_OP_WAIT_CROSS_FLAG:
    case JM_OP_SYNC_ALL:
        return event->flag->raised > 0;
    case JM_OP_LOCK:
        return event->flag->raised > 0 && event->flag->fired - event->flag->raised == operand(event, TICKET);
    case JM_OP_SET_CROSS_FLAG:
        return !jm_overflowed_by(event);
    default:
        return true;
    }
}

void jm_run_sync(const jm_event *event, const jm_stamp *stamps)
{
    jm_group *group = event->core->group;
    switch (event->instruction->op) {
    case JM_OP_SET_FLAG:
    case JM_OP_UNLOCK:
        jm_raise_flag(event->flag, make_signal(event, stamps));
        break;
    case JM_OP_SET_CROSS_FLAG:
        send(event, make_signal(event, stamps));
        break;
    case JM_OP_BARRIER:
        JM_OBSERVE(group, barrier, event, JM_OWN(stamps), (jm_pipe)operand(event, 0));
        break;
    default: {
        jm_signal *signal = jm_lower_flag(event->flag);
        if (signal)
            JM_OBSERVE(group, wait, event, JM_OWN(stamps), &signal->stamps[o]);
        jm_recycle(group, signal);
        group->changes += event->flag->from == JM_PIPE_ALL;
    }
    }
}

/* ---- Issuing ---- */

static bool id_is_valid(const jm_event *event, int64_t id)
{
    if (id >= 0 && id < JM_FLAG_IDS)
        return true;
    const jm_architecture *chip = event->core->group->launch->chip->architecture;
    bool is_local = event->instruction->op == JM_OP_SET_FLAG || event->instruction->op == JM_OP_WAIT_FLAG;
    jm_diag diag = jm_core_report(event->core, JM_FATAL, JM_INVALID, event->loc,
                                  "there is no flag with id %" PRId64, id);
    jm_fix(diag, "use an id from 0 to %d", (is_local ? chip->event_ids : chip->cross_flag_ids) - 1);
    return false;
}

/* As in the vendor's library, a sync on a pipe of the other kind of core does nothing on this one. */
static bool issue_flag(jm_event *event)
{
    jm_pipe from = (jm_pipe)operand(event, 0), to = (jm_pipe)operand(event, 1);
    if (from == JM_PIPE_ALL || to == JM_PIPE_ALL) {
        jm_diag diag =
            jm_core_report(event->core, JM_FATAL, JM_INVALID, event->loc, "a flag joins two pipes, not all");
        jm_fix(diag, "name the pipes, or use a barrier");
        return false;
    }
    if (!id_is_valid(event, operand(event, 2)))
        return false;
    if (!jm_has_pipe(event->core, from) || !jm_has_pipe(event->core, to))
        return true;
    jm_flag *flag =
        jm_get_flag(event->core, event->instruction->is_generated, from, to, (int)operand(event, 2));
    bool is_set = event->instruction->op == JM_OP_SET_FLAG;
    event->flag = flag;
    event->pipe = is_set ? from : to;
    bool goes_on = jm_submit(event, NULL);
    jm_count_issued_flag(flag, event->instruction);
    return goes_on;
}

/* A lock is a flag from the pipe that asked for it last, to whichever asks next. */
static bool issue_lock(jm_event event)
{
    const jm_instruction *issued = event.instruction;
    jm_core *core = event.core;
    int id = (int)operand(&event, 1);
    event.pipe = (jm_pipe)operand(&event, 0);
    if (!id_is_valid(&event, operand(&event, 1)))
        return false;
    if (event.pipe == JM_PIPE_ALL || !jm_has_pipe(core, event.pipe))
        return true;
    jm_flag *own = jm_get_flag(core, issued->is_generated, event.pipe, JM_PIPE_ALL, id);
    if (issued->op == JM_OP_UNLOCK) {
        event.flag = own;
        own->set_loc = event.loc;
        own->sets++;
        return jm_submit(&event, NULL);
    }
    for (int pipe = 0; pipe < JM_PIPE_COUNT; pipe++) {
        jm_flag *other = jm_find_flag(core, issued->is_generated, pipe, JM_PIPE_ALL, id);
        event.flag = other && other->holder_loc ? other : event.flag;
    }
    if (event.flag)
        event.flag->holder_loc = NULL;
    own->holder_loc = event.loc;
    if (!event.flag)
        return true;
    jm_operand operands[] = {
        issued->operands[0], issued->operands[1], {.dtype = JM_I64, .scalar.i = event.flag->waits++}};
    jm_instruction in_turn = *issued;
    in_turn.operands = operands;
    in_turn.operand_count = JM_COUNT(operands);
    event.instruction = &in_turn;
    return jm_submit(&event, NULL);
}

/* Points the event at the pipe of its first operand. All pipes are reached through an idle scalar unit. */
static bool choose_pipe(jm_event *event)
{
    jm_pipe pipe = (jm_pipe)operand(event, 0);
    event->pipe = pipe != JM_PIPE_ALL && jm_has_pipe(event->core, pipe) ? pipe : JM_PIPE_S;
    return pipe != JM_PIPE_ALL || jm_drain_core(event->core);
}

static bool issue_cross_set(jm_event *event)
{
    int64_t mode = operand(event, 2);
    bool has_mode_4 = event->core->group->launch->chip->architecture->links_cube_to_vector;
    if (mode < 0 || (mode > 2 && !(mode == 4 && has_mode_4))) {
        jm_diag diag = jm_core_report(event->core, JM_FATAL, JM_INVALID, event->loc,
                                      "this chip has no cross-core mode %" PRId64, mode);
        jm_fix(diag, "use 0 between blocks, 1 between the Vector cores, or 2 between them and the Cube core");
        return false;
    }
    if (!id_is_valid(event, operand(event, 1)) || !choose_pipe(event))
        return false;
    if (operand(event, 0) == JM_PIPE_ALL)
        JM_OBSERVE(event->core->group, barrier, event, NULL, JM_PIPE_ALL);
    return jm_submit(event, NULL);
}

static bool issue_cross_wait(jm_event *event)
{
    bool holds_one_pipe = event->core->group->launch->chip->architecture->links_cube_to_vector;
    jm_pipe pipe = (jm_pipe)operand(event, 0);
    if (!id_is_valid(event, operand(event, 1)))
        return false;
    event->pipe = holds_one_pipe && pipe != JM_PIPE_ALL && jm_has_pipe(event->core, pipe) ? pipe : JM_PIPE_S;
    event->flag = jm_get_flag(event->core, event->instruction->is_generated, JM_PIPE_ALL, JM_INBOX,
                              cross_id(event, holds_one_pipe));
    return jm_submit(event, NULL);
}

static bool issue_sync_all(jm_event *event)
{
    jm_core *core = event->core;
    if (!jm_drain_core(core))
        return false;
    event->pipe = JM_PIPE_S;
    event->flag = jm_get_flag(core, false, JM_PIPE_ALL, JM_PAST_SYNC_ALL, 0);
    JM_OBSERVE(core->group, issue, event, NULL);
    JM_OBSERVE(core->group, barrier, event, NULL, JM_PIPE_ALL);
    jm_deliver(core, false, operand(event, 0) ? JM_AT_SYNC_KIND : JM_AT_SYNC_ALL, 0, event->loc,
               make_signal(event, NULL));
    return jm_hold_scalar_unit(event);
}

static bool is_omitted(const jm_event *event)
{
    const jm_launch *launch = event->core->group->launch;
    for (int i = 0; i < launch->omitted_count; i++)
        if (jm_same_loc(launch->omitted[i], *event->loc))
            return !event->instruction->is_generated;
    return false;
}

bool jm_issue_sync(jm_event *event)
{
    if (is_omitted(event))
        return true;
    switch (event->instruction->op) {
    case JM_OP_BARRIER:
        if (!jm_has_pipe(event->core, (jm_pipe)operand(event, 0)))
            return true;
        return choose_pipe(event) && jm_submit(event, NULL);
    case JM_OP_SET_CROSS_FLAG:
        return issue_cross_set(event);
    case JM_OP_WAIT_CROSS_FLAG:
        return issue_cross_wait(event);
    case JM_OP_SYNC_ALL:
        return issue_sync_all(event);
    case JM_OP_LOCK:
    case JM_OP_UNLOCK:
        return issue_lock(*event);
    default:
        return issue_flag(event);
    }
}
