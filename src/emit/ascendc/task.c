/* The 950's vector functions. Each is a function of its own, which takes pointers and scalars. */
#include "emit/ascendc/ascendc.h"
#include "emit/ascendc/emitter.h"

typedef struct capturer {
    jm_cce *e;
    JM_LIST(jm_buffer *) buffers;
    JM_LIST(const jm_expr *) scalars;
    bool *is_inner; /* by variable id */
} capturer;

static bool note_declaration(void *context, jm_stmt *stmt)
{
    capturer *self = context;
    if (stmt->kind == JM_LET || stmt->kind == JM_FOR)
        self->is_inner[stmt->var->id] = true;
    self->e->loc = stmt->loc;
    if (stmt->kind == JM_ASSIGN && !self->is_inner[stmt->var->id])
        jm_cce_refuse(self->e, "an assignment to `%s` from inside a vector function", stmt->var->name);
    if (stmt->kind == JM_WHILE)
        jm_cce_refuse(self->e, "a `while` loop in a vector function");
    return true;
}

static void capture_scalar(void *context, const jm_expr *expr)
{
    capturer *self = context;
    bool is_outer = expr->kind == JM_EXPR_VAR
                        ? !self->is_inner[expr->var->id]
                        : expr->kind == JM_EXPR_BUILTIN && expr->builtin != JM_THREAD_ID;
    JM_EACH (known, self->scalars)
        is_outer &= !jm_same_expr(*known, expr);
    if (is_outer)
        JM_PUSH(self->e->arena, self->scalars, expr);
}

static void capture_buffer(void *context, const jm_ref *ref, jm_effect effect)
{
    (void)effect;
    capturer *self = context;
    JM_EACH (known, self->buffers)
        if (*known == ref->buffer)
            return;
    JM_PUSH(self->e->arena, self->buffers, ref->buffer);
    jm_visitor sizes = {self, .expr = capture_scalar};
    for (int d = 0; d < ref->buffer->rank; d++)
        jm_visit_expr(&sizes, jm_stride(self->e->module, ref->buffer, d - (ref->slot != NULL)));
}

static bool is_mask(const jm_buffer *buffer)
{
    return buffer->dtype == JM_U8 && jm_element_count(buffer) == JM_CCE_BLOCK;
}

typedef struct use_search {
    const jm_buffer *storage;
    bool found;
} use_search;

static bool skip_tasks(void *context, jm_stmt *stmt)
{
    (void)context;
    return stmt->kind != JM_TASK;
}

static void find_use(void *context, const jm_ref *ref, jm_effect effect)
{
    (void)effect;
    use_search *self = context;
    self->found |= ref->buffer->storage == self->storage;
}

static bool is_used_outside_tasks(const jm_cce *e, const jm_buffer *storage)
{
    use_search search = {storage, false};
    jm_visit_block(&(jm_visitor){&search, skip_tasks, .ref = find_use}, jm_core_program(e->kernel, e->core));
    return search.found;
}

static void declare_private(jm_cce *e, jm_buffer *buffer)
{
    int64_t count = jm_element_count(buffer);
    const char *type = jm_cce_element_type(e, buffer->dtype), *name = jm_cce_buffer(e, buffer);
    bool is_simd = e->task->task == JM_TASK_SIMD;
    e->loc = buffer->loc;
    if (buffer->storage != buffer || buffer->versions > 1 || (buffer->space == JM_REGISTERS && !is_simd) ||
        (buffer->space == JM_REGISTERS && !is_mask(buffer) &&
         count * jm_size_of(buffer->dtype) != JM_CCE_REPEAT))
        jm_cce_refuse(e, "`%s`, which is a fragment, an array of registers or a view of one,", buffer->name);
    if (buffer->space == JM_LOCAL && is_used_outside_tasks(e, buffer))
        jm_cce_refuse(e, "`%s`, a local array that is used both inside and outside a vector function,",
                      buffer->name);
    if (buffer->space == JM_LOCAL)
        jm_cce_put(e, "%s %s[%lld] = {};", type, name, (long long)count);
    else if (is_mask(buffer))
        jm_cce_put(e, "AscendC::Reg::MaskReg %s;", name);
    else
        jm_cce_put(e, "AscendC::Reg::RegTensor<%s> %s;", type, name);
}

static const char *joined(const jm_cce *e, const char *list, const char *item)
{
    return jm_cce_format(e, "%s%s%s", list, *list ? ", " : "", item);
}

static void define(jm_cce *e, const jm_stmt *task, const capturer *captured, const char *name,
                   const char *parameters)
{
    jm_cce_lines *lines = e->lines;
    int depth = e->depth;
    e->lines = task->task == JM_TASK_SIMT ? &e->simt_functions : &e->simd_functions;
    e->depth = 0;
    e->task = task;
    if (task->task == JM_TASK_SIMT) {
        jm_cce_put(e, "__simt_vf__ __launch_bounds__(%d) inline void %s(%s) {", task->threads, name,
                   parameters);
        jm_cce_put(e, "const int32_t thread_id = threadIdx.x;");
    } else {
        jm_cce_put(e, "__simd_vf__ inline void %s(%s) {", name, parameters);
    }
    JM_EACH (buffer, captured->buffers)
        if ((*buffer)->space > JM_L0C)
            declare_private(e, *buffer);
    jm_cce_write_block(e, &task->body);
    jm_cce_put(e, "}");
    jm_cce_put(e, "%s", "");
    e->task = NULL;
    e->lines = lines;
    e->depth = depth;
}

void jm_cce_write_task(jm_cce *e, const jm_stmt *task)
{
    capturer captured = {e, .is_inner = JM_NEW_ARRAY(e->arena, bool, e->module->vars.count)};
    if (!jm_cce_is_950(e))
        jm_cce_refuse(e, "a vector function for a chip other than the 950");
    jm_visit_block(&(jm_visitor){&captured, note_declaration, capture_scalar, capture_buffer}, &task->body);
    const char *name = jm_cce_format(e, "Function%d", ++e->task_count), *parameters = "", *arguments = "";
    if (task->task == JM_TASK_SIMT)
        arguments = jm_cce_format(e, "dim3{%d, 1, 1}", task->threads);
    JM_EACH (item, captured.buffers) {
        jm_buffer *buffer = *item;
        if (buffer->space > JM_L0C)
            continue;
        const char *pointer = jm_cce_format(e, "%s %s *", buffer->space == JM_GM ? "__gm__" : "__ubuf__",
                                            jm_cce_element_type(e, buffer->dtype));
        parameters = joined(e, parameters, jm_cce_format(e, "%s%s", pointer, jm_cce_buffer(e, buffer)));
        arguments =
            joined(e, arguments, jm_cce_format(e, "(%s)%s.GetPhyAddr()", pointer, jm_cce_buffer(e, buffer)));
    }
    JM_EACH (scalar, captured.scalars) {
        const char *text = jm_cce_expr(e, *scalar);
        parameters =
            joined(e, parameters, jm_cce_format(e, "%s %s", jm_ascendc_type((*scalar)->dtype), text));
        arguments = joined(e, arguments, text);
    }
    define(e, task, &captured, name, parameters);
    e->loc = task->loc;
    jm_cce_put(e, "asc_vf_call<%s::%s>(%s);", task->task == JM_TASK_SIMT ? "simt" : "simd", name, arguments);
}

/* The threads share out the iterations of the whole nest, and each keeps inner loops to itself. */
void jm_cce_write_thread_loop(jm_cce *e, const jm_stmt *loop)
{
    jm_module *module = e->module;
    const jm_stmt *last = loop;
    const jm_expr *total = jm_with(module, JM_FN_MAX, jm_trips(&e->facts, loop), 0);
    while (jm_is_parallel(last->body.first) && !last->body.first->next &&
           jm_is_const(jm_trips(&e->facts, last->body.first), NULL) &&
           jm_is_const(last->body.first->start, NULL)) {
        last = last->body.first;
        total = jm_binary(module, JM_FN_MUL, total, jm_with(module, JM_FN_MAX, jm_trips(&e->facts, last), 0));
    }
    int scope = e->scope.count;
    const char *stop = jm_cce_term(e, jm_simplify(&e->facts, total));
    bool is_plain = last == loop && jm_equals(loop->start, 0);
    const char *index = is_plain ? jm_cce_name_var(e, loop->var) : jm_cce_new_name(e, "index");
    jm_cce_put(e, "for (%s %s = thread_id; %s < %s; %s += %d) {", jm_ascendc_type(total->dtype), index, index,
               stop, index, e->task->threads);
    for (const jm_stmt *level = loop; !is_plain; level = level->body.first) {
        const char *value = index;
        for (const jm_stmt *inner = level; inner != last; inner = inner->body.first)
            value = jm_cce_format(e, "%s / %s", value, jm_cce_int(e, jm_trips(&e->facts, inner->body.first)));
        if (level != loop)
            value = jm_cce_format(e, "%s %% %s", value, jm_cce_int(e, jm_trips(&e->facts, level)));
        if (!jm_equals(level->start, 0))
            value = jm_cce_format(e, "(%s) + %s", jm_cce_int(e, level->start), value);
        jm_cce_put(e, "const %s %s = %s;", jm_ascendc_type(level->var->dtype), jm_cce_name_var(e, level->var),
                   value);
        if (level == last)
            break;
    }
    e->is_in_thread_loop = true;
    jm_cce_write_block(e, &last->body);
    e->is_in_thread_loop = false;
    jm_cce_put(e, "}");
    jm_cce_leave_scope(e, scope);
}
