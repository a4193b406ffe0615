/* The checker: races, unmatched flags, undefined values and overruns. docs/checking.md says what it finds. */
#ifndef JM_CHECK_CHECK_H
#define JM_CHECK_CHECK_H

#include "npu/npu.h"

/* `is_stored` may be NULL. Otherwise it has a place for each tensor, which is set if a launch writes that. */
jm_observer jm_checker_for(bool *is_stored);

#endif
