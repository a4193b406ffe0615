/* The scalar unit's bytecode.
 *
 * A core's frame is an array of 64-bit words, which starts as a copy of its program's image. Every value
 * has a word of its own, and the operands of every instruction site lie in the frame too: constants are
 * there from the start, and other fields are written directly by the code that computes them. */
#ifndef JM_VM_BYTECODE_H
#define JM_VM_BYTECODE_H

#include "vm/vm.h"

/* Unless a comment says otherwise, d = a op b on words. Jumps are relative, by d. */
typedef enum jm_opcode {
    JM_BC_MOVE,
    JM_BC_MOVE_MANY, /* b words, itself a number */
    JM_BC_ADD_I32,
    JM_BC_SUB_I32,
    JM_BC_MUL_I32,
    JM_BC_ADD_I64,
    JM_BC_SUB_I64,
    JM_BC_MUL_I64,
    JM_BC_FLOORDIV, /* by a positive constant */
    JM_BC_FLOORMOD,
    JM_BC_SHIFT_RIGHT, /* by a constant within the width */
    JM_BC_AND,
    JM_BC_OR,
    JM_BC_MIN,
    JM_BC_MAX,
    JM_BC_EQ,
    JM_BC_NE,
    JM_BC_LT,
    JM_BC_LE,
    JM_BC_ADD_F32,
    JM_BC_SUB_F32,
    JM_BC_MUL_F32,
    JM_BC_DIV_F32,
    JM_BC_LT_F32,
    JM_BC_LE_F32,
    JM_BC_CALL,   /* d = fn(a, b, c), from `from` to `dtype` */
    JM_BC_CAST,   /* likewise */
    JM_BC_WRAP,   /* keeps the low bytes of `dtype` */
    JM_BC_SELECT, /* d = a ? b : c */
    JM_BC_BLOCK_ID,
    JM_BC_VECTOR_ID,
    JM_BC_JUMP,        /* polls */
    JM_BC_JUMP_UNLESS, /* a */
    JM_BC_NEXT,        /* jumps if ++a < b; polls */
    /* In the rest, c is a site. */
    JM_BC_LOAD,        /* d, with its origin in the word after it */
    JM_BC_STORE,       /* a, whose origin is b */
    JM_BC_LOAD_LOCAL,  /* as a load, at element d + 2 */
    JM_BC_STORE_LOCAL, /* as a store, at element d */
    JM_BC_DEPEND,      /* on a value whose origin is a */
    JM_BC_PAUSE,       /* for the clock alone */
    JM_BC_DIVISOR,     /* a, whose origin is b, must not be 0 */
    JM_BC_ISSUE,       /* with a as the origin of its values */
    JM_BC_TASK,
    JM_BC_END
} jm_opcode;

typedef struct jm_code {
    uint8_t opcode, fn, dtype, from;
    int32_t d, a, b, c;
} jm_code;

enum {
    JM_ZERO_WORD = 0, /* always 0, so also the origin of what is always defined */
    JM_POLL_TRIPS = 4096
};

typedef struct jm_site {
    jm_instruction instruction; /* without its operands; for other sites, only the position */
    int first_word, word_count; /* its operands, view, local buffer or captured values */
    int origin_word;            /* of a local buffer: a word for each of its storage's elements */
    const jm_buffer *local;
    int64_t local_count;
    const struct jm_task_code *task;
} jm_site;

/* A word of the image that only a launch can fill in. */
typedef struct jm_patch {
    int word, index;
} jm_patch;

typedef struct jm_core_code {
    const jm_code *code; /* NULL for a kind of core with no work */
    JM_LIST(jm_scalar) image;
    JM_LIST(jm_site) sites;
    JM_LIST(jm_patch) placements; /* take the address of a placement */
    JM_LIST(jm_patch) parameters; /* take the value of a variable */
} jm_core_code;

typedef struct jm_kernel_code {
    const jm_kernel *kernel;
    jm_core_code cores[JM_CORE_KINDS];
    JM_LIST(const jm_buffer *) buffers; /* by placement */
    size_t task_bytes;
    bool meets_blocks;
} jm_kernel_code;

struct jm_bytecode {
    const jm_module *module;
    jm_kernel_code *kernels;
};

/* One launch of one kernel, as all its cores see it. */
typedef struct jm_run {
    const jm_kernel_code *code;
    const jm_scalar *images[JM_CORE_KINDS];
    const jm_placement *placements;
    const jm_tile_library *tiles;
    int64_t blocks;
    bool is_observed, is_checked, is_poisoned, is_timed;
} jm_run;

void jm_interpret(jm_core *core, const jm_run *run, jm_core_kind kind);

/* fn on single values of dtype `from`, with the bits that a tile operation gives. */
jm_scalar jm_apply_fn(const jm_tile_library *tiles, jm_fn fn, jm_dtype from, const jm_scalar *args);
jm_scalar jm_apply_cast(const jm_tile_library *tiles, jm_dtype to, jm_dtype from, jm_scalar value);
/* Reports an access outside a buffer in registers or local memory. */
void jm_report_stray(jm_core *core, const jm_buffer *buffer, int64_t element, const jm_loc *loc);

#endif
