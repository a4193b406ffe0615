/* For the passes that see the programs of both kinds of core as one. */
#ifndef JM_PASS_CORES_H
#define JM_PASS_CORES_H

#include "ir/depend.h"

static inline bool jm_has_cube_work(const jm_stmt *stmt)
{
    return jm_cores_in(stmt) & JM_BIT(JM_CUBE);
}

/* Gives the buffers that both kinds of core touch their versions, before the kernel is split. */
void jm_version_shared_buffers(jm_module *module, jm_kernel *kernel);
/* Whether neighbouring trips of the loop use different versions of the storage, once it has been tried. */
bool jm_version_in_loop(const jm_facts *facts, jm_stmt *loop, jm_buffer *storage);

/* The statement from which the loop's body can run one trip late, or NULL. Buffers may get versions for it.
 */
jm_stmt *jm_plan_stagger(const jm_dependences *dependences, jm_stmt *loop);
void jm_stagger(jm_module *module, jm_block *around, jm_stmt *loop, const jm_stmt *cut);

#endif
