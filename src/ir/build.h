/* Shorthand for putting new statements in the place of an old one. */
#ifndef JM_IR_BUILD_H
#define JM_IR_BUILD_H

#include "ir/linear.h"

/* Appends to `block`, giving each statement the position `loc`. */
typedef struct jm_builder {
    jm_module *module;
    jm_block *block;
    jm_loc loc;
} jm_builder;

#define JM_ARGS(...) JM_COUNT(((jm_arg[]){__VA_ARGS__})), ((jm_arg[]){__VA_ARGS__})

jm_stmt *jm_emit_op(jm_builder builder, jm_op op, int count, const jm_arg *args);
/* The value itself when it is a constant or an immutable variable, else a new variable bound to it. */
const jm_expr *jm_emit_let(jm_builder builder, const char *name, const jm_expr *value);
/* These return a builder for the body. */
jm_builder jm_emit_if(jm_builder builder, const jm_expr *condition);
jm_builder jm_emit_for(jm_builder builder, const char *name, const jm_expr *trips, const jm_expr **index);
jm_builder jm_emit_scope(jm_builder builder, jm_core_kind core);

/* Generated syncs. `op` is JM_OP_SET_FLAG or JM_OP_WAIT_FLAG. An edge is a set and its wait, on id 0. */
void jm_emit_flag(jm_builder builder, jm_op op, jm_pipe from, jm_pipe to, const jm_expr *id);
void jm_emit_edge(jm_builder builder, jm_pipe from, jm_pipe to);
void jm_emit_barrier(jm_builder builder, jm_pipe pipe);
/* A set or a wait in the mode that joins a Cube core with its Vector cores. The id is below the count. */
enum { JM_CUBE_WITH_VECTORS = 2, JM_GENERATED_CROSS_IDS = 256 };
void jm_emit_cross_flag(jm_builder builder, jm_op op, jm_pipe pipe, int id);

/* A declaration that is in no block yet. The value takes the variable's dtype. */
jm_stmt *jm_new_let(jm_module *module, jm_var *var, const jm_expr *value);
/* Declares a cell, with its first value, at the start of the block. */
void jm_declare_cell(jm_module *module, jm_block *block, jm_var *cell, int64_t first);
/* Puts a new statement of `kind` in the place of `stmt`, with `stmt` as its body. */
jm_stmt *jm_wrap(jm_module *module, jm_block *block, jm_stmt *stmt, jm_stmt_kind kind);

static inline const jm_expr *jm_add(jm_module *module, const jm_expr *a, const jm_expr *b)
{
    return jm_binary(module, JM_FN_ADD, a, b);
}

static inline const jm_expr *jm_sub(jm_module *module, const jm_expr *a, const jm_expr *b)
{
    return jm_binary(module, JM_FN_SUB, a, b);
}

/* `a fn constant`. */
static inline const jm_expr *jm_with(jm_module *module, jm_fn fn, const jm_expr *a, int64_t constant)
{
    return jm_binary(module, fn, a, jm_int(module, constant));
}

/* How many groups of `unit` hold `count`. */
static inline const jm_expr *jm_groups(jm_module *module, const jm_expr *count, int64_t unit)
{
    return jm_with(module, JM_FN_FLOORDIV, jm_with(module, JM_FN_ADD, count, unit - 1), unit);
}

/* How many times a `for` loop runs, if that is not negative. */
const jm_expr *jm_trips(const jm_facts *facts, const jm_stmt *loop);

#endif
