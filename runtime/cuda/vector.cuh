// The regular forms: maps, transfers, bit masks and reductions. Each has a path that moves 16 bytes at a
// time, and one that checks every element; constant windows leave only one of them in the code.
namespace jm
{

template <class... W> __device__ constexpr int lanes_of()
{
    int widest = 1;
    ((widest = sizeof(typename W::Element) > widest ? sizeof(typename W::Element) : widest), ...);
    return 16 / widest;
}

template <class T, int N, class F, class... P> JM_INLINE Pack<T, N> lanewise(F fn, P... inputs)
{
    Pack<T, N> result;
#pragma unroll
    for (int i = 0; i < N; i++)
        result.lane[i] = fn(inputs.lane[i]...);
    return result;
}

// When dst may overlap an input, each round's reads precede its writes, and rounds go in the safe direction.
template <class Team, bool OVERLAPS, int UNROLL, class Compute, class Store>
JM_INLINE void produce(u32 rows, u32 cols, Compute compute, Store store, bool backwards = false)
{
    if constexpr (OVERLAPS) {
        for (u32 done = 0, count = bounded((i64)rows * cols); done < count; done += Team::size) {
            u32 turn = min(done + Team::rank(), count - 1), i = backwards ? count - 1 - turn : turn;
            u32 row = rows == 1 ? 0 : i / cols, col = i - row * cols;
            auto value = compute(row, col);
            Team::meet();
            if (done + Team::rank() < count)
                store(row, col, value);
        }
    } else {
        each<Team, UNROLL>(rows, cols, [&](u32 row, u32 col) { store(row, col, compute(row, col)); });
    }
}

// Whether writing dst from its start on would overwrite elements of the input before they are read.
template <class D, class B> JM_INLINE bool overtakes(const D &dst, const Window<B> &input)
{
    u8 *first = (u8 *)(dst.buffer.data + dst.offset), *start = (u8 *)(input.buffer.data + input.offset);
    u8 *end = (u8 *)(input.buffer.data + input.index(dst.rows - 1, dst.cols - 1) + 1);
    return first < end &&
           (first > start || (first == start && sizeof(*dst.buffer.data) > sizeof(*input.buffer.data)));
}

template <class D, class T> JM_INLINE bool overtakes(const D &, const Uniform<T> &)
{
    return false;
}

template <class Team, bool OVERLAPS, class F, class D, class... S>
JM_INLINE void map(F fn, D dst, S... inputs)
{
    using T = typename D::Element;
    constexpr int N = lanes_of<D, S...>();
    bool backwards = OVERLAPS && (overtakes(dst, inputs) || ...);
    if (dst.template is_packed<N>() && (inputs.template can_read<N>() && ...))
        produce<Team, OVERLAPS, 4>(
            dst.rows, dst.cols / N,
            [&](u32 row, u32 col) { return lanewise<T, N>(fn, inputs.template read<N>(row, col * N)...); },
            [&](u32 row, u32 col, Pack<T, N> value) { dst.template pack<N>(row, col * N) = value; },
            backwards);
    else
        produce<Team, OVERLAPS, 1>(
            dst.rows, dst.cols, [&](u32 row, u32 col) { return fn(inputs.get(row, col)...); },
            [&](u32 row, u32 col, T value) { dst.put(row, col, value); }, backwards);
}

// The same for the N elements from number piece * N on, which lie in one row.
template <int N, class F, class D, class... S> JM_INLINE void map_piece(u32 piece, F fn, D dst, S... inputs)
{
    u32 row = dst.rows == 1 ? 0 : piece * N / dst.cols, col = piece * N - row * dst.cols;
    if (dst.template is_packed<N>() && (inputs.template can_read<N>() && ...))
        dst.template pack<N>(row, col) =
            lanewise<typename D::Element, N>(fn, inputs.template read<N>(row, col)...);
    else
#pragma unroll 1
        for (u32 i = col; i < col + N; i++)
            dst.put(row, i, fn(inputs.get(row, i)...));
}

template <class To, Rounding R> struct Convert {
    template <class From> JM_INLINE To operator()(From value) const
    {
        return convert<To, R>(value);
    }
};

// A function of float32 between two other dtypes.
template <class To, class Fn> struct Scaled {
    template <class From> JM_INLINE To operator()(From value, f32 scale) const
    {
        return cast<To>(Fn()(cast<f32>(value), scale));
    }
};

// What a transfer does to an element on its way.
template <class To> struct Carry {
    bool relu;
    template <class From> JM_INLINE To operator()(From value) const
    {
        if (relu)
            value = fn_relu()(value);
        if constexpr (same<To, From>)
            return value;
        else
            return convert<To, even>(value);
    }
};

// A transposition that reads 16 bytes at a time, if it can. Neighbouring threads write neighbouring elements.
template <class Team, class F, class D, class S> JM_INLINE bool turn_packs(F fn, D dst, S src)
{
    constexpr int N = lanes_of<S>();
    if (!src.template is_packed<N>() || dst.rows % N != 0 || dst.rows > src.cols || dst.cols > src.rows)
        return false;
    each<Team, 2>(dst.rows / N, dst.cols, [&](u32 piece, u32 col) {
        auto values = src.template pack<N>(col, piece * N);
#pragma unroll
        for (int i = 0; i < N; i++)
            dst.put(piece * N + i, col, fn(values.lane[i]));
    });
    return true;
}

template <class Team, class Combine, class D, class S>
JM_INLINE void transfer(D dst, S src, bool transpose, bool relu)
{
    Carry<typename D::Element> carry{relu};
    if (transpose && same<Combine, fn_copy> && turn_packs<Team>(carry, dst, src))
        return;
    if (transpose)
        src = src.transposed();
    if constexpr (same<Combine, fn_copy>)
        map<Team, false>(carry, dst, src);
    else
        each<Team>(dst.rows, dst.cols,
                   [&](u32 row, u32 col) { deposit<Combine>(dst, row, col, carry(src.get(row, col))); });
}

template <class Team, class D, class S> JM_INLINE void copy_bits(D dst, S src, bool transpose)
{
    map<Team, false>([](auto value) { return bitcast<typename D::Element>(value); }, dst,
                     transpose ? src.transposed() : src);
}

template <class Team, class D, class S> JM_INLINE void op_turn_float4(D dst, S src)
{
    each<Team>(dst.rows, dst.cols, [&](u32 row, u32 col) {
        auto half = [&](u32 which) { return src.get(2 * col + which, row / 2) >> row % 2 * 4 & 15; };
        dst.put(row, col, half(0) | half(1) << 4);
    });
}

// The same window in the UB of another Vector core.
template <class W> JM_INLINE W of_vector(W window, i64 vector, u32 bytes_between)
{
    window.buffer = window.buffer.version(vector, 2, bytes_between);
    return window;
}

// ---- Copies from a tensor into shared memory, which complete later ----

template <class Team, class D, class S> JM_INLINE void start_copy(D dst, S src, bool transpose)
{
    constexpr int N = lanes_of<D>();
    if (transpose && turn_packs<Team>(fn_copy(), dst, src))
        return;
    if (transpose)
        src = src.transposed();
    if (dst.template is_packed<N>() && src.template is_packed<N>() && src.rows >= dst.rows &&
        src.cols >= dst.cols)
        each<Team, 16>(dst.rows, dst.cols / N, [&](u32 row, u32 col) {
            u32 to = __cvta_generic_to_shared(&dst.template pack<N>(row, col * N));
            asm volatile("cp.async.cg.shared.global.L2::128B [%0], [%1], 16;" ::"r"(to),
                         "l"(&src.template pack<N>(row, col * N)));
        });
    else
        each<Team>(dst.rows, dst.cols, [&](u32 row, u32 col) { dst.put(row, col, src.get(row, col)); });
}

// Where a window lies among the versions of its buffer, and the number of the copy that fills it.
struct Span {
    u32 first, last, copy;
    template <class W> static JM_INLINE Span of(const W &window, decltype(W::buffer) whole)
    {
        constexpr u32 size = sizeof(typename W::Element);
        u32 base = (u8 *)window.buffer.data - (u8 *)whole.data;
        if (!window.is_inside())
            return {0, ~0u, 0};
        return {base + (u32)window.offset * size,
                base + (u32)window.index(window.rows - 1, window.cols - 1) * size, 0};
    }
    JM_INLINE bool meets(Span other) const
    {
        return first <= other.last && other.first <= last;
    }
};

// Keeps apart the parts of a buffer that is filled piece by piece, so that work on one piece overlaps the
// copy into the next: this is what makes hand-written double buffering pay.
struct Arrivals {
    Span latest{}, earlier{};
};

struct Copies {
    u32 started = 0, arrived = 0;

    // The next group will fill this span.
    JM_INLINE void expect(Arrivals &buffer, Span span)
    {
        if (buffer.earlier.copy > arrived)
            buffer.earlier = {min(buffer.earlier.first, buffer.latest.first),
                              max(buffer.earlier.last, buffer.latest.last), buffer.latest.copy};
        else
            buffer.earlier = buffer.latest;
        buffer.latest = {span.first, span.last, started + 1};
    }
    JM_INLINE void close_group()
    {
        asm volatile("cp.async.commit_group;" ::: "memory");
        started++;
    }

    // For this thread's groups, except the latest ones.
    template <u32 LATEST> JM_INLINE void await_all_but()
    {
        asm volatile("cp.async.wait_group %0;" ::"n"(LATEST) : "memory");
        arrived = max(arrived, started - LATEST);
    }
    JM_INLINE void await_all()
    {
        await_all_but<0>();
    }
    // True when it had to wait, and the threads must then meet.
    JM_INLINE bool await(const Arrivals &buffer, Span span)
    {
        u32 needed = span.meets(buffer.latest)    ? buffer.latest.copy
                     : span.meets(buffer.earlier) ? buffer.earlier.copy
                                                  : 0;
        if (needed <= arrived)
            return false;
        u32 later = started - needed;
        later == 0   ? await_all()
        : later == 1 ? await_all_but<1>()
        : later == 2 ? await_all_but<2>()
                     : await_all_but<3>();
        return true;
    }
};

// ---- Other forms ----

// The source of a broadcast, as a window of dst's shape.
template <class D, class S> JM_INLINE S spread(D dst, S src, i64 axis)
{
    return {src.buffer, src.offset, dst.rows, dst.cols, axis ? src.step : 0, axis ? 0 : src.step};
}

template <class Team, class D, class T> JM_INLINE void iota(D dst, T first, T step)
{
    using Wide = decltype(widen(first));
    each<Team>(dst.rows, dst.cols, [&](u32 row, u32 col) {
        dst.put(row, col, cast<T>(multiply_add((Wide)(row * dst.cols + col), widen(step), widen(first))));
    });
}

template <class Team, bool OVERLAPS, class F, class D, class A, class B>
JM_INLINE void compare(F test, D bits, A a, B b)
{
    constexpr u32 size = sizeof(typename D::Element);
    auto bytes = view_as<u8>(bits);
    produce<Team, OVERLAPS, 1>(
        1, (a.cols + 8 * size - 1) / (8 * size) * size,
        [&](u32, u32 byte) {
            u32 value = 0;
            for (u32 bit = 0, i = byte * 8; bit < 8 && i < a.cols; bit++, i++)
                value |= test(a.get(0, i), b.get(0, i)) << bit;
            return (u8)value;
        },
        [&](u32, u32 byte, u8 value) { bytes.put(0, byte, value); });
}

template <class Team, bool OVERLAPS, class D, class A, class B, class M>
JM_INLINE void select(D dst, A a, B b, M bits)
{
    auto bytes = view_as<u8>(bits);
    produce<Team, OVERLAPS, 1>(
        1, dst.cols, [&](u32, u32 i) { return bytes.get(0, i / 8) >> i % 8 & 1 ? a.get(0, i) : b.get(0, i); },
        [&](u32, u32 i, typename D::Element value) { dst.put(0, i, value); });
}

template <class T> JM_INLINE T from_lane(T value, u32 lane)
{
    if constexpr (sizeof(T) < 4)
        return (T)__shfl_sync(~0u, (int)value, lane);
    else
        return __shfl_sync(~0u, value, lane);
}

__shared__ u64 warp_totals[32];

// Folds each row with `width` neighbouring threads: a power of two that the row can keep busy, and a whole
// number of warps when rows are few and long.
template <class Team, class F, class Fold, class Finish>
JM_INLINE void fold_rows(F fn, u32 rows, u32 pieces, Fold fold, Finish finish)
{
    u32 useful = min(pieces < 256 ? min(pieces, 32u) : pieces / 4, max(Team::size / rows, 8u));
    u32 width = 1 << (31 - __clz(useful));
    for (u32 first = 0; first < rows; first += Team::size / width) {
        u32 row = first + Team::rank() / width, piece = Team::rank() % width;
        if (width <= 32 && first + Team::rank() / 32 * 32 / width >= rows)
            break;
        auto total = fold(min(row, rows - 1), piece);
#pragma unroll 4
        for (u32 next = piece + width; next < pieces; next += width)
            total = fn(total, fold(min(row, rows - 1), next));
        for (u32 distance = min(width, 32u) / 2; distance; distance /= 2)
            total = fn(total, from_lane(total, Warp::rank() ^ distance));
        if (Team::size > 32 && width > 32) {
            auto *totals = (decltype(total) *)warp_totals;
            Team::meet();
            if (Warp::rank() == 0)
                totals[Team::rank() / 32] = total;
            Team::meet();
            total = totals[(Team::rank() - piece) / 32 + Warp::rank() % (width / 32)];
            for (u32 distance = width / 64; distance; distance /= 2)
                total = fn(total, from_lane(total, Warp::rank() ^ distance));
        }
        if (piece == 0 && row < rows)
            finish(row, total);
    }
}

template <class Team, class F, class D, class S>
JM_INLINE void reduce(F fn, D dst, S src, i64 axis, bool accumulate)
{
    using T = typename D::Element;
    constexpr int N = lanes_of<S>();
    auto finish = [&](u32 i, decltype(widen(T{})) total) {
        dst.put(0, i, cast<T>(accumulate ? fn(widen(dst.get(0, i)), total) : total));
    };
    if (src.rows == 0 || src.cols == 0) {
        f32 identity = bitcast<f32>(same<F, fn_add> ? 0 : same<F, fn_max> ? 0xff800000u : 0x7f800000u);
        each<Team>(axis ? src.rows : src.cols, [&](u32 i) { finish(i, widen(cast<T>(identity))); });
    } else if (axis == 0)
        each<Team>(src.cols, [&](u32 col) {
            auto total = widen(src.get(0, col));
            for (u32 row = 1; row < src.rows; row++)
                total = fn(total, widen(src.get(row, col)));
            finish(col, total);
        });
    else if (src.template is_packed<N>())
        fold_rows<Team>(
            fn, src.rows, src.cols / N,
            [&](u32 row, u32 piece) {
                Pack<T, N> values = src.template pack<N>(row, piece * N);
                auto total = widen(values.lane[0]);
#pragma unroll
                for (int i = 1; i < N; i++)
                    total = fn(total, widen(values.lane[i]));
                return total;
            },
            finish);
    else
        fold_rows<Team>(
            fn, src.rows, src.cols, [&](u32 row, u32 col) { return widen(src.get(row, col)); }, finish);
}

} // namespace jm
