/* The Cube core's calls. Fractals lie in memory as they do on the chip, and each call describes them anew. */
#include "ascendc/bridge.h"

#include <inttypes.h>

enum { SIDE = 16, L0 = JM_BIT(JM_L0A) | JM_BIT(JM_L0B) };

static int c0_of(jumar_ac_tensor tensor)
{
    return JM_AC_BLOCK / jm_ac_size(tensor);
}

/* Strips of C0 columns, `pitch` rows apart. */
static jm_operand strips(jm_ac_core *core, jumar_ac_tensor tensor, int64_t pitch, int64_t rows, int64_t cols)
{
    int c0 = c0_of(tensor);
    return jm_ac_tile(core, tensor, (jm_tiling){JM_NZ, c0, pitch, jm_round_up(cols, c0)}, rows, cols);
}

/* Bands of 16 rows, `pitch` fractals apart. */
static jm_operand bands(jm_ac_core *core, jumar_ac_tensor tensor, int64_t pitch, int64_t rows, int64_t cols)
{
    int c0 = c0_of(tensor);
    return jm_ac_tile(core, tensor, (jm_tiling){JM_ZZ, c0, jm_round_up(rows, SIDE), pitch * c0}, rows, cols);
}

/* A whole operand of a product, as L0A or L0B holds it. */
static jm_operand in_l0(jm_ac_core *core, jumar_ac_tensor tensor, int64_t rows, int64_t cols)
{
    jm_layout layout = jm_ac_chip(core)->layout[tensor.buffer->memory];
    return jm_ac_tile(core, tensor, jm_tiling_of(layout, (jm_dtype)tensor.dtype, rows, cols), rows, cols);
}

static void load(jm_ac_core *core, jm_operand dst, jm_operand src, bool transposes)
{
    assert(src.view.buffer);
    JM_AC_ISSUE(core, src.view.buffer->space == JM_GM ? JM_OP_LOAD_L1 : JM_OP_LOAD_L0, dst, src,
                jm_ac_int(transposes));
}

/* ---- LoadData ---- */

static jumar_ac_fractals fit_fractals(jm_ac_core *core, jumar_ac_fractals given)
{
    given.first = jm_ac_field(core, "startIndex", given.first, 16);
    given.repeats = jm_ac_field(core, "repeatTimes", given.repeats, 8);
    given.src_stride = jm_ac_field(core, "srcStride", given.src_stride, 16) * (given.descends ? -1 : 1);
    given.dst_gap = jm_ac_field(core, "dstGap", given.dst_gap, 16);
    given.dst_fractal_gap = jm_ac_field(core, "dstFracGap", given.dst_fractal_gap, 16);
    return given;
}

/* Strides count fractals, from start to start. */
static void copy_fractals(jm_ac_core *core, jumar_ac_tensor dst, jumar_ac_tensor src, int64_t count,
                          int64_t dst_stride, int64_t src_stride, bool transposes)
{
    int64_t c0 = c0_of(src);
    if (src.buffer->memory == JM_GM) {
        load(core, jm_ac_window(dst, count, SIDE * c0, dst_stride * SIDE * c0, 1),
             jm_ac_window(src, count, SIDE * c0, src_stride * SIDE * c0, 1), false);
    } else if (src_stride < 1 || dst_stride < 1) {
        for (int64_t i = 0; i < count; i++)
            copy_fractals(core, jm_ac_after(dst, i * dst_stride * JM_AC_FRACTAL),
                          jm_ac_after(src, i * src_stride * JM_AC_FRACTAL), 1, 1, 1, transposes);
    } else if (count > 0) {
        load(core,
             transposes ? bands(core, dst, dst_stride, count * SIDE, SIDE)
                        : strips(core, dst, dst_stride * SIDE, SIDE, count * c0),
             strips(core, src, src_stride * SIDE, SIDE, count * c0), transposes);
    }
}

void jumar_ac_load_fractals(JUMAR_AC_DST_SRC, jumar_ac_fractals fractals)
{
    jm_ac_core *core = jm_ac_enter_on(at, JM_CUBE);
    if (!core)
        return;
    jumar_ac_tensor from = jm_ac_admit(core, src, JM_BIT(JM_L1) | JM_BIT(JM_GM));
    bool is_global = from.buffer->memory == JM_GM;
    jumar_ac_tensor to = jm_ac_admit(core, dst, is_global ? L0 | JM_BIT(JM_L1) : L0);
    if (fractals.transposes && (is_global || jm_ac_size(from) != 2))
        jm_ac_refuse(core, JM_INVALID, "use LoadDataWithTranspose, from L1",
                     "ifTranspose works only on 16-bit elements in L1");
    fractals = fit_fractals(core, fractals);
    copy_fractals(core, to, jm_ac_after(from, fractals.first * JM_AC_FRACTAL), fractals.repeats,
                  1 + fractals.dst_gap, fractals.src_stride, fractals.transposes);
}

/* A square of 8- or 32-bit elements is two fractals, which lie these many fractals apart. */
static void turn_square(jm_ac_core *core, jumar_ac_tensor dst, jumar_ac_tensor src, int64_t dst_apart,
                        int64_t src_apart)
{
    if (jm_ac_size(src) == 1)
        load(core, bands(core, dst, dst_apart, 2 * SIDE, 2 * SIDE),
             bands(core, src, src_apart, 2 * SIDE, 2 * SIDE), true);
    else
        load(core, strips(core, dst, dst_apart * SIDE, SIDE, SIDE),
             strips(core, src, src_apart * SIDE, SIDE, SIDE), true);
}

void jumar_ac_load_squares(JUMAR_AC_DST_SRC, jumar_ac_fractals squares)
{
    jm_ac_core *core = jm_ac_enter_on(at, JM_CUBE);
    if (!core)
        return;
    jumar_ac_tensor to = jm_ac_admit(core, dst, L0), from = jm_ac_admit(core, src, JM_BIT(JM_L1));
    squares = fit_fractals(core, squares);
    if (jm_ac_size(from) == 2) {
        copy_fractals(core, to, jm_ac_after(from, squares.first * JM_AC_FRACTAL), squares.repeats,
                      1 + squares.dst_gap, squares.src_stride, true);
        return;
    }
    for (int64_t i = 0; i < squares.repeats; i++)
        turn_square(core, jm_ac_after(to, i * (1 + squares.dst_gap) * JM_AC_FRACTAL),
                    jm_ac_after(from, (squares.first + i * squares.src_stride) * 2 * JM_AC_FRACTAL),
                    1 + squares.dst_fractal_gap, 1);
}

/* Both sides are strips of fractals, and so is the transposed matrix. */
void jumar_ac_load_grid(JUMAR_AC_DST_SRC, jumar_ac_fractal_grid grid)
{
    jm_ac_core *core = jm_ac_enter_on(at, JM_CUBE);
    if (!core)
        return;
    jumar_ac_tensor to = jm_ac_admit(core, dst, L0), from = jm_ac_admit(core, src, JM_BIT(JM_L1));
    if (!jm_ac_is_950(core))
        jm_ac_refuse(core, JM_INVALID, "use LoadData2DParams", "only the 950 has LoadData2DParamsV2");
    int64_t rows = jm_ac_field(core, "mStep", grid.row_steps, 8) * SIDE;
    int64_t cols = jm_ac_field(core, "kStep", grid.block_steps, 8) * c0_of(from);
    int64_t src_stride = jm_ac_field(core, "srcStride", grid.src_stride, 16);
    int64_t dst_pitch = jm_max(1, jm_ac_field(core, "dstStride", grid.dst_stride, 16)) * SIDE;
    from.offset += (jm_ac_field(core, "kStartPosition", grid.first_block, 16) * src_stride +
                    jm_ac_field(core, "mStartPosition", grid.first_row, 16)) *
                   JM_AC_FRACTAL;
    if (rows && cols)
        load(core,
             grid.transposes ? strips(core, to, dst_pitch, cols, rows)
                             : strips(core, to, dst_pitch, rows, cols),
             strips(core, from, jm_max(1, src_stride) * SIDE, rows, cols), grid.transposes);
}

/* ---- Image to column ---- */

static jumar_ac_image fit_image(jm_ac_core *core, jumar_ac_image image)
{
    const struct {
        const char *name;
        int64_t *value;
        int bits;
    } fields[] = {{"l1H", &image.height, 15},
                  {"l1W", &image.width, 15},
                  {"channelSize", &image.channels, 16},
                  {"kExtension", &image.k_extent, 16},
                  {"mExtension", &image.m_extent, 16},
                  {"kStartPt", &image.k_start, 16},
                  {"mStartPt", &image.m_start, 16},
                  {"strideW", &image.stride_w, 6},
                  {"strideH", &image.stride_h, 6},
                  {"filterW", &image.filter_w, 8},
                  {"filterH", &image.filter_h, 8},
                  {"dilationFilterW", &image.dilation_w, 8},
                  {"dilationFilterH", &image.dilation_h, 8}};
    for (int i = 0; i < JM_COUNT(fields); i++)
        *fields[i].value = jm_ac_field(core, fields[i].name, *fields[i].value, fields[i].bits);
    for (int i = 0; i < JM_COUNT(image.pads); i++)
        image.pads[i] = jm_ac_field(core, "a pad", image.pads[i], 8);
    return image;
}

static bool is_plain_matrix(const jumar_ac_image *image)
{
    return image->filter_w <= 1 && image->filter_h <= 1 && image->stride_w <= 1 && image->stride_h <= 1 &&
           !(image->pads[0] | image->pads[1] | image->pads[2] | image->pads[3]);
}

/* Each block of the result is one pixel's C0 channels, under one tap of the filter. */
static void unfold(jm_ac_core *core, jumar_ac_tensor dst, jumar_ac_tensor src, const jumar_ac_image *image)
{
    int c0 = c0_of(src);
    int64_t taps = image->filter_h * image->filter_w;
    int64_t reach =
        image->width + image->pads[0] + image->pads[1] - image->dilation_w * (image->filter_w - 1) - 1;
    if (dst.buffer->memory != JM_L0A || image->transposes || image->channels % c0 || !taps ||
        !image->stride_w || reach < 0)
        jm_ac_refuse(core, JM_INVALID,
                     "load into L0A, untransposed, with whole blocks of channels and a filter that fits",
                     "this form of image to column is not built");
    jm_tiling tiling = in_l0(core, dst, image->m_extent, image->k_extent).view.buffer->tiling;
    int64_t across = reach / image->stride_w + 1;
    for (int64_t k = 0; k < image->k_extent; k += c0) {
        int64_t block = (image->k_start + k) / c0, tap = block % taps;
        for (int64_t m = 0; m < image->m_extent; m++) {
            int64_t pixel = image->m_start + m;
            int64_t y =
                pixel / across * image->stride_h + tap / image->filter_w * image->dilation_h - image->pads[2];
            int64_t x =
                pixel % across * image->stride_w + tap % image->filter_w * image->dilation_w - image->pads[0];
            int64_t from = (block / taps * image->height + y) * image->width + x;
            jm_operand to =
                jm_ac_row(jm_ac_after(dst, jm_tiling_offset(&tiling, m, k) * jm_ac_size(dst)), c0);
            if (y >= 0 && y < image->height && x >= 0 && x < image->width)
                load(core, to, jm_ac_row(jm_ac_after(src, from * JM_AC_BLOCK), c0), false);
            else
                jm_ac_issue(core, JM_OP_FILL_L1, JM_PIPE_MTE1,
                            JM_AC_OPERANDS(to, jm_ac_value((jm_dtype)dst.dtype, image->pad_bits)));
        }
    }
}

/* L0B takes the window as its K by N, which in storage is always a transposition. */
void jumar_ac_load_image(JUMAR_AC_DST_SRC, const jumar_ac_image *given)
{
    jm_ac_core *core = jm_ac_enter_on(at, JM_CUBE);
    if (!core)
        return;
    jumar_ac_tensor to = jm_ac_admit(core, dst, L0), from = jm_ac_admit(core, src, JM_BIT(JM_L1));
    jumar_ac_image image = fit_image(core, *given);
    int64_t pixels = image.height * image.width, m = image.m_extent, k = image.k_extent;
    if (!pixels || !m || !k)
        return;
    if (image.k_start % c0_of(from))
        jm_ac_refuse(core, JM_MISALIGNED, "start at a whole block",
                     "kStartPt is %" PRId64 ", not a multiple of %d", image.k_start, c0_of(from));
    if (!is_plain_matrix(&image)) {
        unfold(core, to, from, &image);
        return;
    }
    bool transposes = image.transposes && to.buffer->memory == JM_L0A;
    from.offset += (image.k_start / c0_of(from) * pixels + image.m_start) * JM_AC_BLOCK;
    load(core, transposes ? in_l0(core, to, k, m) : in_l0(core, to, m, k), strips(core, from, pixels, m, k),
         transposes);
}

void jumar_ac_fill_matrix(JUMAR_AC_DST_SRC, jumar_ac_bursts bursts)
{
    jm_ac_core *core = jm_ac_enter_on(at, JM_CUBE);
    if (!core)
        return;
    jumar_ac_tensor to = jm_ac_as(jm_ac_admit(core, dst, L0 | JM_BIT(JM_L1)), (jm_dtype)src->dtype);
    bool is_l1 = to.buffer->memory == JM_L1;
    int64_t unit = c0_of(to) * (is_l1 ? 1 : SIDE), rows = jm_ac_field(core, "repeatTimes", bursts.count, 15);
    int64_t cols = jm_ac_field(core, "blockNum", bursts.length, 15) * unit;
    int64_t pitch = cols + jm_ac_field(core, "dstGap", bursts.dst_gap, 15) * unit;
    if (rows && cols)
        jm_ac_issue(core, JM_OP_FILL_L1, is_l1 ? JM_PIPE_MTE2 : JM_PIPE_MTE1,
                    JM_AC_OPERANDS(jm_ac_window(to, rows, cols, pitch, 1), jm_ac_row(*src, 1)));
}

/* ---- Mmad ---- */

static jm_operand left_operand(jm_ac_core *core, jumar_ac_tensor a, const jumar_ac_product *product)
{
    if (product->m == 1 && !(product->no_gemv && jm_ac_is_950(core)))
        return jm_ac_row(a, product->k);
    jm_operand whole = in_l0(core, a, product->m, jm_round_up(product->k, product->pads_k_to_16 ? SIDE : 1));
    whole.view.cols = product->k;
    return whole;
}

static void start_from_bias(jm_ac_core *core, jm_operand sums, const jumar_ac_tensor *bias)
{
    jumar_ac_tensor row = bias->buffer
                              ? jm_ac_admit(core, bias, JM_BIT(JM_AC_BIAS))
                              : jm_ac_make_local(core, JUMAR_AC_C2, 0, jm_ac_capacity(core, JM_AC_BIAS), 1);
    jm_operand rows =
        jm_ac_window(jm_ac_as(row, sums.view.buffer->dtype), sums.view.rows, sums.view.cols, 0, 1);
    jm_ac_issue(core, JM_OP_REPACK, JM_PIPE_M, JM_AC_OPERANDS(sums, rows));
    core->has_issued = false;
}

static jm_hf32 hf32_mode(const jm_ac_core *core)
{
    if (!core->registers[JUMAR_AC_HF32])
        return JM_NO_HF32;
    return core->registers[JUMAR_AC_HF32_TO_ZERO] ? JM_HF32_TO_ZERO : JM_HF32_TO_EVEN;
}

void jumar_ac_multiply(jumar_ac_site at, const jumar_ac_tensor *c, const jumar_ac_tensor *a,
                       const jumar_ac_tensor *b, const jumar_ac_tensor *bias, jumar_ac_product product)
{
    jm_ac_core *core = jm_ac_enter_on(at, JM_CUBE);
    if (!core)
        return;
    jumar_ac_tensor result = jm_ac_admit(core, c, JM_BIT(JM_L0C));
    jumar_ac_tensor left = jm_ac_admit(core, a, JM_BIT(JM_L0A)), right = jm_ac_admit(core, b, JM_BIT(JM_L0B));
    jm_ac_check_alignment(core, &result, SIDE * SIDE * 4);
    product.m = jm_ac_field(core, "m", product.m, 12);
    product.n = jm_ac_field(core, "n", product.n, 12);
    product.k = jm_ac_field(core, "k", product.k, 12);
    if (!product.m || !product.n || !product.k)
        return;
    if (product.unit_flag)
        jm_ac_order(core, JM_PIPE_FIX, JM_PIPE_M);
    jm_operand sums = in_l0(core, result, product.m, product.n);
    if (bias)
        start_from_bias(core, sums, bias);
    JM_AC_ISSUE(core, JM_OP_MMA, sums, left_operand(core, left, &product),
                in_l0(core, right, product.k, product.n), jm_ac_int(false), jm_ac_int(false),
                jm_ac_int(product.starts_at_zero && !bias), jm_ac_int(hf32_mode(core)));
}

/* ---- Fixpipe ---- */

static void check_quantization(jm_ac_core *core, jm_dtype to, jm_dtype from, const jumar_ac_drain *drain)
{
    static const char *const names[] = {"NoQuant", "F322F16", "F322BF16", "DEQF16"};
    int needed = to == from                        ? JUMAR_AC_NO_QUANT
                 : from == JM_F32 && to == JM_F16  ? JUMAR_AC_TO_F16
                 : from == JM_F32 && to == JM_BF16 ? JUMAR_AC_TO_BF16
                 : from == JM_I32 && to == JM_F16  ? JUMAR_AC_DEQ_F16
                                                   : -1;
    if (needed < 0)
        jm_ac_refuse(core, JM_INVALID, "convert on the Vector core", "Fixpipe from %s to %s is not built",
                     jm_dtype_name(from), jm_dtype_name(to));
    if (needed != drain->quantization)
        jm_ac_refuse(core, JM_INVALID, "set it: it is not inferred from the types",
                     "Fixpipe from %s to %s needs quantPre = QuantMode_t::%s", jm_dtype_name(from),
                     jm_dtype_name(to), names[needed]);
}

/* The scale is taken to be the top 19 bits of a float in deqScalar's low half. */
static void drain_part(jm_ac_core *core, jm_operand dst, jm_operand src, const jumar_ac_drain *drain,
                       jm_combine combine)
{
    assert(dst.view.buffer);
    jm_operand scale = jm_ac_value(JM_F32, drain->deq_scalar & 0xffffe000);
    bool scales = drain->quantization == JUMAR_AC_DEQ_F16 && scale.scalar.f32 != 1;
    bool is_to_ub = dst.view.buffer->space == JM_UB;
    if ((scales && is_to_ub) || ((scales || is_to_ub) && (drain->relu || combine != JM_REPLACE)))
        jm_ac_refuse(core, JM_INVALID, "do one of them on the Vector core",
                     "a Fixpipe that scales or goes to UB, and does more besides, is not built");
    if (scales)
        jm_ac_issue(core, JM_OP_DEQUANTIZE, JM_PIPE_FIX, JM_AC_OPERANDS(dst, src, scale));
    else if (is_to_ub)
        JM_AC_ISSUE(core, JM_OP_L0C_TO_UB, dst, src, jm_ac_int(drain->vector));
    else
        JM_AC_ISSUE(core, JM_OP_FIXPIPE, dst, src, jm_ac_int(drain->relu), jm_ac_int(combine));
}

static void drain_matrix(jm_ac_core *core, jumar_ac_tensor dst, jumar_ac_tensor src,
                         const jumar_ac_drain *drain, jm_combine combine)
{
    int64_t pitch = drain->n > SIDE ? jm_max(1, drain->src_stride) : jm_round_up(drain->m, SIDE);
    if (!drain->keeps_nz) {
        jm_tiling tiling = {JM_ACC, SIDE, pitch, jm_round_up(drain->n, SIDE)};
        drain_part(core, jm_ac_window(dst, drain->m, drain->n, drain->dst_stride, 1),
                   jm_ac_tile(core, src, tiling, drain->m, drain->n), drain, combine);
        return;
    }
    for (int64_t strip = 0; strip * SIDE < drain->n; strip++) {
        int64_t cols = jm_min(SIDE, drain->n - strip * SIDE);
        drain_part(
            core,
            jm_ac_window(jm_ac_after(dst, strip * drain->dst_stride * JM_AC_BLOCK), drain->m, cols, SIDE, 1),
            jm_ac_window(jm_ac_after(src, strip * pitch * SIDE * 4), drain->m, cols, SIDE, 1), drain,
            combine);
    }
}

void jumar_ac_fixpipe(JUMAR_AC_DST_SRC, jumar_ac_drain drain)
{
    jm_ac_core *core = jm_ac_enter_on(at, JM_CUBE);
    if (!core)
        return;
    unsigned targets = JM_BIT(JM_GM) | JM_BIT(JM_L1) | (jm_ac_is_950(core) ? JM_BIT(JM_UB) : 0);
    jumar_ac_tensor to = jm_ac_admit(core, dst, targets), from = jm_ac_admit(core, src, JM_BIT(JM_L0C));
    check_quantization(core, (jm_dtype)to.dtype, (jm_dtype)from.dtype, &drain);
    jm_combine combine = jm_ac_atomic_mode(core, &to);
    if (to.dtype != dst->dtype)
        jm_ac_refuse(core, JM_INVALID, "give SetAtomicAdd the destination's type",
                     "the atomic mode is for %s, but this writes %s", jm_dtype_name((jm_dtype)to.dtype),
                     jm_dtype_name((jm_dtype)dst->dtype));
    drain.n = jm_ac_field(core, "nSize", drain.n, 12);
    drain.m = jm_ac_field(core, "mSize", drain.m, 16);
    drain.src_stride = jm_ac_field(core, "srcStride", drain.src_stride, 16);
    drain.dst_stride = jm_ac_field(core, "dstStride", drain.dst_stride, 32);
    int64_t matrices = drain.keeps_nz ? 1 : jm_ac_field(core, "ndNum", drain.matrices, 16);
    if (drain.unit_flag)
        jm_ac_order(core, JM_PIPE_M, JM_PIPE_FIX);
    for (int64_t i = 0; i < matrices && drain.m && drain.n; i++) {
        drain_matrix(core, to, from, &drain, combine);
        to.offset += jm_ac_field(core, "dstNdStride", drain.dst_matrix_stride, 16) * jm_ac_size(to);
        from.offset += jm_ac_field(core, "srcNdStride", drain.src_matrix_stride, 16) * 1024;
    }
}
