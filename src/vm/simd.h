/* The registers of a simd task, and the operations on them.
 *
 * A mask is held as a register too, with a byte of 0 or 255 for each bit. A register with undefined bytes
 * has a shadow of the same kind, which marks them. */
#ifndef JM_VM_SIMD_H
#define JM_VM_SIMD_H

#include "vm/lanes.h"

enum { JM_SIMD_OPERANDS = 7 };

/* Why bytes are undefined. */
typedef struct jm_taint {
    jm_origin origin;
    const jm_step *overrun; /* or a load that went past the end of its buffer */
} jm_taint;

/* One register in every iteration of the batch. */
typedef struct jm_register {
    const uint8_t *data, *shadow;
    int pitch;      /* to the next iteration's: 0 when all share one */
    int side;       /* of its area, that the next value goes to */
    int full_width; /* of a mask: lanes of this many bytes or more are all active; 0 when not known */
    jm_taint taint;
} jm_register;

static inline bool jm_is_simd_op(jm_op op)
{
    return jm_ops[op].form == JM_FORM_SIMD || jm_ops[op].form == JM_FORM_LANEWISE;
}

static inline bool jm_is_full(const jm_register *mask, int width)
{
    return mask->full_width && mask->full_width <= width;
}

static inline int jm_operand_width(const jm_step *step, int index)
{
    return jm_size_of(step->operands[index].place.dtype);
}

/* ---- The register file (simd.c) ---- */

/* Refuses what the op table cannot rule out. */
void jm_check_simd_op(jm_module *module, const jm_stmt *stmt);
/* NULL, with a finding, when the operand's index is outside its array. */
jm_register *jm_register_of(jm_batch *batch, const jm_step *step, int index);
/* Room for the register's next value, and one side further for its shadow. The old value stays intact. */
uint8_t *jm_next_value(const jm_batch *batch, const jm_register *target);
void jm_set_register(jm_register *target, jm_register value);

/* ---- Maps over all lanes of defined registers (simd_maps.c) ---- */

typedef struct jm_plain_map {
    const jm_step *step;
    jm_map_kernel *kernel;
    jm_register *target;
    const jm_register *registers[3]; /* NULL for a scalar */
    jm_input inputs[3];
    int arity;
    bool varies, is_shared; /* some register differs between the iterations, and some does not */
} jm_plain_map;

bool jm_find_plain_map(jm_batch *batch, const jm_step *step, jm_plain_map *map);
void jm_compute_plain_map(jm_plain_map *map, uint8_t *to, int count);
void jm_run_plain_map(const jm_batch *batch, jm_plain_map *map);

/* ---- Arithmetic (simd_ops.c) ---- */

typedef struct jm_simd_operand {
    uint8_t *data; /* NULL for a scalar */
    jm_scalar scalar;
    jm_dtype dtype;
    int width; /* of a lane */
    bool is_mask;
} jm_simd_operand;

/* An operation on `count` registers in a row. Outputs never overlap inputs. */
typedef struct jm_simd_call {
    const jm_tile_library *tiles;
    jm_fn fn;
    int count, operand_count;
    bool is_shadow;
    uint8_t *spares[2]; /* each has room for the registers three times over */
    jm_simd_operand at[JM_SIMD_OPERANDS];
} jm_simd_call;

typedef enum jm_shadow_rule {
    JM_SHADOW_MIXES,   /* a lane is undefined if it is in any input */
    JM_SHADOW_FOLLOWS, /* the same function gives the shadow from the inputs' shadows */
    JM_SHADOW_NONE
} jm_shadow_rule;

typedef struct jm_simd_info {
    void (*run)(const jm_simd_call *call);
    jm_shadow_rule shadow;
    int zeroing_mask; /* the operand whose inactive lanes are cleared afterwards, or 0 */
    int width_from;   /* the operand whose lanes those are */
    int own_mask;     /* or the one that the function applies itself; it has no data when all are active */
} jm_simd_info;

/* With no function for an operation on memory. */
jm_simd_info jm_simd_info_of(jm_op op, int operand_count);
void jm_convert_lanes(const jm_simd_call *call);
void jm_convert_to_fp4(const jm_simd_call *call);
void jm_convert_from_fp4(const jm_simd_call *call);
/* to = mask ? a : b over `count` registers, or 0 for a NULL `b`. Either may be `to`. */
void jm_select_lanes(uint8_t *to, const uint8_t *mask, const uint8_t *a, const uint8_t *b, int width,
                     int count);

/* ---- Memory (simd_memory.c) ---- */

void jm_run_simd_access(jm_batch *batch, const jm_step *step);
/* Declares a `vst` of whole registers in a row, and returns where they go. NULL for any other store. */
uint8_t *jm_open_plain_store(jm_batch *batch, const jm_step *step);
/* The bytes that an operation touches from its address on, or in each of 8 blocks `block_pitch` apart.
 * 0 when the data decide. */
int jm_simd_footprint(const jm_stmt *stmt, int64_t *block_pitch);

/* ---- The order of loads and stores (simd_order.c) ---- */

size_t jm_access_log_bytes(const jm_chip *chip);
void jm_reset_access_log(const jm_batch *batch);

#endif
