#include "ir/linear.h"

/* How a form reads an int32 that is widened: as an index, which does not overflow, or as any value may. */
typedef enum reading { AS_INDEX, AS_VALUE, READINGS } reading;

struct jm_var_facts {
    const jm_expr *value;             /* of a let */
    const jm_linear *forms[READINGS]; /* of a pure integer let */
    jm_range range;
    bool has_range;
    const jm_var *last_asked; /* the answer to the latest jm_depends_on, which keeps chains of lets linear */
    bool was_asked, depends;
};

static const jm_range EVERYTHING = {INT64_MIN, INT64_MAX};

static struct jm_var_facts *facts_of(const jm_facts *facts, const jm_expr *expr)
{
    return expr->kind == JM_EXPR_VAR && expr->var->id < facts->count ? &facts->vars[expr->var->id] : NULL;
}

static bool is_index(jm_dtype dtype)
{
    return dtype == JM_I32 || dtype == JM_I64;
}

/* ---- Linear forms ---- */

static bool add_scaled(int64_t *sum, int64_t value, int64_t factor)
{
    int64_t product;
    return !__builtin_mul_overflow(value, factor, &product) && !__builtin_add_overflow(*sum, product, sum);
}

bool jm_add_linear(jm_linear *sum, const jm_linear *term, int64_t factor)
{
    for (int i = 0; i < term->count; i++) {
        int at = 0;
        while (at < sum->count && !jm_same_expr(sum->terms[at].atom, term->terms[i].atom))
            at++;
        if (at == JM_MAX_TERMS)
            return false;
        if (at == sum->count)
            sum->terms[sum->count++] = (struct jm_term){0, term->terms[i].atom};
        if (!add_scaled(&sum->terms[at].factor, term->terms[i].factor, factor))
            return false;
        if (!sum->terms[at].factor)
            sum->terms[at] = sum->terms[--sum->count];
    }
    return add_scaled(&sum->constant, term->constant, factor);
}

static jm_linear form_of(const jm_facts *facts, const jm_expr *expr, reading how);
static bool fits_dtype(const jm_facts *facts, const jm_linear *form, jm_dtype dtype);

static bool combine(const jm_facts *facts, const jm_expr *call, reading how, jm_linear *sum)
{
    jm_fn fn = call->fn;
    if (fn != JM_FN_ADD && fn != JM_FN_SUB && fn != JM_FN_MUL && fn != JM_FN_NEG)
        return false;
    jm_linear a = form_of(facts, call->args[0], how);
    if (fn == JM_FN_NEG)
        return jm_add_linear(sum, &a, -1);
    jm_linear b = form_of(facts, call->args[1], how);
    if (fn != JM_FN_MUL)
        return jm_add_linear(sum, &a, 1) && jm_add_linear(sum, &b, fn == JM_FN_ADD ? 1 : -1);
    return (!a.count && jm_add_linear(sum, &b, a.constant)) ||
           (a.count && !b.count && jm_add_linear(sum, &a, b.constant));
}

static jm_linear form_of(const jm_facts *facts, const jm_expr *expr, reading how)
{
    jm_linear sum = {0};
    const struct jm_var_facts *known = facts_of(facts, expr);
    if (known && known->forms[how])
        return *known->forms[how];
    if (expr->dtype != JM_U64 && jm_is_const(expr, &sum.constant))
        return sum;
    if (expr->kind == JM_EXPR_CAST && expr->dtype == JM_I64 && expr->args[0]->dtype == JM_I32) {
        sum = form_of(facts, expr->args[0], how);
        if (how == AS_INDEX || fits_dtype(facts, &sum, JM_I32))
            return sum;
    } else if (expr->kind == JM_EXPR_CALL && is_index(expr->dtype) && combine(facts, expr, how, &sum)) {
        return sum;
    }
    return (jm_linear){.count = 1, .terms = {{1, expr}}};
}

jm_linear jm_linear_of(const jm_facts *facts, const jm_expr *expr)
{
    return form_of(facts, expr, AS_INDEX);
}

static bool subtract(const jm_facts *facts, const jm_expr *a, const jm_expr *b, jm_linear *difference)
{
    jm_linear right = jm_linear_of(facts, b);
    *difference = jm_linear_of(facts, a);
    return jm_add_linear(difference, &right, -1);
}

bool jm_constant_difference(const jm_facts *facts, const jm_expr *a, const jm_expr *b, int64_t *difference)
{
    jm_linear form;
    if (!subtract(facts, a, b, &form) || form.count)
        return false;
    *difference = form.constant;
    return true;
}

bool jm_provably_equal(const jm_facts *facts, const jm_expr *a, const jm_expr *b)
{
    int64_t difference;
    return jm_constant_difference(facts, a, b, &difference) && !difference;
}

typedef struct search {
    const jm_facts *facts;
    const jm_var *var;
    bool found;
} search;

static void search_use(void *context, const jm_expr *expr)
{
    search *self = context;
    struct jm_var_facts *known = facts_of(self->facts, expr);
    self->found |= self->var ? jm_is_var(expr, self->var) : jm_is_builtin(expr, JM_VECTOR_ID);
    if (self->found || !known || !known->value)
        return;
    if (!known->was_asked || known->last_asked != self->var) {
        known->depends = jm_depends_on(self->facts, known->value, self->var);
        known->last_asked = self->var;
        known->was_asked = true;
    }
    self->found = known->depends;
}

bool jm_depends_on(const jm_facts *facts, const jm_expr *expr, const jm_var *var)
{
    search self = {facts, var, false};
    jm_visit_expr(&(jm_visitor){&self, .expr = search_use}, expr);
    return self.found;
}

bool jm_is_nonlinear_in(const jm_facts *facts, const jm_linear *form, const jm_var *var)
{
    for (int i = 0; i < form->count; i++)
        if (!jm_is_var(form->terms[i].atom, var) && jm_depends_on(facts, form->terms[i].atom, var))
            return true;
    return false;
}

int64_t jm_common_divisor(int64_t a, int64_t b)
{
    return b ? jm_common_divisor(b, a % b) : jm_max(a, -a);
}

int64_t jm_factor_of(const jm_linear *form, const jm_var *var)
{
    for (int i = 0; i < form->count; i++)
        if (jm_is_var(form->terms[i].atom, var))
            return form->terms[i].factor;
    return 0;
}

/* ---- Ranges ---- */

static jm_range range_of_dtype(jm_dtype dtype)
{
    int bits = 8 * jm_size_of(dtype);
    if (dtype == JM_BOOL)
        return (jm_range){0, 1};
    if (bits == 64 || jm_is_float(dtype))
        return EVERYTHING;
    int64_t span = INT64_C(1) << bits;
    return jm_dtypes[dtype].is_signed ? (jm_range){-span / 2, span / 2 - 1} : (jm_range){0, span - 1};
}

/* What does not fit its dtype wraps, and may then be anything. */
static jm_range fitted(jm_range range, jm_dtype dtype)
{
    jm_range whole = range_of_dtype(dtype);
    bool fits = range.least >= whole.least && range.most <= whole.most;
    return fits && dtype != JM_U64 && !jm_is_float(dtype) ? range : whole;
}

static jm_range product_range(jm_range a, jm_range b)
{
    jm_range result = {INT64_MAX, INT64_MIN};
    for (int corner = 0; corner < 4; corner++) {
        int64_t product;
        if (__builtin_mul_overflow(corner & 1 ? a.most : a.least, corner & 2 ? b.most : b.least, &product))
            return EVERYTHING;
        result = (jm_range){jm_min(result.least, product), jm_max(result.most, product)};
    }
    return result;
}

static jm_range call_range(const jm_facts *facts, const jm_expr *call)
{
    /* A sum that has no form would only be taken apart again at each of its terms. */
    if (call->arg_count != 2 || jm_fns[call->fn].is_test || call->fn == JM_FN_ADD || call->fn == JM_FN_SUB)
        return EVERYTHING;
    jm_range a = jm_range_of(facts, call->args[0]), b = jm_range_of(facts, call->args[1]);
    switch (call->fn) {
    case JM_FN_MUL:
        return product_range(a, b);
    case JM_FN_MIN:
        return (jm_range){jm_min(a.least, b.least), jm_min(a.most, b.most)};
    case JM_FN_MAX:
        return (jm_range){jm_max(a.least, b.least), jm_max(a.most, b.most)};
    case JM_FN_DIV:
    case JM_FN_FLOORDIV:
        return a.least >= 0 && b.least > 0 ? (jm_range){a.least / b.most, a.most / b.least} : EVERYTHING;
    case JM_FN_REM:
    case JM_FN_FLOORMOD:
        if (b.least <= 0 || (a.least < 0 && call->fn == JM_FN_REM))
            return EVERYTHING;
        return (jm_range){0, a.least >= 0 ? jm_min(a.most, b.most - 1) : b.most - 1};
    case JM_FN_AND:
        return b.least >= 0 ? (jm_range){0, b.most} : EVERYTHING;
    default:
        return EVERYTHING;
    }
}

static jm_range builtin_range(const jm_facts *facts, jm_builtin builtin)
{
    if (builtin == JM_BLOCK_ID)
        return (jm_range){0, jm_min(jm_max(jm_range_of(facts, facts->kernel->grid).most, 1), INT32_MAX) - 1};
    if (builtin == JM_VECTOR_ID)
        return (jm_range){0, facts->kernel->vectors != 1};
    return (jm_range){0, INT32_MAX};
}

static jm_range atom_range(const jm_facts *facts, const jm_expr *atom)
{
    const struct jm_var_facts *known = facts_of(facts, atom);
    jm_range range = EVERYTHING;
    if (known && known->has_range) {
        range = known->range;
    } else if (atom->kind == JM_EXPR_VAR && atom->var->kind == JM_VAR_SYMBOL) {
        range = (jm_range){0, range_of_dtype(atom->dtype).most};
    } else if (atom->kind == JM_EXPR_BUILTIN) {
        range = builtin_range(facts, atom->builtin);
    } else if (atom->kind == JM_EXPR_CAST && atom->dtype != JM_BOOL) {
        range = jm_range_of(facts, atom->args[0]);
    } else if (atom->kind == JM_EXPR_CALL) {
        range = call_range(facts, atom);
    } else if (atom->kind == JM_EXPR_SELECT) {
        jm_range a = jm_range_of(facts, atom->args[1]), b = jm_range_of(facts, atom->args[2]);
        range = (jm_range){jm_min(a.least, b.least), jm_max(a.most, b.most)};
    }
    return fitted(range, atom->dtype);
}

jm_range jm_linear_range(const jm_facts *facts, const jm_linear *form)
{
    jm_range sum = {form->constant, form->constant};
    for (const struct jm_term *term = form->terms; term < form->terms + form->count; term++) {
        jm_range atom = atom_range(facts, term->atom);
        bool flips = term->factor < 0;
        if (!add_scaled(&sum.least, flips ? atom.most : atom.least, term->factor) ||
            !add_scaled(&sum.most, flips ? atom.least : atom.most, term->factor))
            return EVERYTHING;
    }
    return sum;
}

static bool fits_dtype(const jm_facts *facts, const jm_linear *form, jm_dtype dtype)
{
    jm_range range = jm_linear_range(facts, form), whole = range_of_dtype(dtype);
    return range.least >= whole.least && range.most <= whole.most;
}

jm_range jm_range_of(const jm_facts *facts, const jm_expr *expr)
{
    const struct jm_var_facts *known = facts_of(facts, expr);
    if (known && known->has_range)
        return known->range;
    jm_linear form = form_of(facts, expr, AS_VALUE);
    return fitted(jm_linear_range(facts, &form), expr->dtype);
}

jm_range jm_difference_range(const jm_facts *facts, const jm_expr *a, const jm_expr *b)
{
    jm_linear form;
    bool are_exact =
        !jm_is_float(a->dtype) && a->dtype != JM_U64 && !jm_is_float(b->dtype) && b->dtype != JM_U64;
    return are_exact && subtract(facts, a, b, &form) ? jm_linear_range(facts, &form) : EVERYTHING;
}

/* ---- Gathering ---- */

/* A form over atoms that are themselves deep chains of lets would make ranges take exponential time. */
static bool has_shallow_atoms(const jm_linear *form)
{
    for (int i = 0; i < form->count; i++)
        if (form->terms[i].atom->depth > 8)
            return false;
    return true;
}

static bool learn(void *context, jm_stmt *stmt)
{
    jm_facts *facts = context;
    if ((stmt->kind != JM_LET && stmt->kind != JM_FOR) || stmt->var->kind == JM_VAR_CELL)
        return true;
    struct jm_var_facts *known = &facts->vars[stmt->var->id];
    known->range = jm_range_of(facts, stmt->value);
    known->has_range = true;
    if (stmt->kind == JM_FOR) {
        int64_t least = jm_range_of(facts, stmt->start).least;
        known->range = (jm_range){least, known->range.most > least ? known->range.most - 1 : least};
        return true;
    }
    known->value = stmt->value;
    if (!is_index(stmt->var->dtype) || !jm_is_pure(stmt->value))
        return true;
    jm_linear *forms = JM_NEW_ARRAY(facts->module->arena, jm_linear, READINGS);
    for (reading how = AS_INDEX; how < READINGS; how++) {
        forms[how] = form_of(facts, stmt->value, how);
        known->forms[how] = has_shallow_atoms(&forms[how]) ? &forms[how] : NULL;
    }
    return true;
}

jm_facts jm_gather_facts(jm_module *module, const jm_kernel *kernel)
{
    int count = module->vars.count;
    jm_facts facts = {module, kernel, count, JM_NEW_ARRAY(module->arena, struct jm_var_facts, count)};
    jm_visit_block(&(jm_visitor){&facts, .stmt = learn}, &kernel->body);
    return facts;
}

/* ---- Simplifying ---- */

/* 1 or 0 when a comparison is decided by the range of its difference, else -1. */
static int decide(jm_fn fn, jm_range difference)
{
    bool may_be_less = difference.least < 0, may_be_greater = difference.most > 0;
    bool may_be_equal = difference.least <= 0 && difference.most >= 0;
    bool if_less = fn == JM_FN_NE || fn == JM_FN_LT || fn == JM_FN_LE;
    bool if_equal = fn == JM_FN_EQ || fn == JM_FN_LE || fn == JM_FN_GE;
    bool if_greater = fn == JM_FN_NE || fn == JM_FN_GT || fn == JM_FN_GE;
    bool may_hold = (may_be_less && if_less) || (may_be_equal && if_equal) || (may_be_greater && if_greater);
    bool may_fail =
        (may_be_less && !if_less) || (may_be_equal && !if_equal) || (may_be_greater && !if_greater);
    return may_hold && may_fail ? -1 : may_hold;
}

/* The range of a - b, where neither wraps on the way to a comparison. */
static jm_range exact_difference(const jm_facts *facts, const jm_expr *a, const jm_expr *b)
{
    if (jm_is_float(a->dtype) || a->dtype == JM_U64)
        return EVERYTHING;
    jm_linear left = form_of(facts, a, AS_VALUE), right = form_of(facts, b, AS_VALUE);
    bool is_known = fits_dtype(facts, &left, a->dtype) && fits_dtype(facts, &right, b->dtype) &&
                    jm_add_linear(&left, &right, -1);
    return is_known ? jm_linear_range(facts, &left) : EVERYTHING;
}

static const jm_expr *simplify_node(void *context, const jm_expr *expr)
{
    const jm_facts *facts = context;
    const struct jm_var_facts *known = facts_of(facts, expr);
    if (known && known->value && known->value->kind == JM_EXPR_CONST)
        return known->value;
    if (jm_is_float(expr->dtype) || expr->kind == JM_EXPR_CONST)
        return expr;
    jm_range range = jm_range_of(facts, expr);
    if (range.least == range.most)
        return jm_const(facts->module, expr->dtype, (jm_scalar){.i = range.least});
    if (expr->kind != JM_EXPR_CALL || expr->arg_count != 2)
        return expr;
    const jm_expr *a = expr->args[0], *b = expr->args[1];
    bool chooses = expr->fn == JM_FN_MIN || expr->fn == JM_FN_MAX;
    if (!chooses && !jm_fns[expr->fn].is_test)
        return expr;
    jm_range difference = exact_difference(facts, a, b);
    if (chooses && (difference.most <= 0 || difference.least >= 0))
        return (difference.most <= 0) == (expr->fn == JM_FN_MIN) ? a : b;
    int verdict = chooses ? -1 : decide(expr->fn, difference);
    return verdict < 0 ? expr : jm_bool(facts->module, verdict);
}

const jm_expr *jm_simplify(const jm_facts *facts, const jm_expr *expr)
{
    return jm_rewrite_expr(&(jm_rewriter){facts->module, (void *)facts, .expr = simplify_node}, expr);
}

void jm_simplify_parts(const jm_facts *facts, jm_stmt *stmt)
{
    jm_rewrite_parts(&(jm_rewriter){facts->module, (void *)facts, .expr = simplify_node}, stmt);
}
