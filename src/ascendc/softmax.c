/* The SoftMax calls, row by row in float32. */
#include "ascendc/vector.h"

#include <inttypes.h>

enum { DST, SRC, SUM, MAX, OLD_SUM, OLD_MAX, FACTOR, DIVIDES, OPERANDS };

/* A row's statistics are undefined together. */
typedef struct row {
    jm_op_job *job;
    int64_t index;
    jm_origin origin;
} row;

static jm_elements read_floats(row *at, int operand, int64_t count)
{
    jm_elements stored =
        jm_read(at->job, operand, jm_consecutive(at->index * jm_view_of(at->job, operand)->pitch, count));
    at->origin = at->origin ? at->origin : jm_any_origin(&stored);
    return jm_converted(at->job, &stored, JM_F32);
}

static float read_statistic(row *at, int operand)
{
    return *(float *)read_floats(at, operand, 1).data;
}

/* As many as the operand has columns. Those beyond `count` are `rest`. */
static void write_floats(const row *at, int operand, const uint8_t *values, int64_t count, float rest)
{
    const jm_view *view = jm_view_of(at->job, operand);
    if (!view->buffer)
        return;
    jm_elements floats = jm_new_elements(at->job, JM_F32, view->cols, at->origin);
    jm_set_origins(&floats, at->origin);
    for (int64_t i = 0; i < view->cols; i++)
        ((float *)floats.data)[i] = i < count ? ((const float *)values)[i] : rest;
    jm_elements stored = jm_converted(at->job, &floats, view->buffer->dtype);
    jm_write(at->job, operand, jm_consecutive(at->index * view->pitch, view->cols), &stored);
}

static void apply(const row *at, jm_fn fn, void *values, int64_t count, float other)
{
    at->job->tiles->find_map(fn, JM_F32)(values, (jm_input[]){{values, false}, {&other, true}}, count);
}

static void soften_row(row *at)
{
    jm_op_job *job = at->job;
    bool has_old = jm_is_in_memory(job, OLD_MAX), divides = jm_int_of(job, DIVIDES);
    jm_elements values = read_floats(at, SRC, jm_view_of(job, SRC)->cols);
    float old_max = has_old ? read_statistic(at, OLD_MAX) : 0,
          old_sum = has_old ? read_statistic(at, OLD_SUM) : 0;
    float largest = has_old && divides ? old_max : job->tiles->reduce(JM_FN_MAX, values.data, values.count);
    if (has_old)
        apply(at, JM_FN_MAX, &largest, 1, old_max);
    float factor = has_old ? old_max - largest : 0;
    apply(at, JM_FN_EXP, &factor, 1, 0);
    apply(at, JM_FN_SUB, values.data, values.count, largest);
    apply(at, JM_FN_EXP, values.data, values.count, 0);
    float sum = has_old && divides
                    ? old_sum
                    : factor * old_sum + job->tiles->reduce(JM_FN_ADD, values.data, values.count);
    if (divides)
        apply(at, JM_FN_DIV, values.data, values.count, sum);
    write_floats(at, DST, values.data, values.count, 0);
    write_floats(at, SUM, NULL, 0, sum);
    write_floats(at, MAX, NULL, 0, largest);
    write_floats(at, FACTOR, NULL, 0, factor);
}

static int64_t soften_rows(jm_op_job *job, jm_ac_core *core)
{
    (void)core;
    uint8_t *mark = job->free;
    for (int64_t index = 0; index < jm_view_of(job, SRC)->rows; index++, job->free = mark)
        soften_row(&(row){job, index, 0});
    return jm_length_of(job, SRC) * (int64_t)sizeof(float);
}

static jm_operand statistic(jm_ac_core *core, const jumar_ac_tensor *tensor, int64_t rows)
{
    if (!tensor)
        return jm_ac_int(0);
    int64_t block = JM_AC_BLOCK / jm_ac_size(*tensor);
    return jm_ac_window(jm_ac_in_ub(core, tensor), rows, block, block, 1);
}

void jumar_ac_soften(JUMAR_AC_DST_SRC, const jumar_ac_softmax *softmax)
{
    jm_ac_core *core = jm_ac_enter_on(at, JM_VECTOR);
    if (!core)
        return;
    int64_t rows = softmax->rows, pitch = softmax->pitch, most = JM_MAX_OPERAND_BYTES / jm_ac_size(*src);
    if (rows < 1 || softmax->cols < 1 || softmax->cols > pitch || rows > most / pitch ||
        pitch * jm_ac_size(*src) % JM_AC_BLOCK)
        jm_ac_refuse(core, JM_INVALID,
                     "give a SoftMaxShapeInfo that fits UB, with srcK in whole blocks and oriSrcK within it",
                     "a softmax cannot have %" PRId64 " rows of %" PRId64 " in a pitch of %" PRId64, rows,
                     softmax->cols, pitch);
    jm_ac_check_dtype(core, "softmax", (jm_dtype)src->dtype, JM_AC_REALS);
    jm_operand operands[OPERANDS] = {
        [DST] = jm_ac_window(jm_ac_in_ub(core, dst), rows, pitch, pitch, 1),
        [SRC] = jm_ac_window(jm_ac_in_ub(core, src), rows, softmax->cols, pitch, 1),
        [SUM] = statistic(core, softmax->sum, rows),
        [MAX] = statistic(core, softmax->max, rows),
        [OLD_SUM] = statistic(core, softmax->old_sum, rows),
        [OLD_MAX] = statistic(core, softmax->old_sum ? softmax->old_max : NULL, rows),
        [FACTOR] = statistic(core, softmax->factor, rows),
        [DIVIDES] = jm_ac_int(softmax->divides)};
    jm_ac_issue_routine(core, soften_rows, JM_OP_SIGMOID, operands, OPERANDS);
}
