/* The scalar unit: single elements, and what it prints. */
#include "ascendc/bridge.h"
#include "npu/print.h"

enum { MOST_VALUES = 64 };

/* False on a core that passes over the access. */
static bool find_element(jm_ac_core *core, const jumar_ac_tensor *tensor, int64_t index, jm_view *element)
{
    jumar_ac_tensor found = jm_ac_find(core, tensor, JM_BIT(JM_GM) | JM_BIT(JM_UB));
    if (found.buffer->memory == JM_UB && !jm_ac_is_for(core, JM_VECTOR))
        return false;
    jm_ac_check_alignment(core, &found, jm_ac_size(found));
    *element = jm_ac_row(found, 1).view;
    assert(element->buffer);
    element->offset = (int64_t)((uint64_t)element->offset + (uint64_t)index);
    return true;
}

/* The value goes on in the host's registers, where the checker cannot follow it. */
static void warn_of_undefined(jm_ac_core *core, const jm_view *element)
{
    jm_fix(JM_AC_REPORT(core, JM_WARNING, JM_UNINITIALIZED, "this reads an undefined element of `%s`",
                        element->buffer->name),
           "write it first, unless the value is never used");
}

uint64_t jumar_ac_load(jumar_ac_site at, const jumar_ac_tensor *tensor, int64_t index)
{
    jm_ac_core *core = jm_ac_enter(at);
    jm_view element;
    jm_scalar value;
    jm_origin origin;
    if (!core || !find_element(core, tensor, index, &element))
        return 0;
    if (!jm_core_load(core->npu, &element, &core->site->loc, &value, &origin))
        jm_ac_stop(core);
    if (origin && core->run->launch.is_ascendc)
        warn_of_undefined(core, &element);
    return value.bits;
}

void jumar_ac_store(jumar_ac_site at, const jumar_ac_tensor *tensor, int64_t index, uint64_t bits)
{
    jm_ac_core *core = jm_ac_enter(at);
    jm_view element;
    if (!core || !find_element(core, tensor, index, &element))
        return;
    if (element.buffer->space == JM_GM && !core->run->has_written)
        core->run->has_written = true;
    if (!jm_core_store(core->npu, &element, &core->site->loc, jm_scalar_wrap(element.buffer->dtype, bits), 0))
        jm_ac_stop(core);
}

/* ---- Printing ---- */

static jm_operand text_of(const char *text)
{
    return (jm_operand){.dtype = JM_TEXT_OPERAND, .text = text ? text : "(null)"};
}

static jm_instruction printf_of(jm_ac_core *core, const char *format, const jumar_ac_tensor *values,
                                int count, jm_operand *operands)
{
    if (count >= MOST_VALUES)
        jm_ac_refuse(core, JM_INVALID, "use several calls", "printf takes fewer than %d values", MOST_VALUES);
    operands[0] = text_of(format);
    for (int i = 0; i < count; i++)
        operands[i + 1] = values[i].dtype == JUMAR_AC_OTHER
                              ? text_of((const char *)(intptr_t)values[i].offset)
                              : jm_ac_row(values[i], 1);
    return (jm_instruction){.op = JM_OP_PRINTF, .operand_count = count + 1, .operands = operands};
}

void jumar_ac_print(jumar_ac_site at, const char *format, const jumar_ac_tensor *values, int count)
{
    jm_ac_core *core = jm_ac_enter(at);
    jm_operand operands[MOST_VALUES];
    if (core)
        jm_ac_issue(core, JM_OP_PRINTF, JM_PIPE_S, operands,
                    printf_of(core, format, values, count, operands).operand_count);
}

void jumar_ac_fail(jumar_ac_site at, const char *what, const char *format, const jumar_ac_tensor *values,
                   int count)
{
    jm_ac_core *core = jm_ac_enter(at);
    if (!core)
        return;
    jm_operand operands[MOST_VALUES];
    jm_instruction message = printf_of(core, format, values, count, operands);
    jm_text text = {0}, problem = {0};
    const char *detail = jm_print_values(&text, &message, &problem) ? jm_text_string(&text) : format;
    JM_AC_REPORT(core, JM_FATAL, JM_INVALID, "%s%s%.*s", what, *detail ? ": " : "",
                 (int)strcspn(detail, "\n"), detail);
    jm_text_free(&text);
    jm_text_free(&problem);
    jm_ac_stop(core);
}

void jumar_ac_dump(jumar_ac_site at, const jumar_ac_tensor *tensor, int64_t tag, int64_t count,
                   const uint32_t *shape, int rank)
{
    enum { FIXED = 3 };
    jm_ac_core *core = jm_ac_enter(at);
    if (!core)
        return;
    jumar_ac_tensor found =
        jm_ac_find(core, tensor, JM_BIT(JM_GM) | JM_BIT(JM_UB) | JM_BIT(JM_L1) | JM_BIT(JM_L0C));
    if (!jm_ac_is_for(core, jm_space_owner((jm_space)found.buffer->memory)))
        return;
    jm_operand operands[FIXED + JUMAR_MAX_RANK] = {jm_ac_row(found, 1), jm_ac_int(tag), jm_ac_int(count)};
    rank = (int)jm_max(0, jm_min(rank, JUMAR_MAX_RANK));
    for (int d = 0; d < rank; d++)
        operands[FIXED + d] = jm_ac_int(shape[d]);
    jm_ac_issue(core, JM_OP_DUMP, JM_PIPE_S, operands, FIXED + rank);
}
