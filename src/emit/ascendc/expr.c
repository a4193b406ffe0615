/* Scalar expressions and tensors as C++. The scalar unit has no arithmetic on narrow floats, no division
 * that is safe by itself and no transcendental functions, so these are spelt out. */
#include "emit/ascendc/ascendc.h"
#include "emit/ascendc/emitter.h"

#include <inttypes.h>
#include <math.h>

typedef enum binding { CHOICE, EITHER, BOTH, BITWISE, COMPARISON, SUM, PRODUCT, PREFIX, PRIMARY } binding;

typedef struct phrase {
    const char *text;
    binding binding;
} phrase;

const char *jm_ascendc_type(jm_dtype dtype)
{
    static const char *const types[JM_DTYPE_COUNT] = {
        "bool",     "int8_t", "uint8_t",    "int16_t", "uint16_t", "int32_t",      "uint32_t",  "int64_t",
        "uint64_t", "half",   "bfloat16_t", "float",   "double",   "fp8_e4m3fn_t", "fp8_e5m2_t"};
    return types[dtype];
}

static const char *type_of(const jm_cce *e, jm_dtype dtype)
{
    if (dtype == JM_F64 || (JM_FLOAT8S & JM_BIT(dtype) && !jm_cce_is_950(e)))
        jm_cce_refuse(e, "%s, which this chip lacks,", jm_dtype_name(dtype));
    return jm_ascendc_type(dtype);
}

const char *jm_cce_element_type(const jm_cce *e, jm_dtype dtype)
{
    return type_of(e, dtype == JM_BOOL ? JM_U8 : dtype);
}

static phrase phrase_of(jm_cce *e, const jm_expr *expr);

static const char *bound(jm_cce *e, const jm_expr *expr, binding least)
{
    phrase inner = phrase_of(e, expr);
    return inner.binding >= least ? inner.text : jm_cce_format(e, "(%s)", inner.text);
}

static phrase primary(const char *text)
{
    return (phrase){text, PRIMARY};
}

static phrase as_type(const jm_cce *e, jm_dtype dtype, const char *text)
{
    return primary(jm_cce_format(e, "%s(%s)", type_of(e, dtype), text));
}

static bool is_narrow_float(jm_dtype dtype)
{
    return jm_is_float(dtype) && jm_size_of(dtype) < 4;
}

static phrase constant(jm_cce *e, const jm_expr *expr)
{
    jm_dtype dtype = expr->dtype;
    jm_scalar value = expr->value;
    if (dtype == JM_BOOL)
        return primary(value.bits ? "true" : "false");
    if (dtype == JM_I32 && value.i > INT32_MIN)
        return (phrase){jm_cce_format(e, "%" PRId64, value.i), value.i < 0 ? PREFIX : PRIMARY};
    if (dtype == JM_U64 || (dtype == JM_I64 && value.i == INT64_MIN))
        return as_type(e, dtype, jm_cce_format(e, "%" PRIu64 "ull", value.bits));
    if (!jm_is_float(dtype))
        return as_type(e, dtype, jm_cce_format(e, "%" PRId64, value.i));
    const char *type = type_of(e, dtype);
    if (!isfinite(jm_scalar_to_double(dtype, value)) || jm_size_of(dtype) == 1)
        return primary(jm_cce_format(e, "tl::Bitcast<%s>(%s(0x%" PRIx64 "))", type,
                                     jm_ascendc_type(jm_bits_dtype(dtype)), value.bits));
    const char *text =
        jm_cce_format(e, "%sf", jm_spell_real(JM_F32, jm_scalar_cast(JM_F32, dtype, value)).text);
    if (dtype == JM_F32)
        return (phrase){text, text[0] == '-' ? PREFIX : PRIMARY};
    return primary(
        jm_cce_format(e, "%s(%s)", dtype == JM_BF16 && !e->task ? "AscendC::ToBfloat16" : type, text));
}

/* ---- Conversions ---- */

static phrase converted(jm_cce *e, jm_dtype to, const jm_expr *value)
{
    jm_module *module = e->module;
    jm_dtype from = value->dtype;
    if (jm_size_of(to) == 1 && jm_is_float(to))
        jm_cce_refuse(e, "a scalar conversion to %s", jm_dtype_name(to));
    if (jm_size_of(from) == 1 && jm_is_float(from))
        jm_cce_refuse(e, "a scalar conversion from %s", jm_dtype_name(from));
    if ((is_narrow_float(from) && to != JM_F32) || (is_narrow_float(to) && from != JM_F32))
        return converted(e, to, jm_cast(module, JM_F32, value));
    if (to == JM_BOOL)
        return (phrase){jm_cce_format(e, "%s != 0", bound(e, value, SUM)), COMPARISON};
    /* The scalar unit converts only signed integers. */
    if (to == JM_F32 && from == JM_U64)
        return primary(jm_cce_format(e, "tl::FromUnsigned(%s)", jm_cce_expr(e, value)));
    if (to == JM_F32 && !jm_is_float(from) && !jm_dtypes[from].is_signed)
        value = jm_cast(module, jm_size_of(from) < 4 ? JM_I32 : JM_I64, value);
    const char *text = jm_cce_expr(e, value);
    if ((from == JM_BF16 || to == JM_BF16) && !e->task)
        return primary(jm_cce_format(e, "AscendC::%s(%s)", to == JM_BF16 ? "ToBfloat16" : "ToFloat", text));
    if (jm_is_float(from) && !jm_is_float(to))
        return primary(jm_cce_format(e, "tl::Truncate<%s>(%s)", type_of(e, to), text));
    return as_type(e, to, text);
}

/* ---- Functions ---- */

static const char *arguments_of(jm_cce *e, const jm_expr *call)
{
    const char *text = jm_cce_expr(e, call->args[0]);
    for (int i = 1; i < call->arg_count; i++)
        text = jm_cce_format(e, "%s, %s", text, jm_cce_expr(e, call->args[i]));
    return text;
}

static phrase by_helper(jm_cce *e, const char *name, const jm_expr *call)
{
    return primary(jm_cce_format(e, "tl::%s<%s>(%s)", name, type_of(e, call->dtype), arguments_of(e, call)));
}

/* A function of the file's own, which has the Vector unit compute one element. */
static void define_on_vector_unit(jm_cce *e, const char *name, int arity)
{
    static const char *const parameters[] = {"", ", float a", ", float a, float b",
                                             ", float a, float b, float c"};
    jm_cce_lines *lines = e->lines;
    int depth = e->depth;
    e->lines = &e->scalar_functions;
    e->depth = 0;
    jm_cce_put(e, "__aicore__ inline float Scalar%s(const AscendC::LocalTensor<float> &scratch%s) {", name,
               parameters[arity]);
    jm_cce_put(e, "AscendC::PipeBarrier<PIPE_ALL>();");
    for (int i = 0; i < arity; i++)
        jm_cce_put(e, "scratch.SetValue(%d, %c);", 8 * i, 'a' + i);
    jm_cce_put(e, "AscendC::PipeBarrier<PIPE_ALL>();");
    jm_cce_put(e, "AscendC::%s(scratch[16], scratch, %s1);", name, arity > 1 ? "scratch[8], " : "");
    jm_cce_put(e, "AscendC::PipeBarrier<PIPE_ALL>();");
    jm_cce_put(e, "return scratch.GetValue(16);");
    jm_cce_put(e, "}");
    jm_cce_put(e, "%s", "");
    e->lines = lines;
    e->depth = depth;
}

static phrase on_vector_unit(jm_cce *e, const jm_expr *call)
{
    static const char *const names[JM_FN_COUNT] = {
        [JM_FN_POW] = "Power",       [JM_FN_FMA] = "MulAddDst",
        [JM_FN_EXP] = "Exp",         [JM_FN_LN] = "Ln",
        [JM_FN_LOG2] = "Log2",       [JM_FN_SQRT] = "Sqrt",
        [JM_FN_RSQRT] = "Rsqrt",     [JM_FN_SIN] = "Sin",
        [JM_FN_COS] = "Cos",         [JM_FN_TANH] = "Tanh",
        [JM_FN_ERF] = "Erf",         [JM_FN_SILU] = "Silu",
        [JM_FN_SIGMOID] = "Sigmoid", [JM_FN_RECIPROCAL] = "Reciprocal"};
    const char *name = names[call->fn];
    if (call->fn == JM_FN_EXP2)
        return on_vector_unit(e, jm_binary(e->module, JM_FN_POW,
                                           jm_cast(e->module, JM_F32, jm_int(e->module, 2)), call->args[0]));
    if (!name || e->core == JM_CUBE)
        jm_cce_refuse(e, "`%s` of a scalar%s", jm_fns[call->fn].text, name ? " on the Cube core" : "");
    int *is_defined = jm_name_slot(e->arena, &e->helpers, name, strlen(name));
    if (!(*is_defined)++)
        define_on_vector_unit(e, name, call->arg_count);
    const char *arguments = arguments_of(e, call);
    return primary(
        jm_cce_format(e, "::Scalar%s(%s, %s)", name, jm_cce_tensor(e, jm_cce_scalar_scratch(e)), arguments));
}

static phrase in_threads(jm_cce *e, const jm_expr *call)
{
    static const char *const names[JM_FN_COUNT] = {
        [JM_FN_POW] = "powf", [JM_FN_FMA] = "fmaf",   [JM_FN_EXP] = "expf",   [JM_FN_EXP2] = "exp2f",
        [JM_FN_LN] = "logf",  [JM_FN_LOG2] = "log2f", [JM_FN_SQRT] = "sqrtf", [JM_FN_RSQRT] = "rsqrtf",
        [JM_FN_SIN] = "sinf", [JM_FN_COS] = "cosf",   [JM_FN_TANH] = "tanhf", [JM_FN_ERF] = "erff"};
    jm_fn fn = call->fn;
    if (e->task->task != JM_TASK_SIMT)
        jm_cce_refuse(e, "`%s` of a scalar in a SIMD function", jm_fns[fn].text);
    e->has_thread_maths = true;
    if (names[fn])
        return primary(jm_cce_format(e, "::%s(%s)", names[fn], arguments_of(e, call)));
    const char *a = bound(e, call->args[0], PRIMARY);
    if (fn == JM_FN_RECIPROCAL)
        return (phrase){jm_cce_format(e, "1.0f / %s", a), PRODUCT};
    if (fn != JM_FN_SIGMOID && fn != JM_FN_SILU)
        jm_cce_refuse(e, "`%s` in a SIMT function", jm_fns[fn].text);
    return (phrase){jm_cce_format(e, "%s / (1.0f + ::expf(-%s))", fn == JM_FN_SILU ? a : "1.0f", a), PRODUCT};
}

static bool is_within(const jm_cce *e, const jm_expr *value, int64_t least, int64_t most)
{
    jm_range range = jm_range_of(&e->facts, value);
    return range.least >= least && range.most <= most;
}

/* A small constant needs no type of its own beside an operand that has one. */
static const char *operand(jm_cce *e, const jm_expr *call, int index, binding least)
{
    const jm_expr *own = call->args[index];
    int64_t value;
    bool is_plain = jm_is_const(own, &value) && own->dtype != JM_BOOL && value == (int32_t)value &&
                    (value >= 0 || jm_dtypes[own->dtype].is_signed) &&
                    !jm_is_const(call->args[!index], NULL) &&
                    (index == 1 || (call->fn != JM_FN_SHL && call->fn != JM_FN_SHR));
    return bound(e, is_plain ? jm_int(e->module, value) : own, least);
}

/* C++ computes in int what is narrower, so the result is wrapped back. */
static phrase wrapped(const jm_cce *e, jm_dtype dtype, phrase result)
{
    return jm_size_of(dtype) < 4 && dtype != JM_BOOL ? as_type(e, dtype, result.text) : result;
}

static phrase infix(jm_cce *e, const jm_expr *call, const char *symbol, binding own)
{
    /* Operators whose order people forget get parentheses. */
    binding left = own == BITWISE ? PREFIX : own == COMPARISON ? SUM : own == EITHER ? BITWISE : own;
    binding right = own >= SUM ? own + 1 : left;
    const char *a = operand(e, call, 0, left), *b = operand(e, call, 1, right);
    return wrapped(e, call->dtype, (phrase){jm_cce_format(e, "%s %s %s", a, symbol, b), own});
}

static phrase prefix(jm_cce *e, const jm_expr *call, const char *symbol)
{
    return wrapped(e, call->dtype,
                   (phrase){jm_cce_format(e, "%s%s", symbol, bound(e, call->args[0], PRIMARY)), PREFIX});
}

static phrase quotient(jm_cce *e, const jm_expr *call)
{
    jm_fn fn = call->fn;
    bool is_floor = fn == JM_FN_FLOORDIV || fn == JM_FN_FLOORMOD,
         divides = fn == JM_FN_DIV || fn == JM_FN_FLOORDIV;
    if (jm_is_float(call->dtype) && fn != JM_FN_DIV)
        return by_helper(e, !is_floor ? "RealRem" : divides ? "RealFloorDiv" : "RealFloorMod", call);
    if (jm_is_float(call->dtype) || (is_within(e, call->args[1], 1, INT64_MAX) &&
                                     (!is_floor || is_within(e, call->args[0], 0, INT64_MAX))))
        return infix(e, call, divides ? "/" : "%", PRODUCT);
    return by_helper(e, is_floor ? (divides ? "FloorDiv" : "FloorMod") : divides ? "Quotient" : "Rem", call);
}

/* The same value in simpler functions, or NULL. */
static const jm_expr *respelt(jm_module *module, const jm_expr *call)
{
    const jm_expr *a = call->args[0], *b = call->args[1], *c = call->args[2];
    int64_t addend;
    if (is_narrow_float(a->dtype))
        return jm_cce_in_float32(module, call);
    switch (call->fn) {
    case JM_FN_COPY:
        return a;
    case JM_FN_ADD:
        return jm_is_const(b, &addend) && addend < 0 && addend > INT32_MIN && jm_dtypes[a->dtype].is_signed
                   ? jm_sub(module, a,
                            jm_cast(module, jm_size_of(a->dtype) < 4 ? JM_I32 : a->dtype,
                                    jm_int(module, -addend)))
                   : NULL;
    case JM_FN_RELU:
        return jm_binary(module, JM_FN_MAX, a, jm_cast(module, a->dtype, jm_int(module, 0)));
    case JM_FN_CLAMP:
        return jm_binary(module, JM_FN_MIN, jm_binary(module, JM_FN_MAX, a, b), c);
    case JM_FN_FMA:
        return jm_is_float(a->dtype) ? NULL : jm_add(module, jm_binary(module, JM_FN_MUL, a, b), c);
    default:
        return NULL;
    }
}

static phrase called(jm_cce *e, const jm_expr *call)
{
    static const struct {
        const char *symbol, *logical, *helper;
        binding binding;
    } forms[JM_FN_COUNT] = {
        [JM_FN_ADD] = {"+", .binding = SUM},
        [JM_FN_SUB] = {"-", .binding = SUM},
        [JM_FN_MUL] = {"*", .binding = PRODUCT},
        [JM_FN_AND] = {"&", "&&", .binding = BITWISE},
        [JM_FN_OR] = {"|", "||", .binding = BITWISE},
        [JM_FN_XOR] = {"^", "!=", .binding = BITWISE},
        [JM_FN_EQ] = {"==", .binding = COMPARISON},
        [JM_FN_NE] = {"!=", .binding = COMPARISON},
        [JM_FN_LT] = {"<", .binding = COMPARISON},
        [JM_FN_LE] = {"<=", .binding = COMPARISON},
        [JM_FN_GT] = {">", .binding = COMPARISON},
        [JM_FN_GE] = {">=", .binding = COMPARISON},
        [JM_FN_SHL] = {"<<", .helper = "Shl", .binding = BITWISE},
        [JM_FN_SHR] = {">>", .helper = "Shr", .binding = BITWISE},
        [JM_FN_MIN] = {.helper = "Least"},
        [JM_FN_MAX] = {.helper = "Most"},
        [JM_FN_ABS] = {.helper = "Magnitude"},
        [JM_FN_LEAKY_RELU] = {.helper = "Leak"},
        [JM_FN_TRUNC] = {.helper = "RoundIn"},
        [JM_FN_FLOOR] = {.helper = "RoundDown"},
        [JM_FN_CEIL] = {.helper = "RoundUp"},
        [JM_FN_ROUND] = {.helper = "RoundAway"},
        [JM_FN_RINT] = {.helper = "RoundEven"},
    };
    const jm_expr *simpler = respelt(e->module, call);
    jm_fn fn = call->fn;
    if (simpler)
        return phrase_of(e, jm_cast(e->module, call->dtype, simpler));
    if (fn == JM_FN_DIV || fn == JM_FN_REM || fn == JM_FN_FLOORDIV || fn == JM_FN_FLOORMOD)
        return quotient(e, call);
    if (fn == JM_FN_NEG || fn == JM_FN_NOT)
        return prefix(e, call, fn == JM_FN_NEG ? "-" : call->dtype == JM_BOOL ? "!" : "~");
    if (forms[fn].logical && call->dtype == JM_BOOL)
        return infix(e, call, forms[fn].logical,
                     fn == JM_FN_AND  ? BOTH
                     : fn == JM_FN_OR ? EITHER
                                      : COMPARISON);
    if (forms[fn].symbol &&
        (!forms[fn].helper || is_within(e, call->args[1], 0, 8 * jm_size_of(call->dtype) - 1)))
        return infix(e, call, forms[fn].symbol, forms[fn].binding);
    if (forms[fn].helper)
        return by_helper(e, forms[fn].helper, call);
    if (!jm_is_float(call->dtype) && fn != JM_FN_POW)
        jm_cce_refuse(e, "`%s` of a scalar", jm_fns[fn].text);
    if (!jm_is_float(call->dtype))
        return by_helper(e, "IntegerPower", call);
    return e->task ? in_threads(e, call) : on_vector_unit(e, call);
}

const char *jm_cce_subscript(jm_cce *e, const jm_ref *element)
{
    if (e->task && element->buffer->space == JM_REGISTERS)
        jm_cce_refuse(e, "an access to one lane of the register `%s`", element->buffer->name);
    const char *position = jm_cce_int(e, jm_cce_position(e, element)),
               *name = jm_cce_buffer(e, element->buffer);
    bool is_checked = e->marks_lines && element->buffer->space <= JM_L0C;
    return jm_cce_format(e, is_checked ? "JUMAR_CHECKED(%s, %s)" : "%s[%s]", name, position);
}

static phrase loaded(jm_cce *e, const jm_ref *element)
{
    const char *text;
    if (e->task || element->buffer->space > JM_L0C) {
        text = jm_cce_subscript(e, element);
    } else {
        const char *position = jm_cce_int(e, jm_cce_position(e, element));
        text = jm_cce_format(e, "%s.GetValue(%s)", jm_cce_buffer(e, element->buffer), position);
    }
    return element->buffer->dtype == JM_BOOL ? as_type(e, JM_BOOL, text) : primary(text);
}

static phrase phrase_of(jm_cce *e, const jm_expr *expr)
{
    static const char *const builtins[JM_BUILTIN_COUNT] = {"block_id", "vector_id", "thread_id"};
    switch (expr->kind) {
    case JM_EXPR_CONST:
        return constant(e, expr);
    case JM_EXPR_VAR:
        return primary(e->var_names.items[expr->var->id]);
    case JM_EXPR_BUILTIN:
        return primary(builtins[expr->builtin]);
    case JM_EXPR_LOAD:
        return loaded(e, expr->ref);
    case JM_EXPR_CALL:
        return called(e, expr);
    case JM_EXPR_CAST:
        return converted(e, expr->dtype, expr->args[0]);
    case JM_EXPR_BITCAST:
        return primary(
            jm_cce_format(e, "tl::Bitcast<%s>(%s)", type_of(e, expr->dtype), jm_cce_expr(e, expr->args[0])));
    default: {
        const char *condition = bound(e, expr->args[0], EITHER), *a = bound(e, expr->args[1], EITHER);
        return (phrase){jm_cce_format(e, "%s ? %s : %s", condition, a, bound(e, expr->args[2], EITHER)),
                        CHOICE};
    }
    }
}

const char *jm_cce_expr(jm_cce *e, const jm_expr *expr)
{
    return phrase_of(e, expr).text;
}

/* C++ widens by itself, but would compare and add unsigned words as unsigned. */
static const jm_expr *in_own_width(const jm_cce *e, const jm_expr *expr)
{
    while (expr->kind == JM_EXPR_CAST && expr->dtype == JM_I64 && expr->args[0]->dtype <= JM_I32)
        expr = expr->args[0];
    return jm_is_const(expr, NULL) ? jm_int(e->module, expr->value.i) : expr;
}

const char *jm_cce_int(jm_cce *e, const jm_expr *expr)
{
    return jm_cce_expr(e, in_own_width(e, expr));
}

const char *jm_cce_term(jm_cce *e, const jm_expr *expr)
{
    return bound(e, in_own_width(e, expr), SUM);
}

const char *jm_cce_int32(jm_cce *e, const jm_expr *expr)
{
    bool is_widened = expr->kind == JM_EXPR_CAST && expr->args[0]->dtype == JM_I32;
    return jm_cce_expr(e, is_widened ? expr->args[0] : jm_cast(e->module, JM_I32, expr));
}

const char *jm_cce_tensor(jm_cce *e, const jm_ref *ref)
{
    const jm_expr *position = jm_cce_position(e, ref);
    const char *name = jm_cce_buffer(e, ref->buffer);
    return jm_equals(position, 0) ? name : jm_cce_format(e, "%s[%s]", name, jm_cce_int(e, position));
}

const char *jm_cce_tensor_as(jm_cce *e, const jm_ref *ref, jm_dtype dtype)
{
    const char *tensor = jm_cce_tensor(e, ref), *type = jm_cce_element_type(e, dtype);
    bool is_same = strcmp(type, jm_cce_element_type(e, ref->buffer->dtype)) == 0;
    return is_same ? tensor : jm_cce_format(e, "%s.ReinterpretCast<%s>()", tensor, type);
}
