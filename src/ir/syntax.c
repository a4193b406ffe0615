#include "ir/syntax.h"

const char *const jm_stage_texts[] = {"tile", "core", "machine", NULL};
const char *const jm_dialect_texts[] = {"adapter", "mainline", NULL};
const char *const jm_option_texts[] = {
    "auto_sync",      "reuse_memory", "split_cores", "cross_sync",     "no_guards",
    "no_vendor_sync", "pto",          "wide",        "no_thread_sync", NULL};
const char *const jm_layout_texts[] = {"nd", "nz", "zz", "zn", "acc", "compact_nz", "scales", NULL};
const char *const jm_builtin_texts[] = {"block_id", "vector_id", "thread_id", NULL};
const char *const jm_task_texts[] = {"lanes", "scalar", "simt", "simd", NULL};
const char *const jm_core_texts[] = {"cube", "vector", NULL};

const jm_infix jm_infixes[] = {
    {"==", JM_FN_EQ, 1}, {"!=", JM_FN_NE, 1}, {"<", JM_FN_LT, 2},    {"<=", JM_FN_LE, 2},
    {">", JM_FN_GT, 2},  {">=", JM_FN_GE, 2}, {"+", JM_FN_ADD, 3},   {"-", JM_FN_SUB, 3},
    {"*", JM_FN_MUL, 4}, {"/", JM_FN_DIV, 4}, {NULL, JM_FN_COPY, 0},
};
