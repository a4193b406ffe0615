/* Making an exception dump of a launch, and launching one again. */
#include "dump/dump.h"
#include "api/trial.h"

#include <stdlib.h>

static bool has_bytes(const jumar_param *param, const jumar_arg *arg)
{
    return param->is_tensor && arg->data && arg->bytes > 0 && arg->rank >= 0 && !arg->spans;
}

static jumar_role role_of(const jumar_param *param, const jumar_arg *arg)
{
    if (!param->is_tensor)
        return JUMAR_SCALAR;
    if (arg->spans)
        return JUMAR_ADDRESSES;
    if (param->is_hidden || arg->is_fresh == JUMAR_WORKSPACE)
        return JUMAR_WORKSPACE;
    return arg->is_fresh || (param->is_written && !param->is_read) ? JUMAR_OUTPUT : JUMAR_INPUT;
}

static jumar_dump_arg describe_arg(const jumar_program *program, int p, jumar_arg arg)
{
    const jumar_param *param = &program->params[p];
    const jm_buffer *tensor = program->module->params.items[p].tensor;
    jumar_dump_arg kept = {param->name, param->dtype, role_of(param, &arg), .memory = -1};
    if (!tensor) {
        kept.arg = (jumar_arg){.integer = arg.integer, .real = arg.real};
        return kept;
    }
    kept.arg.bytes = has_bytes(param, &arg) ? arg.bytes : 0;
    kept.arg.is_fresh = arg.is_fresh != 0;
    kept.arg.rank = arg.rank > 0 && arg.rank <= JUMAR_MAX_RANK ? arg.rank : 0;
    uint64_t dense = 1;
    for (int d = kept.arg.rank - 1; d >= 0; d--) {
        kept.arg.shape[d] = arg.shape[d];
        kept.arg.strides[d] = tensor->strides[d] ? arg.strides[d] : (int64_t)(dense & INT64_MAX);
        dense *= (uint64_t)arg.shape[d];
    }
    return kept;
}

/* The argument with the lowest address among those that have no memory yet, or -1. */
static int lowest_unplaced(const jumar_dump *dump, const jumar_arg *args)
{
    int lowest = -1;
    for (int p = 0; p < dump->arg_count; p++)
        if (dump->args[p].arg.bytes && dump->args[p].memory < 0 &&
            (lowest < 0 || (uintptr_t)args[p].data < (uintptr_t)args[lowest].data))
            lowest = p;
    return lowest;
}

static void find_memories(jumar_dump *dump, const jumar_arg *args)
{
    jumar_dump_memory *last = NULL;
    for (int p; (p = lowest_unplaced(dump, args)) >= 0;) {
        uintptr_t address = (uintptr_t)args[p].data;
        if (!last || address - (uintptr_t)last->after >= (uintptr_t)last->bytes) {
            last = &dump->memories[dump->memory_count++];
            *last = (jumar_dump_memory){.phase = address % JM_DUMP_ALIGNMENT, .after = args[p].data};
        }
        dump->args[p].memory = dump->memory_count - 1;
        dump->args[p].offset = (int64_t)(address - (uintptr_t)last->after);
        last->bytes = jm_max(last->bytes, dump->args[p].offset + args[p].bytes);
    }
}

/* Describes the arguments, and copies what the launch may overwrite. False when there is no memory. */
static bool keep_arguments(jm_dump *whole, const jumar_program *program, const jumar_arg *args, int count)
{
    jumar_dump *dump = &whole->contents;
    dump->args = JM_NEW_ARRAY(&whole->arena, jumar_dump_arg, count);
    dump->memories = JM_NEW_ARRAY(&whole->arena, jumar_dump_memory, count);
    if (!dump->args || !dump->memories)
        return false;
    dump->arg_count = count;
    for (int p = 0; p < count; p++)
        dump->args[p] = describe_arg(program, p, args[p]);
    find_memories(dump, args);
    for (int p = 0; p < count; p++) {
        const jumar_param *param = &program->params[p];
        if (dump->args[p].memory < 0 || !param->is_written || (args[p].is_fresh && !param->is_read))
            continue;
        jumar_dump_memory *memory = &dump->memories[dump->args[p].memory];
        if (!memory->before)
            memory->before = jm_copy_string(&whole->arena, memory->after, (size_t)memory->bytes);
        if (!memory->before)
            return false;
    }
    return true;
}

static bool is_fault(const jumar_finding *finding, const jm_scene *scene)
{
    const jumar_location *at = finding->locations;
    if (scene->is_fatal)
        return finding->is_fatal;
    return finding->is_error && !strcmp(finding->kind, jm_kind_name(scene->kind)) &&
           jm_same_loc((jm_loc){at->file, at->line, at->column}, scene->loc);
}

/* The launch's findings are the report's from `first` on. */
static bool keep_findings(jm_dump *whole, const jm_scene *scene, const jumar_report *report, size_t first)
{
    jumar_dump *dump = &whole->contents;
    dump->findings = JM_NEW_ARRAY(&whole->arena, jumar_dump_finding, report->count - first);
    for (size_t i = first; dump->findings && i < report->count; i++) {
        const jumar_finding *copy = jm_report_copy(&whole->findings, report->findings[i]).finding;
        if (!copy)
            return false;
        if (is_fault(copy, scene))
            dump->fault = dump->finding_count;
        jumar_dump_finding *kept = &dump->findings[dump->finding_count++];
        kept->finding = *copy;
        for (int at = 0; at < JUMAR_MAX_LOCATIONS; at++)
            kept->lines[at] = "";
    }
    return dump->findings && !whole->findings.out_of_memory;
}

static void describe_launch(jumar_dump *dump, const jumar_program *program, const jm_trial *trial)
{
    dump->writer = jumar_version();
    dump->name = jumar_program_name(program);
    dump->chip = jumar_program_chip(program);
    dump->machine_ir = jumar_program_machine_ir(program);
    dump->no_check = trial->options.no_check != 0;
    dump->poison = trial->options.poison != 0;
    dump->schedule = trial->options.schedule;
    dump->seed = trial->options.seed;
    dump->block = trial->scene->block;
    dump->buffers = trial->scene->buffers;
    dump->buffer_count = trial->scene->buffer_count;
}

jumar_status jm_launch_dumping(const jumar_program *program, const jumar_arg *args, size_t count,
                               jm_trial trial, jumar_report *report)
{
    if (trial.options.no_values || count != jumar_program_param_count(program))
        return jm_launch_whole(program, args, count, &trial, report);
    jm_dump *whole = calloc(1, sizeof *whole);
    if (!whole)
        return JUMAR_NO_MEMORY;
    jm_scene scene = {0};
    trial.scene = &scene;
    size_t first = report->count;
    jumar_status status = keep_arguments(whole, program, args, (int)count)
                              ? jm_launch_whole(program, args, count, &trial, report)
                              : JUMAR_NO_MEMORY;
    whole->scene = scene.arena;
    if (scene.is_taken && status <= JUMAR_REFUSED) {
        describe_launch(&whole->contents, program, &trial);
        if (keep_findings(whole, &scene, report, first)) {
            *trial.options.dump = &whole->contents;
            return status;
        }
        status = JUMAR_NO_MEMORY;
    }
    jumar_dump_free(&whole->contents);
    return status;
}

/* ---- Replaying ---- */

static uint8_t *restore(jm_arena *arena, const jumar_dump_memory *memory)
{
    uint8_t *bytes = jm_alloc(arena, (size_t)memory->bytes + JM_DUMP_ALIGNMENT, 1);
    if (!bytes)
        return NULL;
    bytes += ((uintptr_t)memory->phase - (uintptr_t)bytes) % JM_DUMP_ALIGNMENT;
    return memcpy(bytes, memory->before ? memory->before : memory->after, (size_t)memory->bytes);
}

/* NULL when there is no memory. */
static jumar_arg *restore_arguments(jm_arena *arena, const jumar_dump *dump)
{
    jumar_arg *args = JM_NEW_ARRAY(arena, jumar_arg, dump->arg_count);
    uint8_t **memories = JM_NEW_ARRAY(arena, uint8_t *, dump->memory_count);
    if (!args || !memories)
        return NULL;
    for (int m = 0; m < dump->memory_count; m++) {
        memories[m] = restore(arena, &dump->memories[m]);
        if (!memories[m])
            return NULL;
    }
    for (int p = 0; p < dump->arg_count; p++) {
        const jumar_dump_arg *kept = &dump->args[p];
        args[p] = kept->arg;
        if (kept->arg.is_fresh && kept->role == JUMAR_WORKSPACE)
            args[p].is_fresh = JUMAR_WORKSPACE;
        args[p].data = kept->memory < 0 ? NULL : memories[kept->memory] + kept->offset;
    }
    return args;
}

static bool can_replay(const jumar_dump *dump, const jumar_program *program, const jumar_arg *args,
                       jumar_report *report)
{
    for (int p = 0; p < dump->arg_count && p < program->module->params.count; p++) {
        const jm_buffer *tensor = program->module->params.items[p].tensor;
        if (dump->args[p].role == JUMAR_ADDRESSES) {
            jm_fix(jm_report(report, JM_FATAL, JM_INVALID, (jm_loc){0},
                             "the kernel follows addresses into memory that a dump does not hold"),
                   "run the script again");
            return false;
        }
        if (tensor && (uintptr_t)args[p].data % (uintptr_t)jm_size_of(tensor->dtype)) {
            jm_report(report, JM_FATAL, JM_INVALID, (jm_loc){0},
                      "the dump is damaged: `%s` does not start at a whole element", tensor->name);
            return false;
        }
    }
    return true;
}

jumar_status jumar_dump_replay(const jumar_dump *dump, const jumar_launch_options *options,
                               jumar_report *report)
{
    jumar_launch_options again;
    jm_read_options(&again, sizeof again, options);
    again.size = sizeof again;
    again.no_check = dump->no_check;
    again.poison = dump->poison;
    again.schedule = dump->schedule;
    again.seed = dump->seed;
    again.dump = NULL; /* it would point into the copies */

    jumar_program *program;
    jumar_status status = jumar_compile(dump->machine_ir, strlen(dump->machine_ir), NULL, &program, report);
    if (status != JUMAR_OK)
        return status;
    jm_arena arena = {0};
    const jumar_arg *args = restore_arguments(&arena, dump);
    if (!args)
        status = JUMAR_NO_MEMORY;
    else if (!can_replay(dump, program, args, report))
        status = JUMAR_REFUSED;
    else
        status = jumar_launch(program, args, (size_t)dump->arg_count, &again, report);
    jm_arena_free(&arena);
    jumar_program_free(program);
    return status;
}
