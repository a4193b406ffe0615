/* Masks, repeats and strides, as windows of rows and columns. */
#include "ascendc/vector.h"

#include <inttypes.h>

enum { MOST_LANES = 128, MOST_OPERANDS = 3 };

static void set_leading(uint64_t *bits, int64_t count)
{
    count = jm_max(count, 0);
    for (int word = 0; word < 2; word++, count -= 64)
        bits[word] = count >= 64 ? UINT64_MAX : count > 0 ? (UINT64_C(1) << count) - 1 : 0;
}

static void set_mask(jm_ac_core *core, const jumar_ac_lanes *given, int64_t lanes)
{
    uint64_t *bits = &core->registers[JUMAR_AC_MASK_LOW];
    bool counts = core->registers[JUMAR_AC_COUNTER_MODE];
    if (given->form == JUMAR_AC_LANE_BITS) {
        bits[0] = given->bits[0];
        bits[1] = lanes > 64 && !counts ? given->bits[1] : 0;
    } else if (counts) {
        bits[0] = (uint64_t)given->count;
    } else {
        if (given->count < 0 || given->count > lanes)
            jm_fix(JM_AC_REPORT(core, JM_WARNING, JM_PORTABILITY,
                                "the mask is %" PRId64 ", but a repeat has %" PRId64 " lanes of this type",
                                given->count, lanes),
                   "use more repeats, or the form that takes a count");
        set_leading(bits, given->count);
    }
}

jm_ac_mask jm_ac_take_mask(jm_ac_core *core, const jumar_ac_lanes *lanes, int size)
{
    uint64_t *registers = core->registers;
    jm_ac_mask mask = {{UINT64_MAX, UINT64_MAX}, jm_min(JM_AC_REPEAT / size, MOST_LANES), 0, 0};
    int64_t count = lanes->count;
    if (lanes->form == JUMAR_AC_COUNTED) {
        registers[JUMAR_AC_MASK_LOW] = registers[JUMAR_AC_MASK_HIGH] = UINT64_MAX;
        registers[JUMAR_AC_COUNTER_MODE] = false;
    } else {
        if (lanes->form != JUMAR_AC_KEPT_MASK)
            set_mask(core, lanes, mask.lanes);
        if (!registers[JUMAR_AC_COUNTER_MODE]) {
            memcpy(mask.bits, &registers[JUMAR_AC_MASK_LOW], sizeof mask.bits);
            mask.repeats = jm_ac_field(core, "repeatTime", lanes->repeats, 8);
            return mask;
        }
        count = (int64_t)registers[JUMAR_AC_MASK_LOW];
    }
    if (count < 0 || count > JM_MAX_OPERAND_BYTES)
        jm_ac_refuse(core, JM_OUT_OF_BOUNDS, "keep the count inside the buffer",
                     "a count of %" PRId64 " is %s", count, count < 0 ? "negative" : "more than UB holds");
    mask.repeats = count / mask.lanes;
    mask.tail = count % mask.lanes;
    return mask;
}

/* The mask of its last, partial repeat. */
static jm_ac_mask tail_of(const jm_ac_mask *mask)
{
    jm_ac_mask tail = {.lanes = mask->lanes, .repeats = mask->tail > 0};
    set_leading(tail.bits, mask->tail);
    return tail;
}

int64_t jm_ac_leading_lanes(const jm_ac_mask *mask)
{
    uint64_t all[2], leading[2];
    set_leading(all, mask->lanes);
    uint64_t low = mask->bits[0] & all[0], high = mask->bits[1] & all[1];
    int count = __builtin_popcountll(low) + __builtin_popcountll(high);
    set_leading(leading, count);
    return low == leading[0] && high == leading[1] ? count : -1;
}

jumar_ac_operand jm_ac_admit_operand(jm_ac_core *core, const jumar_ac_operand *operand, int block_bits,
                                     int repeat_bits)
{
    if (operand->tensor.position == JUMAR_AC_SCALAR)
        return (jumar_ac_operand){operand->tensor, 1, 0};
    return (jumar_ac_operand){jm_ac_in_ub(core, &operand->tensor),
                              jm_ac_field(core, "a block stride", operand->block_stride, block_bits),
                              jm_ac_field(core, "a repeat stride", operand->repeat_stride, repeat_bits)};
}

/* ---- Sweeps ---- */

/* Where the run of lanes that begins at `lane` stops being on, or stops being contiguous in some operand. */
static int64_t end_of_run(const jm_ac_sweep *sweep, const jm_ac_mask *mask, int64_t lane)
{
    int64_t limit = mask->lanes, leading = jm_ac_leading_lanes(mask);
    for (const jumar_ac_operand *operand = sweep->operands; operand < sweep->operands + sweep->count;
         operand++)
        if (operand->block_stride != 1)
            limit = jm_min(limit, jm_round_up(lane + 1, JM_AC_BLOCK / jm_ac_size(operand->tensor)));
    if (leading >= 0)
        return jm_min(limit, leading);
    while (lane < limit && jm_ac_is_on(mask, lane))
        lane++;
    return lane;
}

static void sweep_repeats(jm_ac_core *core, const jm_ac_sweep *sweep, const jm_ac_mask *mask, int64_t first,
                          int64_t repeats)
{
    for (int64_t lane = 0; lane < mask->lanes && repeats > 0; lane++) {
        if (!jm_ac_is_on(mask, lane))
            continue;
        int64_t end = end_of_run(sweep, mask, lane);
        jm_ac_piece piece;
        piece.count = sweep->count, piece.repeat = first, piece.lane = lane;
        for (int i = 0; i < sweep->count; i++) {
            const jumar_ac_operand *operand = &sweep->operands[i];
            piece.windows[i] =
                jm_ac_window(jm_ac_lane(operand, first, lane), repeats, end - lane,
                             operand->repeat_stride * JM_AC_BLOCK / jm_ac_size(operand->tensor), 1);
        }
        sweep->issue(core, &piece, sweep->context);
        lane = end - 1;
    }
}

/* Repeats that write the same place must run in turn: that is how a kernel accumulates. */
static bool repeats_overlap(const jumar_ac_operand *dst, const jm_ac_mask *mask)
{
    int64_t leading = jm_ac_leading_lanes(mask),
            span = (leading < 0 ? mask->lanes : leading) * jm_ac_size(dst->tensor);
    return dst->repeat_stride == 0 || (dst->block_stride == 1 && dst->repeat_stride * JM_AC_BLOCK < span);
}

void jm_ac_run_sweep(jm_ac_core *core, const jm_ac_sweep *given, const jumar_ac_lanes *lanes)
{
    assert(given->count > 0 && given->count <= MOST_OPERANDS);
    jumar_ac_operand operands[MOST_OPERANDS];
    bool is_binary = given->count == MOST_OPERANDS && given->operands[2].tensor.position != JUMAR_AC_SCALAR;
    int size = 1;
    for (int i = 0; i < given->count; i++) {
        operands[i] = jm_ac_admit_operand(core, &given->operands[i], is_binary ? 8 : 16,
                                          given->repeat_bits ? given->repeat_bits : 8);
        size = (int)jm_max(size, jm_ac_size(operands[i].tensor));
    }
    jm_ac_sweep sweep = *given;
    sweep.operands = operands;
    jm_ac_mask mask = jm_ac_take_mask(core, lanes, size), tail = tail_of(&mask);
    if (lanes->form == JUMAR_AC_COUNTED && !sweep.goes_by_repeat) {
        jm_ac_piece piece;
        piece.count = sweep.count, piece.repeat = piece.lane = 0;
        for (int i = 0; i < sweep.count; i++)
            piece.windows[i] = jm_ac_row(operands[i].tensor, lanes->count);
        if (lanes->count)
            sweep.issue(core, &piece, sweep.context);
        return;
    }
    int64_t step = sweep.goes_by_repeat || repeats_overlap(&operands[0], &mask) ? 1 : mask.repeats;
    for (int64_t first = 0; first < mask.repeats; first += step)
        sweep_repeats(core, &sweep, &mask, first, step);
    sweep_repeats(core, &sweep, &tail, mask.repeats, tail.repeats);
}
