// The library-level calls. On the chip each is a sequence of instructions that needs scratch; here each is
// one, and leaves its scratch alone.
#ifndef JUMAR_AC_LIBRARY_H
#define JUMAR_AC_LIBRARY_H

#include "lanes.h"

namespace AscendC
{

#define JUMAR_LIST(...) __VA_ARGS__
#define JUMAR_FORM(Name, function, second, count, ...)                                                 \
    template <class T, bool isReuseSource = false>                                                     \
    void Name(const LocalTensor<T> &dst, const LocalTensor<T> &src __VA_ARGS__, JUMAR_AT)              \
    {                                                                                                  \
        jumar::ac::Vector(dst.raw, src.raw, second, count).run(at, jumar_ac_map, JUMAR_AC_##function); \
    }

// With and without scratch, and with and without a count. `parameter` is that of a second source, if any.
#define JUMAR_MATHS(Name, function, second, parameter)                                                    \
    JUMAR_FORM(Name, function, second, count, JUMAR_LIST parameter, const LocalTensor<uint8_t> &,         \
               int64_t count)                                                                             \
    JUMAR_FORM(Name, function, second, count, JUMAR_LIST parameter, int64_t count)                        \
    JUMAR_FORM(Name, function, second, src.GetSize(), JUMAR_LIST parameter, const LocalTensor<uint8_t> &) \
    JUMAR_FORM(Name, function, second, src.GetSize(), JUMAR_LIST parameter)

#define JUMAR_CLAMP(Name, function)                                                             \
    JUMAR_FORM(Name, function, jumar::ac::scalar(limit), count, , const LocalTensor<uint8_t> &, \
               jumar::ac::Same<T> limit, int64_t count)                                         \
    JUMAR_FORM(Name, function, jumar::ac::scalar(limit), count, , jumar::ac::Same<T> limit, int64_t count)

// clang-format off
JUMAR_MATHS(Sigmoid, SIGMOID, {}, ())
JUMAR_MATHS(Silu, SILU, {}, ())
JUMAR_MATHS(Tanh, TANH, {}, ())
JUMAR_MATHS(Gelu, GELU, {}, ())
JUMAR_MATHS(Erf, ERF, {}, ())
JUMAR_MATHS(Sin, SIN, {}, ())
JUMAR_MATHS(Cos, COS, {}, ())
JUMAR_MATHS(Log, LN, {}, ())
JUMAR_MATHS(Log2, LOG2, {}, ())
JUMAR_MATHS(Floor, FLOOR, {}, ())
JUMAR_MATHS(Ceil, CEIL, {}, ())
JUMAR_MATHS(Round, ROUND, {}, ())
JUMAR_MATHS(Trunc, TRUNC, {}, ())
JUMAR_MATHS(Xor, XOR, other.raw, (, const LocalTensor<T> &other))
JUMAR_MATHS(Power, POWER, exponent.raw, (, const LocalTensor<T> &exponent))
JUMAR_MATHS(Power, POWER, jumar::ac::scalar(exponent), (, jumar::ac::Same<T> exponent))
JUMAR_CLAMP(ClampMin, MAX)
JUMAR_CLAMP(ClampMax, MIN)
// clang-format on

#define JUMAR_BROADCAST(Name)                                                                  \
    template <class T, int32_t rank, int32_t axis, bool isReuseSource = false>                 \
    void Name(const LocalTensor<T> &dst, const LocalTensor<T> &src, const uint32_t dstShape[], \
              const uint32_t srcShape[], const LocalTensor<uint8_t> & = {}, JUMAR_AT)          \
    {                                                                                          \
        static_assert(rank == 1 || rank == 2, "Broadcast takes one or two dimensions");        \
        jumar_ac_broadcast(at, &dst.raw, &src.raw, rank, axis, dstShape, srcShape);            \
    }

// clang-format off
JUMAR_BROADCAST(Broadcast)
JUMAR_BROADCAST(BroadCast)
// clang-format on

#undef JUMAR_BROADCAST
#undef JUMAR_CLAMP
#undef JUMAR_MATHS
#undef JUMAR_FORM
#undef JUMAR_LIST

} // namespace AscendC

#endif
