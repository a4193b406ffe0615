/* Each element of a fragment lives in the registers of some thread, or of every thread. So iterations of a
 * parallel loop that update one element take turns, and a fragment that threads fill with values of their own
 * is an array for each of them. This pass spells both out, and leaves fragments whose iterations never meet.
 */
#include "ir/build.h"
#include "ir/flow.h"
#include "pass/pass.h"

/* What a value may differ between. */
typedef enum spread { UNIFORM, BY_ITERATION, BY_THREAD } spread;

/* How threads use an array outside parallel loops. Atomic updates there are how they share a total. */
enum { BY_ELEMENT = 1, AS_TOTAL = 2 };

/* A bit for each enclosing parallel loop whose index's high digits a value keeps, and for its low ones. */
typedef struct digits {
    uint32_t high, low;
} digits;

typedef struct placer {
    jm_module *module;
    spread *vars, *arrays; /* by id */
    unsigned *uses;        /* by buffer id */
    digits *kept;          /* by variable id */
    spread found;
    bool has_changed;
} placer;

static bool is_in(const jm_ref *ref, jm_space space)
{
    return ref && ref->buffer->storage->space == space;
}

static const jm_ref *target_of(const jm_stmt *stmt)
{
    bool writes = stmt->kind == JM_OP && stmt->arg_count && jm_effect_on(stmt, 0) & JM_WRITES;
    return writes ? stmt->args[0].ref : stmt->ref;
}

static bool make_serial(void *context, jm_stmt *stmt)
{
    (void)context;
    if (jm_is_parallel(stmt))
        stmt->loop = JM_SERIAL;
    return true;
}

/* ---- Fragments of which each thread has its own ---- */

static spread wider(spread a, spread b)
{
    return a > b ? a : b;
}

static void note_spread(void *context, const jm_expr *expr)
{
    placer *self = context;
    if (jm_is_builtin(expr, JM_THREAD_ID))
        self->found = BY_THREAD;
    else if (expr->kind == JM_EXPR_VAR)
        self->found = wider(self->found, self->vars[expr->var->id]);
    else if (expr->kind == JM_EXPR_LOAD)
        self->found = wider(self->found, self->arrays[expr->ref->buffer->storage->id]);
}

static void widen(placer *self, spread *known, spread now)
{
    self->has_changed |= now > *known;
    *known = wider(*known, now);
}

static bool is_outside_parallel(void *context, jm_stmt *stmt)
{
    (void)context;
    return !jm_is_parallel(stmt);
}

static void note_use(void *context, const jm_ref *ref, jm_effect effect)
{
    (void)effect;
    ((placer *)context)->uses[ref->buffer->storage->id] |= ref->kind == JM_ELEMENT ? BY_ELEMENT : AS_TOTAL;
}

/* `nest` is the outermost parallel loop around the statement, if any. */
static void follow_store(placer *self, const jm_stmt *stmt, spread value, jm_stmt *nest)
{
    const jm_ref *target = target_of(stmt);
    int id = target ? target->buffer->storage->id : 0;
    if (is_in(target, JM_LOCAL)) {
        widen(self, &self->arrays[id], wider(value, stmt->kind != JM_OP ? UNIFORM : BY_ITERATION));
    } else if (is_in(target, JM_FRAGMENT)) {
        bool differs = nest ? value == BY_THREAD : value != UNIFORM;
        if (differs && stmt->kind == JM_STORE && self->uses[id] == BY_ELEMENT)
            widen(self, &self->arrays[id], BY_THREAD);
        if (self->arrays[id] == BY_THREAD && jm_is_parallel(nest)) {
            jm_visit_stmt(&(jm_visitor){.stmt = make_serial}, nest);
            self->has_changed = true;
        }
    }
}

static void follow_block(placer *self, const jm_block *block, spread control, jm_stmt *nest)
{
    for (jm_stmt *stmt = block->first; stmt; stmt = stmt->next) {
        self->found = control;
        jm_visit_parts(&(jm_visitor){self, .expr = note_spread}, stmt);
        spread value = wider(self->found, jm_is_parallel(stmt) ? BY_ITERATION : UNIFORM);
        if (stmt->var)
            widen(self, &self->vars[stmt->var->id], value);
        follow_store(self, stmt, value, nest);
        jm_stmt *around = !nest && jm_is_parallel(stmt) ? stmt : nest;
        follow_block(self, &stmt->body, value, around);
        follow_block(self, &stmt->otherwise, value, around);
    }
}

static void give_threads_their_own(placer *self, const jm_stmt *task)
{
    jm_visit_block(&(jm_visitor){self, is_outside_parallel, .ref = note_use}, &task->body);
    do {
        self->has_changed = false;
        follow_block(self, &task->body, UNIFORM, NULL);
    } while (self->has_changed);
    JM_EACH (buffer, self->module->buffers)
        if ((*buffer)->space == JM_FRAGMENT && self->arrays[(*buffer)->storage->id] == BY_THREAD)
            (*buffer)->space = JM_LOCAL;
}

/* ---- Iterations that take turns ---- */

static digits either(digits a, digits b)
{
    return (digits){a.high | b.high, a.low | b.low};
}

static digits digits_in(const placer *self, const jm_expr *expr)
{
    if (expr->kind == JM_EXPR_VAR)
        return self->kept[expr->var->id];
    digits kept = {0, 0};
    for (int i = 0; i < expr->arg_count; i++)
        kept = either(kept, digits_in(self, expr->args[i]));
    jm_fn fn = expr->kind == JM_EXPR_CALL ? expr->fn : JM_FN_ADD;
    if (fn == JM_FN_FLOORDIV || fn == JM_FN_DIV || fn == JM_FN_SHR)
        kept.low = 0;
    if (fn == JM_FN_FLOORMOD || fn == JM_FN_REM || fn == JM_FN_AND)
        kept.high = 0;
    return kept;
}

/* Those of the `open` loops whose iterations may store into one element, which the nest also reads. */
static uint32_t meeting_in(const placer *self, const jm_ref *element, jm_stmt *nest, uint32_t open)
{
    digits kept = {0, 0};
    for (int d = 0; d < element->buffer->rank; d++)
        kept = either(kept, digits_in(self, element->start[d]));
    uint32_t meeting = open & ~(kept.high & kept.low);
    return meeting && jm_effect_within(nest, element->buffer->storage) & JM_READS ? meeting : 0;
}

/* Moves it inside the parallel loops that it holds, so that their iterations keep their lanes. */
static void take_turns(jm_stmt *loop)
{
    for (jm_stmt *inner; jm_is_parallel(inner = loop->body.first) && inner == loop->body.last &&
                         !jm_mentions(inner->start, loop->var) && !jm_mentions(inner->value, loop->var);
         loop = inner) {
        jm_stmt outer = *loop;
        loop->var = inner->var, loop->start = inner->start, loop->value = inner->value;
        inner->var = outer.var, inner->start = outer.start, inner->value = outer.value;
    }
    jm_visit_stmt(&(jm_visitor){.stmt = make_serial}, loop);
}

/* Returns those of the `open` loops, which have the lowest bits, that must take turns. */
static uint32_t order_block(placer *self, jm_block *block, jm_stmt *nest, uint32_t open)
{
    uint32_t meeting = 0;
    for (jm_stmt *stmt = block->first; stmt; stmt = stmt->next) {
        uint32_t own = jm_is_parallel(stmt) ? open + 1 : 0;
        const jm_expr *source = stmt->kind == JM_FOR ? stmt->start : stmt->value;
        if (stmt->var && stmt->kind != JM_ASSIGN)
            self->kept[stmt->var->id] = own ? (digits){own, own} : digits_in(self, source);
        if (stmt->kind == JM_STORE && is_in(stmt->ref, JM_FRAGMENT))
            meeting |= meeting_in(self, stmt->ref, nest, open);
        meeting |= order_block(self, &stmt->body, open ? nest : stmt, open | own);
        meeting |= order_block(self, &stmt->otherwise, nest, open);
        if (!(meeting & own))
            continue;
        meeting &= ~own;
        take_turns(stmt);
        if (!open && !jm_is_parallel(stmt)) { /* lest every thread run it */
            stmt = jm_wrap(self->module, block, stmt, JM_FOR);
            stmt->loop = JM_PARALLEL;
            stmt->var = jm_new_var(self->module, "owner", JM_VAR_LOOP, JM_I32, stmt->loc);
            stmt->start = jm_int(self->module, 0);
            stmt->value = jm_int(self->module, 1);
        }
    }
    return meeting;
}

static bool place_in_task(void *context, jm_stmt *stmt)
{
    if (stmt->kind == JM_TASK && stmt->task == JM_TASK_SIMT) {
        if (stmt->threads == 1)
            jm_visit_stmt(&(jm_visitor){.stmt = make_serial}, stmt);
        else
            give_threads_their_own(context, stmt);
        order_block(context, &stmt->body, NULL, 0);
    }
    return stmt->kind != JM_TASK;
}

void jm_pass_own_fragments(jm_module *module, jm_kernel *kernel)
{
    if (module->dialect != JM_MAINLINE)
        return;
    jm_arena *arena = module->arena;
    placer self = {module, JM_NEW_ARRAY(arena, spread, module->vars.count),
                   JM_NEW_ARRAY(arena, spread, module->buffers.count),
                   JM_NEW_ARRAY(arena, unsigned, module->buffers.count),
                   .kept = JM_NEW_ARRAY(arena, digits, module->vars.count)};
    jm_visit_block(&(jm_visitor){&self, .stmt = place_in_task}, &kernel->body);
}
