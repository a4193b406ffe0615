/* Makes each statement something that many threads can do at once.
 *
 * A core means program order, so its own flags and barriers go. Threads do not move in step, so nothing that
 * an operation reads may be overwritten by it before every thread has looked. */
#include "emit/cuda/plan.h"

typedef struct place {
    jm_plan *plan;
    jm_block *block;
    jm_stmt *stmt;
    jm_uses uses;
} place;

static const jm_expr *hoist_load(void *context, const jm_expr *expr)
{
    place *at = context;
    jm_module *module = at->plan->module;
    if (expr->kind != JM_EXPR_LOAD || !(jm_cu_effects_on(&at->uses, expr->ref->buffer) & JM_WRITES ||
                                        (at->plan->target->may_alias && expr->ref->buffer->space == JM_GM)))
        return expr;
    jm_stmt *let = jm_new_stmt(module, JM_LET, at->stmt->loc);
    let->var = jm_new_var(module, expr->ref->buffer->name, JM_VAR_LET, expr->dtype, let->loc);
    let->value = expr;
    jm_insert_before(at->block, at->stmt, let);
    return jm_use(module, let->var);
}

/* The element-by-element forms order their own reads and writes. */
static bool reads_anywhere(const jm_stmt *stmt)
{
    return jm_has_form(stmt, JM_FORM_TRANSPOSE) || jm_has_form(stmt, JM_FORM_BROADCAST) ||
           jm_has_form(stmt, JM_FORM_REDUCE) || jm_has_form(stmt, JM_FORM_IRREGULAR);
}

static jm_ref *flat(jm_module *module, jm_buffer *buffer)
{
    const jm_expr *count = jm_int(module, jm_element_count(buffer));
    return jm_window(module, jm_whole(module, buffer), jm_int(module, 1), count, count);
}

static const jm_ref *snapshot(place *at, const jm_ref *source)
{
    jm_module *module = at->plan->module;
    const jm_buffer *original = source->buffer;
    jm_buffer *copy = jm_new_buffer(module, original->name, original->dtype, original->space, original->loc);
    copy->rank = original->rank;
    memcpy(copy->shape, original->shape, sizeof copy->shape);

    jm_ref *everything = flat(module, source->buffer), *moved = jm_copy_ref(module, source);
    everything->slot = source->slot;
    jm_arg args[] = {{.ref = flat(module, copy)}, {.ref = everything}};
    jm_insert_before(at->block, at->stmt, jm_new_op(module, JM_OP_MOVE, at->stmt->loc, 2, args));
    moved->buffer = copy;
    moved->slot = NULL;
    return moved;
}

static void prepare_op(jm_plan *plan, jm_block *block, jm_stmt *stmt)
{
    place at = {plan, block, stmt, jm_cu_own_uses(plan->module, stmt)};
    jm_rewrite_parts(&(jm_rewriter){.module = plan->module, .context = &at, .expr = hoist_load}, stmt);
    for (int i = 1; reads_anywhere(stmt) && i < stmt->arg_count; i++)
        if (stmt->args[i].ref && jm_cu_share_bytes(stmt->args[0].ref->buffer, stmt->args[i].ref->buffer))
            stmt->args[i].ref = snapshot(&at, stmt->args[i].ref);
}

/* `if first: product(init) else: product` is one product. */
static void fold_branches(jm_module *module, jm_block *block, jm_stmt *branch)
{
    jm_stmt *yes = branch->body.first, *no = branch->otherwise.first;
    if (!yes || !no || yes->next || no->next || !jm_cu_is_product(yes, NULL) || !jm_cu_is_product(no, NULL) ||
        yes->arg_count != no->arg_count || !jm_is_pure(branch->value))
        return;
    jm_arg *init = jm_cu_arg_named(yes, "init");
    for (int i = 0; i < yes->arg_count; i++) {
        const jm_arg *a = &yes->args[i], *b = &no->args[i];
        if (a != init && !(a->ref ? b->ref && jm_same_ref(a->ref, b->ref) : jm_same_expr(a->expr, b->expr)))
            return;
    }
    init->expr = jm_select(module, jm_cast(module, JM_BOOL, branch->value), init->expr,
                           no->args[init - yes->args].expr);
    jm_replace(block, branch, &branch->body);
}

/* `t = f(..., mask); r = vsel(t, r, mask)` is one operation that merges into r, perhaps as a running total.
 */
static void fold_merge(const jm_plan *plan, jm_block *block, jm_stmt *choice)
{
    jm_stmt *maker = choice->prev;
    const jm_ref *dst = choice->args[0].ref, *made = choice->args[1].ref;
    if (!maker || !jm_has_form(maker, JM_FORM_LANEWISE) || !jm_same_ref(maker->args[0].ref, made) ||
        !jm_same_ref(choice->args[2].ref, dst) ||
        !jm_same_ref(jm_cu_arg_named(maker, "mask")->ref, jm_cu_arg_named(choice, "mask")->ref))
        return;
    jm_uses uses = jm_cu_block_uses(plan->module, plan->body);
    if (jm_cu_count_uses(&uses, made->buffer) != 2)
        return;
    maker->args[0].ref = dst;
    jm_cu_arg_named(maker, "merge")->expr = jm_bool(plan->module, true);
    jm_remove(block, choice);
}

static bool sets(const jm_stmt *stmt, const void *cell)
{
    return (stmt->kind == JM_LET || stmt->kind == JM_ASSIGN) && stmt->var == cell;
}

/* A pointer that SIMD stores advance is a cell, and hides where they go until its value is put in its place.
 */
static void look_into_cell(jm_module *module, jm_stmt *let)
{
    const jm_var *cell = let->value->var;
    const jm_stmt *setter = let->prev;
    while (setter && !jm_find_in_stmt(setter, sets, cell))
        setter = setter->prev;
    if (setter && sets(setter, cell) && jm_is_pure(setter->value))
        let->value = jm_cast(module, cell->dtype, setter->value);
}

static void prepare(jm_plan *plan, jm_block *block)
{
    for (jm_stmt *stmt = block->first, *next; stmt; stmt = next) {
        next = stmt->next;
        prepare(plan, &stmt->body);
        prepare(plan, &stmt->otherwise);
        bool is_inner_sync =
            stmt->kind == JM_OP &&
            (stmt->op == JM_OP_SET_FLAG || stmt->op == JM_OP_WAIT_FLAG || stmt->op == JM_OP_BARRIER ||
             stmt->op == JM_OP_MEM_BAR || stmt->op == JM_OP_SYNC_THREADS || stmt->op == JM_OP_LOCK ||
             stmt->op == JM_OP_UNLOCK);
        if (is_inner_sync || jm_has_form(stmt, JM_FORM_CACHE))
            jm_remove(block, stmt);
        else if (jm_is_op(stmt, JM_OP_VSEL))
            fold_merge(plan, block, stmt);
        else if (stmt->kind == JM_OP && !jm_has_form(stmt, JM_FORM_SIMT))
            prepare_op(plan, block, stmt);
        else if (stmt->kind == JM_LET && stmt->value->kind == JM_EXPR_VAR &&
                 stmt->value->var->kind == JM_VAR_CELL)
            look_into_cell(plan->module, stmt);
        else if (stmt->kind == JM_IF)
            fold_branches(plan->module, block, stmt);
    }
}

void jm_cu_prune(jm_block *block)
{
    for (jm_stmt *stmt = block->first, *next; stmt; stmt = next) {
        next = stmt->next;
        jm_cu_prune(&stmt->body);
        jm_cu_prune(&stmt->otherwise);
        if ((stmt->kind == JM_IF || stmt->kind == JM_FOR) && !stmt->body.first && !stmt->otherwise.first)
            jm_remove(block, stmt);
    }
}

void jm_cu_prepare(jm_plan *plan)
{
    prepare(plan, plan->body);
    jm_cu_prune(plan->body);
}
