/* Helpers for copies between GM and UB whose sizes are not whole blocks, or are known only at run time. */

// FlushCache: writes back and drops what the scalar unit has cached of GM.
template <typename T> __aicore__ inline void FlushCache(const GlobalTensor<T> &tensor)
{
    DataCacheCleanAndInvalid<T, CacheLine::ENTIRE_DATA_CACHE>(tensor);
}

// Rows: what a copy moves, in elements.
struct Rows {
    int32_t rows, cols;
    int64_t dstPitch, srcPitch;
};

// Joined: rows that follow each other on both sides, as one.
__aicore__ inline tl::Rows Joined(tl::Rows shape)
{
    if (shape.rows > 1 && shape.dstPitch == shape.cols && shape.srcPitch == shape.cols)
        return {1, shape.rows * shape.cols, 0, 0};
    return shape;
}

// Bursts: as many of `rows` as one DataCopyPad can take. The rows in UB start on blocks.
template <typename T, bool toUb> __aicore__ inline DataCopyExtParams Bursts(tl::Rows shape, int32_t rows)
{
    constexpr int32_t block = 32 / sizeof(T);
    const int64_t gmGap = ((toUb ? shape.srcPitch : shape.dstPitch) - shape.cols) * int64_t(sizeof(T));
    const int64_t ubGap = (toUb ? shape.dstPitch : shape.srcPitch) / block - tl::Groups(shape.cols, block);
    if (gmGap < 0 || gmGap > 0xffffffff || ubGap < 0)
        return DataCopyExtParams(1, shape.cols * sizeof(T), 0, 0, 0);
    return DataCopyExtParams(tl::Least(rows, 4095), shape.cols * sizeof(T), toUb ? gmGap : ubGap,
                             toUb ? ubGap : gmGap, 0);
}

// CopyBlocksIn: each row fills UB up to the end of a block.
template <typename T>
__aicore__ inline void CopyBlocksIn(const LocalTensor<T> &dst, const GlobalTensor<T> &src, tl::Rows shape,
                                    const DataCopyPadExtParams<T> &padding)
{
    for (int32_t row = 0; row < shape.rows && shape.cols > 0;) {
        const DataCopyExtParams bursts = tl::Bursts<T, true>(shape, shape.rows - row);
        DataCopyPad(dst[row * shape.dstPitch], src[row * shape.srcPitch], bursts, padding);
        row += bursts.blockCount;
    }
}

// CopyIn: changes nothing of UB but the rows. The scalar unit brings what is not a whole block.
template <typename T>
__aicore__ inline void CopyIn(const LocalTensor<T> &dst, const GlobalTensor<T> &src, tl::Rows shape)
{
    constexpr int32_t block = 32 / sizeof(T);
    shape = tl::Joined(shape);
    tl::Rows whole = shape;
    whole.cols = shape.rows == 1 || shape.dstPitch % block == 0 ? shape.cols / block * block : 0;
    tl::CopyBlocksIn(dst, src, whole, DataCopyPadExtParams<T>());
    if (whole.cols >= shape.cols || shape.rows <= 0)
        return;
    PipeBarrier<PIPE_ALL>();
    tl::FlushCache(src);
    for (int32_t row = 0; row < shape.rows; ++row)
        for (int32_t col = whole.cols; col < shape.cols; ++col)
            dst.SetValue(row * shape.dstPitch + col, src.GetValue(row * shape.srcPitch + col));
    PipeBarrier<PIPE_ALL>();
}

// CopyInPadded: the rest of each row's last block becomes `value`.
template <typename T>
__aicore__ inline void CopyInPadded(const LocalTensor<T> &dst, const GlobalTensor<T> &src, tl::Rows shape,
                                    T value)
{
    constexpr int32_t block = 32 / sizeof(T);
    shape = tl::Joined(shape);
    if (shape.rows > 1 && shape.dstPitch % block != 0)
        tl::CopyIn(dst, src, shape);
    else
        tl::CopyBlocksIn(dst, src, shape, DataCopyPadExtParams<T>(true, 0, -shape.cols & (block - 1), value));
}

// CopyOut: rows of any length, which start on blocks of UB.
template <typename T>
__aicore__ inline void CopyOut(const GlobalTensor<T> &dst, const LocalTensor<T> &src, tl::Rows shape)
{
    shape = tl::Joined(shape);
    for (int32_t row = 0; row < shape.rows && shape.cols > 0;) {
        const DataCopyExtParams bursts = tl::Bursts<T, false>(shape, shape.rows - row);
        DataCopyPad(dst[row * shape.dstPitch], src[row * shape.srcPitch], bursts);
        row += bursts.blockCount;
    }
}

// CopyOutUnaligned: the scalar unit first moves each row to the start of a block.
template <typename T>
__aicore__ inline void CopyOutUnaligned(const GlobalTensor<T> &dst, const LocalTensor<T> &src, tl::Rows shape,
                                        const LocalTensor<T> &scratch)
{
    shape = tl::Joined(shape);
    if (shape.rows <= 1 || shape.srcPitch * sizeof(T) % 32 == 0) {
        tl::CopyOut(dst, src, shape);
        return;
    }
    for (int32_t row = 0; row < shape.rows; ++row) {
        PipeBarrier<PIPE_ALL>();
        for (int32_t col = 0; col < shape.cols; ++col)
            scratch.SetValue(col, src.GetValue(row * shape.srcPitch + col));
        PipeBarrier<PIPE_ALL>();
        tl::CopyOut(dst[row * shape.dstPitch], scratch, {1, shape.cols, 0, 0});
    }
    PipeBarrier<PIPE_ALL>();
}
