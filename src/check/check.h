/* The checker: races, unmatched flags, undefined values and overruns. docs/checking.md says what it finds. */
#ifndef JM_CHECK_CHECK_H
#define JM_CHECK_CHECK_H

#include "npu/npu.h"

extern const jm_observer jm_checker;

#endif
