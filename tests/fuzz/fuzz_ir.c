/* Any bytes as IR text: through the parser, the verifier, the passes and whatever takes their result.
 * The seeds are the passes' own cases, and those of edges.ir. */
#include "../c/files.h"
#include "fuzz.h"

#include <glob.h>

bool fuzz_one(const uint8_t *data, size_t size)
{
    uint64_t seed = 0;
    for (size_t i = 0; i < size; i++)
        seed = 31 * seed + data[i];
    return fuzz_exercise((const char *)data, size, seed);
}

void fuzz_seeds(void (*add)(const void *data, size_t size))
{
    glob_t paths;
    if (glob("fuzz/*.ir", 0, NULL, &paths) != 0 || glob("passes/*.ir", GLOB_APPEND, NULL, &paths) != 0)
        return;
    for (size_t i = 0; i < paths.gl_pathc; i++) {
        jm_text cases = read_file(paths.gl_pathv[i]);
        for (const char *at = jm_text_string(&cases), *end; (at = strstr(at, "\nmodule ")); at = end) {
            end = strstr(at, "\n## ");
            end = end ? end : at + strlen(at);
            add(at + 1, (size_t)(end - at - 1));
        }
        jm_text_free(&cases);
    }
    globfree(&paths);
}
