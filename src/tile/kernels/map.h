/* The loop that every map shares. */
#ifndef JM_TILE_KERNELS_MAP_H
#define JM_TILE_KERNELS_MAP_H

#include "tile/kernels/formats.h"
#include "tile/kernels/kernels.h"

enum { MAX_ARITY = 3, MAX_UNROLL = 4 };

/* One step of a kernel takes `lanes` elements, and one trip of its loop takes `unroll` steps. */
typedef struct map_shape {
    jm_map_kernel *kernel;
    int unroll, arity, lanes, dst_size, sizes[MAX_ARITY];
} map_shape;

/* A uniform input is read from `held`, with a stride of 0. */
typedef struct map_inputs {
    vu8 held[MAX_ARITY][MAX_UNROLL];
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
            vu8 value = splat_element(inputs[i].data, shape->sizes[i]);
            for (int step = 0; step < shape->unroll; step++)
                prepared->held[i][step] = value;
            prepared->data[i] = (const uint8_t *)prepared->held[i];
            prepared->strides[i] = 0;
        }
    }
    int64_t left = count & (shape->lanes - 1);
    if (left && count > 0)
        jm_map_tail(shape, prepared, dst, count - left, left);
}

/* Takes trips of `steps` steps for as long as there are elements for one. */
#define TRIPS(steps, ...)                                                                                    \
    for (; count >= (steps) * shape.lanes; count -= (steps) * shape.lanes) {                                 \
        UNROLLED                                                                                             \
        for (int at = 0; at < (steps) * shape.lanes; at += shape.lanes) {                                    \
            const uint8_t *x = xs + at * shape.sizes[0], *y UNUSED = ys + at * shape.sizes[shape.arity > 1], \
                          *z UNUSED = zs + at * shape.sizes[shape.arity - 1];                                \
            uint8_t *out = outs + at * shape.dst_size;                                                       \
            __VA_ARGS__;                                                                                     \
        }                                                                                                    \
        outs += (steps) * shape.lanes * shape.dst_size;                                                      \
        xs += (steps) * dx, ys += (steps) * dy, zs += (steps) * dz;                                          \
    }

#define BEGIN_KERNEL(name, unroll, arity, lanes, dst_size, first_size, size)                         \
    static const map_shape shape = {name, unroll, arity, lanes, dst_size, {first_size, size, size}}; \
    map_inputs in;                                                                                   \
    begin_map(&shape, &in, dst, inputs, count);                                                      \
    const uint8_t *xs = in.data[0], *ys = in.data[(arity) > 1], *zs = in.data[(arity) - 1];          \
    ptrdiff_t dx = in.strides[0], dy = in.strides[(arity) > 1], dz = in.strides[(arity) - 1];        \
    uint8_t *outs = dst

/* Defines a kernel from a statement that reads one step's elements at x, y and z, and writes them at out. */
#define MIXED_MAP(name, arity, lanes, dst_size, first_size, size, ...)   \
    static void name(void *dst, const jm_input *inputs, int64_t count)   \
    {                                                                    \
        BEGIN_KERNEL(name, 1, arity, lanes, dst_size, first_size, size); \
        TRIPS(1, __VA_ARGS__)                                            \
    }

/* For a statement on float32s that is so short that the loop around it would show. */
#define UNROLLED_MAP(name, arity, ...)                                 \
    static void name(void *dst, const jm_input *inputs, int64_t count) \
    {                                                                  \
        BEGIN_KERNEL(name, MAX_UNROLL, arity, LANES, 4, 4, 4);         \
        TRIPS(MAX_UNROLL, __VA_ARGS__)                                 \
        TRIPS(1, __VA_ARGS__)                                          \
    }

#define MAP(name, arity, lanes, dst_size, size, ...) \
    MIXED_MAP(name, arity, lanes, dst_size, size, size, __VA_ARGS__)

#define UNUSED __attribute__((unused))

#endif
