/* What each operation on simd registers computes. Operands are numbered as in the op table. */
#include "tile/elements.h"
#include "vm/simd.h"

#include <math.h>

/* Loops with `first` as the offset of each register of the call. */
#define EACH_REGISTER(first, call) for (int first = 0; first < bytes_of(call); first += JM_REGISTER_BYTES)

static int bytes_of(const jm_simd_call *call)
{
    return call->count * JM_REGISTER_BYTES;
}

static jm_input input_of(const jm_simd_operand *operand)
{
    return (jm_input){operand->data ? (const void *)operand->data : &operand->scalar, !operand->data};
}

void jm_select_lanes(uint8_t *to, const uint8_t *mask, const uint8_t *a, const uint8_t *b, int width,
                     int count)
{
    assert(to && mask && a);
    int lanes = count * JM_REGISTER_BYTES / width;
    if (b) {
        JM_FOR_ELEMENTS(width, lanes,
                        JM_AT(to, i) =
                            JM_AT(b, i) ^ ((JM_AT(a, i) ^ JM_AT(b, i)) & (0 - (JM_AT(mask, i) & 1u))))
    } else {
        JM_FOR_ELEMENTS(width, lanes, JM_AT(to, i) = JM_AT(a, i) & (0 - (JM_AT(mask, i) & 1u)))
    }
}

/* ---- Lane by lane ---- */

static void map(const jm_simd_call *call)
{
    jm_input inputs[3] = {{0}};
    for (int i = 0; i < jm_fns[call->fn].arity; i++)
        inputs[i] = input_of(&call->at[1 + i]);
    call->tiles->find_map(call->fn, call->at[0].dtype)(call->at[0].data, inputs,
                                                       bytes_of(call) / call->at[0].width);
}

static void flush(const jm_simd_call *call)
{
    call->tiles->flush(call->at[0].data, (jm_input[]){input_of(&call->at[1])}, bytes_of(call) / 4);
}

static void compare(const jm_simd_call *call)
{
    int width = call->at[1].width, lanes = bytes_of(call) / width;
    uint8_t *to = call->at[0].data, *holds = call->spares[0];
    call->tiles->find_map(call->fn, call->at[1].dtype)(
        holds, (jm_input[]){input_of(&call->at[1]), input_of(&call->at[2])}, lanes);
    JM_FOR_ELEMENTS(width, lanes, JM_AT(to, i) = (uint8_t)-holds[i])
}

static void select_lanes(const jm_simd_call *call)
{
    jm_select_lanes(call->at[0].data, call->at[3].data, call->at[1].data, call->at[2].data, call->at[0].width,
                    call->count);
}

static uint32_t word_at(const jm_simd_operand *operand, int byte)
{
    uint32_t word;
    memcpy(&word, operand->data + byte, sizeof word);
    return word;
}

static void set_words(const jm_simd_call *call, int byte, uint32_t first, uint32_t second)
{
    memcpy(call->at[0].data + byte, &first, sizeof first);
    memcpy(call->at[1].data + byte, &second, sizeof second);
}

static void add_with_carry(const jm_simd_call *call)
{
    uint32_t flip = call->at[6].scalar.bits ? UINT32_MAX : 0;
    for (int byte = 0; byte < bytes_of(call); byte += 4) {
        uint64_t sum = (uint64_t)word_at(&call->at[2], byte) + (word_at(&call->at[3], byte) ^ flip) +
                       (call->at[5].data[byte] & 1);
        set_words(call, byte, (uint32_t)sum, sum >> 32 ? 0xff : 0);
    }
}

static void multiply_long(const jm_simd_call *call)
{
    jm_dtype dtype = call->at[0].dtype;
    for (int byte = 0; byte < bytes_of(call); byte += 4) {
        uint64_t product = jm_scalar_wrap(dtype, word_at(&call->at[2], byte)).bits *
                           jm_scalar_wrap(dtype, word_at(&call->at[3], byte)).bits;
        set_words(call, byte, (uint32_t)product, (uint32_t)(product >> 32));
    }
}

/* ---- New values ---- */

static void first_lanes(const jm_simd_call *call)
{
    int width = (int)call->at[1].scalar.i, lanes = JM_REGISTER_BYTES / width;
    uint8_t *to = memset(call->at[0].data, 0, JM_REGISTER_BYTES);
    JM_FOR_ELEMENTS(width, jm_min(call->at[2].scalar.i, lanes), JM_AT(to, i) = 0xff)
}

static void every_lane(const jm_simd_call *call)
{
    uint8_t *to = memset(call->at[0].data, 0, JM_REGISTER_BYTES);
    for (int64_t byte = 0; byte < JM_REGISTER_BYTES; byte += call->at[1].scalar.i)
        to[byte] = 0xff;
}

static void count_lanes(const jm_simd_call *call)
{
    const jm_simd_operand *to = &call->at[0];
    int32_t steps[JM_REGISTER_BYTES], lanes = JM_REGISTER_BYTES / to->width;
    for (int32_t i = 0; i < lanes; i++)
        steps[i] = call->at[2].scalar.bits ? -i : i;
    call->tiles->cast(to->data, to->dtype, steps, JM_I32, lanes);
    call->tiles->find_map(JM_FN_ADD, to->dtype)(to->data, (jm_input[]){input_of(to), input_of(&call->at[1])},
                                                lanes);
}

/* ---- Across lanes ---- */

static void pick_lanes(const jm_simd_call *call)
{
    int width = call->at[0].width, lanes = JM_REGISTER_BYTES / width;
    EACH_REGISTER(first, call)
    {
        uint8_t *to = call->at[0].data + first;
        const uint8_t *from = call->at[1].data + first, *index = call->at[2].data + first;
        JM_FOR_ELEMENTS(width, lanes, JM_AT(to, i) = JM_AT(from, JM_AT(index, i) & (lanes - 1u)))
    }
}

static void spread_lane(const jm_simd_call *call)
{
    int width = call->at[0].width, lane = call->at[3].scalar.bits ? JM_REGISTER_BYTES - width : 0;
    int lanes = JM_REGISTER_BYTES / width;
    call->tiles->copy_strided((jm_strided){call->at[0].data, lanes, 1},
                              (jm_strided){call->at[1].data + lane, lanes, 0}, width, call->count, lanes);
}

static void zip(uint8_t *restrict to, const uint8_t *a, const uint8_t *b, int width, int count)
{
    JM_FOR_ELEMENTS(width, count, JM_AT(to, 2 * i) = JM_AT(a, i), JM_AT(to, 2 * i + 1) = JM_AT(b, i))
}

static void unzip(uint8_t *restrict even, uint8_t *restrict odd, const uint8_t *from, int width, int count)
{
    JM_FOR_ELEMENTS(width, count, JM_AT(even, i) = JM_AT(from, 2 * i), JM_AT(odd, i) = JM_AT(from, 2 * i + 1))
}

static void interleave(const jm_simd_call *call)
{
    int width = (int)call->at[4].scalar.i, half = JM_REGISTER_BYTES / 2;
    EACH_REGISTER(first, call)
    for (int part = 0; part < 2; part++)
        zip(call->at[part].data + first, call->at[2].data + first + part * half,
            call->at[3].data + first + part * half, width, half / width);
}

static void deinterleave(const jm_simd_call *call)
{
    int width = (int)call->at[4].scalar.i, half = JM_REGISTER_BYTES / 2;

    EACH_REGISTER(first, call)
    for (int part = 0; part < 2; part++)
        unzip(call->at[0].data + first + part * half, call->at[1].data + first + part * half,
              call->at[2 + part].data + first, width, half / width);
}

static void pack(const jm_simd_call *call)
{
    int width = call->at[0].width, half = JM_REGISTER_BYTES / 2;
    uint8_t *to = memset(call->at[0].data, 0, (size_t)bytes_of(call));
    EACH_REGISTER(first, call)
    unzip(to + first + (call->at[2].scalar.bits ? half : 0), call->spares[0], call->at[1].data + first, width,
          half / width);
}

static void unpack(const jm_simd_call *call)
{
    const jm_simd_operand *from = &call->at[1];
    int width = from->width, half = JM_REGISTER_BYTES / 2, sign = 8 * width - 1;
    bool is_signed = jm_dtypes[from->dtype].is_signed;
    EACH_REGISTER(first, call)
    {
        const uint8_t *low = from->data + first + (call->at[2].scalar.bits ? half : 0);
        uint8_t *high = call->spares[0];
        JM_FOR_ELEMENTS(width, half / width, JM_AT(high, i) = is_signed ? 0 - (JM_AT(low, i) >> sign) : 0)
        zip(call->at[0].data + first, low, high, width, half / width);
    }
}

static void squeeze(const jm_simd_call *call)
{
    int width = call->at[0].width;
    uint8_t *to = memset(call->at[0].data, 0, (size_t)bytes_of(call));
    EACH_REGISTER(first, call)
    for (int byte = first, next = first; byte < first + JM_REGISTER_BYTES; byte += width)
        if (call->at[2].data[byte]) {
            memcpy(to + next, call->at[1].data + byte, (size_t)width);
            next += width;
        }
}

static void count_active(const jm_simd_call *call)
{
    int width = call->at[0].width;
    EACH_REGISTER(first, call)
    {
        uint8_t *to = call->at[0].data + first;
        const uint8_t *mask = call->at[1].data + first;
        unsigned active = 0;
        JM_FOR_ELEMENTS(width, JM_REGISTER_BYTES / width, JM_AT(to, i) = active, active += JM_AT(mask, i) & 1)
    }
}

static void histogram(const jm_simd_call *call)
{
    EACH_REGISTER(first, call)
    {
        uint16_t counts[256] = {0};
        for (int byte = first; byte < first + JM_REGISTER_BYTES; byte++)
            counts[call->at[2].data[byte]] += call->at[3].data[byte] & 1;
        for (int value = 1; call->at[5].scalar.bits && value < JM_COUNT(counts); value++)
            counts[value] += counts[value - 1];
        const uint16_t *half = counts + (call->at[4].scalar.bits ? 128 : 0);
        uint8_t *to = call->at[0].data + first;
        const uint8_t *before = call->at[1].data + first;
        JM_FOR_ELEMENTS(2, 128, JM_AT(to, i) = JM_AT(before, i) + half[i])
    }
}

/* ---- Reductions ---- */

static jm_scalar identity_of(jm_fn fn, jm_dtype dtype)
{
    return jm_scalar_from_double(dtype,
                                 fn == JM_FN_MAX   ? -INFINITY
                                 : fn == JM_FN_MIN ? INFINITY
                                                   : 0,
                                 JM_ROUND_EVEN);
}

/* The first active lane that has the bits of `wanted`, or 0. Whole blocks are passed over without a branch
 * for each lane. */
static int position_of(const uint8_t *from, const uint8_t *mask, const uint8_t *wanted, int width)
{
    enum { STRIDE = 64 };
    for (int byte = 0; byte < JM_REGISTER_BYTES; byte += STRIDE) {
        unsigned found = 0;
        JM_FOR_ELEMENTS(width, STRIDE / (int)sizeof(element),
                        found |= JM_AT(from + byte, i) == JM_AT(wanted, 0))
        JM_FOR_ELEMENTS(
            width, found ? STRIDE / width : 0,
            if (JM_AT(from + byte, i) == JM_AT(wanted, 0) && (!mask || mask[byte + i * width])) return byte /
                    width +
                (int)i)
    }
    return 0;
}

/* Puts the position of each register's result in its second lane. */
static void note_positions(const jm_simd_call *call)
{
    int width = call->at[1].width;
    EACH_REGISTER(first, call)
    {
        uint8_t *to = call->at[0].data + first;
        const uint8_t *mask = call->at[2].data ? call->at[2].data + first : NULL;
        int position = position_of(call->at[1].data + first, mask, to, width);
        JM_FOR_SIZE(width, JM_AT(to, 1) = (element)position)
    }
}

static void fold(const jm_simd_call *call)
{
    const jm_simd_operand *to = &call->at[0], *from = &call->at[1];
    int lanes = JM_REGISTER_BYTES / from->width, count = call->count * lanes;
    int groups = (int)jm_max(lanes / call->at[3].scalar.i, 1);
    jm_fn fn = call->is_shadow ? JM_FN_OR : call->fn;
    /* Sums of narrow integers may be wider; nothing else changes its dtype. */
    bool widens = to->width == 2 * from->width && !call->is_shadow;
    jm_dtype dtype = call->is_shadow ? jm_bits_dtype(from->dtype) : widens ? to->dtype : from->dtype;
    int width = jm_size_of(dtype);

    uint8_t *values = call->spares[0], *even = call->spares[1], *odd = even + bytes_of(call);
    uint8_t *active = from->data;
    if (call->at[2].data) {
        jm_scalar identity = call->is_shadow ? (jm_scalar){0} : identity_of(fn, from->dtype);
        call->tiles->copy_strided((jm_strided){odd, 0, 1}, (jm_strided){(uint8_t *)&identity, 0, 0},
                                  from->width, 1, count);
        active = widens ? even : values;
        jm_select_lanes(active, call->at[2].data, from->data, odd, from->width, call->count);
    }
    if (widens) {
        call->tiles->cast(values, dtype, active, from->dtype, count);
        active = values;
    }
    for (jm_map_kernel *combine = call->tiles->find_map(fn, dtype); combine && count > call->count * groups;
         active = values) {
        count /= 2;
        if (dtype == JM_F32) {
            call->tiles->combine_pairs(fn, values, active, count);
        } else {
            unzip(even, odd, active, width, count);
            combine(values, (jm_input[]){{even, false}, {odd, false}}, count);
        }
    }

    memset(to->data, 0, (size_t)bytes_of(call));
    call->tiles->copy_strided((jm_strided){to->data, JM_REGISTER_BYTES / width, 1},
                              (jm_strided){active, groups, 1}, width, call->count, groups);
    if (groups == 1 && call->fn != JM_FN_ADD && !call->is_shadow)
        note_positions(call);
}

jm_simd_info jm_simd_info_of(jm_op op, int operand_count)
{
    static const jm_simd_info infos[JM_OP_COUNT] = {
        [JM_OP_VCOPY] = {map, JM_SHADOW_MIXES, 0, 0, 0},
        [JM_OP_VFLUSH] = {flush, JM_SHADOW_MIXES, 0, 0, 0},
        [JM_OP_VCMP_EQ] = {compare, JM_SHADOW_NONE, 3, 1, 0},
        [JM_OP_VCMP_NE] = {compare, JM_SHADOW_NONE, 3, 1, 0},
        [JM_OP_VCMP_LT] = {compare, JM_SHADOW_NONE, 3, 1, 0},
        [JM_OP_VCMP_LE] = {compare, JM_SHADOW_NONE, 3, 1, 0},
        [JM_OP_VCMP_GT] = {compare, JM_SHADOW_NONE, 3, 1, 0},
        [JM_OP_VCMP_GE] = {compare, JM_SHADOW_NONE, 3, 1, 0},
        [JM_OP_VSEL] = {select_lanes, JM_SHADOW_FOLLOWS, 0, 0, 0},
        [JM_OP_VSELR] = {pick_lanes, JM_SHADOW_FOLLOWS, 0, 0, 0},
        [JM_OP_VLANE] = {spread_lane, JM_SHADOW_FOLLOWS, 2, 0, 0},
        [JM_OP_VCI] = {count_lanes, JM_SHADOW_MIXES, 0, 0, 0},
        [JM_OP_VINTLV] = {interleave, JM_SHADOW_FOLLOWS, 0, 0, 0},
        [JM_OP_VDINTLV] = {deinterleave, JM_SHADOW_FOLLOWS, 0, 0, 0},
        [JM_OP_VPACK] = {pack, JM_SHADOW_FOLLOWS, 0, 0, 0},
        [JM_OP_VUNPACK] = {unpack, JM_SHADOW_FOLLOWS, 0, 0, 0},
        [JM_OP_VSQZ] = {squeeze, JM_SHADOW_FOLLOWS, 0, 0, 0},
        [JM_OP_VUSQZ] = {count_active, JM_SHADOW_NONE, 0, 0, 0},
        [JM_OP_VCADD] = {fold, JM_SHADOW_FOLLOWS, 0, 1, 2},
        [JM_OP_VCMAX] = {fold, JM_SHADOW_FOLLOWS, 0, 1, 2},
        [JM_OP_VCMIN] = {fold, JM_SHADOW_FOLLOWS, 0, 1, 2},
        [JM_OP_VADDC] = {add_with_carry, JM_SHADOW_MIXES, 4, 0, 0},
        [JM_OP_VMULL] = {multiply_long, JM_SHADOW_MIXES, 4, 0, 0},
        [JM_OP_VHIST] = {histogram, JM_SHADOW_NONE, 0, 0, 0},
        [JM_OP_VCVT] = {jm_convert_lanes, JM_SHADOW_FOLLOWS, 0, 1, 2},
        [JM_OP_VCVT_TO_FP4] = {jm_convert_to_fp4, JM_SHADOW_FOLLOWS, 0, 0, 0},
        [JM_OP_VCVT_FROM_FP4] = {jm_convert_from_fp4, JM_SHADOW_FOLLOWS, 0, 0, 0},
        [JM_OP_PSET] = {first_lanes, JM_SHADOW_NONE, 0, 0, 0},
        [JM_OP_PEVERY] = {every_lane, JM_SHADOW_NONE, 0, 0, 0},
        [JM_OP_PAND] = {map, JM_SHADOW_NONE, 3, 0, 0},
        [JM_OP_POR] = {map, JM_SHADOW_NONE, 3, 0, 0},
        [JM_OP_PXOR] = {map, JM_SHADOW_NONE, 3, 0, 0},
    };
    return jm_ops[op].form == JM_FORM_LANEWISE ? (jm_simd_info){map, JM_SHADOW_MIXES, operand_count - 2, 0, 0}
                                               : infos[op];
}
