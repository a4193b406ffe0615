/* What an instruction or a task costs its pipe, when nothing else is in its way. */
#include "timing/clock.h"

#include <math.h>

enum { BLOCK_BYTES = 32, REPEAT_BLOCKS = 8, REPEAT_BYTES = 256, FRACTAL_ROWS = 16 };
/* The NPU stops at an operand that is larger, but only after it has been issued. */
enum { LONGEST_SIDE = 1 << 19 };

static int64_t side(int64_t extent)
{
    return jm_max(0, jm_min(extent, LONGEST_SIDE));
}

static int size_of(const jm_view *view)
{
    return jm_size_of(view->buffer->dtype);
}

static int64_t elements_of(const jm_view *view)
{
    return view->buffer ? side(view->rows) * side(view->cols) : 0;
}

static int64_t fractal_bytes(const jm_view *view)
{
    return jm_round_up(side(view->rows), FRACTAL_ROWS) *
           jm_round_up(side(view->cols) * size_of(view), BLOCK_BYTES);
}

static void take_path(jm_record *record, const jm_path *path, double size)
{
    record->busy = (float)(path->overhead + size / path->rate);
    record->latency = (float)path->latency;
}

/* ---- Copies ---- */

static const jm_port *port_of(const jm_rates *rates, jm_space on_chip, bool is_store)
{
    if (is_store)
        return on_chip == JM_L0C ? &rates->l0c_to_gm : &rates->ub_to_gm;
    return on_chip == JM_UB ? &rates->gm_to_ub : &rates->gm_to_l1;
}

static void price_traffic(const jm_clock *clock, const jm_view *far, const jm_view *near, jm_record *record,
                          jm_tally *tally)
{
    jm_place place = {.view = far, .capacity = clock->launch->tensors[far->buffer->tensor].bytes};
    int64_t bytes = elements_of(far) * size_of(far);
    if (!bytes || bytes > INT32_MAX)
        return;
    jm_measure(&place);
    const jm_footprint *rows = &place.footprint;
    bool is_store = record->passage != JM_LOAD_THROUGH_L2;
    const jm_port *port = port_of(clock->rates, near->buffer->space, is_store);
    record->kind = JM_TRAFFIC;
    if (place.is_inside && place.layers == 1)
        record->traffic = (jm_traffic){clock->addresses[far->buffer->tensor] + rows->begin, rows->pitch,
                                       (int32_t)rows->run, (int32_t)rows->count, 0};
    else
        record->traffic = (jm_traffic){.scattered = bytes};
    /* Rows that touch are one burst, unless they must be dealt into fractals. */
    int64_t bursts = jm_max(rows->count * place.layers, near->buffer->space == JM_UB ? 1 : side(far->rows));
    record->busy = (float)((double)bursts * port->row + (double)bytes / port->rate);
    record->least = (float)port->least_copy;
    record->latency = (float)port->latency;
    *(is_store ? &tally->written_bytes : &tally->read_bytes) += bytes;
}

/* By default, mainline's plain stores from UB ask for no place in L2. */
static jm_passage passage_of_store(const jm_launch *launch, const jm_instruction *store)
{
    enum { COMBINE = 2 };
    bool is_plain = store->op == JM_OP_STORE && store->operands[COMBINE].scalar.i == JM_REPLACE;
    return is_plain && launch->is_mainline ? JM_STORE_PAST_L2 : JM_STORE_TO_L2;
}

static void price_copy(const jm_clock *clock, const jm_instruction *instruction, jm_record *record,
                       jm_tally *tally)
{
    const jm_rates *rates = clock->rates;
    const jm_view *to = &instruction->operands[0].view, *from = &instruction->operands[1].view;
    jm_space source = from->buffer ? from->buffer->space : JM_L1, target = to->buffer->space;
    bool is_store = target == JM_GM;
    if (is_store)
        record->passage = passage_of_store(clock->launch, instruction);
    if (source == JM_GM || target == JM_GM)
        price_traffic(clock, is_store ? to : from, is_store ? from : to, record, tally);
    else if (source == JM_L0C)
        take_path(record, &rates->from_l0c, (double)fractal_bytes(to));
    else if (target == JM_L0A || target == JM_L0B)
        take_path(record, target == JM_L0A ? &rates->l1_to_l0a : &rates->l1_to_l0b,
                  (double)fractal_bytes(to));
    else
        take_path(record, &rates->to_l1, (double)(elements_of(to) * size_of(to)));
}

/* ---- Cube ---- */

static void price_product(const jm_clock *clock, const jm_instruction *instruction, jm_record *record,
                          jm_tally *tally)
{
    enum { TRANSPOSE_A = 3, HF32 = 6 };
    const jm_view *c = &instruction->operands[0].view, *a = &instruction->operands[1].view;
    int64_t padded = jm_round_up(side(c->rows), FRACTAL_ROWS) * jm_round_up(side(c->cols), FRACTAL_ROWS);
    jm_path path = clock->rates->cube;
    if (!a->buffer) { /* a fill, as one step of K */
        take_path(record, &path, (double)(padded * FRACTAL_ROWS));
        return;
    }
    bool is_transposed = instruction->operands[TRANSPOSE_A].scalar.i;
    int64_t k = side(is_transposed ? a->rows : a->cols), products = elements_of(c) * k;
    path.rate = jm_cube_rate(clock->launch->chip, a->buffer->dtype);
    if (size_of(a) == 4 && instruction->operand_count > HF32 && instruction->operands[HF32].scalar.i)
        path.rate = clock->rates->cube.rate * clock->rates->cube_hf32;
    take_path(record, &path, (double)(padded * jm_round_up(k, BLOCK_BYTES / size_of(a))));
    bool holds_pairs = a->buffer->dtype == JM_U8 && c->buffer->dtype == JM_F32; /* of float4 */
    tally->cube_flops += 2 * products * (1 + holds_pairs);
    tally->cube_cycles += (double)products / path.rate;
}

/* ---- Vector ---- */

/* For one repeat. The slow units take a fixed number of elements a cycle, so twice as long over 16 bits. */
static double repeat_cycles(const jm_vector_rates *rates, jm_cost cost, int size)
{
    double narrow = size < 4 ? 2 : 1;
    switch (cost) {
    case JM_COST_NONE:
        return 0;
    case JM_COST_DIVIDE:
        return rates->divide * narrow;
    case JM_COST_SPECIAL:
        return rates->special * narrow;
    case JM_COST_ROUTINE:
        return rates->routine * narrow;
    case JM_COST_GATHER:
        return rates->gather * narrow;
    case JM_COST_SORT:
        return rates->sort * narrow;
    case JM_COST_REDUCE:
        return rates->whole_reduce;
    default:
        return rates->simple;
    }
}

/* How many of a repeat's blocks fall into one group of banks when they are `stride` blocks apart. */
static int blocks_per_group(const jm_vector_rates *rates, int64_t stride)
{
    if (stride == 0)
        return 1;
    int groups = rates->bank_groups >> __builtin_ctzll((uint64_t)stride | (uint64_t)rates->bank_groups);
    return (int)jm_max(1, REPEAT_BLOCKS / groups);
}

static bool is_flat(const jm_view *view)
{
    return view->rows <= 1 || (view->pitch == view->cols && view->buffer->tiling.layout == JM_ROW_MAJOR);
}

/* The cycles that UB needs to pass one operand: a repeat takes up to 8 blocks of a row, or one of 8 rows. */
static int64_t passes_of(const jm_vector_rates *rates, const jm_view *view)
{
    int64_t rows = side(view->rows), row_bytes = side(view->cols) * size_of(view);
    if (is_flat(view))
        return jm_ceil_div(rows * row_bytes, REPEAT_BYTES);
    if (view->buffer->tiling.layout != JM_ROW_MAJOR)
        return rows * jm_ceil_div(row_bytes, REPEAT_BYTES) *
               blocks_per_group(rates, view->buffer->tiling.rows);
    int64_t by_rows = rows * jm_ceil_div(row_bytes, REPEAT_BYTES);
    int64_t by_columns = jm_ceil_div(rows, REPEAT_BLOCKS) * jm_ceil_div(row_bytes, BLOCK_BYTES) *
                         blocks_per_group(rates, side(view->pitch) * size_of(view) / BLOCK_BYTES);
    return jm_min(by_rows, by_columns);
}

static uint64_t block_of(const jm_view *view)
{
    return ((uint64_t)view->buffer->address + (uint64_t)view->slot * (uint64_t)view->buffer->version_bytes +
            (uint64_t)view->offset * (uint64_t)size_of(view)) /
           BLOCK_BYTES;
}

/* Two sources are read in one cycle only when their repeats lie in opposite halves of the groups. */
static bool sources_collide(const jm_vector_rates *rates, const jm_view *a, const jm_view *b)
{
    if (rates->reads_per_group > 1 || !a->buffer || !b->buffer || a->step == 0 || b->step == 0)
        return false;
    uint64_t apart = block_of(a) - block_of(b);
    return apart && apart % (unsigned)rates->bank_groups != REPEAT_BLOCKS;
}

static double regular_cycles(const jm_vector_rates *rates, const jm_instruction *instruction)
{
    const jm_op_info *op = &jm_ops[instruction->op];
    const jm_view *sources[2] = {0};
    int64_t passes = 0;
    int size = 1, count = 0;
    for (int i = 0; i < instruction->operand_count; i++) {
        const jm_view *view = &instruction->operands[i].view;
        if (!view->buffer)
            continue;
        passes = jm_max(passes, passes_of(rates, view));
        size = (int)jm_max(size, size_of(view));
        if (op->operands[i].effect & JM_READS && count < 2)
            sources[count++] = view;
    }
    double cycles = (double)passes * repeat_cycles(rates, op->cost, size);
    if (count < 2)
        return cycles;
    bool is_ragged = is_flat(sources[0]) && elements_of(sources[0]) * size % REPEAT_BYTES;
    return cycles * (1 + (op->cost != JM_COST_ROUTINE && sources_collide(rates, sources[0], sources[1]))) +
           is_ragged * rates->ragged;
}

/* A library sequence. It folds pairs of repeats until one is left of each row, and then reduces blocks. */
static double reduction_cycles(const jm_vector_rates *rates, const jm_view *source, bool along_rows)
{
    double rows = (double)side(source->rows), step = rates->overhead + rates->latency;
    double repeats = (double)jm_ceil_div(side(source->cols) * size_of(source), REPEAT_BYTES);
    double fold = rates->simple * (rates->reads_per_group > 1 ? 1 : 2);
    if (!along_rows)
        return rows * repeats * fold + ceil(log2(rows + 1)) * step;
    double last = fmin(rates->whole_reduce, rates->simple * (1 + 1.0 / REPEAT_BLOCKS));
    return rows * (fmax(repeats - 1, 0) * fold + last) + (ceil(log2(fmax(repeats, 1))) + 1) * step;
}

static int64_t scalar_named(const jm_instruction *instruction, const char *name, int64_t otherwise)
{
    int index = jm_operand_named(instruction->op, name);
    return index < 0 ? otherwise : side(instruction->operands[index].scalar.i);
}

static double irregular_cycles(const jm_vector_rates *rates, const jm_instruction *instruction)
{
    const jm_view *result = &instruction->operands[0].view;
    jm_op op = instruction->op;
    int size = size_of(result);
    double each = repeat_cycles(rates, jm_ops[op].cost, size);
    if (op == JM_OP_SORT) { /* runs of 32, then merges of four at a time */
        double count = (double)scalar_named(instruction, "count", 0);
        return count * size / REPEAT_BYTES * each * (1 + ceil(log2(fmax(count / 32, 1)) / 2));
    }
    if (op == JM_OP_BLOCK_SUM || op == JM_OP_BLOCK_MAX || op == JM_OP_BLOCK_MIN || op == JM_OP_GATHER_BLOCKS)
        each = size < 4 ? each : rates->simple;
    int64_t written = jm_ceil_div(elements_of(result) * size, REPEAT_BYTES);
    if (jm_ops[op].cost == JM_COST_SORT) /* a record is a value and its tag */
        written = jm_ceil_div(written * size, 8);
    return (double)scalar_named(instruction, "repeats", written) *
           fmax(each, blocks_per_group(rates, scalar_named(instruction, "block_stride", 1)));
}

/* Upstream's adapter keeps the old results, and merges them with the new ones, by scalars. */
static double merging_cycles(const jm_clock *clock, const jm_instruction *reduction)
{
    enum { ACCUMULATE = 3 };
    if (clock->launch->is_mainline || !reduction->operands[ACCUMULATE].scalar.i)
        return 0;
    return (double)elements_of(&reduction->operands[0].view) *
           (2 * clock->rates->scalar_load + clock->rates->scalar_store);
}

static void price_vector(const jm_clock *clock, const jm_instruction *instruction, jm_record *record,
                         jm_tally *tally)
{
    const jm_vector_rates *rates = &clock->rates->vector;
    const jm_op_info *op = &jm_ops[instruction->op];
    const jm_operand *operands = instruction->operands;
    double cycles;
    if (op->form == JM_FORM_REDUCE)
        cycles = reduction_cycles(rates, &operands[1].view, operands[2].scalar.i != 0) +
                 merging_cycles(clock, instruction);
    else if (op->form == JM_FORM_IRREGULAR)
        cycles = irregular_cycles(rates, instruction);
    else
        cycles = regular_cycles(rates, instruction);
    if (op->cost == JM_COST_ROUTINE)
        cycles += (rates->routine_steps - 1) * (rates->overhead + rates->latency);
    record->busy = (float)(rates->overhead + cycles);
    record->latency = (float)rates->latency;
    if (op->fn != JM_FN_COPY)
        tally->vector_flops +=
            elements_of(&operands[op->form == JM_FORM_MAP || op->form == JM_FORM_IOTA ? 0 : 1].view);
}

void jm_price_instruction(const jm_clock *clock, const jm_instruction *instruction, jm_record *record,
                          jm_tally *tally)
{
    jm_cost cost = jm_ops[instruction->op].cost;
    if (cost == JM_COST_TRANSFER)
        price_copy(clock, instruction, record, tally);
    else if (cost == JM_COST_MATMUL)
        price_product(clock, instruction, record, tally);
    else
        price_vector(clock, instruction, record, tally);
}

/* ---- Tasks ---- */

/* The units of a vector function work at once, but wait for each other's results now and then. */
static double side_by_side(const jm_rates *rates, double fast, double slow, double ports)
{
    double longest = fmax(fmax(fast, slow), ports);
    return longest + (fast + slow + ports - longest) * rates->unhidden;
}

double jm_price_task(const jm_rates *rates, const jm_effort *effort)
{
    const jm_vector_rates *vector = &rates->vector;
    double fast = 0, slow = 0;
    for (jm_cost cost = JM_COST_UNARY; cost < JM_COST_COUNT; cost++) {
        double each = repeat_cycles(vector, cost, 4);
        *(each > vector->simple ? &slow : &fast) += each * (double)effort->bytes[cost] / REPEAT_BYTES;
    }
    double accesses = (double)effort->bytes[JM_COST_TRANSFER] / REPEAT_BYTES;
    switch (effort->style) {
    case JM_IN_REGISTERS:
        return rates->task +
               side_by_side(rates, fast * rates->register_step, slow, accesses * rates->register_access);
    case JM_IN_THREADS:
        return rates->task + (fast + slow + accesses) * rates->simt_step;
    case JM_IN_INSTRUCTIONS: /* one for each step, with sources in the same banks as a rule */
        fast += vector->reads_per_group > 1 ? 0 : (double)effort->bytes[JM_COST_BINARY] / REPEAT_BYTES;
        return fmax(fast + slow, accesses / 3) + effort->instructions * (vector->overhead + vector->latency);
    default:
        return (double)effort->operations * rates->scalar_step;
    }
}

/* ---- Whole kernels ---- */

double jm_roofline(const jm_chip *chip, jm_dtype dtype, double cube_flops, double vector_flops, double bytes)
{
    const jm_rates *rates = jm_rates_of(chip);
    double cycles_per_us = (double)chip->cube_cores * chip->megahertz;
    double on_cube = cube_flops / 2 / jm_cube_rate(chip, dtype) / cycles_per_us;
    double on_vector = vector_flops * jm_size_of(dtype) / REPEAT_BYTES / 2 / cycles_per_us;
    return rates->launch_us + rates->launch_us_per_group * (chip->cube_cores - 1) +
           fmax(fmax(on_cube, on_vector), bytes / 1000 / jm_hbm_gbps(chip));
}
