/* Conversions. Dtypes of up to 32 bits meet in float32, and integers among themselves in int64. The rare
 * pairs that are left go through the definitions in base/dtype.c. */
#include "tile/kernels/formats.h"
#include "tile/kernels/kernels.h"

typedef struct conversion {
    jm_dtype to, from;
    jm_rounding rounding;
    bool saturates; /* follows jm_scalar_convert rather than jm_scalar_cast */
} conversion;

/* ---- Through float32, in whole vectors ---- */

/* The sum of the two parts is the nearest float, and its error says which way that went. */
INLINE vf32 round_integer(vi32 bits, bool is_signed, jm_rounding rounding)
{
    vf32 high = __builtin_convertvector(is_signed ? bits >> 8 : (vi32)((vu32)bits >> 8), vf32) * 256;
    vf32 low = __builtin_convertvector(bits & 255, vf32), nearest = high + low;
    if (rounding == JM_ROUND_EVEN)
        return nearest;
    vf32 error = low - (nearest - high);
    vi32 code = (vi32)nearest, inexact = error != 0, went_outward = inexact & ((code ^ (vi32)error) < 0);
    vi32 truncated = code + went_outward;
    switch (rounding) {
    case JM_ROUND_AWAY:
        return (vf32)(code - (inexact & ((vf32)(code + 1) - nearest == error + error)));
    case JM_ROUND_FLOOR:
        return (vf32)(truncated - (inexact & (code < 0)));
    case JM_ROUND_CEIL:
        return (vf32)(truncated - (inexact & (code > 0)));
    case JM_ROUND_ODD:
        return (vf32)(truncated | (inexact & 1));
    default:
        return (vf32)truncated;
    }
}

INLINE void widen_small_integers(uint8_t *dst, const uint8_t *src, int size, bool is_signed, int64_t count)
{
    int32_t sign = is_signed ? 1 << (8 * size - 1) : 0;
    for (int64_t i = 0; i < count; i += LANES) {
        vi32 value = (load_lanes(src + i * size, size) ^ sign) - sign;
        store_f32(dst + i * 4, __builtin_convertvector(value, vf32));
    }
}

/* Only 32-bit integers need the rounding. */
static void widen(uint8_t *dst, const uint8_t *src, jm_dtype from, int64_t count, jm_rounding rounding)
{
    bool is_signed = jm_dtypes[from].is_signed;
    if (from == JM_F16) {
        for (int64_t i = 0; i < count; i += LANES)
            store_f32(dst + i * 4, load_f16(src + i * 2));
    } else if (from == JM_BF16) {
        for (int64_t i = 0; i < count; i += LANES)
            store_f32(dst + i * 4, load_bf16(src + i * 2));
    } else if (jm_is_float(from)) {
        small_float format = small_float_of(from);
        for (int64_t i = 0; i < count; i += LANES)
            store_f32(dst + i * 4, decode(load_lanes(src + i, 1), format));
    } else if (from == JM_I32 && rounding == JM_ROUND_EVEN) {
        for (int64_t i = 0; i < count; i += LANES)
            store_f32(dst + i * 4, __builtin_convertvector(load_lanes(src + i * 4, 4), vf32));
    } else if (jm_size_of(from) == 4) {
        for (int64_t i = 0; i < count; i += LANES)
            store_f32(dst + i * 4, round_integer(load_lanes(src + i * 4, 4), is_signed, rounding));
    } else if (jm_size_of(from) == 2) {
        widen_small_integers(dst, src, 2, is_signed, count);
    } else {
        widen_small_integers(dst, src, 1, is_signed, count);
    }
}

static void narrow_to_integers(uint8_t *dst, jm_dtype to, const uint8_t *src, int64_t count,
                               jm_rounding rounding)
{
    int size = jm_size_of(to), magnitude_bits = 8 * size - jm_dtypes[to].is_signed;
    float limit = (float)(INT64_C(1) << magnitude_bits), least = jm_dtypes[to].is_signed ? -limit : 0;
    vi32 largest = (vi32)SPLAT(vu32, UINT32_MAX >> (32 - magnitude_bits));
    for (int64_t i = 0; i < count; i += LANES) {
        vf32 whole = round_to_whole(load_f32(src + i * 4), rounding);
        vi32 is_over = whole >= limit;
        whole = larger((vf32)((vi32)whole & (whole < limit)), splat(least));
        vi32 needs_top_bit = whole >= 0x1p31f;
        vi32 value = __builtin_convertvector(choose(needs_top_bit, whole - 0x1p32f, whole), vi32);
        store_lanes(dst + i * size, value | (largest & is_over), size);
    }
}

/* Adding 1.5 * 2^23 rounds a small number to even, and leaves it in the sum's low bits. */
INLINE void round_to_small_integers(uint8_t *dst, jm_dtype to, int size, const uint8_t *src, int64_t count)
{
    float span = (float)(1 << 8 * size), least = jm_dtypes[to].is_signed ? -span / 2 : 0;
    for (int64_t i = 0; i < count; i += LANES) {
        vf32 x = load_f32(src + i * 4);
        x = smaller(larger((vf32)((vi32)x & ~is_nan(x)), splat(least)), splat(least + span - 1));
        store_lanes(dst + i * size, (vi32)(x + 0x1.8p23f), size);
    }
}

static void narrow(uint8_t *dst, jm_dtype to, const uint8_t *src, int64_t count, jm_rounding rounding)
{
    if (to == JM_F16 && rounding == JM_ROUND_EVEN) {
        for (int64_t i = 0; i < count; i += LANES)
            store_f16(dst + i * 2, load_f32(src + i * 4));
    } else if (to == JM_BF16 && rounding == JM_ROUND_EVEN) {
        for (int64_t i = 0; i < count; i += LANES)
            store_bf16(dst + i * 2, load_f32(src + i * 4));
    } else if (to == JM_F32) {
        for (int64_t i = 0; i < count; i += LANES)
            store_f32(dst + i * 4, round_to_whole(load_f32(src + i * 4), rounding));
    } else if (jm_is_float(to) && rounding == JM_ROUND_EVEN) {
        small_float format = small_float_of(to);
        for (int64_t i = 0; i < count; i += LANES)
            store_lanes(dst + i, encode_nearest(load_f32(src + i * 4), format), 1);
    } else if (jm_is_float(to)) {
        small_float format = small_float_of(to);
        for (int64_t i = 0; i < count; i += LANES)
            store_lanes(dst + i * format.bytes, encode(load_f32(src + i * 4), format, rounding),
                        format.bytes);
    } else if (to == JM_BOOL) {
        for (int64_t i = 0; i < count; i += LANES)
            store_lanes(dst + i, (load_f32(src + i * 4) != 0) & 1, 1);
    } else if (jm_size_of(to) == 1 && rounding == JM_ROUND_EVEN) {
        round_to_small_integers(dst, to, 1, src, count);
    } else if (jm_size_of(to) == 2 && rounding == JM_ROUND_EVEN) {
        round_to_small_integers(dst, to, 2, src, count);
    } else {
        narrow_to_integers(dst, to, src, count, rounding);
    }
}

static void convert_vectors(conversion how, uint8_t *dst, const uint8_t *src, int64_t count)
{
    if (how.from == JM_F32) {
        narrow(dst, how.to, src, count, how.rounding);
    } else if (how.to == JM_F32) {
        widen(dst, src, how.from, count, how.rounding);
    } else {
        /* Rounding to odd first keeps what the second rounding needs to know. */
        _Alignas(64) uint8_t floats[CHUNK * 4];
        for (int64_t i = 0; i < count; i += CHUNK) {
            int64_t length = jm_min(CHUNK, count - i);
            widen(floats, src + i * jm_size_of(how.from), how.from, length, JM_ROUND_ODD);
            narrow(dst + i * jm_size_of(how.to), how.to, floats, length, how.rounding);
        }
    }
}

static void convert_through_floats(conversion how, uint8_t *dst, const uint8_t *src, int64_t count)
{
    int64_t left = count % LANES, whole = count - left;
    convert_vectors(how, dst, src, whole);
    if (left) {
        vu8 padded = {0}, result;
        memcpy(&padded, src + whole * jm_size_of(how.from), (size_t)(left * jm_size_of(how.from)));
        convert_vectors(how, (uint8_t *)&result, (const uint8_t *)&padded, LANES);
        memcpy(dst + whole * jm_size_of(how.to), &result, (size_t)(left * jm_size_of(how.to)));
    }
}

/* ---- Plain loops, which the compiler vectorises ---- */

#define C_CAST(to_type, dst, from_type, src)                       \
    for (int64_t i = 0; i < count; i++)                            \
    AT(to_type, (uint8_t *)(dst) + i * (int64_t)sizeof(to_type)) = \
        (to_type)AT(from_type, (const uint8_t *)(src) + i * (int64_t)sizeof(from_type))

static void extend(void *restrict wide, const void *restrict src, jm_dtype from, int64_t count)
{
    if (from == JM_I8)
        C_CAST(int64_t, wide, int8_t, src); /* NOLINT(bugprone-signed-char-misuse): these are numbers */
    else if (from == JM_U8 || from == JM_BOOL)
        C_CAST(int64_t, wide, uint8_t, src);
    else if (from == JM_I16)
        C_CAST(int64_t, wide, int16_t, src);
    else if (from == JM_U16)
        C_CAST(int64_t, wide, uint16_t, src);
    else if (from == JM_I32)
        C_CAST(int64_t, wide, int32_t, src);
    else if (from == JM_U32)
        C_CAST(int64_t, wide, uint32_t, src);
    else
        memcpy(wide, src, (size_t)count * 8);
}

static void wrap(void *restrict dst, jm_dtype to, const void *restrict wide, int64_t count)
{
    if (to == JM_BOOL)
        C_CAST(bool, dst, uint64_t, wide);
    else if (jm_size_of(to) == 1)
        C_CAST(uint8_t, dst, uint64_t, wide);
    else if (jm_size_of(to) == 2)
        C_CAST(uint16_t, dst, uint64_t, wide);
    else if (jm_size_of(to) == 4)
        C_CAST(uint32_t, dst, uint64_t, wide);
    else
        memcpy(dst, wide, (size_t)count * 8);
}

/* From anything but uint64, and to anything but bool. */
static void saturate(int64_t *wide, jm_dtype to, int64_t count)
{
    int64_t largest =
        jm_size_of(to) == 8 ? INT64_MAX : (INT64_C(1) << (8 * jm_size_of(to) - jm_dtypes[to].is_signed)) - 1;
    int64_t least = jm_dtypes[to].is_signed ? -largest - 1 : 0;
    for (int64_t i = 0; i < count; i++)
        wide[i] = jm_min(jm_max(wide[i], least), largest);
}

static void convert_integers(conversion how, uint8_t *dst, const uint8_t *src, int64_t count)
{
    _Alignas(64) int64_t wide[CHUNK];
    for (int64_t i = 0; i < count; i += CHUNK) {
        int64_t length = jm_min(CHUNK, count - i);
        extend(wide, src + i * jm_size_of(how.from), how.from, length);
        if (how.saturates && how.to != JM_BOOL)
            saturate(wide, how.to, length);
        wrap(dst + i * jm_size_of(how.to), how.to, wide, length);
    }
}

static void convert_wide(conversion how, uint8_t *dst, const uint8_t *src, int64_t count)
{
    bool to_nearest_f32 = how.to == JM_F32 && how.rounding == JM_ROUND_EVEN;
    if (how.to == JM_F64 && how.from == JM_F32) {
        C_CAST(double, dst, float, src);
    } else if (to_nearest_f32 && how.from == JM_F64) {
        C_CAST(float, dst, double, src);
    } else if (to_nearest_f32 && how.from == JM_I64) {
        C_CAST(float, dst, int64_t, src);
    } else {
        int to_size = jm_size_of(how.to), from_size = jm_size_of(how.from);
        for (int64_t i = 0; i < count; i++) {
            jm_scalar value = jm_scalar_load(how.from, src + i * from_size);
            value = jm_scalar_convert(how.to, how.from, value, how.rounding);
            memcpy(dst + i * to_size, &value, (size_t)to_size);
        }
    }
}

static void run(conversion how, void *dst, const void *src, int64_t count)
{
    bool are_integers = !jm_is_float(how.to) && !jm_is_float(how.from);
    if (count <= 0)
        return;
    if (how.to == how.from && !(how.to == JM_F32 && how.saturates))
        memmove(dst, src, (size_t)(count * jm_size_of(how.to)));
    else if (are_integers && !(how.from == JM_U64 && how.saturates))
        convert_integers(how, dst, src, count);
    else if (jm_size_of(how.to) <= 4 && jm_size_of(how.from) <= 4)
        convert_through_floats(how, dst, src, count);
    else
        convert_wide(how, dst, src, count);
}

void jm_cast(void *dst, jm_dtype to, const void *src, jm_dtype from, int64_t count)
{
    run((conversion){to, from, jm_is_float(to) ? JM_ROUND_EVEN : JM_ROUND_TRUNC, false}, dst, src, count);
}

void jm_convert(void *dst, jm_dtype to, const void *src, jm_dtype from, int64_t count, jm_rounding rounding)
{
    run((conversion){to, from, rounding, true}, dst, src, count);
}
