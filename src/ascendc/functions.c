/* The 950's vector functions. They work through raw pointers, so the checker sees only when one runs. */
#include "ascendc/bridge.h"

#include <stdalign.h>

enum { MOST_ARGUMENT_BYTES = 1024 };

struct jumar_ac_vf {
    const jm_ac_core *core;
    const jm_loc *loc;
    jm_effort effort;
    bool has_strayed;
};

typedef struct captured {
    const jm_ac_core *core;
    const jm_loc *loc;
    jumar_ac_vf_body *body;
    bool has_threads;
    alignas(max_align_t) uint8_t arguments[MOST_ARGUMENT_BYTES];
} captured;

static void run(jm_access *access, const void *context)
{
    const captured *call = context;
    jumar_ac_vf function = {
        call->core, call->loc, {.style = call->has_threads ? JM_IN_THREADS : JM_IN_REGISTERS}, false};
    call->body(&function, call->arguments);
    if (function.has_strayed)
        jm_fix(jm_core_report(jm_access_core(access), JM_FATAL, JM_OUT_OF_BOUNDS, call->loc,
                              "this vector function reaches outside UB and every tensor"),
               "keep its indices inside its buffers");
    jm_report_effort(access, &function.effort);
}

void jumar_ac_call_vf(jumar_ac_site at, jumar_ac_vf_body *body, const void *arguments, size_t bytes,
                      int64_t threads)
{
    enum { MOST_THREADS = 2048 };
    jm_ac_core *core = jm_ac_enter_on(at, JM_VECTOR);
    if (!core)
        return;
    if (!jm_ac_is_950(core))
        jm_ac_refuse(core, JM_INVALID, "run it with --chip 950", "only the 950 has vector functions");
    if (bytes > MOST_ARGUMENT_BYTES || threads > MOST_THREADS)
        jm_ac_refuse(core, JM_INVALID, "pass it less",
                     "a vector function has at most %d threads and %d bytes of arguments", MOST_THREADS,
                     MOST_ARGUMENT_BYTES);
    captured call = {core, &core->site->loc, body, threads > 0, {0}};
    memcpy(call.arguments, arguments, bytes);
    jm_task task = {run, &call, offsetof(captured, arguments) + bytes, JM_PIPE_V, call.loc};
    if (!jm_core_issue_task(core->npu, &task))
        jm_ac_stop(core);
}

static bool lies_in(const void *address, int64_t bytes, const uint8_t *memory, int64_t capacity)
{
    return memory && bytes <= capacity &&
           (uintptr_t)address - (uintptr_t)memory <= (uint64_t)(capacity - bytes);
}

int jumar_ac_may_reach(jumar_ac_vf *function, const void *address, int64_t bytes)
{
    const jm_launch *launch = &function->core->run->launch;
    bool is_inside = lies_in(address, bytes, function->core->ub, jm_ac_capacity(function->core, JM_UB));
    for (int i = 0; !is_inside && i < launch->tensor_count; i++)
        is_inside = lies_in(address, bytes, launch->tensors[i].data, launch->tensors[i].bytes);
    function->effort.bytes[JM_COST_TRANSFER] += bytes;
    function->has_strayed |= !is_inside;
    return is_inside;
}

int jumar_ac_find_fn(const char *name)
{
    jm_fn fn = jm_fn_named(name);
    return fn < JM_FN_COUNT ? (int)fn : -1;
}

void jumar_ac_apply(jumar_ac_vf *function, int map, jumar_ac_dtype dtype, void *dst,
                    const void *const *sources, int64_t count)
{
    const jm_tile_library *tiles = function ? function->core->run->launch.tiles : jm_find_tile_library(NULL);
    jm_input inputs[3];
    for (int i = 0; i < jm_fns[map].arity; i++)
        inputs[i] = (jm_input){sources[i], false};
    tiles->find_map((jm_fn)map, (jm_dtype)dtype)(dst, inputs, count);
    if (function) {
        function->effort.bytes[JM_COST_BINARY] += count * jm_size_of((jm_dtype)dtype);
        function->effort.operations += count;
    }
}

void jumar_ac_poll(jumar_ac_site at)
{
    jm_ac_enter(at);
}
