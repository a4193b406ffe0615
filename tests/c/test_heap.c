/* The heap of npu tensors: its cache of blocks, its accounts, and who keeps what alive. */
#include "heap/cache.h"
#include "heap/heap.h"
#include "test.h"

#include <pthread.h>
#include <stdlib.h>

#define KIB INT64_C(1024)

static void test_a_block_is_reused_only_when_free(void)
{
    static jm_block_cache cache = {.limit = 1024 * KIB};
    jm_host_block *first = jm_cache_take(&cache, 100 * KIB), *second = jm_cache_take(&cache, 100 * KIB);
    CHECK(first->data != second->data);
    jm_cache_give_back(&cache, first);
    CHECK(jm_cache_take(&cache, 99 * KIB) == first);
    jm_cache_give_back(&cache, first);
    jm_cache_give_back(&cache, second);
    jm_cache_trim(&cache, 0);
    CHECK(cache.bytes == 0);
}

static void test_the_cache_is_bounded_and_drops_the_oldest(void)
{
    static jm_block_cache cache = {.limit = 384 * KIB};
    const int64_t sizes[] = {128 * KIB, 256 * KIB, 64 * KIB, 4096 * KIB, KIB};
    for (int i = 0; i < JM_COUNT(sizes); i++)
        jm_cache_give_back(&cache, jm_cache_take(&cache, sizes[i]));
    CHECK(cache.bytes == 320 * KIB);
    jm_cache_trim(&cache, 0);
}

static void test_every_size_fits_its_block(void)
{
    static jm_block_cache cache = {.limit = 8192 * KIB};
    for (int64_t bytes = 1; bytes < 8192 * KIB; bytes += bytes / 16 + 1) {
        jm_host_block *block = jm_cache_take(&cache, bytes);
        CHECK((uintptr_t)block->data % JM_BLOCK_ALIGNMENT == 0);
        CHECK(block->capacity >= bytes && block->capacity <= bytes + bytes / 8);
        block->data[0] = block->data[block->capacity - 1] = 1;
        jm_cache_give_back(&cache, block);
    }
    CHECK(!jm_cache_take(&cache, INT64_MAX));
    CHECK(!jm_cache_take(&cache, INT64_C(1) << 59));
    CHECK(cache.bytes == 0);
}

static jm_dl_tensor *matrix(int32_t device, int64_t rows, int64_t columns)
{
    jm_heap_request *request = malloc(sizeof *request + 2 * sizeof(int64_t));
    if (!request)
        return NULL;
    *request =
        (jm_heap_request){.bytes = 4 * rows * columns, .dtype = {2, 32, 1}, .device = device, .rank = 2};
    request->shape[0] = rows;
    request->shape[1] = columns;
    jm_dl_tensor *tensor = jm_heap_allocate(request);
    free(request);
    return tensor;
}

static jm_heap_usage usage(void)
{
    jm_heap_usage now;
    jm_heap_read_usage(&now);
    return now;
}

static void test_a_backing_outlives_its_npu_tensor(void)
{
    jm_dl_tensor *tensor = matrix(JM_DL_ADDED_DEVICE, 3, 5);
    CHECK(tensor->strides[0] == 5 && tensor->strides[1] == 1 && usage().live == 60);
    char *data = tensor->data;
    CHECK(!jm_heap_backing(data + 4));
    jm_dl_tensor *backing = jm_heap_backing(data);
    CHECK(backing->data == data && backing->device == JM_DL_CPU && backing->shape[0] == 60);
    tensor->release(tensor);
    CHECK(usage().live == 0 && usage().peak == 60 && !jm_heap_backing(data));
    data[59] = 1;
    backing->release(backing);
}

static void test_an_adopted_tensor_counts_what_it_spans(void)
{
    jm_dl_tensor *tensor = matrix(JM_DL_CPU, 3, 5);
    CHECK(usage().live == 0);
    tensor->shape[1] = 2;
    jm_dl_tensor lent = *tensor;
    lent.release = NULL;
    CHECK(jm_heap_adopt(&lent) && lent.device == JM_DL_ADDED_DEVICE);
    int64_t spans[1][2] = {{0}};
    CHECK(jm_heap_list(spans, 0) == 1 && spans[0][1] == 0);
    CHECK(jm_heap_list(spans, 1) == 1 && spans[0][0] == (intptr_t)tensor->data && spans[0][1] == 48);
    lent.release(&lent);
    CHECK(usage().storages == 0);
    tensor->release(tensor);
}

static void *churn(void *unused)
{
    enum { HELD = 3000 }; /* four threads' worth share buckets */
    jm_dl_tensor *held[HELD];
    for (int i = 0; i < HELD; i++)
        held[i] = matrix(JM_DL_ADDED_DEVICE, i % 100 ? 1 : 1000, 16);
    for (int i = 0; i < HELD; i++)
        held[i * 7 % HELD]->release(held[i * 7 % HELD]);
    return unused;
}

static void test_threads_leave_the_accounts_right(void)
{
    pthread_t threads[4];
    jm_heap_keep(1024 * KIB);
    for (int i = 0; i < JM_COUNT(threads); i++)
        CHECK(!pthread_create(&threads[i], NULL, churn, NULL));
    for (int i = 0; i < JM_COUNT(threads); i++)
        pthread_join(threads[i], NULL);
    CHECK(usage().live == 0 && jm_heap_list(NULL, 0) == 0 && usage().cached > 0);
    jm_heap_empty_cache();
    CHECK(usage().cached == 0);
}

int main(void)
{
    test_a_block_is_reused_only_when_free();
    test_the_cache_is_bounded_and_drops_the_oldest();
    test_every_size_fits_its_block();
    test_a_backing_outlives_its_npu_tensor();
    test_an_adopted_tensor_counts_what_it_spans();
    test_threads_leave_the_accounts_right();
    return test_status();
}
