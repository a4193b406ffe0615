// Softmax along rows. Each statistic fills a block for each row.
#ifndef JUMAR_AC_SOFTMAX_H
#define JUMAR_AC_SOFTMAX_H

#include "../kernel_tiling/kernel_tiling.h"
#include "tensors.h"

namespace AscendC
{

using ::SoftMaxTiling;

struct SoftMaxShapeInfo {
    uint32_t srcM = 0, srcK = 0, oriSrcM = 0, oriSrcK = 0;
};

} // namespace AscendC

namespace jumar::ac
{

// With no shape, the source's own serves.
template <class T>
void soften(Site at, const AscendC::LocalTensor<T> &dst, const AscendC::LocalTensor<T> &src,
            AscendC::SoftMaxShapeInfo shape, jumar_ac_softmax softmax)
{
    const AscendC::ShapeInfo &own = src.shape_info;
    if (!shape.srcM && own.shapeDim == 2)
        shape = {own.shape[0], own.shape[1], own.shape[0], own.originalShape[1]};
    softmax.rows = shape.srcM;
    softmax.pitch = shape.srcK;
    softmax.cols = shape.oriSrcK ? shape.oriSrcK : shape.srcK;
    jumar_ac_soften(at, &dst.raw, &src.raw, &softmax);
}

} // namespace jumar::ac

namespace AscendC
{

// The arguments are a scratch parameter, or nothing.
#define JUMAR_SOFTMAXES(...)                                                                              \
    template <class T, bool isReuseSource = false, bool isBasicBlock = false>                             \
    void SoftMax(const LocalTensor<T> &dst, const LocalTensor<T> &src, __VA_ARGS__ const SoftMaxTiling &, \
                 const SoftMaxShapeInfo &shape = {}, JUMAR_AT)                                            \
    {                                                                                                     \
        jumar::ac::soften(at, dst, src, shape,                                                            \
                          {nullptr, nullptr, nullptr, nullptr, nullptr, 0, 0, 0, true});                  \
    }                                                                                                     \
    template <class T, bool isReuseSource = false, bool isBasicBlock = false, class S>                    \
    void SoftMax(const LocalTensor<T> &dst, const LocalTensor<S> &sum, const LocalTensor<S> &max,         \
                 const LocalTensor<T> &src, __VA_ARGS__ const SoftMaxTiling &,                            \
                 const SoftMaxShapeInfo &shape = {}, JUMAR_AT)                                            \
    {                                                                                                     \
        jumar::ac::soften(at, dst, src, shape,                                                            \
                          {&sum.raw, &max.raw, nullptr, nullptr, nullptr, 0, 0, 0, true});                \
    }                                                                                                     \
    template <class T, bool isReuseSource = false, bool isBasicBlock = false, class S>                    \
    void SimpleSoftMax(const LocalTensor<T> &dst, const LocalTensor<S> &sum, const LocalTensor<S> &max,   \
                       const LocalTensor<T> &src, __VA_ARGS__ const SoftMaxTiling &,                      \
                       const SoftMaxShapeInfo &shape = {}, JUMAR_AT)                                      \
    {                                                                                                     \
        jumar::ac::soften(at, dst, src, shape,                                                            \
                          {nullptr, nullptr, &sum.raw, &max.raw, nullptr, 0, 0, 0, true});                \
    }                                                                                                     \
    template <class T, bool isUpdate = false, bool isReuseSource = false, bool isBasicBlock = false,      \
              class S>                                                                                    \
    void SoftmaxFlashV2(const LocalTensor<T> &dst, const LocalTensor<S> &sum, const LocalTensor<S> &max,  \
                        const LocalTensor<T> &src, const LocalTensor<T> &factor,                          \
                        const LocalTensor<S> &old_sum, const LocalTensor<S> &old_max,                     \
                        __VA_ARGS__ const SoftMaxTiling &, const SoftMaxShapeInfo &shape = {}, JUMAR_AT)  \
    {                                                                                                     \
        jumar_ac_softmax first = {&sum.raw, &max.raw, nullptr, nullptr, nullptr, 0, 0, 0, false};         \
        jumar_ac_softmax later = {&sum.raw, &max.raw, &old_sum.raw, &old_max.raw, &factor.raw, 0,         \
                                  0,        0,        false};                                             \
        jumar::ac::soften(at, dst, src, shape, isUpdate ? later : first);                                 \
    }

// clang-format off
JUMAR_SOFTMAXES()
JUMAR_SOFTMAXES(const LocalTensor<uint8_t> &,)
// clang-format on

#undef JUMAR_SOFTMAXES

} // namespace AscendC

#endif
