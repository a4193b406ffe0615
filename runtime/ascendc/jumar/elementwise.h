// The Vector calls in which each result has a place in each source, in count form and in repeat form.
#ifndef JUMAR_AC_ELEMENTWISE_H
#define JUMAR_AC_ELEMENTWISE_H

#include "lanes.h"

namespace AscendC
{

// Both forms of a call. `parameters` and `operands` are lists in parentheses.
#define JUMAR_LIST(...) __VA_ARGS__
#define JUMAR_FORMS(Name, types, parameters, operands, Params, ...)                  \
    template <JUMAR_LIST types, bool isSetMask = true>                               \
    void Name(JUMAR_LIST parameters, int64_t count, JUMAR_AT)                        \
    {                                                                                \
        jumar::ac::Vector(JUMAR_LIST operands, count).run(at, __VA_ARGS__);          \
    }                                                                                \
    template <JUMAR_LIST types, bool isSetMask = true>                               \
    void Name(JUMAR_LIST parameters, JUMAR_REPEATS(Params))                          \
    {                                                                                \
        jumar::ac::Vector(JUMAR_LIST operands, JUMAR_REPEATED).run(at, __VA_ARGS__); \
    }

#define JUMAR_UNARY(Name, function)                                                      \
    JUMAR_FORMS(Name, (class T), (const LocalTensor<T> &dst, const LocalTensor<T> &src), \
                (dst.raw, src.raw, {}), UnaryRepeatParams, jumar_ac_map, JUMAR_AC_##function)
#define JUMAR_BINARY(Name, function)                                                           \
    JUMAR_FORMS(Name, (class T),                                                               \
                (const LocalTensor<T> &dst, const LocalTensor<T> &a, const LocalTensor<T> &b), \
                (dst.raw, a.raw, b.raw), BinaryRepeatParams, jumar_ac_map, JUMAR_AC_##function)
#define JUMAR_WITH_SCALAR(Name, function)                                                                  \
    JUMAR_FORMS(                                                                                           \
        Name, (class T), (const LocalTensor<T> &dst, const LocalTensor<T> &src, jumar::ac::Same<T> value), \
        (dst.raw, src.raw, jumar::ac::scalar(value)), UnaryRepeatParams, jumar_ac_map, JUMAR_AC_##function)

// clang-format off
JUMAR_UNARY(Abs, ABS)
JUMAR_UNARY(Exp, EXP)
JUMAR_UNARY(Ln, LN)
JUMAR_UNARY(Not, NOT)
JUMAR_UNARY(Reciprocal, RECIPROCAL)
JUMAR_UNARY(Relu, RELU)
JUMAR_UNARY(Rsqrt, RSQRT)
JUMAR_UNARY(Sqrt, SQRT)

JUMAR_BINARY(Add, ADD)
JUMAR_BINARY(Sub, SUB)
JUMAR_BINARY(Mul, MUL)
JUMAR_BINARY(Div, DIV)
JUMAR_BINARY(Max, MAX)
JUMAR_BINARY(Min, MIN)
JUMAR_BINARY(And, AND)
JUMAR_BINARY(Or, OR)
JUMAR_BINARY(AddRelu, ADD_RELU)
JUMAR_BINARY(SubRelu, SUB_RELU)
JUMAR_BINARY(FusedMulAdd, FUSED_MUL_ADD)
JUMAR_BINARY(FusedMulAddRelu, FUSED_MUL_ADD_RELU)

JUMAR_WITH_SCALAR(Adds, ADD)
JUMAR_WITH_SCALAR(Muls, MUL)
JUMAR_WITH_SCALAR(Maxs, MAX)
JUMAR_WITH_SCALAR(Mins, MIN)
JUMAR_WITH_SCALAR(LeakyRelu, LEAKY_RELU)
JUMAR_WITH_SCALAR(ShiftLeft, SHIFT_LEFT)
JUMAR_WITH_SCALAR(ShiftRight, SHIFT_RIGHT)

JUMAR_FORMS(MulAddDst, (class T, class U), (const LocalTensor<T> &dst, const LocalTensor<U> &a, const LocalTensor<U> &b),
            (dst.raw, a.raw, b.raw), BinaryRepeatParams, jumar_ac_map, JUMAR_AC_MUL_ADD_DST)
JUMAR_FORMS(Axpy, (class T, class U), (const LocalTensor<T> &dst, const LocalTensor<U> &src, jumar::ac::Same<U> value),
            (dst.raw, src.raw, jumar::ac::scalar(value)), UnaryRepeatParams, jumar_ac_map, JUMAR_AC_MUL_ADD_DST)
// clang-format on

// ---- Filling and copying ----

template <class T, bool isSetMask = true>
void Duplicate(const LocalTensor<T> &dst, jumar::ac::Same<T> value, int64_t count, JUMAR_AT)
{
    jumar::ac::Vector(dst.raw, jumar::ac::scalar(value), {}, count).run(at, jumar_ac_map, JUMAR_AC_DUPLICATE);
}

template <class T, bool isSetMask = true>
void Duplicate(const LocalTensor<T> &dst, jumar::ac::Same<T> value, jumar::ac::Mask mask, int64_t repeats,
               int64_t block_stride, int64_t repeat_stride, JUMAR_AT)
{
    UnaryRepeatParams params(block_stride, 1, repeat_stride, 0);
    jumar::ac::Vector(dst.raw, jumar::ac::scalar(value), {}, JUMAR_REPEATED)
        .run(at, jumar_ac_map, JUMAR_AC_DUPLICATE);
}

template <class T>
void ArithProgression(const LocalTensor<T> &dst, jumar::ac::Same<T> first, jumar::ac::Same<T> step,
                      int64_t count, JUMAR_AT)
{
    jumar::ac::Vector(dst.raw, jumar::ac::scalar(first), jumar::ac::scalar(step), count)
        .run(at, jumar_ac_count_up);
}

template <class T>
void CreateVecIndex(const LocalTensor<T> &dst, jumar::ac::Same<T> first, int64_t count, JUMAR_AT)
{
    ArithProgression(dst, first, 1, count, at);
}

template <class T, bool isSetMask = true>
void CreateVecIndex(const LocalTensor<T> &dst, jumar::ac::Same<T> first, jumar::ac::Mask mask,
                    int64_t repeats, int64_t block_stride, int64_t repeat_stride, JUMAR_AT)
{
    UnaryRepeatParams params(block_stride, 1, repeat_stride, 0);
    jumar::ac::Vector(dst.raw, jumar::ac::scalar(first), jumar::ac::scalar(T(1)), JUMAR_REPEATED)
        .run(at, jumar_ac_count_up);
}

struct CopyRepeatParams {
    using Int = jumar::ac::Int;
    constexpr CopyRepeatParams() = default;
    constexpr CopyRepeatParams(Int dst_block, Int src_block, Int dst_repeat, Int src_repeat)
        : dstStride(dst_block), srcStride(src_block), dstRepeatSize(dst_repeat), srcRepeatSize(src_repeat)
    {
    }

    operator UnaryRepeatParams() const
    {
        return {dstStride, srcStride, dstRepeatSize, srcRepeatSize};
    }

    int64_t dstStride = 1, srcStride = 1, dstRepeatSize = 8, srcRepeatSize = 8;
};

// clang-format off
JUMAR_FORMS(Copy, (class T), (const LocalTensor<T> &dst, const LocalTensor<T> &src), (dst.raw, src.raw, {}),
            CopyRepeatParams, jumar_ac_map, JUMAR_AC_COPY)

// ---- Cast, Compare and Select ----

enum class RoundMode { CAST_NONE, CAST_RINT, CAST_FLOOR, CAST_CEIL, CAST_ROUND, CAST_TRUNC, CAST_ODD };
enum class CMPMODE { LT, GT, EQ, LE, GE, NE };
enum class SELMODE { VSEL_CMPMASK_SPR, VSEL_TENSOR_SCALAR_MODE, VSEL_TENSOR_TENSOR_MODE };

JUMAR_FORMS(Cast, (class T, class U), (const LocalTensor<T> &dst, const LocalTensor<U> &src, RoundMode mode),
            (dst.raw, src.raw, {}), UnaryRepeatParams, jumar_ac_cast, static_cast<jumar_ac_rounding>(mode))

JUMAR_FORMS(Compare, (class T, class U),
            (const LocalTensor<U> &bits, const LocalTensor<T> &a, const LocalTensor<T> &b, CMPMODE mode),
            (bits.raw, a.raw, b.raw), BinaryRepeatParams, jumar_ac_compare, static_cast<jumar_ac_test>(mode))

#define JUMAR_COMPARE_WITH_SCALAR(Name)                                                                    \
    JUMAR_FORMS(Name, (class T, class U),                                                                  \
                (const LocalTensor<U> &bits, const LocalTensor<T> &a, jumar::ac::Same<T> b, CMPMODE mode), \
                (bits.raw, a.raw, jumar::ac::scalar(b)), UnaryRepeatParams, jumar_ac_compare,              \
                static_cast<jumar_ac_test>(mode))
JUMAR_COMPARE_WITH_SCALAR(CompareScalar)
JUMAR_COMPARE_WITH_SCALAR(Compares)

#define JUMAR_SELECT(Otherwise, otherwise)                                                                    \
    JUMAR_FORMS(Select, (class T, class U),                                                                   \
                (const LocalTensor<T> &dst, const LocalTensor<U> &bits, const LocalTensor<T> &a, Otherwise b, \
                 SELMODE mode),                                                                               \
                (dst.raw, a.raw, otherwise), BinaryRepeatParams, jumar_ac_select, &bits.raw,                  \
                mode == SELMODE::VSEL_CMPMASK_SPR)
JUMAR_SELECT(const LocalTensor<T> &, b.raw)
JUMAR_SELECT(jumar::ac::Same<T>, jumar::ac::scalar(b))
// clang-format on

inline void SetDeqScale(half scale)
{
    jumar_ac_set(JUMAR_AC_DEQ_SCALE, uint64_t{1} << 32 | jumar::ac::bits_of<float>(scale));
}

#undef JUMAR_SELECT
#undef JUMAR_COMPARE_WITH_SCALAR
#undef JUMAR_WITH_SCALAR
#undef JUMAR_BINARY
#undef JUMAR_UNARY
#undef JUMAR_FORMS
#undef JUMAR_LIST

} // namespace AscendC

#endif
