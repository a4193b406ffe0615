/* The virtual NPU, as a program that runs on it sees it. */
#ifndef JM_NPU_NPU_H
#define JM_NPU_NPU_H

#include "npu/instruction.h"
#include "tile/tile.h"

typedef struct jm_core jm_core;
typedef struct jm_observer jm_observer; /* the checker and the clock: see observer.h */

typedef struct jm_tensor {
    const char *name;
    uint8_t *data;
    int64_t bytes;
    bool is_fresh;   /* nothing has been written to it yet */
    bool is_written; /* the program may write it */
    bool is_read;    /* or read it, as an atomic store does */
    bool is_scratch; /* a workspace that only carries data between cores, and that the host never sees */
    const jumar_allocation
        *spans; /* if any: it has no bytes of its own, and a view's slot is an address in these */
    int64_t span_count;
} jm_tensor;

/* A block's on-chip buffers when it faulted. A zeroed one is empty. */
typedef struct jm_scene {
    jm_arena arena;
    bool is_taken, is_fatal;
    jm_kind kind;
    jm_loc loc;
    int64_t block;
    int buffer_count;
    jumar_dump_buffer *buffers;
} jm_scene;

/* One kernel over one grid. */
typedef struct jm_launch {
    const char *name;
    const jm_chip *chip;
    const jm_tile_library *tiles;
    int64_t blocks;
    int cubes, vectors;     /* the cores of each block */
    bool vendor_sync;       /* grants the order that the vendor's compiler adds */
    bool syncs_as_upstream; /* for the clock: upstream's automatic sync would have gone over it */
    bool meets_blocks;      /* the program may wait for other blocks, so they must be resident together */
    bool is_mainline;       /* a suggested fix is spelt in that dialect */
    bool is_ascendc;        /* or in that language */
    bool has_unseen_order;  /* its blocks have signalled each other through GM, which no observer follows */
    int64_t bias_bytes;     /* of the bias table, which is addressed after the end of L0C */
    const jm_tensor *tensors;
    int tensor_count;
    const jm_placement *buffers; /* every buffer that an instruction may name */
    int buffer_count;
    /* Runs one core to its end, on a stack of its own; NULL for a kind of core with no work. It must
     * return as soon as a call below gives false. */
    void (*program[JM_CORE_KINDS])(jm_core *core, void *context);
    void *context;
    size_t frame_bytes; /* for jm_core_frame */
    size_t task_bytes;  /* for jm_access_scratch */
    const jumar_launch_options *options;
    const jm_observer *const *observers;
    int observer_count;
    const jm_loc *omitted; /* the user's barriers and flags at these positions are left out */
    int omitted_count;
    jm_scene *scene; /* if not NULL, receives the fatal fault, or else the first; its owner frees the arena */
    bool may_defer_loads; /* the program keeps no address from jm_touch, and its tensors' uses are exact */
} jm_launch;

/* Findings and printed text go to the report, in an order that does not depend on the host's threads. */
jumar_status jm_npu_run(const jm_launch *launch, jumar_report *report);

/* ---- For a core's program. False means that the launch is over. ---- */

/* The core whose program has called this, or NULL. */
jm_core *jm_running_core(void);
int64_t jm_core_block(const jm_core *core);
int jm_core_vector_id(const jm_core *core);
/* The launch's frame_bytes, aligned to 64, for this core alone and not cleared. */
void *jm_core_frame(jm_core *core);

/* A running task may issue printf, dump and assert, and nothing else. */
bool jm_core_issue(jm_core *core, const jm_instruction *instruction);

/* The scalar unit's own accesses, to the first element of a view in GM or UB. */
bool jm_core_load(jm_core *core, const jm_view *element, const jm_loc *loc, jm_scalar *value,
                  jm_origin *origin);
bool jm_core_store(jm_core *core, const jm_view *element, const jm_loc *loc, jm_scalar value,
                   jm_origin origin);
/* The address of an on-chip view, for accesses that no observer will see. Its bytes count as defined. */
void *jm_core_expose(jm_core *core, const jm_view *view, const jm_loc *loc);
/* For the clock: the scalar unit has done this many steps of arithmetic. */
void jm_core_compute(jm_core *core, int64_t steps);
/* For the clock: upstream's code has a barrier on all pipes here. It orders nothing in ours. */
void jm_core_pause(jm_core *core, const jm_loc *loc);
/* An undefined value has decided a branch, an address or a size. */
void jm_core_depends_on(jm_core *core, jm_origin origin, const jm_loc *loc);

/* Loops, in tasks too, call this every few thousand trips, so that an endless one can be interrupted. */
bool jm_core_poll(jm_core *core);
/* Adds a finding unless this site has one of this kind (the diag then ignores notes). A fatal one ends
 * the launch. */
jm_diag jm_core_report(jm_core *core, jm_severity severity, jm_kind kind, const jm_loc *loc,
                       const char *format, ...) JM_PRINTF(5, 6);

/* ---- Tasks: a loop over elements, issued as one instruction ---- */

/* The running task's or irregular instruction's way to memory. */
typedef struct jm_access jm_access;

typedef struct jm_task {
    void (*run)(jm_access *access, const void *captured);
    const void *captured; /* its scalars, copied if it has to wait */
    size_t captured_bytes;
    jm_pipe pipe; /* V, or S for one that runs at once, as a series of scalar accesses */
    const jm_loc *loc;
} jm_task;

bool jm_core_issue_task(jm_core *core, const jm_task *task);

/* A printf or an assert, at once. A task may use it for operands that are not in memory. */
bool jm_run_debug(jm_core *core, const jm_instruction *instruction);

typedef enum jm_task_style {
    JM_IN_INSTRUCTIONS, /* each step stands for a Vector instruction */
    JM_IN_REGISTERS,
    JM_IN_THREADS,
    JM_IN_SCALARS
} jm_task_style;

/* What a task has done, for the clock. */
typedef struct jm_effort {
    jm_task_style style;
    int64_t bytes[JM_COST_COUNT]; /* of results; transfers are its loads and stores */
    int64_t operations;           /* on single elements */
    int instructions;
    bool is_hollow; /* it touched nothing but hollow buffers on the chip */
} jm_effort;

void jm_report_effort(jm_access *access, const jm_effort *effort);

jm_core *jm_access_core(jm_access *access);
/* The launch's task_bytes, aligned to 64 and not cleared. */
void *jm_access_scratch(jm_access *access);
/* For a task on V that works as an instruction does: the scratch of jm_execute. */
void *jm_access_workspace(jm_access *access);

/* Declares an access to a row-major view, and returns the address of its first element. Returns NULL,
 * having declared nothing, when some of it lies outside its memory or tensor. The caller then goes
 * element by element: for a single element NULL has been reported, and a read gives 0. */
void *jm_touch(jm_access *access, const jm_view *view, jm_effect effect, const jm_loc *loc);

/* The same for a read, but the address may be outside the chip, and serves for this view alone. */
const void *jm_peek(jm_access *access, const jm_view *view, const jm_loc *loc);

/* Undefined values in a task. After a read: whether any element of the view is undefined, and if so the
 * origin of each, row by row. After a write, which makes its elements defined: the origin of each, which
 * is needed only when some are not. */
bool jm_read_origins(jm_access *access, const jm_view *view, const jm_loc *loc, jm_origin *origins);
void jm_write_origins(jm_access *access, const jm_view *view, const jm_loc *loc, const jm_origin *origins);

#endif
