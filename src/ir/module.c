/* A module's diagnostics, variables and buffers. */
#include "ir/ir.h"

jm_diag jm_refusal(jm_module *module, jm_kind kind, jm_loc loc, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    jm_diag diag = jm_vreport(module->report, JM_FATAL, kind, loc, format, args);
    va_end(args);
    return diag;
}

void jm_stop(jm_module *module)
{
    longjmp(*module->arena->escape, JUMAR_REFUSED);
}

void jm_refuse(jm_module *module, jm_loc loc, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    jm_vreport(module->report, JM_FATAL, JM_INVALID, loc, format, args);
    va_end(args);
    jm_stop(module);
}

jm_diag jm_warn(jm_module *module, jm_loc loc, const char *format, ...)
{
    if (jm_is_reported(module->report, JM_PORTABILITY, loc))
        return (jm_diag){module->report, NULL};
    va_list args;
    va_start(args, format);
    jm_diag diag = jm_vreport(module->report, JM_WARNING, JM_PORTABILITY, loc, format, args);
    va_end(args);
    return diag;
}

jm_var *jm_new_var(jm_module *module, const char *name, jm_var_kind kind, jm_dtype dtype, jm_loc loc)
{
    jm_var *var = JM_NEW(module->arena, jm_var);
    *var = (jm_var){.name = name, .id = module->vars.count, .kind = kind, .dtype = dtype, .loc = loc};
    JM_PUSH(module->arena, module->vars, var);
    return var;
}

jm_buffer *jm_new_buffer(jm_module *module, const char *name, jm_dtype dtype, jm_space space, jm_loc loc)
{
    jm_buffer *buffer = JM_NEW(module->arena, jm_buffer);
    *buffer = (jm_buffer){.name = name,
                          .id = module->buffers.count,
                          .dtype = dtype,
                          .space = space,
                          .storage = buffer,
                          .versions = 1,
                          .address = JM_NO_ADDRESS,
                          .param = -1,
                          .loc = loc};
    JM_PUSH(module->arena, module->buffers, buffer);
    return buffer;
}

static int64_t extent_from_end(const jm_buffer *buffer, int back)
{
    return back <= buffer->rank ? buffer->shape[buffer->rank - back]->value.i : 1;
}

int64_t jm_element_count(const jm_buffer *buffer)
{
    int64_t count = 1;
    for (int back = 1; back <= buffer->rank; back++)
        count *= extent_from_end(buffer, back);
    return count;
}

jm_tiling jm_buffer_tiling(const jm_buffer *buffer)
{
    return jm_tiling_of(buffer->layout, buffer->dtype, extent_from_end(buffer, 2),
                        extent_from_end(buffer, 1));
}

int64_t jm_version_bytes(const jm_buffer *buffer)
{
    jm_tiling tiling = jm_buffer_tiling(buffer);
    int64_t bytes = tiling.rows * tiling.cols * jm_size_of(buffer->dtype);
    for (int back = 3; back <= buffer->rank; back++)
        bytes *= extent_from_end(buffer, back);
    return jm_is_on_chip(buffer->space) ? jm_round_up(bytes, 32) : bytes;
}

int64_t jm_storage_bytes(const jm_buffer *storage)
{
    return storage->versions * jm_version_bytes(storage);
}

bool jm_addresses_meet(const jm_buffer *a, const jm_buffer *b)
{
    return a->space == b->space && a->address != JM_NO_ADDRESS && b->address != JM_NO_ADDRESS &&
           a->address < b->address + jm_storage_bytes(b) && b->address < a->address + jm_storage_bytes(a);
}
