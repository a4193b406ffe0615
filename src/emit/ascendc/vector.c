/* The regular calls of the Vector unit, for operations that lowering has left or made. */
#include "emit/ascendc/emitter.h"

static const char *count_of(jm_cce *e, const jm_ref *window)
{
    jm_module *module = e->module;
    const jm_expr *rows = jm_with(module, JM_FN_MAX, window->rows, 0),
                  *cols = jm_with(module, JM_FN_MAX, window->cols, 0);
    return jm_cce_int(e, jm_simplify(&e->facts, jm_binary(module, JM_FN_MUL, rows, cols)));
}

/* A call that only moves bits takes them in a dtype of the same size. */
static jm_dtype carrier_of(const jm_ref *ref)
{
    int size = jm_size_of(ref->buffer->dtype);
    return size == 1 ? JM_U8 : size == 2 ? JM_F16 : JM_F32;
}

static const char *operand_as(jm_cce *e, const jm_arg *arg, jm_dtype dtype)
{
    return arg->ref ? jm_cce_tensor_as(e, arg->ref, dtype)
                    : jm_cce_expr(e, jm_bitcast(e->module, dtype, arg->expr));
}

static const char *operands_of(jm_cce *e, const jm_stmt *stmt, int count, jm_dtype dtype)
{
    const char *text = operand_as(e, &stmt->args[0], dtype);
    for (int i = 1; i < count; i++)
        text = jm_cce_format(e, "%s, %s", text, operand_as(e, &stmt->args[i], dtype));
    return text;
}

static void write_map(jm_cce *e, const jm_stmt *stmt)
{
    const jm_ref *dst = stmt->args[0].ref;
    const jm_cce_call *call = &jm_cce_calls[stmt->op];
    const char *operands = operands_of(e, stmt, stmt->arg_count, dst->buffer->dtype);
    const char *count = jm_cce_int(e, dst->cols);
    if (stmt->op != JM_OP_MOVE)
        jm_cce_put(e, "AscendC::%s(%s, %s);",
                   stmt->args[stmt->arg_count - 1].ref ? call->name : call->with_scalar, operands, count);
    else if (jm_cce_is_blocks(e, dst->cols, dst->buffer->dtype))
        jm_cce_put(e, "AscendC::DataCopy(%s, %s);", operands, count);
    else
        jm_cce_put(e, "AscendC::Adds(%s, int16_t(0), %s);", operands, count);
}

static void write_cast(jm_cce *e, const jm_stmt *stmt)
{
    const jm_ref *dst = stmt->args[0].ref, *src = stmt->args[1].ref;
    const char *to = jm_cce_tensor(e, dst), *from = jm_cce_tensor(e, src);
    jm_cce_put(
        e, "AscendC::Cast(%s, %s, AscendC::RoundMode::%s, %s);", to, from,
        jm_cce_cast_mode(e, dst->buffer->dtype, src->buffer->dtype, (jm_rounding)stmt->args[2].expr->value.i),
        jm_cce_int(e, dst->cols));
}

const char *jm_cce_compare_mode(jm_op op)
{
    static const char *const modes[] = {"EQ", "NE", "LT", "LE", "GT", "GE"};
    return modes[jm_ops[op].fn - JM_FN_EQ];
}

static void write_compare(jm_cce *e, const jm_stmt *stmt)
{
    const jm_ref *a = stmt->args[1].ref;
    const char *bits = jm_cce_tensor_as(e, stmt->args[0].ref, JM_U8), *left = jm_cce_tensor(e, a);
    const char *right = operand_as(e, &stmt->args[2], a->buffer->dtype);
    jm_cce_put(e, "AscendC::Compare%s(%s, %s, %s, AscendC::CMPMODE::%s, %s);",
               stmt->args[2].ref ? "" : "Scalar", bits, left, right, jm_cce_compare_mode(stmt->op),
               count_of(e, a));
}

static void write_select(jm_cce *e, const jm_stmt *stmt)
{
    const jm_ref *dst = stmt->args[0].ref;
    jm_dtype dtype = carrier_of(dst);
    const char *to = jm_cce_tensor_as(e, dst, dtype), *bits = jm_cce_tensor_as(e, stmt->args[3].ref, JM_U8);
    const char *a = operand_as(e, &stmt->args[1], dtype), *b = operand_as(e, &stmt->args[2], dtype);
    jm_cce_put(e, "AscendC::Select(%s, %s, %s, %s, AscendC::SELMODE::VSEL_TENSOR_%s_MODE, %s);", to, bits, a,
               b, stmt->args[2].ref ? "TENSOR" : "SCALAR", count_of(e, dst));
}

static const char *shape_of(jm_cce *e, const jm_ref *window)
{
    const char *rows = jm_cce_int(e, window->rows);
    return jm_cce_format(e, "%s, %s", rows, jm_cce_int(e, window->cols));
}

static void write_reduce(jm_cce *e, const jm_stmt *stmt)
{
    const jm_ref *src = stmt->args[1].ref;
    const char *operands = operands_of(e, stmt, 2, src->buffer->dtype);
    jm_cce_put(e, "tl::%sAlong<AscendC::Pattern::Reduce::%s>(%s, %s);", jm_cce_reduction_name(stmt->op),
               jm_equals(stmt->args[2].expr, 1) ? "AR" : "RA", operands, shape_of(e, src));
}

void jm_cce_write_vector(jm_cce *e, const jm_stmt *stmt)
{
    const jm_ref *dst = stmt->args[0].ref;
    const char *operands;
    switch (jm_ops[stmt->op].form) {
    case JM_FORM_MAP:
        write_map(e, stmt);
        break;
    case JM_FORM_CONVERT:
        write_cast(e, stmt);
        break;
    case JM_FORM_COMPARE:
        write_compare(e, stmt);
        break;
    case JM_FORM_SELECT:
        write_select(e, stmt);
        break;
    case JM_FORM_REDUCE:
        write_reduce(e, stmt);
        break;
    case JM_FORM_IOTA:
        operands = operands_of(e, stmt, 3, dst->buffer->dtype);
        jm_cce_put(e, "AscendC::ArithProgression(%s, %s);", operands, count_of(e, dst));
        break;
    case JM_FORM_BROADCAST:
        operands = operands_of(e, stmt, 2, carrier_of(dst));
        jm_cce_put(e, "tl::Repeat<%d>(%s, %s);", jm_equals(stmt->args[2].expr, 1), operands,
                   shape_of(e, dst));
        break;
    case JM_FORM_TRANSPOSE:
        operands = operands_of(e, stmt, 2, carrier_of(dst));
        operands = jm_cce_format(e, "%s, %s", operands, shape_of(e, dst));
        operands = jm_cce_format(e, "%s, %s", operands, jm_cce_int(e, dst->pitch));
        jm_cce_put(e, "tl::Turn(%s, %s);", operands, jm_cce_int(e, stmt->args[1].ref->pitch));
        break;
    default:
        jm_cce_refuse(e, "`%s`", jm_ops[stmt->op].text);
    }
}
