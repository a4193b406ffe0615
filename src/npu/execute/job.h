/* One instruction being executed, and the windows that its operands name. */
#ifndef JM_NPU_EXECUTE_JOB_H
#define JM_NPU_EXECUTE_JOB_H

#include "npu/execute/execute.h"

typedef struct jm_op_job {
    jm_access *access;
    const jm_instruction *instruction;
    const jm_op_info *info;
    uint8_t *const *firsts;
    const jm_tile_library *tiles;
    uint8_t *free, *end; /* of the scratch; a loop gives back what it took by restoring `free` */
} jm_op_job;

/* Elements in host memory. Strides count elements. */
typedef struct jm_host_view {
    uint8_t *data;
    jm_dtype dtype;
    int64_t rows, cols, pitch, step;
} jm_host_view;

/* The limits on operands bound what a job takes. */
static inline void *jm_take(jm_op_job *job, int64_t bytes)
{
    uint8_t *taken = job->free;
    job->free += (bytes + 63) & -64;
    assert(job->free <= job->end);
    return taken;
}

static inline const jm_view *jm_view_of(const jm_op_job *job, int index)
{
    return &job->instruction->operands[index].view;
}

static inline bool jm_is_in_memory(const jm_op_job *job, int index)
{
    return index < job->instruction->operand_count && jm_view_of(job, index)->buffer;
}

static inline jm_dtype jm_dtype_of(const jm_op_job *job, int index)
{
    return jm_view_of(job, index)->buffer->dtype;
}

/* The operand that is a map's argument. The last is dst itself when the operands run out. */
static inline int jm_operand_for(const jm_instruction *instruction, int argument)
{
    return argument + 1 < instruction->operand_count ? argument + 1 : 0;
}

/* An INT, a FLAG or a keyword. */
static inline int64_t jm_int_of(const jm_op_job *job, int index)
{
    return job->instruction->operands[index].scalar.i;
}

static inline jm_scalar jm_value_of(const jm_op_job *job, int index, jm_dtype dtype)
{
    const jm_operand *operand = &job->instruction->operands[index];
    return operand->dtype == dtype ? operand->scalar : jm_scalar_cast(dtype, operand->dtype, operand->scalar);
}

static inline jm_host_view jm_window_of(const jm_op_job *job, int index)
{
    const jm_view *view = jm_view_of(job, index);
    jm_dtype dtype = view->buffer->dtype;
    return (jm_host_view){jm_is_empty(view) ? NULL : job->firsts[index],
                          dtype,
                          view->rows,
                          view->cols,
                          view->rows > 1 ? view->pitch : 0,
                          view->cols > 1 ? view->step : 1};
}

static inline bool jm_is_dense(const jm_host_view *window)
{
    return window->step == 1 && (window->rows == 1 || window->pitch == window->cols);
}

static inline jm_matrix jm_matrix_of(const jm_host_view *window)
{
    return jm_strided_matrix(window->data, window->dtype, window->pitch, window->step);
}

/* Ends the launch with a message that follows the operation's name. Returns false. */
bool jm_reject(const jm_op_job *job, const char *format, ...) JM_PRINTF(2, 3);
/* Whether a memory operand has at least this shape. It is refused if not. */
bool jm_covers(const jm_op_job *job, int index, int64_t rows, int64_t cols);

/* A dense window in the scratch. */
jm_host_view jm_new_window(jm_op_job *job, jm_dtype dtype, int64_t rows, int64_t cols);
/* A dense copy in the scratch, converted as by a C cast. */
jm_host_view jm_copy_of(jm_op_job *job, const jm_host_view *window, jm_dtype dtype);
/* As that, but the window itself when it would serve. */
jm_host_view jm_as_dense(jm_op_job *job, const jm_host_view *window, jm_dtype dtype);
/* Stores dense elements of any dtype, which lie in the scratch. */
void jm_put(jm_op_job *job, const jm_host_view *dst, const void *data, jm_dtype dtype);

/* The dtype in which sums and series of this one are computed. */
jm_dtype jm_working_dtype(jm_dtype dtype);
/* The ADD, MAX or MIN of one or more elements of a working dtype. */
void jm_fold(jm_op_job *job, void *result, jm_dtype dtype, const void *data, int64_t count);
/* dst = fn(dst, src), atomically for each element. */
void jm_combine_atomically(jm_op_job *job, jm_fn fn, const jm_host_view *dst, const uint8_t *src);

/* Runs a Vector form on row-major copies of the operands that lie in fractals. */
void jm_execute_in_rows(jm_op_job *job, void (*form)(jm_op_job *));

/* One for each form. */
void jm_execute_transfer(jm_op_job *job);
void jm_execute_matmul(jm_op_job *job);
void jm_execute_map(jm_op_job *job);
void jm_execute_convert(jm_op_job *job);
void jm_execute_transpose(jm_op_job *job);
void jm_execute_broadcast(jm_op_job *job);
void jm_execute_iota(jm_op_job *job);
void jm_execute_compare(jm_op_job *job);
void jm_execute_select(jm_op_job *job);
void jm_execute_reduce(jm_op_job *job);
void jm_execute_irregular(jm_op_job *job);

#endif
