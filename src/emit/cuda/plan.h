/* How one core's program is mapped to a thread block: what is decided before any text is written. */
#ifndef JM_EMIT_CUDA_PLAN_H
#define JM_EMIT_CUDA_PLAN_H

#include "emit/cuda/cuda.h"
#include "ir/build.h"
#include "ir/flow.h"
#include "ir/registers.h"

enum {
    JM_WARP_THREADS = 32,
    JM_CUBE_THREADS = 256,
    JM_GROUP_ROWS = 64, /* of one of Hopper's products */
    JM_SIMD_BLOCK_BYTES = 32,
    JM_LONGEST_SUM = 4096, /* steps of k that the tensor cores add up in one go, for a float32 result */
    JM_MOST_WEIGHT = 1 << 24,
    JM_ACCUMULATOR_ELEMENTS = 128 * 256 /* as many as leave a thread registers for other things */
};

typedef enum jm_home {
    JM_UNUSED,
    JM_IN_TENSOR,
    JM_IN_SHARED,
    JM_IN_SCRATCH, /* global memory of the thread block's own */
    JM_IN_COMMON,  /* global memory of the block's own, which its other cores see */
    JM_IN_ACCUMULATOR,
    JM_IN_HELD_TILE, /* the registers of the whole block: see held.c */
    JM_IN_SIMD_REGISTERS,
    JM_IN_THREAD
} jm_home;

/* What is known about a buffer. All but `is_named` is meaningful in a storage alone. */
typedef struct jm_cuda_buffer {
    bool is_named; /* the program uses this very name */
    jm_home home;
    bool is_read, is_written;
    bool has_slots;
    bool needs_memory; /* an accumulator that is used in a way that registers cannot be */
    bool is_summed;    /* one that some product adds to */
    bool is_exact;     /* its layout shows, so it has the chip's: see jm_cu_chip_layout */
    bool has_map;      /* it is filled in bulk, by a tensor map at `map_offset` in scratch */
    int64_t map_offset;
    bool is_tracked; /* copies fill it piece by piece, and are awaited one by one */
    int first, last; /* the statements between which it is live */
    int64_t weight;  /* how often it is used */
    int panel_bytes; /* of its layout for the tensor cores, or 0 */
    int slots;       /* copies of a local buffer that each thread holds */
    int64_t version_bytes, bytes;
    int64_t vector_bytes; /* of UB that the Cube core writes: from one Vector core's to the other's */
    int64_t offset;       /* in its home */
    int64_t reach;        /* the bytes that an access may touch, from the start of a version */
} jm_cuda_buffer;

/* A loop whose copies from tensors run `stages - 1` iterations early. */
typedef struct jm_prefetch {
    const jm_stmt *loop;
    const jm_stmt *ahead; /* in its body: the copies for a later iteration */
    jm_stmt *prologue;    /* a loop of the same, for the first iterations */
    int stages;
    bool is_in_bulk; /* Hopper's copy engine makes them */
} jm_prefetch;

/* SIMD registers that leave a loop which not every warp ran in full. */
typedef struct jm_outcome {
    const jm_buffer *registers;
    jm_fn combine; /* the warps' running totals; JM_FN_COPY takes the first warp's registers */
} jm_outcome;

typedef JM_LIST(jm_outcome) jm_outcomes;

/* A serial loop in which each warp works by itself. */
typedef struct jm_warp_loop {
    const jm_stmt *loop;
    bool is_shared; /* else the first warp runs it all */
    int abreast;    /* iterations that a warp takes through each statement together */
    jm_outcomes outcomes;
} jm_warp_loop;

typedef struct jm_plan {
    jm_module *module;
    const jm_cuda_target *target;
    jm_kernel *kernel;
    jm_core_kind kind;
    bool is_merged;   /* the Cube core's program has the Vector cores' woven into it */
    bool holds_tiles; /* it may: see held.c */
    jm_block *body;
    jm_facts facts;
    JM_LIST(jm_cuda_buffer) buffers; /* by id */
    JM_LIST(jm_prefetch) prefetches;
    JM_LIST(jm_warp_loop) warp_loops;
    int64_t exchange_offset; /* in shared memory, of a SIMD register for each warp */
    const jm_stmt *split;    /* a loop whose iterations go to several thread blocks */
    jm_repetition repeats;
    int64_t shared_bytes, scratch_bytes, common_bytes;
    int64_t registers; /* the most that each thread's tiles take at once */
    bool has_group_products;
} jm_plan;

static inline jm_cuda_buffer *jm_cu_storage_of(const jm_plan *plan, const jm_buffer *buffer)
{
    return &plan->buffers.items[buffer->storage->id];
}

static inline bool jm_cu_is_matrix_space(jm_space space)
{
    return space >= JM_L1 && space <= JM_L0C;
}

static inline bool jm_cu_is_held(const jm_plan *plan, const jm_buffer *buffer)
{
    return jm_cu_storage_of(plan, buffer)->home == JM_IN_HELD_TILE;
}

/* ---- query.c ---- */

typedef struct jm_use_of {
    const jm_ref *ref;
    jm_effect effect;
    const jm_stmt *stmt;
} jm_use_of;

typedef JM_LIST(jm_use_of) jm_uses;

/* In the order of the text. The first leaves out nested statements. */
jm_uses jm_cu_own_uses(jm_module *module, const jm_stmt *stmt);
jm_uses jm_cu_all_uses(jm_module *module, const jm_stmt *stmt);
jm_uses jm_cu_block_uses(jm_module *module, const jm_block *block);
/* The effects among `uses` on the bytes of a buffer, under any name. */
jm_effect jm_cu_effects_on(const jm_uses *uses, const jm_buffer *buffer);
int jm_cu_count_uses(const jm_uses *uses, const jm_buffer *buffer);
/* Whether two buffers have bytes in common on the chip. */
bool jm_cu_share_bytes(const jm_buffer *a, const jm_buffer *b);

/* Tests for jm_find_in_block and jm_find_in_stmt. */
bool jm_cu_declares(const jm_stmt *stmt, const void *var);
bool jm_cu_is_product(const jm_stmt *stmt, const void *unused);
bool jm_cu_is_sync(const jm_stmt *stmt, const void *unused);
bool jm_cu_is_sync_or_debug(const jm_stmt *stmt, const void *unused);
bool jm_cu_uses_registers(const jm_stmt *stmt, const void *unused);

/* Whether the loop assigns a cell that was declared outside it. */
bool jm_cu_carries_cell(const jm_stmt *loop);
/* The operand of that name, or NULL. */
jm_arg *jm_cu_arg_named(const jm_stmt *stmt, const char *name);
/* What a `let` in the core's program binds, or NULL. */
const jm_expr *jm_cu_definition(const jm_plan *plan, const jm_var *var);
/* Whether it has one value in all iterations of the loop. */
bool jm_cu_is_invariant(const jm_plan *plan, const jm_stmt *loop, const jm_expr *expr);
/* Whether it is pure, and names nothing that the loop declares. */
bool jm_cu_is_fixed_before(const jm_stmt *loop, const jm_expr *expr);
/* A loop's constant number of iterations, or -1. */
int64_t jm_cu_constant_trips(const jm_stmt *loop);
bool jm_cu_covers_buffer(const jm_ref *window);
/* The bytes that a SIMD load or store spans at most, or 0 when its data or strides decide. */
int64_t jm_cu_simd_bytes(const jm_stmt *stmt);
/* Whether an operation's mask is only ever set to all the lanes of that dtype. */
bool jm_cu_enables_every_lane(const jm_plan *plan, const jm_stmt *stmt, jm_dtype dtype);
int64_t jm_cu_register_count(const jm_buffer *storage);
/* Whether an operation's result may land on an element that another thread has yet to read. */
bool jm_cu_may_overlap(const jm_stmt *stmt);
/* Whether a Vector core writes this part of L1. */
bool jm_cu_is_fed_by_vectors(const jm_plan *plan, const jm_buffer *buffer);
/* Whether a statement is a copy from a tensor that can complete later. */
bool jm_cu_is_fetch(const jm_stmt *stmt);
/* Whether the kernel cannot change it. */
bool jm_cu_is_constant_tensor(const jm_plan *plan, const jm_buffer *buffer);
/* Whether nothing that a block writes there is seen outside it. */
bool jm_cu_is_workspace(const jm_plan *plan, const jm_buffer *tensor);
/* Whether none of its own expressions reads memory or a cell. */
bool jm_cu_has_pure_parts(const jm_stmt *stmt);
/* Whether it fills L1 with zeros. */
bool jm_cu_clears(const jm_stmt *stmt);
/* Whether a window's rows are its buffer's, and its corner is pure. */
bool jm_cu_is_rectangle(const jm_ref *window);
_Noreturn void jm_cu_refuse(jm_module *module, jm_loc loc, const char *format, ...) JM_PRINTF(3, 4);

/* ---- make.c ---- */

jm_buffer *jm_cu_new_tile(jm_module *module, const jm_buffer *like, jm_space space, int64_t rows,
                          int64_t cols);
/* Clears a tile of L1 unless a copy of this shape fills it. */
void jm_cu_emit_padding(jm_builder out, jm_buffer *tile, const jm_expr *rows, const jm_expr *cols);
/* A dense window from the buffer's start. */
jm_ref *jm_cu_window_on(jm_module *module, jm_buffer *buffer, int64_t rows, int64_t cols);
/* `count` of a rectangle's rows, or of its columns, from number `first` on. */
jm_ref *jm_cu_strip_of(jm_module *module, const jm_ref *rectangle, bool of_rows, const jm_expr *first,
                       int64_t count);

/* ---- The steps of planning, in order ---- */

/* Drops the syncs within the core, and parts each operation's reads from its writes (prepare.c). */
void jm_cu_prepare(jm_plan *plan);
/* Drops empty loops and branches. */
void jm_cu_prune(jm_block *block);
/* Makes the Cube core's plan that of the whole block, if it can (merge.c). */
bool jm_cu_merge(jm_plan *plan);
/* Undoes a script's own double buffering of L1 (unrotate.c). */
void jm_cu_unrotate(jm_plan *plan);
/* Turns loops over rows into operations on tiles (widen.c). */
void jm_cu_widen(jm_plan *plan);
/* Gives each value its own buffer, marked `is_generated` if no loop around all its uses carries it
 * (rename.c). */
void jm_cu_rename(jm_plan *plan);
/* Lets products read L1 in place of its copies in L0A and L0B (forward.c). */
void jm_cu_forward(jm_plan *plan);
/* Finds a loop to share among thread blocks (independence.c). */
void jm_cu_split(jm_plan *plan);
/* Cuts large accumulators down to what registers hold (slice.c). */
void jm_cu_slice(jm_plan *plan);
/* Lets products fetch their factors in shallow pieces (stream.c). That takes a buffer that only mirrors
 * tensors. */
void jm_cu_stream(jm_plan *plan);
bool jm_cu_is_mirror(const jm_plan *plan, const jm_buffer *buffer);
/* Brings the factors that cannot live in shared memory there piece by piece (stage.c). */
void jm_cu_stage(jm_plan *plan);
/* Starts a Cube loop's copies some iterations early (prefetch.c). */
void jm_cu_prefetch(jm_plan *plan);
/* Gives each buffer its home, layout and offset (storage.c). */
void jm_cu_place(jm_plan *plan);
/* Finds the loops that single warps should run, in a block of so many threads (divide.c). */
void jm_cu_divide(jm_plan *plan, int threads);

/* ---- independence.c, disjoint.c, private.c, trial.c ---- */

/* Whether workers may share a serial loop's iterations. Each has its own copy of the buffers in `own_spaces`,
 * and of the running totals. */
bool jm_cu_is_independent(const jm_plan *plan, const jm_stmt *loop, unsigned own_spaces, jm_outcomes totals);
/* Whether no two iterations touch the same element. */
bool jm_cu_is_disjoint(const jm_plan *plan, const jm_stmt *loop, const jm_buffer *buffer);
/* Whether no iteration reads what an earlier one left in the buffer, and only the loop uses it. */
bool jm_cu_is_private(const jm_plan *plan, const jm_stmt *loop, const jm_buffer *storage);

/* Whether a statement writes all of the buffer before it reads any. */
bool jm_cu_overwrites(const jm_plan *plan, const jm_stmt *stmt, const jm_buffer *storage);

/* As the two proofs above, for a core's last loop, the first for a tensor and the second for any other
 * buffer. */
bool jm_cu_passes_trial(const jm_plan *plan, const jm_stmt *loop, const jm_buffer *buffer);

/* ---- storage.c ---- */

/* The shared memory that one version of a buffer takes, and all of the core's buffers in these spaces. */
int64_t jm_cu_matrix_bytes(const jm_buffer *buffer);
int64_t jm_cu_bytes_in(const jm_plan *plan, unsigned spaces);

jm_layout jm_cu_chip_layout(const jm_plan *plan, const jm_buffer *buffer);
/* The last two dimensions, without padding. */
jm_tiling jm_cu_tile_of(const jm_buffer *buffer);
/* Whether two storages, given by their ids, were placed over each other or may be. */
bool jm_cu_overlap(const jm_plan *plan, int a, int b);

/* ---- lifetime.c ---- */

/* Notes how each buffer is used, and between which statements it is live. Returns how many there are. */
int jm_cu_survey(jm_plan *plan);

/* ---- held.c ---- */

/* No rows stands for none. */
typedef struct jm_grid {
    int64_t rows, cols;
} jm_grid;

/* A task that is one or two parallel loops around plain statements. */
typedef struct jm_grid_loops {
    const jm_stmt *down, *across;
    const jm_block *body;
    jm_grid grid;
} jm_grid_loops;

/* Whether the program reduces the rows of a tile that could be held. */
bool jm_cu_gains_by_holding(const jm_plan *plan);
jm_grid jm_cu_grid_of(const jm_buffer *buffer);
int64_t jm_cu_grid_registers(jm_grid grid);
jm_grid_loops jm_cu_sweep_of(const jm_stmt *task);
/* Whether all its uses agree with those of the buffers that are held already. */
bool jm_cu_can_hold(const jm_plan *plan, const jm_buffer *buffer);
/* That of an operation or a task, if it touches a held tile. */
jm_grid jm_cu_held_grid(const jm_plan *plan, const jm_stmt *stmt);

/* ---- fusion.c ---- */

typedef struct jm_run_of_ops {
    int length;       /* in statements */
    int64_t elements; /* that each makes */
    int lanes;        /* of those, that a thread takes at a time */
} jm_run_of_ops;

jm_run_of_ops jm_cu_find_run(const jm_plan *plan, const jm_stmt *first);

/* ---- product.c ---- */

/* How the tile of one pass over k is spread over the warps. */
typedef struct jm_product {
    int64_t rows, cols;
    int warps_down;
    bool uses_groups; /* Hopper's instructions apply */
} jm_product;

const jm_expr *jm_cu_depth_of(const jm_stmt *product);
jm_product jm_cu_accumulator_shape(const jm_buffer *accumulator);
/* Whether its factors are float4, scaled or rounded, and so must become float32 one by one. */
bool jm_cu_widens_factors(const jm_stmt *stmt);
/* The product of a loop that does nothing else, if it can run on from one iteration into the next. */
const jm_stmt *jm_cu_sole_product(const jm_plan *plan, const jm_prefetch *prefetch);
/* Decides whether Hopper's copy engine can feed such a loop, and makes room for its maps. */
void jm_cu_plan_bulk(jm_plan *plan, jm_prefetch *prefetch);
/* Whether that loop's sum may be long, and leaves as float32. */
bool jm_cu_needs_subtotal(const jm_plan *plan, const jm_prefetch *prefetch);
jm_product jm_cu_plan_product(const jm_plan *plan, const jm_stmt *stmt);

#endif
