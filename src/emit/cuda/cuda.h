/* CUDA source from core IR. docs/gpu.md describes the mapping. */
#ifndef JM_EMIT_CUDA_CUDA_H
#define JM_EMIT_CUDA_CUDA_H

#include "ir/ir.h"

typedef struct jm_cuda_target {
    int capability;       /* 90 for Hopper */
    int64_t shared_bytes; /* the most that one thread block may have */
    bool may_alias;       /* a written tensor may overlap another */
    uint64_t workspaces;  /* bit p: nobody looks at what parameter p holds after a call */
} jm_cuda_target;

/* What each thread block that shares a loop has to do before it. */
typedef enum jm_repetition { JM_REPEATS_NOTHING, JM_REPEATS_WORK, JM_REPEATS_LOOP } jm_repetition;

/* What a launch has to know about an emitted kernel. */
typedef struct jm_cuda_kernel {
    const jm_kernel *source;
    const char *name;
    int cores; /* of one block, that have a program: each is a thread block */
    int threads;
    int64_t shared_bytes;
    int64_t scratch_bytes; /* for each thread block's spilled buffers */
    int64_t common_bytes;  /* for each block's buffers that two cores use */
    int64_t split_trips;   /* of a loop that thread blocks may share; 0 if there is none, -1 if unknown */
    jm_repetition repeats;
    bool waits;               /* for other cores, or signals them */
    const jm_stmt *meets_at;  /* a sync that takes every block */
    bool logs, is_watched;    /* it prints; it prints, or may stop or be stopped */
    JM_LIST(jm_stmt *) sites; /* statements that the log and faults name by their position here */
} jm_cuda_kernel;

/* Thread blocks then run one core after another, and there are no more of them than fit on the GPU. */
static inline bool jm_cuda_takes_turns(const jm_cuda_kernel *kernel)
{
    return kernel->waits || kernel->scratch_bytes > 0;
}

/* Of the kernels' arguments: two for each parameter, then one for each symbol. */
static inline int jm_cuda_word_count(const jm_module *module)
{
    return 2 * module->params.count + module->symbols.count;
}

/* Whether a parameter is the tensor through which kernels follow addresses, or one that no caller sees. */
bool jm_cuda_is_addressed(const jm_module *module, int param);
bool jm_cuda_is_workspace(const jm_module *module, const jm_cuda_target *target, int param);

/* Appends self-contained source for the module, which it alters, and describes each of its kernels. What
 * cannot be mapped is refused as in a pass. The caller frees `kernels_text`, which is working space. */
jm_cuda_kernel *jm_emit_cuda(jm_text *out, jm_text *kernels_text, jm_module *module,
                             const jm_cuda_target *target);

#endif
