/* A tensor as the DLPack standard lays it out, which is how torch takes and gives memory. */
#ifndef JM_HEAP_DLPACK_H
#define JM_HEAP_DLPACK_H

#include <stdint.h>

enum { JM_DL_CPU = 1, JM_DL_ADDED_DEVICE = 12 };

typedef struct jm_dl_dtype {
    uint8_t code, bits;
    uint16_t lanes;
} jm_dl_dtype;

typedef struct jm_dl_tensor {
    void *data;
    int32_t device, device_index;
    int32_t rank;
    jm_dl_dtype dtype;
    int64_t *shape, *strides; /* in elements; no strides means row-major */
    uint64_t byte_offset;
    void *context;
    void (*release)(struct jm_dl_tensor *self); /* its last holder calls this, on any thread */
} jm_dl_tensor;

#endif
