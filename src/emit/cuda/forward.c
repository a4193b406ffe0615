/* The tensor cores read shared memory, so a copy from L1 to L0A or L0B is usually needless. A buffer there
 * disappears when each product that reads it can read the source of the latest copy instead. */
#include "emit/cuda/plan.h"

typedef struct shortcut {
    jm_stmt *product;
    int operand;
    const jm_stmt *copy;
} shortcut;

typedef struct search {
    const jm_plan *plan;
    jm_module *module;
    const jm_buffer *buffer;
    JM_LIST(shortcut) shortcuts;
    bool spills, is_needed;
} search;

static bool is_copy_into(const jm_stmt *stmt, const jm_buffer *buffer)
{
    return jm_is_op(stmt, JM_OP_LOAD_L0) && stmt->args[0].ref->buffer->storage == buffer;
}

/* The copy before `stmt` that filled exactly this window, from a source that still holds the same. */
static const jm_stmt *find_copy(const search *s, const jm_stmt *stmt, const jm_stmt *reader,
                                const jm_ref *window)
{
    for (; stmt; stmt = stmt->prev) {
        jm_uses uses = jm_cu_all_uses(s->module, stmt);
        if (jm_cu_effects_on(&uses, s->buffer) & JM_WRITES)
            break;
    }
    if (!stmt || !is_copy_into(stmt, s->buffer) || !jm_same_ref(stmt->args[0].ref, window))
        return NULL;
    bool is_pure = jm_cu_has_pure_parts(stmt);
    const jm_buffer *source = stmt->args[1].ref->buffer;
    for (const jm_stmt *later = stmt->next; is_pure && later != reader; later = later->next) {
        jm_uses uses = jm_cu_all_uses(s->module, later);
        is_pure = !(jm_cu_effects_on(&uses, source) & JM_WRITES) && !jm_has_form(later, JM_FORM_SYNC);
    }
    /* When L1 spills, the copies are what brings the factors into shared memory. */
    if (s->spills && !jm_cu_is_mirror(s->plan, source))
        return NULL;
    return is_pure && !jm_cu_is_fed_by_vectors(s->plan, source) && jm_is_const(stmt->args[2].expr, NULL)
               ? stmt
               : NULL;
}

static void find_shortcuts(search *s, const jm_block *block)
{
    for (jm_stmt *stmt = block->first; stmt && !s->is_needed; stmt = stmt->next) {
        jm_uses uses = jm_cu_own_uses(s->module, stmt);
        JM_EACH (use, uses) {
            if (!jm_cu_share_bytes(use->ref->buffer, s->buffer) || is_copy_into(stmt, s->buffer))
                continue;
            bool is_factor = jm_cu_is_product(stmt, NULL) &&
                             (use->ref == stmt->args[1].ref || use->ref == stmt->args[2].ref);
            const jm_stmt *copy = is_factor ? find_copy(s, stmt->prev, stmt, use->ref) : NULL;
            s->is_needed |= !copy;
            if (copy)
                JM_PUSH(s->module->arena, s->shortcuts,
                        (shortcut){stmt, use->ref == stmt->args[1].ref ? 1 : 2, copy});
        }
        find_shortcuts(s, &stmt->body);
        find_shortcuts(s, &stmt->otherwise);
    }
}

static void drop_copies(jm_block *block, const jm_buffer *buffer)
{
    for (jm_stmt *stmt = block->first, *next; stmt; stmt = next) {
        next = stmt->next;
        drop_copies(&stmt->body, buffer);
        drop_copies(&stmt->otherwise, buffer);
        if (is_copy_into(stmt, buffer))
            jm_remove(block, stmt);
    }
}

void jm_cu_forward(jm_plan *plan)
{
    jm_module *module = plan->module;
    bool spills = jm_cu_bytes_in(plan, JM_BIT(JM_L1)) > plan->target->shared_bytes;
    JM_EACH (buffer, module->buffers) {
        search s = {.plan = plan, .module = module, .buffer = *buffer, .spills = spills};
        if ((*buffer)->storage != *buffer || ((*buffer)->space != JM_L0A && (*buffer)->space != JM_L0B))
            continue;
        find_shortcuts(&s, plan->body);
        if (s.is_needed)
            continue;
        JM_EACH (cut, s.shortcuts) {
            jm_arg *transposes =
                jm_cu_arg_named(cut->product, cut->operand == 1 ? "transpose_a" : "transpose_b");
            cut->product->args[cut->operand].ref = cut->copy->args[1].ref;
            transposes->expr = jm_binary(module, JM_FN_XOR, transposes->expr, cut->copy->args[2].expr);
        }
        drop_copies(plan->body, *buffer);
    }
}
