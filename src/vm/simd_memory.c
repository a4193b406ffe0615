/* The loads and stores of a simd task. Operands are numbered as in the op table. */
#include "tile/elements.h"
#include "vm/simd_port.h"

/* Addresses are clamped to this, which is far outside UB and cannot overflow. */
#define FAR_AWAY (INT64_C(1) << 40)

enum { BLOCKS = JM_REGISTER_BYTES / JM_BLOCK_BYTES, DATA_SPARE = 3, SHADOW_SPARE = 4 };

static int64_t clamped(int64_t value)
{
    return jm_max(jm_min(value, FAR_AWAY), -FAR_AWAY);
}

/* The bytes that a load or store covers, from its constant operands `a`, `b` and `c`. */
static int footprint(jm_op op, int64_t a, int64_t b, int64_t c, int lane_width)
{
    assert(a > 0 && b > 0);
    switch (op) {
    case JM_OP_VLD:
    case JM_OP_VST:
        return JM_REGISTER_BYTES;
    case JM_OP_VLD_SPREAD:
        return (int)jm_max(JM_REGISTER_BYTES / b * c, a);
    case JM_OP_PLD:
        return (int)jm_max(JM_MASK_BYTES * b / a, 1);
    case JM_OP_PST:
        return (int)(JM_MASK_BYTES / a);
    case JM_OP_VST_FIRST:
        return lane_width;
    case JM_OP_VST_PACK:
        return (int)(JM_REGISTER_BYTES / b * jm_min(b, c));
    case JM_OP_VST_BLOCKS:
        return JM_BLOCK_BYTES;
    default:
        return 0;
    }
}

int jm_simd_footprint(const jm_stmt *stmt, int64_t *block_pitch)
{
    int64_t constants[3] = {1, 1, 1};
    for (int i = 2; i < jm_min(stmt->arg_count, 5); i++)
        if (stmt->args[i].expr &&
            (!jm_is_const(stmt->args[i].expr, &constants[i - 2]) || constants[i - 2] <= 0)) {
            *block_pitch = 0;
            return 0;
        }
    *block_pitch = stmt->op == JM_OP_VST_BLOCKS ? clamped(constants[1]) * JM_BLOCK_BYTES : 0;
    return footprint(stmt->op, jm_min(constants[0], 256), jm_min(constants[1], 256),
                     jm_min(constants[2], 256), jm_size_of(stmt->args[1].ref->buffer->dtype));
}

static int64_t integer(const jm_port *port, int operand, int iteration)
{
    const jm_batch *batch = port->batch;
    return jm_lane_value(batch, &batch->values[port->step->operands[operand].value], iteration).i;
}

/* One of the positive constants that jm_check_simd_op has seen. */
static int constant(const jm_port *port, int operand)
{
    int64_t value = operand < port->step->count ? integer(port, operand, 0) : 1;
    return value > 0 && value <= JM_REGISTER_BYTES ? (int)value : 1;
}

static int footprint_of(const jm_port *port)
{
    return footprint(port->step->op, constant(port, 2), constant(port, 3), constant(port, 4),
                     jm_operand_width(port->step, 1));
}

static const jm_lanes *offsets(const jm_port *port)
{
    return &port->batch->values[port->place->offset];
}

static int64_t address(const jm_port *port, int iteration)
{
    return clamped(jm_lane_value(port->batch, offsets(port), iteration).i) * jm_size_of(port->place->dtype);
}

/* The same bytes, from `transfer.address` past each one's address, of `transfer.rows` iterations. */
static void move_iterations(jm_port *port, int first, jm_transfer transfer)
{
    int rows = transfer.rows;
    int64_t extra = transfer.address;
    transfer.rows = offsets(port)->spread == JM_VARYING ? 1 : rows;
    transfer.pitch = transfer.rows > 1 ? clamped(offsets(port)->step) * jm_size_of(port->place->dtype) : 0;
    transfer.at += first * transfer.register_pitch;
    for (int r = first; r < first + rows; r += transfer.rows, transfer.at += transfer.register_pitch) {
        transfer.address = address(port, r) + extra;
        jm_move_bytes(port, transfer);
    }
}

/* ---- Loads ---- */

/* From `count` footprints in a row, into as many registers. */
static void spread(const jm_port *port, uint8_t *to, const uint8_t *from, int count)
{
    int width = constant(port, 2), lanes = JM_REGISTER_BYTES / width;
    int repeat = (int)jm_min(constant(port, 3), lanes), step = constant(port, 4), bytes = footprint_of(port);
    assert(repeat > 0);
    bool has_gaps = integer(port, 5, 0);
    if (has_gaps)
        memset(to, 0, (size_t)count * JM_REGISTER_BYTES);
    /* The registers can be taken as one when each starts where the one before it would go on. */
    int together = lanes / repeat * step * width == bytes ? count : 1;
    for (int r = 0; r < count; r += together, to += JM_REGISTER_BYTES, from += bytes) {
        if (width <= 8)
            port->batch->tiles->copy_strided((jm_strided){to, repeat, 1},
                                             (jm_strided){(uint8_t *)from, step, 0}, width,
                                             together * lanes / repeat, has_gaps ? 1 : repeat);
        for (int i = 0; width > 8 && i < together * lanes; i += has_gaps ? repeat : 1)
            memcpy(to + (size_t)i * width, from + (size_t)(i / repeat * step) * width, (size_t)width);
    }
}

static void expand_bits(const jm_port *port, uint8_t *to, const uint8_t *from)
{
    int repeat = constant(port, 2), step = constant(port, 3);
    for (int i = 0; i < JM_REGISTER_BYTES; i++) {
        int bit = i / repeat * step;
        to[i] = from[bit / 8] >> bit % 8 & 1 ? 0xff : 0;
    }
}

/* Through a staging area, unless the bytes go to the register as they are. */
static void load(jm_port *port, int count)
{
    int bytes = footprint_of(port);
    uint8_t *data = port->data, *shadow = port->shadow;
    bool is_direct = port->step->op == JM_OP_VLD;
    port->may_borrow = is_direct && port->place->is_stable;
    port->alignment = (int)jm_min(bytes, JM_BLOCK_BYTES);
    if (!is_direct) {
        port->data = jm_spare(port->batch, DATA_SPARE);
        port->shadow = jm_spare(port->batch, SHADOW_SPARE);
        port->bytes = (size_t)count * bytes;
    }
    move_iterations(port, 0, (jm_transfer){.register_pitch = bytes, .rows = count, bytes});
    if (is_direct)
        return;
    bool is_mask = port->step->op == JM_OP_PLD;
    port->has_shadow &= !is_mask;
    for (size_t r = 0; is_mask && r < (size_t)count; r++)
        expand_bits(port, data + r * JM_REGISTER_BYTES, port->data + r * bytes);
    if (!is_mask)
        spread(port, data, port->data, count);
    if (port->has_shadow)
        spread(port, shadow, port->shadow, count);
    port->data = data;
    port->shadow = shadow;
}

/* ---- Gathers and scatters ---- */

/* Lane i of `index` places `bytes` bytes, from i * pitch in the register, at a multiple of `scale`. */
typedef struct indexing {
    const jm_register *mask, *index;
    int lanes, bytes, pitch, scale;
} indexing;

static void move_indexed(jm_port *port, int iteration, indexing by)
{
    int width = jm_operand_width(port->step, 3);
    size_t row = (size_t)iteration * by.index->pitch;
    const uint8_t *mask = by.mask->data + (size_t)iteration * by.mask->pitch, *index = by.index->data + row;
    int64_t base = address(port, iteration), places[JM_REGISTER_BYTES];
    JM_FOR_ELEMENTS(width, by.lanes, places[i] = base + clamped((int64_t)JM_AT(index, i)) * by.scale)
    for (int i = 0; by.index->shadow && by.index->taint.origin && i < by.lanes; i++)
        if (mask[i * width] && by.index->shadow[row + (size_t)i * width])
            jm_core_depends_on(port->batch->core, by.index->taint.origin, port->step->loc);

    port->alignment = by.bytes;
    for (int i = 0, end; i < by.lanes; i = end) {
        end = i + 1;
        if (!mask[i * width])
            continue;
        int64_t pitch = end < by.lanes ? places[end] - places[i] : 0;
        while (end < by.lanes && mask[end * width] && places[end] - places[end - 1] == pitch)
            end++;
        jm_move_bytes(port, (jm_transfer){places[i], pitch, iteration * JM_REGISTER_BYTES + i * by.pitch,
                                          by.pitch, end - i, by.bytes});
    }
}

static indexing indexing_of(const jm_port *port, const jm_register *mask, const jm_register *index)
{
    int width = jm_operand_width(port->step, 3), size = jm_size_of(port->place->dtype);
    if (port->step->op == JM_OP_VGATHER_BLOCKS)
        return (indexing){mask, index, BLOCKS, JM_BLOCK_BYTES, JM_BLOCK_BYTES, 1};
    int pitch = (int)jm_max(width, size);
    return (indexing){mask, index, JM_REGISTER_BYTES / pitch, size, pitch, size};
}

/* ---- Stores ---- */

/* Lanes of `width` bytes in the mask, each of which stores `keep` bytes from the port's data. */
typedef struct storing {
    const jm_register *mask;
    int width, keep, pitch;
    int lanes_per_part; /* parts lie `part_pitch` apart in the buffer */
    int64_t part_pitch;
} storing;

static void store_runs(jm_port *port, storing how, int first, int rows)
{
    const uint8_t *mask = how.mask->data + (size_t)first * how.mask->pitch;
    int lanes = JM_REGISTER_BYTES / how.width, alignment = port->alignment;
    bool is_full = jm_is_full(how.mask, how.width);
    for (int i = 0, end; i < lanes; i = end) {
        int part = i / how.lanes_per_part, part_end = (part + 1) * how.lanes_per_part;
        end = is_full ? part_end : i + 1;
        if (!mask[i * how.width])
            continue;
        while (end < part_end && mask[end * how.width])
            end++;
        port->alignment = i % how.lanes_per_part ? 1 : alignment;
        move_iterations(port, first,
                        (jm_transfer){part * how.part_pitch + (int64_t)(i % how.lanes_per_part) * how.keep,
                                      .at = i * how.keep, how.pitch, rows, (end - i) * how.keep});
    }
    port->alignment = alignment;
}

static void store_masked(jm_port *port, storing how)
{
    int count = port->batch->lanes;
    bool has_blocks = port->step->op == JM_OP_VST_BLOCKS;
    bool is_alike = !how.mask->pitch &&
                    (!has_blocks || port->batch->values[port->step->operands[3].value].spread == JM_UNIFORM);
    for (int r = 0; r < count; r += is_alike ? count : 1) {
        how.part_pitch = has_blocks ? clamped(integer(port, 3, r)) * JM_BLOCK_BYTES : 0;
        if (has_blocks && count < BLOCKS && jm_is_full(how.mask, how.width)) {
            jm_move_bytes(port, (jm_transfer){address(port, r), how.part_pitch, r * how.pitch, JM_BLOCK_BYTES,
                                              BLOCKS, JM_BLOCK_BYTES});
            is_alike = false;
        } else {
            store_runs(port, how, r, is_alike ? count : 1);
        }
    }
}

/* Narrows the port's data and shadow to the low `keep` bytes of each lane. */
static void pack_lanes(jm_port *port, int width, int keep, int count)
{
    assert(keep > 0);
    uint8_t **sides[] = {&port->data, &port->shadow};
    for (int i = 0; i < 1 + port->has_shadow; i++) {
        uint8_t *packed = jm_spare(port->batch, DATA_SPARE + i);
        port->batch->tiles->copy_strided((jm_strided){packed, 0, 1}, (jm_strided){*sides[i], 0, width / keep},
                                         keep, 1, count * JM_REGISTER_BYTES / width);
        *sides[i] = packed;
    }
}

static void store_bits(jm_port *port, int pitch, int count)
{
    int bytes = footprint_of(port), step = constant(port, 2);
    uint8_t *bits = memset(jm_spare(port->batch, DATA_SPARE), 0, (size_t)count * bytes);
    for (int bit = 0; bit < 8 * bytes * count; bit++)
        bits[bit / 8] |= (port->data[(size_t)bit * step] & 1) << bit % 8;
    port->data = bits;
    port->has_shadow = false;
    port->alignment = bytes;
    move_iterations(port, 0, (jm_transfer){.register_pitch = pitch ? bytes : 0, port->batch->lanes, bytes});
}

static void store(jm_port *port, const jm_register *source, const jm_register *mask, const jm_register *index)
{
    const jm_step *step = port->step;
    int width = jm_operand_width(step, 1), lanes = port->batch->lanes, count = source->pitch ? lanes : 1;
    storing how = {mask, width, width, source->pitch, JM_REGISTER_BYTES / width, 0};
    switch (step->op) {
    case JM_OP_PST:
        store_bits(port, source->pitch, count);
        return;
    case JM_OP_VST_FIRST:
        port->alignment = width;
        move_iterations(port, 0, (jm_transfer){.register_pitch = source->pitch, lanes, width});
        return;
    case JM_OP_VSCATTER:
        assert(lanes == 1); /* its iterations are never known to be independent */
        move_indexed(port, 0, indexing_of(port, mask, index));
        return;
    case JM_OP_VST_PACK:
        how.width = constant(port, 3);
        how.keep = (int)jm_min(constant(port, 4), how.width);
        how.lanes_per_part = JM_REGISTER_BYTES / how.width;
        how.pitch = source->pitch ? how.lanes_per_part * how.keep : 0;
        pack_lanes(port, how.width, how.keep, count);
        break;
    case JM_OP_VST_BLOCKS:
        how.lanes_per_part = JM_BLOCK_BYTES / width;
        break;
    default:
        break;
    }
    store_masked(port, how);
}

static void load_register(jm_port *port, jm_register *target, const jm_register *mask,
                          const jm_register *index)
{
    bool varies = offsets(port)->spread != JM_UNIFORM || (index && (index->pitch || mask->pitch));
    int count = varies ? port->batch->lanes : 1;
    port->data = jm_next_value(port->batch, target);
    port->shadow = port->data + jm_register_side(port->batch->task);
    port->bytes = (size_t)count * JM_REGISTER_BYTES;
    if (index) {
        memset(port->data, 0, port->bytes);
        for (int r = 0; r < count; r++)
            move_indexed(port, r, indexing_of(port, mask, index));
    } else {
        load(port, count);
    }
    jm_set_register(target, (jm_register){port->data, port->has_shadow ? port->shadow : NULL,
                                          count > 1 ? JM_REGISTER_BYTES : 0, .taint = port->taint});
}

uint8_t *jm_open_plain_store(jm_batch *batch, const jm_step *step)
{
    jm_port port = {batch,
                    step,
                    &step->operands[0].place,
                    true,
                    JM_BLOCK_BYTES,
                    .bytes = (size_t)batch->lanes * JM_REGISTER_BYTES,
                    .may_borrow = true};
    const jm_register *mask = jm_register_of(batch, step, 2);
    const jm_lanes *offset = offsets(&port);
    if (!mask || !jm_is_full(mask, jm_operand_width(step, 1)) || offset->spread == JM_VARYING ||
        offset->origin || (batch->lanes > 1 && offset->step != JM_REGISTER_BYTES / jm_operand_width(step, 0)))
        return NULL;
    return jm_move_inside(&port, (jm_transfer){address(&port, 0), .rows = 1, (int)port.bytes}) ? port.data
                                                                                               : NULL;
}

void jm_run_simd_access(jm_batch *batch, const jm_step *step)
{
    if (step->op == JM_OP_MEM_BAR) {
        jm_pass_mem_bar(batch, jm_lane_value(batch, &batch->values[step->operands[0].value], 0).bits);
        return;
    }
    jm_register *registers[4] = {0};
    for (int i = 0; i < jm_min(step->count, JM_COUNT(registers)); i++) {
        if (!step->operands[i].place.register_count)
            continue;
        registers[i] = jm_register_of(batch, step, i);
        if (!registers[i])
            return;
    }
    jm_port port = {batch, step, &step->operands[registers[0] ? 1 : 0].place, !registers[0],
                    .alignment = JM_BLOCK_BYTES};
    jm_decide_by(batch, offsets(&port), step->loc);
    if (registers[0]) {
        load_register(&port, registers[0], registers[2], registers[3]);
        return;
    }
    assert(registers[1]);
    port.data = (uint8_t *)registers[1]->data;
    port.shadow = (uint8_t *)registers[1]->shadow;
    port.has_shadow = port.shadow != NULL;
    port.taint = registers[1]->taint;
    store(&port, registers[1], registers[2], registers[3]);
}
