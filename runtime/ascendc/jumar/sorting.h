// Sorting and merging: descending and stable, on 8-byte records of a score and an index.
#ifndef JUMAR_AC_SORTING_H
#define JUMAR_AC_SORTING_H

#include "tensors.h"

namespace AscendC
{

template <class T> constexpr uint32_t GetSortLen(uint32_t records)
{
    return records * 8 / sizeof(T);
}
template <class T> constexpr uint32_t GetSortOffset(uint32_t records)
{
    return GetSortLen<T>(records);
}

template <class T>
void Sort32(const LocalTensor<T> &dst, const LocalTensor<T> &scores, const LocalTensor<uint32_t> &indices,
            int64_t repeats, JUMAR_AT)
{
    jumar_ac_sort(at, &dst.raw, &scores.raw, &indices.raw, nullptr, repeats);
}

// These chips sort the scores as they are.
template <class T>
void Concat(LocalTensor<T> &out, const LocalTensor<T> &src, const LocalTensor<T> &, int64_t)
{
    out = src;
}

template <class T, bool isFullSort>
void Sort(const LocalTensor<T> &dst, const LocalTensor<T> &scores, const LocalTensor<uint32_t> &indices,
          const LocalTensor<T> &tmp, int64_t repeats, JUMAR_AT)
{
    jumar_ac_sort(at, &dst.raw, &scores.raw, &indices.raw, isFullSort ? &tmp.raw : nullptr, repeats);
}

template <class T>
void Extract(const LocalTensor<T> &scores, const LocalTensor<uint32_t> &indices, const LocalTensor<T> &sorted,
             int64_t repeats, JUMAR_AT)
{
    jumar_ac_extract(at, &scores.raw, &sorted.raw, &indices.raw, repeats);
}

template <class T> struct MrgSortSrcList {
    LocalTensor<T> src1, src2, src3, src4;

    MrgSortSrcList() = default;
    MrgSortSrcList(const LocalTensor<T> &a, const LocalTensor<T> &b, const LocalTensor<T> &c,
                   const LocalTensor<T> &d)
        : src1(a), src2(b), src3(c), src4(d)
    {
    }
};

struct MrgSort4Info {
    constexpr MrgSort4Info() = default;
    constexpr MrgSort4Info(const uint16_t (&lengths)[4], bool stops_early, jumar::ac::Int valid,
                           jumar::ac::Int repeats)
        : elementLengths{lengths[0], lengths[1], lengths[2], lengths[3]}, ifExhaustedSuspension(stops_early),
          validBit(valid), repeatTimes(repeats)
    {
    }

    uint16_t elementLengths[4] = {};
    bool ifExhaustedSuspension = false;
    int64_t validBit = 0, repeatTimes = 1;
};

template <class T>
void MrgSort(const LocalTensor<T> &dst, const MrgSortSrcList<T> &src, const MrgSort4Info &info, JUMAR_AT)
{
    const uint16_t *lengths = info.elementLengths;
    jumar_ac_lists lists = {{src.src1.raw, src.src2.raw, src.src3.raw, src.src4.raw},
                            {lengths[0], lengths[1], lengths[2], lengths[3]},
                            info.validBit,
                            info.repeatTimes,
                            info.ifExhaustedSuspension};
    jumar_ac_merge(at, &dst.raw, &lists);
}

template <class T, bool isExhaustedSuspension = false>
void MrgSort(const LocalTensor<T> &dst, const MrgSortSrcList<T> &src, const uint16_t (&lengths)[4],
             uint32_t (&taken)[4], int64_t validBit, int64_t repeats, JUMAR_AT)
{
    MrgSort(dst, src, MrgSort4Info(lengths, isExhaustedSuspension, validBit, repeats), at);
    for (int i = 0; isExhaustedSuspension && i < 4; i++)
        taken[i] = static_cast<uint16_t>(jumar_ac_get(JUMAR_AC_RESULT) >> 16 * i);
}

inline void GetMrgSortResult(uint16_t &first, uint16_t &second, uint16_t &third, uint16_t &fourth)
{
    uint16_t *taken[] = {&first, &second, &third, &fourth};
    for (int i = 0; i < 4; i++)
        *taken[i] = static_cast<uint16_t>(jumar_ac_get(JUMAR_AC_RESULT) >> 16 * i);
}

} // namespace AscendC

#endif
