/* Turns each of mainline's copies into the transfer of its path. A transfer moves one matrix, so further axes
 * become loops. What clamping cuts off is left as it was, except in L1, where it becomes zeros. */
#include "ir/build.h"
#include "pass/match.h"
#include "pass/pass.h"

enum { TRANSPOSE = 2, PADS, VECTOR };
enum { SCALED_K_MULTIPLE = 64 };

typedef struct lowerer {
    jm_facts facts;
    jm_kernel *kernel;
    int *scaled_k; /* by buffer id: 1 if K of a block-scaled product runs along its columns, 2 along its rows
                    */
} lowerer;

typedef struct lowering {
    const lowerer *owner;
    jm_module *module;
    jm_builder out;
    const jm_stmt *dma;
    bool transposes;
    jm_match match;
    jm_shared_axis rows, cols; /* as the source has them */
} lowering;

typedef enum conversion { KEEPS_DTYPE, NARROWS_FLOAT32, CONVERTS_FLOATS } conversion;

static const struct path {
    jm_space from, to;
    jm_op op;
    conversion conversion;
} paths[] = {
    {JM_GM, JM_UB, JM_OP_LOAD, KEEPS_DTYPE},           {JM_UB, JM_GM, JM_OP_STORE, KEEPS_DTYPE},
    {JM_GM, JM_L1, JM_OP_LOAD_L1, KEEPS_DTYPE},        {JM_L1, JM_L0A, JM_OP_LOAD_L0, KEEPS_DTYPE},
    {JM_L1, JM_L0B, JM_OP_LOAD_L0, KEEPS_DTYPE},       {JM_L0C, JM_GM, JM_OP_FIXPIPE, NARROWS_FLOAT32},
    {JM_L0C, JM_UB, JM_OP_L0C_TO_UB, NARROWS_FLOAT32}, {JM_UB, JM_L1, JM_OP_UB_TO_L1, CONVERTS_FLOATS},
    {JM_UB, JM_UB, JM_OP_REPACK, CONVERTS_FLOATS},
};

/* ---- What each path allows ---- */

static bool can_convert(conversion allowed, const jm_buffer *to, const jm_buffer *from)
{
    if (to->dtype == from->dtype ||
        (to->layout == JM_SCALES && jm_size_of(to->dtype) == jm_size_of(from->dtype)))
        return true;
    if (allowed == NARROWS_FLOAT32)
        return from->dtype == JM_F32 && (to->dtype == JM_F16 || to->dtype == JM_BF16);
    return allowed == CONVERTS_FLOATS && jm_is_float(from->dtype) && jm_is_float(to->dtype);
}

static jm_op op_for(jm_module *module, const jm_stmt *dma)
{
    const jm_buffer *to = dma->args[JM_TO].ref->buffer, *from = dma->args[JM_FROM].ref->buffer;
    const char *start = jm_space_name(from->space), *end = jm_space_name(to->space);
    const struct path *path = paths;
    while (path->from != from->space || path->to != to->space)
        if (++path == paths + JM_COUNT(paths))
            jm_refuse(module, dma->loc,
                      "there is no path from `%s` in %s to `%s` in %s: data goes from GM to UB or L1, from "
                      "UB to GM or L1, from L1 to L0A or L0B, and from L0C to GM or UB",
                      from->name, start, to->name, end);
    if ((path->op == JM_OP_UB_TO_L1 || path->op == JM_OP_L0C_TO_UB) &&
        !module->chip->architecture->links_cube_to_vector)
        jm_refuse(module, dma->loc, "%s has no path from %s to %s: go through GM, or compile for the 950",
                  module->chip->name, start, end);
    if (!can_convert(path->conversion, to, from))
        jm_refuse(
            module, dma->loc,
            "a copy from %s to %s cannot turn `%s`, which is %s, into %s: convert it inside T.SimtVF or "
            "T.SimdVF",
            start, end, from->name, jm_dtype_name(from->dtype), jm_dtype_name(to->dtype));
    if (!jm_equals(dma->args[TRANSPOSE].expr, 0) && jm_operand_named(path->op, "transpose") < 0)
        jm_refuse(module, dma->loc,
                  "a copy from %s to %s cannot transpose: only those into L1, L0A and L0B can", start, end);
    if (!jm_equals(dma->args[PADS].expr, 0) && path->op != JM_OP_LOAD)
        jm_refuse(module, dma->loc, "only a copy from GM to UB can pad its rows");
    return path->op;
}

/* ---- Choosing the matrix ---- */

static jm_shared_axis take_axis(lowering *self, int position)
{
    jm_match *match = &self->match;
    const jm_expr *one = jm_int(self->module, 1);
    if (position < 0)
        return (jm_shared_axis){one, one, {one, one}, {-1, -1}};
    jm_shared_axis taken = match->axes[position];
    match->count--;
    memmove(&match->axes[position], &match->axes[position + 1],
            (size_t)(match->count - position) * sizeof taken);
    return taken;
}

/* The axis that runs along a side's last dimension (1) or the one before (2); -1 when none does. */
static int axis_along(const jm_match *match, int side, int back)
{
    int dimension = match->ref[side]->buffer->rank - back;
    for (int i = 0; dimension >= 0 && i < match->count; i++)
        if (match->axes[i].dimension[side] == dimension)
            return i;
    return -1;
}

static void choose_matrix(lowering *self)
{
    jm_match *match = &self->match;
    int side = jm_is_matrix(match->ref[JM_FROM]->buffer) ? JM_FROM : JM_TO;
    if (jm_is_matrix(match->ref[side]->buffer)) {
        bool swaps = self->transposes && side == JM_TO;
        self->cols = take_axis(self, axis_along(match, side, swaps ? 2 : 1));
        self->rows = take_axis(self, axis_along(match, side, swaps ? 1 : 2));
        return;
    }
    const jm_shared_axis *only = match->count == 1 ? match->axes : NULL;
    bool is_column = only && !(jm_equals(only->stride[JM_TO], 1) && jm_equals(only->stride[JM_FROM], 1));
    self->cols = take_axis(self, is_column ? -1 : match->count - 1);
    self->rows = take_axis(self, match->count - 1);
}

static void loop_over_the_rest(lowering *self)
{
    jm_module *module = self->module;
    jm_match *match = &self->match;
    for (const jm_shared_axis *along = match->axes; along < match->axes + match->count; along++) {
        const jm_expr *index;
        self->out = jm_emit_for(self->out, "plane", along->count, &index);
        for (int s = 0; s < JM_SIDES; s++) {
            jm_ref *moved = jm_copy_ref(module, match->ref[s]);
            int d = along->dimension[s] < 0 ? moved->buffer->rank - 1 : along->dimension[s];
            const jm_expr *step =
                along->dimension[s] < 0 ? jm_binary(module, JM_FN_MUL, index, along->stride[s]) : index;
            moved->start[d] = jm_add(module, moved->start[d], step);
            match->ref[s] = moved;
        }
    }
}

static jm_ref *window_on(const lowering *self, int side, const jm_expr *rows, const jm_expr *cols)
{
    const jm_ref *ref = self->match.ref[side];
    if (jm_is_matrix(ref->buffer)) {
        bool swaps = self->transposes && side == JM_TO;
        return jm_window(self->module, ref, swaps ? cols : rows, swaps ? rows : cols,
                         ref->buffer->shape[ref->buffer->rank - 1]);
    }
    jm_ref *window = jm_window(self->module, ref, rows, cols, self->rows.stride[side]);
    if (!jm_equals(self->cols.stride[side], 1))
        window->step = self->cols.stride[side];
    return window;
}

/* ---- Tails ---- */

static const jm_expr *rounded_up(jm_module *module, const jm_expr *count, int64_t unit)
{
    return jm_with(module, JM_FN_MUL, jm_groups(module, count, unit), unit);
}

/* An extent of L1's tile, rounded up as far as the tile reaches. */
static const jm_expr *widened(const lowering *self, const jm_ref *tile, const jm_expr *extent, int back,
                              int64_t unit)
{
    jm_module *module = self->module;
    int d = tile->buffer->rank - back;
    if (d < 0 || unit == 1)
        return extent;
    const jm_expr *room = jm_sub(module, tile->buffer->shape[d], tile->start[d]);
    return jm_simplify(&self->owner->facts,
                       jm_binary(module, JM_FN_MIN, rounded_up(module, extent, unit), room));
}

/* The transfer itself completes each row's last 32 bytes with zeros, and a scaled product's K to 64. */
static void clear_l1_tail(const lowering *self, const jm_ref *loaded)
{
    jm_module *module = self->module;
    const jm_buffer *buffer = loaded->buffer;
    int k = self->owner->scaled_k[buffer->storage->id];
    int64_t k_unit = buffer->dtype == JM_U8 && k == 1 ? SCALED_K_MULTIPLE / 2 : SCALED_K_MULTIPLE;
    int64_t block = buffer->layout == JM_SCALES ? 1 : 32 / jm_size_of(buffer->dtype);
    jm_ref *cleared = window_on(self, JM_TO, self->rows.requested, self->cols.requested);
    cleared->rows = widened(self, cleared, cleared->rows, 2, k == 2 ? k_unit : 1);
    cleared->cols = widened(self, cleared, cleared->cols, 1, k == 1 ? k_unit : block);
    jm_builder out = jm_emit_if(
        self->out, jm_binary(module, JM_FN_OR, jm_binary(module, JM_FN_LT, loaded->rows, cleared->rows),
                             jm_binary(module, JM_FN_LT, loaded->cols, cleared->cols)));
    jm_emit_op(out, JM_OP_FILL_L1, JM_ARGS({.ref = cleared}, {.expr = jm_int(module, 0)}));
    if (!module->options[JM_AUTO_SYNC])
        jm_emit_barrier(out, JM_PIPE_MTE2);
}

/* apply_modes gives it its value. */
static void pad_rows(const lowering *self, const jm_ref *loaded)
{
    jm_module *module = self->module;
    int last = loaded->buffer->rank - 1;
    const jm_expr *padded = rounded_up(module, loaded->cols, 32 / jm_size_of(loaded->buffer->dtype));
    jm_ref *tail =
        jm_window(module, loaded, loaded->rows, jm_sub(module, padded, loaded->cols), loaded->pitch);
    tail->start[last] = jm_add(module, tail->start[last], loaded->cols);
    if (!jm_equals(tail->cols, 0))
        jm_emit_op(self->out, JM_OP_PAD, JM_ARGS({.ref = tail}, {.expr = jm_int(module, 0)}))->is_generated =
            true;
}

/* ---- Transfers ---- */

/* Between GM and all of a buffer in fractals, the bytes move as they lie. */
static void expose_layout(const lowerer *owner, jm_arg *ub)
{
    jm_module *module = owner->facts.module;
    const jm_buffer *buffer = ub->ref->buffer;
    if (buffer->layout == JM_ROW_MAJOR || !jm_is_whole(ub->ref))
        return;
    jm_buffer *bytes = jm_new_buffer(module, buffer->name, buffer->dtype, buffer->space, buffer->loc);
    bytes->storage = buffer->storage;
    bytes->rank = buffer->rank;
    memcpy(bytes->shape, buffer->shape, sizeof bytes->shape);
    JM_PUSH(module->arena, owner->kernel->buffers, bytes);
    ub->ref = jm_whole(module, bytes);
}

static void emit_transfer(lowering *self, jm_op op)
{
    jm_module *module = self->module;
    const jm_expr *zero = jm_int(module, 0);
    const jm_expr *rows = jm_select(module, self->match.is_inside, self->rows.count,
                                    jm_cast(module, self->rows.count->dtype, zero));
    rows = jm_emit_let(self->out, "rows", rows);
    const jm_expr *cols = jm_emit_let(self->out, "cols", self->cols.count);
    loop_over_the_rest(self);
    jm_arg args[JM_MAX_OPERANDS] = {{.ref = window_on(self, JM_TO, rows, cols)},
                                    {.ref = window_on(self, JM_FROM, rows, cols)}};
    int count = JM_SIDES;
    for (const char *name; (name = jm_ops[op].operands[count].name); count++)
        args[count].expr = strcmp(name, "transpose") == 0 ? self->dma->args[TRANSPOSE].expr
                           : strcmp(name, "vector") == 0  ? self->dma->args[VECTOR].expr
                                                          : zero;
    if (op == JM_OP_LOAD_L1)
        clear_l1_tail(self, args[JM_TO].ref);
    jm_emit_op(self->out, op, count, args);
    if (!jm_equals(self->dma->args[PADS].expr, 0))
        pad_rows(self, args[JM_TO].ref);
}

static bool lower(void *context, jm_block *block, jm_stmt *stmt)
{
    const lowerer *owner = context;
    jm_module *module = owner->facts.module;
    if (!jm_is_op(stmt, JM_OP_DMA))
        return true;
    if (!jm_is_const(stmt->args[TRANSPOSE].expr, NULL))
        jm_refuse(module, stmt->loc, "whether a copy transposes must be known at compile time");
    jm_op op = op_for(module, stmt);
    if (op == JM_OP_LOAD || op == JM_OP_STORE)
        expose_layout(owner, &stmt->args[op == JM_OP_LOAD ? JM_TO : JM_FROM]);
    jm_block lowered = {0};
    lowering self = {owner,
                     module,
                     {module, &lowered, stmt->loc},
                     stmt,
                     jm_equals(stmt->args[TRANSPOSE].expr, 1),
                     .match = jm_match_sides(&owner->facts, stmt)};
    choose_matrix(&self);
    emit_transfer(&self, op);
    jm_replace(block, stmt, &lowered);
    return false;
}

static bool note_scaled_operands(void *context, jm_stmt *stmt)
{
    int *scaled_k = context;
    bool is_scaled = jm_is_op(stmt, JM_OP_GEMM) && stmt->arg_count > JM_SCALES_OPERAND;
    for (int i = 0; is_scaled && i < 2; i++)
        scaled_k[stmt->args[1 + i].ref->buffer->storage->id] =
            1 + (jm_equals(stmt->args[3 + i].expr, 1) == (i == 0));
    return true;
}

static bool note_scaled_feeders(void *context, jm_stmt *stmt)
{
    int *scaled_k = context;
    if (stmt->kind != JM_OP || (stmt->op != JM_OP_DMA && stmt->op != JM_OP_TURN_FLOAT4))
        return true;
    const jm_buffer *from = stmt->args[JM_FROM].ref->buffer->storage;
    int k = scaled_k[stmt->args[JM_TO].ref->buffer->storage->id];
    bool turns = stmt->op == JM_OP_TURN_FLOAT4 || jm_equals(stmt->args[TRANSPOSE].expr, 1);
    if (k && from->space == JM_L1)
        scaled_k[from->id] = turns ? 3 - k : k;
    return true;
}

void jm_pass_lower_dma(jm_module *module, jm_kernel *kernel)
{
    if (module->dialect != JM_MAINLINE)
        return;
    lowerer self = {jm_gather_facts(module, kernel), kernel,
                    JM_NEW_ARRAY(module->arena, int, module->buffers.count)};
    jm_visit_block(&(jm_visitor){self.scaled_k, .stmt = note_scaled_operands}, &kernel->body);
    jm_visit_block(&(jm_visitor){self.scaled_k, .stmt = note_scaled_feeders}, &kernel->body);
    jm_edit_block(&kernel->body, lower, &self);
    jm_pass_simplify(module, kernel);
}
