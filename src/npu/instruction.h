/* What a core issues: an operation, views of its operands, and the user's line. */
#ifndef JM_NPU_INSTRUCTION_H
#define JM_NPU_INSTRUCTION_H

#include "base/diag.h"
#include "ir/op.h"

/* The Vector unit works in repeats of blocks. */
enum { JM_BLOCK_BYTES = 32, JM_REPEAT_BLOCKS = 8, JM_REPEAT_BYTES = JM_BLOCK_BYTES * JM_REPEAT_BLOCKS };

/* A named buffer, placed in a memory. It outlives the launch's instructions. */
typedef struct jm_placement {
    const char *name;
    jm_space space;
    jm_dtype dtype;
    int tensor;            /* in GM, which of the launch's tensors */
    int64_t address;       /* on the chip, of its first version */
    int64_t version_bytes; /* from one version to the next */
    int64_t bytes;         /* of one version, with a fractal layout's padding but no other */
    jm_tiling tiling;      /* of the last two dimensions */
    int versions;
    bool is_alias;  /* another name for a buffer that is also placed */
    bool is_hollow; /* values are off, and nothing depends on its own: instructions do not compute them */
    int rank;
    int64_t shape[JUMAR_MAX_RANK];
    jm_loc loc;
} jm_placement;

/* Whether it is so large that it has left the host's caches by the time that it is used again. */
static inline bool jm_is_cold(const jm_placement *buffer)
{
    return buffer->bytes >= 16 << 20;
}

/* Element [r, c] is element offset + r * pitch + c * step of one version of the buffer, counting as if
 * it were row-major. Nothing is promised to be in bounds, and a view with no rows or columns is empty. */
typedef struct jm_view {
    const jm_placement *buffer; /* NULL when the operand is not in memory */
    int64_t slot, offset, rows, cols, pitch, step;
} jm_view;

static inline bool jm_is_empty(const jm_view *view)
{
    return !view->buffer || view->rows <= 0 || view->cols <= 0;
}

static inline bool jm_is_in_fractals(const jm_view *view)
{
    return view->buffer && view->buffer->tiling.layout != JM_ROW_MAJOR && !jm_is_empty(view);
}

/* Whether its elements are consecutive. */
static inline bool jm_is_flat(const jm_view *view)
{
    return view->step == 1 && (view->rows == 1 || view->pitch == view->cols);
}

/* In shape and dtype. */
static inline bool jm_are_alike(const jm_view *a, const jm_view *b)
{
    return a->rows == b->rows && a->cols == b->cols && a->buffer->dtype == b->buffer->dtype;
}

static inline int64_t jm_bytes_of_view(const jm_view *view)
{
    return view->rows * view->cols * jm_size_of(view->buffer->dtype);
}

/* Where an undefined value was first read, or 0 for a defined one. Only an observer can tell, so
 * without one all values are defined. A result computed from undefined values carries one's origin. */
typedef uint32_t jm_origin;

#define JM_TEXT_OPERAND JM_DTYPE_COUNT

typedef struct jm_operand {
    jm_view view;
    jm_dtype dtype; /* of the scalar; JM_TEXT_OPERAND for a string among printf's values */
    union {
        jm_scalar scalar;
        const char *text;
    };
} jm_operand;

/* The NPU copies what it queues, so the operands need only last for the call. */
typedef struct jm_instruction {
    jm_op op;
    bool is_generated; /* a sync that a pass made; its flag ids are apart from the user's */
    jm_origin origin;  /* of an undefined scalar among its values, which makes its results undefined */
    int operand_count;
    const jm_operand *operands;
    const jm_loc *loc; /* outlives the launch; its address identifies the site */
    /* For Ascend C, where one call may need several operations, or one on a pipe that no kernel of ours uses.
     */
    bool continues; /* it and the instruction before it are one to the chip */
    jm_pipe pipe;   /* unless S, runs it in place of the operation's own */
    /* Unless 0, a number that the core's program gives only to instructions that differ from this one in
     * nothing but their values, their origin, and the numbers of their views. */
    int site;
} jm_instruction;

#endif
