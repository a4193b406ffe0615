/* Writes one core's program as CUDA C++, in calls to runtime/cuda. */
#ifndef JM_EMIT_CUDA_EMITTER_H
#define JM_EMIT_CUDA_EMITTER_H

#include "emit/cuda/plan.h"

/* The files of runtime/cuda, in the order that they build on each other. */
typedef enum jm_runtime_part {
    JM_PART_LAUNCH,
    JM_PART_SCALAR,
    JM_PART_MEMORY,
    JM_PART_VECTOR,
    JM_PART_MATRIX,
    JM_PART_BULK,
    JM_PART_HELD,
    JM_PART_IRREGULAR,
    JM_PART_SIMD,
    JM_PART_SIMT,
    JM_PART_CORES,
    JM_PART_COUNT
} jm_runtime_part;

extern const char *const jm_cuda_runtime[];

/* What the kernels of a module need before them. */
typedef struct jm_preamble {
    unsigned parts;
    JM_LIST(const char *) definitions;
} jm_preamble;

/* Who runs the code at hand. All threads of a block or a warp compute the same scalars, and share each
 * operation. A thread on its own has scalars of its own. */
typedef enum jm_level { JM_BY_BLOCK, JM_BY_WARP, JM_BY_THREAD } jm_level;

/* What some thread may still be doing. */
typedef struct jm_pending {
    uint8_t *accesses; /* by buffer id */
    bool is_multiplying;
} jm_pending;

typedef struct jm_emitter {
    jm_module *module;
    const jm_plan *plan;
    jm_cuda_kernel *kernel;
    jm_preamble *preamble;
    jm_text *out;
    int depth;
    const jm_stmt *stmt; /* at hand */
    jm_level level;
    const jm_stmt *task;
    int slots;        /* in a simt task whose threads differ: how many of them each GPU thread runs; else 0 */
    int abreast;      /* in a loop whose iterations a warp takes several at a time: how many; else 0 */
    bool *is_slotted; /* by variable id: it has a value for each of those threads or iterations */
    bool *has_slots;  /* the same for SIMD registers, by buffer id */
    const char *mask; /* the array that says which of them take part, or NULL */
    int masks;        /* how many have been named */
    const char *lane; /* the number of the thread or the iteration at hand */
    int run_lanes;    /* in a run of operations, the elements that a thread takes at a time; else 0 */
    jm_grid grid;     /* on which the statement at hand runs, if it touches a held tile */
    jm_pending pending;
    bool has_subtotal; /* the loop of products at hand: see matrix.cuh */
    bool has_awaited;  /* copies, since the team last met */
    bool is_rehearsal; /* the text will be thrown away */
    bool is_ahead;     /* prefetched copies, which need no ordering but their loop's */
} jm_emitter;

/* ---- expr.c. Strings live in the module's arena. ---- */

const char *jm_cu_format(const jm_emitter *e, const char *format, ...) JM_PRINTF(2, 3);
/* A line that ends in `{` indents what follows, up to one that starts with `}`. */
void jm_cu_line(jm_emitter *e, const char *format, ...) JM_PRINTF(2, 3);
/* Whether a file of the runtime holds this text; if so it is included. */
bool jm_cu_runtime_has(jm_emitter *e, jm_runtime_part part, const char *text);
const char *jm_cu_var_name(const jm_emitter *e, const jm_var *var);
const char *jm_cu_buffer_name(const jm_emitter *e, const jm_buffer *buffer);
const char *jm_cu_function_text(jm_emitter *e, jm_fn fn);
const char *jm_cu_expr_text(jm_emitter *e, const jm_expr *expr);
const char *jm_cu_expr_as(jm_emitter *e, jm_dtype dtype, const jm_expr *expr);
/* The version of its buffer that a reference is in, and its first element's index there. */
const char *jm_cu_version_text(jm_emitter *e, const jm_ref *ref);
const char *jm_cu_offset_text(jm_emitter *e, const jm_ref *ref);
const char *jm_cu_window_text(jm_emitter *e, const jm_ref *ref);

/* ---- hazard.c ---- */

jm_pending jm_cu_nothing_pending(const jm_emitter *e);
jm_pending jm_cu_copy_pending(const jm_emitter *e);
/* Adds to what is pending, and says whether any of it was new. */
bool jm_cu_add_pending(jm_emitter *e, const jm_pending *more);
/* Writes whatever must come before these accesses, and then counts them as pending. `is_solo`: the team's
 * first thread makes them all. */
void jm_cu_order(jm_emitter *e, const jm_uses *uses, bool is_solo);
/* The same for operations that need no order among themselves. */
void jm_cu_order_together(jm_emitter *e, const jm_stmt *first, const jm_stmt *end);
/* Orders a copy that completes later, and notes that it has been started. */
void jm_cu_order_fetch(jm_emitter *e, const jm_stmt *fetch);
void jm_cu_finish_products(jm_emitter *e);
/* The team meets, which leaves only copies pending. */
void jm_cu_meet(jm_emitter *e);
/* Text for a meeting that also shows the threads' writes to the tensor cores. */
const char *jm_cu_publishing_text(const jm_emitter *e);
/* Leaves nothing pending. */
void jm_cu_settle(jm_emitter *e);

/* ---- stmt.c, warps.c, task.c, op.c, signal.c ---- */

void jm_cu_emit_block(jm_emitter *e, const jm_block *block);
void jm_cu_emit_stmt(jm_emitter *e, const jm_stmt *stmt);
/* Opens a C++ loop over every `stride`th iteration from number `first`. */
void jm_cu_open_loop(jm_emitter *e, const jm_stmt *loop, const char *first, const char *stride);
/* Leaves the kernel, in a loop that counts its `trips`, once the host has called it off. */
void jm_cu_heed_stop(jm_emitter *e);
void jm_cu_emit_serial(jm_emitter *e, const jm_stmt *loop);
/* Writes a loop if single warps run it, and says so. */
bool jm_cu_emit_for_warps(jm_emitter *e, const jm_stmt *loop);
void jm_cu_emit_abreast(jm_emitter *e, const jm_stmt *stmt);
void jm_cu_declare_slotted(jm_emitter *e, const jm_var *var, int slots);
void jm_cu_emit_task(jm_emitter *e, const jm_stmt *task);
/* Writes a statement of a task if it needs more than the core's own code would, and says so. */
bool jm_cu_emit_in_task(jm_emitter *e, const jm_stmt *stmt);
/* One simt thread's share of a nest of parallel loops. */
void jm_cu_emit_share(jm_emitter *e, const jm_stmt *loop);
void jm_cu_emit_op(jm_emitter *e, const jm_stmt *stmt);
/* Returns the statement after it. */
const jm_stmt *jm_cu_emit_run(jm_emitter *e, const jm_stmt *first, jm_run_of_ops run);
const char *jm_cu_accumulator_type(jm_emitter *e, jm_dtype dtype, jm_product shape);
/* Such as `64, 128`, for a template of held.cuh. */
const char *jm_cu_grid_text(jm_emitter *e, jm_grid grid);
/* Syncs between cores, and the operations of the debug form. */
void jm_cu_emit_signal(jm_emitter *e, const jm_stmt *stmt);
_Noreturn void jm_cu_refuse_op(const jm_emitter *e, const jm_stmt *stmt, const char *where);

#endif
