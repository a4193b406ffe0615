// The 950's vector functions. The threads of a SIMT function run one after another, so there is no barrier
// between them.
#ifndef JUMAR_AC_FUNCTIONS_H
#define JUMAR_AC_FUNCTIONS_H

#include "numbers.h"

#define __simt_vf__
#define __simd_vf__
#define __simt_callee__
#define __simd_callee__
#define __launch_bounds__(threads)

// pointer[index], which stops the launch where that is outside UB and every tensor.
#define JUMAR_CHECKED(pointer, index) ::jumar::ac::checked(pointer, index)

struct dim3 {
    constexpr dim3(uint32_t width = 1, uint32_t height = 1, uint32_t depth = 1)
        : x(width), y(height), z(depth)
    {
    }

    uint32_t x, y, z;
};

// A vector function runs to its end on one host thread.
__attribute__((visibility("hidden"))) inline thread_local dim3 threadIdx, blockDim;

namespace jumar::ac
{

__attribute__((visibility("hidden"))) inline thread_local jumar_ac_vf *running_function;

template <class T> T &checked(T *pointer, int64_t index)
{
    static thread_local std::remove_const_t<T> nowhere;
    T *element = reinterpret_cast<T *>(reinterpret_cast<uintptr_t>(pointer) +
                                       static_cast<uint64_t>(index) * sizeof(T));
    return !running_function || jumar_ac_may_reach(running_function, element, sizeof(T)) ? *element : nowhere;
}

template <class Work> void call_function(Site at, int64_t threads, Work work)
{
    auto body = [](jumar_ac_vf *function, const void *captured) {
        running_function = function;
        (*static_cast<const Work *>(captured))();
        running_function = nullptr;
    };
    jumar_ac_call_vf(at, body, &work, sizeof work, threads);
}

// The threads of a call, and its line, which cannot come after a parameter pack.
struct Threads : dim3 {
    constexpr Threads(dim3 threads, JUMAR_AT) : dim3(threads), site(at)
    {
    }

    Site site;
};

template <class T> struct First {
    constexpr First(T first, JUMAR_AT) : value(first), site(at)
    {
    }

    T value;
    Site site;
};

template <class Param, class... Rest> Param first_parameter(void (*)(Param, Rest...));

} // namespace jumar::ac

template <auto function, class... Args> void asc_vf_call(jumar::ac::Threads threads, Args... args)
{
    const dim3 shape = threads;
    const int64_t count = int64_t{shape.x} * shape.y * shape.z;
    if (count == 0)
        return;
    jumar::ac::call_function(threads.site, count, [=] {
        blockDim = shape;
        for (uint32_t i = 0; i < count; i++) {
            threadIdx = dim3(i % shape.x, i / shape.x % shape.y, i / shape.x / shape.y);
            function(args...);
        }
    });
}

template <auto function, class... Args>
void asc_vf_call(jumar::ac::First<decltype(jumar::ac::first_parameter(function))> first, Args... args)
{
    jumar::ac::call_function(first.site, 0, [=] { function(first.value, args...); });
}

#endif
