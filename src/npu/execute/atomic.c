/* Atomic combination in GM, which cores on other host threads may be combining into too. */
#include "npu/execute/job.h"

/* The elements of a word are exchanged together. */
enum { WORD = 8, BATCH = 1024 };

static uint64_t load(const void *at, int bytes)
{
    switch (bytes) {
    case 1:
        return __atomic_load_n((const uint8_t *)at, __ATOMIC_RELAXED);
    case 2:
        return __atomic_load_n((const uint16_t *)at, __ATOMIC_RELAXED);
    case 4:
        return __atomic_load_n((const uint32_t *)at, __ATOMIC_RELAXED);
    default:
        return __atomic_load_n((const uint64_t *)at, __ATOMIC_RELAXED);
    }
}

static bool exchange(void *at, int bytes, uint64_t expected, uint64_t desired)
{
    switch (bytes) {
    case 1:
        return __sync_bool_compare_and_swap((uint8_t *)at, (uint8_t)expected, (uint8_t)desired);
    case 2:
        return __sync_bool_compare_and_swap((uint16_t *)at, (uint16_t)expected, (uint16_t)desired);
    case 4:
        return __sync_bool_compare_and_swap((uint32_t *)at, (uint32_t)expected, (uint32_t)desired);
    default:
        return __sync_bool_compare_and_swap((uint64_t *)at, expected, desired);
    }
}

uint64_t jm_combine_unit(jm_map_kernel *kernel, uint8_t *dst, const uint8_t *src, int bytes, int size)
{
    uint64_t before, after = 0;
    do {
        before = load(dst, bytes);
        kernel(&after, (jm_input[]){{&before, false}, {src, false}}, bytes / size);
    } while (!exchange(dst, bytes, before, after));
    return before;
}

/* Computes a whole batch in the hope that no one else changes it, and redoes each word where they did. */
static void combine_words(jm_map_kernel *kernel, uint8_t *dst, const uint8_t *src, int64_t words, int size)
{
    uint64_t before[BATCH / WORD], after[BATCH / WORD];
    for (int64_t i = 0; i < words; i++)
        before[i] = load(dst + i * WORD, WORD);
    kernel(after, (jm_input[]){{before, false}, {src, false}}, words * WORD / size);
    for (int64_t i = 0; i < words; i++)
        if (!exchange(dst + i * WORD, WORD, before[i], after[i]))
            jm_combine_unit(kernel, dst + i * WORD, src + i * WORD, WORD, size);
}

static void combine_run(jm_map_kernel *kernel, uint8_t *dst, const uint8_t *src, int64_t bytes, int size)
{
    for (int64_t done; bytes > 0; bytes -= done, dst += done, src += done) {
        int64_t words = (uintptr_t)dst % WORD ? 0 : jm_min(bytes, BATCH) / WORD;
        if (words)
            combine_words(kernel, dst, src, words, size);
        else
            jm_combine_unit(kernel, dst, src, size, size);
        done = words ? words * WORD : size;
    }
}

void jm_combine_atomically(jm_op_job *job, jm_fn fn, const jm_host_view *dst, const uint8_t *src)
{
    jm_map_kernel *kernel = job->tiles->find_map(fn, dst->dtype);
    int size = jm_size_of(dst->dtype);
    if (!kernel) {
        jm_reject(job, "has no atomic %s for %s", jm_fns[fn].text, jm_dtype_name(dst->dtype));
        return;
    }
    if ((uintptr_t)dst->data % (unsigned)size) {
        jm_core_report(jm_access_core(job->access), JM_FATAL, JM_MISALIGNED, job->instruction->loc,
                       "an atomic %s needs `%s` to start on a multiple of %d bytes", jm_fns[fn].text,
                       jm_view_of(job, 0)->buffer->name, size);
        return;
    }
    int64_t run = dst->step == 1 ? dst->cols : 1;
    for (int64_t r = 0; r < dst->rows; r++)
        for (int64_t c = 0; c < dst->cols; c += run, src += run * size)
            combine_run(kernel, dst->data + (r * dst->pitch + c * dst->step) * size, src, run * size, size);
}
