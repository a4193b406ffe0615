/* The memory of torch's npu tensors, and its accounts. Only the Python package calls this, so it is not in
 * jumar.h. A process has one heap, which any thread may use, and which survives a fork. */
#ifndef JM_HEAP_HEAP_H
#define JM_HEAP_HEAP_H

#include "heap/dlpack.h"
#include "jumar.h"

typedef struct jm_heap_request {
    int64_t bytes; /* above 0 */
    jm_dl_dtype dtype;
    int32_t device; /* the accounts hold only tensors of JM_DL_ADDED_DEVICE */
    int64_t rank, shape[];
} jm_heap_request;

typedef struct jm_heap_usage {
    int64_t live, peak, cached; /* in bytes */
    int64_t storages;
} jm_heap_usage;

/* How many bytes of freed blocks may be kept for reuse. None are until this is called. */
JUMAR_API void jm_heap_keep(int64_t bytes);
JUMAR_API void jm_heap_empty_cache(void);

/* A row-major tensor in host memory, aligned to 512 bytes. NULL if there is no memory. */
JUMAR_API jm_dl_tensor *jm_heap_allocate(const jm_heap_request *request);

/* Relabels another's tensor as an npu tensor, and counts it until it is released. 0 if there is no memory. */
JUMAR_API int jm_heap_adopt(jm_dl_tensor *tensor);

/* All the bytes of the live npu tensor that jm_heap_allocate put at `data`, as a CPU tensor that keeps them
 * alive. NULL if there is none. */
JUMAR_API jm_dl_tensor *jm_heap_backing(const void *data);

JUMAR_API void jm_heap_read_usage(jm_heap_usage *usage);
JUMAR_API void jm_heap_reset_peak(void);

/* Writes the address and size of at most `room` live storages, in no order, and returns how many it has. */
JUMAR_API int64_t jm_heap_list(int64_t (*spans)[2], int64_t room);

#endif
