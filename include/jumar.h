/* Jumar's public C API: compile IR text, launch it on a virtual NPU, read the findings.
 *
 * No call exits or aborts on bad input. A program is immutable once compiled, so any number of
 * threads may launch it at once, each with a report of its own.
 *
 * Option structs start with their own size, so that fields can be added: zero the struct, set `size`
 * to its sizeof, and fill in what you need. Zero is the default of every field. */
#ifndef JUMAR_H
#define JUMAR_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define JUMAR_API __attribute__((visibility("default")))

#define JUMAR_MAX_RANK 8
#define JUMAR_MAX_LOCATIONS 6

typedef enum jumar_status {
    JUMAR_OK,          /* the report may still hold findings that do not stop the chip */
    JUMAR_REFUSED,     /* the chip or its compiler would stop: the report has a fatal finding */
    JUMAR_INTERRUPTED, /* the caller's poll function asked to stop */
    JUMAR_NO_MEMORY
} jumar_status;

JUMAR_API const char *jumar_version(void);

/* ---- Reports ---- */

typedef struct jumar_location {
    const char *file;
    int32_t line, column; /* from 1; 0 when unknown */
    const char *note;     /* what happens there; may be empty */
} jumar_location;

/* No string is NULL. */
typedef struct jumar_finding {
    const char *kind; /* race, deadlock, unmatched-flag, out-of-bounds, uninitialized, capacity,
                         misaligned, wrong-core, invalid or portability */
    int32_t is_error; /* otherwise a warning */
    int32_t is_fatal; /* it stopped the compilation or the launch */
    const char *message;
    const char *cores; /* where it was seen, such as "vector core 0 of block 0, and 63 more" */
    const char *fix;
    int32_t location_count;
    jumar_location locations[JUMAR_MAX_LOCATIONS];
} jumar_finding;

/* Collects findings and printed text. What it returns is valid until it is next added to or cleared. */
typedef struct jumar_report jumar_report;

JUMAR_API jumar_report *jumar_report_new(void);
JUMAR_API void jumar_report_clear(jumar_report *report);
JUMAR_API void jumar_report_free(jumar_report *report);
JUMAR_API size_t jumar_report_count(const jumar_report *report);
JUMAR_API const jumar_finding *jumar_report_finding(const jumar_report *report, size_t index);
/* What kernels printed, core by core, or the IR that a compilation was asked to dump. */
JUMAR_API const char *jumar_report_output(const jumar_report *report, size_t *length);

/* ---- Tables ---- */

typedef struct jumar_chip_info {
    const char *family; /* a2, a3 or 950 */
    const char *name;   /* as torch.npu reports it, such as Ascend910B1 */
    int32_t cube_cores, vector_cores, megahertz;
    int64_t l2_bytes, memory_bytes;
    int64_t ub_bytes, l1_bytes, l0a_bytes, l0b_bytes, l0c_bytes;
} jumar_chip_info;

/* Describes a family or a model such as 910b4. Returns 0 when there is none of that name. */
JUMAR_API int jumar_find_chip(const char *name, jumar_chip_info *info);

/* Appends the op table to the report's output: a line per operation, with its name, pipe, operands,
 * element types and meaning separated by tabs. */
JUMAR_API jumar_status jumar_describe_ops(jumar_report *report);

/* ---- Compiling ---- */

typedef struct jumar_program jumar_program;

typedef struct jumar_compile_options {
    size_t size;
    const char *chip; /* replaces the chip that the text names */
    const char *dump; /* a pass's name, or "all": the IR after it goes to the report's output */
} jumar_compile_options;

/* Compiles IR text of any stage. `options` may be NULL. */
JUMAR_API jumar_status jumar_compile(const char *text, size_t length, const jumar_compile_options *options,
                                     jumar_program **program, jumar_report *report);
JUMAR_API void jumar_program_free(jumar_program *program);

/* Runs the comma-separated `passes` on IR text, and appends the resulting text to the report's output. */
JUMAR_API jumar_status jumar_run_passes(const char *text, size_t length, const char *passes,
                                        jumar_report *report);

JUMAR_API const char *jumar_program_name(const jumar_program *program);
JUMAR_API const char *jumar_program_chip(const jumar_program *program);
JUMAR_API const char *jumar_program_machine_ir(const jumar_program *program);

typedef struct jumar_param {
    const char *name;
    const char *dtype; /* as torch spells it: float16, int32, ... */
    int32_t is_tensor;
    int32_t is_read, is_written;
    int32_t is_hidden; /* a workspace that a pass added after the declared parameters */
    int32_t rank;
    int64_t shape[JUMAR_MAX_RANK]; /* -1 where an extent is known only at launch */
    jumar_location location;
    int32_t steers; /* a branch or an address depends on its contents, so `no_values` still needs them */
} jumar_param;

JUMAR_API size_t jumar_program_param_count(const jumar_program *program);
JUMAR_API const jumar_param *jumar_program_param(const jumar_program *program, size_t index);

/* ---- Profiles. Every time here is modelled, not measured: see docs/timing.md. ---- */

enum { JUMAR_CUBE, JUMAR_VECTOR, JUMAR_CORE_KINDS };
enum { JUMAR_S, JUMAR_V, JUMAR_M, JUMAR_MTE1, JUMAR_MTE2, JUMAR_MTE3, JUMAR_FIX, JUMAR_PIPES };

typedef struct jumar_core_profile {
    int32_t cores;            /* of this kind that had work; the rest is 0 when there are none */
    int64_t cycles;           /* summed over those cores, as msprof's total_cycles is */
    double busy[JUMAR_PIPES]; /* the share of those cycles; a copy pipe is busy while it waits for memory */
} jumar_core_profile;

/* What one source line gave one pipe of one kind of core to do. Times are means over those cores. */
typedef struct jumar_line_profile {
    jumar_location location; /* the note names the operation */
    int32_t core, pipe;
    int64_t count; /* of instructions, on all cores */
    double busy_us;
    double stall_us; /* the pipe stood at this line's sync */
} jumar_line_profile;

/* A barrier, or a flag with all its sets and waits, without which the checker finds nothing new. */
typedef struct jumar_idle_sync {
    jumar_location location; /* the note spells the sync */
    double saving_us;        /* when those before it in the list are removed too */
} jumar_idle_sync;

typedef struct jumar_buffer_map {
    const char *name;
    const char *memory; /* UB, L1, L0A, L0B or L0C */
    int32_t kernel;     /* which of the program's */
    int32_t versions;
    int64_t address, bytes; /* of all its versions */
    int64_t capacity;       /* of the memory */
    jumar_location location;
} jumar_buffer_map;

typedef struct jumar_span {
    int64_t block;
    int32_t core; /* 0: the block's Cube core; 1 and 2: its Vector cores */
    int32_t pipe;
    int32_t line;     /* a position in `lines` */
    int32_t is_stall; /* otherwise work */
    double start_us, duration_us;
} jumar_span;

/* One call of a program, with all its kernels. */
typedef struct jumar_timing {
    double duration_us; /* as msprof's Task Duration */
    double launch_us;   /* the part of it that is launch overhead */
    int64_t blocks, waves;
    jumar_core_profile cores[JUMAR_CORE_KINDS];
    int64_t cube_flops, vector_flops;
    int64_t read_bytes, written_bytes; /* from and to GM */
    int64_t hbm_bytes;                 /* those of them that L2 did not serve */
    double cube_roof_tflops;           /* for the dtypes that were multiplied; for float16 if none were */
    double hbm_roof_gbps, l2_roof_gbps;
    int32_t megahertz;
    int32_t timeline_is_cut; /* there were more spans than were asked for */
    size_t line_count, idle_sync_count, buffer_count, span_count;
    const jumar_line_profile *lines;
    const jumar_idle_sync *idle_syncs;
    const jumar_buffer_map *buffers;
    const jumar_span *spans; /* of the blocks that ran on the first cores */
} jumar_timing;

typedef struct jumar_profile_options {
    size_t size;
    int32_t warm_l2;         /* tensors start in L2 if they all fit, as they do when a launch is repeated */
    int32_t find_idle_syncs; /* costs a checked run with values off for each of the user's syncs */
    int32_t timeline_spans;  /* the most to keep */
    int32_t timeline_groups; /* Cube cores, each with its Vector cores, to keep them for; 0 means 1 */
} jumar_profile_options;

/* Holds the timing of the latest launch that was given it. `options` may be NULL. */
typedef struct jumar_profile jumar_profile;

JUMAR_API jumar_profile *jumar_profile_new(const jumar_profile_options *options);
JUMAR_API void jumar_profile_free(jumar_profile *profile);
/* Valid until the profile is next used, and while the program lives. All zero unless the launch finished. */
JUMAR_API const jumar_timing *jumar_profile_timing(const jumar_profile *profile);

/* The time in microseconds of a library operator that runs at the chip's roofs. `dtype` is that of its
 * inputs, as torch spells it. Negative when there is no such chip. */
JUMAR_API double jumar_roofline_us(const char *chip, const char *dtype, double cube_flops,
                                   double vector_flops, double bytes);

/* ---- Launching ---- */

/* An allocation, in bytes from an argument's `data`. */
typedef struct jumar_allocation {
    int64_t begin, end;
} jumar_allocation;

/* One argument for each parameter, hidden workspaces included. */
typedef struct jumar_arg {
    void *data;
    int64_t bytes; /* the real storage from `data` on; no kernel touches memory outside it */
    int32_t rank;  /* with `shape`, gives symbols their values; -1 for a tensor yet to be allocated */
    /* Allocated for this launch, so that its contents are undefined to the checker: JUMAR_OUTPUT, or
     * JUMAR_WORKSPACE if the caller will not read it. */
    int32_t is_fresh;
    int64_t shape[JUMAR_MAX_RANK];
    int64_t integer;                 /* the value of an integer scalar */
    double real;                     /* the value of a floating-point scalar */
    int64_t strides[JUMAR_MAX_RANK]; /* in elements; read only where the parameter declares strides */
    /* For the tensor through which a kernel follows addresses: all that it may touch, in ascending order. */
    const jumar_allocation *spans;
    int64_t span_count;
} jumar_arg;

/* Sets `rank`, `shape` and `bytes` of each tensor argument whose rank is -1, from the other arguments. */
JUMAR_API jumar_status jumar_infer_shapes(const jumar_program *program, jumar_arg *args, size_t count,
                                          jumar_report *report);

/* The program that serves these arguments. It is `program` unless a tensor has about 2^31 elements or more
 * that its shape did not show: then it is a twin with 64-bit indices, which is compiled once and lasts as
 * long as `program`. jumar_launch and jumar_infer_shapes choose by themselves; a caller of jumar_cuda_emit
 * must ask. */
JUMAR_API jumar_status jumar_program_for(const jumar_program *program, const jumar_arg *args, size_t count,
                                         const jumar_program **chosen, jumar_report *report);

typedef enum jumar_schedule {
    JUMAR_SCHEDULE_PROGRAM, /* an instruction runs when it is issued, unless its pipe is waiting */
    JUMAR_SCHEDULE_LAZY,    /* a pipe runs only when something waits for it */
    JUMAR_SCHEDULE_RANDOM   /* any order that the syncs allow, chosen by `seed` */
} jumar_schedule;

typedef struct jumar_dump jumar_dump;

typedef struct jumar_launch_options {
    size_t size;
    int32_t threads;  /* 0: one for each CPU */
    int32_t no_check; /* switches the checker off */
    int32_t poison;   /* fills fresh memory with NaN */
    int32_t schedule; /* a jumar_schedule */
    uint64_t seed;
    const char *isa; /* avx512, avx2 or portable; NULL: the best that this CPU has */
    /* Called on the launching thread a few times a second during a long launch; non-zero stops it. */
    int (*poll)(void *context);
    void *poll_context;
    jumar_profile *profile; /* switches the clock on */
    /* Computes only what branches and addresses depend on, and prints nothing. No tensor is written. One
     * that does not steer is not read either, and its `data` may be NULL; `bytes` still says how large it is.
     */
    int32_t no_values;
    /* Receives an exception dump if the kernel faults, and NULL otherwise. */
    jumar_dump **dump;
} jumar_launch_options;

/* Runs the program on the virtual NPU, and returns when it has finished. `options` may be NULL. */
JUMAR_API jumar_status jumar_launch(const jumar_program *program, const jumar_arg *args, size_t count,
                                    const jumar_launch_options *options, jumar_report *report);

/* dst[i] = function(src[i]) on float32, with the bits that a kernel gets. `function` is a name from IR
 * text, such as exp. Returns 0, having done nothing, when there is no such function of one argument. */
JUMAR_API int jumar_apply(const char *function, float *dst, const float *src, int64_t count);
/* c = a @ b on dense rows, summing in order of k as a kernel does. a is m by k, and b is k by n. Returns 0,
 * having done nothing, when a size is not positive or there is no memory. */
JUMAR_API int jumar_multiply(float *c, const float *a, const float *b, int64_t m, int64_t n, int64_t k);

/* The instruction sets that this CPU can run, best first and separated by commas. */
JUMAR_API const char *jumar_available_isas(void);

/* ---- Exception dumps: a launch that faulted, with all that it takes to run it again. A fault is a fatal
 * finding of a running kernel, or an out-of-bounds error. docs/dumps.md has the file's format. ---- */

/* A stretch of global memory. Arguments that overlap share one. */
typedef struct jumar_dump_memory {
    int64_t bytes;
    int64_t phase;      /* its address modulo 64 */
    const void *after;  /* as the launch left it */
    const void *before; /* NULL when nothing that mattered was overwritten */
} jumar_dump_memory;

typedef enum jumar_role {
    JUMAR_INPUT,
    JUMAR_OUTPUT,
    JUMAR_WORKSPACE,
    JUMAR_SCALAR,
    JUMAR_ADDRESSES /* stands for the allocations that a kernel reaches by address, which no dump holds */
} jumar_role;

typedef struct jumar_dump_arg {
    const char *name, *dtype;
    int32_t role;   /* a jumar_role */
    int32_t memory; /* a position in `memories`, or -1 when it has no bytes */
    int64_t offset; /* in that memory */
    jumar_arg arg;  /* with every stride filled in, and with no `data` or `spans` */
} jumar_dump_arg;

/* An on-chip buffer at the fault. */
typedef struct jumar_dump_buffer {
    const char *name, *dtype;
    const char *memory; /* UB, L1, L0A, L0B or L0C */
    int32_t core;       /* 0: the block's Cube core; 1 and 2: its Vector cores */
    int32_t versions, rank;
    int64_t shape[JUMAR_MAX_RANK];
    int64_t address, bytes;
    const void *data; /* one version after another, each row-major whatever its layout on the chip */
} jumar_dump_buffer;

typedef struct jumar_dump_finding {
    jumar_finding finding;
    const char *lines[JUMAR_MAX_LOCATIONS]; /* the source text at each location */
} jumar_dump_finding;

/* No string is NULL. A launch leaves `lines` empty and infers roles: its caller may set both. */
struct jumar_dump {
    const char *writer; /* the version of Jumar */
    const char *name, *chip, *machine_ir;
    int32_t no_check, poison, schedule;
    uint64_t seed;
    int64_t block; /* that faulted, and whose buffers these are */
    int32_t fault; /* a position in `findings` */
    int32_t memory_count, arg_count, buffer_count, finding_count;
    jumar_dump_memory *memories;
    jumar_dump_arg *args;
    jumar_dump_buffer *buffers;
    jumar_dump_finding *findings;
};

/* A dump points into what it was made from, so free it first: a launch's program and tensors, or the bytes
 * that were read. */
JUMAR_API void jumar_dump_free(jumar_dump *dump);
/* The file appears whole or not at all, and only its owner can read it. Returns 0, or an errno value. */
JUMAR_API int jumar_dump_write(jumar_dump *dump, const char *path);
/* Refuses any bytes that are not a whole dump, and runs nothing. */
JUMAR_API jumar_status jumar_dump_read(const void *bytes, size_t length, jumar_dump **dump,
                                       jumar_report *report);
/* Launches the program again, on copies of the arguments as they were before. The dump's `no_check`,
 * `poison`, `schedule` and `seed` replace those of `options`, which may be NULL. */
JUMAR_API jumar_status jumar_dump_replay(const jumar_dump *dump, const jumar_launch_options *options,
                                         jumar_report *report);

/* ---- The CUDA engine. The library writes source and plans launches; the caller compiles and launches. ----
 */

/* A program as CUDA source for one kind of GPU. It is immutable, and must not outlive its program. */
typedef struct jumar_cuda jumar_cuda;

typedef struct jumar_cuda_options {
    size_t size;
    int32_t capability;   /* the GPU's compute capability; the default is 90, for which compile as sm_90a */
    int32_t shared_bytes; /* the most shared memory that a thread block may have; by default an H100's */
    int32_t may_alias;    /* for calls of which jumar_cuda_aliases is true */
    uint64_t workspaces;  /* bit p: the caller never reads parameter p, so it may be left unwritten */
} jumar_cuda_options;

typedef struct jumar_cuda_kernel {
    const char *name;
    int32_t threads;        /* of a thread block; 0 when the kernel has nothing to do */
    int32_t shared_bytes;   /* dynamic */
    int32_t is_cooperative; /* its thread blocks must be resident together */
    int32_t is_watched;     /* after each launch, wait for it and call jumar_cuda_finish */
} jumar_cuda_kernel;

#define JUMAR_CUDA_ARGUMENT_BYTES 4096

/* A kernel has two parameters: `arguments`, and the address of a workspace in GPU memory. Writing a non-zero
 * 32-bit word to the start of a watched kernel's workspace stops it. */
typedef struct jumar_cuda_launch {
    int64_t thread_blocks; /* may be 0 */
    int64_t workspace_bytes;
    int64_t zeroed_bytes; /* at the workspace's start, to clear before the launch */
    uint64_t arguments[JUMAR_CUDA_ARGUMENT_BYTES / 8];
} jumar_cuda_launch;

/* In place of `spans`, a tensor through which addresses are followed has as its data a table in GPU memory:
 * int64 words, with its own address and then each span's two edges. Set may_alias for such a program. */

/* Refuses a program that the engine cannot map. `options` may be NULL. */
JUMAR_API jumar_status jumar_cuda_emit(const jumar_program *program, const jumar_cuda_options *options,
                                       jumar_cuda **cuda, jumar_report *report);
JUMAR_API void jumar_cuda_free(jumar_cuda *cuda);
/* C++17 that includes no header. Compile it with --fmad=false -default-device. */
JUMAR_API const char *jumar_cuda_source(const jumar_cuda *cuda);
/* The kernels, in the order of their launches; NULL after the last. */
JUMAR_API const jumar_cuda_kernel *jumar_cuda_kernel_at(const jumar_cuda *cuda, size_t index);

/* Whether a tensor that the program writes overlaps another argument. */
JUMAR_API int jumar_cuda_aliases(const jumar_program *program, const jumar_arg *args, size_t count);
/* The tensors are in GPU memory. `resident` is how many of the kernel's thread blocks fit on the GPU. */
JUMAR_API jumar_status jumar_cuda_plan(const jumar_cuda *cuda, size_t kernel, const jumar_arg *args,
                                       size_t count, int32_t resident, jumar_cuda_launch *launch,
                                       jumar_report *report);
/* Reports what a watched kernel printed, and why it stopped if it did. `read` copies `bytes` from `offset` of
 * the workspace to host memory, and returns non-zero if it could not. */
JUMAR_API jumar_status jumar_cuda_finish(const jumar_cuda *cuda, size_t kernel,
                                         const jumar_cuda_launch *launch,
                                         int (*read)(void *context, void *to, int64_t offset, int64_t bytes),
                                         void *context, jumar_report *report);

/* ---- Ascend C. The library writes the source; jumar_ascendc.h runs it once it is compiled. ---- */

/* A program as Ascend C. It is immutable, and must not outlive its program. */
typedef struct jumar_source jumar_source;

typedef struct jumar_source_options {
    size_t size;
    int32_t marks_lines; /* findings name the script's lines; such source needs Jumar's kernel_operator.h */
} jumar_source_options;

/* A kernel's function takes the program's parameters, and then the sizes that their shapes decide. */
typedef struct jumar_source_kernel {
    const char *name;
    int32_t size_count;
    const char *const *argument_names;
} jumar_source_kernel;

/* Refuses, by name, what it cannot write. `options` may be NULL. */
JUMAR_API jumar_status jumar_source_emit(const jumar_program *program, const jumar_source_options *options,
                                         jumar_source **source, jumar_report *report);
JUMAR_API void jumar_source_free(jumar_source *source);
JUMAR_API const char *jumar_source_text(const jumar_source *source);
/* The kernels, in the order of their launches; NULL after the last. */
JUMAR_API const jumar_source_kernel *jumar_source_kernel_at(const jumar_source *source, size_t index);
/* Gives the blocks of each kernel, and the sizes, for a call with these arguments. */
JUMAR_API jumar_status jumar_source_plan(const jumar_source *source, const jumar_arg *args, size_t count,
                                         int64_t *blocks, int64_t *sizes, jumar_report *report);

#ifdef __cplusplus
}
#endif

#endif
