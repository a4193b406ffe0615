/* The 950's narrow inputs to a product, as the float32 values that they stand for. */
#ifndef JM_NPU_EXECUTE_NARROW_H
#define JM_NPU_EXECUTE_NARROW_H

#include "ir/op.h"

/* Two values from each byte, the low bits first. */
void jm_unpack_float4(float *values, const uint8_t *pairs, int64_t pair_count);
/* Transposes dense float4 into `rows` by `pairs` bytes. */
void jm_turn_float4(uint8_t *dst, const uint8_t *src, int64_t rows, int64_t pairs);
void jm_round_to_hf32(float *values, int64_t count, jm_hf32 mode);
/* Multiplies each JM_SCALE_GROUP values by the next E8M0 number. */
void jm_apply_scales(float *values, int64_t count, const uint8_t *scales);

#endif
