#include "ir/depend.h"

#include "ir/claims.h"
#include "ir/flow.h"

/* Beyond any memory, and far enough from overflow that two can be added. */
#define FAR (INT64_C(1) << 56)

enum { ANY_DISTANCE = -1 };

static bool note_declaration(void *context, jm_stmt *stmt)
{
    jm_dependences *self = context;
    if (stmt->kind == JM_LET || stmt->kind == JM_FOR)
        self->declaration[stmt->var->id] = stmt;
    if (jm_is_op(stmt, JM_OP_CLAIM) && self->claims.count < JM_MAX_CLAIMS)
        JM_PUSH(self->facts.module->arena, self->claims, stmt);
    return true;
}

jm_dependences jm_gather_dependences(jm_module *module, const jm_kernel *kernel)
{
    jm_dependences self = {.facts = jm_gather_facts(module, kernel),
                           .declaration = JM_NEW_ARRAY(module->arena, const jm_stmt *, module->vars.count)};
    jm_visit_block(&(jm_visitor){&self, .stmt = note_declaration}, &kernel->body);
    return self;
}

typedef struct variance {
    const jm_dependences *dependences;
    const jm_stmt *within;
    bool varies;
} variance;

static void note_variance(void *context, const jm_expr *expr)
{
    variance *self = context;
    if (expr->kind == JM_EXPR_VAR && expr->var->id < self->dependences->facts.count) {
        const jm_stmt *declaration = self->dependences->declaration[expr->var->id];
        self->varies = self->varies || expr->var->kind == JM_VAR_CELL ||
                       (declaration && jm_contains(self->within, declaration));
    }
    self->varies |= expr->kind == JM_EXPR_LOAD || jm_is_builtin(expr, JM_THREAD_ID);
}

static bool varies_within(const jm_dependences *dependences, const jm_expr *expr, const jm_stmt *stmt)
{
    variance self = {dependences, stmt, false};
    jm_visit_expr(&(jm_visitor){&self, .expr = note_variance}, expr);
    return self.varies;
}

static int64_t bounded(double value)
{
    if (value < (double)-FAR)
        return -FAR;
    return value > (double)FAR ? FAR : (int64_t)value;
}

static void widen(jm_footprint *print, jm_range range, int64_t factor)
{
    double a = (double)range.least * (double)factor, b = (double)range.most * (double)factor;
    print->least = bounded((double)print->least + (a < b ? a : b));
    print->end = bounded((double)print->end + (a < b ? b : a));
}

/* Moves a term of the base into the bounds. */
static void fold_term(const jm_facts *facts, jm_footprint *print, int index)
{
    struct jm_term term = print->base.terms[index];
    print->base.terms[index] = print->base.terms[--print->base.count];
    widen(print, jm_range_of(facts, term.atom), term.factor);
}

static void widen_by_axis(const jm_facts *facts, jm_footprint *print, const jm_expr *count,
                          const jm_expr *stride)
{
    int64_t steps = jm_max(jm_min(jm_range_of(facts, count).most, FAR), 1) - 1;
    jm_range reach = jm_range_of(facts, stride);
    widen(print, (jm_range){jm_min(reach.least, 0), jm_max(reach.most, 0)},
          steps * jm_size_of(print->buffer->dtype));
}

/* ---- Footprints ---- */

typedef struct collector {
    const jm_dependences *dependences;
    const jm_stmt *outermost, *stmt;
    const jm_stmt *task;
    jm_core_kind core;
    uint32_t claims; /* that speak of the outermost statement's block */
    jm_footprints found;
} collector;

static jm_pipe pipe_of(const collector *self, const jm_ref *ref)
{
    if (self->task)
        return self->task->task == JM_TASK_SCALAR ? JM_PIPE_S : JM_PIPE_V;
    if (jm_is_op(self->stmt, JM_OP_GEMM) && ref->buffer->space == JM_L1)
        return JM_PIPE_MTE1; /* its steps load L0A and L0B */
    return ref->kind == JM_ELEMENT ? JM_PIPE_S : jm_ops[self->stmt->op].pipe;
}

static jm_footprint footprint_of(const collector *self, const jm_ref *ref, jm_effect effect)
{
    const jm_facts *facts = &self->dependences->facts;
    const jm_buffer *storage = ref->buffer->storage;
    int size = jm_size_of(ref->buffer->dtype);
    int64_t version_bytes = storage->space == JM_GM ? FAR : jm_version_bytes(storage);
    jm_footprint print = {pipe_of(self, ref), effect, ref->buffer, .end = size};

    /* What an operation of these forms touches is known only when it runs. */
    jm_form form = ref->kind == JM_ELEMENT ? JM_FORM_MAP : jm_ops[self->stmt->op].form;
    jm_linear offset = jm_linear_of(facts, jm_offset(facts->module, ref));
    bool is_exact = form != JM_FORM_IRREGULAR && form != JM_FORM_SIMD && form != JM_FORM_DEBUG &&
                    jm_add_linear(&print.base, &offset, size);
    if (is_exact && ref->kind == JM_WINDOW) {
        widen_by_axis(facts, &print, ref->rows, ref->pitch);
        widen_by_axis(facts, &print, ref->cols, ref->step);
    }
    for (int i = is_exact ? print.base.count : 0; i-- > 0;)
        if (varies_within(self->dependences, print.base.terms[i].atom, self->outermost))
            fold_term(facts, &print, i);
    widen(&print, (jm_range){print.base.constant, print.base.constant}, 1);
    print.base.constant = 0;
    /* An index that nothing bounds is taken to stay in its buffer. */
    if (!is_exact || (storage->space != JM_GM && print.end - print.least > 16 * version_bytes))
        print = (jm_footprint){print.pipe, effect, ref->buffer, .end = version_bytes};

    jm_linear slot = ref->slot ? jm_linear_of(facts, ref->slot) : (jm_linear){0};
    if (ref->slot && (varies_within(self->dependences, ref->slot, self->outermost) ||
                      !jm_add_linear(&print.base, &slot, version_bytes)))
        print = (jm_footprint){print.pipe, effect, ref->buffer,
                               .end = bounded((double)version_bytes * storage->versions)};
    return print;
}

static void collect_ref(void *context, const jm_ref *ref, jm_effect effect)
{
    collector *self = context;
    if (effect == JM_NO_EFFECT || (int)ref->buffer->space >= JM_MEMORY_COUNT)
        return;
    jm_footprint print = footprint_of(self, ref, effect);
    print.core = self->core;
    print.claims = jm_claims_naming(self->dependences, self->claims, ref);
    /* Merging neighbours keeps the summary of a large loop short. */
    JM_EACH (known, self->found) {
        jm_linear difference = known->base;
        if (known->buffer == print.buffer && known->pipe == print.pipe && known->effect == effect &&
            known->core == print.core && known->claims == print.claims &&
            jm_add_linear(&difference, &print.base, -1) && !difference.count && !difference.constant) {
            known->least = jm_min(known->least, print.least);
            known->end = jm_max(known->end, print.end);
            return;
        }
    }
    JM_PUSH(self->dependences->facts.module->arena, self->found, print);
}

static bool enter(void *context, jm_stmt *stmt)
{
    collector *self = context;
    self->stmt = stmt;
    if (stmt->kind != JM_TASK && stmt->kind != JM_SCOPE)
        return true;
    const jm_stmt *task = self->task;
    jm_core_kind core = self->core;
    self->task = stmt->kind == JM_TASK ? stmt : task;
    self->core = stmt->kind == JM_SCOPE ? stmt->core : core;
    jm_visit_block(&(jm_visitor){self, .stmt = enter, .ref = collect_ref}, &stmt->body);
    self->task = task;
    self->core = core;
    return false;
}

jm_footprints jm_footprints_of(const jm_dependences *dependences, jm_stmt *stmt)
{
    collector self = {.dependences = dependences,
                      .outermost = stmt,
                      .core = JM_EITHER_CORE,
                      .claims = jm_claims_around(dependences, stmt)};
    jm_visit_stmt(&(jm_visitor){&self, .stmt = enter, .ref = collect_ref}, stmt);
    return self.found;
}

/* ---- Conflicts ---- */

/* Where in its memory a footprint can be. An unknown index is taken to stay in its buffer. */
static jm_range addresses_of(const jm_footprint *print)
{
    const jm_buffer *storage = print->buffer->storage;
    int64_t bytes = jm_storage_bytes(storage);
    if (print->base.count || print->buffer->layout != JM_ROW_MAJOR)
        return (jm_range){storage->address, storage->address + bytes};
    return (jm_range){storage->address + print->base.constant + print->least,
                      storage->address + print->base.constant + print->end};
}

static bool storages_meet(const jm_footprint *a, const jm_footprint *b)
{
    if (a->buffer->space == JM_GM || a->buffer->storage->address == JM_NO_ADDRESS ||
        b->buffer->storage->address == JM_NO_ADDRESS)
        return false;
    jm_range left = addresses_of(a), right = addresses_of(b);
    return left.least < right.most && right.least < left.most;
}

/* For floormod(loop variable + invariant, n), returns n; else 0. */
static int64_t period_of(const jm_dependences *dependences, const jm_expr *atom, const jm_stmt *loop)
{
    int64_t period;
    if (loop->kind != JM_FOR || atom->kind != JM_EXPR_CALL || atom->fn != JM_FN_FLOORMOD ||
        !jm_is_const(atom->args[1], &period) || period < 1)
        return 0;
    jm_linear form = jm_linear_of(&dependences->facts, atom->args[0]);
    int varying = 0;
    for (int i = 0; i < form.count; i++)
        varying += varies_within(dependences, form.terms[i].atom, loop);
    return varying == 1 && jm_factor_of(&form, loop->var) == 1 ? period : 0;
}

static int64_t factor_in(const jm_linear *form, const jm_expr *atom)
{
    for (int i = 0; i < form->count; i++)
        if (jm_same_expr(form->terms[i].atom, atom))
            return form->terms[i].factor;
    return 0;
}

/* How a later trip moves the terms that two footprints share. */
typedef struct drift {
    int64_t stride;         /* bytes a trip */
    int64_t period, factor; /* of a rotating term */
} drift;

/* Folds the terms of `print` that change from trip to trip, but for those that drift with `other`'s. */
static drift settle(const jm_dependences *dependences, jm_footprint *print, const jm_linear *other,
                    const jm_stmt *loop)
{
    drift result = {0};
    for (int i = print->base.count; i-- > 0;) {
        struct jm_term term = print->base.terms[i];
        if (!varies_within(dependences, term.atom, loop))
            continue;
        bool is_shared =
            factor_in(other, term.atom) == term.factor && term.factor > -FAR / 64 && term.factor < FAR / 64;
        int64_t period = is_shared && !result.period ? period_of(dependences, term.atom, loop) : 0;
        if (is_shared && jm_is_var(term.atom, loop->var))
            result.stride = term.factor;
        else if (period && period <= 64)
            result = (drift){result.stride, period, term.factor};
        else
            fold_term(&dependences->facts, print, i);
    }
    return result;
}

/* Whether `b`, moved by between `least` and `most` bytes, can meet `a`. */
static bool can_meet(const jm_facts *facts, const jm_footprint *a, const jm_footprint *b, int64_t least,
                     int64_t most)
{
    jm_linear distance = b->base;
    if (!jm_add_linear(&distance, &a->base, -1))
        return true;
    jm_range range = jm_linear_range(facts, &distance);
    return bounded((double)range.least) + least + b->least < a->end &&
           a->least < bounded((double)range.most) + most + b->end;
}

/* For a distance of 0 the loop is ignored, and with ANY_DISTANCE every positive one counts. */
static bool may_conflict(const jm_dependences *dependences, const jm_footprint *earlier,
                         const jm_footprint *later, const jm_stmt *loop, int distance)
{
    const jm_facts *facts = &dependences->facts;
    if (!((earlier->effect | later->effect) & JM_WRITES) ||
        (earlier->effect == JM_ATOMIC && later->effect == JM_ATOMIC) ||
        earlier->buffer->space != later->buffer->space)
        return false;
    int claimed = jm_claimed_conflict(dependences, earlier, later, distance != 0);
    if (claimed >= 0)
        return claimed;
    if (earlier->buffer->storage != later->buffer->storage)
        return storages_meet(earlier, later);
    if (earlier->buffer != later->buffer &&
        (earlier->buffer->layout != JM_ROW_MAJOR || later->buffer->layout != JM_ROW_MAJOR))
        return true;
    if (!distance)
        return can_meet(facts, earlier, later, 0, 0);

    jm_footprint a = *earlier, b = *later;
    drift moved = settle(dependences, &a, &later->base, loop), other = settle(dependences, &b, &a.base, loop);
    if (moved.period != other.period || moved.factor != other.factor || moved.stride != other.stride)
        return true;
    if (distance == ANY_DISTANCE) {
        int64_t turn = moved.period * (moved.factor < 0 ? -moved.factor : moved.factor);
        return can_meet(facts, &a, &b, (moved.stride < 0 ? -FAR : moved.stride) - turn,
                        (moved.stride > 0 ? FAR : moved.stride) + turn);
    }
    /* A rotating term has either gone up by the distance, or wrapped. */
    int64_t steps = moved.period ? distance % moved.period : 0,
            shift = moved.stride * distance + steps * moved.factor;
    int64_t wrapped = steps ? shift - moved.period * moved.factor : shift;
    return can_meet(facts, &a, &b, shift, shift) || can_meet(facts, &a, &b, wrapped, wrapped);
}

int jm_conflict_distance(const jm_dependences *dependences, const jm_footprint *earlier,
                         const jm_footprint *later, const jm_stmt *loop, int least, int most)
{
    if (least == 0 && may_conflict(dependences, earlier, later, NULL, 0))
        return 0;
    if (!loop || !may_conflict(dependences, earlier, later, loop, ANY_DISTANCE))
        return -1;
    int distance = 1;
    while (distance < most && !may_conflict(dependences, earlier, later, loop, distance))
        distance++;
    return distance;
}
