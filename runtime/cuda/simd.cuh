// SIMD tasks. A warp holds a register, eight bytes a thread. A mask is held as a register too, with a byte
// of 0 or 255 for each bit. Each op_ function has the name and the operands of its row in src/ir/ops.def.
namespace jm
{

template <int BYTES> struct Sized;
// clang-format off
template <> struct Sized<1> { using Type = u8; };
template <> struct Sized<2> { using Type = u16; };
template <> struct Sized<4> { using Type = u32; };
template <> struct Sized<8> { using Type = u64; };
// clang-format on
template <class T> using BitsOf = typename Sized<sizeof(T)>::Type;
template <class T> constexpr u32 lanes = 256 / sizeof(T);

// Lane i of a register, which this thread holds, and which any thread does.
template <class T> JM_INLINE T own(u64 bits, u32 i)
{
    return bitcast<T>(bits >> i % (8 / sizeof(T)) * 8 * sizeof(T));
}

template <class T> JM_INLINE T any(u64 bits, u32 i)
{
    return own<T>(from_lane(bits, i / (8 / sizeof(T))), i);
}

template <class T, class F> JM_INLINE void own_lanes(F visit)
{
#pragma unroll
    for (u32 i = 0; i < 8 / sizeof(T); i++)
        visit(Warp::rank() * (u32)(8 / sizeof(T)) + i);
}

// The register whose lane i is value_of(i).
template <class T, class F> JM_INLINE u64 build(F value_of)
{
    u64 bits = 0;
    own_lanes<T>([&](u32 i) {
        bits |= (u64)bitcast<BitsOf<T>>((T)value_of(i)) << i % (8 / sizeof(T)) * 8 * sizeof(T);
    });
    return bits;
}

// Calls visit with a value of the unsigned type that has so many bytes, which is always a constant.
template <class F> JM_INLINE void with_width(i64 bytes, F visit)
{
    bytes == 1 ? visit(u8{}) : bytes == 2 ? visit(u16{}) : bytes == 4 ? visit(u32{}) : visit(u64{});
}

template <class T> struct Register {
    u64 &bits;
    JM_INLINE T operator[](u32 i) const
    {
        return own<T>(bits, i);
    }
    template <class U> JM_INLINE bool enables(u32 i) const
    {
        return own<BitsOf<U>>(bits, i) & 1;
    }
    template <class F> JM_INLINE void set(F value_of) const
    {
        bits = build<T>(value_of);
    }
    template <class M, class F> JM_INLINE void set(M mask, F value_of) const
    {
        set([&](u32 i) {
            T value = value_of(i);
            return mask.template enables<T>(i) ? value : T{};
        });
    }
};

using Mask = Register<u8>;

template <class T, int N> JM_INLINE Register<T> register_at(u64 (&file)[N], u64 index)
{
    return {file[index < N ? index : 0]};
}

// ---- Loops that not every warp runs in full. Before and after one, all hold the same registers. ----

// The shuffle shows the compiler that a warp's threads agree.
JM_INLINE bool is_first_warp()
{
    return from_lane(threadIdx.x / 32, 0) == 0;
}

// Only the first warp's sums go on from what they were. Adding -0 changes no number.
template <class Team, class T, int N> JM_INLINE void start_sums(u64 (&file)[N])
{
#pragma unroll
    for (u64 &bits : file)
        bits = Team::rank() < 32 ? bits : build<T>([](u32) { return cast<T>(-0.0f); });
}

// Gives every warp the fold of all their registers, or with fn_copy those of the first. `memory` has room for
// one register of each, and the first warp's place holds the result.
template <class Team, class T, class F, int N> JM_INLINE void combine_warps(u64 (&file)[N], u8 *memory)
{
    u64 *exchange = (u64 *)memory;
#pragma unroll
    for (u64 &bits : file) {
        if (!same<F, fn_copy> && Team::rank() >= 32)
            exchange[Team::rank()] = bits;
        Team::meet();
        if (Team::rank() < 32) {
            if constexpr (!same<F, fn_copy>)
#pragma unroll 4
                for (u32 other = 32; other < Team::size; other += 32)
                    bits = build<T>([&](u32 i) {
                        return F()(own<T>(bits, i), own<T>(exchange[other + Warp::rank()], i));
                    });
            exchange[Warp::rank()] = bits;
        }
        Team::meet();
        bits = exchange[Warp::rank()];
    }
}

// ---- Lane by lane ----

template <class F, class T, class... S>
JM_INLINE void map_lanes(F fn, Register<T> dst, Mask mask, bool merge, S... inputs)
{
    dst.set([&](u32 i) {
        T value = fn(inputs[i]...);
        return mask.enables<T>(i) ? value : merge ? dst[i] : T{};
    });
}

template <class F, class T, class B> JM_INLINE void compare_lanes(Mask dst, Register<T> a, B b, Mask mask)
{
    dst.bits = build<BitsOf<T>>([&](u32 i) {
        if constexpr (same<B, T>)
            return mask.enables<T>(i) && F()(a[i], b) ? 255 : 0;
        else
            return mask.enables<T>(i) && F()(a[i], b[i]) ? 255 : 0;
    });
}

template <class Team, class T> JM_INLINE void op_vcopy(Register<T> dst, Register<T> a)
{
    dst.bits = a.bits;
}

template <class Team> JM_INLINE void op_vflush(Register<f32> dst, Register<f32> a)
{
    dst.set([&](u32 i) {
        f32 value = a[i];
        asm("mul.rn.ftz.f32 %0, %0, 0f3F800000;" : "+f"(value)); // by one
        return value;
    });
}

template <class Team, class T>
JM_INLINE void op_vsel(Register<T> dst, Register<T> a, Register<T> b, Mask mask)
{
    dst.set([&](u32 i) { return mask.enables<T>(i) ? a[i] : b[i]; });
}

template <class Team, class T> JM_INLINE void op_vci(Register<T> dst, T first, bool descends)
{
    dst.set([&](u32 i) { return fn_add()(cast<T>(descends ? -(i32)i : (i32)i), first); });
}

template <class Team, class T>
JM_INLINE void op_vaddc(Register<T> dst, Mask carry, Register<T> a, Register<T> b, Mask mask, Mask carry_in,
                        bool subtracts)
{
    auto sum = [&](u32 i) {
        return (u64)(u32)a[i] + (u32)(subtracts ? ~b[i] : b[i]) + carry_in.enables<T>(i);
    };
    u64 carries = build<u32>([&](u32 i) { return mask.enables<T>(i) && sum(i) >> 32 ? 255 : 0; });
    dst.set(mask, sum);
    carry.bits = carries;
}

template <class Team, class T>
JM_INLINE void op_vmull(Register<T> low, Register<T> high, Register<T> a, Register<T> b, Mask mask)
{
    auto product = [&](u32 i) { return mask.enables<T>(i) ? (u64)a[i] * (u64)b[i] : 0; };
    u64 upper = build<T>([&](u32 i) { return product(i) >> 32; });
    low.set(product);
    high.bits = upper;
}

// ---- Masks ----

template <class Team> JM_INLINE void op_pset(Mask mask, i64 bytes, i64 count)
{
    mask.set([&](u32 i) {
        return i % (u32)bytes == 0 && (count >= 256 / bytes || i / (u32)bytes < count) ? 255 : 0;
    });
}

template <class Team> JM_INLINE void op_pevery(Mask mask, i64 period)
{
    mask.set([&](u32 i) { return i % (u32)period ? 0 : 255; });
}

// ---- Across lanes ----

template <class Team, class T, class I>
JM_INLINE void op_vselr(Register<T> dst, Register<T> a, Register<I> index)
{
    dst.set([&](u32 i) { return any<T>(a.bits, own<BitsOf<T>>(index.bits, i) % lanes<T>); });
}

template <class Team, class T> JM_INLINE void op_vlane(Register<T> dst, Register<T> a, Mask mask, bool last)
{
    T value = any<T>(a.bits, last ? lanes<T> - 1 : 0);
    dst.set(mask, [&](u32) { return value; });
}

// Lane i of two registers in a row.
template <class T> JM_INLINE T any_of_two(u64 a, u64 b, u32 i)
{
    T first = any<T>(a, i % lanes<T>), second = any<T>(b, i % lanes<T>);
    return i < lanes<T> ? first : second;
}

template <class T>
JM_INLINE void shuffle_two(Register<T> x, Register<T> y, u64 a, u64 b, i64 bytes, bool interleaves)
{
    with_width(bytes, [&](auto unit) {
        using U = decltype(unit);
        auto part = [&](u32 which) {
            return build<U>([&](u32 i) {
                return any_of_two<U>(
                    a, b, interleaves ? i % 2 * lanes<U> + (which * lanes<U> + i) / 2 : 2 * i + which);
            });
        };
        x.bits = part(0);
        y.bits = part(1);
    });
}

template <class Team, class T>
JM_INLINE void op_vintlv(Register<T> low, Register<T> high, Register<T> a, Register<T> b, i64 bytes)
{
    shuffle_two(low, high, a.bits, b.bits, bytes, true);
}

template <class Team, class T>
JM_INLINE void op_vdintlv(Register<T> even, Register<T> odd, Register<T> a, Register<T> b, i64 bytes)
{
    shuffle_two(even, odd, a.bits, b.bits, bytes, false);
}

template <class Team, class T, class U> JM_INLINE void op_vpack(Register<T> dst, Register<U> a, bool upper)
{
    dst.set([&](u32 i) {
        T value = any<T>(a.bits, 2 * i % lanes<T>);
        return (i >= lanes<T> / 2) == upper ? value : T{};
    });
}

template <class Team, class T, class U> JM_INLINE void op_vunpack(Register<T> dst, Register<U> a, bool upper)
{
    dst.bits = build<U>([&](u32 i) {
        U value = any<U>(a.bits, upper * lanes<U> / 2 + i / 2);
        return i % 2 == 0 ? value : value < 0 ? (U)-1 : (U)0;
    });
}

// How many lanes before lane i, which this thread holds, are active.
template <class T> JM_INLINE u32 active_before(Mask mask, u32 i)
{
    u32 count = 0;
    own_lanes<T>([&](u32 other) {
        count += __popc(__ballot_sync(~0u, mask.enables<T>(other)) & ((1u << Warp::rank()) - 1));
        count += other < i && mask.enables<T>(other);
    });
    return count;
}

template <class Team, class T> JM_INLINE void op_vusqz(Register<T> dst, Mask mask)
{
    dst.set([&](u32 i) { return active_before<T>(mask, i); });
}

template <class Team, class T> JM_INLINE void op_vsqz(Register<T> dst, Register<T> a, Mask mask)
{
    u64 packed = 0;
#pragma unroll 1
    for (u32 from = 0, to = 0; from < lanes<T>; from++)
        if (T value = any<T>(a.bits, from); any<BitsOf<T>>(mask.bits, from) & 1) {
            packed |= build<T>([&](u32 i) { return i == to ? value : T{}; });
            to++;
        }
    dst.bits = packed;
}

template <class Team, class U>
JM_INLINE void op_vhist(Register<u16> dst, Register<u16> a, Register<U> values, Mask mask, bool upper,
                        bool cumulative)
{
    dst.set([&](u32 i) {
        u32 count = a[i], bin = i + 128 * upper;
#pragma unroll 1
        for (u32 byte = 0; byte < 256; byte++) {
            u32 value = any<u8>(values.bits, byte);
            count += any<u8>(mask.bits, byte) & (value == bin || (cumulative && value < bin));
        }
        return count;
    });
}

// Folds neighbours first. Sums of narrow integers may be wider; nothing else changes its dtype.
template <class F, class D, class S>
JM_INLINE void fold_lanes(Register<D> dst, Register<S> a, Mask mask, i64 size)
{
    constexpr u32 held = 8 / sizeof(S);
    auto widened = [](S value) {
        if constexpr (sizeof(D) == 2 * sizeof(S))
            return cast<D>(value);
        else
            return value;
    };
    using T = decltype(widened(S{}));
    const S identity = cast<S>(bitcast<f32>(same<F, fn_add>   ? 0
                                            : same<F, fn_max> ? 0xff800000u
                                                              : 0x7f800000u));
    const u32 group = min((u32)size, lanes<S>), groups = lanes<S> / group;
    T values[held];
    own_lanes<S>([&](u32 i) { values[i % held] = widened(mask.enables<S>(i) ? a[i] : identity); });
#pragma unroll
    for (u32 width = 1; width < lanes<S>; width *= 2)
#pragma unroll
        for (u32 i = 0; i < held && width < group; i += 2 * width)
            values[i] = F()(values[i], width < held ? values[(i + width) % held]
                                                    : bitcast<T>(from_lane(bitcast<BitsOf<T>>(values[0]),
                                                                           Warp::rank() ^ width / held)));

    u32 position = lanes<S>;
    if (groups == 1 && !same<F, fn_add>) {
        own_lanes<S>([&](u32 i) {
            if (mask.enables<S>(i) && bitcast<BitsOf<S>>(a[i]) == bitcast<BitsOf<S>>(values[0]))
                position = min(position, i);
        });
        position = __reduce_min_sync(~0u, position);
    }
    dst.bits = build<BitsOf<T>>([&](u32 k) {
        u32 first = k * group % lanes<S>;
        BitsOf<T> result = 0;
#pragma unroll
        for (u32 i = 0; i < held; i += group) {
            auto value = bitcast<BitsOf<T>>(values[i]);
            value = groups == 1 ? value : from_lane(value, first / held); // all have the one group's
            result = first % held == i ? value : result;
        }
        return k < groups ? result : k == 1 ? position % lanes<S> : 0;
    });
}

// ---- Conversions. A wide lane pairs with one of the narrow lanes that share its bytes. ----

template <class D, Rounding R, class S> JM_INLINE D convert_lane(S value, bool saturates)
{
    if constexpr (is_narrow<D> && is_float<S>) {
        f32 most = widen(D{(BitsOf<D>)(D::overflow - 1)});
        return saturates ? convert<D, R>(fn_clamp()(cast<f32>(value), -most, most)) : convert<D, R>(value);
    } else {
        return saturates || is_float<D> ? convert<D, R>(value) : cast<D>(convert<i64, R>(value));
    }
}

template <class Team, class D, class S>
JM_INLINE void op_vcvt(Register<D> dst, Register<S> a, Mask mask, i64 part, i64 rounding, bool saturates)
{
    constexpr u32 up = sizeof(D) > sizeof(S) ? sizeof(D) / sizeof(S) : 1;
    constexpr u32 down = sizeof(S) > sizeof(D) ? sizeof(S) / sizeof(D) : 1;
    dst.set([&](u32 i) {
        u32 from = i / down * up + part % up;
        S value = mask.enables<S>(from) ? a[from] : S{};
        return i % down != part % down ? D{}
               : rounding == even      ? convert_lane<D, even>(value, saturates)
               : rounding == away      ? convert_lane<D, away>(value, saturates)
               : rounding == jm::down  ? convert_lane<D, jm::down>(value, saturates)
               : rounding == jm::up    ? convert_lane<D, jm::up>(value, saturates)
               : rounding == inward    ? convert_lane<D, inward>(value, saturates)
                                       : convert_lane<D, odd>(value, saturates);
    });
}

// Two bfloat16 lanes pair with the float4s in byte `part` of the four that they share.
template <class Team> JM_INLINE void op_vcvt_from_fp4(Register<bf16> dst, Register<u8> a, Mask mask, i64 part)
{
    dst.set([&](u32 i) {
        u32 byte = i / 2 * 4 + part;
        return cast<bf16>(from_float4(mask.enables<u8>(byte) ? a[byte] >> i % 2 * 4 : 0));
    });
}

JM_INLINE u32 to_float4(f32 value, i64 rounding)
{
    u32 code = 0;
    f32 size = fabs(value);
    while (code < 7 && from_float4(code + 1) <= size)
        code++;
    f32 middle = (from_float4(code) + from_float4(code + 1)) / 2;
    bool is_up = rounding == even   ? size > middle || (size == middle && code % 2)
                 : rounding == away ? size >= middle
                 : rounding == odd  ? code % 2 == 0
                                    : rounding == (value < 0 ? down : up);
    return (code + (is_up && code < 7 && size > from_float4(code))) | (signbit(value) ? 8 : 0);
}

template <class Team>
JM_INLINE void op_vcvt_to_fp4(Register<u8> dst, Register<bf16> a, Mask mask, i64 part, i64 rounding)
{
    auto code = [&](u32 i) { return mask.enables<bf16>(i) ? to_float4(widen(a[i]), rounding) : 0; };
    dst.set(
        [&](u32 byte) { return byte % 4 == part ? code(byte / 4 * 2) | code(byte / 4 * 2 + 1) << 4 : 0; });
}

// ---- Memory, in bytes from an operand's start. Every warp of the team holds the same registers, so the
// first one stores. ----

template <class W> struct Port {
    W start;
    template <class T> JM_INLINE auto from(i64 byte, u32 count = 1) const
    {
        constexpr i64 size = sizeof(typename W::Element), shift = sizeof(T) == 8 ? 3 : sizeof(T) / 2;
        auto elements = view_as<T>(start);
        elements.offset = size >= sizeof(T) ? start.offset * (size >> shift) + (byte >> shift)
                                            : (start.offset * size + byte) >> shift;
        elements.cols = count;
        return elements;
    }
    template <class T> JM_INLINE T get(i64 byte) const
    {
        return from<T>(byte).get(0, 0);
    }
    template <class Team, class T> JM_INLINE void put(bool is_active, i64 byte, T value) const
    {
        if (is_active && Team::rank() < 32)
            from<T>(byte).put(0, 0, value);
    }
    // This thread's lanes of type U, as elements from number `first` on, of `count` that the warp spans.
    template <class Team, class U, class T, int N>
    JM_INLINE void put_lanes(Mask mask, i64 first, u32 count, Pack<T, N> values) const
    {
        auto to = from<T>(0, count);
        bool is_whole = to.template is_packed<N>() && (u64)first < count && Team::rank() < 32;
        own_lanes<U>([&](u32 i) { is_whole &= mask.enables<U>(i); });
        if (is_whole)
            to.template pack<N>(0, first) = values;
        else
            own_lanes<U>([&](u32 i) {
                put<Team>(mask.enables<U>(i), (first + i % N) * (i64)sizeof(T), values.lane[i % N]);
            });
    }
};

template <class W> JM_INLINE Port<W> port(W start)
{
    return {start};
}

template <class Team, class T, class W> JM_INLINE void op_vld(Register<T> dst, W src)
{
    constexpr int N = 8 / sizeof(T);
    auto from = port(src).template from<T>(0, lanes<T>);
    if (from.template is_packed<N>())
        dst.bits = bitcast<u64>(from.template pack<N>(0, Warp::rank() * N));
    else
        dst.set([&](u32 i) { return from.get(0, i); });
}

template <class Team, class W, class T> JM_INLINE void op_vst(W dst, Register<T> src, Mask mask)
{
    constexpr int N = 8 / sizeof(T);
    port(dst).template put_lanes<Team, T>(mask, Warp::rank() * N, lanes<T>, bitcast<Pack<T, N>>(src.bits));
}

template <class Team, class T, class W>
JM_INLINE void op_vld_spread(Register<T> dst, W src, i64 bytes, i64 repeat, i64 step, bool gaps)
{
    with_width(bytes, [&](auto piece) {
        using U = decltype(piece);
        dst.bits = build<U>([&](u32 i) {
            u32 unit = i * sizeof(U) / bytes, within = i * sizeof(U) % bytes;
            return gaps && unit % repeat ? 0
                                         : port(src).template get<U>(unit / repeat * step * bytes + within);
        });
    });
}

template <class Team, class W> JM_INLINE void op_pld(Mask mask, W src, i64 repeat, i64 step)
{
    mask.set([&](u32 i) {
        u32 bit = i / repeat * step;
        return port(src).template get<u8>(bit / 8) >> bit % 8 & 1 ? 255 : 0;
    });
}

template <class Team, class W> JM_INLINE void op_pst(W dst, Mask mask, i64 step)
{
    u32 byte = 0;
    for (u32 bit = 0; bit < 8; bit++)
        byte |= (any<u8>(mask.bits, (Warp::rank() * 8 + bit) * step % 256) & 1) << bit;
    port(dst).template put<Team>(Warp::rank() < 32 / step, Warp::rank(), (u8)byte);
}

template <class Team, class W, class T> JM_INLINE void op_vst_first(W dst, Register<T> src)
{
    port(dst).template put<Team>(Warp::rank() == 0, 0, src[0]);
}

template <class Team, class W, class T>
JM_INLINE void op_vst_pack(W dst, Register<T> src, Mask mask, i64 bytes, i64 keep)
{
    with_width(bytes, [&](auto lane) {
        with_width(min(keep, bytes), [&](auto kept) {
            using U = decltype(lane);
            constexpr int N = 8 / sizeof(U);
            if constexpr (sizeof kept <= sizeof lane) {
                Pack<decltype(kept), N> values;
                own_lanes<U>([&](u32 i) { values.lane[i % N] = own<U>(src.bits, i); });
                port(dst).template put_lanes<Team, U>(mask, Warp::rank() * N, lanes<U>, values);
            }
        });
    });
}

template <class Team, class W, class T>
JM_INLINE void op_vst_blocks(W dst, Register<T> src, Mask mask, i64 stride)
{
    constexpr int N = 8 / sizeof(T), block = 32 / sizeof(T);
    i64 first = Warp::rank() / 4 * stride * block + Warp::rank() % 4 * N;
    port(dst).template put_lanes<Team, T>(mask, first, bounded((7 * stride + 1) * block),
                                          bitcast<Pack<T, N>>(src.bits));
}

// Lanes are as wide as the wider of an element and an index.
template <class E, class I>
using IndexedLane = typename Sized<(sizeof(E) > sizeof(I) ? sizeof(E) : sizeof(I))>::Type;

template <class Team, class T, class W, class I>
JM_INLINE void op_vgather(Register<T> dst, W src, Mask mask, Register<I> index)
{
    using E = BitsOf<typename W::Element>;
    dst.bits = build<IndexedLane<E, I>>([&](u32 i) {
        E value = port(src).template get<E>(any<BitsOf<I>>(index.bits, i) * (i64)sizeof(E));
        return any<BitsOf<I>>(mask.bits, i) & 1 ? value : 0;
    });
}

template <class Team, class T, class W, class I>
JM_INLINE void op_vgather_blocks(Register<T> dst, W src, Mask mask, Register<I> index)
{
    u32 block = Warp::rank() / 4;
    u64 value = port(src).template get<u64>((i64)any<BitsOf<I>>(index.bits, block) + Warp::rank() % 4 * 8);
    dst.bits = any<BitsOf<I>>(mask.bits, block) & 1 ? value : 0;
}

// One lane at a time, so that the last of several with one index counts.
template <class Team, class W, class T, class I>
JM_INLINE void op_vscatter(W dst, Register<T> src, Mask mask, Register<I> index)
{
    using E = BitsOf<typename W::Element>;
#pragma unroll 4
    for (u32 i = 0; i < lanes<IndexedLane<E, I>>; i++)
        port(dst).template put<Team>((any<BitsOf<I>>(mask.bits, i) & 1) && Warp::rank() == 0,
                                     any<BitsOf<I>>(index.bits, i) * (i64)sizeof(E),
                                     (E)any<IndexedLane<E, I>>(src.bits, i));
}

// clang-format off
template <class Team, class... A> JM_INLINE void op_vcmp_eq(A... args) { compare_lanes<fn_eq>(args...); }
template <class Team, class... A> JM_INLINE void op_vcmp_ne(A... args) { compare_lanes<fn_ne>(args...); }
template <class Team, class... A> JM_INLINE void op_vcmp_lt(A... args) { compare_lanes<fn_lt>(args...); }
template <class Team, class... A> JM_INLINE void op_vcmp_le(A... args) { compare_lanes<fn_le>(args...); }
template <class Team, class... A> JM_INLINE void op_vcmp_gt(A... args) { compare_lanes<fn_gt>(args...); }
template <class Team, class... A> JM_INLINE void op_vcmp_ge(A... args) { compare_lanes<fn_ge>(args...); }
template <class Team, class... A> JM_INLINE void op_vcadd(A... args) { fold_lanes<fn_add>(args...); }
template <class Team, class... A> JM_INLINE void op_vcmax(A... args) { fold_lanes<fn_max>(args...); }
template <class Team, class... A> JM_INLINE void op_vcmin(A... args) { fold_lanes<fn_min>(args...); }
template <class Team> JM_INLINE void op_pand(Mask dst, Mask a, Mask b, Mask mask) { dst.bits = a.bits & b.bits & mask.bits; }
template <class Team> JM_INLINE void op_por(Mask dst, Mask a, Mask b, Mask mask) { dst.bits = (a.bits | b.bits) & mask.bits; }
template <class Team> JM_INLINE void op_pxor(Mask dst, Mask a, Mask b, Mask mask) { dst.bits = (a.bits ^ b.bits) & mask.bits; }
// clang-format on

} // namespace jm
