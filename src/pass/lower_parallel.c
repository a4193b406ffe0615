/* The adapter's T.Parallel. A body of stores runs one statement at a time, as upstream's does. A plain move
 * between memories becomes a copy, independent iterations become a task, and the rest a serial loop. */
#include "ir/build.h"
#include "ir/flow.h"
#include "ir/iterations.h"
#include "pass/pass.h"
#include "pass/region.h"

enum { MAX_LOOPS = 8 };

/* Perfectly nested parallel loops. */
typedef struct nest {
    const jm_facts *facts;
    int depth;
    jm_stmt *loops[MAX_LOOPS];
    int64_t trips[MAX_LOOPS]; /* the most that each can make */
    bool has_constant_trips;
    jm_block *body;
} nest;

static nest nest_of(const jm_facts *facts, jm_stmt *loop)
{
    nest self = {.facts = facts, .has_constant_trips = true};
    for (;; loop = loop->body.first) {
        const jm_expr *trips = jm_trips(facts, loop);
        self.has_constant_trips &= jm_is_const(trips, NULL);
        self.trips[self.depth] = jm_range_of(facts, trips).most;
        self.loops[self.depth++] = loop;
        self.body = &loop->body;
        if (!jm_is_parallel(loop->body.first) || loop->body.first->next || self.depth == MAX_LOOPS)
            return self;
    }
}

static bool varies(const nest *self, const jm_expr *expr)
{
    for (int i = 0; i < self->depth; i++)
        if (jm_depends_on(self->facts, expr, self->loops[i]->var))
            return true;
    return false;
}

/* ---- Copies ---- */

/* The region that an element sweeps, when each loop steps one dimension by one, in order. */
static jm_ref *swept_region(const nest *self, const jm_ref *element)
{
    jm_module *module = self->facts->module;
    jm_ref *region = jm_copy_ref(module, element);
    region->kind = JM_REGION;
    int next = 0;
    for (int d = 0; d < element->buffer->rank; d++) {
        region->extent[d] = jm_int(module, 1);
        if (!varies(self, element->start[d]))
            continue;
        if (next == self->depth)
            return NULL;
        const jm_stmt *loop = self->loops[next++];
        jm_linear form = jm_linear_of(self->facts, element->start[d]);
        if (jm_factor_of(&form, loop->var) != 1 || jm_is_nonlinear_in(self->facts, &form, loop->var))
            return NULL;
        region->start[d] = jm_substitute(module, element->start[d], loop->var, loop->start);
        region->extent[d] = jm_trips(self->facts, loop);
        bool leaves_gap = next == self->depth && d < element->buffer->rank - 1;
        if (varies(self, region->start[d]) || varies(self, region->extent[d]) ||
            (leaves_gap && jm_space_owner(element->buffer->space) == JM_VECTOR))
            return NULL;
    }
    return next == self->depth ? region : NULL;
}

/* Upstream sizes a copy into L1 by the tile, so loops that are longer than it move only what fits. */
static void fit_to_tile(const nest *self, jm_builder out, jm_ref *to, jm_ref *from)
{
    int to_dimensions[] = {to->buffer->rank - 1, jm_row_dimension(to)};
    int from_dimensions[] = {from->buffer->rank - 1, jm_row_dimension(from)};
    for (int i = 0; i < self->depth; i++) {
        const jm_expr *size = to->buffer->shape[to_dimensions[i]];
        if (jm_difference_range(self->facts, to->extent[to_dimensions[i]], size).least <= 0)
            continue;
        to->extent[to_dimensions[i]] = from->extent[from_dimensions[i]] = size;
        jm_fix(jm_warn(out.module, out.loc,
                       "this loop is longer than `%s`; upstream copies only what fits, and so does Jumar",
                       to->buffer->name),
               "give T.Parallel the buffer's extents");
    }
}

static bool emit_copy(const nest *self, jm_builder out, const jm_stmt *store)
{
    const jm_expr *value = store->value;
    if (value->kind == JM_EXPR_CAST && value->args[0]->kind == JM_EXPR_LOAD &&
        value->args[0]->ref->buffer->space == JM_L0C)
        value = value->args[0];
    if (value->kind != JM_EXPR_LOAD || value->ref->buffer->space == store->ref->buffer->space ||
        self->depth > 2)
        return false;
    jm_ref *to = swept_region(self, store->ref), *from = swept_region(self, value->ref);
    if (!to || !from || to->buffer->space > JM_L0C || from->buffer->space > JM_L0C)
        return false;
    /* A column of GM is no single transfer to or from a row of UB. */
    if (jm_equals(to->extent[to->buffer->rank - 1], 1) != jm_equals(from->extent[from->buffer->rank - 1], 1))
        return false;
    if (to->buffer->space == JM_L1)
        fit_to_tile(self, out, to, from);
    const jm_expr *no = jm_bool(out.module, false);
    jm_emit_op(
        out, JM_OP_COPY,
        JM_ARGS({.ref = to}, {.ref = from}, {.expr = jm_int(out.module, 0)}, {.expr = no}, {.expr = no}));
    return true;
}

/* The Cube core's memories are out of any loop's reach, but one value everywhere is a fill. */
static bool emit_cube_fill(const nest *self, jm_builder out, const jm_stmt *store)
{
    jm_space space = store->ref->buffer->space;
    const jm_ref *region = space == JM_L1 || space == JM_L0C ? swept_region(self, store->ref) : NULL;
    if (!region || jm_row_dimension(region) != region->buffer->rank - 2 || self->depth > 2 ||
        varies(self, store->value) || jm_reads_memory(store->value))
        return false;
    jm_fix(jm_warn(out.module, out.loc,
                   "the chip cannot store single elements into %s, so `%s` would not be filled there",
                   jm_space_name(space), region->buffer->name),
           "%s",
           space == JM_L0C ? "pass init=True to the first product instead"
                           : "copy the values from a tensor instead");
    jm_emit_op(out, space == JM_L1 ? JM_OP_FILL_L1 : JM_OP_FILL_L0C,
               JM_ARGS({.ref = jm_matrix_window(out.module, region)}, {.expr = store->value}));
    return true;
}

/* ---- Independence ---- */

typedef struct survey {
    const nest *nest;
    JM_LIST(const jm_ref *) stores;
    JM_LIST(const jm_var *) inner_vars;
    bool is_independent;
} survey;

static bool is_inner(const survey *self, const jm_var *var)
{
    JM_EACH (inner, self->inner_vars)
        if (*inner == var)
            return true;
    return false;
}

/* Whether different iterations store to different elements. */
static bool is_injective(const nest *self, const jm_ref *element)
{
    for (int i = 0; i < self->depth; i++) {
        jm_iterations iterations = jm_iterations_of(self->facts, self->loops[i]);
        jm_reach reach = jm_reach_of(&iterations, element);
        if (self->trips[i] > 1 && !jm_iterations_stay_apart(&iterations, &reach, &reach))
            return false;
    }
    return true;
}

static bool survey_stmt(void *context, jm_stmt *stmt)
{
    survey *self = context;
    jm_arena *arena = self->nest->facts->module->arena;
    if (stmt->kind == JM_LET || stmt->kind == JM_FOR)
        JM_PUSH(arena, self->inner_vars, stmt->var);
    if (stmt->kind == JM_STORE) {
        JM_PUSH(arena, self->stores, stmt->ref);
        self->is_independent &= is_injective(self->nest, stmt->ref) || swept_region(self->nest, stmt->ref);
    }
    bool is_plain = stmt->kind == JM_LET || stmt->kind == JM_STORE || stmt->kind == JM_IF ||
                    (stmt->kind == JM_FOR && stmt->loop != JM_PARALLEL) ||
                    (stmt->kind == JM_ASSIGN && is_inner(self, stmt->var));
    self->is_independent &= is_plain;
    return true;
}

static void survey_ref(void *context, const jm_ref *ref, jm_effect effect)
{
    (void)effect;
    survey *self = context;
    self->is_independent &= ref->buffer->space == JM_GM || ref->buffer->space == JM_UB;
    JM_EACH (store, self->stores)
        if ((*store)->buffer->storage == ref->buffer->storage && !jm_same_ref(*store, ref))
            self->is_independent = false;
}

static bool is_independent(const nest *self)
{
    survey state = {.nest = self, .is_independent = true};
    jm_visit_block(&(jm_visitor){&state, .stmt = survey_stmt}, self->body);
    jm_visit_block(&(jm_visitor){&state, .ref = survey_ref}, self->body);
    return state.is_independent;
}

/* ---- What upstream vectorises, and so runs on V ---- */

static bool is_lane_value(const nest *self, const jm_expr *expr)
{
    return jm_depends_on(self->facts, expr, self->loops[self->depth - 1]->var);
}

static bool is_vector_expr(const nest *self, const jm_expr *expr)
{
    if (expr->kind == JM_EXPR_LOAD)
        return true;
    if (expr->kind == JM_EXPR_CAST)
        return is_vector_expr(self, expr->args[0]);
    if (expr->kind != JM_EXPR_CALL)
        return false;
    switch (expr->fn) {
    case JM_FN_ADD:
    case JM_FN_SUB:
    case JM_FN_MUL:
    case JM_FN_DIV:
    case JM_FN_MIN:
    case JM_FN_MAX:
    case JM_FN_AND:
    case JM_FN_OR:
    case JM_FN_SHL:
    case JM_FN_SHR:
        return is_vector_expr(self, expr->args[0]) && is_lane_value(self, expr->args[0]) &&
               (!is_lane_value(self, expr->args[1]) || is_vector_expr(self, expr->args[1]));
    case JM_FN_EXP:
    case JM_FN_LN:
    case JM_FN_SQRT:
    case JM_FN_RSQRT:
    case JM_FN_ABS:
    case JM_FN_NOT:
        return expr->args[0]->kind == JM_EXPR_LOAD;
    default:
        return false;
    }
}

typedef struct operand_survey {
    const nest *nest;
    bool has_scalar_load, is_irregular;
} operand_survey;

static void survey_operand(void *context, const jm_ref *ref, jm_effect effect)
{
    (void)effect;
    operand_survey *self = context;
    const nest *loops = self->nest;
    jm_linear form = jm_linear_of(loops->facts, jm_offset(loops->facts->module, ref));
    const jm_var *lane = loops->loops[loops->depth - 1]->var;
    int64_t stride = jm_factor_of(&form, lane);
    bool is_nonlinear = jm_is_nonlinear_in(loops->facts, &form, lane);
    self->has_scalar_load |= stride == 0 && !is_nonlinear;
    self->is_irregular |= is_nonlinear || (stride != 0 && stride != 1);
}

static void warn_of_strides(jm_builder out)
{
    jm_fix(jm_warn(out.module, out.loc,
                   "upstream assumes that the innermost variable of T.Parallel steps through consecutive "
                   "elements, and would compute something else here"),
           "use T.tile.gather or T.tile.transpose, or a T.serial loop");
}

/* Emits one nest, whose body may be vectorised only if it is a single store. */
static void emit_nest(const jm_facts *facts, jm_builder out, jm_stmt *loop)
{
    nest self = nest_of(facts, loop);
    jm_stmt *store = self.body->first;
    bool is_store = store && store->kind == JM_STORE && !store->next;
    out.loc = is_store ? store->loc : loop->loc;
    if (is_store && (emit_copy(&self, out, store) || emit_cube_fill(&self, out, store)))
        return;
    jm_append(out.block, loop);
    if (!is_independent(&self)) {
        for (int i = 0; i < self.depth; i++)
            self.loops[i]->loop = JM_SERIAL;
        return;
    }
    jm_stmt *task = jm_wrap(out.module, out.block, loop, JM_TASK);
    task->loc = out.loc;
    task->task = JM_TASK_SCALAR;
    if (!is_store || !self.has_constant_trips || !is_vector_expr(&self, store->value) ||
        !is_lane_value(&self, store->value))
        return;
    task->task = JM_TASK_LANES;
    operand_survey operands = {&self, false, false};
    jm_visit_parts(&(jm_visitor){&operands, .ref = survey_operand}, store);
    if (operands.is_irregular)
        warn_of_strides(out);
    if (operands.has_scalar_load && !out.module->options[JM_AUTO_SYNC]) {
        jm_remove(out.block, task);
        jm_emit_barrier(out, JM_PIPE_ALL);
        jm_append(out.block, task);
    }
}

static bool is_read_by_another(const jm_block *body, const jm_stmt *store)
{
    for (const jm_stmt *stmt = body->first; stmt; stmt = stmt->next)
        if (stmt != store && jm_effect_within(stmt, store->ref->buffer->storage) & JM_READS)
            return true;
    return false;
}

/* An element that passes a value from one store to the next within an iteration keeps them together. */
static bool has_separable_stores(const nest *self)
{
    for (const jm_stmt *stmt = self->body->first; stmt; stmt = stmt->next) {
        if (stmt->kind != JM_STORE)
            return false;
        for (int i = 0; i < self->depth; i++)
            if (self->trips[i] > 1 && !jm_ref_depends_on(self->facts, stmt->ref, self->loops[i]->var) &&
                jm_depends_on(self->facts, stmt->value, self->loops[i]->var) &&
                is_read_by_another(self->body, stmt))
                return false;
    }
    return self->body->first != NULL;
}

/* Gives each store a nest of its own. */
static bool separate_stores(void *context, jm_block *block, jm_stmt *stmt)
{
    const jm_facts *facts = context;
    if (!jm_is_parallel(stmt))
        return true;
    nest self = nest_of(facts, stmt);
    if (self.depth > 2)
        jm_fix(jm_warn(facts->module, stmt->loc, "upstream refuses a T.Parallel of more than two dimensions"),
               "put the outer dimensions in T.serial loops");
    if (!has_separable_stores(&self))
        return true;
    jm_block stores = *self.body;
    while (stores.first) {
        jm_stmt *store = stores.first;
        jm_remove(&stores, store);
        *self.body = (jm_block){store, store};
        jm_insert_before(block, stmt, jm_clone(facts->module, stmt));
    }
    jm_remove(block, stmt);
    return false;
}

static bool lower(void *context, jm_block *block, jm_stmt *stmt)
{
    const jm_facts *facts = context;
    if (!jm_is_parallel(stmt))
        return stmt->kind != JM_TASK;
    jm_stmt *next = stmt->next;
    jm_block lowered = {0};
    jm_remove(block, stmt);
    emit_nest(facts, (jm_builder){facts->module, &lowered, stmt->loc}, stmt);
    jm_splice_before(block, next, &lowered);
    return stmt->loop == JM_SERIAL;
}

void jm_pass_lower_parallel(jm_module *module, jm_kernel *kernel)
{
    if (module->dialect != JM_ADAPTER)
        return;
    jm_facts facts = jm_gather_facts(module, kernel);
    jm_edit_block(&kernel->body, separate_stores, &facts);
    facts = jm_gather_facts(module, kernel);
    jm_edit_block(&kernel->body, lower, &facts);
}
