/* Which values decide what a program does, as opposed to what it computes. */
#ifndef JM_IR_STEERING_H
#define JM_IR_STEERING_H

#include "ir/ir.h"

/* For machine IR. By the id of a buffer's storage: whether a branch, a loop bound, an address or a size may
 * depend on what it holds. If an operation writes such a buffer, all its operands are such buffers. */
const bool *jm_find_steering(jm_module *module);

#endif
