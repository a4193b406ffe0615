#include "ir/claims.h"

#include "ir/flow.h"

enum { CONFLICT = 2, WITHIN, ACROSS, LEVEL, ANY_LEVEL = -2 };

typedef struct nest {
    const jm_stmt *goal, *loop;
    int level;
} nest;

static bool enter_loop(void *context, jm_stmt *stmt)
{
    nest *self = context;
    if (stmt == self->goal || !jm_contains(stmt, self->goal))
        return false;
    if (jm_is_loop(stmt)) {
        self->loop = stmt;
        self->level++;
    }
    return true;
}

uint32_t jm_claims_around(const jm_dependences *dependences, const jm_stmt *stmt)
{
    nest around = {stmt, NULL, -1};
    if (dependences->claims.count)
        jm_visit_block(&(jm_visitor){&around, .stmt = enter_loop}, &dependences->facts.kernel->body);
    uint32_t claims = 0;
    for (int i = 0; i < dependences->claims.count; i++) {
        const jm_stmt *claim = dependences->claims.items[i];
        const jm_expr *level = claim->args[LEVEL].expr;
        if ((!around.loop || jm_contains(around.loop, claim)) &&
            (jm_equals(level, ANY_LEVEL) || jm_equals(level, around.level)))
            claims |= UINT32_C(1) << i;
    }
    return claims;
}

/* A whole buffer stands for every access to its storage, and a part for those that start where it does. */
static bool names(const jm_facts *facts, const jm_ref *operand, const jm_ref *ref)
{
    jm_module *module = facts->module;
    const jm_expr *start = jm_offset(module, operand);
    if (jm_equals(start, 0) &&
        jm_same_expr(jm_ref_size(module, operand), jm_stride(module, operand->buffer, -1)))
        return operand->buffer->storage == ref->buffer->storage;
    return operand->buffer == ref->buffer && jm_provably_equal(facts, start, jm_offset(module, ref));
}

uint64_t jm_claims_naming(const jm_dependences *dependences, uint32_t claims, const jm_ref *ref)
{
    uint64_t operands = 0;
    for (int i = 0; i < 2 * dependences->claims.count; i++)
        if (claims >> i / 2 & 1 &&
            names(&dependences->facts, dependences->claims.items[i / 2]->args[i % 2].ref, ref))
            operands |= UINT64_C(1) << i;
    return operands;
}

int jm_claimed_conflict(const jm_dependences *dependences, const jm_footprint *a, const jm_footprint *b,
                        bool across_trips)
{
    uint64_t paired = (a->claims & b->claims >> 1) | (b->claims & a->claims >> 1);
    int verdict = -1;
    for (int i = 0; paired && i < dependences->claims.count; i++) {
        const jm_arg *args = dependences->claims.items[i]->args;
        if (paired >> 2 * i & 1 && jm_equals(args[across_trips ? ACROSS : WITHIN].expr, 1))
            verdict = (int)jm_max(verdict, jm_equals(args[CONFLICT].expr, 1));
    }
    return verdict;
}
