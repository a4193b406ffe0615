/* Finds runs of element-by-element operations that can share one loop. Each thread then takes its elements
 * through the whole run with no barrier, and the compiler keeps what they pass on in registers. */
#include "emit/cuda/plan.h"

enum { PIECE_BYTES = 16, LONGEST_RUN = 24 };

static bool is_plain_store(const jm_stmt *stmt)
{
    return jm_is_op(stmt, JM_OP_STORE) && jm_equals(jm_cu_arg_named(stmt, "combine")->expr, JM_REPLACE);
}

/* How many elements it makes, or 0 if it cannot be part of a run. */
static int64_t count_of(const jm_stmt *stmt)
{
    int64_t rows, cols;
    if (!jm_has_form(stmt, JM_FORM_MAP) && !jm_has_form(stmt, JM_FORM_CONVERT) &&
        !jm_has_form(stmt, JM_FORM_BROADCAST) && !is_plain_store(stmt))
        return 0;
    const jm_ref *dst = stmt->args[0].ref;
    bool is_known = jm_is_const(dst->rows, &rows) && jm_is_const(dst->cols, &cols) && rows > 0 && cols > 0 &&
                    rows < 1 << 20 && cols < 1 << 20 && rows * cols <= 1 << 20;
    return is_known && !jm_cu_may_overlap(stmt) ? rows * cols : 0;
}

/* Whether the operation's element number i is the window's, counting from its start. */
static bool is_dense(const jm_use_of *use)
{
    const jm_ref *ref = use->ref, *dst = use->stmt->args[0].ref;
    return ref->kind == JM_WINDOW && (ref == dst || !jm_has_form(use->stmt, JM_FORM_BROADCAST)) &&
           jm_equals(ref->step, 1) && (jm_equals(dst->rows, 1) || jm_same_expr(ref->pitch, dst->cols));
}

static bool stays_in_its_thread(const jm_use_of *a, const jm_use_of *b)
{
    jm_ref x = *a->ref, y = *b->ref;
    x.kind = y.kind = JM_ELEMENT;
    return is_dense(a) && is_dense(b) && jm_same_ref(&x, &y);
}

static bool can_follow(const jm_plan *plan, const jm_uses *earlier, const jm_uses *uses)
{
    JM_EACH (a, *earlier)
        JM_EACH (b, *uses)
            if ((a->effect | b->effect) & JM_WRITES && !stays_in_its_thread(a, b) &&
                jm_cu_overlap(plan, a->ref->buffer->storage->id, b->ref->buffer->storage->id))
                return false;
    return true;
}

jm_run_of_ops jm_cu_find_run(const jm_plan *plan, const jm_stmt *first)
{
    jm_run_of_ops run = {.elements = count_of(first), .lanes = PIECE_BYTES};
    jm_uses earlier = {0};
    for (const jm_stmt *stmt = first; stmt && run.elements && run.length < LONGEST_RUN; stmt = stmt->next) {
        jm_uses uses = jm_cu_own_uses(plan->module, stmt);
        if (count_of(stmt) != run.elements || jm_cu_held_grid(plan, stmt).rows ||
            !can_follow(plan, &earlier, &uses))
            break;
        int lanes = run.lanes;
        JM_EACH (use, uses) {
            JM_PUSH(plan->module->arena, earlier, *use);
            if (use->ref->kind == JM_WINDOW)
                lanes = (int)jm_min(lanes, PIECE_BYTES / jm_size_of(use->ref->buffer->dtype));
        }
        if (stmt->args[0].ref->cols->value.i % lanes != 0)
            break;
        run.lanes = lanes;
        run.length++;
    }
    return run;
}
