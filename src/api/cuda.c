/* CUDA source for a program, and the plan of each launch. */
#include "api/cuda.h"

#include "api/bind.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    H100_CAPABILITY = 90,
    H100_SHARED_BYTES = 227 << 10,
    RUNTIME_SHARED_BYTES = 1 << 10, /* what runtime/cuda declares itself, with alignment */
    ALIGNMENT = 256,
    MOST_LOG_BYTES = 256 << 20,
    /* How often a split loop should fill the GPU: short thread blocks even out, but each repeats what comes
     * before the loop. */
    WAVES = 256,
    WAVES_WITH_REPEATED_WORK = 4
};

typedef struct request {
    jumar_cuda *cuda;
    jumar_cuda_options options;
    jumar_report *report;
} request;

static void emit(const void *context)
{
    const request *asked = context;
    jumar_cuda *cuda = asked->cuda;
    const jumar_cuda_options *options = &asked->options;
    jumar_report *report = asked->report;
    jm_cuda_target target = {options->capability ? options->capability : H100_CAPABILITY,
                             (options->shared_bytes ? options->shared_bytes : H100_SHARED_BYTES) -
                                 RUNTIME_SHARED_BYTES,
                             options->may_alias, options->workspaces};
    jm_module *module = cuda->module = jm_lower_for_cuda(cuda, &target, report);
    cuda->kernels = jm_emit_cuda(&cuda->source, &cuda->working_text, module, &target);
    cuda->descriptions = JM_NEW_ARRAY(&cuda->arena, jumar_cuda_kernel, module->kernels.count);
    for (int k = 0; k < module->kernels.count; k++) {
        const jm_cuda_kernel *kernel = &cuda->kernels[k];
        cuda->descriptions[k] = (jumar_cuda_kernel){
            kernel->name, kernel->threads, (int32_t)kernel->shared_bytes, kernel->waits, kernel->is_watched};
    }
    module->report = NULL;
}

jumar_status jumar_cuda_emit(const jumar_program *program, const jumar_cuda_options *options,
                             jumar_cuda **result, jumar_report *report)
{
    jumar_cuda *cuda = *result = calloc(1, sizeof *cuda);
    if (!cuda)
        return JUMAR_NO_MEMORY;
    cuda->program = program;
    request asked = {.cuda = cuda, .report = report};
    jm_read_options(&asked.options, sizeof asked.options, options);
    jumar_status status = jm_attempt(&cuda->arena, emit, &asked);
    status = status == JUMAR_OK && cuda->source.failed ? JUMAR_NO_MEMORY : status;
    jm_text_free(&cuda->working_text);
    jumar_report_free(cuda->repeated);
    if (status != JUMAR_OK) {
        jumar_cuda_free(cuda);
        *result = NULL;
    }
    return status;
}

void jumar_cuda_free(jumar_cuda *cuda)
{
    if (!cuda)
        return;
    jm_arena_free(&cuda->arena);
    jm_text_free(&cuda->source);
    free(cuda);
}

const char *jumar_cuda_source(const jumar_cuda *cuda)
{
    return jm_text_string(&cuda->source);
}

const jumar_cuda_kernel *jumar_cuda_kernel_at(const jumar_cuda *cuda, size_t index)
{
    return index < (size_t)cuda->module->kernels.count ? &cuda->descriptions[index] : NULL;
}

int jumar_cuda_aliases(const jumar_program *program, const jumar_arg *args, size_t count)
{
    count = (size_t)jm_min((int64_t)count, program->module->params.count);
    for (size_t a = 0; a < count; a++)
        for (size_t b = 0; program->params[a].is_written && b < count; b++)
            if (a != b && program->params[b].is_tensor &&
                (uintptr_t)args[a].data < (uintptr_t)args[b].data + (uintptr_t)args[b].bytes &&
                (uintptr_t)args[b].data < (uintptr_t)args[a].data + (uintptr_t)args[a].bytes)
                return true;
    return false;
}

static bool fill_words(const jm_module *module, const jumar_arg *args, const jm_scalar *values,
                       uint64_t *words, jumar_report *report)
{
    JM_EACH (buffer, module->buffers) {
        int p = (*buffer)->storage->param;
        int64_t shape[JUMAR_MAX_RANK], bytes;
        if (p < 0)
            continue;
        if (args[p].rank < 0 || (!args[p].data && args[p].bytes > 0) ||
            (uintptr_t)args[p].data % (size_t)jm_size_of((*buffer)->dtype) != 0) {
            jm_report(report, JM_FATAL, JM_INVALID, (*buffer)->loc,
                      "`%s` must be allocated, on a multiple of %d bytes", (*buffer)->name,
                      jm_size_of((*buffer)->dtype));
            return false;
        }
        if (!jm_bind_shape(*buffer, values, shape, &bytes, report))
            return false;
        words[2 * p] = (uintptr_t)args[p].data;
        words[2 * p + 1] = (uint64_t)jm_max(args[p].bytes, 0);
    }
    for (int p = 0; p < module->params.count; p++)
        if (module->params.items[p].scalar)
            words[2 * p] = values[module->params.items[p].scalar->id].bits;
    for (int s = 0; s < module->symbols.count; s++)
        words[2 * module->params.count + s] = values[module->symbols.items[s]->id].bits;
    return true;
}

static int64_t parts_for(const jm_cuda_kernel *kernel, int64_t units, int64_t resident)
{
    if (kernel->split_trips == 0)
        return 1;
    /* Where the trips are unknown, a part may find that it has none. */
    int64_t waves = kernel->repeats || kernel->split_trips < 0 ? WAVES_WITH_REPEATED_WORK : WAVES;
    int64_t parts = kernel->repeats == JM_REPEATS_LOOP ? jm_max(resident / units, 1)
                                                       : jm_ceil_div(waves * resident, units);
    return kernel->split_trips < 0
               ? parts
               : jm_ceil_div(kernel->split_trips, jm_ceil_div(kernel->split_trips, parts));
}

static int64_t take(jumar_cuda_launch *launch, int64_t bytes)
{
    int64_t offset = launch->workspace_bytes;
    launch->workspace_bytes += jm_round_up(bytes, ALIGNMENT);
    return offset;
}

static bool plan_grid(const jm_cuda_kernel *kernel, int64_t blocks, int64_t resident,
                      jumar_cuda_launch *launch, jumar_report *report)
{
    int64_t cores = blocks * kernel->cores, parts = parts_for(kernel, cores, resident);
    int64_t most = kernel->meets_at ? resident : INT32_MAX;
    if (cores > most || resident < kernel->cores) {
        jm_diag diag = jm_report(
            report, JM_FATAL, JM_INVALID, kernel->meets_at ? kernel->meets_at->loc : kernel->source->loc,
            "this kernel needs %" PRId64 " cores at once, and the GPU has room for %" PRId64,
            cores > most ? cores : kernel->cores, cores > most ? most : resident);
        jm_fix(diag, "use a smaller grid, or run this kernel on the CPU engine, with --engine cpu");
        return false;
    }
    launch->thread_blocks = cores * parts;
    if (jm_cuda_takes_turns(kernel))
        launch->thread_blocks = jm_min(launch->thread_blocks, resident / kernel->cores * kernel->cores);

    jm_cuda_header header = {.blocks = (unsigned)blocks, .parts = (unsigned)parts};
    if (kernel->is_watched)
        take(launch,
             (int64_t)sizeof(jm_cuda_status) + (kernel->waits ? blocks * (int64_t)sizeof(jm_cuda_flags) : 0));
    launch->zeroed_bytes = launch->workspace_bytes;
    header.log_bytes = kernel->logs ? jm_min(cores * JM_CUDA_CORE_LOG_BYTES, MOST_LOG_BYTES) : 0;
    header.log_offset = take(launch, kernel->logs ? (int64_t)(header.log_bytes + sizeof(jm_cuda_record)) : 0);
    header.common_offset = take(launch, blocks * kernel->common_bytes);
    header.scratch_offset = take(launch, launch->thread_blocks * kernel->scratch_bytes);
    memcpy(launch->arguments, &header, sizeof header);
    return true;
}

jumar_status jumar_cuda_plan(const jumar_cuda *cuda, size_t index, const jumar_arg *args, size_t count,
                             int32_t resident, jumar_cuda_launch *launch, jumar_report *report)
{
    const jm_module *module = cuda->program->module; /* whose workspaces the caller has made */
    launch->thread_blocks = launch->workspace_bytes = launch->zeroed_bytes = 0;
    if (!jumar_cuda_kernel_at(cuda, index))
        return JUMAR_OK;
    const jm_cuda_kernel *kernel = &cuda->kernels[index];
    if (jm_needs_wide(cuda->program, args, count)) {
        jm_fix(jm_report(report, JM_FATAL, JM_INVALID, kernel->source->loc,
                         "a tensor is too large for this source's 32-bit indices"),
               "emit the program that jumar_program_for gives for these arguments");
        return JUMAR_REFUSED;
    }
    jm_scalar *values = calloc((size_t)module->vars.count + 1, sizeof *values);
    if (!values)
        return JUMAR_NO_MEMORY;
    int64_t blocks;
    bool is_planned =
        jm_bind_arguments(module, args, count, values, report) &&
        fill_words(module, args, values, launch->arguments + sizeof(jm_cuda_header) / 8, report) &&
        jm_bind_grid(module->kernels.items[index], values, &blocks, report) &&
        (blocks == 0 || kernel->cores == 0 || plan_grid(kernel, blocks, resident, launch, report));
    free(values);
    return is_planned ? JUMAR_OK : JUMAR_REFUSED;
}
