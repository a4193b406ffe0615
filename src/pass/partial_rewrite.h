/* A gap in upstream's versioning, which Jumar does not have and so warns of. */
#ifndef JM_PASS_PARTIAL_REWRITE_H
#define JM_PASS_PARTIAL_REWRITE_H

#include "ir/linear.h"

/* For a storage that the loop may read before writing, and that upstream could give versions there. */
void jm_warn_of_partial_rewrite(const jm_facts *facts, const jm_block *program, const jm_stmt *loop,
                                const jm_buffer *storage);

#endif
