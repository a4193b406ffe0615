// What cores tell each other and the host, through the launch's workspace.
//
// No wait can hang the GPU. A core that has waited long counts itself as stalled, as does one that is done.
// When all are stalled and nothing moves, the launch is stopped and the host reports a deadlock.
namespace jm
{

constexpr u32 patience = 1 << 12; // looks at a flag, of about a microsecond each

template <class T> JM_INLINE T peek(const T &place)
{
    return *(const volatile T *)&place;
}

// For loops that may never end.
template <bool AS_A_BLOCK> JM_INLINE bool is_called_off(u8 *workspace, u32 trips)
{
    asm volatile("" ::: "memory"); // the loop may be waiting for another core's store
    if (trips % patience != 0)
        return false;
    bool is_stopped = peek(((jm_cuda_status *)workspace)->is_stopped);
    return AS_A_BLOCK ? __syncthreads_or(is_stopped) : is_stopped;
}

JM_INLINE void retire(u8 *workspace)
{
    if (threadIdx.x == 0)
        atomicAdd(&((jm_cuda_status *)workspace)->stalled, 1);
}

// CUBES and VECTORS count the cores of a block that have a program. LINKS: the chip has flags of mode 4.
template <int CUBES, int VECTORS, bool LINKS> struct Core {
    const jm_cuda_header &header;
    jm_cuda_status &status;
    u32 block, number; // within the block: 0 is the Cube core
    u32 meetings[2] = {}, logged = 0, turn = 0;

    JM_INLINE Core(const jm_cuda_header &launch, u8 *workspace, u32 block_id, u32 role)
        : header(launch), status(*(jm_cuda_status *)workspace), block(block_id), number(role + !CUBES)
    {
    }
    JM_INLINE jm_cuda_flags &flags(u32 of_block) const
    {
        return ((jm_cuda_flags *)(&status + 1))[of_block];
    }

    JM_INLINE void fail(u32 site, bool is_deadlock = false) const
    {
        if (atomicCAS(&status.fault_site, 0, site + 1) == 0) {
            status.fault_core = block * JM_CUDA_CORES + number;
            status.is_deadlock = is_deadlock;
        }
        atomicExch(&status.is_stopped, 1);
    }

    template <class F> JM_INLINE bool spin(u32 site, F is_ready) const
    {
        for (u32 looks = 0; looks < patience; looks++)
            if (is_ready())
                return true;
        atomicAdd(&status.stalled, 1);
        for (u32 quiet = 0, seen = 0; !is_ready(); __nanosleep(1000)) {
            u32 progress = peek(status.progress);
            quiet = progress == seen && peek(status.stalled) == gridDim.x ? quiet + 1 : 0;
            seen = progress;
            if (quiet == 8 * patience)
                fail(site, true);
            if (peek(status.is_stopped))
                return false;
        }
        atomicSub(&status.stalled, 1);
        atomicAdd(&status.progress, 1);
        return true;
    }

    // The first thread acts for the core. False ends the kernel.
    template <class F> JM_INLINE bool acquire(F act) const
    {
        bool goes_on = true;
        if (threadIdx.x == 0) {
            goes_on = act();
            __threadfence();
        }
        return __syncthreads_and(goes_on);
    }

    JM_INLINE void signal(u32 of_block, bool cubes, u32 slot) const
    {
        for (u32 core = !cubes; core < (cubes ? 1 : JM_CUDA_CORES); core++)
            atomicAdd(&flags(of_block).signals[core][slot], 1);
    }

    // Whether this set is the one that both Vector cores have now made.
    JM_INLINE bool completes_pair(u32 mode, u32 slot) const
    {
        if (VECTORS < 2)
            return true;
        int step = number == 1 ? 1 : -1;
        bool completes = atomicAdd(&flags(block).lead[mode - 1][slot], step) * step < 0;
        __threadfence();
        return completes;
    }

    JM_INLINE void set_for_all(u32 slot) const
    {
        u32 round = flags(block).rounds[number][slot]++, cores = header.blocks * (number ? VECTORS : 1);
        if (atomicInc(&status.rounds[number > 0][slot][round % JM_CUDA_ROUNDS], cores - 1) != cores - 1)
            return;
        __threadfence();
        for (u32 each_block = 0; each_block < header.blocks; each_block++)
            signal(each_block, number == 0, slot);
    }

    // The chip keeps four bits of a user's id. On the 950 a fifth lets the Cube core name a Vector core.
    JM_INLINE u32 slot_of(bool is_generated, u64 id, bool may_name_a_vector) const
    {
        return 2 * (is_generated ? id : id % (may_name_a_vector && number == 0 ? 32 : 16)) + is_generated;
    }

    JM_INLINE bool set_flag(u32 site, bool is_generated, u64 id, u64 mode) const
    {
        constexpr u32 second_vector = 2 * 16;
        if (id >= (is_generated ? JM_CUDA_FLAG_IDS / 2 : 256) || (mode > 2 && !(mode == 4 && LINKS)))
            return fail(site), false;
        u32 slot = slot_of(is_generated, id, mode == 4);
        if (threadIdx.x > 0)
            return true;
        __threadfence();
        if (mode == 0)
            set_for_all(slot);
        else if (mode == 4 && number == 0)
            atomicAdd(&flags(block).signals[1 + slot / second_vector][slot % second_vector], 1);
        else if (mode == 4)
            signal(block, true, slot | (number - 1) * second_vector);
        else if (number == 0 ? mode == 2 : completes_pair(mode, slot))
            signal(block, mode == 2 && number > 0, slot);
        return true;
    }

    JM_INLINE bool wait_flag(u32 site, bool is_generated, u64 id) const
    {
        if (id >= (is_generated ? JM_CUDA_FLAG_IDS / 2 : 256))
            return fail(site), false;
        int &signals = flags(block).signals[number][slot_of(is_generated, id, LINKS)];
        return acquire(
            [&] { return spin(site, [&] { return peek(signals) > 0; }) && (atomicSub(&signals, 1), true); });
    }

    JM_INLINE bool sync_all(u32 site, bool own_kind)
    {
        u32 &arrivals = status.meetings[own_kind ? number > 0 : 2];
        u32 cores = !own_kind ? CUBES + VECTORS : number ? VECTORS : 1;
        u32 goal = (own_kind ? ++meetings[0] : ++meetings[1]) * cores * header.blocks;
        return acquire([&] {
            __threadfence();
            atomicAdd(&arrivals, 1);
            return spin(site, [&] { return peek(arrivals) >= goal; });
        });
    }

    // ---- The log. The first warp writes for the core, and a task's threads for themselves. ----

    template <class T> static JM_INLINE u64 word_of(T value)
    {
        u64 word = 0;
        memcpy(&word, &value, sizeof value);
        return word;
    }

    static constexpr u32 no_lane = ~0u;

    // Returns where the data goes, or null when there is no more room.
    template <class... T> JM_INLINE u8 *record(u32 site, u32 lane, u32 data_bytes, T... values)
    {
        turn += lane == no_lane;
        u32 bytes = sizeof(jm_cuda_record) + 8 * sizeof...(T) + (data_bytes + 7) / 8 * 8;
        u8 *data = nullptr;
        if ((lane != no_lane || threadIdx.x == 0) && logged < JM_CUDA_CORE_LOG_BYTES) {
            logged += bytes;
            u64 place = atomicAdd(&status.logged_bytes, (u64)bytes);
            if (place + bytes <= header.log_bytes) {
                auto *start = (jm_cuda_record *)((u8 *)&status + header.log_offset + place);
                *start = {site, block * JM_CUDA_CORES + number, bytes, data_bytes, turn, lane};
                u64 *word = (u64 *)(start + 1);
                ((*word++ = word_of(values)), ...);
                data = (u8 *)word;
            } else if (place < header.log_bytes) {
                ((jm_cuda_record *)((u8 *)&status + header.log_offset + place))->bytes = 0;
            }
        }
        return lane == no_lane ? (u8 *)from_lane((u64)data, 0) : data;
    }

    // A dump reads in storage order, from the place of its first element on.
    template <class B, class... T>
    JM_INLINE void dump(u32 site, u32 lane, B buffer, i64 size, i64 offset, i64 count, T... values)
    {
        using Element = typename B::Element;
        i64 first = buffer.holds(offset) ? buffer.find(offset) - buffer.data : size;
        u32 held = bounded(min(min(count, size - first), (i64)(JM_CUDA_DUMP_BYTES / sizeof(Element))));
        if (auto *data = (Element *)record(site, lane, held * sizeof(Element), values...))
            for (u32 i = lane == no_lane ? Warp::rank() : 0; i < held; i += lane == no_lane ? 32 : 1)
                data[i] = buffer.data[first + i];
    }
};

} // namespace jm
