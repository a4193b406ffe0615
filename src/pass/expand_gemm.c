/* Expands a product of L1 operands into its steps: K in chunks, each loaded into a slot of L0A and L0B and
 * multiplied from there. Where no pass inserts syncs, it brings the order that upstream's routine has. */
#include "ir/build.h"
#include "pass/pass.h"

enum { LONGEST_CHUNK = 128, SHORTEST_CHUNK = 32 };

typedef struct expander {
    jm_module *module;
    jm_kernel *kernel;
    jm_facts facts;
    int64_t user_bytes[2]; /* of L0A and L0B */
    jm_buffer *scale_slots[2];
} expander;

/* One of the two operands. */
typedef struct side {
    const jm_ref *l1;
    bool transposes, has_k_in_rows;
    const jm_expr *width; /* M or N */
    int64_t most_width, base;
    jm_buffer *l0;
} side;

static int64_t upper_bound(const expander *self, const jm_expr *extent, const jm_buffer *buffer, bool is_rows)
{
    jm_tiling tile = jm_buffer_tiling(buffer);
    return jm_max(1, jm_min(jm_range_of(&self->facts, extent).most, is_rows ? tile.rows : tile.cols));
}

static side side_of(const expander *self, const jm_stmt *gemm, int which)
{
    side result = {.l1 = gemm->args[1 + which].ref, .transposes = jm_equals(gemm->args[3 + which].expr, 1)};
    result.has_k_in_rows = result.transposes == (which == 0);
    result.width = result.has_k_in_rows ? result.l1->cols : result.l1->rows;
    result.most_width = upper_bound(self, result.width, result.l1->buffer, !result.has_k_in_rows);
    return result;
}

static int64_t slot_bytes(const side *operand, int64_t chunk)
{
    return jm_round_up(operand->most_width, 16) * jm_round_up(chunk, SHORTEST_CHUNK) *
           jm_size_of(operand->l1->buffer->dtype);
}

static bool fits(const expander *self, const side *sides, int64_t chunk, int slots)
{
    const int64_t *capacity = self->module->chip->architecture->capacity;
    return sides[0].base + slots * slot_bytes(&sides[0], chunk) <= capacity[JM_L0A] &&
           sides[1].base + slots * slot_bytes(&sides[1], chunk) <= capacity[JM_L0B];
}

/* The slots go after the user's own buffers if there is room, and otherwise over them as upstream's do. */
static int64_t choose_chunk(const expander *self, const jm_stmt *gemm, side *sides, int64_t k)
{
    for (int i = 0; i < 2; i++)
        sides[i].base = self->user_bytes[i];
    if (sides[0].base || sides[1].base)
        jm_fix(jm_warn(self->module, gemm->loc,
                       "upstream's product from L1 overwrites the start of L0A and L0B, where this kernel "
                       "has buffers of its own"),
               "keep no data in them across this line");
    if (!fits(self, sides, SHORTEST_CHUNK, 1))
        sides[0].base = sides[1].base = 0;
    if (!fits(self, sides, SHORTEST_CHUNK, 1)) {
        jm_diag diag = jm_refusal(self->module, JM_CAPACITY, gemm->loc,
                                  "not even %d steps of K of this product fit L0A and L0B", SHORTEST_CHUNK);
        jm_fix(diag, "use tiles with a smaller M or N");
        jm_stop(self->module);
    }
    if (k <= LONGEST_CHUNK && fits(self, sides, k, 1))
        return k;
    int64_t chunk = LONGEST_CHUNK;
    while (chunk > SHORTEST_CHUNK && !fits(self, sides, chunk, 2))
        chunk /= 2;
    return chunk;
}

static jm_buffer *new_slots(const expander *self, const jm_stmt *gemm, const side *operand, jm_space space,
                            int64_t chunk, int slots)
{
    jm_module *module = self->module;
    jm_buffer *buffer = jm_new_buffer(module, space == JM_L0A ? "gemm_a" : "gemm_b",
                                      operand->l1->buffer->dtype, space, gemm->loc);
    buffer->rank = 2;
    buffer->shape[space == JM_L0A ? 0 : 1] = jm_int(module, operand->most_width);
    buffer->shape[space == JM_L0A ? 1 : 0] = jm_int(module, chunk);
    buffer->layout = module->chip->architecture->layout[space];
    buffer->versions = slots;
    buffer->address = operand->base;
    buffer->is_generated = true;
    JM_PUSH(module->arena, self->kernel->buffers, buffer);
    return buffer;
}

/* Loads `length` steps of K from `first` on, and returns where they are. */
static const jm_ref *load_chunk(jm_builder out, const side *operand, int slot, int64_t first,
                                const jm_expr *length)
{
    jm_module *module = out.module;
    bool is_a = operand->l0->space == JM_L0A, k_in_rows = operand->has_k_in_rows;
    jm_ref *from = jm_window(module, operand->l1, k_in_rows ? length : operand->width,
                             k_in_rows ? operand->width : length, operand->l1->pitch);
    int dimension = (int)jm_max(from->buffer->rank - 1 - k_in_rows, 0);
    from->start[dimension] = jm_with(module, JM_FN_ADD, from->start[dimension], first);
    jm_ref *to = jm_window(module, jm_whole(module, operand->l0), is_a ? operand->width : length,
                           is_a ? length : operand->width, operand->l0->shape[1]);
    to->slot = slot ? jm_int(module, slot) : NULL;
    jm_emit_op(out, JM_OP_LOAD_L0,
               JM_ARGS({.ref = to}, {.ref = from}, {.expr = jm_bool(module, operand->transposes)}));
    return to;
}

/* Loads the scales of the same steps. The products of a kernel share their slots. */
static const jm_ref *load_scales(expander *self, jm_builder out, const jm_ref *l1, const side *operand,
                                 int slot, int64_t first, const jm_expr *length)
{
    enum { SLOT_BYTES = 4096 };
    jm_module *module = self->module;
    jm_dtype dtype = l1->buffer->dtype;
    int64_t steps = JM_SCALE_GROUP * jm_size_of(dtype) / (operand->l1->buffer->dtype == JM_U8 ? 2 : 1);
    int64_t pitch = jm_ceil_div(operand->l0->shape[operand->l0->space == JM_L0A]->value.i, steps);
    jm_buffer **slots = &self->scale_slots[operand->l0->space - JM_L0A];
    if (first % steps || pitch * operand->most_width * jm_size_of(dtype) > SLOT_BYTES)
        jm_refuse(module, out.loc, "too few steps of K of this scaled product fit L0: use a smaller M or N");
    if (!*slots || (*slots)->dtype != dtype) {
        *slots = jm_new_buffer(module, "gemm_scales", dtype, operand->l0->space, out.loc);
        (*slots)->rank = 1;
        (*slots)->shape[0] = jm_int(module, SLOT_BYTES / jm_size_of(dtype));
        (*slots)->layout = JM_SCALES;
        (*slots)->versions = 2;
        JM_PUSH(module->arena, self->kernel->buffers, *slots);
    }
    const jm_expr *cols = jm_groups(module, length, steps);
    jm_ref *from = jm_window(module, l1, operand->width, cols, l1->pitch);
    int last = from->buffer->rank - 1;
    from->start[last] = jm_with(module, JM_FN_ADD, from->start[last], first / steps);
    jm_ref *to = jm_window(module, jm_whole(module, *slots), operand->width, cols, jm_int(module, pitch));
    to->slot = slot ? jm_int(module, slot) : NULL;
    jm_emit_op(out, JM_OP_LOAD_L0, JM_ARGS({.ref = to}, {.ref = from}, {.expr = jm_bool(module, false)}));
    return to;
}

static void emit_steps(expander *self, jm_builder out, const jm_stmt *gemm, bool is_manual)
{
    jm_module *module = self->module;
    side sides[2] = {side_of(self, gemm, 0), side_of(self, gemm, 1)};
    const jm_expr *k = sides[0].has_k_in_rows ? sides[0].l1->rows : sides[0].l1->cols,
                  *no = jm_bool(module, false);
    int64_t most_k = upper_bound(self, k, sides[0].l1->buffer, sides[0].has_k_in_rows);
    int64_t chunk = choose_chunk(self, gemm, sides, most_k), chunks = jm_ceil_div(most_k, chunk);
    int slots = chunks > 1 && fits(self, sides, chunk, 2) ? 2 : 1;
    sides[0].l0 = new_slots(self, gemm, &sides[0], JM_L0A, chunk, slots);
    sides[1].l0 = new_slots(self, gemm, &sides[1], JM_L0B, chunk, slots);

    for (int64_t step = 0; step < chunks; step++) {
        int slot = (int)(step % slots);
        const jm_expr *left = jm_with(module, JM_FN_SUB, k, step * chunk);
        const jm_expr *length = jm_with(module, JM_FN_MAX, jm_with(module, JM_FN_MIN, left, chunk), 0);
        if (is_manual && step >= slots)
            jm_emit_flag(out, JM_OP_WAIT_FLAG, JM_PIPE_M, JM_PIPE_MTE1, jm_int(module, slot));
        const jm_ref *a = load_chunk(out, &sides[0], slot, step * chunk, length);
        const jm_ref *b = load_chunk(out, &sides[1], slot, step * chunk, length);
        jm_arg args[JM_MAX_OPERANDS] = {gemm->args[0], {.ref = a},
                                        {.ref = b},    {.expr = no},
                                        {.expr = no},  {.expr = step ? no : gemm->args[5].expr}};
        for (int i = JM_HF32_OPERAND; i < gemm->arg_count; i++) {
            args[i] = gemm->args[i];
            if (args[i].ref)
                args[i].ref = load_scales(self, out, args[i].ref, &sides[i - JM_SCALES_OPERAND], slot,
                                          step * chunk, length);
        }
        if (is_manual)
            jm_emit_edge(out, JM_PIPE_MTE1, JM_PIPE_M);
        jm_emit_op(out, JM_OP_MMA, gemm->arg_count, args);
        if (is_manual && step + slots < chunks)
            jm_emit_flag(out, JM_OP_SET_FLAG, JM_PIPE_M, JM_PIPE_MTE1, jm_int(module, slot));
    }
}

static bool expand(void *context, jm_block *block, jm_stmt *stmt)
{
    expander *self = context;
    if (!jm_is_op(stmt, JM_OP_GEMM))
        return true;
    jm_block steps = {0};
    jm_builder out = {self->module, &steps, stmt->loc};
    bool is_manual = !self->module->options[JM_AUTO_SYNC];
    bool orders_operands = is_manual && self->module->dialect == JM_ADAPTER;
    if (orders_operands) {
        jm_emit_edge(out, JM_PIPE_MTE2, JM_PIPE_MTE1);
        jm_emit_edge(out, JM_PIPE_FIX, JM_PIPE_M);
    }
    if (is_manual)
        jm_emit_edge(out, JM_PIPE_M, JM_PIPE_MTE1);
    emit_steps(self, out, stmt, is_manual);
    if (orders_operands) {
        jm_emit_edge(out, JM_PIPE_M, JM_PIPE_MTE1);
        jm_emit_edge(out, JM_PIPE_MTE1, JM_PIPE_MTE2);
        jm_emit_edge(out, JM_PIPE_M, JM_PIPE_FIX);
    }
    jm_replace(block, stmt, &steps);
    return false;
}

void jm_pass_expand_gemm(jm_module *module, jm_kernel *kernel)
{
    expander self = {module, kernel, .facts = jm_gather_facts(module, kernel)};
    JM_EACH (item, kernel->buffers) {
        jm_buffer *buffer = *item;
        if (buffer->storage != buffer || buffer->layout == JM_SCALES ||
            (buffer->space != JM_L0A && buffer->space != JM_L0B))
            continue;
        int64_t *used = &self.user_bytes[buffer->space - JM_L0A], bytes = jm_storage_bytes(buffer);
        *used = buffer->address == JM_NO_ADDRESS ? *used + bytes : jm_max(*used, buffer->address + bytes);
    }
    jm_edit_block(&kernel->body, expand, &self);
}
