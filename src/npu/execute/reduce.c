/* Reductions along an axis. Narrow floats are reduced in float32, and rounded once. */
#include "npu/execute/job.h"

#include <math.h>

static void combine_into(jm_map_kernel *kernel, void *results, const void *more, int64_t count)
{
    kernel(results, (jm_input[]){{results, false}, {more, false}}, count);
}

void jm_fold(jm_op_job *job, void *result, jm_dtype dtype, const void *data, int64_t count)
{
    if (dtype == JM_F32) {
        float folded = job->tiles->reduce(job->info->fn, data, count);
        memcpy(result, &folded, sizeof folded);
        return;
    }
    int64_t size = jm_size_of(dtype);
    jm_map_kernel *kernel = job->tiles->find_map(job->info->fn, dtype);
    uint8_t *copy = memcpy(jm_take(job, count * size), data, (size_t)(count * size));
    for (; count > 1; count -= count / 2)
        combine_into(kernel, copy, copy + (count - count / 2) * size, count / 2);
    memcpy(result, copy, (size_t)size);
    job->free = copy;
}

static void reduce_nothing(jm_op_job *job, const jm_host_view *results)
{
    jm_fn fn = job->info->fn;
    double identity = fn == JM_FN_ADD ? 0 : fn == JM_FN_MAX ? -INFINITY : INFINITY;
    jm_scalar value = jm_scalar_from_double(results->dtype, identity, JM_ROUND_EVEN);
    job->tiles->find_map(JM_FN_COPY, results->dtype)(results->data, &(jm_input){&value, true}, results->cols);
}

/* `src` has the results' dtype, and a step of 1. */
static void reduce_window(jm_op_job *job, const jm_host_view *results, const jm_host_view *src,
                          bool along_rows)
{
    jm_map_kernel *kernel = job->tiles->find_map(job->info->fn, src->dtype);
    int64_t size = jm_size_of(src->dtype);
    for (int64_t r = 0; r < src->rows; r++) {
        const uint8_t *row = src->data + r * src->pitch * size;
        if (along_rows)
            jm_fold(job, results->data + r * size, src->dtype, row, src->cols);
        else if (r == 0)
            memcpy(results->data, row, (size_t)(src->cols * size));
        else
            combine_into(kernel, results->data, row, src->cols);
    }
}

void jm_execute_reduce(jm_op_job *job)
{
    const jm_view *view = jm_view_of(job, 1);
    bool along_rows = jm_int_of(job, 2) != 0;
    int64_t count = along_rows ? view->rows : view->cols;
    if (count <= 0 || !jm_covers(job, 0, 1, count))
        return;
    jm_host_view dst = jm_window_of(job, 0);
    dst.rows = 1;
    dst.cols = count;
    jm_dtype working = jm_working_dtype(dst.dtype);
    jm_host_view results = jm_new_window(job, working, 1, count);
    if (jm_is_empty(view)) {
        reduce_nothing(job, &results);
    } else {
        jm_host_view src = jm_window_of(job, 1);
        if (src.dtype != working || src.step != 1)
            src = jm_copy_of(job, &src, working);
        reduce_window(job, &results, &src, along_rows);
    }
    if (jm_int_of(job, 3))
        combine_into(job->tiles->find_map(job->info->fn, working), results.data,
                     jm_as_dense(job, &dst, working).data, count);
    jm_put(job, &dst, results.data, working);
}
