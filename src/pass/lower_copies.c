/* Turns each of the adapter's copies into the transfer of its path, with the tail clamped to the declared
 * shapes and padded. Between GM and the chip, the GM side decides how much moves. */
#include "ir/build.h"
#include "pass/pass.h"
#include "pass/region.h"

typedef struct lowering {
    const jm_facts *facts;
    jm_module *module;
    jm_builder out;
    const jm_stmt *copy;
    const jm_ref *to, *from;
    bool transposes;
    const jm_expr *rows, *cols; /* that really move */
} lowering;

static const jm_expr *clamp_to(const lowering *self, const jm_expr *extent, const jm_ref *region,
                               int dimension)
{
    jm_module *module = self->module;
    if (dimension < 0)
        return extent;
    const jm_expr *room = jm_sub(module, region->buffer->shape[dimension], region->start[dimension]);
    return jm_simplify(self->facts,
                       jm_with(module, JM_FN_MAX, jm_binary(module, JM_FN_MIN, extent, room), 0));
}

/* Only rows and columns are looked at. */
static void clamp(lowering *self, const jm_ref *region)
{
    jm_module *module = self->module;
    const jm_ref *window = jm_transfer_window(module, region);
    const jm_expr *rows = window->rows, *cols = window->cols;
    if (region->kind == JM_REGION) {
        int row = jm_row_dimension(region), last = region->buffer->rank - 1;
        rows = clamp_to(self, rows, region, row);
        cols = clamp_to(self, cols, region, last);
    }
    self->rows = jm_emit_let(self->out, "rows", rows);
    self->cols = jm_emit_let(self->out, "cols", cols);
}

static const jm_ref *moved_part(const lowering *self, const jm_ref *window, bool transposed)
{
    jm_ref *part = jm_window(self->module, window, transposed ? self->cols : self->rows,
                             transposed ? self->rows : self->cols, window->pitch);
    part->step = window->step;
    return part;
}

static const jm_expr *differs(const lowering *self, const jm_ref *a, const jm_ref *b)
{
    jm_module *module = self->module;
    return jm_simplify(self->facts, jm_binary(module, JM_FN_OR, jm_binary(module, JM_FN_NE, a->rows, b->rows),
                                              jm_binary(module, JM_FN_NE, a->cols, b->cols)));
}

/* Where the rows of a GM window lie in UB. A run of consecutive elements takes the GM side's shape. */
static const jm_ref *ub_side(const lowering *self, const jm_ref *region, const jm_ref *gm)
{
    jm_module *module = self->module;
    const jm_ref *window = jm_transfer_window(module, region);
    bool is_one_row =
        jm_equals(window->rows, 1) && jm_equals(window->step, 1) &&
        jm_difference_range(self->facts, window->cols, gm->cols).least > 0 &&
        jm_difference_range(self->facts, jm_ref_size(module, window), jm_ref_size(module, gm)).least >= 0;
    if (is_one_row || (jm_is_contiguous(region) &&
                       jm_provably_equal(self->facts, jm_ref_size(module, region), jm_ref_size(module, gm))))
        window = jm_window(module, region, gm->rows, gm->cols, gm->cols);

    int64_t cols, pitch, size = jm_size_of(region->buffer->dtype);
    const jm_expr *written_cols =
        region->kind == JM_REGION ? region->extent[region->buffer->rank - 1] : region->cols;
    if (!module->options[JM_TARGET_PTO] && !jm_equals(gm->rows, 1) && jm_is_const(written_cols, &cols) &&
        jm_is_const(window->pitch, &pitch) && (uint64_t)(cols | pitch) <= INT32_MAX &&
        jm_round_up(cols * size, 32) != pitch * size)
        jm_fix(jm_warn(module, self->copy->loc,
                       "upstream would space these rows of `%s` %lld bytes apart instead of %lld",
                       region->buffer->name, (long long)jm_round_up(cols * size, 32),
                       (long long)pitch * size),
               "copy whole rows of a buffer whose rows are a multiple of 32 bytes, or one row at a time");
    return window;
}

static void emit_edge(const lowering *self, jm_builder out, jm_pipe from, jm_pipe to)
{
    if (!self->module->options[JM_AUTO_SYNC])
        jm_emit_edge(out, from, to);
}

static void pad_ub(const lowering *self, const jm_ref *moved)
{
    jm_module *module = self->module;
    const jm_ref *whole = jm_transfer_window(module, self->to);
    const jm_expr *value = self->copy->args[2].expr, *is_short = differs(self, moved, whole);
    int size = jm_size_of(self->to->buffer->dtype);
    bool upstream_pads =
        (size == 2 || size == 4) && (!module->options[JM_TARGET_PTO] || jm_is_whole(self->to));
    bool is_default = value->kind == JM_EXPR_CONST && value->value.bits == 0;
    if (jm_equals(is_short, 0) || (!upstream_pads && is_default))
        return;
    if (!upstream_pads)
        jm_fix(jm_warn(module, self->copy->loc,
                       "upstream would ignore `pad_value` here, and leave the tail of `%s` as it was",
                       self->to->buffer->name),
               "fill the buffer before the copy");
    jm_builder out = jm_emit_if(self->out, is_short);
    emit_edge(self, out, JM_PIPE_MTE2, JM_PIPE_V);
    emit_edge(self, out, JM_PIPE_MTE3, JM_PIPE_V);
    jm_emit_op(out, JM_OP_FILL,
               JM_ARGS({.ref = jm_is_contiguous(self->to) ? self->to : whole}, {.expr = value}))
        ->is_generated = true;
    emit_edge(self, out, JM_PIPE_V, JM_PIPE_MTE2);
}

static const jm_expr *combine(const lowering *self)
{
    return jm_int(self->module, self->copy->op == JM_OP_ATOMIC_ADD ? JM_COMBINE_ADD : JM_REPLACE);
}

static void load_ub(lowering *self)
{
    const jm_ref *gm = jm_transfer_window(self->module, self->from);
    clamp(self, self->from);
    const jm_ref *ub = moved_part(self, ub_side(self, self->to, gm), false);
    pad_ub(self, ub);
    jm_emit_op(self->out, JM_OP_LOAD, JM_ARGS({.ref = ub}, {.ref = moved_part(self, gm, false)}));
}

static void store_ub(lowering *self)
{
    const jm_ref *gm = jm_transfer_window(self->module, self->to);
    clamp(self, self->to);
    jm_emit_op(self->out, JM_OP_STORE,
               JM_ARGS({.ref = moved_part(self, gm, false)},
                       {.ref = moved_part(self, ub_side(self, self->from, gm), false)},
                       {.expr = combine(self)}));
}

/* The whole tile is cleared for a piece at its very start, unless that came from UB. */
static const jm_ref *cleared_part(const lowering *self)
{
    jm_module *module = self->module;
    int param = self->from->buffer->param;
    if (!jm_equals(jm_offset(module, self->to), 0) || (param >= 0 && module->params.items[param].is_hidden))
        return NULL;
    jm_ref *tile = jm_whole(module, self->to->buffer);
    tile->slot = self->to->slot;
    return jm_matrix_window(module, tile);
}

static void load_l1(lowering *self)
{
    jm_module *module = self->module;
    clamp(self, self->from);
    const jm_ref *l1 = moved_part(self, jm_matrix_window(module, self->to), self->transposes),
                 *cleared = cleared_part(self);
    if (cleared) {
        jm_builder out = jm_emit_if(self->out, differs(self, l1, cleared));
        if (!module->options[JM_AUTO_SYNC])
            jm_emit_barrier(out, JM_PIPE_MTE2);
        jm_emit_op(out, JM_OP_FILL_L1, JM_ARGS({.ref = cleared}, {.expr = jm_int(module, 0)}));
        if (!module->options[JM_AUTO_SYNC])
            jm_emit_barrier(out, JM_PIPE_MTE2);
    }
    jm_emit_op(self->out, JM_OP_LOAD_L1,
               JM_ARGS({.ref = l1}, {.ref = moved_part(self, jm_transfer_window(module, self->from), false)},
                       {.expr = jm_bool(module, self->transposes)}));
}

/* The destination decides, as far as the source's tile reaches. */
static void load_l0(lowering *self)
{
    jm_module *module = self->module;
    const jm_ref *l0 = jm_matrix_window(module, self->to), *l1 = jm_matrix_window(module, self->from);
    bool swaps = self->transposes;
    int rank = self->from->buffer->rank;
    self->rows =
        jm_emit_let(self->out, "rows", clamp_to(self, swaps ? l0->cols : l0->rows, self->from, rank - 2));
    self->cols =
        jm_emit_let(self->out, "cols", clamp_to(self, swaps ? l0->rows : l0->cols, self->from, rank - 1));
    jm_emit_op(self->out, JM_OP_LOAD_L0,
               JM_ARGS({.ref = moved_part(self, l0, self->transposes)}, {.ref = moved_part(self, l1, false)},
                       {.expr = jm_bool(module, self->transposes)}));
}

static void fixpipe(lowering *self)
{
    jm_module *module = self->module;
    jm_dtype to = self->to->buffer->dtype, from = self->from->buffer->dtype;
    if (to != from && !(from == JM_F32 && (to == JM_F16 || to == JM_BF16)))
        jm_refuse(module, self->copy->loc,
                  "a copy out of L0C cannot turn %s into %s: it converts only float32 to float16 or bfloat16",
                  jm_dtype_name(from), jm_dtype_name(to));
    clamp(self, self->to);
    const jm_expr *relu = self->copy->op == JM_OP_COPY ? self->copy->args[3].expr : jm_bool(module, false);
    jm_emit_op(self->out, JM_OP_FIXPIPE,
               JM_ARGS({.ref = moved_part(self, jm_transfer_window(module, self->to), false)},
                       {.ref = moved_part(self, jm_matrix_window(module, self->from), false)}, {.expr = relu},
                       {.expr = combine(self)}));
}

static void move(lowering *self)
{
    if (self->to->buffer->dtype == self->from->buffer->dtype)
        jm_emit_op(self->out, JM_OP_MOVE, JM_ARGS({.ref = self->to}, {.ref = self->from}));
    else
        jm_emit_op(
            self->out, JM_OP_CAST,
            JM_ARGS({.ref = self->to}, {.ref = self->from}, {.expr = jm_int(self->module, JM_ROUND_EVEN)}));
}

static const struct path {
    jm_space from, to;
    void (*lower)(lowering *self);
    bool converts, transposes;
} paths[] = {
    {JM_GM, JM_UB, load_ub, false, false}, {JM_UB, JM_GM, store_ub, false, false},
    {JM_UB, JM_UB, move, true, false},     {JM_GM, JM_L1, load_l1, false, true},
    {JM_L1, JM_L0A, load_l0, false, true}, {JM_L1, JM_L0B, load_l0, false, true},
    {JM_L0C, JM_GM, fixpipe, true, false},
};

static const struct path *path_of(const lowering *self)
{
    jm_module *module = self->module;
    const jm_buffer *to = self->to->buffer, *from = self->from->buffer;
    const struct path *path = paths;
    jm_loc loc = self->copy->loc;
    while (path->from != from->space || path->to != to->space)
        if (++path == paths + JM_COUNT(paths))
            jm_refuse(module, loc,
                      "there is no path from `%s` in %s to `%s` in %s: data goes from GM to UB or L1, from "
                      "L1 to L0A or L0B, and from UB or L0C to GM",
                      from->name, jm_space_name(from->space), to->name, jm_space_name(to->space));
    if (to->dtype != from->dtype && !path->converts)
        jm_refuse(module, loc,
                  "a copy from %s to %s does not convert, but `%s` is %s and `%s` is %s: give them one "
                  "dtype, and cast within UB",
                  jm_space_name(from->space), jm_space_name(to->space), from->name,
                  jm_dtype_name(from->dtype), to->name, jm_dtype_name(to->dtype));
    if (self->copy->op == JM_OP_ATOMIC_ADD && to->space != JM_GM)
        jm_refuse(module, loc, "an atomic add goes to a tensor in GM, but `%s` is in %s", to->name,
                  jm_space_name(to->space));
    if (self->transposes && !path->transposes)
        jm_refuse(module, loc, "a copy from %s to %s cannot transpose", jm_space_name(from->space),
                  jm_space_name(to->space));
    if (self->transposes && to->space == JM_L1)
        jm_fix(jm_warn(module, loc, "upstream would ignore `transpose` on a copy into L1"),
               "transpose on the way to L0, or in T.gemm_v0");
    if (self->copy->op == JM_OP_COPY && !jm_equals(self->copy->args[3].expr, 0) && from->space != JM_L0C)
        jm_refuse(module, loc, "only a copy out of L0C can apply a ReLU: use T.tile.relu");
    return path;
}

static bool lower(void *context, jm_block *block, jm_stmt *stmt)
{
    const jm_facts *facts = context;
    if (!jm_is_copy(stmt))
        return true;
    jm_block lowered = {0};
    lowering self = {.facts = facts,
                     .module = facts->module,
                     .out = {facts->module, &lowered, stmt->loc},
                     .copy = stmt,
                     .to = stmt->args[0].ref,
                     .from = stmt->args[1].ref,
                     .transposes = stmt->op == JM_OP_COPY && !jm_equals(stmt->args[4].expr, 0)};
    path_of(&self)->lower(&self);
    jm_replace(block, stmt, &lowered);
    return false;
}

void jm_pass_lower_copies(jm_module *module, jm_kernel *kernel)
{
    jm_facts facts = jm_gather_facts(module, kernel);
    jm_edit_block(&kernel->body, lower, &facts);
}
