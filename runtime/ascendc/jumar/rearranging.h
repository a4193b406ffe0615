// The Vector calls that move elements about: broadcasts, gathers and transpositions.
#ifndef JUMAR_AC_REARRANGING_H
#define JUMAR_AC_REARRANGING_H

#include "lanes.h"

namespace AscendC
{

struct BrcbRepeatParams {
    constexpr BrcbRepeatParams() = default;
    constexpr BrcbRepeatParams(jumar::ac::Int block, jumar::ac::Int repeat)
        : dstBlkStride(block), dstRepStride(repeat)
    {
    }

    int64_t dstBlkStride = 1, dstRepStride = 8;
};
using GatherRepeatParams = BrcbRepeatParams;

template <class T>
void Brcb(const LocalTensor<T> &dst, const LocalTensor<T> &src, int64_t repeats, const BrcbRepeatParams &p,
          JUMAR_AT)
{
    jumar_ac_spread_blocks(at, &dst.raw, &src.raw, {repeats, p.dstBlkStride, p.dstRepStride});
}

// ---- Gathers. Offsets count bytes. ----

template <class T>
void Gather(const LocalTensor<T> &dst, const LocalTensor<T> &src, const LocalTensor<uint32_t> &offsets,
            int64_t base, int64_t count, JUMAR_AT)
{
    jumar::ac::Vector(dst.raw, src.raw, offsets.raw, count).run(at, jumar_ac_gather, base);
}

template <class T, bool isSetMask = true>
void Gather(const LocalTensor<T> &dst, const LocalTensor<T> &src, const LocalTensor<uint32_t> &offsets,
            int64_t base, jumar::ac::Mask mask, int64_t repeats, int64_t repeat_stride, JUMAR_AT)
{
    UnaryRepeatParams params(1, 1, repeat_stride, 8);
    jumar::ac::Vector(dst.raw, src.raw, offsets.raw, JUMAR_REPEATED).run(at, jumar_ac_gather, base);
}

template <class T>
void Gatherb(const LocalTensor<T> &dst, const LocalTensor<T> &src, const LocalTensor<uint32_t> &offsets,
             int64_t repeats, const GatherRepeatParams &p, JUMAR_AT)
{
    jumar_ac_gather_blocks(at, &dst.raw, &src.raw, &offsets.raw, {repeats, p.dstBlkStride, p.dstRepStride});
}

template <class T>
void BilinearInterpolation(const LocalTensor<T> &dst, const LocalTensor<T> &src,
                           const LocalTensor<uint32_t> &offsets, const LocalTensor<T> &weights, int64_t mask,
                           int64_t hRepeat, bool repeatMode, int64_t dstBlkStride, int64_t vROffset,
                           int64_t vRepeat, const LocalTensor<uint8_t> &, JUMAR_AT)
{
    jumar_ac_interpolate(at, &dst.raw, &src.raw, &offsets.raw, &weights.raw,
                         {mask, hRepeat, repeatMode, dstBlkStride, vROffset, vRepeat});
}

struct GatherMaskParams {
    using Int = jumar::ac::Int;
    constexpr GatherMaskParams() = default;
    constexpr GatherMaskParams(Int block, Int repeats, Int repeat, Int pattern)
        : src0BlockStride(block), repeatTimes(repeats), src0RepeatStride(repeat), src1RepeatStride(pattern)
    {
    }

    int64_t src0BlockStride = 1, repeatTimes = 0, src0RepeatStride = 8, src1RepeatStride = 8;
};

template <class T, class U>
void GatherMask(const LocalTensor<T> &dst, const LocalTensor<T> &src, const LocalTensor<U> &pattern,
                bool reduceMode, uint32_t mask, const GatherMaskParams &p, uint64_t &rsvdCnt, JUMAR_AT)
{
    rsvdCnt = jumar_ac_compress(at, &dst.raw, &src.raw, &pattern.raw, reduceMode ? int64_t{mask} : -1,
                                {p.repeatTimes, p.src0BlockStride, p.src0RepeatStride}, p.src1RepeatStride);
}

template <class T>
void GatherMask(const LocalTensor<T> &dst, const LocalTensor<T> &src, int64_t pattern, bool reduceMode,
                uint32_t mask, const GatherMaskParams &params, uint64_t &rsvdCnt, JUMAR_AT)
{
    LocalTensor<int64_t> constant;
    constant.raw = jumar::ac::scalar(pattern);
    GatherMask(dst, src, constant, reduceMode, mask, params, rsvdCnt, at);
}

// ---- Transpositions ----

template <class T> void Transpose(const LocalTensor<T> &dst, const LocalTensor<T> &src, JUMAR_AT)
{
    static_assert(sizeof(T) == 2,
                  "Transpose turns a tile of 16-bit elements: for others, use TransDataTo5HD");
    jumar_ac_transpose(at, &dst.raw, &src.raw);
}

constexpr int32_t NCHW_CONV_ADDR_LIST_SIZE = 16;

struct TransDataTo5HDParams {
    using Int = jumar::ac::Int;
    constexpr TransDataTo5HDParams() = default;
    constexpr TransDataTo5HDParams(bool dst_high, bool src_high, Int repeats, Int dst_repeat, Int src_repeat)
        : dstHighHalf(dst_high), srcHighHalf(src_high), repeatTimes(repeats), dstRepStride(dst_repeat),
          srcRepStride(src_repeat)
    {
    }

    bool dstHighHalf = false, srcHighHalf = false;
    int64_t repeatTimes = 1, dstRepStride = 0, srcRepStride = 0;
};

template <class T>
void TransDataTo5HD(const LocalTensor<T> dst[], const LocalTensor<T> src[], const TransDataTo5HDParams &p,
                    JUMAR_AT)
{
    static_assert(sizeof(T) <= 4, "TransDataTo5HD takes elements of 8, 16 or 32 bits");
    jumar_ac_block_lists lists = {
        {}, {}, p.dstHighHalf, p.srcHighHalf, p.repeatTimes, p.dstRepStride, p.srcRepStride};
    for (int i = 0; i < NCHW_CONV_ADDR_LIST_SIZE; i++) {
        lists.dst[i] = dst[i].raw;
        lists.src[i] = src[i].raw;
    }
    jumar_ac_transpose_blocks(at, &lists);
}

template <class T>
void TransDataTo5HD(const uint64_t dst[], const uint64_t src[], const TransDataTo5HDParams &params, JUMAR_AT)
{
    LocalTensor<T> to[NCHW_CONV_ADDR_LIST_SIZE], from[NCHW_CONV_ADDR_LIST_SIZE];
    for (int i = 0; i < NCHW_CONV_ADDR_LIST_SIZE; i++) {
        to[i].Adopt(jumar_ac_pointee(at, reinterpret_cast<const void *>(dst[i])));
        from[i].Adopt(jumar_ac_pointee(at, reinterpret_cast<const void *>(src[i])));
    }
    TransDataTo5HD(to, from, params, at);
}

} // namespace AscendC

#endif
