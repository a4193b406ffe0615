/* The virtual NPU runs a SIMT task's statements in step, so its IR lacks most barriers between threads. A
 * task whose threads may pass each other data is therefore cut into one function for each parallel loop. */
#include "emit/ascendc/emitter.h"

typedef struct survey {
    jm_cce *e;
    JM_LIST(const jm_ref *) stores;
    bool shares_data;
} survey;

static bool note_store(void *context, jm_stmt *stmt)
{
    survey *self = context;
    if (stmt->kind == JM_STORE && stmt->ref->buffer->space <= JM_L0C)
        JM_PUSH(self->e->arena, self->stores, stmt->ref);
    return true;
}

static void note_use(void *context, const jm_ref *ref, jm_effect effect)
{
    (void)effect;
    survey *self = context;
    JM_EACH (store, self->stores)
        self->shares_data |= *store != ref && (*store)->buffer->storage == ref->buffer->storage;
}

/* Whether the block touches something that it also stores to, other than within one parallel loop. */
static bool shares_data(jm_cce *e, const jm_block *block)
{
    const jm_stmt *only = NULL;
    int count = 0;
    for (const jm_stmt *stmt = block->first; stmt; stmt = stmt->next)
        if (stmt->kind != JM_LET || jm_reads_memory(stmt->value))
            only = stmt, count++;
    if (count == 1 && jm_is_parallel(only))
        return false;
    survey self = {.e = e};
    jm_visit_block(&(jm_visitor){&self, .stmt = note_store}, block);
    jm_visit_block(&(jm_visitor){&self, .ref = note_use}, block);
    return self.shares_data;
}

static void note_thread(void *context, const jm_expr *expr)
{
    *(bool *)context |= jm_is_builtin(expr, JM_THREAD_ID);
}

/* Whether all threads compute the same in the statement's own parts, without touching memory. */
static bool is_common(const jm_stmt *stmt)
{
    bool uses_thread = false;
    jm_visit_parts(&(jm_visitor){&uses_thread, .expr = note_thread}, stmt);
    bool is_control = stmt->kind == JM_LET || stmt->kind == JM_FOR || stmt->kind == JM_IF;
    return is_control && !uses_thread && jm_is_pure(stmt->value) && (!stmt->start || jm_is_pure(stmt->start));
}

typedef struct cutter {
    jm_cce *e;
    const jm_stmt *task;
} cutter;

static bool cut(void *context, jm_block *block, jm_stmt *stmt)
{
    const cutter *self = context;
    if (jm_is_parallel(stmt)) {
        jm_stmt *part = jm_wrap(self->e->module, block, stmt, JM_TASK);
        part->task = JM_TASK_SIMT;
        part->threads = self->task->threads;
        return false;
    }
    self->e->loc = stmt->loc;
    if (!is_common(stmt) || (stmt->kind == JM_LET && stmt->var->kind == JM_VAR_CELL))
        jm_cce_refuse(self->e, "a statement of each thread, in a T.SimtVF whose threads may share data,");
    return true;
}

static void refuse_private(void *context, const jm_ref *ref, jm_effect effect)
{
    (void)effect;
    if (ref->buffer->space > JM_L0C)
        jm_cce_refuse(context, "`%s`, a fragment or local array in a T.SimtVF whose threads may share data,",
                      ref->buffer->name);
}

/* Between parallel loops, either nothing is shared or the cut does the barrier's work. */
static bool drop_barrier(void *context, jm_block *block, jm_stmt *stmt)
{
    (void)context;
    if (jm_is_op(stmt, JM_OP_SYNC_THREADS))
        jm_remove(block, stmt);
    return stmt->kind != JM_OP && !jm_is_parallel(stmt);
}

bool jm_cce_lower_threads(jm_cce *e, jm_builder out, jm_stmt *task)
{
    jm_edit_block(&task->body, drop_barrier, NULL);
    if (!shares_data(e, &task->body))
        return false;
    jm_visit_block(&(jm_visitor){e, .ref = refuse_private}, &task->body);
    jm_edit_block(&task->body, cut, &(cutter){e, task});
    jm_splice_before(out.block, NULL, &task->body);
    return true;
}
