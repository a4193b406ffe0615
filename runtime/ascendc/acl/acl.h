// The runtime calls that a program needs in order to launch kernels, for C++. There is one device, and all
// work is done by the time that its call returns.
#ifndef JUMAR_ACL_H
#define JUMAR_ACL_H

#include "../jumar/host.h"
#include "../jumar/narrow.h"

#include <cstring>

using aclError = int;
using aclrtStream = void *;
using aclrtContext = void *;
using aclFloat16 = uint16_t;

constexpr aclError ACL_SUCCESS = 0, ACL_ERROR_NONE = 0, ACL_ERROR_INVALID_PARAM = 100000,
                   ACL_ERROR_BAD_ALLOC = 200000;

enum aclrtMemMallocPolicy { ACL_MEM_MALLOC_HUGE_FIRST, ACL_MEM_MALLOC_HUGE_ONLY, ACL_MEM_MALLOC_NORMAL_ONLY };
enum aclrtMemcpyKind {
    ACL_MEMCPY_HOST_TO_HOST,
    ACL_MEMCPY_HOST_TO_DEVICE,
    ACL_MEMCPY_DEVICE_TO_HOST,
    ACL_MEMCPY_DEVICE_TO_DEVICE
};

namespace jumar::ac
{

inline thread_local const char *recent_error;

// Programs often drop a status, so the reason is shown too.
inline aclError refuse(jumar_ac_site at, const char *reason, aclError status = ACL_ERROR_INVALID_PARAM)
{
    std::fprintf(stderr, "jumar: %s:%d: %s\n", at.file, at.line, recent_error = reason);
    return status;
}

template <class T> aclError give(jumar_ac_site at, T *result, T value)
{
    if (!result)
        return refuse(at, "the pointer for the result is null");
    *result = value;
    return ACL_SUCCESS;
}

inline aclError give_memory(jumar_ac_site at, void **result, size_t bytes, void *(*allocate)(size_t))
{
    if (!result || !bytes)
        return refuse(at, "an allocation needs a size, and a pointer for the result");
    *result = allocate(bytes);
    return *result ? ACL_SUCCESS : refuse(at, "there is no memory for this allocation", ACL_ERROR_BAD_ALLOC);
}

inline bool is_on_device(const void *data, size_t bytes)
{
    return jumar_ac_host_holds(Host::get().state, data, bytes);
}

} // namespace jumar::ac

// ---- Setting up and finishing ----

inline aclError aclInit(const char *)
{
    jumar::ac::Host::get();
    return ACL_SUCCESS;
}

inline aclError aclrtSetDevice(int32_t device, JUMAR_AT)
{
    return device == 0 ? ACL_SUCCESS : jumar::ac::refuse(at, "there is one device, and its id is 0");
}

inline aclError aclrtCreateStream(aclrtStream *stream, JUMAR_AT)
{
    return jumar::ac::give<void *>(at, stream, &jumar::ac::Host::get());
}
inline aclError aclrtCreateContext(aclrtContext *context, int32_t, JUMAR_AT)
{
    return aclrtCreateStream(context, at);
}
inline aclError aclrtGetDevice(int32_t *device, JUMAR_AT)
{
    return jumar::ac::give(at, device, 0);
}
inline aclError aclrtGetDeviceCount(uint32_t *count, JUMAR_AT)
{
    return jumar::ac::give(at, count, 1u);
}
inline const char *aclrtGetSocName()
{
    return jumar_ac_host_chip(jumar::ac::Host::get().state);
}
inline aclError aclrtSetCurrentContext(aclrtContext)
{
    return ACL_SUCCESS;
}
inline aclError aclrtDestroyStream(aclrtStream)
{
    return ACL_SUCCESS;
}
inline aclError aclrtDestroyContext(aclrtContext)
{
    return ACL_SUCCESS;
}
inline aclError aclrtResetDevice(int32_t)
{
    return ACL_SUCCESS;
}
inline aclError aclFinalize()
{
    return ACL_SUCCESS;
}
inline const char *aclGetRecentErrMsg()
{
    return jumar::ac::recent_error;
}

// Fails if a kernel has been stopped since the last one.
inline aclError aclrtSynchronizeDevice()
{
    aclError fault = jumar::ac::Host::get().fault;
    jumar::ac::Host::get().fault = ACL_SUCCESS;
    if (fault)
        jumar::ac::recent_error = "a kernel was stopped by the finding shown above";
    return fault;
}

inline aclError aclrtSynchronizeStream(aclrtStream)
{
    return aclrtSynchronizeDevice();
}

// ---- Memory ----

inline aclError aclrtMalloc(void **data, size_t bytes, aclrtMemMallocPolicy, JUMAR_AT)
{
    return jumar::ac::give_memory(at, data, bytes, [](size_t size) {
        return jumar_ac_host_allocate(jumar::ac::Host::get().state, size);
    });
}

inline aclError aclrtFree(void *data, JUMAR_AT)
{
    bool is_known = jumar_ac_host_release(jumar::ac::Host::get().state, data);
    return is_known ? ACL_SUCCESS
                    : jumar::ac::refuse(at, "aclrtMalloc has not returned this address, or it was freed");
}

inline aclError aclrtMallocHost(void **data, size_t bytes, JUMAR_AT)
{
    return jumar::ac::give_memory(at, data, bytes, [](size_t size) { return std::calloc(size, 1); });
}

inline aclError aclrtFreeHost(void *data, JUMAR_AT)
{
    if (jumar::ac::is_on_device(data, 0))
        return jumar::ac::refuse(at, "this is device memory: use aclrtFree");
    std::free(data);
    return ACL_SUCCESS;
}

inline aclError aclrtMemcpy(void *dst, size_t room, const void *src, size_t bytes, aclrtMemcpyKind kind,
                            JUMAR_AT)
{
    using jumar::ac::is_on_device, jumar::ac::refuse;
    if (!bytes)
        return ACL_SUCCESS;
    if (!dst || !src || bytes > room)
        return refuse(at, "this copy has a null pointer, or more bytes than its destination has room for");
    if ((kind == ACL_MEMCPY_HOST_TO_DEVICE || kind == ACL_MEMCPY_DEVICE_TO_DEVICE) &&
        !is_on_device(dst, bytes))
        return refuse(at, "this copy's destination does not lie in one allocation of device memory");
    if ((kind == ACL_MEMCPY_DEVICE_TO_HOST || kind == ACL_MEMCPY_DEVICE_TO_DEVICE) &&
        !is_on_device(src, bytes))
        return refuse(at, "this copy's source does not lie in one allocation of device memory");
    std::memmove(dst, src, bytes);
    return ACL_SUCCESS;
}

inline aclError aclrtMemset(void *data, size_t room, int32_t value, size_t bytes, JUMAR_AT)
{
    if (!data || bytes > room || (jumar::ac::is_on_device(data, 0) && !jumar::ac::is_on_device(data, bytes)))
        return jumar::ac::refuse(at, "this sets more bytes than its destination has room for");
    std::memset(data, value, bytes);
    return ACL_SUCCESS;
}

inline aclError aclrtMemcpyAsync(void *dst, size_t room, const void *src, size_t bytes, aclrtMemcpyKind kind,
                                 aclrtStream, JUMAR_AT)
{
    return aclrtMemcpy(dst, room, src, bytes, kind, at);
}

inline aclError aclrtMemsetAsync(void *data, size_t room, int32_t value, size_t bytes, aclrtStream, JUMAR_AT)
{
    return aclrtMemset(data, room, value, bytes, at);
}

inline float aclFloat16ToFloat(aclFloat16 bits)
{
    return __builtin_bit_cast(jumar::ac::Narrow<uint16_t, 5>, bits);
}
inline aclFloat16 aclFloatToFloat16(float value)
{
    return jumar::ac::Narrow<uint16_t, 5>(value).bits;
}

#endif
