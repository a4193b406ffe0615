// A narrow floating-point number. Arithmetic is done in float and rounded once, as on the VM.
#ifndef JUMAR_AC_NARROW_H
#define JUMAR_AC_NARROW_H

#include <cstdint>
#include <type_traits>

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

#endif
