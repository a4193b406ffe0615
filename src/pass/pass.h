/* The passes, each from IR to IR, and the order in which they run. */
#ifndef JM_PASS_PASS_H
#define JM_PASS_PASS_H

#include "ir/linear.h"

/* Runs the passes that take the module to its next stage, and verifies the result. The IR after the pass
 * called `dump`, or after each for "all", goes to the report's output. `dump` may be NULL. */
void jm_advance(jm_module *module, const char *dump);

/* Runs the comma-separated passes, whatever the stage. */
void jm_run_passes(jm_module *module, const char *names);

/* A pass works on one kernel, and does nothing unless the module's dialect and options call for it. */
#define JM_PASS(stage, name) void jm_pass_##name(jm_module *module, jm_kernel *kernel);
#include "pass/passes.def"
#undef JM_PASS

#endif
