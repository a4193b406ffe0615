#include "base/fn.h"

enum { SAME, TEST };

const jm_fn_info jm_fns[JM_FN_COUNT] = {
#define JM_FN(id, text, arity, result, dtypes) {text, arity, result, dtypes},
#include "base/fn.def"
#undef JM_FN
};

jm_fn jm_fn_named(const char *text)
{
    jm_fn fn = 0;
    while (fn < JM_FN_COUNT && strcmp(text, jm_fns[fn].text) != 0)
        fn++;
    return fn;
}

static bool is_less(jm_dtype dtype, jm_scalar a, jm_scalar b)
{
    return dtype == JM_U64 ? a.bits < b.bits : a.i < b.i;
}

static bool is_negative(jm_dtype dtype, jm_scalar a)
{
    return is_less(dtype, a, (jm_scalar){0});
}

static uint64_t quotient(jm_dtype dtype, jm_scalar a, jm_scalar b, bool floors)
{
    if (b.i == 0)
        return 0;
    if (dtype == JM_U64)
        return a.bits / b.bits;
    if (b.i == -1) /* the most negative integer would overflow */
        return 0 - a.bits;
    return (uint64_t)(a.i / b.i - (floors && a.i % b.i != 0 && (a.i < 0) != (b.i < 0)));
}

static uint64_t power(jm_dtype dtype, jm_scalar base, jm_scalar exponent)
{
    if (is_negative(dtype, exponent) && base.i != 1 && base.i != -1)
        return 0;
    uint64_t result = 1;
    for (uint64_t square = base.bits, left = exponent.bits; left; square *= square, left >>= 1)
        result *= left & 1 ? square : 1;
    return result;
}

static uint64_t shift_right(jm_dtype dtype, jm_scalar a, jm_scalar count)
{
    if (jm_dtypes[dtype].is_signed)
        return (uint64_t)(a.i >> (count.bits < 64 ? count.bits : 63));
    return count.bits < 64 ? a.bits >> count.bits : 0;
}

static uint64_t unwrapped(jm_fn fn, jm_dtype dtype, jm_scalar a, jm_scalar b, jm_scalar c)
{
    switch (fn) {
    case JM_FN_ADD:
        return a.bits + b.bits;
    case JM_FN_SUB:
        return a.bits - b.bits;
    case JM_FN_MUL:
        return a.bits * b.bits;
    case JM_FN_DIV:
    case JM_FN_FLOORDIV:
        return quotient(dtype, a, b, fn == JM_FN_FLOORDIV);
    case JM_FN_REM:
    case JM_FN_FLOORMOD:
        return b.i ? a.bits - b.bits * quotient(dtype, a, b, fn == JM_FN_FLOORMOD) : 0;
    case JM_FN_MIN:
        return is_less(dtype, b, a) ? b.bits : a.bits;
    case JM_FN_MAX:
        return is_less(dtype, a, b) ? b.bits : a.bits;
    case JM_FN_POW:
        return power(dtype, a, b);
    case JM_FN_AND:
        return a.bits & b.bits;
    case JM_FN_OR:
        return a.bits | b.bits;
    case JM_FN_XOR:
        return a.bits ^ b.bits;
    case JM_FN_SHL:
        return b.bits < 64 ? a.bits << b.bits : 0;
    case JM_FN_SHR:
        return shift_right(dtype, a, b);
    case JM_FN_EQ:
        return a.bits == b.bits;
    case JM_FN_NE:
        return a.bits != b.bits;
    case JM_FN_LT:
        return is_less(dtype, a, b);
    case JM_FN_LE:
        return !is_less(dtype, b, a);
    case JM_FN_GT:
        return is_less(dtype, b, a);
    case JM_FN_GE:
        return !is_less(dtype, a, b);
    case JM_FN_NEG:
        return 0 - a.bits;
    case JM_FN_NOT:
        return dtype == JM_BOOL ? !a.bits : ~a.bits;
    case JM_FN_ABS:
        return is_negative(dtype, a) ? 0 - a.bits : a.bits;
    case JM_FN_RELU:
        return is_negative(dtype, a) ? 0 : a.bits;
    case JM_FN_FMA:
        return a.bits * b.bits + c.bits;
    case JM_FN_CLAMP:
        return unwrapped(JM_FN_MIN, dtype, is_less(dtype, a, b) ? b : a, c, c);
    default:
        assert(fn == JM_FN_COPY);
        return a.bits;
    }
}

jm_scalar jm_integer_fn(jm_fn fn, jm_dtype dtype, jm_scalar a, jm_scalar b, jm_scalar c)
{
    return jm_scalar_wrap(dtype, unwrapped(fn, dtype, a, b, c));
}
