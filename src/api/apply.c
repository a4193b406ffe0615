/* The tile library's functions, for callers that want a kernel's bits outside a kernel. */
#include "jumar.h"
#include "tile/tile.h"

int jumar_apply(const char *function, float *dst, const float *src, int64_t count)
{
    for (jm_fn fn = 0; fn < JM_FN_COUNT; fn++) {
        const jm_fn_info *info = &jm_fns[fn];
        if (info->arity == 1 && info->dtypes & JM_BIT(JM_F32) && strcmp(info->text, function) == 0) {
            if (count > 0)
                jm_find_tile_library(NULL)->find_map(fn, JM_F32)(dst, &(jm_input){src, false}, count);
            return 1;
        }
    }
    return 0;
}
