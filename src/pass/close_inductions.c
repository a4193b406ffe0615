/* In a simd task, computes a cell that each trip of a loop advances by a constant from the loop's index.
 * Pointers with a post-increment are such cells. The trips then no longer depend on each other through it,
 * and the addresses become linear. */
#include "ir/build.h"
#include "pass/pass.h"

typedef struct induction {
    jm_module *module;
    const jm_var *cell;
    bool *is_known; /* by variable: whether it is the cell's value at the top of the trip, plus a constant */
    int64_t *distance;
    int assignments;
    bool jumps;
    const jm_expr *current;
} induction;

static bool distance_of(const induction *self, const jm_expr *expr, int64_t *distance)
{
    if (expr->kind == JM_EXPR_VAR) {
        *distance = self->distance[expr->var->id];
        return self->is_known[expr->var->id];
    }
    int64_t step;
    if (expr->kind != JM_EXPR_CALL || (expr->fn != JM_FN_ADD && expr->fn != JM_FN_SUB) ||
        !jm_is_const(expr->args[1], &step) || !distance_of(self, expr->args[0], distance))
        return false;
    *distance += expr->fn == JM_FN_ADD ? step : -step;
    return true;
}

static bool count_statement(void *context, jm_stmt *stmt)
{
    induction *self = context;
    self->assignments += stmt->kind == JM_ASSIGN && stmt->var == self->cell;
    self->jumps |= stmt->kind == JM_BREAK || stmt->kind == JM_CONTINUE;
    return true;
}

/* Whether every trip moves the cell by the same constant, in statements that it always runs. */
static bool find_step(induction *self, const jm_stmt *loop)
{
    self->is_known = JM_NEW_ARRAY(self->module->arena, bool, self->module->vars.count);
    self->distance = JM_NEW_ARRAY(self->module->arena, int64_t, self->module->vars.count);
    self->is_known[self->cell->id] = true;
    jm_visit_block(&(jm_visitor){self, .stmt = count_statement}, &loop->body);
    for (const jm_stmt *stmt = loop->body.first; stmt; stmt = stmt->next) {
        bool moves_cell = stmt->kind == JM_ASSIGN && stmt->var == self->cell;
        int64_t distance = 0;
        if (stmt->kind == JM_LET && stmt->var == self->cell)
            return false;
        if (moves_cell || (stmt->kind == JM_LET && stmt->var->kind == JM_VAR_LET)) {
            self->is_known[stmt->var->id] = distance_of(self, stmt->value, &distance);
            self->distance[stmt->var->id] = distance;
        }
        self->assignments -= moves_cell;
    }
    return self->is_known[self->cell->id] && !self->assignments && !self->jumps;
}

static const jm_expr *substitute_cell(void *context, const jm_expr *expr)
{
    const induction *self = context;
    return jm_is_var(expr, self->cell) ? self->current : expr;
}

static const jm_expr *advanced(const induction *self, const jm_expr *first, const jm_expr *trips)
{
    const jm_expr *step =
        jm_const(self->module, JM_I32, jm_scalar_wrap(JM_I32, (uint64_t)self->distance[self->cell->id]));
    return jm_add(self->module, first,
                  jm_binary(self->module, JM_FN_MUL, jm_cast(self->module, JM_I32, trips), step));
}

static void close_induction(induction *self, jm_block *block, jm_stmt *loop, jm_var *cell)
{
    jm_module *module = self->module;
    jm_block before = {0}, top = {0};
    const jm_expr *first =
        jm_emit_let((jm_builder){module, &before, loop->loc}, cell->name, jm_use(module, cell));
    self->current =
        jm_emit_let((jm_builder){module, &top, loop->loc}, cell->name,
                    advanced(self, first, jm_sub(module, jm_use(module, loop->var), loop->start)));
    for (jm_stmt *stmt = loop->body.first; stmt; stmt = stmt->next) {
        jm_rewrite_stmt(&(jm_rewriter){module, self, .expr = substitute_cell}, stmt);
        if (stmt->kind == JM_ASSIGN && stmt->var == cell) {
            stmt->kind = JM_LET;
            stmt->var = jm_new_var(module, cell->name, JM_VAR_LET, cell->dtype, stmt->loc);
            self->current = jm_use(module, stmt->var);
        }
    }
    jm_splice_before(&loop->body, loop->body.first, &top);
    jm_splice_before(block, loop, &before);

    jm_stmt *last = jm_new_stmt(module, JM_ASSIGN, loop->loc);
    last->var = cell;
    last->value = advanced(
        self, first, jm_sub(module, jm_binary(module, JM_FN_MAX, loop->value, loop->start), loop->start));
    jm_insert_after(block, loop, last);
}

static void close_loop(jm_module *module, jm_block *block, jm_stmt *loop)
{
    for (jm_stmt *stmt = loop->body.first; stmt; stmt = stmt->next) {
        induction self = {module, stmt->var, .assignments = 0};
        if (stmt->kind == JM_ASSIGN && stmt->var->dtype == JM_I32 && find_step(&self, loop))
            close_induction(&self, block, loop, stmt->var);
    }
}

/* Inner loops first, since each leaves one plain assignment behind. */
static void close_block(jm_module *module, jm_block *block, bool is_in_simd)
{
    for (jm_stmt *stmt = block->first; stmt; stmt = stmt->next) {
        close_block(module, &stmt->body, is_in_simd || (stmt->kind == JM_TASK && stmt->task == JM_TASK_SIMD));
        close_block(module, &stmt->otherwise, is_in_simd);
        if (is_in_simd && stmt->kind == JM_FOR && stmt->loop != JM_PARALLEL && jm_is_pure(stmt->start) &&
            jm_is_pure(stmt->value))
            close_loop(module, block, stmt);
    }
}

void jm_pass_close_inductions(jm_module *module, jm_kernel *kernel)
{
    close_block(module, &kernel->body, false);
}
