/* The calls and casts that the Vector unit has, and their dtypes on A2 and A3. */
#include "emit/ascendc/emitter.h"

enum {
    HALF_FLOAT = JM_BIT(JM_F16) | JM_BIT(JM_F32),
    ARITHMETIC = HALF_FLOAT | JM_BIT(JM_I16) | JM_BIT(JM_I32),
    SHIFTABLE = JM_BIT(JM_I16) | JM_BIT(JM_U16) | JM_BIT(JM_I32) | JM_BIT(JM_U32),
    BITS = JM_BIT(JM_I16)
};

const jm_cce_call jm_cce_calls[JM_OP_COUNT] = {
    [JM_OP_FILL] = {NULL, "Duplicate", ARITHMETIC | SHIFTABLE | JM_BIT(JM_BF16), false},
    [JM_OP_ADD] = {"Add", "Adds", ARITHMETIC, false},
    [JM_OP_SUB] = {"Sub", NULL, ARITHMETIC, false},
    [JM_OP_MUL] = {"Mul", "Muls", ARITHMETIC, false},
    [JM_OP_DIV] = {"Div", NULL, HALF_FLOAT, false},
    [JM_OP_MAX] = {"Max", "Maxs", ARITHMETIC, false},
    [JM_OP_MIN] = {"Min", "Mins", ARITHMETIC, false},
    [JM_OP_POW] = {"Power", NULL, HALF_FLOAT | JM_BIT(JM_I32), true},
    [JM_OP_AND] = {"And", NULL, BITS, false},
    [JM_OP_OR] = {"Or", NULL, BITS, false},
    [JM_OP_XOR] = {"Xor", NULL, BITS, true},
    [JM_OP_NOT] = {"Not", NULL, BITS, false},
    [JM_OP_SHL] = {NULL, "ShiftLeft", SHIFTABLE, false},
    [JM_OP_SHR] = {NULL, "ShiftRight", SHIFTABLE, false},
    [JM_OP_ABS] = {"Abs", NULL, HALF_FLOAT, false},
    [JM_OP_RELU] = {"Relu", NULL, HALF_FLOAT | JM_BIT(JM_I32), false},
    [JM_OP_LEAKY_RELU] = {NULL, "LeakyRelu", HALF_FLOAT, false},
    [JM_OP_EXP] = {"Exp", NULL, HALF_FLOAT, false},
    [JM_OP_LN] = {"Ln", NULL, HALF_FLOAT, false},
    [JM_OP_SQRT] = {"Sqrt", NULL, HALF_FLOAT, false},
    [JM_OP_RSQRT] = {"Rsqrt", NULL, HALF_FLOAT, false},
    [JM_OP_RECIPROCAL] = {"Reciprocal", NULL, HALF_FLOAT, false},
    [JM_OP_SIGMOID] = {"Sigmoid", NULL, HALF_FLOAT, true},
    [JM_OP_SILU] = {"Silu", NULL, HALF_FLOAT, true},
    [JM_OP_SIN] = {"Sin", NULL, HALF_FLOAT, true},
    [JM_OP_COS] = {"Cos", NULL, HALF_FLOAT, true},
    [JM_OP_MUL_ADD] = {"MulAddDst", "Axpy", HALF_FLOAT, false},
};

const char *jm_cce_cast_mode(const jm_cce *e, jm_dtype to, jm_dtype from, jm_rounding rounding)
{
    static const char *const modes[JM_ROUNDING_COUNT] = {"CAST_RINT", "CAST_ROUND", "CAST_FLOOR",
                                                         "CAST_CEIL", "CAST_TRUNC", "CAST_ODD"};
    static const struct {
        unsigned exact, rounded;
    } targets[JM_DTYPE_COUNT] = {
        [JM_F32] = {0, ARITHMETIC | JM_BIT(JM_BF16) | JM_BIT(JM_I64)},
        [JM_F16] = {JM_BIT(JM_F32), JM_BIT(JM_I8) | JM_BIT(JM_U8) | JM_BIT(JM_I16) | JM_BIT(JM_I32)},
        [JM_BF16] = {JM_BIT(JM_F32), JM_BIT(JM_I32)},
        [JM_I8] = {JM_BIT(JM_F16), 0},
        [JM_U8] = {JM_BIT(JM_F16), 0},
        [JM_I16] = {JM_BIT(JM_F32), JM_BIT(JM_F16)},
        [JM_I32] = {JM_BIT(JM_I16) | JM_BIT(JM_I64), JM_BIT(JM_F32)},
        [JM_I64] = {JM_BIT(JM_I32), JM_BIT(JM_F32)},
    };
    if (targets[from].exact & JM_BIT(to) || (jm_cce_is_950(e) && JM_FLOAT8S & JM_BIT(from) && to == JM_F32))
        return "CAST_NONE";
    if (rounding == JM_ROUND_ODD)
        return from == JM_F32 && to == JM_F16 ? modes[rounding] : NULL;
    return targets[from].rounded & JM_BIT(to) ? modes[rounding] : NULL;
}

const jm_fn jm_cce_rounders[JM_ROUND_ODD] = {JM_FN_RINT, JM_FN_ROUND, JM_FN_FLOOR, JM_FN_CEIL, JM_FN_TRUNC};

const char *jm_cce_reduction_name(jm_op op)
{
    jm_fn fn = jm_ops[op].fn;
    return fn == JM_FN_ADD ? "Sum" : fn == JM_FN_MAX ? "Max" : "Min";
}

const jm_expr *jm_cce_in_float32(jm_module *module, const jm_expr *call)
{
    const jm_expr *args[3];
    for (int i = 0; i < call->arg_count; i++)
        args[i] = jm_cast(module, JM_F32, call->args[i]);
    return jm_cast(module, call->dtype, jm_call(module, call->fn, args));
}
