/* Chooses among the builds of the kernels. */
#include "tile/tile.h"

extern const jm_tile_library jm_tiles_portable;

#ifdef JM_HAS_X86_KERNELS
extern const jm_tile_library jm_tiles_avx2, jm_tiles_avx512;

static const jm_tile_library *const libraries[] = {&jm_tiles_avx512, &jm_tiles_avx2, &jm_tiles_portable};
static const char *const names_from[] = {"avx512,avx2,portable", "avx2,portable", "portable"};

/* Every CPU with AVX2 and FMA has F16C too, for which older compilers have no test. */
static int best_library(void)
{
    if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma"))
        return 2;
    bool has_avx512 = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
                      __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl");
    return has_avx512 ? 0 : 1;
}
#else
static const jm_tile_library *const libraries[] = {&jm_tiles_portable};
static const char *const names_from[] = {"portable"};

static int best_library(void)
{
    return 0;
}
#endif

const jm_tile_library *jm_find_tile_library(const char *isa)
{
    for (int i = best_library(); i < JM_COUNT(libraries); i++)
        if (!isa || strcmp(isa, libraries[i]->isa) == 0)
            return libraries[i];
    return NULL;
}

const char *jm_available_isas(void)
{
    return names_from[best_library()];
}
