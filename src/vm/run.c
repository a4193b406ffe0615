/* Sets up the launch of one kernel: where its buffers are, and each core's first frame. */
#include "vm/bytecode.h"

static void run_cube(jm_core *core, void *run)
{
    jm_interpret(core, run, JM_CUBE);
}

static void run_vector(jm_core *core, void *run)
{
    jm_interpret(core, run, JM_VECTOR);
}

/* Of one version, with a fractal layout's padding. Sizes have been checked when they were bound. */
static int64_t stored_bytes(const jm_buffer *buffer, const jm_scalar *values)
{
    uint64_t bytes = (uint64_t)jm_size_of(buffer->dtype);
    int plain = buffer->rank;
    if (buffer->layout != JM_ROW_MAJOR) {
        jm_tiling tiling = jm_buffer_tiling(buffer);
        bytes *= (uint64_t)(tiling.rows * tiling.cols);
        plain -= 2;
    }
    for (int d = 0; d < plain; d++)
        bytes *= jm_evaluate(buffer->shape[d], values).bits;
    return (int64_t)bytes;
}

static jm_placement place(const jm_buffer *buffer, const jm_scalar *values)
{
    const jm_buffer *storage = buffer->storage;
    jm_placement placement = {.name = buffer->name,
                              .space = buffer->space,
                              .dtype = buffer->dtype,
                              .tensor = storage->param,
                              .bytes = stored_bytes(storage, values),
                              .versions = storage->versions,
                              .rank = buffer->rank,
                              .loc = buffer->loc};
    int64_t rows = 1, cols = 1;
    for (int d = 0; d < buffer->rank; d++) {
        rows = cols;
        cols = placement.shape[d] = jm_evaluate(buffer->shape[d], values).i;
    }
    placement.tiling = jm_tiling_of(buffer->layout, buffer->dtype, rows, cols);
    placement.address = buffer->space == JM_GM ? 0 : storage->address;
    placement.version_bytes = buffer->space == JM_GM ? placement.bytes : jm_version_bytes(storage);
    return placement;
}

static const jm_scalar *make_image(jm_arena *arena, const jm_core_code *core, const jm_placement *placements,
                                   const jm_scalar *values)
{
    jm_scalar *image = JM_NEW_ARRAY(arena, jm_scalar, core->image.count);
    if (!image)
        return NULL;
    memcpy(image, core->image.items, (size_t)core->image.count * sizeof *image);
    JM_EACH (patch, core->parameters)
        image[patch->word] = values[patch->index];
    JM_EACH (patch, core->placements) {
        const jm_placement *placement = &placements[patch->index];
        memcpy(&image[patch->word], (const void *)&placement, sizeof *image);
    }
    return image;
}

static bool prepare(jm_arena *arena, jm_run *run, jm_launch *launch, const jm_vm_call *call)
{
    const jm_scalar *values = call->values;
    const jm_kernel_code *code = run->code;
    jm_placement *placements = JM_NEW_ARRAY(arena, jm_placement, code->buffers.count + 1);
    if (!placements)
        return false;
    for (int i = 0; i < code->buffers.count; i++) {
        const jm_buffer *buffer = code->buffers.items[i];
        placements[i] = place(buffer, values);
        placements[i].is_hollow = call->steers && !call->steers[buffer->storage->id];
        for (int earlier = 0; earlier < i; earlier++)
            placements[i].is_alias |= code->buffers.items[earlier]->storage == buffer->storage;
    }
    launch->buffers = run->placements = placements;
    launch->buffer_count = code->buffers.count;

    for (jm_core_kind kind = 0; kind < JM_CORE_KINDS; kind++) {
        const jm_core_code *core = &code->cores[kind];
        if (!core->code)
            continue;
        run->images[kind] = make_image(arena, core, placements, values);
        if (!run->images[kind])
            return false;
        launch->program[kind] = kind == JM_CUBE ? run_cube : run_vector;
        launch->frame_bytes = (size_t)jm_max(launch->frame_bytes, core->image.count * sizeof(jm_scalar));
    }
    return true;
}

bool jm_vm_meets_blocks(const jm_bytecode *bytecode, int kernel)
{
    return bytecode->kernels[kernel].meets_blocks;
}

jumar_status jm_vm_run(const jm_bytecode *bytecode, int kernel, int64_t blocks, const jm_vm_call *call,
                       jumar_report *report)
{
    const jm_module *module = bytecode->module;
    const jm_kernel_code *code = &bytecode->kernels[kernel];
    jm_run run = {.code = code,
                  .tiles = call->tiles,
                  .blocks = blocks,
                  .is_observed = call->observer_count > (call->options->profile != NULL),
                  .is_timed = call->options->profile != NULL,
                  .is_checked = !call->options->no_check,
                  .is_poisoned = call->options->poison};
    jm_launch launch = {.name = module->name,
                        .chip = module->chip,
                        .tiles = call->tiles,
                        .blocks = blocks,
                        .cubes = code->kernel->cubes,
                        .vectors = code->kernel->vectors,
                        .vendor_sync = !module->options[JM_NO_VENDOR_SYNC],
                        .syncs_as_upstream = module->dialect == JM_ADAPTER && module->options[JM_AUTO_SYNC],
                        .meets_blocks = code->meets_blocks,
                        .is_mainline = module->dialect == JM_MAINLINE,
                        .tensors = call->tensors,
                        .tensor_count = module->params.count,
                        .context = &run,
                        .task_bytes = code->task_bytes,
                        .options = call->options,
                        .observers = call->observers,
                        .observer_count = call->observer_count,
                        .omitted = call->omitted,
                        .omitted_count = call->omitted_count,
                        .scene = call->scene,
                        .may_defer_loads = true};
    jm_arena arena = {0};
    jumar_status status =
        prepare(&arena, &run, &launch, call) ? jm_npu_run(&launch, report) : JUMAR_NO_MEMORY;
    jm_arena_free(&arena);
    return status;
}
