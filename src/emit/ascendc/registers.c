/* The operations of a SIMD function, in the 950's register API. */
#include "emit/ascendc/emitter.h"

static const char *operand(jm_cce *e, const jm_stmt *stmt, int index)
{
    const jm_arg *arg = &stmt->args[index];
    if (!arg->ref)
        return jm_cce_expr(e, arg->expr);
    const char *position = jm_cce_term(e, jm_cce_position(e, arg->ref)),
               *name = jm_cce_buffer(e, arg->ref->buffer);
    if (arg->ref->buffer->space == JM_REGISTERS)
        return name;
    return jm_cce_format(e, "%s + %s", name, position);
}

static void write_call(jm_cce *e, const char *name, const jm_stmt *stmt, int count)
{
    const char *operands = "";
    for (int i = 0; i < count; i++)
        operands = jm_cce_format(e, "%s%s%s", operands, i ? ", " : "", operand(e, stmt, i));
    jm_cce_put(e, "AscendC::Reg::%s(%s);", name, operands);
}

static void write_mask(jm_cce *e, const jm_stmt *stmt)
{
    int64_t bytes = 0;
    jm_is_const(stmt->args[1].expr, &bytes);
    if (bytes != 1 && bytes != 2 && bytes != 4)
        jm_cce_refuse(e, "a mask of lanes of other than 1, 2 or 4 bytes");
    const jm_expr *count = stmt->args[2].expr;
    if (jm_range_of(&e->facts, count).least >= JM_CCE_REPEAT / bytes) {
        jm_cce_put(e, "%s = AscendC::Reg::CreateMask<uint%d_t>();", operand(e, stmt, 0), 8 * (int)bytes);
        return;
    }
    count = jm_with(e->module, JM_FN_MIN, jm_with(e->module, JM_FN_MAX, count, 0), JM_CCE_REPEAT);
    const char *value = jm_cce_int(e, jm_simplify(&e->facts, count)), *lanes = jm_cce_new_name(e, "lanes");
    jm_cce_put(e, "uint32_t %s = %s;", lanes, value);
    jm_cce_put(e, "%s = AscendC::Reg::UpdateMask<uint%d_t>(%s);", operand(e, stmt, 0), 8 * (int)bytes, lanes);
}

static void write_lanewise(jm_cce *e, const jm_stmt *stmt)
{
    static const struct {
        const char *name, *with_scalar;
    } calls[JM_OP_COUNT] = {
        [JM_OP_VADD] = {"Add", "Adds"}, [JM_OP_VSUB] = {"Sub", NULL},       [JM_OP_VMUL] = {"Mul", "Muls"},
        [JM_OP_VDIV] = {"Div", NULL},   [JM_OP_VMAX] = {"Max", "Maxs"},     [JM_OP_VMIN] = {"Min", "Mins"},
        [JM_OP_VABS] = {"Abs", NULL},   [JM_OP_VNEG] = {"Neg", NULL},       [JM_OP_VRELU] = {"Relu", NULL},
        [JM_OP_VEXP] = {"Exp", NULL},   [JM_OP_VLN] = {"Ln", NULL},         [JM_OP_VSQRT] = {"Sqrt", NULL},
        [JM_OP_VAND] = {"And", NULL},   [JM_OP_VOR] = {"Or", NULL},         [JM_OP_VXOR] = {"Xor", NULL},
        [JM_OP_VNOT] = {"Not", NULL},   [JM_OP_VMOV] = {NULL, "Duplicate"},
    };
    int merge = stmt->arg_count - 1, last = merge - 2;
    const char *name = stmt->args[last].ref ? calls[stmt->op].name : calls[stmt->op].with_scalar;
    if (!name || !jm_equals(stmt->args[merge].expr, 0))
        jm_cce_refuse(e, "`%s`%s", jm_ops[stmt->op].text, name ? " that merges" : " with these operands");
    write_call(e, name, stmt, merge);
}

static void write_compare(jm_cce *e, const jm_stmt *stmt)
{
    const char *type = jm_cce_element_type(e, stmt->args[1].ref->buffer->dtype);
    write_call(e,
               jm_cce_format(e, "Compare%s<%s, AscendC::CMPMODE::%s>", stmt->args[2].ref ? "" : "s", type,
                             jm_cce_compare_mode(stmt->op)),
               stmt, 4);
}

static bool has_one_dtype(const jm_stmt *stmt)
{
    return stmt->args[0].ref->buffer->dtype == stmt->args[1].ref->buffer->dtype;
}

void jm_cce_write_registers(jm_cce *e, const jm_stmt *stmt)
{
    jm_op op = stmt->op;
    if (op == JM_OP_PSET)
        write_mask(e, stmt);
    else if (op == JM_OP_VLD || (op == JM_OP_VST && has_one_dtype(stmt)))
        write_call(e, op == JM_OP_VLD ? "LoadAlign" : "StoreAlign", stmt, stmt->arg_count);
    else if (jm_ops[op].form == JM_FORM_LANEWISE)
        write_lanewise(e, stmt);
    else if (op >= JM_OP_VCMP_EQ && op <= JM_OP_VCMP_GE)
        write_compare(e, stmt);
    else if (op == JM_OP_VSEL && jm_element_count(stmt->args[0].ref->buffer) != JM_CCE_BLOCK)
        write_call(e, "Select", stmt, 4);
    else if (op == JM_OP_VCOPY)
        jm_cce_put(e, "%s = %s;", operand(e, stmt, 0), operand(e, stmt, 1));
    else if (op == JM_OP_MEM_BAR)
        jm_cce_put(
            e,
            "AscendC::Reg::LocalMemBar<AscendC::Reg::MemType::VEC_ALL, AscendC::Reg::MemType::VEC_ALL>();");
    else
        jm_cce_refuse(e, "`%s` in a vector function", jm_ops[op].text);
}
