/* Blocks of host memory. Fresh pages cost a fault each, which takes longer than most kernels spend on
 * them, so a block that comes back is kept for the next request of about its size. Not thread-safe. */
#ifndef JM_HEAP_CACHE_H
#define JM_HEAP_CACHE_H

#include "base/base.h"

enum {
    JM_BLOCK_ALIGNMENT = 512,
    JM_SIZE_CLASSES = 8 * 64,
};

typedef struct jm_host_block {
    char *data;
    int64_t capacity;
    void *start;                /* of what the system gave */
    struct jm_host_block *next; /* in the cache */
} jm_host_block;

typedef struct jm_block_cache {
    int64_t limit, bytes; /* of what is kept */
    uint64_t now;
    struct {
        jm_host_block *first;
        uint64_t last_return;
    } classes[JM_SIZE_CLASSES];
} jm_block_cache;

/* NULL if the system has no room for it, even with the cache emptied. */
jm_host_block *jm_cache_take(jm_block_cache *cache, int64_t bytes);
void jm_cache_give_back(jm_block_cache *cache, jm_host_block *block);

/* Frees blocks until at most `bytes` are kept, starting with the size that came back longest ago. */
void jm_cache_trim(jm_block_cache *cache, int64_t bytes);

#endif
