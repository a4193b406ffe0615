// Hopper's copy engine, which brings whole tiles of a tensor into shared memory at one thread's word.
namespace jm
{

constexpr u32 ring_size = 4, map_bytes = 128;
__shared__ u64 stage_is_full[ring_size], stage_is_free[ring_size];
__shared__ __align__(map_bytes) u32 map_draft[map_bytes / 4];

// Counts the groups of copies that a loop starts and awaits, of which at most `ring_size` are under way. Each
// warp reports to its barriers and none waits for another's latest step, so the two groups of warps
// take turns on the tensor cores.
struct Ring {
    u32 started = 0, arrived = 0;
    u32 turn = 0;          // of the warps, to start a panel of this group
    bool is_mixed = false; // the threads had to make some copy themselves

    JM_INLINE Ring()
    {
        if (threadIdx.x < ring_size)
            asm volatile("mbarrier.init.shared::cta.b64 [%0], 8;\n"
                         "mbarrier.init.shared::cta.b64 [%1], 8;" ::"r"(barrier(stage_is_full, threadIdx.x)),
                         "r"(barrier(stage_is_free, threadIdx.x))
                         : "memory");
    }
    static JM_INLINE u32 barrier(u64 *barriers, u32 group)
    {
        return __cvta_generic_to_shared(&barriers[group % ring_size]);
    }
    static JM_INLINE void report(u64 *barriers, u32 group)
    {
        if (Warp::rank() == 0)
            asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(barrier(barriers, group))
                         : "memory");
    }
    // A new barrier counts as having seen group -1.
    static JM_INLINE void await(u64 *barriers, u32 group)
    {
        for (u32 is_done = 0; !is_done;)
            asm volatile("{ .reg .pred p; mbarrier.try_wait.parity.shared::cta.b64 p, [%1], %2; "
                         "selp.u32 %0, 1, 0, p; }"
                         : "=r"(is_done)
                         : "r"(barrier(barriers, group)), "r"(group / ring_size % 2)
                         : "memory");
    }

    JM_INLINE void close_group()
    {
        report(stage_is_full, started++);
        turn = 0;
    }
    // For the oldest group. True when it may have the threads' own copies too.
    JM_INLINE bool await()
    {
        await(stage_is_full, arrived++);
        return is_mixed;
    }
    // Until all warps have finished with the group before that one.
    JM_INLINE void await_room()
    {
        await(stage_is_free, arrived - 2);
    }
    JM_INLINE void release()
    {
        await_products();
        report(stage_is_free, arrived - 1);
    }
};

#define JM_SET_FIELD(field, bits, operands, ...)                                                    \
    asm volatile("tensormap.replace.tile." field ".shared::cta.b1024.b" bits " [%0], " operands ";" \
                 :                                                                                  \
                 : "r"(draft), __VA_ARGS__                                                          \
                 : "memory")

// One tensor as the engine sees it: rows of 16-bit elements, read in panels of 128 bytes.
struct TensorMap {
    u8 *place; // in global memory
    i64 pitch = 0;
    u32 rows = 0;

    JM_INLINE TensorMap(u8 *memory) : place(memory)
    {
    }
    // The first warp writes it.
    JM_INLINE void describe(const void *data, u32 panel_rows) const
    {
        u32 draft = __cvta_generic_to_shared(map_draft);
        map_draft[Warp::rank()] = 0;
        __syncwarp();
        if (Warp::rank() == 0) {
            JM_SET_FIELD("global_address", "64", "%1", "l"(data));
            JM_SET_FIELD("rank", "32", "%1", "n"(1));
            JM_SET_FIELD("box_dim", "32", "0, %1", "r"(64));
            JM_SET_FIELD("box_dim", "32", "1, %1", "r"(panel_rows));
            JM_SET_FIELD("global_dim", "32", "0, %1", "r"((u32)pitch));
            JM_SET_FIELD("global_dim", "32", "1, %1", "r"(rows));
            JM_SET_FIELD("global_stride", "64", "0, %1", "l"(pitch * 2));
            JM_SET_FIELD("element_stride", "32", "0, %1", "r"(1));
            JM_SET_FIELD("element_stride", "32", "1, %1", "r"(1));
            JM_SET_FIELD("elemtype", "32", "%1", "n"(1));
            JM_SET_FIELD("swizzle_mode", "32", "%1", "n"(3));
        }
        __syncwarp();
        asm volatile("tensormap.cp_fenceproxy.global.shared::cta.tensormap::generic.release.gpu.sync.aligned "
                     "[%0], [%1], 128;\n"
                     "cp.async.bulk.commit_group;\n"
                     "cp.async.bulk.wait_group.read 0;" ::"l"(place),
                     "r"(draft)
                     : "memory");
    }
};

template <u32 ROWS, class S> JM_INLINE void make_map(TensorMap &map, const S &src)
{
    // Earlier compilers take the stride in other units.
    if (__CUDACC_VER_MAJOR__ * 100 + __CUDACC_VER_MINOR__ < 1205 || src.pitch < 64 || src.pitch >= 1 << 30 ||
        src.pitch % 8 != 0 || !src.buffer.is_aligned(16) || src.buffer.size < ROWS * src.pitch)
        return;
    map.pitch = src.pitch;
    map.rows = min(src.buffer.size / src.pitch, 1ll << 30);
    if (threadIdx.x < 32)
        map.describe(src.buffer.data, ROWS);
    __syncthreads();
    asm volatile("fence.proxy.tensormap::generic.acquire.gpu [%0], 128;" ::"l"(map.place) : "memory");
}

// As start_copy, into a buffer of ROWS rows whose other elements become zeros. The engine supplies those past
// the edges of its map, which keeps the first pitch that it meets.
template <class Team, u32 ROWS, class D, class S>
JM_INLINE void start_bulk_copy(Ring &ring, TensorMap &map, D dst, S src)
{
    using L = typename D::Layout;
    constexpr u32 cols = L::across * L::width;
    if (!map.pitch)
        make_map<ROWS>(map, src);
    u32 pitch = src.pitch | !src.pitch;
    u64 row = (u64)src.offset / pitch;
    u32 col = src.offset - row * pitch;
    if (map.pitch != src.pitch || row >= map.rows || col % 8 != 0 || src.step != 1 ||
        dst.rows != min(ROWS, map.rows - (u32)row) || dst.cols != min(cols, pitch - col)) {
        ring.is_mixed = true;
        if (dst.rows < ROWS || dst.cols < cols) {
            each<Team>(ROWS * cols / 8, [&](u32 i) {
                Window(dst.buffer, 0, 1, ROWS * cols, 0, 1).template pack<8>(0, 8 * i) = {};
            });
            Team::meet();
        }
        return start_copy<Team>(dst, src, false);
    }
    u32 full = Ring::barrier(stage_is_full, ring.started), to = __cvta_generic_to_shared(dst.buffer.data);
    if (Warp::rank() == 0)
#pragma unroll 1
        for (u32 panel = (Team::rank() / 32 - ring.turn) % 8; panel < L::across; panel += 8)
            asm volatile("mbarrier.expect_tx.shared::cta.b64 [%4], %5;\n"
                         "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes "
                         "[%0], [%1, {%2, %3}], [%4];" ::"r"(to + panel * L::height * L::bytes),
                         "l"(map.place), "r"(col + panel * L::width), "r"((u32)row), "r"(full),
                         "n"(ROWS * L::bytes)
                         : "memory");
    ring.turn += L::across;
}

} // namespace jm
