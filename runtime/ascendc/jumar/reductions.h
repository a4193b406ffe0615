// Reductions of pairs, blocks, repeats and whole tensors. None of them touches its work tensor.
#ifndef JUMAR_AC_REDUCTIONS_H
#define JUMAR_AC_REDUCTIONS_H

#include "lanes.h"

namespace AscendC
{

enum class ReduceOrder { ORDER_VALUE_INDEX, ORDER_INDEX_VALUE, ORDER_ONLY_VALUE, ORDER_ONLY_INDEX };
enum class ReduceType { SUM = JUMAR_AC_ADD, MAX = JUMAR_AC_MAX, MIN = JUMAR_AC_MIN };

#define JUMAR_TENSORS const LocalTensor<T> &dst, const LocalTensor<T> &src
#define JUMAR_STRIDES int64_t dst_stride, int64_t block_stride, int64_t repeat_stride

#define JUMAR_REDUCE(Name, scope)                                                  \
    template <ReduceType type, class T, bool isSetMask = true>                     \
    void Name(JUMAR_TENSORS, jumar::ac::Mask mask, int64_t repeats, JUMAR_STRIDES, \
              ReduceOrder order = ReduceOrder::ORDER_VALUE_INDEX, JUMAR_AT)        \
    {                                                                              \
        UnaryRepeatParams params(1, block_stride, dst_stride, repeat_stride);      \
        jumar::ac::Vector(dst.raw, src.raw, {}, JUMAR_REPEATED)                    \
            .run(at, jumar_ac_reduce, static_cast<jumar_ac_function>(type), scope, \
                 static_cast<jumar_ac_order>(order));                              \
    }

// The older names. In all but the first, the repeats come before the mask.
#define JUMAR_WHOLE(Name, type)                                                                         \
    template <class T, bool isSetMask = true>                                                           \
    void Name(JUMAR_TENSORS, jumar::ac::Mask mask, int64_t repeats, JUMAR_STRIDES,                      \
              ReduceOrder order = ReduceOrder::ORDER_VALUE_INDEX, JUMAR_AT)                             \
    {                                                                                                   \
        ReduceRepeat<ReduceType::type, T, isSetMask>(dst, src, mask, repeats, dst_stride, block_stride, \
                                                     repeat_stride, order, at);                         \
    }
#define JUMAR_PARTS(Name, Newer, type)                                                           \
    template <class T, bool isSetMask = true>                                                    \
    void Name(JUMAR_TENSORS, int64_t repeats, jumar::ac::Mask mask, JUMAR_STRIDES, JUMAR_AT)     \
    {                                                                                            \
        Newer<ReduceType::type, T, isSetMask>(dst, src, mask, repeats, dst_stride, block_stride, \
                                              repeat_stride, {}, at);                            \
    }

#define JUMAR_TOTAL(Name, function)                                                                  \
    template <class T, bool isSetMask = true>                                                        \
    void Name(JUMAR_TENSORS, const LocalTensor<T> &, int64_t count, bool calIndex = false, JUMAR_AT) \
    {                                                                                                \
        jumar::ac::Vector(dst.raw, src.raw, {}, count)                                               \
            .run(at, jumar_ac_reduce, function, JUMAR_AC_ALL_REPEATS,                                \
                 calIndex ? JUMAR_AC_VALUE_INDEX : JUMAR_AC_ONLY_VALUE);                             \
    }                                                                                                \
    template <class T, bool isSetMask = true>                                                        \
    void Name(JUMAR_TENSORS, const LocalTensor<T> &, jumar::ac::Mask mask, int64_t repeats,          \
              int64_t repeat_stride, bool calIndex = false, JUMAR_AT)                                \
    {                                                                                                \
        UnaryRepeatParams params(1, 1, 1, repeat_stride);                                            \
        jumar::ac::Vector(dst.raw, src.raw, {}, JUMAR_REPEATED)                                      \
            .run(at, jumar_ac_reduce, function, JUMAR_AC_ALL_REPEATS,                                \
                 calIndex ? JUMAR_AC_VALUE_INDEX : JUMAR_AC_ONLY_VALUE);                             \
    }

// clang-format off
JUMAR_REDUCE(ReduceRepeat, JUMAR_AC_EACH_REPEAT)
JUMAR_REDUCE(ReduceDataBlock, JUMAR_AC_EACH_BLOCK)
JUMAR_REDUCE(ReducePairElem, JUMAR_AC_EACH_PAIR)
JUMAR_WHOLE(WholeReduceSum, SUM)
JUMAR_WHOLE(WholeReduceMax, MAX)
JUMAR_WHOLE(WholeReduceMin, MIN)
JUMAR_PARTS(BlockReduceSum, ReduceDataBlock, SUM)
JUMAR_PARTS(BlockReduceMax, ReduceDataBlock, MAX)
JUMAR_PARTS(BlockReduceMin, ReduceDataBlock, MIN)
JUMAR_PARTS(PairReduceSum, ReducePairElem, SUM)
JUMAR_TOTAL(ReduceSum, JUMAR_AC_ADD)
JUMAR_TOTAL(ReduceMax, JUMAR_AC_MAX)
JUMAR_TOTAL(ReduceMin, JUMAR_AC_MIN)
// clang-format on

template <class T, bool isSetMask = true>
void RepeatReduceSum(JUMAR_TENSORS, int64_t repeats, jumar::ac::Mask mask, int64_t, int64_t block_stride,
                     int64_t dst_stride, int64_t repeat_stride, JUMAR_AT)
{
    WholeReduceSum<T, isSetMask>(dst, src, mask, repeats, dst_stride, block_stride, repeat_stride, {}, at);
}

template <class T> T GetReduceRepeatSumSpr(JUMAR_AT)
{
    return jumar::ac::from_bits<T>(jumar_ac_latest_sum(at));
}
template <class T> T GetAccVal(JUMAR_AT)
{
    return GetReduceRepeatSumSpr<T>(at);
}

// ---- Along one axis of a matrix: AR reduces each row, and RA each column ----

namespace Pattern::Reduce
{
struct AR : std::integral_constant<int, 1> {};
struct RA : std::integral_constant<int, 0> {};
} // namespace Pattern::Reduce

#define JUMAR_ALONG_AXIS(Name, function)                                                             \
    template <class T, class Axis, bool isReuseSource = false>                                       \
    void Name(JUMAR_TENSORS, const uint32_t shape[], bool srcInnerPad, JUMAR_AT)                     \
    {                                                                                                \
        jumar_ac_reduce_axis(at, &dst.raw, &src.raw, function, Axis::value, shape, srcInnerPad);     \
    }                                                                                                \
    template <class T, class Axis, bool isReuseSource = false>                                       \
    void Name(JUMAR_TENSORS, const LocalTensor<uint8_t> &, const uint32_t shape[], bool srcInnerPad, \
              JUMAR_AT)                                                                              \
    {                                                                                                \
        Name<T, Axis>(dst, src, shape, srcInnerPad, at);                                             \
    }

// clang-format off
JUMAR_ALONG_AXIS(ReduceSum, JUMAR_AC_ADD)
JUMAR_ALONG_AXIS(ReduceMax, JUMAR_AC_MAX)
JUMAR_ALONG_AXIS(ReduceMin, JUMAR_AC_MIN)
// clang-format on

#undef JUMAR_ALONG_AXIS
#undef JUMAR_TOTAL
#undef JUMAR_PARTS
#undef JUMAR_WHOLE
#undef JUMAR_REDUCE
#undef JUMAR_STRIDES
#undef JUMAR_TENSORS

} // namespace AscendC

#endif
