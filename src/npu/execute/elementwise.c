/* The Vector forms in which each result has a place in each source. */
#include "npu/execute/job.h"

#include <stdlib.h>

/* Without a kernel it is a selection. */
typedef struct map {
    jm_map_kernel *kernel;
    jm_host_view dst, sources[JM_MAX_SOURCES];
    jm_scalar values[JM_MAX_SOURCES];
    int count;
} map;

static void find_span(const jm_host_view *window, uintptr_t *first, uintptr_t *end)
{
    int64_t size = jm_size_of(window->dtype);
    int64_t down = (window->rows - 1) * window->pitch, across = (window->cols - 1) * window->step;
    *first = (uintptr_t)(window->data + (jm_min(down, 0) + jm_min(across, 0)) * size);
    *end = (uintptr_t)(window->data + (jm_max(down, 0) + jm_max(across, 0) + 1) * size);
}

static bool overlap(const jm_host_view *a, const jm_host_view *b)
{
    uintptr_t a_first, a_end, b_first, b_end;
    find_span(a, &a_first, &a_end);
    find_span(b, &b_first, &b_end);
    return a_first < b_end && b_first < a_end;
}

/* Whether writing dst could change an element of src before it is read. */
static bool clashes(const jm_host_view *dst, const jm_host_view *src)
{
    bool is_in_place = dst->data == src->data && dst->pitch == src->pitch && dst->step == src->step &&
                       jm_size_of(dst->dtype) == jm_size_of(src->dtype);
    return !is_in_place && overlap(dst, src);
}

static jm_host_view transposed(jm_host_view window)
{
    return (jm_host_view){window.data,
                          window.dtype,
                          window.cols,
                          window.rows,
                          window.cols > 1 ? window.step : 0,
                          window.rows > 1 ? window.pitch : 1};
}

/* Whether a kernel can write it row by row. */
static bool has_plain_rows(const jm_host_view *window)
{
    return window->step == 1 && (window->rows == 1 || llabs(window->pitch) >= window->cols);
}

/* The corner of a memory operand. False when it is smaller. */
static bool find_corner(const jm_op_job *job, int index, int64_t rows, int64_t cols, jm_host_view *window)
{
    const jm_view *view = jm_view_of(job, index);
    *window = jm_window_of(job, index);
    window->rows = rows;
    window->cols = cols;
    return (view->rows >= rows && view->cols >= cols) || jm_covers(job, index, rows, cols);
}

/* A scalar becomes a window that repeats it. */
static bool add_source(const jm_op_job *job, map *m, int index, jm_dtype dtype)
{
    jm_host_view *source = &m->sources[m->count];
    jm_scalar *value = &m->values[m->count++];
    if (jm_is_in_memory(job, index)) {
        if (jm_dtype_of(job, index) != dtype)
            return jm_reject(job, "needs `%s` to be %s", jm_view_of(job, index)->buffer->name,
                             jm_dtype_name(dtype));
        return find_corner(job, index, m->dst.rows, m->dst.cols, source);
    }
    *value = jm_value_of(job, index, dtype);
    *source = (jm_host_view){(uint8_t *)value, dtype, m->dst.rows, m->dst.cols, 0, 0};
    return true;
}

static void run_rows(const jm_op_job *job, const map *m, const jm_host_view *out)
{
    jm_input inputs[JM_MAX_SOURCES];
    bool is_flat = jm_is_dense(out);
    for (int i = 0; i < m->count; i++) {
        inputs[i] = (jm_input){m->sources[i].data, m->sources[i].step == 0};
        is_flat &= m->sources[i].pitch == m->sources[i].step * out->cols;
    }
    int64_t rows = is_flat ? 1 : out->rows, length = is_flat ? out->rows * out->cols : out->cols;
    int size = jm_size_of(out->dtype);
    for (int64_t r = 0; r < rows; r++) {
        for (int i = 0; i < m->count && r > 0; i++)
            inputs[i].data =
                (const uint8_t *)inputs[i].data + m->sources[i].pitch * jm_size_of(m->sources[i].dtype);
        if (m->kernel)
            m->kernel(out->data + r * out->pitch * size, inputs, length);
        else
            job->tiles->select(out->data + r * out->pitch * size, inputs, size, length);
    }
}

static void run_map(jm_op_job *job, map *m)
{
    if (m->dst.cols == 1 && m->dst.rows > 1) {
        m->dst = transposed(m->dst);
        for (int i = 0; i < m->count; i++)
            m->sources[i] = transposed(m->sources[i]);
    }
    bool is_direct = has_plain_rows(&m->dst);
    for (jm_host_view *source = m->sources; source < m->sources + m->count; source++)
        if ((source->step != 0 && source->step != 1) || (is_direct && clashes(&m->dst, source)))
            *source = jm_copy_of(job, source, source->dtype);
    if (is_direct) {
        run_rows(job, m, &m->dst);
    } else {
        jm_host_view out = jm_new_window(job, m->dst.dtype, m->dst.rows, m->dst.cols);
        run_rows(job, m, &out);
        jm_put(job, &m->dst, out.data, out.dtype);
    }
}

void jm_execute_map(jm_op_job *job)
{
    if (jm_view_of(job, 0)->buffer->space != JM_UB) {
        jm_execute_transfer(job);
        return;
    }
    map m;
    m.dst = jm_window_of(job, 0);
    m.kernel = job->tiles->find_map(job->info->fn, m.dst.dtype);
    m.count = 0;
    for (int i = 0; i < jm_fns[job->info->fn].arity; i++)
        if (!add_source(job, &m, jm_operand_for(job->instruction, i), m.dst.dtype))
            return;
    run_map(job, &m);
}

void jm_execute_convert(jm_op_job *job)
{
    jm_host_view dst = jm_window_of(job, 0), src;
    if (!find_corner(job, 1, dst.rows, dst.cols, &src))
        return;
    int64_t count = dst.rows * dst.cols;
    if (job->instruction->op == JM_OP_DEQUANTIZE) {
        uint8_t *reals = jm_copy_of(job, &src, JM_F32).data;
        jm_scalar scale = jm_value_of(job, 2, JM_F32);
        job->tiles->find_map(JM_FN_MUL, JM_F32)(reals, (jm_input[]){{reals, false}, {&scale, true}}, count);
        jm_put(job, &dst, reals, JM_F32);
        return;
    }
    src = jm_as_dense(job, &src, src.dtype);
    bool is_direct = jm_is_dense(&dst) && !clashes(&dst, &src);
    uint8_t *out = is_direct ? dst.data : jm_take(job, count * jm_size_of(dst.dtype));
    job->tiles->convert(out, dst.dtype, src.data, src.dtype, count, (jm_rounding)jm_int_of(job, 2));
    if (!is_direct)
        jm_put(job, &dst, out, dst.dtype);
}

/* dst = src, where src has been given dst's shape. */
static void rearrange(jm_op_job *job, jm_host_view src)
{
    jm_host_view dst = jm_window_of(job, 0);
    assert(dst.data && src.data);
    if (src.dtype != dst.dtype || overlap(&dst, &src))
        src = jm_copy_of(job, &src, dst.dtype);
    jm_matrix to = jm_matrix_of(&dst), from = jm_matrix_of(&src);
    job->tiles->copy(&to, &from, dst.rows, dst.cols);
}

void jm_execute_transpose(jm_op_job *job)
{
    const jm_view *dst = jm_view_of(job, 0);
    jm_host_view src;
    if (find_corner(job, 1, dst->cols, dst->rows, &src))
        rearrange(job, transposed(src));
}

void jm_execute_broadcast(jm_op_job *job)
{
    const jm_view *dst = jm_view_of(job, 0);
    bool across = jm_int_of(job, 2) != 0;
    jm_host_view src;
    if (find_corner(job, 1, 1, across ? dst->rows : dst->cols, &src))
        rearrange(job, (jm_host_view){src.data, src.dtype, dst->rows, dst->cols, across ? src.step : 0,
                                      across ? 0 : src.step});
}

void jm_execute_iota(jm_op_job *job)
{
    jm_host_view dst = jm_window_of(job, 0), indices = jm_new_window(job, JM_I32, dst.rows, dst.cols);
    int64_t count = dst.rows * dst.cols;
    for (int32_t i = 0; i < count; i++)
        ((int32_t *)indices.data)[i] = i;
    jm_dtype working = jm_working_dtype(dst.dtype);
    jm_scalar first = jm_scalar_cast(working, dst.dtype, jm_value_of(job, 1, dst.dtype));
    jm_scalar step = jm_scalar_cast(working, dst.dtype, jm_value_of(job, 2, dst.dtype));
    uint8_t *series = jm_as_dense(job, &indices, working).data;
    job->tiles->find_map(JM_FN_FMA, working)(
        series, (jm_input[]){{series, false}, {&step, true}, {&first, true}}, count);
    jm_put(job, &dst, series, working);
}

/* ---- Bit masks ---- */

/* The elements of operand `index` that hold `count` bits. */
static bool find_bits(const jm_op_job *job, int index, int64_t count, jm_host_view *bits)
{
    const jm_view *view = jm_view_of(job, index);
    int64_t elements = jm_ceil_div(count, 8 * jm_size_of(view->buffer->dtype));
    return find_corner(job, index, 1, elements, bits);
}

void jm_execute_compare(jm_op_job *job)
{
    const jm_view *a = jm_view_of(job, 1);
    jm_host_view bits;
    if (jm_is_empty(a) || !find_bits(job, 0, a->rows * a->cols, &bits))
        return;
    int64_t count = a->rows * a->cols, bytes = bits.cols * jm_size_of(bits.dtype);
    jm_dtype dtype = a->buffer->dtype;
    uint8_t *bools = jm_take(job, bytes * 8), *packed = jm_take(job, bytes);
    map m = {.kernel = job->tiles->find_map(job->info->fn, dtype),
             .dst = {bools, JM_BOOL, a->rows, a->cols, a->cols, 1}};
    if (!add_source(job, &m, 1, dtype) || !add_source(job, &m, 2, dtype))
        return;
    run_map(job, &m);
    memset(bools + count, 0, (size_t)(bytes * 8 - count));
    /* The product gathers the low bits of eight bytes in its top byte. */
    for (int64_t i = 0; i < bytes; i++) {
        uint64_t eight;
        memcpy(&eight, bools + 8 * i, 8);
        packed[i] = (uint8_t)(eight * UINT64_C(0x0102040810204080) >> 56);
    }
    jm_put(job, &bits, packed, bits.dtype);
}

static void warn_unless_bits_recur(const jm_op_job *job, const uint8_t *bools, int64_t count)
{
    int period = JM_REPEAT_BYTES / jm_size_of(jm_dtype_of(job, 0));
    if (count <= period || memcmp(bools, bools + period, (size_t)(count - period)) == 0)
        return;
    jm_diag diag =
        jm_core_report(jm_access_core(job->access), JM_WARNING, JM_PORTABILITY, job->instruction->loc,
                       "on the chip this select reuses the first %d bits of `%s` for every %d elements, "
                       "and would give another result; here each element has its own bit",
                       period, jm_view_of(job, 3)->buffer->name, period);
    jm_fix(diag, "use the mode VSEL_TENSOR_TENSOR_MODE");
}

void jm_execute_select(jm_op_job *job)
{
    map m = {.dst = jm_window_of(job, 0), .count = 1};
    int64_t count = m.dst.rows * m.dst.cols;
    jm_host_view bits;
    if (!find_bits(job, 3, count, &bits) || !add_source(job, &m, 1, m.dst.dtype) ||
        !add_source(job, &m, 2, m.dst.dtype))
        return;
    const uint8_t *packed = jm_as_dense(job, &bits, bits.dtype).data;
    uint8_t *bools = jm_take(job, count + 7);
    /* Byte k keeps bit k of the eight, in its place: a bool here is anything but zero. */
    for (int64_t i = 0; 8 * i < count; i++) {
        uint64_t eight = packed[i] * UINT64_C(0x0101010101010101) & UINT64_C(0x8040201008040201);
        memcpy(bools + 8 * i, &eight, 8);
    }
    if (jm_int_of(job, 4))
        warn_unless_bits_recur(job, bools, count);
    m.sources[0] = (jm_host_view){bools, JM_U8, m.dst.rows, m.dst.cols, m.dst.cols, 1};
    run_map(job, &m);
}
