/* What the host and the kernels both know about a launch. This file is C and CUDA C++. */
#ifndef JM_RUNTIME_LAUNCH_H
#define JM_RUNTIME_LAUNCH_H

enum {
    JM_CUDA_CORES = 3,     /* of a block: the Cube core, then the Vector cores */
    JM_CUDA_FLAG_IDS = 64, /* cross-core flags: half for the user, half for the passes */
    JM_CUDA_ROUNDS = 16,   /* how far one core may be ahead with a flag that goes to all of its kind */
    JM_CUDA_WORDS = 500,   /* as many as fit in a kernel's parameters */
    /* A core may print 1 MB, so these lose nothing that it could show. */
    JM_CUDA_DUMP_BYTES = 1 << 20,
    JM_CUDA_CORE_LOG_BYTES = 8 << 20
};

/* A kernel's first parameter. The words follow: an address and a size in bytes for a tensor, and the bits
 * of a scalar or symbol. Its second parameter is a workspace, to which the offsets here refer. */
typedef struct jm_cuda_header {
    unsigned blocks;
    unsigned parts; /* among how many thread blocks a core's split loop is shared */
    unsigned long long log_offset, log_bytes, common_offset, scratch_offset;
} jm_cuda_header;

/* Starts the workspace of a watched kernel, zeroed. */
typedef struct jm_cuda_status {
    unsigned is_stopped; /* by a fault, or by the host */
    unsigned fault_site; /* the first fault's, plus 1 */
    unsigned fault_core; /* block * JM_CUDA_CORES + core */
    unsigned is_deadlock;
    unsigned long long logged_bytes;
    unsigned stalled, progress; /* thread blocks that are done or have waited long; ends of such waits */
    unsigned meetings[3];       /* arrivals at sync_all: of Cube cores, of Vector cores, and of both */
    unsigned rounds[2][JM_CUDA_FLAG_IDS][JM_CUDA_ROUNDS];
} jm_cuda_status;

/* One for each block follows the status, zeroed, when cores signal each other. */
typedef struct jm_cuda_flags {
    int signals[JM_CUDA_CORES][JM_CUDA_FLAG_IDS]; /* that a core has yet to consume */
    int lead[2][JM_CUDA_FLAG_IDS];                /* of Vector core 0 over 1, in sets of modes 1 and 2 */
    unsigned rounds[JM_CUDA_CORES][JM_CUDA_FLAG_IDS];
} jm_cuda_flags;

/* A printf or a dump, in the log. Two words follow for each operand that is not text (a scalar's bits and
 * 0, or a window's offset and slot), and then what a dump read. */
typedef struct jm_cuda_record {
    unsigned site, core;
    unsigned bytes; /* with all that follows and padding to 8; 0 ends the log */
    unsigned data_bytes;
    unsigned turn, lane; /* the threads of a task print side by side, in one turn of their core */
} jm_cuda_record;

#endif
