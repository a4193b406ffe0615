/* Findings: what is wrong, at which of the user's lines, and what to do about it. */
#ifndef JM_BASE_DIAG_H
#define JM_BASE_DIAG_H

#include "base/arena.h"
#include "base/text.h"
#include "jumar.h"

typedef struct jm_loc {
    const char *file; /* NULL when unknown */
    int32_t line, column;
} jm_loc;

typedef enum jm_kind {
    JM_RACE,
    JM_DEADLOCK,
    JM_UNMATCHED_FLAG,
    JM_OUT_OF_BOUNDS,
    JM_UNINITIALIZED,
    JM_CAPACITY,
    JM_MISALIGNED,
    JM_WRONG_CORE,
    JM_INVALID,
    JM_PORTABILITY
} jm_kind;

typedef enum jm_severity {
    JM_WARNING,
    JM_ERROR, /* the kernel is wrong, but the chip would run on */
    JM_FATAL  /* the chip or its compiler would stop */
} jm_severity;

/* A zeroed report is empty and ready. It is not safe to share between threads. */
struct jumar_report {
    jm_arena arena;
    jumar_finding **findings;
    size_t count, capacity;
    jm_text output;
    bool out_of_memory;
};

/* A finding under construction. The calls below accept one that could not be stored. */
typedef struct jm_diag {
    jumar_report *report;
    jumar_finding *finding;
} jm_diag;

/* Adds a finding, with `loc` as its first location if that is known. */
jm_diag jm_report(jumar_report *report, jm_severity severity, jm_kind kind, jm_loc loc, const char *format,
                  ...) JM_PRINTF(5, 6);
jm_diag jm_vreport(jumar_report *report, jm_severity severity, jm_kind kind, jm_loc loc, const char *format,
                   va_list args) JM_PRINTF(5, 0);
/* Says what happens at `loc`, adding the location unless it is there already with no note. */
void jm_note(jm_diag diag, jm_loc loc, const char *format, ...) JM_PRINTF(3, 4);
/* Replaces the message, for one that is worth composing only once the finding is known to be new. */
void jm_reword(jm_diag diag, const char *format, ...) JM_PRINTF(2, 3);
void jm_fix(jm_diag diag, const char *format, ...) JM_PRINTF(2, 3);
void jm_seen_on(jm_diag diag, const char *format, ...) JM_PRINTF(2, 3);
/* Adds a copy of a finding from another report. */
jm_diag jm_report_copy(jumar_report *report, const jumar_finding *finding);
/* Whether a finding of this kind starts at this position already. */
bool jm_is_reported(const jumar_report *report, jm_kind kind, jm_loc loc);

const char *jm_kind_name(jm_kind kind);
bool jm_same_loc(jm_loc a, jm_loc b);

#endif
