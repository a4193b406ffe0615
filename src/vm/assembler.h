/* What the files that turn machine IR into bytecode share. */
#ifndef JM_VM_ASSEMBLER_H
#define JM_VM_ASSEMBLER_H

#include "ir/linear.h"
#include "vm/bytecode.h"

/* The code of one loop's body, or of the program outside all loops. Code whose inputs do not change in a
 * loop goes to an outer level, and so runs before that loop. */
typedef struct jm_level {
    struct jm_level *outer;
    int depth;
    JM_LIST(jm_code) code;
    JM_LIST(int) breaks, continues;
} jm_level;

/* Where a scalar is. */
typedef struct jm_word {
    int word, origin;
    jm_level *level; /* the outermost at which it is known */
    bool is_cell;    /* the word may change */
    bool is_in_task; /* `word` names one of the task's values instead */
} jm_word;

/* What is known about each buffer of the module, in the current core's program. */
typedef struct jm_buffer_use {
    int placement; /* counted from 1 */
    int first_word, origin_word;
    bool is_on_core; /* local memory that code outside tasks uses */
    jm_buffer *flat; /* its bytes in row-major order, for a fractal layout */
    const jm_stmt *task;
    int references;        /* in the core's program */
    unsigned task_effects; /* of that task on these bytes */
} jm_buffer_use;

typedef struct jm_assembler {
    jm_module *module;
    jm_arena *arena;
    jm_kernel_code *kernel;
    jm_facts facts;
    jm_core_code *core;
    jm_level *top, *level;
    const jm_stmt *stmt;
    int steady_sites;       /* in this core's program so far */
    int guesses;            /* the expressions around this one that may have no use for it */
    jm_word *vars;          /* by id */
    bool *may_be_undefined; /* likewise */
    jm_buffer_use *buffers; /* by id, with room for a flat twin of each */
} jm_assembler;

/* ---- Scalar code (assemble_expr.c) ---- */

enum { JM_ANY_WORD = -1 };

/* An `and` or an `or`, one side of which may be there to make the other safe. */
static inline bool jm_may_guard(const jm_expr *expr)
{
    return expr->kind == JM_EXPR_CALL && expr->dtype == JM_BOOL &&
           (expr->fn == JM_FN_AND || expr->fn == JM_FN_OR);
}

bool jm_may_divide_by_zero(const jm_assembler *as, const jm_expr *expr);
int jm_new_words(jm_assembler *as, int64_t count);
/* Returns the position in the level's code. */
int jm_emit(jm_assembler *as, jm_level *level, jm_code code);
/* Makes the jump at `position` of the current level lead to the code emitted next. */
void jm_land_jump(jm_assembler *as, int position);
int jm_new_site(jm_assembler *as, jm_site site);
/* The word that holds the first of two origins that is not 0. */
int jm_join_origins(jm_assembler *as, jm_level *level, int first, int second);
/* `target` is JM_ANY_WORD, or a word that nothing else writes. */
jm_word jm_assemble_expr(jm_assembler *as, const jm_expr *expr, int target);
/* For a value that decides a branch, an address or a size. */
jm_word jm_assemble_decisive(jm_assembler *as, const jm_expr *expr, int target);
/* A value that later assignments do not change. */
jm_word jm_snapshot(jm_assembler *as, jm_word value);
/* Fills the jm_view that starts at `word`. */
void jm_assemble_view(jm_assembler *as, const jm_ref *ref, int word);
void jm_assemble_store(jm_assembler *as, const jm_ref *element, const jm_expr *value);

/* ---- Buffers (assemble_buffer.c) ---- */

static inline bool jm_is_private(const jm_buffer *buffer)
{
    return buffer->space == JM_LOCAL || buffer->space == JM_REGISTERS;
}

/* Whether the two may share bytes. */
bool jm_may_overlap(const jm_buffer *a, const jm_buffer *b);
int jm_placement_of(jm_assembler *as, const jm_buffer *buffer);
/* The size of a private buffer's storage, which is refused when no chip could hold it. */
int64_t jm_private_bytes(jm_assembler *as, const jm_buffer *buffer);
/* Gives a private buffer's storage its place in the core's frame. */
const jm_buffer_use *jm_frame_buffer(jm_assembler *as, const jm_buffer *buffer);
/* The element at which `ref` starts, in a row-major buffer. */
const jm_ref *jm_stored_element(jm_assembler *as, const jm_ref *ref);

/* ---- Tasks (assemble_task.c, independence.c) ---- */

void jm_assemble_task(jm_assembler *as, jm_stmt *task);
/* Whether running the loop's iterations side by side, statement by statement, is sure to give what
 * running them in order gives. */
bool jm_is_independent(jm_assembler *as, jm_stmt *loop);
/* Whether the statement updates a simd register that nothing else in the loop uses. It can then take the
 * iterations in turn while the others take them side by side. */
bool jm_is_accumulation(const jm_stmt *loop, const jm_stmt *stmt);

#endif
