/* Loops over elements whose size is known only at run time. */
#ifndef JM_TILE_ELEMENTS_H
#define JM_TILE_ELEMENTS_H

#include "base/base.h"

/* clang-format off */
#define JM_SIZE_CASE(type, ...) \
    { typedef type __attribute__((aligned(1), may_alias, unused)) element; __VA_ARGS__; } break;

/* Runs the statements with `element` as the unsigned type of `size` bytes, which need not be aligned. */
#define JM_FOR_SIZE(size, ...)                       \
    switch (size) {                                  \
    case 1: JM_SIZE_CASE(uint8_t, __VA_ARGS__)       \
    case 2: JM_SIZE_CASE(uint16_t, __VA_ARGS__)      \
    case 4: JM_SIZE_CASE(uint32_t, __VA_ARGS__)      \
    default: JM_SIZE_CASE(uint64_t, __VA_ARGS__)     \
    }

/* Runs the statement for each `i` below `count`, with JM_AT naming elements of `size` bytes. */
#define JM_FOR_ELEMENTS(size, count, ...) \
    JM_FOR_SIZE(size, for (int64_t i = 0, end = (count); i < end; i++) { __VA_ARGS__; })
#define JM_AT(data, index) (((element *)(data))[index])
/* clang-format on */

#endif
