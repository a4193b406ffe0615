/* Overlaps a Cube loop's copies with its products. A Cube core has its multiprocessor to itself, so nothing
 * else would hide their latency.
 *
 * A buffer qualifies when each iteration fills it anew from a tensor that the kernel never writes, at an
 * address known ahead. It gets a version for each stage, and its copies move to earlier iterations. Where the
 * loop has vector work to hide them behind, one version is enough: it is refilled as soon as it has been
 * read. */
#include "emit/cuda/plan.h"

enum { MOST_STAGES = 4, SPARE_BYTES = 2048 };

typedef struct candidate {
    jm_plan *plan;
    jm_stmt *loop;
    bool *is_staged; /* by buffer id */
    bool is_known_ahead;
    const jm_expr *slot;
} candidate;

static void check_ahead(void *context, const jm_expr *expr)
{
    candidate *c = context;
    c->is_known_ahead &= jm_is_pure(expr);
    const jm_stmt *let =
        expr->kind == JM_EXPR_VAR ? jm_find_in_stmt(c->loop, jm_cu_declares, expr->var) : NULL;
    if (let && c->is_known_ahead)
        jm_visit_expr(&(jm_visitor){.context = c, .expr = check_ahead}, let->value);
}

static bool is_known_ahead(candidate *c, jm_stmt *stmt)
{
    c->is_known_ahead = true;
    jm_visit_stmt(&(jm_visitor){.context = c, .expr = check_ahead}, stmt);
    return c->is_known_ahead;
}

static bool does_more_than_fill(const jm_stmt *stmt, const void *buffer)
{
    return stmt->kind != JM_IF && !(jm_is_op(stmt, JM_OP_FILL_L1) && stmt->args[0].ref->buffer == buffer);
}

/* Whether the fetch is the buffer's only writer, but for fills before it and before any reader. */
static bool can_move(candidate *c, jm_stmt *fetch)
{
    jm_module *module = c->plan->module;
    const jm_buffer *buffer = fetch->args[0].ref->buffer;
    jm_uses everywhere = jm_cu_block_uses(module, &c->plan->kernel->body);
    JM_EACH (use, everywhere)
        if (jm_cu_share_bytes(use->ref->buffer, buffer) &&
            (use->ref->buffer != buffer->storage || use->ref->slot))
            return false;
    bool is_before = true;
    for (jm_stmt *stmt = c->loop->body.first; stmt; stmt = stmt->next) {
        jm_uses uses = jm_cu_all_uses(module, stmt);
        jm_effect effects = jm_cu_effects_on(&uses, buffer);
        if (stmt == fetch)
            is_before = false;
        else if (is_before ? effects && (jm_find_in_stmt(stmt, does_more_than_fill, buffer) ||
                                         !is_known_ahead(c, stmt))
                           : effects & JM_WRITES)
            return false;
    }
    return !jm_cu_is_fed_by_vectors(c->plan, buffer) && is_known_ahead(c, fetch) &&
           jm_cu_is_constant_tensor(c->plan, fetch->args[1].ref->buffer) &&
           jm_cu_is_private(c->plan, c->loop, buffer);
}

static bool fills_staged(const candidate *c, const jm_stmt *stmt)
{
    jm_uses uses = jm_cu_all_uses(c->plan->module, stmt);
    JM_EACH (use, uses)
        if (use->effect & JM_WRITES && c->is_staged[use->ref->buffer->id])
            return true;
    return false;
}

static void choose_slot(void *context, jm_ref *ref)
{
    const candidate *c = context;
    if (c->is_staged[ref->buffer->id])
        ref->slot = c->slot;
}

/* `copies`, a loop, as the code for one of its iterations if there is one: that many from the first. */
static jm_stmt *one_iteration(jm_module *module, const jm_stmt *copies, const jm_expr *index)
{
    jm_stmt *clone = jm_clone(module, copies), *guard = jm_new_stmt(module, JM_IF, copies->loc);
    index = jm_binary(module, JM_FN_ADD, jm_cast(module, JM_I64, copies->start), index);
    guard->value = jm_binary(module, JM_FN_LT, index, copies->value);
    guard->body = clone->body;
    clone->var->kind = JM_VAR_LET;
    jm_insert_after(&guard->body, NULL, jm_new_let(module, clone->var, index));
    return guard;
}

/* Takes what fills the staged buffers out of the loop, as a loop of its own. */
static jm_stmt *take_copies(candidate *c)
{
    jm_module *module = c->plan->module;
    jm_stmt *loop = c->loop, *copies = jm_new_stmt(module, JM_FOR, loop->loc);
    copies->var = loop->var;
    copies->start = loop->start;
    copies->value = loop->value;
    for (jm_stmt *stmt = loop->body.first, *next; stmt; stmt = next) {
        next = stmt->next;
        if (stmt->kind == JM_LET && stmt->var->kind == JM_VAR_LET && is_known_ahead(c, stmt)) {
            jm_append(&copies->body, jm_new_let(module, stmt->var, stmt->value));
        } else if (fills_staged(c, stmt)) {
            jm_remove(&loop->body, stmt);
            jm_append(&copies->body, stmt);
        }
    }
    return copies;
}

static void refill_early(candidate *c, jm_block *around, const jm_buffer *buffer)
{
    jm_module *module = c->plan->module;
    jm_stmt *loop = c->loop, *copies = take_copies(c), *last = loop->body.last;
    while (last && !jm_effect_within(last, buffer))
        last = last->prev;
    /* The product's result is awaited anyway. */
    while (last && last->next && jm_has_form(last->next, JM_FORM_TRANSFER) &&
           last->next->args[1].ref->buffer->space == JM_L0C)
        last = last->next;
    const jm_expr *done = jm_sub(module, jm_cast(module, JM_I64, jm_use(module, loop->var)), loop->start);
    jm_insert_before(around, loop, one_iteration(module, copies, jm_int(module, 0)));
    jm_insert_after(&loop->body, last, one_iteration(module, copies, jm_with(module, JM_FN_ADD, done, 1)));
}

static void pipeline(candidate *c, int stages)
{
    jm_module *module = c->plan->module;
    jm_stmt *loop = c->loop;
    const jm_expr *done = jm_binary(module, JM_FN_SUB, jm_use(module, loop->var), loop->start);
    c->slot = jm_binary(module, JM_FN_REM, jm_cast(module, JM_U32, done),
                        jm_cast(module, JM_U32, jm_int(module, stages)));
    jm_rewrite_block(&(jm_rewriter){.module = module, .context = c, .ref = choose_slot}, &loop->body);
    jm_stmt *copies = take_copies(c), *product = loop->body.first;
    while (product && !jm_find_in_stmt(product, jm_cu_is_product, NULL))
        product = product->next;

    jm_stmt *prologue = jm_new_stmt(module, JM_FOR, loop->loc);
    prologue->var = jm_new_var(module, "stage", JM_VAR_LOOP, JM_I32, loop->loc);
    prologue->start = jm_int(module, 0);
    prologue->value = jm_int(module, stages - 1);
    jm_append(&prologue->body, one_iteration(module, copies, jm_use(module, prologue->var)));
    /* After the first product has been started, so that it runs while the copies are issued. */
    jm_stmt *ahead = one_iteration(
        module, copies, jm_binary(module, JM_FN_ADD, jm_cast(module, JM_I64, done), prologue->value));
    jm_insert_after(&loop->body, product, ahead);
    JM_PUSH(module->arena, c->plan->prefetches, (jm_prefetch){loop, ahead, prologue, stages, false});
}

static bool has_vector_work(const jm_plan *plan, const jm_stmt *loop)
{
    jm_uses uses = jm_cu_all_uses(plan->module, loop);
    JM_EACH (use, uses)
        if (plan->is_merged && use->ref->buffer->space == JM_UB)
            return true;
    return false;
}

/* A buffer that is refilled early is always live, and the vector work needs room too. */
static void refill_all_early(candidate *c, jm_block *around)
{
    jm_plan *plan = c->plan;
    int64_t room = plan->target->shared_bytes / 3;
    JM_LIST(const jm_buffer *) chosen = {0};
    for (jm_stmt *stmt = c->loop->body.first; stmt; stmt = stmt->next)
        if (jm_cu_is_fetch(stmt) && stmt->op == JM_OP_LOAD_L1 && can_move(c, stmt) &&
            jm_cu_matrix_bytes(stmt->args[0].ref->buffer) <= room) {
            room -= jm_cu_matrix_bytes(stmt->args[0].ref->buffer);
            JM_PUSH(plan->module->arena, chosen, stmt->args[0].ref->buffer);
        }
    JM_EACH (buffer, chosen) {
        c->is_staged[(*buffer)->id] = true;
        refill_early(c, around, *buffer);
        c->is_staged[(*buffer)->id] = false;
    }
}

static void try_loop(jm_plan *plan, jm_block *around, jm_stmt *loop)
{
    jm_module *module = plan->module;
    int64_t trips = jm_cu_constant_trips(loop), stage_bytes = 0;
    if (loop == plan->split || trips == 0 || trips == 1 || jm_block_may_jump(&loop->body) ||
        !jm_is_pure(loop->start) || !jm_is_pure(loop->value))
        return;
    candidate c = {
        .plan = plan, .loop = loop, .is_staged = JM_NEW_ARRAY(module->arena, bool, module->buffers.count)};
    if (has_vector_work(plan, loop)) {
        refill_all_early(&c, around);
        return;
    }
    for (jm_stmt *stmt = loop->body.first; stmt; stmt = stmt->next)
        if (jm_cu_is_fetch(stmt) && can_move(&c, stmt)) {
            c.is_staged[stmt->args[0].ref->buffer->id] = true;
            stage_bytes += jm_cu_matrix_bytes(stmt->args[0].ref->buffer);
        }
    if (!stage_bytes)
        return;

    int64_t others = jm_cu_bytes_in(plan, JM_BIT(JM_L1) | JM_BIT(JM_L0A) | JM_BIT(JM_L0B)) - stage_bytes;
    int64_t alone = (plan->target->shared_bytes - others) / stage_bytes;
    int64_t paired = (plan->target->shared_bytes / 2 - SPARE_BYTES - others) / stage_bytes;
    int stages =
        (int)jm_min(paired >= 3 ? paired : alone, trips > 0 ? jm_min(trips + 1, MOST_STAGES) : MOST_STAGES);
    if (stages < 2)
        return;
    JM_EACH (buffer, module->buffers)
        if (c.is_staged[(*buffer)->id]) {
            (*buffer)->versions = stages;
            (*buffer)->address = JM_NO_ADDRESS;
        }
    pipeline(&c, stages);
}

/* Inner loops come first, since they run most. */
static void try_loops(jm_plan *plan, jm_block *block)
{
    for (jm_stmt *stmt = block->first; stmt; stmt = stmt->next) {
        try_loops(plan, &stmt->body);
        try_loops(plan, &stmt->otherwise);
        if (stmt->kind == JM_FOR)
            try_loop(plan, block, stmt);
    }
}

void jm_cu_prefetch(jm_plan *plan)
{
    if (plan->kind == JM_CUBE)
        try_loops(plan, plan->body);
}
