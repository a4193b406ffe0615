/* The Vector calls that move elements about. */
#include "ascendc/vector.h"

#include <inttypes.h>

enum { SIDE = 16 };

static jumar_ac_walk fit_walk(jm_ac_core *core, jumar_ac_walk walk, int repeat_bits)
{
    return (jumar_ac_walk){jm_ac_field(core, "repeatTimes", walk.repeats, repeat_bits),
                           jm_ac_field(core, "a block stride", walk.block_stride, 16),
                           jm_ac_field(core, "a repeat stride", walk.repeat_stride, 16)};
}

/* An irregular instruction goes by its strides, and needs only to know where an operand starts. */
static jm_operand start_of(jm_ac_core *core, const jumar_ac_tensor *tensor)
{
    return jm_ac_rest(jm_ac_in_ub(core, tensor));
}

void jumar_ac_broadcast(JUMAR_AC_DST_SRC, int rank, int axis, const uint32_t *dst_shape,
                        const uint32_t *src_shape)
{
    jm_ac_core *core = jm_ac_enter_on(at, JM_VECTOR);
    if (!core)
        return;
    jumar_ac_tensor to = jm_ac_in_ub(core, dst), from = jm_ac_in_ub(core, src);
    int64_t rows = rank == 2 ? dst_shape[0] : 1, cols = dst_shape[rank - 1];
    int64_t src_rows = rank == 2 ? src_shape[0] : 1, src_cols = src_shape[rank - 1];
    if (rows > JM_MAX_OPERAND_BYTES || cols > JM_MAX_OPERAND_BYTES)
        jm_ac_refuse(core, JM_OUT_OF_BOUNDS, "keep the shape inside the buffer",
                     "this shape is more than UB holds");
    bool across = rank == 1 || axis == 1, is_single = src_rows == 1 && src_cols == 1;
    if (src_rows == rows && src_cols == cols)
        JM_AC_ISSUE(core, JM_OP_MOVE, jm_ac_row(to, rows * cols), jm_ac_row(from, rows * cols));
    else if (is_single)
        JM_AC_ISSUE(core, JM_OP_BROADCAST, jm_ac_row(to, rows * cols), jm_ac_row(from, 1), jm_ac_int(1));
    else if (across ? src_cols == 1 && src_rows == rows : src_rows == 1 && src_cols == cols)
        JM_AC_ISSUE(core, JM_OP_BROADCAST, jm_ac_window(to, rows, cols, cols, 1),
                    jm_ac_row(from, src_rows * src_cols), jm_ac_int(across));
    else
        jm_ac_refuse(
            core, JM_INVALID, "give the source an extent of 1 on that axis, and the same on the other",
            "Broadcast cannot make %" PRId64 " by %" PRId64 " from %" PRId64 " by %" PRId64 " along axis %d",
            rows, cols, src_rows, src_cols, axis);
}

void jumar_ac_spread_blocks(JUMAR_AC_DST_SRC, jumar_ac_walk walk)
{
    jm_ac_core *core = jm_ac_enter_on(at, JM_VECTOR);
    if (!core)
        return;
    walk = fit_walk(core, walk, 8);
    jm_ac_check_dtype(core, "Brcb", (jm_dtype)dst->dtype, JM_AC_WORDS);
    JM_AC_ISSUE(core, JM_OP_SPREAD_BLOCKS, start_of(core, dst), start_of(core, src), jm_ac_int(walk.repeats),
                jm_ac_int(walk.block_stride), jm_ac_int(walk.repeat_stride));
}

/* ---- Gathers ---- */

typedef struct table {
    jm_operand src;
    jumar_ac_tensor offsets;
    int64_t base, lanes;
} table;

static void issue_gather(jm_ac_core *core, jm_ac_piece *piece, const void *context)
{
    const table *from = context;
    jumar_ac_tensor offsets = jm_ac_after(from->offsets, (piece->repeat * from->lanes + piece->lane) * 4);
    JM_AC_ISSUE(core, JM_OP_GATHER, piece->windows[0], from->src,
                jm_ac_row(offsets, piece->windows[0].view.cols), jm_ac_int(from->base));
}

void jumar_ac_gather(JUMAR_AC_VECTOR, int64_t base)
{
    jm_ac_core *core = jm_ac_enter_on(at, JM_VECTOR);
    if (!core)
        return;
    jm_ac_check_dtype(core, "Gather", (jm_dtype)operands[0].tensor.dtype, JM_AC_WORDS);
    table from = {start_of(core, &operands[1].tensor), jm_ac_in_ub(core, &operands[2].tensor),
                  jm_ac_field(core, "srcBaseAddr", base, 32), JM_AC_REPEAT / jm_ac_size(operands[0].tensor)};
    jm_ac_sweep sweep = {operands, 1, 16, lanes->form != JUMAR_AC_COUNTED, issue_gather, &from};
    jm_ac_run_sweep(core, &sweep, lanes);
}

void jumar_ac_gather_blocks(JUMAR_AC_DST_SRC, const jumar_ac_tensor *offsets, jumar_ac_walk walk)
{
    jm_ac_core *core = jm_ac_enter_on(at, JM_VECTOR);
    if (!core)
        return;
    walk = fit_walk(core, walk, 8);
    JM_AC_ISSUE(core, JM_OP_GATHER_BLOCKS, start_of(core, dst), start_of(core, src), start_of(core, offsets),
                jm_ac_int(walk.repeats), jm_ac_int(walk.block_stride), jm_ac_int(walk.repeat_stride));
}

void jumar_ac_interpolate(JUMAR_AC_DST_SRC, const jumar_ac_tensor *offsets, const jumar_ac_tensor *weights,
                          jumar_ac_bilinear shape)
{
    jm_ac_core *core = jm_ac_enter_on(at, JM_VECTOR);
    if (core)
        JM_AC_ISSUE(core, JM_OP_BILINEAR, start_of(core, dst), start_of(core, src), start_of(core, offsets),
                    start_of(core, weights), jm_ac_int(shape.count), jm_ac_int(shape.h_repeats),
                    jm_ac_int(shape.per_block), jm_ac_int(shape.block_stride), jm_ac_int(shape.v_offset),
                    jm_ac_int(shape.v_repeats));
}

/* ---- GatherMask ---- */

static uint64_t keep_periodically(jm_ac_core *core, jumar_ac_tensor dst, jumar_ac_tensor src, int64_t pattern,
                                  int64_t count, jumar_ac_walk walk)
{
    if (pattern < 1 || pattern > 7)
        jm_ac_refuse(core, JM_INVALID, "use 1 to 7, or a tensor of bits",
                     "GatherMask has no pattern %" PRId64, pattern);
    int64_t period = pattern <= 2   ? 2
                     : pattern <= 6 ? 4
                                    : 1,
            first = pattern <= 2 ? pattern - 1 : (pattern - 3) % 4;
    int64_t size = jm_ac_size(src), c0 = JM_AC_BLOCK / size,
            each = jm_ceil_div(jm_max(0, count - first), period);
    int64_t run = walk.block_stride == 1 ? count : c0;
    for (int64_t lane = 0; lane + first < count && walk.repeats; lane += run) {
        int64_t kept = jm_ceil_div(jm_min(run, count - lane) - first, period);
        jumar_ac_tensor from = jm_ac_after(src, (lane * walk.block_stride + first) * size);
        JM_AC_ISSUE(core, JM_OP_MOVE,
                    jm_ac_window(jm_ac_after(dst, lane / period * size), walk.repeats, kept, each, 1),
                    jm_ac_window(from, walk.repeats, kept, walk.repeat_stride * c0, period));
    }
    return (uint64_t)(each * walk.repeats);
}

static int64_t count_marked(jm_op_job *job, jm_ac_core *core)
{
    const jm_view *bits = jm_view_of(job, 0);
    uint64_t marked = 0;
    uint8_t *mark = job->free;
    for (int64_t row = 0; row < bits->rows; row++, job->free = mark) {
        jm_elements bytes = jm_read(job, 0, jm_consecutive(row * bits->pitch, bits->cols));
        for (int64_t i = 0; i < jm_int_of(job, 1); i++)
            marked += bytes.data[i / 8] >> i % 8 & 1;
    }
    core->registers[JUMAR_AC_RESULT] = marked;
    return 0;
}

uint64_t jumar_ac_compress(JUMAR_AC_DST_SRC, const jumar_ac_tensor *pattern, int64_t count,
                           jumar_ac_walk walk, int64_t pattern_stride)
{
    jm_ac_core *core = jm_ac_enter_on(at, JM_VECTOR);
    if (!core)
        return 0;
    jumar_ac_tensor to = jm_ac_in_ub(core, dst), from = jm_ac_in_ub(core, src);
    jm_ac_check_dtype(core, "GatherMask", (jm_dtype)to.dtype, JM_AC_WORDS);
    count = count < 0 ? JM_AC_REPEAT / jm_ac_size(from) : count;
    jm_ac_take_mask(core, &(jumar_ac_lanes){.form = JUMAR_AC_COUNTED, .count = count}, jm_ac_size(from));
    walk = fit_walk(core, walk, 16);
    if (pattern->position == JUMAR_AC_SCALAR)
        return keep_periodically(core, to, from, pattern->offset, count, walk);
    jumar_ac_tensor bits = jm_ac_as(jm_ac_in_ub(core, pattern), JM_U8);
    pattern_stride = jm_ac_field(core, "src1RepeatStride", pattern_stride, 8);
    jm_ac_issue_routine(core, count_marked, JM_OP_COMPRESS,
                        JM_AC_OPERANDS(jm_ac_window(bits, walk.repeats, jm_ceil_div(count, 8),
                                                    pattern_stride * JM_AC_BLOCK, 1),
                                       jm_ac_int(count)));
    JM_AC_ISSUE(core, JM_OP_COMPRESS, jm_ac_rest(to), jm_ac_rest(from), jm_ac_rest(bits), jm_ac_int(true),
                jm_ac_int(count), jm_ac_int(walk.block_stride), jm_ac_int(walk.repeats),
                jm_ac_int(walk.repeat_stride), jm_ac_int(pattern_stride));
    jm_ac_order(core, JM_PIPE_V, JM_PIPE_S);
    return core->registers[JUMAR_AC_RESULT];
}

/* ---- Transposition ---- */

void jumar_ac_transpose(JUMAR_AC_DST_SRC)
{
    jm_ac_core *core = jm_ac_enter_on(at, JM_VECTOR);
    if (core)
        JM_AC_ISSUE(core, JM_OP_TRANSPOSE, jm_ac_window(jm_ac_in_ub(core, dst), SIDE, SIDE, SIDE, 1),
                    jm_ac_window(jm_ac_in_ub(core, src), SIDE, SIDE, SIDE, 1));
}

/* The operands are 16 destinations and 16 sources, each with a row for each repeat. The sources' elements,
 * taken column by column, fill the destinations in turn. */
static int64_t turn_blocks(jm_op_job *job, jm_ac_core *core)
{
    (void)core;
    int64_t repeats = jm_view_of(job, 0)->rows, width = jm_view_of(job, 0)->cols;
    uint8_t *mark = job->free;
    for (int64_t r = 0; r < repeats; r++, job->free = mark) {
        jm_elements turned = jm_new_elements(job, jm_dtype_of(job, 0), SIDE * width, true);
        for (int i = 0; i < SIDE; i++) {
            jm_elements row =
                jm_read(job, SIDE + i, jm_consecutive(r * jm_view_of(job, SIDE + i)->pitch, width));
            for (int64_t col = 0; col < width; col++)
                jm_move_elements(&turned, col * SIDE + i, &row, col, 1);
        }
        for (int i = 0; i < SIDE; i++) {
            jm_elements row = jm_slice(&turned, i * width, width);
            jm_write(job, i, jm_consecutive(r * jm_view_of(job, i)->pitch, width), &row);
        }
    }
    return repeats * JM_AC_FRACTAL;
}

void jumar_ac_transpose_blocks(jumar_ac_site at, const jumar_ac_block_lists *lists)
{
    jm_ac_core *core = jm_ac_enter_on(at, JM_VECTOR);
    if (!core)
        return;
    int64_t c0 = JM_AC_BLOCK / jm_ac_size(lists->dst[0]), width = jm_min(c0, SIDE);
    int64_t repeats = jm_ac_field(core, "repeatTimes", lists->repeats, 8);
    jm_operand operands[2 * SIDE];
    for (int i = 0; i < 2 * SIDE; i++) {
        bool is_dst = i < SIDE;
        bool is_high = c0 > SIDE && (is_dst ? lists->dst_high_half : lists->src_high_half);
        jumar_ac_tensor block = jm_ac_in_ub(core, is_dst ? &lists->dst[i] : &lists->src[i - SIDE]);
        int64_t stride =
            jm_ac_field(core, "a repeat stride", is_dst ? lists->dst_stride : lists->src_stride, 16);
        operands[i] = jm_ac_window(jm_ac_after(block, is_high * SIDE), repeats, width, stride * c0, 1);
    }
    jm_ac_issue_routine(core, turn_blocks, JM_OP_TRANSPOSE, operands, JM_COUNT(operands));
}
