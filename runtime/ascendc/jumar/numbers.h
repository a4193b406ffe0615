// Element types, how their values cross the bridge, and functions of scalars.
#ifndef JUMAR_AC_NUMBERS_H
#define JUMAR_AC_NUMBERS_H

#include "base.h"
#include "narrow.h"

using half = jumar::ac::Narrow<uint16_t, 5>;
using bfloat16_t = jumar::ac::Narrow<uint16_t, 8>;
using fp8_e4m3fn_t = jumar::ac::Narrow<uint8_t, 4, false>;
using fp8_e5m2_t = jumar::ac::Narrow<uint8_t, 5>;

namespace jumar::ac
{

template <class Qualified> constexpr jumar_ac_dtype find_dtype()
{
    using T = std::remove_cv_t<Qualified>;
    if constexpr (std::is_same_v<T, bool>)
        return JUMAR_AC_BOOL;
    else if constexpr (std::is_enum_v<T>)
        return find_dtype<std::underlying_type_t<T>>();
    else if constexpr (std::is_integral_v<T>)
        return static_cast<jumar_ac_dtype>(JUMAR_AC_I8 + 2 * __builtin_ctz(sizeof(T)) +
                                           std::is_unsigned_v<T>);
    else
        return std::is_same_v<T, half>           ? JUMAR_AC_F16
               : std::is_same_v<T, bfloat16_t>   ? JUMAR_AC_BF16
               : std::is_same_v<T, float>        ? JUMAR_AC_F32
               : std::is_same_v<T, double>       ? JUMAR_AC_F64
               : std::is_same_v<T, fp8_e4m3fn_t> ? JUMAR_AC_F8E4M3
               : std::is_same_v<T, fp8_e5m2_t>   ? JUMAR_AC_F8E5M2
                                                 : JUMAR_AC_OTHER;
}

template <class T> constexpr int16_t dtype_of()
{
    static_assert(find_dtype<T>() != JUMAR_AC_OTHER, "Jumar has no tensors or operands of this type");
    return find_dtype<T>();
}

template <class T> uint64_t bits_of(T value)
{
    uint64_t bits = 0;
    __builtin_memcpy(&bits, &value, sizeof value);
    return bits;
}

template <class T> T from_bits(uint64_t bits)
{
    std::remove_cv_t<T> value;
    __builtin_memcpy(static_cast<void *>(&value), &bits, sizeof value);
    return value;
}

template <class T> jumar_ac_tensor scalar(T value)
{
    return {nullptr, static_cast<int64_t>(bits_of(value)), 0, dtype_of<T>(), JUMAR_AC_SCALAR, 0, 0};
}

} // namespace jumar::ac

// Built into the vendor's compiler. A kernel's own, or the standard library's, is more specialised and wins.
template <class A, class B, class T = std::common_type_t<A, B>> constexpr T min(A a, B b)
{
    return static_cast<T>(b) < static_cast<T>(a) ? b : a;
}

template <class A, class B, class T = std::common_type_t<A, B>> constexpr T max(A a, B b)
{
    return static_cast<T>(a) < static_cast<T>(b) ? b : a;
}

namespace AscendC
{

template <class T> constexpr float ToFloat(T value)
{
    return static_cast<float>(value);
}

constexpr bfloat16_t ToBfloat16(float value)
{
    return value;
}

inline int64_t ScalarCountLeadingZero(uint64_t bits)
{
    return bits ? __builtin_clzll(bits) : 64;
}

template <int digit> int64_t ScalarGetCountOfValue(uint64_t bits)
{
    return __builtin_popcountll(digit ? bits : ~bits);
}

template <int digit> int64_t GetSFFValue(uint64_t bits)
{
    return __builtin_ffsll(static_cast<long long>(digit ? bits : ~bits)) - 1;
}

template <int digit> int64_t ScalarGetSFFValue(uint64_t bits)
{
    return GetSFFValue<digit>(bits);
}

} // namespace AscendC

#endif
