// Flags and barriers, within a core and between cores.
#ifndef JUMAR_AC_SYNC_H
#define JUMAR_AC_SYNC_H

#include "tensors.h"

enum pipe_t {
    PIPE_S = JUMAR_S,
    PIPE_V = JUMAR_V,
    PIPE_M = JUMAR_M,
    PIPE_MTE1 = JUMAR_MTE1,
    PIPE_MTE2 = JUMAR_MTE2,
    PIPE_MTE3 = JUMAR_MTE3,
    PIPE_FIX = JUMAR_FIX,
    PIPE_ALL = JUMAR_PIPES
};

enum event_t : int32_t {
    EVENT_ID0,
    EVENT_ID1,
    EVENT_ID2,
    EVENT_ID3,
    EVENT_ID4,
    EVENT_ID5,
    EVENT_ID6,
    EVENT_ID7
};

inline void set_flag(pipe_t from, pipe_t to, int64_t id, JUMAR_AT)
{
    jumar_ac_set_flag(at, from, to, id);
}
inline void wait_flag(pipe_t from, pipe_t to, int64_t id, JUMAR_AT)
{
    jumar_ac_wait_flag(at, from, to, id);
}
inline void pipe_barrier(pipe_t pipe, JUMAR_AT)
{
    jumar_ac_barrier(at, pipe);
}

namespace AscendC
{

using TEventID = int8_t;

#define JUMAR_EVENT(from, to) from##_##to = JUMAR_##from * JUMAR_PIPES + JUMAR_##to
#define JUMAR_EVENTS(a, b) JUMAR_EVENT(a, b), JUMAR_EVENT(b, a)
enum class HardEvent : uint8_t {
    JUMAR_EVENTS(MTE2, V),
    JUMAR_EVENTS(MTE3, V),
    JUMAR_EVENTS(MTE2, MTE3),
    JUMAR_EVENTS(S, V),
    JUMAR_EVENTS(S, MTE2),
    JUMAR_EVENTS(S, MTE3),
    JUMAR_EVENTS(MTE2, MTE1),
    JUMAR_EVENTS(MTE2, M),
    JUMAR_EVENTS(MTE2, FIX),
    JUMAR_EVENTS(MTE1, M),
    JUMAR_EVENTS(MTE1, MTE3),
    JUMAR_EVENTS(MTE1, FIX),
    JUMAR_EVENTS(M, FIX),
    JUMAR_EVENT(V, V),
    JUMAR_EVENT(FIX, S),
    JUMAR_EVENT(M, S),
    JUMAR_EVENT(FIX, MTE3),
    JUMAR_EVENT(FIX, FIX)
};
#undef JUMAR_EVENTS
#undef JUMAR_EVENT

} // namespace AscendC

namespace jumar::ac
{

constexpr int source_of(AscendC::HardEvent event)
{
    return static_cast<int>(event) / JUMAR_PIPES;
}
constexpr int target_of(AscendC::HardEvent event)
{
    return static_cast<int>(event) % JUMAR_PIPES;
}

} // namespace jumar::ac

namespace AscendC
{

template <HardEvent event> void SetFlag(int64_t id, JUMAR_AT)
{
    jumar_ac_set_flag(at, jumar::ac::source_of(event), jumar::ac::target_of(event), id);
}

template <HardEvent event> void WaitFlag(int64_t id, JUMAR_AT)
{
    jumar_ac_wait_flag(at, jumar::ac::source_of(event), jumar::ac::target_of(event), id);
}

template <pipe_t pipe> void PipeBarrier(JUMAR_AT)
{
    jumar_ac_barrier(at, pipe);
}

template <uint8_t mode, pipe_t pipe> void CrossCoreSetFlag(int64_t id, JUMAR_AT)
{
    jumar_ac_set_cross_flag(at, mode, pipe, id);
}

template <uint8_t mode = 0, pipe_t pipe = PIPE_S> void CrossCoreWaitFlag(int64_t id, JUMAR_AT)
{
    jumar_ac_wait_cross_flag(at, pipe, id);
}

template <bool isAIVOnly = true> void SyncAll(JUMAR_AT)
{
    jumar_ac_sync_all(at, isAIVOnly, 0);
}

template <bool isAIVOnly = true>
void SyncAll(const GlobalTensor<int32_t> &, const LocalTensor<int32_t> &, int64_t usedCores = 0, JUMAR_AT)
{
    jumar_ac_sync_all(at, isAIVOnly, usedCores);
}

template <bool isAIVOnly = true>
void IBSet(const GlobalTensor<int32_t> &workspace, const LocalTensor<int32_t> &, int64_t block, int64_t id,
           JUMAR_AT)
{
    jumar_ac_signal(at, &workspace.raw, block, id, true);
}

template <bool isAIVOnly = true>
void IBWait(const GlobalTensor<int32_t> &workspace, const LocalTensor<int32_t> &, int64_t block, int64_t id,
            JUMAR_AT)
{
    jumar_ac_signal(at, &workspace.raw, block, id, false);
}

} // namespace AscendC

#endif
