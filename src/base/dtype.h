/* Element types, and exact arithmetic on one value of any of them. */
#ifndef JM_BASE_DTYPE_H
#define JM_BASE_DTYPE_H

#include "base/base.h"

typedef enum jm_dtype {
    JM_BOOL,
    JM_I8,
    JM_U8,
    JM_I16,
    JM_U16,
    JM_I32,
    JM_U32,
    JM_I64,
    JM_U64,
    JM_F16,
    JM_BF16,
    JM_F32,
    JM_F64,
    JM_F8E4M3,
    JM_F8E5M2,
    JM_DTYPE_COUNT
} jm_dtype;

/* Sets of dtypes, one bit each. */
enum {
    JM_INTEGERS = JM_BIT(JM_U64 + 1) - JM_BIT(JM_I8),
    JM_FLOATS = JM_BIT(JM_F16) | JM_BIT(JM_BF16) | JM_BIT(JM_F32) | JM_BIT(JM_F64),
    JM_FLOAT8S = JM_BIT(JM_F8E4M3) | JM_BIT(JM_F8E5M2),
    JM_NUMBERS = JM_INTEGERS | JM_FLOATS,
    JM_BITWISE = JM_INTEGERS | JM_BIT(JM_BOOL),
    JM_ANY_DTYPE = JM_BIT(JM_DTYPE_COUNT) - 1
};

typedef struct jm_dtype_info {
    const char *text; /* in IR text */
    const char *name; /* as users write it */
    int bytes;
    bool is_signed;
    int exponent_bits, mantissa_bits; /* 0 for integers */
    bool has_infinity;
} jm_dtype_info;

extern const jm_dtype_info jm_dtypes[JM_DTYPE_COUNT];

static inline int jm_size_of(jm_dtype dtype)
{
    return jm_dtypes[dtype].bytes;
}

static inline bool jm_is_float(jm_dtype dtype)
{
    return dtype >= JM_F16;
}

/* The unsigned integer of the same size. */
static inline jm_dtype jm_bits_dtype(jm_dtype dtype)
{
    int size = jm_size_of(dtype);
    return size == 1 ? JM_U8 : size == 2 ? JM_U16 : size == 4 ? JM_U32 : JM_U64;
}

static inline const char *jm_dtype_name(jm_dtype dtype)
{
    return jm_dtypes[dtype].name;
}

/* By the name that torch gives it. `otherwise` when there is none, or `name` is NULL. */
jm_dtype jm_dtype_named(const char *name, jm_dtype otherwise);

/* One value in its dtype's own encoding. Integers are extended to 64 bits by their sign, and floats
 * with zeros, so the low bytes are the element as it lies in (little-endian) memory. */
typedef union jm_scalar {
    int64_t i;
    uint64_t bits;
    float f32;
    double f64;
} jm_scalar;

typedef enum jm_rounding {
    JM_ROUND_EVEN, /* to nearest, ties to even */
    JM_ROUND_AWAY, /* to nearest, ties away from zero */
    JM_ROUND_FLOOR,
    JM_ROUND_CEIL,
    JM_ROUND_TRUNC,
    JM_ROUND_ODD,
    JM_ROUNDING_COUNT
} jm_rounding;

/* Keeps the dtype's low bytes of `bits`, and extends them. A bool becomes 0 or 1. */
jm_scalar jm_scalar_wrap(jm_dtype dtype, uint64_t bits);
jm_scalar jm_scalar_load(jm_dtype dtype, const void *element);
double jm_scalar_to_double(jm_dtype dtype, jm_scalar value);
/* Integers saturate, with 0 for NaN. Floats overflow as IEEE 754 says; float8_e4m3 has no infinity and
 * gives NaN, as torch does. */
jm_scalar jm_scalar_from_double(jm_dtype dtype, double value, jm_rounding rounding);
/* As a C cast: integers wrap, a float is truncated to an integer (saturating) or rounded to even. */
jm_scalar jm_scalar_cast(jm_dtype to, jm_dtype from, jm_scalar value);
/* As the Vector unit's cast: integers saturate, and float32 to float32 rounds to a whole number. */
jm_scalar jm_scalar_convert(jm_dtype to, jm_dtype from, jm_scalar value, jm_rounding rounding);

typedef struct jm_spelling {
    char text[40];
} jm_spelling;

/* The fewest digits that read back as the same value, with a point or an exponent if it is finite. */
jm_spelling jm_spell_real(jm_dtype dtype, jm_scalar value);

#endif
