/* Whether values flow into a stretch of code through a buffer. */
#ifndef JM_IR_FLOW_H
#define JM_IR_FLOW_H

#include "ir/linear.h"

/* For a storage of constant shape: whether the statements from `first` to `last` may read a part of the
 * storage that they have not written before. A transfer whose length is known only at run time counts as
 * writing its longest. */
bool jm_reads_before_writing(const jm_facts *facts, const jm_stmt *first, const jm_stmt *last,
                             const jm_buffer *storage);

/* Whether `program` may read, outside `loop`, what the loop left in the storage. */
bool jm_is_read_after(const jm_facts *facts, const jm_block *program, const jm_stmt *loop,
                      const jm_buffer *storage);

/* What a statement, with all that is nested in it, does to a storage and its aliases. */
jm_effect jm_effect_within(const jm_stmt *stmt, const jm_buffer *storage);
/* Whether the expression loads from a storage that the loop writes. */
bool jm_loads_what_changes(const jm_expr *expr, const jm_stmt *loop);
/* Whether scopes of both kinds of core touch it, as the 950's links allow. */
bool jm_is_shared(const jm_kernel *kernel, const jm_buffer *storage);
bool jm_contains(const jm_stmt *outer, const jm_stmt *inner);
/* Whether it holds a break or a continue that leaves it. */
bool jm_may_jump(const jm_stmt *stmt);
bool jm_block_may_jump(const jm_block *block);

#endif
