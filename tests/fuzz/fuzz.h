/* A fuzz target is a file fuzz_NAME.c with these two functions. It is linked with libfuzzer.c for a search
 * that coverage guides, or with driver.c for a seeded one that any compiler can build. A target fails by
 * aborting. */
#ifndef JM_TEST_FUZZ_H
#define JM_TEST_FUZZ_H

#include "base/text.h"

/* Returns whether the input was accepted, and so reached the code behind the first checks. */
bool fuzz_one(const uint8_t *data, size_t size);
/* Gives `add` the inputs from which a search starts. The working directory is tests/. */
void fuzz_seeds(void (*add)(const void *data, size_t size));

/* ---- For targets (exercise.c) ---- */

uint64_t fuzz_random(uint64_t *state);
/* An integer at which arithmetic tends to go wrong. */
int64_t fuzz_wild_integer(unsigned choice);
/* A poll function that ends any launch that is long enough to call it. */
int fuzz_stop(void *unused);
/* Compiles IR text, emits it, and launches it on tensors, scalars and options that `seed` chooses.
 * With JUMAR_FUZZ_SHOW set it prints the text and what came of it; with JUMAR_FUZZ_DIGESTS, a hash of the
 * results. */
bool fuzz_exercise(const char *text, size_t length, uint64_t seed);

#endif
