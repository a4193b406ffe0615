/* The structured IR, at all three stages. docs/ir.md describes its meaning and its text form.
 *
 * Everything lives in the module's arena. Expressions and references are immutable and may be shared;
 * statements belong to one block, and passes edit them in place. */
#ifndef JM_IR_IR_H
#define JM_IR_IR_H

#include "base/diag.h"
#include "ir/limits.h"
#include "ir/op.h"

typedef struct jm_expr jm_expr;
typedef struct jm_stmt jm_stmt;

typedef enum jm_stage { JM_TILE_IR, JM_CORE_IR, JM_MACHINE_IR } jm_stage;
typedef enum jm_dialect { JM_ADAPTER, JM_MAINLINE } jm_dialect;

/* What the script asked its compiler to do. */
typedef enum jm_option {
    JM_AUTO_SYNC,      /* each core behaves as if in program order */
    JM_REUSE_MEMORY,   /* buffers that are not live together may share addresses */
    JM_SPLIT_CORES,    /* unscoped statements go to the kind of core that can run them */
    JM_CROSS_SYNC,     /* flags between the cores of a block are inserted */
    JM_NO_GUARDS,      /* scalar GM accesses are not guarded */
    JM_NO_VENDOR_SYNC, /* --cce-auto-sync=off */
    JM_TARGET_PTO,     /* upstream's second back end, which refuses and miscomputes other things */
    JM_WIDE,           /* its tensors may be too large for int32 indices, whatever their shapes say */
    JM_NO_THREAD_SYNC, /* threads get only the barriers that the script wrote */
    JM_OPTION_COUNT
} jm_option;

typedef enum jm_var_kind {
    JM_VAR_SCALAR, /* a parameter */
    JM_VAR_SYMBOL, /* bound at launch from a tensor's shape */
    JM_VAR_LET,
    JM_VAR_LOOP,
    JM_VAR_CELL /* the only kind that can be assigned */
} jm_var_kind;

typedef struct jm_var {
    const char *name; /* the user's; not unique */
    int id;           /* its position in the module's list */
    jm_var_kind kind;
    jm_dtype dtype;
    jm_loc loc;
} jm_var;

enum { JM_NO_ADDRESS = -1 };

typedef struct jm_buffer {
    const char *name; /* the user's; not unique */
    int id;           /* its position in the module's list */
    jm_dtype dtype;
    jm_space space;
    jm_layout layout;
    int rank;
    const jm_expr *shape[JUMAR_MAX_RANK];   /* constants, except in GM */
    const jm_expr *strides[JUMAR_MAX_RANK]; /* in elements; all NULL when it is dense */
    struct jm_buffer *storage; /* itself, or the buffer whose bytes this one is another name for */
    /* The rest is meaningful in the storage alone. */
    int versions;    /* copies laid one after another, chosen by a reference's slot; at least 1 */
    bool is_single;  /* the script forbids more versions */
    int64_t address; /* in its memory, or JM_NO_ADDRESS; before machine IR, only where the user pinned it */
    int param;       /* a tensor's position among the parameters, else -1 */
    /* Only between the passes of one stage, and so not in the text. */
    bool is_generated; /* a pass placed it, over other buffers if need be */
    bool is_planned;   /* its address is the planner's choice, not the user's */
    jm_loc loc;
} jm_buffer;

typedef enum jm_ref_kind { JM_ELEMENT, JM_REGION, JM_WINDOW } jm_ref_kind;

/* A part of a buffer. Its first element is at the row-major offset of `start`, which no dimension
 * limits. From core IR on there are no regions: every memory operand of an operation is a window. */
typedef struct jm_ref {
    jm_ref_kind kind;
    jm_buffer *buffer;
    const jm_expr *slot; /* which version; NULL for the first */
    const jm_expr *start[JUMAR_MAX_RANK];
    const jm_expr *extent[JUMAR_MAX_RANK]; /* of a region */
    /* Element [r, c] of a window lies r * pitch + c * step elements after the first, counting as if the
     * buffer were row-major. In a fractal layout, pitch is the last dimension and step is 1. */
    const jm_expr *rows, *cols, *pitch, *step;
} jm_ref;

typedef enum jm_builtin {
    JM_BLOCK_ID,
    JM_VECTOR_ID, /* 0 or 1; 0 on the Cube core */
    JM_THREAD_ID, /* within a simt task */
    JM_BUILTIN_COUNT
} jm_builtin;

typedef enum jm_expr_kind {
    JM_EXPR_CONST,
    JM_EXPR_VAR,
    JM_EXPR_BUILTIN,
    JM_EXPR_LOAD,
    JM_EXPR_CALL,
    JM_EXPR_CAST,    /* as jm_scalar_cast */
    JM_EXPR_BITCAST, /* between dtypes of one size */
    JM_EXPR_SELECT   /* evaluates args[0], then only args[1] if it holds, else only args[2] */
} jm_expr_kind;

struct jm_expr {
    jm_expr_kind kind;
    jm_dtype dtype;
    int arg_count;
    int depth; /* of the tree, which is bounded so that walks can recurse */
    const jm_expr *args[3];
    union {
        jm_scalar value;
        jm_var *var;
        jm_builtin builtin;
        const jm_ref *ref; /* an element */
        jm_fn fn;
    };
};

/* Exactly one is set. A keyword is a constant. */
typedef struct jm_arg {
    const jm_ref *ref;
    const jm_expr *expr;
    const char *text;
} jm_arg;

typedef struct jm_block {
    jm_stmt *first, *last;
} jm_block;

typedef enum jm_stmt_kind {
    JM_LET,      /* var = value; declares a cell too */
    JM_ASSIGN,   /* var = value */
    JM_STORE,    /* ref = value */
    JM_OP,       /* op args */
    JM_FOR,      /* var from start up to value, both evaluated once: body */
    JM_WHILE,    /* value: body */
    JM_IF,       /* value: body, otherwise */
    JM_BREAK,    /* the innermost loop */
    JM_CONTINUE, /* likewise */
    JM_SCOPE,    /* core: body */
    JM_TASK      /* task: body, queued as one instruction */
} jm_stmt_kind;

typedef enum jm_loop_kind { JM_SERIAL, JM_PARALLEL, JM_PIPELINED } jm_loop_kind;

typedef enum jm_task_kind {
    JM_TASK_LANES,  /* the adapter's T.Parallel */
    JM_TASK_SCALAR, /* the same, where upstream leaves it to the scalar unit */
    JM_TASK_SIMT,
    JM_TASK_SIMD
} jm_task_kind;

struct jm_stmt {
    jm_stmt_kind kind;
    jm_loc loc;
    jm_stmt *prev, *next;
    jm_block body, otherwise;
    jm_var *var;
    const jm_expr *start, *value;
    const jm_ref *ref;

    jm_op op;
    int arg_count;
    jm_arg *args;
    const jm_expr *count; /* tile IR: elements to process, in place of the first operand's size */
    bool is_generated;    /* a sync that a pass made; its flag ids are apart from the user's */

    bool is_internal; /* a branch that is a detail of Jumar's lowering, for the clock; not in the text */
    jm_loop_kind loop;
    int stages, interval; /* of a pipelined loop */
    jm_core_kind core;
    jm_task_kind task;
    int threads; /* of a simt task */
};

typedef struct jm_kernel {
    const jm_expr *grid;
    /* The cores of one block. In mainline tile IR both may be 0, for the body to decide. */
    int cubes, vectors;
    bool splits_vectors; /* tile IR: written for one Vector core, to be shared between two */
    JM_LIST(jm_buffer *) buffers;
    jm_block body; /* from core IR on, one scope for each kind of core that has work */
    jm_loc loc;
} jm_kernel;

typedef struct jm_param {
    jm_buffer *tensor; /* or */
    jm_var *scalar;
    bool is_hidden;
} jm_param;

typedef struct jm_module {
    jm_arena *arena;      /* has an escape while the module is being built or changed */
    jumar_report *report; /* likewise only valid then */
    const char *name;
    jm_stage stage;
    jm_dialect dialect;
    const jm_chip *chip;
    bool options[JM_OPTION_COUNT];
    JM_LIST(jm_param) params;
    JM_LIST(jm_var *) symbols;
    JM_LIST(jm_kernel *) kernels; /* launched in order */
    JM_LIST(jm_var *) vars;       /* all that were ever made, by id */
    JM_LIST(jm_buffer *) buffers; /* likewise */
} jm_module;

/* ---- Text (parse.c, print.c) and validity (verify.c) ---- */

/* Bad text adds a fatal finding and jumps to the arena's escape with JUMAR_REFUSED. */
jm_module *jm_parse(jm_arena *arena, jumar_report *report, const char *text, size_t length);
void jm_print(jm_text *out, const jm_module *module);
/* Refuses, in the same way, a module that breaks the op table or the rules of its stage. */
void jm_verify(jm_module *module);

/* ---- Diagnostics (module.c) ---- */

/* Starts a fatal finding. Add notes and a fix, then call jm_stop. */
jm_diag jm_refusal(jm_module *module, jm_kind kind, jm_loc loc, const char *format, ...) JM_PRINTF(4, 5);
_Noreturn void jm_stop(jm_module *module);
/* Both at once, for an `invalid` finding whose message says it all. */
_Noreturn void jm_refuse(jm_module *module, jm_loc loc, const char *format, ...) JM_PRINTF(3, 4);
/* A portability warning, once for each position. */
jm_diag jm_warn(jm_module *module, jm_loc loc, const char *format, ...) JM_PRINTF(3, 4);

/* ---- Variables and buffers (module.c) ---- */

jm_var *jm_new_var(jm_module *module, const char *name, jm_var_kind kind, jm_dtype dtype, jm_loc loc);
/* With no dimensions yet, and in no kernel's list. */
jm_buffer *jm_new_buffer(jm_module *module, const char *name, jm_dtype dtype, jm_space space, jm_loc loc);
/* For a buffer of constant shape: its elements, its last two dimensions as stored, and the bytes from
 * one version to the next. */
int64_t jm_element_count(const jm_buffer *buffer);
jm_tiling jm_buffer_tiling(const jm_buffer *buffer);
int64_t jm_version_bytes(const jm_buffer *buffer);
/* Of all the versions of a storage on the chip. */
int64_t jm_storage_bytes(const jm_buffer *storage);
/* Whether two storages on the chip have addresses, and some of those in common. */
bool jm_addresses_meet(const jm_buffer *a, const jm_buffer *b);

/* ---- Expressions (expr.c). Constructors fold integer constants and drop identities. ---- */

const jm_expr *jm_const(jm_module *module, jm_dtype dtype, jm_scalar value);
/* An int32, or an int64 when it needs one. */
const jm_expr *jm_int(jm_module *module, int64_t value);
const jm_expr *jm_bool(jm_module *module, bool value);
const jm_expr *jm_use(jm_module *module, jm_var *var);
const jm_expr *jm_builtin_value(jm_module *module, jm_builtin builtin);
const jm_expr *jm_load(jm_module *module, const jm_ref *element);
const jm_expr *jm_call(jm_module *module, jm_fn fn, const jm_expr *const *args);
/* Integers of different dtypes are first widened to a common one. */
const jm_expr *jm_binary(jm_module *module, jm_fn fn, const jm_expr *a, const jm_expr *b);
const jm_expr *jm_cast(jm_module *module, jm_dtype dtype, const jm_expr *value);
const jm_expr *jm_bitcast(jm_module *module, jm_dtype dtype, const jm_expr *value);
const jm_expr *jm_select(jm_module *module, const jm_expr *condition, const jm_expr *a, const jm_expr *b);

/* Whether it is an integer constant; `value` may be NULL. */
bool jm_is_const(const jm_expr *expr, int64_t *value);
bool jm_equals(const jm_expr *expr, int64_t value);
bool jm_is_var(const jm_expr *expr, const jm_var *var);
bool jm_is_builtin(const jm_expr *expr, jm_builtin builtin);
bool jm_same_expr(const jm_expr *a, const jm_expr *b);
/* Evaluates an integer expression of constants and variables, whose values are indexed by id. It is a size,
 * so int32 arithmetic does not wrap. */
jm_scalar jm_evaluate(const jm_expr *expr, const jm_scalar *values);

/* ---- References (ref.c) ---- */

jm_ref *jm_copy_ref(jm_module *module, const jm_ref *ref);
jm_ref *jm_whole(jm_module *module, jm_buffer *buffer);
/* A window that starts where `ref` does. */
jm_ref *jm_window(jm_module *module, const jm_ref *ref, const jm_expr *rows, const jm_expr *cols,
                  const jm_expr *pitch);
/* As int64: the elements between neighbours along a dimension (-1: the whole buffer), and from the start
 * of the reference's version to its first element. */
const jm_expr *jm_stride(jm_module *module, const jm_buffer *buffer, int dimension);
const jm_expr *jm_offset(jm_module *module, const jm_ref *ref);
/* How many elements it names. */
const jm_expr *jm_ref_size(jm_module *module, const jm_ref *ref);
bool jm_same_ref(const jm_ref *a, const jm_ref *b);
/* Whether it is the region of all its buffer. */
bool jm_is_whole(const jm_ref *ref);

/* ---- Statements (stmt.c) ---- */

jm_stmt *jm_new_stmt(jm_module *module, jm_stmt_kind kind, jm_loc loc);
/* Scalars are converted to the dtype of their role. */
jm_stmt *jm_new_op(jm_module *module, jm_op op, jm_loc loc, int count, const jm_arg *args);
/* A deep copy, which declares variables of its own. */
jm_stmt *jm_clone(jm_module *module, const jm_stmt *stmt);
void jm_append(jm_block *block, jm_stmt *stmt);
/* `position` NULL means the end for the first, and the start for the second. */
void jm_insert_before(jm_block *block, jm_stmt *position, jm_stmt *stmt);
void jm_insert_after(jm_block *block, jm_stmt *position, jm_stmt *stmt);
/* Moves all of `statements` into `block`. */
void jm_splice_before(jm_block *block, jm_stmt *position, jm_block *statements);
void jm_remove(jm_block *block, jm_stmt *stmt);
/* Puts all of `replacement` in the statement's place, and leaves `replacement` empty. */
void jm_replace(jm_block *block, jm_stmt *stmt, jm_block *replacement);
/* What an operation does to operand `index`, given its `combine`, `accumulate`, `init` and `merge`. */
jm_effect jm_effect_on(const jm_stmt *stmt, int index);
/* In core or machine IR, the program of one kind of core; NULL when it has none. */
jm_block *jm_core_program(const jm_kernel *kernel, jm_core_kind core);

/* These five accept NULL, as at the ends of a block. */
static inline bool jm_is_op(const jm_stmt *stmt, jm_op op)
{
    return stmt && stmt->kind == JM_OP && stmt->op == op;
}

static inline bool jm_has_form(const jm_stmt *stmt, jm_form form)
{
    return stmt && stmt->kind == JM_OP && jm_ops[stmt->op].form == form;
}

static inline bool jm_is_cross_flag(const jm_stmt *stmt)
{
    return jm_is_op(stmt, JM_OP_SET_CROSS_FLAG) || jm_is_op(stmt, JM_OP_WAIT_CROSS_FLAG);
}

static inline bool jm_is_loop(const jm_stmt *stmt)
{
    return stmt && (stmt->kind == JM_FOR || stmt->kind == JM_WHILE);
}

static inline bool jm_is_parallel(const jm_stmt *stmt)
{
    return stmt && stmt->kind == JM_FOR && stmt->loop == JM_PARALLEL;
}

/* ---- Walking and rewriting (walk.c) ---- */

/* Any callback may be NULL. */
typedef struct jm_visitor {
    void *context;
    bool (*stmt)(void *context, jm_stmt *stmt); /* before its parts; false skips them */
    void (*expr)(void *context, const jm_expr *expr);
    void (*ref)(void *context, const jm_ref *ref, jm_effect effect); /* operands, loads and stores */
} jm_visitor;

void jm_visit_expr(const jm_visitor *visitor, const jm_expr *expr);
void jm_visit_ref(const jm_visitor *visitor, const jm_ref *ref, jm_effect effect);
/* The statement's own expressions and references, without nested statements. */
void jm_visit_parts(const jm_visitor *visitor, const jm_stmt *stmt);
void jm_visit_stmt(const jm_visitor *visitor, jm_stmt *stmt);
void jm_visit_block(const jm_visitor *visitor, const jm_block *block);

/* The first statement, at any depth, that passes the test; NULL when none does. */
typedef bool jm_stmt_test(const jm_stmt *stmt, const void *context);
const jm_stmt *jm_find_in_block(const jm_block *block, jm_stmt_test *test, const void *context);
const jm_stmt *jm_find_in_stmt(const jm_stmt *stmt, jm_stmt_test *test, const void *context);
bool jm_holds_kind(const jm_block *block, jm_stmt_kind kind);
bool jm_holds_op(const jm_block *block, jm_op op);
/* A bit for each kind of core whose scope the statement is or holds. */
unsigned jm_cores_in(const jm_stmt *stmt);
enum { JM_BOTH_CORES = JM_BIT(JM_CUBE) | JM_BIT(JM_VECTOR) };

/* Rebuilds from the leaves up. Any callback may be NULL. */
typedef struct jm_rewriter {
    jm_module *module;
    void *context;
    const jm_expr *(*expr)(void *context, const jm_expr *expr);
    void (*ref)(void *context, jm_ref *copy);
} jm_rewriter;

const jm_expr *jm_rewrite_expr(const jm_rewriter *rewriter, const jm_expr *expr);
const jm_ref *jm_rewrite_ref(const jm_rewriter *rewriter, const jm_ref *ref);
void jm_rewrite_parts(const jm_rewriter *rewriter, jm_stmt *stmt);
void jm_rewrite_stmt(const jm_rewriter *rewriter, jm_stmt *stmt);
void jm_rewrite_block(const jm_rewriter *rewriter, jm_block *block);

/* May replace the statement, or put others around it, which are not visited. Returns whether to go on
 * into its blocks. */
typedef bool jm_editor(void *context, jm_block *block, jm_stmt *stmt);
void jm_edit_block(jm_block *block, jm_editor *edit, void *context);

const jm_expr *jm_substitute(jm_module *module, const jm_expr *expr, const jm_var *var, const jm_expr *value);
void jm_substitute_in_block(jm_module *module, jm_block *block, const jm_var *var, const jm_expr *value);
/* Puts 0 for the index of the Vector core. */
jm_rewriter jm_on_first_vector(jm_module *module);
bool jm_mentions(const jm_expr *expr, const jm_var *var);
/* Whether it reads neither memory nor a cell, and so has one value wherever it is in scope. */
bool jm_is_pure(const jm_expr *expr);
bool jm_reads_memory(const jm_expr *expr);

#endif
