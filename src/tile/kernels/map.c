#include "tile/kernels/map.h"

void jm_map_tail(const map_shape *shape, const map_inputs *prepared, uint8_t *dst, int64_t first,
                 int64_t count)
{
    vu8 padded[MAX_ARITY], result;
    jm_input inputs[MAX_ARITY];
    for (int i = 0; i < shape->arity; i++) {
        const uint8_t *data = prepared->data[i] + (prepared->strides[i] ? first * shape->sizes[i] : 0);
        padded[i] = splat_element(data, shape->sizes[i]);
        if (count > 1)
            memcpy(&padded[i], data, (size_t)(count * shape->sizes[i]));
        inputs[i] = (jm_input){&padded[i], false};
    }
    shape->kernel(&result, inputs, shape->lanes);
    memcpy(dst + first * shape->dst_size, &result, (size_t)(count * shape->dst_size));
}

#define SELECT(name, type, size, conditions)                  \
    MIXED_MAP(name, 3, JM_VECTOR_BYTES / size, size, 1, size, \
              AT(type, out) = BLEND(type, (conditions) != 0, AT(type, y), AT(type, z)))

typedef VECTOR_OF(uint8_t, LANES * 2) bools16;
typedef VECTOR_OF(uint8_t, LANES / 2) bools64;

SELECT(select_8, vu8, 1, AT(vu8, x))
SELECT(select_16, vu16, 2, __builtin_convertvector(AT(bools16, x), vu16))
SELECT(select_32, vu32, 4, load_lanes(x, 1))
SELECT(select_64, vu64, 8, __builtin_convertvector(AT(bools64, x), vu64))

void jm_select(void *dst, const jm_input *inputs, int size, int64_t count)
{
    static jm_map_kernel *const kernels[] = {
        [1] = select_8, [2] = select_16, [4] = select_32, [8] = select_64};
    kernels[size](dst, inputs, count);
}
