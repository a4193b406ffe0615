/* Which tiles of UB can live in the block's registers, spread as runtime/cuda/held.cuh says. A few
 * neighbouring threads then own each row, so work along rows needs neither memory nor a barrier. A buffer
 * with one value for each row is held by all the threads of that row. */
#include "emit/cuda/plan.h"

enum { PIECE = 4, MOST_ROWS = 256, MOST_REGISTERS = 64 };

static int threads_of_a_row(int64_t rows)
{
    return rows % 32 == 0 ? 8 : rows % 16 == 0 ? 16 : 32;
}

int64_t jm_cu_grid_registers(jm_grid grid)
{
    return grid.rows * (grid.cols == 1 ? threads_of_a_row(grid.rows) : grid.cols) / JM_CUBE_THREADS;
}

static jm_grid checked(jm_grid grid)
{
    bool is_even = grid.rows > 0 && grid.rows <= MOST_ROWS && grid.rows % 8 == 0 && grid.cols > 0 &&
                   (grid.cols == 1 || grid.cols % (PIECE * threads_of_a_row(grid.rows)) == 0);
    return is_even && jm_cu_grid_registers(grid) <= MOST_REGISTERS ? grid : (jm_grid){0};
}

jm_grid jm_cu_grid_of(const jm_buffer *buffer)
{
    jm_tiling tile = jm_cu_tile_of(buffer);
    if (buffer->space != JM_UB || buffer->layout != JM_ROW_MAJOR || buffer != buffer->storage ||
        tile.rows * tile.cols != jm_element_count(buffer))
        return (jm_grid){0};
    return checked(tile.rows == 1 ? (jm_grid){tile.cols, 1} : (jm_grid){tile.rows, tile.cols});
}

static jm_grid shape_of(const jm_ref *window)
{
    jm_grid shape;
    return jm_is_const(window->rows, &shape.rows) && jm_is_const(window->cols, &shape.cols) ? shape
                                                                                            : (jm_grid){0};
}

static bool reduces_rows(const jm_stmt *stmt, const void *unused)
{
    (void)unused;
    return jm_has_form(stmt, JM_FORM_REDUCE) && checked(shape_of(stmt->args[1].ref)).cols > 1 &&
           jm_equals(jm_cu_arg_named(stmt, "axis")->expr, 1);
}

bool jm_cu_gains_by_holding(const jm_plan *plan)
{
    return jm_find_in_block(plan->body, reduces_rows, NULL);
}

static bool are_same(jm_grid a, jm_grid b)
{
    return a.rows == b.rows && a.cols == b.cols;
}

static bool is_plain_copy(const jm_stmt *stmt)
{
    const jm_arg *combine = jm_cu_arg_named(stmt, "combine"), *transpose = jm_cu_arg_named(stmt, "transpose");
    return (stmt->op == JM_OP_LOAD || stmt->op == JM_OP_STORE || stmt->op == JM_OP_UB_TO_L1) &&
           (!combine || jm_equals(combine->expr, JM_REPLACE)) && !transpose;
}

/* The grid on which an operation must run if this operand is held; none if it cannot be. */
static jm_grid grid_for_op(const jm_plan *plan, const jm_stmt *stmt, const jm_ref *ref)
{
    jm_grid own = jm_cu_grid_of(ref->buffer), none = {0};
    if (ref->kind != JM_WINDOW || jm_cu_may_overlap(stmt))
        return none;
    if (jm_has_form(stmt, JM_FORM_REDUCE)) {
        jm_grid source = checked(shape_of(stmt->args[1].ref));
        bool fits =
            ref == stmt->args[0].ref ? own.cols == 1 && own.rows == source.rows : are_same(own, source);
        return fits && source.cols > 1 && jm_cu_covers_buffer(ref) &&
                       jm_equals(jm_cu_arg_named(stmt, "axis")->expr, 1)
                   ? source
                   : none;
    }
    if (!jm_has_form(stmt, JM_FORM_MAP) && !jm_has_form(stmt, JM_FORM_CONVERT) && !is_plain_copy(stmt))
        return none;
    jm_grid result = shape_of(stmt->args[0].ref);
    if (own.cols == 1 && result.rows == own.rows && jm_equals(ref->step, 0) && jm_equals(ref->pitch, 1) &&
        jm_equals(jm_simplify(&plan->facts, jm_offset(plan->module, ref)), 0))
        return checked(result);
    bool fits = are_same(result, own) || are_same(result, (jm_grid){1, own.rows * own.cols});
    return fits && jm_cu_covers_buffer(ref) ? own : none;
}

static bool is_counted(const jm_stmt *loop)
{
    return loop && !loop->next && loop->kind == JM_FOR && loop->loop == JM_PARALLEL &&
           jm_cu_constant_trips(loop) > 0;
}

jm_grid_loops jm_cu_sweep_of(const jm_stmt *task)
{
    jm_grid_loops sweep = {.down = task->body.first};
    if (task->task != JM_TASK_LANES || !is_counted(sweep.down))
        return (jm_grid_loops){0};
    sweep.across = is_counted(sweep.down->body.first) ? sweep.down->body.first : NULL;
    sweep.body = sweep.across ? &sweep.across->body : &sweep.down->body;
    for (const jm_stmt *stmt = sweep.body->first; stmt; stmt = stmt->next)
        if (stmt->kind != JM_LET && stmt->kind != JM_STORE)
            return (jm_grid_loops){0};
    sweep.grid = checked(
        (jm_grid){jm_cu_constant_trips(sweep.down), sweep.across ? jm_cu_constant_trips(sweep.across) : 1});
    return sweep;
}

/* Whether an element is the iteration's own in a buffer with so many columns. */
static bool is_own_element(const jm_plan *plan, const jm_grid_loops *sweep, const jm_ref *ref, int64_t cols)
{
    jm_module *module = plan->module;
    const jm_expr *place = jm_with(
        module, JM_FN_MUL, jm_sub(module, jm_use(module, sweep->down->var), sweep->down->start), cols);
    if (cols > 1)
        place =
            jm_add(module, place, jm_sub(module, jm_use(module, sweep->across->var), sweep->across->start));
    return jm_provably_equal(&plan->facts, jm_offset(module, ref), place);
}

static jm_grid grid_for_task(const jm_plan *plan, const jm_stmt *task, const jm_ref *ref)
{
    jm_grid_loops sweep = jm_cu_sweep_of(task);
    jm_grid own = jm_cu_grid_of(ref->buffer);
    if (!sweep.grid.rows || own.rows != sweep.grid.rows || (own.cols != 1 && own.cols != sweep.grid.cols) ||
        !is_own_element(plan, &sweep, ref, own.cols))
        return (jm_grid){0};
    /* Several threads run each iteration of a single loop, so it may not read what it stores in memory. */
    jm_uses uses = jm_cu_all_uses(plan->module, task);
    JM_EACH (use, uses)
        if (use->effect & JM_WRITES &&
            (!is_own_element(plan, &sweep, use->ref, sweep.grid.cols) ||
             (!sweep.across && use->ref->buffer != ref->buffer && !jm_cu_is_held(plan, use->ref->buffer) &&
              jm_cu_effects_on(&uses, use->ref->buffer) & JM_READS)))
            return (jm_grid){0};
    return sweep.grid;
}

static jm_grid grid_for(const jm_plan *plan, const jm_stmt *stmt, const jm_ref *ref)
{
    return stmt->kind == JM_TASK ? grid_for_task(plan, stmt, ref)
           : stmt->kind == JM_OP ? grid_for_op(plan, stmt, ref)
                                 : (jm_grid){0};
}

static jm_uses uses_of(const jm_plan *plan, const jm_stmt *stmt)
{
    return stmt->kind == JM_TASK ? jm_cu_all_uses(plan->module, stmt) : jm_cu_own_uses(plan->module, stmt);
}

jm_grid jm_cu_held_grid(const jm_plan *plan, const jm_stmt *stmt)
{
    jm_uses uses = plan->holds_tiles ? uses_of(plan, stmt) : (jm_uses){0};
    JM_EACH (use, uses)
        if (jm_cu_is_held(plan, use->ref->buffer))
            return grid_for(plan, stmt, use->ref);
    return (jm_grid){0};
}

static bool suits(const jm_plan *plan, const jm_block *block, const jm_buffer *buffer)
{
    for (const jm_stmt *stmt = block->first; stmt; stmt = stmt->next) {
        jm_uses uses = uses_of(plan, stmt);
        JM_EACH (use, uses) {
            if (use->ref->buffer->storage != buffer)
                continue;
            jm_grid grid = grid_for(plan, stmt, use->ref), settled = jm_cu_held_grid(plan, stmt);
            if (use->ref->slot || !grid.rows || (settled.rows && !are_same(grid, settled)))
                return false;
        }
        if (stmt->kind != JM_TASK &&
            !(suits(plan, &stmt->body, buffer) && suits(plan, &stmt->otherwise, buffer)))
            return false;
    }
    return true;
}

bool jm_cu_can_hold(const jm_plan *plan, const jm_buffer *buffer)
{
    return plan->holds_tiles && jm_cu_grid_of(buffer).rows && suits(plan, plan->body, buffer);
}
