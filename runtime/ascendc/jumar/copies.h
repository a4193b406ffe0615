// DataCopy, DataCopyPad and the atomic modes.
#ifndef JUMAR_AC_COPIES_H
#define JUMAR_AC_COPIES_H

#include "tensors.h"

namespace jumar::ac
{

struct Bursts {
    constexpr Bursts(Int count, Int length, Int src_gap, Int dst_gap)
        : blockCount(count), blockLen(length), srcStride(src_gap), dstStride(dst_gap)
    {
    }

    operator jumar_ac_bursts() const
    {
        return {blockCount, blockLen, srcStride, dstStride};
    }

    int64_t blockCount, blockLen;
    union {
        int64_t srcStride, srcGap;
    };
    union {
        int64_t dstStride, dstGap;
    };
};

template <class T> void set_atomic(uint64_t mode)
{
    jumar_ac_set(JUMAR_AC_ATOMIC, mode);
    jumar_ac_set(JUMAR_AC_ATOMIC_DTYPE, dtype_of<T>());
}

} // namespace jumar::ac

namespace AscendC
{

struct DataCopyParams : jumar::ac::Bursts {
    constexpr DataCopyParams() : Bursts(1, 0, 0, 0)
    {
    }
    using Bursts::Bursts;
};

struct DataCopyExtParams : jumar::ac::Bursts {
    using Int = jumar::ac::Int;
    constexpr DataCopyExtParams() : Bursts(1, 0, 0, 0)
    {
    }
    constexpr DataCopyExtParams(Int count, Int length, Int src_gap, Int dst_gap, Int)
        : Bursts(count, length, src_gap, dst_gap)
    {
    }

    int64_t rsv = 0;
};

template <class T> struct DataCopyPadExtParams {
    constexpr DataCopyPadExtParams() = default;

    template <class V>
    constexpr DataCopyPadExtParams(bool pads, jumar::ac::Int left, jumar::ac::Int right, V value)
        : isPad(pads), leftPadding(left), rightPadding(right), paddingValue(static_cast<T>(value))
    {
    }

    bool isPad = false;
    int64_t leftPadding = 0, rightPadding = 0;
    T paddingValue = 0;
};

// Its paddingValue is the element's bits.
struct DataCopyPadParams : DataCopyPadExtParams<uint64_t> {
    using DataCopyPadExtParams::DataCopyPadExtParams;
};

struct Nd2NzParams {
    using Int = jumar::ac::Int;
    constexpr Nd2NzParams() = default;
    constexpr Nd2NzParams(Int matrices, Int rows, Int cols, Int src_matrix, Int src_pitch, Int dst_c0,
                          Int dst_row, Int dst_matrix)
        : ndNum(matrices), nValue(rows), dValue(cols), srcNdMatrixStride(src_matrix), srcDValue(src_pitch),
          dstNzC0Stride(dst_c0), dstNzNStride(dst_row), dstNzMatrixStride(dst_matrix)
    {
    }

    int64_t ndNum = 0, nValue = 0, dValue = 0, srcNdMatrixStride = 0, srcDValue = 0;
    int64_t dstNzC0Stride = 0, dstNzNStride = 0, dstNzMatrixStride = 0;
};

struct Nz2NdParamsFull {
    using Int = jumar::ac::Int;
    constexpr Nz2NdParamsFull() = default;
    constexpr Nz2NdParamsFull(Int matrices, Int rows, Int cols, Int src_matrix, Int src_strip, Int dst_pitch,
                              Int dst_matrix)
        : ndNum(matrices), nValue(rows), dValue(cols), srcNdMatrixStride(src_matrix), srcNStride(src_strip),
          dstDStride(dst_pitch), dstNdMatrixStride(dst_matrix)
    {
    }

    int64_t ndNum = 1, nValue = 0, dValue = 0, srcNdMatrixStride = 1, srcNStride = 0, dstDStride = 0,
            dstNdMatrixStride = 1;
};

#define JUMAR_DATA_COPY(Dst, Src, ...)                                                            \
    template <__VA_ARGS__> void DataCopy(const Dst &dst, const Src &src, int64_t count, JUMAR_AT) \
    {                                                                                             \
        jumar_ac_copy(at, &dst.raw, &src.raw, count);                                             \
    }                                                                                             \
    template <__VA_ARGS__>                                                                        \
    void DataCopy(const Dst &dst, const Src &src, const DataCopyParams &params, JUMAR_AT)         \
    {                                                                                             \
        jumar_ac_copy_blocks(at, &dst.raw, &src.raw, params);                                     \
    }
JUMAR_DATA_COPY(LocalTensor<T>, GlobalTensor<T>, class T)
JUMAR_DATA_COPY(GlobalTensor<T>, LocalTensor<T>, class T)
JUMAR_DATA_COPY(LocalTensor<T>, LocalTensor<U>, class T, class U)
#undef JUMAR_DATA_COPY

template <class T, template <class> class Src>
void DataCopy(const LocalTensor<T> &dst, const Src<T> &src, const Nd2NzParams &p, JUMAR_AT)
{
    jumar_ac_copy_nd2nz(at, &dst.raw, &src.raw,
                        {p.ndNum, p.nValue, p.dValue, p.srcNdMatrixStride, p.srcDValue, p.dstNzC0Stride,
                         p.dstNzNStride, p.dstNzMatrixStride});
}

template <class T>
void DataCopy(const GlobalTensor<T> &dst, const LocalTensor<T> &src, const Nz2NdParamsFull &p, JUMAR_AT)
{
    jumar_ac_copy_nz2nd(
        at, &dst.raw, &src.raw,
        {p.ndNum, p.nValue, p.dValue, p.srcNdMatrixStride, p.srcNStride, p.dstDStride, p.dstNdMatrixStride});
}

template <class T>
void DataCopyPad(const LocalTensor<T> &dst, const GlobalTensor<T> &src, const DataCopyExtParams &params,
                 const DataCopyPadExtParams<jumar::ac::Same<T>> &pad, JUMAR_AT)
{
    jumar_ac_copy_padded(
        at, &dst.raw, &src.raw, params, true,
        {pad.isPad, pad.leftPadding, pad.rightPadding, jumar::ac::bits_of(pad.paddingValue)});
}

template <class T>
void DataCopyPad(const LocalTensor<T> &dst, const GlobalTensor<T> &src, const DataCopyParams &params,
                 const DataCopyPadParams &pad, JUMAR_AT)
{
    jumar_ac_copy_padded(at, &dst.raw, &src.raw, params, false,
                         {pad.isPad, pad.leftPadding, pad.rightPadding, pad.paddingValue});
}

template <class T>
void DataCopyPad(const GlobalTensor<T> &dst, const LocalTensor<T> &src, const DataCopyExtParams &params,
                 JUMAR_AT)
{
    jumar_ac_copy_padded(at, &dst.raw, &src.raw, params, true, {});
}

template <class T>
void DataCopyPad(const GlobalTensor<T> &dst, const LocalTensor<T> &src, const DataCopyParams &params,
                 JUMAR_AT)
{
    jumar_ac_copy_padded(at, &dst.raw, &src.raw, params, false, {});
}

template <class T> void SetPadValue(T value)
{
    jumar_ac_set(JUMAR_AC_PAD_BITS, jumar::ac::bits_of(value));
}

template <class T>
void InitOutput(const GlobalTensor<T> &dst, int64_t count, jumar::ac::Same<T> value = 0, JUMAR_AT)
{
    jumar_ac_fill_global(at, &dst.raw, count, jumar::ac::bits_of(value));
}

template <class T>
void InitGlobalMemory(const GlobalTensor<T> &dst, int64_t count, jumar::ac::Same<T> value, JUMAR_AT)
{
    InitOutput(dst, count, value, at);
}

template <class T> void SetAtomicAdd()
{
    jumar::ac::set_atomic<T>(1);
}
template <class T> void SetAtomicMax()
{
    jumar::ac::set_atomic<T>(2);
}
template <class T> void SetAtomicMin()
{
    jumar::ac::set_atomic<T>(3);
}
template <class T> void SetAtomicType()
{
    jumar::ac::set_atomic<T>(jumar_ac_get(JUMAR_AC_ATOMIC));
}
inline void SetAtomicNone()
{
    jumar_ac_set(JUMAR_AC_ATOMIC, 0);
}
inline void DisableDmaAtomic()
{
    SetAtomicNone();
}

} // namespace AscendC

// The two raw intrinsics with which early kernels fetch their tiling data. The first gives an address in UB.
inline uint64_t get_imm(int64_t address, JUMAR_AT)
{
    return AscendC::LocalTensor<uint8_t>(AscendC::TPosition::VECCALC, address, 1, at).GetPhyAddr(0, at);
}

inline void copy_gm_to_ubuf(__ubuf__ void *dst, __gm__ const void *src, int, int64_t bursts, int64_t blocks,
                            int64_t src_gap, int64_t dst_gap, JUMAR_AT)
{
    jumar_ac_tensor to = jumar_ac_pointee(at, dst), from = jumar_ac_global(at, src);
    jumar_ac_copy_blocks(at, &to, &from, {bursts, blocks, src_gap, dst_gap});
}

#endif
