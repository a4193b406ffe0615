/* Dispatch on an instruction's form, and the helpers that all forms share. */
#include "npu/execute/job.h"

#include <inttypes.h>
#include <stdio.h>

bool jm_reject(const jm_op_job *job, const char *format, ...)
{
    char message[200];
    va_list args;
    va_start(args, format);
    vsnprintf(message, sizeof message, format, args);
    va_end(args);
    jm_core_report(jm_access_core(job->access), JM_FATAL, JM_INVALID, job->instruction->loc, "%s %s",
                   job->info->text, message);
    return false;
}

bool jm_covers(const jm_op_job *job, int index, int64_t rows, int64_t cols)
{
    const jm_view *view = jm_view_of(job, index);
    return (view->rows >= rows && view->cols >= cols) ||
           jm_reject(
               job, "needs %" PRId64 " by %" PRId64 " elements of `%s`, but is given %" PRId64 " by %" PRId64,
               rows, cols, view->buffer->name, view->rows, view->cols);
}

jm_host_view jm_new_window(jm_op_job *job, jm_dtype dtype, int64_t rows, int64_t cols)
{
    return (jm_host_view){jm_take(job, rows * cols * jm_size_of(dtype)), dtype, rows, cols, cols, 1};
}

static void copy_window(const jm_op_job *job, const jm_host_view *dst, const jm_host_view *src)
{
    jm_matrix to = jm_matrix_of(dst), from = jm_matrix_of(src);
    job->tiles->copy(&to, &from, dst->rows, dst->cols);
}

jm_host_view jm_copy_of(jm_op_job *job, const jm_host_view *window, jm_dtype dtype)
{
    jm_host_view copy = jm_new_window(job, dtype, window->rows, window->cols);
    if (dtype == window->dtype)
        copy_window(job, &copy, window);
    else
        job->tiles->cast(copy.data, dtype, jm_as_dense(job, window, window->dtype).data, window->dtype,
                         copy.rows * copy.cols);
    return copy;
}

jm_host_view jm_as_dense(jm_op_job *job, const jm_host_view *window, jm_dtype dtype)
{
    if (window->dtype == dtype && jm_is_dense(window))
        return (jm_host_view){window->data, dtype, window->rows, window->cols, window->cols, 1};
    return jm_copy_of(job, window, dtype);
}

void jm_put(jm_op_job *job, const jm_host_view *dst, const void *data, jm_dtype dtype)
{
    if (jm_is_dense(dst)) {
        job->tiles->cast(dst->data, dst->dtype, data, dtype, dst->rows * dst->cols);
        return;
    }
    jm_host_view src = {(uint8_t *)data, dtype, dst->rows, dst->cols, dst->cols, 1};
    src = jm_as_dense(job, &src, dst->dtype);
    copy_window(job, dst, &src);
}

jm_dtype jm_working_dtype(jm_dtype dtype)
{
    return jm_is_float(dtype) && dtype != JM_F64 ? JM_F32 : dtype;
}

/* Irregular instructions count in storage order, whatever the layout. */
static bool needs_rows(const jm_op_job *job)
{
    if (job->info->pipe != JM_PIPE_V || job->info->form == JM_FORM_IRREGULAR)
        return false;
    for (int i = 0; i < job->instruction->operand_count; i++)
        if (jm_is_in_fractals(jm_view_of(job, i)))
            return true;
    return false;
}

void jm_execute_form(jm_access *access, const jm_instruction *instruction, uint8_t *const *firsts,
                     const jm_tile_library *tiles, void *scratch)
{
    static void (*const forms[JM_FORM_IRREGULAR + 1])(jm_op_job *) = {
        [JM_FORM_TRANSFER] = jm_execute_transfer,
        [JM_FORM_MATMUL] = jm_execute_matmul,
        [JM_FORM_MAP] = jm_execute_map,
        [JM_FORM_CONVERT] = jm_execute_convert,
        [JM_FORM_TRANSPOSE] = jm_execute_transpose,
        [JM_FORM_BROADCAST] = jm_execute_broadcast,
        [JM_FORM_IOTA] = jm_execute_iota,
        [JM_FORM_COMPARE] = jm_execute_compare,
        [JM_FORM_SELECT] = jm_execute_select,
        [JM_FORM_REDUCE] = jm_execute_reduce,
        [JM_FORM_IRREGULAR] = jm_execute_irregular,
    };
    const jm_op_info *info = &jm_ops[instruction->op];
    assert(info->form > JM_FORM_SURFACE && info->form <= JM_FORM_IRREGULAR);
    jm_op_job job = {
        access, instruction, info, firsts, tiles, scratch, (uint8_t *)scratch + JM_EXECUTE_SCRATCH_BYTES};
    if (!(info->dtypes & JM_BIT(jm_dtype_of(&job, 0))))
        jm_reject(&job, "does not work on %s", jm_dtype_name(jm_dtype_of(&job, 0)));
    else if (jm_is_empty(jm_view_of(&job, 0)))
        return;
    else if (needs_rows(&job))
        jm_execute_in_rows(&job, forms[info->form]);
    else
        forms[info->form](&job);
}

void jm_execute(jm_access *access, const jm_instruction *instruction, uint8_t *const *firsts,
                const jm_tile_library *tiles, void *scratch)
{
    jm_recipe recipe;
    jm_find_recipe(&recipe, instruction, tiles);
    if (!recipe.run || !recipe.run(&recipe, instruction->operands, firsts))
        jm_execute_form(access, instruction, firsts, tiles, scratch);
}
