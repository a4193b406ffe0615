/* A kernel's function: its parameters, its buffers and the program of each core. */
#include "emit/ascendc/ascendc.h"
#include "emit/ascendc/emitter.h"

const char *jm_cce_buffer(jm_cce *e, jm_buffer *buffer)
{
    if (buffer->id >= e->buffer_names.count || !e->buffer_names.items[buffer->id]) {
        /* A view that lowering made outlives the block in which it is first used. */
        jm_cce_name_buffer(e, buffer);
        e->scope.count -= 2;
    }
    JM_EACH (known, e->used)
        if (*known == buffer)
            return e->buffer_names.items[buffer->id];
    if (!e->task || buffer->space <= JM_L0C)
        JM_PUSH(e->arena, e->used, buffer);
    return e->buffer_names.items[buffer->id];
}

static void declare_buffer(jm_cce *e, const jm_buffer *buffer, const char *const *arguments)
{
    static const char *const positions[JM_MEMORY_COUNT] = {NULL, "VECCALC", "A1", "A2", "B2", "CO1"};
    const jm_buffer *storage = buffer->storage;
    e->loc = buffer->loc;
    const char *name = e->buffer_names.items[buffer->id], *type = jm_cce_element_type(e, buffer->dtype);
    if (buffer->space == JM_GM) {
        jm_cce_put(e, "AscendC::GlobalTensor<%s> %s;", type, name);
        jm_cce_put(e, "%s.SetGlobalBuffer((__gm__ %s *)%s);", name, type, arguments[storage->param]);
        return;
    }
    int64_t bytes = storage == e->scratch ? e->scratch_used : jm_storage_bytes(storage);
    long long count = bytes / jm_size_of(buffer->dtype), address = storage->address;
    if (buffer->space > JM_L0C && storage != buffer)
        jm_cce_refuse(e, "`%s`, a view of a local array,", buffer->name);
    if (buffer->space > JM_L0C)
        jm_cce_put(e, "%s %s[%lld] = {};", type, name, count);
    else if (e->core == JM_VECTOR && buffer->space == JM_UB)
        jm_cce_put(e, "auto %s = ub.GetWithOffset<%s>(%lld, %lld);", name, type, count, address);
    else
        jm_cce_put(e, "AscendC::LocalTensor<%s> %s(AscendC::TPosition::%s, %lld, %lld);", type, name,
                   positions[buffer->space], address, count);
}

/* On the Vector core the library's calls borrow what the TPipe has not given out. The Cube core goes without
 * one, which would take three of its flags. */
static void declare_core(jm_cce *e, const char *const *arguments)
{
    bool is_split = e->core == JM_VECTOR && e->kernel->vectors == 2;
    jm_cce_put(e, "const int32_t block_id = AscendC::GetBlockIdx()%s;", is_split ? " / 2" : "");
    jm_cce_put(e, "const int32_t vector_id = %s;", is_split ? "AscendC::GetSubBlockIdx()" : "0");
    int64_t bytes = e->scratch->address + e->scratch_used;
    if (e->core == JM_VECTOR && bytes) {
        jm_cce_put(e, "AscendC::TPipe pipe;");
        jm_cce_put(e, "AscendC::TBuf<AscendC::TPosition::VECCALC> ub;");
        jm_cce_put(e, "pipe.InitBuffer(ub, %lld);", (long long)bytes);
    } else {
        jm_cce_put(e, "AscendC::InitSocState();");
    }
    for (int is_local = 0; is_local < 2; is_local++)
        JM_EACH (buffer, e->used)
            if (((*buffer)->space != JM_GM) == is_local)
                declare_buffer(e, *buffer, arguments);
}

static void write_core(jm_cce *e, jm_stmt *scope, const char *const *arguments)
{
    jm_cce_lines *function = e->lines, body = {0};
    bool is_mixed = e->kernel->cubes + e->kernel->vectors > 1;
    e->core = scope->core;
    e->used.count = 0;
    if (e->core == JM_CUBE)
        jm_cce_plan_cube(e, &scope->body);
    jm_cce_lower(e, &scope->body);
    e->facts = jm_gather_facts(e->module, e->kernel);
    if (is_mixed)
        jm_cce_put(e, "if ASCEND_IS_%s {", e->core == JM_CUBE ? "AIC" : "AIV");
    e->lines = &body;
    jm_cce_write_block(e, &scope->body);
    e->lines = function;
    declare_core(e, arguments);
    jm_cce_put(e, "%s", "");
    jm_cce_append(e, &body);
    if (is_mixed)
        jm_cce_put(e, "}");
}

jumar_ac_task_type jm_ascendc_task_type(const jm_kernel *kernel)
{
    bool meets_cores =
        jm_holds_op(&kernel->body, JM_OP_SYNC_ALL) || jm_holds_op(&kernel->body, JM_OP_SET_CROSS_FLAG);
    if (kernel->cubes + kernel->vectors > 1)
        return kernel->vectors == 2 ? JUMAR_AC_MIX_1_2 : JUMAR_AC_MIX_1_1;
    if (kernel->cubes)
        return meets_cores ? JUMAR_AC_MIX_1_0 : JUMAR_AC_AIC_ONLY;
    return meets_cores ? JUMAR_AC_MIX_0_1 : JUMAR_AC_AIV_ONLY;
}

/* A tensor keeps its name for the GlobalTensor, so its address gets another. */
static const char *const *name_arguments(jm_cce *e)
{
    const jm_module *module = e->module;
    const char **names =
        JM_NEW_ARRAY(e->arena, const char *, module->params.count + module->symbols.count + 1);
    const char **next = names;
    JM_EACH (param, module->params)
        *next++ = param->tensor ? jm_cce_name_buffer(e, param->tensor) : jm_cce_name_var(e, param->scalar);
    JM_EACH (symbol, module->symbols)
        *next++ = jm_cce_name_var(e, *symbol);
    for (int p = 0; p < module->params.count; p++)
        if (module->params.items[p].tensor)
            names[p] = jm_cce_new_name(e, jm_cce_format(e, "%s_addr", names[p]));
    return names;
}

static void write_signature(jm_cce *e, const jumar_source_kernel *entry)
{
    static const char *const task_types[] = {
        [JUMAR_AC_AIV_ONLY] = "AIV_ONLY",   [JUMAR_AC_AIC_ONLY] = "AIC_ONLY",
        [JUMAR_AC_MIX_0_1] = "MIX_AIV_1_0", [JUMAR_AC_MIX_1_0] = "MIX_AIC_1_0",
        [JUMAR_AC_MIX_1_1] = "MIX_AIC_1_1", [JUMAR_AC_MIX_1_2] = "MIX_AIC_1_2"};
    const jm_module *module = e->module;
    const char *parameters = "";
    for (int i = 0; entry->argument_names[i]; i++) {
        const jm_var *scalar = i < module->params.count ? module->params.items[i].scalar
                                                        : module->symbols.items[i - module->params.count];
        parameters =
            jm_cce_format(e, "%s%s%s %s", parameters, i ? ", " : "",
                          scalar ? jm_ascendc_type(scalar->dtype) : "GM_ADDR", entry->argument_names[i]);
    }
    jm_cce_put(e, "// Launch it with %s blocks.", jm_cce_int(e, e->kernel->grid));
    jm_cce_put(e, "extern \"C\" __global__ __aicore__ void %s(%s) {", entry->name, parameters);
    jm_cce_put(e, "KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_%s);", task_types[jm_ascendc_task_type(e->kernel)]);
}

/* They would be on a core's stack. */
static void check_local_arrays(jm_cce *e)
{
    enum { MOST_BYTES = 32 << 10 };
    int64_t bytes = 0;
    JM_EACH (buffer, e->kernel->buffers) {
        bytes += (*buffer)->space == JM_LOCAL ? (*buffer)->versions * jm_version_bytes(*buffer) : 0;
        if (bytes > MOST_BYTES) {
            e->loc = (*buffer)->loc;
            jm_cce_refuse(e, "more than %d KiB of local arrays", MOST_BYTES >> 10);
        }
    }
}

static void write_kernel(jm_cce *e, const jumar_source_kernel *entry)
{
    int scope = e->scope.count;
    e->loc = e->kernel->loc;
    e->facts = jm_gather_facts(e->module, e->kernel);
    JM_EACH (buffer, e->kernel->buffers)
        jm_cce_name_buffer(e, *buffer);
    check_local_arrays(e);
    jm_cce_place_scratch(e);
    jm_cce_assign_flags(e);
    write_signature(e, entry);
    for (jm_stmt *core = e->kernel->body.first; core; core = core->next)
        write_core(e, core, entry->argument_names);
    jm_cce_put(e, "}");
    /* A view of a tensor lasts through later kernels, and keeps its name. */
    JM_EACH (buffer, e->kernel->buffers)
        e->buffer_names.items[(*buffer)->id] = NULL;
    jm_cce_leave_scope(e, scope);
}

static void print_preamble(jm_text *out, const jm_cce *e)
{
    const jm_module *module = e->module;
    jm_text_printf(out, "// Written by Jumar for the %s. No chip has run this code.\n", module->chip->name);
    if (module->options[JM_NO_VENDOR_SYNC])
        jm_text_put(out, "// Its script compiles it with --cce-auto-sync=off.\n");
    jm_text_put(out, "#include \"kernel_operator.h\"\n");
    if (e->task_count)
        jm_text_put(out, "#include \"simt_api/common_functions.h\"\n");
    if (e->has_thread_maths)
        jm_text_put(out, "#include \"simt_api/math_functions.h\"\n");
    jm_text_put(out, "\n");
}

/* A vector function may call only functions of its own kind, so each kind has its own helpers. */
static void print_vector_functions(jm_text *out, jm_cce *e, const jm_cce_lines *functions, const char *kind)
{
    if (!functions->count)
        return;
    jm_text_printf(out, "namespace %s {\n\n", kind);
    jm_cce_print_helpers(out, e, functions, jm_cce_format(e, "__%s_callee__", kind));
    jm_cce_print(out, functions);
    jm_text_printf(out, "} // namespace %s\n\n", kind);
}

const jumar_source_kernel *jm_emit_ascendc(jm_text *out, jm_module *module, bool marks_lines)
{
    static const char *const own_names[] = {"block_id", "vector_id", "thread_id", "pipe", "ub"};
    jm_cce_lines kernels = {0};
    jm_cce e = {module, module->arena, .marks_lines = marks_lines, .lines = &kernels};
    jumar_source_kernel *entries = JM_NEW_ARRAY(e.arena, jumar_source_kernel, module->kernels.count);
    for (int i = 0; i < JM_COUNT(own_names); i++)
        jm_cce_new_name(&e, own_names[i]);
    for (int k = 0; k < module->kernels.count; k++)
        entries[k].name = jm_cce_new_name(&e, jm_cce_format(&e, "%s_kernel", module->name));
    const char *const *arguments = name_arguments(&e);
    for (int k = 0; k < module->kernels.count; k++) {
        entries[k].argument_names = arguments;
        entries[k].size_count = module->symbols.count;
        e.kernel = module->kernels.items[k];
        if (k)
            jm_cce_put(&e, "%s", "");
        write_kernel(&e, &entries[k]);
    }
    print_preamble(out, &e);
    jm_cce_print_helpers(out, &e, &kernels, "__aicore__");
    jm_cce_print(out, &e.scalar_functions);
    print_vector_functions(out, &e, &e.simt_functions, "simt");
    print_vector_functions(out, &e, &e.simd_functions, "simd");
    jm_cce_print(out, &kernels);
    return entries;
}
