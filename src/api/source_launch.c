/* Launching a program's compiled Ascend C on the virtual NPU. */
#include "api/source.h"
#include "emit/ascendc/ascendc.h"
#include "timing/timing.h"
#include "vm/vm.h"

#include <stdlib.h>

static void note_written(void *args, const jm_ref *ref, jm_effect effect)
{
    if (ref->buffer->space == JM_GM && effect & JM_WRITES)
        ((jumar_arg *)args)[ref->buffer->storage->param].is_fresh = false;
}

/* `args` has a place for each size after the parameters. */
static jumar_status run_kernels(const jumar_program *program, jumar_ac_body *const *bodies, jumar_arg *args,
                                const int64_t *blocks, const jumar_launch_options *options,
                                jumar_report *report)
{
    const jm_module *module = program->module;
    jumar_status status = JUMAR_OK;
    for (int k = 0; k < module->kernels.count && status == JUMAR_OK; k++) {
        const jm_kernel *kernel = module->kernels.items[k];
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
                              .task_type = jm_ascendc_task_type(kernel),
                              .no_vendor_sync = module->options[JM_NO_VENDOR_SYNC],
                              .independent_blocks = !jm_vm_meets_blocks(program->bytecode, k),
                              .dialect = module->dialect == JM_ADAPTER ? JUMAR_AC_ADAPTER : JUMAR_AC_MAINLINE,
                              .continues_profile = true};
        if (blocks[k] > 0)
            status = jumar_ac_launch(&call, options, report);
        jm_visit_block(&(jm_visitor){args, .ref = note_written}, &kernel->body);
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
    jumar_status status =
        blocks && all ? jumar_source_plan(source, args, count, blocks, sizes, report) : JUMAR_NO_MEMORY;
    jumar_launch_options whole;
    jm_read_options(&whole, sizeof whole, options);
    if (whole.profile)
        jm_clear_profile(whole.profile);
    if (status == JUMAR_OK) {
        for (size_t i = 0; i < count + symbols; i++)
            all[i] = i < count ? args[i] : (jumar_arg){.integer = sizes[i - count]};
        status = run_kernels(source->program, bodies, all, blocks, &whole, report);
    }
    free(blocks);
    free(all);
    return status;
}
