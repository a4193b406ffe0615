/* What a script claims about its own dependences. The passes take its word; the checker does not. */
#ifndef JM_IR_CLAIMS_H
#define JM_IR_CLAIMS_H

#include "ir/depend.h"

/* Further ones are ignored. */
enum { JM_MAX_CLAIMS = 32 };

/* The claims, a bit each, that speak of the innermost loop around the statement. */
uint32_t jm_claims_around(const jm_dependences *dependences, const jm_stmt *stmt);
/* Which operands of those claims the reference is, as a footprint records it. */
uint64_t jm_claims_naming(const jm_dependences *dependences, uint32_t claims, const jm_ref *ref);
/* 1 if they are said to conflict, else 0 if they are said not to, else -1. */
int jm_claimed_conflict(const jm_dependences *dependences, const jm_footprint *a, const jm_footprint *b,
                        bool across_trips);

#endif
