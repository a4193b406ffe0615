/* The checker does not follow what a thread's registers start with. The usual mistakes there show in the
 * text: an array that is only ever updated from its own contents, and a fragment that an earlier task filled.
 */
#include "ir/flow.h"
#include "pass/pass.h"

typedef struct writes {
    const jm_stmt *first_update;
    bool is_set;
} writes;

/* Whatever the conditions in it say. */
static bool always_reads(const jm_expr *expr, const jm_buffer *storage)
{
    int evaluated = expr->kind == JM_EXPR_SELECT ? 1 : expr->arg_count;
    for (int i = 0; i < evaluated; i++)
        if (always_reads(expr->args[i], storage))
            return true;
    return expr->kind == JM_EXPR_LOAD && expr->ref->buffer->storage == storage;
}

static void note_write(writes *found, const jm_stmt *stmt, bool is_update)
{
    found->is_set |= !is_update;
    if (is_update && !found->first_update)
        found->first_update = stmt;
}

static bool note_writes(void *context, jm_stmt *stmt)
{
    writes *by_id = context;
    if (stmt->kind == JM_STORE) {
        const jm_buffer *storage = stmt->ref->buffer->storage;
        note_write(&by_id[storage->id], stmt, always_reads(stmt->value, storage));
    }
    for (int i = 0; i < stmt->arg_count; i++)
        if (stmt->args[i].ref && jm_effect_on(stmt, i) & JM_WRITES)
            note_write(&by_id[stmt->args[i].ref->buffer->storage->id], stmt,
                       jm_effect_on(stmt, i) != JM_WRITES);
    return true;
}

static bool is_task_that_only_reads(const jm_stmt *stmt, const void *fragment)
{
    return stmt->kind == JM_TASK && jm_effect_within(stmt, fragment) == JM_READS;
}

static void report_carried(jm_module *module, const jm_kernel *kernel, const jm_buffer *fragment)
{
    const jm_stmt *reader = jm_find_in_block(&kernel->body, is_task_that_only_reads, fragment);
    if (reader)
        jm_fix(
            jm_report(module->report, JM_ERROR, JM_UNINITIALIZED, reader->loc,
                      "this reads the fragment `%s`, whose contents ended with the T.SimtVF that wrote them",
                      fragment->name),
            "allocate it with T.alloc_shared");
}

void jm_pass_find_unset_arrays(jm_module *module, jm_kernel *kernel)
{
    if (module->dialect != JM_MAINLINE)
        return;
    writes *by_id = JM_NEW_ARRAY(module->arena, writes, module->buffers.count);
    jm_visit_block(&(jm_visitor){by_id, .stmt = note_writes}, &kernel->body);
    JM_EACH (item, kernel->buffers) {
        const jm_buffer *buffer = *item;
        const writes *found = &by_id[buffer->id];
        if (buffer->space == JM_FRAGMENT && found->is_set)
            report_carried(module, kernel, buffer);
        if ((buffer->space != JM_FRAGMENT && buffer->space != JM_LOCAL) || found->is_set ||
            !found->first_update)
            continue;
        jm_diag diag = jm_report(module->report, JM_ERROR, JM_UNINITIALIZED, found->first_update->loc,
                                 "`%s` is updated, but nothing gives it a first value", buffer->name);
        jm_fix(diag, "start it with T.clear(%s) or T.fill, or if it is a reducer with T.reducer_init",
               buffer->name);
    }
}
