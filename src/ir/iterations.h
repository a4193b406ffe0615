/* Whether different iterations of one loop can touch the same bytes. */
#ifndef JM_IR_ITERATIONS_H
#define JM_IR_ITERATIONS_H

#include "ir/linear.h"

typedef enum jm_motion {
    JM_FIXED, /* the same throughout the loop */
    JM_INNER, /* changes within an iteration, but alike in each */
    JM_MOVING /* may differ between iterations */
} jm_motion;

typedef struct jm_iterations {
    const jm_facts *facts;
    const jm_stmt *loop;
    uint8_t *motions; /* by variable; a cell from outside the loop counts as fixed */
} jm_iterations;

jm_iterations jm_iterations_of(const jm_facts *facts, const jm_stmt *loop);
/* NULL is fixed. */
jm_motion jm_motion_of(const jm_iterations *iterations, const jm_expr *expr);

typedef struct jm_sweep {
    int64_t factor, least, most;
} jm_sweep;

/* In bytes: `width` of them from fixed + stride * iteration + each sweep's factor * (least to most). */
typedef struct jm_reach {
    const jm_buffer *buffer;
    bool is_known;
    jm_linear fixed;
    int64_t stride, width;
    int sweep_count;
    jm_sweep sweeps[JM_MAX_TERMS + 1];
} jm_reach;

/* Of the element at which a reference to a row-major buffer starts. */
jm_reach jm_reach_of(const jm_iterations *iterations, const jm_ref *element);
/* Adds one more sweep, for an access that repeats itself `count` times, `pitch` bytes apart. */
void jm_repeat_reach(jm_reach *reach, int64_t pitch, int count);
/* The bytes of the first iteration, past the terms of `fixed`. */
jm_range jm_bytes_of_reach(const jm_reach *reach);
/* Whether no iteration reaches through `a` what another reaches through `b`. They may be the same. Nothing is
 * proved of two different storages. */
bool jm_iterations_stay_apart(const jm_iterations *iterations, const jm_reach *a, const jm_reach *b);

#endif
