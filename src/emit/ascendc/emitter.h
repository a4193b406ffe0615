/* What the parts of the Ascend C emitter share.
 *
 * Machine IR says more than the vendor's API can: any dtype, any stride. So each core's program is first
 * lowered, IR to IR, until every operation is one call, and then written out. */
#ifndef JM_EMIT_ASCENDC_EMITTER_H
#define JM_EMIT_ASCENDC_EMITTER_H

#include "base/names.h"
#include "ir/build.h"

enum { JM_CCE_BLOCK = 32, JM_CCE_REPEAT = 256, JM_CCE_FRACTAL_ROWS = 16, JM_CCE_SORT_GROUP = 32 };

typedef struct jm_cce_line {
    int depth;
    const char *text;
} jm_cce_line;

typedef JM_LIST(jm_cce_line) jm_cce_lines;

/* How one of the Cube core's buffers is used, which fixes its layout on the chip. */
typedef struct jm_cce_operand_use {
    bool is_multiplied;
    bool has_k_in_rows;
    bool is_loose;      /* some product takes other than just what the last load brought */
    bool is_in_squares; /* 32-bit elements in L1 that are loaded transposed, which needs Zz */
} jm_cce_operand_use;

typedef struct jm_cce {
    jm_module *module;
    jm_arena *arena;
    jm_kernel *kernel;
    jm_facts facts;
    jm_core_kind core;
    bool marks_lines;
    jm_loc loc; /* of the statement at hand */

    /* The UB after the kernel's buffers. */
    jm_buffer *scratch;
    int64_t scratch_room, scratch_used;
    jm_ref *scalar_scratch;
    bool spares_select_area;
    JM_LIST(jm_buffer *) views;
    jm_cce_operand_use *operand_uses; /* by the id of a storage */

    jm_cce_lines *lines, scalar_functions, simt_functions, simd_functions;
    int depth;
    jm_loc marked;
    jm_names names; /* 1 more than how many names in scope have this stem, and 0 for a free name */
    JM_LIST(const char *) scope;
    JM_LIST(const char *) var_names;    /* by id */
    JM_LIST(const char *) buffer_names; /* by id */
    JM_LIST(jm_buffer *) used;          /* on the chip, by the core at hand */
    jm_names helpers;                   /* those written on demand */
    const jm_stmt *task;                /* the vector function being written */
    bool is_in_thread_loop, has_thread_maths;
    int task_count;
} jm_cce;

/* ---- text.c ---- */

const char *jm_cce_format(const jm_cce *e, const char *format, ...) JM_PRINTF(2, 3);
/* Indents by the braces that start and end lines. */
void jm_cce_put(jm_cce *e, const char *format, ...) JM_PRINTF(2, 3);
void jm_cce_append(jm_cce *e, const jm_cce_lines *lines);
void jm_cce_print(jm_text *out, const jm_cce_lines *lines);
const char *jm_cce_quote(const jm_cce *e, const char *text);
/* Says that what follows comes from e->loc. */
void jm_cce_mark(jm_cce *e);
/* An identifier like the user's name, which is taken until the scope returns to a smaller size. */
const char *jm_cce_new_name(jm_cce *e, const char *wish);
void jm_cce_leave_scope(jm_cce *e, int size);
const char *jm_cce_name_var(jm_cce *e, const jm_var *var);
const char *jm_cce_name_buffer(jm_cce *e, const jm_buffer *buffer);
/* "Ascend C has no ...", at e->loc. */
_Noreturn void jm_cce_refuse(const jm_cce *e, const char *format, ...) JM_PRINTF(2, 3);

/* ---- helpers.c ---- */

/* The text of runtime/emitted, with NULL after the last file. */
extern const char *const jm_cce_helper_files[];
/* Writes the helpers that the lines call, and those that these call, each with that qualifier. */
void jm_cce_print_helpers(jm_text *out, jm_cce *e, const jm_cce_lines *callers, const char *qualifier);

/* ---- storage.c ---- */

void jm_cce_place_scratch(jm_cce *e);
/* Where the buffers of one memory end. */
int64_t jm_cce_end_of(const jm_cce *e, jm_space space);
/* `count` elements from byte `at` of the scratch, or NULL when UB has no such room. */
jm_ref *jm_cce_try_scratch(jm_cce *e, jm_dtype dtype, int64_t at, int64_t count);
jm_ref *jm_cce_scratch(jm_cce *e, jm_dtype dtype, int64_t at, int64_t count);
/* Three blocks past all that lowering uses, for functions of scalars. */
jm_ref *jm_cce_scalar_scratch(jm_cce *e);
/* A row of the same bytes as a row that starts on a whole element of `dtype`. */
const jm_ref *jm_cce_view(jm_cce *e, const jm_ref *row, jm_dtype dtype);
/* Moves each window into a view whose last index counts single elements, as jm_cce_element needs. */
void jm_cce_flatten_windows(jm_cce *e, jm_block *program);
/* Element [row, col] of a window; NULL stands for 0. */
jm_ref *jm_cce_element(const jm_cce *e, const jm_ref *window, const jm_expr *row, const jm_expr *col);
jm_ref *jm_cce_row(const jm_cce *e, const jm_ref *start, const jm_expr *count);
/* Whether an integer is provably a multiple of `unit`. */
bool jm_cce_is_multiple(const jm_cce *e, const jm_expr *value, int64_t unit);
/* Whether that many elements are provably whole blocks. */
bool jm_cce_is_blocks(const jm_cce *e, const jm_expr *count, jm_dtype dtype);
bool jm_cce_is_aligned(const jm_cce *e, const jm_ref *ref);
/* Whether a window's elements are consecutive. */
bool jm_cce_is_flat(const jm_cce *e, const jm_ref *window);
/* Whether two windows of one shape provably share bytes without being the same. */
bool jm_cce_is_shifted(const jm_cce *e, const jm_ref *a, const jm_ref *b);
bool jm_cce_may_overlap(const jm_cce *e, const jm_ref *a, const jm_ref *b);

/* ---- flags.c: gives the flags that passes made ids of the chip's, beside the user's ---- */

void jm_cce_assign_flags(jm_cce *e);

/* ---- calls.c ---- */

typedef struct jm_cce_call {
    const char *name, *with_scalar;
    unsigned dtypes;
    bool is_library; /* its result may not overlap a source */
} jm_cce_call;

/* The count form of each map; a row without names for one that has none. */
extern const jm_cce_call jm_cce_calls[JM_OP_COUNT];
/* The RoundMode of a Cast that the chip has, else NULL. */
const char *jm_cce_cast_mode(const jm_cce *e, jm_dtype to, jm_dtype from, jm_rounding rounding);
/* The function that rounds to a whole number in each mode that has one. */
extern const jm_fn jm_cce_rounders[JM_ROUND_ODD];
/* Sum, Max or Min, as the calls that reduce have it in their names. */
const char *jm_cce_reduction_name(jm_op op);
/* A call on narrow floats, computed in float32. */
const jm_expr *jm_cce_in_float32(jm_module *module, const jm_expr *call);

/* ---- vectorize.c ---- */

/* dst = value, for independent rows and columns. */
typedef struct jm_cce_nest {
    jm_var *row, *col;
    const jm_expr *rows, *cols;
    const jm_ref *dst;
    const jm_expr *value;
    bool starts_aligned; /* as the chip demands of the operation that this stands for */
    bool converts;       /* to dst's dtype as the Vector unit does, with this rounding */
    jm_rounding rounding;
    int64_t scratch_from; /* the bytes before are in use */
} jm_cce_nest;

jm_cce_nest jm_cce_new_nest(jm_cce *e, const jm_expr *rows, const jm_expr *cols);
/* The element of a window that the nest is at. */
const jm_ref *jm_cce_at(const jm_cce *e, const jm_cce_nest *nest, const jm_ref *window);
/* False, with nothing emitted, when the Vector unit cannot do it. */
bool jm_cce_vectorize(jm_cce *e, jm_builder out, const jm_cce_nest *nest);

/* ---- scalarize.c: the scalar unit stands in for a pipe ---- */

/* Goes before and after. `gm` is a tensor that the scalar unit touches in between, or NULL. */
void jm_cce_fence(jm_builder out, const jm_ref *gm);
void jm_cce_store(jm_builder out, const jm_ref *element, const jm_expr *value);
/* On the Vector unit if it can, else element by element. */
void jm_cce_assign(jm_cce *e, jm_builder out, const jm_cce_nest *nest);
void jm_cce_scalarize_task(jm_builder out, jm_stmt *task);

/* ---- lower*.c. Each returns false, having emitted nothing, for an operation that is one call. ---- */

void jm_cce_lower(jm_cce *e, jm_block *program);
bool jm_cce_lower_threads(jm_cce *e, jm_builder out, jm_stmt *task);
bool jm_cce_lower_compare(jm_cce *e, jm_builder out, const jm_stmt *stmt);
bool jm_cce_lower_select(jm_cce *e, jm_builder out, const jm_stmt *stmt);
bool jm_cce_lower_reduce(jm_cce *e, jm_builder out, const jm_stmt *stmt);
bool jm_cce_lower_irregular(jm_cce *e, jm_builder out, const jm_stmt *stmt);

/* ---- expr.c ---- */

const char *jm_cce_expr(jm_cce *e, const jm_expr *expr);
/* For a place that takes any integer. */
const char *jm_cce_int(jm_cce *e, const jm_expr *expr);
/* Likewise, to stand after `<` or `+`. */
const char *jm_cce_term(jm_cce *e, const jm_expr *expr);
/* For a place in braces, which takes nothing wider. */
const char *jm_cce_int32(jm_cce *e, const jm_expr *expr);
/* The type of a buffer's elements. */
const char *jm_cce_element_type(const jm_cce *e, jm_dtype dtype);
/* An element of an array, or in a vector function of any buffer. */
const char *jm_cce_subscript(jm_cce *e, const jm_ref *element);
/* The tensor that starts at the first element. */
const char *jm_cce_tensor(jm_cce *e, const jm_ref *ref);
const char *jm_cce_tensor_as(jm_cce *e, const jm_ref *ref, jm_dtype dtype);

/* ---- position.c and fractals.c ---- */

/* A first element in fractals: which tile of its buffer, and where in that. */
typedef struct jm_cce_corner {
    const jm_expr *tile, *row, *col;
} jm_cce_corner;

/* A fractal is 16 lines by a block along k. In L1 and L0C the lines are the rows. */
typedef struct jm_cce_fractals {
    bool has_k_in_rows;
    const jm_expr *line_step, *k_step; /* between neighbours, in fractals */
} jm_cce_fractals;

/* As jm_offset, but in 32 bits where those are enough. */
const jm_expr *jm_cce_offset(const jm_cce *e, const jm_ref *ref);
/* Where the first element is stored, counting from the buffer's name. */
const jm_expr *jm_cce_position(jm_cce *e, const jm_ref *ref);
jm_cce_corner jm_cce_corner_of(const jm_cce *e, const jm_ref *ref);
void jm_cce_plan_cube(jm_cce *e, const jm_block *program);
jm_cce_fractals jm_cce_fractals_of(const jm_cce *e, const jm_ref *ref);
/* Whether a load into L0 must turn each fractal. */
bool jm_cce_turns(const jm_cce *e, const jm_stmt *load);

/* ---- Statements, by file ---- */

/* Its name, which the core at hand will declare. */
const char *jm_cce_buffer(jm_cce *e, jm_buffer *buffer);
void jm_cce_write_block(jm_cce *e, const jm_block *block);
void jm_cce_write_sync(jm_cce *e, const jm_stmt *stmt);
void jm_cce_write_debug(jm_cce *e, const jm_stmt *stmt);
/* Gives each load, as its `value`, what it may fill the rest of its last block with, if anything. */
void jm_cce_note_padding(jm_cce *e, const jm_block *program);
void jm_cce_write_copy(jm_cce *e, const jm_stmt *stmt);
/* Around a store to GM. */
void jm_cce_begin_atomic(jm_cce *e, const jm_stmt *store);
void jm_cce_end_atomic(jm_cce *e, const jm_stmt *store);
const char *jm_cce_compare_mode(jm_op op);
void jm_cce_write_vector(jm_cce *e, const jm_stmt *stmt);
void jm_cce_write_irregular(jm_cce *e, const jm_stmt *stmt);
void jm_cce_write_cube(jm_cce *e, const jm_stmt *stmt);
void jm_cce_write_task(jm_cce *e, const jm_stmt *task);
void jm_cce_write_thread_loop(jm_cce *e, const jm_stmt *loop);
void jm_cce_write_registers(jm_cce *e, const jm_stmt *stmt);

static inline jm_pipe jm_cce_pipe_of(const jm_stmt *sync, int index)
{
    return (jm_pipe)sync->args[index].expr->value.i;
}

static inline bool jm_cce_is_950(const jm_cce *e)
{
    return e->module->chip->architecture->links_cube_to_vector;
}

#endif
