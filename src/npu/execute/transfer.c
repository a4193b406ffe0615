/* The instructions whose operands may lie in fractals: transfers, and the Cube's multiplication. */
#include "npu/execute/job.h"
#include "npu/execute/narrow.h"
#include "npu/place.h"

static bool find_fractals(const jm_op_job *job, int index, jm_matrix *matrix)
{
    const jm_view *view = jm_view_of(job, index);
    return jm_find_rectangle(view, job->firsts[index], matrix) ||
           jm_reject(job, "needs a rectangle in the last two dimensions of `%s`, which lies in fractals",
                     view->buffer->name);
}

/* An operand, or its transpose, of at least this shape. */
static bool find_matrix(const jm_op_job *job, int index, bool transposes, int64_t rows, int64_t cols,
                        jm_matrix *matrix)
{
    bool is_usable = jm_covers(job, index, transposes ? cols : rows, transposes ? rows : cols);
    if (!jm_is_in_fractals(jm_view_of(job, index))) {
        jm_host_view window = jm_window_of(job, index);
        *matrix = jm_matrix_of(&window);
    } else if (!find_fractals(job, index, matrix)) {
        return false;
    }
    if (transposes)
        *matrix = jm_transposed(*matrix);
    return is_usable;
}

/* A store to GM that computes on the way. It goes in bands that stay in the first-level cache. */
static void store_computed(jm_op_job *job, const jm_matrix *src, bool relu, jm_combine combine)
{
    static const jm_fn fns[] = {
        [JM_COMBINE_ADD] = JM_FN_ADD, [JM_COMBINE_MAX] = JM_FN_MAX, [JM_COMBINE_MIN] = JM_FN_MIN};
    jm_host_view dst = jm_window_of(job, 0), part = dst;
    jm_map_kernel *rectify = job->tiles->find_map(JM_FN_RELU, src->dtype);
    if (relu && !rectify) {
        jm_reject(job, "cannot apply a ReLU to %s", jm_dtype_name(src->dtype));
        return;
    }
    uint8_t *mark = job->free;
    for (int64_t row = 0; row < dst.rows; row += part.rows, job->free = mark) {
        part.data = dst.data + row * dst.pitch * jm_size_of(dst.dtype);
        part.rows = jm_min(dst.rows - row, jm_max(1, 4096 / dst.cols));
        jm_host_view band = jm_new_window(job, src->dtype, part.rows, part.cols);
        jm_matrix to = jm_matrix_of(&band), from = jm_matrix_from(*src, row, 0);
        job->tiles->copy(&to, &from, band.rows, band.cols);
        if (relu)
            rectify(band.data, &(jm_input){band.data, false}, band.rows * band.cols);
        if (combine == JM_REPLACE)
            jm_put(job, &part, band.data, band.dtype);
        else
            jm_combine_atomically(job, fns[combine], &part, jm_as_dense(job, &band, dst.dtype).data);
    }
}

/* A dense copy in the scratch. */
static jm_host_view gathered(jm_op_job *job, const jm_matrix *src, int64_t rows, int64_t cols)
{
    jm_host_view dense = jm_new_window(job, src->dtype, rows, cols);
    jm_matrix to = jm_matrix_of(&dense);
    job->tiles->copy(&to, src, rows, cols);
    return dense;
}

static void transfer_matrix(jm_op_job *job)
{
    jm_op op = job->instruction->op;
    const jm_view *view = jm_view_of(job, 0);
    bool transposes = (op == JM_OP_LOAD_L1 || op == JM_OP_LOAD_L0) && jm_int_of(job, 2);
    bool relu = op == JM_OP_FIXPIPE && jm_int_of(job, 2);
    int64_t combine = op == JM_OP_FIXPIPE ? jm_int_of(job, 3)
                      : op == JM_OP_STORE ? jm_int_of(job, 2)
                                          : JM_REPLACE;
    jm_scalar value;
    jm_matrix dst, src;
    if (jm_ops[op].form == JM_FORM_MAP) {
        value = jm_value_of(job, 1, view->buffer->dtype);
        src = jm_strided_matrix(&value, view->buffer->dtype, 0, 0);
    } else if (!find_matrix(job, 1, transposes, view->rows, view->cols, &src)) {
        return;
    }

    if (relu || combine != JM_REPLACE || (op == JM_OP_FIXPIPE && src.dtype != view->buffer->dtype)) {
        store_computed(job, &src, relu, (jm_combine)combine);
        return;
    }
    bool converts = op == JM_OP_UB_TO_L1 || op == JM_OP_L0C_TO_UB || op == JM_OP_REPACK;
    if (op == JM_OP_REPACK || (converts && src.dtype != view->buffer->dtype)) {
        jm_host_view dense = gathered(job, &src, view->rows, view->cols);
        dense = jm_as_dense(job, &dense, view->buffer->dtype);
        src = jm_matrix_of(&dense);
    }
    if (jm_size_of(src.dtype) != jm_size_of(view->buffer->dtype)) {
        jm_reject(job, "cannot convert %s to %s", jm_dtype_name(src.dtype),
                  jm_dtype_name(view->buffer->dtype));
    } else if (find_matrix(job, 0, false, view->rows, view->cols, &dst)) {
        job->tiles->copy(&dst, &src, view->rows, view->cols);
    }
}

static void turn_float4(jm_op_job *job)
{
    const jm_view *view = jm_view_of(job, 0);
    int64_t rows = 2 * view->cols, cols = jm_ceil_div(view->rows, 2);
    jm_matrix dst, src;
    if (!find_matrix(job, 0, false, view->rows, view->cols, &dst) ||
        !find_matrix(job, 1, false, rows, cols, &src))
        return;
    jm_host_view turned = jm_new_window(job, JM_U8, view->rows, view->cols);
    jm_turn_float4(turned.data, gathered(job, &src, rows, cols).data, view->rows, view->cols);
    src = jm_matrix_of(&turned);
    job->tiles->copy(&dst, &src, view->rows, view->cols);
}

void jm_execute_transfer(jm_op_job *job)
{
    if (job->instruction->op == JM_OP_TURN_FLOAT4)
        turn_float4(job);
    else
        transfer_matrix(job);
}

void jm_execute_in_rows(jm_op_job *job, void (*form)(jm_op_job *))
{
    jm_instruction instruction = *job->instruction;
    jm_operand operands[JM_MAX_OPERANDS];
    jm_placement buffers[JM_MAX_OPERANDS];
    jm_matrix fractals[JM_MAX_OPERANDS], rows[JM_MAX_OPERANDS];
    uint8_t *firsts[JM_MAX_OPERANDS];
    for (int i = 0; i < instruction.operand_count; i++) {
        operands[i] = instruction.operands[i];
        jm_view *view = &operands[i].view;
        firsts[i] = view->buffer ? job->firsts[i] : NULL;
        if (!jm_is_in_fractals(view))
            continue;
        if (!find_fractals(job, i, &fractals[i]))
            return;
        jm_host_view copy = jm_new_window(job, view->buffer->dtype, view->rows, view->cols);
        rows[i] = jm_matrix_of(&copy);
        job->tiles->copy(&rows[i], &fractals[i], view->rows, view->cols);
        buffers[i] = *view->buffer;
        buffers[i].tiling.layout = JM_ROW_MAJOR;
        *view = (jm_view){&buffers[i], 0, 0, view->rows, view->cols, view->cols, 1};
        firsts[i] = copy.data;
    }
    instruction.operands = operands;
    form(&(jm_op_job){job->access, &instruction, job->info, firsts, job->tiles, job->free, job->end});
    const jm_view *dst = jm_view_of(job, 0);
    if (jm_is_in_fractals(dst))
        job->tiles->copy(&fractals[0], &rows[0], dst->rows, dst->cols);
}

static bool can_multiply(const jm_op_job *job, int index)
{
    jm_dtype dtype = jm_dtype_of(job, index), sum = jm_dtype_of(job, 0);
    bool is_legal = dtype == JM_U8 || (sum == JM_F32 ? jm_working_dtype(dtype) == JM_F32 : dtype == JM_I8);
    return is_legal ||
           jm_reject(job, "cannot sum products of %s in %s", jm_dtype_name(dtype), jm_dtype_name(sum));
}

/* Operand 1 or 2 as float32, for the 950's narrow inputs. Its `lines` run along k. */
static bool widen(jm_op_job *job, int index, jm_matrix *operand, int64_t lines, int64_t k)
{
    jm_host_view stored = gathered(job, operand, lines, k), wide;
    if (stored.dtype == JM_U8) {
        wide = jm_new_window(job, JM_F32, lines, 2 * k);
        jm_unpack_float4((float *)wide.data, stored.data, lines * k);
    } else {
        wide = jm_as_dense(job, &stored, JM_F32);
    }
    if (stored.dtype == JM_F32 && job->instruction->operand_count > JM_HF32_OPERAND)
        jm_round_to_hf32((float *)wide.data, lines * k, (jm_hf32)jm_int_of(job, JM_HF32_OPERAND));
    *operand = jm_matrix_of(&wide);

    int scales = JM_SCALES_OPERAND + index - 1;
    if (!jm_is_in_memory(job, scales))
        return true;
    int64_t size = jm_size_of(jm_dtype_of(job, scales)), cols = jm_ceil_div(wide.cols, JM_SCALE_GROUP * size);
    jm_matrix slots;
    if (!find_matrix(job, scales, false, lines, cols, &slots))
        return false;
    const uint8_t *exponents = gathered(job, &slots, lines, cols).data;
    for (int64_t line = 0; line < lines; line++)
        jm_apply_scales((float *)wide.data + line * wide.cols, wide.cols, exponents + line * cols * size);
    return true;
}

static bool widen_operands(jm_op_job *job, jm_gemm *gemm)
{
    bool are_float4 = gemm->a.dtype == JM_U8 && jm_dtype_of(job, 0) == JM_F32;
    bool rounds = job->instruction->operand_count > JM_HF32_OPERAND && jm_int_of(job, JM_HF32_OPERAND);
    if (!gemm->k || !(are_float4 || rounds || jm_is_in_memory(job, JM_SCALES_OPERAND)))
        return true;
    gemm->b = jm_transposed(gemm->b);
    if (!widen(job, 1, &gemm->a, gemm->m, gemm->k) || !widen(job, 2, &gemm->b, gemm->n, gemm->k))
        return false;
    gemm->b = jm_transposed(gemm->b);
    gemm->k *= are_float4 ? 2 : 1;
    return true;
}

void jm_execute_matmul(jm_op_job *job)
{
    const jm_view *c = jm_view_of(job, 0), *a = jm_view_of(job, 1);
    bool transposes_a = jm_int_of(job, 3), transposes_b = jm_int_of(job, 4);
    jm_gemm gemm = {.m = c->rows,
                    .n = c->cols,
                    .k = jm_max(transposes_a ? a->rows : a->cols, 0),
                    .init = jm_int_of(job, 5)};
    if (!can_multiply(job, 1) || !can_multiply(job, 2))
        return;
    if (gemm.k == 0)
        gemm.a = gemm.b = jm_strided_matrix(job->free, jm_dtype_of(job, 1), 0, 0);
    else if (!find_matrix(job, 1, transposes_a, gemm.m, gemm.k, &gemm.a) ||
             !find_matrix(job, 2, transposes_b, gemm.k, gemm.n, &gemm.b))
        return;
    if (widen_operands(job, &gemm) && find_matrix(job, 0, false, gemm.m, gemm.n, &gemm.c))
        job->tiles->gemm(&gemm, jm_take(job, JM_GEMM_SCRATCH_BYTES));
}
