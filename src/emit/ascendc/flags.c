/* Passes number their flags apart from the user's, but the chip has one set of ids for both. */
#include "emit/ascendc/emitter.h"

/* SyncAll has the cross-core ids from here on. */
enum { EVENT_IDS = 8, CROSS_IDS = 11 };

/* The flags from one pipe to another. */
typedef struct event {
    unsigned users, generated; /* a bit for each id in use */
    unsigned joined;           /* generated ids that must stay next to the one above */
    bool users_lack_ids, generated_lack_ids;
    int ids[EVENT_IDS]; /* of the generated ones */
} event;

typedef struct assigner {
    jm_cce *e;
    event events[JM_PIPE_COUNT][JM_PIPE_COUNT];
    unsigned cross_users;
    /* By the kind of core that waits: 1 more than each generated flag's id, and the next to try. */
    int cross_ids[JM_CORE_KINDS][JM_GENERATED_CROSS_IDS], next_cross_id[JM_CORE_KINDS];
} assigner;

#define S JM_BIT(JM_PIPE_S)
#define V JM_BIT(JM_PIPE_V)
#define M JM_BIT(JM_PIPE_M)
#define MTE1 JM_BIT(JM_PIPE_MTE1)
#define MTE2 JM_BIT(JM_PIPE_MTE2)
#define MTE3 JM_BIT(JM_PIPE_MTE3)
#define FIX JM_BIT(JM_PIPE_FIX)

/* The pipes that each can signal. */
static const unsigned hard_events[JM_PIPE_COUNT] = {
    [JM_PIPE_S] = V | MTE2 | MTE3,
    [JM_PIPE_V] = S | V | MTE2 | MTE3,
    [JM_PIPE_M] = S | MTE1 | MTE2 | FIX,
    [JM_PIPE_MTE1] = M | MTE2 | MTE3 | FIX,
    [JM_PIPE_MTE2] = S | V | M | MTE1 | MTE3 | FIX,
    [JM_PIPE_MTE3] = S | V | MTE1 | MTE2,
    [JM_PIPE_FIX] = S | M | MTE1 | MTE2 | MTE3 | FIX,
};

static bool is_event(const jm_stmt *stmt)
{
    return jm_is_op(stmt, JM_OP_SET_FLAG) || jm_is_op(stmt, JM_OP_WAIT_FLAG);
}

static event *event_of(assigner *self, const jm_stmt *flag)
{
    if (jm_cce_pipe_of(flag, 0) == JM_PIPE_ALL || jm_cce_pipe_of(flag, 1) == JM_PIPE_ALL) {
        self->e->loc = flag->loc;
        jm_cce_refuse(self->e, "a flag on all pipes");
    }
    return &self->events[jm_cce_pipe_of(flag, 0)][jm_cce_pipe_of(flag, 1)];
}

static unsigned ids_within(jm_range range, int count)
{
    unsigned ids = 0;
    for (int id = 0; id < count; id++)
        ids |= id >= range.least && id <= range.most ? JM_BIT(id) : 0;
    return ids;
}

static bool note_event(void *context, jm_stmt *stmt)
{
    assigner *self = context;
    if (!is_event(stmt))
        return true;
    event *flags = event_of(self, stmt);
    jm_range range = jm_range_of(&self->e->facts, stmt->args[2].expr);
    unsigned ids = ids_within(range, EVENT_IDS);
    if (stmt->is_generated) {
        flags->generated |= ids;
        flags->joined |= ids & ids >> 1;
        flags->generated_lack_ids |= range.least < 0 || range.most >= EVENT_IDS;
    } else {
        flags->users |= ids;
        flags->users_lack_ids |= range.most >= EVENT_IDS && range.most <= UINT8_MAX;
    }
    return true;
}

/* Each run of joined ids takes the first gap that the user leaves for it. */
static void choose_ids(event *flags)
{
    unsigned taken = flags->users_lack_ids ? 0 : flags->users;
    for (int id = 0, length; id < EVENT_IDS; id += length) {
        for (length = 1; flags->joined & JM_BIT(id + length - 1);)
            length++;
        if (!(flags->generated & JM_BIT(id)))
            continue;
        int first = taken & (JM_BIT(length) - 1) << id ? 0 : id;
        while (taken & (JM_BIT(length) - 1) << first)
            first++;
        flags->generated_lack_ids |= first + length > EVENT_IDS;
        if (flags->generated_lack_ids)
            return;
        taken |= (JM_BIT(length) - 1) << first;
        for (int i = 0; i < length; i++)
            flags->ids[id + i] = first + i;
    }
}

/* Where the chip has no such flag, or no id is left, the wait becomes a barrier, which covers its set. */
static bool renumber_event(void *context, jm_block *block, jm_stmt *stmt)
{
    assigner *self = context;
    jm_module *module = self->e->module;
    if (jm_is_op(stmt, JM_OP_BARRIER) &&
        (!jm_kind_has_pipe(self->e->core, jm_cce_pipe_of(stmt, 0)) || jm_cce_pipe_of(stmt, 0) == JM_PIPE_S))
        jm_remove(block, stmt);
    if (!is_event(stmt))
        return true;
    const event *flags = event_of(self, stmt);
    jm_pipe from = jm_cce_pipe_of(stmt, 0), to = jm_cce_pipe_of(stmt, 1);
    bool lacks_id = stmt->is_generated ? flags->generated_lack_ids : flags->users_lack_ids;
    bool is_here = jm_kind_has_pipe(self->e->core, from) && jm_kind_has_pipe(self->e->core, to);
    if (is_here && hard_events[from] & JM_BIT(to) && !lacks_id) {
        int64_t least = jm_range_of(&self->e->facts, stmt->args[2].expr).least;
        if (stmt->is_generated)
            stmt->args[2].expr = jm_with(module, JM_FN_ADD, stmt->args[2].expr, flags->ids[least] - least);
        return false;
    }
    jm_block instead = {0};
    if (is_here && stmt->op == JM_OP_WAIT_FLAG && (from != JM_PIPE_S || to != JM_PIPE_S))
        jm_emit_barrier((jm_builder){module, &instead, stmt->loc}, from == to ? from : JM_PIPE_ALL);
    jm_replace(block, stmt, &instead);
    return false;
}

/* ---- Between cores ---- */

static bool note_cross_flag(void *context, jm_stmt *stmt)
{
    assigner *self = context;
    if (!jm_is_cross_flag(stmt) || stmt->is_generated)
        return true;
    jm_range range = jm_range_of(&self->e->facts, stmt->args[1].expr);
    int ids = self->e->module->chip->architecture->cross_flag_ids;
    if (range.least == range.most)
        range.least = range.most = range.least & (ids - 1);
    self->cross_users |= range.least < 0 || range.most >= ids ? ~0u : ids_within(range, ids);
    return true;
}

/* Each core counts its own flags, so the two directions can use the same ids. */
static bool renumber_cross_flag(void *context, jm_stmt *stmt)
{
    assigner *self = context;
    jm_cce *e = self->e;
    if (!jm_is_cross_flag(stmt) || !stmt->is_generated)
        return true;
    e->loc = stmt->loc;
    bool sets = stmt->op == JM_OP_SET_CROSS_FLAG;
    int64_t generated;
    if (!jm_is_const(stmt->args[1].expr, &generated) || generated < 0 ||
        generated >= JM_GENERATED_CROSS_IDS || (sets && !jm_equals(stmt->args[2].expr, JM_CUBE_WITH_VECTORS)))
        jm_cce_refuse(e, "an automatic flag to one Vector core of two");
    jm_core_kind waiter = sets == (e->core == JM_CUBE) ? JM_VECTOR : JM_CUBE;
    int *id = &self->cross_ids[waiter][generated], *next = &self->next_cross_id[waiter];
    if (!*id) {
        while (*next < CROSS_IDS && self->cross_users & JM_BIT(*next))
            ++*next;
        if (*next == CROSS_IDS)
            jm_cce_refuse(e, "more than %d flags to the %s core, the script's own among them,", CROSS_IDS,
                          jm_core_name(waiter));
        *id = ++*next;
    }
    stmt->args[1].expr = jm_int(e->module, *id - 1);
    return true;
}

void jm_cce_assign_flags(jm_cce *e)
{
    assigner *self = JM_NEW(e->arena, assigner);
    self->e = e;
    jm_visit_block(&(jm_visitor){self, .stmt = note_cross_flag}, &e->kernel->body);
    for (jm_stmt *scope = e->kernel->body.first; scope; scope = scope->next) {
        e->core = scope->core;
        memset(self->events, 0, sizeof self->events);
        jm_visit_block(&(jm_visitor){self, .stmt = note_event}, &scope->body);
        for (int from = 0; from < JM_PIPE_COUNT; from++)
            for (int to = 0; to < JM_PIPE_COUNT; to++)
                choose_ids(&self->events[from][to]);
        jm_edit_block(&scope->body, renumber_event, self);
        jm_visit_block(&(jm_visitor){self, .stmt = renumber_cross_flag}, &scope->body);
    }
}
