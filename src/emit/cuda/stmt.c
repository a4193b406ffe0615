/* Scalar statements and control flow. */
#include "emit/cuda/emitter.h"

static void order_own(jm_emitter *e, const jm_stmt *stmt, bool is_solo)
{
    jm_uses uses = jm_cu_own_uses(e->module, stmt);
    jm_cu_order(e, &uses, is_solo);
}

static void emit_store(jm_emitter *e, const jm_stmt *stmt)
{
    const jm_buffer *buffer = stmt->ref->buffer;
    bool is_solo = e->level != JM_BY_THREAD && jm_cu_storage_of(e->plan, buffer)->home != JM_IN_THREAD;
    order_own(e, stmt, is_solo);
    jm_cu_line(e, "%s%s.put(%s, %s);", is_solo ? "if (Team::rank() == 0) " : "",
               jm_cu_version_text(e, stmt->ref), jm_cu_offset_text(e, stmt->ref),
               jm_cu_expr_as(e, buffer->dtype, stmt->value));
}

static void emit_if(jm_emitter *e, const jm_stmt *stmt)
{
    order_own(e, stmt, false);
    jm_pending before = jm_cu_copy_pending(e);
    jm_cu_line(e, "if (%s) {", jm_cu_expr_as(e, JM_BOOL, stmt->value));
    jm_cu_emit_block(e, &stmt->body);
    jm_pending after_body = e->pending;
    e->pending = before;
    if (stmt->otherwise.first) {
        jm_cu_line(e, "} else {");
        jm_cu_emit_block(e, &stmt->otherwise);
    }
    jm_cu_line(e, "}");
    jm_cu_add_pending(e, &after_body);
}

void jm_cu_open_loop(jm_emitter *e, const jm_stmt *loop, const char *first, const char *stride)
{
    const char *name = jm_cu_var_name(e, loop->var), *type = jm_dtypes[loop->var->dtype].text;
    const char *start = jm_cu_expr_as(e, loop->var->dtype, loop->start);
    const char *stop = jm_cu_expr_as(e, loop->var->dtype, loop->value);
    if (!first) {
        jm_cu_line(e, "for (%s %s = %s, %s_stop = %s; %s < %s_stop; %s++) {", type, name, start, name, stop,
                   name, name, name);
        return;
    }
    jm_cu_line(e, "for (i64 at = (i64)%s + %s, stop = %s; at < stop; at += %s) {", start, first, stop,
               stride);
    jm_cu_line(e, "const %s %s = at;", type, name);
}

static const jm_prefetch *prefetch_of(const jm_plan *plan, const jm_stmt *stmt)
{
    JM_EACH (prefetch, plan->prefetches)
        if (prefetch->loop == stmt || prefetch->ahead == stmt)
            return prefetch;
    return NULL;
}

static void emit_ahead(jm_emitter *e, const jm_stmt *copies)
{
    e->is_ahead = true;
    emit_if(e, copies);
    e->is_ahead = false;
    jm_cu_line(e, "copies.close_group();");
}

static void emit_iteration(jm_emitter *e, const jm_stmt *loop)
{
    const jm_prefetch *prefetch = prefetch_of(e->plan, loop);
    if (prefetch) {
        jm_cu_line(e, "copies.await_all_but<%d>();", prefetch->stages - 2);
        jm_cu_meet(e);
    }
    if (loop->kind == JM_WHILE) {
        e->kernel->is_watched = true;
        jm_cu_line(e, "if (is_called_off<%s>(workspace, ++trips)) return;",
                   e->level == JM_BY_BLOCK ? "true" : "false");
        e->stmt = loop;
        order_own(e, loop, false);
        jm_cu_line(e, "if (!%s) break;", jm_cu_expr_as(e, JM_BOOL, loop->value));
    }
    jm_cu_emit_block(e, &loop->body);
}

/* An iteration starts with what the one before left pending, which a rehearsal finds out. */
static void emit_iterations(jm_emitter *e, const jm_stmt *loop)
{
    jm_pending first = jm_cu_copy_pending(e);
    if (!e->is_rehearsal && e->level != JM_BY_THREAD) {
        size_t length = e->out->length;
        e->is_rehearsal = true;
        emit_iteration(e, loop);
        e->is_rehearsal = false;
        jm_text_truncate(e->out, length);
        jm_cu_add_pending(e, &first);
        first = jm_cu_copy_pending(e);
    }
    emit_iteration(e, loop);
    jm_pending last = e->pending;
    e->pending = first;
    if (jm_cu_add_pending(e, &last) && !e->is_rehearsal) {
        jm_pending either = jm_cu_copy_pending(e);
        jm_cu_settle(e);
        e->pending = either;
    }
    jm_cu_line(e, "}");
}

static void emit_for_warps(jm_emitter *e, const jm_stmt *loop)
{
    jm_uses uses = jm_cu_all_uses(e->module, loop);
    jm_cu_order(e, &uses, false);
    jm_pending outside = e->pending;
    e->pending = jm_cu_nothing_pending(e);
    e->level = JM_BY_WARP;
    jm_cu_open_loop(e, loop, "Team::rank() / 32", "Team::size / 32");
    jm_cu_line(e, "using Team = Warp;");
    jm_cu_emit_block(e, &loop->body);
    jm_cu_line(e, "}");
    e->level = JM_BY_BLOCK;
    e->pending = outside;
}

static void emit_for(jm_emitter *e, const jm_stmt *loop)
{
    const jm_prefetch *prefetch = prefetch_of(e->plan, loop);
    bool is_split = loop == e->plan->split;
    order_own(e, loop, false);
    if (!is_split && e->level == JM_BY_BLOCK && !e->slots && jm_cu_suits_warps(e->plan, loop)) {
        emit_for_warps(e, loop);
        return;
    }
    if (prefetch) {
        jm_cu_settle(e);
        jm_cu_line(e, "#pragma unroll 1");
        jm_cu_open_loop(e, prefetch->prologue, NULL, NULL);
        emit_ahead(e, prefetch->prologue->body.first);
        jm_cu_line(e, "}");
    }
    /* Operations are loops themselves, and unrolling around them only costs time to compile. */
    if (e->level == JM_BY_BLOCK)
        jm_cu_line(e, "#pragma unroll 1");
    jm_cu_open_loop(e, loop, is_split ? "part" : NULL, "header.parts");
    emit_iterations(e, loop);
}

static void emit_jump(jm_emitter *e, const char *keyword)
{
    if (e->level != JM_BY_THREAD)
        jm_cu_settle(e);
    jm_cu_line(e, "%s;", keyword);
}

void jm_cu_emit_stmt(jm_emitter *e, const jm_stmt *stmt)
{
    e->stmt = stmt;
    if (e->task && e->level == JM_BY_BLOCK && jm_cu_emit_in_task(e, stmt))
        return;
    switch (stmt->kind) {
    case JM_LET:
    case JM_ASSIGN:
        order_own(e, stmt, false);
        bool declares = stmt->kind == JM_LET && !e->is_slotted[stmt->var->id];
        jm_cu_line(e, "%s%s%s = %s;", declares ? jm_dtypes[stmt->var->dtype].text : "", declares ? " " : "",
                   jm_cu_expr_text(e, jm_use(e->module, stmt->var)),
                   jm_cu_expr_as(e, stmt->var->dtype, stmt->value));
        break;
    case JM_STORE:
        emit_store(e, stmt);
        break;
    case JM_OP:
        jm_cu_emit_op(e, stmt);
        break;
    case JM_FOR:
        if (e->level == JM_BY_THREAD && e->slots && stmt->loop == JM_PARALLEL)
            jm_cu_emit_share(e, stmt);
        else
            emit_for(e, stmt);
        break;
    case JM_WHILE:
        jm_cu_runtime_has(e, JM_PART_CORES, "is_called_off");
        jm_cu_line(e, "for (u32 trips = 0;;) {");
        emit_iterations(e, stmt);
        order_own(e, stmt, false); /* the last test's reads are pending too */
        break;
    case JM_IF:
        if (prefetch_of(e->plan, stmt))
            emit_ahead(e, stmt);
        else
            emit_if(e, stmt);
        break;
    case JM_BREAK:
    case JM_CONTINUE:
        emit_jump(e, stmt->kind == JM_BREAK ? "break" : "continue");
        break;
    case JM_TASK:
        jm_cu_emit_task(e, stmt);
        break;
    default:
        jm_cu_refuse(e->module, stmt->loc, "the CUDA engine cannot run this statement");
    }
}

void jm_cu_emit_block(jm_emitter *e, const jm_block *block)
{
    for (const jm_stmt *stmt = block->first; stmt;) {
        jm_run_of_ops run = jm_cu_find_run(e->plan, stmt);
        if (run.length > 1 && e->level != JM_BY_THREAD && !e->is_ahead && !e->task) {
            stmt = jm_cu_emit_run(e, stmt, run);
        } else {
            jm_cu_emit_stmt(e, stmt);
            stmt = stmt->next;
        }
    }
}
