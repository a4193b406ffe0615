/* Launching a program's compiled Ascend C on the virtual NPU. */
#include "api/source.h"
#include "emit/ascendc/ascendc.h"
#include "timing/timing.h"
#include "vm/vm.h"

#include <stdlib.h>

/* `args` has a place for each size after the parameters. Compiled code may store through raw pointers, which
 * the checker does not see, so a kernel that has run is taken to have stored whatever it may. */
static jumar_status run_kernels(const jumar_program *program, jumar_ac_body *const *bodies, jumar_arg *args,
                                const int64_t *blocks, bool *is_stored, const jumar_launch_options *options,
                                jumar_report *report)
{
    const jm_module *module = program->module;
    jumar_status status = JUMAR_OK;
    for (int k = 0; k < module->kernels.count && status == JUMAR_OK; k++) {
        if (blocks[k] == 0)
            continue;
        jumar_ac_call call = {.size = sizeof call,
                              .version = JUMAR_AC_VERSION,
                              .name = module->name,
                              .chip = module->chip->model,
                              .blocks = blocks[k],
                              .bodies = {bodies[k], bodies[k]},
                              .context = args,
                              .args = args,
                              .params = program->params,
                              .count = (size_t)module->params.count,
                              .task_type = jm_ascendc_task_type(module->kernels.items[k]),
                              .no_vendor_sync = module->options[JM_NO_VENDOR_SYNC],
                              .independent_blocks = !jm_vm_meets_blocks(program->bytecode, k),
                              .dialect = module->dialect == JM_ADAPTER ? JUMAR_AC_ADAPTER : JUMAR_AC_MAINLINE,
                              .continues_profile = true};
        status = jumar_ac_launch(&call, options, report);
        for (int p = 0; p < module->params.count; p++) {
            is_stored[p] |= jm_stores_of(program, k)[p] != NULL;
            args[p].is_fresh = is_stored[p] ? 0 : args[p].is_fresh;
        }
    }
    return status;
}

jumar_status jumar_source_launch(const jumar_source *source, jumar_ac_body *const *bodies,
                                 const jumar_arg *args, size_t count, const jumar_launch_options *options,
                                 jumar_report *report)
{
    const jm_module *module = source->program->module;
    size_t kernels = (size_t)module->kernels.count, symbols = (size_t)module->symbols.count;
    int64_t *blocks = calloc(kernels + symbols + 1, sizeof *blocks),
            *sizes = blocks ? blocks + kernels : NULL;
    jumar_arg *all = calloc(count + symbols + 1, sizeof *all);
    bool *is_stored = calloc(count + 1, sizeof *is_stored);
    size_t first_finding = report->count;
    jumar_status status = blocks && all && is_stored
                              ? jumar_source_plan(source, args, count, blocks, sizes, report)
                              : JUMAR_NO_MEMORY;
    jumar_launch_options whole;
    jm_read_options(&whole, sizeof whole, options);
    if (whole.profile)
        jm_clear_profile(whole.profile);
    if (status == JUMAR_OK) {
        for (size_t i = 0; i < count + symbols; i++)
            all[i] = i < count ? args[i] : (jumar_arg){.integer = sizes[i - count]};
        status = run_kernels(source->program, bodies, all, blocks, is_stored, &whole, report);
    }
    if (status == JUMAR_OK && !whole.no_check)
        jm_check_outputs(source->program, args, is_stored, report, first_finding);
    free(is_stored);
    free(blocks);
    free(all);
    return report->out_of_memory ? JUMAR_NO_MEMORY : status;
}
