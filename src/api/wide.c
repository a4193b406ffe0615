/* Chooses between a program and its twin with 64-bit indices. */
#include "api/program.h"

#include <stdatomic.h>

/* Its storage decides, since strides and addresses reach further than a shape. */
static bool is_large(const jm_buffer *tensor, const jumar_arg *arg)
{
    bool found = arg->bytes >= JM_LARGE_COUNT * jm_size_of(tensor->dtype);
    for (int64_t i = 0; arg->spans && i < arg->span_count && !found; i++)
        found = arg->spans[i].end - arg->spans[i].begin >= JM_LARGE_COUNT;
    return found;
}

bool jm_needs_wide(const jumar_program *program, const jumar_arg *args, size_t count)
{
    const jm_module *module = program->module;
    for (size_t p = 0; program->may_need_wide && count == (size_t)module->params.count && p < count; p++)
        if (module->params.items[p].tensor && args[p].rank >= 0 &&
            is_large(module->params.items[p].tensor, &args[p]))
            return true;
    return false;
}

/* The twin's warnings were given when the program was compiled. Threads that race to make it keep the first.
 */
static jumar_status make_twin(jumar_program *program, jumar_report *report)
{
    jumar_report findings = {0};
    jumar_program *made = NULL, *known = NULL;
    jumar_status status = jm_compile_wide(program, &made, &findings);
    for (size_t i = 0; i < findings.count; i++)
        if (findings.findings[i]->is_fatal)
            jm_report_copy(report, findings.findings[i]);
    jumar_report_clear(&findings);
    if (!atomic_compare_exchange_strong(&program->wide, &known, made))
        jumar_program_free(made);
    return status;
}

jumar_status jumar_program_for(const jumar_program *program, const jumar_arg *args, size_t count,
                               const jumar_program **chosen, jumar_report *report)
{
    *chosen = program;
    if (!jm_needs_wide(program, args, count))
        return JUMAR_OK;
    jumar_status status = program->wide ? JUMAR_OK : make_twin((jumar_program *)program, report);
    if (status == JUMAR_OK)
        *chosen = program->wide;
    return status;
}
