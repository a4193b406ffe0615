/* Lines, names, expressions and windows as CUDA C++. */
#include "emit/cuda/emitter.h"

#include <inttypes.h>
#include <stdio.h>

enum { LONGEST_NAME = 24 };

const char *jm_cu_format(const jm_emitter *e, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    const char *text = jm_vformat(e->module->arena, format, args);
    va_end(args);
    return text;
}

void jm_cu_line(jm_emitter *e, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    const char *text = jm_vformat(e->module->arena, format, args);
    va_end(args);
    e->depth -= text[0] == '}';
    jm_text_printf(e->out, "%*s%s\n", 4 * e->depth, "", text);
    e->depth += text[0] && text[strlen(text) - 1] == '{';
}

bool jm_cu_runtime_has(jm_emitter *e, jm_runtime_part part, const char *text)
{
    bool has = strstr(jm_cuda_runtime[part], text) != NULL;
    e->preamble->parts |= has ? JM_BIT(part) : 0;
    return has;
}

/* The number makes it unique; of the user's name only letters and digits survive. */
static const char *name_of(const jm_emitter *e, char kind, int id, const char *name)
{
    char plain[LONGEST_NAME + 1] = {0};
    for (int i = 0; i < LONGEST_NAME && name[i]; i++) {
        char lower = (char)(name[i] | ('a' - 'A'));
        plain[i] = (lower >= 'a' && lower <= 'z') || (name[i] >= '0' && name[i] <= '9') ? name[i] : '_';
    }
    return jm_cu_format(e, "%c%d_%s", kind, id, plain);
}

const char *jm_cu_var_name(const jm_emitter *e, const jm_var *var)
{
    return name_of(e, 'v', var->id, var->name);
}

const char *jm_cu_buffer_name(const jm_emitter *e, const jm_buffer *buffer)
{
    return name_of(e, 'b', buffer->id, buffer->name);
}

const char *jm_cu_function_text(jm_emitter *e, jm_fn fn)
{
    const char *name = jm_fns[fn].text;
    if (fn != JM_FN_COPY && !jm_cu_runtime_has(e, JM_PART_SCALAR, jm_cu_format(e, "JM_FUNCTION(%s,", name)))
        jm_cu_refuse(e->module, e->stmt->loc, "the CUDA engine has no function `%s`", name);
    return jm_cu_format(e, "fn_%s", name);
}

static const char *constant_text(const jm_emitter *e, const jm_expr *expr)
{
    const char *type = jm_dtypes[expr->dtype].text;
    uint64_t bits = expr->value.bits;
    if (expr->dtype == JM_BOOL)
        return bits ? "true" : "false";
    if (expr->dtype == JM_I32 && expr->value.i > INT32_MIN)
        return jm_cu_format(e, "%" PRId64, expr->value.i);
    if (expr->dtype == JM_I64 && expr->value.i > INT64_MIN)
        return jm_cu_format(e, "%" PRId64 "ll", expr->value.i);
    return jm_cu_format(e, "bitcast<%s>(0x%" PRIx64 "ull)", type, bits);
}

static const char *call_text(jm_emitter *e, const jm_expr *expr)
{
    const char *text =
        jm_cu_format(e, "%s()(%s", jm_cu_function_text(e, expr->fn), jm_cu_expr_text(e, expr->args[0]));
    for (int i = 1; i < expr->arg_count; i++)
        text = jm_cu_format(e, "%s, %s", text, jm_cu_expr_text(e, expr->args[i]));
    return jm_cu_format(e, "%s)", text);
}

const char *jm_cu_expr_text(jm_emitter *e, const jm_expr *expr)
{
    static const char *const builtins[JM_BUILTIN_COUNT] = {"block_id", "vector_id", "thread_id"};
    switch (expr->kind) {
    case JM_EXPR_CONST:
        return constant_text(e, expr);
    case JM_EXPR_VAR:
        return jm_cu_format(e, "%s%s", jm_cu_var_name(e, expr->var),
                            e->is_slotted[expr->var->id] ? "[slot]" : "");
    case JM_EXPR_BUILTIN:
        return builtins[expr->builtin];
    case JM_EXPR_LOAD:
        return jm_cu_format(e, "%s.get(%s)", jm_cu_version_text(e, expr->ref),
                            jm_cu_offset_text(e, expr->ref));
    case JM_EXPR_CALL:
        return call_text(e, expr);
    case JM_EXPR_CAST:
        return jm_cu_expr_as(e, expr->dtype, expr->args[0]);
    case JM_EXPR_BITCAST:
        return jm_cu_format(e, "bitcast<%s>(%s)", jm_dtypes[expr->dtype].text,
                            jm_cu_expr_text(e, expr->args[0]));
    case JM_EXPR_SELECT:
        return jm_cu_format(e, "(%s ? %s : %s)", jm_cu_expr_as(e, JM_BOOL, expr->args[0]),
                            jm_cu_expr_as(e, expr->dtype, expr->args[1]),
                            jm_cu_expr_as(e, expr->dtype, expr->args[2]));
    default:
        jm_cu_refuse(e->module, e->stmt->loc, "the CUDA engine cannot compute this expression");
    }
}

const char *jm_cu_expr_as(jm_emitter *e, jm_dtype dtype, const jm_expr *expr)
{
    const char *text = jm_cu_expr_text(e, expr);
    return expr->dtype == dtype ? text : jm_cu_format(e, "cast<%s>(%s)", jm_dtypes[dtype].text, text);
}

static bool is_addressed(const jm_emitter *e, const jm_buffer *buffer)
{
    return buffer->space == JM_GM && jm_cuda_is_addressed(e->module, buffer->storage->param);
}

const char *jm_cu_version_text(jm_emitter *e, const jm_ref *ref)
{
    const jm_buffer *buffer = ref->buffer;
    const jm_cuda_buffer *storage = jm_cu_storage_of(e->plan, buffer);
    const char *name = jm_cu_buffer_name(e, buffer);
    if (storage->home == JM_IN_SIMD_REGISTERS)
        jm_cu_refuse(e->module, e->stmt->loc, "the CUDA engine cannot use the SIMD register `%s` as memory",
                     buffer->name);
    if (storage->home == JM_IN_HELD_TILE)
        return jm_cu_format(e, "Own(%s.at(strip, place))", name);
    if (storage->home == JM_IN_THREAD)
        return jm_cu_format(e, "Local<%s, %" PRId64 ">(%s[%s])", jm_dtypes[buffer->dtype].text,
                            jm_version_bytes(buffer->storage) / jm_size_of(buffer->dtype),
                            jm_cu_buffer_name(e, buffer->storage), storage->slots > 1 ? "slot" : "0");
    if (is_addressed(e, buffer))
        return jm_cu_format(e, "%s.from(%s)", name, ref->slot ? jm_cu_expr_text(e, ref->slot) : "0");
    if (!ref->slot || storage->home == JM_IN_TENSOR)
        return name;
    return jm_cu_format(e, "%s.version(%s, %d, %" PRId64 ")", name, jm_cu_expr_text(e, ref->slot),
                        buffer->storage->versions, storage->version_bytes);
}

const char *jm_cu_offset_text(jm_emitter *e, const jm_ref *ref)
{
    jm_module *module = e->module;
    const jm_expr *offset = jm_offset(module, ref);
    if (ref->slot && ref->buffer->space == JM_GM && !is_addressed(e, ref->buffer)) {
        const jm_expr *version = jm_stride(module, ref->buffer, -1);
        offset = jm_binary(module, JM_FN_ADD, offset, jm_binary(module, JM_FN_MUL, version, ref->slot));
    }
    return jm_cu_expr_text(e, offset);
}

/* In fractals, a row that is too long does not run on into the next one. */
static const jm_expr *columns_of(const jm_emitter *e, const jm_ref *ref)
{
    if (jm_space_owner(ref->buffer->space) != JM_CUBE || jm_equals(ref->rows, 1))
        return ref->cols;
    int64_t stored = jm_cu_tile_of(ref->buffer).cols;
    if (!jm_equals(ref->pitch, stored) || jm_range_of(&e->plan->facts, ref->cols).most <= stored)
        return ref->cols;
    return jm_binary(e->module, JM_FN_MIN, ref->cols, jm_int(e->module, stored));
}

const char *jm_cu_window_text(jm_emitter *e, const jm_ref *ref)
{
    return jm_cu_format(e, "Window(%s, %s, %s, %s, %s, %s)", jm_cu_version_text(e, ref),
                        jm_cu_offset_text(e, ref), jm_cu_expr_text(e, ref->rows),
                        jm_cu_expr_text(e, columns_of(e, ref)), jm_cu_expr_text(e, ref->pitch),
                        jm_cu_expr_text(e, ref->step));
}
