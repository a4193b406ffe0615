/* How a matrix product is spread over the Cube core's eight warps, and which instructions it can use. */
#include "emit/cuda/plan.h"

enum {
    HOPPER = 90,
    MOST_GROUP_COLS = 256,
    TILE_IN_PASSING = 128,
    MAP_BYTES = 128,
    BULK_PANEL_BYTES = 128,
    MOST_BULK_ROWS = 256
};

static jm_product spread(int64_t rows, int64_t cols)
{
    int down = rows % (2 * JM_GROUP_ROWS) == 0 ? 8 : rows > 32 ? 4 : rows > 16 ? 2 : 1;
    return (jm_product){rows, cols, down, false};
}

jm_product jm_cu_accumulator_shape(const jm_buffer *accumulator)
{
    jm_tiling tile = jm_cu_tile_of(accumulator);
    return spread(tile.rows, tile.cols);
}

/* A power of two, up to 2^16, that surely divides the value. */
static int64_t divisor_of(const jm_plan *plan, const jm_expr *expr)
{
    int64_t value;
    if (jm_is_const(expr, &value))
        return INT64_C(1) << __builtin_ctzll((uint64_t)value | 1u << 16);
    if (expr->kind == JM_EXPR_VAR && jm_cu_definition(plan, expr->var))
        return divisor_of(plan, jm_cu_definition(plan, expr->var));
    if (expr->kind == JM_EXPR_CAST && !jm_is_float(expr->args[0]->dtype) && expr->dtype != JM_BOOL)
        return divisor_of(plan, expr->args[0]);
    if (expr->kind != JM_EXPR_CALL ||
        (expr->fn != JM_FN_ADD && expr->fn != JM_FN_SUB && expr->fn != JM_FN_MUL))
        return 1;
    int64_t a = divisor_of(plan, expr->args[0]), b = divisor_of(plan, expr->args[1]);
    return expr->fn == JM_FN_MUL ? jm_min(a * b, 1 << 16) : jm_min(a, b);
}

/* Whether Hopper can read a factor of `total` lines in place, `share` of them to an instruction. */
static bool is_describable(const jm_plan *plan, const jm_ref *factor, bool lines_are_rows, int64_t total,
                           int64_t share)
{
    const jm_buffer *buffer = factor->buffer;
    const jm_cuda_buffer *storage = jm_cu_storage_of(plan, buffer);
    jm_tiling tile = jm_cu_tile_of(buffer);
    int64_t depth, width = storage->panel_bytes / 2;
    if (storage->home != JM_IN_SHARED || !width || buffer->rank < 2 || !jm_equals(factor->pitch, tile.cols) ||
        !jm_equals(factor->step, 1) || !jm_equals(lines_are_rows ? factor->rows : factor->cols, total) ||
        !jm_is_const(lines_are_rows ? factor->cols : factor->rows, &depth) || depth <= 0 || depth % 16 != 0)
        return false;
    int64_t rows = lines_are_rows ? total : depth, cols = lines_are_rows ? depth : total;
    return rows <= tile.rows && cols <= tile.cols &&
           (lines_are_rows || share % width == 0 || width % share == 0) &&
           divisor_of(plan, factor->start[buffer->rank - 2]) % 8 == 0 &&
           divisor_of(plan, factor->start[buffer->rank - 1]) % (lines_are_rows ? 16 : width) == 0;
}

bool jm_cu_widens_factors(const jm_stmt *stmt)
{
    jm_dtype dtype = stmt->args[1].ref->buffer->dtype;
    const jm_arg *hf32 = jm_cu_arg_named(stmt, "hf32");
    return (dtype == JM_U8 && stmt->args[0].ref->buffer->dtype == JM_F32) ||
           jm_cu_arg_named(stmt, "a_scales") ||
           (dtype == JM_F32 && hf32 && !jm_equals(hf32->expr, JM_NO_HF32));
}

static bool suits_groups(const jm_plan *plan, const jm_stmt *stmt, jm_product shape)
{
    const jm_ref *c = stmt->args[0].ref, *a = stmt->args[1].ref, *b = stmt->args[2].ref;
    jm_dtype dtype = a->buffer->dtype;
    int64_t m, n, share = shape.cols * shape.warps_down / 8;
    if (plan->target->capability != HOPPER || jm_cu_widens_factors(stmt) ||
        (dtype != JM_F16 && dtype != JM_BF16) || b->buffer->dtype != dtype || c->buffer->dtype != JM_F32 ||
        !jm_is_const(c->rows, &m) || !jm_is_const(c->cols, &n) || m <= 0 || n <= 0)
        return false;
    return shape.rows % JM_GROUP_ROWS == 0 && shape.cols % 16 == 0 && share <= MOST_GROUP_COLS &&
           m % shape.rows == 0 && n % shape.cols == 0 &&
           is_describable(plan, a, jm_equals(jm_cu_arg_named(stmt, "transpose_a")->expr, 0), m,
                          JM_GROUP_ROWS) &&
           is_describable(plan, b, jm_equals(jm_cu_arg_named(stmt, "transpose_b")->expr, 1), n, share);
}

static int64_t extent_in_passing(const jm_expr *extent, int64_t stored)
{
    int64_t known;
    return jm_max(1, jm_min(jm_is_const(extent, &known) ? known : stored, TILE_IN_PASSING));
}

jm_product jm_cu_plan_product(const jm_plan *plan, const jm_stmt *stmt)
{
    const jm_ref *c = stmt->args[0].ref;
    jm_product shape = jm_cu_accumulator_shape(c->buffer);
    if (jm_cu_storage_of(plan, c->buffer)->home != JM_IN_ACCUMULATOR)
        shape = spread(extent_in_passing(c->rows, shape.rows), extent_in_passing(c->cols, shape.cols));
    shape.uses_groups = suits_groups(plan, stmt, shape);
    return shape;
}

const jm_stmt *jm_cu_sole_product(const jm_plan *plan, const jm_prefetch *prefetch)
{
    const jm_stmt *product = NULL;
    for (const jm_stmt *stmt = prefetch->loop->body.first; stmt; stmt = stmt->next) {
        if (!product && jm_cu_is_product(stmt, NULL))
            product = stmt;
        else if (stmt != prefetch->ahead && stmt->kind != JM_LET)
            return NULL;
    }
    return product && jm_effect_on(product, 0) == JM_MODIFIES &&
                   jm_cu_plan_product(plan, product).uses_groups &&
                   jm_cu_storage_of(plan, product->args[0].ref->buffer)->home == JM_IN_ACCUMULATOR
               ? product
               : NULL;
}

static bool resists_bulk(const jm_stmt *stmt, const void *context)
{
    const jm_plan *plan = context;
    if (!jm_cu_is_fetch(stmt))
        return stmt->kind == JM_OP && !jm_cu_clears(stmt);
    const jm_buffer *buffer = stmt->args[0].ref->buffer;
    const jm_cuda_buffer *storage = jm_cu_storage_of(plan, buffer);
    jm_tiling tile = jm_cu_tile_of(buffer);
    return storage->home != JM_IN_SHARED || storage->panel_bytes != BULK_PANEL_BYTES ||
           jm_size_of(buffer->dtype) != 2 || tile.rows > MOST_BULK_ROWS ||
           tile.cols * 2 % BULK_PANEL_BYTES != 0 || !jm_cu_is_rectangle(stmt->args[0].ref) ||
           !jm_equals(jm_offset(plan->module, stmt->args[0].ref), 0) || buffer->rank != 2 ||
           !jm_equals(stmt->args[2].expr, 0);
}

void jm_cu_plan_bulk(jm_plan *plan, jm_prefetch *prefetch)
{
    prefetch->is_in_bulk =
        jm_cu_sole_product(plan, prefetch) && !jm_find_in_stmt(prefetch->ahead, resists_bulk, plan);
    for (const jm_stmt *stmt = prefetch->ahead->body.first; prefetch->is_in_bulk && stmt; stmt = stmt->next)
        if (jm_cu_is_fetch(stmt)) {
            jm_cuda_buffer *storage = jm_cu_storage_of(plan, stmt->args[0].ref->buffer);
            storage->has_map = true;
            storage->map_offset = plan->scratch_bytes;
            plan->scratch_bytes += MAP_BYTES;
        }
}

static bool drains_in_full(const jm_stmt *stmt, const void *accumulator)
{
    return jm_has_form(stmt, JM_FORM_TRANSFER) && stmt->args[1].ref->buffer == accumulator &&
           stmt->args[0].ref->buffer->dtype == JM_F32;
}

bool jm_cu_needs_subtotal(const jm_plan *plan, const jm_prefetch *prefetch)
{
    const jm_stmt *product = jm_cu_sole_product(plan, prefetch);
    int64_t trips = jm_cu_constant_trips(prefetch->loop);
    return product && (trips < 0 || trips > JM_LONGEST_SUM / jm_cu_depth_of(product)->value.i) &&
           jm_find_in_block(plan->body, drains_in_full, product->args[0].ref->buffer);
}

const jm_expr *jm_cu_depth_of(const jm_stmt *product)
{
    const jm_ref *a = product->args[1].ref;
    return jm_equals(jm_cu_arg_named(product, "transpose_a")->expr, 0) ? a->cols : a->rows;
}
