"""Kernels, as tile IR, that between them use every operation and each mechanism of the CUDA engine."""

import cuda_core_cases
import cuda_cube_cases
import cuda_simd_cases
import cuda_task_cases
import cuda_vector_cases

CASES = (
    cuda_vector_cases.CASES
    | cuda_cube_cases.CASES
    | cuda_task_cases.CASES
    | cuda_simd_cases.CASES
    | cuda_core_cases.CASES
)
