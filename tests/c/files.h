/* Files, for the tests that read their cases from them. */
#ifndef JM_TEST_FILES_H
#define JM_TEST_FILES_H

#include "base/text.h"

#include <stdio.h>

/* Empty when there is no such file. */
static inline jm_text read_file(const char *path)
{
    jm_text text = {0};
    FILE *file = fopen(path, "rb");
    char chunk[4096];
    for (size_t length = sizeof chunk; file && length == sizeof chunk;) {
        length = fread(chunk, 1, sizeof chunk, file);
        jm_text_append(&text, chunk, length);
    }
    if (file)
        fclose(file);
    return text;
}

#endif
