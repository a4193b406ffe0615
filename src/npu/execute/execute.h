/* The values of instructions: every form but SURFACE, SIMD, LANEWISE, SYNC, DEBUG and CACHE. */
#ifndef JM_NPU_EXECUTE_EXECUTE_H
#define JM_NPU_EXECUTE_EXECUTE_H

#include "npu/npu.h"

/* Enough for copies of an instruction's on-chip operands, which overlaps and the GEMM's packing need.
 * Most of it is never touched. */
enum { JM_EXECUTE_SCRATCH_BYTES = 12 << 20 };

/* firsts[i] is the first element of memory operand i, or in fractals the first byte of its buffer's version.
 *
 * No view holds more bytes than the largest on-chip memory, which bounds the scratch that is needed.
 * For every form but IRREGULAR, the caller has checked that each view lies inside its memory or tensor,
 * and has declared the accesses. Views may be empty, and may overlap: the sources are then read before
 * anything is written. An IRREGULAR instruction ignores `firsts`: it reaches memory through jm_touch, and
 * carries the origins of undefined values itself.
 *
 * `scratch` is aligned to 64 and keeps nothing between calls, so the cores of a host thread may share it.
 * Findings go to jm_core_report. */
void jm_execute(jm_access *access, const jm_instruction *instruction, uint8_t *const *firsts,
                const jm_tile_library *tiles, void *scratch);
/* The same, without looking for a recipe. */
void jm_execute_form(jm_access *access, const jm_instruction *instruction, uint8_t *const *firsts,
                     const jm_tile_library *tiles, void *scratch);

enum { JM_MAX_SOURCES = 3 };

typedef struct jm_recipe jm_recipe;
/* False, with nothing done, when the operands overlap in a way that it cannot serve. */
typedef bool jm_recipe_step(const jm_recipe *recipe, const jm_operand *operands, uint8_t *const *firsts);

/* A short way to an instruction's values. It holds wherever the views start, and whatever the values are. */
struct jm_recipe {
    jm_recipe_step *run; /* NULL when there is none */
    const jm_tile_library *tiles;
    int64_t count, bytes[2]; /* its results; what they and the first source span */
    jm_fn fn;
    jm_warmth warmth;
    union {
        jm_rows rows;
        struct {
            jm_map_kernel *kernel;
            int sources[JM_MAX_SOURCES];
        };
    };
};

void jm_find_recipe(jm_recipe *recipe, const jm_instruction *instruction, const jm_tile_library *tiles);

/* dst = kernel(dst, src) atomically, on `bytes` of at most 8 that are aligned and hold elements of `size`.
 * Returns what dst held. */
uint64_t jm_combine_unit(jm_map_kernel *kernel, uint8_t *dst, const uint8_t *src, int bytes, int size);

#endif
