/* How irregular instructions reach memory. */
#include "npu/execute/irregular.h"

#include <inttypes.h>

int64_t jm_length_of(const jm_op_job *job, int index)
{
    const jm_view *view = jm_view_of(job, index);
    return jm_is_empty(view) ? 0 : view->rows * view->cols;
}

bool jm_bounded(const jm_op_job *job, int index, int64_t most, int64_t *value)
{
    *value = jm_int_of(job, index);
    return (*value >= 0 && *value <= most) ||
           jm_reject(job, "needs its %s to be between 0 and %" PRId64 ", not %" PRId64,
                     job->info->operands[index].name, most, *value);
}

jm_elements jm_new_elements(jm_op_job *job, jm_dtype dtype, int64_t count, bool has_origins)
{
    jm_elements elements = {jm_take(job, count * jm_size_of(dtype)), NULL, dtype, count};
    if (has_origins) {
        elements.origins = jm_take(job, count * (int64_t)sizeof(jm_origin));
        jm_set_origins(&elements, 0);
    }
    return elements;
}

jm_elements jm_slice(const jm_elements *elements, int64_t first, int64_t count)
{
    return (jm_elements){elements->data + first * jm_size_of(elements->dtype),
                         elements->origins ? elements->origins + first : NULL, elements->dtype, count};
}

jm_elements jm_converted(jm_op_job *job, const jm_elements *elements, jm_dtype dtype)
{
    jm_elements result = jm_new_elements(job, dtype, elements->count, false);
    job->tiles->cast(result.data, dtype, elements->data, elements->dtype, elements->count);
    result.origins = elements->origins;
    return result;
}

jm_origin jm_any_origin(const jm_elements *elements)
{
    for (int64_t i = 0; elements->origins && i < elements->count; i++)
        if (elements->origins[i])
            return elements->origins[i];
    return 0;
}

void jm_set_origins(const jm_elements *elements, jm_origin origin)
{
    for (int64_t i = 0; elements->origins && i < elements->count; i++)
        elements->origins[i] = origin;
}

void jm_move_elements(const jm_elements *to, int64_t to_index, const jm_elements *from, int64_t from_index,
                      int64_t count)
{
    int64_t size = jm_size_of(to->dtype);
    memcpy(to->data + to_index * size, from->data + from_index * size, (size_t)(count * size));
    for (int64_t i = 0; to->origins && i < count; i++)
        to->origins[to_index + i] = jm_origin_at(from, from_index + i);
}

/* A read or a write under way. A read clears `origins` only once it meets an undefined element. */
typedef struct passage {
    jm_op_job *job;
    jm_elements elements;
    bool writes, has_undefined;
} passage;

static void carry_origins(passage *p, const jm_view *view, int64_t at)
{
    const jm_loc *loc = p->job->instruction->loc;
    jm_origin *origins = p->elements.origins;
    int64_t end = at + view->rows * view->cols;
    if (p->writes) {
        jm_elements part = jm_slice(&p->elements, at, end - at);
        if (jm_any_origin(&part))
            jm_write_origins(p->job->access, view, loc, origins + at);
    } else if (jm_read_origins(p->job->access, view, loc, origins + at)) {
        if (!p->has_undefined) {
            memset(origins, 0, (size_t)at * sizeof *origins);
            memset(origins + end, 0, (size_t)(p->elements.count - end) * sizeof *origins);
        }
        p->has_undefined = true;
    } else if (p->has_undefined) {
        memset(origins + at, 0, (size_t)(end - at) * sizeof *origins);
    }
}

/* Between the view and the elements from `at` on. */
static void pass_view(passage *p, const jm_view *view, int64_t at)
{
    jm_op_job *job = p->job;
    jm_dtype dtype = p->elements.dtype;
    uint8_t *own = p->elements.data + at * jm_size_of(dtype);
    void *memory = jm_touch(job->access, view, p->writes ? JM_WRITES : JM_READS, job->instruction->loc);
    if (memory) {
        jm_matrix dense = jm_strided_matrix(own, dtype, view->cols, 1);
        jm_matrix strided = jm_strided_matrix(memory, dtype, view->pitch, view->step);
        job->tiles->copy(p->writes ? &strided : &dense, p->writes ? &dense : &strided, view->rows,
                         view->cols);
        carry_origins(p, view, at);
    } else if (view->rows * view->cols > 1) {
        for (int64_t i = 0; i < view->rows * view->cols; i++) {
            int64_t offset = view->offset + i / view->cols * view->pitch + i % view->cols * view->step;
            pass_view(p, &(jm_view){view->buffer, view->slot, offset, 1, 1, 1, 1}, at + i);
        }
    } else if (!p->writes) {
        memset(own, 0, (size_t)jm_size_of(dtype));
    }
}

static void pass_places(passage *p, int index, jm_places places)
{
    if (places.count == 0)
        return;
    const jm_view *operand = jm_view_of(p->job, index);
    int64_t run = places.run == places.stride ? places.count : places.run, runs = places.count / run;
    /* A start this far out is outside all the same, and the sums below cannot overflow. */
    int64_t start = jm_max(INT64_MIN / 2, jm_min(operand->offset, INT64_MAX / 2));
    jm_view view = {operand->buffer, operand->slot, start + places.first, runs, run, places.stride, 1};
    if (runs > 0)
        pass_view(p, &view, 0);
    view.offset += runs * places.stride;
    view.rows = 1;
    view.cols = places.count - runs * run;
    if (view.cols > 0)
        pass_view(p, &view, runs * run);
}

jm_elements jm_read(jm_op_job *job, int index, jm_places places)
{
    passage p = {.job = job, .elements = jm_new_elements(job, jm_dtype_of(job, index), places.count, false)};
    p.elements.origins = jm_take(job, places.count * (int64_t)sizeof(jm_origin));
    pass_places(&p, index, places);
    if (!p.has_undefined) {
        job->free = (uint8_t *)p.elements.origins;
        p.elements.origins = NULL;
    }
    return p.elements;
}

void jm_write(jm_op_job *job, int index, jm_places places, const jm_elements *elements)
{
    assert(elements->dtype == jm_dtype_of(job, index) && elements->count >= places.count);
    pass_places(&(passage){.job = job, .elements = *elements, .writes = true}, index, places);
}

static bool has_sane_operands(const jm_op_job *job)
{
    jm_dtype dtype = jm_dtype_of(job, 0);
    for (int i = 0; i < job->instruction->operand_count; i++) {
        if (!jm_is_in_memory(job, i))
            continue;
        const char *name = jm_view_of(job, i)->buffer->name;
        if (jm_length_of(job, i) * jm_size_of(jm_dtype_of(job, i)) > JM_MAX_OPERAND_BYTES)
            return jm_reject(job, "takes more of `%s` than UB holds", name);
        if (job->info->operands[i].like == 0 && jm_dtype_of(job, i) != dtype)
            return jm_reject(job, "needs `%s` to be %s", name, jm_dtype_name(dtype));
    }
    return true;
}

void jm_execute_irregular(jm_op_job *job)
{
    static void (*const ops[JM_OP_COUNT])(jm_op_job *) = {
        [JM_OP_GATHER] = jm_execute_gather,
        [JM_OP_GATHER_INDEX] = jm_execute_gather_index,
        [JM_OP_GATHER_BLOCKS] = jm_execute_gather_blocks,
        [JM_OP_PICK] = jm_execute_pick,
        [JM_OP_COMPRESS] = jm_execute_compress,
        [JM_OP_SPREAD_BLOCKS] = jm_execute_spread_blocks,
        [JM_OP_FILL_LANES] = jm_execute_fill_lanes,
        [JM_OP_BLOCK_SUM] = jm_execute_block_reduce,
        [JM_OP_BLOCK_MAX] = jm_execute_block_reduce,
        [JM_OP_BLOCK_MIN] = jm_execute_block_reduce,
        [JM_OP_REPEAT_SUM] = jm_execute_repeat_reduce,
        [JM_OP_REPEAT_MAX] = jm_execute_repeat_reduce,
        [JM_OP_REPEAT_MIN] = jm_execute_repeat_reduce,
        [JM_OP_STRIDED_SUM] = jm_execute_strided_sum,
        [JM_OP_BILINEAR] = jm_execute_bilinear,
        [JM_OP_SORT] = jm_execute_sort,
        [JM_OP_SORT32] = jm_execute_sort32,
        [JM_OP_MERGE] = jm_execute_merge,
        [JM_OP_FILL_RECORDS] = jm_execute_fill_records,
    };
    if (!ops[job->instruction->op])
        jm_reject(job, "is not built yet");
    else if (has_sane_operands(job))
        ops[job->instruction->op](job);
}
