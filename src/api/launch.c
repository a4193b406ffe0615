/* Launching a program on the virtual NPU. */
#include "api/bind.h"
#include "api/program.h"
#include "api/trial.h"
#include "check/check.h"
#include "npu/call.h"
#include "timing/timing.h"
#include "vm/vm.h"

#include <stdlib.h>

const char *jumar_available_isas(void)
{
    return jm_available_isas();
}

static jm_scalar *new_values(const jm_module *module)
{
    return calloc((size_t)module->vars.count + 1, sizeof(jm_scalar));
}

static jumar_status finish(jumar_status status, const jumar_report *report)
{
    return report->out_of_memory ? JUMAR_NO_MEMORY : status;
}

jumar_status jumar_infer_shapes(const jumar_program *program, jumar_arg *args, size_t count,
                                jumar_report *report)
{
    jumar_status status = jumar_program_for(program, args, count, &program, report);
    if (status != JUMAR_OK)
        return status;
    const jm_module *module = program->module;
    jm_scalar *values = new_values(module);
    if (!values)
        return JUMAR_NO_MEMORY;
    bool is_bound = jm_bind_arguments(module, args, count, values, report);
    for (size_t p = 0; is_bound && p < count; p++) {
        const jm_buffer *tensor = module->params.items[p].tensor;
        if (tensor && args[p].rank < 0) {
            is_bound = jm_bind_shape(tensor, values, args[p].shape, &args[p].bytes, report);
            args[p].rank = is_bound ? tensor->rank : -1;
        }
    }
    free(values);
    return finish(is_bound ? JUMAR_OK : JUMAR_REFUSED, report);
}

static bool bind_tensors(const jumar_program *program, const jumar_arg *args, const jm_vm_call *call,
                         jm_tensor *tensors, jumar_report *report)
{
    for (int p = 0; p < program->module->params.count; p++) {
        const jm_buffer *tensor = program->module->params.items[p].tensor;
        int64_t shape[JUMAR_MAX_RANK], bytes;
        tensors[p].name = program->params[p].name;
        if (!tensor)
            continue;
        bool lacks_data = !args[p].data && args[p].bytes > 0;
        if (lacks_data && call->steers && program->params[p].steers) {
            jm_fix(jm_report(report, JM_FATAL, JM_INVALID, tensor->loc,
                             "a branch or an address depends on what `%s` holds, so it is needed even with "
                             "values off",
                             tensor->name),
                   "pass a real tensor for it");
            return false;
        }
        if (args[p].rank < 0 || (lacks_data && !call->steers)) {
            jm_report(report, JM_FATAL, JM_INVALID, tensor->loc, "`%s` has not been allocated", tensor->name);
            return false;
        }
        if (!jm_bind_shape(tensor, call->values, shape, &bytes, report))
            return false;
        tensors[p] = jm_tensor_of(&args[p], &program->params[p]);
    }
    return true;
}

/* Every grid is checked before any kernel runs, so that a refused call has changed nothing. */
static jumar_status run_kernels(const jumar_program *program, const jm_vm_call *call, jm_tensor *tensors,
                                const jm_trial *trial, jumar_report *report)
{
    const jm_module *module = program->module;
    int64_t blocks;
    JM_EACH (kernel, module->kernels)
        if (!jm_bind_grid(*kernel, call->values, &blocks, report))
            return JUMAR_REFUSED;

    jumar_status status = JUMAR_OK;
    for (int k = 0; k < module->kernels.count && status == JUMAR_OK; k++) {
        jm_bind_grid(module->kernels.items[k], call->values, &blocks, report);
        if (blocks == 0)
            continue;
        if (trial->is_brief && !jm_vm_meets_blocks(program->bytecode, k))
            blocks = 1;
        status = jm_vm_run(program->bytecode, k, blocks, call, report);
        /* The checker does not carry what is defined from one kernel to the next. */
        for (int p = 0; p < module->params.count; p++)
            tensors[p].is_fresh &= !jm_stores_of(program, k)[p];
    }
    return status;
}

jumar_status jm_launch_trial(const jumar_program *program, const jumar_arg *args, size_t count,
                             const jm_trial *trial, jumar_report *report)
{
    const jm_module *module = program->module;
    const jumar_launch_options *options = &trial->options;
    jm_scalar *values = new_values(module);
    jm_tensor *tensors = calloc((size_t)module->params.count + 1, sizeof *tensors);
    bool *is_stored = calloc((size_t)module->params.count + 1, sizeof *is_stored);
    size_t first_finding = report->count;
    jm_observer checker = jm_checker_for(is_stored), clock = jm_clock_for(options->profile);
    const jm_observer *observers[] = {&checker, &clock};
    jm_vm_call call = {.values = values,
                       .tensors = tensors,
                       .tiles = jm_find_tile_library(options->isa),
                       .options = options,
                       .observers = observers + (options->no_check != 0),
                       .observer_count = !options->no_check + (options->profile != NULL),
                       .steers = options->no_values ? program->steers : NULL,
                       .omitted = trial->omitted,
                       .omitted_count = trial->omitted_count,
                       .scene = trial->scene};

    jumar_status status = JUMAR_REFUSED;
    jm_stand_ins stand_ins = {0};
    if (!values || !tensors || !is_stored)
        status = JUMAR_NO_MEMORY;
    else if (jm_check_options(options, call.tiles, report) &&
             jm_bind_arguments(module, args, count, values, report) &&
             bind_tensors(program, args, &call, tensors, report))
        status = !options->no_values || jm_stand_in(&stand_ins, program, tensors)
                     ? run_kernels(program, &call, tensors, trial, report)
                     : JUMAR_NO_MEMORY;
    if (status == JUMAR_OK && !options->no_check && !trial->is_brief)
        jm_check_outputs(program, args, is_stored, report, first_finding);
    jm_free_stand_ins(&stand_ins);
    free(is_stored);
    free(values);
    free(tensors);
    return finish(status, report);
}

jumar_status jm_launch_whole(const jumar_program *program, const jumar_arg *args, size_t count,
                             const jm_trial *trial, jumar_report *report)
{
    return (trial->options.profile ? jm_launch_timed : jm_launch_trial)(program, args, count, trial, report);
}

jumar_status jumar_launch(const jumar_program *program, const jumar_arg *args, size_t count,
                          const jumar_launch_options *options, jumar_report *report)
{
    jm_trial whole = {0};
    jm_read_options(&whole.options, sizeof whole.options, options);
    if (whole.options.dump)
        *whole.options.dump = NULL;
    jumar_status status = jumar_program_for(program, args, count, &program, report);
    if (status != JUMAR_OK)
        return status;
    whole.options.poison = whole.options.poison && !whole.options.no_values;
    if (whole.options.dump)
        return jm_launch_dumping(program, args, count, whole, report);
    return jm_launch_whole(program, args, count, &whole, report);
}
