/* Flags, barriers and the scalar unit's cache. */
#include "emit/ascendc/emitter.h"

/* The last of the ids that SyncAll has. */
enum { CUBES_MEET_ID = 14 };

static bool has_queue(const jm_cce *e, jm_pipe pipe)
{
    return pipe != JM_PIPE_S && pipe != JM_PIPE_ALL && jm_kind_has_pipe(e->core, pipe);
}

static int mode_of(jm_cce *e, const jm_stmt *set)
{
    int64_t mode;
    if (!jm_is_const(set->args[2].expr, &mode))
        jm_cce_refuse(e, "a cross-core flag whose mode is not a constant");
    return (int)mode;
}

/* Only a pipe with a queue can signal. */
static void write_cross_set(jm_cce *e, const jm_stmt *stmt)
{
    jm_pipe pipe = jm_cce_pipe_of(stmt, 0);
    if (!has_queue(e, pipe)) {
        if (pipe == JM_PIPE_ALL)
            jm_cce_put(e, "AscendC::PipeBarrier<PIPE_ALL>();");
        pipe = e->core == JM_CUBE ? JM_PIPE_FIX : JM_PIPE_MTE3;
    }
    jm_cce_put(e, "AscendC::CrossCoreSetFlag<%d, PIPE_%s>(%s);", mode_of(e, stmt), jm_pipe_name(pipe),
               jm_cce_int(e, stmt->args[1].expr));
}

typedef struct mode_search {
    jm_cce *e;
    const jm_stmt *wait;
    int mode;
} mode_search;

static bool find_mode(void *context, jm_stmt *stmt)
{
    enum { OWN_BITS = 15 };
    mode_search *self = context;
    int64_t sent, awaited;
    if (jm_is_op(stmt, JM_OP_SET_CROSS_FLAG) &&
        (!jm_is_const(stmt->args[1].expr, &sent) || !jm_is_const(self->wait->args[1].expr, &awaited) ||
         (sent & OWN_BITS) == (awaited & OWN_BITS)))
        self->mode = mode_of(self->e, stmt);
    return true;
}

/* On the 950 a wait names the mode of its set, and holds one pipe. */
static void write_cross_wait(jm_cce *e, const jm_stmt *stmt)
{
    const char *id = jm_cce_int(e, stmt->args[1].expr);
    if (!jm_cce_is_950(e)) {
        jm_cce_put(e, "AscendC::CrossCoreWaitFlag(%s);", id);
        return;
    }
    mode_search search = {e, stmt, JM_CUBE_WITH_VECTORS};
    jm_visit_block(&(jm_visitor){&search, .stmt = find_mode}, &e->kernel->body);
    jm_pipe pipe = has_queue(e, jm_cce_pipe_of(stmt, 0)) ? jm_cce_pipe_of(stmt, 0) : JM_PIPE_S;
    jm_cce_put(e, "AscendC::CrossCoreWaitFlag<%d, PIPE_%s>(%s);", search.mode, jm_pipe_name(pipe), id);
}

static void write_sync_all(jm_cce *e, const jm_stmt *stmt)
{
    jm_core_kind other = e->core == JM_CUBE ? JM_VECTOR : JM_CUBE;
    if (jm_equals(stmt->args[0].expr, 0) && jm_core_program(e->kernel, other)) {
        jm_cce_put(e, "AscendC::SyncAll<false>();");
    } else if (e->core == JM_VECTOR) {
        jm_cce_put(e, "AscendC::SyncAll();");
    } else {
        jm_cce_put(e, "AscendC::PipeBarrier<PIPE_ALL>();");
        jm_cce_put(e, "AscendC::CrossCoreSetFlag<0, PIPE_FIX>(%d);", CUBES_MEET_ID);
        jm_cce_put(e, "AscendC::CrossCoreWaitFlag(%d);", CUBES_MEET_ID);
    }
}

void jm_cce_write_sync(jm_cce *e, const jm_stmt *stmt)
{
    switch (stmt->op) {
    case JM_OP_SET_FLAG:
    case JM_OP_WAIT_FLAG:
        jm_cce_put(e, "AscendC::%s<AscendC::HardEvent::%s_%s>(%s);",
                   stmt->op == JM_OP_SET_FLAG ? "SetFlag" : "WaitFlag", jm_pipe_name(jm_cce_pipe_of(stmt, 0)),
                   jm_pipe_name(jm_cce_pipe_of(stmt, 1)), jm_cce_int(e, stmt->args[2].expr));
        break;
    case JM_OP_BARRIER:
        jm_cce_put(e, "AscendC::PipeBarrier<PIPE_%s>();", jm_pipe_name(jm_cce_pipe_of(stmt, 0)));
        break;
    case JM_OP_SET_CROSS_FLAG:
        write_cross_set(e, stmt);
        break;
    case JM_OP_WAIT_CROSS_FLAG:
        write_cross_wait(e, stmt);
        break;
    case JM_OP_SYNC_ALL:
        write_sync_all(e, stmt);
        break;
    case JM_OP_FLUSH_CACHE:
        jm_cce_put(e, "tl::FlushCache(%s);", jm_cce_buffer(e, stmt->args[0].ref->buffer));
        break;
    default:
        jm_cce_refuse(e, "a buffer lock or a unit flag");
    }
}
