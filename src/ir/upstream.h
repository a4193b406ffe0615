/* Where upstream's compiler stops all pipes although the kernel does not ask it to. Only the clock cares. */
#ifndef JM_IR_UPSTREAM_H
#define JM_IR_UPSTREAM_H

#include "ir/ir.h"

/* For a statement of machine IR outside tasks: 0, 1 for a barrier before it, or 2 for one on each side. */
int jm_upstream_barriers(const jm_module *module, const jm_stmt *stmt);

#endif
