/* Lines up the two sides of a mainline copy, axis by axis. */
#ifndef JM_PASS_MATCH_H
#define JM_PASS_MATCH_H

#include "ir/linear.h"

enum { JM_TO, JM_FROM, JM_SIDES };

/* One direction in which both sides advance together. */
typedef struct jm_shared_axis {
    const jm_expr *count;     /* that lies inside both buffers */
    const jm_expr *requested; /* before the source's end cut it short */
    const jm_expr *stride[JM_SIDES];
    int dimension[JM_SIDES]; /* -1 on a side that is taken as a run of consecutive elements */
} jm_shared_axis;

typedef struct jm_match {
    const jm_ref *ref[JM_SIDES]; /* regions */
    const jm_expr *is_inside;    /* in the dimensions that no axis runs along */
    int count;
    jm_shared_axis axes[JUMAR_MAX_RANK]; /* outermost first */
} jm_match;

/* Whether the last two dimensions are a matrix that transfers must address by row and column. */
bool jm_is_matrix(const jm_buffer *buffer);
/* Refuses a `dma` whose shapes cannot be lined up. */
jm_match jm_match_sides(const jm_facts *facts, const jm_stmt *dma);

#endif
