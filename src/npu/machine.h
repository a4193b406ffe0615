/* The virtual NPU's own state, shared by the files of this folder. */
#ifndef JM_NPU_MACHINE_H
#define JM_NPU_MACHINE_H

#include "base/coroutine.h"
#include "base/pool.h"
#include "npu/observer.h"
#include "npu/print.h"

#include <stdatomic.h>

/* A flag's key: who made it, its source, its destination and its id. */
enum { JM_FLAG_IDS = 256, JM_FLAG_KEYS = 2 * 8 * 8 * JM_FLAG_IDS };

typedef struct jm_run jm_run;
typedef struct jm_group jm_group;
typedef struct jm_site_plan jm_site_plan;

/* One set, on its way to a wait. */
typedef struct jm_signal {
    struct jm_signal *next;
    jm_stamp stamps[JM_MAX_OBSERVERS];
} jm_signal;

/* Something issued, with all that it needs in order to run later. */
typedef struct jm_entry {
    jm_event event;
    bool is_done; /* it overtook an earlier entry */
    jm_instruction instruction;
    jm_task task;
    void *captured;
    size_t captured_capacity;
    jm_stamp stamps[JM_MAX_OBSERVERS];
    jm_operand operands[JM_MAX_OPERANDS];
} jm_entry;

typedef struct jm_queue {
    int head, count;
    unsigned eagerness; /* under the random schedule */
    jm_entry *entries;
} jm_queue;

static inline jm_entry *jm_queued(const jm_queue *queue, int position)
{
    return &queue->entries[(unsigned)(queue->head + position) % JM_QUEUE_SLOTS];
}

/* Host memory that is kept from launch to launch, and only grows. */
typedef struct jm_storage {
    uint8_t *bytes;
    size_t capacity;
} jm_storage;

/* Bytes of an on-chip memory that have been loaded, but still lie at `source`: see loan.c. */
typedef struct jm_loan {
    int64_t begin, end;
    int64_t overwritten; /* the bytes before `begin` that it has lost */
    const uint8_t *source;
    jm_view view; /* of the tensor, from `source` on, in the shape that it has on the chip */
    bool is_read; /* its rows have been, where they lie */
    bool is_in_fractals;
    jm_matrix fractals; /* where it belongs, if so */
} jm_loan;

enum { JM_MAX_LOANS = 8, JM_PLANS = 256 };

/* An on-chip memory. Each 64th of it is cleared when a block first uses it, unless that use overwrites it. */
typedef struct jm_memory {
    jm_storage storage;
    int64_t capacity;
    int granule_shift;
    uint64_t ready, lent; /* a bit for each 64th */
    int loan_count;
    jm_loan loans[JM_MAX_LOANS];
} jm_memory;

typedef enum jm_core_state {
    JM_FINISHED,
    JM_READY,
    JM_BLOCKED, /* nothing of it can run until another core acts */
    JM_PAUSED   /* for the caller's poll function, which must not run on a core's stack */
} jm_core_state;

struct jm_core {
    jm_group *group;
    int index;
    jm_core_state state;
    bool has_program, is_on_own_stack;
    bool is_eager; /* what can run does so when it is issued, and no sync is left out */
    int running_tasks;
    int64_t issued;
    int queued; /* over all pipes */
    jm_queue queues[JM_PIPE_COUNT];
    const jm_event *held; /* the sync that the scalar unit waits at */
    jm_coroutine *coroutine;
    jm_storage frame, task_scratch; /* for a task on S, which may wait for others */
    jm_text output;
    jm_flag *flags;
    int flag_count;
    jm_site_plan *plans;
    int planned_sites[JM_PLANS];
    uint16_t flag_by_key[JM_FLAG_KEYS]; /* its position plus one */
};

typedef struct jm_kept_printout {
    int64_t turn;
    jm_printout printout;
} jm_kept_printout;

/* A Cube core and its Vector cores, which run one block after another on one host thread at a time. */
struct jm_group {
    jm_run *run;
    const jm_launch *launch;
    jumar_schedule schedule;
    int64_t turn, block;
    bool is_over;      /* every core is to return */
    bool is_on_caller; /* the launching thread is running it */
    int64_t budget;    /* of work, until the next look at the outside world */
    int64_t changes;   /* counts what one core did that another may be waiting for */
    uint64_t random;

    int observer_count;
    const jm_observer *observers[JM_MAX_OBSERVERS];
    void *states[JM_MAX_OBSERVERS];

    jm_memory memories[JM_BLOCK_MEMORIES];
    jm_storage scratch, task_scratch; /* nothing else runs while an instruction does, or a task on V */
    jm_signal *spare_signals;
    jm_findings findings;
    jm_scene scene;
    int64_t scene_turn;
    jm_kept_printout *printouts;
    size_t printout_count;
    int64_t *printed; /* bytes so far, for each core of the chip */
    jm_core cores[JM_BLOCK_CORES];
};

struct jm_run {
    const jm_launch *launch;
    jumar_launch_options options;
    void *states[JM_MAX_OBSERVERS];
    jm_findings findings;      /* of no one block */
    uint64_t lenders;          /* a bit for each tensor whose loads may be put off */
    uint64_t unread;           /* and for each whose bytes the launch never reads */
    bool is_paced;             /* an observer works between rounds */
    int group_count;           /* when blocks are resident */
    _Atomic int64_t next;      /* block or group to hand out */
    _Atomic int64_t last_turn; /* blocks after it are abandoned */
    _Atomic int status;
    _Atomic bool has_progressed;
    jm_job job;
    bool has_asked_for_help;
    int64_t next_poll_ms;
    jm_group *groups[JM_MAX_THREADS];
};

struct jm_access {
    const jm_event *event;
    const jm_stamp *stamps; /* NULL when it runs at once */
};

/* Calls a hook of each observer. The arguments may use the observer's position, `o`. */
#define JM_OBSERVE(group, hook, ...)                  \
    for (int o = 0; o < (group)->observer_count; o++) \
        if ((group)->observers[o]->hook)              \
    (group)->observers[o]->hook((group)->states[o], __VA_ARGS__)
#define JM_OWN(stamps) ((stamps) ? &(stamps)[o] : NULL)

static inline bool jm_has_pipe(const jm_core *core, jm_pipe pipe)
{
    unsigned cube_only = JM_BIT(JM_PIPE_M) | JM_BIT(JM_PIPE_MTE1) | JM_BIT(JM_PIPE_FIX);
    return !(JM_BIT(pipe) & (core->index == JM_CUBE_CORE ? JM_BIT(JM_PIPE_V) : cube_only));
}

/* ---- launch.c ---- */

/* Ends the group's block, and with it the launch. Always false. */
bool jm_stop_group(jm_group *group, jumar_status status);
/* Notices that the launch is over, and fetches more threads. True when the poll function is due. */
bool jm_look_around(jm_group *group);
void jm_poll_caller(jm_run *run);

/* ---- group.c ---- */

/* NULL when there is no memory. */
jm_group *jm_group_open(jm_run *run);
void jm_group_close(jm_group *group);
void jm_begin_block(jm_group *group, int64_t turn);
/* Runs the cores until all are finished, none can move, or (JM_READY) one has looped for a while. */
jm_core_state jm_run_block(jm_group *group);
/* Makes any core that is not finished return. */
void jm_end_block(jm_group *group);
/* Lets the block's other cores run. */
bool jm_core_yield(jm_core *core, jm_core_state state);
bool jm_take_breath(jm_core *core);
uint64_t jm_next_random(jm_group *group);

enum { JM_WORK_PER_ISSUE = 256 };

/* Accounts for work, roughly in bytes. False when the launch is over. */
static inline bool jm_spend(jm_core *core, int64_t work)
{
    jm_group *group = core->group;
    return (group->budget -= work) > 0 ? !group->is_over : jm_take_breath(core);
}

/* ---- schedule.c ---- */

/* Carries out an event now, or queues it. `task` is set when the event has no instruction. */
bool jm_submit(jm_event *event, const jm_task *task);
/* Holds the scalar unit until it can carry out this sync, and does so. */
bool jm_hold_scalar_unit(const jm_event *event);
/* Holds it until the pipe has finished everything up to that number, or until all pipes are idle. */
bool jm_drain_pipe(jm_core *core, jm_pipe pipe, int64_t number);
bool jm_drain_core(jm_core *core);
/* Whether there was anything that could run. */
bool jm_run_ready(jm_core *core);

/* ---- flag.c. Calls that take a signal consume it, except jm_copy_signal, and accept NULL. ---- */

static inline int jm_flag_key(bool is_generated, int from, int to, int id)
{
    return ((is_generated * 8 + from) * 8 + to) * JM_FLAG_IDS + id;
}

/* NULL when the core has not used it. */
static inline jm_flag *jm_find_flag(const jm_core *core, bool is_generated, int from, int to, int id)
{
    int position = core->flag_by_key[jm_flag_key(is_generated, from, to, id)];
    return position ? &core->flags[position - 1] : NULL;
}

/* Makes it then. */
jm_flag *jm_get_flag(jm_core *core, bool is_generated, int from, int to, int id);
void jm_forget_flags(jm_core *core);
jm_signal *jm_new_signal(jm_group *group);
jm_signal *jm_copy_signal(jm_group *group, const jm_signal *signal);
jm_signal *jm_join_signals(jm_group *group, jm_signal *a, jm_signal *b);
void jm_recycle(jm_group *group, jm_signal *signal);

static inline void jm_raise_flag(jm_flag *flag, jm_signal *signal)
{
    flag->fired++;
    flag->raised++;
    if (!signal)
        return;
    signal->next = NULL;
    *(flag->oldest ? &flag->newest->next : &flag->oldest) = signal;
    flag->newest = signal;
}

static inline jm_signal *jm_lower_flag(jm_flag *flag)
{
    jm_signal *signal = flag->oldest;
    flag->raised--;
    if (signal)
        flag->oldest = signal->next;
    return signal;
}

/* Once a set or a wait within the core has been issued. */
static inline void jm_count_issued_flag(jm_flag *flag, const jm_instruction *instruction)
{
    if (instruction->op == JM_OP_SET_FLAG)
        flag->sets++, flag->set_loc = instruction->loc;
    else
        flag->waits++;
}

/* Raises one of the core's cross-core flags. */
void jm_deliver(jm_core *core, bool is_generated, int channel, int id, const jm_loc *loc, jm_signal *signal);

/* ---- sync.c ---- */

bool jm_issue_sync(jm_event *event);
bool jm_can_run(const jm_event *event);
void jm_run_sync(const jm_event *event, const jm_stamp *stamps);
/* The core whose full counter holds up this cross-core set, or NULL. */
const jm_core *jm_overflowed_by(const jm_event *event);

/* ---- loan.c ---- */

/* Fills in `lenders` and `unread`. */
void jm_survey_tensors(jm_run *run);
/* Whether the instruction is a load that may be put off. `dst` is the place of its first operand. */
bool jm_may_lend(const jm_group *group, const jm_instruction *instruction, const jm_place *dst);
/* Stands in for such a load from `source`, once `dst` has been prepared. False when it must be carried out.
 */
bool jm_try_lending(jm_group *group, const jm_instruction *load, const jm_place *dst, const uint8_t *source);
/* Where the place's first element can be read, if one loan holds all of it. */
const uint8_t *jm_find_lent(const jm_memory *memory, const jm_place *place);
/* The same for a place in fractals, with the view of the tensor that stands for it. */
const uint8_t *jm_find_lent_tile(const jm_memory *memory, const jm_place *place, jm_view *view);
/* The loan that is exactly this place, if its rows lie apart in their tensor and nothing has read them. */
jm_loan *jm_find_unread_rows(jm_memory *memory, const jm_place *place);
/* Makes the copies that reach into [begin, end), except those that are about to be overwritten whole. */
void jm_settle_loans(jm_group *group, jm_memory *memory, int64_t begin, int64_t end, bool is_overwritten);

/* ---- meet.c ---- */

/* Completes the barriers that every block has reached. Whether there were any. */
bool jm_meet(jm_run *run);

/* ---- deadlock.c ---- */

void jm_report_deadlock(jm_group *const *groups, int count);

/* ---- instruction.c and access.c ---- */

/* Holds the scalar unit until no queued work conflicts with the access. */
bool jm_await_conflicts(jm_core *core, const jm_place *place);
/* A reduction's results, scales, and an operand that repeats single elements, may start at any element. */
bool jm_may_be_unaligned(const jm_instruction *instruction, int index);
/* Readies an operand that is inside its memory, and returns what jm_execute needs of it. `is_whole` says that
 * no operand of the instruction is empty. */
uint8_t *jm_reach_operand(jm_group *group, jm_op op, const jm_place *place, bool is_whole);
void jm_run_instruction(const jm_event *event, const jm_stamp *stamps);
void jm_run_task(const jm_event *event, const jm_stamp *stamps, const jm_task *task);

/* ---- scene.c ---- */

/* Keeps the block's buffers, if this finding is a fault that outranks the group's earlier one. */
void jm_take_scene(jm_group *group, jm_severity severity, jm_kind kind, const jm_loc *loc);
/* Moves the groups' foremost scene to the launch's, unless that outranks it, and drops the rest. */
void jm_merge_scenes(jm_group *const *groups, int count, jm_scene *out);

/* ---- debug.c ---- */

/* Moves what the block's cores printed to the group's printouts. */
void jm_keep_output(jm_group *group);
void jm_merge_output(jm_group *const *groups, int count, int64_t last_turn, jm_text *out);
void jm_forget_output(jm_group *group);

#endif
