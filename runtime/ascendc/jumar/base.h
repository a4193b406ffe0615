// Qualifiers, and what every other header here builds on. Kernels add their own names to AscendC and open it
// with `using`, so whatever is not Ascend C lives in jumar::ac.
#ifndef JUMAR_AC_BASE_H
#define JUMAR_AC_BASE_H

#include "jumar_ascendc.h"

#include <cstddef>
#include <cstdint>
#include <type_traits>

// `jumar cc` defines these four itself, to find the kernels and their task types.
#ifndef __global__
#define __global__
#define __vector__
#define __cube__
#define __mix__(cubes, vectors)
#endif

#define __aicore__
#define __host__
#define __gm__
#define __ubuf__
#define __cbuf__
#define __ca__
#define __cb__
#define __cc__
#define GM_ADDR __gm__ uint8_t *

#ifndef __NPU_ARCH__
#define __NPU_ARCH__ 2201
#endif
#ifndef __CCE_AICORE__
#define __CCE_AICORE__ (__NPU_ARCH__ == 3510 ? 310 : 220)
#endif

// Code that tests these needs a compilation for each kind of core, and without one would silently vanish.
#if defined(__DAV_C220_CUBE__)
#define JUMAR_ONE_CORE JUMAR_CUBE
#elif defined(__DAV_C220_VEC__)
#define JUMAR_ONE_CORE JUMAR_VECTOR
#else
#pragma GCC poison __DAV_C220_CUBE__ __DAV_C220_VEC__
#endif

// Findings name this line for every later call on this core, until the next such statement. Line 0 ends that.
#define JUMAR_LINE(file, line) \
    (jumar_ac_set(JUMAR_AC_FILE, reinterpret_cast<uintptr_t>(file)), jumar_ac_set(JUMAR_AC_LINE, line))

// Lets a loop that makes no other call be interrupted.
#define JUMAR_POLL() jumar_ac_poll(::jumar::ac::Site::here())

// The last parameter of every call: the caller's file and line.
#define JUMAR_AT ::jumar::ac::Site at = ::jumar::ac::Site::here()

namespace jumar::ac
{

// Not an aggregate, so that no braced argument can be taken for one.
struct Site : jumar_ac_site {
    static constexpr Site here(const char *path = __builtin_FILE(), int number = __builtin_LINE())
    {
        return Site(path, number);
    }

    constexpr explicit Site(const char *path, int number) : jumar_ac_site{path, number}
    {
    }
};

template <class T> struct Identity {
    using type = T;
};

// A parameter from which T is not deduced, so that a scalar of another type converts.
template <class T> using Same = typename Identity<T>::type;

// A field of a parameter struct, as its constructor takes it: any integer, without narrowing.
struct Int {
    template <class N, class = std::enable_if_t<std::is_convertible_v<N, int64_t>>>
    constexpr Int(N number) : value(static_cast<int64_t>(number))
    {
    }

    constexpr operator int64_t() const
    {
        return value;
    }

    int64_t value;
};

// Whether this program or shared object has any matrix product. Each one sets it as it is loaded.
__attribute__((visibility("hidden"))) inline int32_t uses_cube;
template <class T> __attribute__((visibility("hidden"))) inline const int32_t marks_cube = uses_cube = 1;

} // namespace jumar::ac

namespace AscendC
{

template <class A, class B> struct IsSameType : std::is_same<A, B> {};
template <bool condition, class A, class B> struct Conditional : std::conditional<condition, A, B> {};

namespace Std
{
using std::conditional, std::conditional_t, std::enable_if, std::enable_if_t, std::is_same, std::is_same_v;
}

constexpr int32_t ONE_BLK_SIZE = 32, ONE_REPEAT_BYTE_SIZE = 256, MAX_REPEAT_TIMES = 255, BLOCK_CUBE = 16;
constexpr int32_t DEFAULT_BLK_NUM = 8, DEFAULT_BLK_STRIDE = 1, DEFAULT_REPEAT_STRIDE = 8,
                  DEFAULT_C0_SIZE = 32;

constexpr int64_t Ceil(int64_t a, int64_t b)
{
    return b ? (a + b - 1) / b : 0;
}

constexpr int64_t DivCeil(int64_t a, int64_t b)
{
    return Ceil(a, b);
}

constexpr int64_t AlignUp(int64_t a, int64_t b)
{
    return Ceil(a, b) * b;
}

} // namespace AscendC

namespace tik2 = AscendC;

#endif
