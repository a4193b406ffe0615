#include "ir/build.h"

static jm_stmt *emit(jm_builder builder, jm_stmt_kind kind)
{
    jm_stmt *stmt = jm_new_stmt(builder.module, kind, builder.loc);
    jm_append(builder.block, stmt);
    return stmt;
}

static jm_builder inside(jm_builder builder, jm_stmt *stmt)
{
    builder.block = &stmt->body;
    return builder;
}

jm_stmt *jm_emit_op(jm_builder builder, jm_op op, int count, const jm_arg *args)
{
    jm_stmt *stmt = jm_new_op(builder.module, op, builder.loc, count, args);
    jm_append(builder.block, stmt);
    return stmt;
}

const jm_expr *jm_emit_let(jm_builder builder, const char *name, const jm_expr *value)
{
    if (value->depth == 0 && jm_is_pure(value))
        return value;
    jm_stmt *let = emit(builder, JM_LET);
    let->var = jm_new_var(builder.module, name, JM_VAR_LET, value->dtype, builder.loc);
    let->value = value;
    return jm_use(builder.module, let->var);
}

jm_builder jm_emit_if(jm_builder builder, const jm_expr *condition)
{
    jm_stmt *branch = emit(builder, JM_IF);
    branch->value = condition;
    branch->is_internal = true;
    return inside(builder, branch);
}

jm_builder jm_emit_for(jm_builder builder, const char *name, const jm_expr *trips, const jm_expr **index)
{
    jm_stmt *loop = emit(builder, JM_FOR);
    loop->var = jm_new_var(builder.module, name, JM_VAR_LOOP, trips->dtype, builder.loc);
    loop->start = jm_cast(builder.module, trips->dtype, jm_int(builder.module, 0));
    loop->value = trips;
    *index = jm_use(builder.module, loop->var);
    return inside(builder, loop);
}

jm_builder jm_emit_scope(jm_builder builder, jm_core_kind core)
{
    jm_stmt *scope = emit(builder, JM_SCOPE);
    scope->core = core;
    return inside(builder, scope);
}

void jm_emit_flag(jm_builder builder, jm_op op, jm_pipe from, jm_pipe to, const jm_expr *id)
{
    jm_module *module = builder.module;
    jm_emit_op(builder, op,
               JM_ARGS({.expr = jm_int(module, from)}, {.expr = jm_int(module, to)}, {.expr = id}))
        ->is_generated = true;
}

void jm_emit_edge(jm_builder builder, jm_pipe from, jm_pipe to)
{
    jm_emit_flag(builder, JM_OP_SET_FLAG, from, to, jm_int(builder.module, 0));
    jm_emit_flag(builder, JM_OP_WAIT_FLAG, from, to, jm_int(builder.module, 0));
}

void jm_emit_barrier(jm_builder builder, jm_pipe pipe)
{
    jm_emit_op(builder, JM_OP_BARRIER, JM_ARGS({.expr = jm_int(builder.module, pipe)}))->is_generated = true;
}

void jm_emit_cross_flag(jm_builder builder, jm_op op, jm_pipe pipe, int id)
{
    jm_module *module = builder.module;
    jm_arg args[] = {{.expr = jm_int(module, pipe)},
                     {.expr = jm_int(module, id)},
                     {.expr = jm_int(module, JM_CUBE_WITH_VECTORS)}};
    jm_emit_op(builder, op, op == JM_OP_SET_CROSS_FLAG ? 3 : 2, args)->is_generated = true;
}

jm_stmt *jm_new_let(jm_module *module, jm_var *var, const jm_expr *value)
{
    jm_stmt *let = jm_new_stmt(module, JM_LET, var->loc);
    let->var = var;
    let->value = jm_cast(module, var->dtype, value);
    return let;
}

void jm_declare_cell(jm_module *module, jm_block *block, jm_var *cell, int64_t first)
{
    jm_insert_after(block, NULL, jm_new_let(module, cell, jm_int(module, first)));
}

jm_stmt *jm_wrap(jm_module *module, jm_block *block, jm_stmt *stmt, jm_stmt_kind kind)
{
    jm_stmt *wrapper = jm_new_stmt(module, kind, stmt->loc);
    jm_insert_before(block, stmt, wrapper);
    jm_remove(block, stmt);
    jm_append(&wrapper->body, stmt);
    return wrapper;
}

const jm_expr *jm_trips(const jm_facts *facts, const jm_stmt *loop)
{
    return jm_simplify(facts, jm_sub(facts->module, loop->value, loop->start));
}
