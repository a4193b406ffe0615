/* What can be proved about integer expressions: their linear forms and their ranges, through lets.
 * Forms and differences are for indices, and take an int32 that is widened not to have overflowed. The range
 * of one expression, and simplifying, hold for any value. */
#ifndef JM_IR_LINEAR_H
#define JM_IR_LINEAR_H

#include "ir/ir.h"

enum { JM_MAX_TERMS = 10 };

/* constant + the sum of factor * atom. An atom is whatever is not linear: a loop variable, a builtin, a
 * quotient, a load. Two forms from different statements compare only where both are pure. */
typedef struct jm_linear {
    int64_t constant;
    int count;
    struct jm_term {
        int64_t factor;
        const jm_expr *atom;
    } terms[JM_MAX_TERMS];
} jm_linear;

/* Inclusive. */
typedef struct jm_range {
    int64_t least, most;
} jm_range;

/* About the variables of one kernel as it was when they were gathered. Later ones are unknowns. */
typedef struct jm_facts {
    jm_module *module;
    const jm_kernel *kernel;
    int count;
    struct jm_var_facts *vars; /* by id */
} jm_facts;

jm_facts jm_gather_facts(jm_module *module, const jm_kernel *kernel);

jm_linear jm_linear_of(const jm_facts *facts, const jm_expr *expr);
/* sum += factor * term. False, with `sum` spoilt, when that overflows or has too many terms. */
bool jm_add_linear(jm_linear *sum, const jm_linear *term, int64_t factor);
/* Whether a - b is a constant. */
bool jm_constant_difference(const jm_facts *facts, const jm_expr *a, const jm_expr *b, int64_t *difference);
bool jm_provably_equal(const jm_facts *facts, const jm_expr *a, const jm_expr *b);
/* Whether the value changes with `var` other than through an atom that is `var` itself. */
bool jm_is_nonlinear_in(const jm_facts *facts, const jm_linear *form, const jm_var *var);
int64_t jm_factor_of(const jm_linear *form, const jm_var *var);
/* The greatest, whatever their signs; 0 when both are. */
int64_t jm_common_divisor(int64_t a, int64_t b);
/* Whether it uses `var`, or with NULL the Vector core's id, directly or through lets. */
bool jm_depends_on(const jm_facts *facts, const jm_expr *expr, const jm_var *var);

jm_range jm_range_of(const jm_facts *facts, const jm_expr *expr);
jm_range jm_linear_range(const jm_facts *facts, const jm_linear *form);
/* The range of a - b, which is tighter than the two ranges give where terms cancel. */
jm_range jm_difference_range(const jm_facts *facts, const jm_expr *a, const jm_expr *b);

/* An equal expression with what the facts decide folded away. */
const jm_expr *jm_simplify(const jm_facts *facts, const jm_expr *expr);
void jm_simplify_parts(const jm_facts *facts, jm_stmt *stmt);

#endif
