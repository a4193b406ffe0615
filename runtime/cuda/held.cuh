// Tiles of UB that live in the registers of a block's 256 threads.
namespace jm
{

// `group` neighbouring threads own a row, and take turns along it with pieces of four elements. With one
// column, each of them has a copy of the row's element.
template <u32 ROWS, u32 COLS> struct Grid {
    static constexpr u32 rows = ROWS, cols = COLS, group = ROWS % 32 == 0 ? 8 : ROWS % 16 == 0 ? 16 : 32;
    static constexpr int strips = ROWS * group / 256, lanes = COLS == 1 ? 1 : 4;
    static constexpr int pieces = COLS == 1 ? 1 : COLS / (lanes * group);

    static JM_INLINE u32 row(int strip)
    {
        return strip * (256 / group) + Block<256>::rank() / group;
    }
    static JM_INLINE u32 col(int piece)
    {
        return COLS == 1 ? 0 : (piece * group + Block<256>::rank() % group) * lanes;
    }
    template <class F> static JM_INLINE void each_piece(F visit)
    {
#pragma unroll
        for (int strip = 0; strip < strips; strip++)
#pragma unroll
            for (int piece = 0; piece < pieces; piece++)
                visit(strip, piece);
    }
    // Gives a row and a column, and the place of that element among the thread's own.
    template <class F> static JM_INLINE void each_element(F visit)
    {
        each_piece([&](int strip, int piece) {
#pragma unroll
            for (int i = 0; i < lanes; i++)
                visit(row(strip), col(piece) + i, strip, piece * lanes + i);
        });
    }
};

template <class T, u32 ROWS, u32 COLS> struct Held {
    using Element = T;
    using Shape = Grid<ROWS, COLS>;
    T value[Shape::strips][Shape::pieces * Shape::lanes];

    JM_INLINE T &at(int strip, int place)
    {
        return value[strip][COLS == 1 ? 0 : place];
    }
};

// An element of one, where a task expects a buffer and an index.
template <class T> struct Own {
    T &value;
    JM_INLINE Own(T &element) : value(element)
    {
    }
    JM_INLINE T get(i64) const
    {
        return value;
    }
    JM_INLINE void put(i64, T given) const
    {
        value = given;
    }
};

// A window with the grid's elements may have them all in one row.
template <class G, class B> JM_INLINE Window<B> on_grid(const Window<B> &w)
{
    return {w.buffer, w.offset, G::rows, G::cols, w.rows == 1 ? G::cols * w.step : w.pitch, w.step};
}

template <class G, class T, u32 ROWS, u32 COLS>
JM_INLINE auto take(Held<T, ROWS, COLS> &tile, int strip, int piece)
{
    Pack<T, G::lanes> values;
#pragma unroll
    for (int i = 0; i < G::lanes; i++)
        values.lane[i] = tile.at(strip, piece * G::lanes + i);
    return values;
}

template <class G, class T> JM_INLINE auto take(const Uniform<T> &scalar, int, int)
{
    return scalar.template read<G::lanes>(0, 0);
}

template <class G, class B> JM_INLINE auto take(const Window<B> &window, int strip, int piece)
{
    Window<B> tile = on_grid<G>(window);
    if (tile.template can_read<G::lanes>())
        return tile.template read<G::lanes>(G::row(strip), G::col(piece));
    Pack<typename B::Element, G::lanes> values;
#pragma unroll
    for (int i = 0; i < G::lanes; i++)
        values.lane[i] = tile.get(G::row(strip), G::col(piece) + i);
    return values;
}

template <class G, class T, u32 ROWS, u32 COLS, class P>
JM_INLINE void give(Held<T, ROWS, COLS> &tile, int strip, int piece, P values)
{
#pragma unroll
    for (int i = 0; i < G::lanes; i++)
        tile.at(strip, piece * G::lanes + i) = values.lane[i];
}

template <class G, class B, class P>
JM_INLINE void give(const Window<B> &window, int strip, int piece, P values)
{
    Window<B> tile = on_grid<G>(window);
    if (G::cols == 1) {
        __syncwarp(); // the row's other threads may have read the element
        if (Warp::rank() % G::group == 0)
            tile.put(G::row(strip), 0, values.lane[0]);
    } else if (tile.template is_packed<G::lanes>()) {
        tile.template pack<G::lanes>(G::row(strip), G::col(piece)) = values;
    } else {
#pragma unroll
        for (int i = 0; i < G::lanes; i++)
            tile.put(G::row(strip), G::col(piece) + i, values.lane[i]);
    }
}

template <class T> struct Plain {
    using Type = T;
};
template <class T> struct Plain<T &> : Plain<T> {};

template <class G, class F, class D, class... S> JM_INLINE void map_held(F fn, D &&dst, S &&...inputs)
{
    using T = typename Plain<D>::Type::Element;
    G::each_piece([&](int strip, int piece) {
        give<G>(dst, strip, piece, lanewise<T, G::lanes>(fn, take<G>(inputs, strip, piece)...));
    });
}

template <class G, class F, class D, class S>
JM_INLINE void reduce_held(F fn, D &&dst, S &&src, i64, bool accumulate)
{
    using T = typename Plain<D>::Type::Element;
    using Column = Grid<G::rows, 1>;
    decltype(widen(T{})) totals[G::strips];
    G::each_piece([&](int strip, int piece) {
        auto four = take<G>(src, strip, piece);
        auto total =
            fn(fn(widen(four.lane[0]), widen(four.lane[1])), fn(widen(four.lane[2]), widen(four.lane[3])));
        totals[strip] = piece ? fn(totals[strip], total) : total;
    });
    Column::each_piece([&](int strip, int) {
        auto total = totals[strip];
#pragma unroll
        for (u32 distance = G::group / 2; distance; distance /= 2)
            total = fn(total, from_lane(total, Warp::rank() ^ distance));
        if (accumulate)
            total = fn(widen(take<Column>(dst, strip, 0).lane[0]), total);
        give<Column>(dst, strip, 0, Pack<T, 1>{{cast<T>(total)}});
    });
}

} // namespace jm
