/* What the kernels' files share. This folder is built once for each instruction set, which JM_ISA names,
 * so every external name gains that suffix. */
#ifndef JM_TILE_KERNELS_KERNELS_H
#define JM_TILE_KERNELS_KERNELS_H

#include "tile/kernels/vector.h"
#include "tile/tile.h"

#define PASTE(name, isa) name##_##isa
#define WITH_SUFFIX(name, isa) PASTE(name, isa)
#define FOR_ISA(name) WITH_SUFFIX(name, JM_ISA)

#define jm_map_tail FOR_ISA(jm_map_tail)
#define jm_float_map FOR_ISA(jm_float_map)
#define jm_integer_map FOR_ISA(jm_integer_map)
#define jm_select FOR_ISA(jm_select)
#define jm_cast FOR_ISA(jm_cast)
#define jm_convert FOR_ISA(jm_convert)
#define jm_reduce FOR_ISA(jm_reduce)
#define jm_copy_matrix FOR_ISA(jm_copy_matrix)
#define jm_copy_rows FOR_ISA(jm_copy_rows)
#define jm_copy_strided FOR_ISA(jm_copy_strided)
#define jm_space_out FOR_ISA(jm_space_out)
#define jm_fold_halves FOR_ISA(jm_fold_halves)
#define jm_combine_pairs FOR_ISA(jm_combine_pairs)
#define jm_flush FOR_ISA(jm_flush)
#define jm_multiply FOR_ISA(jm_multiply)

/* Elements that pass through a buffer on the stack at a time. */
enum { CHUNK = 512 };

enum { CACHE_LINE = 64 };

jm_map_kernel *jm_float_map(jm_fn fn, jm_dtype dtype);
/* For bools too. */
jm_map_kernel *jm_integer_map(jm_fn fn, jm_dtype dtype);

/* The entries of jm_tile_library. */
void jm_select(void *dst, const jm_input *inputs, int size, int64_t count);
void jm_cast(void *dst, jm_dtype to, const void *src, jm_dtype from, int64_t count);
void jm_convert(void *dst, jm_dtype to, const void *src, jm_dtype from, int64_t count, jm_rounding rounding);
float jm_reduce(jm_fn fn, const void *src, int64_t count);
void jm_fold_halves(jm_fn fn, void *total, const void *src, int64_t count, void *room);
void jm_combine_pairs(jm_fn fn, void *dst, const void *src, int64_t count);
jm_map_kernel jm_flush;
void jm_copy_strided(jm_strided to, jm_strided from, int size, int64_t rows, int64_t cols);
void jm_space_out(uint8_t *to, const uint8_t *from, int size, int step, int part, int64_t count);
void jm_copy_matrix(const jm_matrix *dst, const jm_matrix *src, int64_t rows, int64_t cols);
void jm_copy_rows(const jm_rows *rows, jm_warmth warmth);
void jm_multiply(const jm_gemm *gemm, void *scratch);

#endif
