// GlobalTensor and LocalTensor: handles to memory that the virtual NPU owns.
#ifndef JUMAR_AC_TENSORS_H
#define JUMAR_AC_TENSORS_H

#include "numbers.h"

enum class CubeFormat { ND, NZ };

namespace AscendC
{

enum class TPosition {
    GM = JUMAR_AC_GM,
    A1 = JUMAR_AC_A1,
    A2 = JUMAR_AC_A2,
    B1 = JUMAR_AC_B1,
    B2 = JUMAR_AC_B2,
    C1 = JUMAR_AC_C1,
    C2 = JUMAR_AC_C2,
    CO1 = JUMAR_AC_CO1,
    CO2 = JUMAR_AC_CO2,
    VECIN = JUMAR_AC_VECIN,
    VECOUT = JUMAR_AC_VECOUT,
    VECCALC = JUMAR_AC_VECCALC,
    LCM = VECCALC,
    TSCM = JUMAR_AC_TSCM,
    C2PIPE2GM = JUMAR_AC_C2PIPE2GM
};
using QuePosition = TPosition;

// Each has the number of a position in it.
enum class Hardware {
    GM = JUMAR_AC_GM,
    UB = JUMAR_AC_VECCALC,
    L1 = JUMAR_AC_A1,
    L0A = JUMAR_AC_A2,
    L0B = JUMAR_AC_B2,
    L0C = JUMAR_AC_CO1,
    BIAS = JUMAR_AC_C2,
    FIXBUF = JUMAR_AC_C2PIPE2GM
};

enum class DataFormat { ND, NZ, NCHW, NC1HWC0, NHWC };
enum class CacheMode { CACHE_MODE_DISABLE, CACHE_MODE_NORMAL };
enum class CacheRwMode { READ = 1, WRITE, RW };
enum class CacheLine { SINGLE_CACHE_LINE, ENTIRE_DATA_CACHE };
enum class DcciDst { CACHELINE_ALL, CACHELINE_UB, CACHELINE_OUT, CACHELINE_ATOMIC };

struct ShapeInfo {
    ShapeInfo() = default;

    ShapeInfo(uint8_t rank, const uint32_t extents[], DataFormat format = DataFormat::ND)
        : ShapeInfo(rank, extents, rank, extents, format)
    {
    }

    ShapeInfo(uint8_t rank, const uint32_t extents[], uint8_t original_rank, const uint32_t originals[],
              DataFormat format)
        : shapeDim(rank), originalShapeDim(original_rank), dataFormat(format)
    {
        for (int d = 0; d < JUMAR_MAX_RANK; d++) {
            shape[d] = d < rank ? extents[d] : 0;
            originalShape[d] = d < original_rank ? originals[d] : 0;
        }
    }

    uint8_t shapeDim = 0, originalShapeDim = 0;
    uint32_t shape[JUMAR_MAX_RANK] = {}, originalShape[JUMAR_MAX_RANK] = {};
    DataFormat dataFormat = DataFormat::ND;
};

} // namespace AscendC

namespace jumar::ac
{

template <class Enum> constexpr jumar_ac_position position_of(Enum position)
{
    return static_cast<jumar_ac_position>(position);
}

// One element, as `tensor(i)` refers to it.
template <class T> struct Element {
    Element(const jumar_ac_tensor &whole, int64_t position, Site site)
        : tensor(whole), index(position), at(site)
    {
    }
    Element(const Element &) = default;

    operator T() const
    {
        return from_bits<T>(jumar_ac_load(at, &tensor, index));
    }

    // A narrow float would otherwise be two conversions away from any other number.
    template <class N, class = std::enable_if_t<std::is_arithmetic_v<N> && std::is_class_v<T>>>
    explicit operator N() const
    {
        return static_cast<N>(operator T());
    }

    const Element &operator=(T value) const
    {
        jumar_ac_store(at, &tensor, index, bits_of(value));
        return *this;
    }

    const Element &operator=(const Element &other) const
    {
        return *this = other.operator T();
    }
    const Element &operator+=(T value) const
    {
        return *this = static_cast<T>(operator T() + value);
    }
    const Element &operator-=(T value) const
    {
        return *this = static_cast<T>(operator T() - value);
    }
    const Element &operator*=(T value) const
    {
        return *this = static_cast<T>(operator T() * value);
    }
    const Element &operator/=(T value) const
    {
        return *this = static_cast<T>(operator T() / value);
    }

    jumar_ac_tensor tensor;
    int64_t index;
    Site at;
};

// An operator on two whole tensors, which waits for its destination.
struct Formula {
    void (*run)(Site at, const jumar_ac_tensor &dst, const Formula &formula);
    jumar_ac_tensor a, b;
};

// An assignment operator can have no default argument, but the conversion to its parameter can.
struct Assignment {
    Assignment(const Formula &value, Site site = Site::here()) : formula(value), at(site)
    {
    }

    Formula formula;
    Site at;
};

// What the two kinds of tensor share.
template <template <class> class Kind, class T> struct Tensor {
    using PrimType = T;

    T GetValue(int64_t index, JUMAR_AT) const
    {
        return from_bits<T>(jumar_ac_load(at, &raw, index));
    }

    template <class V = T> void SetValue(int64_t index, V value, JUMAR_AT) const
    {
        jumar_ac_store(at, &raw, index, bits_of(static_cast<T>(value)));
    }

    Element<T> operator()(int64_t index, JUMAR_AT) const
    {
        return {raw, index, at};
    }

    Kind<T> operator[](int64_t index) const
    {
        Kind<T> rest = ReinterpretCast<T>();
        uint64_t bytes = static_cast<uint64_t>(index) * sizeof(T);
        rest.raw.offset = static_cast<int64_t>(static_cast<uint64_t>(raw.offset) + bytes);
        rest.raw.bytes =
            bytes < static_cast<uint64_t>(raw.bytes) ? raw.bytes - static_cast<int64_t>(bytes) : 0;
        return rest;
    }

    template <class U> Kind<U> ReinterpretCast() const
    {
        Kind<U> same;
        same.Adopt(raw);
        return same;
    }

    void SetShapeInfo(const AscendC::ShapeInfo &info)
    {
        shape_info = info;
    }
    AscendC::ShapeInfo GetShapeInfo() const
    {
        return shape_info;
    }

    void Adopt(const jumar_ac_tensor &memory)
    {
        raw = memory;
        raw.dtype = dtype_of<T>();
    }

    jumar_ac_tensor raw;
    AscendC::ShapeInfo shape_info;

  protected:
    explicit Tensor(jumar_ac_position position)
        : raw{nullptr, 0, 0, dtype_of<T>(), static_cast<int16_t>(position), 0, 0}
    {
    }
};

} // namespace jumar::ac

namespace AscendC
{

template <class T> struct GlobalTensor : jumar::ac::Tensor<GlobalTensor, T> {
    GlobalTensor() : jumar::ac::Tensor<AscendC::GlobalTensor, T>(JUMAR_AC_GM)
    {
    }

    void SetGlobalBuffer(__gm__ T *address, uint64_t elements = 0, JUMAR_AT)
    {
        this->Adopt(jumar_ac_global(at, address));
        this->raw.bytes = static_cast<int64_t>(elements * sizeof(T));
    }

    __gm__ T *GetPhyAddr(int64_t index = 0, JUMAR_AT) const
    {
        return static_cast<T *>(jumar_ac_pointer(at, &this->raw)) + index;
    }

    uint64_t GetSize() const
    {
        return this->raw.bytes / sizeof(T);
    }
    template <CacheRwMode = CacheRwMode::RW> void SetL2CacheHint(CacheMode)
    {
    }
};

template <class T> struct LocalTensor : jumar::ac::Tensor<LocalTensor, T> {
    LocalTensor() : jumar::ac::Tensor<AscendC::LocalTensor, T>(JUMAR_AC_VECCALC)
    {
    }

    LocalTensor(TPosition position, int64_t address, int64_t elements, JUMAR_AT) : LocalTensor()
    {
        this->Adopt(jumar_ac_local(at, jumar::ac::position_of(position), address, elements * sizeof(T)));
    }

    // The whole-tensor form, as in `dst = a + b`.
    const LocalTensor &operator=(const jumar::ac::Assignment &assignment) const
    {
        assignment.formula.run(assignment.at, this->raw, assignment.formula);
        return *this;
    }

    uint64_t GetPhyAddr(int64_t index = 0, JUMAR_AT) const
    {
        return reinterpret_cast<uintptr_t>(jumar_ac_pointer(at, &this->raw)) + index * sizeof(T);
    }

    uint32_t GetSize() const
    {
        return static_cast<uint32_t>(this->raw.bytes / sizeof(T));
    }
    uint32_t GetLength() const
    {
        return static_cast<uint32_t>(this->raw.bytes);
    }
    void SetSize(uint32_t elements)
    {
        this->raw.bytes = elements * sizeof(T);
    }
    void SetBufferLen(uint32_t bytes)
    {
        this->raw.bytes = bytes;
    }
    int32_t GetPosition() const
    {
        return this->raw.position;
    }
};

template <Hardware memory = Hardware::UB> class LocalMemAllocator
{
    static constexpr TPosition usual = static_cast<TPosition>(memory);

  public:
    explicit LocalMemAllocator(uint32_t start = 0) : next(start)
    {
    }

    template <TPosition position, class T> LocalTensor<T> Alloc(int64_t elements, JUMAR_AT)
    {
        LocalTensor<T> tensor(position, next, elements, at);
        next += AlignUp(tensor.GetLength(), ONE_BLK_SIZE);
        return tensor;
    }

    template <TPosition position, class T, uint32_t elements> LocalTensor<T> Alloc(JUMAR_AT)
    {
        return Alloc<position, T>(elements, at);
    }
    template <class T, uint32_t elements> LocalTensor<T> Alloc(JUMAR_AT)
    {
        return Alloc<usual, T>(elements, at);
    }
    template <class T> LocalTensor<T> Alloc(int64_t elements, JUMAR_AT)
    {
        return Alloc<usual, T>(elements, at);
    }
    uint32_t GetCurAddr() const
    {
        return static_cast<uint32_t>(next);
    }

  private:
    int64_t next;
};

// Scalar accesses go straight to memory here, so there is nothing to write back.
template <class T, CacheLine, DcciDst = DcciDst::CACHELINE_OUT>
void DataCacheCleanAndInvalid(const GlobalTensor<T> &)
{
}

} // namespace AscendC

#endif
