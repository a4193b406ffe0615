/* Arithmetic on a batch: once for uniform values, on coefficients for linear ones, else lane by lane. */
#include "vm/lanes.h"

enum { SHORT_ROW = 32 }; /* packing rows shorter than this costs less than a call for each */

static const jm_lanes *arg(const jm_batch *batch, const jm_step *step, int index)
{
    return &batch->values[step->args[index]];
}

static void map_uniform(const jm_batch *batch, const jm_step *step, jm_lanes *result)
{
    jm_scalar args[3] = {{0}};
    for (int i = 0; i < step->count; i++)
        args[i] = arg(batch, step, i)->first;
    jm_dtype from = arg(batch, step, 0)->dtype;
    jm_set_uniform(result,
                   step->kind == JM_STEP_CAST ? jm_apply_cast(batch->tiles, result->dtype, from, args[0])
                                              : jm_apply_fn(batch->tiles, step->fn, from, args),
                   0);
}

typedef struct line {
    int64_t first, pitch, step;
} line;

static int64_t extreme(const jm_batch *batch, line a, int64_t (*choose)(int64_t, int64_t))
{
    return a.first + choose(a.pitch * (batch->rows - 1), 0) + choose(a.step * (batch->cols - 1), 0);
}

static bool set_line(const jm_batch *batch, jm_lanes *result, line a)
{
    return jm_set_linear(batch, result, a.first, a.pitch, a.step);
}

static bool scale(const jm_batch *batch, jm_lanes *result, line a, int64_t factor)
{
    return !__builtin_mul_overflow(a.first, factor, &a.first) &&
           !__builtin_mul_overflow(a.pitch, factor, &a.pitch) &&
           !__builtin_mul_overflow(a.step, factor, &a.step) && set_line(batch, result, a);
}

static int64_t floor_div(int64_t a, int64_t b)
{
    return a / b - (a % b < 0);
}

/* Linear when what the divisor leaves of the strides never carries into the quotient. */
static bool divide(const jm_batch *batch, jm_lanes *result, line a, int64_t divisor, bool wants_quotient)
{
    if (divisor <= 0)
        return false;
    line quotient = {floor_div(a.first, divisor), a.pitch / divisor, a.step / divisor};
    line rest = {a.first - quotient.first * divisor, a.pitch % divisor, a.step % divisor};
    return extreme(batch, rest, jm_min) >= 0 && extreme(batch, rest, jm_max) < divisor &&
           set_line(batch, result, wants_quotient ? quotient : rest);
}

/* Comparisons, min and max, when a - b has one sign in all lanes. */
static bool order(const jm_batch *batch, jm_lanes *result, jm_fn fn, line a, line b)
{
    line difference = {a.first - b.first, a.pitch - b.pitch, a.step - b.step};
    int64_t least = extreme(batch, difference, jm_min), most = extreme(batch, difference, jm_max);
    if (fn == JM_FN_MIN || fn == JM_FN_MAX)
        return (most <= 0 || least >= 0) && set_line(batch, result, (most <= 0) == (fn == JM_FN_MIN) ? a : b);
    jm_scalar zero = {0}, at_least = jm_integer_fn(fn, JM_I64, (jm_scalar){.i = least}, zero, zero);
    if (at_least.i != jm_integer_fn(fn, JM_I64, (jm_scalar){.i = most}, zero, zero).i ||
        ((fn == JM_FN_EQ || fn == JM_FN_NE) && least < 0 && most > 0))
        return false;
    jm_set_uniform(result, at_least, 0);
    return true;
}

static bool as_line(const jm_lanes *value, line *out)
{
    *out = (line){value->first.i, value->pitch, value->step};
    return value->spread == JM_LINEAR ||
           (value->spread == JM_UNIFORM && !jm_is_float(value->dtype) && value->first.i >= INT32_MIN &&
            value->first.i < INT64_C(1) << 48 && (value->dtype != JM_U64 || value->first.i >= 0));
}

static bool map_linear(const jm_batch *batch, const jm_step *step, jm_lanes *result)
{
    line a, b = {0};
    if (!as_line(arg(batch, step, 0), &a) || (step->count > 1 && !as_line(arg(batch, step, 1), &b)))
        return false;
    if (step->kind == JM_STEP_CAST)
        return !jm_is_float(result->dtype) && result->dtype != JM_BOOL && set_line(batch, result, a);
    bool by_constant = !b.pitch && !b.step, is_shift = by_constant && b.first >= 0 && b.first < 32;
    switch (step->fn) {
    case JM_FN_ADD:
        return set_line(batch, result, (line){a.first + b.first, a.pitch + b.pitch, a.step + b.step});
    case JM_FN_SUB:
        return set_line(batch, result, (line){a.first - b.first, a.pitch - b.pitch, a.step - b.step});
    case JM_FN_MUL:
        return by_constant ? scale(batch, result, a, b.first)
                           : !a.pitch && !a.step && scale(batch, result, b, a.first);
    case JM_FN_NEG:
        return scale(batch, result, a, -1);
    case JM_FN_SHL:
        return is_shift && scale(batch, result, a, INT64_C(1) << b.first);
    case JM_FN_SHR:
        return is_shift && divide(batch, result, a, INT64_C(1) << b.first, true);
    case JM_FN_AND:
        return by_constant && !(b.first & (b.first + 1)) && divide(batch, result, a, b.first + 1, false);
    case JM_FN_FLOORDIV:
    case JM_FN_FLOORMOD:
        return by_constant && divide(batch, result, a, b.first, step->fn == JM_FN_FLOORDIV);
    default:
        return (jm_fns[step->fn].is_test || step->fn == JM_FN_MIN || step->fn == JM_FN_MAX) &&
               order(batch, result, step->fn, a, b);
    }
}

/* Most maps are one call, on values that are uniform or lie lane after lane. */
static bool try_one_call(const jm_batch *batch, const jm_step *step, uint8_t *to, int64_t pitch)
{
    jm_input inputs[3];
    if (step->kind != JM_STEP_MAP || (batch->rows > 1 && pitch != batch->cols))
        return false;
    for (int i = 0; i < step->count; i++) {
        const jm_lanes *value = arg(batch, step, i);
        bool is_dense =
            value->spread == JM_VARYING && value->step == 1 && (batch->rows == 1 || value->pitch == pitch);
        if (!is_dense && value->spread != JM_UNIFORM)
            return false;
        inputs[i] = (jm_input){is_dense ? (const void *)value->data : &value->first, !is_dense};
    }
    batch->tiles->find_map(step->fn, arg(batch, step, 0)->dtype)(to, inputs, batch->lanes);
    return true;
}

static __attribute__((noinline)) void map_by_rows(const jm_batch *batch, const jm_step *step, uint8_t *to,
                                                  int64_t pitch)
{
    const jm_lanes *result = &batch->values[step->result];
    jm_dtype from = arg(batch, step, 0)->dtype;
    jm_input inputs[3] = {{0}};
    int64_t pitches[3] = {0};
    bool has_long_rows = batch->rows > 1 && batch->cols >= SHORT_ROW;
    bool by_rows = batch->rows > 1 && pitch != batch->cols;
    for (int i = 0; i < step->count; i++) {
        const jm_lanes *value = arg(batch, step, i);
        bool repeats = value->step == 0 && step->kind == JM_STEP_MAP;
        if (value->spread == JM_UNIFORM) {
            inputs[i] = (jm_input){&value->first, true};
        } else if (value->spread == JM_VARYING && has_long_rows && (value->step == 1 || repeats)) {
            inputs[i] = (jm_input){value->data, repeats};
            pitches[i] = value->pitch;
            by_rows |= repeats || value->pitch != batch->cols;
        } else {
            inputs[i] = (jm_input){jm_dense(batch, value, jm_spare(batch, i)), false};
            pitches[i] = batch->cols;
        }
    }

    jm_map_kernel *kernel = step->kind == JM_STEP_MAP ? batch->tiles->find_map(step->fn, from) : NULL;
    int count = by_rows ? batch->cols : batch->lanes;
    for (int r = 0, rows = by_rows ? batch->rows : 1; r < rows; r++) {
        jm_input row[3] = {{0}};
        for (int i = 0; i < step->count; i++)
            row[i] = (jm_input){(const uint8_t *)inputs[i].data + r * pitches[i] * jm_size_of(from),
                                inputs[i].is_uniform};
        uint8_t *out = to + r * pitch * jm_size_of(result->dtype);
        if (kernel)
            kernel(out, row, count);
        else
            batch->tiles->cast(out, result->dtype, row[0].data, from, count);
    }
}

void jm_map_into(const jm_batch *batch, const jm_step *step, uint8_t *to, int64_t pitch)
{
    if (!try_one_call(batch, step, to, pitch))
        map_by_rows(batch, step, to, pitch);
}

/* What the arguments have in common. */
typedef struct survey {
    bool by_row, by_col, is_varying, has_origins;
    jm_origin origin;
} survey;

static survey survey_args(const jm_batch *batch, const jm_step *step)
{
    survey all = {0};
    for (int i = step->count; i-- > 0;) {
        const jm_lanes *value = arg(batch, step, i);
        all.by_row |= value->pitch != 0;
        all.by_col |= value->step != 0;
        all.is_varying |= value->spread == JM_VARYING;
        all.has_origins |= value->origins != NULL;
        all.origin = value->origin ? value->origin : all.origin;
    }
    return all;
}

bool jm_can_map_in_place(const jm_batch *batch, const jm_step *step)
{
    survey all = survey_args(batch, step);
    return all.is_varying && all.by_col && !all.has_origins && !all.origin;
}

static const jm_origin *join_origins(const jm_batch *batch, const jm_step *step, jm_origin *origins)
{
    for (int lane = 0; lane < batch->lanes; lane++) {
        jm_origin origin = 0;
        for (int i = 0; i < step->count && !origin; i++)
            origin = jm_origin_at(arg(batch, step, i), lane);
        origins[lane] = origin;
    }
    return origins;
}

/* A value that depends on the row alone, or on the column alone, is computed once for each. */
static void map_varying(jm_batch *batch, const jm_step *step, jm_lanes *result, survey all)
{
    uint8_t *own = batch->scratch + result->area;
    const jm_origin *origins =
        all.has_origins ? join_origins(batch, step, jm_area_origins(batch, own)) : NULL;
    int rows = batch->rows, cols = batch->cols, own_cols = all.by_col ? cols : 1;
    jm_shape_batch(batch, all.by_row ? rows : 1, own_cols);
    jm_map_into(batch, step, own, own_cols);
    jm_shape_batch(batch, rows, cols);
    jm_set_varying(batch, result);
    result->pitch = all.by_row ? own_cols : 0;
    result->step = all.by_col;
    result->origins = origins;
}

/* What a loop does on every trip. */
static bool map_counter(const jm_batch *batch, const jm_step *step, jm_lanes *result)
{
    const jm_lanes *a = arg(batch, step, 0), *b = arg(batch, step, 1);
    if (a->dtype != JM_I32 || a->spread != JM_UNIFORM || b->spread != JM_UNIFORM ||
        (step->fn != JM_FN_ADD && step->fn != JM_FN_LT && step->fn != JM_FN_MUL))
        return false;
    int64_t x = a->first.i, y = b->first.i;
    jm_set_uniform(
        result,
        (jm_scalar){.i = step->fn == JM_FN_LT ? x < y : (int32_t)(step->fn == JM_FN_ADD ? x + y : x * y)},
        a->origin ? a->origin : b->origin);
    return true;
}

void jm_run_map(jm_batch *batch, const jm_step *step)
{
    jm_lanes *result = &batch->values[step->result];
    if (map_counter(batch, step, result))
        return;
    survey all = survey_args(batch, step);
    if (!all.is_varying && !all.by_row && !all.by_col)
        map_uniform(batch, step, result);
    else if (all.is_varying || !map_linear(batch, step, result))
        map_varying(batch, step, result, all);
    result->origin = all.origin;
}
