/* Steps for the expressions and references of a task. */
#include "vm/task_assembler.h"

enum { SCRATCH_LIMIT = 1 << 28, MOST_SHARED_CONSTANTS = 256 };

size_t jm_reserve_scratch(jm_task_assembler *ta, size_t bytes)
{
    size_t first = ta->scratch_bytes;
    ta->scratch_bytes += (size_t)jm_round_up((int64_t)bytes, 64);
    if (ta->scratch_bytes > SCRATCH_LIMIT) {
        jm_fix(jm_refusal(ta->module, JM_CAPACITY, ta->stmt->loc,
                          "this block needs far more registers than exist"),
               "keep large arrays in UB, and use loops in place of repeated code");
        jm_stop(ta->module);
    }
    return first;
}

size_t jm_take_area(jm_task_assembler *ta)
{
    return ta->free_areas.count ? ta->free_areas.items[--ta->free_areas.count]
                                : jm_reserve_scratch(ta, jm_value_area(ta->task));
}

void jm_free_area(jm_task_assembler *ta, size_t area)
{
    if (area)
        JM_PUSH(ta->arena, ta->free_areas, area);
}

int jm_new_value(jm_task_assembler *ta, jm_dtype dtype, bool varies)
{
    size_t area = varies ? jm_take_area(ta) : 0;
    JM_PUSH(ta->arena, ta->task->values, (jm_lanes){.dtype = dtype, .area = area});
    JM_PUSH(ta->arena, ta->is_temporary, true);
    return ta->task->values.count - 1;
}

void jm_release(jm_task_assembler *ta, int value)
{
    if (ta->is_temporary.items[value])
        jm_free_area(ta, ta->task->values.items[value].area);
}

void jm_release_place(jm_task_assembler *ta, const jm_place *place)
{
    jm_release(ta, place->offset);
    jm_release(ta, place->version);
}

void jm_add_step(jm_task_assembler *ta, jm_step step)
{
    step.loc = step.loc ? step.loc : &ta->as->stmt->loc;
    JM_PUSH(ta->arena, *ta->steps, step);
}

/* Adds a step that makes a new value from its args. */
static int derive(jm_task_assembler *ta, jm_step step, jm_dtype dtype)
{
    bool varies = step.kind == JM_STEP_LANE && ta->has_lanes;
    for (int i = 0; i < step.count; i++)
        varies |= jm_varies(ta, step.args[i]);
    step.result = jm_new_value(ta, dtype, varies);
    for (int i = 0; i < step.count; i++)
        jm_release(ta, step.args[i]);
    jm_add_step(ta, step);
    return step.result;
}

/* ---- What the core computes before it issues the task ---- */

typedef struct capture_search {
    const jm_task_assembler *ta;
    bool needs_task;
} capture_search;

static void note_task_value(void *context, const jm_expr *expr)
{
    capture_search *search = context;
    search->needs_task |= expr->kind == JM_EXPR_LOAD || jm_may_divide_by_zero(search->ta->as, expr) ||
                          jm_is_builtin(expr, JM_THREAD_ID) ||
                          (expr->kind == JM_EXPR_VAR && jm_task_value_of(search->ta, expr->var));
}

static bool needs_task(const jm_task_assembler *ta, const jm_expr *expr)
{
    capture_search search = {ta, false};
    jm_visit_expr(&(jm_visitor){&search, .expr = note_task_value}, expr);
    return search.needs_task;
}

static void note_own_variable(void *context, const jm_expr *expr)
{
    capture_search *search = context;
    search->needs_task |= expr->kind == JM_EXPR_VAR && !search->ta->as->vars[expr->var->id].level &&
                          expr->var->kind != JM_VAR_SCALAR && expr->var->kind != JM_VAR_SYMBOL;
}

bool jm_is_fixed_in_task(const jm_task_assembler *ta, const jm_expr *expr)
{
    capture_search search = {ta, needs_task(ta, expr)};
    jm_visit_expr(&(jm_visitor){&search, .expr = note_own_variable}, expr);
    return !search.needs_task;
}

static int capture(jm_task_assembler *ta, const jm_expr *expr)
{
    for (int i = 0; i < ta->captured.count; i++)
        if (jm_same_expr(ta->captured.items[i], expr))
            return ta->task->captures.items[i];
    int value = jm_new_value(ta, expr->dtype, false);
    JM_PUSH(ta->arena, ta->captured, expr);
    JM_PUSH(ta->arena, ta->task->captures, value);
    return value;
}

/* ---- Places ---- */

typedef struct effect_search {
    const jm_buffer *buffer;
    unsigned effects;
} effect_search;

static void note_effect(void *context, const jm_ref *ref, jm_effect effect)
{
    effect_search *search = context;
    search->effects |= jm_may_overlap(ref->buffer, search->buffer) ? effect : 0;
}

static unsigned effects_on(jm_task_assembler *ta, const jm_buffer *buffer)
{
    jm_buffer_use *use = &ta->as->buffers[buffer->storage->id];
    if (use->task != ta->stmt) {
        effect_search search = {buffer, 0};
        jm_visit_block(&(jm_visitor){&search, .ref = note_effect}, &ta->stmt->body);
        use->task = ta->stmt;
        use->task_effects = search.effects;
    }
    return use->task_effects;
}

static int array_for(jm_task_assembler *ta, const jm_buffer *buffer)
{
    const jm_buffer *storage = buffer->storage;
    bool is_captured = ta->as->buffers[storage->id].is_on_core;
    if (is_captured && effects_on(ta, buffer) & JM_WRITES)
        jm_refuse(ta->module, ta->as->stmt->loc,
                  "`%s` belongs to the scalar unit, so vector code cannot write it; use a buffer in UB",
                  buffer->name);
    bool is_per_lane = storage->space == JM_LOCAL && !is_captured;
    if (is_per_lane && jm_size_of(buffer->dtype) != jm_size_of(storage->dtype))
        jm_refuse(ta->module, ta->as->stmt->loc,
                  "a thread's `%s` cannot be viewed with elements of another size", storage->name);
    for (int i = 0; i < ta->task->arrays.count; i++)
        if (ta->task->arrays.items[i].storage == storage)
            return i;

    jm_array array = {storage, .bytes = jm_private_bytes(ta->as, storage),
                      .copies = is_per_lane ? jm_local_copies(ta->task) : 1};
    array.data = jm_reserve_scratch(ta, (size_t)array.bytes * array.copies);
    array.origins =
        jm_reserve_scratch(ta, (size_t)jm_element_count(storage) * array.copies * sizeof(jm_origin));
    JM_PUSH(ta->arena, ta->task->arrays, array);
    return ta->task->arrays.count - 1;
}

static int lane_number(jm_task_assembler *ta, jm_dtype dtype)
{
    return derive(ta, (jm_step){.kind = JM_STEP_LANE}, dtype);
}

static bool has_wide_index(const jm_ref *ref)
{
    bool is_wide = false;
    for (int d = 0; d < ref->buffer->rank; d++)
        is_wide |= ref->start[d]->dtype == JM_I64;
    return is_wide;
}

typedef JM_LIST(jm_addend) addends;

static void add_terms(jm_task_assembler *ta, addends *sum, const jm_expr *expr, uint64_t factor)
{
    bool is_call = expr->kind == JM_EXPR_CALL && needs_task(ta, expr);
    const jm_expr *a = expr->args[0], *b = expr->args[1];
    if (expr->kind == JM_EXPR_CAST && expr->dtype == JM_I64 && a->dtype == JM_I32) {
        add_terms(ta, sum, a, factor);
    } else if (is_call && (expr->fn == JM_FN_ADD || expr->fn == JM_FN_SUB)) {
        add_terms(ta, sum, a, factor);
        add_terms(ta, sum, b, expr->fn == JM_FN_ADD ? factor : 0 - factor);
    } else if (is_call && expr->fn == JM_FN_MUL && (jm_is_const(a, NULL) || jm_is_const(b, NULL))) {
        bool is_first = jm_is_const(a, NULL);
        add_terms(ta, sum, is_first ? b : a, factor * (is_first ? a : b)->value.bits);
    } else {
        jm_addend term = {jm_lane_expr(ta, expr), factor};
        JM_PUSH(ta->arena, *sum, term);
    }
}

/* One step for the whole of offset * copies + lane. As in the passes, an index is taken not to overflow. */
static int address(jm_task_assembler *ta, const jm_expr *offset, int copies)
{
    if (copies == 1 && !needs_task(ta, offset))
        return jm_lane_expr(ta, offset);
    addends sum = {0};
    add_terms(ta, &sum, offset, (uint64_t)copies);
    if (copies > 1) {
        jm_addend lane = {lane_number(ta, JM_I64), 1};
        JM_PUSH(ta->arena, sum, lane);
    }
    bool varies = false;
    JM_EACH (term, sum)
        varies |= jm_varies(ta, term->value);
    int result = jm_new_value(ta, JM_I64, varies);
    JM_EACH (term, sum)
        jm_release(ta, term->value);
    jm_add_step(ta, (jm_step){JM_STEP_SUM, .result = result, sum.count, .addends = sum.items});
    return result;
}

jm_place jm_lane_place(jm_task_assembler *ta, const jm_ref *ref)
{
    ref = jm_stored_element(ta->as, ref);
    jm_place place = {.buffer = ref->buffer,
                      .dtype = ref->buffer->dtype,
                      .array = -1,
                      .is_stable = !(effects_on(ta, ref->buffer) & JM_WRITES)};
    if (ref->buffer->space == JM_REGISTERS && ta->task->kind == JM_TASK_SIMD)
        jm_place_registers(ta, &place);
    else if (jm_is_private(ref->buffer))
        place.array = array_for(ta, ref->buffer);
    else
        place.placement = jm_placement_of(ta->as, ref->buffer);
    if (ref->slot)
        place.version = jm_lasting_expr(ta, jm_cast(ta->module, JM_I64, ref->slot));

    int copies = place.array < 0 ? 1 : ta->task->arrays.items[place.array].copies;
    const jm_expr *offset = jm_cast(ta->module, JM_I64, jm_offset(ta->module, ref));
    if (copies > 1 && has_wide_index(ref)) /* so that the product cannot wrap back into the array */
        offset = jm_binary(ta->module, JM_FN_MAX,
                           jm_binary(ta->module, JM_FN_MIN, offset, jm_int(ta->module, INT32_MAX)),
                           jm_int(ta->module, INT32_MIN));
    place.offset = address(ta, offset, copies);
    return place;
}

/* ---- Expressions ---- */

static int load(jm_task_assembler *ta, const jm_ref *element)
{
    jm_step step = {JM_STEP_LOAD, .place = jm_lane_place(ta, element)};
    if (step.place.register_count)
        jm_refuse(ta->module, ta->as->stmt->loc, "single lanes of `%s` cannot be read; store it to UB first",
                  element->buffer->name);
    jm_assemble_watch(ta, &step.place, 0);
    step.result = jm_new_value(ta, element->buffer->dtype,
                               jm_varies(ta, step.place.offset) || jm_varies(ta, step.place.version));
    jm_release_place(ta, &step.place);
    jm_add_step(ta, step);
    return step.result;
}

static int side(jm_task_assembler *ta, const jm_expr *expr, jm_steps *steps)
{
    jm_steps *outer = ta->steps;
    ta->steps = steps;
    int value = jm_lane_expr(ta, expr);
    ta->steps = outer;
    return value;
}

static int selection(jm_task_assembler *ta, const jm_expr *expr)
{
    jm_step step = {JM_STEP_SELECT, .count = 3, .args = {jm_lane_expr(ta, expr->args[0])}};
    step.area = jm_varies(ta, step.args[0]) ? jm_take_area(ta) : 0;
    step.args[1] = side(ta, expr->args[1], &step.body);
    step.args[2] = side(ta, expr->args[2], &step.otherwise);
    int value = derive(ta, step, expr->dtype);
    jm_free_area(ta, step.area);
    return value;
}

/* A shift or a mask where the divisor is a power of two. */
static const jm_expr *without_division(const jm_task_assembler *ta, const jm_expr *expr)
{
    int64_t divisor;
    if (expr->kind != JM_EXPR_CALL || (expr->fn != JM_FN_FLOORDIV && expr->fn != JM_FN_FLOORMOD) ||
        !jm_is_const(expr->args[1], &divisor) || divisor < 2 || divisor & (divisor - 1))
        return expr;
    bool is_quotient = expr->fn == JM_FN_FLOORDIV;
    jm_scalar operand = {.i = is_quotient ? __builtin_ctzll((uint64_t)divisor) : divisor - 1};
    return jm_binary(ta->module, is_quotient ? JM_FN_SHR : JM_FN_AND, expr->args[0],
                     jm_const(ta->module, expr->dtype, operand));
}

/* Each has one value, which keeps the table that every run of the task copies short. */
static int constant(jm_task_assembler *ta, const jm_expr *expr)
{
    JM_EACH (known, ta->constants) {
        const jm_lanes *value = &ta->task->values.items[*known];
        if (value->dtype == expr->dtype && value->first.bits == expr->value.bits)
            return *known;
    }
    int value = jm_new_value(ta, expr->dtype, false);
    ta->task->values.items[value].first = expr->value;
    if (ta->constants.count < MOST_SHARED_CONSTANTS)
        JM_PUSH(ta->arena, ta->constants, value);
    return value;
}

int jm_lane_expr(jm_task_assembler *ta, const jm_expr *expr)
{
    if (expr->kind == JM_EXPR_CONST)
        return constant(ta, expr);
    if (!needs_task(ta, expr))
        return capture(ta, expr);
    expr = without_division(ta, expr);

    jm_step step = {.kind = expr->kind == JM_EXPR_CAST ? JM_STEP_CAST : JM_STEP_BITCAST,
                    .count = expr->arg_count};
    switch (expr->kind) {
    case JM_EXPR_VAR:
        return jm_task_value_of(ta, expr->var);
    case JM_EXPR_BUILTIN:
        return lane_number(ta, expr->dtype);
    case JM_EXPR_LOAD:
        return load(ta, expr->ref);
    case JM_EXPR_SELECT:
        return selection(ta, expr);
    case JM_EXPR_CALL:
        step.kind = JM_STEP_MAP;
        step.fn = expr->fn;
        break;
    default:
        break;
    }
    ta->as->guesses += jm_may_guard(expr);
    for (int i = 0; i < expr->arg_count; i++)
        step.args[i] = jm_lane_expr(ta, expr->args[i]);
    ta->as->guesses -= jm_may_guard(expr);
    if (jm_may_divide_by_zero(ta->as, expr))
        jm_add_step(ta, (jm_step){JM_STEP_DIVISOR, .args = {step.args[1]}});
    return derive(ta, step, expr->dtype);
}

int jm_lasting_expr(jm_task_assembler *ta, const jm_expr *expr)
{
    int value = jm_lane_expr(ta, expr);
    if (expr->kind == JM_EXPR_VAR && expr->var->kind == JM_VAR_CELL)
        return derive(ta, (jm_step){JM_STEP_BITCAST, .count = 1, .args = {value}}, expr->dtype);
    if (expr->kind == JM_EXPR_LOAD) {
        jm_step *step = &ta->steps->items[ta->steps->count - 1];
        step->copies = !step->place.is_stable;
    }
    return value;
}
