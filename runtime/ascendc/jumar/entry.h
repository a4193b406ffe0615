// Describes a kernel to a caller that cannot see its declaration, such as Python.
#ifndef JUMAR_AC_ENTRY_H
#define JUMAR_AC_ENTRY_H

#include "numbers.h"

#include <utility>

// `name` becomes part of the symbol. The kernel may be an instance of a template.
#define JUMAR_EXPORT_KERNEL(name, ...)                                                          \
    extern "C" __attribute__((visibility("default"))) const jumar_ac_entry jumar_entry_##name = \
        ::jumar::ac::Entry<__VA_ARGS__>::entry

namespace jumar::ac
{

template <class T> constexpr jumar_ac_param param_of()
{
    return {std::is_pointer_v<T>, find_dtype<std::remove_pointer_t<T>>(), sizeof(T)};
}

template <class T> T argument(const jumar_arg &arg)
{
    if constexpr (std::is_pointer_v<T>)
        return static_cast<T>(arg.data);
    else if constexpr (find_dtype<T>() == JUMAR_AC_OTHER)
        return *static_cast<const T *>(arg.data);
    else if constexpr (find_dtype<T>() >= JUMAR_AC_F16)
        return static_cast<T>(arg.real);
    else
        return static_cast<T>(arg.integer);
}

template <auto kernel> struct Entry;

template <class... Params, void (*kernel)(Params...)> struct Entry<kernel> {
    template <size_t... index>
    static void call([[maybe_unused]] const jumar_arg *args, std::index_sequence<index...>)
    {
        kernel(argument<std::decay_t<Params>>(args[index])...);
    }

    static void body(const void *args)
    {
        call(static_cast<const jumar_arg *>(args), std::index_sequence_for<Params...>());
    }

    static constexpr jumar_ac_param params[] = {param_of<std::decay_t<Params>>()..., {}};
    static constexpr jumar_ac_entry entry = {JUMAR_AC_VERSION, sizeof...(Params), params, body, &uses_cube};
};

} // namespace jumar::ac

#endif
