/* Tasks. Parallel loops are shared among the block's threads, and a simd task is code for a warp.
 *
 * A simt task whose threads can differ may have more of them than the block does. Each GPU thread then runs
 * several, statement by statement, and what they declare has a slot for each. */
#include "emit/cuda/emitter.h"

typedef struct nest {
    const jm_stmt *loops[JUMAR_MAX_RANK];
    int depth;
    bool is_constant;
} nest;

static bool may_follow(const jm_stmt *loop, const jm_expr *expr)
{
    if (!jm_is_pure(expr) || jm_mentions(expr, loop->var))
        return true;
    const jm_stmt *let = expr->kind == JM_EXPR_VAR ? jm_find_in_stmt(loop, jm_cu_declares, expr->var) : NULL;
    bool follows = let && may_follow(loop, let->value);
    for (int i = 0; i < expr->arg_count; i++)
        follows = follows || may_follow(loop, expr->args[i]);
    return follows;
}

/* A loop that comes back to the same element, such as a sum over it, only has a meaning in sequence,
 * and the scalar unit's loops always have that meaning. */
static bool can_share(const jm_emitter *e, const jm_stmt *loop)
{
    if (!jm_is_parallel(loop) || e->slots)
        return jm_is_parallel(loop);
    jm_uses uses = jm_cu_all_uses(e->module, loop);
    JM_EACH (use, uses)
        if (e->task->task == JM_TASK_SCALAR && use->effect & JM_WRITES &&
            !jm_cu_is_disjoint(e->plan, loop, use->ref->buffer))
            return false;
    JM_EACH (use, uses)
        if (use->effect & JM_WRITES && use->ref->buffer->space != JM_LOCAL &&
            !jm_has_form(use->stmt, JM_FORM_SIMT) && !may_follow(loop, jm_offset(e->module, use->ref)))
            return false;
    return !jm_cu_carries_cell(loop);
}

static nest find_nest(const jm_emitter *e, const jm_stmt *loop)
{
    nest found = {.is_constant = true};
    int64_t total = 1;
    for (;;) {
        int64_t trips = jm_cu_constant_trips(loop);
        found.loops[found.depth++] = loop;
        found.is_constant &= trips >= 0 && !__builtin_mul_overflow(total, trips, &total) && total < INT32_MAX;
        const jm_stmt *inner = loop->body.first;
        while (inner && inner->kind == JM_LET && inner->var->kind == JM_VAR_LET)
            inner = inner->next;
        if (!inner || inner->next || found.depth == JUMAR_MAX_RANK || !can_share(e, inner) ||
            !jm_cu_is_fixed_before(found.loops[0], inner->start) ||
            !jm_cu_is_fixed_before(found.loops[0], inner->value))
            return found;
        loop = inner;
    }
}

static void bind_index(jm_emitter *e, const jm_stmt *loop, const char *trip)
{
    jm_cu_line(e, "const %s %s = %s + %s;", jm_dtypes[loop->var->dtype].text, jm_cu_var_name(e, loop->var),
               jm_cu_expr_text(e, loop->start), trip);
}

/* The body of a nest that only accumulates, as a reduction does. */
static const jm_stmt *sole_update(jm_emitter *e, const nest *loops)
{
    const jm_stmt *stmt = loops->loops[loops->depth - 1]->body.first;
    if (!jm_is_op(stmt, JM_OP_ACCUMULATE) || stmt->next)
        return NULL;
    const jm_ref *dst = stmt->args[0].ref;
    jm_uses uses = jm_cu_all_uses(e->module, loops->loops[0]);
    JM_EACH (use, uses)
        if (use->ref != dst && jm_cu_share_bytes(use->ref->buffer, dst->buffer))
            return NULL;
    bool is_on_chip = dst->buffer->space == JM_UB || dst->buffer->space == JM_REGISTERS;
    return is_on_chip && !dst->slot && jm_cu_runtime_has(e, JM_PART_SIMT, "updates_of") ? stmt : NULL;
}

static void emit_nest(jm_emitter *e, const jm_stmt *loop, const char *first, const char *stride)
{
    nest loops = find_nest(e, loop);
    const char *type = loops.is_constant ? "u32" : "u64", *total = "1";
    jm_cu_line(e, "{");
    for (int d = 0; d < loops.depth; d++) {
        const jm_stmt *level = loops.loops[d];
        jm_cu_line(e, "const %s extent_%d = max((i64)%s - (i64)%s, 0ll);", type, d,
                   jm_cu_expr_text(e, level->value), jm_cu_expr_text(e, level->start));
        total = d ? jm_cu_format(e, "%s * extent_%d", total, d) : "extent_0";
    }
    const jm_stmt *update = sole_update(e, &loops);
    if (update)
        jm_cu_line(e, "auto updates = updates_of<Team>(%s, %s);", jm_cu_version_text(e, update->args[0].ref),
                   jm_cu_expr_text(e, update->args[2].expr));
    jm_cu_line(e, "#pragma unroll 4");
    jm_cu_line(e, "for (%s round = 0; round < %s; round += %s) {", type, total, stride);
    if (e->slots && jm_holds_op(&loop->body, JM_OP_PHILOX)) /* the chip gives a thread pairs of iterations */
        first = jm_cu_format(e, "(%s %% (2 * %s) ? %s : 2 * %s - round / %s %% 2 * (%s - 1))", total, stride,
                             first, first, stride, stride);
    jm_cu_line(e, "const %s item = round + %s;", type, first);
    jm_cu_line(e, "if (item >= %s) break;", total);
    for (int d = 0; d < loops.depth; d++) {
        const jm_stmt *level = loops.loops[d];
        const char *index = "item";
        for (int inner = loops.depth - 1; inner > d; inner--)
            index = jm_cu_format(e, "%s / extent_%d", index, inner);
        bind_index(e, level, d ? jm_cu_format(e, "%s %% extent_%d", index, d) : index);
        for (const jm_stmt *stmt = level->body.first; d + 1 < loops.depth && stmt->next; stmt = stmt->next)
            jm_cu_emit_stmt(e, stmt);
    }
    int slots = e->slots;
    e->slots = 0; /* deeper parallel loops are this thread's alone */
    const char *lane = e->lane;
    e->lane = "item";
    if (update)
        jm_cu_line(e, "updates.add(%s, %s);", jm_cu_offset_text(e, update->args[0].ref),
                   jm_cu_expr_text(e, update->args[1].expr));
    else
        jm_cu_emit_block(e, &loops.loops[loops.depth - 1]->body);
    e->lane = lane;
    e->slots = slots;
    jm_cu_line(e, "}");
    if (update)
        jm_cu_line(e, "updates.flush();");
    jm_cu_line(e, "}");
}

void jm_cu_emit_share(jm_emitter *e, const jm_stmt *loop)
{
    emit_nest(e, loop, "thread_id", jm_cu_format(e, "%d", e->task->threads));
}

/* ---- Threads that differ ---- */

typedef struct variance {
    const jm_emitter *e;
    bool differs;
} variance;

static void note_variance(void *context, const jm_expr *expr)
{
    variance *v = context;
    v->differs |= jm_is_builtin(expr, JM_THREAD_ID) ||
                  (expr->kind == JM_EXPR_VAR && v->e->is_slotted[expr->var->id]) ||
                  (expr->kind == JM_EXPR_LOAD && expr->ref->buffer->space == JM_LOCAL);
}

static bool differs(const jm_emitter *e, const jm_stmt *stmt)
{
    variance v = {e, false};
    jm_visit_parts(&(jm_visitor){.context = &v, .expr = note_variance}, stmt);
    return v.differs;
}

static bool has_own_state(const jm_stmt *stmt, const void *emitter)
{
    return differs(emitter, stmt) || (jm_is_parallel(stmt) && jm_cu_carries_cell(stmt)) ||
           (stmt->kind == JM_STORE && stmt->ref->buffer->space == JM_LOCAL) ||
           (jm_has_form(stmt, JM_FORM_SIMT) && stmt->op != JM_OP_ACCUMULATE);
}

static bool prints(const jm_stmt *stmt, const void *unused)
{
    (void)unused;
    return jm_is_op(stmt, JM_OP_PRINTF) || jm_is_op(stmt, JM_OP_DUMP);
}

static bool each_thread_acts(const jm_block *block)
{
    for (const jm_stmt *stmt = block->first; stmt; stmt = stmt->next)
        if (jm_has_form(stmt, JM_FORM_SIMT) || prints(stmt, NULL) ||
            (!jm_is_parallel(stmt) && (each_thread_acts(&stmt->body) || each_thread_acts(&stmt->otherwise))))
            return true;
    return false;
}

/* Whether the block takes a statement as one, so that barriers can stand inside it. */
static bool is_collective(const jm_emitter *e, const jm_stmt *stmt)
{
    switch (stmt->kind) {
    case JM_LET:
        return stmt->var->kind == JM_VAR_LET && !differs(e, stmt);
    case JM_OP:
        return !e->mask && !jm_has_form(stmt, JM_FORM_SIMT) && !jm_has_form(stmt, JM_FORM_DEBUG) &&
               !differs(e, stmt);
    case JM_FOR:
    case JM_WHILE:
        return !e->mask && !jm_is_parallel(stmt) && !differs(e, stmt) && !jm_block_may_jump(&stmt->body);
    case JM_IF:
        return !differs(e, stmt);
    default:
        return false;
    }
}

static void open_threads(jm_emitter *e)
{
    jm_cu_line(e, "#pragma unroll");
    jm_cu_line(e, "for (int slot = 0; slot < %d; slot++) {", e->slots);
    jm_cu_line(e, "const i32 thread_id = slot * Team::size + Team::rank();");
    jm_cu_line(e, "if (thread_id >= %d) break;", e->task->threads);
    if (e->mask)
        jm_cu_line(e, "if (!%s[slot]) continue;", e->mask);
}

void jm_cu_declare_slotted(jm_emitter *e, const jm_var *var, int slots)
{
    e->is_slotted[var->id] = true;
    jm_cu_line(e, "%s %s[%d];", jm_dtypes[var->dtype].text, jm_cu_var_name(e, var), slots);
}

static void emit_for_each_thread(jm_emitter *e, const jm_stmt *stmt)
{
    if (stmt->kind == JM_LET)
        jm_cu_declare_slotted(e, stmt->var, e->slots);
    open_threads(e);
    e->lane = "thread_id";
    jm_cu_emit_stmt(e, stmt);
    jm_cu_line(e, "}");
}

/* ---- Threads that take different paths, and yet keep step ---- */

static bool jumps(const jm_stmt *stmt, const void *unused)
{
    (void)unused;
    return stmt->kind == JM_BREAK || stmt->kind == JM_CONTINUE;
}

/* Whether a thread may read, in this loop or branch, what another writes there. */
static bool exchanges(const jm_emitter *e, const jm_stmt *stmt)
{
    if (!stmt->body.first || jm_is_parallel(stmt) || jm_find_in_stmt(stmt, jumps, NULL))
        return false;
    jm_uses uses = jm_cu_all_uses(e->module, stmt);
    JM_EACH (write, uses)
        JM_EACH (read, uses)
            if (write->effect & JM_WRITES && read->effect == JM_READS &&
                write->ref->buffer->space != JM_LOCAL &&
                jm_cu_share_bytes(write->ref->buffer, read->ref->buffer) &&
                !(jm_same_ref(write->ref, read->ref) &&
                  jm_cu_is_fixed_before(stmt, jm_offset(e->module, read->ref))))
                return true;
    return false;
}

/* Declares an array that says, of each thread that takes part now, whether the condition holds. */
static const char *emit_mask(jm_emitter *e, const char *condition)
{
    const char *mask = jm_cu_format(e, "mask_%d", e->masks++);
    jm_cu_line(e, "bool %s[%d] = {};", mask, e->slots);
    open_threads(e);
    jm_cu_line(e, "%s[slot] = %s;", mask, condition);
    jm_cu_line(e, "}");
    return mask;
}

static void emit_masked(jm_emitter *e, const char *mask, const jm_block *block)
{
    const char *outer = e->mask;
    e->mask = mask;
    jm_cu_line(e, "{");
    jm_cu_emit_block(e, block);
    jm_cu_line(e, "}");
    e->mask = outer;
}

static void emit_loop_in_step(jm_emitter *e, const jm_stmt *loop)
{
    const char *goes_on = jm_cu_expr_as(e, JM_BOOL, loop->value), *outer = e->mask;
    const char *index = loop->kind == JM_FOR ? jm_cu_var_name(e, loop->var) : NULL;
    if (index) {
        jm_cu_declare_slotted(e, loop->var, e->slots);
        jm_cu_line(e, "decltype(%s) %s_stop;", index, index);
        open_threads(e);
        jm_cu_line(e, "%s[slot] = %s, %s_stop[slot] = %s;", index, jm_cu_expr_text(e, loop->start), index,
                   jm_cu_expr_text(e, loop->value));
        jm_cu_line(e, "}");
        goes_on = jm_cu_format(e, "%s[slot] < %s_stop[slot]", index, index);
    }
    const char *mask = e->mask = emit_mask(e, "true");
    jm_cu_settle(e);
    jm_cu_line(e, "for (u32 trips = 0;;) {");
    if (!index)
        jm_cu_heed_stop(e);
    jm_cu_line(e, "bool remains = false;");
    open_threads(e);
    jm_cu_line(e, "remains |= %s[slot] = %s;", mask, goes_on);
    jm_cu_line(e, "}");
    jm_cu_line(e, "if (!__syncthreads_or(remains)) break;");
    emit_masked(e, mask, &loop->body);
    if (index)
        jm_cu_line(e, "for (auto &each : %s) each++;", index);
    jm_cu_settle(e);
    jm_cu_line(e, "}");
    e->mask = outer;
}

static void emit_in_step(jm_emitter *e, const jm_stmt *stmt)
{
    jm_uses uses = jm_cu_own_uses(e->module, stmt);
    jm_cu_order(e, &uses, false);
    if (stmt->kind != JM_IF) {
        emit_loop_in_step(e, stmt);
        return;
    }
    const char *taken = emit_mask(e, jm_cu_expr_as(e, JM_BOOL, stmt->value));
    emit_masked(e, taken, &stmt->body);
    if (stmt->otherwise.first)
        emit_masked(e, emit_mask(e, jm_cu_format(e, "!%s[slot]", taken)), &stmt->otherwise);
}

bool jm_cu_emit_in_task(jm_emitter *e, const jm_stmt *stmt)
{
    if (jm_find_in_stmt(stmt, jm_cu_uses_registers, NULL))
        return false;
    if (e->slots ? is_collective(e, stmt) : !can_share(e, stmt))
        return false;
    if (e->slots && exchanges(e, stmt)) {
        emit_in_step(e, stmt);
        return true;
    }
    jm_uses uses = jm_cu_all_uses(e->module, stmt);
    jm_cu_order(e, &uses, false);
    if (jm_find_in_stmt(stmt, prints, NULL))
        jm_cu_line(e, "core.turn++;");
    e->level = JM_BY_THREAD;
    if (e->slots)
        emit_for_each_thread(e, stmt);
    else
        emit_nest(e, stmt, "Team::rank()", "Team::size");
    e->level = JM_BY_BLOCK;
    return true;
}

/* Each thread runs the iterations whose elements it holds. */
static void emit_sweep(jm_emitter *e, const jm_stmt *task)
{
    jm_grid_loops sweep = jm_cu_sweep_of(task);
    jm_uses uses = jm_cu_all_uses(e->module, task);
    jm_cu_order(e, &uses, false);
    e->level = JM_BY_THREAD;
    jm_cu_line(e, "Grid<%s>::each_element([&](u32 row, u32 col, int strip, int place) {",
               jm_cu_grid_text(e, sweep.grid));
    bind_index(e, sweep.down, "row");
    if (sweep.across)
        bind_index(e, sweep.across, "col");
    jm_cu_emit_block(e, sweep.body);
    jm_cu_line(e, "});");
    e->level = JM_BY_BLOCK;
}

void jm_cu_emit_task(jm_emitter *e, const jm_stmt *task)
{
    if (jm_cu_held_grid(e->plan, task).rows) {
        emit_sweep(e, task);
        return;
    }
    e->task = task;
    if (task->task == JM_TASK_SIMT &&
        (jm_find_in_block(&task->body, has_own_state, e) || each_thread_acts(&task->body)))
        e->slots = (int)jm_ceil_div(task->threads, e->kernel->threads);
    jm_cu_line(e, "{");
    jm_cu_emit_block(e, &task->body);
    jm_cu_line(e, "}");
    e->task = NULL;
    e->slots = 0;
}
