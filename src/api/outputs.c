/* Warns of outputs that a call allocates, and then returns as it got them. */
#include "api/program.h"
#include "npu/call.h"

static bool has_error(const jumar_report *report, size_t first)
{
    for (size_t i = first; i < report->count; i++)
        if (report->findings[i]->is_error)
            return true;
    return false;
}

/* Such a store may have reached any tensor. */
static bool stored_by_address(const jumar_program *program, const jumar_arg *args, const bool *is_stored)
{
    for (int p = 0; p < program->module->params.count; p++)
        if (args[p].spans && is_stored[p])
            return true;
    return false;
}

static void warn(const jumar_program *program, int p, jumar_report *report)
{
    const jm_buffer *output = program->module->params.items[p].tensor;
    const jm_loc *store = NULL;
    for (int k = 0; !store && k < program->module->kernels.count; k++)
        store = jm_stores_of(program, k)[p];
    jm_diag diag = jm_report(report, JM_WARNING, JM_UNINITIALIZED, output->loc,
                             "nothing writes the output `%s`, so the call returns whatever its memory held",
                             output->name);
    if (!store) {
        jm_fix(diag, "store the result in `%s`, or see that out_idx names the right parameter", output->name);
        return;
    }
    jm_note(diag, output->loc, "the call allocates it");
    jm_note(diag, *store, "this wrote nothing");
    jm_fix(diag, "see why no core stores here: the grid, the conditions and trip counts, and the indices");
}

void jm_check_outputs(const jumar_program *program, const jumar_arg *args, const bool *is_stored,
                      jumar_report *report, size_t first)
{
    for (int p = 0; p < program->module->params.count; p++) {
        const jumar_param *param = &program->params[p];
        if (is_stored[p] || !param->is_tensor || !args[p].is_fresh || args[p].bytes == 0 ||
            jm_is_workspace(&args[p], param))
            continue;
        if (!has_error(report, first) && !stored_by_address(program, args, is_stored))
            warn(program, p, report);
    }
}
