/* What a core tells other cores and the host: syncs, assertions, and the records of printf and dump. */
#include "emit/cuda/emitter.h"

static int site_of(jm_emitter *e, const jm_stmt *stmt)
{
    jm_cuda_kernel *kernel = e->kernel;
    kernel->is_watched = true;
    jm_cu_runtime_has(e, JM_PART_CORES, "struct Core");
    for (int site = 0; site < kernel->sites.count; site++)
        if (kernel->sites.items[site] == stmt)
            return site;
    JM_PUSH(e->module->arena, kernel->sites, (jm_stmt *)stmt);
    return kernel->sites.count - 1;
}

static const char *operand(jm_emitter *e, const jm_stmt *stmt, const char *name)
{
    return jm_cu_expr_text(e, jm_cu_arg_named(stmt, name)->expr);
}

static void emit_sync(jm_emitter *e, const jm_stmt *stmt)
{
    const char *call;
    int site = site_of(e, stmt);
    if (stmt->op == JM_OP_SET_CROSS_FLAG) {
        call = jm_cu_format(e, "set_flag(%d, %d, %s, %s)", site, stmt->is_generated, operand(e, stmt, "id"),
                            operand(e, stmt, "mode"));
    } else if (stmt->op == JM_OP_WAIT_CROSS_FLAG) {
        call = jm_cu_format(e, "wait_flag(%d, %d, %s)", site, stmt->is_generated, operand(e, stmt, "id"));
    } else if (stmt->op == JM_OP_SYNC_ALL) {
        call = jm_cu_format(e, "sync_all(%d, %s)", site, operand(e, stmt, "own_kind"));
    } else {
        jm_cu_refuse_op(e, stmt, "");
    }
    const jm_arg *mode = jm_cu_arg_named(stmt, "mode");
    if (stmt->op == JM_OP_SYNC_ALL || (mode && jm_equals(mode->expr, 0)))
        e->kernel->meets_at = stmt;
    if (stmt->op != JM_OP_WAIT_CROSS_FLAG)
        jm_cu_settle(e);
    jm_cu_line(e, "if (!core.%s) return;", call);
}

static void emit_record(jm_emitter *e, const jm_stmt *stmt)
{
    const char *words = "";
    for (int i = 0; i < stmt->arg_count; i++) {
        const jm_ref *ref = stmt->args[i].ref;
        if (ref)
            words = jm_cu_format(e, "%s, %s, %s", words, jm_cu_expr_text(e, jm_offset(e->module, ref)),
                                 ref->slot ? jm_cu_expr_as(e, JM_I64, ref->slot) : "0");
        else if (stmt->args[i].expr)
            words = jm_cu_format(e, "%s, %s, 0", words, jm_cu_expr_text(e, stmt->args[i].expr));
    }
    e->kernel->logs = true;
    const char *lane = e->level == JM_BY_THREAD ? e->lane : "core.no_lane";
    const jm_ref *src = stmt->args[0].ref; /* a printf starts with its format instead */
    if (!src) {
        jm_cu_line(e, "core.record(%d, %s, 0%s);", site_of(e, stmt), lane, words);
        return;
    }
    const jm_cuda_buffer *storage = jm_cu_storage_of(e->plan, src->buffer);
    const char *buffer = jm_cu_version_text(e, src);
    const char *size =
        storage->is_exact
            ? jm_cu_format(e, "%d", (int)storage->version_bytes / jm_size_of(src->buffer->dtype))
            : jm_cu_format(e, "%s.size", buffer);
    jm_cu_line(e, "core.dump(%d, %s, %s, %s, %s, %s%s);", site_of(e, stmt), lane, buffer, size,
               jm_cu_offset_text(e, src), operand(e, stmt, "count"), words);
}

void jm_cu_emit_signal(jm_emitter *e, const jm_stmt *stmt)
{
    jm_uses uses = jm_cu_own_uses(e->module, stmt);
    JM_EACH (use, uses)
        if (stmt->op == JM_OP_DUMP)
            use->effect = JM_READS;
    jm_cu_order(e, &uses, false);
    if (stmt->op == JM_OP_ASSERT && e->level == JM_BY_BLOCK)
        jm_cu_line(e, "if (!%s) return core.fail(%d);", operand(e, stmt, "condition"), site_of(e, stmt));
    else if (stmt->op == JM_OP_ASSERT)
        jm_cu_line(e, "if (!%s) core.fail(%d);", operand(e, stmt, "condition"), site_of(e, stmt));
    else if (e->task && jm_has_form(stmt, JM_FORM_SYNC))
        jm_cu_refuse_op(e, stmt, " inside a vector task");
    else if (jm_has_form(stmt, JM_FORM_SYNC))
        emit_sync(e, stmt);
    else if (stmt->op == JM_OP_PRINTF || stmt->op == JM_OP_DUMP)
        emit_record(e, stmt);
    else
        jm_cu_refuse_op(e, stmt, "");
}
