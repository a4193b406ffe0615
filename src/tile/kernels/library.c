#include "tile/kernels/kernels.h"

#define QUOTE(isa) #isa
#define NAME_OF(isa) QUOTE(isa)

static jm_map_kernel *find_map(jm_fn fn, jm_dtype dtype)
{
    if (!(jm_fns[fn].dtypes & JM_BIT(dtype)))
        return NULL;
    if (fn == JM_FN_COPY)
        return jm_integer_map(fn, jm_bits_dtype(dtype));
    return jm_is_float(dtype) ? jm_float_map(fn, dtype) : jm_integer_map(fn, dtype);
}

const jm_tile_library FOR_ISA(jm_tiles) = {
    .isa = NAME_OF(JM_ISA),
    .find_map = find_map,
    .cast = jm_cast,
    .convert = jm_convert,
    .select = jm_select,
    .reduce = jm_reduce,
    .fold = jm_fold_halves,
    .combine_pairs = jm_combine_pairs,
    .flush = jm_flush,
    .copy_strided = jm_copy_strided,
    .space_out = jm_space_out,
    .copy = jm_copy_matrix,
    .copy_rows = jm_copy_rows,
    .gemm = jm_multiply,
};
