/* Memory that lives as long as its owner (a module, a launch) and is freed all at once. */
#ifndef JM_BASE_ARENA_H
#define JM_BASE_ARENA_H

#include "base/base.h"

#include <setjmp.h>
#include <stdarg.h>

/* A zeroed arena is empty and ready. */
typedef struct jm_arena {
    struct jm_chunk *chunks;
    size_t used;
    jmp_buf *escape; /* when set, running out of memory jumps here with JUMAR_NO_MEMORY */
} jm_arena;

/* Zeroed memory for `count` items. NULL when there is none left and the arena has no escape. */
void *jm_alloc(jm_arena *arena, size_t count, size_t size);
char *jm_copy_string(jm_arena *arena, const char *text, size_t length);
/* As printf, in an arena that has an escape. */
const char *jm_vformat(jm_arena *arena, const char *format, va_list args) JM_PRINTF(2, 0);
void jm_arena_free(jm_arena *arena);

#define JM_NEW(arena, type) ((type *)jm_alloc(arena, 1, sizeof(type)))
#define JM_NEW_ARRAY(arena, type, count) ((type *)jm_alloc(arena, (size_t)(count), sizeof(type)))

/* A growable array in an arena that has an escape. */
#define JM_LIST(type)        \
    struct {                 \
        type *items;         \
        int count, capacity; \
    }

void *jm_grow(jm_arena *arena, void *items, int count, int *capacity, size_t size);

#define JM_PUSH(arena, list, ...)                                                                       \
    ((list).items = jm_grow(arena, (list).items, (list).count, &(list).capacity, sizeof *(list).items), \
     (list).items[(list).count] = (__VA_ARGS__), (void)(list).count++)

/* Loops with `item` pointing at each element of a JM_LIST. */
#define JM_EACH(item, list) \
    for (__typeof__((list).items + 0) item = (list).items; item && item < (list).items + (list).count; item++)

#endif
