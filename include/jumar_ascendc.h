/* The bridge from compiled Ascend C to the virtual NPU. kernel_operator.h is a thin layer over this.
 *
 * A launch calls the kernel once for each core. The calls below act on whichever core is running the caller.
 * When the launch is over, because of a fatal finding or an interruption, they do not return: the kernel's
 * frames are dropped, and its destructors do not run.
 *
 * Parameters are wider than the chip's fields, so that a value that would not fit can be reported. */
#ifndef JUMAR_ASCENDC_H
#define JUMAR_ASCENDC_H

#include "jumar.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Rises whenever code that was compiled against the old header would not work. */
#define JUMAR_AC_VERSION 1

/* ---- Launching ---- */

/* The cores of a block. In the mixed types the digits count Cube and Vector cores. */
typedef enum jumar_ac_task_type {
    JUMAR_AC_INFERRED, /* from the memories and calls that the kernel turns out to use */
    JUMAR_AC_AIV_ONLY,
    JUMAR_AC_AIC_ONLY,
    JUMAR_AC_MIX_0_1,
    JUMAR_AC_MIX_1_0,
    JUMAR_AC_MIX_1_1,
    JUMAR_AC_MIX_1_2
} jumar_ac_task_type;

/* The language in which a finding suggests its fix. */
typedef enum jumar_ac_dialect { JUMAR_AC_ASCENDC, JUMAR_AC_ADAPTER, JUMAR_AC_MAINLINE } jumar_ac_dialect;

typedef void jumar_ac_body(const void *context);

/* Zero is the default of every field from `task_type` on. */
typedef struct jumar_ac_call {
    size_t size;
    int32_t version; /* JUMAR_AC_VERSION, as the kernel was compiled */
    const char *name, *chip;
    int64_t blocks;
    jumar_ac_body *bodies[JUMAR_CORE_KINDS];
    const void *context;
    /* Global memory: the arguments that have `bytes` or `spans`. Nothing else can be reached. */
    const jumar_arg *args;
    const jumar_param *params; /* their names, dtypes and uses; NULL if unknown */
    size_t count;
    int32_t task_type;          /* a declaration in the kernel overrides it */
    int32_t may_use_cube;       /* so a test of the core's type means that the kernel is mixed */
    int32_t no_vendor_sync;     /* as --cce-auto-sync=off */
    int32_t independent_blocks; /* none waits for another, so they need not be resident together */
    int32_t dialect;
    uint64_t tiling_key;
    int32_t continues_profile; /* its time is added to what the profile holds */
} jumar_ac_call;

/* As jumar_launch, except that values cannot be switched off. */
JUMAR_API jumar_status jumar_ac_launch(const jumar_ac_call *call, const jumar_launch_options *options,
                                       jumar_report *report);

typedef enum jumar_ac_dtype {
    JUMAR_AC_BOOL,
    JUMAR_AC_I8,
    JUMAR_AC_U8,
    JUMAR_AC_I16,
    JUMAR_AC_U16,
    JUMAR_AC_I32,
    JUMAR_AC_U32,
    JUMAR_AC_I64,
    JUMAR_AC_U64,
    JUMAR_AC_F16,
    JUMAR_AC_BF16,
    JUMAR_AC_F32,
    JUMAR_AC_F64,
    JUMAR_AC_F8E4M3,
    JUMAR_AC_F8E5M2,
    JUMAR_AC_OTHER /* a string among printf's values; void or a struct among a kernel's parameters */
} jumar_ac_dtype;

typedef struct jumar_ac_param {
    int32_t is_pointer;
    int32_t dtype; /* of the value, or of what it points to */
    int64_t bytes; /* of the value */
} jumar_ac_param;

/* A kernel, for callers that cannot see its declaration. The body's context is a jumar_arg for each
 * parameter: a pointer or the bytes of a struct in `data`, a number in `integer` or `real`. */
typedef struct jumar_ac_entry {
    int32_t version;
    int32_t param_count;
    const jumar_ac_param *params;
    jumar_ac_body *body;
    const int32_t *may_use_cube;
} jumar_ac_entry;

/* ---- The host side of a stand-alone program. Its settings are the JUMAR_* variables. ---- */

typedef struct jumar_ac_host jumar_ac_host;

/* NULL, with the reason on stderr, when a setting is wrong. JUMAR_CHIP overrides `chip`. */
JUMAR_API jumar_ac_host *jumar_ac_host_new(const char *chip);
JUMAR_API void jumar_ac_host_free(jumar_ac_host *host);
JUMAR_API const char *jumar_ac_host_chip(const jumar_ac_host *host);
/* Global memory. Releasing returns 0 for an address that was not allocated. */
JUMAR_API void *jumar_ac_host_allocate(jumar_ac_host *host, size_t bytes);
JUMAR_API int jumar_ac_host_release(jumar_ac_host *host, void *data);
JUMAR_API int jumar_ac_host_holds(jumar_ac_host *host, const void *data, size_t bytes);
/* Supplies the call's chip and memory. Output goes to stdout, and each new finding to stderr. */
JUMAR_API jumar_status jumar_ac_host_launch(jumar_ac_host *host, const jumar_ac_call *call);
JUMAR_API size_t jumar_ac_host_error_count(jumar_ac_host *host);

/* ---- The running core ---- */

typedef struct jumar_ac_site {
    const char *file; /* outlives the launch and its profile */
    int32_t line;
} jumar_ac_site;

typedef enum jumar_ac_fact {
    JUMAR_AC_IN_KERNEL, /* every fact is 0 outside one */
    JUMAR_AC_CORE_KIND, /* JUMAR_CUBE or JUMAR_VECTOR */
    JUMAR_AC_BLOCK,
    JUMAR_AC_BLOCKS,
    JUMAR_AC_SUB_BLOCK,
    JUMAR_AC_SUB_BLOCKS,
    JUMAR_AC_TILING_KEY,
    JUMAR_AC_CALLS /* made by this core so far */
} jumar_ac_fact;

JUMAR_API int64_t jumar_ac_ask(jumar_ac_fact fact);
/* The launch starts afresh if it has other cores. One that is `for_key` overrides one that is not. */
JUMAR_API void jumar_ac_declare(jumar_ac_site at, jumar_ac_task_type type, int for_key);

/* A core's own state. */
typedef enum jumar_ac_register {
    JUMAR_AC_MASK_LOW, /* or in counter mode, the count */
    JUMAR_AC_MASK_HIGH,
    JUMAR_AC_COUNTER_MODE,
    JUMAR_AC_ATOMIC, /* 0 for none, then add, max and min */
    JUMAR_AC_ATOMIC_DTYPE,
    JUMAR_AC_PAD_BITS,
    JUMAR_AC_DEQ_SCALE, /* the bits of a float, with bit 32 set */
    JUMAR_AC_HF32,
    JUMAR_AC_HF32_TO_ZERO,
    JUMAR_AC_WORKSPACE,
    JUMAR_AC_PIPE,   /* the address of the live TPipe */
    JUMAR_AC_RESULT, /* GatherMask's count, or in four 16-bit fields how far MrgSort got */
    JUMAR_AC_FILE,   /* with a line that is not 0, the site of every call in place of its own */
    JUMAR_AC_LINE,
    JUMAR_AC_REGISTERS
} jumar_ac_register;

JUMAR_API uint64_t jumar_ac_get(jumar_ac_register which);
JUMAR_API void jumar_ac_set(jumar_ac_register which, uint64_t value);
/* Of the mask and the atomic mode. */
JUMAR_API void jumar_ac_reset_modes(void);

/* ---- Tensors ---- */

typedef enum jumar_ac_position {
    JUMAR_AC_GM,
    JUMAR_AC_A1,
    JUMAR_AC_A2,
    JUMAR_AC_B1,
    JUMAR_AC_B2,
    JUMAR_AC_C1,
    JUMAR_AC_C2,
    JUMAR_AC_CO1,
    JUMAR_AC_CO2,
    JUMAR_AC_VECIN,
    JUMAR_AC_VECOUT,
    JUMAR_AC_VECCALC,
    JUMAR_AC_TSCM,
    JUMAR_AC_C2PIPE2GM,
    JUMAR_AC_SCALAR /* no tensor: its offset holds a value's bits, or the address of a string */
} jumar_ac_position;

typedef struct jumar_ac_buffer jumar_ac_buffer;

typedef struct jumar_ac_tensor {
    const jumar_ac_buffer *buffer; /* if NULL in GM, the offset is a host address */
    int64_t offset, bytes;
    int16_t dtype, position;
    int16_t slot;   /* which of a queue's buffers */
    int16_t handle; /* among the TPipe's buffers, from 1 */
} jumar_ac_tensor;

/* Each of these makes a buffer, which findings name as the source line does. */
JUMAR_API jumar_ac_tensor jumar_ac_global(jumar_ac_site at, const void *address);
JUMAR_API jumar_ac_tensor jumar_ac_local(jumar_ac_site at, jumar_ac_position position, int64_t address,
                                         int64_t bytes);
JUMAR_API jumar_ac_tensor jumar_ac_part(jumar_ac_site at, const jumar_ac_tensor *whole, int64_t offset,
                                        int64_t bytes);

/* The checker sees nothing that goes through this pointer, so it takes an on-chip tensor to be written. */
JUMAR_API void *jumar_ac_pointer(jumar_ac_site at, const jumar_ac_tensor *tensor);
/* The tensor in UB at such a pointer. */
JUMAR_API jumar_ac_tensor jumar_ac_pointee(jumar_ac_site at, const void *pointer);

JUMAR_API uint64_t jumar_ac_load(jumar_ac_site at, const jumar_ac_tensor *tensor, int64_t index);
JUMAR_API void jumar_ac_store(jumar_ac_site at, const jumar_ac_tensor *tensor, int64_t index, uint64_t bits);

JUMAR_API void jumar_ac_print(jumar_ac_site at, const char *format, const jumar_ac_tensor *values, int count);
JUMAR_API void jumar_ac_dump(jumar_ac_site at, const jumar_ac_tensor *tensor, int64_t tag, int64_t count,
                             const uint32_t *shape, int rank);
/* Ends the launch. `format` may be empty. */
JUMAR_API void jumar_ac_fail(jumar_ac_site at, const char *what, const char *format,
                             const jumar_ac_tensor *values, int count);

/* ---- TPipe and its queues. Zeroed structs are ready, and their other fields are the library's. ---- */

enum { JUMAR_AC_MOST_BUFFERS = 64 };

/* A stretch of one memory that is handed out in turn. Where a pool is NULL, the TPipe serves. */
typedef struct jumar_ac_pool {
    int32_t position;
    int64_t begin, next, end;
} jumar_ac_pool;

typedef struct jumar_ac_queue {
    int32_t source, target, depth; /* set by the caller */
    int32_t count, next, head, length;
    jumar_ac_tensor first;
    struct jumar_ac_queued {
        int8_t handle, from, to, id;
    } entries[JUMAR_AC_MOST_BUFFERS];
} jumar_ac_queue;

JUMAR_API void jumar_ac_open_pipe(jumar_ac_site at, void *pipe);
JUMAR_API void jumar_ac_close_pipe(jumar_ac_site at, void *pipe);
JUMAR_API void jumar_ac_reset_pool(jumar_ac_site at, jumar_ac_pool *pool);
/* `shared`, if given, is a pool whose memory the new one uses too. */
JUMAR_API void jumar_ac_init_pool(jumar_ac_site at, jumar_ac_pool *parent, jumar_ac_pool *pool, int64_t bytes,
                                  const jumar_ac_pool *shared);
JUMAR_API jumar_ac_tensor jumar_ac_init_buffer(jumar_ac_site at, jumar_ac_pool *pool,
                                               jumar_ac_position position, int64_t bytes);
JUMAR_API void jumar_ac_init_queue(jumar_ac_site at, jumar_ac_pool *pool, jumar_ac_queue *queue,
                                   int64_t count, int64_t bytes);
/* All that the TPipe has not handed out. */
JUMAR_API jumar_ac_tensor jumar_ac_spare(jumar_ac_site at, jumar_ac_position position);

JUMAR_API jumar_ac_tensor jumar_ac_alloc(jumar_ac_site at, jumar_ac_queue *queue);
/* `source` and `target` choose the event. */
JUMAR_API void jumar_ac_enqueue(jumar_ac_site at, jumar_ac_queue *queue, const jumar_ac_tensor *tensor,
                                jumar_ac_position source, jumar_ac_position target);
/* At depth 0 `tensor` names the buffer; otherwise it receives it. */
JUMAR_API void jumar_ac_dequeue(jumar_ac_site at, jumar_ac_queue *queue, jumar_ac_tensor *tensor);
JUMAR_API void jumar_ac_free(jumar_ac_site at, const jumar_ac_tensor *tensor);
JUMAR_API void jumar_ac_free_events(jumar_ac_site at, jumar_ac_queue *queue);
JUMAR_API int jumar_ac_has_idle_buffer(jumar_ac_site at, const jumar_ac_queue *queue);

/* ---- Synchronisation. Pipes are JUMAR_S to JUMAR_FIX, and JUMAR_PIPES for all. ---- */

JUMAR_API int jumar_ac_find_event(jumar_ac_site at, int from, int to, int reserves);
JUMAR_API void jumar_ac_release_event(jumar_ac_site at, int from, int to, int64_t id);
JUMAR_API void jumar_ac_set_flag(jumar_ac_site at, int from, int to, int64_t id);
JUMAR_API void jumar_ac_wait_flag(jumar_ac_site at, int from, int to, int64_t id);
JUMAR_API void jumar_ac_barrier(jumar_ac_site at, int pipe);
JUMAR_API void jumar_ac_set_cross_flag(jumar_ac_site at, int mode, int pipe, int64_t id);
JUMAR_API void jumar_ac_wait_cross_flag(jumar_ac_site at, int pipe, int64_t id);
/* `cores` is how many take part, or 0 for all. */
JUMAR_API void jumar_ac_sync_all(jumar_ac_site at, int vectors_only, int64_t cores);
/* IBSet when `raises`, else IBWait. */
JUMAR_API void jumar_ac_signal(jumar_ac_site at, const jumar_ac_tensor *board, int64_t block, int64_t id,
                               int raises);

/* ---- Copies. Fields have the meanings and units of Ascend C's parameters. ---- */

typedef struct jumar_ac_bursts {
    int64_t count, length, src_gap, dst_gap;
} jumar_ac_bursts;

typedef struct jumar_ac_padding {
    int32_t has_value;
    int64_t left, right;
    uint64_t bits;
} jumar_ac_padding;

typedef struct jumar_ac_nd2nz {
    int64_t matrices, rows, cols, src_matrix_stride, src_pitch, dst_c0_stride, dst_row_stride;
    int64_t dst_matrix_stride;
} jumar_ac_nd2nz;

typedef struct jumar_ac_nz2nd {
    int64_t matrices, rows, cols, src_matrix_stride, src_strip_stride, dst_pitch, dst_matrix_stride;
} jumar_ac_nz2nd;

#define JUMAR_AC_DST_SRC jumar_ac_site at, const jumar_ac_tensor *dst, const jumar_ac_tensor *src

JUMAR_API void jumar_ac_copy(JUMAR_AC_DST_SRC, int64_t count);
JUMAR_API void jumar_ac_copy_blocks(JUMAR_AC_DST_SRC, jumar_ac_bursts bursts);
/* `is_wide` for DataCopyExtParams. */
JUMAR_API void jumar_ac_copy_padded(JUMAR_AC_DST_SRC, jumar_ac_bursts bursts, int is_wide,
                                    jumar_ac_padding padding);
JUMAR_API void jumar_ac_copy_nd2nz(JUMAR_AC_DST_SRC, jumar_ac_nd2nz shape);
JUMAR_API void jumar_ac_copy_nz2nd(JUMAR_AC_DST_SRC, jumar_ac_nz2nd shape);
JUMAR_API void jumar_ac_fill_global(jumar_ac_site at, const jumar_ac_tensor *dst, int64_t count,
                                    uint64_t bits);

/* ---- Cube ---- */

typedef struct jumar_ac_fractals {
    int64_t first, repeats, src_stride, dst_gap, dst_fractal_gap;
    int32_t transposes, descends;
} jumar_ac_fractals;

typedef struct jumar_ac_fractal_grid {
    int64_t first_row, first_block, row_steps, block_steps, src_stride, dst_stride;
    int32_t transposes;
} jumar_ac_fractal_grid;

typedef struct jumar_ac_image {
    int64_t pads[4]; /* left, right, top, bottom */
    int64_t height, width, channels, k_extent, m_extent, k_start, m_start;
    int64_t stride_w, stride_h, filter_w, filter_h, dilation_w, dilation_h;
    int32_t transposes;
    uint64_t pad_bits;
} jumar_ac_image;

typedef struct jumar_ac_product {
    int64_t m, n, k, unit_flag;
    int32_t starts_at_zero, pads_k_to_16, no_gemv;
} jumar_ac_product;

typedef enum jumar_ac_quantization {
    JUMAR_AC_NO_QUANT,
    JUMAR_AC_TO_F16,
    JUMAR_AC_TO_BF16,
    JUMAR_AC_DEQ_F16
} jumar_ac_quantization;

typedef struct jumar_ac_drain {
    int64_t n, m, src_stride, dst_stride, matrices, src_matrix_stride, dst_matrix_stride, unit_flag;
    int32_t relu, quantization, keeps_nz;
    int32_t vector; /* the core whose UB it goes to (950) */
    uint64_t deq_scalar;
} jumar_ac_drain;

JUMAR_API void jumar_ac_load_fractals(JUMAR_AC_DST_SRC, jumar_ac_fractals fractals);
JUMAR_API void jumar_ac_load_squares(JUMAR_AC_DST_SRC, jumar_ac_fractals squares);
JUMAR_API void jumar_ac_load_grid(JUMAR_AC_DST_SRC, jumar_ac_fractal_grid grid);
JUMAR_API void jumar_ac_load_image(JUMAR_AC_DST_SRC, const jumar_ac_image *image);
/* `src` is a scalar. */
JUMAR_API void jumar_ac_fill_matrix(JUMAR_AC_DST_SRC, jumar_ac_bursts bursts);
/* `bias` may be NULL. One with no buffer stands for the start of the bias table. */
JUMAR_API void jumar_ac_multiply(jumar_ac_site at, const jumar_ac_tensor *c, const jumar_ac_tensor *a,
                                 const jumar_ac_tensor *b, const jumar_ac_tensor *bias,
                                 jumar_ac_product product);
JUMAR_API void jumar_ac_fixpipe(JUMAR_AC_DST_SRC, jumar_ac_drain drain);

/* ---- Vector ---- */

typedef enum jumar_ac_lane_form {
    JUMAR_AC_COUNTED, /* the first `count` elements; there are no repeats or strides */
    JUMAR_AC_FIRST_LANES,
    JUMAR_AC_LANE_BITS,
    JUMAR_AC_KEPT_MASK
} jumar_ac_lane_form;

typedef struct jumar_ac_lanes {
    int32_t form;
    int64_t count;
    const uint64_t *bits;
    int64_t repeats;
} jumar_ac_lanes;

typedef struct jumar_ac_operand {
    jumar_ac_tensor tensor; /* or a scalar */
    int64_t block_stride, repeat_stride;
} jumar_ac_operand;

/* The destination is the first operand, and the last source may be a scalar. */
typedef enum jumar_ac_function {
    JUMAR_AC_COPY,
    JUMAR_AC_DUPLICATE,
    JUMAR_AC_ADD,
    JUMAR_AC_SUB,
    JUMAR_AC_MUL,
    JUMAR_AC_DIV,
    JUMAR_AC_MAX,
    JUMAR_AC_MIN,
    JUMAR_AC_AND,
    JUMAR_AC_OR,
    JUMAR_AC_XOR,
    JUMAR_AC_POWER,
    JUMAR_AC_SHIFT_LEFT,
    JUMAR_AC_SHIFT_RIGHT,
    JUMAR_AC_LEAKY_RELU,
    JUMAR_AC_MUL_ADD_DST,
    JUMAR_AC_FUSED_MUL_ADD,
    JUMAR_AC_FUSED_MUL_ADD_RELU,
    JUMAR_AC_ADD_RELU,
    JUMAR_AC_SUB_RELU,
    JUMAR_AC_NOT,
    JUMAR_AC_ABS,
    JUMAR_AC_RELU,
    JUMAR_AC_EXP,
    JUMAR_AC_LN,
    JUMAR_AC_SQRT,
    JUMAR_AC_RSQRT,
    JUMAR_AC_RECIPROCAL,
    JUMAR_AC_SIGMOID,
    JUMAR_AC_SILU,
    JUMAR_AC_SIN,
    JUMAR_AC_COS,
    JUMAR_AC_TANH,
    JUMAR_AC_ERF,
    JUMAR_AC_GELU,
    JUMAR_AC_LOG2,
    JUMAR_AC_FLOOR,
    JUMAR_AC_CEIL,
    JUMAR_AC_ROUND,
    JUMAR_AC_TRUNC,
    JUMAR_AC_FUNCTIONS
} jumar_ac_function;

typedef enum jumar_ac_rounding {
    JUMAR_AC_CAST_NONE,
    JUMAR_AC_CAST_RINT,
    JUMAR_AC_CAST_FLOOR,
    JUMAR_AC_CAST_CEIL,
    JUMAR_AC_CAST_ROUND,
    JUMAR_AC_CAST_TRUNC,
    JUMAR_AC_CAST_ODD
} jumar_ac_rounding;

typedef enum jumar_ac_test {
    JUMAR_AC_LT,
    JUMAR_AC_GT,
    JUMAR_AC_EQ,
    JUMAR_AC_LE,
    JUMAR_AC_GE,
    JUMAR_AC_NE
} jumar_ac_test;

#define JUMAR_AC_VECTOR jumar_ac_site at, const jumar_ac_operand *operands, const jumar_ac_lanes *lanes

JUMAR_API void jumar_ac_map(JUMAR_AC_VECTOR, jumar_ac_function function);
JUMAR_API void jumar_ac_cast(JUMAR_AC_VECTOR, jumar_ac_rounding rounding);
JUMAR_API void jumar_ac_compare(JUMAR_AC_VECTOR, jumar_ac_test test);
JUMAR_API void jumar_ac_select(JUMAR_AC_VECTOR, const jumar_ac_tensor *bits, int reuses_bits);
/* dst[i] = operand 1 + i * operand 2. */
JUMAR_API void jumar_ac_count_up(JUMAR_AC_VECTOR);
/* The operands are dst, src and the offsets. */
JUMAR_API void jumar_ac_gather(JUMAR_AC_VECTOR, int64_t base);

/* What gives one result. */
typedef enum jumar_ac_scope {
    JUMAR_AC_EACH_PAIR,
    JUMAR_AC_EACH_BLOCK,
    JUMAR_AC_EACH_REPEAT,
    JUMAR_AC_ALL_REPEATS
} jumar_ac_scope;

typedef enum jumar_ac_order {
    JUMAR_AC_VALUE_INDEX,
    JUMAR_AC_INDEX_VALUE,
    JUMAR_AC_ONLY_VALUE,
    JUMAR_AC_ONLY_INDEX
} jumar_ac_order;

/* In both, `function` is ADD, MAX or MIN. */
JUMAR_API void jumar_ac_reduce(JUMAR_AC_VECTOR, jumar_ac_function function, jumar_ac_scope scope,
                               jumar_ac_order order);
JUMAR_API void jumar_ac_reduce_axis(JUMAR_AC_DST_SRC, jumar_ac_function function, int axis,
                                    const uint32_t *shape, int pads_rows);
JUMAR_API void jumar_ac_broadcast(JUMAR_AC_DST_SRC, int rank, int axis, const uint32_t *dst_shape,
                                  const uint32_t *src_shape);

/* The result of the latest sum over all repeats. */
JUMAR_API uint64_t jumar_ac_latest_sum(jumar_ac_site at);

/* Statistics have a block for each row. Those that the call does not have are NULL. */
typedef struct jumar_ac_softmax {
    const jumar_ac_tensor *sum, *max, *old_sum, *old_max, *factor; /* the last is exp(old_max - max) */
    int64_t rows, pitch, cols;
    int32_t divides; /* and then, old statistics are the final ones */
} jumar_ac_softmax;

JUMAR_API void jumar_ac_soften(JUMAR_AC_DST_SRC, const jumar_ac_softmax *softmax);

typedef struct jumar_ac_walk {
    int64_t repeats, block_stride, repeat_stride;
} jumar_ac_walk;

typedef struct jumar_ac_bilinear {
    int64_t count, h_repeats, per_block, block_stride, v_offset, v_repeats;
} jumar_ac_bilinear;

typedef struct jumar_ac_block_lists {
    jumar_ac_tensor dst[16], src[16];
    int32_t dst_high_half, src_high_half;
    int64_t repeats, dst_stride, src_stride;
} jumar_ac_block_lists;

JUMAR_API void jumar_ac_spread_blocks(JUMAR_AC_DST_SRC, jumar_ac_walk walk);
JUMAR_API void jumar_ac_gather_blocks(JUMAR_AC_DST_SRC, const jumar_ac_tensor *offsets, jumar_ac_walk walk);
JUMAR_API void jumar_ac_interpolate(JUMAR_AC_DST_SRC, const jumar_ac_tensor *offsets,
                                    const jumar_ac_tensor *weights, jumar_ac_bilinear shape);
/* `pattern` may be a scalar. `count` is -1 for whole repeats. Returns how many elements it kept. */
JUMAR_API uint64_t jumar_ac_compress(JUMAR_AC_DST_SRC, const jumar_ac_tensor *pattern, int64_t count,
                                     jumar_ac_walk walk, int64_t pattern_stride);
JUMAR_API void jumar_ac_transpose(JUMAR_AC_DST_SRC);
JUMAR_API void jumar_ac_transpose_blocks(jumar_ac_site at, const jumar_ac_block_lists *lists);

typedef struct jumar_ac_lists {
    jumar_ac_tensor tensors[4];
    int64_t lengths[4], valid_bits, repeats;
    int32_t stops_early;
} jumar_ac_lists;

/* Sorts each 32 values, and with `spare` merges those into one list. */
JUMAR_API void jumar_ac_sort(JUMAR_AC_DST_SRC, const jumar_ac_tensor *indices, const jumar_ac_tensor *spare,
                             int64_t repeats);
JUMAR_API void jumar_ac_merge(jumar_ac_site at, const jumar_ac_tensor *dst, const jumar_ac_lists *lists);
JUMAR_API void jumar_ac_extract(JUMAR_AC_DST_SRC, const jumar_ac_tensor *dst_indices, int64_t repeats);

/* ---- The 950's vector functions ---- */

typedef struct jumar_ac_vf jumar_ac_vf;
typedef void jumar_ac_vf_body(jumar_ac_vf *function, const void *arguments);

/* Queues the body on the Vector pipe, with a copy of its arguments. `threads` is 0 for a SIMD function. */
JUMAR_API void jumar_ac_call_vf(jumar_ac_site at, jumar_ac_vf_body *body, const void *arguments, size_t bytes,
                                int64_t threads);
/* Whether the bytes are in UB or a tensor. If not, the launch ends when the function returns. */
JUMAR_API int jumar_ac_may_reach(jumar_ac_vf *function, const void *address, int64_t bytes);
/* A function of IR text, such as exp; -1 if there is none. */
JUMAR_API int jumar_ac_find_fn(const char *name);
/* Applies it with the bits that the VM gives. It must take that dtype. `function` may be NULL. */
JUMAR_API void jumar_ac_apply(jumar_ac_vf *function, int map, jumar_ac_dtype dtype, void *dst,
                              const void *const *sources, int64_t count);

/* ---- Source that Jumar emitted ---- */

/* Lets a loop that makes no other call be interrupted. */
JUMAR_API void jumar_ac_poll(jumar_ac_site at);
/* As jumar_launch, with the compiled body of each of the source's kernels. Values cannot be switched off. */
JUMAR_API jumar_status jumar_source_launch(const jumar_source *source, jumar_ac_body *const *bodies,
                                           const jumar_arg *args, size_t count,
                                           const jumar_launch_options *options, jumar_report *report);

#ifdef __cplusplus
}
#endif

#endif
