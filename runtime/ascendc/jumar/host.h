// The host side of a stand-alone program, which every way of launching shares. Launches finish before they
// return, so they are in order on every stream.
#ifndef JUMAR_AC_HOST_H
#define JUMAR_AC_HOST_H

#include "base.h"

#include <cstdio>
#include <cstdlib>

// Unless JUMAR_CHIP names another when the program runs. It has no quotes, which build scripts would lose.
#if !defined(JUMAR_USUAL_CHIP) && __NPU_ARCH__ == 3510
#define JUMAR_USUAL_CHIP 950
#elif !defined(JUMAR_USUAL_CHIP)
#define JUMAR_USUAL_CHIP a2
#endif
#define JUMAR_QUOTED(word) #word
#define JUMAR_TEXT_OF(macro) JUMAR_QUOTED(macro)

#ifndef JUMAR_NO_VENDOR_SYNC
#define JUMAR_NO_VENDOR_SYNC 0
#endif

namespace jumar::ac
{

// One for the whole program. Its exit statuses are those of `jumar check`.
struct __attribute__((visibility("default"))) Host {
    enum { USAGE_ERROR = 2, FOUND_ERRORS = 3, KERNEL_FAULT = 507015 };

    static Host &get()
    {
        static Host host;
        return host;
    }

    Host() : state(jumar_ac_host_new(JUMAR_TEXT_OF(JUMAR_USUAL_CHIP)))
    {
        if (!state)
            std::exit(USAGE_ERROR);
    }

    // The state stays, since destructors that run later may still free device memory.
    ~Host()
    {
        if (size_t errors = jumar_ac_host_error_count(state)) {
            std::fprintf(stderr, "jumar: %zu error%s\n", errors, errors == 1 ? "" : "s");
            std::fflush(nullptr);
            std::_Exit(FOUND_ERRORS);
        }
    }

    jumar_ac_host *state;
    jumar_ac_task_type cpu_mode = JUMAR_AC_INFERRED;
    uint64_t tiling_key = 0;
    int fault = 0; // for the next synchronisation to return
};

// Each translation unit has its own, since each may be compiled with or without the vendor's syncs.
static inline void launch(const char *name, int64_t blocks, jumar_ac_body *body, const void *context,
                          jumar_ac_task_type type, int32_t may_use_cube)
{
    Host &host = Host::get();
    jumar_ac_call call = {};
    call.size = sizeof call;
    call.version = JUMAR_AC_VERSION;
    call.name = name;
    call.blocks = blocks;
    call.bodies[JUMAR_CUBE] = call.bodies[JUMAR_VECTOR] = body;
    call.context = context;
    call.task_type = type;
    call.may_use_cube = may_use_cube;
    call.no_vendor_sync = JUMAR_NO_VENDOR_SYNC;
    call.tiling_key = host.tiling_key;
    if (jumar_ac_host_launch(host.state, &call) != JUMAR_OK)
        host.fault = Host::KERNEL_FAULT;
}

template <class Kernel> struct Launcher {
    template <class... Args> void operator()(Args... args) const
    {
        auto run = [&] { kernel(args...); };
        launch(
            name, blocks, [](const void *context) { (*static_cast<const decltype(run) *>(context))(); }, &run,
            type, uses_cube);
    }

    const char *name;
    Kernel kernel;
    int64_t blocks;
    jumar_ac_task_type type;
};

// What `jumar cc` writes for `kernel<<<blocks, control, stream>>>`.
template <class Kernel, class... Unused>
Launcher<Kernel> launcher(const char *name, Kernel kernel, int64_t blocks, Unused...)
{
    return {name, kernel, blocks, JUMAR_AC_INFERRED};
}

// An argument for a kernel that is known only by its entry. A struct may come by value or by address.
template <class T> jumar_arg packed(const T &value)
{
    jumar_arg arg = {};
    if constexpr (std::is_pointer_v<T>) {
        arg.data = const_cast<void *>(static_cast<const void *>(value));
    } else if constexpr (std::is_enum_v<T> || std::is_integral_v<T>) {
        arg.integer = static_cast<int64_t>(value);
        arg.real = static_cast<double>(arg.integer);
    } else if constexpr (std::is_convertible_v<T, float>) {
        arg.real = static_cast<double>(value);
        arg.integer = arg.real > -0x1p63 && arg.real < 0x1p63 ? static_cast<int64_t>(arg.real) : 0;
    } else if constexpr (!std::is_null_pointer_v<T>) {
        arg.data = const_cast<T *>(&value);
    }
    return arg;
}

template <class... Args>
uint32_t launch_entry(const char *name, const jumar_ac_entry &entry, int64_t blocks, const Args &...values)
{
    const jumar_arg args[] = {packed(values)..., {}};
    if (entry.param_count != sizeof...(Args)) {
        std::fprintf(stderr, "jumar: `%s` takes %d arguments, not %zu\n", name, entry.param_count,
                     sizeof...(Args));
        std::exit(Host::USAGE_ERROR);
    }
    launch(name, blocks, entry.body, args, JUMAR_AC_INFERRED, *entry.may_use_cube);
    return 0;
}

} // namespace jumar::ac

// The body of the aclrtlaunch_KERNEL.h that `jumar cc` generates.
#define JUMAR_DECLARE_LAUNCH(kernel)                                                                     \
    extern "C" const jumar_ac_entry jumar_entry_##kernel;                                                \
    template <class... Args> uint32_t aclrtlaunch_##kernel(uint32_t blocks, void *, const Args &...args) \
    {                                                                                                    \
        return ::jumar::ac::launch_entry(#kernel, jumar_entry_##kernel, blocks, args...);                \
    }
#define ACLRT_LAUNCH_KERNEL(kernel) aclrtlaunch_##kernel

#endif
