/* A growable string. Running out of memory is remembered, so that callers check once at the end. */
#ifndef JM_BASE_TEXT_H
#define JM_BASE_TEXT_H

#include "base/base.h"

#include <stdarg.h>

/* A zeroed text is empty and ready. */
typedef struct jm_text {
    char *bytes;
    size_t length, capacity;
    bool failed;
} jm_text;

void jm_text_append(jm_text *text, const char *bytes, size_t length);
void jm_text_put(jm_text *text, const char *string);
void jm_text_printf(jm_text *text, const char *format, ...) JM_PRINTF(2, 3);
void jm_text_vprintf(jm_text *text, const char *format, va_list args) JM_PRINTF(2, 0);
/* Appends a quoted literal that IR text, C and C++ all read back as `string`. */
void jm_text_quote(jm_text *text, const char *string);
/* Drops what was appended after the text had this length. */
void jm_text_truncate(jm_text *text, size_t length);
/* Never NULL. */
const char *jm_text_string(const jm_text *text);
void jm_text_free(jm_text *text);

#endif
