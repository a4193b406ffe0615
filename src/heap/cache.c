#include "heap/cache.h"

#include <stdlib.h>
#include <sys/mman.h>

enum {
    KEPT_ABOVE = 32 << 10,   /* malloc reuses smaller blocks by itself */
    MAPPED_FROM = 128 << 10, /* a process can have only so many mappings */
    HUGE_PAGE = 2 << 20,
    TOP_BIT = 60, /* of any size, so that rounding cannot overflow */
};

/* Sizes are rounded up to four significant bits, so that nearby ones share blocks. */
static int step_bits(int64_t bytes)
{
    return 60 - __builtin_clzll((uint64_t)bytes);
}

static int class_of(int64_t capacity)
{
    int shift = step_bits(capacity);
    return 8 * shift + (int)(capacity >> shift & 7);
}

static int64_t alignment_of(int64_t capacity)
{
    return capacity >= HUGE_PAGE ? HUGE_PAGE : JM_BLOCK_ALIGNMENT;
}

static void *map(size_t bytes)
{
    void *start = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON, -1, 0);
    if (start == MAP_FAILED)
        return NULL;
#ifdef MADV_HUGEPAGE
    madvise(start, bytes, MADV_HUGEPAGE);
#endif
    return start;
}

static jm_host_block *new_block(int64_t capacity)
{
    jm_host_block *block = malloc(sizeof *block);
    if (!block)
        return NULL;
    size_t alignment = (size_t)alignment_of(capacity), room = (size_t)capacity + alignment;
    char *start = capacity >= MAPPED_FROM ? map(room) : calloc(1, room);
    if (!start) {
        free(block);
        return NULL;
    }
    *block = (jm_host_block){start + -(uintptr_t)start % alignment, capacity, start, NULL};
    return block;
}

static void free_block(jm_host_block *block)
{
    if (block->capacity >= MAPPED_FROM)
        munmap(block->start, (size_t)(block->capacity + alignment_of(block->capacity)));
    else
        free(block->start);
    free(block);
}

static jm_host_block *pop(jm_block_cache *cache, int size_class)
{
    jm_host_block *block = cache->classes[size_class].first;
    if (block) {
        cache->classes[size_class].first = block->next;
        cache->bytes -= block->capacity;
    }
    return block;
}

jm_host_block *jm_cache_take(jm_block_cache *cache, int64_t bytes)
{
    if (bytes >> TOP_BIT)
        return NULL;
    if (bytes <= KEPT_ABOVE)
        return new_block(bytes);
    int64_t capacity = jm_round_up(bytes, INT64_C(1) << step_bits(bytes));
    jm_host_block *block = pop(cache, class_of(capacity));
    if (!block)
        block = new_block(capacity);
    if (block)
        return block;
    jm_cache_trim(cache, 0);
    return new_block(capacity);
}

void jm_cache_give_back(jm_block_cache *cache, jm_host_block *block)
{
    if (block->capacity <= KEPT_ABOVE || block->capacity > cache->limit) {
        free_block(block);
        return;
    }
    int size_class = class_of(block->capacity);
    block->next = cache->classes[size_class].first;
    cache->classes[size_class].first = block;
    cache->classes[size_class].last_return = ++cache->now;
    cache->bytes += block->capacity;
    jm_cache_trim(cache, cache->limit);
}

static int stalest_class(const jm_block_cache *cache)
{
    int stalest = 0;
    uint64_t earliest = UINT64_MAX;
    for (int size_class = 0; size_class < JM_SIZE_CLASSES; size_class++)
        if (cache->classes[size_class].first && cache->classes[size_class].last_return < earliest) {
            earliest = cache->classes[size_class].last_return;
            stalest = size_class;
        }
    return stalest;
}

void jm_cache_trim(jm_block_cache *cache, int64_t bytes)
{
    while (cache->bytes > bytes)
        free_block(pop(cache, stalest_class(cache)));
}
