/* printf, dumps and assertions. */
#include "emit/ascendc/emitter.h"

static const char *printed(jm_cce *e, const jm_arg *arg, char conversion)
{
    if (arg->ref)
        return jm_cce_format(e, "%s(%s.GetPhyAddr())", conversion == 'p' ? "(void *)" : "uint64_t",
                             jm_cce_tensor(e, arg->ref));
    jm_dtype dtype = arg->expr->dtype;
    return jm_cce_expr(e, jm_size_of(dtype) < 4
                              ? jm_cast(e->module, jm_is_float(dtype) ? JM_F32 : JM_I32, arg->expr)
                              : arg->expr);
}

/* The script's format need not say how wide its values are, but the chip's must. */
static void write_printf(jm_cce *e, const jm_stmt *stmt)
{
    const char *format = "", *values = "", *text = stmt->args[0].text;
    for (const jm_arg *arg = stmt->args + 1; arg < stmt->args + stmt->arg_count; arg++) {
        const char *mark = strchr(text, '%');
        while (mark && mark[1] == '%')
            mark = strchr(mark + 2, '%');
        const char *length = mark ? mark + 1 + strspn(mark + 1, "-+ #.0123456789") : text;
        const char *conversion = mark ? length + strspn(length, "hlz") : text;
        bool is_long = mark && *conversion && strchr("diuxXo", *conversion) &&
                       (arg->ref || jm_size_of(arg->expr->dtype) == 8);
        format = jm_cce_format(e, "%s%.*s%s", format, (int)(length - text), text, is_long ? "ll" : "");
        values = jm_cce_format(e, "%s, %s", values, printed(e, arg, *conversion));
        text = conversion;
    }
    jm_cce_put(e, "AscendC::printf(%s%s);", jm_cce_quote(e, jm_cce_format(e, "%s%s", format, text)), values);
}

static void write_dump(jm_cce *e, const jm_stmt *stmt)
{
    enum { SHAPE = 3 };
    const jm_ref *src = stmt->args[0].ref;
    if (src->buffer->space > JM_L0C || src->buffer->space == JM_L0A || src->buffer->space == JM_L0B)
        jm_cce_refuse(e, "a dump of `%s`, which is in %s,", src->buffer->name,
                      jm_space_name(src->buffer->space));
    const char *tensor = jm_cce_tensor(e, src), *tag = jm_cce_int(e, stmt->args[1].expr);
    const char *count = jm_cce_int(e, stmt->args[2].expr), *shape = "";
    if (stmt->arg_count == SHAPE) {
        jm_cce_put(e, "AscendC::DumpTensor(%s, %s, %s);", tensor, tag, count);
        return;
    }
    for (int i = SHAPE; i < stmt->arg_count; i++)
        shape = jm_cce_format(e, "%s%suint32_t(%s)", shape, i > SHAPE ? ", " : "",
                              jm_cce_int(e, stmt->args[i].expr));
    const char *name = jm_cce_new_name(e, "shape");
    jm_cce_put(e, "const uint32_t %s[] = {%s};", name, shape);
    jm_cce_put(e, "AscendC::DumpTensor(%s, %s, %s, AscendC::ShapeInfo(%d, %s));", tensor, tag, count,
               stmt->arg_count - SHAPE, name);
}

void jm_cce_write_debug(jm_cce *e, const jm_stmt *stmt)
{
    if (stmt->op == JM_OP_PRINTF)
        write_printf(e, stmt);
    else if (stmt->op == JM_OP_DUMP)
        write_dump(e, stmt);
    else
        jm_cce_put(e, "ascendc_assert((%s), \"%%s\", %s);", jm_cce_expr(e, stmt->args[0].expr),
                   jm_cce_quote(e, stmt->args[1].text));
}
