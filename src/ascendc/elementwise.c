/* The Vector calls in which each result has a place in each source. */
#include "ascendc/vector.h"

#include <inttypes.h>

enum {
    REALS = JM_AC_REALS,
    SHORTS = JM_BIT(JM_I16) | JM_BIT(JM_U16),
    SHIFTED = SHORTS | JM_BIT(JM_I32) | JM_BIT(JM_U32)
};

typedef struct function {
    const char *name;
    int sources;
    unsigned on_a2;
    jm_op op;       /* the instruction; or for a formula, one of its cost */
    jm_fn fn;       /* of a formula: a function that the VM has only in loops, or in another order */
    bool rectifies; /* the formula ends with a ReLU */
} function;

static const function functions[JUMAR_AC_FUNCTIONS] = {
    [JUMAR_AC_COPY] = {"Copy", 1, JM_AC_WORDS, .op = JM_OP_MOVE},
    [JUMAR_AC_DUPLICATE] = {"Duplicate", 1, JM_AC_WORDS, .op = JM_OP_FILL},
    [JUMAR_AC_ADD] = {"Add", 2, JM_AC_ARITHMETIC, .op = JM_OP_ADD},
    [JUMAR_AC_SUB] = {"Sub", 2, JM_AC_ARITHMETIC, .op = JM_OP_SUB},
    [JUMAR_AC_MUL] = {"Mul", 2, JM_AC_ARITHMETIC, .op = JM_OP_MUL},
    [JUMAR_AC_DIV] = {"Div", 2, REALS, .op = JM_OP_DIV},
    [JUMAR_AC_MAX] = {"Max", 2, JM_AC_ARITHMETIC, .op = JM_OP_MAX},
    [JUMAR_AC_MIN] = {"Min", 2, JM_AC_ARITHMETIC, .op = JM_OP_MIN},
    [JUMAR_AC_AND] = {"And", 2, SHORTS, .op = JM_OP_AND},
    [JUMAR_AC_OR] = {"Or", 2, SHORTS, .op = JM_OP_OR},
    [JUMAR_AC_XOR] = {"Xor", 2, SHORTS, .op = JM_OP_XOR},
    [JUMAR_AC_POWER] = {"Power", 2, REALS | JM_BIT(JM_I32), .op = JM_OP_POW},
    [JUMAR_AC_SHIFT_LEFT] = {"ShiftLeft", 2, SHIFTED, .op = JM_OP_SHL},
    [JUMAR_AC_SHIFT_RIGHT] = {"ShiftRight", 2, SHIFTED, .op = JM_OP_SHR},
    [JUMAR_AC_LEAKY_RELU] = {"LeakyRelu", 2, REALS, .op = JM_OP_LEAKY_RELU},
    [JUMAR_AC_MUL_ADD_DST] = {"MulAddDst or Axpy", 2, REALS, .op = JM_OP_MUL_ADD},
    [JUMAR_AC_FUSED_MUL_ADD] = {"FusedMulAdd", 2, REALS, JM_OP_MUL_ADD, .fn = JM_FN_FMA},
    [JUMAR_AC_FUSED_MUL_ADD_RELU] = {"FusedMulAddRelu", 2, REALS, JM_OP_MUL_ADD, JM_FN_FMA, true},
    [JUMAR_AC_ADD_RELU] = {"AddRelu", 2, REALS | JM_BIT(JM_I16), JM_OP_ADD, JM_FN_ADD, true},
    [JUMAR_AC_SUB_RELU] = {"SubRelu", 2, REALS | JM_BIT(JM_I16), JM_OP_SUB, JM_FN_SUB, true},
    [JUMAR_AC_NOT] = {"Not", 1, SHORTS, .op = JM_OP_NOT},
    [JUMAR_AC_ABS] = {"Abs", 1, REALS, .op = JM_OP_ABS},
    [JUMAR_AC_RELU] = {"Relu", 1, REALS | JM_BIT(JM_I32), .op = JM_OP_RELU},
    [JUMAR_AC_EXP] = {"Exp", 1, REALS, .op = JM_OP_EXP},
    [JUMAR_AC_LN] = {"Ln", 1, REALS, .op = JM_OP_LN},
    [JUMAR_AC_SQRT] = {"Sqrt", 1, REALS, .op = JM_OP_SQRT},
    [JUMAR_AC_RSQRT] = {"Rsqrt", 1, REALS, .op = JM_OP_RSQRT},
    [JUMAR_AC_RECIPROCAL] = {"Reciprocal", 1, REALS, .op = JM_OP_RECIPROCAL},
    [JUMAR_AC_SIGMOID] = {"Sigmoid", 1, REALS, .op = JM_OP_SIGMOID},
    [JUMAR_AC_SILU] = {"Silu", 1, REALS, .op = JM_OP_SILU},
    [JUMAR_AC_SIN] = {"Sin", 1, REALS, .op = JM_OP_SIN},
    [JUMAR_AC_COS] = {"Cos", 1, REALS, .op = JM_OP_COS},
    [JUMAR_AC_TANH] = {"Tanh", 1, REALS, JM_OP_SIGMOID, .fn = JM_FN_TANH},
    [JUMAR_AC_ERF] = {"Erf", 1, REALS, JM_OP_SIGMOID, .fn = JM_FN_ERF},
    [JUMAR_AC_GELU] = {"Gelu", 1, REALS, JM_OP_SIGMOID, .fn = JM_FN_SIGMOID},
    [JUMAR_AC_LOG2] = {"Log2", 1, REALS, JM_OP_LN, .fn = JM_FN_LOG2},
    [JUMAR_AC_FLOOR] = {"Floor", 1, REALS, JM_OP_RINT, .fn = JM_FN_FLOOR},
    [JUMAR_AC_CEIL] = {"Ceil", 1, REALS, JM_OP_RINT, .fn = JM_FN_CEIL},
    [JUMAR_AC_ROUND] = {"Round", 1, REALS, .op = JM_OP_RINT},
    [JUMAR_AC_TRUNC] = {"Trunc", 1, REALS, JM_OP_RINT, .fn = JM_FN_TRUNC},
};

/* ---- Formulas. The operands are the destination, the function's arguments, and which function. ---- */

static void apply(jm_op_job *job, jm_fn fn, const jm_elements *out, const jm_input *inputs)
{
    job->tiles->find_map(fn, out->dtype)(out->data, inputs, out->count);
}

/* The tanh form: x * sigmoid(sqrt(8 / pi) * (x + 0.044715 x^3)). */
static void gelu(jm_op_job *job, const jm_elements *out, jm_input x)
{
    static const float cubic = 0.0713548163f, linear = 1.5957691216f;
    jm_elements floats = jm_new_elements(job, JM_F32, out->count, false), sum = floats;
    job->tiles->cast(floats.data, JM_F32, x.data, out->dtype, out->count);
    sum.data = jm_take(job, out->count * 4);
    jm_input wide = {floats.data, false}, so_far = {sum.data, false};
    apply(job, JM_FN_MUL, &sum, (jm_input[]){wide, wide});
    apply(job, JM_FN_FMA, &sum, (jm_input[]){so_far, {&cubic, true}, {&linear, true}});
    apply(job, JM_FN_MUL, &sum, (jm_input[]){so_far, wide});
    apply(job, JM_FN_SIGMOID, &sum, &so_far);
    apply(job, JM_FN_MUL, &sum, (jm_input[]){so_far, wide});
    job->tiles->cast(out->data, out->dtype, sum.data, JM_F32, out->count);
}

static int64_t run_formula(jm_op_job *job, jm_ac_core *core)
{
    (void)core;
    int last = job->instruction->operand_count - 1;
    const function *formula = &functions[jm_int_of(job, last)];
    jm_places all = jm_ac_all_of(job, 0);
    jm_elements out = jm_new_elements(job, jm_dtype_of(job, 0), all.count, true);
    jm_input inputs[3] = {{0}};
    jm_scalar values[3];
    for (int i = 1; i < last; i++) {
        if (!jm_is_in_memory(job, i)) {
            values[i - 1] = jm_value_of(job, i, out.dtype);
            inputs[i - 1] = (jm_input){&values[i - 1], true};
            continue;
        }
        jm_elements source = jm_read(job, i, jm_ac_all_of(job, i));
        source = source.dtype == out.dtype ? source : jm_converted(job, &source, out.dtype);
        inputs[i - 1] = (jm_input){source.data, false};
        for (int64_t k = 0; source.origins && k < out.count; k++)
            out.origins[k] = out.origins[k] ? out.origins[k] : source.origins[k];
    }
    if (formula == &functions[JUMAR_AC_GELU])
        gelu(job, &out, inputs[0]);
    else
        apply(job, formula->fn ? formula->fn : JM_FN_FMA, &out, inputs);
    if (formula->rectifies)
        apply(job, JM_FN_RELU, &out, &(jm_input){out.data, false});
    jm_write(job, 0, all, &out);
    return out.count * jm_size_of(out.dtype);
}

static void issue_function(jm_ac_core *core, jm_ac_piece *piece, const void *context)
{
    const function *chosen = context;
    const jm_operand *windows = piece->windows;
    jm_operand which = jm_ac_int(chosen - functions);
    bool widens = windows[1].view.buffer && windows[1].view.buffer->dtype != windows[0].view.buffer->dtype;
    if (!chosen->fn && !widens) {
        jm_ac_issue(core, chosen->op, JM_PIPE_S, windows, piece->count);
    } else if (chosen->fn == JM_FN_FMA) {
        jm_ac_issue_routine(core, run_formula, chosen->op,
                            JM_AC_OPERANDS(windows[0], windows[0], windows[1], windows[2], which));
    } else if (chosen->op == JM_OP_MUL_ADD) {
        jm_ac_issue_routine(core, run_formula, chosen->op,
                            JM_AC_OPERANDS(windows[0], windows[1], windows[2], windows[0], which));
    } else {
        piece->windows[piece->count] = which;
        jm_ac_issue_routine(core, run_formula, chosen->op, windows, piece->count + 1);
    }
}

static void check_types(jm_ac_core *core, const function *chosen, const jumar_ac_operand *operands)
{
    jm_dtype to = (jm_dtype)operands[0].tensor.dtype, from = (jm_dtype)operands[1].tensor.dtype;
    bool may_widen = chosen == &functions[JUMAR_AC_MUL_ADD_DST] && to == JM_F32 && from == JM_F16;
    if (!(jm_ops[chosen->op].dtypes & JM_BIT(to)) || (to != from && !may_widen))
        jm_ac_refuse(core, JM_INVALID, "use Cast first", "there is no %s from %s to %s", chosen->name,
                     jm_dtype_name(from), jm_dtype_name(to));
    if (jm_ops[chosen->op].operands[chosen->sources].role == JM_ROLE_VALUE &&
        operands[chosen->sources].tensor.buffer)
        jm_ac_refuse(core, JM_INVALID, "pass a scalar", "%s takes no tensor there", chosen->name);
    jm_ac_check_dtype(core, chosen->name, to, chosen->on_a2);
}

void jumar_ac_map(JUMAR_AC_VECTOR, jumar_ac_function which)
{
    jm_ac_core *core = jm_ac_enter_on(at, JM_VECTOR);
    if (!core || which >= JUMAR_AC_FUNCTIONS)
        return;
    const function *chosen = &functions[which];
    check_types(core, chosen, operands);
    jm_ac_sweep sweep = {.operands = operands,
                         .count = 1 + chosen->sources,
                         .repeat_bits = which == JUMAR_AC_COPY ? 12 : 8,
                         .issue = issue_function,
                         .context = chosen};
    jm_ac_run_sweep(core, &sweep, lanes);
}

/* ---- Cast ---- */

enum {
    NONE = JM_BIT(JUMAR_AC_CAST_NONE),
    ODD = JM_BIT(JUMAR_AC_CAST_ODD),
    FIVE = ODD - JM_BIT(JUMAR_AC_CAST_RINT)
};

static const uint8_t modes_on_a2[JM_DTYPE_COUNT][JM_DTYPE_COUNT] = {
    [JM_F32] = {[JM_F16] = FIVE | ODD | NONE,
                [JM_BF16] = FIVE,
                [JM_I16] = FIVE,
                [JM_I32] = FIVE,
                [JM_I64] = FIVE,
                [JM_F32] = FIVE},
    [JM_F16] =
        {[JM_F32] = NONE, [JM_I16] = FIVE, [JM_I32] = FIVE, [JM_I8] = FIVE | NONE, [JM_U8] = FIVE | NONE},
    [JM_BF16] = {[JM_F32] = NONE, [JM_I32] = FIVE},
    [JM_I8] = {[JM_F16] = NONE},
    [JM_U8] = {[JM_F16] = NONE},
    [JM_I16] = {[JM_F16] = FIVE | NONE, [JM_F32] = NONE},
    [JM_I32] = {[JM_F32] = FIVE | NONE, [JM_I16] = NONE, [JM_I64] = NONE, [JM_F16] = FIVE | ODD | NONE},
    [JM_I64] = {[JM_I32] = NONE, [JM_F32] = FIVE},
};

static void check_cast(jm_ac_core *core, jm_dtype to, jm_dtype from, jumar_ac_rounding rounding)
{
    static const char *const names[] = {"NONE", "RINT", "FLOOR", "CEIL", "ROUND", "TRUNC", "ODD"};
    unsigned modes = modes_on_a2[from][to];
    if (jm_ac_is_950(core))
        return;
    if (!(modes & JM_BIT(rounding)))
        jm_fix(JM_AC_REPORT(core, JM_ERROR, JM_INVALID, "this chip has no Cast from %s to %s%s%s",
                            jm_dtype_name(from), jm_dtype_name(to), modes ? " with CAST_" : "",
                            modes ? names[rounding] : ""),
               "%s%s", modes ? "use CAST_" : "go through half or float",
               modes ? names[__builtin_ctz(modes)] : "");
    if (from == JM_I32 && to == JM_F16 && !core->registers[JUMAR_AC_DEQ_SCALE])
        jm_fix(JM_AC_REPORT(core, JM_ERROR, JM_UNINITIALIZED,
                            "this Cast is scaled by a factor that nothing has set"),
               "call SetDeqScale(half(1)) first");
}

/* An operation and, unless it is a plain move, its last operand. */
typedef struct conversion {
    jm_op op;
    jm_operand option;
} conversion;

static void issue_conversion(jm_ac_core *core, jm_ac_piece *piece, const void *context)
{
    const conversion *how = context;
    piece->windows[2] = how->option;
    jm_ac_issue(core, how->op, JM_PIPE_S, piece->windows, how->op == JM_OP_MOVE ? 2 : 3);
}

void jumar_ac_cast(JUMAR_AC_VECTOR, jumar_ac_rounding rounding)
{
    static const jm_rounding roundings[] = {JM_ROUND_EVEN, JM_ROUND_EVEN,  JM_ROUND_FLOOR, JM_ROUND_CEIL,
                                            JM_ROUND_AWAY, JM_ROUND_TRUNC, JM_ROUND_ODD};
    jm_ac_core *core = jm_ac_enter_on(at, JM_VECTOR);
    if (!core)
        return;
    if (rounding > JUMAR_AC_CAST_ODD)
        jm_ac_refuse(core, JM_INVALID, "name a RoundMode", "there is no rounding mode %d", rounding);
    jm_dtype to = (jm_dtype)operands[0].tensor.dtype, from = (jm_dtype)operands[1].tensor.dtype;
    check_cast(core, to, from, rounding);
    uint64_t scale = core->registers[JUMAR_AC_DEQ_SCALE];
    conversion how = {JM_OP_CAST, jm_ac_int(roundings[rounding])};
    if (to == from && rounding == JUMAR_AC_CAST_NONE)
        how.op = JM_OP_MOVE;
    else if (from == JM_I32 && to == JM_F16 && scale)
        how = (conversion){JM_OP_DEQUANTIZE, jm_ac_value(JM_F32, scale)};
    jm_ac_run_sweep(core, &(jm_ac_sweep){operands, 2, .issue = issue_conversion, .context = &how}, lanes);
}

/* ---- Series ---- */

typedef struct series {
    jm_operand first, step;
    int64_t lanes;
} series;

static void issue_series(jm_ac_core *core, jm_ac_piece *piece, const void *context)
{
    series part = *(const series *)context;
    jm_dtype dtype = part.first.dtype;
    double before = (double)(piece->repeat * part.lanes + piece->lane);
    if (before > 0)
        part.first.scalar = jm_scalar_from_double(dtype,
                                                  jm_scalar_to_double(dtype, part.first.scalar) +
                                                      before * jm_scalar_to_double(dtype, part.step.scalar),
                                                  JM_ROUND_EVEN);
    JM_AC_ISSUE(core, JM_OP_IOTA, piece->windows[0], part.first, part.step);
}

void jumar_ac_count_up(JUMAR_AC_VECTOR)
{
    jm_ac_core *core = jm_ac_enter_on(at, JM_VECTOR);
    if (!core)
        return;
    jm_ac_check_dtype(core, "series", (jm_dtype)operands[0].tensor.dtype, JM_AC_ARITHMETIC);
    series whole = {jm_ac_row(operands[1].tensor, 1), jm_ac_row(operands[2].tensor, 1),
                    JM_AC_REPEAT / jm_ac_size(operands[0].tensor)};
    jm_ac_sweep sweep = {operands, 1, .goes_by_repeat = lanes->form != JUMAR_AC_COUNTED,
                         .issue = issue_series, .context = &whole};
    jm_ac_run_sweep(core, &sweep, lanes);
}

/* ---- Bit masks ---- */

/* Whole repeats, as rows; or one of them, as its blocks. */
static jm_operand repeats_of(const jumar_ac_operand *operand, int64_t first, int64_t count, bool by_blocks)
{
    int64_t c0 = JM_AC_BLOCK / jm_ac_size(operand->tensor);
    jumar_ac_tensor start = jm_ac_lane(operand, first, 0);
    return by_blocks ? jm_ac_window(start, JM_REPEAT_BLOCKS, c0, operand->block_stride * c0, 1)
                     : jm_ac_window(start, count, JM_REPEAT_BLOCKS * c0, operand->repeat_stride * c0, 1);
}

void jumar_ac_compare(JUMAR_AC_VECTOR, jumar_ac_test test)
{
    static const jm_op ops[] = {JM_OP_COMPARE_LT, JM_OP_COMPARE_GT, JM_OP_COMPARE_EQ,
                                JM_OP_COMPARE_LE, JM_OP_COMPARE_GE, JM_OP_COMPARE_NE};
    jm_ac_core *core = jm_ac_enter_on(at, JM_VECTOR);
    if (!core || test > JUMAR_AC_NE)
        return;
    jumar_ac_tensor bits = jm_ac_as(jm_ac_in_ub(core, &operands[0].tensor), JM_U8);
    jumar_ac_operand a = jm_ac_admit_operand(core, &operands[1], 8, 8),
                     b = jm_ac_admit_operand(core, &operands[2], 8, 8);
    jm_ac_check_dtype(core, "such Compare", (jm_dtype)a.tensor.dtype,
                      REALS | (test == JUMAR_AC_EQ) * JM_BIT(JM_I32));
    jm_ac_mask mask = jm_ac_take_mask(core, lanes, jm_ac_size(a.tensor));
    if (lanes->form == JUMAR_AC_COUNTED) {
        int64_t unit = jm_ac_is_950(core) ? 1 : JM_AC_REPEAT / jm_ac_size(a.tensor),
                count = lanes->count / unit * unit;
        if (count < lanes->count)
            jm_fix(JM_AC_REPORT(core, JM_WARNING, JM_PORTABILITY,
                                "Compare works on whole repeats, so it compares %" PRId64 " of these %" PRId64
                                " elements",
                                count, lanes->count),
                   "round the count up to a multiple of %" PRId64, unit);
        JM_AC_ISSUE(core, ops[test], jm_ac_row(bits, jm_ceil_div(count, 8)), jm_ac_row(a.tensor, count),
                    jm_ac_row(b.tensor, count));
        return;
    }
    bool by_blocks = a.block_stride != 1 || b.block_stride != 1;
    int64_t repeats = mask.repeats + (mask.tail > 0), step = by_blocks ? 1 : repeats;
    int64_t bytes = JM_AC_REPEAT / jm_ac_size(a.tensor) / 8;
    for (int64_t first = 0; first < repeats; first += step)
        JM_AC_ISSUE(core, ops[test], jm_ac_row(jm_ac_after(bits, first * bytes), step * bytes),
                    repeats_of(&a, first, step, by_blocks), repeats_of(&b, first, step, by_blocks));
}

typedef struct choice {
    jumar_ac_tensor bits;
    int64_t bits_per_repeat;
} choice;

static void issue_choice(jm_ac_core *core, jm_ac_piece *piece, const void *context)
{
    const choice *by = context;
    if (piece->lane % 8)
        jm_ac_refuse(
            core, JM_INVALID, "select into a spare tensor, and Copy the lanes that are wanted",
            "a Select whose mask has a run of lanes that starts between multiples of 8 is not built");
    jumar_ac_tensor bits = jm_ac_after(by->bits, (piece->repeat * by->bits_per_repeat + piece->lane) / 8);
    JM_AC_ISSUE(core, JM_OP_SELECT, piece->windows[0], piece->windows[1], piece->windows[2],
                jm_ac_row(bits, jm_ceil_div(piece->windows[0].view.cols, 8)), jm_ac_int(false));
}

void jumar_ac_select(JUMAR_AC_VECTOR, const jumar_ac_tensor *bits, int reuses_bits)
{
    jm_ac_core *core = jm_ac_enter_on(at, JM_VECTOR);
    if (!core)
        return;
    jm_ac_check_dtype(core, "Select", (jm_dtype)operands[0].tensor.dtype, REALS);
    choice by = {jm_ac_as(jm_ac_in_ub(core, bits), JM_U8),
                 reuses_bits ? 0 : JM_AC_REPEAT / jm_ac_size(operands[0].tensor)};
    jm_ac_sweep sweep = {operands, 3, .goes_by_repeat = reuses_bits || lanes->form != JUMAR_AC_COUNTED,
                         .issue = issue_choice, .context = &by};
    jm_ac_run_sweep(core, &sweep, lanes);
}
