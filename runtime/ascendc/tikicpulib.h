// The CPU twin's host API.
#ifndef JUMAR_TIKICPULIB_H
#define JUMAR_TIKICPULIB_H

#include "kernel_operator.h"

enum class KernelMode {
    MIX_MODE = JUMAR_AC_MIX_1_2,
    AIC_MODE = JUMAR_AC_AIC_ONLY,
    AIV_MODE = JUMAR_AC_AIV_ONLY
};

namespace AscendC
{

inline void *GmAlloc(size_t bytes)
{
    return jumar_ac_host_allocate(jumar::ac::Host::get().state, bytes);
}

inline void GmFree(void *data, JUMAR_AT)
{
    if (data && !jumar_ac_host_release(jumar::ac::Host::get().state, data))
        jumar::ac::fail(at, "GmFree is given an address that GmAlloc has not returned, or that was freed");
}

// Until this is called, the cores are inferred.
inline void SetKernelMode(KernelMode mode)
{
    jumar::ac::Host::get().cpu_mode = static_cast<jumar_ac_task_type>(mode);
}

} // namespace AscendC

namespace jumar::ac
{

template <class Kernel, class... Args>
void run_on_cpu(const char *name, Kernel kernel, int64_t blocks, Args... args)
{
    Launcher<Kernel>{name, kernel, blocks, Host::get().cpu_mode}(args...);
}

} // namespace jumar::ac

#define ICPU_RUN_KF(kernel, ...) \
    ::jumar::ac::run_on_cpu(#kernel, [&](auto... jumar_args) { kernel(jumar_args...); }, __VA_ARGS__)
#define ICPU_SET_TILING_KEY(key) (::jumar::ac::Host::get().tiling_key = (key))

#endif
