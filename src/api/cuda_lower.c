/* Core IR for the CUDA engine. The passes overlap the chip's cores by giving buffers versions and shifting
 * trips. One thread block runs all those cores, so here the loops are lowered as they were written. */
#include "api/cuda.h"
#include "pass/pass.h"

static bool unpipeline(void *context, jm_block *block, jm_stmt *stmt)
{
    bool *rotates = context;
    if (stmt->kind == JM_FOR && stmt->loop == JM_PIPELINED) {
        stmt->loop = JM_SERIAL;
        stmt->stages = stmt->interval = 0;
    } else if (stmt->kind == JM_OP && stmt->op == JM_OP_ROTATE) {
        rotates[stmt->args[0].ref->buffer->storage->id] = true;
    } else if (stmt->kind == JM_OP && stmt->op == JM_OP_STAGGER) {
        jm_remove(block, stmt);
    }
    return true;
}

static void note_slot(void *context, const jm_ref *ref, jm_effect effect)
{
    (void)effect;
    ((bool *)context)[ref->buffer->storage->id] |= ref->slot != NULL;
}

/* Versions stay where the script can tell them apart. */
static void unpipeline_all(jm_module *module)
{
    bool *shows_versions = JM_NEW_ARRAY(module->arena, bool, module->buffers.count + 1);
    JM_EACH (kernel, module->kernels) {
        jm_edit_block(&(*kernel)->body, unpipeline, shows_versions);
        jm_visit_block(&(jm_visitor){shows_versions, .ref = note_slot}, &(*kernel)->body);
    }
    JM_EACH (buffer, module->buffers)
        if (!shows_versions[(*buffer)->id] && (*buffer)->space != JM_GM &&
            (*buffer)->address == JM_NO_ADDRESS)
            (*buffer)->versions = 1;
}

static jm_module *lower(jumar_cuda *cuda, jumar_report *report, bool keeps_pipelines)
{
    const jumar_program *program = cuda->program;
    jm_module *module = jm_parse(&cuda->arena, cuda->repeated, program->source, program->source_length);
    module->chip = program->module->chip;
    module->options[JM_WIDE] = program->module->options[JM_WIDE];
    if (module->stage == JM_MACHINE_IR) {
        jm_report(report, JM_FATAL, JM_INVALID, (jm_loc){0},
                  "the CUDA engine needs tile IR or core IR; only the CPU engine runs machine IR");
        jm_stop(module);
    }
    jm_verify(module);
    if (module->stage == JM_TILE_IR && !keeps_pipelines)
        unpipeline_all(module);
    if (module->stage == JM_TILE_IR)
        jm_advance(module, NULL);
    if (!keeps_pipelines) {
        unpipeline_all(module);
        jm_run_passes(module, "multi_buffer");
    }
    module->report = report;
    return module;
}

/* Pipelining gives a tensor one more dimension. */
static bool has_callers_tensors(const jumar_cuda *cuda, const jm_module *module, const jm_cuda_target *target)
{
    for (int p = 0; p < module->params.count; p++) {
        const jm_buffer *ours = module->params.items[p].tensor;
        if (ours && !jm_cuda_is_workspace(module, target, p) &&
            ours->rank != cuda->program->module->params.items[p].tensor->rank)
            return false;
    }
    return true;
}

jm_module *jm_lower_for_cuda(jumar_cuda *cuda, const jm_cuda_target *target, jumar_report *report)
{
    cuda->repeated = jumar_report_new();
    if (!cuda->repeated)
        longjmp(*cuda->arena.escape, JUMAR_NO_MEMORY);
    jm_module *module = lower(cuda, report, false);
    return has_callers_tensors(cuda, module, target) ? module : lower(cuda, report, true);
}
