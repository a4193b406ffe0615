// The Cube core: accumulators in registers, and products on the tensor cores. It has eight warps.
namespace jm
{

// An M by N tile in the tensor cores' arrangement. DOWN warps take strips of 16 rows in turn, and the
// groups of that many divide the columns.
template <class T, int M, int N, int DOWN> struct Accumulator {
    using Element = T;
    static constexpr int rows = M, cols = N, down = DOWN, across = 8 / DOWN;
    static constexpr int strips = (M + 16 * DOWN - 1) / (16 * DOWN),
                         tiles = (N + 8 * across - 1) / (8 * across);
    T value[strips][tiles * 4];

    static JM_INLINE u32 row(int strip)
    {
        return (strip * DOWN + Block<256>::rank() / 32 % DOWN) * 16 + Warp::rank() / 4;
    }
    static JM_INLINE u32 first_col(int tile)
    {
        return (Block<256>::rank() / 32 / DOWN * tiles + tile) * 8;
    }

    // Visits this thread's elements as pairs of neighbours in a row.
    template <class F> JM_INLINE void pairs(F visit)
    {
#pragma unroll
        for (int strip = 0; strip < strips; strip++)
#pragma unroll
            for (int i = 0; i < tiles * 4; i += 2)
                visit(row(strip) + i % 4 * 4, first_col(i / 4) + Warp::rank() % 4 * 2, &value[strip][i]);
    }
    JM_INLINE void clear(u32 m = ~0u, u32 n = ~0u)
    {
        pairs([&](u32 r, u32 c, T *pair) {
            for (int i = 0; i < 2; i++)
                pair[i] = r < m && c + i < n ? T{} : pair[i];
        });
    }
    // Keeps the compiler from moving a use of the registers across the start or the end of a product.
    JM_INLINE void pin()
    {
        if constexpr (same<T, f32>)
            pairs([](u32, u32, T *pair) { asm volatile("" : "+f"(pair[0]), "+f"(pair[1])::"memory"); });
    }
};

// Neighbouring threads swap pairs of 16-bit results, so that each store fills whole sectors of memory.
template <class D, class Acc, class F>
JM_INLINE void drain_by_fours(D dst, Acc &acc, u32 top, u32 left, F carry)
{
    using T = typename D::Element;
    bool is_odd = Warp::rank() % 2;
#pragma unroll
    for (int i = 0; i < Acc::strips * Acc::tiles; i++) {
        int strip = i / Acc::tiles, tile = i % Acc::tiles / 2 * 2, lower = i % 2;
        auto *pair = &acc.value[strip][tile * 4 + lower * 2];
        u32 first = bitcast<u32>(Pack<T, 2>{{carry(pair[0]), carry(pair[1])}});
        u32 second = bitcast<u32>(Pack<T, 2>{{carry(pair[4]), carry(pair[5])}});
        u32 other = __shfl_xor_sync(~0u, is_odd ? first : second, 1);
        u32 row = Acc::row(strip) + lower * 8 - top;
        u32 col = Acc::first_col(tile + is_odd) + Warp::rank() % 4 / 2 * 4 - left;
        if (row < dst.rows && col < dst.cols)
            dst.template pack<4>(row, col) =
                bitcast<Pack<T, 4>>(Pack<u32, 2>{{is_odd ? other : first, is_odd ? second : other}});
    }
}

template <class T> JM_INLINE void swap_if(bool condition, Pack<T, 2> &a, Pack<T, 2> &b)
{
#pragma unroll
    for (int i = 0; i < 2; i++) {
        T x = a.lane[i], y = b.lane[i];
        a.lane[i] = condition ? y : x;
        b.lane[i] = condition ? x : y;
    }
}

// For 32-bit results that stay on the chip, where the rows of a wide tile all start in one bank of
// shared memory. So each of four neighbouring rows takes a run of four tiles in another order.
template <class D, class Acc, class F>
JM_INLINE void drain_staggered(D dst, Acc &acc, u32 top, u32 left, F carry)
{
    using Pair = Pack<typename D::Element, 2>;
    u32 turn = Warp::rank() / 4 % 4;
#pragma unroll
    for (int half = 0; half < Acc::strips * 2; half++) {
        u32 row = Acc::row(half / 2) + half % 2 * 8 - top;
        if (row >= dst.rows)
            continue;
#pragma unroll
        for (int run = 0; run < Acc::tiles; run += 4) {
            Pair pairs[4];
#pragma unroll
            for (int i = 0; i < 8; i++)
                pairs[i / 2].lane[i % 2] =
                    carry(acc.value[half / 2][(run + i / 2) * 4 + half % 2 * 2 + i % 2]);
            swap_if(turn & 1, pairs[0], pairs[1]), swap_if(turn & 1, pairs[2], pairs[3]);
            swap_if(turn & 2, pairs[0], pairs[2]), swap_if(turn & 2, pairs[1], pairs[3]);
#pragma unroll
            for (int i = 0; i < 4; i++)
                if (u32 col = Acc::first_col(i ^ turn) + Warp::rank() % 4 * 2 - left + run * 8;
                    col < dst.cols)
                    dst.template pack<2>(row, col) = pairs[i];
        }
    }
}

// Stores the part of an accumulator that starts at element `first`.
template <class Combine, class D, class Acc> JM_INLINE void drain(D dst, Acc &acc, u32 first, bool relu)
{
    Carry<typename D::Element> carry{relu};
    u32 top = first / Acc::cols, left = first % Acc::cols;
    acc.pin();
    if constexpr (same<Combine, fn_copy> && sizeof(typename D::Element) == 2 && Acc::tiles % 2 == 0)
        if (dst.template is_packed<4>() && left % 4 == 0)
            return drain_by_fours(dst, acc, top, left, carry);
    if constexpr (same<Combine, fn_copy> && sizeof(typename D::Element) == 4 && Acc::tiles % 4 == 0 &&
                  same<typename D::Index, u32>)
        if (dst.template is_packed<2>() && left % 2 == 0 && dst.pitch % 32 == 0)
            return drain_staggered(dst, acc, top, left, carry);
    if (same<Combine, fn_copy> && dst.template is_packed<2>() && left % 2 == 0) {
        acc.pairs([&](u32 row, u32 col, auto *pair) {
            if (row - top < dst.rows && col - left < dst.cols)
                dst.template pack<2>(row - top, col - left) = {carry(pair[0]), carry(pair[1])};
        });
        return;
    }
    // A copy in local memory lets the checked path be a loop.
    Acc copy = acc;
#pragma unroll 1
    for (int i = 0; i < Acc::strips * Acc::tiles * 4; i++) {
        int strip = i / (Acc::tiles * 4), place = i % (Acc::tiles * 4);
        u32 row = Acc::row(strip) + (place & 2) * 4 - top;
        u32 col = Acc::first_col(place / 4) + Warp::rank() % 4 * 2 + i % 2 - left;
        if (row < dst.rows && col < dst.cols)
            deposit<Combine>(dst, row, col, carry(copy.value[strip][place]));
    }
}

#define JM_LOAD_2(order)                                                             \
    asm volatile("ldmatrix.sync.aligned.m8n8.x2" order ".shared.b16 {%0, %1}, [%2];" \
                 : "=r"(words[0]), "=r"(words[1])                                    \
                 : "r"(from))
#define JM_LOAD_4(order)                                                                     \
    asm volatile("ldmatrix.sync.aligned.m8n8.x4" order ".shared.b16 {%0, %1, %2, %3}, [%4];" \
                 : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]), "=r"(words[3])            \
                 : "r"(from))

// A factor, seen as lines along k: the rows of A, or the columns of B. Lines outside it are zeros.
template <bool LINES_ARE_ROWS, class W> struct Factor {
    using Element = typename W::Element;
    using Layout = typename W::Layout;
    static constexpr bool lines_are_rows = LINES_ARE_ROWS;
    W window;

    JM_INLINE u32 lines() const
    {
        return LINES_ARE_ROWS ? window.rows : window.cols;
    }
    JM_INLINE u32 depth() const
    {
        return LINES_ARE_ROWS ? window.cols : window.rows;
    }
    JM_INLINE Element get(u32 line, u32 k) const
    {
        if (line >= lines() || k >= depth())
            return {};
        return LINES_ARE_ROWS ? window.get(line, k) : window.get(k, line);
    }
    // Four bytes of a line, as the tensor cores take them.
    JM_INLINE u32 word(u32 line, u32 k) const
    {
        constexpr int N = 4 / sizeof(Element);
        if constexpr (LINES_ARE_ROWS)
            if (window.template is_packed<N>())
                return line < lines() && k < depth() ? bitcast<u32>(window.template pack<N>(line, k)) : 0;
        Pack<Element, N> elements;
#pragma unroll
        for (int i = 0; i < N; i++)
            elements.lane[i] = get(line, k + i);
        return bitcast<u32>(elements);
    }
    // Whether `total` lines can be read by load<COUNT>().
    template <int COUNT> JM_INLINE bool is_loadable(u32 total) const
    {
        return (LINES_ARE_ROWS || sizeof(Element) == 2 || COUNT == 4) && __isShared(window.buffer.data) &&
               window.template is_packed<16 / sizeof(Element)>() && lines() >= total &&
               depth() * sizeof(Element) % 32 == 0;
    }
    // The hardware transposes only pairs of bytes. With the rows chosen here, and in an order that meets
    // every bank once, a thread gets its four steps of two neighbouring lines. It parts them and passes them
    // on.
    JM_INLINE void load_turned_bytes(u32 *words, u32 line, u32 k) const
    {
        u32 lane = Warp::rank(), group = lane / 4;
        k += lane / 16 * 16 + lane % 8 / 2 * 4 + (lane / 8 ^ lane / 4) % 2 * 2 + lane % 2;
        u32 from = __cvta_generic_to_shared(&window.template pack<1>(k, line));
        JM_LOAD_4(".trans");
        u32 bytes = 0x6420 ^ (lane % 4 / 2 * 0x4444) ^ (group / 4 * 0x1111);
        u32 source = (group / 2 + group % 2 * 4) * 4 + lane % 4;
#pragma unroll
        for (int i = 0; i < 4; i += 2) {
            u32 first = from_lane(__byte_perm(words[i], words[i + 1], bytes), source);
            u32 second = from_lane(__byte_perm(words[i], words[i + 1], bytes ^ 0x1111), source ^ 16);
            words[i] = group % 2 ? second : first;
            words[i + 1] = group % 2 ? first : second;
        }
    }
    // The words for 32 bytes of k, of 16 lines (COUNT 4) or of 8 (COUNT 2).
    template <int COUNT> JM_INLINE void load(u32 *words, u32 line, u32 k) const
    {
        if constexpr (COUNT == 4 && !LINES_ARE_ROWS && sizeof(Element) == 1)
            return load_turned_bytes(words, line, k);
        u32 quarter = Warp::rank() / 8 % COUNT, within = Warp::rank() % 8;
        line += COUNT == 4 ? quarter % 2 * 8 : 0;
        k += quarter * 2 / COUNT * (16 / sizeof(Element));
        u32 from = __cvta_generic_to_shared(LINES_ARE_ROWS ? &window.template pack<1>(line + within, k)
                                                           : &window.template pack<1>(k + within, line));
        if constexpr (COUNT == 4 && LINES_ARE_ROWS)
            JM_LOAD_4("");
        else if constexpr (COUNT == 4)
            JM_LOAD_4(".trans");
        else if constexpr (LINES_ARE_ROWS)
            JM_LOAD_2("");
        else
            JM_LOAD_2(".trans");
    }
    JM_INLINE Factor part(u32 first, u32 count) const
    {
        Factor piece = *this;
        piece.window.offset += first * (LINES_ARE_ROWS ? window.pitch : window.step);
        (LINES_ARE_ROWS ? piece.window.rows : piece.window.cols) =
            first < lines() ? min(count, lines() - first) : 0;
        return piece;
    }
};

template <bool LINES_ARE_ROWS, class W> JM_INLINE Factor<LINES_ARE_ROWS, W> factor(W window)
{
    return {window};
}

// The 950's narrow inputs as float32: uint8 holds pairs of float4, float32 may be rounded to 10 bits of
// mantissa, and each 32 steps of a line have a power of two.
template <class F, class Scales> struct Widened {
    using Element = f32;
    static constexpr u32 packed = same<typename F::Element, u8> ? 2 : 1;
    F stored;
    i64 hf32;
    Scales scales;
    u32 skipped;

    JM_INLINE u32 lines() const
    {
        return stored.lines();
    }
    JM_INLINE u32 depth() const
    {
        return stored.depth() * packed;
    }
    JM_INLINE f32 get(u32 line, u32 k) const
    {
        constexpr u32 per_scale = sizeof(typename Scales::Element);
        f32 value = cast<f32>(stored.get(line, k / packed));
        if (packed == 2)
            value = from_float4((u32)value >> k % 2 * 4);
        if (u32 bits = bitcast<u32>(value); same<typename F::Element, f32> && hf32 && value == value)
            value = bitcast<f32>((bits + 0xfff + (hf32 == 2 && bits >> 13 & 1)) >> 13 << 13);
        auto bytes = bitcast<Pack<u8, per_scale>>(scales.get(skipped + line, k / 32 / per_scale));
        u32 exponent = bytes.lane[k / 32 % per_scale];
        return value * bitcast<f32>(exponent == 0 ? 1u << 22 : exponent == 255 ? ~0u : exponent << 23);
    }
    JM_INLINE Widened part(u32 first, u32 count) const
    {
        return {stored.part(first, count), hf32, scales, first};
    }
};

template <class F, class Scales> JM_INLINE Widened<F, Scales> widened(F factor, i64 hf32, Scales scales)
{
    return {factor, hf32, scales, 0};
}

#define JM_MMA(shape, sum, input, constraint)                                    \
    asm("mma.sync.aligned." shape ".row.col." sum "." input "." input "." sum    \
        " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"       \
        : constraint(c[0]), constraint(c[1]), constraint(c[2]), constraint(c[3]) \
        : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1))

// The low two float8 of a word, as float16.
template <class T> JM_INLINE u32 as_halves(u32 word)
{
#if __CUDA_ARCH__ >= 890
    if constexpr (same<T, f8e4m3>) {
        asm("cvt.rn.f16x2.e4m3x2 %0, %1;" : "=r"(word) : "h"((u16)word));
        return word;
    }
#endif
    if constexpr (same<T, f8e5m2>)
        return __byte_perm(word, 0, 0x1404);
    else
        return bitcast<u32>(Pack<f16, 2>{{cast<f16>(T{(u8)word}), cast<f16>(T{(u8)(word >> 8)})}});
}

// For 32 bytes of k. The tensor cores' own float8 instructions round more coarsely, so those go as float16,
// with the steps of both factors in the same other order.
template <class X, class Y, class T> JM_INLINE void mma(T *c, const u32 *a, u32 b0, u32 b1)
{
    if constexpr (same<X, f16>) {
        JM_MMA("m16n8k16", "f32", "f16", "+f");
    } else if constexpr (same<X, bf16>) {
        JM_MMA("m16n8k16", "f32", "bf16", "+f");
    } else if constexpr (same<X, i8>) {
        JM_MMA("m16n8k32", "s32", "s8", "+r");
    } else {
#pragma unroll
        for (int i = 0; i < 4; i += 2) {
            u32 b = i ? b1 : b0, halves[] = {as_halves<X>(a[i]), as_halves<X>(a[i + 1]),
                                             as_halves<X>(a[i] >> 16), as_halves<X>(a[i + 1] >> 16)};
            mma<f16, f16>(c, halves, as_halves<Y>(b), as_halves<Y>(b >> 16));
        }
    }
}

// Any layout, shape and dtype, warp by warp.
struct WarpUnit {
    // The words that load<COUNT>() gives.
    template <int COUNT, class F>
    static JM_INLINE void fetch(u32 *words, const F &factor, bool is_loadable, u32 line, u32 k)
    {
        constexpr u32 half = 16 / sizeof(typename F::Element), groups = COUNT / 2;
        if (is_loadable)
            return factor.template load<COUNT>(words, line, k);
#pragma unroll
        for (int i = 0; i < COUNT; i++)
            words[i] = factor.word(line + i % groups * 8 + Warp::rank() / 4,
                                   k + i / groups * half + Warp::rank() % 4 * (half / 4));
    }

    template <class Acc, class A, class B> static JM_INLINE void on_tensor_cores(Acc &acc, A a, B b)
    {
        using X = typename A::Element;
        constexpr int abreast = Acc::tiles % 2 ? 1 : 2; // tiles whose words are fetched together
        bool loads_a = a.template is_loadable<4>(Acc::strips * Acc::down * 16);
        bool loads_b =
            b.template is_loadable<2 * abreast>(Acc::tiles * Acc::across * 8) && b.depth() >= a.depth();
#pragma unroll 1
        for (u32 k = 0; k < a.depth(); k += 32 / sizeof(X)) {
            u32 left[Acc::strips][4], right[2 * abreast];
#pragma unroll
            for (int strip = 0; strip < Acc::strips; strip++)
                fetch<4>(left[strip], a, loads_a, Acc::row(strip) / 16 * 16, k);
#pragma unroll
            for (int tile = 0; tile < Acc::tiles; tile++) {
                if (tile % abreast == 0)
                    fetch<2 * abreast>(right, b, loads_b, Acc::first_col(tile), k);
#pragma unroll
                for (int strip = 0; strip < Acc::strips; strip++)
                    mma<X, typename B::Element>(&acc.value[strip][tile * 4], left[strip],
                                                right[tile % abreast], right[tile % abreast + abreast]);
            }
        }
    }

    // The tensor cores would drop bits of float32.
    template <class Acc, class A, class B> static JM_INLINE void exactly(Acc &acc, A a, B b)
    {
        using T = typename Acc::Element;
#pragma unroll 1
        for (u32 k = 0; k < a.depth(); k++)
            acc.pairs([&](u32 row, u32 col, T *pair) {
                for (int i = 0; i < 2; i++)
                    pair[i] = multiply_add(cast<T>(a.get(row, k)), cast<T>(b.get(col + i, k)), pair[i]);
            });
    }

    template <class Acc, class A, class B> static JM_INLINE void multiply(Acc &acc, A a, B b, bool init)
    {
        using T = typename Acc::Element;
        using X = typename A::Element;
        using Y = typename B::Element;
        acc.pin();
        if (init)
            acc.clear(a.lines() < Acc::rows ? a.lines() : ~0u, b.lines() < Acc::cols ? b.lines() : ~0u);
        constexpr bool is_float8 = is_narrow<X> && is_narrow<Y> && sizeof(X) + sizeof(Y) == 2;
        constexpr bool is_half = same<X, Y> && is_narrow<X> && sizeof(X) == 2;
        if constexpr (same<T, f32> ? is_half || is_float8 : same<X, i8> && same<Y, i8>)
            on_tensor_cores(acc, a, b);
        else
            exactly(acc, a, b);
    }
    static JM_INLINE void finish()
    {
    }
};

// For all but the latest ones.
template <int LATEST = 0> JM_INLINE void await_products()
{
    asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(LATEST) : "memory");
}

// Hopper's products from shared memory, by groups of four warps, which complete later. The emitter writes
// the Instruction, and chooses this unit only for constant shapes that start on its boundaries.
template <class Instruction> struct GroupUnit {
    template <class F> static JM_INLINE u64 describe(const F &factor, u32 line, u32 k)
    {
        using L = typename F::Layout;
        constexpr u64 mode = L::bytes == 128 ? 1 : L::bytes == 64 ? 2 : 3;
        constexpr u64 between_panels = L::height * L::bytes / 16, between_groups = 8 * L::bytes / 16;
        const auto &window = factor.window;
        u32 index = (window.is_inside() ? (u32)window.offset : 0) +
                    (F::lines_are_rows ? line * (u32)window.pitch + k : k * (u32)window.pitch + line);
        u32 address = __cvta_generic_to_shared(window.buffer.data + L::unswizzled(index));
        return mode << 62 | between_groups << 32 | between_panels << 16 | address % (1 << 18) / 16;
    }

    template <class Acc, class A, class B> static JM_INLINE void multiply(Acc &acc, A a, B b, bool init)
    {
        u32 group = from_lane(Block<256>::rank() / 128, 0);
        u32 row = Acc::down == 8 ? group * 64 : 0, col = Acc::down == 8 ? 0 : group * Acc::tiles * 8;
        asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
#pragma unroll 16
        for (u32 k = 0; k < a.depth(); k += 16)
#pragma unroll
            for (int strip = 0; strip < Acc::strips; strip++)
                Instruction::run(acc.value[strip], describe(a, row + strip * Acc::down * 16, k),
                                 describe(b, col, k), k > 0 || !init);
        asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
    }
    static JM_INLINE void finish()
    {
        await_products();
    }
};

// The tensor cores cut off each sum toward zero, which adds up when the sum grows large. So a long one is set
// aside now and then, in local memory, and the parts are added with proper rounding.
template <class Acc> struct Subtotal {
    volatile f32 (&value)[Acc::strips][Acc::tiles * 4];
    bool is_empty = true;

    JM_INLINE bool heed(bool init)
    {
        is_empty |= init;
        return init;
    }
    // Unless the sum goes on, the accumulator gets all of it.
    JM_INLINE void end_part(Acc &acc, bool goes_on)
    {
        await_products();
        acc.pin();
#pragma unroll
        for (int i = 0; i < Acc::strips * Acc::tiles * 4; i++) {
            f32 &sum = acc.value[i / (Acc::tiles * 4)][i % (Acc::tiles * 4)];
            volatile f32 &earlier = value[i / (Acc::tiles * 4)][i % (Acc::tiles * 4)];
            if (!is_empty)
                sum += earlier;
            if (goes_on)
                earlier = sum, sum = 0;
        }
        is_empty = false;
        acc.pin();
    }
};

// Shows this thread's writes to a GroupUnit.
JM_INLINE void publish_factors()
{
    asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
}

// For an accumulator that has to stay in memory: passes it through registers, a tile at a time.
template <class Unit, class Acc, class C, class A, class B>
JM_INLINE void multiply_in_memory(C c, A a, B b, bool init)
{
#pragma unroll 1
    for (u32 top = 0; top < c.rows; top += Acc::rows)
#pragma unroll 1
        for (u32 left = 0; left < c.cols; left += Acc::cols) {
            C tile(c.buffer, c.index(top, left), min(c.rows - top, Acc::rows), min(c.cols - left, Acc::cols),
                   c.pitch, c.step);
            Acc acc;
            acc.pairs([&](u32 row, u32 col, auto *pair) {
                for (int i = 0; i < 2; i++)
                    pair[i] = init ? 0 : tile.get(row, col + i);
            });
            acc.pin();
            Unit::multiply(acc, a.part(top, Acc::rows), b.part(left, Acc::cols), false);
            Unit::finish();
            drain<fn_copy>(tile, acc, 0, false);
        }
}

} // namespace jm
