/* The tile library's functions, for callers that want a kernel's bits outside a kernel. */
#include "jumar.h"
#include "tile/tile.h"

#include <stdlib.h>

int jumar_apply(const char *function, float *dst, const float *src, int64_t count)
{
    jm_fn fn = jm_fn_named(function);
    if (fn == JM_FN_COUNT || jm_fns[fn].arity != 1 || !(jm_fns[fn].dtypes & JM_BIT(JM_F32)))
        return 0;
    if (count > 0)
        jm_find_tile_library(NULL)->find_map(fn, JM_F32)(dst, &(jm_input){src, false}, count);
    return 1;
}

int jumar_multiply(float *c, const float *a, const float *b, int64_t m, int64_t n, int64_t k)
{
    void *scratch = m > 0 && n > 0 && k > 0 ? aligned_alloc(64, JM_GEMM_SCRATCH_BYTES) : NULL;
    if (!scratch)
        return 0;
    jm_gemm gemm = {jm_strided_matrix(c, JM_F32, n, 1),
                    jm_strided_matrix(a, JM_F32, k, 1),
                    jm_strided_matrix(b, JM_F32, n, 1),
                    m,
                    n,
                    k,
                    .init = true};
    jm_find_tile_library(NULL)->gemm(&gemm, scratch);
    free(scratch);
    return 1;
}
