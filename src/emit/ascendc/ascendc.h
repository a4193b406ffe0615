/* Ascend C source from machine IR. */
#ifndef JM_EMIT_ASCENDC_ASCENDC_H
#define JM_EMIT_ASCENDC_ASCENDC_H

#include "ir/ir.h"
#include "jumar_ascendc.h"

/* Rewrites the module on the way, and returns an entry for each kernel. What has no form in Ascend C is
 * refused by name. With `marks_lines`, the source tells Jumar's header which line of the script each
 * statement comes from, and compiles against no other. */
const jumar_source_kernel *jm_emit_ascendc(jm_text *out, jm_module *module, bool marks_lines);

jumar_ac_task_type jm_ascendc_task_type(const jm_kernel *kernel);

/* The C++ type of a scalar. */
const char *jm_ascendc_type(jm_dtype dtype);

#endif
