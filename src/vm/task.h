/* A task's code: a tree of steps, each of which acts on a whole batch of lanes.
 *
 * A lane is a thread of a simt task or an iteration of a loop whose iterations are independent. A batch
 * has rows and columns, so that an index into a nest of loops stays a linear function of the lane. */
#ifndef JM_VM_TASK_H
#define JM_VM_TASK_H

#include "ir/registers.h"
#include "vm/bytecode.h"

enum {
    JM_USUAL_LANES = 2048, /* so a simt task's threads are always one batch */
    JM_WIDE_LANES = 8192,  /* for a task with no intermediate values to keep in the host's first cache */
    JM_SPARE_AREAS = 5,
    JM_WARP = 32,
    JM_MAX_PRINTED = 64 /* operands */
};

typedef enum jm_spread {
    JM_UNIFORM, /* every lane has `first` */
    JM_LINEAR,  /* lane [r, c] has the integer first + r * pitch + c * step */
    JM_VARYING  /* lane [r, c] has element r * pitch + c * step of `data` */
} jm_spread;

/* A value in every lane of the batch. What inactive lanes hold is arbitrary. */
typedef struct jm_lanes {
    jm_spread spread;
    jm_dtype dtype;
    jm_scalar first;
    int64_t pitch, step;
    const uint8_t *data;      /* its own area, or the memory that it was loaded from */
    const jm_origin *origins; /* NULL, or one for each lane */
    jm_origin origin;         /* applies to every lane */
    int owners;               /* of a cell: how many lanes were active where it was declared */
    size_t area;              /* in the scratch; 0 for a value that is always uniform */
} jm_lanes;

/* An element in each lane. Values are named by their position in the task's list. */
typedef struct jm_place {
    const jm_buffer *buffer; /* NULL when the operand is not in memory */
    jm_dtype dtype;          /* the buffer's, at hand */
    int placement;           /* in GM or UB */
    int array;               /* else -1, or the private array */
    int offset, version;
    int first_register, register_count, register_bytes; /* of simd registers or masks */
    bool is_stable;    /* the task does not write it, so a value may point into it */
    bool is_watched;   /* a simd task both loads and stores it, or its stores from two registers may meet */
    bool is_contested; /* a store that waits for no load, or a load of a buffer that has one */
} jm_place;

typedef struct jm_step_operand {
    jm_place place;
    int value;
    const char *text;
} jm_step_operand;

typedef struct jm_bounds {
    int index, start, stop;
} jm_bounds;

typedef struct jm_addend {
    int value; /* an int32 or an int64 */
    uint64_t factor;
} jm_addend;

typedef JM_LIST(int) jm_values;

enum { JM_FEWEST_TRIPS = 4, JM_MAX_IMPORTS = 32 };

/* Of a serial loop whose trips may run together. */
typedef struct jm_trips {
    int index, stop;
    jm_values imports; /* what it uses from outside that may differ between lanes */
    jm_values totals;  /* the cells that each trip updates in turn */
} jm_trips;

typedef enum jm_step_kind {
    JM_STEP_MAP,     /* result = fn(args) */
    JM_STEP_CAST,    /* result = args[0], converted */
    JM_STEP_BITCAST, /* also the copy of a cell */
    JM_STEP_SELECT,  /* result = args[0] ? args[1], made by `body` : args[2], made by `otherwise` */
    JM_STEP_SUM,     /* result = the sum of the addends, as an address */
    JM_STEP_LANE,    /* result = the lane's number */
    JM_STEP_DECLARE, /* the cell `result` = args[0] */
    JM_STEP_ASSIGN,  /* likewise; a running total has the map that makes args[0] as `body` */
    JM_STEP_LOAD,
    JM_STEP_STORE, /* args[0], made by the one map or cast in `body` if there is one; its argument
                    * number `count`, from 1, is a running total */
    JM_STEP_IF,    /* args[0]: body, otherwise */
    JM_STEP_LOOP,  /* while args[0], made by `head`: body, then `otherwise` */
    JM_STEP_BREAK,
    JM_STEP_CONTINUE,
    JM_STEP_BATCHES, /* a nest of loops whose iterations become the lanes */
    JM_STEP_SHARE,   /* a nest of loops whose iterations are dealt out to the present lanes */
    JM_STEP_SIMD,    /* a store may have the map that makes its register as `body` */
    JM_STEP_SIMT,
    JM_STEP_WATCH,  /* agent args[0] is about to load the place, or to store args[1]; `width` agents keep step
                     */
    JM_STEP_FENCE,  /* starts a round of watching, after a barrier if `count` is set */
    JM_STEP_DIVISOR /* args[0] must not be 0 */
} jm_step_kind;

typedef struct jm_step jm_step;
typedef JM_LIST(jm_step) jm_steps;

struct jm_step {
    jm_step_kind kind;
    jm_fn fn;
    jm_op op;
    int result, count; /* of args, ranges, addends or operands */
    int args[3];
    int width;        /* the most lanes in a batch, or the iterations that a lane is dealt at a time */
    bool copies;      /* a load whose value outlives a store to its memory */
    bool accumulates; /* a simd map that each iteration applies to one register in turn */
    size_t area;      /* for masks */
    const jm_loc *loc;
    jm_place place;
    const jm_bounds *ranges;
    const jm_trips *trips;
    const jm_addend *addends;
    const jm_step_operand *operands;
    jm_steps head, body, otherwise;
};

/* A buffer in `registers` or `local`, in the scratch. A local one has a copy for each lane, interleaved. */
typedef struct jm_array {
    const jm_buffer *storage;
    size_t data, origins;
    int64_t bytes;
    int copies;
    int captured_word; /* where the core's own copy was captured, else 0 */
} jm_array;

/* What a core captures when it issues a task: this, a value and an origin for each capture, and then the
 * local arrays. */
typedef struct jm_task_header {
    const jm_run *run;
    const struct jm_task_code *task;
} jm_task_header;

enum { JM_HEADER_WORDS = sizeof(jm_task_header) / sizeof(jm_scalar) };

typedef struct jm_task_code {
    jm_task_kind kind;
    int threads, thread_row; /* as a batch, in rows of that many */
    int lanes;               /* the most in a batch */
    jm_steps body;
    JM_LIST(jm_lanes) values; /* as they start */
    JM_LIST(int) captures;
    JM_LIST(jm_array) arrays;
    int register_count;
    int watched_word; /* in the core's frame: how many of its threads' accesses have been watched */
    /* Positions in the scratch, which starts with the spare areas. */
    size_t value_table, array_taints, register_table, register_areas, access_log, watch_log;
} jm_task_code;

enum { JM_AREA_GAP = 320 }; /* keeps neighbours in different cache sets */

/* The scratch for one value holds its elements, and then its origins. */
static inline size_t jm_element_area(const jm_task_code *task)
{
    return (size_t)task->lanes * sizeof(jm_scalar);
}

static inline size_t jm_value_area(const jm_task_code *task)
{
    return jm_element_area(task) + (size_t)task->lanes * sizeof(jm_origin) + JM_AREA_GAP;
}

/* The iterations of a simd task's loop in one batch. */
static inline int jm_register_lanes(const jm_task_code *task)
{
    return task->lanes / (JM_REGISTER_BYTES / 4);
}

/* A register has four of these: data and shadow, each for the old value and the new. */
static inline size_t jm_register_side(const jm_task_code *task)
{
    return (size_t)jm_register_lanes(task) * JM_REGISTER_BYTES + JM_AREA_GAP;
}

size_t jm_watch_log_bytes(void);
void jm_report_zero_divisor(jm_core *core, const jm_loc *loc);

void jm_interpret_task(jm_access *access, const void *captured);

#endif
