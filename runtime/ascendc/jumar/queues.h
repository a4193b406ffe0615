// TPipe, and the queues, buffers and pools that it gives memory to.
#ifndef JUMAR_AC_QUEUES_H
#define JUMAR_AC_QUEUES_H

#include "sync.h"

namespace jumar::ac
{

using AscendC::TPosition;

// The two ends of a TQue at a position.
constexpr TPosition queue_source(TPosition position)
{
    switch (position) {
    case TPosition::VECOUT:
    case TPosition::VECCALC:
    case TPosition::CO1:
        return position;
    case TPosition::A2:
    case TPosition::B2:
    case TPosition::C2:
    case TPosition::C2PIPE2GM:
        return TPosition::A1;
    default:
        return TPosition::GM;
    }
}

constexpr TPosition queue_target(TPosition position)
{
    return position == TPosition::VECOUT ? TPosition::GM
           : position == TPosition::CO1  ? TPosition::CO2
                                         : position;
}

template <class T> AscendC::LocalTensor<T> local(const jumar_ac_tensor &memory)
{
    AscendC::LocalTensor<T> tensor;
    tensor.Adopt(memory);
    return tensor;
}

} // namespace jumar::ac

namespace AscendC
{

template <TPosition source, TPosition target, int32_t depth, auto mask = 0> struct TQueBind {
    template <class T> LocalTensor<T> AllocTensor(JUMAR_AT)
    {
        static_assert(depth != 0, "at depth 0, call AllocTensor<T>(tensor)");
        return jumar::ac::local<T>(jumar_ac_alloc(at, &raw));
    }

    template <class T> void AllocTensor(LocalTensor<T> &tensor, JUMAR_AT)
    {
        static_assert(depth == 0, "AllocTensor<T>(tensor) needs a queue of depth 0");
        tensor.Adopt(jumar_ac_alloc(at, &raw));
    }

    template <class T> bool EnQue(const LocalTensor<T> &tensor, JUMAR_AT)
    {
        jumar_ac_enqueue(at, &raw, &tensor.raw, jumar::ac::position_of(source),
                         jumar::ac::position_of(target));
        return true;
    }

    template <TPosition from, TPosition to, class T> bool EnQue(const LocalTensor<T> &tensor, JUMAR_AT)
    {
        static_assert(depth != 0, "at depth 0, EnQue cannot choose its event");
        jumar_ac_enqueue(at, &raw, &tensor.raw, jumar::ac::position_of(from), jumar::ac::position_of(to));
        return true;
    }

    template <class T> LocalTensor<T> DeQue(JUMAR_AT)
    {
        static_assert(depth != 0, "at depth 0, call DeQue<T>(tensor)");
        jumar_ac_tensor oldest = {};
        jumar_ac_dequeue(at, &raw, &oldest);
        return jumar::ac::local<T>(oldest);
    }

    template <TPosition from, TPosition to, class T> LocalTensor<T> DeQue(JUMAR_AT)
    {
        return DeQue<T>(at);
    }

    template <class T> void DeQue(LocalTensor<T> &tensor, JUMAR_AT)
    {
        static_assert(depth == 0, "DeQue<T>(tensor) needs a queue of depth 0");
        jumar_ac_dequeue(at, &raw, &tensor.raw);
    }

    void FreeAllEvent(JUMAR_AT)
    {
        static_assert(depth != 0, "a queue of depth 0 keeps its events");
        jumar_ac_free_events(at, &raw);
    }

    template <class T> void FreeTensor(const LocalTensor<T> &tensor, JUMAR_AT)
    {
        jumar_ac_free(at, &tensor.raw);
    }
    bool HasIdleBuffer(JUMAR_AT) const
    {
        return jumar_ac_has_idle_buffer(at, &raw);
    }
    bool HasTensorInQue() const
    {
        return raw.length > 0;
    }
    bool VacantInQue() const
    {
        return raw.length < depth;
    }
    int32_t GetTensorCountInQue() const
    {
        return raw.length;
    }

    jumar_ac_queue raw = {
        static_cast<int32_t>(source), static_cast<int32_t>(target), depth, 0, 0, 0, 0, {}, {}};
};

template <TPosition position, int32_t depth, auto mask = 0>
struct TQue : TQueBind<jumar::ac::queue_source(position), jumar::ac::queue_target(position), depth, mask> {};

template <TPosition position = TPosition::LCM> struct TBuf {
    template <class T> LocalTensor<T> Get() const
    {
        return jumar::ac::local<T>(raw);
    }

    template <class T> LocalTensor<T> Get(uint32_t elements) const
    {
        LocalTensor<T> tensor = Get<T>();
        tensor.SetSize(elements);
        return tensor;
    }

    template <class T> LocalTensor<T> GetWithOffset(int64_t elements, int64_t offset, JUMAR_AT) const
    {
        return jumar::ac::local<T>(jumar_ac_part(at, &raw, offset, elements * sizeof(T)));
    }

    template <class T> void FreeTensor(const LocalTensor<T> &)
    {
    }

    jumar_ac_tensor raw = {nullptr, 0, 0, 0, static_cast<int16_t>(position), 0, 0};
};

} // namespace AscendC

namespace jumar::ac
{

// What a TPipe and a TBufPool share. The TPipe has no pool of its own.
template <bool is_pool> struct Allocator {
    template <TPosition source, TPosition target, int32_t depth, auto mask>
    bool InitBuffer(AscendC::TQueBind<source, target, depth, mask> &queue, int64_t count, int64_t bytes,
                    JUMAR_AT)
    {
        jumar_ac_init_queue(at, pool(), &queue.raw, count, bytes);
        return true;
    }

    template <TPosition position> bool InitBuffer(AscendC::TBuf<position> &buffer, int64_t bytes, JUMAR_AT)
    {
        buffer.raw = jumar_ac_init_buffer(at, pool(), position_of(position), bytes);
        return true;
    }

    bool InitBufPool(Allocator<true> &part, int64_t bytes, JUMAR_AT)
    {
        jumar_ac_init_pool(at, pool(), &part.raw, bytes, nullptr);
        return true;
    }

    bool InitBufPool(Allocator<true> &part, int64_t bytes, Allocator<true> &shared, JUMAR_AT)
    {
        jumar_ac_init_pool(at, pool(), &part.raw, bytes, &shared.raw);
        return true;
    }

    void Reset(JUMAR_AT)
    {
        jumar_ac_reset_pool(at, pool());
    }

    jumar_ac_pool raw = {};

  private:
    jumar_ac_pool *pool()
    {
        return is_pool ? &raw : nullptr;
    }
};

} // namespace jumar::ac

namespace AscendC
{

template <TPosition position, uint32_t buffers = 4> struct TBufPool : jumar::ac::Allocator<true> {
    TBufPool()
    {
        raw.position = static_cast<int32_t>(position);
    }
};

class TPipe : public jumar::ac::Allocator<false>
{
  public:
    TPipe(JUMAR_AT) : made_at(at)
    {
        Init(at);
    }
    TPipe(const TPipe &) = delete;
    ~TPipe()
    {
        Destroy(made_at);
    }

    void Init(JUMAR_AT)
    {
        if (jumar_ac_get(JUMAR_AC_PIPE) != reinterpret_cast<uintptr_t>(this))
            jumar_ac_open_pipe(at, this);
    }

    void Destroy(JUMAR_AT)
    {
        jumar_ac_close_pipe(at, this);
    }

    template <HardEvent event> TEventID AllocEventID(JUMAR_AT)
    {
        return Find(event, true, at);
    }
    template <HardEvent event> TEventID FetchEventID(JUMAR_AT)
    {
        return Find(event, false, at);
    }
    TEventID FetchEventID(HardEvent event, JUMAR_AT)
    {
        return Find(event, false, at);
    }

    template <HardEvent event> void ReleaseEventID(int64_t id, JUMAR_AT)
    {
        jumar_ac_release_event(at, jumar::ac::source_of(event), jumar::ac::target_of(event), id);
    }

  private:
    static TEventID Find(HardEvent event, bool reserves, jumar_ac_site at)
    {
        return static_cast<TEventID>(
            jumar_ac_find_event(at, jumar::ac::source_of(event), jumar::ac::target_of(event), reserves));
    }

    jumar::ac::Site made_at;
};

template <class T, TPosition position> bool PopStackBuffer(LocalTensor<T> &tensor, JUMAR_AT)
{
    tensor.Adopt(jumar_ac_spare(at, jumar::ac::position_of(position)));
    return true;
}

} // namespace AscendC

// Kernels call it with and without the namespace.
inline AscendC::TPipe *GetTPipePtr()
{
    return reinterpret_cast<AscendC::TPipe *>(jumar_ac_get(JUMAR_AC_PIPE));
}

namespace AscendC
{
using ::GetTPipePtr;
}

#endif
