/* A table from strings to values, in an arena that has an escape. */
#ifndef JM_BASE_NAMES_H
#define JM_BASE_NAMES_H

#include "base/arena.h"

/* A zeroed table is empty and ready. */
typedef struct jm_names {
    struct jm_name *entries;
    size_t count, capacity;
} jm_names;

/* The value for a name, added as 0 if it is new. The text must outlive the table, and the pointer lasts
 * until the next call. */
int *jm_name_slot(jm_arena *arena, jm_names *names, const char *text, size_t length);

#endif
