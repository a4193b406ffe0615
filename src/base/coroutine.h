/* Functions that run on stacks of their own and can pause. A paused one may be resumed by any thread. */
#ifndef JM_BASE_COROUTINE_H
#define JM_BASE_COROUTINE_H

#include "base/base.h"

typedef struct jm_coroutine jm_coroutine;

/* NULL when there is no memory for its stack. */
jm_coroutine *jm_coroutine_new(void);
/* Only when its function has returned, or was never resumed. Accepts NULL. */
void jm_coroutine_free(jm_coroutine *coroutine);

/* Gives a new or finished coroutine its next function. */
void jm_coroutine_prepare(jm_coroutine *coroutine, void (*function)(void *), void *argument);
/* Runs it until it yields (true) or its function returns (false). */
bool jm_coroutine_resume(jm_coroutine *coroutine);
/* From inside: returns from the jm_coroutine_resume that is running it. */
void jm_coroutine_yield(jm_coroutine *coroutine);

#endif
