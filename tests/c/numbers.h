/* Test values of every dtype, and a loop over the instruction sets that this CPU can run. */
#ifndef JM_TEST_NUMBERS_H
#define JM_TEST_NUMBERS_H

#include "test.h"
#include "tile/tile.h"

#include <math.h>

static inline uint64_t random_bits(void)
{
    static uint64_t state = 0x9e3779b97f4a7c15;
    state ^= state << 13;
    state ^= state >> 7;
    state ^= state << 17;
    return state;
}

static inline int random_below(int limit)
{
    return (int)((random_bits() >> 11) % (uint64_t)limit);
}

/* Between -limit and limit. */
static inline double random_real(double limit)
{
    return ((double)(random_bits() >> 11) * 0x1p-52 - 1) * limit;
}

static inline jm_scalar number(jm_dtype dtype, double value)
{
    return jm_scalar_from_double(dtype, value, JM_ROUND_EVEN);
}

enum { EDGE_COUNT = 32 };

/* Values at which functions and conversions change their behaviour. */
static inline jm_scalar edge_value(jm_dtype dtype, int index)
{
    static const double sizes[EDGE_COUNT / 2] = {
        0, 1, 2, 0.5, 2.5, 3, 8, 32, 88.75, 65519., 0x1p31, 0x1p63, 0x1p-149, 0x1.fffffep127, INFINITY, NAN};
    return number(dtype, index % 2 ? -sizes[index / 2] : sizes[index / 2]);
}

/* A mixture of raw bits, small numbers, edges, and values near ties. */
static inline jm_scalar random_value(jm_dtype dtype)
{
    if (dtype == JM_BOOL)
        return number(dtype, random_below(2));
    switch (random_below(6)) {
    case 0:
        return edge_value(dtype, random_below(EDGE_COUNT));
    case 1:
        return number(dtype, random_real(4));
    case 2:
        return number(dtype, random_real(110));
    case 3: {
        uint64_t kept = UINT64_MAX << random_below(8 * jm_size_of(dtype));
        return jm_scalar_wrap(dtype, (random_bits() & kept) + (uint64_t)random_below(3) - 1);
    }
    default:
        return jm_scalar_wrap(dtype, random_bits());
    }
}

static inline jm_scalar element(jm_dtype dtype, const void *data, int64_t index)
{
    return jm_scalar_load(dtype, (const uint8_t *)data + index * jm_size_of(dtype));
}

static inline double real_element(jm_dtype dtype, const void *data, int64_t index)
{
    return jm_scalar_to_double(dtype, element(dtype, data, index));
}

static inline void set_element(jm_dtype dtype, void *data, int64_t index, jm_scalar value)
{
    memcpy((uint8_t *)data + index * jm_size_of(dtype), &value, (size_t)jm_size_of(dtype));
}

/* The same bits, or both NaN. */
static inline bool is_same(jm_dtype dtype, jm_scalar a, jm_scalar b)
{
    return a.bits == b.bits || (isnan(jm_scalar_to_double(dtype, a)) && isnan(jm_scalar_to_double(dtype, b)));
}

static inline const jm_tile_library *library_from(int *index)
{
    static const char *const isas[] = {"portable", "avx2", "avx512"};
    return *index < JM_COUNT(isas) ? jm_find_tile_library(isas[(*index)++]) : NULL;
}

/* A byte to fill results with, lest one library pass with what the last one wrote. */
enum { STALE = 0x5a };

/* Starts with the portable one. */
#define EACH_LIBRARY(tiles)                \
    for (int next_isa = 0; next_isa == 0;) \
        for (const jm_tile_library *tiles; (tiles = library_from(&next_isa));)

#endif
