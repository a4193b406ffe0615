/* The Cube core's calls. */
#include "emit/ascendc/emitter.h"

enum { FRACTAL_BYTES = 512, LONGEST_SIDE = 4095, SMALLEST_UNBARRED_PRODUCT = 10 };

static const char *steps_of(jm_cce *e, const jm_ref *ref)
{
    jm_cce_fractals fractals = jm_cce_fractals_of(e, ref);
    const char *line_step = jm_cce_int32(e, fractals.line_step);
    return jm_cce_format(e, "{%s, %s}", line_step, jm_cce_int32(e, fractals.k_step));
}

static const char *pair(jm_cce *e, const jm_expr *a, const jm_expr *b)
{
    const char *first = jm_cce_int(e, a);
    return jm_cce_format(e, "%s, %s", first, jm_cce_int(e, b));
}

static const char *tensors_of(jm_cce *e, const jm_stmt *stmt, int count)
{
    const char *text = jm_cce_tensor(e, stmt->args[0].ref);
    for (int i = 1; i < count; i++)
        text = jm_cce_format(e, "%s, %s", text, jm_cce_tensor(e, stmt->args[i].ref));
    return text;
}

/* In squares, the rows of a strip are not consecutive, so a start must be on a whole fractal. */
static void check_start_in_l1(jm_cce *e, const jm_ref *ref)
{
    jm_cce_corner at = jm_cce_corner_of(e, ref);
    if (e->operand_uses[ref->buffer->storage->id].is_in_squares &&
        !jm_cce_is_multiple(e, at.row, JM_CCE_FRACTAL_ROWS))
        jm_cce_refuse(e, "this use of `%s`, which is loaded transposed, from a row that is no multiple of 16",
                      ref->buffer->name);
}

static void write_load_l1(jm_cce *e, const jm_stmt *stmt)
{
    const jm_ref *dst = stmt->args[0].ref, *src = stmt->args[1].ref;
    if (!jm_equals(stmt->args[2].expr, 0) || !jm_equals(src->step, 1) || dst->buffer->layout == JM_SCALES)
        jm_cce_refuse(e, "a copy into L1 that transposes, skips elements or brings scales");
    check_start_in_l1(e, dst);
    const char *tensors = tensors_of(e, stmt, 2), *steps = steps_of(e, dst),
               *shape = pair(e, dst->rows, dst->cols);
    jm_cce_put(e, "tl::LoadL1(%s, %s, %s, %s);", tensors, steps, shape, jm_cce_int(e, src->pitch));
}

/* The call fills with 16 or 32 bits. */
static void write_fill_l1(jm_cce *e, const jm_stmt *stmt)
{
    jm_module *module = e->module;
    const jm_ref *dst = stmt->args[0].ref;
    jm_dtype dtype = dst->buffer->dtype;
    int64_t c0 = jm_buffer_tiling(dst->buffer).c0;
    if (!jm_cce_is_multiple(e, jm_cce_corner_of(e, dst).col, c0) || jm_size_of(dtype) > 4)
        jm_cce_refuse(e, "a fill of part of a block of L1");
    check_start_in_l1(e, dst);
    jm_dtype carrier = jm_size_of(dtype) == 4 ? JM_U32 : JM_U16;
    const jm_expr *value = stmt->args[1].expr;
    if (value->kind == JM_EXPR_CONST)
        value = jm_const(module, jm_size_of(dtype) == 1 ? JM_U8 : carrier,
                         jm_scalar_wrap(jm_size_of(dtype) == 1 ? JM_U8 : carrier, value->value.bits));
    if (jm_size_of(dtype) == 1)
        value = jm_cast(module, JM_U16, jm_with(module, JM_FN_MUL, jm_bitcast(module, JM_U8, value), 0x0101));
    const jm_expr *blocks = jm_groups(module, dst->cols, c0);
    const char *tensor = jm_cce_tensor_as(e, dst, carrier), *steps = steps_of(e, dst),
               *shape = pair(e, dst->rows, blocks);
    jm_cce_put(e, "tl::FillL1(%s, %s, %s, %s);", tensor, steps, shape,
               jm_cce_expr(e, jm_bitcast(module, carrier, value)));
}

static void write_load_l0(jm_cce *e, const jm_stmt *stmt)
{
    const jm_ref *dst = stmt->args[0].ref, *src = stmt->args[1].ref;
    jm_cce_fractals to = jm_cce_fractals_of(e, dst);
    int size = jm_size_of(dst->buffer->dtype);
    bool turns = jm_cce_turns(e, stmt);
    const jm_expr *lines = to.has_k_in_rows ? dst->cols : dst->rows,
                  *k = to.has_k_in_rows ? dst->rows : dst->cols;

    check_start_in_l1(e, src);
    const char *tensor = jm_cce_tensor(e, dst), *dst_steps = steps_of(e, dst);
    const char *from = jm_cce_tensor(e, src), *src_steps = steps_of(e, src);
    jm_cce_put(e, "tl::%s(%s, %s, %s, %s, %s);",
               !turns      ? "LoadL0"
               : size == 2 ? "LoadL0Turned"
                           : "LoadL0InSquares",
               tensor, dst_steps, from, src_steps, pair(e, lines, k));
}

/* Whether a product's operands lie as one Mmad expects them. */
static bool is_compact(const jm_cce *e, const jm_stmt *stmt, int64_t m, int64_t n, int64_t k)
{
    const jm_ref *a = stmt->args[1].ref;
    jm_cce_fractals sums = jm_cce_fractals_of(e, stmt->args[0].ref), left = jm_cce_fractals_of(e, a);
    int64_t height = jm_ceil_div(m, JM_CCE_FRACTAL_ROWS);
    return m > 1 && n > 0 && k > 0 && jm_max(m, jm_max(n, k)) <= LONGEST_SIDE &&
           jm_equals(sums.k_step, height) &&
           (jm_cce_is_950(e) ? jm_equals(left.k_step, height)
                             : jm_equals(left.line_step, jm_ceil_div(k, jm_buffer_tiling(a->buffer).c0))) &&
           jm_equals(jm_cce_fractals_of(e, stmt->args[2].ref).k_step, jm_ceil_div(n, JM_CCE_FRACTAL_ROWS));
}

static void write_mma(jm_cce *e, const jm_stmt *stmt)
{
    const jm_ref *c = stmt->args[0].ref, *a = stmt->args[1].ref;
    if (stmt->arg_count > JM_SCALES_OPERAND || (a->buffer->dtype == JM_U8 && c->buffer->dtype == JM_F32))
        jm_cce_refuse(e, "a product of float4 or with scales");
    if (stmt->arg_count > JM_HF32_OPERAND && a->buffer->dtype == JM_F32 &&
        !jm_equals(stmt->args[JM_HF32_OPERAND].expr, JM_NO_HF32))
        jm_cce_refuse(e, "a product in HF32");
    const jm_expr *depth = jm_cce_fractals_of(e, a).has_k_in_rows ? a->rows : a->cols;
    /* One row would go a fractal at a time, so where the next is only padding it is computed too. */
    bool is_one_row = jm_equals(c->rows, 1) && jm_equals(c->cols, jm_element_count(c->buffer));
    const jm_expr *rows = is_one_row ? jm_int(e->module, 2) : c->rows;
    const char *tensors = tensors_of(e, stmt, 3), *shape = pair(e, rows, c->cols);
    shape = jm_cce_format(e, "%s, %s", shape, jm_cce_int(e, depth));
    const char *init = jm_cce_expr(e, stmt->args[5].expr);
    int64_t m, n, k;
    if (jm_is_const(rows, &m) && jm_is_const(c->cols, &n) && jm_is_const(depth, &k) &&
        is_compact(e, stmt, m, n, k)) {
        if (m / JM_CCE_FRACTAL_ROWS * (n / JM_CCE_FRACTAL_ROWS) < SMALLEST_UNBARRED_PRODUCT)
            jm_cce_put(e, "AscendC::PipeBarrier<PIPE_M>();");
        jm_cce_put(e, "AscendC::Mmad(%s, AscendC::MmadParams(%s, 0, false, %s));", tensors, shape, init);
        return;
    }
    if (!jm_equals(stmt->args[5].expr, 0) && jm_range_of(&e->facts, depth).least <= 0)
        jm_cce_refuse(e, "a product that starts its sum with a K that may be 0");
    const char *sums = steps_of(e, c), *left = steps_of(e, a), *right = steps_of(e, stmt->args[2].ref);
    jm_cce_put(e, "tl::Multiply<%s>(%s, %s, %s, %s, %s, %s);", jm_cce_is_950(e) ? "false" : "true", tensors,
               sums, left, right, shape, init);
}

/* The chip cannot fill L0C, but it can multiply zeros. */
static void write_fill_l0c(jm_cce *e, const jm_stmt *stmt)
{
    const jm_ref *dst = stmt->args[0].ref;
    const jm_expr *value = stmt->args[1].expr;
    int64_t a = jm_round_up(jm_cce_end_of(e, JM_L0A), FRACTAL_BYTES),
            b = jm_round_up(jm_cce_end_of(e, JM_L0B), FRACTAL_BYTES);
    const int64_t *capacity = e->module->chip->architecture->capacity;
    if (value->kind != JM_EXPR_CONST || value->value.bits || a >= capacity[JM_L0A] || b >= capacity[JM_L0B])
        jm_cce_refuse(e, "a fill of L0C, unless it is with 0 and L0A and L0B have room to spare,");
    const char *tensor = jm_cce_tensor_as(e, dst, JM_F32), *steps = steps_of(e, dst);
    jm_cce_put(e, "tl::ClearL0C(%s, %s, %s, %lld, %lld);", tensor, steps, pair(e, dst->rows, dst->cols),
               (long long)a, (long long)b);
}

static void write_fixpipe(jm_cce *e, const jm_stmt *stmt)
{
    const jm_ref *dst = stmt->args[0].ref, *src = stmt->args[1].ref;
    jm_dtype to = dst->buffer->dtype, from = src->buffer->dtype;
    if (!jm_equals(dst->step, 1) || (to != from && (from != JM_F32 || (to != JM_F16 && to != JM_BF16))))
        jm_cce_refuse(e, "a copy out of L0C that skips elements, or turns %s into %s,", jm_dtype_name(from),
                      jm_dtype_name(to));
    const char *mode = to == from ? "NoQuant" : to == JM_F16 ? "F322F16" : "F322BF16";
    const char *tensors = tensors_of(e, stmt, 2), *shape = pair(e, dst->rows, dst->cols);
    const char *pitches = pair(e, dst->pitch, jm_int(e->module, jm_buffer_tiling(src->buffer).rows));
    bool stays_on_chip = stmt->op == JM_OP_L0C_TO_UB;
    if (!stays_on_chip)
        jm_cce_begin_atomic(e, stmt);
    jm_cce_put(e, "tl::%s(%s, %s, %s, QuantMode_t::%s, %s);", stays_on_chip ? "SendL0C" : "StoreL0C", tensors,
               shape, pitches, mode,
               stays_on_chip ? jm_cce_int(e, stmt->args[2].expr) : jm_cce_expr(e, stmt->args[2].expr));
    if (!stays_on_chip)
        jm_cce_end_atomic(e, stmt);
}

void jm_cce_write_cube(jm_cce *e, const jm_stmt *stmt)
{
    static void (*const writers[JM_OP_COUNT])(jm_cce *, const jm_stmt *) = {
        [JM_OP_LOAD_L1] = write_load_l1,   [JM_OP_FILL_L1] = write_fill_l1, [JM_OP_LOAD_L0] = write_load_l0,
        [JM_OP_FILL_L0C] = write_fill_l0c, [JM_OP_MMA] = write_mma,         [JM_OP_FIXPIPE] = write_fixpipe,
        [JM_OP_L0C_TO_UB] = write_fixpipe,
    };
    if (!writers[stmt->op])
        jm_cce_refuse(e, "`%s`", jm_ops[stmt->op].text);
    writers[stmt->op](e, stmt);
}
