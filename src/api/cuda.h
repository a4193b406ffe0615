/* A program as CUDA source, behind the public API. */
#ifndef JM_API_CUDA_H
#define JM_API_CUDA_H

#include "api/program.h"
#include "cuda/launch.h"
#include "emit/cuda/cuda.h"

struct jumar_cuda {
    jm_arena arena;
    const jumar_program *program;
    jm_module *module;      /* core IR, as the emitter left it */
    jumar_report *repeated; /* warnings that compiling the program has given already */
    jm_text source, working_text;
    jm_cuda_kernel *kernels;
    jumar_cuda_kernel *descriptions;
};

/* The program's core IR, in the module's arena, with its loops as the script wrote them (cuda_lower.c). */
jm_module *jm_lower_for_cuda(jumar_cuda *cuda, const jm_cuda_target *target, jumar_report *report);

#endif
