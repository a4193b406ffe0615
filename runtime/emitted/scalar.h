/* Helpers on scalars, which the Ascend C emitter copies into the kernels that call them. Like those in the
 * files beside this one, they use only the vendor's public API, and each is one paragraph. */

// Bitcast: the same bits in another type.
template <typename To, typename From> __aicore__ inline To Bitcast(From value)
{
    return *reinterpret_cast<To *>(&value);
}

// Least: the smaller, or NaN if either is.
template <typename T> __aicore__ inline T Least(T a, T b)
{
    return a < b || a != a ? a : b;
}

// Most: the larger, or NaN if either is.
template <typename T> __aicore__ inline T Most(T a, T b)
{
    return a > b || a != a ? a : b;
}

// Magnitude: the absolute value.
template <typename T> __aicore__ inline T Magnitude(T a)
{
    return a > 0 ? a : T(0 - a);
}

// Leak: a leaky ReLU.
template <typename T> __aicore__ inline T Leak(T a, T slope)
{
    return a >= 0 ? a : a * slope;
}

// Groups: how many groups of `size` hold `count`.
__aicore__ inline int32_t Groups(int32_t count, int32_t size)
{
    return (count + size - 1) / size;
}

// Quotient: rounds towards zero, and gives 0 for a division by 0.
template <typename T> __aicore__ inline T Quotient(T a, T b)
{
    return b == 0 ? T(0) : b < 0 && b == T(-1) ? T(0 - a) : T(a / b);
}

// Rem: what a quotient leaves, with the sign of a.
template <typename T> __aicore__ inline T Rem(T a, T b)
{
    return b == 0 ? T(0) : T(a - tl::Quotient(a, b) * b);
}

// FloorDiv: Python's //.
template <typename T> __aicore__ inline T FloorDiv(T a, T b)
{
    const T rest = tl::Rem(a, b);
    return tl::Quotient(a, b) - (rest != 0 && (rest < 0) != (b < 0));
}

// FloorMod: Python's %.
template <typename T> __aicore__ inline T FloorMod(T a, T b)
{
    const T rest = tl::Rem(a, b);
    return rest != 0 && (rest < 0) != (b < 0) ? T(rest + b) : rest;
}

// Shl: a count outside the width shifts everything out.
template <typename T> __aicore__ inline T Shl(T a, T count)
{
    return uint64_t(count) < 8 * sizeof(T) ? T(uint64_t(a) << count) : T(0);
}

// Shr: a count outside the width leaves only the sign.
template <typename T> __aicore__ inline T Shr(T a, T count)
{
    return uint64_t(count) < 8 * sizeof(T) ? T(a >> count) : T(a < 0 ? -1 : 0);
}

// IntegerPower: by squaring. A negative exponent gives the whole part.
template <typename T> __aicore__ inline T IntegerPower(T base, T exponent)
{
    if (exponent < 0)
        return base == T(-1) ? T(exponent & 1 ? -1 : 1) : T(base == 1);
    uint64_t result = 1;
    for (uint64_t square = base; exponent; exponent >>= 1, square *= square)
        result *= exponent & 1 ? square : 1;
    return T(result);
}

// Truncate: to an integer, towards zero. It saturates, and NaN gives 0.
template <typename T> __aicore__ inline T Truncate(float value)
{
    constexpr bool isSigned = T(-1) < 0;
    constexpr T most = T(~0ull >> (64 - 8 * sizeof(T) + isSigned));
    constexpr float beyond = 2.0f * (most / 2 + 1);
    if (value >= beyond)
        return most;
    if (value <= (isSigned ? -beyond : 0.0f))
        return T(~most);
    if (value >= 0x1p63f)
        return T(uint64_t(int64_t(value / 2)) * 2);
    return value == value ? T(int64_t(value)) : T(0);
}

// FromUnsigned: the nearest float, by way of a signed integer. The bit that halving drops still breaks a tie.
__aicore__ inline float FromUnsigned(uint64_t value)
{
    return value >> 63 ? 2 * float(int64_t(value >> 1 | (value & 1))) : float(int64_t(value));
}

// RoundIn: to a whole number, towards zero.
template <typename T> __aicore__ inline T RoundIn(T a)
{
    const T size = tl::Magnitude(a);
    return size < 1 ? a * 0 : size < 0x1p23f ? T(int32_t(a)) : a;
}

// RoundDown: the floor.
template <typename T> __aicore__ inline T RoundDown(T a)
{
    const T whole = tl::RoundIn(a);
    return whole > a ? whole - 1 : whole;
}

// RoundUp: the ceiling.
template <typename T> __aicore__ inline T RoundUp(T a)
{
    return -tl::RoundDown(-a);
}

// RoundAway: to the nearest whole number, and ties away from zero.
template <typename T> __aicore__ inline T RoundAway(T a)
{
    const T whole = tl::RoundIn(a);
    return tl::Magnitude(a - whole) >= 0.5f ? whole + (a < 0 ? -1 : 1) : whole;
}

// RoundEven: to the nearest whole number, and ties to an even one.
template <typename T> __aicore__ inline T RoundEven(T a)
{
    const T whole = tl::RoundIn(a);
    return tl::Magnitude(a - whole) == 0.5f && int32_t(whole) % 2 == 0 ? whole : tl::RoundAway(a);
}

// RealRem: C's fmod, by subtractions that are exact.
template <typename T> __aicore__ inline T RealRem(T a, T b)
{
    T rest = tl::Magnitude(a), part = tl::Magnitude(b);
    if (!(part > 0) || rest - rest != 0)
        return a * b / (a * b);
    while (part <= rest / 2)
        part *= 2;
    for (; rest >= tl::Magnitude(b); part /= 2)
        rest -= rest >= part ? part : 0;
    return a == 0 ? a : a < 0 ? -rest : rest;
}

// RealFloorMod: Python's % on floats.
template <typename T> __aicore__ inline T RealFloorMod(T a, T b)
{
    const T rest = tl::RealRem(a, b);
    if (rest == 0)
        return b < 0 ? -T(0) : T(0);
    return (rest < 0) != (b < 0) ? rest + b : rest;
}

// RealFloorDiv: Python's // on floats. A large remainder shows that the quotient was rounded up.
template <typename T> __aicore__ inline T RealFloorDiv(T a, T b)
{
    const T quotient = a / b, whole = tl::RoundDown(quotient), rest = tl::RealFloorMod(a, b);
    if (b != 0 && rest != rest)
        return rest;
    const bool roundedUp = whole == quotient && 2 * tl::Magnitude(rest) >= tl::Magnitude(b);
    return roundedUp && tl::Magnitude(whole) <= 0x1p24f ? whole - 1 : whole;
}
