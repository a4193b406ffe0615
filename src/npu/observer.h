/* How the checker and the clock watch the virtual NPU.
 *
 * An observer is a table of hooks; all but the first three may be NULL. It has one state for the launch, and
 * one for each group: a Cube core with its Vector cores, which runs one block after another. The hooks of one
 * group are never called at the same time, but those of different groups are.
 *
 * Every instruction is first issued, in program order, and then carried out, in an order that the syncs
 * allow. What an observer needs to carry from one of these moments to a later one goes into a stamp, which
 * the NPU stores: from an issue to the instruction's turn, and from a set to its wait. */
#ifndef JM_NPU_OBSERVER_H
#define JM_NPU_OBSERVER_H

#include "npu/findings.h"
#include "npu/npu.h"
#include "npu/place.h"

enum { JM_MAX_OBSERVERS = 2, JM_STAMP_WORDS = 18 };
/* Deeper than the chip's queues, because composite calls reach them as several steps and flags. */
enum { JM_QUEUE_SLOTS = 64 };

/* Where several sets release one wait, it gets the largest of each word. */
typedef struct jm_stamp {
    int64_t words[JM_STAMP_WORDS];
} jm_stamp;

/* Cross-core flags have JM_PIPE_ALL as their source, and one of these in place of a destination. */
typedef enum jm_channel {
    JM_INBOX,           /* signals that have reached this core */
    JM_SENT_TO_BLOCKS,  /* mode 0; this and the next four wait for the other cores that must take part */
    JM_SENT_TO_VECTORS, /* mode 1 */
    JM_SENT_TO_CUBE,    /* mode 2 */
    JM_AT_SYNC_ALL,
    JM_AT_SYNC_KIND,
    JM_PAST_SYNC_ALL
} jm_channel;

/* A flag that a core has used in this block. It counts its sets, so that a schedule cannot lose one. */
typedef struct jm_flag {
    int from, to, id;
    bool is_generated;
    int64_t sets, waits;      /* issued so far, within a core */
    int64_t fired, raised;    /* sets carried out, and those of them that no wait has taken yet */
    const jm_loc *set_loc;    /* of the latest set that was issued, or that arrived from another core */
    const jm_loc *holder_loc; /* of a lock, whose `to` is JM_PIPE_ALL, if `from` was the last to ask for it */
    struct jm_signal *oldest, *newest;
} jm_flag;

typedef struct jm_event {
    jm_core *core;
    int core_index; /* within the block */
    jm_pipe pipe;   /* where it runs; a barrier over all pipes runs on S */
    int64_t number; /* rises with each thing that the core issues in this block, from 1 */
    const jm_loc *loc;
    const jm_instruction *instruction; /* NULL for a task */
    jm_flag *flag;                     /* of a set or wait within the core, or of a cross-core wait */
} jm_event;

/* One access of the scalar unit. Unlike other places, this is always inside its memory or tensor. */
typedef struct jm_scalar_access {
    jm_core *core;
    int core_index;
    const jm_placement *buffer;
    int memory;
    int64_t base, offset; /* as in jm_place */
    const jm_loc *loc;
} jm_scalar_access;

/* Cores of every block have met at a mode 0 flag or a sync_all. */
typedef struct jm_meeting {
    unsigned kinds;   /* of core, a bit each */
    bool is_complete; /* every core that has a program took part, with all its work finished */
    int group_count;
    void *const *groups;
    jm_stamp *const *stamps; /* what each group's cores sent; change it to what they are to receive */
    jm_findings *findings;
} jm_meeting;

struct jm_observer {
    void *context;
    /* Both return their state, or NULL when there is no memory. */
    void *(*begin_launch)(void *context, const jm_launch *launch);
    void *(*open_group)(void *launch_state);
    /* Frees the states. `findings` is NULL when the launch was cut short. False when memory ran out. */
    bool (*end_launch)(void *launch_state, void *const *groups, int group_count, jm_findings *findings);
    void (*meet)(void *launch_state, const jm_meeting *meeting);

    /* An observer with these two gets a group for each seat, opened in order. They advance in rounds, and a
     * core that is ahead is held soon after. `end_round` is false when memory ran out. */
    bool (*end_round)(void *launch_state);
    bool (*is_ahead)(void *group, int core_index);

    void (*begin_block)(void *group, int64_t block);
    /* As soon as a core has run its program and its pipes are idle. */
    void (*finish_core)(void *group, int core_index);
    /* For each core that had a program or was sent a flag, once the whole block has run to its end. */
    void (*end_core)(void *group, jm_core *core, int core_index, const jm_flag *flags, int flag_count);
    void (*end_block)(void *group);

    /* `keep` comes back as `issued` below. Both are NULL when the event is carried out at once. */
    void (*issue)(void *group, const jm_event *event, jm_stamp *keep);

    /* Once the values of a regular instruction have been computed. There is a place for each operand. */
    void (*execute)(void *group, const jm_event *event, const jm_stamp *issued, const jm_place *places);
    void (*signal)(void *group, const jm_event *event, const jm_stamp *issued, jm_stamp *out);
    void (*wait)(void *group, const jm_event *event, const jm_stamp *issued, const jm_stamp *signal);
    /* `pipe` has finished its earlier work; it may be JM_PIPE_ALL, as it is at the start of a sync_all. */
    void (*barrier)(void *group, const jm_event *event, const jm_stamp *issued, jm_pipe pipe);

    /* A task or an irregular instruction declares each access just before it makes it. */
    void (*touch)(void *group, const jm_event *event, const jm_stamp *issued, const jm_place *place,
                  const jm_loc *loc);
    /* With values and the checker off: whether the task is known from an earlier run, and need not run. */
    bool (*recall)(void *group, const jm_event *event, const jm_stamp *issued, const jm_task *task);
    void (*effort)(void *group, const jm_event *event, const jm_stamp *issued, const jm_effort *effort);
    void (*end_task)(void *group, const jm_event *event, const jm_stamp *issued);

    void (*compute)(void *group, int core_index, int64_t steps);
    void (*pause)(void *group, int core_index, const jm_loc *loc);
    jm_origin (*load)(void *group, const jm_scalar_access *access);
    void (*store)(void *group, const jm_scalar_access *access, jm_scalar value, jm_origin origin);

    /* As the calls of npu.h that they serve. */
    void (*depends_on)(void *group, jm_core *core, jm_origin origin, const jm_loc *loc);
    bool (*read_origins)(void *group, const jm_place *place, const jm_loc *loc, jm_origin *origins);
    void (*write_origins)(void *group, const jm_event *event, const jm_place *place, const jm_loc *loc,
                          const jm_origin *origins);
};

static inline jm_core_kind jm_kind_of_core(int core_index)
{
    return core_index == JM_CUBE_CORE ? JM_CUBE : JM_VECTOR;
}

static inline bool jm_has_program(const jm_launch *launch, int core_index)
{
    bool exists =
        core_index == JM_CUBE_CORE ? launch->cubes > 0 : core_index - JM_FIRST_VECTOR_CORE < launch->vectors;
    return exists && launch->program[jm_kind_of_core(core_index)];
}

/* Two blocks of a single Vector core can share a Cube core's place. */
static inline int jm_blocks_per_group(const jm_launch *launch)
{
    return !launch->cubes && launch->vectors == 1 ? 2 : 1;
}

/* How many blocks the chip runs at once. Block b has seat b modulo that. */
static inline int jm_seats_of(const jm_launch *launch)
{
    return (int)jm_min(launch->chip->cube_cores * jm_blocks_per_group(launch), launch->blocks);
}

/* Whether each instruction of the pipe finishes before the next starts, as far as a kernel can tell. */
static inline bool jm_runs_in_order(const jm_launch *launch, jm_pipe pipe)
{
    if (pipe == JM_PIPE_V)
        return launch->vendor_sync || launch->chip->architecture->orders_vector_pipe;
    return pipe == JM_PIPE_S || pipe == JM_PIPE_M;
}

/* Appends the call that sets or waits for a flag within a core, as the launch's dialect spells it. */
void jm_spell_flag(jm_text *text, const jm_launch *launch, const char *verb, int from, int to, int id);

#endif
