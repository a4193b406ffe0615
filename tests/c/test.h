/* The few macros that the C tests need. A test program ends with `return test_status();`. */
#ifndef JM_TEST_H
#define JM_TEST_H

#include <stdint.h>
#include <stdio.h>

static int test_checks, test_failures;

/* On failure prints the condition and a message in printf's form, and goes on. */
#define CHECK_THAT(condition, ...)                                                 \
    do {                                                                           \
        test_checks++;                                                             \
        if (!(condition) && test_failures++ < 20) {                                \
            fprintf(stderr, "%s:%d: failed: %s ", __FILE__, __LINE__, #condition); \
            fprintf(stderr, __VA_ARGS__);                                          \
            fputc('\n', stderr);                                                   \
        }                                                                          \
    } while (0)

#define CHECK(condition) CHECK_THAT(condition, "%s", "")

/* From 0 to count - 1. */
static inline int next_random(uint64_t *state, int count)
{
    *state = *state * 6364136223846793005u + 1442695040888963407u;
    return (int)((*state >> 33) % (unsigned)count);
}

static inline int test_status(void)
{
    printf("%d checks, %d failed\n", test_checks, test_failures);
    return test_failures != 0 || test_checks == 0;
}

#endif
