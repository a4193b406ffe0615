/* Event ids, flags, barriers, and the signals between cores. */
#include "ascendc/bridge.h"
#include "npu/observer.h"

#include <inttypes.h>

static jm_pipe pipe_of(jm_ac_core *core, int pipe, bool may_be_all)
{
    if (pipe < 0 || pipe >= JM_PIPE_COUNT + may_be_all)
        jm_ac_refuse(core, JM_INVALID, "name one pipe, such as PIPE_V", "this call cannot take that pipe");
    return (jm_pipe)pipe;
}

/* ---- Within a core ---- */

static int free_event(jm_ac_core *core, jm_pipe from, jm_pipe to)
{
    int id = __builtin_ctz(~(unsigned)core->reserved_ids[from][to]);
    if (id >= jm_ac_chip(core)->event_ids)
        jm_ac_refuse(
            core, JM_CAPACITY,
            "use fewer buffers at this position, call FreeAllEvent on queues that are done, and release "
            "each id that was allocated",
            "all %d ids of the event %s_%s are in use", id, jm_pipe_name(from), jm_pipe_name(to));
    return id;
}

int jm_ac_take_event(jm_ac_core *core, jm_pipe from, jm_pipe to)
{
    int id = free_event(core, from, to);
    core->reserved_ids[from][to] |= JM_BIT(id);
    return id;
}

void jm_ac_release_event(jm_ac_core *core, jm_pipe from, jm_pipe to, int id)
{
    core->reserved_ids[from][to] &= ~JM_BIT(id);
}

int jumar_ac_find_event(jumar_ac_site at, int from, int to, int reserves)
{
    jm_ac_core *core = jm_ac_enter(at);
    if (!core)
        return 0;
    return (reserves ? jm_ac_take_event : free_event)(core, pipe_of(core, from, false),
                                                      pipe_of(core, to, false));
}

void jumar_ac_release_event(jumar_ac_site at, int from, int to, int64_t id)
{
    jm_ac_core *core = jm_ac_enter(at);
    if (core && id >= 0 && id < jm_ac_chip(core)->event_ids)
        jm_ac_release_event(core, pipe_of(core, from, false), pipe_of(core, to, false), (int)id);
}

void jm_ac_flag(jm_ac_core *core, jm_op op, jm_pipe from, jm_pipe to, int64_t id)
{
    JM_AC_ISSUE(core, op, jm_ac_int(from), jm_ac_int(to), jm_ac_int(id));
}

void jm_ac_order(jm_ac_core *core, jm_pipe from, jm_pipe to)
{
    jm_operand operands[] = {jm_ac_int(from), jm_ac_int(to), jm_ac_int(0)};
    jm_instruction set = {.op = JM_OP_SET_FLAG,
                          .is_generated = true,
                          .operand_count = JM_COUNT(operands),
                          .operands = operands,
                          .loc = &core->site->loc},
                   wait = set;
    wait.op = JM_OP_WAIT_FLAG;
    core->has_issued = false;
    if (!jm_core_issue(core->npu, &set) || !jm_core_issue(core->npu, &wait))
        jm_ac_stop(core);
}

void jumar_ac_set_flag(jumar_ac_site at, int from, int to, int64_t id)
{
    jm_ac_core *core = jm_ac_enter(at);
    if (core)
        jm_ac_flag(core, JM_OP_SET_FLAG, pipe_of(core, from, false), pipe_of(core, to, false), id);
}

void jumar_ac_wait_flag(jumar_ac_site at, int from, int to, int64_t id)
{
    jm_ac_core *core = jm_ac_enter(at);
    if (core)
        jm_ac_flag(core, JM_OP_WAIT_FLAG, pipe_of(core, from, false), pipe_of(core, to, false), id);
}

void jumar_ac_barrier(jumar_ac_site at, int pipe)
{
    jm_ac_core *core = jm_ac_enter(at);
    if (core && pipe == JM_PIPE_S)
        jm_ac_refuse(core, JM_INVALID, "remove it: the scalar unit runs in order",
                     "there is no barrier on PIPE_S");
    if (core)
        JM_AC_ISSUE(core, JM_OP_BARRIER, jm_ac_int(pipe_of(core, pipe, true)));
}

/* ---- Between cores ---- */

static void check_task_type(jm_ac_core *core)
{
    jm_ac_choice choice = core->run->choice;
    if (choice.authority >= JM_AC_KERNEL && choice.type <= JUMAR_AC_AIC_ONLY)
        jm_fix(JM_AC_REPORT(core, JM_WARNING, JM_PORTABILITY,
                            "on the chip, a kernel of an _ONLY task type has no flags between cores"),
               "declare KERNEL_TYPE_MIX_%s_1_0", core->kind == JM_CUBE ? "AIC" : "AIV");
}

static void check_residence(jm_ac_core *core)
{
    const jm_launch *launch = &core->run->launch;
    if (launch->blocks > jm_seats_of(launch))
        jm_ac_refuse(core, JM_DEADLOCK, "launch no more than that, and loop over the work inside them",
                     "this waits for other blocks, but the launch has %" PRId64
                     " and the chip runs %d at a time",
                     launch->blocks, jm_seats_of(launch));
}

void jumar_ac_set_cross_flag(jumar_ac_site at, int mode, int pipe, int64_t id)
{
    jm_ac_core *core = jm_ac_enter(at);
    if (!core)
        return;
    if (pipe == JM_PIPE_S && !jm_ac_is_950(core))
        jm_ac_refuse(core, JM_INVALID, "name the pipe whose work the other core waits for, such as PIPE_MTE3",
                     "PIPE_S cannot set a flag between cores");
    if (mode != 0) {
        jm_ac_want(core, JM_CUBE);
        jm_ac_want(core, JM_VECTOR);
    } else {
        check_residence(core);
    }
    check_task_type(core);
    JM_AC_ISSUE(core, JM_OP_SET_CROSS_FLAG, jm_ac_int(pipe_of(core, pipe, false)), jm_ac_int(id),
                jm_ac_int(mode));
}

void jumar_ac_wait_cross_flag(jumar_ac_site at, int pipe, int64_t id)
{
    jm_ac_core *core = jm_ac_enter(at);
    if (core)
        JM_AC_ISSUE(core, JM_OP_WAIT_CROSS_FLAG, jm_ac_int(pipe_of(core, pipe, true)), jm_ac_int(id));
}

void jumar_ac_sync_all(jumar_ac_site at, int vectors_only, int64_t cores)
{
    jm_ac_core *core = jm_ac_enter(at);
    if (!core || (vectors_only && core->kind == JM_CUBE))
        return;
    int64_t all = core->run->launch.blocks * core->run->launch.vectors;
    if (cores && cores != all && cores != core->run->launch.blocks)
        jm_ac_refuse(core, JM_INVALID, "launch only the cores that take part",
                     "a SyncAll of %" PRId64 " out of %" PRId64 " cores is not built", cores, all);
    check_residence(core);
    JM_AC_ISSUE(core, JM_OP_SYNC_ALL, jm_ac_int(vectors_only));
}

/* ---- Signals through GM ---- */

/* Every core gets a turn between a few polls of any other, so a stillness this long is for ever. */
static void await_word(jm_ac_core *core, const int32_t *word, int32_t wanted)
{
    enum { PATIENCE = 1000 };
    jm_ac_run *run = core->run;
    int64_t cores = run->launch.blocks * (run->launch.cubes + run->launch.vectors);
    run->idle_cores++;
    for (int still = 0; __atomic_load_n(word, __ATOMIC_ACQUIRE) != wanted;) {
        still = run->idle_cores == cores ? still + 1 : 0;
        if (still > PATIENCE)
            jm_ac_refuse(
                core, JM_DEADLOCK,
                "zero the workspace first, and give each IBSet one IBWait with its block and event id",
                "this waits forever for a signal through global memory to be %s",
                wanted ? "raised" : "taken");
        if (!jm_core_poll(core->npu))
            jm_ac_stop(core);
    }
    run->idle_cores--;
}

void jumar_ac_signal(jumar_ac_site at, const jumar_ac_tensor *board, int64_t block, int64_t id, int raises)
{
    jm_ac_core *core = jm_ac_enter_on(at, JM_VECTOR);
    if (!core)
        return;
    const jm_launch *launch = &core->run->launch;
    jumar_ac_tensor words = jm_ac_admit(core, board, JM_BIT(JM_GM));
    const jm_tensor *tensor = &launch->tensors[words.buffer->as[0].tensor];
    int64_t index = jm_ac_field(core, "eventID", id, 16) * launch->blocks * launch->vectors +
                    jm_ac_field(core, "blockIdx", block, 16);
    int64_t offset = words.offset + index * JM_AC_BLOCK;
    if (offset < 0 || offset + JM_AC_BLOCK > tensor->bytes)
        jm_ac_refuse(core, JM_OUT_OF_BOUNDS, "give it 32 bytes for each core and event id",
                     "this signal lies outside `%s`", jm_ac_name(words));
    check_residence(core);
    JM_AC_ISSUE(core, JM_OP_BARRIER, jm_ac_int(JM_PIPE_ALL));
    pthread_mutex_lock(&core->run->lock);
    core->run->launch.has_unseen_order = true;
    pthread_mutex_unlock(&core->run->lock);
    int32_t *word = (int32_t *)(tensor->data + offset);
    await_word(core, word, !raises);
    core->run->has_written = true;
    __atomic_store_n(word, raises != 0, __ATOMIC_RELEASE);
}
