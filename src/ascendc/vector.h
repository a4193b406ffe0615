/* What the Vector calls share: masks, operands in repeats, and work that no instruction of the VM does. */
#ifndef JM_ASCENDC_VECTOR_H
#define JM_ASCENDC_VECTOR_H

#include "ascendc/bridge.h"
#include "npu/execute/irregular.h"

enum {
    JM_AC_REALS = JM_BIT(JM_F16) | JM_BIT(JM_F32),
    JM_AC_ARITHMETIC = JM_AC_REALS | JM_BIT(JM_I16) | JM_BIT(JM_I32),
    JM_AC_WORDS = JM_AC_ARITHMETIC | JM_BIT(JM_U16) | JM_BIT(JM_U32) | JM_BIT(JM_BF16) /* 16 and 32 bits */
};

/* The lanes that are on in each of `repeats` repeats, and the first `tail` lanes of one more. */
typedef struct jm_ac_mask {
    uint64_t bits[2];
    int64_t lanes, repeats, tail;
} jm_ac_mask;

static inline bool jm_ac_is_on(const jm_ac_mask *mask, int64_t lane)
{
    return lane < mask->lanes && mask->bits[lane / 64] >> lane % 64 & 1;
}

/* ---- lanes.c ---- */

/* Brings the core's mask up to date with a call whose widest elements have that size. */
jm_ac_mask jm_ac_take_mask(jm_ac_core *core, const jumar_ac_lanes *lanes, int size);
/* How many lanes are on, if they are the first ones; else -1. */
int64_t jm_ac_leading_lanes(const jm_ac_mask *mask);
/* Found in UB and aligned, with strides that fit their fields. */
jumar_ac_operand jm_ac_admit_operand(jm_ac_core *core, const jumar_ac_operand *operand, int block_bits,
                                     int repeat_bits);

/* The tensor from one lane of one repeat on. */
static inline jumar_ac_tensor jm_ac_lane(const jumar_ac_operand *operand, int64_t repeat, int64_t lane)
{
    int64_t byte = lane * jm_ac_size(operand->tensor);
    int64_t block = repeat * operand->repeat_stride + byte / JM_AC_BLOCK * operand->block_stride;
    return operand->tensor.position == JUMAR_AC_SCALAR
               ? operand->tensor
               : jm_ac_after(operand->tensor, block * JM_AC_BLOCK + byte % JM_AC_BLOCK);
}

/* Some neighbouring lanes of some repeats, as a window of each operand. */
typedef struct jm_ac_piece {
    jm_operand windows[JM_MAX_OPERANDS];
    int count;
    int64_t repeat, lane;
} jm_ac_piece;

typedef struct jm_ac_sweep {
    const jumar_ac_operand *operands; /* the destination first */
    int count;
    int repeat_bits;     /* of the strides' fields, if not 8 */
    bool goes_by_repeat; /* no piece spans two */
    void (*issue)(jm_ac_core *core, jm_ac_piece *piece, const void *context);
    const void *context;
} jm_ac_sweep;

/* Cuts an elementwise call into as few pieces as its mask and strides allow. */
void jm_ac_run_sweep(jm_ac_core *core, const jm_ac_sweep *sweep, const jumar_ac_lanes *lanes);

/* ---- tasks.c ---- */

/* Reads and writes its operands as an irregular instruction does. Returns the bytes that it worked on. */
typedef int64_t jm_ac_routine(jm_op_job *job, jm_ac_core *core);

/* Queues it on V. It has the function and the cost of the operation that it is `like`. */
void jm_ac_issue_routine(jm_ac_core *core, jm_ac_routine *routine, jm_op like, const jm_operand *operands,
                         int count);

/* Every element of an operand's window. */
static inline jm_places jm_ac_all_of(const jm_op_job *job, int index)
{
    const jm_view *view = jm_view_of(job, index);
    return (jm_places){0, view->rows * view->cols, view->cols, view->pitch};
}

#endif
