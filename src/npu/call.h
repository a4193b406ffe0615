/* From the public structs of a call to what the NPU takes, for every kind of program that runs on it. */
#ifndef JM_NPU_CALL_H
#define JM_NPU_CALL_H

#include "npu/npu.h"

/* False after a fatal finding. `tiles` is what was found for the options' instruction set. */
bool jm_check_options(const jumar_launch_options *options, const jm_tile_library *tiles,
                      jumar_report *report);

/* Whether the caller never reads it. Upstream knows a workspace by its name. */
bool jm_is_workspace(const jumar_arg *arg, const jumar_param *param);
jm_tensor jm_tensor_of(const jumar_arg *arg, const jumar_param *param);

/* The host memory that a tensor covers together with those that overlap it, or overlap those. */
typedef struct jm_stretch {
    uintptr_t begin, end;
    int first; /* tensor in it */
} jm_stretch;

jm_stretch jm_stretch_of(const jm_tensor *tensors, int count, int index);

#endif
