/* Numeric kernels. Every instruction set gives the same bits, the payload of a NaN aside. */
#ifndef JM_TILE_TILE_H
#define JM_TILE_TILE_H

#include "base/fn.h"
#include "tile/matrix.h"

/* An input to a map: `count` elements in a row, or one that stands for all. No alignment is needed. */
typedef struct jm_input {
    const void *data;
    bool is_uniform;
} jm_input;

/* dst[i] = fn(inputs[0][i], ...). A test writes a byte of 0 or 1. dst may be one of the inputs. */
typedef void jm_map_kernel(void *dst, const jm_input *inputs, int64_t count);

/* c = (0 if `init`, else c) + a @ b, where a is m by k and b is k by n. Into float32 each term is one fused
 * multiply-add, in order of k. Into int32 the operands are 8-bit integers, and sums wrap. */
typedef struct jm_gemm {
    jm_matrix c, a, b;
    int64_t m, n, k;
    bool init;
} jm_gemm;

enum { JM_GEMM_SCRATCH_BYTES = 512 << 10 };

/* `count` rows of one or more bytes. Pitches count bytes too. */
typedef struct jm_rows {
    uint8_t *dst;
    const uint8_t *src;
    int64_t count, bytes, dst_pitch, src_pitch;
} jm_rows;

/* Elements of one size, with strides in elements. */
typedef struct jm_strided {
    uint8_t *data;
    int64_t pitch, step;
} jm_strided;

/* A cold side is part of a tensor that is too large to stay in the host's caches. An unwatched one is cold
 * too, and no other thread looks at it until this one has made an atomic update. */
typedef enum jm_warmth { JM_WARM, JM_COLD_SRC, JM_COLD_DST, JM_UNWATCHED_DST } jm_warmth;

typedef struct jm_tile_library {
    const char *isa;
    /* NULL when fn.def does not give the function that dtype. */
    jm_map_kernel *(*find_map)(jm_fn fn, jm_dtype dtype);
    /* As jm_scalar_cast, element by element. */
    void (*cast)(void *dst, jm_dtype to, const void *src, jm_dtype from, int64_t count);
    /* As jm_scalar_convert. Both may work in place between dtypes of one size. */
    void (*convert)(void *dst, jm_dtype to, const void *src, jm_dtype from, int64_t count,
                    jm_rounding rounding);
    /* dst[i] = inputs[0][i] ? inputs[1][i] : inputs[2][i], with bools first and then elements of `size`
     * bytes. */
    void (*select)(void *dst, const jm_input *inputs, int size, int64_t count);
    /* The ADD, MAX or MIN of float32s. Element i joins partial result i % 32; those then fold in halves. */
    float (*reduce)(jm_fn fn, const void *src, int64_t count);
    /* *total = fn(*total, the same of `count` float32s), which fold in halves from the start: the later half
     * joins the earlier, and an odd middle waits. `room` has space for half of them, rounded up. */
    void (*fold)(jm_fn fn, void *total, const void *src, int64_t count, void *room);
    /* dst[i] = fn(src[2 * i], src[2 * i + 1]), likewise on float32s. `dst` may be `src`. */
    void (*combine_pairs)(jm_fn fn, void *dst, const void *src, int64_t count);
    /* Float32s, with subnormal numbers as zeros of the same sign. */
    jm_map_kernel *flush;
    /* Between matrices of one element size that do not overlap. */
    void (*copy)(const jm_matrix *dst, const jm_matrix *src, int64_t rows, int64_t cols);
    /* Likewise, and quicker where it serves. */
    void (*copy_rows)(const jm_rows *rows, jm_warmth warmth);
    /* Row by row, so that the last of several elements for one place stays. The sides may overlap only when
     * each is one dense row. */
    void (*copy_strided)(jm_strided to, jm_strided from, int size, int64_t rows, int64_t cols);
    /* to[i * step + part] = from[i], with zeros between. */
    void (*space_out)(uint8_t *to, const uint8_t *from, int size, int step, int part, int64_t count);
    /* `scratch` has JM_GEMM_SCRATCH_BYTES, aligned to 64. */
    void (*gemm)(const jm_gemm *gemm, void *scratch);
} jm_tile_library;

/* The library for one instruction set, or with NULL for the best. NULL when this CPU cannot run it. */
const jm_tile_library *jm_find_tile_library(const char *isa);
/* Their names, best first and separated by commas. */
const char *jm_available_isas(void);

#endif
