// The irregular operations, each with the name and the operands of its row in src/ir/ops.def. Every window is
// one row, and dst overlaps no source.
namespace jm
{

template <class W> constexpr u32 per_block = 32 / sizeof(typename W::Element);
template <class W> constexpr u32 per_repeat = 8 * per_block<W>;

// Where element `i` of a repeat lies, given strides in blocks.
struct Strides {
    i64 block, repeat;
    template <class W> JM_INLINE i64 at(const W &window, u32 number, u32 i) const
    {
        return window.offset + (number * repeat + i / per_block<W> * block) * per_block<W> + i % per_block<W>;
    }
    JM_INLINE bool never_collide() const
    {
        return block > 0 && repeat > 7 * block;
    }
};

// Where results may land on each other the last one counts, so one thread makes them all.
template <class Team, class F> JM_INLINE void each_result(bool are_apart, i64 repeats, u32 count, F visit)
{
    if (are_apart)
        each<Team>(bounded(repeats), count, visit);
    else if (Team::rank() == 0)
        for (u32 i = 0; i < bounded((i64)bounded(repeats) * count); i++)
            visit(i / count, i % count);
}

// The element of type T at a byte offset from a window's start, rounded down to a multiple of `unit`.
template <class T, class W> JM_INLINE T at_byte(const W &window, i64 byte, i64 unit, u32 after = 0)
{
    auto elements = view_as<T>(window);
    return elements.buffer.get(elements.offset + (byte & -unit) / (i64)sizeof(T) + after);
}

// ---- Gathers ----

template <class Team, class D, class S, class O> JM_INLINE void op_gather(D dst, S src, O offsets, i64 base)
{
    using T = typename D::Element;
    each<Team>(min(dst.cols, offsets.cols), [&](u32 i) {
        dst.put(0, i, at_byte<T>(src, base + cast<i64>(offsets.get(0, i)), sizeof(T)));
    });
}

template <class Team, class D, class S, class O> JM_INLINE void op_gather_index(D dst, S src, O indices)
{
    each<Team>(min(dst.cols, indices.cols), [&](u32 i) {
        auto index = indices.get(0, i);
        dst.put(0, i, src.buffer.get(src.offset + cast<i64>(index)));
        indices.put(0, i, fn_mul()(index, cast<decltype(index)>(sizeof(typename D::Element))));
    });
}

template <class S, class O> JM_INLINE auto gathered(const S &src, const O &offsets, u32 repeat, u32 i)
{
    return at_byte<typename S::Element>(src, cast<i64>(offsets.get(0, repeat * 8 + i / per_block<S>)), 32,
                                        i % per_block<S>);
}

template <class Team, class D, class S, class O>
JM_INLINE void op_gather_blocks(D dst, S src, O offsets, i64 repeats, i64 block_stride, i64 repeat_stride)
{
    Strides to{block_stride, repeat_stride};
    each_result<Team>(to.never_collide(), repeats, per_repeat<D>,
                      [&](u32 r, u32 i) { dst.buffer.put(to.at(dst, r, i), gathered(src, offsets, r, i)); });
}

template <class Team, class D, class S, class O, class W>
JM_INLINE void op_bilinear(D dst, S src, O offsets, W weights, i64 count, i64 h_repeats,
                           bool per_gathered_block, i64 block_stride, i64 v_offset, i64 v_repeats)
{
    bool are_apart = block_stride > 0 && v_offset >= count * block_stride;
    each_result<Team>(are_apart, v_repeats, min(bounded(count), per_repeat<D>), [&](u32 v, u32 i) {
        typename D::Element sum{};
        for (u32 h = 0, steps = min(bounded(h_repeats), 255u), step = v * steps; h < steps; h++, step++)
            sum = fn_fma()(gathered(src, offsets, step, i),
                           weights.get(0, per_gathered_block ? step * 8 + i / per_block<D> : step), sum);
        dst.buffer.put(Strides{block_stride, 0}.at(dst, 0, i) + v * v_offset, sum);
    });
}

template <class Team, class D, class S> JM_INLINE void op_pick(D dst, S src, i64 first, i64 period)
{
    each<Team>(dst.cols, [&](u32 i) {
        if (first + i * period < src.cols)
            dst.put(0, i, src.get(0, first + i * period));
    });
}

template <class Team, class D, class S, class M>
JM_INLINE void op_compress(D dst, S src, M bits, bool counted, i64 count, i64 block_stride, i64 repeats,
                           i64 repeat_stride, i64 bits_stride)
{
    u32 width = counted ? bounded(count) : per_repeat<D>, total = bounded((i64)width * bounded(repeats));
    for (u32 first = 0, written = 0; first < total && Team::rank() < 32; first += 32) {
        u32 item = first + Warp::rank(), r = item / width, i = item % width;
        bool is_kept = item < total && at_byte<u8>(bits, r * bits_stride * 32 + i / 8, 1) >> i % 8 & 1;
        u32 kept = __ballot_sync(~0u, is_kept);
        if (is_kept)
            dst.put(0, written + __popc(kept & ((1u << Warp::rank()) - 1)),
                    src.buffer.get(Strides{block_stride, repeat_stride}.at(src, r, i)));
        written += __popc(kept);
    }
}

// ---- Fills ----

template <class Team, class D, class S>
JM_INLINE void op_spread_blocks(D dst, S src, i64 repeats, i64 block_stride, i64 repeat_stride)
{
    Strides to{block_stride, repeat_stride};
    each_result<Team>(to.never_collide(), repeats, per_repeat<D>, [&](u32 r, u32 i) {
        dst.buffer.put(to.at(dst, r, i), src.get(0, r * 8 + i / per_block<D>));
    });
}

template <class Team, class D, class T>
JM_INLINE void op_fill_lanes(D dst, T value, i64 lanes, i64 repeats, i64 block_stride, i64 repeat_stride)
{
    each<Team>(bounded(repeats), min(per_repeat<D>, 64u), [&](u32 r, u32 i) {
        if (lanes >> i & 1)
            dst.buffer.put(Strides{block_stride, repeat_stride}.at(dst, r, i), value);
    });
}

template <class Team, class D> JM_INLINE void op_fill_records(D dst, i64 count)
{
    each<Team>(bounded(count), [&](u32 i) { view_as<u32>(dst).put(0, i, i % 2 ? ~0u : 0xff800000u); });
}

// ---- Reductions over blocks and repeats ----

template <class F, class S>
JM_INLINE auto fold_run(const S &src, Strides from, u32 repeat, u32 first, u32 end)
{
    auto total = widen(src.buffer.get(from.at(src, repeat, first)));
    for (u32 i = first + 1; i < end; i++)
        total = F()(total, widen(src.buffer.get(from.at(src, repeat, i))));
    return total;
}

template <class Team, class F, class D, class S>
JM_INLINE void reduce_blocks(D dst, S src, i64 count, i64 repeats, i64 dst_stride, i64 block_stride,
                             i64 repeat_stride)
{
    u32 width = min(bounded(count), per_repeat<S>);
    each_result<Team>(
        dst_stride > 0, repeats, (width + per_block<S> - 1) / per_block<S>, [&](u32 r, u32 block) {
            u32 first = block * per_block<S>;
            auto total =
                fold_run<F>(src, {block_stride, repeat_stride}, r, first, min(first + per_block<S>, width));
            dst.put(0, r * dst_stride * 8 + block, cast<typename D::Element>(total));
        });
}

enum Order { value_then_position, position_then_value, only_value, only_position };

template <class Team, class F, class D, class S>
JM_INLINE void reduce_repeats(D dst, S src, i64 count, i64 repeats, i64 dst_stride, i64 block_stride,
                              i64 repeat_stride, i64 order = only_value)
{
    using T = typename D::Element;
    u32 width = min(bounded(count), per_repeat<S>);
    Strides from{block_stride, repeat_stride};
    each_result<Team>(dst_stride > 0, repeats, width > 0, [&](u32 r, u32) {
        auto total = fold_run<F>(src, from, r, 0, width);
        if (order == only_value)
            return dst.put(0, r * dst_stride, cast<T>(total));
        u64 position = 0;
        for (; position + 1 < width; position++)
            if (auto value = widen(src.buffer.get(from.at(src, r, position)));
                value == total || value != value)
                break;
        // A position alone takes at least 32 bits.
        u32 slots = order != only_position || sizeof(T) < 4 ? 2 : 1, first = r * dst_stride * slots;
        dst.put(0, first + (order == value_then_position), bitcast<T>(position));
        if (slots == 2)
            dst.put(0, first + (order != value_then_position), order == only_position ? T{} : cast<T>(total));
    });
}

// clang-format off
template <class Team, class... A> JM_INLINE void op_block_sum(A... args) { reduce_blocks<Team, fn_add>(args...); }
template <class Team, class... A> JM_INLINE void op_block_max(A... args) { reduce_blocks<Team, fn_max>(args...); }
template <class Team, class... A> JM_INLINE void op_block_min(A... args) { reduce_blocks<Team, fn_min>(args...); }
template <class Team, class... A> JM_INLINE void op_repeat_sum(A... args) { reduce_repeats<Team, fn_add>(args...); }
template <class Team, class... A> JM_INLINE void op_repeat_max(A... args) { reduce_repeats<Team, fn_max>(args...); }
template <class Team, class... A> JM_INLINE void op_repeat_min(A... args) { reduce_repeats<Team, fn_min>(args...); }
// clang-format on

template <class Team, class D, class S>
JM_INLINE void op_strided_sum(D dst, S src, i64 count, i64 repeats, i64 repeat_stride)
{
    if (Team::rank() >= 32)
        return;
    decltype(widen(src.get(0, 0))) total = 0;
    each<Warp>(bounded(repeats), min(bounded(count), per_repeat<S>), [&](u32 r, u32 i) {
        total += widen(src.buffer.get(Strides{1, repeat_stride}.at(src, r, i)));
    });
    for (u32 distance = 16; distance; distance /= 2)
        total += from_lane(total, Warp::rank() ^ distance);
    if (Team::rank() == 0)
        dst.put(0, 0, cast<typename D::Element>(total));
}

// ---- Sorting: descending and stable, with NaN above everything. Each element counts those before it. ----

template <class T> JM_INLINE bool precedes(T a, T b, bool wins_tie)
{
    auto x = widen(a), y = widen(b);
    return wins_tie ? x >= y || x != x : x > y || (x != x && y == y);
}

template <class F> JM_INLINE u32 rank_of(u32 i, u32 first, u32 end, F value_at)
{
    auto value = value_at(i);
    u32 rank = 0;
    for (u32 other = first; other < i; other++)
        rank += precedes(value_at(other), value, true);
    for (u32 other = i + 1; other < end; other++)
        rank += precedes(value_at(other), value, false);
    return rank;
}

template <class Team, class D, class S> JM_INLINE void op_sort(D dst, S src, i64 count, i64 keep)
{
    using T = typename D::Element;
    const T lowest = cast<T>(bitcast<f32>(0xff800000u));
    u32 held = min(bounded(count), decltype(src.buffer)::size);
    each<Team>((held + 31) / 32 * 32, [&](u32 i) {
        u32 rank = i < held ? rank_of(i, 0, held, [&](u32 other) { return src.get(0, other); }) : i;
        if (rank < keep) {
            dst.put(0, 2 * rank, i < held ? src.get(0, i) : lowest);
            dst.put(0, 2 * rank + 1, cast<T>(i));
        }
        if (i >= held && same<T, f32>)
            src.put(0, i, lowest);
    });
}

template <class Team, class D, class S, class G> JM_INLINE void op_sort32(D dst, S src, G tags)
{
    each<Team>(src.cols, [&](u32 i) {
        u32 first = i / 32 * 32, word = 0;
        u32 rank = rank_of(i, first, min(first + 32, src.cols), [&](u32 other) { return src.get(0, other); });
        auto value = src.get(0, i);
        memcpy(&word, &value, sizeof value);
        view_as<u64>(dst).put(0, first + rank, (u64)view_as<u32>(tags).get(0, i) << 32 | word);
    });
}

// How many of a list's records come before one with this value.
template <class L, class T> JM_INLINE u32 records_before(const L &list, T value, bool wins_tie)
{
    u32 low = 0;
    for (u32 high = list.cols; low < high;)
        if (u32 middle = (low + high) / 2; precedes(bitcast<T>(list.get(0, middle)), value, wins_tie))
            low = middle + 1;
        else
            high = middle;
    return low;
}

template <class Team, class D, class... L> JM_INLINE void op_merge(D dst, L... lists)
{
    int own = 0;
    auto place = [&](auto records) {
        each<Team>(records.cols, [&](u32 i) {
            u64 record = records.get(0, i);
            u32 rank = i;
            int other = 0;
            ((rank += other == own ? 0
                                   : records_before(view_as<u64>(lists), bitcast<typename D::Element>(record),
                                                    other < own),
              other++),
             ...);
            view_as<u64>(dst).put(0, rank, record);
        });
        own++;
    };
    (place(view_as<u64>(lists)), ...);
}

} // namespace jm
