/* A module as CUDA source: the runtime that it needs, then a __global__ function for each kernel, in which
 * each thread block is one core. */
#include "emit/cuda/emitter.h"

#include "cuda/launch.h"

#include <inttypes.h>

enum { OLDEST_CAPABILITY = 80, MOST_THREADS = 1024, REGISTERS_OF_A_PAIR = 80, SPARE_BYTES = 1024 };

static bool is_in_fractals(const jm_emitter *e, const jm_buffer *buffer)
{
    return jm_cu_storage_of(e->plan, buffer)->is_exact ||
           (buffer->space == JM_UB && buffer->layout != JM_ROW_MAJOR);
}

static const char *layout_text(const jm_emitter *e, const jm_buffer *buffer)
{
    const jm_cuda_buffer *storage = jm_cu_storage_of(e->plan, buffer);
    jm_tiling tile = jm_cu_tile_of(buffer);
    const char *shape = jm_cu_format(e, "%" PRId64 ", %" PRId64, jm_max(tile.rows, 1), jm_max(tile.cols, 1));
    if (storage->panel_bytes)
        return jm_cu_format(e, "Panels<%s, %s, %d>", jm_dtypes[buffer->dtype].text, shape,
                            storage->panel_bytes);
    jm_tiling stored = jm_tiling_of(jm_cu_chip_layout(e->plan, buffer), buffer->dtype, tile.rows, tile.cols);
    if (!is_in_fractals(e, buffer) || stored.layout == JM_ROW_MAJOR)
        return "RowMajor";
    /* Where columns of fractals come first, each row may as well be a fractal: they need no padding then. */
    bool columns_first = stored.layout == JM_NZ || stored.layout == JM_ACC,
         columns_inside = stored.layout == JM_ZN;
    int height = columns_first ? 1 : columns_inside ? stored.c0 : 16, width = columns_inside ? 16 : stored.c0;
    return jm_cu_format(e, "Fractals<%s, %d, %d, %d, %d, %d, %d>", shape, height, width,
                        (int)stored.rows / height, (int)stored.cols / width, columns_first, columns_inside);
}

static void declare_in_memory(jm_emitter *e, const jm_buffer *buffer)
{
    const jm_cuda_buffer *storage = jm_cu_storage_of(e->plan, buffer);
    int64_t size = storage->reach / jm_size_of(buffer->dtype);
    if (storage->panel_bytes || is_in_fractals(e, buffer)) {
        /* Whole tiles, as many as there is room for. */
        jm_tiling tile = jm_cu_tile_of(buffer);
        jm_layout layout = storage->panel_bytes ? JM_NZ : jm_cu_chip_layout(e->plan, buffer);
        jm_tiling padded = jm_tiling_of(layout, buffer->dtype, tile.rows, tile.cols);
        size = jm_min(size / jm_max(padded.rows * padded.cols, 1) * tile.rows * tile.cols,
                      jm_element_count(buffer));
    }
    const char *home = storage->home == JM_IN_SHARED    ? "shared_memory"
                       : storage->home == JM_IN_SCRATCH ? "scratch"
                                                        : "common";
    if (storage->vector_bytes)
        home = jm_cu_format(e, "common + vector_id * %" PRId64, storage->vector_bytes);
    jm_cu_line(e, "const Buffer<%s, %" PRId64 ", %s> %s(%s + %" PRId64 ");", jm_dtypes[buffer->dtype].text,
               size, layout_text(e, buffer), jm_cu_buffer_name(e, buffer), home, storage->offset);
    if (buffer == buffer->storage && storage->is_tracked)
        jm_cu_line(e, "Arrivals arrivals_%d;", buffer->id);
}

static void declare_buffer(jm_emitter *e, const jm_buffer *buffer)
{
    const jm_cuda_buffer *storage = jm_cu_storage_of(e->plan, buffer);
    const char *name = jm_cu_buffer_name(e, buffer);
    bool is_storage = buffer == buffer->storage;
    if (storage->home == JM_UNUSED || !(is_storage || e->plan->buffers.items[buffer->id].is_named))
        return;
    if (storage->home == JM_IN_TENSOR) {
        int word = 2 * buffer->storage->param;
        jm_cu_line(e, "const %s<%s> %s(words[%d], words[%d]);",
                   jm_cuda_is_addressed(e->module, buffer->storage->param) ? "Allocations" : "Tensor",
                   jm_dtypes[buffer->dtype].text, name, word, word + 1);
    } else if (storage->home == JM_IN_ACCUMULATOR) {
        jm_cu_line(e, "%s %s = {};",
                   jm_cu_accumulator_type(e, buffer->dtype, jm_cu_accumulator_shape(buffer)), name);
    } else if (storage->home == JM_IN_HELD_TILE) {
        jm_cu_line(e, "Held<%s, %s> %s = {};", jm_dtypes[buffer->dtype].text,
                   jm_cu_grid_text(e, jm_cu_grid_of(buffer)), name);
    } else if (storage->home == JM_IN_SIMD_REGISTERS && is_storage) {
        jm_cu_line(e, "u64 %s[%" PRId64 "] = {};", name, jm_cu_register_count(buffer));
    } else if (storage->home == JM_IN_THREAD && is_storage) {
        jm_cu_line(e, "alignas(8) %s %s[%d][%" PRId64 "];", jm_dtypes[buffer->dtype].text, name,
                   storage->slots, jm_version_bytes(buffer) / jm_size_of(buffer->dtype));
    } else if (storage->home <= JM_IN_COMMON) {
        declare_in_memory(e, buffer);
    }
}

static void emit_core(jm_emitter *e, const jm_plan *plan, bool is_one_of_many)
{
    e->plan = plan;
    e->pending = jm_cu_nothing_pending(e);
    JM_EACH (buffer, e->module->buffers)
        if ((*buffer)->id < plan->buffers.count)
            declare_buffer(e, *buffer);
    jm_cu_emit_block(e, plan->body);
    if (is_one_of_many)
        jm_cu_settle(e);
}

static void declare_scalar(jm_emitter *e, const jm_var *var, int word)
{
    const char *type = jm_dtypes[var->dtype].text;
    jm_cu_line(e, "const %s %s = bitcast<%s>(words[%d]);", type, jm_cu_var_name(e, var), type, word);
}

/* They last from one turn to the next. */
static void declare_maps(jm_emitter *e, const jm_plan *plan)
{
    int count = 0;
    JM_EACH (buffer, plan->buffers)
        if (buffer->has_map && ++count)
            jm_cu_line(e, "TensorMap map_%d(&scratch[%" PRId64 "]);", (int)(buffer - plan->buffers.items),
                       buffer->map_offset);
    if (count && jm_cu_runtime_has(e, JM_PART_BULK, "struct Ring"))
        jm_cu_line(e, "Ring ring;");
}

/* Two Cube cores on a multiprocessor hide each other's waits, but must make do with half its registers. */
static bool suits_a_pair(const jm_plan *plan)
{
    return plan->kind == JM_CUBE && plan->registers <= REGISTERS_OF_A_PAIR &&
           plan->shared_bytes <= plan->target->shared_bytes / 2 - SPARE_BYTES;
}

static void emit_function(jm_emitter *e, const jm_plan *plans, int count)
{
    jm_module *module = e->module;
    jm_cuda_kernel *kernel = e->kernel;
    int cubes = count && plans[0].kind == JM_CUBE, vectors = kernel->cores - cubes;
    kernel->waits = jm_find_in_block(&kernel->source->body, jm_cu_is_sync, NULL);
    jm_cu_line(e, "extern \"C\" __global__ void __launch_bounds__(%d%s)", kernel->threads,
               count == 1 && suits_a_pair(plans) ? ", 2" : "");
    jm_cu_line(e, "%s(const __grid_constant__ Arguments<%d> arguments, u8 *workspace) {", kernel->name,
               jm_cuda_word_count(module));
    jm_cu_line(e, "using Team = Block<%d>;", kernel->threads);
    jm_cu_line(e, "const jm_cuda_header &header = arguments.header;");
    jm_cu_line(e, "const u64 *words = arguments.words;");
    for (int p = 0; p < module->params.count; p++)
        if (module->params.items[p].scalar)
            declare_scalar(e, module->params.items[p].scalar, 2 * p);
    for (int s = 0; s < module->symbols.count; s++)
        declare_scalar(e, module->symbols.items[s], 2 * module->params.count + s);
    jm_cu_line(e, "constexpr int slot = 0;");
    jm_cu_line(e, "u8 *scratch = workspace + header.scratch_offset + blockIdx.x * %" PRId64 "ull;",
               kernel->scratch_bytes);

    if (cubes)
        declare_maps(e, plans);
    bool takes_turns = jm_cuda_takes_turns(kernel);
    if (takes_turns)
        jm_cu_line(
            e, "for (u32 unit = blockIdx.x; unit < header.blocks * header.parts * %d; unit += gridDim.x) {",
            kernel->cores);
    else
        jm_cu_line(e, "const u32 unit = blockIdx.x;");
    jm_cu_line(e, "const u32 role = unit %% %d, part = unit / %d / header.blocks;", kernel->cores,
               kernel->cores);
    jm_cu_line(e, "const i32 block_id = unit / %d%s, vector_id = role - (role > 0) * %d;", kernel->cores,
               kernel->split_trips ? " - part * header.blocks" : "", cubes);
    jm_cu_line(e, "__builtin_assume(block_id >= 0);");
    jm_cu_line(e, "u8 *common = workspace + header.common_offset + block_id * %" PRId64 "ull;",
               kernel->common_bytes);
    if (jm_find_in_block(&kernel->source->body, jm_cu_is_sync_or_debug, NULL))
        jm_cu_line(e, "Core<%d, %d, %d> core(header, workspace, block_id, role);", cubes, vectors,
                   module->chip->architecture->links_cube_to_vector);
    jm_cu_line(e, "Copies copies;");
    for (int i = 0; i < count; i++) {
        jm_cu_line(e, "%s", count == 1 ? "{" : i ? "} else {" : "if (role == 0) {");
        emit_core(e, &plans[i], takes_turns);
    }
    jm_cu_line(e, "}");
    if (takes_turns)
        jm_cu_line(e, "}");
    if (kernel->waits)
        jm_cu_line(e, "retire(workspace);");
    jm_cu_line(e, "}");
}

/* A core with much shared memory has few neighbours on its multiprocessor, and needs more threads. */
static int threads_for(const jm_cuda_kernel *kernel, const jm_cuda_target *target)
{
    int threads = JM_CUBE_THREADS;
    while (threads < MOST_THREADS && kernel->shared_bytes > target->shared_bytes * threads / MOST_THREADS)
        threads *= 2;
    return threads;
}

/* `is_alone`: no other thread block works for the same block of the grid. */
static void plan_core(jm_plan *plan, bool is_alone)
{
    plan->facts = jm_gather_facts(plan->module, plan->kernel);
    plan->holds_tiles = plan->is_merged || (is_alone && jm_cu_gains_by_holding(plan));
    jm_cu_unrotate(plan);
    if (plan->holds_tiles)
        jm_cu_widen(plan);
    if (plan->holds_tiles || plan->kind == JM_CUBE)
        jm_cu_rename(plan);
    jm_cu_forward(plan);
    if (is_alone)
        jm_cu_split(plan);
    jm_cu_prune(plan->body);
    jm_cu_slice(plan);
    jm_cu_stream(plan);
    plan->facts = jm_gather_facts(plan->module, plan->kernel);
    jm_cu_stage(plan);
    jm_cu_prefetch(plan);
    jm_cu_place(plan);
}

static void emit_kernel(jm_emitter *e, jm_kernel *source, const jm_cuda_target *target)
{
    jm_cuda_kernel *kernel = e->kernel;
    jm_plan plans[JM_CORE_KINDS];
    int count = 0;
    for (jm_core_kind kind = 0; kind < JM_CORE_KINDS; kind++) {
        jm_plan *plan = &plans[count];
        *plan = (jm_plan){.module = e->module,
                          .target = target,
                          .kernel = source,
                          .kind = kind,
                          .body = jm_core_program(source, kind)};
        if (plan->body)
            jm_cu_prepare(plan);
        count += plan->body && plan->body->first;
    }
    if (count == 2 && jm_cu_merge(plans)) {
        count = 1;
        kernel->source = plans->kernel;
    }
    for (jm_plan *plan = plans; plan < plans + count; plan++) {
        plan_core(plan, count == 1);
        kernel->cores += plan->kind == JM_CUBE ? 1 : source->vectors;
        kernel->shared_bytes = jm_max(kernel->shared_bytes, plan->shared_bytes);
        kernel->scratch_bytes = jm_max(kernel->scratch_bytes, plan->scratch_bytes);
        kernel->common_bytes = jm_max(kernel->common_bytes, plan->common_bytes);
        kernel->split_trips = plan->split ? jm_cu_constant_trips(plan->split) : 0;
        kernel->repeats = plan->repeats;
    }
    if (!count)
        return;
    kernel->threads =
        plans[0].kind == JM_CUBE || plans[0].registers ? JM_CUBE_THREADS : threads_for(kernel, target);
    for (jm_plan *plan = plans; plan < plans + count; plan++) {
        jm_cu_divide(plan, kernel->threads);
        kernel->shared_bytes = jm_max(kernel->shared_bytes, plan->shared_bytes);
    }
    e->is_slotted = JM_NEW_ARRAY(e->module->arena, bool, e->module->vars.count + 1);
    e->has_slots = JM_NEW_ARRAY(e->module->arena, bool, e->module->buffers.count + 1);
    emit_function(e, plans, count);
}

jm_cuda_kernel *jm_emit_cuda(jm_text *out, jm_text *kernels_text, jm_module *module,
                             const jm_cuda_target *target)
{
    jm_cuda_kernel *kernels = JM_NEW_ARRAY(module->arena, jm_cuda_kernel, module->kernels.count + 1);
    jm_preamble preamble = {.parts = JM_BIT(JM_PART_SCALAR) | JM_BIT(JM_PART_MEMORY) |
                                     JM_BIT(JM_PART_VECTOR) | JM_BIT(JM_PART_LAUNCH)};
    for (int k = 0; k < module->kernels.count; k++) {
        jm_kernel *source = module->kernels.items[k];
        if (target->capability < OLDEST_CAPABILITY)
            jm_cu_refuse(module, source->loc,
                         "the CUDA engine needs a GPU of compute capability 8.0 or later");
        if (jm_cuda_word_count(module) > JM_CUDA_WORDS)
            jm_cu_refuse(module, source->loc, "the CUDA engine cannot pass %d parameters",
                         module->params.count);
        jm_emitter e = {.module = module, .kernel = &kernels[k], .preamble = &preamble, .out = kernels_text};
        kernels[k] = (jm_cuda_kernel){.source = source, .name = jm_cu_format(&e, "jumar_kernel_%d", k)};
        emit_kernel(&e, source, target);
    }
    for (int part = 0; part < JM_PART_COUNT; part++)
        if (preamble.parts & JM_BIT(part))
            jm_text_printf(out, "%s\n", jm_cuda_runtime[part]);
    jm_text_put(out, "namespace jm\n{\n\n");
    JM_EACH (definition, preamble.definitions)
        jm_text_printf(out, "%s\n", *definition);
    jm_text_printf(out, "%s\n} // namespace jm\n", jm_text_string(kernels_text));
    out->failed |= kernels_text->failed;
    return kernels;
}
