#include "heap/heap.h"

#include "heap/cache.h"

#include <pthread.h>
#include <stdlib.h>

enum { BUCKET_BITS = 12, DL_UNSIGNED = 1 };

typedef struct storage {
    struct storage *next, **link; /* in its bucket, while an npu tensor holds it */
    char *data;
    int64_t bytes;
    /* Either the heap's own memory, */
    jm_host_block *block;
    int holders;
    /* or that of an adopted tensor, with what its owner put there. */
    void *owner_context;
    void (*owner_release)(jm_dl_tensor *);
} storage;

static struct {
    pthread_mutex_t lock;
    jm_block_cache cache;
    jm_heap_usage usage;
    storage *buckets[1 << BUCKET_BITS];
} heap = {.lock = PTHREAD_MUTEX_INITIALIZER};

static void hold_for_fork(void)
{
    pthread_mutex_lock(&heap.lock);
}

static void unlock(void)
{
    pthread_mutex_unlock(&heap.lock);
}

static void watch_forks(void)
{
    pthread_atfork(hold_for_fork, unlock, unlock);
}

static void lock(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);
    pthread_mutex_lock(&heap.lock);
}

/* ---- The accounts ---- */

static storage **bucket_of(const void *data)
{
    return &heap.buckets[(uint64_t)(uintptr_t)data * UINT64_C(0x9e3779b97f4a7c15) >> (64 - BUCKET_BITS)];
}

static void enter(storage *entry)
{
    entry->link = bucket_of(entry->data);
    entry->next = *entry->link;
    if (entry->next)
        entry->next->link = &entry->next;
    *entry->link = entry;
    heap.usage.storages++;
    heap.usage.live += entry->bytes;
    heap.usage.peak = jm_max(heap.usage.peak, heap.usage.live);
}

static void strike_out(storage *entry)
{
    *entry->link = entry->next;
    if (entry->next)
        entry->next->link = entry->link;
    heap.usage.storages--;
    heap.usage.live -= entry->bytes;
}

void jm_heap_read_usage(jm_heap_usage *usage)
{
    lock();
    *usage = heap.usage;
    usage->cached = heap.cache.bytes;
    unlock();
}

void jm_heap_reset_peak(void)
{
    lock();
    heap.usage.peak = heap.usage.live;
    unlock();
}

int64_t jm_heap_list(int64_t (*spans)[2], int64_t room)
{
    int64_t count = 0;
    lock();
    for (int bucket = 0; bucket < JM_COUNT(heap.buckets); bucket++)
        for (const storage *entry = heap.buckets[bucket]; entry; entry = entry->next, count++)
            if (count < room) {
                spans[count][0] = (intptr_t)entry->data;
                spans[count][1] = entry->bytes;
            }
    unlock();
    return count;
}

/* ---- The heap's own memory ---- */

void jm_heap_keep(int64_t bytes)
{
    lock();
    heap.cache.limit = bytes;
    jm_cache_trim(&heap.cache, bytes);
    unlock();
}

void jm_heap_empty_cache(void)
{
    lock();
    jm_cache_trim(&heap.cache, 0);
    unlock();
}

static void release_own(jm_dl_tensor *tensor)
{
    storage *entry = tensor->context;
    lock();
    if (tensor->device == JM_DL_ADDED_DEVICE)
        strike_out(entry);
    if (!--entry->holders) {
        jm_cache_give_back(&heap.cache, entry->block);
        free(entry);
    }
    unlock();
    free(tensor);
}

static jm_dl_tensor *new_holder(storage *entry, int32_t device, jm_dl_dtype dtype, int rank,
                                const int64_t *shape)
{
    jm_dl_tensor *tensor = malloc(sizeof *tensor + 2 * (size_t)rank * sizeof *shape);
    if (!tensor)
        return NULL;
    int64_t *sizes = (int64_t *)(tensor + 1), *strides = sizes + rank, stride = 1;
    for (int axis = rank - 1; axis >= 0; stride *= shape[axis--]) {
        sizes[axis] = shape[axis];
        strides[axis] = stride;
    }
    *tensor = (jm_dl_tensor){entry->data, device, 0, rank, dtype, sizes, strides, 0, entry, release_own};
    entry->holders++;
    return tensor;
}

jm_dl_tensor *jm_heap_allocate(const jm_heap_request *request)
{
    jm_dl_tensor *tensor = NULL;
    storage *entry = malloc(sizeof *entry);
    lock();
    jm_host_block *block = entry ? jm_cache_take(&heap.cache, request->bytes) : NULL;
    if (block) {
        *entry = (storage){.data = block->data, .bytes = request->bytes, .block = block};
        tensor = new_holder(entry, request->device, request->dtype, (int)request->rank, request->shape);
        if (!tensor)
            jm_cache_give_back(&heap.cache, block);
        else if (request->device == JM_DL_ADDED_DEVICE)
            enter(entry);
    }
    unlock();
    if (!tensor)
        free(entry);
    return tensor;
}

jm_dl_tensor *jm_heap_backing(const void *data)
{
    const jm_dl_dtype byte = {DL_UNSIGNED, 8, 1};
    lock();
    storage *entry = *bucket_of(data);
    while (entry && !(entry->data == data && entry->block))
        entry = entry->next;
    jm_dl_tensor *tensor = entry ? new_holder(entry, JM_DL_CPU, byte, 1, &entry->bytes) : NULL;
    unlock();
    return tensor;
}

/* ---- Adopted memory ---- */

/* From its first element to its last. */
static int64_t bytes_spanned(const jm_dl_tensor *tensor)
{
    int64_t last = 0, count = 1;
    for (int axis = tensor->rank - 1; axis >= 0; axis--) {
        last += (tensor->shape[axis] - 1) * (tensor->strides ? tensor->strides[axis] : count);
        count *= tensor->shape[axis];
    }
    return count ? (last + 1) * jm_ceil_div((int64_t)tensor->dtype.bits * tensor->dtype.lanes, 8) : 0;
}

static void release_adopted(jm_dl_tensor *tensor)
{
    storage *entry = tensor->context;
    lock();
    strike_out(entry);
    unlock();
    tensor->context = entry->owner_context;
    tensor->release = entry->owner_release;
    free(entry);
    if (tensor->release) /* outside the lock, since it may release one of the heap's own */
        tensor->release(tensor);
}

int jm_heap_adopt(jm_dl_tensor *tensor)
{
    storage *entry = malloc(sizeof *entry);
    if (!entry)
        return 0;
    *entry = (storage){.data = tensor->data,
                       .bytes = bytes_spanned(tensor),
                       .owner_context = tensor->context,
                       .owner_release = tensor->release};
    tensor->device = JM_DL_ADDED_DEVICE;
    tensor->context = entry;
    tensor->release = release_adopted;
    lock();
    enter(entry);
    unlock();
    return 1;
}
