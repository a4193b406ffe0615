/* The registers of a simd task. */
#ifndef JM_IR_REGISTERS_H
#define JM_IR_REGISTERS_H

#include "ir/ir.h"

enum { JM_REGISTER_BYTES = 256, JM_MASK_BYTES = JM_REGISTER_BYTES / 8 };

/* Of one register among those of a buffer. */
static inline int jm_register_bytes(const jm_buffer *storage)
{
    bool is_mask = storage->dtype == JM_U8 && storage->rank > 0 &&
                   jm_equals(storage->shape[storage->rank - 1], JM_MASK_BYTES);
    return is_mask ? JM_MASK_BYTES : JM_REGISTER_BYTES;
}

#endif
