/* Conversions between the dtypes of simd registers. Lanes are never compacted: a wide lane pairs with one
 * of the narrow lanes that share its bytes. */
#include "vm/simd.h"

#include <math.h>

enum { DST, SRC, MASK, PART, ROUNDING, SATURATES };
enum { AT_A_TIME = 1024 }; /* lanes */

static float largest_of(jm_dtype dtype)
{
    return (float)jm_scalar_to_double(dtype, jm_scalar_from_double(dtype, 1e300, JM_ROUND_TRUNC));
}

static void convert(const jm_simd_call *call, uint8_t *to, const uint8_t *from, int count)
{
    const jm_tile_library *tiles = call->tiles;
    jm_dtype target = call->at[DST].dtype, source = call->at[SRC].dtype;
    jm_rounding rounding = (jm_rounding)call->at[ROUNDING].scalar.i;
    bool saturates = call->at[SATURATES].scalar.bits;
    int64_t wide[AT_A_TIME];
    if (!saturates && !jm_is_float(target)) {
        tiles->convert(wide, JM_I64, from, source, count, rounding);
        tiles->cast(to, target, wide, JM_I64, count);
    } else {
        tiles->convert(to, target, from, source, count, rounding);
    }
}

/* Floats saturate by way of float32, which holds each of them and every limit. */
static void convert_all(const jm_simd_call *call, uint8_t *to, const uint8_t *from, int count)
{
    const jm_tile_library *tiles = call->tiles;
    const jm_simd_operand *target = &call->at[DST], *source = &call->at[SRC];
    bool clamps = call->at[SATURATES].scalar.bits && jm_is_float(target->dtype) &&
                  jm_is_float(source->dtype) && target->width <= 2;
    float most = clamps ? largest_of(target->dtype) : 0, least = -most, clamped[AT_A_TIME];
    for (int done = 0; done < count; done += AT_A_TIME) {
        int lanes = (int)jm_min(count - done, AT_A_TIME);
        uint8_t *next = to + (size_t)done * target->width;
        const void *values = from + (size_t)done * source->width;
        if (!clamps) {
            convert(call, next, values, lanes);
            continue;
        }
        if (source->dtype != JM_F32) {
            tiles->cast(clamped, JM_F32, values, source->dtype, lanes);
            values = clamped;
        }
        tiles->find_map(JM_FN_CLAMP,
                        JM_F32)(clamped, (jm_input[]){{values, false}, {&least, true}, {&most, true}}, lanes);
        tiles->convert(next, target->dtype, clamped, JM_F32, lanes, (jm_rounding)call->at[ROUNDING].scalar.i);
    }
}

static void convert_shadow(uint8_t *to, int to_width, const uint8_t *from, int from_width, int count)
{
    for (int i = 0; i < count; i++)
        memset(to + (size_t)i * to_width,
               memchr(from + (size_t)i * from_width, 0xff, (size_t)from_width) ? 0xff : 0, (size_t)to_width);
}

void jm_convert_lanes(const jm_simd_call *call)
{
    const jm_simd_operand *to = &call->at[DST], *from = &call->at[SRC];
    int wide = (int)jm_max(to->width, from->width), narrow = (int)jm_min(to->width, from->width);
    int count = call->count * JM_REGISTER_BYTES / wide, ratio = wide / narrow;
    int part = (int)call->at[PART].scalar.i % ratio;
    uint8_t *source = call->spares[0], *converted = call->spares[1];

    /* An inactive lane is converted as a zero, whose bits are 0 in every dtype. */
    if (call->at[MASK].data)
        jm_select_lanes(source, call->at[MASK].data, from->data, NULL, from->width, call->count);
    else
        source = from->data;
    if (from->width < wide) {
        call->tiles->copy_strided((jm_strided){converted, 0, 1},
                                  (jm_strided){source + part * narrow, 0, ratio}, narrow, 1, count);
        source = converted;
    }
    converted = to->width < wide ? converted : to->data;
    if (call->is_shadow)
        convert_shadow(converted, to->width, source, from->width, count);
    else
        convert_all(call, converted, source, count);
    if (to->width < wide)
        call->tiles->space_out(to->data, converted, narrow, ratio, part, count);
}

/* ---- float4_e2m1: a sign and one of eight magnitudes, the earlier lane in the low half of a byte ---- */

static const float fp4_magnitudes[] = {0, 0.5f, 1, 1.5f, 2, 3, 4, 6};

static unsigned encode_fp4(const uint8_t *bfloat, jm_rounding rounding)
{
    bool is_negative = bfloat[1] >> 7;
    uint32_t bits = (uint32_t)(bfloat[1] & 0x7f) << 24 | (uint32_t)bfloat[0] << 16;
    float size;
    memcpy(&size, &bits, sizeof size);
    unsigned code = 0, last = JM_COUNT(fp4_magnitudes) - 1;
    while (code < last && fp4_magnitudes[code + 1] <= size)
        code++;
    if (code < last && size > fp4_magnitudes[code]) {
        float middle = (fp4_magnitudes[code] + fp4_magnitudes[code + 1]) / 2;
        bool is_up[JM_ROUNDING_COUNT] = {[JM_ROUND_EVEN] = size > middle || (size == middle && code % 2),
                                         [JM_ROUND_AWAY] = size >= middle,
                                         [JM_ROUND_FLOOR] = is_negative,
                                         [JM_ROUND_CEIL] = !is_negative,
                                         [JM_ROUND_ODD] = code % 2 == 0};
        code += is_up[rounding];
    }
    return code | (is_negative ? 8u : 0);
}

void jm_convert_to_fp4(const jm_simd_call *call)
{
    int bytes = call->count * JM_REGISTER_BYTES;
    uint8_t *to = memset(call->at[DST].data, 0, (size_t)bytes);
    for (int byte = 0; byte < bytes; byte += 2) {
        const uint8_t *from = call->at[SRC].data + byte;
        if (!call->at[MASK].data[byte])
            continue;
        to[byte / 4 * 4 + call->at[PART].scalar.i] |=
            call->is_shadow ? from[0] | from[1]
                            : encode_fp4(from, (jm_rounding)call->at[ROUNDING].scalar.i) << byte % 4 * 2;
    }
}

void jm_convert_from_fp4(const jm_simd_call *call)
{
    for (int byte = 0; byte < call->count * JM_REGISTER_BYTES; byte += 2) {
        int64_t source = byte / 4 * 4 + call->at[PART].scalar.i;
        unsigned code = call->at[MASK].data[source] ? call->at[SRC].data[source] >> byte % 4 * 2 & 15 : 0;
        float value = copysignf(fp4_magnitudes[code & 7], code & 8 ? -1.0f : 1.0f);
        if (call->is_shadow)
            memset(call->at[DST].data + byte, code ? 0xff : 0, 2);
        else
            memcpy(call->at[DST].data + byte, (const uint8_t *)&value + 2, 2);
    }
}
