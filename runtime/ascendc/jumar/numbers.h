// The narrow floating-point types. Arithmetic is done in float and rounded once, as on the VM.
#ifndef JUMAR_AC_NUMBERS_H
#define JUMAR_AC_NUMBERS_H

#include "base.h"

namespace jumar::ac
{

template <class Bits, int exponent_bits, bool has_infinity = true> struct Narrow {
    Narrow() = default;

    template <class N, class = std::enable_if_t<std::is_convertible_v<N, double>>>
    constexpr Narrow(N value) : bits(encode(static_cast<double>(value)))
    {
    }

    constexpr operator float() const
    {
        uint32_t size = bits & ~sign, exponent = size >> mantissa_bits, fraction = size & (unit - 1);
        float value = 0;
        if (has_infinity ? size > infinity : size == sign - 1)
            value = __builtin_nanf("");
        else if (has_infinity && size == infinity)
            value = __builtin_inff();
        else
            value = static_cast<float>((exponent ? unit + fraction : 2 * fraction) *
                                       power_of_two(static_cast<int>(exponent) - bias - mantissa_bits));
        return bits & sign ? -value : value;
    }

    constexpr Narrow operator-() const
    {
        Narrow negated = *this;
        negated.bits = static_cast<Bits>(bits ^ sign);
        return negated;
    }

// These are templates so that no other type converts to fit them: mixed arithmetic is done in float.
#define JUMAR_ARITHMETIC(op)                                                \
    template <class N, class = std::enable_if_t<std::is_same_v<N, Narrow>>> \
    constexpr Narrow operator op(N other) const                             \
    {                                                                       \
        return static_cast<float>(*this) op static_cast<float>(other);      \
    }                                                                       \
    template <class N> constexpr Narrow &operator op## = (N other)          \
    {                                                                       \
        return *this = Narrow(*this op other);                              \
    }
    JUMAR_ARITHMETIC(+)
    JUMAR_ARITHMETIC(-)
    JUMAR_ARITHMETIC(*)
    JUMAR_ARITHMETIC(/)
#undef JUMAR_ARITHMETIC

    Bits bits;

  private:
    static constexpr int mantissa_bits = 8 * sizeof(Bits) - 1 - exponent_bits,
                         bias = (1 << (exponent_bits - 1)) - 1;
    static constexpr uint32_t unit = 1u << mantissa_bits, sign = unit << exponent_bits,
                              infinity = sign - unit;

    static constexpr double power_of_two(int exponent)
    {
        return __builtin_bit_cast(double, static_cast<uint64_t>(exponent + 1023) << 52);
    }

    // To nearest, ties to even. With no infinity, overflow gives NaN.
    static constexpr Bits encode(double value)
    {
        uint64_t wide = __builtin_bit_cast(uint64_t, value), one = uint64_t{1} << 52;
        uint64_t significand = (wide & (one - 1)) | one, largest = has_infinity ? infinity : sign - 1;
        int exponent = static_cast<int>(wide >> 52 & 0x7ff) - 1023 + bias;
        int shift = 52 - mantissa_bits + (exponent < 1 ? 1 - exponent : 0);
        uint64_t size = 0;
        if (shift < 55) {
            size = (significand + (uint64_t{1} << (shift - 1)) - 1 + (significand >> shift & 1)) >> shift;
            size += static_cast<uint64_t>(exponent < 1 ? 0 : exponent - 1) << mantissa_bits;
        }
        size = value != value ? largest | unit >> 1 : size < largest ? size : largest;
        return static_cast<Bits>(wide >> 63 ? size | sign : size);
    }
};

} // namespace jumar::ac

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
