/* The bridge's own state, shared by the files of this folder. Each Ascend C call is checked against its
 * documented limits, and becomes one or more of the instructions that the VM issues. */
#ifndef JM_ASCENDC_BRIDGE_H
#define JM_ASCENDC_BRIDGE_H

#include "jumar_ascendc.h"
#include "npu/npu.h"

#include <pthread.h>
#include <stdatomic.h>

enum { JM_AC_BLOCK = 32, JM_AC_REPEAT = 256, JM_AC_FRACTAL = 512 };

/* The NPU has no memory for the bias table, so it lies after the end of L0C. */
enum { JM_AC_BIAS = JM_MEMORY_COUNT, JM_AC_MEMORIES };

/* ---- What a launch learns as it runs. Cores on any thread find and add these by key. ---- */

enum { JM_AC_KEY_WORDS = 4, JM_AC_BUCKETS = 1024 };

typedef enum jm_ac_record_kind { JM_AC_SITES, JM_AC_BUFFERS, JM_AC_TILES, JM_AC_KINDS } jm_ac_record_kind;

typedef struct jm_ac_record {
    struct jm_ac_record *next;
    int64_t key[JM_AC_KEY_WORDS];
} jm_ac_record;

typedef struct jm_ac_site {
    jm_ac_record record;
    jm_loc loc;
    _Atomic bool has_run;
    _Atomic int skipped_on; /* a kind of core that cannot run it, plus one */
} jm_ac_site;

struct jumar_ac_buffer {
    jm_ac_record record;
    int memory; /* a jm_space, or JM_AC_BIAS */
    jm_placement as[JM_DTYPE_COUNT];
};

/* On whose word the launch has its cores. A stronger one overrides. */
typedef enum jm_ac_authority { JM_AC_GUESS, JM_AC_CALLER, JM_AC_KERNEL, JM_AC_KEY } jm_ac_authority;

typedef struct jm_ac_choice {
    jumar_ac_task_type type;
    jm_ac_authority authority;
} jm_ac_choice;

typedef struct jm_ac_source {
    const char *path;
    jm_text text;
} jm_ac_source;

typedef struct jm_ac_run {
    const jumar_ac_call *call;
    jm_launch launch;
    jm_ac_choice choice;
    _Atomic bool has_written; /* to GM, after which the launch cannot start afresh */
    _Atomic bool out_of_memory;
    _Atomic int64_t idle_cores; /* finished, or waiting for a signal through GM */
    pthread_mutex_t lock;       /* for the rest, though records are found without it */
    jm_ac_choice wanted;
    jm_arena arena;
    jm_ac_source source;
    jm_ac_record *_Atomic records[JM_AC_KINDS][JM_AC_BUCKETS];
} jm_ac_run;

/* ---- A core ---- */

typedef enum jm_ac_slot_state { JM_AC_UNUSED, JM_AC_SCRATCH, JM_AC_IDLE, JM_AC_HELD } jm_ac_slot_state;

/* One of the TPipe's buffers. */
typedef struct jm_ac_slot {
    jumar_ac_tensor tensor;
    const jumar_ac_pool *pool;
    const jm_loc *loc, *queued_at; /* of what last changed its state, and of its last EnQue */
    jm_ac_slot_state state;
    jm_pipe from, to;      /* of its ready event; the free event runs the other way */
    int ready_id, free_id; /* -1 for none */
    bool is_in_place, is_queued;
} jm_ac_slot;

typedef struct jm_ac_core {
    jm_core *npu;
    jm_ac_run *run;
    jm_core_kind kind;
    jm_ac_site *site; /* of the call under way */
    bool has_issued;  /* in that call */
    int64_t calls;
    uint64_t registers[JUMAR_AC_REGISTERS];
    uint8_t *ub; /* in host memory, once a pointer into it has been given out */
    jumar_ac_tensor latest_sum;
    int64_t used[JM_AC_MEMORIES];
    uint8_t reserved_ids[JM_PIPE_COUNT][JM_PIPE_COUNT];
    jm_ac_slot slots[JUMAR_AC_MOST_BUFFERS];
    sigjmp_buf escape;
} jm_ac_core;

static inline const jm_architecture *jm_ac_chip(const jm_ac_core *core)
{
    return core->run->launch.chip->architecture;
}

static inline bool jm_ac_is_950(const jm_ac_core *core)
{
    return jm_ac_chip(core)->links_cube_to_vector;
}

/* ---- records.c ---- */

/* The record with that key. A new one is zeroed and given to `fill`, under the lock. */
void *jm_ac_intern(jm_ac_core *core, jm_ac_record_kind kind, const int64_t *key, size_t size,
                   void (*fill)(jm_ac_core *core, void *record, const void *context), const void *context);
/* The records of one kind, in no order, after the launch. `record` is NULL for the first. */
const void *jm_ac_next_record(const jm_ac_run *run, jm_ac_record_kind kind, const void *record);

/* ---- source.c ---- */

/* The text of a line with no space around it; empty if the file cannot be read. */
const char *jm_ac_source_line(jm_ac_source *source, const char *path, int line, int *length);
/* The variable that a line gives memory to; empty if there is no telling. */
const char *jm_ac_declared_name(jm_ac_source *source, const jm_loc *loc, int *length);

/* ---- core.c ---- */

/* Starts a call. Outside a kernel it says so and gives NULL. */
jm_ac_core *jm_ac_enter(jumar_ac_site at);
/* Whether this core does the call's work. As in the vendor's library, the other kind passes over it. */
bool jm_ac_is_for(jm_ac_core *core, jm_core_kind kind);
/* Both of the above. */
jm_ac_core *jm_ac_enter_on(jumar_ac_site at, jm_core_kind kind);
/* Where the cores were only guessed, starts afresh unless there is one of this kind. */
void jm_ac_want(jm_ac_core *core, jm_core_kind kind);

_Noreturn void jm_ac_stop(jm_ac_core *core);
_Noreturn void jm_ac_out_of_memory(jm_ac_core *core);
#define JM_AC_REPORT(core, severity, kind, ...) \
    jm_core_report((core)->npu, severity, kind, &(core)->site->loc, __VA_ARGS__)
/* Ends the launch at the call under way. */
_Noreturn void jm_ac_refuse(jm_ac_core *core, jm_kind kind, const char *fix, const char *format, ...)
    JM_PRINTF(4, 5);
/* What a field of that many bits keeps of the value, with a warning if that differs. */
int64_t jm_ac_field(jm_ac_core *core, const char *name, int64_t value, int bits);
/* An error that does not stop the run, when A2's library has no such call for that dtype. */
void jm_ac_check_dtype(jm_ac_core *core, const char *call, jm_dtype dtype, unsigned on_a2);

/* `pipe` is JM_PIPE_S for the operation's own. */
void jm_ac_issue(jm_ac_core *core, jm_op op, jm_pipe pipe, const jm_operand *operands, int count);
#define JM_AC_OPERANDS(...) (jm_operand[]){__VA_ARGS__}, JM_COUNT(((jm_operand[]){__VA_ARGS__}))
#define JM_AC_ISSUE(core, op, ...) jm_ac_issue(core, op, JM_PIPE_S, JM_AC_OPERANDS(__VA_ARGS__))

static inline jm_operand jm_ac_int(int64_t value)
{
    return (jm_operand){.dtype = JM_I64, .scalar.i = value};
}

static inline jm_operand jm_ac_value(jm_dtype dtype, uint64_t bits)
{
    return (jm_operand){.dtype = dtype, .scalar = jm_scalar_wrap(dtype, bits)};
}

/* ---- buffers.c ---- */

int jm_ac_memory_at(jm_ac_core *core, int position);
int64_t jm_ac_capacity(const jm_ac_core *core, int memory);
const char *jm_ac_memory_name(int memory);
/* `versions` buffers of `bytes` in a row. They must fit. */
jumar_ac_tensor jm_ac_make_local(jm_ac_core *core, int position, int64_t address, int64_t bytes,
                                 int64_t versions);
/* The tensor with its buffer found. It must lie in one of `memories`, a bit for each. */
jumar_ac_tensor jm_ac_find(jm_ac_core *core, const jumar_ac_tensor *tensor, unsigned memories);
void jm_ac_check_alignment(jm_ac_core *core, const jumar_ac_tensor *tensor, int alignment);
/* Found, and aligned as its memory asks. */
jumar_ac_tensor jm_ac_admit(jm_ac_core *core, const jumar_ac_tensor *tensor, unsigned memories);
/* A matrix in fractals from the tensor's start on. */
jm_operand jm_ac_tile(jm_ac_core *core, jumar_ac_tensor tensor, jm_tiling tiling, int64_t rows, int64_t cols);

static inline jumar_ac_tensor jm_ac_in_ub(jm_ac_core *core, const jumar_ac_tensor *tensor)
{
    return jm_ac_admit(core, tensor, JM_BIT(JM_UB));
}

static inline int jm_ac_size(jumar_ac_tensor tensor)
{
    return jm_size_of((jm_dtype)tensor.dtype);
}

static inline const char *jm_ac_name(jumar_ac_tensor tensor)
{
    return tensor.buffer->as[0].name;
}

static inline jumar_ac_tensor jm_ac_after(jumar_ac_tensor tensor, int64_t bytes)
{
    tensor.offset += bytes;
    return tensor;
}

static inline jumar_ac_tensor jm_ac_as(jumar_ac_tensor tensor, jm_dtype dtype)
{
    tensor.dtype = (int16_t)dtype;
    return tensor;
}

/* Strides count elements. A scalar stays one. */
static inline jm_operand jm_ac_window(jumar_ac_tensor tensor, int64_t rows, int64_t cols, int64_t pitch,
                                      int64_t step)
{
    if (tensor.position == JUMAR_AC_SCALAR)
        return jm_ac_value((jm_dtype)tensor.dtype, (uint64_t)tensor.offset);
    int64_t first = tensor.offset >> __builtin_ctz((unsigned)jm_ac_size(tensor));
    return (jm_operand){
        .view = {&tensor.buffer->as[tensor.dtype], tensor.slot, first, rows, cols, pitch, step}};
}

static inline jm_operand jm_ac_row(jumar_ac_tensor tensor, int64_t count)
{
    return jm_ac_window(tensor, 1, count, count, 1);
}

/* As far as its buffer goes. */
static inline jm_operand jm_ac_rest(jumar_ac_tensor tensor)
{
    return jm_ac_row(tensor, jm_max(1, (tensor.buffer->as[0].bytes - tensor.offset) / jm_ac_size(tensor)));
}

/* ---- queues.c ---- */

/* Warns of work on a queue's buffer that the kernel has given up. */
void jm_ac_check_held(jm_ac_core *core, const jumar_ac_tensor *tensor);

/* ---- sync.c ---- */

void jm_ac_flag(jm_ac_core *core, jm_op op, jm_pipe from, jm_pipe to, int64_t id);
/* Order that the hardware gives by other means than the user's flags. */
void jm_ac_order(jm_ac_core *core, jm_pipe from, jm_pipe to);
int jm_ac_take_event(jm_ac_core *core, jm_pipe from, jm_pipe to);
void jm_ac_release_event(jm_ac_core *core, jm_pipe from, jm_pipe to, int id);

/* ---- copies.c ---- */

/* A copy's destination as the atomic mode sees it, and how it meets what is there. */
jm_combine jm_ac_atomic_mode(const jm_ac_core *core, jumar_ac_tensor *dst);

#endif
