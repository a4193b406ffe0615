/* Copies between GM and UB. The chip fills UB in whole blocks, so a row that ends inside one needs care. */
#include "emit/ascendc/emitter.h"

#include <inttypes.h>

enum { MOST_BURSTS = 4095 };

/* ---- Padding ---- */

/* The fill that pads a load's tile, which comes before it among the statements of the same line. */
static const jm_stmt *fill_before(const jm_stmt *last, const jm_stmt *load)
{
    for (const jm_stmt *stmt = last; stmt && jm_same_loc(stmt->loc, load->loc); stmt = stmt->prev) {
        const jm_stmt *fill = stmt->kind == JM_IF ? fill_before(stmt->body.last, load) : stmt;
        if (jm_is_op(fill, JM_OP_FILL) && fill->is_generated &&
            fill->args[0].ref->buffer == load->args[0].ref->buffer)
            return fill;
        if (jm_is_op(stmt, JM_OP_LOAD))
            break;
    }
    return NULL;
}

static bool ends_its_buffer(const jm_cce *e, const jm_ref *window)
{
    const jm_buffer *buffer = window->buffer;
    const jm_expr *end = jm_add(e->module, jm_offset(e->module, window), jm_ref_size(e->module, window));
    return buffer->storage == buffer && jm_cce_is_flat(e, window) &&
           jm_range_of(&e->facts, end).least >= jm_element_count(buffer);
}

static bool note_padding(void *context, jm_stmt *stmt)
{
    const jm_cce *e = context;
    if (!jm_is_op(stmt, JM_OP_LOAD))
        return true;
    const jm_ref *dst = stmt->args[0].ref;
    const jm_stmt *fill = fill_before(stmt->prev, stmt);
    const jm_ref *tile = fill ? fill->args[0].ref : dst;
    jm_dtype dtype = dst->buffer->dtype;
    bool is_spare = ends_its_buffer(e, tile) || (fill && jm_cce_is_blocks(e, tile->cols, dtype));
    if (is_spare && (!fill || (jm_size_of(dtype) < 8 && jm_is_pure(fill->args[1].expr))))
        stmt->value = fill ? fill->args[1].expr : jm_const(e->module, dtype, (jm_scalar){0});
    return true;
}

void jm_cce_note_padding(jm_cce *e, const jm_block *program)
{
    jm_visit_block(&(jm_visitor){e, .stmt = note_padding}, program);
}

/* ---- Atomics ---- */

static jm_combine combine_of(const jm_stmt *store)
{
    return (jm_combine)store->args[jm_operand_named(store->op, "combine")].expr->value.i;
}

void jm_cce_begin_atomic(jm_cce *e, const jm_stmt *store)
{
    static const char *const names[JM_COMBINE_COUNT] = {NULL, "Add", "Max", "Min"};
    jm_dtype dtype = store->args[0].ref->buffer->dtype;
    if (combine_of(store) == JM_REPLACE)
        return;
    if (jm_size_of(dtype) > 4 || (!jm_is_float(dtype) && !jm_dtypes[dtype].is_signed) ||
        JM_FLOAT8S & JM_BIT(dtype))
        jm_cce_refuse(e, "an atomic copy of %s", jm_dtype_name(dtype));
    jm_cce_put(e, "AscendC::SetAtomic%s<%s>();", names[combine_of(store)], jm_cce_element_type(e, dtype));
}

void jm_cce_end_atomic(jm_cce *e, const jm_stmt *store)
{
    if (combine_of(store) != JM_REPLACE)
        jm_cce_put(e, "AscendC::SetAtomicNone();");
}

/* ---- Copies ---- */

static bool gap_in_blocks(const jm_ref *window, int64_t cols, int64_t *gap)
{
    int64_t size = jm_size_of(window->buffer->dtype), pitch;
    if (!jm_is_const(window->pitch, &pitch) || pitch < cols || pitch > INT32_MAX)
        return false;
    *gap = (pitch - cols) * size / JM_CCE_BLOCK;
    return pitch * size % JM_CCE_BLOCK == 0 && *gap <= UINT16_MAX;
}

/* What follows the tensors in a DataCopy, if the copy is one of whole blocks. */
static const char *whole_blocks(jm_cce *e, const jm_ref *dst, const jm_ref *src)
{
    int64_t size = jm_size_of(dst->buffer->dtype), rows, cols, dst_gap, src_gap;
    if (!jm_is_const(dst->rows, &rows) || !jm_is_const(dst->cols, &cols) || rows <= 0 || cols <= 0 ||
        rows > UINT16_MAX || cols > INT32_MAX)
        return NULL;
    if (jm_cce_is_flat(e, dst) && jm_cce_is_flat(e, src) && rows * cols * size % JM_CCE_BLOCK == 0)
        return jm_cce_format(e, "%" PRId64, rows * cols);
    if (rows > MOST_BURSTS || cols * size % JM_CCE_BLOCK || !gap_in_blocks(dst, cols, &dst_gap) ||
        !gap_in_blocks(src, cols, &src_gap))
        return NULL;
    return jm_cce_format(e, "AscendC::DataCopyParams(%lld, %lld, %lld, %lld)", (long long)rows,
                         (long long)(cols * size / JM_CCE_BLOCK), (long long)src_gap, (long long)dst_gap);
}

static const char *rows_of(jm_cce *e, const jm_ref *dst, const jm_ref *src)
{
    if (jm_cce_is_flat(e, dst) && jm_cce_is_flat(e, src) && jm_range_of(&e->facts, dst->rows).least >= 0)
        return jm_cce_format(e, "{1, %s, 0, 0}",
                             jm_cce_int32(e, jm_binary(e->module, JM_FN_MUL, dst->rows, dst->cols)));
    const char *rows = jm_cce_int32(e, dst->rows), *cols = jm_cce_int32(e, dst->cols);
    const char *dst_pitch = jm_cce_int(e, dst->pitch);
    return jm_cce_format(e, "{%s, %s, %s, %s}", rows, cols, dst_pitch, jm_cce_int(e, src->pitch));
}

static void write_store(jm_cce *e, const jm_stmt *stmt, const char *tensors)
{
    const jm_ref *dst = stmt->args[0].ref, *src = stmt->args[1].ref;
    jm_dtype dtype = src->buffer->dtype;
    if (jm_equals(src->rows, 1) || jm_cce_is_blocks(e, src->pitch, dtype) ||
        (jm_cce_is_flat(e, dst) && jm_cce_is_flat(e, src) && jm_range_of(&e->facts, dst->rows).least >= 0)) {
        jm_cce_put(e, "tl::CopyOut(%s, %s);", tensors, rows_of(e, dst, src));
        return;
    }
    int64_t cols = jm_min(jm_range_of(&e->facts, src->cols).most, jm_element_count(src->buffer));
    const char *scratch = jm_cce_tensor(e, jm_cce_scratch(e, dtype, 0, jm_max(cols, 1)));
    jm_cce_put(e, "tl::CopyOutUnaligned(%s, %s, %s);", tensors, rows_of(e, dst, src), scratch);
}

void jm_cce_write_copy(jm_cce *e, const jm_stmt *stmt)
{
    const jm_ref *dst = stmt->args[0].ref, *src = stmt->args[1].ref;
    const char *to = jm_cce_tensor(e, dst), *tensors = jm_cce_format(e, "%s, %s", to, jm_cce_tensor(e, src));
    const char *blocks = whole_blocks(e, dst, src);
    if (stmt->op == JM_OP_STORE)
        jm_cce_begin_atomic(e, stmt);
    if (blocks)
        jm_cce_put(e, "AscendC::DataCopy(%s, %s);", tensors, blocks);
    else if (stmt->op == JM_OP_STORE)
        write_store(e, stmt, tensors);
    else if (stmt->value && dst->buffer->dtype != JM_BOOL &&
             !jm_cce_is_blocks(e, dst->cols, dst->buffer->dtype))
        jm_cce_put(e, "tl::CopyInPadded(%s, %s, %s);", tensors, rows_of(e, dst, src),
                   jm_cce_expr(e, stmt->value));
    else
        jm_cce_put(e, "tl::CopyIn(%s, %s);", tensors, rows_of(e, dst, src));
    if (stmt->op == JM_OP_STORE)
        jm_cce_end_atomic(e, stmt);
}
