/* Proves that different iterations of a loop touch different elements of a buffer.
 *
 * SIMD loads and stores first get the CPU engine's proof (ir/iterations.h), which knows constant strides. The
 * one here also follows quotients, and tensors whose strides are symbols.
 *
 * It asks what an element's position reveals. Along an axis, a term whose factor exceeds the spread of all
 * the unknown rest can be read off the position; a quotient and its remainder together reveal their
 * dividend, which is one more axis. Iterations are disjoint if the loop's variable is revealed. */
#include "emit/cuda/plan.h"
#include "ir/iterations.h"

enum { MOST_AXES = 24 };
#define FAR (INT64_C(1) << 60)

/* A position is `form`, plus something within `noise`. */
typedef struct axis {
    jm_linear form;
    jm_range noise;
} axis;

typedef struct proof {
    const jm_plan *plan;
    const jm_stmt *loop;
    axis axes[MOST_AXES];
    int count;
    JM_LIST(const jm_expr *) revealed;
} proof;

static int64_t near(int64_t value)
{
    return jm_max(-FAR, jm_min(value, FAR));
}

static jm_range widen(const jm_facts *facts, jm_range range, struct jm_term term)
{
    jm_range more = jm_linear_range(facts, &(jm_linear){.count = 1, .terms = {term}});
    return (jm_range){near(range.least + near(more.least)), near(range.most + near(more.most))};
}

static axis axis_of(const proof *p, const jm_expr *start, int64_t extent)
{
    const jm_facts *facts = &p->plan->facts;
    jm_linear whole = jm_linear_of(facts, start);
    axis a = {.noise = {near(whole.constant), near(near(whole.constant) + near(extent) - 1)}};
    for (int i = 0; i < whole.count; i++) {
        const jm_expr *atom = whole.terms[i].atom;
        if (jm_cu_is_invariant(p->plan, p->loop, atom) ||
            (jm_is_pure(atom) && jm_depends_on(facts, atom, p->loop->var)))
            a.form.terms[a.form.count++] = whole.terms[i];
        else
            a.noise = widen(facts, a.noise, whole.terms[i]);
    }
    return a;
}

static int64_t most_of(const proof *p, const jm_expr *expr)
{
    return jm_range_of(&p->plan->facts, expr).most;
}

/* The elements from an access's first to its last. */
static int64_t span_of(const proof *p, const jm_use_of *use)
{
    const jm_ref *ref = use->ref;
    int64_t down, across;
    if (jm_has_form(use->stmt, JM_FORM_IRREGULAR))
        return FAR;
    if (jm_has_form(use->stmt, JM_FORM_SIMD))
        return jm_cu_simd_bytes(use->stmt)
                   ? jm_ceil_div(jm_cu_simd_bytes(use->stmt), jm_size_of(ref->buffer->dtype))
                   : FAR;
    if (ref->kind == JM_ELEMENT)
        return 1;
    if (jm_range_of(&p->plan->facts, ref->pitch).least < 0 && !jm_equals(ref->rows, 1))
        return FAR;
    if (jm_range_of(&p->plan->facts, ref->step).least < 0 ||
        __builtin_mul_overflow(jm_max(most_of(p, ref->rows), 1) - 1, most_of(p, ref->pitch), &down) ||
        __builtin_mul_overflow(jm_max(most_of(p, ref->cols), 1) - 1, most_of(p, ref->step), &across))
        return FAR;
    return near(down) + near(across) + 1;
}

/* A transfer's extent along a dimension of its tensor, to which it has been clamped; FAR if it has none. */
static int64_t extent_along(const proof *p, const jm_use_of *use, int dimension)
{
    const jm_ref *ref = use->ref;
    int last = ref->buffer->rank - 1, rows_along = -1;
    if (ref->buffer->space != JM_GM || ref->kind != JM_WINDOW || !jm_equals(ref->step, 1))
        return FAR;
    for (int d = 0; d < last; d++)
        if (jm_provably_equal(&p->plan->facts, ref->pitch, jm_stride(p->plan->module, ref->buffer, d)) &&
            (rows_along < 0 || !jm_equals(ref->buffer->shape[d], 1)))
            rows_along = d;
    if (rows_along < 0 && most_of(p, ref->rows) > 1)
        return FAR;
    return dimension == last ? most_of(p, ref->cols) : dimension == rows_along ? most_of(p, ref->rows) : 1;
}

/* Adds the axis of a dimension (-1: of the flat buffer) if all accesses agree on it. */
static void add_axis(proof *p, const jm_uses *uses, int dimension)
{
    axis *shared = &p->axes[p->count];
    JM_EACH (use, *uses) {
        axis a = dimension < 0 ? axis_of(p, jm_offset(p->plan->module, use->ref), span_of(p, use))
                               : axis_of(p, use->ref->start[dimension], extent_along(p, use, dimension));
        if (use == uses->items)
            *shared = a;
        if (!jm_add_linear(&a.form, &shared->form, -1))
            return;
        for (int i = 0; i < a.form.count; i++)
            if (a.form.terms[i].factor != 0)
                return;
        shared->noise =
            (jm_range){jm_min(a.noise.least, shared->noise.least), jm_max(a.noise.most, shared->noise.most)};
    }
    p->count++;
}

static bool is_known(const proof *p, const jm_expr *atom)
{
    JM_EACH (known, p->revealed)
        if (jm_same_expr(*known, atom))
            return true;
    return jm_cu_is_invariant(p->plan, p->loop, atom);
}

static bool complements(const jm_expr *quotient, const jm_expr *remainder)
{
    int64_t divisor;
    return quotient->kind == JM_EXPR_CALL && remainder->kind == JM_EXPR_CALL &&
           (quotient->fn == JM_FN_FLOORDIV || quotient->fn == JM_FN_DIV) &&
           remainder->fn == (quotient->fn == JM_FN_DIV ? JM_FN_REM : JM_FN_FLOORMOD) &&
           jm_same_expr(quotient->args[0], remainder->args[0]) &&
           jm_same_expr(quotient->args[1], remainder->args[1]) &&
           !(jm_is_const(quotient->args[1], &divisor) && divisor == 0);
}

static void reveal(proof *p, const jm_expr *atom)
{
    JM_EACH (known, p->revealed)
        if ((complements(atom, *known) || complements(*known, atom)) && p->count < MOST_AXES &&
            jm_cu_is_invariant(p->plan, p->loop, atom->args[1]))
            p->axes[p->count++] = axis_of(p, atom->args[0], 1);
    JM_PUSH(p->plan->module->arena, p->revealed, atom);
}

static bool reveals_more(proof *p, const axis *a)
{
    for (int i = 0; i < a->form.count; i++) {
        if (is_known(p, a->form.terms[i].atom))
            continue;
        jm_range rest = a->noise;
        for (int j = 0; j < a->form.count; j++)
            if (j != i && !is_known(p, a->form.terms[j].atom))
                rest = widen(&p->plan->facts, rest, a->form.terms[j]);
        int64_t factor = near(a->form.terms[i].factor), spread = rest.most - rest.least;
        if (spread < jm_max(factor, -factor) && rest.most < FAR / 2 && rest.least > -FAR / 2) {
            reveal(p, a->form.terms[i].atom);
            return true;
        }
    }
    return false;
}

static jm_reach reach_of(const jm_iterations *iterations, const jm_use_of *use)
{
    enum { BLOCKS = JM_REGISTER_BYTES / JM_SIMD_BLOCK_BYTES };
    jm_reach reach = jm_reach_of(iterations, use->ref);
    reach.width = jm_cu_simd_bytes(use->stmt);
    reach.is_known &= reach.width > 0;
    if (jm_is_op(use->stmt, JM_OP_VST_BLOCKS)) {
        jm_repeat_reach(&reach, (reach.width - JM_SIMD_BLOCK_BYTES) / (BLOCKS - 1), BLOCKS);
        reach.width = JM_SIMD_BLOCK_BYTES;
    }
    return reach;
}

static bool registers_stay_apart(const jm_plan *plan, const jm_stmt *loop, const jm_uses *uses)
{
    JM_EACH (use, *uses)
        if (!jm_has_form(use->stmt, JM_FORM_SIMD) || use->ref->kind != JM_WINDOW)
            return false;
    jm_iterations iterations = jm_iterations_of(&plan->facts, loop);
    jm_reach *reaches = JM_NEW_ARRAY(plan->module->arena, jm_reach, uses->count);
    for (int i = 0; i < uses->count; i++) {
        reaches[i] = reach_of(&iterations, &uses->items[i]);
        for (int j = 0; j <= i; j++)
            if (!jm_iterations_stay_apart(&iterations, &reaches[i], &reaches[j]))
                return false;
    }
    return !jm_cu_carries_cell(loop);
}

bool jm_cu_is_disjoint(const jm_plan *plan, const jm_stmt *loop, const jm_buffer *buffer)
{
    jm_uses all = jm_cu_all_uses(plan->module, loop), uses = {0};
    JM_EACH (use, all)
        if (jm_cu_share_bytes(use->ref->buffer, buffer))
            JM_PUSH(plan->module->arena, uses, *use);
    /* SIMD operations run on through the bytes as they are stored, which indices describe only in rows. */
    JM_EACH (use, uses)
        if (jm_has_form(use->stmt, JM_FORM_SIMD) && use->ref->buffer->layout != JM_ROW_MAJOR)
            return false;
    if (uses.count && registers_stay_apart(plan, loop, &uses))
        return true;
    JM_EACH (use, uses)
        if (use->ref->buffer != buffer || (use->ref->slot && !jm_cu_is_invariant(plan, loop, use->ref->slot)))
            return false;
    proof *p = JM_NEW(plan->module->arena, proof);
    p->plan = plan;
    p->loop = loop;
    for (int dimension = -1; dimension < buffer->rank; dimension++)
        add_axis(p, &uses, dimension);
    for (int i = 0; i < p->count; i++)
        if (reveals_more(p, &p->axes[i]))
            i = -1;
    return is_known(p, jm_use(plan->module, loop->var));
}
