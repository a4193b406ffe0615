/* The limits that docs/limits.md states. Each is far above real use. */
#ifndef JM_IR_LIMITS_H
#define JM_IR_LIMITS_H

#include <stdint.h>

/* Low enough that every walk may recurse on a small stack. */
enum { JM_MAX_DEPTH = 400, JM_MAX_NESTING = 64 };

enum {
    JM_MAX_TEXT_BYTES = 32 << 20,
    JM_MAX_STATEMENTS = 20000,
    JM_MAX_BUFFERS = 20000,
    JM_MAX_PARAMS = 1024,
    JM_MAX_KERNELS = 1024
};

/* Beyond any device's memory, and far enough from 2^63 that addresses cannot overflow. */
#define JM_MAX_TENSOR_BYTES (INT64_C(1) << 46)

/* From this many elements on, an index with a tile's size added may not fit in an int32. */
#define JM_LARGE_COUNT ((INT64_C(1) << 31) - (1 << 24))

#endif
