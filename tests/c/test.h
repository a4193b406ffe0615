/* The few macros that the C tests need. A test program ends with `return test_status();`. */
#ifndef JM_TEST_H
#define JM_TEST_H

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

static inline int test_status(void)
{
    printf("%d checks, %d failed\n", test_checks, test_failures);
    return test_failures != 0 || test_checks == 0;
}

#endif
