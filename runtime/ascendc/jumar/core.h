// Which core this is, the launch's task type, tiling data and the workspace.
#ifndef JUMAR_AC_CORE_H
#define JUMAR_AC_CORE_H

#include "base.h"

namespace jumar::ac
{

// Reads as a variable that each core has for itself.
template <jumar_ac_fact fact> struct Fact {
    operator int64_t() const
    {
        return jumar_ac_ask(fact);
    }
};

template <class T> T read_tiling(const void *address)
{
    T data;
    __builtin_memcpy(static_cast<void *>(&data), address, sizeof data);
    return data;
}

} // namespace jumar::ac

inline constexpr jumar::ac::Fact<JUMAR_AC_BLOCK> block_idx{};
inline constexpr jumar::ac::Fact<JUMAR_AC_BLOCKS> block_num{};
#if defined(JUMAR_ONE_CORE)
inline constexpr int64_t g_coreType = JUMAR_ONE_CORE;
#else
inline constexpr jumar::ac::Fact<JUMAR_AC_CORE_KIND> g_coreType{};
#endif

#define ASCEND_IS_AIC (::g_coreType == ::AscendC::AIC)
#define ASCEND_IS_AIV (::g_coreType == ::AscendC::AIV)
#define ASCEND_IS_NOT_AIC ASCEND_IS_AIV
#define ASCEND_IS_NOT_AIV ASCEND_IS_AIC

inline constexpr jumar_ac_task_type KERNEL_TYPE_AIV_ONLY = JUMAR_AC_AIV_ONLY,
                                    KERNEL_TYPE_AIC_ONLY = JUMAR_AC_AIC_ONLY,
                                    KERNEL_TYPE_MIX_AIV_1_0 = JUMAR_AC_MIX_0_1,
                                    KERNEL_TYPE_MIX_AIC_1_0 = JUMAR_AC_MIX_1_0,
                                    KERNEL_TYPE_MIX_AIC_1_1 = JUMAR_AC_MIX_1_1,
                                    KERNEL_TYPE_MIX_AIC_1_2 = JUMAR_AC_MIX_1_2;

#define TILING_KEY_IS(key) \
    (static_cast<uint64_t>(jumar_ac_ask(JUMAR_AC_TILING_KEY)) == static_cast<uint64_t>(key))
#define KERNEL_TASK_TYPE_DEFAULT(type) jumar_ac_declare({__FILE__, __LINE__}, type, false)
#define KERNEL_TASK_TYPE(key, type) \
    (TILING_KEY_IS(key) ? jumar_ac_declare({__FILE__, __LINE__}, type, true) : void())

// The vendor's build generates GET_TILING_DATA, and a kernel that is built without it defines its own.
#define REGISTER_TILING_DEFAULT(Struct) using JumarTilingData [[maybe_unused]] = Struct
#define GET_TILING_DATA_WITH_STRUCT(Struct, name, address) \
    Struct name = ::jumar::ac::read_tiling<Struct>(address)
#if defined(JUMAR_GENERATE_TILING) && !defined(GET_TILING_DATA)
#define GET_TILING_DATA(name, address) GET_TILING_DATA_WITH_STRUCT(JumarTilingData, name, address)
#endif

inline int64_t get_block_idx()
{
    return block_idx;
}
inline int64_t get_block_num()
{
    return block_num;
}
inline int64_t get_subblockid()
{
    return jumar_ac_ask(JUMAR_AC_SUB_BLOCK);
}
inline int64_t get_subblockdim()
{
    return jumar_ac_ask(JUMAR_AC_SUB_BLOCKS);
}

namespace AscendC
{

constexpr int32_t AIC = JUMAR_CUBE, AIV = JUMAR_VECTOR;

inline int64_t GetBlockNum()
{
    return block_num;
}
inline int64_t GetSubBlockIdx()
{
    return get_subblockid();
}
inline int64_t GetSubBlockNum()
{
    return get_subblockdim();
}
inline int64_t GetTaskRatio()
{
    return get_subblockdim();
}
inline int64_t GetTaskRation()
{
    return get_subblockdim();
}
inline int64_t GetBlockIdx()
{
    return block_idx * GetTaskRatio() + GetSubBlockIdx();
}

// It rises with each call that the core makes, but is not the modelled time.
inline int64_t GetSystemCycle()
{
    return jumar_ac_ask(JUMAR_AC_CALLS);
}
inline void InitSocState()
{
    jumar_ac_reset_modes();
}

// This block's part of a tensor.
template <class T> GM_ADDR ParamOffset(GM_ADDR start, uint64_t elements)
{
    return start + GetBlockIdx() * elements * sizeof(T);
}

inline void SetSysWorkspace(GM_ADDR workspace)
{
    jumar_ac_set(JUMAR_AC_WORKSPACE, reinterpret_cast<uintptr_t>(workspace));
}

inline GM_ADDR GetSysWorkSpacePtr()
{
    return reinterpret_cast<GM_ADDR>(jumar_ac_get(JUMAR_AC_WORKSPACE));
}

inline GM_ADDR GetUserWorkspace(GM_ADDR workspace)
{
    constexpr uintptr_t system_bytes = 16 << 20;
    return reinterpret_cast<GM_ADDR>(reinterpret_cast<uintptr_t>(workspace) + system_bytes);
}

} // namespace AscendC

#endif
