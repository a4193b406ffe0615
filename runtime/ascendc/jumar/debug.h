// printf, DumpTensor and assertions.
#ifndef JUMAR_AC_DEBUG_H
#define JUMAR_AC_DEBUG_H

#include "tensors.h"

#include <cstdio>
#include <cstdlib>

#ifndef ASCENDC_DUMP
#define ASCENDC_DUMP 1
#endif

namespace jumar::ac
{

// No parameter can follow a call's values, so its format brings the site.
struct Format {
    Format(const char *format, Site site = Site::here()) : text(format), at(site)
    {
    }

    const char *text;
    Site at;
};

template <class T> T value_of(Element<T> element)
{
    return element;
}

// A value as C would pass it, though a narrow float keeps its bits.
template <class T> auto value_of(T value)
{
    if constexpr (std::is_class_v<T> && find_dtype<T>() == JUMAR_AC_OTHER)
        return static_cast<int64_t>(value);
    else
        return value;
}

template <class T> jumar_ac_tensor printed(T value)
{
    if constexpr (std::is_convertible_v<T, const char *>)
        return {nullptr,
                reinterpret_cast<intptr_t>(static_cast<const char *>(value)),
                0,
                JUMAR_AC_OTHER,
                JUMAR_AC_SCALAR,
                0,
                0};
    else if constexpr (std::is_pointer_v<T>)
        return scalar(reinterpret_cast<uintptr_t>(value));
    else
        return scalar(value);
}

// Host code that opens the namespace reaches these too.
template <class... Values> int print_on_host(FILE *file, const char *format, Values... values)
{
    int (*print)(FILE *, const char *, ...) = std::fprintf;
    return print(file, format,
                 static_cast<std::conditional_t<std::is_class_v<Values>, float, Values>>(values)...);
}

template <class... Values> int print(jumar_ac_site at, const char *format, Values... values)
{
    if (!jumar_ac_ask(JUMAR_AC_IN_KERNEL))
        return print_on_host(stdout, format, value_of(values)...);
    const jumar_ac_tensor list[] = {printed(value_of(values))..., {}};
    if (ASCENDC_DUMP)
        jumar_ac_print(at, format, list, sizeof...(Values));
    return 0;
}

template <class... Values>
[[noreturn]] void fail(jumar_ac_site at, const char *what, const char *format = "", Values... values)
{
    const jumar_ac_tensor list[] = {printed(value_of(values))..., {}};
    if (jumar_ac_ask(JUMAR_AC_IN_KERNEL))
        jumar_ac_fail(at, what, format, list, sizeof...(Values));
    print_on_host(stderr, "%s:%d: %s\n", at.file, at.line, what);
    std::abort();
}

} // namespace jumar::ac

namespace AscendC
{

// With a Format it would be ambiguous beside the C library's, so a fault in its format has no line.
template <class... Values> int printf(const char *format, Values... values)
{
    return jumar::ac::print({}, format, values...);
}

template <class... Values> int PRINTF(jumar::ac::Format format, Values... values)
{
    return jumar::ac::print(format.at, format.text, values...);
}

template <template <class> class Kind, class T>
void DumpTensor(const Kind<T> &tensor, int64_t desc, int64_t count, const ShapeInfo &shape = {}, JUMAR_AT)
{
    if (ASCENDC_DUMP)
        jumar_ac_dump(at, &tensor.raw, desc, count, shape.shape, shape.shapeDim);
}

template <template <class> class Kind, class T>
void DumpAccChkPoint(const Kind<T> &tensor, int64_t desc, int64_t first, int64_t count, JUMAR_AT)
{
    DumpTensor(tensor[first], desc, count, {}, at);
}

[[noreturn]] inline void Trap(JUMAR_AT)
{
    jumar::ac::fail(at, "the kernel called Trap");
}

} // namespace AscendC

#define ascendc_assert(condition, ...) \
    ((condition) ? void()              \
                 : ::jumar::ac::fail({__FILE__, __LINE__}, "assertion failed: " #condition, ##__VA_ARGS__))
#undef assert
#define assert ascendc_assert
#define ASSERT(condition) ascendc_assert(condition)
// What follows the condition is a block that logs in the vendor's debug build.
#define ASCENDC_ASSERT(condition, ...) ascendc_assert(condition)

#endif
