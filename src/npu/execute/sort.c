/* Sorting and merging: descending and stable, with NaN above everything. One undefined value makes the whole
 * of its sort undefined. */
#include "npu/execute/irregular.h"

#include <math.h>

enum { GROUP = 32, RECORD_BYTES = 8, TAG_BYTES = 4, MAX_LISTS = 4 };

static bool is_above(double a, double b)
{
    return a > b || (isnan(a) && !isnan(b));
}

static void merge_halves(int32_t *to, const int32_t *from, int64_t middle, int64_t count, const double *keys)
{
    for (int64_t i = 0, left = 0, right = middle; i < count; i++) {
        bool takes_right = left == middle || (right < count && is_above(keys[from[right]], keys[from[left]]));
        to[i] = from[takes_right ? right++ : left++];
    }
}

static const double *keys_of(jm_op_job *job, const jm_elements *values)
{
    jm_elements working = jm_converted(job, values, jm_working_dtype(values->dtype));
    return (double *)jm_converted(job, &working, JM_F64).data;
}

/* The indices of the values, in sorted order. */
static jm_elements sorted_order(jm_op_job *job, const jm_elements *values)
{
    int64_t count = values->count;
    const double *keys = keys_of(job, values);
    int32_t *order = jm_take(job, count * 4), *spare = jm_take(job, count * 4);
    for (int32_t i = 0; i < count; i++)
        order[i] = i;
    for (int64_t width = 1; width < count; width *= 2) {
        for (int64_t i = 0; i < count; i += 2 * width)
            merge_halves(spare + i, order + i, jm_min(width, count - i), jm_min(2 * width, count - i), keys);
        int32_t *merged = spare;
        spare = order;
        order = merged;
    }
    return (jm_elements){(uint8_t *)order, NULL, JM_I32, count};
}

static int32_t index_at(const jm_elements *order, int64_t rank)
{
    return ((const int32_t *)order->data)[rank];
}

/* The first `count` of src, and -inf up to a whole group. */
static jm_elements read_padded(jm_op_job *job, int64_t count)
{
    jm_elements values = jm_read(job, 1, jm_consecutive(0, count));
    jm_elements padded = jm_new_elements(job, values.dtype, jm_round_up(count, GROUP), values.origins);
    jm_move_elements(&padded, 0, &values, 0, count);
    jm_elements padding = jm_slice(&padded, count, padded.count - count);
    jm_scalar lowest = jm_scalar_from_double(values.dtype, -INFINITY, JM_ROUND_EVEN);
    job->tiles->find_map(JM_FN_COPY, values.dtype)(padding.data, &(jm_input){&lowest, true}, padding.count);
    if (values.dtype == JM_F32)
        jm_write(job, 1, jm_consecutive(count, padding.count), &padding);
    return padded;
}

void jm_execute_sort(jm_op_job *job)
{
    jm_dtype dtype = jm_dtype_of(job, 0);
    int64_t most = JM_MAX_OPERAND_BYTES / jm_size_of(dtype), count, keep;
    if (!jm_bounded(job, 2, most, &count) || !jm_bounded(job, 3, most, &keep))
        return;
    jm_elements values = read_padded(job, count), order = sorted_order(job, &values);
    order.count = jm_min(keep, order.count);
    jm_elements indices = jm_converted(job, &order, dtype),
                pairs = jm_new_elements(job, dtype, 2 * order.count, values.origins);
    for (int64_t i = 0; i < order.count; i++) {
        jm_move_elements(&pairs, 2 * i, &values, index_at(&order, i), 1);
        jm_move_elements(&pairs, 2 * i + 1, &indices, i, 1);
    }
    jm_set_origins(&pairs, jm_any_origin(&values));
    jm_write(job, 0, jm_consecutive(0, pairs.count), &pairs);
}

static void sort_group(jm_op_job *job, int64_t first, int64_t count)
{
    jm_elements values = jm_read(job, 1, jm_consecutive(first, count)),
                tags = jm_read(job, 2, jm_consecutive(first, count));
    jm_elements order = sorted_order(job, &values);
    int64_t size = jm_size_of(values.dtype), width = RECORD_BYTES / size;
    jm_elements records = jm_new_elements(job, values.dtype, count * width, values.origins || tags.origins);
    jm_origin undefined = jm_any_origin(&values);
    jm_set_origins(&records, undefined);
    memset(records.data, 0, (size_t)count * RECORD_BYTES);
    for (int64_t i = 0; i < count; i++) {
        int64_t from = index_at(&order, i);
        jm_elements tag = jm_slice(&records, i * width + width / 2, width / 2);
        memcpy(records.data + i * RECORD_BYTES, values.data + from * size, (size_t)size);
        memcpy(tag.data, tags.data + from * TAG_BYTES, TAG_BYTES);
        jm_set_origins(&tag, undefined ? undefined : jm_origin_at(&tags, from));
    }
    jm_write(job, 0, jm_consecutive(first * width, records.count), &records);
}

void jm_execute_sort32(jm_op_job *job)
{
    if (jm_size_of(jm_dtype_of(job, 2)) != TAG_BYTES) {
        jm_reject(job, "needs the tags in `%s` to have 32 bits", jm_view_of(job, 2)->buffer->name);
        return;
    }
    uint8_t *mark = job->free;
    for (int64_t first = 0, count = jm_length_of(job, 1); first < count; first += GROUP, job->free = mark)
        sort_group(job, first, jm_min(GROUP, count - first));
}

typedef struct record_list {
    jm_elements records;
    const double *keys; /* of every element; a record's first is its value */
    int64_t next;
} record_list;

static record_list *list_with_largest(record_list *lists, int count)
{
    record_list *best = NULL;
    for (record_list *list = lists; list < lists + count; list++)
        if (list->next < list->records.count &&
            (!best || is_above(list->keys[list->next], best->keys[best->next])))
            best = list;
    return best;
}

void jm_execute_merge(jm_op_job *job)
{
    jm_dtype dtype = jm_dtype_of(job, 0);
    int64_t width = RECORD_BYTES / jm_size_of(dtype), total = 0;
    record_list lists[MAX_LISTS];
    int count = 0;
    jm_origin undefined = 0;
    for (int i = 1; i <= MAX_LISTS; i++) {
        if (!jm_is_in_memory(job, i))
            continue;
        int64_t length = jm_length_of(job, i) / width * width;
        total += length;
        if (total * jm_size_of(dtype) > JM_MAX_OPERAND_BYTES) {
            jm_reject(job, "would write more records than UB holds");
            return;
        }
        jm_elements records = jm_read(job, i, jm_consecutive(0, length));
        undefined = undefined ? undefined : jm_any_origin(&records);
        lists[count++] = (record_list){records, keys_of(job, &records), 0};
    }
    jm_elements merged = jm_new_elements(job, dtype, total, undefined);
    int64_t done = 0;
    for (record_list *best; (best = list_with_largest(lists, count)); done += width, best->next += width)
        jm_move_elements(&merged, done, &best->records, best->next, width);
    jm_set_origins(&merged, undefined);
    jm_write(job, 0, jm_consecutive(0, total), &merged);
}

void jm_execute_fill_records(jm_op_job *job)
{
    static const uint32_t record[] = {0xff800000, UINT32_MAX};
    int64_t words;
    if (!jm_bounded(job, 1, JM_MAX_OPERAND_BYTES / 4, &words))
        return;
    jm_dtype dtype = jm_dtype_of(job, 0);
    jm_elements filled = {jm_take(job, words * 4), NULL, dtype, words * 4 / jm_size_of(dtype)};
    for (int64_t i = 0; i < words; i++)
        memcpy(filled.data + 4 * i, &record[i % 2], 4);
    jm_write(job, 0, jm_consecutive(0, filled.count), &filled);
}
