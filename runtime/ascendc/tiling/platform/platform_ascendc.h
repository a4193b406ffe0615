// What host code asks about the chip in order to tile its work.
#ifndef JUMAR_PLATFORM_ASCENDC_H
#define JUMAR_PLATFORM_ASCENDC_H

#include "../../jumar/host.h"

namespace platform_ascendc
{

enum class CoreMemType { L0_A, L0_B, L0_C, L1, L2, UB, HBM };

class PlatformAscendC
{
  public:
    PlatformAscendC()
    {
        jumar_find_chip(jumar_ac_host_chip(jumar::ac::Host::get().state), &chip);
    }

    uint32_t GetCoreNum() const
    {
        return GetCoreNumAiv();
    }
    uint32_t GetCoreNumAic() const
    {
        return static_cast<uint32_t>(chip.cube_cores);
    }
    uint32_t GetCoreNumAiv() const
    {
        return static_cast<uint32_t>(chip.vector_cores);
    }
    uint32_t GetLibApiWorkSpaceSize() const
    {
        return 16 << 20;
    }

    void GetCoreMemSize(CoreMemType memory, uint64_t &bytes) const
    {
        const int64_t sizes[] = {chip.l0a_bytes, chip.l0b_bytes, chip.l0c_bytes,   chip.l1_bytes,
                                 chip.l2_bytes,  chip.ub_bytes,  chip.memory_bytes};
        bytes = static_cast<uint64_t>(sizes[static_cast<int>(memory)]);
    }

  private:
    jumar_chip_info chip = {};
};

struct PlatformAscendCManager {
    // It describes the chip that kernels run on, whichever is named.
    static PlatformAscendC *GetInstance(const char * = nullptr)
    {
        static PlatformAscendC platform;
        return &platform;
    }
};

} // namespace platform_ascendc

#endif
