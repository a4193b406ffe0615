/* Irregular instructions whose data say where to read. */
#include "npu/execute/irregular.h"

#include <inttypes.h>

/* Offsets are held within this, which is far outside UB, so that sums of them cannot overflow. */
#define FARTHEST (INT64_C(1) << 40)

static int64_t within_reach(int64_t offset)
{
    return jm_max(-FARTHEST, jm_min(offset, FARTHEST));
}

/* base + offsets[i] * scale. An undefined offset is reported and taken as 0, a misaligned one is rounded
 * down. */
static int64_t *byte_addresses(jm_op_job *job, const jm_elements *offsets, int64_t scale, int64_t base,
                               int unit)
{
    jm_core *core = jm_access_core(job->access);
    int64_t *addresses = (int64_t *)jm_converted(job, offsets, JM_I64).data, misaligned = 0;
    jm_origin undefined = jm_any_origin(offsets);
    if (undefined)
        jm_core_depends_on(core, undefined, job->instruction->loc);
    base = within_reach(base);
    for (int64_t i = 0, count = offsets->count; i < count; i++) {
        int64_t address = undefined && offsets->origins[i] ? 0 : within_reach(addresses[i]) * scale + base;
        if (__builtin_expect(address & (unit - 1), 0) && !misaligned)
            misaligned = address;
        addresses[i] = address & -unit;
    }
    if (misaligned) {
        jm_diag diag = jm_core_report(core, JM_ERROR, JM_MISALIGNED, job->instruction->loc,
                                      "%s reads `%s` at byte %" PRId64 ", which is not a multiple of %d",
                                      job->info->text, jm_view_of(job, 1)->buffer->name, misaligned, unit);
        jm_fix(diag, "offsets count bytes: multiply each index by %d", unit);
    }
    return addresses;
}

/* The elements of operand 1 that hold the bytes from `low` up to `high`, and the byte at which they start. */
typedef struct span {
    jm_elements elements;
    int64_t start;
} span;

static span read_span(jm_op_job *job, int64_t low, int64_t high)
{
    int64_t size = jm_size_of(jm_dtype_of(job, 1)), start = low & -size;
    return (span){jm_read(job, 1, jm_consecutive(start / size, jm_ceil_div(high - start, size))), start};
}

/* The two dtypes may differ in size. */
static void take_unit(const jm_elements *results, int64_t index, const span *from, int64_t address, int unit)
{
    int64_t at = address - from->start;
    memcpy(results->data + index * unit, from->elements.data + at, (size_t)unit);
    int64_t size = jm_size_of(results->dtype), from_size = jm_size_of(from->elements.dtype);
    for (int64_t byte = 0; from->elements.origins && byte < unit; byte += size) {
        jm_elements held = jm_slice(&from->elements, (at + byte) / from_size, jm_ceil_div(size, from_size));
        results->origins[(index * unit + byte) / size] = jm_any_origin(&held);
    }
}

/* Built for each usual size, which makes the copy of a unit one move. */
static inline __attribute__((always_inline)) void
take_units(const jm_elements *results, const span *from, const int64_t *addresses, int64_t count, int unit)
{
    uint8_t *to = results->data;
    const uint8_t *data = from->elements.data;
    for (int64_t i = 0, start = from->start; i < count; i++)
        memcpy(to + i * unit, data + (addresses[i] - start), (size_t)unit);
}

/* Reads `unit` bytes of operand 1 for each of the offsets, as elements of the first operand's dtype. */
static jm_elements gather_units(jm_op_job *job, const jm_elements *offsets, int64_t scale, int64_t base,
                                int unit)
{
    const int64_t *addresses = byte_addresses(job, offsets, scale, base, unit);
    int64_t count = offsets->count, low = FARTHEST, high = 0;
    for (int64_t i = 0; i < count; i++) {
        low = jm_min(low, addresses[i]);
        high = jm_max(high, addresses[i] + unit);
    }
    /* One read serves all, when they are inside the operand and not much sparser than it. */
    bool at_once = count > 0 && low >= 0 && high <= jm_length_of(job, 1) * jm_size_of(jm_dtype_of(job, 1)) &&
                   high - low <= count * 1024;
    span from = at_once ? read_span(job, low, high) : (span){0};
    jm_dtype dtype = jm_dtype_of(job, 0);
    jm_elements results =
        jm_new_elements(job, dtype, count * unit / jm_size_of(dtype), !at_once || from.elements.origins);
    if (at_once && !results.origins && (unit == 2 || unit == 4)) {
        if (unit == 2)
            take_units(&results, &from, addresses, count, 2);
        else
            take_units(&results, &from, addresses, count, 4);
        return results;
    }
    uint8_t *mark = job->free;
    for (int64_t i = 0; i < count; i++, job->free = mark) {
        if (!at_once)
            from = read_span(job, addresses[i], addresses[i] + unit);
        take_unit(&results, i, &from, addresses[i], unit);
    }
    if (!jm_any_origin(&results))
        results.origins = NULL;
    return results;
}

static bool has_integer_offsets(const jm_op_job *job)
{
    return !jm_is_float(jm_dtype_of(job, 2)) ||
           jm_reject(job, "needs `%s` to hold integers", jm_view_of(job, 2)->buffer->name);
}

/* Returns the offsets that it used. */
static jm_elements gather_elements(jm_op_job *job, int64_t scale, int64_t base)
{
    jm_places all = jm_consecutive(0, jm_min(jm_length_of(job, 0), jm_length_of(job, 2)));
    jm_elements offsets = jm_read(job, 2, all);
    jm_elements results = gather_units(job, &offsets, scale, base, jm_size_of(jm_dtype_of(job, 0)));
    jm_write(job, 0, all, &results);
    return offsets;
}

void jm_execute_gather(jm_op_job *job)
{
    if (has_integer_offsets(job))
        gather_elements(job, 1, jm_int_of(job, 3));
}

void jm_execute_gather_index(jm_op_job *job)
{
    if (!has_integer_offsets(job))
        return;
    jm_scalar size = {.i = jm_size_of(jm_dtype_of(job, 0))};
    jm_elements indices = gather_elements(job, size.i, 0);
    jm_map_kernel *multiply = job->tiles->find_map(JM_FN_MUL, indices.dtype);
    if (multiply)
        multiply(indices.data, (jm_input[]){{indices.data, false}, {&size, true}}, indices.count);
    jm_write(job, 2, jm_consecutive(0, indices.count), &indices);
}

static jm_elements gather_repeat(jm_op_job *job, int64_t repeat, int64_t blocks)
{
    jm_elements offsets = jm_read(job, 2, jm_consecutive(repeat * JM_REPEAT_BLOCKS, blocks));
    return gather_units(job, &offsets, 1, 0, JM_BLOCK_BYTES);
}

void jm_execute_gather_blocks(jm_op_job *job)
{
    int64_t repeats, block_stride, repeat_stride;
    if (!has_integer_offsets(job) || !jm_bounded(job, 3, JM_MAX_REPEATS, &repeats) ||
        !jm_bounded(job, 4, JM_MAX_STRIDE, &block_stride) ||
        !jm_bounded(job, 5, JM_MAX_STRIDE, &repeat_stride))
        return;
    uint8_t *mark = job->free;
    for (int64_t r = 0; r < repeats; r++, job->free = mark) {
        jm_elements blocks = gather_repeat(job, r, JM_REPEAT_BLOCKS);
        jm_write(job, 0, jm_in_blocks(blocks.dtype, r * repeat_stride, block_stride, blocks.count), &blocks);
    }
}

/* sums += the blocks of one step, times their weights. */
static void add_weighted(jm_op_job *job, const jm_elements *sums, int64_t step, bool per_block)
{
    int64_t run = JM_BLOCK_BYTES / jm_size_of(sums->dtype), blocks = jm_ceil_div(sums->count, run);
    jm_elements values = gather_repeat(job, step, blocks);
    jm_elements weights = jm_read(
        job, 3, per_block ? jm_consecutive(step * JM_REPEAT_BLOCKS, blocks) : jm_consecutive(step, 1));
    jm_map_kernel *multiply_add = job->tiles->find_map(JM_FN_FMA, sums->dtype);
    for (int64_t block = 0; block < blocks; block++) {
        jm_elements sum = jm_slice(sums, block * run, jm_min(run, sums->count - block * run));
        jm_elements value = jm_slice(&values, block * run, run),
                    weight = jm_slice(&weights, per_block ? block : 0, 1);
        multiply_add(sum.data, (jm_input[]){{value.data, false}, {weight.data, true}, {sum.data, false}},
                     sum.count);
        for (int64_t i = 0; i < sum.count; i++)
            if (!sum.origins[i])
                sum.origins[i] = jm_origin_at(&value, i) ? jm_origin_at(&value, i) : jm_origin_at(&weight, 0);
    }
}

void jm_execute_bilinear(jm_op_job *job)
{
    jm_dtype dtype = jm_dtype_of(job, 0);
    int64_t count, h_repeats, block_stride, v_offset, v_repeats;
    if (!has_integer_offsets(job) || !jm_bounded(job, 4, jm_repeat_elements(dtype), &count) ||
        !jm_bounded(job, 5, UINT8_MAX, &h_repeats) || !jm_bounded(job, 7, JM_MAX_STRIDE, &block_stride) ||
        !jm_bounded(job, 8, JM_MAX_STRIDE, &v_offset) || !jm_bounded(job, 9, UINT8_MAX, &v_repeats))
        return;
    jm_elements sums = jm_new_elements(job, dtype, count, true);
    uint8_t *mark = job->free;
    for (int64_t v = 0; v < v_repeats && count > 0; v++) {
        memset(sums.data, 0, (size_t)(count * jm_size_of(dtype)));
        jm_set_origins(&sums, 0);
        for (int64_t h = 0; h < h_repeats; h++, job->free = mark)
            add_weighted(job, &sums, v * h_repeats + h, jm_int_of(job, 6));
        jm_places places = jm_in_blocks(dtype, 0, block_stride, count);
        places.first = v * v_offset;
        jm_write(job, 0, places, &sums);
    }
}

void jm_execute_pick(jm_op_job *job)
{
    int64_t first, period;
    if (!jm_bounded(job, 2, JM_MAX_OPERAND_BYTES, &first) ||
        !jm_bounded(job, 3, JM_MAX_OPERAND_BYTES, &period))
        return;
    int64_t held = jm_max(jm_length_of(job, 1) - first, 0), count = held ? jm_length_of(job, 0) : 0;
    if (period > 0)
        count = jm_min(count, jm_ceil_div(held, period));
    jm_elements picked = jm_read(job, 1, (jm_places){first, count, 1, period});
    jm_write(job, 0, jm_consecutive(0, count), &picked);
}

/* Packs the elements whose bit is set at the front. Every later place depends on an undefined bit. */
static int64_t keep_marked(jm_op_job *job, const jm_elements *values, const jm_elements *bits)
{
    jm_origin undefined = jm_any_origin(bits);
    if (undefined)
        jm_core_depends_on(jm_access_core(job->access), undefined, job->instruction->loc);
    int64_t kept = 0;
    for (int64_t i = 0; i < values->count; i++) {
        bool is_marked = bits->data[i / 8] >> i % 8 & 1;
        if (is_marked && kept < i)
            jm_move_elements(values, kept, values, i, 1);
        kept += is_marked;
    }
    return kept;
}

void jm_execute_compress(jm_op_job *job)
{
    jm_dtype dtype = jm_dtype_of(job, 0), bits_dtype = jm_dtype_of(job, 2);
    int64_t most = JM_MAX_OPERAND_BYTES / jm_size_of(dtype), count = jm_repeat_elements(dtype);
    int64_t block_stride, repeats, repeat_stride, bits_stride;
    if ((jm_int_of(job, 3) && !jm_bounded(job, 4, most, &count)) ||
        !jm_bounded(job, 5, JM_MAX_STRIDE, &block_stride) ||
        !jm_bounded(job, 6, jm_min(JM_MAX_REPEATS, 8 * most / jm_max(count, 1)), &repeats) ||
        !jm_bounded(job, 7, JM_MAX_STRIDE, &repeat_stride) ||
        !jm_bounded(job, 8, JM_MAX_STRIDE, &bits_stride))
        return;
    uint8_t *mark = job->free;
    for (int64_t r = 0, written = 0; r < repeats; r++, job->free = mark) {
        jm_elements values = jm_read(job, 1, jm_in_blocks(dtype, r * repeat_stride, block_stride, count));
        jm_elements bits = jm_read(
            job, 2,
            jm_in_blocks(bits_dtype, r * bits_stride, 1, jm_ceil_div(count, 8 * jm_size_of(bits_dtype))));
        int64_t kept = keep_marked(job, &values, &bits);
        jm_write(job, 0, jm_consecutive(written, kept), &values);
        written += kept;
    }
}
