/* Proves that a loop's iterations may run side by side: that none uses a cell, a register or a byte of
 * memory that another writes, and that in a simd task all take the same path. */
#include "vm/assembler.h"
#include "vm/simd.h"

/* Offsets, factors and counts beyond this are not reasoned about, so that nothing here overflows. */
#define LIMIT (INT64_C(1) << 28)

typedef enum motion {
    FIXED, /* the same throughout the loop */
    INNER, /* changes within an iteration, but alike in each */
    MOVING /* may differ between iterations */
} motion;

typedef struct sweep {
    int64_t factor, least, most;
} sweep;

/* In bytes: `width` of them from fixed + stride * iteration + each sweep's factor * (least to most). */
typedef struct access {
    const jm_buffer *buffer;
    bool writes, is_known, keeps_order;
    jm_linear fixed;
    int64_t stride, width;
    int sweep_count;
    sweep sweeps[JM_MAX_TERMS + 1];
} access;

/* Registers that the iteration has certainly written. */
typedef struct definition {
    const jm_ref *ref;
    access where;
    const jm_var *pending; /* the inner loop that has to end before all of `where` is written */
} definition;

typedef struct analysis {
    jm_assembler *as;
    const jm_stmt *loop, *stmt;
    const jm_ref *total; /* the register that the statement accumulates into */
    uint8_t *motions;    /* by variable */
    motion motion;       /* of the expression being visited */
    JM_LIST(access) accesses;
    JM_LIST(access) early_reads; /* of registers that the iteration may not have written yet */
    JM_LIST(definition) defined;
    int depth;
    bool has_simd, has_uneven_path, has_failed;
} analysis;

static void note_motion(void *context, const jm_expr *expr)
{
    analysis *self = context;
    motion found = expr->kind == JM_EXPR_VAR ? self->motions[expr->var->id] : FIXED;
    self->motion = expr->kind == JM_EXPR_LOAD ? MOVING : (motion)jm_max(self->motion, found);
}

static motion motion_of(analysis *self, const jm_expr *expr)
{
    self->motion = FIXED;
    if (expr)
        jm_visit_expr(&(jm_visitor){self, .expr = note_motion}, expr);
    return self->motion;
}

static bool is_modest(int64_t value)
{
    return value > -LIMIT && value < LIMIT;
}

static bool add_term(analysis *self, access *found, struct jm_term term, int size)
{
    motion kind = motion_of(self, term.atom);
    if (!is_modest(term.factor))
        return false;
    term.factor *= size;
    if (kind == FIXED) {
        found->fixed.terms[found->fixed.count++] = term;
        return true;
    }
    if (term.atom->kind == JM_EXPR_VAR && term.atom->var == self->loop->var) {
        found->stride = term.factor;
        return true;
    }
    jm_range range = jm_range_of(&self->as->facts, term.atom);
    found->sweeps[found->sweep_count++] = (sweep){term.factor, range.least, range.most};
    return is_modest(range.least) && is_modest(range.most) && is_modest(term.factor);
}

static access describe(analysis *self, const jm_ref *ref, jm_effect effect)
{
    const jm_ref *stored = jm_stored_element(self->as, ref);
    int size = jm_size_of(ref->buffer->dtype);
    jm_linear form = jm_linear_of(&self->as->facts, jm_offset(self->as->module, stored));
    access found = {ref->buffer, effect & JM_WRITES,
                    is_modest(form.constant) && motion_of(self, ref->slot) == FIXED,
                    self->depth == 0 && self->stmt->kind == JM_STORE, .width = size};
    found.fixed.constant = found.is_known ? form.constant * size : 0;
    for (int i = 0; i < form.count; i++)
        found.is_known &= add_term(self, &found, form.terms[i], size);
    if (ref->kind == JM_WINDOW && ref->buffer->space == JM_UB && jm_is_simd_op(self->stmt->op)) {
        int64_t block_pitch;
        found.width = jm_simd_footprint(self->stmt, &block_pitch);
        found.is_known &= found.width > 0 && is_modest(block_pitch);
        found.sweeps[found.sweep_count++] = (sweep){block_pitch, 0, JM_REGISTER_BYTES / JM_BLOCK_BYTES - 1};
    }
    return found;
}

/* The bytes of one iteration, from `base` and modulo `period` unless that is 0. */
static jm_range window_of(const access *found, int64_t base, int64_t period)
{
    int64_t first = found->fixed.constant - base;
    if (period)
        first = (first % period + period + period / 2) % period - period / 2;
    jm_range window = {first, first + found->width - 1};
    for (const sweep *s = found->sweeps; s < found->sweeps + found->sweep_count; s++)
        if (!period || s->factor % period) {
            window.least += jm_min(s->factor * s->least, s->factor * s->most);
            window.most += jm_max(s->factor * s->least, s->factor * s->most);
        }
    return window;
}

/* ---- Registers ---- */

static bool is_plain(const access *found)
{
    return found->is_known && !found->fixed.count && !found->stride;
}

static bool is_defined(const analysis *self, const jm_buffer *storage, int64_t byte)
{
    JM_EACH (known, self->defined) {
        if (known->pending || known->where.buffer->storage != storage || !is_plain(&known->where))
            continue;
        jm_range window = window_of(&known->where, 0, 0);
        if (window.least <= byte && byte <= window.most)
            return true;
    }
    return false;
}

static void read_register(analysis *self, const jm_ref *ref, access found)
{
    const jm_buffer *storage = ref->buffer->storage;
    JM_EACH (known, self->defined)
        if (jm_same_ref(known->ref, ref))
            return;
    jm_range window =
        is_plain(&found) ? window_of(&found, 0, 0) : (jm_range){0, jm_version_bytes(storage) - 1};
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
    definition known = {ref, describe(self, ref, effect), NULL};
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
    access found = describe(self, ref, effect);
    JM_PUSH(self->as->arena, self->accesses, found);
    self->has_failed |= ref->buffer->space == JM_LOCAL;
    self->has_uneven_path |= motion_of(self, ref->slot) == MOVING;
    if (ref->buffer->space != JM_REGISTERS)
        return;
    self->has_uneven_path |= motion_of(self, jm_offset(self->as->module, ref)) == MOVING;
    if (effect & JM_READS)
        read_register(self, ref, found);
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
        motion value = (motion)jm_max(motion_of(self, stmt->start), motion_of(self, stmt->value));
        if (stmt->kind == JM_LET)
            self->motions[stmt->var->id] = stmt->var->kind == JM_VAR_CELL ? MOVING : value;
        if (stmt->kind == JM_FOR)
            self->motions[stmt->var->id] = jm_max(value, INNER);
        self->has_simd |= stmt->kind == JM_OP && jm_is_simd_op(stmt->op);
        self->has_failed |= (stmt->kind == JM_OP && !jm_is_simd_op(stmt->op)) ||
                            (stmt->kind == JM_ASSIGN && self->motions[stmt->var->id] == FIXED);
        self->has_uneven_path |= stmt->kind == JM_BREAK || stmt->kind == JM_CONTINUE ||
                                 (value == MOVING && (stmt->body.first || stmt->otherwise.first));
        if (stmt->kind == JM_IF || stmt->kind == JM_FOR || stmt->kind == JM_WHILE) {
            walk_inner(self, stmt, &stmt->body);
            walk_inner(self, stmt, &stmt->otherwise);
        }
    }
}

/* ---- The verdict ---- */

static bool is_aligned_with(const access *a, const access *b)
{
    jm_linear difference = a->fixed;
    return a->is_known && b->is_known && a->buffer->storage == b->buffer->storage && a->stride == b->stride &&
           jm_add_linear(&difference, &b->fixed, -1) && difference.count == 0;
}

/* Whether both fit in one stride, which leaves each iteration its own bytes. */
static bool fits_stride(const access *a, const access *b, int64_t period)
{
    jm_range first = window_of(a, a->fixed.constant, period),
             second = window_of(b, a->fixed.constant, period);
    return jm_max(first.most, second.most) - jm_min(first.least, second.least) <
           jm_max(a->stride, -a->stride);
}

static bool never_meet(const access *written, const access *other, int64_t trips)
{
    if (!jm_may_overlap(written->buffer, other->buffer) || (written == other && written->keeps_order))
        return true;
    if (!is_aligned_with(written, other))
        return false;
    /* An inner loop may step over all the iterations at once, as down the columns of a matrix. */
    for (int i = 0; i < written->sweep_count && is_modest(trips); i++) {
        int64_t period = written->sweeps[i].factor;
        if (period > 0 && jm_max(written->stride, -written->stride) * trips <= period &&
            fits_stride(written, other, period))
            return true;
    }
    return fits_stride(written, other, 0);
}

static bool is_carried(const analysis *self, const access *written)
{
    JM_EACH (read, self->early_reads) {
        if (read->buffer->storage != written->buffer->storage)
            continue;
        if (!is_plain(read) || !is_plain(written))
            return true;
        jm_range a = window_of(read, 0, 0), b = window_of(written, 0, 0);
        if (a.least <= b.most && b.least <= a.most)
            return true;
    }
    return false;
}

bool jm_is_independent(jm_assembler *as, jm_stmt *loop)
{
    analysis self = {as, loop, .motions = JM_NEW_ARRAY(as->arena, uint8_t, as->module->vars.count)};
    self.motions[loop->var->id] = MOVING;
    walk(&self, &loop->body);
    if (self.has_failed || (self.has_simd && self.has_uneven_path))
        return false;
    int64_t trips = jm_difference_range(&as->facts, loop->value, loop->start).most;
    JM_EACH (written, self.accesses) {
        if (!written->writes)
            continue;
        if (written->buffer->space == JM_REGISTERS) {
            if (is_carried(&self, written))
                return false;
            continue;
        }
        JM_EACH (other, self.accesses)
            if (!never_meet(written, other, trips))
                return false;
    }
    return true;
}
