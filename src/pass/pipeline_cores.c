/* Pipelines a loop that has work for both kinds of core. Its body is cut into runs of one core's statements,
 * and each run makes several trips before the next starts, so that one core works on a later trip while the
 * other finishes an earlier one. What passes from run to run gets a version for each of those trips.
 *
 * A loop whose values this would change stays as it is. */
#include "ir/build.h"
#include "ir/flow.h"
#include "pass/pass.h"

typedef struct run {
    jm_core_kind core;
    jm_stmt *first, *last;
} run;

typedef struct stager {
    jm_module *module;
    jm_kernel *kernel;
    jm_facts facts;
    jm_stmt *loop;
    JM_LIST(run) runs;
    bool *is_versioned; /* by buffer id */
    const jm_expr *slot;
    int interval; /* which only the loops over stages may keep */
} stager;

/* Whether it assigns a cell that more than one statement of the loop's body can see. */
static bool assigns_shared_cell(const jm_stmt *stmt, const void *context)
{
    const jm_stmt *loop = context;
    if (stmt->kind != JM_ASSIGN)
        return false;
    for (const jm_stmt *top = loop->body.first; top; top = top->next)
        if (top->kind == JM_LET && top->var == stmt->var)
            return true;
    return stmt->var->id < loop->var->id;
}

/* Every run repeats the lets of the body, so they must give the same value whenever they are evaluated. */
static bool find_runs(stager *self)
{
    const jm_stmt *loop = self->loop;
    if (jm_block_may_jump(&loop->body) || jm_find_in_stmt(loop, assigns_shared_cell, loop))
        return false;
    for (jm_stmt *stmt = loop->body.first; stmt; stmt = stmt->next) {
        if (stmt->kind == JM_LET) {
            if (jm_loads_what_changes(stmt->value, loop))
                return false;
            continue;
        }
        unsigned cores = jm_cores_in(stmt);
        if (cores == JM_BOTH_CORES)
            return false;
        run *latest = self->runs.count ? &self->runs.items[self->runs.count - 1] : NULL;
        jm_core_kind core = cores == JM_BIT(JM_CUBE) ? JM_CUBE : cores || !latest ? JM_VECTOR : latest->core;
        if (latest && latest->core == core)
            latest->last = stmt;
        else
            JM_PUSH(self->module->arena, self->runs, (run){core, stmt, stmt});
    }
    return true;
}

static bool run_uses(const run *part, const jm_buffer *storage)
{
    for (const jm_stmt *stmt = part->first; stmt; stmt = stmt == part->last ? NULL : stmt->next)
        if (jm_effect_within(stmt, storage))
            return true;
    return false;
}

static bool has_alias(const jm_kernel *kernel, const jm_buffer *storage)
{
    JM_EACH (buffer, kernel->buffers)
        if (*buffer != storage && (*buffer)->storage == storage)
            return true;
    return false;
}

/* Decides whether the storage needs versions. False when its values cannot survive the new order. */
static bool plan_versions(stager *self, const jm_buffer *storage)
{
    int users = 0;
    bool receives = false;
    JM_EACH (part, self->runs) {
        users += run_uses(part, storage);
        receives |= storage->space != JM_GM &&
                    jm_reads_before_writing(&self->facts, part->first, part->last, storage);
    }
    if (users < 2 || !(jm_effect_within(self->loop, storage) & JM_WRITES))
        return true;
    if (storage->space == JM_GM) {
        self->is_versioned[storage->id] = true;
        return strncmp(storage->name, "workspace", 9) == 0 && storage->rank < JUMAR_MAX_RANK &&
               !storage->strides[0] && !has_alias(self->kernel, storage);
    }
    self->is_versioned[storage->id] = receives;
    return !receives || (storage->versions == 1 &&
                         !jm_reads_before_writing(&self->facts, self->loop->body.first, NULL, storage) &&
                         !jm_is_read_after(&self->facts, &self->kernel->body, self->loop, storage));
}

static void choose_version(void *context, jm_ref *ref)
{
    const stager *self = context;
    if (self->is_versioned[ref->buffer->storage->id])
        ref->slot = self->slot;
}

/* A workspace is the caller's to size, so its versions are a new first dimension, as upstream's are. */
static void prepend_version(void *context, jm_ref *ref)
{
    const stager *self = context;
    if (ref->buffer->space != JM_GM || !self->is_versioned[ref->buffer->id])
        return;
    memmove(ref->start + 1, ref->start, (JUMAR_MAX_RANK - 1) * sizeof *ref->start);
    memmove(ref->extent + 1, ref->extent, (JUMAR_MAX_RANK - 1) * sizeof *ref->extent);
    ref->start[0] = ref->slot ? ref->slot : jm_int(self->module, 0);
    ref->extent[0] = jm_int(self->module, 1);
    ref->slot = NULL;
}

static void make_versions(stager *self, int stages)
{
    jm_module *module = self->module;
    JM_EACH (kernel, module->kernels)
        jm_rewrite_block(&(jm_rewriter){module, self, .ref = prepend_version}, &(*kernel)->body);
    JM_EACH (item, module->buffers) {
        jm_buffer *buffer = *item;
        if (self->is_versioned[buffer->id] && buffer->space != JM_GM) {
            buffer->versions = stages;
        } else if (self->is_versioned[buffer->id]) {
            memmove(buffer->shape + 1, buffer->shape, (size_t)buffer->rank++ * sizeof *buffer->shape);
            buffer->shape[0] = jm_int(module, stages);
        }
    }
}

/* A loop over the stages of one round, holding the lets of the body and the statements of one run. */
static void emit_run(stager *self, jm_builder round, const run *part, const jm_expr *first,
                     const jm_expr *stages)
{
    jm_module *module = self->module;
    jm_stmt *copy = jm_clone(module, self->loop);
    jm_builder body = jm_emit_for(round, "stage", stages, &self->slot);
    round.block->last->interval = self->interval;
    jm_stmt *index = jm_new_stmt(module, JM_LET, copy->loc);
    index->var = copy->var;
    index->var->kind = JM_VAR_LET;
    index->value = jm_cast(module, copy->var->dtype, jm_add(module, first, self->slot));
    jm_append(body.block, index);

    bool is_inside = false;
    for (const jm_stmt *original = self->loop->body.first; original != part->last->next;
         original = original->next) {
        jm_stmt *stmt = copy->body.first;
        jm_remove(&copy->body, stmt);
        is_inside |= original == part->first;
        if (is_inside || stmt->kind == JM_LET)
            jm_append(body.block, stmt);
    }
    jm_rewrite_block(&(jm_rewriter){module, self, .ref = choose_version}, body.block);
}

static void emit_rounds(stager *self, jm_block *block)
{
    jm_module *module = self->module;
    jm_stmt *loop = self->loop;
    jm_block staged = {0};
    jm_builder out = {module, &staged, loop->loc};
    const jm_expr *start = jm_emit_let(out, "start", loop->start);
    const jm_expr *trips = jm_emit_let(out, "trips", jm_sub(module, loop->value, start)), *index;
    const jm_expr *rounds = jm_groups(module, trips, loop->stages);
    jm_builder round = jm_emit_for(out, "round", rounds, &index);
    const jm_expr *done = jm_with(module, JM_FN_MUL, index, loop->stages);
    const jm_expr *stages =
        jm_emit_let(round, "stages", jm_with(module, JM_FN_MIN, jm_sub(module, trips, done), loop->stages));
    JM_EACH (part, self->runs)
        emit_run(self, round, part, jm_add(module, start, done), stages);
    jm_replace(block, loop, &staged);
    make_versions(self, loop->stages);
}

static bool stage(void *context, jm_block *block, jm_stmt *stmt)
{
    stager *outer = context;
    jm_module *module = outer->module;
    if (stmt->kind != JM_FOR || stmt->loop != JM_PIPELINED || stmt->stages < 2 ||
        jm_cores_in(stmt) != JM_BOTH_CORES)
        return true;
    stager self = {module, outer->kernel, jm_gather_facts(module, outer->kernel), stmt,
                   .is_versioned = JM_NEW_ARRAY(module->arena, bool, module->buffers.count)};
    self.interval = stmt->interval;
    stmt->loop = JM_SERIAL;
    stmt->interval = 0;
    if (!find_runs(&self)) {
        jm_warn(module, stmt->loc,
                "this loop cannot be cut into runs for one core each, so it is not pipelined; upstream may "
                "compute something else");
        return true;
    }
    JM_EACH (buffer, module->buffers) {
        if ((*buffer)->storage == *buffer && !plan_versions(&self, *buffer)) {
            jm_warn(module, stmt->loc,
                    "pipelining this loop across cores would change what `%s` holds, so it is not pipelined; "
                    "upstream may compute something else",
                    (*buffer)->name);
            return true;
        }
    }
    jm_range trips = jm_difference_range(&self.facts, stmt->value, stmt->start);
    if (trips.least != trips.most || trips.most % stmt->stages)
        jm_fix(jm_warn(module, stmt->loc,
                       "upstream runs a loop that is pipelined across cores correctly only when its trips "
                       "are a constant multiple of num_stages"),
               "make them so, or use T.serial");
    emit_rounds(&self, block);
    return false;
}

void jm_pass_pipeline_cores(jm_module *module, jm_kernel *kernel)
{
    if (module->dialect == JM_ADAPTER && module->options[JM_SPLIT_CORES] && module->options[JM_CROSS_SYNC])
        jm_edit_block(&kernel->body, stage, &(stager){.module = module, .kernel = kernel});
}
