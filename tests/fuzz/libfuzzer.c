/* A target under libFuzzer. The folder named last receives the seeds. */
#include "fuzz.h"

#include <stdio.h>
#include <sys/stat.h>

static const char *folder;

static void write_seed(const void *data, size_t size)
{
    static int count;
    char path[4096];
    snprintf(path, sizeof path, "%s/seed-%d", folder, count++);
    FILE *file = fopen(path, "wb");
    if (file) {
        fwrite(data, 1, size, file);
        fclose(file);
    }
}

int LLVMFuzzerInitialize(int *count, char ***arguments)
{
    struct stat status;
    folder = (*arguments)[*count - 1];
    if (stat(folder, &status) == 0 && S_ISDIR(status.st_mode))
        fuzz_seeds(write_seed);
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    fuzz_one(data, size);
    return 0;
}
