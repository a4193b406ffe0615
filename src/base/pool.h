/* The process's worker threads, and the costly objects that launches pass on to one another. Any number of
 * threads may use it at once, and a forked child starts with no workers. */
#ifndef JM_BASE_POOL_H
#define JM_BASE_POOL_H

#include "base/base.h"

enum { JM_MAX_THREADS = 256 };

/* Work that its owner does itself, and that idle workers may join. Zero the fields after `context`. */
typedef struct jm_job {
    void (*work)(void *context, int helper); /* helpers are numbered from 1 as they join */
    void *context;
    int wanted, joined, active;
    struct jm_job *next;
} jm_job;

/* Invites up to `helpers` workers, and returns at once. None need come. */
void jm_pool_offer(jm_job *job, int helpers);
/* Lets no more join, and waits for those that did. False when some are still at work after the timeout. */
bool jm_pool_withdraw(jm_job *job, int timeout_ms);

/* The CPUs that this process may use. */
int jm_cpu_count(void);

typedef enum jm_shelf { JM_SHELF_CORES, JM_SHELF_CHECKERS, JM_SHELF_COUNT } jm_shelf;

/* An object that was kept on this shelf, or NULL. */
void *jm_pool_take(jm_shelf shelf);
/* False when the shelf is full: the object is then still the caller's to free. */
bool jm_pool_keep(jm_shelf shelf, void *object);

#endif
