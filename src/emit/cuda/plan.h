/* How one core's program is mapped to a thread block: what is decided before any text is written. */
#ifndef JM_EMIT_CUDA_PLAN_H
#define JM_EMIT_CUDA_PLAN_H

#include "emit/cuda/cuda.h"
#include "ir/linear.h"

enum { JM_WARP_THREADS = 32, JM_CUBE_THREADS = 256, JM_REGISTER_BYTES = 256 };

typedef enum jm_home {
    JM_UNUSED,
    JM_IN_TENSOR,
    JM_IN_SHARED,
    JM_IN_SCRATCH, /* global memory of the thread block's own */
    JM_IN_COMMON,  /* global memory of the block's own, which its other cores see */
    JM_IN_ACCUMULATOR,
    JM_IN_SIMD_REGISTERS,
    JM_IN_THREAD
} jm_home;

/* What is known about a buffer. All but `is_named` is meaningful in a storage alone. */
typedef struct jm_cuda_buffer {
    bool is_named; /* the program uses this very name */
    jm_home home;
    bool is_read, is_written;
    bool has_slots;
    bool is_exact;   /* its layout shows, so it has the chip's: see jm_cu_chip_layout */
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
} jm_prefetch;

typedef struct jm_plan {
    jm_module *module;
    const jm_cuda_target *target;
    jm_kernel *kernel;
    jm_core_kind kind;
    jm_block *body;
    jm_facts facts;
    JM_LIST(jm_cuda_buffer) buffers; /* by id */
    JM_LIST(jm_prefetch) prefetches;
    const jm_stmt *split; /* a loop whose iterations go to several thread blocks */
    bool repeats_work;
    int64_t shared_bytes, scratch_bytes, common_bytes;
    bool has_group_products;
} jm_plan;

static inline jm_cuda_buffer *jm_cu_storage_of(const jm_plan *plan, const jm_buffer *buffer)
{
    return &plan->buffers.items[buffer->storage->id];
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
/* Whether two buffers have bytes in common on the chip. */
bool jm_cu_share_bytes(const jm_buffer *a, const jm_buffer *b);

typedef bool jm_stmt_test(const jm_stmt *stmt, const void *context);
/* The first statement that passes: of a block at any depth, or a statement itself and those in it. */
const jm_stmt *jm_cu_find_in_block(const jm_block *block, jm_stmt_test *test, const void *context);
const jm_stmt *jm_cu_find_in_stmt(const jm_stmt *stmt, jm_stmt_test *test, const void *context);
bool jm_cu_declares(const jm_stmt *stmt, const void *var);
bool jm_cu_has_form(const jm_stmt *stmt, jm_form form);
bool jm_cu_is_op(const jm_stmt *stmt, const void *unused);
bool jm_cu_is_product(const jm_stmt *stmt, const void *unused);
/* Whether a break or a continue in the block belongs to a loop around it. */
bool jm_cu_jumps_out(const jm_block *block);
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
/* Of one register among those of a SIMD buffer. */
int jm_cu_register_bytes(const jm_buffer *storage);
/* Whether an operation's result may land on an element that another thread has yet to read. */
bool jm_cu_may_overlap(const jm_stmt *stmt);
/* Whether a Vector core writes this part of L1. */
bool jm_cu_is_fed_by_vectors(const jm_plan *plan, const jm_buffer *buffer);
/* Whether a statement is a copy from a tensor that can complete later. */
bool jm_cu_is_fetch(const jm_stmt *stmt);
_Noreturn void jm_cu_refuse(jm_module *module, jm_loc loc, const char *format, ...) JM_PRINTF(3, 4);

/* ---- The steps of planning, in order ---- */

/* Drops the syncs within the core, and parts each operation's reads from its writes (prepare.c). */
void jm_cu_prepare(jm_plan *plan);
/* Lets products read L1 in place of its copies in L0A and L0B (forward.c). */
void jm_cu_forward(jm_plan *plan);
/* Finds a loop to share among thread blocks (independence.c). */
void jm_cu_split(jm_plan *plan);
/* Brings the factors that cannot live in shared memory there piece by piece (stage.c). */
void jm_cu_stage(jm_plan *plan);
/* Starts a Cube loop's copies some iterations early (prefetch.c). */
void jm_cu_prefetch(jm_plan *plan);
/* Gives each buffer its home, layout and offset (storage.c). */
void jm_cu_place(jm_plan *plan);

/* ---- independence.c, disjoint.c, private.c, trial.c ---- */

/* Whether the warps of a thread block may share the iterations of a serial loop. */
bool jm_cu_suits_warps(const jm_plan *plan, const jm_stmt *loop);
/* Whether no two iterations touch the same element. */
bool jm_cu_is_disjoint(const jm_plan *plan, const jm_stmt *loop, const jm_buffer *buffer);
/* Whether no iteration reads what an earlier one left in the buffer, and only the loop uses it. */
bool jm_cu_is_private(const jm_plan *plan, const jm_stmt *loop, const jm_buffer *storage);

/* The same for a core's last loop, the first for a tensor and the second for any other buffer. */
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

jm_product jm_cu_accumulator_shape(const jm_buffer *accumulator);
/* Whether its factors are float4, scaled or rounded, and so must become float32 one by one. */
bool jm_cu_widens_factors(const jm_stmt *stmt);
jm_product jm_cu_plan_product(const jm_plan *plan, const jm_stmt *stmt);

#endif
