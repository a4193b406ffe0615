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

static void emit_ahead(jm_emitter *e, const jm_prefetch *prefetch, const jm_stmt *copies)
{
    e->is_ahead = true;
    jm_cu_line(e, "if (%s) {", jm_cu_expr_as(e, JM_BOOL, copies->value));
    jm_cu_emit_block(e, &copies->body);
    if (prefetch->is_in_bulk)
        jm_cu_line(e, "ring.close_group();");
    jm_cu_line(e, "}");
    jm_cu_line(e, "copies.close_group();");
    e->is_ahead = false;
}

/* A sole product runs on meanwhile. */
static void await_stage(jm_emitter *e, const jm_prefetch *prefetch)
{
    const char *wait = jm_cu_format(e, "copies.await_all_but<%d>()", prefetch->stages - 2);
    if (jm_cu_sole_product(e->plan, prefetch)) {
        jm_cu_line(e, "%s%s, %s", prefetch->is_in_bulk ? "if (ring.await()) " : "", wait,
                   jm_cu_publishing_text(e));
        return;
    }
    jm_cu_line(e, "%s;", wait);
    e->has_awaited = true;
    jm_cu_meet(e);
}

/* The copies overwrite what the previous iteration's products read. */
static void emit_next_copies(jm_emitter *e, const jm_prefetch *prefetch)
{
    if (prefetch->is_in_bulk)
        jm_cu_line(e, "ring.await_room();");
    else if (jm_cu_sole_product(e->plan, prefetch))
        jm_cu_line(e, "await_products<1>(), Team::meet();");
    emit_ahead(e, prefetch, prefetch->ahead);
    if (prefetch->is_in_bulk)
        jm_cu_line(e, "ring.release();");
}

void jm_cu_heed_stop(jm_emitter *e)
{
    e->kernel->is_watched = true;
    e->preamble->parts |= JM_BIT(JM_PART_CORES);
    jm_cu_line(e, "if (is_called_off<%s>(workspace, ++trips)) return;",
               e->level == JM_BY_BLOCK ? "true" : "false");
}

static void emit_iteration(jm_emitter *e, const jm_stmt *loop)
{
    const jm_prefetch *prefetch = prefetch_of(e->plan, loop);
    if (prefetch)
        await_stage(e, prefetch);
    if (loop->kind == JM_WHILE) {
        jm_cu_heed_stop(e);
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

static void emit_prologue(jm_emitter *e, const jm_prefetch *prefetch)
{
    e->has_awaited = true; /* the copy engine must see earlier writes as the tensor cores must */
    jm_cu_settle(e);
    if (prefetch->is_in_bulk)
        jm_cu_line(e, "ring.is_mixed = false;");
    jm_cu_line(e, "#pragma unroll 1");
    jm_cu_open_loop(e, prefetch->prologue, NULL, NULL);
    emit_ahead(e, prefetch, prefetch->prologue->body.first);
    jm_cu_line(e, "}");
}

void jm_cu_emit_serial(jm_emitter *e, const jm_stmt *loop)
{
    /* Operations are loops themselves, and unrolling around them only costs time to compile. */
    if (e->level == JM_BY_BLOCK)
        jm_cu_line(e, "#pragma unroll 1");
    jm_cu_open_loop(e, loop, loop == e->plan->split ? "part" : NULL, "header.parts");
    emit_iterations(e, loop);
}

static void emit_long_sum(jm_emitter *e, const jm_stmt *loop, const jm_stmt *product)
{
    const char *sum = jm_cu_buffer_name(e, product->args[0].ref->buffer),
               *index = jm_cu_var_name(e, loop->var);
    jm_cu_line(e, "{");
    jm_cu_line(e, "volatile decltype(%s.value) set_aside;", sum);
    jm_cu_line(e, "Subtotal<decltype(%s)> subtotal{set_aside};", sum);
    jm_cu_line(e, "#pragma unroll 1");
    jm_cu_line(e, "for (%s %s = %s, stop = %s; %s < stop; subtotal.end_part(%s, %s < stop))",
               jm_dtypes[loop->var->dtype].text, index, jm_cu_expr_text(e, loop->start),
               jm_cu_expr_text(e, loop->value), index, sum, index);
    jm_cu_line(e, "#pragma unroll 1");
    jm_cu_line(e, "for (u32 steps = 0; steps < %d && %s < stop; steps += %s, %s++) {", JM_LONGEST_SUM, index,
               jm_cu_expr_text(e, jm_cu_depth_of(product)), index);
    e->has_subtotal = true;
    emit_iterations(e, loop);
    e->has_subtotal = false;
    jm_cu_line(e, "}");
}

static void emit_for(jm_emitter *e, const jm_stmt *loop)
{
    const jm_prefetch *prefetch = prefetch_of(e->plan, loop);
    order_own(e, loop, false);
    if (e->level == JM_BY_BLOCK && !e->slots && jm_cu_emit_for_warps(e, loop))
        return;
    if (prefetch)
        emit_prologue(e, prefetch);
    if (prefetch && jm_cu_needs_subtotal(e->plan, prefetch))
        emit_long_sum(e, loop, jm_cu_sole_product(e->plan, prefetch));
    else
        jm_cu_emit_serial(e, loop);
    if (prefetch)
        jm_cu_finish_products(e);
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
        jm_cu_line(e, "for (u32 trips = 0;;) {");
        emit_iterations(e, stmt);
        order_own(e, stmt, false); /* the last test's reads are pending too */
        break;
    case JM_IF:
        if (prefetch_of(e->plan, stmt))
            emit_next_copies(e, prefetch_of(e->plan, stmt));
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
            continue;
        }
        if (e->abreast && stmt->kind != JM_FOR)
            jm_cu_emit_abreast(e, stmt);
        else
            jm_cu_emit_stmt(e, stmt);
        stmt = stmt->next;
    }
}
