/* For the passes that see the programs of both kinds of core as one. */
#ifndef JM_PASS_CORES_H
#define JM_PASS_CORES_H

#include "ir/linear.h"

/* Whether the statement is, or holds, a scope of the Cube core. */
bool jm_has_cube_work(jm_stmt *stmt);

/* Gives the buffers that both kinds of core touch their versions, before the kernel is split. */
void jm_version_shared_buffers(jm_module *module, jm_kernel *kernel);

#endif
