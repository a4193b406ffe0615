/* Proves that a loop's iterations may run side by side: that none uses a cell, a register or a byte of
 * memory that another writes, and that in a simd task all take the same path. */
#include "ir/iterations.h"
#include "vm/assembler.h"
#include "vm/simd.h"

typedef struct access {
    jm_reach reach;
    bool writes, keeps_order;
} access;

/* Registers that the iteration has certainly written. */
typedef struct definition {
    const jm_ref *ref;
    jm_reach where;
    const jm_var *pending; /* the inner loop that has to end before all of `where` is written */
} definition;

typedef struct analysis {
    jm_assembler *as;
    const jm_stmt *loop, *stmt;
    const jm_ref *total; /* the register that the statement accumulates into */
    jm_iterations iterations;
    JM_LIST(access) accesses;
    JM_LIST(jm_reach) early_reads; /* of registers that the iteration may not have written yet */
    JM_LIST(definition) defined;
    int depth;
    bool has_simd, has_uneven_path, has_failed;
} analysis;

static jm_motion motion_of(const analysis *self, const jm_expr *expr)
{
    return jm_motion_of(&self->iterations, expr);
}

static jm_reach reach_of(const analysis *self, const jm_ref *ref)
{
    jm_reach reach = jm_reach_of(&self->iterations, jm_stored_element(self->as, ref));
    reach.is_known &= motion_of(self, ref->slot) == JM_FIXED;
    if (ref->kind == JM_WINDOW && ref->buffer->space == JM_UB && jm_is_simd_op(self->stmt->op)) {
        int64_t block_pitch;
        reach.width = jm_simd_footprint(self->stmt, &block_pitch);
        reach.is_known &= reach.width > 0;
        jm_repeat_reach(&reach, block_pitch, JM_REGISTER_BYTES / JM_BLOCK_BYTES);
    }
    return reach;
}

/* ---- Registers ---- */

static bool is_plain(const jm_reach *found)
{
    return found->is_known && !found->fixed.count && !found->stride;
}

static bool is_defined(const analysis *self, const jm_buffer *storage, int64_t byte)
{
    JM_EACH (known, self->defined) {
        if (known->pending || known->where.buffer->storage != storage || !is_plain(&known->where))
            continue;
        jm_range window = jm_bytes_of_reach(&known->where);
        if (window.least <= byte && byte <= window.most)
            return true;
    }
    return false;
}

static void read_register(analysis *self, const jm_ref *ref, jm_reach found)
{
    const jm_buffer *storage = ref->buffer->storage;
    JM_EACH (known, self->defined)
        if (jm_same_ref(known->ref, ref))
            return;
    jm_range window =
        is_plain(&found) ? jm_bytes_of_reach(&found) : (jm_range){0, jm_version_bytes(storage) - 1};
    for (int64_t byte = window.least; byte <= window.most; byte += jm_register_bytes(storage))
        if (!is_defined(self, storage, byte)) {
            JM_PUSH(self->as->arena, self->early_reads, found);
            return;
        }
}

static void define_register(void *context, const jm_ref *ref, jm_effect effect)
{
    analysis *self = context;
    if (ref->buffer->space != JM_REGISTERS || !(effect & JM_WRITES))
        return;
    definition known = {ref, reach_of(self, ref), NULL};
    if (known.where.sweep_count) {
        jm_linear form = jm_linear_of(&self->as->facts, jm_offset(self->as->module, ref));
        bool is_dense = form.count == 1 && form.terms[0].atom->kind == JM_EXPR_VAR &&
                        known.where.sweeps[0].factor == jm_register_bytes(ref->buffer->storage);
        known.pending = is_dense ? form.terms[0].atom->var : self->loop->var;
    }
    JM_PUSH(self->as->arena, self->defined, known);
}

/* After an inner block, only what it was sure to write stays defined. */
static void leave_block(analysis *self, int first, const jm_stmt *stmt)
{
    bool is_sure = stmt->kind == JM_FOR && jm_is_const(stmt->start, NULL) && jm_is_const(stmt->value, NULL) &&
                   stmt->start->value.i < stmt->value->value.i;
    if (!is_sure)
        self->defined.count = first;
    for (int i = first; i < self->defined.count; i++)
        if (self->defined.items[i].pending == stmt->var)
            self->defined.items[i].pending = NULL;
}

typedef struct overlap_search {
    const jm_ref *ref;
    int count;
} overlap_search;

static void count_overlap(void *context, const jm_ref *ref, jm_effect effect)
{
    (void)effect;
    overlap_search *search = context;
    bool is_apart = false;
    for (int d = 0; ref->buffer == search->ref->buffer && d < ref->buffer->rank - 1; d++)
        is_apart |= jm_is_const(ref->start[d], NULL) && !jm_same_expr(ref->start[d], search->ref->start[d]);
    search->count += ref->buffer->storage == search->ref->buffer->storage && !is_apart;
}

bool jm_is_accumulation(const jm_stmt *loop, const jm_stmt *stmt)
{
    if (stmt->kind != JM_OP || jm_ops[stmt->op].form != JM_FORM_LANEWISE)
        return false;
    const jm_ref *total = stmt->args[0].ref;
    int own = 0;
    for (int i = 0; i < stmt->arg_count; i++)
        own += stmt->args[i].ref && jm_same_ref(stmt->args[i].ref, total);
    for (int d = 0; d < total->buffer->rank; d++)
        own *= jm_is_const(total->start[d], NULL);
    const jm_stmt *sibling = own > 1 ? loop->body.first : NULL;
    while (sibling && sibling != stmt)
        sibling = sibling->next;
    overlap_search search = {total, .count = 0};
    if (sibling)
        jm_visit_block(&(jm_visitor){&search, .ref = count_overlap}, &loop->body);
    return sibling && search.count == own;
}

/* ---- The walk ---- */

static void note_access(void *context, const jm_ref *ref, jm_effect effect)
{
    analysis *self = context;
    if (self->total && jm_same_ref(ref, self->total))
        return;
    access found = {reach_of(self, ref), effect & JM_WRITES,
                    self->depth == 0 && self->stmt->kind == JM_STORE};
    JM_PUSH(self->as->arena, self->accesses, found);
    self->has_failed |= ref->buffer->space == JM_LOCAL;
    self->has_uneven_path |= motion_of(self, ref->slot) == JM_MOVING;
    if (ref->buffer->space != JM_REGISTERS)
        return;
    self->has_uneven_path |= motion_of(self, jm_offset(self->as->module, ref)) == JM_MOVING;
    if (effect & JM_READS)
        read_register(self, ref, found.reach);
}

static void walk(analysis *self, const jm_block *block);

static void walk_inner(analysis *self, const jm_stmt *stmt, const jm_block *block)
{
    int first = self->defined.count;
    self->depth += stmt->kind != JM_IF;
    walk(self, block);
    self->depth -= stmt->kind != JM_IF;
    leave_block(self, first, stmt);
}

static void walk(analysis *self, const jm_block *block)
{
    for (const jm_stmt *stmt = block->first; stmt; stmt = stmt->next) {
        self->stmt = stmt;
        self->total = jm_is_accumulation(self->loop, stmt) ? stmt->args[0].ref : NULL;
        jm_visit_parts(&(jm_visitor){self, .ref = note_access}, stmt);
        jm_visit_parts(&(jm_visitor){self, .ref = define_register}, stmt);
        bool moves = motion_of(self, stmt->start) == JM_MOVING || motion_of(self, stmt->value) == JM_MOVING;
        self->has_simd |= stmt->kind == JM_OP && jm_is_simd_op(stmt->op);
        self->has_failed |= (stmt->kind == JM_OP && !jm_is_simd_op(stmt->op)) ||
                            (stmt->kind == JM_ASSIGN && self->iterations.motions[stmt->var->id] == JM_FIXED);
        self->has_uneven_path |= stmt->kind == JM_BREAK || stmt->kind == JM_CONTINUE ||
                                 (moves && (stmt->body.first || stmt->otherwise.first));
        if (stmt->kind == JM_IF || stmt->kind == JM_FOR || stmt->kind == JM_WHILE) {
            walk_inner(self, stmt, &stmt->body);
            walk_inner(self, stmt, &stmt->otherwise);
        }
    }
}

/* ---- The verdict ---- */

static bool never_meet(const analysis *self, const access *written, const access *other)
{
    return !jm_may_overlap(written->reach.buffer, other->reach.buffer) ||
           (written == other && written->keeps_order) ||
           jm_iterations_stay_apart(&self->iterations, &written->reach, &other->reach);
}

static bool is_carried(const analysis *self, const jm_reach *written)
{
    JM_EACH (read, self->early_reads) {
        if (read->buffer->storage != written->buffer->storage)
            continue;
        if (!is_plain(read) || !is_plain(written))
            return true;
        jm_range a = jm_bytes_of_reach(read), b = jm_bytes_of_reach(written);
        if (a.least <= b.most && b.least <= a.most)
            return true;
    }
    return false;
}

bool jm_is_independent(jm_assembler *as, jm_stmt *loop)
{
    analysis self = {as, loop, .iterations = jm_iterations_of(&as->facts, loop)};
    walk(&self, &loop->body);
    if (self.has_failed || (self.has_simd && self.has_uneven_path))
        return false;
    JM_EACH (written, self.accesses) {
        if (!written->writes)
            continue;
        if (written->reach.buffer->space == JM_REGISTERS) {
            if (is_carried(&self, &written->reach))
                return false;
            continue;
        }
        JM_EACH (other, self.accesses)
            if (!never_meet(&self, written, other))
                return false;
    }
    return true;
}
