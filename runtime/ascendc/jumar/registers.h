// The part of the 950's register API that Jumar emits: aligned loads and stores, and arithmetic lane by lane.
// Lanes that a mask leaves out become 0.
#ifndef JUMAR_AC_REGISTERS_H
#define JUMAR_AC_REGISTERS_H

#include "elementwise.h"
#include "functions.h"

namespace AscendC::Reg
{

enum class MaskPattern { ALL };
enum class MemType { VEC_STORE, VEC_LOAD, VEC_ALL };

template <class T> struct RegTensor {
    static constexpr int count = ONE_REPEAT_BYTE_SIZE / sizeof(T);

    T lanes[count] = {};
};

// A lane is active if its first byte is.
struct MaskReg {
    bool bytes[ONE_REPEAT_BYTE_SIZE] = {};
};

} // namespace AscendC::Reg

namespace jumar::ac
{

template <class T> using Register = AscendC::Reg::RegTensor<T>;

template <class T, class Value>
void set_lanes(Register<T> &dst, const AscendC::Reg::MaskReg &mask, Value value)
{
    for (int i = 0; i < dst.count; i++)
        dst.lanes[i] = mask.bytes[i * sizeof(T)] ? value(i) : T{};
}

template <class T> Register<T> filled_with(T value)
{
    Register<T> result;
    for (T &lane : result.lanes)
        lane = value;
    return result;
}

template <class T>
void map_lanes(int map, Register<T> &dst, const Register<T> &a, const Register<T> &b,
               const AscendC::Reg::MaskReg &mask)
{
    Register<T> result;
    const void *const sources[] = {a.lanes, b.lanes};
    jumar_ac_apply(running_function, map, static_cast<jumar_ac_dtype>(dtype_of<T>()), result.lanes, sources,
                   result.count);
    set_lanes(dst, mask, [&](int i) { return result.lanes[i]; });
}

template <AscendC::CMPMODE mode, class T> bool holds(T a, T b)
{
    using AscendC::CMPMODE;
    return mode == CMPMODE::EQ   ? a == b
           : mode == CMPMODE::NE ? a != b
           : mode == CMPMODE::LT ? a < b
           : mode == CMPMODE::LE ? a <= b
           : mode == CMPMODE::GT ? a > b
                                 : a >= b;
}

} // namespace jumar::ac

namespace AscendC::Reg
{

template <class T> MaskReg UpdateMask(uint32_t &count)
{
    MaskReg mask;
    for (int i = 0; i < RegTensor<T>::count && count > 0; i++, count--)
        mask.bytes[i * sizeof(T)] = true;
    return mask;
}

template <class T, MaskPattern = MaskPattern::ALL> MaskReg CreateMask()
{
    uint32_t all = RegTensor<T>::count;
    return UpdateMask<T>(all);
}

template <class T> void LoadAlign(RegTensor<T> &dst, const T *src)
{
    if (jumar::ac::running_function && jumar_ac_may_reach(jumar::ac::running_function, src, sizeof dst.lanes))
        __builtin_memcpy(dst.lanes, src, sizeof dst.lanes);
}

template <class T> void StoreAlign(T *dst, const RegTensor<T> &src, const MaskReg &mask)
{
    int count = src.count;
    while (count > 0 && !mask.bytes[(count - 1) * sizeof(T)])
        count--;
    if (!count || !jumar::ac::running_function ||
        !jumar_ac_may_reach(jumar::ac::running_function, dst, count * sizeof(T)))
        return;
    for (int i = 0; i < count; i++)
        if (mask.bytes[i * sizeof(T)])
            dst[i] = src.lanes[i];
}

// Loads and stores take effect in order here.
template <MemType, MemType> void LocalMemBar()
{
}

template <class T>
void Duplicate(RegTensor<T> &dst, jumar::ac::Same<T> value, const MaskReg &mask = CreateMask<T>())
{
    jumar::ac::set_lanes(dst, mask, [&](int) { return value; });
}

template <class T>
void Select(RegTensor<T> &dst, const RegTensor<T> &a, const RegTensor<T> &b, const MaskReg &mask)
{
    for (int i = 0; i < dst.count; i++)
        dst.lanes[i] = mask.bytes[i * sizeof(T)] ? a.lanes[i] : b.lanes[i];
}

template <class T, CMPMODE mode>
void Compare(MaskReg &dst, const RegTensor<T> &a, const RegTensor<T> &b, const MaskReg &mask)
{
    MaskReg result;
    for (int i = 0; i < a.count; i++)
        result.bytes[i * sizeof(T)] =
            mask.bytes[i * sizeof(T)] && jumar::ac::holds<mode>(a.lanes[i], b.lanes[i]);
    dst = result;
}

template <class T, CMPMODE mode> void Compares(MaskReg &dst, const RegTensor<T> &a, T b, const MaskReg &mask)
{
    Compare<T, mode>(dst, a, jumar::ac::filled_with(b), mask);
}

#define JUMAR_BINARY(name, text, is_legal)                                                          \
    template <class T>                                                                              \
    void name(RegTensor<T> &dst, const RegTensor<T> &a, const RegTensor<T> &b, const MaskReg &mask) \
    {                                                                                               \
        static_assert(is_legal, #name " does not take this type");                                  \
        static const int map = jumar_ac_find_fn(text);                                              \
        jumar::ac::map_lanes(map, dst, a, b, mask);                                                 \
    }
#define JUMAR_WITH_SCALAR(name, text, is_legal)                                                       \
    JUMAR_BINARY(name, text, is_legal)                                                                \
    template <class T>                                                                                \
    void name##s(RegTensor<T> &dst, const RegTensor<T> &a, jumar::ac::Same<T> b, const MaskReg &mask) \
    {                                                                                                 \
        name(dst, a, jumar::ac::filled_with(b), mask);                                                \
    }
#define JUMAR_UNARY(name, text, is_legal)                                                       \
    template <class T> void name(RegTensor<T> &dst, const RegTensor<T> &a, const MaskReg &mask) \
    {                                                                                           \
        static_assert(is_legal, #name " does not take this type");                              \
        static const int map = jumar_ac_find_fn(text);                                          \
        jumar::ac::map_lanes(map, dst, a, a, mask);                                             \
    }
#define JUMAR_INTEGERS (std::is_integral_v<T> && !std::is_same_v<T, bool>)
#define JUMAR_FLOATS (!std::is_integral_v<T> && sizeof(T) > 1)
JUMAR_WITH_SCALAR(Add, "add", JUMAR_INTEGERS || JUMAR_FLOATS)
JUMAR_WITH_SCALAR(Mul, "mul", JUMAR_INTEGERS || JUMAR_FLOATS)
JUMAR_WITH_SCALAR(Max, "max", JUMAR_INTEGERS || JUMAR_FLOATS)
JUMAR_WITH_SCALAR(Min, "min", JUMAR_INTEGERS || JUMAR_FLOATS)
JUMAR_BINARY(Sub, "sub", JUMAR_INTEGERS || JUMAR_FLOATS)
JUMAR_BINARY(Div, "div", JUMAR_INTEGERS || JUMAR_FLOATS)
JUMAR_BINARY(And, "and", JUMAR_INTEGERS)
JUMAR_BINARY(Or, "or", JUMAR_INTEGERS)
JUMAR_BINARY(Xor, "xor", JUMAR_INTEGERS)
JUMAR_UNARY(Not, "not", JUMAR_INTEGERS)
JUMAR_UNARY(Abs, "abs", JUMAR_INTEGERS || JUMAR_FLOATS)
JUMAR_UNARY(Neg, "neg", JUMAR_INTEGERS || JUMAR_FLOATS)
JUMAR_UNARY(Relu, "relu", JUMAR_INTEGERS || JUMAR_FLOATS)
JUMAR_UNARY(Exp, "exp", JUMAR_FLOATS)
JUMAR_UNARY(Ln, "ln", JUMAR_FLOATS)
JUMAR_UNARY(Sqrt, "sqrt", JUMAR_FLOATS)
#undef JUMAR_BINARY
#undef JUMAR_WITH_SCALAR
#undef JUMAR_UNARY
#undef JUMAR_INTEGERS
#undef JUMAR_FLOATS

} // namespace AscendC::Reg

#endif
