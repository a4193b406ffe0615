/* From a call's arguments to the values of symbols and scalar parameters, for every engine.
 * Each function returns false after adding a fatal finding. */
#ifndef JM_API_BIND_H
#define JM_API_BIND_H

#include "ir/ir.h"

/* Checks the arguments against the parameters and fills `values`, which has a place for each of the
 * module's variables. A tensor of rank -1 is passed over. */
bool jm_bind_arguments(const jm_module *module, const jumar_arg *args, size_t count, jm_scalar *values,
                       jumar_report *report);
/* The declared shape of a tensor, and the bytes of all its versions. */
bool jm_bind_shape(const jm_buffer *tensor, const jm_scalar *values, int64_t *shape, int64_t *bytes,
                   jumar_report *report);
bool jm_bind_grid(const jm_kernel *kernel, const jm_scalar *values, int64_t *blocks, jumar_report *report);

#endif
