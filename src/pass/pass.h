/* The passes, each from IR to IR, and the order in which they run. */
#ifndef JM_PASS_PASS_H
#define JM_PASS_PASS_H

#include "ir/linear.h"

/* Runs the passes that take the module to its next stage, and verifies the result. The IR after the pass
 * called `dump`, or after each for "all", goes to the report's output. `dump` may be NULL. */
void jm_advance(jm_module *module, const char *dump);

/* Runs the comma-separated passes, whatever the stage. */
void jm_run_passes(jm_module *module, const char *names);

#endif
