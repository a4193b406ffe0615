/* Reductions. Those that the VM has, under a mask of leading lanes, are its instructions. A routine does the
 * rest, and sums in the same order. */
#include "ascendc/vector.h"

#include <math.h>

typedef struct reduction {
    jumar_ac_operand dst, src;
    jumar_ac_scope scope;
    jumar_ac_order order;
    int kind; /* sum, max or min, as the op table orders them */
} reduction;

static int kind_of(jumar_ac_function function)
{
    return function == JUMAR_AC_ADD ? 0 : function == JUMAR_AC_MAX ? 1 : 2;
}

/* The elements that one result takes. */
static int64_t record_length(jumar_ac_order order, int size)
{
    return order == JUMAR_AC_ONLY_VALUE ? 1 : order == JUMAR_AC_ONLY_INDEX ? jm_ceil_div(4, size) : 2;
}

/* The lanes that give one result, and the elements in a unit of dstRepStride. */
static int64_t group_lanes(jumar_ac_scope scope, int size)
{
    return scope == JUMAR_AC_EACH_PAIR ? 2
                                       : (scope == JUMAR_AC_EACH_BLOCK ? JM_AC_BLOCK : JM_AC_REPEAT) / size;
}

static int64_t results_per_repeat(jumar_ac_scope scope, jumar_ac_order order, int size)
{
    return JM_AC_REPEAT / size / group_lanes(scope, size) * record_length(order, size);
}

/* ---- The routine ---- */

enum { DST, SRC, MASK_LOW, MASK_HIGH, REPEATS, TAIL, BLOCK_STRIDE, REPEAT_STRIDE, DST_STRIDE, SCOPE, ORDER };

/* Values in the working dtype, and the position that each had. */
typedef struct gathered {
    jm_elements values;
    int64_t *positions;
} gathered;

static void gather_lanes(jm_op_job *job, gathered *into, int64_t repeat, int64_t first, int64_t end,
                         int64_t origin)
{
    jm_dtype dtype = jm_dtype_of(job, SRC);
    int64_t c0 = JM_AC_BLOCK / jm_size_of(dtype);
    jm_ac_mask mask = {{(uint64_t)jm_int_of(job, MASK_LOW), (uint64_t)jm_int_of(job, MASK_HIGH)},
                       repeat < jm_int_of(job, REPEATS) ? jm_repeat_elements(dtype) : jm_int_of(job, TAIL),
                       0,
                       0};
    uint8_t *mark = job->free;
    for (int64_t lane = first, run; lane < end; lane += jm_max(run, 1), job->free = mark) {
        for (run = 0; lane + run < end && jm_ac_is_on(&mask, lane + run) && (!run || (lane + run) % c0);
             run++)
            into->positions[into->values.count + run] = origin + lane + run;
        int64_t block = repeat * jm_int_of(job, REPEAT_STRIDE) + lane / c0 * jm_int_of(job, BLOCK_STRIDE);
        jm_elements read = jm_read(job, SRC, jm_consecutive(block * c0 + lane % c0, run));
        read = jm_converted(job, &read, into->values.dtype);
        jm_move_elements(&into->values, into->values.count, &read, 0, run);
        into->values.count += run;
    }
}

static uint64_t position_of(jm_op_job *job, const gathered *all, const jm_elements *extreme)
{
    const double *values = (double *)jm_converted(job, &all->values, JM_F64).data;
    double wanted = *(double *)jm_converted(job, extreme, JM_F64).data;
    int64_t i = 0;
    while (i < all->values.count - 1 && values[i] != wanted && !isnan(values[i]))
        i++;
    return (uint64_t)all->positions[i];
}

/* A group with no lane on leaves its result alone. */
static void write_result(jm_op_job *job, gathered *all, int64_t at)
{
    if (!all->values.count)
        return;
    jumar_ac_order order = (jumar_ac_order)jm_int_of(job, ORDER);
    jm_dtype dtype = jm_dtype_of(job, DST);
    size_t size = (size_t)jm_size_of(dtype);
    uint8_t *mark = job->free;
    jm_elements result = jm_new_elements(job, all->values.dtype, 1, false);
    jm_elements record = jm_new_elements(job, dtype, record_length(order, (int)size), true);
    jm_fold(job, result.data, result.dtype, all->values.data, all->values.count);
    uint64_t position = order == JUMAR_AC_ONLY_VALUE ? 0 : position_of(job, all, &result);
    if (order == JUMAR_AC_ONLY_INDEX)
        memcpy(record.data, &position, (size_t)record.count * size);
    else
        memcpy(record.data + (order == JUMAR_AC_INDEX_VALUE) * size, jm_converted(job, &result, dtype).data,
               size);
    if (order <= JUMAR_AC_INDEX_VALUE)
        memcpy(record.data + (order == JUMAR_AC_VALUE_INDEX) * size, &position, size);
    jm_set_origins(&record, jm_any_origin(&all->values));
    jm_write(job, DST, jm_consecutive(at, record.count), &record);
    all->values.count = 0;
    job->free = mark;
}

static int64_t run_reduction(jm_op_job *job, jm_ac_core *core)
{
    (void)core;
    jumar_ac_scope scope = (jumar_ac_scope)jm_int_of(job, SCOPE);
    jumar_ac_order order = (jumar_ac_order)jm_int_of(job, ORDER);
    int size = jm_size_of(jm_dtype_of(job, SRC));
    int64_t lanes = JM_AC_REPEAT / size, group = group_lanes(scope, size);
    int64_t repeats = jm_int_of(job, REPEATS) + (jm_int_of(job, TAIL) > 0);
    bool is_whole = scope == JUMAR_AC_ALL_REPEATS;
    int64_t most = is_whole ? repeats * lanes : lanes;
    gathered all = {jm_new_elements(job, jm_working_dtype(jm_dtype_of(job, SRC)), most, true),
                    jm_take(job, most * 8)};
    all.values.count = 0;
    for (int64_t r = 0; r < repeats; r++) {
        int64_t first = r * jm_int_of(job, DST_STRIDE) * results_per_repeat(scope, order, size);
        for (int64_t lane = 0; lane < lanes; lane += group) {
            gather_lanes(job, &all, r, lane, lane + group, is_whole ? r * lanes : 0);
            if (!is_whole)
                write_result(job, &all, first + lane / group);
        }
    }
    write_result(job, &all, 0);
    return repeats * JM_AC_REPEAT;
}

/* ---- Choosing ---- */

static void add_pairs(jm_ac_core *core, const reduction *r, int64_t count, int64_t repeats)
{
    int64_t size = jm_ac_size(r->src.tensor), pitch = r->src.repeat_stride * JM_AC_BLOCK / size;
    JM_AC_ISSUE(
        core, JM_OP_ADD,
        jm_ac_window(r->dst.tensor, repeats, count / 2, r->dst.repeat_stride * JM_AC_REPEAT / 2 / size, 1),
        jm_ac_window(r->src.tensor, repeats, count / 2, pitch, 2),
        jm_ac_window(jm_ac_after(r->src.tensor, size), repeats, count / 2, pitch, 2));
}

static bool try_instruction(jm_ac_core *core, const reduction *r, const jm_ac_mask *mask)
{
    int64_t count = jm_ac_leading_lanes(mask);
    if (count < 0 || mask->tail || !jm_is_float((jm_dtype)r->src.tensor.dtype))
        return false;
    jm_operand dst = jm_ac_row(r->dst.tensor, 1), src = jm_ac_row(r->src.tensor, 1);
    jm_operand operands[] = {dst,
                             src,
                             jm_ac_int(count),
                             jm_ac_int(mask->repeats),
                             jm_ac_int(r->dst.repeat_stride),
                             jm_ac_int(r->src.block_stride),
                             jm_ac_int(r->src.repeat_stride),
                             jm_ac_int(r->order)};
    if (r->scope == JUMAR_AC_EACH_BLOCK)
        jm_ac_issue(core, (jm_op)(JM_OP_BLOCK_SUM + r->kind), JM_PIPE_S, operands, JM_COUNT(operands) - 1);
    else if (r->scope == JUMAR_AC_EACH_REPEAT)
        jm_ac_issue(core, (jm_op)(JM_OP_REPEAT_SUM + r->kind), JM_PIPE_S, operands,
                    JM_COUNT(operands) - !r->kind);
    else if (r->scope == JUMAR_AC_ALL_REPEATS && r->kind == 0)
        JM_AC_ISSUE(core, JM_OP_STRIDED_SUM, dst, src, operands[2], operands[3],
                    jm_ac_int(r->src.repeat_stride));
    else if (r->scope == JUMAR_AC_EACH_PAIR && count % 2 == 0 && r->src.block_stride == 1 &&
             r->dst.repeat_stride)
        add_pairs(core, r, count, mask->repeats);
    else
        return false;
    return true;
}

static void reduce_rows(jm_ac_core *core, int kind, jumar_ac_tensor dst, jm_operand src, int axis)
{
    JM_AC_ISSUE(core, (jm_op)(JM_OP_REDUCE_SUM + kind), jm_ac_row(dst, axis ? src.view.rows : src.view.cols),
                src, jm_ac_int(axis), jm_ac_int(false));
}

void jumar_ac_reduce(JUMAR_AC_VECTOR, jumar_ac_function function, jumar_ac_scope scope, jumar_ac_order order)
{
    jm_ac_core *core = jm_ac_enter_on(at, JM_VECTOR);
    if (!core)
        return;
    reduction r = {.dst = {jm_ac_find(core, &operands[0].tensor, JM_BIT(JM_UB)), 1,
                           jm_ac_field(core, "dstRepStride", operands[0].repeat_stride, 16)},
                   .src = jm_ac_admit_operand(core, &operands[1], 16, 16),
                   .scope = scope,
                   .order =
                       function == JUMAR_AC_ADD || scope < JUMAR_AC_EACH_REPEAT ? JUMAR_AC_ONLY_VALUE : order,
                   .kind = kind_of(function)};
    jm_dtype dtype = (jm_dtype)r.src.tensor.dtype;
    int size = jm_size_of(dtype);
    if (!(JM_NUMBERS & JM_BIT(dtype)) || size == 1 || r.order > JUMAR_AC_ONLY_INDEX)
        jm_ac_refuse(core, JM_INVALID, "cast to half or float", "there is no such reduction of %s",
                     jm_dtype_name(dtype));
    jm_ac_check_dtype(core, "reduction", dtype, JM_AC_REALS);
    jm_ac_check_alignment(core, &r.dst.tensor,
                          (int)jm_min(JM_AC_BLOCK, results_per_repeat(scope, r.order, size) * size));
    jm_ac_check_held(core, &r.dst.tensor);
    jm_ac_mask mask = jm_ac_take_mask(core, lanes, size);
    if (!mask.repeats && !mask.tail)
        return;
    if (scope == JUMAR_AC_ALL_REPEATS && function == JUMAR_AC_ADD)
        core->latest_sum = r.dst.tensor;
    if (lanes->form == JUMAR_AC_COUNTED && scope == JUMAR_AC_ALL_REPEATS && r.order == JUMAR_AC_ONLY_VALUE)
        reduce_rows(core, r.kind, r.dst.tensor, jm_ac_row(r.src.tensor, lanes->count), 1);
    else if (!try_instruction(core, &r, &mask))
        jm_ac_issue_routine(core, run_reduction, (jm_op)(JM_OP_REDUCE_SUM + r.kind),
                            JM_AC_OPERANDS(jm_ac_row(r.dst.tensor, 1), jm_ac_row(r.src.tensor, 1),
                                           jm_ac_int((int64_t)mask.bits[0]), jm_ac_int((int64_t)mask.bits[1]),
                                           jm_ac_int(mask.repeats), jm_ac_int(mask.tail),
                                           jm_ac_int(r.src.block_stride), jm_ac_int(r.src.repeat_stride),
                                           jm_ac_int(r.dst.repeat_stride), jm_ac_int(scope),
                                           jm_ac_int(r.order)));
}

uint64_t jumar_ac_latest_sum(jumar_ac_site at)
{
    jm_ac_core *core = jm_ac_enter_on(at, JM_VECTOR);
    if (!core)
        return 0;
    if (!core->latest_sum.buffer)
        jm_ac_refuse(core, JM_UNINITIALIZED, "call it straight after ReduceSum",
                     "nothing has been summed yet");
    jm_ac_order(core, JM_PIPE_V, JM_PIPE_S);
    return jumar_ac_load(at, &core->latest_sum, 0);
}

void jumar_ac_reduce_axis(JUMAR_AC_DST_SRC, jumar_ac_function function, int axis, const uint32_t *shape,
                          int pads_rows)
{
    jm_ac_core *core = jm_ac_enter_on(at, JM_VECTOR);
    if (!core)
        return;
    jumar_ac_tensor to = jm_ac_in_ub(core, dst), from = jm_ac_in_ub(core, src);
    int64_t pitch = jm_round_up(shape[1], pads_rows ? JM_AC_BLOCK / jm_ac_size(from) : 1);
    jm_ac_check_dtype(core, "reduction", (jm_dtype)from.dtype, JM_AC_REALS);
    reduce_rows(core, kind_of(function), to, jm_ac_window(from, shape[0], shape[1], pitch, 1), axis);
}
