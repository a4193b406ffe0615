#include "base/text.h"

#include <stdio.h>
#include <stdlib.h>

static bool reserve(jm_text *text, size_t extra)
{
    if (text->failed)
        return false;
    if (text->length + extra < text->capacity)
        return true;
    size_t capacity = 2 * (text->length + extra) + 64;
    char *bytes = realloc(text->bytes, capacity);
    if (!bytes) {
        text->failed = true;
        return false;
    }
    text->bytes = bytes;
    text->capacity = capacity;
    return true;
}

void jm_text_append(jm_text *text, const char *bytes, size_t length)
{
    if (!reserve(text, length))
        return;
    memcpy(text->bytes + text->length, bytes, length);
    text->length += length;
    text->bytes[text->length] = '\0';
}

void jm_text_put(jm_text *text, const char *string)
{
    jm_text_append(text, string, strlen(string));
}

void jm_text_vprintf(jm_text *text, const char *format, va_list args)
{
    va_list measuring;
    va_copy(measuring, args);
    int length = vsnprintf(NULL, 0, format, measuring);
    va_end(measuring);
    if (length < 0 || !reserve(text, (size_t)length))
        return;
    text->length += (size_t)vsnprintf(text->bytes + text->length, (size_t)length + 1, format, args);
}

void jm_text_printf(jm_text *text, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    jm_text_vprintf(text, format, args);
    va_end(args);
}

void jm_text_quote(jm_text *text, const char *string)
{
    jm_text_put(text, "\"");
    for (const char *at = string; *at; at++) {
        unsigned char byte = (unsigned char)*at;
        if (byte == '"' || byte == '\\')
            jm_text_printf(text, "\\%c", byte);
        else if (byte == '\n')
            jm_text_put(text, "\\n");
        else if (byte < ' ' || byte == 0x7f || byte == '?') /* two question marks could start a trigraph */
            jm_text_printf(text, "\\%03o", byte);
        else
            jm_text_append(text, at, 1);
    }
    jm_text_put(text, "\"");
}

void jm_text_truncate(jm_text *text, size_t length)
{
    if (length < text->length) {
        text->length = length;
        text->bytes[length] = '\0';
    }
}

const char *jm_text_string(const jm_text *text)
{
    return text->bytes ? text->bytes : "";
}

void jm_text_free(jm_text *text)
{
    free(text->bytes);
    *text = (jm_text){0};
}
