/* Statements and control flow. */
#include "emit/ascendc/emitter.h"

static const char *scalar_type(const jm_cce *e, jm_dtype dtype)
{
    return dtype == JM_BOOL ? "bool" : jm_cce_element_type(e, dtype);
}

static void write_let(jm_cce *e, const jm_stmt *stmt)
{
    const char *value = jm_cce_expr(e, stmt->value);
    jm_cce_put(e, "%s%s %s = %s;", stmt->var->kind == JM_VAR_CELL ? "" : "const ",
               scalar_type(e, stmt->var->dtype), jm_cce_name_var(e, stmt->var), value);
}

static void write_store(jm_cce *e, const jm_stmt *stmt)
{
    const jm_ref *element = stmt->ref;
    const char *value = jm_cce_expr(e, stmt->value);
    if (e->task || element->buffer->space > JM_L0C) {
        jm_cce_put(e, "%s = %s;", jm_cce_subscript(e, element), value);
        return;
    }
    const char *position = jm_cce_int(e, jm_cce_position(e, element));
    jm_cce_put(e, "%s.SetValue(%s, %s);", jm_cce_buffer(e, element->buffer), position, value);
}

/* A loop that may make no call for minutes gives Ctrl-C its chance. */
static void write_loop_body(jm_cce *e, const jm_stmt *loop)
{
    bool may_be_long =
        loop->kind == JM_WHILE || jm_size_of(loop->var->dtype) == 8 || jm_holds_kind(&loop->body, JM_FOR);
    if (may_be_long && e->marks_lines && !e->task)
        jm_cce_put(e, "JUMAR_POLL();");
    jm_cce_write_block(e, &loop->body);
    jm_cce_put(e, "}");
}

static void write_for(jm_cce *e, const jm_stmt *loop)
{
    int scope = e->scope.count;
    const char *start = jm_cce_int(e, loop->start), *stop = jm_cce_term(e, loop->value), *bound = "";
    const char *index = jm_cce_name_var(e, loop->var);
    if (!jm_is_pure(loop->value)) {
        const char *name = jm_cce_new_name(e, jm_cce_format(e, "%s_stop", index));
        bound = jm_cce_format(e, ", %s = %s", name, stop);
        stop = name;
    }
    jm_cce_put(e, "for (%s %s = %s%s; %s < %s; ++%s) {", scalar_type(e, loop->var->dtype), index, start,
               bound, index, stop, index);
    write_loop_body(e, loop);
    jm_cce_leave_scope(e, scope);
}

static void write_if(jm_cce *e, const jm_stmt *branch)
{
    jm_cce_put(e, "if (%s) {", jm_cce_expr(e, branch->value));
    jm_cce_write_block(e, &branch->body);
    if (branch->otherwise.first) {
        jm_cce_put(e, "} else {");
        jm_cce_write_block(e, &branch->otherwise);
    }
    jm_cce_put(e, "}");
}

static void write_op(jm_cce *e, const jm_stmt *stmt)
{
    jm_form form = jm_ops[stmt->op].form;
    if (e->task)
        jm_cce_write_registers(e, stmt);
    else if (form == JM_FORM_SYNC || stmt->op == JM_OP_FLUSH_CACHE)
        jm_cce_write_sync(e, stmt);
    else if (form == JM_FORM_DEBUG)
        jm_cce_write_debug(e, stmt);
    else if (stmt->op == JM_OP_LOAD || stmt->op == JM_OP_STORE)
        jm_cce_write_copy(e, stmt);
    else if (form == JM_FORM_IRREGULAR)
        jm_cce_write_irregular(e, stmt);
    else if (e->core == JM_CUBE)
        jm_cce_write_cube(e, stmt);
    else
        jm_cce_write_vector(e, stmt);
}

/* Lowering puts barriers round each step without looking at its neighbours. */
static bool is_idle(const jm_stmt *stmt)
{
    if (!jm_is_op(stmt, JM_OP_BARRIER) || !stmt->is_generated)
        return false;
    const jm_expr *pipe = stmt->args[0].expr;
    if (jm_is_op(stmt->prev, JM_OP_BARRIER) && jm_same_expr(stmt->prev->args[0].expr, pipe))
        return true;
    return !jm_equals(pipe, JM_PIPE_ALL) &&
           ((jm_is_op(stmt->prev, JM_OP_BARRIER) && jm_equals(stmt->prev->args[0].expr, JM_PIPE_ALL)) ||
            (jm_is_op(stmt->next, JM_OP_BARRIER) && jm_equals(stmt->next->args[0].expr, JM_PIPE_ALL)));
}

static void write_stmt(jm_cce *e, const jm_stmt *stmt)
{
    e->loc = stmt->loc;
    jm_cce_mark(e);
    switch (stmt->kind) {
    case JM_LET:
        write_let(e, stmt);
        break;
    case JM_ASSIGN:
        jm_cce_put(e, "%s = %s;", e->var_names.items[stmt->var->id], jm_cce_expr(e, stmt->value));
        break;
    case JM_STORE:
        write_store(e, stmt);
        break;
    case JM_OP:
        write_op(e, stmt);
        break;
    case JM_FOR:
        if (e->task && e->task->task == JM_TASK_SIMT && stmt->loop == JM_PARALLEL && !e->is_in_thread_loop)
            jm_cce_write_thread_loop(e, stmt);
        else
            write_for(e, stmt);
        break;
    case JM_WHILE:
        jm_cce_put(e, "while (%s) {", jm_cce_expr(e, stmt->value));
        write_loop_body(e, stmt);
        break;
    case JM_IF:
        write_if(e, stmt);
        break;
    case JM_TASK:
        jm_cce_write_task(e, stmt);
        break;
    default:
        jm_cce_put(e, stmt->kind == JM_BREAK ? "break;" : "continue;");
        break;
    }
}

void jm_cce_write_block(jm_cce *e, const jm_block *block)
{
    int scope = e->scope.count;
    e->marked = (jm_loc){0};
    for (const jm_stmt *stmt = block->first; stmt; stmt = stmt->next)
        if (!is_idle(stmt))
            write_stmt(e, stmt);
    e->marked = (jm_loc){0};
    jm_cce_leave_scope(e, scope);
}
