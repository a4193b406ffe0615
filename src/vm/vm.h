/* Machine IR to bytecode, and running that on the virtual NPU. */
#ifndef JM_VM_VM_H
#define JM_VM_VM_H

#include "ir/ir.h"
#include "npu/npu.h"

typedef struct jm_bytecode jm_bytecode;

/* Lives in the module's arena. What cannot be run is refused, as by jm_refuse. */
const jm_bytecode *jm_assemble(jm_module *module);

/* One call of a program. */
typedef struct jm_vm_call {
    const jm_scalar *values;  /* of symbols and scalar parameters, by variable id */
    const jm_tensor *tensors; /* by parameter position */
    const jm_tile_library *tiles;
    const jumar_launch_options *options;
    const jm_observer *const *observers;
    int observer_count;
    const bool *steers;    /* with values off: by buffer id, those whose values are still computed */
    const jm_loc *omitted; /* as in jm_launch */
    int omitted_count;
    jm_scene *scene; /* as in jm_launch */
} jm_vm_call;

/* Whether the kernel's blocks wait for each other. */
bool jm_vm_meets_blocks(const jm_bytecode *bytecode, int kernel);
/* Runs one of the module's kernels over a grid of `blocks`. */
jumar_status jm_vm_run(const jm_bytecode *bytecode, int kernel, int64_t blocks, const jm_vm_call *call,
                       jumar_report *report);

#endif
