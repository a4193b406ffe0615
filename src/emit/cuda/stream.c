/* The chip's L1 is twice the size of shared memory, and its tiles are deep. Where one is only a copy of a
 * constant tensor, each product can fetch what it needs by itself, in shallow pieces that leave room to copy
 * ahead. The same spares a copy its transposition, since a product can take either order. */
#include "emit/cuda/plan.h"

enum { PIECE_BYTES = 128, FEWEST_STAGES = 3 }; /* of a piece along k */

/* A statement, and those around it. */
typedef struct place {
    jm_stmt *stmt;
    const struct place *outer;
} place;

typedef struct streamer {
    jm_plan *plan;
    jm_module *module;
    int64_t bytes;     /* of L1 */
    int count;         /* of the old buffers */
    bool *is_wanted;   /* by id */
    bool *is_resident; /* likewise: some reader cannot do without it */
} streamer;

static bool is_origin(const jm_ref *ref)
{
    return ref->buffer->rank == 2 && !ref->slot && jm_equals(ref->start[0], 0) && jm_equals(ref->start[1], 0);
}

bool jm_cu_is_mirror(const jm_plan *plan, const jm_buffer *buffer)
{
    jm_uses uses = jm_cu_block_uses(plan->module, &plan->kernel->body);
    JM_EACH (use, uses) {
        const jm_stmt *stmt = use->stmt;
        if (!jm_cu_share_bytes(use->ref->buffer, buffer) ||
            (use->ref->buffer == buffer && use->effect == JM_READS))
            continue;
        bool fetches = jm_cu_is_fetch(stmt) && jm_cu_is_constant_tensor(plan, stmt->args[1].ref->buffer) &&
                       jm_is_const(stmt->args[2].expr, NULL) && jm_cu_is_rectangle(use->ref);
        if (use->ref->buffer != buffer || !is_origin(use->ref) || !(jm_cu_clears(stmt) || fetches))
            return false;
    }
    return buffer->space == JM_L1 && buffer->layout != JM_SCALES;
}

/* Whether a fetch leaves nothing in its buffer but the tensor's elements and zeros. */
static bool is_complete(const streamer *s, const jm_stmt *fetch)
{
    const jm_buffer *buffer = fetch->args[0].ref->buffer;
    const jm_stmt *before = fetch->prev;
    while (before && !jm_effect_within(before, buffer))
        before = before->prev;
    return jm_cu_has_pure_parts(fetch) &&
           (jm_cu_covers_buffer(fetch->args[0].ref) ||
            (before && before->kind == JM_IF && jm_cu_overwrites(s->plan, before, buffer)));
}

/* The fetch that filled a buffer last. `loop` becomes the innermost loop around it. */
static const jm_stmt *find_fetch(const streamer *s, const place *at, const jm_buffer *buffer,
                                 const jm_stmt **loop)
{
    for (; at; at = at->outer) {
        const jm_stmt *stmt = at->stmt;
        if (stmt->kind != JM_IF && jm_effect_within(stmt, buffer) & JM_WRITES)
            return NULL;
        do
            stmt = stmt->prev;
        while (stmt && !(jm_effect_within(stmt, buffer) & JM_WRITES));
        if (!stmt)
            continue;
        while (at->outer && at->outer->stmt->kind != JM_FOR)
            at = at->outer;
        *loop = at->outer ? at->outer->stmt : NULL;
        return jm_cu_is_fetch(stmt) && is_complete(s, stmt) ? stmt : NULL;
    }
    return NULL;
}

static bool is_other_work(const jm_stmt *stmt, const void *unused)
{
    return stmt->kind == JM_TASK || (stmt->kind == JM_OP && !jm_cu_is_product(stmt, unused) &&
                                     stmt->op != JM_OP_LOAD_L1 && stmt->op != JM_OP_FILL_L1);
}

static bool is_crowded(const streamer *s, const jm_stmt *loop)
{
    int64_t room = s->plan->target->shared_bytes;
    return loop && (s->bytes > room ||
                    (FEWEST_STAGES * s->bytes > room && !jm_find_in_stmt(loop, is_other_work, NULL)));
}

static bool is_plain_factor(const jm_ref *factor)
{
    return jm_cu_is_rectangle(factor) && jm_is_const(factor->rows, NULL) && jm_is_const(factor->cols, NULL) &&
           factor->rows->value.i > 0 && factor->cols->value.i > 0;
}

static void survey(streamer *s, const jm_block *block, const place *outer)
{
    for (jm_stmt *stmt = block->first; stmt; stmt = stmt->next) {
        place here = {stmt, outer};
        jm_uses uses = jm_cu_own_uses(s->module, stmt);
        JM_EACH (use, uses) {
            const jm_buffer *buffer = use->ref->buffer;
            if (buffer->space != JM_L1 || !(use->effect & JM_READS))
                continue;
            const jm_stmt *loop = NULL, *fetch = NULL;
            if (jm_cu_is_product(stmt, NULL) && !jm_cu_arg_named(stmt, "a_scales") &&
                buffer->dtype != JM_U8 && is_plain_factor(stmt->args[1].ref) &&
                is_plain_factor(stmt->args[2].ref) && jm_cu_is_mirror(s->plan, buffer))
                fetch = find_fetch(s, &here, buffer, &loop);
            s->is_resident[buffer->id] |= !fetch;
            s->is_wanted[buffer->id] |= fetch && (is_crowded(s, loop) || !jm_equals(fetch->args[2].expr, 0));
        }
        survey(s, &stmt->body, &here);
        survey(s, &stmt->otherwise, &here);
    }
}

static bool is_streamed(const streamer *s, const jm_buffer *buffer)
{
    return buffer->id < s->count && s->is_wanted[buffer->id] && !s->is_resident[buffer->id];
}

/* How many of `extent` lines from `start` on are among the first `filled`. */
static const jm_expr *filled_part(const streamer *s, jm_builder out, const jm_expr *filled, int64_t stored,
                                  const jm_expr *start, const jm_expr *extent)
{
    jm_module *module = s->module;
    if (jm_equals(filled, stored))
        return extent;
    const jm_expr *left = jm_binary(module, JM_FN_MIN, jm_sub(module, filled, start), extent);
    return jm_emit_let(out, "filled", jm_with(module, JM_FN_MAX, left, 0));
}

/* Fetches a part of what `fetch` would, in the tensor's own order, and returns where it is. */
static const jm_ref *fetch_part(const streamer *s, jm_builder out, const jm_stmt *fetch, const jm_ref *part)
{
    jm_module *module = s->module;
    const jm_ref *dst = fetch->args[0].ref, *src = fetch->args[1].ref;
    jm_tiling tile = jm_cu_tile_of(dst->buffer);
    bool flips = !jm_equals(fetch->args[2].expr, 0);
    out.loc = fetch->loc;
    const jm_expr *extents[] = {part->rows, part->cols};
    const jm_expr *filled[] = {filled_part(s, out, dst->rows, tile.rows, part->start[0], part->rows),
                               filled_part(s, out, dst->cols, tile.cols, part->start[1], part->cols)};
    int64_t rows = extents[flips]->value.i, cols = extents[!flips]->value.i;
    const jm_ref *piece =
        jm_cu_window_on(module, jm_cu_new_tile(module, dst->buffer, JM_L1, rows, cols), rows, cols);

    jm_cu_emit_padding(out, piece->buffer, filled[flips], filled[!flips]);
    jm_ref *from = jm_window(module, src, filled[flips], filled[!flips], src->pitch);
    const jm_expr **col = &from->start[src->buffer->rank - 1];
    const jm_expr *down =
        jm_binary(module, JM_FN_MUL, jm_cast(module, JM_I64, part->start[flips]), src->pitch);
    *col = jm_add(module, jm_add(module, down, *col),
                  jm_binary(module, JM_FN_MUL, part->start[!flips], src->step));
    from->step = src->step;
    const jm_ref *to = jm_window(module, piece, from->rows, from->cols, piece->pitch);
    jm_emit_op(out, JM_OP_LOAD_L1, JM_ARGS({.ref = to}, {.ref = from}, {.expr = jm_bool(module, false)}));
    return piece;
}

static void stream_product(const streamer *s, jm_block *block, const place *at)
{
    jm_module *module = s->module;
    jm_stmt *product = at->stmt, *next = product->next;
    const jm_stmt *fetches[2] = {NULL, NULL}, *loop = NULL;
    for (int i = 0; i < 2; i++)
        if (is_streamed(s, product->args[1 + i].ref->buffer))
            fetches[i] = find_fetch(s, at, product->args[1 + i].ref->buffer, &loop);
    if (!fetches[0] && !fetches[1])
        return;
    jm_arg *flips[] = {jm_cu_arg_named(product, "transpose_a"), jm_cu_arg_named(product, "transpose_b")};
    int64_t depth = jm_cu_depth_of(product)->value.i;
    int64_t piece = PIECE_BYTES / jm_size_of(product->args[1].ref->buffer->dtype);

    jm_block pieces = {0};
    jm_builder out = {module, &pieces, product->loc};
    const jm_expr *index = NULL;
    if (is_crowded(s, loop) && depth > piece && depth % piece == 0) {
        out = jm_emit_for(out, "piece", jm_int(module, depth / piece), &index);
        jm_arg *init = jm_cu_arg_named(product, "init");
        init->expr = jm_binary(module, JM_FN_AND, init->expr, jm_with(module, JM_FN_EQ, index, 0));
    }
    for (int i = 0; i < 2; i++) {
        const jm_ref **factor = &product->args[1 + i].ref;
        if (index)
            *factor = jm_cu_strip_of(module, *factor, !jm_equals(flips[i]->expr, i),
                                     jm_with(module, JM_FN_MUL, index, piece), piece);
        if (fetches[i]) {
            *factor = fetch_part(s, out, fetches[i], *factor);
            flips[i]->expr = jm_binary(module, JM_FN_XOR, flips[i]->expr, fetches[i]->args[2].expr);
        }
    }
    jm_remove(block, product);
    jm_append(out.block, product);
    jm_splice_before(block, next, &pieces);
}

static void stream_block(const streamer *s, jm_block *block, const place *outer)
{
    for (jm_stmt *stmt = block->first, *next; stmt; stmt = next) {
        next = stmt->next;
        place here = {stmt, outer};
        stream_block(s, &stmt->body, &here);
        stream_block(s, &stmt->otherwise, &here);
        if (jm_cu_is_product(stmt, NULL))
            stream_product(s, block, &here);
    }
}

/* Makes one loop of two, so that copies can run ahead across the inner one's end. */
static void flatten(const streamer *s, jm_stmt *outer)
{
    jm_module *module = s->module;
    jm_cu_prune(&outer->body);
    jm_stmt *inner = outer->body.first;
    while (inner && inner->kind == JM_LET && inner->var->kind == JM_VAR_LET)
        inner = inner->next;
    if (!inner || inner->next || inner->kind != JM_FOR || jm_cu_constant_trips(inner) < 1 ||
        outer == s->plan->split || !jm_is_pure(outer->start) || jm_block_may_jump(&inner->body) ||
        !jm_find_in_block(&inner->body, jm_cu_is_product, NULL) ||
        jm_find_in_block(&inner->body, is_other_work, NULL))
        return;
    int64_t trips = jm_cu_constant_trips(inner);
    jm_var *both = jm_new_var(module, outer->var->name, JM_VAR_LOOP, outer->var->dtype, outer->loc);
    jm_stmt *levels[] = {inner, outer};
    for (int i = 0; i < 2; i++) {
        const jm_expr *trip = jm_with(module, i ? JM_FN_DIV : JM_FN_REM, jm_use(module, both), trips);
        levels[i]->var->kind = JM_VAR_LET;
        jm_insert_after(&levels[i]->body, NULL,
                        jm_new_let(module, levels[i]->var, jm_add(module, levels[i]->start, trip)));
    }
    jm_replace(&outer->body, inner, &inner->body);
    outer->var = both;
    outer->value = jm_with(module, JM_FN_MUL, jm_sub(module, outer->value, outer->start), trips);
    outer->start = jm_cast(module, both->dtype, jm_int(module, 0));
}

static void tidy(const streamer *s, jm_block *block)
{
    for (jm_stmt *stmt = block->first, *next; stmt; stmt = next) {
        next = stmt->next;
        tidy(s, &stmt->body);
        tidy(s, &stmt->otherwise);
        bool fills = stmt->kind == JM_OP && (stmt->op == JM_OP_LOAD_L1 || stmt->op == JM_OP_FILL_L1);
        if (fills && is_streamed(s, stmt->args[0].ref->buffer))
            jm_remove(block, stmt);
        else if (stmt->kind == JM_FOR)
            flatten(s, stmt);
    }
}

void jm_cu_stream(jm_plan *plan)
{
    jm_module *module = plan->module;
    int count = module->buffers.count;
    streamer s = {plan,
                  module,
                  jm_cu_bytes_in(plan, JM_BIT(JM_L1)),
                  count,
                  JM_NEW_ARRAY(module->arena, bool, count),
                  JM_NEW_ARRAY(module->arena, bool, count)};
    survey(&s, plan->body, NULL);
    stream_block(&s, plan->body, NULL);
    tidy(&s, plan->body);
}
