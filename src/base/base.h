/* The standard headers and small helpers that every file wants. */
#ifndef JM_BASE_BASE_H
#define JM_BASE_BASE_H

#include <assert.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define JM_COUNT(array) ((int)(sizeof(array) / sizeof((array)[0])))
#define JM_BIT(n) (1u << (n))
#define JM_PRINTF(format_index, first_arg) __attribute__((format(printf, format_index, first_arg)))

static inline int64_t jm_min(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static inline int64_t jm_max(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

/* For a >= 0 and b > 0. */
static inline int64_t jm_ceil_div(int64_t a, int64_t b)
{
    return (a + b - 1) / b;
}

static inline int64_t jm_round_up(int64_t a, int64_t multiple)
{
    return jm_ceil_div(a, multiple) * multiple;
}

#endif
