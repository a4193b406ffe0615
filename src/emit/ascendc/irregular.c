/* The calls that walk blocks and repeats, gather and sort. Their operands are the vendor's own. */
#include "emit/ascendc/emitter.h"

enum { RECORD_BYTES = 8, MOST_RECORDS = 4095, MOST_LISTS = 4 };

typedef struct call {
    jm_cce *e;
    const jm_stmt *stmt;
    jm_dtype dtype;
    const char *dst, *src;
} call;

/* An operand for a parameter that holds no more than `most`. */
static const char *field(const call *self, int index, int64_t most)
{
    jm_cce *e = self->e;
    const jm_expr *value = self->stmt->args[index].expr;
    const jm_op_info *op = &jm_ops[self->stmt->op];
    if (jm_range_of(&e->facts, value).least > most)
        jm_cce_refuse(e, "`%s` with %s above %lld", op->text, op->operands[index].name, (long long)most);
    return jm_cce_int(e, value);
}

static const char *fields(const call *self, int first, int count, int64_t most)
{
    const char *text = field(self, first, most);
    for (int i = first + 1; i < first + count; i++)
        text = jm_cce_format(self->e, "%s, %s", text, field(self, i, most));
    return text;
}

static const char *words(const call *self, int index)
{
    const jm_ref *ref = self->stmt->args[index].ref;
    if (jm_size_of(ref->buffer->dtype) != 4)
        jm_cce_refuse(self->e, "`%s` unless `%s` has 32-bit elements", jm_ops[self->stmt->op].text,
                      ref->buffer->name);
    return jm_cce_tensor_as(self->e, ref, JM_U32);
}

static void write_repeat_reduce(const call *self)
{
    static const char *const orders[] = {"VALUE_INDEX", "INDEX_VALUE", "ONLY_VALUE", "ONLY_INDEX"};
    jm_cce *e = self->e;
    const char *order = "";
    int64_t chosen;
    if (self->stmt->op != JM_OP_REPEAT_SUM) {
        if (!jm_is_const(self->stmt->args[7].expr, &chosen) || chosen < 0 || chosen >= JM_COUNT(orders))
            jm_cce_refuse(e, "a reduction whose order is not one of the four");
        order = jm_cce_format(e, ", AscendC::ReduceOrder::ORDER_%s", orders[chosen]);
    }
    jm_cce_put(e, "AscendC::WholeReduce%s(%s, %s, %s, %s%s);", jm_cce_reduction_name(self->stmt->op),
               self->dst, self->src, fields(self, 2, 2, UINT8_MAX), fields(self, 4, 3, UINT16_MAX), order);
}

static void write_gather_mask(const call *self)
{
    jm_cce *e = self->e;
    const jm_arg *args = self->stmt->args;
    const char *kept = jm_cce_new_name(e, "kept");
    jm_cce_put(e, "uint64_t %s = 0;", kept);
    if (self->stmt->op == JM_OP_PICK) {
        int pattern = (int)(args[2].expr->value.i + args[3].expr->value.i - 1);
        jm_cce_put(
            e,
            "AscendC::GatherMask(%s, %s, uint8_t(%d), true, %s, AscendC::GatherMaskParams(1, 1, 0, 0), %s);",
            self->dst, self->src, pattern, jm_cce_int(e, args[1].ref->cols), kept);
        return;
    }
    const char *bits = jm_cce_tensor_as(e, args[2].ref, jm_size_of(self->dtype) == 2 ? JM_U16 : JM_U32);
    jm_cce_put(e, "AscendC::GatherMask(%s, %s, %s, %s, %s, AscendC::GatherMaskParams(%s, %s, %s), %s);",
               self->dst, self->src, bits, jm_cce_expr(e, args[3].expr), field(self, 4, UINT32_MAX),
               field(self, 5, UINT8_MAX), fields(self, 6, 2, UINT16_MAX), field(self, 8, UINT8_MAX), kept);
}

static void write_fill_lanes(const call *self)
{
    jm_cce *e = self->e;
    const char *lanes = jm_cce_new_name(e, "lanes");
    jm_cce_put(e, "uint64_t %s[] = {uint64_t(%s), 0};", lanes, jm_cce_int(e, self->stmt->args[2].expr));
    jm_cce_put(e, "AscendC::Duplicate(%s, %s, %s, %s, %s, %s);", self->dst,
               jm_cce_expr(e, jm_bitcast(e->module, self->dtype, self->stmt->args[1].expr)), lanes,
               field(self, 3, UINT8_MAX), field(self, 4, UINT16_MAX), field(self, 5, UINT8_MAX));
}

static void write_bilinear(const call *self)
{
    jm_cce *e = self->e;
    const jm_arg *args = self->stmt->args;
    int64_t bytes =
        (jm_element_count(args[2].ref->buffer) + jm_element_count(args[3].ref->buffer)) * JM_CCE_BLOCK;
    const char *work = jm_cce_tensor(e, jm_cce_scratch(e, JM_U8, 0, bytes));
    jm_cce_put(e, "AscendC::PipeBarrier<PIPE_V>();");
    jm_cce_put(e, "AscendC::BilinearInterpolation(%s, %s, %s, %s, uint64_t(%s), %s, %s, %s, %s, %s);",
               self->dst, self->src, words(self, 2), jm_cce_tensor(e, args[3].ref), field(self, 4, UINT8_MAX),
               field(self, 5, UINT8_MAX), jm_cce_expr(e, args[6].expr), fields(self, 7, 2, UINT16_MAX),
               field(self, 9, UINT8_MAX), work);
}

static void write_sort32(const call *self)
{
    jm_cce *e = self->e;
    const jm_expr *count = self->stmt->args[1].ref->cols;
    const jm_expr *groups = jm_with(e->module, JM_FN_FLOORDIV, count, JM_CCE_SORT_GROUP);
    if (!jm_cce_is_multiple(e, count, JM_CCE_SORT_GROUP) || jm_range_of(&e->facts, groups).least > UINT8_MAX)
        jm_cce_refuse(e, "`sort32` of other than up to %d whole groups of %d", UINT8_MAX, JM_CCE_SORT_GROUP);
    jm_cce_put(e, "AscendC::Sort32(%s, %s, %s, %s);", self->dst, self->src, words(self, 2),
               jm_cce_int(e, groups));
}

static void write_merge(const call *self)
{
    jm_cce *e = self->e;
    const char *lists = "", *lengths = "", *name = jm_cce_new_name(e, "lengths");
    int count = 0;
    for (int i = 1; i <= MOST_LISTS; i++) {
        const jm_ref *list = i < self->stmt->arg_count ? self->stmt->args[i].ref : NULL;
        const jm_expr *length = jm_with(e->module, JM_FN_FLOORDIV, list ? list->cols : jm_int(e->module, 0),
                                        RECORD_BYTES / jm_size_of(self->dtype));
        if (jm_range_of(&e->facts, length).least > MOST_RECORDS)
            jm_cce_refuse(e, "a merge of lists of more than %d records", MOST_RECORDS);
        lists =
            jm_cce_format(e, "%s%s%s", lists, i > 1 ? ", " : "", list ? jm_cce_tensor(e, list) : self->src);
        lengths = jm_cce_format(e, jm_is_const(length, NULL) ? "%s%s%s" : "%s%suint16_t(%s)", lengths,
                                i > 1 ? ", " : "", jm_cce_int(e, length));
        count += list != NULL;
    }
    jm_cce_put(e, "const uint16_t %s[] = {%s};", name, lengths);
    jm_cce_put(
        e, "AscendC::MrgSort(%s, AscendC::MrgSortSrcList<%s>(%s), AscendC::MrgSort4Info(%s, false, %d, 1));",
        self->dst, jm_cce_element_type(e, self->dtype), lists, name, (1 << count) - 1);
}

static jm_dtype carrier_of(const jm_cce *e, const jm_stmt *stmt)
{
    const jm_op_info *op = &jm_ops[stmt->op];
    jm_dtype dtype = stmt->args[0].ref->buffer->dtype;
    int size = jm_size_of(dtype);
    if (dtype == JM_F16 || dtype == JM_F32)
        return dtype;
    if (op->dtypes != JM_ANY_DTYPE || (size != 2 && size != 4 && stmt->op != JM_OP_GATHER_BLOCKS))
        jm_cce_refuse(e, "`%s` of %s", op->text, jm_dtype_name(dtype));
    return size == 2 ? JM_U16 : JM_U32;
}

void jm_cce_write_irregular(jm_cce *e, const jm_stmt *stmt)
{
    const jm_arg *args = stmt->args;
    call self = {e, stmt, carrier_of(e, stmt), NULL, NULL};
    const char *dst = self.dst = jm_cce_tensor_as(e, args[0].ref, self.dtype);
    const char *src = self.src =
        stmt->op == JM_OP_FILL_LANES ? NULL : jm_cce_tensor_as(e, args[1].ref, self.dtype);
    switch (stmt->op) {
    case JM_OP_GATHER:
        jm_cce_put(e, "AscendC::Gather(%s, %s, %s, %s, %s);", dst, src, words(&self, 2),
                   field(&self, 3, UINT32_MAX), jm_cce_int(e, args[0].ref->cols));
        break;
    case JM_OP_GATHER_BLOCKS:
        jm_cce_put(e, "AscendC::Gatherb(%s, %s, %s, %s, AscendC::GatherRepeatParams(%s));", dst, src,
                   words(&self, 2), field(&self, 3, UINT8_MAX), fields(&self, 4, 2, UINT8_MAX));
        break;
    case JM_OP_PICK:
    case JM_OP_COMPRESS:
        write_gather_mask(&self);
        break;
    case JM_OP_SPREAD_BLOCKS:
        jm_cce_put(e, "AscendC::Brcb(%s, %s, %s, AscendC::BrcbRepeatParams(%s));", dst, src,
                   field(&self, 2, UINT8_MAX), fields(&self, 3, 2, UINT16_MAX));
        break;
    case JM_OP_FILL_LANES:
        write_fill_lanes(&self);
        break;
    case JM_OP_BLOCK_SUM:
    case JM_OP_BLOCK_MAX:
    case JM_OP_BLOCK_MIN:
        jm_cce_put(e, "AscendC::BlockReduce%s(%s, %s, %s, %s, %s);", jm_cce_reduction_name(stmt->op), dst,
                   src, field(&self, 3, UINT8_MAX), field(&self, 2, UINT8_MAX),
                   fields(&self, 4, 3, UINT16_MAX));
        break;
    case JM_OP_STRIDED_SUM:
        jm_cce_put(e, "AscendC::PipeBarrier<PIPE_V>();");
        jm_cce_put(e, "AscendC::ReduceSum(%s, %s, %s, %s, %s);", dst, src,
                   jm_cce_tensor(e, jm_cce_scratch(e, self.dtype, 0, UINT8_MAX + 1)),
                   fields(&self, 2, 2, UINT8_MAX), field(&self, 4, UINT16_MAX));
        break;
    case JM_OP_BILINEAR:
        write_bilinear(&self);
        break;
    case JM_OP_SORT:
        jm_cce_put(e, "tl::SortPairs(%s, %s, %s);", dst, src,
                   field(&self, 2, (int64_t)UINT8_MAX * JM_CCE_SORT_GROUP));
        break;
    case JM_OP_SORT32:
        write_sort32(&self);
        break;
    case JM_OP_MERGE:
        write_merge(&self);
        break;
    default:
        write_repeat_reduce(&self);
        break;
    }
}
