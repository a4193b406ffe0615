/* Numeric kernels. Every instruction set gives the same bits, the payload of a NaN aside. */
#ifndef JM_TILE_TILE_H
#define JM_TILE_TILE_H

#include "base/fn.h"

/* An input to a map: `count` elements in a row, or one that stands for all. No alignment is needed. */
typedef struct jm_input {
    const void *data;
    bool is_uniform;
} jm_input;

/* dst[i] = fn(inputs[0][i], ...). A test writes a byte of 0 or 1. dst may be one of the inputs. */
typedef void jm_map_kernel(void *dst, const jm_input *inputs, int64_t count);

typedef struct jm_tile_library {
    const char *isa;
    /* NULL when fn.def does not give the function that dtype. */
    jm_map_kernel *(*find_map)(jm_fn fn, jm_dtype dtype);
    /* As jm_scalar_cast, element by element. */
    void (*cast)(void *dst, jm_dtype to, const void *src, jm_dtype from, int64_t count);
} jm_tile_library;

/* The library for one instruction set, or with NULL for the best. NULL when this CPU cannot run it. */
const jm_tile_library *jm_find_tile_library(const char *isa);
/* Their names, best first and separated by commas. */
const char *jm_available_isas(void);

#endif
