/* Finds the serial loops whose trips can run together, as rows of a batch, when there are few lanes. A trip
 * may then depend on the one before it only through running totals. */
#include "vm/task_assembler.h"

#include <stdlib.h>

typedef struct survey {
    jm_task_assembler *ta;
    const jm_stmt *loop;
    int64_t trips;
    JM_LIST(const jm_ref *) refs, stores;
    jm_trips *found;
    bool has_failed;
} survey;

/* ---- Running totals ---- */

typedef struct mentions {
    const jm_var *var;
    int count;
} mentions;

static void count_mention(void *context, const jm_expr *expr)
{
    mentions *search = context;
    search->count += jm_is_var(expr, search->var);
}

static bool is_assignment_to(const jm_stmt *stmt, const void *first)
{
    return stmt != first && stmt->kind == JM_ASSIGN && stmt->var == ((const jm_stmt *)first)->var;
}

/* Which argument of the statement's value is what it assigns or stores to, from 1; 0 when none is. */
static int own_argument(const jm_stmt *stmt)
{
    const jm_expr *value = stmt->value;
    bool stores = stmt->kind == JM_STORE;
    if (value->kind != JM_EXPR_CALL ||
        value->dtype != (stores ? stmt->ref->buffer->dtype : stmt->var->dtype) || jm_fns[value->fn].is_test ||
        (value->fn >= JM_FN_DIV && value->fn <= JM_FN_FLOORMOD))
        return 0;
    for (int i = 0; i < value->arg_count; i++) {
        const jm_expr *arg = value->args[i];
        if (stores ? arg->kind == JM_EXPR_LOAD && jm_same_ref(arg->ref, stmt->ref)
                   : jm_is_var(arg, stmt->var))
            return i + 1;
    }
    return 0;
}

/* Whether it is `cell = fn(cell, ...)`, and the loop's only use of that cell. */
static bool is_total(const survey *self, const jm_stmt *stmt)
{
    mentions search = {stmt->var, 0};
    jm_visit_block(&(jm_visitor){&search, .expr = count_mention}, &self->loop->body);
    return own_argument(stmt) && search.count == 1 &&
           !jm_find_in_block(&self->loop->body, is_assignment_to, stmt);
}

/* The same for an element of a thread's own array, which every trip updates. */
static bool is_stored_total(const survey *self, const jm_stmt *stmt)
{
    const jm_ref *total = stmt->ref;
    int64_t offset, other_offset;
    if (total->buffer->space != JM_LOCAL || !jm_is_const(jm_offset(self->ta->module, total), &offset) ||
        offset < 0 || offset >= jm_element_count(total->buffer))
        return false;
    int uses = 0;
    JM_EACH (ref, self->refs) {
        bool is_apart = (*ref)->buffer == total->buffer &&
                        jm_is_const(jm_offset(self->ta->module, *ref), &other_offset) &&
                        other_offset != offset;
        uses += jm_may_overlap((*ref)->buffer, total->buffer) && !is_apart;
    }
    return uses == 2 && own_argument(stmt);
}

int jm_total_in_store(const jm_task_assembler *ta, const jm_stmt *store)
{
    /* No other store of such a loop stays in one place. */
    return ta->trips && jm_is_const(jm_offset(ta->module, store->ref), NULL) ? own_argument(store) : 0;
}

static bool lists(const jm_values *values, int value)
{
    JM_EACH (known, *values)
        if (*known == value)
            return true;
    return false;
}

bool jm_is_total(const jm_task_assembler *ta, int cell)
{
    return ta->trips && lists(&ta->trips->totals, cell);
}

static void survey_block(survey *self, const jm_block *block, bool is_in_inner_loop)
{
    for (const jm_stmt *stmt = block->first; stmt; stmt = stmt->next) {
        int cell = stmt->kind == JM_ASSIGN ? jm_task_value_of(self->ta, stmt->var) : 0;
        if (cell) {
            self->has_failed |= is_in_inner_loop || !jm_varies(self->ta, cell) || !is_total(self, stmt);
            JM_PUSH(self->ta->arena, self->found->totals, cell);
        }
        if (stmt->kind == JM_STORE && !(block == &self->loop->body && is_stored_total(self, stmt)))
            JM_PUSH(self->ta->arena, self->stores, stmt->ref);
        self->has_failed |= stmt->kind == JM_OP || stmt->kind == JM_BREAK || stmt->kind == JM_CONTINUE ||
                            jm_is_parallel(stmt) ||
                            (stmt->kind == JM_FOR && jm_most_trips(self->ta, stmt) > self->trips);
        survey_block(self, &stmt->body, is_in_inner_loop || jm_is_loop(stmt));
        survey_block(self, &stmt->otherwise, is_in_inner_loop);
    }
}

static void note_import(void *context, const jm_expr *expr)
{
    survey *self = context;
    int value = expr->kind == JM_EXPR_VAR ? jm_task_value_of(self->ta, expr->var) : 0;
    if (jm_varies(self->ta, value) && !lists(&self->found->totals, value) &&
        !lists(&self->found->imports, value))
        JM_PUSH(self->ta->arena, self->found->imports, value);
}

/* ---- Memory ---- */

static void note_ref(void *context, const jm_ref *ref, jm_effect effect)
{
    (void)effect;
    survey *self = context;
    JM_PUSH(self->ta->arena, self->refs, ref);
}

/* What the thread's number is divided by, if that is all that the expression does; else 0. */
static int64_t thread_divisor(const jm_task_assembler *ta, const jm_expr *expr)
{
    int64_t divisor = 1;
    if (expr->kind == JM_EXPR_CALL && expr->fn == JM_FN_FLOORDIV && jm_is_const(expr->args[1], &divisor))
        expr = expr->args[0];
    return divisor > 0 && jm_provably_equal(&ta->as->facts, expr, jm_builtin_value(ta->module, JM_THREAD_ID))
               ? divisor
               : 0;
}

/* From the least value of a term to its greatest. */
static double span_of(const jm_task_assembler *ta, const struct jm_term *term)
{
    int64_t divisor = thread_divisor(ta, term->atom);
    jm_range range =
        divisor ? (jm_range){0, (ta->task->threads - 1) / divisor} : jm_range_of(&ta->as->facts, term->atom);
    return ((double)range.most - (double)range.least) * (double)llabs(term->factor);
}

/* Whether two offsets differ whenever this term does. The lesser terms cannot make up one step of it, nor all
 * of them one step of the greater ones. */
static bool is_told_apart_by(const jm_task_assembler *ta, const jm_linear *offset,
                             const struct jm_term *chosen)
{
    double lesser = 0;
    int64_t greater = 0;
    for (const struct jm_term *term = offset->terms; term < offset->terms + offset->count; term++) {
        if (term == chosen || jm_is_fixed_in_task(ta, term->atom))
            continue;
        if (llabs(term->factor) <= llabs(chosen->factor))
            lesser += span_of(ta, term);
        else
            greater = jm_common_divisor(greater, llabs(term->factor));
    }
    return lesser < (double)llabs(chosen->factor) &&
           (!greater || lesser + span_of(ta, chosen) < (double)greater);
}

/* The batch takes one row of threads through all the trips before the next. */
static bool keeps_to_own_elements(const survey *self, const jm_ref *store)
{
    const jm_task_assembler *ta = self->ta;
    JM_EACH (ref, self->refs)
        if (jm_may_overlap((*ref)->buffer, store->buffer) && !jm_same_ref(*ref, store))
            return false;
    if (store->buffer->layout != JM_ROW_MAJOR || (store->slot && !jm_is_fixed_in_task(ta, store->slot)))
        return false;
    jm_linear offset = jm_linear_of(&ta->as->facts, jm_offset(ta->module, store));
    bool by_trip = false, is_own = store->buffer->space == JM_LOCAL; /* all threads share a fragment */
    bool by_row = is_own || ta->is_spread || ta->task->thread_row == ta->task->threads;
    for (const struct jm_term *term = offset.terms; term < offset.terms + offset.count; term++) {
        int64_t divisor = thread_divisor(ta, term->atom);
        if (is_told_apart_by(ta, &offset, term)) {
            by_trip |= jm_is_var(term->atom, self->loop->var);
            by_row |= divisor && ta->task->thread_row % divisor == 0;
        }
    }
    return by_trip && by_row;
}

jm_trips *jm_find_trips(jm_task_assembler *ta, const jm_stmt *loop)
{
    if (!ta->has_lanes || ta->trips || (ta->task->kind != JM_TASK_SIMT && ta->task->kind != JM_TASK_LANES))
        return NULL;
    survey self = {ta, loop, jm_most_trips(ta, loop), .found = JM_NEW(ta->arena, jm_trips)};
    jm_visit_block(&(jm_visitor){&self, .ref = note_ref}, &loop->body);
    survey_block(&self, &loop->body, false);
    if (self.has_failed || self.trips < JM_FEWEST_TRIPS)
        return NULL;
    jm_visit_block(&(jm_visitor){&self, .expr = note_import}, &loop->body);
    JM_EACH (store, self.stores)
        if (!keeps_to_own_elements(&self, *store))
            return NULL;
    return self.found->imports.count <= JM_MAX_IMPORTS ? self.found : NULL;
}
