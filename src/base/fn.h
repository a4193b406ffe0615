/* The table of elementwise functions. */
#ifndef JM_BASE_FN_H
#define JM_BASE_FN_H

#include "base/dtype.h"

typedef enum jm_fn {
#define JM_FN(id, ...) JM_FN_##id,
#include "base/fn.def"
#undef JM_FN
    JM_FN_COUNT
} jm_fn;

typedef struct jm_fn_info {
    const char *text;
    int arity;
    bool is_test;
    unsigned dtypes;
} jm_fn_info;

extern const jm_fn_info jm_fns[JM_FN_COUNT];

/* By its name in IR text. JM_FN_COUNT when there is none. */
jm_fn jm_fn_named(const char *text);

/* The definition of `fn` on integers and bools. Unused arguments are ignored. */
jm_scalar jm_integer_fn(jm_fn fn, jm_dtype dtype, jm_scalar a, jm_scalar b, jm_scalar c);

#endif
