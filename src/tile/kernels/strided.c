/* Moves between elements that lie a few apart and elements in a row. A step that is known when this is
 * compiled becomes shuffles. */
#include "tile/elements.h"
#include "tile/kernels/kernels.h"

INLINE void move_elements(uint8_t *to, int64_t to_step, const uint8_t *from, int64_t from_step, int size,
                          int64_t count){
    JM_FOR_ELEMENTS(size, count, JM_AT(to, i *to_step) = JM_AT(from, i *from_step))}

/* Each element but the last is the low part of a wider one. */
#define NARROW(type, wide_type)             \
    for (int64_t i = 0; i < count - 1; i++) \
    AT(type, to + i * (int64_t)sizeof(type)) = (type)AT(wide_type, from + i * (int64_t)sizeof(wide_type))

static void take_every(uint8_t *restrict to, const uint8_t *restrict from, int64_t step, int size,
                       int64_t count)
{
    if (size == 1 && step == 2)
        NARROW(uint8_t, uint16_t);
    else if (size == 1 && step == 4)
        NARROW(uint8_t, uint32_t);
    else if (size == 2 && step == 2)
        NARROW(uint16_t, uint32_t);
    else if (size == 4 && step == 2)
        NARROW(uint32_t, uint64_t);
    else
        move_elements(to, 1, from, step, size, count - 1);
    move_elements(to + (count - 1) * size, 0, from + (count - 1) * step * size, 0, size, 1);
}

static void fill(uint8_t *to, const uint8_t *from, int size, int64_t count)
{
    vu8 value = splat_element(from, size);
    int64_t done = 0;
    for (; done + JM_VECTOR_BYTES <= count * size; done += JM_VECTOR_BYTES)
        AT(vu8, to + done) = value;
    if (done < count * size)
        memcpy(to + done, &value, (size_t)(count * size - done));
}

INLINE void copy_row(uint8_t *to, int64_t to_step, const uint8_t *from, int64_t from_step, int size,
                     int64_t count)
{
    if (to_step != 1 || count == 1)
        move_elements(to, to_step, from, from_step, size, count);
    else if (from_step == 1)
        memmove(to, from, (size_t)(count * size));
    else if (from_step == 0)
        fill(to, from, size, count);
    else if (count > 0)
        take_every(to, from, from_step, size, count);
}

void jm_copy_strided(jm_strided to, jm_strided from, int size, int64_t rows, int64_t cols)
{
    enum { LEAST_SQUARE = 8 };
    static const jm_dtype raw[] = {[1] = JM_U8, [2] = JM_U16, [4] = JM_U32, [8] = JM_U64};
    if (cols == 1) {
        copy_row(to.data, to.pitch, from.data, from.pitch, size, rows);
    } else if (to.pitch == to.step * cols && from.pitch == from.step * cols) {
        copy_row(to.data, to.step, from.data, from.step, size, rows * cols);
    } else if (jm_min(rows, cols) >= LEAST_SQUARE &&
               ((to.step == 1 && to.pitch >= cols && from.pitch == 1 && from.step > 1) ||
                (to.pitch == 1 && to.step >= rows && from.step == 1))) {
        jm_matrix dst = jm_strided_matrix(to.data, raw[size], to.pitch, to.step);
        jm_matrix src = jm_strided_matrix(from.data, raw[size], from.pitch, from.step);
        jm_copy_matrix(&dst, &src, rows, cols);
    } else {
        for (int64_t r = 0; r < rows; r++)
            copy_row(to.data + r * to.pitch * size, to.step, from.data + r * from.pitch * size, from.step,
                     size, cols);
    }
}

#define WIDEN(type, narrow_type)               \
    for (int64_t i = 0; i < count; i++)        \
    AT(type, to + i * (int64_t)sizeof(type)) = \
        (type)((type)AT(narrow_type, from + i * (int64_t)sizeof(narrow_type)) << 8 * size * part)

void jm_space_out(uint8_t *restrict to, const uint8_t *restrict from, int size, int step, int part,
                  int64_t count)
{
    if (size == 1 && step == 2) {
        WIDEN(uint16_t, uint8_t);
    } else if (size == 1 && step == 4) {
        WIDEN(uint32_t, uint8_t);
    } else if (size == 2 && step == 2) {
        WIDEN(uint32_t, uint16_t);
    } else {
        memset(to, 0, (size_t)(count * size * step));
        move_elements(to + part * size, step, from, 1, size, count);
    }
}
