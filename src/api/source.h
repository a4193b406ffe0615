/* A program as Ascend C, behind the public API. */
#ifndef JM_API_SOURCE_H
#define JM_API_SOURCE_H

#include "api/program.h"

struct jumar_source {
    jm_arena arena;
    const jumar_program *program;
    jm_text text;
    const jumar_source_kernel *kernels;
};

#endif
