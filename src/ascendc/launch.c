/* Launches a compiled Ascend C kernel. */
#include "ascendc/bridge.h"
#include "base/entry.h"
#include "check/check.h"
#include "npu/call.h"
#include "timing/timing.h"

#include <inttypes.h>
#include <stdlib.h>

static const struct {
    int cubes, vectors;
} cores_of[] = {[JUMAR_AC_AIV_ONLY] = {0, 1}, [JUMAR_AC_AIC_ONLY] = {1, 0}, [JUMAR_AC_MIX_0_1] = {0, 1},
                [JUMAR_AC_MIX_1_0] = {1, 0},  [JUMAR_AC_MIX_1_1] = {1, 1},  [JUMAR_AC_MIX_1_2] = {1, 2}};

static void run_core(jm_core *npu, jm_ac_run *run, jm_core_kind kind)
{
    jm_ac_site nowhere = {.loc = {0}};
    jm_ac_core *core = memset(jm_core_frame(npu), 0, offsetof(jm_ac_core, escape));
    core->npu = npu;
    core->run = run;
    core->kind = kind;
    core->site = &nowhere;
    core->registers[JUMAR_AC_PAD_BITS] = UINT64_MAX; /* arbitrary on the chip, so here a NaN that shows */
    jumar_ac_reset_modes();
    if (sigsetjmp(core->escape, 0) == 0)
        run->call->bodies[kind](run->call->context);
    core->site = NULL;
    run->idle_cores++;
}

static void run_cube(jm_core *npu, void *run)
{
    run_core(npu, run, JM_CUBE);
}

static void run_vector(jm_core *npu, void *run)
{
    run_core(npu, run, JM_VECTOR);
}

/* ---- Global memory ---- */

/* Of memory that the caller says nothing about. */
static jm_tensor unknown_tensor(void *data, int64_t bytes)
{
    return (jm_tensor){.data = data, .bytes = bytes, .is_written = true, .is_read = true};
}

/* Each allocation that the kernel may follow an address to becomes a tensor of its own. */
static bool list_tensors(const jumar_ac_call *call, jm_launch *launch, jm_arena *arena)
{
    int64_t most = 1;
    for (size_t i = 0; i < call->count; i++)
        most += 1 + call->args[i].span_count;
    jm_tensor *tensors = JM_NEW_ARRAY(arena, jm_tensor, most);
    jm_placement *buffers = JM_NEW_ARRAY(arena, jm_placement, most);
    if (!tensors || !buffers)
        return false;
    int count = 0;
    for (size_t i = 0; i < call->count; i++) {
        const jumar_arg *arg = &call->args[i];
        const jumar_param *param = call->params ? &call->params[i] : NULL;
        if (arg->bytes > 0 && arg->data && !arg->spans) {
            buffers[count] =
                (jm_placement){.dtype = jm_dtype_named(param ? param->dtype : NULL, JM_U8), .tensor = count};
            tensors[count++] = param ? jm_tensor_of(arg, param) : unknown_tensor(arg->data, arg->bytes);
        }
        for (const jumar_allocation *span = arg->spans; span && span < arg->spans + arg->span_count; span++) {
            buffers[count].tensor = count;
            tensors[count++] = unknown_tensor((void *)((uintptr_t)arg->data + (uintptr_t)span->begin),
                                              span->end - span->begin);
        }
    }
    launch->tensors = tensors;
    launch->buffers = buffers;
    launch->tensor_count = launch->buffer_count = count;
    return true;
}

/* ---- After the run ---- */

static int by_line(const void *left, const void *right)
{
    const jm_loc *a = &(*(const jm_ac_site *const *)left)->loc,
                 *b = &(*(const jm_ac_site *const *)right)->loc;
    return a->line - b->line;
}

static void report_skipped_calls(const jm_ac_run *run, jumar_report *report)
{
    const jm_ac_site *skipped[64];
    int count = 0;
    for (const jm_ac_site *site = NULL; (site = jm_ac_next_record(run, JM_AC_SITES, site));)
        if (site->skipped_on && !site->has_run && count < JM_COUNT(skipped))
            skipped[count++] = site;
    qsort(skipped, (size_t)count, sizeof *skipped, by_line);
    for (int i = 0; i < count; i++) {
        jm_core_kind kind = (jm_core_kind)(skipped[i]->skipped_on - 1);
        jm_fix(jm_report(report, JM_ERROR, JM_WRONG_CORE, skipped[i]->loc,
                         "only %s cores reach this call, and it does nothing on them", jm_core_name(kind)),
               "move it under `if ASCEND_IS_%s`", kind == JM_CUBE ? "AIV" : "AIC");
    }
}

static int by_address(const void *left, const void *right)
{
    const jumar_buffer_map *a = left, *b = right;
    int64_t order = strcmp(a->memory, b->memory);
    order = order ? order : a->address - b->address;
    order = order ? order : b->bytes - a->bytes;
    order = order ? order : a->location.line - b->location.line;
    return (order > 0) - (order < 0);
}

/* The clock lists a launch's buffers, but these were not known when it began. */
static bool map_buffers(const jm_ac_run *run, jumar_profile *profile)
{
    size_t earlier = (size_t)profile->buffers.count, count = earlier; /* of the kernels before it */
    for (const void *buffer = NULL; (buffer = jm_ac_next_record(run, JM_AC_BUFFERS, buffer));)
        count++;
    jumar_buffer_map *maps = JM_NEW_ARRAY(&profile->arena, jumar_buffer_map, count + 1);
    if (!maps)
        return false;
    for (count = 0; count < earlier; count++)
        maps[count] = profile->buffers.items[count];
    for (const jumar_ac_buffer *buffer = NULL; (buffer = jm_ac_next_record(run, JM_AC_BUFFERS, buffer));) {
        const jm_placement *at = &buffer->as[JM_U8];
        if (!jm_is_on_chip((jm_space)buffer->memory))
            continue;
        maps[count] = (jumar_buffer_map){.name = jm_copy_string(&profile->arena, at->name, strlen(at->name)),
                                         .memory = jm_space_name(at->space),
                                         .kernel = profile->kernel_count - 1,
                                         .versions = at->versions,
                                         .address = at->address,
                                         .bytes = at->versions * at->bytes,
                                         .capacity = run->launch.chip->architecture->capacity[at->space],
                                         .location = {at->loc.file, at->loc.line, 0, ""}};
        if (!maps[count++].name)
            return false;
    }
    qsort(maps + earlier, count - earlier, sizeof *maps, by_address);
    profile->timing.buffers = profile->buffers.items = maps;
    profile->buffers.count = profile->buffers.capacity = (int)count;
    profile->timing.buffer_count = count;
    return true;
}

/* ---- Running ---- */

static void seat_cores(jm_ac_run *run)
{
    jm_launch *launch = &run->launch;
    launch->cubes = cores_of[run->choice.type].cubes;
    launch->vectors = cores_of[run->choice.type].vectors;
    launch->program[JM_CUBE] = launch->cubes ? run_cube : NULL;
    launch->program[JM_VECTOR] = launch->vectors ? run_vector : NULL;
    launch->meets_blocks = !run->call->independent_blocks && launch->blocks <= jm_seats_of(launch);
    launch->context = run;
}

/* Runs the kernel on the chosen cores, and changes the choice if it asked for others in time. */
static jumar_status attempt(const jumar_ac_call *call, const jm_launch *launch, jm_ac_choice *choice,
                            jumar_report *report)
{
    jumar_profile *profile = launch->options->profile;
    jm_ac_run *run = calloc(1, sizeof *run);
    if (!run || pthread_mutex_init(&run->lock, NULL) != 0) {
        free(run);
        return JUMAR_NO_MEMORY;
    }
    run->call = call;
    run->launch = *launch;
    run->choice = run->wanted = *choice;
    seat_cores(run);
    if (profile && !call->continues_profile)
        jm_clear_profile(profile);
    jumar_status status = jm_npu_run(&run->launch, report);
    if (status == JUMAR_OK)
        report_skipped_calls(run, report);
    if (run->out_of_memory || (status == JUMAR_OK && profile && !map_buffers(run, profile)))
        status = JUMAR_NO_MEMORY;
    if (status != JUMAR_OK && profile)
        jm_clear_profile(profile);
    if (status == JUMAR_REFUSED && !run->has_written)
        *choice = run->wanted;
    pthread_mutex_destroy(&run->lock);
    jm_text_free(&run->source.text);
    jm_arena_free(&run->arena);
    free(run);
    return status;
}

static jumar_status run_on_wanted_cores(const jumar_ac_call *call, const jm_launch *launch,
                                        jumar_report *report)
{
    jm_ac_choice choice = {(jumar_ac_task_type)call->task_type, JM_AC_CALLER}, tried;
    bool is_split = call->may_use_cube && call->bodies[JM_CUBE] != call->bodies[JM_VECTOR];
    if (call->task_type == JUMAR_AC_INFERRED)
        choice = (jm_ac_choice){is_split ? JUMAR_AC_MIX_1_2 : JUMAR_AC_AIV_ONLY, JM_AC_GUESS};
    jumar_report *latest = jumar_report_new();
    if (!latest)
        return JUMAR_NO_MEMORY;
    jumar_status status;
    do {
        tried = choice;
        jumar_report_clear(latest);
        status = attempt(call, launch, &choice, latest);
    } while (choice.type != tried.type || choice.authority != tried.authority);
    for (size_t i = 0; i < latest->count; i++)
        jm_report_copy(report, latest->findings[i]);
    if (latest->output.length)
        jm_text_append(&report->output, latest->output.bytes, latest->output.length);
    jumar_report_free(latest);
    return status;
}

static bool is_sound(const jumar_ac_call *call, const jm_launch *launch, jumar_report *report)
{
    enum { MOST_BLOCKS = 65535 };
    jm_loc nowhere = {0};
    if (call->version != JUMAR_AC_VERSION)
        jm_fix(
            jm_report(report, JM_FATAL, JM_INVALID, nowhere,
                      "the kernel was compiled for version %d of Jumar's Ascend C interface, and this is %d",
                      call->version, JUMAR_AC_VERSION),
            "compile it again");
    else if (!launch->chip)
        jm_report(report, JM_FATAL, JM_INVALID, nowhere, "there is no chip called `%s`", call->chip);
    else if (call->blocks < 1 || (call->blocks > MOST_BLOCKS && call->dialect == JUMAR_AC_ASCENDC))
        jm_fix(jm_report(report, JM_FATAL, JM_INVALID, nowhere, "`%s` is launched with %" PRId64 " blocks",
                         launch->name, call->blocks),
               "launch 1 to %d", MOST_BLOCKS);
    else if (!call->bodies[JM_CUBE] || !call->bodies[JM_VECTOR] ||
             (unsigned)call->task_type > JUMAR_AC_MIX_1_2)
        jm_report(report, JM_FATAL, JM_INVALID, nowhere,
                  "the launch lacks a body, or its task type is out of range");
    else
        return jm_check_options(launch->options, launch->tiles, report);
    return false;
}

jumar_status jumar_ac_launch(const jumar_ac_call *given, const jumar_launch_options *given_options,
                             jumar_report *report)
{
    jumar_ac_call call;
    jumar_launch_options options;
    jm_read_options(&call, sizeof call, given);
    jm_read_options(&options, sizeof options, given_options);
    options.no_values = false;
    if (options.dump)
        *options.dump = NULL;
    jm_observer checker = jm_checker_for(NULL), clock = jm_clock_for(options.profile);
    const jm_observer *observers[] = {&checker, &clock};
    jm_launch launch = {.name = call.name ? call.name : "kernel",
                        .chip = jm_find_chip(call.chip ? call.chip : "a2"),
                        .tiles = jm_find_tile_library(options.isa),
                        .blocks = call.blocks,
                        .vendor_sync = !call.no_vendor_sync,
                        .is_mainline = call.dialect == JUMAR_AC_MAINLINE,
                        .is_ascendc = call.dialect == JUMAR_AC_ASCENDC,
                        .frame_bytes = sizeof(jm_ac_core),
                        .options = &options,
                        .observers = observers + (options.no_check != 0),
                        .observer_count = !options.no_check + (options.profile != NULL)};
    if (!is_sound(&call, &launch, report))
        return JUMAR_REFUSED;
    launch.bias_bytes = launch.chip->architecture->links_cube_to_vector ? 4096 : 1024;
    jm_arena arena = {0};
    jumar_status status =
        list_tensors(&call, &launch, &arena) ? run_on_wanted_cores(&call, &launch, report) : JUMAR_NO_MEMORY;
    jm_arena_free(&arena);
    return report->out_of_memory || report->output.failed ? JUMAR_NO_MEMORY : status;
}
