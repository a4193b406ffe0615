// Element types, conversions between them, and the functions of src/base/fn.def.
#define JM_INLINE __device__ __forceinline__

namespace jm
{

using i8 = signed char;
using u8 = unsigned char;
using i16 = short;
using u16 = unsigned short;
using i32 = int;
using u32 = unsigned;
using i64 = long long;
using u64 = unsigned long long;
using f32 = float;
using f64 = double;

template <class Bits, int EXPONENT, int MANTISSA, bool HAS_INFINITY> struct Narrow {
    static constexpr int mantissa = MANTISSA, bias = (1 << (EXPONENT - 1)) - 1;
    static constexpr u32 sign = 1u << (EXPONENT + MANTISSA);
    static constexpr u32 overflow = HAS_INFINITY ? (sign - 1) >> MANTISSA << MANTISSA : sign - 1;
    Bits bits;
};

using f16 = Narrow<u16, 5, 10, true>;
using bf16 = Narrow<u16, 8, 7, true>;
using f8e4m3 = Narrow<u8, 4, 3, false>;
using f8e5m2 = Narrow<u8, 5, 2, true>;

enum Rounding { even, away, down, up, inward, odd };

template <class A, class B> constexpr bool same = false;
template <class A> constexpr bool same<A, A> = true;
template <class T> constexpr bool is_narrow = false;
template <class B, int E, int M, bool I> constexpr bool is_narrow<Narrow<B, E, M, I>> = true;
template <class T> constexpr bool is_float = is_narrow<T> || same<T, f32> || same<T, f64>;
template <class T> constexpr bool is_signed = same<T, i8> || same<T, i16> || same<T, i32> || same<T, i64>;
template <class T> constexpr u64 largest = ~0ull >> (64 - 8 * sizeof(T) + is_signed<T>);

template <class To, class From> JM_INLINE To bitcast(From value)
{
    To result;
    memcpy(&result, &value, sizeof result);
    return result;
}

JM_INLINE f32 from_half(u16 bits)
{
    f32 wide;
    asm("cvt.f32.f16 %0, %1;" : "=f"(wide) : "h"(bits));
    return wide;
}

// float4_e2m1, in the low bits: a sign, and one of 0, 0.5, 1, 1.5, 2, 3, 4 and 6.
JM_INLINE f32 from_float4(u32 code)
{
    return from_half((code & 8) << 12 | (code & 7) << 9) * 0x1p14f;
}

// The value in a type that the hardware computes in.
template <class T> JM_INLINE auto widen(T value)
{
    if constexpr (same<T, f16>) {
        return from_half(value.bits);
    } else if constexpr (same<T, bf16>) {
        return bitcast<f32>((u32)value.bits << 16);
    } else if constexpr (same<T, f8e5m2>) {
        return from_half(value.bits << 8);
    } else if constexpr (same<T, f8e4m3>) {
        u32 code = value.bits & 0x7f, half = code == 0x7f ? 0x7e00 : code << 7;
        return from_half((value.bits & 0x80) << 8 | half) * 256;
    } else {
        return value;
    }
}

template <Rounding R, class F> JM_INLINE F to_whole(F value)
{
    if constexpr (R == odd) {
        F whole = trunc(value);
        return whole == value || fmod(whole, (F)2) != 0 ? whole : whole + copysign((F)1, value);
    }
    return R == away     ? round(value)
           : R == down   ? floor(value)
           : R == up     ? ceil(value)
           : R == inward ? trunc(value)
                         : rint(value);
}

template <class T, Rounding R> __device__ T encode(f64 value)
{
    u32 sign = signbit(value) ? T::sign : 0, code = T::overflow;
    if (isnan(value)) {
        code |= 1 << (T::mantissa - 1);
    } else if (!isinf(value)) {
        int lowest = 1 - T::bias, exponent = max(ilogb(value), lowest);
        u32 units = fabs(to_whole<R>(ldexp(value, T::mantissa - exponent)));
        code = ((exponent - lowest) << T::mantissa) + units;
        if (code >= T::overflow)
            code = T::overflow - (R == inward || R == odd || R == (sign ? up : down));
    }
    return {(decltype(T::bits))(sign | code)};
}

template <Rounding R> JM_INLINE f32 to_single(f64 value)
{
    if constexpr (R == away || R == odd) {
        f32 inner = __double2float_rz(value), outer = bitcast<f32>(bitcast<u32>(inner) + 1);
        if (inner == value || isnan(value))
            return inner;
        if (R == odd)
            return bitcast<f32>(bitcast<u32>(inner) | 1);
        return value - inner == outer - value ? outer : (f32)value;
    }
    return R == down     ? __double2float_rd(value)
           : R == up     ? __double2float_ru(value)
           : R == inward ? __double2float_rz(value)
                         : (f32)value;
}

// A double that rounds to any narrower float as the value does: dropped bits stick to the last kept one.
template <class T> JM_INLINE f64 sticky(T value)
{
    if constexpr (is_float<T> || sizeof(T) < 8) {
        return widen(value);
    } else {
        bool negative = is_signed<T> && (i64)value < 0;
        u64 magnitude = negative ? 0 - (u64)value : (u64)value;
        if (magnitude >> 53 && magnitude & 0x7ff)
            magnitude = (magnitude & ~0x7ffull) | 0x800;
        return negative ? -(f64)magnitude : (f64)magnitude;
    }
}

template <class To, Rounding R, class From> JM_INLINE To to_float(From value)
{
    constexpr bool fits_single = sizeof(From) < 4 || same<From, f32>;
    if constexpr (same<To, f64> || (same<To, f32> && (R == even || fits_single))) {
        return (To)widen(value);
    } else if constexpr (same<To, f32>) {
        return to_single<R>(sticky(value));
    } else if constexpr (sizeof(To) == 2 && R == even && fits_single) {
        To result;
        if constexpr (same<To, f16>)
            asm("cvt.rn.f16.f32 %0, %1;" : "=h"(result.bits) : "f"((f32)widen(value)));
        else
            asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(result.bits) : "f"((f32)widen(value)));
        return result;
    } else {
        return encode<To, R>(sticky(value));
    }
}

// From a whole number of any type. NaN gives 0.
template <class To, class From> JM_INLINE To saturate(From whole)
{
    constexpr To high = (To)largest<To>, low = is_signed<To> ? (To)~largest<To> : 0;
    if constexpr (is_float<From>)
        return whole != whole ? 0 : whole >= (From)high ? high : whole <= (From)low ? low : (To)whole;
    else if (is_signed<From> && (i64)whole < 0)
        return (i64)whole < (i64)low ? low : (To)whole;
    else
        return (u64)whole > (u64)high ? high : (To)whole;
}

// As the `cast` operation.
template <class To, Rounding R, class From> JM_INLINE To convert(From value)
{
    if constexpr (same<To, bool>)
        return widen(value) != 0;
    else if constexpr (same<To, From> && same<To, f32>)
        return to_whole<R>(value);
    else if constexpr (same<To, From>)
        return value;
    else if constexpr (is_float<To>)
        return to_float<To, R>(value);
    else if constexpr (is_float<From>)
        return saturate<To>(to_whole<R>(widen(value)));
    else
        return saturate<To>(value);
}

// As a cast in an expression.
template <class To, class From> JM_INLINE To cast(From value)
{
    if constexpr (same<To, From> || !(is_float<To> || is_float<From>))
        return (To)value;
    else
        return convert<To, is_float<To> ? even : inward>(value);
}

// The type in which integers wrap.
template <class T> JM_INLINE auto ring(T value)
{
    if constexpr (is_float<T>)
        return value;
    else if constexpr (sizeof(T) == 8)
        return (u64)value;
    else
        return (u32)value;
}

template <bool FLOORS, class T> JM_INLINE T quotient(T a, T b)
{
    if constexpr (is_float<T>)
        return FLOORS ? floor(a / b) : a / b;
    else if (b == 0 || (is_signed<T> && b == (T)-1))
        return b ? 0 - ring(a) : 0;
    else
        return a / b - (FLOORS && a % b != 0 && (a < 0) != (b < 0));
}

template <bool FLOORS, class T> JM_INLINE T leftover(T a, T b)
{
    T rest;
    if constexpr (is_float<T>)
        rest = fmod(a, b);
    else
        rest = b == 0 || (is_signed<T> && b == (T)-1) ? 0 : a % b;
    return FLOORS && rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

template <class T> JM_INLINE T power(T base, T exponent)
{
    if constexpr (is_float<T>) {
        return pow(base, exponent);
    } else {
        u64 result = exponent >= 0 || base == 1 || base == (T)-1;
        for (u64 square = base, left = exponent; left; square *= square, left >>= 1)
            result *= left & 1 ? square : 1;
        return (T)result;
    }
}

// NaN if either is.
template <bool LARGER, class T> JM_INLINE T extreme(T a, T b)
{
    if constexpr (same<T, f32>) {
        if (LARGER)
            asm("max.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
        else
            asm("min.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
        return a;
    } else if constexpr (is_signed<T> && sizeof(T) <= 4) {
        // ptxas 13.0 and 13.2 fuse a signed min, a max with 0 and a test for equality into one instruction
        // that can give the opposite answer, and every copy with a tail has them. It leaves unsigned ones
        // alone.
        u32 x = a ^ 0x80000000u, y = b ^ 0x80000000u;
        if (LARGER)
            asm("max.u32 %0, %0, %1;" : "+r"(x) : "r"(y));
        else
            asm("min.u32 %0, %0, %1;" : "+r"(x) : "r"(y));
        return x ^ 0x80000000u;
    }
    return b != b || (LARGER ? a < b : b < a) ? b : a;
}

template <class T> JM_INLINE T magnitude(T a)
{
    if constexpr (is_float<T>)
        return fabs(a);
    else
        return a < 0 ? 0 - ring(a) : a;
}

template <class T> JM_INLINE T multiply_add(T a, T b, T c)
{
    if constexpr (is_float<T>)
        return fma(a, b, c);
    else
        return ring(a) * ring(b) + ring(c);
}

// Each function is a type, so that an operation can take it as a parameter.
#define JM_FUNCTION(name, Result, ...)                                                   \
    struct fn_##name {                                                                   \
        template <class T> static JM_INLINE auto wide(T a, T b = {}, T c = {})           \
        {                                                                                \
            return __VA_ARGS__;                                                          \
        }                                                                                \
        template <class T, class... U> JM_INLINE Result operator()(T a, U... rest) const \
        {                                                                                \
            return cast<Result>(wide(widen(a), widen(rest)...));                         \
        }                                                                                \
    };

struct fn_copy {
    template <class T> JM_INLINE T operator()(T a) const
    {
        return a;
    }
};

// clang-format off
JM_FUNCTION(add, T, ring(a) + ring(b))
JM_FUNCTION(sub, T, ring(a) - ring(b))
JM_FUNCTION(mul, T, ring(a) * ring(b))
JM_FUNCTION(div, T, quotient<false>(a, b))
JM_FUNCTION(rem, T, leftover<false>(a, b))
JM_FUNCTION(floordiv, T, quotient<true>(a, b))
JM_FUNCTION(floormod, T, leftover<true>(a, b))
JM_FUNCTION(min, T, extreme<false>(a, b))
JM_FUNCTION(max, T, extreme<true>(a, b))
JM_FUNCTION(pow, T, power(a, b))
JM_FUNCTION(and, T, a & b)
JM_FUNCTION(or, T, a | b)
JM_FUNCTION(xor, T, a ^ b)
JM_FUNCTION(shl, T, (u64)b < 8 * sizeof(T) ? ring(a) << b : 0)
JM_FUNCTION(shr, T, (u64)b < 8 * sizeof(T) ? a >> b : a < 0 ? -1 : 0)
JM_FUNCTION(eq, bool, a == b)
JM_FUNCTION(ne, bool, a != b)
JM_FUNCTION(lt, bool, a < b)
JM_FUNCTION(le, bool, a <= b)
JM_FUNCTION(gt, bool, a > b)
JM_FUNCTION(ge, bool, a >= b)
JM_FUNCTION(neg, T, -ring(a))
JM_FUNCTION(not, T, same<T, bool> ? !a : ~ring(a))
JM_FUNCTION(abs, T, magnitude(a))
JM_FUNCTION(relu, T, extreme<true>(a, T{}))
JM_FUNCTION(leaky_relu, T, a >= 0 ? a : a * b)
JM_FUNCTION(fma, T, multiply_add(a, b, c))
JM_FUNCTION(clamp, T, extreme<false>(extreme<true>(a, b), c))
JM_FUNCTION(exp, T, exp(a))
JM_FUNCTION(exp2, T, exp2(a))
JM_FUNCTION(ln, T, log(a))
JM_FUNCTION(log2, T, log2(a))
JM_FUNCTION(sqrt, T, sqrt(a))
JM_FUNCTION(rsqrt, T, 1 / sqrt(a))
JM_FUNCTION(reciprocal, T, 1 / a)
JM_FUNCTION(sin, T, sin(a))
JM_FUNCTION(cos, T, cos(a))
JM_FUNCTION(tanh, T, tanh(a))
JM_FUNCTION(erf, T, erf(a))
JM_FUNCTION(sigmoid, T, 1 / (1 + exp(-a)))
JM_FUNCTION(silu, T, a / (1 + exp(-a)))
JM_FUNCTION(rint, T, rint(a))
JM_FUNCTION(round, T, round(a))
JM_FUNCTION(floor, T, floor(a))
JM_FUNCTION(ceil, T, ceil(a))
JM_FUNCTION(trunc, T, trunc(a))
// clang-format on

} // namespace jm
