#include "ir/iterations.h"

/* Offsets, factors and counts beyond this are not reasoned about, so that nothing here overflows. */
#define LIMIT (INT64_C(1) << 28)

typedef struct motion_search {
    const uint8_t *motions;
    jm_motion most;
} motion_search;

static void note_motion(void *context, const jm_expr *expr)
{
    motion_search *search = context;
    jm_motion found = expr->kind == JM_EXPR_VAR ? search->motions[expr->var->id] : JM_FIXED;
    search->most = expr->kind == JM_EXPR_LOAD ? JM_MOVING : (jm_motion)jm_max(search->most, found);
}

jm_motion jm_motion_of(const jm_iterations *iterations, const jm_expr *expr)
{
    motion_search search = {iterations->motions, JM_FIXED};
    if (expr)
        jm_visit_expr(&(jm_visitor){&search, .expr = note_motion}, expr);
    return search.most;
}

static bool note_declaration(void *context, jm_stmt *stmt)
{
    jm_iterations *self = context;
    if (stmt->kind != JM_LET && stmt->kind != JM_FOR)
        return true;
    jm_motion least = stmt->kind == JM_FOR ? JM_INNER : stmt->var->kind == JM_VAR_CELL ? JM_MOVING : JM_FIXED;
    self->motions[stmt->var->id] =
        (uint8_t)jm_max(least, jm_max(jm_motion_of(self, stmt->start), jm_motion_of(self, stmt->value)));
    return true;
}

jm_iterations jm_iterations_of(const jm_facts *facts, const jm_stmt *loop)
{
    jm_iterations self = {facts, loop,
                          JM_NEW_ARRAY(facts->module->arena, uint8_t, facts->module->vars.count)};
    self.motions[loop->var->id] = JM_MOVING;
    jm_visit_block(&(jm_visitor){&self, .stmt = note_declaration}, &loop->body);
    return self;
}

static bool is_modest(int64_t value)
{
    return value > -LIMIT && value < LIMIT;
}

static bool add_term(const jm_iterations *self, jm_reach *reach, struct jm_term term, int size)
{
    if (!is_modest(term.factor))
        return false;
    term.factor *= size;
    if (jm_motion_of(self, term.atom) == JM_FIXED) {
        reach->fixed.terms[reach->fixed.count++] = term;
        return true;
    }
    if (jm_is_var(term.atom, self->loop->var)) {
        reach->stride = term.factor;
        return true;
    }
    jm_range range = jm_range_of(self->facts, term.atom);
    reach->sweeps[reach->sweep_count++] = (jm_sweep){term.factor, range.least, range.most};
    return is_modest(range.least) && is_modest(range.most) && is_modest(term.factor);
}

jm_reach jm_reach_of(const jm_iterations *iterations, const jm_ref *element)
{
    int size = jm_size_of(element->buffer->dtype);
    jm_linear form = jm_linear_of(iterations->facts, jm_offset(iterations->facts->module, element));
    jm_reach reach = {element->buffer,
                      is_modest(form.constant) && jm_motion_of(iterations, element->slot) == JM_FIXED,
                      .width = size};
    reach.fixed.constant = reach.is_known ? form.constant * size : 0;
    for (int i = 0; i < form.count; i++)
        reach.is_known &= add_term(iterations, &reach, form.terms[i], size);
    return reach;
}

void jm_repeat_reach(jm_reach *reach, int64_t pitch, int count)
{
    reach->is_known &= is_modest(pitch);
    reach->sweeps[reach->sweep_count++] = (jm_sweep){pitch, 0, count - 1};
}

/* The bytes of one iteration, from `base` and modulo `period` unless that is 0. */
static jm_range window_of(const jm_reach *reach, int64_t base, int64_t period)
{
    int64_t first = reach->fixed.constant - base;
    if (period)
        first = (first % period + period + period / 2) % period - period / 2;
    jm_range window = {first, first + reach->width - 1};
    for (const jm_sweep *s = reach->sweeps; s < reach->sweeps + reach->sweep_count; s++)
        if (!period || s->factor % period) {
            window.least += jm_min(s->factor * s->least, s->factor * s->most);
            window.most += jm_max(s->factor * s->least, s->factor * s->most);
        }
    return window;
}

jm_range jm_bytes_of_reach(const jm_reach *reach)
{
    return window_of(reach, 0, 0);
}

static bool move_together(const jm_reach *a, const jm_reach *b)
{
    jm_linear difference = a->fixed;
    return a->is_known && b->is_known && a->buffer->storage == b->buffer->storage && a->stride == b->stride &&
           jm_add_linear(&difference, &b->fixed, -1) && difference.count == 0;
}

/* Whether both fit in one stride, which leaves each iteration its own bytes. */
static bool fits_stride(const jm_reach *a, const jm_reach *b, int64_t period)
{
    jm_range first = window_of(a, a->fixed.constant, period),
             second = window_of(b, a->fixed.constant, period);
    return jm_max(first.most, second.most) - jm_min(first.least, second.least) <
           jm_max(a->stride, -a->stride);
}

bool jm_iterations_stay_apart(const jm_iterations *iterations, const jm_reach *a, const jm_reach *b)
{
    if (!move_together(a, b))
        return false;
    /* An inner loop may step over all the iterations at once, as down the columns of a matrix. */
    int64_t trips =
        jm_difference_range(iterations->facts, iterations->loop->value, iterations->loop->start).most;
    for (int i = 0; i < a->sweep_count && is_modest(trips); i++) {
        int64_t period = a->sweeps[i].factor;
        if (period > 0 && jm_max(a->stride, -a->stride) * trips <= period && fits_stride(a, b, period))
            return true;
    }
    return fits_stride(a, b, 0);
}
