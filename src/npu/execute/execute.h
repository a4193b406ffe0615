/* The values of instructions: every form but SURFACE, SIMD, LANEWISE, SYNC, DEBUG and CACHE. */
#ifndef JM_NPU_EXECUTE_EXECUTE_H
#define JM_NPU_EXECUTE_EXECUTE_H

#include "npu/npu.h"

/* Enough for copies of an instruction's on-chip operands, which overlaps and the GEMM's packing need.
 * Most of it is never touched. */
enum { JM_EXECUTE_SCRATCH_BYTES = 12 << 20 };

/* bases[i] is the first byte of the version of the buffer that memory operand i names.
 *
 * No view holds more bytes than the largest on-chip memory, which bounds the scratch that is needed.
 * For every form but IRREGULAR, the caller has checked that each view lies inside its memory or tensor,
 * and has declared the accesses. Views may be empty, and may overlap: the sources are then read before
 * anything is written. An IRREGULAR instruction ignores `bases`: it reaches memory through jm_touch, and
 * carries the origins of undefined values itself.
 *
 * `scratch` is aligned to 64 and keeps nothing between calls, so the cores of a host thread may share it.
 * Findings go to jm_core_report. */
void jm_execute(jm_access *access, const jm_instruction *instruction, uint8_t *const *bases,
                const jm_tile_library *tiles, void *scratch);

/* dst = kernel(dst, src) atomically, on `bytes` of at most 8 that are aligned and hold elements of `size`.
 * Returns what dst held. */
uint64_t jm_combine_unit(jm_map_kernel *kernel, uint8_t *dst, const uint8_t *src, int bytes, int size);

#endif
