/* Pipelines loops within a core. The pipes are queues that run side by side, so nothing has to move: once
 * each trip has its own version of a buffer, the syncs let the loads of later trips run ahead of earlier
 * work.
 *
 * A buffer gets versions only when no value passes through it from one trip to the next, or out of the loop.
 */
#include "ir/build.h"
#include "ir/flow.h"
#include "pass/cores.h"
#include "pass/partial_rewrite.h"
#include "pass/pass.h"

typedef struct versioner {
    jm_module *module;
    const jm_kernel *kernel;
    jm_facts facts;
    const jm_block *program;
    jm_buffer *storage;
    bool is_requested; /* the script chose the count */
    bool has_slots;
    const jm_expr *slot;
    int single_trips; /* loops of one trip that have taken it: each has the next version */
} versioner;

static void find_slot(void *context, const jm_ref *ref, jm_effect effect)
{
    (void)effect;
    versioner *self = context;
    self->has_slots |= ref->buffer->storage == self->storage && ref->slot;
}

static void set_slot(void *context, jm_ref *ref)
{
    const versioner *self = context;
    if (ref->buffer->storage == self->storage)
        ref->slot = self->slot;
}

/* Mainline versions what any transfer fills or empties; the adapter only what is loaded from GM. */
static bool is_transferred(const versioner *self, const jm_block *body)
{
    for (const jm_stmt *stmt = body->first; stmt; stmt = stmt->next) {
        bool looks_inside =
            self->module->dialect == JM_MAINLINE && (stmt->kind == JM_SCOPE || stmt->kind == JM_IF);
        if (looks_inside && is_transferred(self, &stmt->body))
            return true;
        if (!jm_has_form(stmt, JM_FORM_TRANSFER))
            continue;
        bool loads =
            stmt->args[0].ref->buffer->storage == self->storage && stmt->args[1].ref->buffer->space == JM_GM;
        if (loads || (self->module->dialect == JM_MAINLINE && jm_effect_within(stmt, self->storage)))
            return true;
    }
    return false;
}

static bool has_room(const versioner *self, int versions)
{
    const jm_architecture *chip = self->module->chip->architecture;
    jm_space space = self->storage->space;
    int64_t total = 0;
    JM_EACH (item, self->kernel->buffers)
        if ((*item)->space == space && (*item)->storage == *item)
            total += jm_version_bytes(*item) * (*item == self->storage ? versions : (*item)->versions);
    return total <= (space == JM_UB ? chip->ub_capacity_with_simt : chip->capacity[space]);
}

static bool rotates(const versioner *self, const jm_stmt *loop)
{
    for (const jm_stmt *stmt = loop->body.first; stmt; stmt = stmt->next)
        if (jm_is_op(stmt, JM_OP_ROTATE) && stmt->args[0].ref->buffer->storage == self->storage)
            return true;
    return false;
}

typedef struct fill_search {
    const jm_buffer *storage;
    const jm_stmt *loop;
    bool is_inside, is_filled_outside, is_filled_inside, has_uneven_load;
} fill_search;

static bool note_fill(void *context, jm_stmt *stmt)
{
    fill_search *self = context;
    const jm_ref *target = stmt->kind == JM_OP && stmt->arg_count ? stmt->args[0].ref : NULL;
    if (!target || target->buffer->storage != self->storage)
        return self->is_inside || stmt != self->loop;
    bool is_even =
        target->kind != JM_WINDOW || (jm_is_const(target->rows, NULL) && jm_is_const(target->cols, NULL));
    if (stmt->op == JM_OP_FILL && is_even)
        *(self->is_inside ? &self->is_filled_inside : &self->is_filled_outside) = true;
    else if (self->is_inside && stmt->op == JM_OP_LOAD)
        self->has_uneven_load |= !is_even;
    return true;
}

/* A fill before the loop may be the padding for loads whose length is known only at run time. */
static bool is_padded_once(const versioner *self, const jm_stmt *loop)
{
    fill_search search = {self->storage, loop, .is_inside = true};
    jm_visitor visitor = {&search, .stmt = note_fill};
    jm_visit_block(&visitor, &loop->body);
    search.is_inside = false;
    jm_visit_block(&visitor, self->program);
    return search.has_uneven_load && search.is_filled_outside && !search.is_filled_inside;
}

/* How many versions the loop should give the storage; 0 when it is not the loop to do so. */
static int versions_for(const versioner *self, const jm_stmt *loop)
{
    int versions = self->storage->versions;
    if (!self->is_requested) {
        if (loop->loop != JM_PIPELINED || !is_transferred(self, &loop->body) || is_padded_once(self, loop))
            return 0;
        for (int wanted = loop->stages; versions == 1 && wanted > 1; wanted--)
            versions = has_room(self, wanted) ? wanted : 1;
    }
    if (versions == 1 || (self->is_requested && rotates(self, loop)))
        return versions > 1 ? versions : 0;
    if (!jm_reads_before_writing(&self->facts, loop->body.first, NULL, self->storage))
        return jm_is_read_after(&self->facts, self->program, loop, self->storage) ? 0 : versions;
    if (self->module->dialect == JM_MAINLINE)
        jm_warn_of_partial_rewrite(&self->facts, self->program, loop, self->storage);
    return 0;
}

/* Scripts write such loops to give one step a version of its own. */
static bool has_one_trip(const jm_stmt *stmt)
{
    return stmt->kind == JM_FOR && jm_equals(stmt->start, 0) && jm_equals(stmt->value, 1) &&
           !jm_block_may_jump(&stmt->body);
}

/* Returns whether a loop in the block took the storage; the deepest that can does. */
static bool version_in(versioner *self, const jm_block *block)
{
    jm_module *module = self->module;
    bool taken = false;
    for (jm_stmt *stmt = block->first; stmt; stmt = stmt->next) {
        if (stmt->kind == JM_TASK || !stmt->body.first || !jm_effect_within(stmt, self->storage))
            continue;
        bool inside = version_in(self, &stmt->body);
        inside |= version_in(self, &stmt->otherwise);
        int versions = !inside && stmt->kind == JM_FOR ? versions_for(self, stmt) : 0;
        taken |= inside || versions;
        if (!versions)
            continue;
        self->storage->versions = versions;
        self->slot = has_one_trip(stmt)
                         ? jm_int(module, self->single_trips++ % versions)
                         : jm_with(module, JM_FN_FLOORMOD, jm_use(module, stmt->var), versions);
        jm_rewrite_block(&(jm_rewriter){module, self, .ref = set_slot}, &stmt->body);
    }
    return taken;
}

/* What mainline fills outside the loop that owns it is filled in every version. */
static bool fill_every_version(void *context, jm_block *block, jm_stmt *stmt)
{
    const versioner *self = context;
    if (stmt->kind != JM_STORE || stmt->ref->buffer->storage != self->storage || stmt->ref->slot ||
        jm_reads_memory(stmt->value))
        return true;
    for (int version = 1; version < self->storage->versions; version++) {
        jm_stmt *twin = jm_clone(self->module, stmt);
        jm_ref *ref = jm_copy_ref(self->module, stmt->ref);
        ref->slot = jm_int(self->module, version);
        twin->ref = ref;
        jm_insert_before(block, stmt, twin);
    }
    return false;
}

static void version_buffers(jm_module *module, jm_kernel *kernel, bool shared)
{
    if (module->dialect == JM_MAINLINE && !module->options[JM_AUTO_SYNC])
        return;
    jm_facts facts = jm_gather_facts(module, kernel);
    JM_EACH (item, kernel->buffers) {
        jm_buffer *buffer = *item;
        if (buffer->storage != buffer || !jm_is_on_chip(buffer->space) || buffer->address != JM_NO_ADDRESS ||
            buffer->is_single || jm_is_shared(kernel, buffer) != shared)
            continue;
        const jm_block *program =
            shared ? &kernel->body : jm_core_program(kernel, jm_space_owner(buffer->space));
        versioner self = {module, kernel, facts, program, buffer, .is_requested = buffer->versions > 1};
        jm_visit_block(&(jm_visitor){&self, .ref = find_slot}, &kernel->body);
        if (program && !self.has_slots && !version_in(&self, program))
            buffer->versions = 1;
        if (module->dialect == JM_MAINLINE && !self.has_slots && buffer->versions > 1)
            jm_edit_block(&kernel->body, fill_every_version, &self);
    }
}

static void find_other_slot(void *context, const jm_ref *ref, jm_effect effect)
{
    versioner *self = context;
    self->has_slots |=
        ref->buffer->storage == self->storage && effect && !jm_same_expr(ref->slot, self->slot);
}

bool jm_version_in_loop(const jm_facts *facts, jm_stmt *loop, jm_buffer *storage)
{
    jm_module *module = facts->module;
    const jm_block *program = &facts->kernel->body;
    versioner self = {module, facts->kernel, *facts, program, storage, .is_requested = true};
    jm_visit_block(&(jm_visitor){&self, .ref = find_slot}, program);
    int versions = storage->versions > 1 || storage->is_single || !has_room(&self, 2) ? storage->versions : 2;
    self.slot = jm_with(module, JM_FN_FLOORMOD, jm_use(module, loop->var), versions);
    if (versions > 1 && !self.has_slots && !jm_reads_before_writing(facts, loop->body.first, NULL, storage) &&
        !jm_is_read_after(facts, program, loop, storage)) {
        storage->versions = versions;
        jm_rewrite_block(&(jm_rewriter){module, &self, .ref = set_slot}, &loop->body);
    }
    self.has_slots = false;
    jm_visit_block(&(jm_visitor){&self, .ref = find_other_slot}, &loop->body);
    return !self.has_slots;
}

void jm_version_shared_buffers(jm_module *module, jm_kernel *kernel)
{
    version_buffers(module, kernel, true);
}

/* Syncs go round a loop as a whole, so its steps overlap more without it. */
static bool open_single_trip(void *module, jm_block *block, jm_stmt *stmt)
{
    if (!has_one_trip(stmt))
        return stmt->kind != JM_TASK;
    jm_edit_block(&stmt->body, open_single_trip, module);
    jm_substitute_in_block(module, &stmt->body, stmt->var, jm_cast(module, stmt->var->dtype, stmt->start));
    jm_replace(block, stmt, &stmt->body);
    return false;
}

void jm_pass_multi_buffer(jm_module *module, jm_kernel *kernel)
{
    version_buffers(module, kernel, false);
    if (module->dialect == JM_MAINLINE)
        jm_edit_block(&kernel->body, open_single_trip, module);
}
