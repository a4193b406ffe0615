// Masks and repeat parameters, and how the Vector calls pass them on.
#ifndef JUMAR_AC_LANES_H
#define JUMAR_AC_LANES_H

#include "tensors.h"

namespace AscendC
{

struct UnaryRepeatParams {
    using Int = jumar::ac::Int;
    constexpr UnaryRepeatParams() = default;
    constexpr UnaryRepeatParams(Int dst_block, Int src_block, Int dst_repeat, Int src_repeat)
        : dstBlkStride(dst_block), srcBlkStride(src_block), dstRepStride(dst_repeat), srcRepStride(src_repeat)
    {
    }

    int64_t dstBlkStride = 1, srcBlkStride = 1, dstRepStride = 8, srcRepStride = 8;
};

struct BinaryRepeatParams {
    using Int = jumar::ac::Int;
    constexpr BinaryRepeatParams() = default;
    constexpr BinaryRepeatParams(Int dst_block, Int a_block, Int b_block, Int dst_repeat, Int a_repeat,
                                 Int b_repeat)
        : dstBlkStride(dst_block), src0BlkStride(a_block), src1BlkStride(b_block), dstRepStride(dst_repeat),
          src0RepStride(a_repeat), src1RepStride(b_repeat)
    {
    }

    int64_t dstBlkStride = 1, src0BlkStride = 1, src1BlkStride = 1, dstRepStride = 8, src0RepStride = 8,
            src1RepStride = 8;
};

enum class MaskMode { NORMAL, COUNTER };

constexpr uint64_t MASK_PLACEHOLDER = 0, MASK_PLACEHOLDER_LIST[2] = {};

inline void SetMaskCount()
{
    jumar_ac_set(JUMAR_AC_COUNTER_MODE, true);
}
inline void SetMaskNorm()
{
    jumar_ac_set(JUMAR_AC_COUNTER_MODE, false);
}

template <class T, MaskMode = MaskMode::NORMAL> void SetVectorMask(uint64_t high, uint64_t low)
{
    jumar_ac_set(JUMAR_AC_MASK_HIGH, high);
    jumar_ac_set(JUMAR_AC_MASK_LOW, low);
}

template <class T, MaskMode mode = MaskMode::NORMAL> void SetVectorMask(int64_t length)
{
    auto first = [](int64_t lanes) {
        return lanes >= 64 ? UINT64_MAX : lanes > 0 ? (uint64_t{1} << lanes) - 1 : 0;
    };
    if (mode == MaskMode::COUNTER)
        SetVectorMask<T>(0, static_cast<uint64_t>(length));
    else
        SetVectorMask<T>(first(length - 64), first(length));
}

inline void ResetMask()
{
    SetVectorMask<half>(UINT64_MAX, UINT64_MAX);
}

} // namespace AscendC

namespace jumar::ac
{

// A call's mask: a number of leading lanes, or a bit for each.
struct Mask {
    template <class N, class = std::enable_if_t<std::is_convertible_v<N, int64_t>>>
    Mask(N lanes) : form(JUMAR_AC_FIRST_LANES), count(static_cast<int64_t>(lanes))
    {
    }

    Mask(const uint64_t *words) : form(JUMAR_AC_LANE_BITS), bits(words)
    {
    }

    jumar_ac_lanes repeated(int64_t repeats, bool is_set) const
    {
        return {is_set ? form : JUMAR_AC_KEPT_MASK, count, bits, repeats};
    }

    jumar_ac_lane_form form;
    int64_t count = 0;
    const uint64_t *bits = nullptr;
};

// A Vector call's operands and lanes, which last to the end of the expression.
struct Vector {
    Vector(const jumar_ac_tensor &dst, const jumar_ac_tensor &a, const jumar_ac_tensor &b, int64_t count)
        : Vector(dst, a, b, {JUMAR_AC_COUNTED, count, nullptr, 0}, AscendC::BinaryRepeatParams())
    {
    }

    Vector(const jumar_ac_tensor &dst, const jumar_ac_tensor &a, const jumar_ac_tensor &b,
           jumar_ac_lanes which, const AscendC::UnaryRepeatParams &p)
        : operands{{dst, p.dstBlkStride, p.dstRepStride}, {a, p.srcBlkStride, p.srcRepStride}, {b, 1, 8}},
          lanes(which)
    {
    }

    Vector(const jumar_ac_tensor &dst, const jumar_ac_tensor &a, const jumar_ac_tensor &b,
           jumar_ac_lanes which, const AscendC::BinaryRepeatParams &p)
        : operands{{dst, p.dstBlkStride, p.dstRepStride},
                   {a, p.src0BlkStride, p.src0RepStride},
                   {b, p.src1BlkStride, p.src1RepStride}},
          lanes(which)
    {
    }

    template <class Call, class... Options> void run(Site at, Call call, Options... options) const
    {
        call(at, operands, &lanes, options...);
    }

    jumar_ac_operand operands[3];
    jumar_ac_lanes lanes;
};

} // namespace jumar::ac

// The parameters that end a call in its repeat form, and the arguments that they give a Vector.
#define JUMAR_REPEATS(Params) ::jumar::ac::Mask mask, int64_t repeats, const Params &params, JUMAR_AT
#define JUMAR_REPEATED mask.repeated(repeats, isSetMask), params

#endif
