// The tiling structs of the library-level calls.
#ifndef JUMAR_KERNEL_TILING_H
#define JUMAR_KERNEL_TILING_H

#include <cstdint>

// The calls here go by their shapes, and read none of this.
struct SoftMaxTiling {
    uint32_t words[16] = {};
};

#endif
