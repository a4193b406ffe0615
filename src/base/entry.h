/* What the library's public functions share. */
#ifndef JM_BASE_ENTRY_H
#define JM_BASE_ENTRY_H

#include "base/arena.h"
#include "jumar.h"

/* Copies a caller's option struct, which may be NULL, older or newer, into a whole one of ours. */
void jm_read_options(void *ours, size_t size, const void *theirs);

/* Gives the arena an escape while `work` runs, so that a refusal or exhausted memory unwinds to here. */
jumar_status jm_attempt(jm_arena *arena, void (*work)(const void *context), const void *context);

#endif
