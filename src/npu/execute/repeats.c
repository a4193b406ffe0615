/* Irregular instructions that walk blocks and repeats by their strides. */
#include "npu/execute/irregular.h"

#include <math.h>

typedef struct walk {
    int64_t repeats, block_stride, repeat_stride;
} walk;

/* The two strides are neighbours among the operands. */
static bool read_walk(const jm_op_job *job, int repeats_index, int strides_index, walk *w)
{
    return jm_bounded(job, repeats_index, JM_MAX_REPEATS, &w->repeats) &&
           jm_bounded(job, strides_index, JM_MAX_STRIDE, &w->block_stride) &&
           jm_bounded(job, strides_index + 1, JM_MAX_STRIDE, &w->repeat_stride);
}

static void fill(const jm_op_job *job, const jm_elements *elements, const void *value)
{
    job->tiles->find_map(JM_FN_COPY, elements->dtype)(elements->data, &(jm_input){value, true},
                                                      elements->count);
}

void jm_execute_spread_blocks(jm_op_job *job)
{
    walk w;
    if (!read_walk(job, 2, 3, &w))
        return;
    jm_dtype dtype = jm_dtype_of(job, 0);
    jm_elements values = jm_read(job, 1, jm_consecutive(0, w.repeats * JM_REPEAT_BLOCKS));
    /* Repeats that continue each other are written together. */
    int64_t batch = w.repeat_stride == JM_REPEAT_BLOCKS * w.block_stride ? 256 : 1,
            run = JM_BLOCK_BYTES / jm_size_of(dtype);
    uint8_t *mark = job->free;
    for (int64_t r = 0; r < w.repeats; r += batch, job->free = mark) {
        jm_elements part =
            jm_slice(&values, r * JM_REPEAT_BLOCKS, jm_min(batch, w.repeats - r) * JM_REPEAT_BLOCKS);
        jm_elements blocks = jm_new_elements(job, dtype, part.count * run, part.origins);
        jm_matrix to = jm_strided_matrix(blocks.data, dtype, run, 1),
                  from = jm_strided_matrix(part.data, dtype, 1, 0);
        job->tiles->copy(&to, &from, part.count, run);
        for (int64_t i = 0; blocks.origins && i < blocks.count; i++)
            blocks.origins[i] = jm_origin_at(&part, i / run);
        jm_write(job, 0, jm_in_blocks(dtype, r * w.repeat_stride, w.block_stride, blocks.count), &blocks);
    }
}

void jm_execute_fill_lanes(jm_op_job *job)
{
    walk w;
    if (!read_walk(job, 3, 4, &w))
        return;
    jm_dtype dtype = jm_dtype_of(job, 0);
    int64_t run = JM_BLOCK_BYTES / jm_size_of(dtype), lanes = jm_min(jm_repeat_elements(dtype), 64);
    uint64_t mask = (uint64_t)jm_int_of(job, 2);
    jm_scalar value = jm_value_of(job, 1, dtype);
    jm_elements values = jm_new_elements(job, dtype, w.repeats, job->instruction->origin);
    jm_set_origins(&values, job->instruction->origin);
    fill(job, &values, &value);
    for (int64_t lane = 0; lane < lanes; lane++)
        if (mask >> lane & 1)
            jm_write(job, 0,
                     (jm_places){lane / run * w.block_stride * run + lane % run, w.repeats, 1,
                                 w.repeat_stride * run},
                     &values);
}

/* ---- Reductions ---- */

typedef struct reduction {
    walk walk;
    int64_t count, dst_stride;
} reduction;

static bool read_reduction(const jm_op_job *job, reduction *r)
{
    return jm_bounded(job, 2, jm_repeat_elements(jm_dtype_of(job, 0)), &r->count) &&
           read_walk(job, 3, 5, &r->walk) && jm_bounded(job, 4, JM_MAX_STRIDE, &r->dst_stride) &&
           r->count > 0;
}

/* In the working dtype. */
static jm_elements read_repeat(jm_op_job *job, const reduction *r, int64_t repeat)
{
    jm_dtype dtype = jm_dtype_of(job, 1);
    jm_elements values =
        jm_read(job, 1, jm_in_blocks(dtype, repeat * r->walk.repeat_stride, r->walk.block_stride, r->count));
    return jm_converted(job, &values, jm_working_dtype(dtype));
}

/* One result for each `run` values, in their dtype. */
static jm_elements fold_runs(jm_op_job *job, const jm_elements *values, int64_t run)
{
    jm_elements results =
        jm_new_elements(job, values->dtype, jm_ceil_div(values->count, run), values->origins);
    for (int64_t i = 0; i < results.count; i++) {
        jm_elements part = jm_slice(values, i * run, jm_min(run, values->count - i * run)),
                    result = jm_slice(&results, i, 1);
        jm_fold(job, result.data, part.dtype, part.data, part.count);
        jm_set_origins(&result, jm_any_origin(&part));
    }
    return results;
}

static void write_results(jm_op_job *job, int64_t first, const jm_elements *results)
{
    jm_elements rounded = jm_converted(job, results, jm_dtype_of(job, 0));
    jm_write(job, 0, jm_consecutive(first, rounded.count), &rounded);
}

void jm_execute_block_reduce(jm_op_job *job)
{
    reduction r;
    if (!read_reduction(job, &r))
        return;
    uint8_t *mark = job->free;
    for (int64_t i = 0; i < r.walk.repeats; i++, job->free = mark) {
        jm_elements values = read_repeat(job, &r, i);
        jm_elements results = fold_runs(job, &values, JM_BLOCK_BYTES / jm_size_of(jm_dtype_of(job, 0)));
        write_results(job, i * r.dst_stride * JM_REPEAT_BLOCKS, &results);
    }
}

enum { VALUE_THEN_POSITION, POSITION_THEN_VALUE, ONLY_VALUE, ONLY_POSITION };

/* The first place of the extreme value, which is NaN if any value is. */
static uint64_t position_of(jm_op_job *job, const jm_elements *values, const jm_elements *extreme)
{
    const double *all = (double *)jm_converted(job, values, JM_F64).data,
                 *wanted = (double *)jm_converted(job, extreme, JM_F64).data;
    int64_t i = 0;
    while (i < values->count - 1 && all[i] != *wanted && !isnan(all[i]))
        i++;
    return (uint64_t)i;
}

/* A position is raw integer bits: as wide as the value beside it, or at least 32 bits when alone. */
static jm_elements record_of(jm_op_job *job, const jm_elements *values, const jm_elements *extreme,
                             int64_t order)
{
    jm_elements value = jm_converted(job, extreme, jm_dtype_of(job, 0));
    if (order == ONLY_VALUE)
        return value;
    uint64_t position = position_of(job, values, extreme);
    int64_t size = jm_size_of(value.dtype), slots = order == ONLY_POSITION ? jm_ceil_div(4, size) : 1;
    jm_elements record = jm_new_elements(job, value.dtype, slots + (order != ONLY_POSITION), value.origins);
    memcpy(record.data + (order == VALUE_THEN_POSITION ? size : 0), &position, (size_t)(slots * size));
    if (order != ONLY_POSITION)
        jm_move_elements(&record, order == POSITION_THEN_VALUE, &value, 0, 1);
    jm_set_origins(&record, jm_any_origin(&value));
    return record;
}

void jm_execute_repeat_reduce(jm_op_job *job)
{
    reduction r;
    int64_t order = ONLY_VALUE;
    if ((job->instruction->op != JM_OP_REPEAT_SUM && !jm_bounded(job, 7, ONLY_POSITION, &order)) ||
        !read_reduction(job, &r))
        return;
    uint8_t *mark = job->free;
    for (int64_t i = 0; i < r.walk.repeats; i++, job->free = mark) {
        jm_elements values = read_repeat(job, &r, i), result = fold_runs(job, &values, r.count);
        jm_elements record = record_of(job, &values, &result, order);
        jm_write(job, 0, jm_consecutive(i * r.dst_stride * record.count, record.count), &record);
    }
}

void jm_execute_strided_sum(jm_op_job *job)
{
    jm_dtype dtype = jm_dtype_of(job, 0), working = jm_working_dtype(dtype);
    reduction r = {.walk.block_stride = 1};
    if (!jm_bounded(job, 2, jm_repeat_elements(dtype), &r.count) ||
        !jm_bounded(job, 3, JM_MAX_REPEATS, &r.walk.repeats) ||
        !jm_bounded(job, 4, JM_MAX_STRIDE, &r.walk.repeat_stride))
        return;
    /* The extra sum of zero stands for no repeats at all. */
    jm_elements sums = jm_new_elements(job, working, r.walk.repeats + 1, true);
    memset(sums.data, 0, (size_t)(sums.count * jm_size_of(working)));
    uint8_t *mark = job->free;
    for (int64_t i = 0; i < r.walk.repeats && r.count > 0; i++, job->free = mark) {
        jm_elements values = read_repeat(job, &r, i), sum = fold_runs(job, &values, r.count);
        jm_move_elements(&sums, i, &sum, 0, 1);
    }
    jm_elements total = fold_runs(job, &sums, sums.count);
    write_results(job, 0, &total);
}
