/* How the Cube core's buffers lie on the chip. The virtual NPU can multiply any rectangles of any tiles, but
 * Mmad takes operands laid out for just its m, n and k, so each buffer's layout follows from its use. */
#include "emit/ascendc/emitter.h"

static jm_cce_operand_use *use_of(const jm_cce *e, const jm_ref *ref)
{
    return &e->operand_uses[ref->buffer->storage->id];
}

static bool is_just_loaded(const jm_stmt *mma, const jm_ref *operand)
{
    if (!jm_is_pure(operand->rows) || !jm_is_pure(operand->cols))
        return false;
    for (const jm_stmt *stmt = mma->prev; stmt && (stmt->kind == JM_OP || stmt->kind == JM_LET);
         stmt = stmt->prev)
        if (jm_is_op(stmt, JM_OP_LOAD_L0) && stmt->args[0].ref->buffer->storage == operand->buffer->storage)
            return jm_same_ref(stmt->args[0].ref, operand);
    return false;
}

static bool note_product(void *context, jm_stmt *stmt)
{
    jm_cce *e = context;
    for (int side = 0; jm_is_op(stmt, JM_OP_MMA) && side < 2; side++) {
        const jm_ref *operand = stmt->args[1 + side].ref;
        jm_cce_operand_use *use = use_of(e, operand);
        bool has_k_in_rows = jm_equals(stmt->args[3 + side].expr, 1) == (side == 0);
        e->loc = stmt->loc;
        if (use->is_multiplied && use->has_k_in_rows != has_k_in_rows)
            jm_cce_refuse(e, "products that take `%s` both as it is and transposed", operand->buffer->name);
        use->is_multiplied = true;
        use->has_k_in_rows = has_k_in_rows;
        use->is_loose |= !is_just_loaded(stmt, operand) || !jm_equals(jm_offset(e->module, operand), 0);
    }
    return true;
}

static bool has_k_in_rows(const jm_cce *e, const jm_ref *ref)
{
    const jm_cce_operand_use *use = use_of(e, ref);
    return use->is_multiplied ? use->has_k_in_rows : ref->buffer->space == JM_L0B;
}

bool jm_cce_turns(const jm_cce *e, const jm_stmt *load)
{
    return has_k_in_rows(e, load->args[0].ref) != jm_equals(load->args[2].expr, 1);
}

/* 8- and 32-bit elements turn two fractals at a time, so a window with an odd number needs its whole tile. */
static void make_room_for_squares(jm_cce *e, const jm_ref *dst)
{
    jm_tiling tile = jm_buffer_tiling(dst->buffer);
    bool pairs_lines = jm_size_of(dst->buffer->dtype) == 1, pairs_rows = pairs_lines != has_k_in_rows(e, dst);
    int side = pairs_lines ? 32 : 16;
    if (jm_cce_is_multiple(e, pairs_rows ? dst->rows : dst->cols, side))
        return;
    use_of(e, dst)->is_loose = true;
    if (!jm_equals(jm_offset(e->module, dst), 0) || (pairs_rows ? tile.rows : tile.cols) % side)
        jm_cce_refuse(e, "a transposed load of %s into `%s`, unless its sides are multiples of %d,",
                      jm_dtype_name(dst->buffer->dtype), dst->buffer->name, side);
}

static bool note_load(void *context, jm_stmt *stmt)
{
    jm_cce *e = context;
    if (!jm_is_op(stmt, JM_OP_LOAD_L0))
        return true;
    const jm_ref *dst = stmt->args[0].ref, *src = stmt->args[1].ref;
    use_of(e, dst)->is_loose |= !jm_equals(jm_offset(e->module, dst), 0);
    int size = jm_size_of(src->buffer->dtype);
    if (size != 2 && jm_cce_turns(e, stmt)) {
        e->loc = stmt->loc;
        make_room_for_squares(e, dst);
        use_of(e, src)->is_in_squares |= size == 4;
    }
    return true;
}

void jm_cce_plan_cube(jm_cce *e, const jm_block *program)
{
    e->operand_uses = JM_NEW_ARRAY(e->arena, jm_cce_operand_use, e->module->buffers.count);
    jm_visit_block(&(jm_visitor){e, .stmt = note_product}, program);
    jm_visit_block(&(jm_visitor){e, .stmt = note_load}, program);
}

static const jm_expr *groups(const jm_cce *e, const jm_expr *count, int64_t unit)
{
    return jm_simplify(&e->facts, jm_groups(e->module, count, unit));
}

jm_cce_fractals jm_cce_fractals_of(const jm_cce *e, const jm_ref *ref)
{
    jm_module *module = e->module;
    const jm_buffer *buffer = ref->buffer;
    if (e->core != JM_CUBE || buffer->space == JM_UB || buffer->layout == JM_SCALES)
        jm_cce_refuse(e, "this use of `%s`, which %s,", buffer->name,
                      buffer->layout == JM_SCALES ? "holds scales" : "lies in fractals");
    jm_tiling tile = jm_buffer_tiling(buffer);
    const jm_cce_operand_use *use = use_of(e, ref);
    bool is_operand = buffer->space == JM_L0A || buffer->space == JM_L0B;
    bool is_tight = is_operand && use->is_multiplied && !use->is_loose && ref->kind == JM_WINDOW;
    jm_cce_fractals result = {.has_k_in_rows = is_operand && has_k_in_rows(e, ref)};
    const jm_expr *rows = is_tight ? ref->rows : jm_int(module, tile.rows);
    const jm_expr *cols = is_tight ? ref->cols : jm_int(module, tile.cols);
    int64_t stored_lines = result.has_k_in_rows ? tile.cols : tile.rows,
            stored_k = result.has_k_in_rows ? tile.rows : tile.cols;
    if (stored_lines % JM_CCE_FRACTAL_ROWS || stored_k % tile.c0)
        jm_cce_refuse(e, "this use of `%s`, whose shape is not whole fractals,", buffer->name);
    bool runs_along_k = use->is_in_squares || (buffer->space == JM_L0A && !jm_cce_is_950(e));
    result.line_step =
        runs_along_k ? groups(e, result.has_k_in_rows ? rows : cols, tile.c0) : jm_int(module, 1);
    result.k_step =
        runs_along_k ? jm_int(module, 1) : groups(e, result.has_k_in_rows ? cols : rows, JM_CCE_FRACTAL_ROWS);
    return result;
}
