/* Helpers for the Vector unit. */

// SumAlong: the sum of each row for the pattern AR, and of each column for RA.
template <typename Axes, typename T>
__aicore__ inline void SumAlong(const LocalTensor<T> &dst, const LocalTensor<T> &src, uint32_t rows,
                                uint32_t cols)
{
    const uint32_t shape[] = {rows, cols};
    ReduceSum<T, Axes, false>(dst, src, shape, true);
}

// MaxAlong: the largest of each row for the pattern AR, and of each column for RA.
template <typename Axes, typename T>
__aicore__ inline void MaxAlong(const LocalTensor<T> &dst, const LocalTensor<T> &src, uint32_t rows,
                                uint32_t cols)
{
    const uint32_t shape[] = {rows, cols};
    ReduceMax<T, Axes, false>(dst, src, shape, true);
}

// MinAlong: the least of each row for the pattern AR, and of each column for RA.
template <typename Axes, typename T>
__aicore__ inline void MinAlong(const LocalTensor<T> &dst, const LocalTensor<T> &src, uint32_t rows,
                                uint32_t cols)
{
    const uint32_t shape[] = {rows, cols};
    ReduceMin<T, Axes, false>(dst, src, shape, true);
}

// Repeat: a row in every row for axis 0, and a column in every column for axis 1.
template <int32_t axis, typename T>
__aicore__ inline void Repeat(const LocalTensor<T> &dst, const LocalTensor<T> &src, uint32_t rows,
                              uint32_t cols)
{
    const uint32_t dstShape[] = {rows, cols}, srcShape[] = {axis == 0 ? 1 : rows, axis == 0 ? cols : 1};
    Broadcast<T, 2, axis>(dst, src, dstShape, srcShape);
}

// Turn: dst, of rows by cols, is the transpose of src. Both sizes are multiples of 16.
template <typename T>
__aicore__ inline void Turn(const LocalTensor<T> &dst, const LocalTensor<T> &src, int32_t rows, int32_t cols,
                            int32_t dstPitch, int32_t srcPitch)
{
    constexpr int32_t block = 32 / sizeof(T), blocksInRow = 16 / block;
    LocalTensor<T> to[16], from[16];
    for (int32_t row = 0; row < rows; row += block) {
        for (int32_t col = 0; col < cols; col += 16) {
            for (int32_t i = 0; i < 16; ++i) {
                to[i] = dst[(row + i / blocksInRow) * dstPitch + col + i % blocksInRow * block];
                from[i] = src[(col + i) * srcPitch + row];
            }
            TransDataTo5HD(to, from, TransDataTo5HDParams(false, false, 1, 0, 0));
        }
    }
}

// SortPairs: (value, index) in descending order, both as floats. `count` is a multiple of 32, and `pairs` has
// room for five times as many, most of it to work in.
__aicore__ inline void SortPairs(const LocalTensor<float> &pairs, const LocalTensor<float> &values,
                                 int32_t count)
{
    if (count <= 0)
        return;
    const LocalTensor<int32_t> words = pairs.ReinterpretCast<int32_t>();
    LocalTensor<float> work = pairs[3 * count];
    uint64_t oddLanes[] = {0xaaaaaaaaaaaaaaaa, 0};
    PipeBarrier<PIPE_V>();
    ArithProgression(words[2 * count], 0, 1, count);
    PipeBarrier<PIPE_V>();
    Sort<float, true>(pairs, values, words[2 * count].ReinterpretCast<uint32_t>(), work, count / 32);
    PipeBarrier<PIPE_V>();
    Cast(pairs, words, RoundMode::CAST_RINT, oddLanes, count / 32, UnaryRepeatParams());
}
