// Operators on whole tensors: `dst = a + b` covers dst, and `bits = a < b` covers a.
#ifndef JUMAR_AC_OPERATORS_H
#define JUMAR_AC_OPERATORS_H

#include "lanes.h"

namespace jumar::ac
{

template <class T, auto operation>
void run_formula(Site at, const jumar_ac_tensor &dst, const Formula &formula)
{
    if constexpr (std::is_same_v<decltype(operation), jumar_ac_test>)
        Vector(dst, formula.a, formula.b, formula.a.bytes / sizeof(T)).run(at, jumar_ac_compare, operation);
    else
        Vector(dst, formula.a, formula.b, dst.bytes / sizeof(T)).run(at, jumar_ac_map, operation);
}

} // namespace jumar::ac

namespace AscendC
{

#define JUMAR_OPERATOR(symbol, operation)                                                                   \
    template <class T> jumar::ac::Formula operator symbol(const LocalTensor<T> &a, const LocalTensor<T> &b) \
    {                                                                                                       \
        return {jumar::ac::run_formula<T, JUMAR_AC_##operation>, a.raw, b.raw};                             \
    }

// clang-format off
JUMAR_OPERATOR(+, ADD)
JUMAR_OPERATOR(-, SUB)
JUMAR_OPERATOR(*, MUL)
JUMAR_OPERATOR(/, DIV)
JUMAR_OPERATOR(&, AND)
JUMAR_OPERATOR(|, OR)
JUMAR_OPERATOR(<, LT)
JUMAR_OPERATOR(>, GT)
JUMAR_OPERATOR(<=, LE)
JUMAR_OPERATOR(>=, GE)
JUMAR_OPERATOR(==, EQ)
JUMAR_OPERATOR(!=, NE)
// clang-format on

#undef JUMAR_OPERATOR

} // namespace AscendC

#endif
