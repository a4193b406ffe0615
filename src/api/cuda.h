/* A program as CUDA source, behind the public API. */
#ifndef JM_API_CUDA_H
#define JM_API_CUDA_H

#include "api/program.h"
#include "cuda/launch.h"
#include "emit/cuda/cuda.h"

struct jumar_cuda {
    jm_arena arena;
    const jumar_program *program;
    jm_module *module; /* core IR, as the emitter left it */
    jm_text source, working_text;
    jm_cuda_kernel *kernels;
    jumar_cuda_kernel *descriptions;
};

#endif
