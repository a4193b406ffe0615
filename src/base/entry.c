#include "base/entry.h"

void jm_read_options(void *ours, size_t size, const void *theirs)
{
    size_t given = 0;
    if (theirs)
        memcpy(&given, theirs, sizeof given);
    memset(ours, 0, size);
    if (given)
        memcpy(ours, theirs, given < size ? given : size);
}

jumar_status jm_attempt(jm_arena *arena, void (*work)(const void *context), const void *context)
{
    jmp_buf escape;
    volatile jumar_status status = JUMAR_NO_MEMORY;
    arena->escape = &escape;
    switch (setjmp(escape)) {
    case JUMAR_OK:
        work(context);
        status = JUMAR_OK;
        break;
    case JUMAR_REFUSED:
        status = JUMAR_REFUSED;
        break;
    default:
        break;
    }
    arena->escape = NULL;
    return status;
}
