/* The op table's rows. The virtual NPU uses this header, and no other part of the IR. */
#ifndef JM_IR_OP_H
#define JM_IR_OP_H

#include "base/fn.h"
#include "chip/chip.h"

enum { JM_MAX_OPERANDS = 16 };

typedef enum jm_op {
#define JM_OP(id, ...) JM_OP_##id,
#include "ir/ops.def"
#undef JM_OP
    JM_OP_COUNT
} jm_op;

/* How an operation's results depend on its operands, once these are windows of rows by columns.
 * Windows are exact footprints, except for the irregular form. */
typedef enum jm_form {
    JM_FORM_SURFACE,   /* only in tile IR */
    JM_FORM_TRANSFER,  /* dst[r, c] = src[r, c], or src[c, r] with `transpose`, between two memories */
    JM_FORM_MATMUL,    /* c is m by n; a and b have their stored shapes */
    JM_FORM_MAP,       /* dst[r, c] = fn(the other operands at [r, c], then dst itself if it is modified) */
    JM_FORM_CONVERT,   /* as a map, between dtypes */
    JM_FORM_TRANSPOSE, /* dst[r, c] = src[c, r] */
    JM_FORM_BROADCAST, /* src is one row: of dst's columns for axis 0, of dst's rows for axis 1 */
    JM_FORM_IOTA,      /* counts through dst row by row */
    JM_FORM_COMPARE,   /* a and b are one row of n elements, and bits is the row that holds n bits */
    JM_FORM_SELECT,    /* likewise */
    JM_FORM_REDUCE,    /* dst is one row: of src's columns for axis 0, of src's rows for axis 1 */
    JM_FORM_IRREGULAR, /* each window is one row, as long as the operand was written; the data or the
                          scalars decide what is touched, from its start on */
    JM_FORM_SIMD,      /* in a simd task, with a meaning of its own */
    JM_FORM_LANEWISE,  /* in a simd task: a map over one register; inactive lanes become 0 or, with
                          `merge`, stay */
    JM_FORM_SIMT,      /* in a task, by each active thread or iteration, on single elements */
    JM_FORM_SYNC,
    JM_FORM_DEBUG, /* runs on every core that reaches it, and never counts as an access */
    JM_FORM_CACHE
} jm_form;

typedef enum jm_cost {
    JM_COST_NONE,
    JM_COST_TRANSFER,
    JM_COST_MATMUL,
    JM_COST_UNARY,
    JM_COST_BINARY,
    JM_COST_DIVIDE,
    JM_COST_SPECIAL,
    JM_COST_ROUTINE,
    JM_COST_CONVERT,
    JM_COST_COMPARE,
    JM_COST_REDUCE,
    JM_COST_GATHER,
    JM_COST_SORT,
    JM_COST_COUNT
} jm_cost;

typedef enum jm_effect {
    JM_NO_EFFECT = 0,
    JM_READS = 1,
    JM_WRITES = 2,
    JM_MODIFIES = JM_READS | JM_WRITES,
    JM_ATOMIC = 4 | JM_MODIFIES /* never in the table: a `combine` operand makes a write atomic */
} jm_effect;

/* How a store meets what is in memory. */
typedef enum jm_combine {
    JM_REPLACE,
    JM_COMBINE_ADD,
    JM_COMBINE_MAX,
    JM_COMBINE_MIN,
    JM_COMBINE_COUNT
} jm_combine;

/* Whether a product first rounds its float32 inputs to 10 bits of mantissa, and how it breaks ties. */
typedef enum jm_hf32 { JM_NO_HF32, JM_HF32_TO_ZERO, JM_HF32_TO_EVEN } jm_hf32;

/* The positions of a product's optional operands, and the steps of k that one byte of scale serves. */
enum { JM_HF32_OPERAND = 6, JM_SCALES_OPERAND, JM_SCALE_GROUP = 32 };

typedef enum jm_role {
    JM_ROLE_NONE, /* past the last operand */
    JM_ROLE_MEMORY,
    JM_ROLE_MEMORY_OR_VALUE,
    JM_ROLE_VALUE,
    JM_ROLE_INT,
    JM_ROLE_FLAG,
    JM_ROLE_REAL,
    JM_ROLE_PIPE,
    JM_ROLE_ROUNDING,
    JM_ROLE_COMBINE,
    JM_ROLE_TEXT,
    JM_ROLE_REST /* any number of scalars or memory operands */
} jm_role;

typedef struct jm_operand_info {
    const char *name;
    jm_role role;
    jm_effect effect;
    unsigned spaces;
    int like; /* the operand whose dtype this one shares, or -1 */
    bool is_optional;
} jm_operand_info;

typedef struct jm_op_info {
    const char *text;
    jm_pipe pipe; /* JM_PIPE_ALL when the operands decide */
    jm_form form;
    jm_fn fn;
    unsigned dtypes;
    jm_cost cost;
    const char *meaning;
    jm_operand_info operands[JM_MAX_OPERANDS];
} jm_op_info;

extern const jm_op_info jm_ops[JM_OP_COUNT];

/* The row for operand `index`, which may be one of the rest. */
const jm_operand_info *jm_operand_of(jm_op op, int index);
/* The position of the operand of that name, or -1. */
int jm_operand_named(jm_op op, const char *name);
/* The keywords of a role, in the order of their values and followed by NULL; NULL for other roles. */
const char *const *jm_role_keywords(jm_role role);

#endif
