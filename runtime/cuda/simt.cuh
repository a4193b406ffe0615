// What each thread of a task can do. Each op_ function has the name and the operands of its row in
// src/ir/ops.def, and its windows are single elements.
namespace jm
{

template <class B> constexpr bool is_local = false;
template <class T, u32 SIZE> constexpr bool is_local<Local<T, SIZE>> = true;

struct fn_second {
    template <class T> JM_INLINE T operator()(T, T b) const
    {
        return b;
    }
};

template <class F> JM_INLINE void with_combination(i64 combine, F visit)
{
    combine == 0   ? visit(fn_second())
    : combine == 1 ? visit(fn_add())
    : combine == 2 ? visit(fn_max())
                   : visit(fn_min());
}

template <class T> JM_INLINE T from_thread(u32 threads, T value, u32 lane)
{
    u64 bits = 0;
    memcpy(&bits, &value, sizeof value);
    if constexpr (sizeof(T) == 8)
        return bitcast<T>(__shfl_sync(threads, bits, lane));
    else
        return bitcast<T>(__shfl_sync(threads, (u32)bits, lane));
}

template <class F, class T> JM_INLINE T fold_threads(F fn, u32 threads, T value)
{
    for (u32 distance = 16; threads == ~0u && distance; distance /= 2)
        value = fn(value, from_thread(threads, value, Warp::rank() ^ distance));
    if (threads == ~0u)
        return value;
    T total = from_thread(threads, value, __ffs(threads) - 1);
    for (u32 left = threads & (threads - 1); left; left &= left - 1)
        total = fn(total, from_thread(threads, value, __ffs(left) - 1));
    return total;
}

template <class F, class W, class T> JM_INLINE T combine_into(F fn, W dst, T value)
{
    if (!dst.buffer.holds(dst.offset))
        return {};
    if constexpr (is_local<decltype(dst.buffer)>) {
        T old = dst.get(0, 0);
        return dst.put(0, 0, fn(old, value)), old;
    } else {
        return combine_atomically<F>(dst.buffer.find(dst.offset), value);
    }
}

// A warp whose threads all aim at one element makes one update.
template <class Team, class W, class T> JM_INLINE void op_accumulate(W dst, T value, i64 combine)
{
    with_combination(combine, [&](auto fn) {
        if (!is_local<decltype(dst.buffer)> && __activemask() == ~0u &&
            __all_sync(~0u, dst.offset == from_thread(~0u, dst.offset, 0))) {
            value = fold_threads(fn, ~0u, value);
            if (Warp::rank() > 0)
                return;
        }
        combine_into(fn, dst, value);
    });
}

// A thread's successive updates of one element, which then reach memory as one.
template <class Team, class B> struct Updates {
    B buffer;
    i64 combine, offset = -1;
    typename B::Element total = {};

    JM_INLINE void flush() const
    {
        if (offset >= 0)
            op_accumulate<Team>(Window(buffer, offset, 1, 1, 1, 1), total, combine);
    }
    JM_INLINE void add(i64 element, typename B::Element value)
    {
        if (element == offset)
            return with_combination(combine, [&](auto fn) { total = fn(total, value); });
        flush();
        offset = element, total = value;
    }
};

template <class Team, class B> JM_INLINE Updates<Team, B> updates_of(B buffer, i64 combine)
{
    return {buffer, combine};
}

template <class Team, class W, class T, class P>
JM_INLINE void op_fetch_accumulate(W dst, T value, i64 combine, P previous)
{
    with_combination(combine, [&](auto fn) { previous.put(0, 0, combine_into(fn, dst, value)); });
}

template <class Team, class W, class T> JM_INLINE void op_warp_reduce(W dst, T value, i64 how)
{
    with_combination(how, [&](auto fn) { dst.put(0, 0, fold_threads(fn, __activemask(), value)); });
}

template <class Team, class W> JM_INLINE void op_ballot(W dst, bool condition)
{
    dst.put(0, 0, __ballot_sync(__activemask(), condition));
}

template <class Team, class W, class T> JM_INLINE void op_shuffle(W dst, T value, u64 lane)
{
    u32 threads = __activemask();
    dst.put(0, 0, from_thread(threads, value, threads >> lane % 32 & 1 ? lane % 32 : Warp::rank()));
}

// Philox4x32-10, from Salmon and others, "Parallel random numbers: as easy as 1, 2, 3" (2011).
template <class Team, class W> JM_INLINE void op_philox(W dst, u64 seed, u64 sequence, u64 draw)
{
    u32 low = seed, high = seed >> 32, a = draw / 4, b = draw / 4 >> 32, c = sequence, d = sequence >> 32;
    for (int round = 0; round < 10; round++, low += 0x9E3779B9, high += 0xBB67AE85) {
        u64 first = a * 0xD2511F53ull, second = c * 0xCD9E8D57ull;
        a = (u32)(second >> 32) ^ b ^ low, b = second;
        c = (u32)(first >> 32) ^ d ^ high, d = first;
    }
    dst.put(0, 0, draw % 4 == 0 ? a : draw % 4 == 1 ? b : draw % 4 == 2 ? c : d);
}

} // namespace jm
