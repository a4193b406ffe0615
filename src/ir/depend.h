/* Dependences between the statements of one block: which pipe touches which bytes, and whether two such
 * touches can meet, in one trip of a loop or some trips apart. */
#ifndef JM_IR_DEPEND_H
#define JM_IR_DEPEND_H

#include "ir/linear.h"

/* The bytes from base + least up to base + end of a storage, over all its versions. The base has the same
 * value throughout the statement; what changes within it is folded into the bounds. */
typedef struct jm_footprint {
    jm_pipe pipe;
    jm_effect effect;
    const jm_buffer *buffer;
    jm_linear base;
    int64_t least, end;
    jm_core_kind core; /* of the scope around it within the statement, if any */
    uint64_t claims;   /* bit 2i if it is the first operand of claim i, and the next if the second */
} jm_footprint;

typedef JM_LIST(jm_footprint) jm_footprints;

typedef struct jm_dependences {
    jm_facts facts;
    const jm_stmt **declaration; /* by variable id */
    JM_LIST(const jm_stmt *) claims;
} jm_dependences;

jm_dependences jm_gather_dependences(jm_module *module, const jm_kernel *kernel);

/* Of everything nested in the statement, in memories that have addresses. */
jm_footprints jm_footprints_of(const jm_dependences *dependences, jm_stmt *stmt);

/* The fewest trips of `loop`, from `least` (0 or 1) on, after which `later` may touch a byte of `earlier`
 * with one of them writing. It counts no further than `most`, and is -1 when they never do. `loop` is NULL
 * outside one. */
int jm_conflict_distance(const jm_dependences *dependences, const jm_footprint *earlier,
                         const jm_footprint *later, const jm_stmt *loop, int least, int most);

#endif
