// The Cube core's calls: LoadData, Mmad and Fixpipe.
#ifndef JUMAR_AC_CUBE_H
#define JUMAR_AC_CUBE_H

#include "tensors.h"

enum QuantMode_t {
    NoQuant = JUMAR_AC_NO_QUANT,
    F322F16 = JUMAR_AC_TO_F16,
    F322BF16 = JUMAR_AC_TO_BF16,
    DEQF16 = JUMAR_AC_DEQ_F16
};

namespace AscendC
{

// ---- LoadData ----

struct LoadData2DParams {
    using Int = jumar::ac::Int;
    constexpr LoadData2DParams() = default;
    constexpr LoadData2DParams(Int first, Int repeats, Int stride, Int, Int gap, Int transposes, Int descends)
        : startIndex(first), repeatTimes(repeats), srcStride(stride), dstGap(gap), ifTranspose(transposes),
          addrMode(descends)
    {
    }

    int64_t startIndex = 0, repeatTimes = 0, srcStride = 0, sid = 0, dstGap = 0;
    bool ifTranspose = false;
    int64_t addrMode = 0;
};
using LoadData2dParams = LoadData2DParams;

struct LoadData2dTransposeParams {
    using Int = jumar::ac::Int;
    constexpr LoadData2dTransposeParams() = default;
    constexpr LoadData2dTransposeParams(Int first, Int repeats, Int stride, Int gap, Int fractal_gap,
                                        Int descends = 0)
        : startIndex(first), repeatTimes(repeats), srcStride(stride), dstGap(gap), dstFracGap(fractal_gap),
          addrMode(descends)
    {
    }

    int64_t startIndex = 0, repeatTimes = 0, srcStride = 0, dstGap = 0, dstFracGap = 0, addrMode = 0;
};

struct LoadData2DParamsV2 {
    using Int = jumar::ac::Int;
    constexpr LoadData2DParamsV2() = default;
    constexpr LoadData2DParamsV2(Int m, Int k, Int m_steps, Int k_steps, Int src_stride, Int dst_stride,
                                 bool transposes, Int)
        : mStartPosition(m), kStartPosition(k), mStep(m_steps), kStep(k_steps), srcStride(src_stride),
          dstStride(dst_stride), ifTranspose(transposes)
    {
    }

    int64_t mStartPosition = 0, kStartPosition = 0, mStep = 0, kStep = 0, srcStride = 0, dstStride = 0;
    bool ifTranspose = false;
    int64_t sid = 0;
};

template <class T> struct LoadData3DParamsV2 {
    using Int = jumar::ac::Int;
    constexpr LoadData3DParamsV2() = default;
    constexpr LoadData3DParamsV2(const uint8_t (&pads)[4], Int height, Int width, Int channels, Int k, Int m,
                                 Int k_start, Int m_start, Int stride_w, Int stride_h, Int filter_w,
                                 Int filter_h, Int dilation_w, Int dilation_h, bool transposes,
                                 bool is_small_k, T pad)
        : padList{pads[0], pads[1], pads[2], pads[3]}, l1H(height), l1W(width), channelSize(channels),
          kExtension(k), mExtension(m), kStartPt(k_start), mStartPt(m_start), strideW(stride_w),
          strideH(stride_h), filterW(filter_w), filterH(filter_h), dilationFilterW(dilation_w),
          dilationFilterH(dilation_h), enTranspose(transposes), enSmallK(is_small_k), padValue(pad)
    {
    }

    uint8_t padList[4] = {};
    int64_t l1H = 0, l1W = 0, channelSize = 0, kExtension = 0, mExtension = 0, kStartPt = 0, mStartPt = 0;
    int64_t strideW = 1, strideH = 1, filterW = 1, filterH = 1, dilationFilterW = 1, dilationFilterH = 1;
    bool enTranspose = false, enSmallK = false;
    T padValue = 0;
};

template <class T, template <class> class Src>
void LoadData(const LocalTensor<T> &dst, const Src<T> &src, const LoadData2DParams &p, JUMAR_AT)
{
    jumar_ac_load_fractals(
        at, &dst.raw, &src.raw,
        {p.startIndex, p.repeatTimes, p.srcStride, p.dstGap, 0, p.ifTranspose, p.addrMode != 0});
}

template <class T>
void LoadData(const LocalTensor<T> &dst, const LocalTensor<T> &src, const LoadData2DParamsV2 &p, JUMAR_AT)
{
    jumar_ac_load_grid(
        at, &dst.raw, &src.raw,
        {p.mStartPosition, p.kStartPosition, p.mStep, p.kStep, p.srcStride, p.dstStride, p.ifTranspose});
}

template <class T>
void LoadData(const LocalTensor<T> &dst, const LocalTensor<T> &src,
              const LoadData3DParamsV2<jumar::ac::Same<T>> &p, JUMAR_AT)
{
    jumar_ac_image image = {{p.padList[0], p.padList[1], p.padList[2], p.padList[3]},
                            p.l1H,
                            p.l1W,
                            p.channelSize,
                            p.kExtension,
                            p.mExtension,
                            p.kStartPt,
                            p.mStartPt,
                            p.strideW,
                            p.strideH,
                            p.filterW,
                            p.filterH,
                            p.dilationFilterW,
                            p.dilationFilterH,
                            p.enTranspose,
                            jumar::ac::bits_of(p.padValue)};
    jumar_ac_load_image(at, &dst.raw, &src.raw, &image);
}

template <class T>
void LoadDataWithTranspose(const LocalTensor<T> &dst, const LocalTensor<T> &src,
                           const LoadData2dTransposeParams &p, JUMAR_AT)
{
    jumar_ac_load_squares(
        at, &dst.raw, &src.raw,
        {p.startIndex, p.repeatTimes, p.srcStride, p.dstGap, p.dstFracGap, true, p.addrMode != 0});
}

template <class T> struct InitConstValueParams {
    using Int = jumar::ac::Int;
    constexpr InitConstValueParams() = default;
    constexpr InitConstValueParams(Int repeats, T value) : InitConstValueParams(repeats, 1, 0, value)
    {
    }
    constexpr InitConstValueParams(Int repeats, Int blocks, Int gap, T value)
        : repeatTimes(repeats), blockNum(blocks), dstGap(gap), initValue(value)
    {
    }

    int64_t repeatTimes = 0, blockNum = 0, dstGap = 0;
    T initValue = 0;
};

template <class T, class U = T>
void InitConstValue(const LocalTensor<T> &dst, const InitConstValueParams<U> &p, JUMAR_AT)
{
    jumar_ac_tensor value = jumar::ac::scalar(p.initValue);
    jumar_ac_fill_matrix(at, &dst.raw, &value, {p.repeatTimes, p.blockNum, 0, p.dstGap});
}

template <class T, class U = T>
void Fill(const LocalTensor<T> &dst, const InitConstValueParams<U> &params, JUMAR_AT)
{
    InitConstValue(dst, params, at);
}

// ---- Mmad ----

struct MmadParams {
    using Int = jumar::ac::Int;
    constexpr MmadParams() = default;
    constexpr MmadParams(Int rows, Int cols, Int depth, Int unit_flag, Int from_bias, Int from_zero)
        : m(rows), n(cols), k(depth), unitFlag(unit_flag), cmatrixSource(from_bias), cmatrixInitVal(from_zero)
    {
    }

    constexpr MmadParams(Int rows, Int cols, Int depth, Int accumulates, Int, Int, Int, Int)
        : m(rows), n(cols), k(depth), isBias(accumulates)
    {
    }

    int64_t m = 0, n = 0, k = 0, unitFlag = 0;
    bool cmatrixSource = false, cmatrixInitVal = true, isBias = false, kDirectionAlign = false,
         disableGemv = false;
};

} // namespace AscendC

namespace jumar::ac
{

template <class C, class A, class B>
void multiply(const AscendC::LocalTensor<C> &c, const AscendC::LocalTensor<A> &a,
              const AscendC::LocalTensor<B> &b, const jumar_ac_tensor *bias, const AscendC::MmadParams &p,
              Site at)
{
    constexpr bool are_integers = std::is_same_v<A, int8_t> && std::is_same_v<B, int8_t>;
    constexpr bool are_floats = !std::is_integral_v<A> && !std::is_integral_v<B> &&
                                (std::is_same_v<A, B> || sizeof(A) + sizeof(B) == 2);
    static_assert(are_integers ? std::is_same_v<C, int32_t> : are_floats && std::is_same_v<C, float>,
                  "Mmad sums products of one floating-point type in float, and of int8_t in int32_t");
    (void)marks_cube<C>;
    jumar_ac_multiply(
        at, &c.raw, &a.raw, &b.raw, bias,
        {p.m, p.n, p.k, p.unitFlag, p.cmatrixInitVal && !p.isBias, p.kDirectionAlign, p.disableGemv});
}

} // namespace jumar::ac

namespace AscendC
{

template <class C, class A, class B>
void Mmad(const LocalTensor<C> &c, const LocalTensor<A> &a, const LocalTensor<B> &b, const MmadParams &params,
          JUMAR_AT)
{
    jumar_ac_tensor table = {};
    jumar::ac::multiply(c, a, b, params.cmatrixSource && !params.cmatrixInitVal ? &table : nullptr, params,
                        at);
}

// A bias tensor in the bias table is the source whatever cmatrixSource says. One in L0C must be c itself.
template <class C, class A, class B, class Bias>
void Mmad(const LocalTensor<C> &c, const LocalTensor<A> &a, const LocalTensor<B> &b,
          const LocalTensor<Bias> &bias, const MmadParams &params, JUMAR_AT)
{
    bool is_c =
        bias.raw.buffer == c.raw.buffer && bias.raw.offset == c.raw.offset && bias.raw.slot == c.raw.slot;
    jumar::ac::multiply(c, a, b, params.cmatrixInitVal || is_c ? nullptr : &bias.raw, params, at);
}

inline void SetHF32Mode(bool is_on)
{
    jumar_ac_set(JUMAR_AC_HF32, is_on);
}
inline void SetHF32TransMode(bool to_zero)
{
    jumar_ac_set(JUMAR_AC_HF32_TO_ZERO, to_zero);
}

// ---- Fixpipe ----

enum class CO2Layout : uint8_t { NZ, ROW_MAJOR };

struct FixpipeConfig {
    CO2Layout format;
    bool isToUB = false;
};

inline constexpr FixpipeConfig CFG_NZ = {CO2Layout::NZ}, CFG_ROW_MAJOR = {CO2Layout::ROW_MAJOR};

struct FixpipeParamsV220 {
    using Int = jumar::ac::Int;
    constexpr FixpipeParamsV220() = default;
    constexpr FixpipeParamsV220(Int n, Int m, Int src_stride, Int dst_stride, bool relu,
                                QuantMode_t quantization = NoQuant, Int scale = 0, Int matrices = 1,
                                Int src_matrix = 0, Int dst_matrix = 0, Int unit_flag = 0)
        : nSize(n), mSize(m), srcStride(src_stride), dstStride(dst_stride), reluEn(relu),
          quantPre(quantization), deqScalar(static_cast<uint64_t>(scale.value)), ndNum(matrices),
          srcNdStride(src_matrix), dstNdStride(dst_matrix), unitFlag(unit_flag)
    {
    }

    int64_t nSize = 0, mSize = 0, srcStride = 0, dstStride = 0;
    bool reluEn = false;
    QuantMode_t quantPre = NoQuant;
    uint64_t deqScalar = 0;
    int64_t ndNum = 1, srcNdStride = 0, dstNdStride = 0, unitFlag = 0;
};

template <class T, class U, const FixpipeConfig &config = CFG_ROW_MAJOR, template <class> class Dst>
void Fixpipe(const Dst<T> &dst, const LocalTensor<U> &src, const FixpipeParamsV220 &p, JUMAR_AT)
{
    jumar_ac_fixpipe(at, &dst.raw, &src.raw,
                     {p.nSize, p.mSize, p.srcStride, p.dstStride, p.ndNum, p.srcNdStride, p.dstNdStride,
                      p.unitFlag, p.reluEn, p.quantPre, config.format == CO2Layout::NZ, 0, p.deqScalar});
}

template <CO2Layout = CO2Layout::ROW_MAJOR> struct FixpipeParamsArch3510 {
    using Int = jumar::ac::Int;
    constexpr FixpipeParamsArch3510() = default;
    constexpr FixpipeParamsArch3510(Int n, Int m, Int src_stride, Int dst_stride)
        : nSize(n), mSize(m), srcStride(src_stride), dstStride(dst_stride)
    {
    }

    int64_t nSize = 0, mSize = 0, srcStride = 0, dstStride = 0;
    QuantMode_t quantPre = NoQuant;
    uint64_t deqScalar = 0;
    bool reluEn = false, subBlockId = false;
    int64_t unitFlag = 0;
};

template <class T, class U, const FixpipeConfig &config = CFG_ROW_MAJOR, template <class> class Dst>
void Fixpipe(const Dst<T> &dst, const LocalTensor<U> &src, const FixpipeParamsArch3510<config.format> &p,
             JUMAR_AT)
{
    jumar_ac_fixpipe(at, &dst.raw, &src.raw,
                     {p.nSize, p.mSize, p.srcStride, p.dstStride, 1, 0, 0, p.unitFlag, p.reluEn, p.quantPre,
                      config.format == CO2Layout::NZ, p.subBlockId, p.deqScalar});
}

} // namespace AscendC

#endif
