/* Ascend C for a program, and the plan of each call. */
#include "api/source.h"

#include "api/bind.h"
#include "emit/ascendc/ascendc.h"
#include "npu/print.h"

#include <stdlib.h>

/* The chip's printf would trust the format, so each is tried here, on zeros of its values' dtypes. */
static bool check_format(void *context, jm_stmt *stmt)
{
    static const jm_placement anywhere = {.space = JM_GM};
    if (stmt->kind != JM_OP || stmt->op != JM_OP_PRINTF)
        return true;
    jm_module *module = context;
    jm_operand operands[JM_MAX_OPERANDS] = {{.text = stmt->args[0].text}};
    for (int i = 1; i < stmt->arg_count; i++)
        operands[i] = stmt->args[i].ref ? (jm_operand){.view.buffer = &anywhere}
                                        : (jm_operand){.dtype = stmt->args[i].expr->dtype};
    jm_text printed = {0}, problem = {0};
    bool matches = jm_print_values(
        &printed, &(jm_instruction){stmt->op, .operand_count = stmt->arg_count, .operands = operands},
        &problem);
    if (!matches)
        jm_fix(jm_refusal(module, JM_INVALID, stmt->loc, "%s", jm_text_string(&problem)), "%s",
               JM_PRINTF_FIX);
    jm_text_free(&printed);
    jm_text_free(&problem);
    if (!matches)
        jm_stop(module);
    return true;
}

typedef struct request {
    jumar_source *source;
    jumar_source_options options;
    jumar_report *report;
} request;

/* The emitter rewrites its module, so it gets one of its own. */
static void emit(const void *context)
{
    const request *asked = context;
    jumar_source *source = asked->source;
    const jm_text *machine_ir = &source->program->machine_ir;
    jm_module *module = jm_parse(&source->arena, asked->report, machine_ir->bytes, machine_ir->length);
    JM_EACH (kernel, module->kernels)
        jm_visit_block(&(jm_visitor){module, .stmt = check_format}, &(*kernel)->body);
    source->kernels = jm_emit_ascendc(&source->text, module, asked->options.marks_lines);
}

jumar_status jumar_source_emit(const jumar_program *program, const jumar_source_options *options,
                               jumar_source **result, jumar_report *report)
{
    jumar_source *source = *result = calloc(1, sizeof *source);
    if (!source)
        return JUMAR_NO_MEMORY;
    source->program = program;
    request asked = {.source = source, .report = report};
    jm_read_options(&asked.options, sizeof asked.options, options);
    jumar_status status = jm_attempt(&source->arena, emit, &asked);
    status = status == JUMAR_OK && source->text.failed ? JUMAR_NO_MEMORY : status;
    if (status != JUMAR_OK) {
        jumar_source_free(source);
        *result = NULL;
    }
    return status;
}

void jumar_source_free(jumar_source *source)
{
    if (!source)
        return;
    jm_arena_free(&source->arena);
    jm_text_free(&source->text);
    free(source);
}

const char *jumar_source_text(const jumar_source *source)
{
    return jm_text_string(&source->text);
}

const jumar_source_kernel *jumar_source_kernel_at(const jumar_source *source, size_t index)
{
    return index < (size_t)source->program->module->kernels.count ? &source->kernels[index] : NULL;
}

jumar_status jumar_source_plan(const jumar_source *source, const jumar_arg *args, size_t count,
                               int64_t *blocks, int64_t *sizes, jumar_report *report)
{
    const jm_module *module = source->program->module;
    jm_scalar *values = calloc((size_t)module->vars.count + 1, sizeof *values);
    if (!values)
        return JUMAR_NO_MEMORY;
    bool is_bound = jm_bind_arguments(module, args, count, values, report);
    for (int k = 0; is_bound && k < module->kernels.count; k++)
        is_bound = jm_bind_grid(module->kernels.items[k], values, &blocks[k], report);
    for (int s = 0; is_bound && s < module->symbols.count; s++)
        sizes[s] = values[module->symbols.items[s]->id].i;
    free(values);
    return report->out_of_memory ? JUMAR_NO_MEMORY : is_bound ? JUMAR_OK : JUMAR_REFUSED;
}
