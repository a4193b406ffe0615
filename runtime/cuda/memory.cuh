// Teams of threads, buffers, and windows on them. No access leaves its buffer: a stray read gives zero and a
// stray write is dropped.
namespace jm
{

extern __shared__ __align__(1024) u8 shared_memory[];

template <int WORDS> struct Arguments {
    jm_cuda_header header;
    u64 words[WORDS ? WORDS : 1];
};

// The threads that carry out an operation together: a whole thread block, which is a core, or one warp.
template <int THREADS> struct Block {
    static constexpr u32 size = THREADS;
    static JM_INLINE u32 rank()
    {
        __builtin_assume(threadIdx.x < size);
        return threadIdx.x;
    }
    static JM_INLINE void meet()
    {
        __syncthreads();
    }
};

struct Warp {
    static constexpr u32 size = 32;
    static JM_INLINE u32 rank()
    {
        return threadIdx.x % 32;
    }
    static JM_INLINE void meet()
    {
        __syncwarp();
    }
};

// More elements than any on-chip memory holds. A wilder count becomes 0, so that it cannot hang the GPU.
constexpr i64 most_elements = 1 << 22;

JM_INLINE u32 bounded(i64 count)
{
    return (u64)count <= most_elements ? count : 0;
}

// Shares the items from 0 up to `count` among a team.
template <class Team, int UNROLL = 1, class F> JM_INLINE void each(u32 count, F visit)
{
#pragma unroll UNROLL
    for (u32 first = 0; first < count; first += Team::size)
        if (first + Team::rank() < count)
            visit(first + Team::rank());
}

template <class Team, int UNROLL = 1, class F> JM_INLINE void each(u32 rows, u32 cols, F visit)
{
    each<Team, UNROLL>(bounded((i64)rows * cols), [&](u32 i) {
        u32 row = rows == 1 ? 0 : i / cols;
        visit(row, i - row * cols);
    });
}

// A layout says where the element with a row-major index lies. `run` elements from a multiple of `run` on
// are neighbours in memory.
struct RowMajor {
    static constexpr int run = 16;
    template <class Index> static JM_INLINE Index at(Index index)
    {
        return index;
    }
};

// Fractals of HEIGHT by WIDTH elements, as on the chip (src/base/layout.h), in tiles of DOWN by ACROSS.
template <u32 ROWS, u32 COLS, u32 HEIGHT, u32 WIDTH, u32 DOWN, u32 ACROSS, bool COLUMNS_FIRST,
          bool COLUMNS_INSIDE>
struct Fractals {
    static constexpr int run = COLUMNS_INSIDE || COLS % WIDTH ? 1 : WIDTH;
    static JM_INLINE u32 at(u32 index)
    {
        u32 tile = index / (ROWS * COLS), row = index / COLS % ROWS, col = index % COLS;
        u32 fractal = COLUMNS_FIRST ? col / WIDTH * DOWN + row / HEIGHT : row / HEIGHT * ACROSS + col / WIDTH;
        u32 inside =
            COLUMNS_INSIDE ? col % WIDTH * HEIGHT + row % HEIGHT : row % HEIGHT * WIDTH + col % WIDTH;
        return (tile * DOWN * ACROSS + fractal) * HEIGHT * WIDTH + inside;
    }
};

// Upright panels of BYTES (32, 64 or 128) a row, swizzled as the tensor cores expect.
template <class T, u32 ROWS, u32 COLS, u32 BYTES> struct Panels {
    static constexpr int run = COLS * sizeof(T) % 16 ? 1 : 16 / sizeof(T);
    static constexpr u32 bytes = BYTES, width = BYTES / sizeof(T), height = (ROWS + 15) / 16 * 16;
    static constexpr u32 across = (COLS + width - 1) / width;
    static JM_INLINE u32 unswizzled(u32 index)
    {
        u32 tile = index / (ROWS * COLS), row = index / COLS % ROWS, col = index % COLS;
        return ((tile * across + col / width) * height + row) * width + col % width;
    }
    static JM_INLINE u32 at(u32 index)
    {
        constexpr u32 chunk = 16 / sizeof(T);
        u32 plain = unswizzled(index);
        return plain ^ plain / (8 * chunk) % (BYTES / 16) * chunk;
    }
};

template <class T, int N> struct alignas(sizeof(T) * N) Pack {
    T lane[N];
};

// What every kind of buffer offers, given its `data`, `size` and `Layout`.
template <class Self, class T> struct Elements {
    using Element = T;
    static constexpr bool is_checked = true;
    JM_INLINE T *find(i64 index) const
    {
        const Self &self = static_cast<const Self &>(*this);
        return self.data + Self::Layout::at((typename Self::Index)index);
    }
    JM_INLINE bool holds(i64 index) const
    {
        return !Self::is_checked || (u64)index < (u64) static_cast<const Self &>(*this).size;
    }
    JM_INLINE T get(i64 index) const
    {
        return holds(index) ? *find(index) : T{};
    }
    JM_INLINE void put(i64 index, T value) const
    {
        if (holds(index))
            *find(index) = value;
    }
};

template <class T> struct Tensor : Elements<Tensor<T>, T> {
    using Layout = RowMajor;
    using Index = i64;
    T *data;
    i64 size;
    JM_INLINE Tensor(u64 address, u64 bytes) : data((T *)address), size(bytes / sizeof(T))
    {
        __builtin_assume(__isGlobal(data));
    }
    JM_INLINE bool is_aligned(int bytes) const
    {
        return (u64)data % bytes == 0;
    }
};

// All the tensors that a kernel may reach by their addresses. The table has an origin, and then the first and
// last edge of each, counted from it.
template <class T> struct Allocations {
    const i64 *table;
    u32 count;
    JM_INLINE Allocations(u64 address, u64 bytes) : table((const i64 *)address), count(bytes / 16)
    {
    }
    // What lies from `place` to the end of the tensor that holds it.
    JM_INLINE Tensor<T> from(i64 place) const
    {
        u32 low = 0;
        for (u32 high = count; low < high;) {
            u32 middle = (low + high) / 2;
            table[1 + 2 * middle] <= place ? low = middle + 1 : high = middle;
        }
        bool is_inside = low > 0 && place < table[2 * low] && place % sizeof(T) == 0;
        return {is_inside ? (u64)(table[0] + place) : (u64)table,
                is_inside ? (u64)(table[2 * low] - place) : 0};
    }
};

// An on-chip buffer, in shared memory or in the thread block's scratch.
template <class T, u32 SIZE, class L, bool IS_CHECKED = true>
struct Buffer : Elements<Buffer<T, SIZE, L, IS_CHECKED>, T> {
    using Layout = L;
    using Index = u32;
    static constexpr u32 size = SIZE;
    static constexpr bool is_checked = IS_CHECKED;
    T *data;
    JM_INLINE Buffer(void *start) : data((T *)start)
    {
    }
    JM_INLINE bool is_aligned(int) const
    {
        return true;
    }
    JM_INLINE Buffer version(u64 slot, u32 count, u32 bytes) const
    {
        return (u8 *)data + (slot < count ? (u32)slot : 0) * bytes;
    }
};

// One thread's own.
template <class T, u32 SIZE> struct Local : Elements<Local<T, SIZE>, T> {
    using Layout = RowMajor;
    using Index = u32;
    static constexpr u32 size = SIZE;
    T *data;
    JM_INLINE Local(void *start) : data((T *)start)
    {
    }
};

template <class B> struct Window {
    using Element = typename B::Element;
    using Layout = typename B::Layout;
    using Index = typename B::Index;
    B buffer;
    i64 offset, pitch, step;
    u32 rows, cols;

    JM_INLINE Window(B b, i64 first, i64 height, i64 width, i64 down, i64 across)
        : buffer(b), offset(first), pitch(height == 1 ? 0 : down), step(across), rows(bounded(height)),
          cols(bounded(width))
    {
    }
    JM_INLINE i64 index(u32 row, u32 col) const
    {
        return offset + row * pitch + col * step;
    }
    JM_INLINE Element get(u32 row, u32 col) const
    {
        return buffer.get(index(row, col));
    }
    JM_INLINE void put(u32 row, u32 col, Element value) const
    {
        buffer.put(index(row, col), value);
    }
    JM_INLINE bool is_inside() const
    {
        return (u64)(pitch | step) >> 40 == 0 && buffer.holds(offset) &&
               buffer.holds(index(rows - 1, cols - 1));
    }

    // Whether N elements from each Nth column on can move as one, unchecked, through what follows.
    template <int N> JM_INLINE bool is_packed() const
    {
        return Layout::run % N == 0 && step == 1 && (offset | pitch | cols) % N == 0 &&
               buffer.is_aligned(N * sizeof(Element)) && is_inside();
    }
    template <int N> JM_INLINE Pack<Element, N> &pack(u32 row, u32 col) const
    {
        return *(Pack<Element, N> *)buffer.find((Index)offset + row * (Index)pitch + col);
    }

    // The same for an input, which may repeat one element along each row.
    template <int N> JM_INLINE bool can_read() const
    {
        return step == 0 || is_packed<N>();
    }
    template <int N> JM_INLINE Pack<Element, N> read(u32 row, u32 col) const
    {
        if (step != 0)
            return pack<N>(row, col);
        Pack<Element, N> copies;
        for (Element &lane : copies.lane)
            lane = get(row, 0);
        return copies;
    }

    JM_INLINE Window transposed() const
    {
        return {buffer, offset, cols, rows, step, pitch};
    }
};

// One row of a row-major buffer on the chip, as elements of another type.
template <class T, class W> JM_INLINE auto view_as(const W &row)
{
    constexpr i64 from = sizeof(typename W::Element), to = sizeof(T);
    using B = decltype(row.buffer);
    Buffer<T, B::size * from / to, RowMajor, B::is_checked> elements(row.buffer.data);
    return Window(elements, row.offset * from / to, 1, row.cols * from / to, 0, 1);
}

// For an operation that has been proved to stay in its buffer.
template <class T, u32 SIZE> JM_INLINE auto unchecked(const Window<Buffer<T, SIZE, RowMajor>> &row)
{
    return Window(Buffer<T, SIZE, RowMajor, false>(row.buffer.data), row.offset, 1, row.cols, 0, 1);
}

// The elements that follow a window's first one in memory, whatever the layout.
template <class W> JM_INLINE auto as_stored(const W &row)
{
    Buffer<typename W::Element, decltype(row.buffer)::size, RowMajor> elements(row.buffer.data);
    i64 first = row.buffer.holds(row.offset) ? W::Layout::at(row.offset) : row.offset;
    return Window(elements, first, row.rows, row.cols, row.pitch, row.step);
}

// A scalar where an operation accepts a window.
template <class T> struct Uniform {
    using Element = T;
    T value;
    JM_INLINE Uniform(T scalar) : value(scalar)
    {
    }
    JM_INLINE T get(u32, u32) const
    {
        return value;
    }
    JM_INLINE T operator[](u32) const
    {
        return value;
    }
    template <int N> JM_INLINE bool can_read() const
    {
        return true;
    }
    template <int N> JM_INLINE Pack<T, N> read(u32, u32) const
    {
        Pack<T, N> copies;
        for (T &lane : copies.lane)
            lane = value;
        return copies;
    }
};

// Returns what the element held.
template <class Fn, class T> JM_INLINE T combine_atomically(T *place, T value)
{
    if constexpr (same<Fn, fn_add> && same<T, i32>) {
        return atomicAdd(place, value);
    } else if constexpr (sizeof(T) == 8) {
        for (u64 *word = (u64 *)place, seen = *word;;)
            if (u64 was = seen;
                (seen = atomicCAS(word, was, bitcast<u64>(Fn()(bitcast<T>(was), value)))) == was)
                return bitcast<T>(was);
    } else {
        // atomicAdd flushes subnormal numbers, which only a tiny addend can meet or make.
        if constexpr (same<Fn, fn_add> && same<T, f32>)
            if (fabs(value) >= 0x1p-100f)
                return atomicAdd(place, value);
        u32 byte = sizeof(T) < 4 ? (u64)place % 4 : 0, *word = (u32 *)((u8 *)place - byte);
        for (u32 seen = *word;;) {
            u32 was = seen, old = was >> 8 * byte, now = old;
            T result = Fn()(bitcast<T>(old), value);
            memcpy(&now, &result, sizeof result);
            if ((seen = atomicCAS(word, was, was ^ (old ^ now) << 8 * byte)) == was)
                return bitcast<T>(old);
        }
    }
}

// A store that replaces the element (fn_copy), or combines with it atomically.
template <class Combine, class W>
JM_INLINE void deposit(const W &dst, u32 row, u32 col, typename W::Element value)
{
    if constexpr (same<Combine, fn_copy>)
        dst.put(row, col, value);
    else if (dst.buffer.holds(dst.index(row, col)))
        combine_atomically<Combine>(dst.buffer.find(dst.index(row, col)), value);
}

} // namespace jm
