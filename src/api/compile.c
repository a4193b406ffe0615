/* From IR text to a program, and what a program says about itself. */
#include "api/program.h"
#include "ir/steering.h"
#include "pass/pass.h"
#include "vm/vm.h"

#include <stdlib.h>

/* What one kernel does to the parameters. */
typedef struct survey {
    jumar_param *params;
    const jm_loc **stores, *statement;
} survey;

static bool note_statement(void *context, jm_stmt *stmt)
{
    ((survey *)context)->statement = &stmt->loc;
    return true;
}

static void note_effect(void *context, const jm_ref *ref, jm_effect effect)
{
    survey *self = context;
    int index = ref->buffer->storage->param;
    if (index < 0)
        return;
    self->params[index].is_read |= (effect & JM_READS) != 0;
    self->params[index].is_written |= (effect & JM_WRITES) != 0;
    if (effect & JM_WRITES && !self->stores[index])
        self->stores[index] = self->statement;
}

static jumar_param describe_param(const jm_param *param)
{
    const jm_buffer *tensor = param->tensor;
    jm_loc loc = tensor ? tensor->loc : param->scalar->loc;
    jumar_param described = {.name = tensor ? tensor->name : param->scalar->name,
                             .dtype = jm_dtype_name(tensor ? tensor->dtype : param->scalar->dtype),
                             .is_tensor = tensor != NULL,
                             .is_hidden = param->is_hidden,
                             .rank = tensor ? tensor->rank : 0,
                             .location = {loc.file ? loc.file : "", loc.line, loc.column, ""}};
    for (int i = 0; i < described.rank; i++)
        if (!jm_is_const(tensor->shape[i], &described.shape[i]))
            described.shape[i] = -1;
    return described;
}

static void describe_params(jumar_program *program)
{
    const jm_module *module = program->module;
    size_t count = (size_t)module->params.count;
    jumar_param *params = program->params = JM_NEW_ARRAY(module->arena, jumar_param, count);
    for (size_t p = 0; p < count; p++) {
        params[p] = describe_param(&module->params.items[p]);
        params[p].steers = params[p].is_tensor && program->steers[module->params.items[p].tensor->id];
    }
    program->stores = JM_NEW_ARRAY(module->arena, const jm_loc *, (size_t)module->kernels.count *count);
    for (int k = 0; k < module->kernels.count; k++) {
        survey found = {params, program->stores + (size_t)k * count, NULL};
        jm_visit_block(&(jm_visitor){&found, note_statement, .ref = note_effect},
                       &module->kernels.items[k]->body);
    }
}

typedef struct job {
    const char *text;
    size_t length;
    jumar_report *report;
    jumar_program *program;
    jumar_compile_options options;
    const char *passes;
    bool is_wide;
} job;

static jm_module *read_module(const job *self)
{
    jm_module *module = jm_parse(&self->program->arena, self->report, self->text, self->length);
    if (self->options.chip)
        module->chip = jm_find_chip(self->options.chip);
    if (!module->chip)
        jm_refuse(module, (jm_loc){0},
                  "there is no chip called `%s`: try a2, a3, 950 or a model such as 910b4",
                  self->options.chip);
    module->options[JM_WIDE] |= self->is_wide;
    jm_verify(module);
    return module;
}

static bool may_need_wide(const jm_module *module)
{
    bool has_sizes = module->symbols.count > 0;
    JM_EACH (param, module->params)
        has_sizes |= param->scalar && !jm_is_float(param->scalar->dtype);
    return has_sizes && module->stage == JM_TILE_IR && !module->options[JM_WIDE];
}

static void compile(const void *context)
{
    const job *self = context;
    jumar_program *program = self->program;
    jm_module *module = program->module = read_module(self);
    program->source = jm_copy_string(&program->arena, self->text, self->length);
    program->source_length = self->length;
    program->may_need_wide = may_need_wide(module);
    while (module->stage != JM_MACHINE_IR)
        jm_advance(module, self->options.dump);
    jm_print(&program->machine_ir, module);
    program->steers = jm_find_steering(module);
    describe_params(program);
    program->bytecode = jm_assemble(module);
    module->report = NULL;
}

static void run_passes(const void *context)
{
    const job *self = context;
    jm_module *module = read_module(self);
    jm_run_passes(module, self->passes);
    jm_print(&self->report->output, module);
}

static jumar_status attempt(void (*work)(const void *), const job *self)
{
    jumar_program *program = self->program;
    if (!program)
        return JUMAR_NO_MEMORY;
    jumar_status status = jm_attempt(&program->arena, work, self);
    bool lost = self->report->out_of_memory || self->report->output.failed || program->machine_ir.failed;
    return lost ? JUMAR_NO_MEMORY : status;
}

static jumar_status make_program(job *self, jumar_program **program)
{
    self->program = calloc(1, sizeof(jumar_program));
    jumar_status status = attempt(compile, self);
    *program = status == JUMAR_OK ? self->program : NULL;
    if (!*program)
        jumar_program_free(self->program);
    return status;
}

jumar_status jumar_compile(const char *text, size_t length, const jumar_compile_options *options,
                           jumar_program **program, jumar_report *report)
{
    job self = {text, length, .report = report};
    jm_read_options(&self.options, sizeof self.options, options);
    return make_program(&self, program);
}

jumar_status jm_compile_wide(const jumar_program *program, jumar_program **wide, jumar_report *report)
{
    job self = {program->source, program->source_length, report, .options.chip = program->module->chip->model,
                .is_wide = true};
    return make_program(&self, wide);
}

jumar_status jumar_run_passes(const char *text, size_t length, const char *passes, jumar_report *report)
{
    job self = {text, length, report, calloc(1, sizeof(jumar_program)), .passes = passes};
    jumar_status status = attempt(run_passes, &self);
    jumar_program_free(self.program);
    return status;
}

void jumar_program_free(jumar_program *program)
{
    if (!program)
        return;
    jumar_program_free(program->wide);
    jm_arena_free(&program->arena);
    jm_text_free(&program->machine_ir);
    free(program);
}

const char *jumar_program_name(const jumar_program *program)
{
    return program->module->name;
}

const char *jumar_program_chip(const jumar_program *program)
{
    return program->module->chip->model;
}

const char *jumar_program_machine_ir(const jumar_program *program)
{
    return jm_text_string(&program->machine_ir);
}

size_t jumar_program_param_count(const jumar_program *program)
{
    return (size_t)program->module->params.count;
}

const jumar_param *jumar_program_param(const jumar_program *program, size_t index)
{
    return index < jumar_program_param_count(program) ? &program->params[index] : NULL;
}
