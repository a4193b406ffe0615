/* Follows undefined values through operations, by the op table's forms, and reports those that get out. */
#include "check/checker.h"

#include <inttypes.h>

/* ---- Findings ---- */

static void note_source(jm_diag diag, const jm_source *source, const char *verb, const char *remark)
{
    jm_text range = {0};
    jm_describe_range(&range, source->buffer, source->base, &source->bytes);
    jm_note(diag, *source->loc, "%s %s%s", verb, jm_text_string(&range), remark);
    jm_text_free(&range);
}

static void fix_unwritten(jm_diag diag, const jm_launch *launch, const jm_placement *buffer)
{
    if (launch->is_ascendc && buffer->space == JM_L0C)
        jm_fix(diag, "set cmatrixInitVal in the first Mmad into `%s`", buffer->name);
    else if (launch->is_ascendc && buffer->space == JM_UB)
        jm_fix(diag, "use only the elements that were written, or first set all of them with Duplicate");
    else if (buffer->space == JM_L0C)
        jm_fix(diag, "start the sum afresh with %s=True in the first matrix multiply into `%s`",
               launch->is_mainline ? "clear_accum" : "init", buffer->name);
    else if (buffer->space == JM_GM)
        jm_fix(diag,
               "the call allocates `%s` without clearing it: write it first, or pass in a tensor of zeros",
               buffer->name);
    else if (buffer->space == JM_UB)
        jm_fix(diag, "use only the elements that were written, or first set all of them, as with %s(%s, 0)",
               launch->is_mainline ? "T.fill" : "T.tile.fill", buffer->name);
    else
        jm_fix(diag, "copy into all of `%s` before it is used", buffer->name);
}

static int64_t elements_in(const jm_placement *buffer)
{
    return buffer->bytes / jm_size_of(buffer->dtype);
}

static void fix_overrun(jm_diag diag, const jm_placement *buffer)
{
    jm_fix(diag, "keep counts and indices within the %" PRId64 " elements of `%s`, or make it larger",
           elements_in(buffer), buffer->name);
}

void jm_report_escape(jm_watch *watch, jm_core *core, jm_origin origin, const jm_loc *loc,
                      const jm_placement *tensor)
{
    size_t index = (origin & JM_SOURCE_MASK) - 1;
    if (index >= watch->sources.count)
        return;
    const jm_source *source = &watch->sources.items[index];
    static const char *const messages[] = {[JM_NEVER_WRITTEN] =
                                               "is read before anything has written it, and the value",
                                           [JM_STRAY_READ] = "is read past its end, and what lies there",
                                           [JM_STRAY_WRITE] = "is written past its end, over data that then"};
    const char *quote = tensor ? "`" : "";
    jm_diag diag = jm_core_report(
        core, JM_ERROR, source->cause == JM_NEVER_WRITTEN ? JM_UNINITIALIZED : JM_OUT_OF_BOUNDS, source->loc,
        "`%s` %s %s%s%s%s", source->buffer->name, messages[source->cause],
        tensor ? "reaches " : "decides a branch or an address", quote, tensor ? tensor->name : "", quote);
    if (!diag.finding)
        return;
    if (source->cause == JM_NEVER_WRITTEN) {
        note_source(diag, source, "reads", ", which nothing has written");
        fix_unwritten(diag, watch->launch, source->buffer);
    } else {
        note_source(diag, source, source->cause == JM_STRAY_READ ? "reads" : "writes", "");
        fix_overrun(diag, source->buffer);
    }
    if (!jm_same_loc(*loc, *source->loc))
        jm_note(diag, *loc, tensor ? "it is stored here" : "it is used here");
}

void jm_warn_of_overrun(const jm_watch *watch, jm_core *core, const jm_place *place, const jm_loc *loc)
{
    const jm_placement *buffer = place->view->buffer;
    const char *verb = place->effect & JM_WRITES ? "writes" : "reads";
    /* Compiled code's scalars cannot be followed. */
    const char *remark = watch->launch->is_ascendc ? "" : ", though no result depended on it in this run";
    jm_diag diag = jm_core_report(core, JM_WARNING, JM_OUT_OF_BOUNDS, loc, "this %s outside `%s`%s", verb,
                                  buffer->name, remark);
    if (!diag.finding)
        return;
    note_source(diag, &(jm_source){JM_STRAY_READ, buffer, loc, place->base, place->footprint}, verb, "");
    fix_overrun(diag, buffer);
}

/* ---- Writes ---- */

static int64_t size_of(const jm_place *place)
{
    return place->view->rows * place->view->cols;
}

void jm_record_write(jm_watch *watch, jm_core *core, const jm_place *place, const jm_loc *loc,
                     const jm_origin *origins)
{
    const jm_placement *buffer = place->view->buffer;
    bool is_result = place->memory == JM_GM && !watch->launch->tensors[buffer->tensor].is_scratch;
    if (origins && is_result) {
        jm_origin reported = 0;
        for (int64_t i = 0; i < size_of(place); i += jm_stretch_length(origins + i, size_of(place) - i))
            if (origins[i] && origins[i] != reported)
                jm_report_escape(watch, core, reported = origins[i], loc, buffer);
    }
    /* An atomic store defines nothing: which block came first would decide who is blamed. */
    if (origins && !is_result && place->is_inside)
        jm_store_origins(watch, place, false, origins);
    else if (place->effect != JM_ATOMIC)
        jm_define(watch, place);
    if (jm_strays(place))
        jm_mark_stray_write(watch, place, loc);
}

/* ---- Forms. Each adds one source's origins to the destination's. ---- */

typedef struct grid {
    jm_origin *origins;
    int64_t rows, cols;
} grid;

static inline void taint(jm_origin *to, jm_origin origin)
{
    *to = *to ? *to : origin;
}

/* dst[r, c] takes src[r * by_row + c * by_col], over the first rows and columns. */
static void spread(grid dst, const jm_origin *src, int64_t rows, int64_t cols, int64_t by_row, int64_t by_col)
{
    int64_t end = jm_min(cols, dst.cols);
    for (int64_t r = 0; r < jm_min(rows, dst.rows); r++) {
        jm_origin *restrict to = dst.origins + r * dst.cols;
        const jm_origin *restrict from = src + r * by_row;
        if (by_col == 1) /* apart, so that it is vectorised */
            for (int64_t c = 0; c < end; c++)
                taint(&to[c], from[c]);
        else
            for (int64_t c = 0; c < end; c++)
                taint(&to[c], from[c * by_col]);
    }
}

static void follow_map(grid dst, grid src, bool transposes)
{
    if (transposes)
        spread(dst, src.origins, src.cols, src.rows, 1, src.cols);
    else
        spread(dst, src.origins, src.rows, src.cols, src.cols, 1);
}

/* Byte [r, c] takes half of each of the bytes [2c, r / 2] and [2c + 1, r / 2]. */
static void follow_turned_pairs(grid dst, grid src)
{
    for (int64_t r = 0; r < jm_min(dst.rows, 2 * src.cols); r++)
        for (int64_t k = 0; k < jm_min(src.rows, 2 * dst.cols); k++)
            taint(&dst.origins[r * dst.cols + k / 2], src.origins[k * src.cols + r / 2]);
}

/* Folds each row (axis 1) or column (axis 0) into the grid's first elements, and returns how many. */
static int64_t fold(grid src, int64_t axis)
{
    if (axis == 0) {
        for (int64_t r = 1; r < src.rows; r++)
            for (int64_t c = 0; c < src.cols; c++)
                taint(&src.origins[c], src.origins[r * src.cols + c]);
        return src.cols;
    }
    for (int64_t r = 0; r < src.rows; r++) {
        jm_origin origin = 0;
        for (int64_t c = 0; c < src.cols && !origin; c++)
            origin = src.origins[r * src.cols + c];
        src.origins[r] = origin;
    }
    return src.rows;
}

/* Each of `count` origins goes to one row (axis 1) or one column (axis 0). */
static void follow_lines(grid dst, const jm_origin *origins, int64_t count, int64_t axis)
{
    spread(dst, origins, axis ? count : dst.rows, axis ? dst.cols : count, axis != 0, axis == 0);
}

static int64_t scalar_named(const jm_instruction *instruction, const char *name)
{
    int index = jm_operand_named(instruction->op, name);
    return index < 0 ? 0 : instruction->operands[index].scalar.i;
}

static bool bit_at(const jm_place *bits, int64_t index)
{
    return index / 8 < bits->end - bits->start && bits->bytes[bits->start + index / 8] >> index % 8 & 1;
}

/* Only the side that was chosen counts. */
static void follow_select(grid dst, grid src, int index, const jm_place *bits)
{
    enum { A = 1, B, BITS };
    int64_t count = jm_min(dst.rows * dst.cols, src.rows * src.cols * (index == BITS ? 8 : 1));
    for (int64_t i = 0; i < count; i++) {
        if (index != BITS && bit_at(bits, i) == (index == A))
            taint(&dst.origins[i], src.origins[i]);
        else if (index == BITS && !(src.origins[i / 8] >> (JM_SOURCE_BITS + i % 8) & 1))
            taint(&dst.origins[i], src.origins[i / 8] & JM_SOURCE_MASK);
    }
}

/* An undefined byte of a mask starts with all its bits defined, and loses them one by one. */
static void follow_compare(grid bytes, grid src)
{
    for (int64_t i = 0; i < jm_min(src.rows * src.cols, 8 * bytes.cols); i++) {
        if (src.origins[i]) {
            taint(&bytes.origins[i / 8], src.origins[i] | 0xffu << JM_SOURCE_BITS);
            bytes.origins[i / 8] &= ~(1u << (JM_SOURCE_BITS + i % 8));
        }
    }
}

static void follow(const jm_instruction *instruction, const jm_place *places, int index, grid dst, grid src)
{
    enum { SELECT_BITS = 3 };
    switch (index == 0 ? JM_FORM_MAP : jm_ops[instruction->op].form) {
    case JM_FORM_MATMUL: {
        bool is_a = index == 1,
             is_transposed = scalar_named(instruction, is_a ? "transpose_a" : "transpose_b");
        if (index <= 2)
            follow_lines(dst, src.origins, fold(src, is_a != is_transposed), is_a);
        else /* scales, a row for each line of their operand */
            follow_lines(dst, src.origins, fold(src, 1), index == JM_SCALES_OPERAND);
        break;
    }
    case JM_FORM_REDUCE:
        follow_lines(dst, src.origins, fold(src, scalar_named(instruction, "axis")), 0);
        break;
    case JM_FORM_BROADCAST:
        follow_lines(dst, src.origins, src.rows * src.cols, scalar_named(instruction, "axis"));
        break;
    case JM_FORM_COMPARE:
        follow_compare(dst, src);
        break;
    case JM_FORM_SELECT:
        if (places[SELECT_BITS].effect)
            follow_select(dst, src, index, &places[SELECT_BITS]);
        break;
    case JM_FORM_TRANSPOSE:
        follow_map(dst, src, true);
        break;
    default:
        if (instruction->op == JM_OP_TURN_FLOAT4)
            follow_turned_pairs(dst, src);
        else
            follow_map(dst, src, index > 0 && scalar_named(instruction, "transpose"));
    }
}

static grid grid_of(const jm_place *place, bool by_bytes, jm_origin *origins)
{
    const jm_view *view = place->view;
    return (grid){origins, view->rows, view->cols * (by_bytes ? jm_size_of(view->buffer->dtype) : 1)};
}

static bool is_mask(const jm_instruction *instruction, int index)
{
    return strcmp(jm_ops[instruction->op].operands[index].name, "bits") == 0;
}

static void follow_slowly(jm_watch *watch, const jm_event *event, const jm_place *places)
{
    const jm_instruction *instruction = event->instruction;
    bool writes_mask = is_mask(instruction, 0);
    grid dst = grid_of(&places[0], writes_mask, NULL);
    if (!JM_RESERVE(watch, watch->written, dst.rows * dst.cols))
        return;
    dst.origins = watch->written.items;
    for (int64_t i = 0; i < dst.rows * dst.cols; i++)
        dst.origins[i] = instruction->origin;
    for (int i = 0; i < instruction->operand_count; i++) {
        if (!(places[i].effect & JM_READS))
            continue;
        grid src = grid_of(&places[i], is_mask(instruction, i), NULL);
        if (!JM_RESERVE(watch, watch->read, src.rows * src.cols))
            return;
        src.origins = watch->read.items;
        if (jm_load_origins(watch, &places[i], event->loc, is_mask(instruction, i), src.origins))
            follow(instruction, places, i, dst, src);
    }
    if (!writes_mask) {
        jm_record_write(watch, event->core, &places[0], event->loc, dst.origins);
        return;
    }
    jm_store_origins(watch, &places[0], true, dst.origins);
    if (jm_strays(&places[0]))
        jm_mark_stray_write(watch, &places[0], event->loc);
}

void jm_follow_values(jm_watch *watch, const jm_event *event, const jm_place *places)
{
    bool is_defined = !event->instruction->origin;
    if (!(places[0].effect & JM_WRITES))
        return;
    for (int i = 0; is_defined && i < event->instruction->operand_count; i++)
        is_defined = !(places[i].effect & JM_READS) || jm_is_all_defined(watch, &places[i]);
    if (!is_defined)
        follow_slowly(watch, event, places);
    else if (!(places[0].effect & JM_READS))
        jm_record_write(watch, event->core, &places[0], event->loc, NULL);
}
