/* The loop that every map shares. */
#ifndef JM_TILE_KERNELS_MAP_H
#define JM_TILE_KERNELS_MAP_H

#include "tile/kernels/formats.h"
#include "tile/kernels/kernels.h"

enum { MAX_ARITY = 3 };

/* One step of a kernel takes `lanes` elements. */
typedef struct map_shape {
    jm_map_kernel *kernel;
    int arity, lanes, dst_size, sizes[MAX_ARITY];
} map_shape;

/* A uniform input is read from `held`, with a stride of 0. */
typedef struct map_inputs {
    vu8 held[MAX_ARITY];
    const uint8_t *data[MAX_ARITY];
    ptrdiff_t strides[MAX_ARITY];
} map_inputs;

/* Runs the kernel on a padded copy of the `count` elements from `first` on, which do not fill a step. */
__attribute__((noinline)) void jm_map_tail(const map_shape *shape, const map_inputs *prepared, uint8_t *dst,
                                           int64_t first, int64_t count);

INLINE void begin_map(const map_shape *shape, map_inputs *prepared, void *dst, const jm_input *inputs,
                      int64_t count)
{
    for (int i = 0; i < shape->arity; i++) {
        prepared->data[i] = inputs[i].data;
        prepared->strides[i] = shape->lanes * shape->sizes[i];
        if (inputs[i].is_uniform) {
            prepared->held[i] = splat_element(inputs[i].data, shape->sizes[i]);
            prepared->data[i] = (const uint8_t *)&prepared->held[i];
            prepared->strides[i] = 0;
        }
    }
    int64_t left = count & (shape->lanes - 1);
    if (left && count > 0)
        jm_map_tail(shape, prepared, dst, count - left, left);
}

/* Defines a kernel from a statement that reads one step's elements at x, y and z, and writes them at out. */
#define MIXED_MAP(name, arity, lanes, dst_size, first_size, size, ...)                                       \
    static void name(void *dst, const jm_input *inputs, int64_t count)                                       \
    {                                                                                                        \
        static const map_shape shape = {name, arity, lanes, dst_size, {first_size, size, size}};             \
        map_inputs in;                                                                                       \
        begin_map(&shape, &in, dst, inputs, count);                                                          \
        const uint8_t *x = in.data[0], *y = in.data[(arity) > 1], *z = in.data[(arity) - 1];                 \
        ptrdiff_t dx = in.strides[0], dy = in.strides[(arity) > 1], dz = in.strides[(arity) - 1];            \
        uint8_t *out = dst;                                                                                  \
        for (; count >= (lanes); count -= (lanes), out += (lanes) * (dst_size), x += dx, y += dy, z += dz) { \
            __VA_ARGS__;                                                                                     \
        }                                                                                                    \
    }

#define MAP(name, arity, lanes, dst_size, size, ...) \
    MIXED_MAP(name, arity, lanes, dst_size, size, size, __VA_ARGS__)

#define UNUSED __attribute__((unused))

#endif
