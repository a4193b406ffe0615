/* Which bytes a view covers, and where they are. */
#ifndef JM_NPU_PLACE_H
#define JM_NPU_PLACE_H

#include "npu/instruction.h"
#include "tile/matrix.h"

/* `count` runs of `run` bytes, `pitch` apart, from `begin` on. Runs never touch: if they would, they are
 * one run. */
typedef struct jm_footprint {
    int64_t begin, run, pitch, count;
} jm_footprint;

static inline int64_t jm_footprint_end(const jm_footprint *footprint)
{
    return footprint->begin + (footprint->count - 1) * footprint->pitch + footprint->run;
}

/* A block's on-chip memories go by their spaces, except that the second Vector core has its own UB. */
enum { JM_SECOND_UB = JM_MEMORY_COUNT, JM_BLOCK_MEMORIES };

/* An operand in memory. Offsets count bytes from the start of its on-chip memory or tensor. */
typedef struct jm_place {
    const jm_view *view;
    jm_effect effect; /* JM_NO_EFFECT for a scalar or an empty view; nothing else is set then */
    int memory;       /* JM_GM, or one of the block's */
    uint8_t *bytes;
    int64_t capacity;
    int64_t base;  /* of the buffer's version */
    int64_t start; /* of element [0, 0] */
    /* A view that is strided both ways repeats its footprint. In fractals it is rounded out to whole
     * blocks, as transfers are. */
    jm_footprint footprint;
    int64_t layers, layer_pitch;
    int64_t end;
    bool is_inside; /* only GM operands are ever used when they are not */
} jm_place;

static inline jm_footprint jm_layer_of(const jm_place *place, int64_t layer)
{
    jm_footprint footprint = place->footprint;
    footprint.begin += layer * place->layer_pitch;
    return footprint;
}

/* Fills in the place's offsets and is_inside from its view, which is not empty, and its capacity. A view
 * whose arithmetic overflows gets no layers. */
void jm_measure(jm_place *place);
/* The offset of one element, if all of it is inside the memory or tensor. */
bool jm_find_element(const jm_place *place, int64_t row, int64_t col, int64_t *offset);
/* A view in fractals, which is inside its memory, as part of its tile. The buffer's version starts at `base`.
 * False when the view is not a rectangle of the last two dimensions. */
bool jm_find_rectangle(const jm_view *view, uint8_t *base, jm_matrix *matrix);

/* Appends `name[0:64, 0:128]`: the box around the footprint in the version of the buffer at `base`. */
void jm_describe_range(jm_text *text, const jm_placement *buffer, int64_t base,
                       const jm_footprint *footprint);

#endif
