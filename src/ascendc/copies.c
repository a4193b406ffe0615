/* DataCopy and DataCopyPad. The two tensors' memories choose the pipe. */
#include "ascendc/bridge.h"

#include <inttypes.h>

typedef struct path {
    jumar_ac_tensor dst, src;
    jm_op op;
    jm_pipe pipe;
    jm_combine combine;
} path;

static const struct {
    int from, to;
    jm_op op;
    jm_pipe pipe;
} paths[] = {
    {JM_GM, JM_UB, JM_OP_LOAD, JM_PIPE_MTE2},        {JM_GM, JM_L1, JM_OP_LOAD_L1, JM_PIPE_MTE2},
    {JM_UB, JM_GM, JM_OP_STORE, JM_PIPE_MTE3},       {JM_L1, JM_GM, JM_OP_STORE, JM_PIPE_MTE3},
    {JM_UB, JM_UB, JM_OP_MOVE, JM_PIPE_V},           {JM_UB, JM_L1, JM_OP_UB_TO_L1, JM_PIPE_MTE3},
    {JM_L1, JM_AC_BIAS, JM_OP_REPACK, JM_PIPE_MTE1},
};

jm_combine jm_ac_atomic_mode(const jm_ac_core *core, jumar_ac_tensor *dst)
{
    uint64_t mode = core->registers[JUMAR_AC_ATOMIC], dtype = core->registers[JUMAR_AC_ATOMIC_DTYPE];
    if (dst->buffer->memory != JM_GM || mode == JM_REPLACE || mode >= JM_COMBINE_COUNT ||
        dtype >= JM_DTYPE_COUNT)
        return JM_REPLACE;
    dst->dtype = (int16_t)dtype;
    return (jm_combine)mode;
}

/* GM needs no alignment at all where `by_bytes`. False on a core that passes over the copy. */
static bool find_path(jm_ac_core *core, const jumar_ac_tensor *dst, const jumar_ac_tensor *src, bool by_bytes,
                      path *way)
{
    way->dst = jm_ac_find(core, dst, UINT32_MAX);
    way->src = jm_ac_find(core, src, UINT32_MAX);
    int from = way->src.buffer->memory, to = way->dst.buffer->memory, i = 0;
    while (i < JM_COUNT(paths) && (paths[i].from != from || paths[i].to != to))
        i++;
    if (i == JM_COUNT(paths) || (paths[i].op == JM_OP_UB_TO_L1 && !jm_ac_is_950(core)))
        jm_ac_refuse(core, JM_INVALID,
                     "use LoadData into L0A and L0B, Fixpipe out of L0C, and otherwise go through GM",
                     "this call has no path from %s to %s", jm_ac_memory_name(from), jm_ac_memory_name(to));
    if (!jm_ac_is_for(core, from == JM_UB || to == JM_UB ? JM_VECTOR : JM_CUBE))
        return false;
    if (dst->dtype != src->dtype && to != JM_AC_BIAS)
        jm_ac_refuse(core, JM_INVALID, "use Cast, or ReinterpretCast", "this copy cannot convert %s to %s",
                     jm_dtype_name((jm_dtype)src->dtype), jm_dtype_name((jm_dtype)dst->dtype));
    way->op = paths[i].op, way->pipe = paths[i].pipe;
    way->combine = jm_ac_atomic_mode(core, &way->dst);
    way->src.dtype = way->combine == JM_REPLACE ? way->src.dtype : way->dst.dtype;
    if (to != JM_GM || !by_bytes || way->combine != JM_REPLACE)
        jm_ac_admit(core, &way->dst, UINT32_MAX);
    if (from != JM_GM || !by_bytes)
        jm_ac_admit(core, &way->src, UINT32_MAX);
    return true;
}

static void transfer(jm_ac_core *core, const path *way, jm_operand dst, jm_operand src)
{
    jm_operand operands[] = {dst, src, jm_ac_int(way->combine)};
    bool has_option = way->op == JM_OP_STORE || way->op == JM_OP_LOAD_L1;
    if (dst.view.rows > 0 && dst.view.cols > 0)
        jm_ac_issue(core, way->op, way->pipe, operands, 2 + has_option);
}

/* All sizes count bytes. Rows that do not lie on whole elements go as bytes. */
static void copy_rows(jm_ac_core *core, path way, int64_t rows, int64_t length, int64_t dst_pitch,
                      int64_t src_pitch)
{
    int size = jm_ac_size(way.dst);
    if ((way.dst.offset | way.src.offset | length | (rows > 1 ? dst_pitch | src_pitch : 0)) & (size - 1)) {
        if (way.combine != JM_REPLACE)
            jm_ac_refuse(core, JM_MISALIGNED, "keep lengths and strides to whole elements",
                         "an atomic copy cannot split an element of %s",
                         jm_dtype_name((jm_dtype)way.dst.dtype));
        way.dst.dtype = way.src.dtype = JM_U8;
        size = 1;
    }
    transfer(core, &way, jm_ac_window(way.dst, rows, length / size, dst_pitch / size, 1),
             jm_ac_window(way.src, rows, length / size, src_pitch / size, 1));
}

/* Into the bias table a burst counts 64 bytes of the destination, and half becomes float. */
static void copy_bias(jm_ac_core *core, const path *way, jumar_ac_bursts bursts)
{
    int64_t size = jm_ac_size(way->dst), count = bursts.length * 2 * JM_AC_BLOCK / size;
    transfer(core, way,
             jm_ac_window(way->dst, bursts.count, count, count + bursts.dst_gap * 2 * JM_AC_BLOCK / size, 1),
             jm_ac_window(way->src, bursts.count, count,
                          count + bursts.src_gap * JM_AC_BLOCK / jm_ac_size(way->src), 1));
}

static jumar_ac_bursts fit_bursts(jm_ac_core *core, jumar_ac_bursts given, bool is_wide)
{
    return (jumar_ac_bursts){jm_ac_field(core, "blockCount", given.count, 12),
                             jm_ac_field(core, "blockLen", given.length, is_wide ? 21 : 16),
                             jm_ac_field(core, "srcStride", given.src_gap, is_wide ? 32 : 16),
                             jm_ac_field(core, "dstStride", given.dst_gap, is_wide ? 32 : 16)};
}

static void copy_blocks(jm_ac_core *core, const path *way, jumar_ac_bursts bursts)
{
    bursts = fit_bursts(core, bursts, false);
    if (way->dst.buffer->memory == JM_AC_BIAS)
        copy_bias(core, way, bursts);
    else
        copy_rows(core, *way, bursts.count, bursts.length * JM_AC_BLOCK,
                  (bursts.length + bursts.dst_gap) * JM_AC_BLOCK,
                  (bursts.length + bursts.src_gap) * JM_AC_BLOCK);
}

void jumar_ac_copy_blocks(JUMAR_AC_DST_SRC, jumar_ac_bursts bursts)
{
    jm_ac_core *core = jm_ac_enter(at);
    path way;
    if (core && find_path(core, dst, src, false, &way))
        copy_blocks(core, &way, bursts);
}

void jumar_ac_copy(JUMAR_AC_DST_SRC, int64_t count)
{
    jm_ac_core *core = jm_ac_enter(at);
    path way;
    if (!core || !find_path(core, dst, src, false, &way))
        return;
    int unit = (way.dst.buffer->memory == JM_AC_BIAS ? 2 : 1) * JM_AC_BLOCK / jm_ac_size(*dst);
    count = jm_ac_field(core, "the count", count, 32);
    if (count % unit)
        jm_fix(JM_AC_REPORT(core, JM_WARNING, JM_PORTABILITY,
                            "DataCopy moves whole blocks, so it copies %" PRId64 " of these %" PRId64
                            " elements",
                            count - count % unit, count),
               "use a multiple of %d, or DataCopyPad", unit);
    copy_blocks(core, &way, (jumar_ac_bursts){1, count / unit, 0, 0});
}

/* ---- DataCopyPad ---- */

static void fill_rows(jm_ac_core *core, jumar_ac_tensor dst, int64_t rows, int64_t bytes, int64_t pitch,
                      uint64_t bits)
{
    int size = jm_ac_size(dst);
    if (rows > 0 && bytes > 0)
        JM_AC_ISSUE(core, dst.buffer->memory == JM_UB ? JM_OP_PAD : JM_OP_FILL_L1,
                    jm_ac_window(dst, rows, bytes / size, pitch / size, 1),
                    jm_ac_value((jm_dtype)dst.dtype, bits));
}

/* With no pads, each burst's first element fills its last block. */
static void repeat_first(jm_ac_core *core, const path *way, jumar_ac_bursts bursts, int64_t tail,
                         int64_t pitch)
{
    int64_t size = jm_ac_size(way->dst), src_pitch = bursts.length + bursts.src_gap;
    jumar_ac_tensor end = jm_ac_after(way->dst, bursts.length);
    if ((way->src.offset | src_pitch) & (size - 1))
        fill_rows(core, end, bursts.count, tail, pitch, UINT64_MAX);
    else
        transfer(core, way, jm_ac_window(end, bursts.count, tail / size, pitch / size, 1),
                 jm_ac_window(way->src, bursts.count, tail / size, src_pitch / size, 0));
}

static void load_padded(jm_ac_core *core, path way, jumar_ac_bursts bursts, jumar_ac_padding padding)
{
    int size = jm_ac_size(way.dst);
    if (padding.left < 0 || padding.right < 0 || jm_max(padding.left, padding.right) > JM_AC_BLOCK / size)
        jm_ac_refuse(core, JM_INVALID, "pad further with Duplicate",
                     "DataCopyPad pads by at most %d elements on each side", JM_AC_BLOCK / size);
    int64_t left = padding.left * size,
            whole = jm_round_up(left + bursts.length + padding.right * size, JM_AC_BLOCK);
    int64_t pitch = whole + bursts.dst_gap * JM_AC_BLOCK, tail = whole - left - bursts.length;
    uint64_t bits = padding.has_value ? padding.bits : core->registers[JUMAR_AC_PAD_BITS];
    jumar_ac_tensor start = way.dst;
    way.dst = jm_ac_after(start, left);
    copy_rows(core, way, bursts.count, bursts.length, pitch, bursts.length + bursts.src_gap);
    if (!padding.left && !padding.right) {
        repeat_first(core, &way, bursts, tail, pitch);
        return;
    }
    fill_rows(core, start, bursts.count, left, pitch, bits);
    fill_rows(core, jm_ac_after(way.dst, bursts.length), bursts.count, tail, pitch, bits);
}

void jumar_ac_copy_padded(JUMAR_AC_DST_SRC, jumar_ac_bursts bursts, int is_wide, jumar_ac_padding padding)
{
    jm_ac_core *core = jm_ac_enter(at);
    path way;
    if (!core || !find_path(core, dst, src, true, &way))
        return;
    bursts = fit_bursts(core, bursts, is_wide);
    if (bursts.length % jm_ac_size(*dst))
        jm_ac_refuse(core, JM_INVALID, "multiply the count of elements by sizeof(T)",
                     "blockLen counts bytes, and %" PRId64 " is not a whole number of %s", bursts.length,
                     jm_dtype_name((jm_dtype)dst->dtype));
    if (way.src.buffer->memory == JM_GM && bursts.length)
        load_padded(core, way, bursts, padding);
    else
        copy_rows(core, way, bursts.count, bursts.length, bursts.length + bursts.dst_gap,
                  jm_round_up(bursts.length, JM_AC_BLOCK) + bursts.src_gap * JM_AC_BLOCK);
}

/* ---- Between rows and fractals ---- */

static void deal_into_fractals(jm_ac_core *core, path way, const jumar_ac_nd2nz *shape)
{
    int64_t size = jm_ac_size(way.dst), c0 = JM_AC_BLOCK / size, strips = jm_ceil_div(shape->cols, c0);
    int64_t strip_pitch = shape->dst_c0_stride * JM_AC_BLOCK, row_pitch = shape->dst_row_stride * JM_AC_BLOCK;
    int64_t spare = (strips * c0 - shape->cols) * size;
    jumar_ac_tensor end = jm_ac_after(way.dst, (strips - 1) * strip_pitch + JM_AC_BLOCK - spare);
    if (way.op == JM_OP_LOAD_L1 && shape->dst_row_stride == 1 && shape->dst_c0_stride >= shape->rows &&
        way.src.offset % size == 0) {
        jm_tiling tiling = {JM_NZ, (int)c0, shape->dst_c0_stride, strips * c0};
        transfer(core, &way, jm_ac_tile(core, way.dst, tiling, shape->rows, shape->cols),
                 jm_ac_window(way.src, shape->rows, shape->cols, shape->src_pitch, 1));
    } else {
        for (int64_t left = shape->cols * size; left > 0; left -= JM_AC_BLOCK) {
            copy_rows(core, way, shape->rows, jm_min(left, JM_AC_BLOCK), row_pitch, shape->src_pitch * size);
            way.dst.offset += strip_pitch;
            way.src.offset += JM_AC_BLOCK;
        }
    }
    if (way.src.buffer->memory == JM_GM)
        fill_rows(core, end, shape->rows, spare, row_pitch, 0);
}

void jumar_ac_copy_nd2nz(JUMAR_AC_DST_SRC, jumar_ac_nd2nz shape)
{
    jm_ac_core *core = jm_ac_enter(at);
    path way;
    if (!core || !find_path(core, dst, src, true, &way))
        return;
    int src_bits = jm_ac_is_950(core) ? 40 : 16;
    shape = (jumar_ac_nd2nz){jm_ac_field(core, "ndNum", shape.matrices, 12),
                             jm_ac_field(core, "nValue", shape.rows, 16),
                             jm_ac_field(core, "dValue", shape.cols, 16),
                             jm_ac_field(core, "srcNdMatrixStride", shape.src_matrix_stride, src_bits),
                             jm_ac_field(core, "srcDValue", shape.src_pitch, src_bits),
                             jm_ac_field(core, "dstNzC0Stride", shape.dst_c0_stride, 16),
                             jm_ac_field(core, "dstNzNStride", shape.dst_row_stride, 16),
                             jm_ac_field(core, "dstNzMatrixStride", shape.dst_matrix_stride, src_bits)};
    for (int64_t i = 0; i < shape.matrices && shape.rows && shape.cols; i++) {
        jm_ac_check_alignment(core, &way.dst, JM_AC_BLOCK);
        deal_into_fractals(core, way, &shape);
        way.dst.offset += shape.dst_matrix_stride * jm_ac_size(way.dst);
        way.src.offset += shape.src_matrix_stride * jm_ac_size(way.src);
    }
}

void jumar_ac_copy_nz2nd(JUMAR_AC_DST_SRC, jumar_ac_nz2nd shape)
{
    enum { STRIP = 16 };
    jm_ac_core *core = jm_ac_enter(at);
    path way;
    if (!core || !find_path(core, dst, src, false, &way))
        return;
    shape = (jumar_ac_nz2nd){jm_ac_field(core, "ndNum", shape.matrices, 12),
                             jm_ac_field(core, "nValue", shape.rows, 16),
                             jm_ac_field(core, "dValue", shape.cols, 16),
                             jm_ac_field(core, "srcNdMatrixStride", shape.src_matrix_stride, 16),
                             jm_ac_field(core, "srcNStride", shape.src_strip_stride, 16),
                             jm_ac_field(core, "dstDStride", shape.dst_pitch, 16),
                             jm_ac_field(core, "dstNdMatrixStride", shape.dst_matrix_stride, 16)};
    int64_t size = jm_ac_size(*dst);
    for (int64_t i = 0; i < shape.matrices; i++) {
        for (int64_t col = 0; col < shape.cols; col += STRIP) {
            path strip = way;
            strip.dst.offset += (i * shape.dst_matrix_stride + col) * size;
            strip.src.offset +=
                (i * shape.src_matrix_stride * STRIP * STRIP + col * shape.src_strip_stride) * size;
            copy_rows(core, strip, shape.rows, jm_min(STRIP, shape.cols - col) * size, shape.dst_pitch * size,
                      STRIP * size);
        }
    }
}

/* It goes through the end of UB, which must not have been handed out. */
void jumar_ac_fill_global(jumar_ac_site at, const jumar_ac_tensor *dst, int64_t count, uint64_t bits)
{
    enum { MOST_SCRATCH = 8 << 10 };
    jm_ac_core *core = jm_ac_enter_on(at, JM_VECTOR);
    if (!core || count <= 0)
        return;
    path way = {.dst = jm_ac_admit(core, dst, JM_BIT(JM_GM)), .op = JM_OP_STORE, .pipe = JM_PIPE_MTE3};
    int64_t size = jm_ac_size(way.dst), left = jm_ac_field(core, "the count", count, 40) * size;
    int64_t end = jm_ac_capacity(core, JM_UB);
    int64_t chunk = jm_min(jm_round_up(left, JM_AC_BLOCK), jm_min(MOST_SCRATCH, end - core->used[JM_UB]));
    if (!chunk)
        jm_ac_refuse(core, JM_CAPACITY, "call it before InitBuffer", "this call needs some spare UB");
    way.src = jm_ac_as(jm_ac_make_local(core, JUMAR_AC_VECCALC, end - chunk, chunk, 1), (jm_dtype)dst->dtype);
    JM_AC_ISSUE(core, JM_OP_FILL, jm_ac_row(way.src, chunk / size), jm_ac_value((jm_dtype)dst->dtype, bits));
    jm_ac_order(core, JM_PIPE_V, JM_PIPE_MTE3);
    for (; left > 0; left -= chunk, way.dst.offset += chunk)
        copy_rows(core, way, 1, jm_min(chunk, left), 0, 0);
    jm_ac_order(core, JM_PIPE_MTE3, JM_PIPE_V);
}
