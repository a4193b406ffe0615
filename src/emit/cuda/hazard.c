/* Keeps a team of threads in program order. It follows which buffers some thread may still be using, and
 * writes a barrier only before an access that conflicts with one of those. Copies from tensors and Hopper's
 * products complete later, and are awaited in the same way. */
#include "emit/cuda/emitter.h"

enum {
    READ = 1,
    WRITTEN = 2,
    SOLO_READ = 4, /* by the first thread, which is in order with itself */
    SOLO_WRITTEN = 8,
    FETCHING_INTO = 16,
    FETCHING_FROM = 32,
    FETCHING = FETCHING_INTO | FETCHING_FROM
};

jm_pending jm_cu_nothing_pending(const jm_emitter *e)
{
    return (jm_pending){JM_NEW_ARRAY(e->module->arena, uint8_t, e->plan->buffers.count + 1), false};
}

jm_pending jm_cu_copy_pending(const jm_emitter *e)
{
    jm_pending copy = jm_cu_nothing_pending(e);
    memcpy(copy.accesses, e->pending.accesses, (size_t)e->plan->buffers.count);
    copy.is_multiplying = e->pending.is_multiplying;
    return copy;
}

bool jm_cu_add_pending(jm_emitter *e, const jm_pending *more)
{
    bool is_new = more->is_multiplying && !e->pending.is_multiplying;
    e->pending.is_multiplying |= more->is_multiplying;
    for (int id = 0; id < e->plan->buffers.count; id++) {
        is_new |= more->accesses[id] & ~e->pending.accesses[id];
        e->pending.accesses[id] |= more->accesses[id];
    }
    return is_new;
}

static unsigned clear(jm_emitter *e, unsigned kinds)
{
    unsigned cleared = 0;
    for (int id = 0; id < e->plan->buffers.count; id++) {
        cleared |= e->pending.accesses[id] & kinds;
        e->pending.accesses[id] &= ~kinds;
    }
    return cleared;
}

void jm_cu_finish_products(jm_emitter *e)
{
    if (e->pending.is_multiplying)
        jm_cu_line(e, "await_products();");
    e->pending.is_multiplying = false;
}

const char *jm_cu_publishing_text(const jm_emitter *e)
{
    return e->plan->has_group_products ? "publish_factors(), Team::meet();" : "Team::meet();";
}

static bool has_written_factors(const jm_emitter *e)
{
    for (int id = 0; id < e->plan->buffers.count; id++)
        if (e->pending.accesses[id] & (WRITTEN | SOLO_WRITTEN) && e->plan->buffers.items[id].panel_bytes)
            return true;
    return false;
}

void jm_cu_meet(jm_emitter *e)
{
    jm_cu_finish_products(e);
    jm_cu_line(e, "%s",
               e->has_awaited || has_written_factors(e) ? jm_cu_publishing_text(e) : "Team::meet();");
    e->has_awaited = false;
    clear(e, ~(unsigned)FETCHING);
}

static void await_all_copies(jm_emitter *e)
{
    if (!clear(e, FETCHING))
        return;
    jm_cu_line(e, "copies.await_all();");
    e->has_awaited = true;
}

void jm_cu_settle(jm_emitter *e)
{
    await_all_copies(e);
    jm_cu_meet(e);
}

static bool is_in_memory(const jm_plan *plan, const jm_buffer *buffer)
{
    jm_home home = jm_cu_storage_of(plan, buffer)->home;
    return home >= JM_IN_TENSOR && home <= JM_IN_COMMON;
}

/* Whether the use can wait for just the copies that fill its own window. */
static bool awaits_by_span(const jm_emitter *e, const jm_use_of *use)
{
    const jm_ref *ref = use->ref;
    return jm_cu_storage_of(e->plan, ref->buffer)->is_tracked && ref->buffer == ref->buffer->storage &&
           use->stmt == e->stmt && ref->kind == JM_WINDOW && jm_ops[use->stmt->op].form < JM_FORM_IRREGULAR;
}

static const char *span_text(jm_emitter *e, const jm_ref *ref)
{
    return jm_cu_format(e, "arrivals_%d, Span::of(%s, %s)", ref->buffer->storage->id,
                        jm_cu_window_text(e, ref), jm_cu_buffer_name(e, ref->buffer));
}

/* The pending accesses that a use must wait for. */
static unsigned conflicts_of(const jm_emitter *e, const jm_use_of *use, bool is_solo, bool by_span)
{
    unsigned conflicts = 0, kinds = WRITTEN | FETCHING_INTO | (is_solo ? 0 : SOLO_WRITTEN);
    if (use->effect & JM_WRITES)
        kinds |= READ | FETCHING_FROM | (is_solo ? 0 : SOLO_READ);
    int own = use->ref->buffer->storage->id;
    for (int id = 0; id < e->plan->buffers.count; id++)
        if (e->pending.accesses[id] && jm_cu_overlap(e->plan, id, own))
            conflicts |= e->pending.accesses[id] & kinds & ~(by_span && id == own ? FETCHING_INTO : 0u);
    return conflicts;
}

static void await_conflicts(jm_emitter *e, const jm_uses *uses, bool is_solo)
{
    unsigned conflicts = 0;
    JM_EACH (use, *uses)
        if (use->effect && is_in_memory(e->plan, use->ref->buffer))
            conflicts |= conflicts_of(e, use, is_solo, awaits_by_span(e, use));
    if (conflicts & FETCHING)
        await_all_copies(e);

    const char *waited = NULL;
    JM_EACH (use, *uses)
        if (awaits_by_span(e, use) && e->pending.accesses[use->ref->buffer->id] & FETCHING_INTO)
            waited = jm_cu_format(e, "%s%scopies.await(%s)", waited ? waited : "", waited ? " | " : "",
                                  span_text(e, use->ref));
    if (waited && !conflicts)
        jm_cu_line(e, "if (%s) %s", waited, jm_cu_publishing_text(e));
    else if (waited)
        jm_cu_line(e, "(void)(%s);", waited);
    e->has_awaited |= waited && conflicts;
    if (conflicts)
        jm_cu_meet(e);
}

static void mark(jm_emitter *e, const jm_use_of *use, unsigned read, unsigned written)
{
    if (is_in_memory(e->plan, use->ref->buffer))
        e->pending.accesses[use->ref->buffer->storage->id] |=
            (use->effect & JM_READS ? read : 0) | (use->effect & JM_WRITES ? written : 0);
}

void jm_cu_order(jm_emitter *e, const jm_uses *uses, bool is_solo)
{
    if (e->level == JM_BY_THREAD || e->is_ahead)
        return;
    await_conflicts(e, uses, is_solo);
    JM_EACH (use, *uses)
        mark(e, use, is_solo ? SOLO_READ : READ, is_solo ? SOLO_WRITTEN : WRITTEN);
}

void jm_cu_order_together(jm_emitter *e, const jm_stmt *first, const jm_stmt *end)
{
    for (int is_marking = 0; is_marking < 2; is_marking++)
        for (e->stmt = first; e->stmt != end; e->stmt = e->stmt->next) {
            jm_uses uses = jm_cu_own_uses(e->module, e->stmt);
            if (!is_marking)
                await_conflicts(e, &uses, false);
            for (int i = 0; is_marking && i < uses.count; i++)
                mark(e, &uses.items[i], READ, WRITTEN);
        }
}

void jm_cu_order_fetch(jm_emitter *e, const jm_stmt *fetch)
{
    jm_uses uses = jm_cu_own_uses(e->module, fetch);
    await_conflicts(e, &uses, false);
    JM_EACH (use, uses)
        mark(e, use, use->ref->kind == JM_WINDOW ? FETCHING_FROM : READ, FETCHING_INTO);
    const jm_ref *dst = fetch->args[0].ref;
    if (jm_cu_storage_of(e->plan, dst->buffer)->is_tracked)
        jm_cu_line(e, "copies.expect(%s);", span_text(e, dst));
}
