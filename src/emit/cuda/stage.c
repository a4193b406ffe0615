/* The tensor cores need their factors in shared memory. Where L1 cannot be there, because it is too large or
 * a Vector core writes it, a product is cut into pieces, and each piece's factors are first copied in. */
#include "emit/cuda/plan.h"

enum { TILE = 128, STAGED_BYTES = 32 << 10, MOST_PIECES = 16 };

typedef struct stager {
    jm_plan *plan;
    bool spills;
    JM_LIST(jm_buffer *) buffers; /* products share them */
} stager;

typedef struct extents {
    int64_t rows, cols;
} extents;

static extents oriented(bool lines_are_rows, int64_t lines, int64_t depth)
{
    return lines_are_rows ? (extents){lines, depth} : (extents){depth, lines};
}

static jm_ref *part_of(jm_module *module, const jm_ref *window, extents start, extents size)
{
    const jm_ref *rows = jm_cu_strip_of(module, window, true, jm_int(module, start.rows), size.rows);
    return jm_cu_strip_of(module, rows, false, jm_int(module, start.cols), size.cols);
}

static jm_buffer *staging_buffer(stager *s, const jm_buffer *like, jm_space space, extents size)
{
    jm_module *module = s->plan->module;
    JM_EACH (old, s->buffers)
        if ((*old)->space == space && (*old)->dtype == like->dtype &&
            jm_equals((*old)->shape[0], size.rows) && jm_equals((*old)->shape[1], size.cols))
            return *old;
    jm_buffer *buffer = jm_cu_new_tile(module, like, space, size.rows, size.cols);
    buffer->name = "staged";
    JM_PUSH(module->arena, s->buffers, buffer);
    return buffer;
}

static bool needs_staging(const stager *s, const jm_ref *factor)
{
    return factor->buffer->space == JM_L1 && (s->spills || jm_cu_is_fed_by_vectors(s->plan, factor->buffer));
}

static const jm_ref *fetch(stager *s, jm_block *out, jm_loc loc, const jm_ref *part, jm_space space)
{
    jm_module *module = s->plan->module;
    if (!needs_staging(s, part))
        return part;
    jm_buffer *buffer =
        staging_buffer(s, part->buffer, space, (extents){part->rows->value.i, part->cols->value.i});
    jm_ref *staged = jm_window(module, jm_whole(module, buffer), part->rows, part->cols, part->cols);
    jm_arg args[] = {{.ref = staged}, {.ref = part}, {.expr = jm_bool(module, false)}};
    jm_append(out, jm_new_op(module, JM_OP_LOAD_L0, loc, JM_COUNT(args), args));
    return staged;
}

static void cut(stager *s, jm_block *block, jm_stmt *product)
{
    jm_module *module = s->plan->module;
    const jm_ref *c = product->args[0].ref, *a = product->args[1].ref, *b = product->args[2].ref;
    bool a_by_rows = jm_equals(jm_cu_arg_named(product, "transpose_a")->expr, 0);
    bool b_by_rows = jm_equals(jm_cu_arg_named(product, "transpose_b")->expr, 1);
    int64_t m, n, k;
    if (!(needs_staging(s, a) || needs_staging(s, b)) || jm_cu_arg_named(product, "a_scales") ||
        !jm_cu_is_rectangle(a) || !jm_cu_is_rectangle(b) || !jm_cu_is_rectangle(c) ||
        !jm_is_const(c->rows, &m) || !jm_is_const(c->cols, &n) || !jm_is_const(jm_cu_depth_of(product), &k) ||
        m <= 0 || n <= 0 || k <= 0 || a->buffer->dtype == JM_U8)
        return;
    /* An accumulator in memory is read and written for every piece of k, so those pieces are longer. */
    bool is_tiled = m > JM_ACCUMULATOR_ELEMENTS / n;
    int64_t height = is_tiled ? jm_min(m, TILE) : m, width = is_tiled ? jm_min(n, TILE) : n;
    int64_t depth =
        jm_round_up((STAGED_BYTES << is_tiled) / jm_size_of(a->buffer->dtype) / jm_max(height, width), 32);
    if (jm_ceil_div(m, height) * jm_ceil_div(n, width) > MOST_PIECES / jm_ceil_div(k, depth))
        return;

    jm_block pieces = {0};
    for (int64_t at = 0; at < k; at += depth)
        for (int64_t top = 0; top < m; top += height) {
            int64_t rows = jm_min(height, m - top), steps = jm_min(depth, k - at);
            const jm_ref *left =
                part_of(module, a, oriented(a_by_rows, top, at), oriented(a_by_rows, rows, steps));
            left = fetch(s, &pieces, product->loc, left, JM_L0A);
            for (int64_t side = 0; side < n; side += width) {
                int64_t cols = jm_min(width, n - side);
                const jm_ref *right =
                    part_of(module, b, oriented(b_by_rows, side, at), oriented(b_by_rows, cols, steps));
                jm_stmt *piece = jm_clone(module, product);
                piece->args[0].ref = part_of(module, c, (extents){top, side}, (extents){rows, cols});
                piece->args[1].ref = left;
                piece->args[2].ref = fetch(s, &pieces, product->loc, right, JM_L0B);
                if (at > 0)
                    jm_cu_arg_named(piece, "init")->expr = jm_bool(module, false);
                jm_append(&pieces, piece);
            }
        }
    jm_replace(block, product, &pieces);
}

static void stage_block(stager *s, jm_block *block)
{
    for (jm_stmt *stmt = block->first, *next; stmt; stmt = next) {
        next = stmt->next;
        stage_block(s, &stmt->body);
        stage_block(s, &stmt->otherwise);
        if (jm_cu_is_product(stmt, NULL))
            cut(s, block, stmt);
    }
}

void jm_cu_stage(jm_plan *plan)
{
    stager s = {.plan = plan, .spills = jm_cu_bytes_in(plan, JM_BIT(JM_L1)) > plan->target->shared_bytes};
    stage_block(&s, plan->body);
}
