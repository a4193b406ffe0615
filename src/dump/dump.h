/* An exception dump in memory. */
#ifndef JM_DUMP_DUMP_H
#define JM_DUMP_DUMP_H

#include "base/diag.h"

/* What every jumar_dump is the start of. */
typedef struct jm_dump {
    jumar_dump contents;
    jm_arena arena;
    jumar_report findings; /* holds the text of a launch's findings */
    jm_arena scene;        /* holds its buffers */
} jm_dump;

enum { JM_DUMP_ALIGNMENT = 64 }; /* a memory's phase is below this */

#endif
