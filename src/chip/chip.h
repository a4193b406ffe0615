/* The chips as data, and the names of their memories and pipes. */
#ifndef JM_CHIP_CHIP_H
#define JM_CHIP_CHIP_H

#include "base/layout.h"

typedef enum jm_space {
    JM_GM,
    JM_UB,
    JM_L1,
    JM_L0A,
    JM_L0B,
    JM_L0C,
    JM_REGISTERS, /* private to one vector task: SIMD registers and masks, or an array spread over threads */
    JM_LOCAL,     /* private to one thread of a vector task, or to a core's scalar unit */
    JM_SHARED,    /* UB or L1, before scopes are inferred */
    JM_FRAGMENT,  /* L0A, L0B, L0C or registers, likewise */
    JM_SPACE_COUNT
} jm_space;

enum { JM_MEMORY_COUNT = JM_L0C + 1 }; /* the spaces that have addresses */

typedef enum jm_pipe {
    JM_PIPE_S,
    JM_PIPE_V,
    JM_PIPE_M,
    JM_PIPE_MTE1,
    JM_PIPE_MTE2,
    JM_PIPE_MTE3,
    JM_PIPE_FIX,
    JM_PIPE_COUNT,
    JM_PIPE_ALL = JM_PIPE_COUNT
} jm_pipe;

typedef enum jm_core_kind { JM_CUBE, JM_VECTOR, JM_CORE_KINDS, JM_EITHER_CORE = JM_CORE_KINDS } jm_core_kind;

/* What the chips of one architecture share. */
typedef struct jm_architecture {
    int64_t capacity[JM_MEMORY_COUNT];
    int alignment[JM_MEMORY_COUNT]; /* of a buffer, and of an operand's first byte */
    jm_layout layout[JM_MEMORY_COUNT];
    int64_t ub_capacity_with_simt;
    int64_t scale_bytes; /* of the scale slots, which Jumar addresses after the end of L0A and of L0B */
    int event_ids, cross_flag_ids, cross_flag_limit;
    bool orders_vector_pipe;   /* dependent Vector instructions need no barrier */
    bool links_cube_to_vector; /* L0C to UB and UB to L1 exist, and a cross-core wait holds one pipe only */
} jm_architecture;

typedef struct jm_chip {
    const char *model, *family, *name;
    const jm_architecture *architecture;
    int cube_cores; /* each has two Vector cores */
    int megahertz, l2_mib, memory_gib;
} jm_chip;

/* A model, or the usual model of a family; case does not matter. NULL when there is none. */
const jm_chip *jm_find_chip(const char *name);

/* As in IR text, and as in T.set_flag. NULL follows the last. */
extern const char *const jm_space_texts[JM_SPACE_COUNT + 1];
extern const char *const jm_pipe_texts[JM_PIPE_COUNT + 2];

/* As in messages: UB, MTE2, Cube. */
const char *jm_space_name(jm_space space);
const char *jm_pipe_name(jm_pipe pipe);
const char *jm_core_name(jm_core_kind kind);

/* Which kind of core has it. */
jm_core_kind jm_space_owner(jm_space space);
jm_core_kind jm_pipe_owner(jm_pipe pipe);

static inline bool jm_kind_has_pipe(jm_core_kind core, jm_pipe pipe)
{
    return jm_pipe_owner(pipe) == core || jm_pipe_owner(pipe) == JM_EITHER_CORE;
}

/* The bytes that addresses in an on-chip memory can reach. */
static inline int64_t jm_address_limit(const jm_architecture *chip, jm_space space)
{
    return chip->capacity[space] + (space == JM_L0A || space == JM_L0B ? chip->scale_bytes : 0);
}

static inline bool jm_is_on_chip(jm_space space)
{
    return space >= JM_UB && space <= JM_L0C;
}

#endif
