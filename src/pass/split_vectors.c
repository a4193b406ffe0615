/* Shares a program written for one Vector core between two (threads=2).
 *
 * A UB buffer is halved along its first dimension when every use of it is row by row: a statement over all of
 * its rows, which each core then does for its own, or one row in a loop over them all, which each core then
 * runs half of. Whatever cannot be halved stays whole on both cores, so the values are those of the program
 * as written. */
#include "ir/build.h"
#include "ir/flow.h"
#include "pass/pass.h"
#include "pass/region.h"

/* How an access to GM is shared: of each `extent` indices from `start`, the first core takes the first half.
 */
typedef struct cut {
    int dimension;
    int64_t extent; /* 0 when the access is not shared in this way */
    jm_linear start;
} cut;

/* What the Vector cores do to a tensor. */
typedef struct tensor_use {
    unsigned effects; /* but for atomic adds */
    bool has_atomics;
    int count;
    cut first;
    bool is_whole, has_other_cuts;
} tensor_use;

typedef struct splitter {
    jm_module *module;
    jm_kernel *kernel;
    jm_facts facts;
    bool *is_halved;     /* by buffer id */
    bool *is_row_buffer; /* by buffer id: private to the trips of a shared loop */
    tensor_use *uses;    /* by buffer id */
    bool changed;
    jm_stmt *loop;        /* the shared loop around the current statement */
    const jm_stmt *lanes; /* the latest task for the Vector pipe */
} splitter;

static int64_t rows_of(const jm_buffer *buffer)
{
    return buffer->shape[0]->value.i;
}

static bool is_halved(const splitter *self, const jm_ref *ref)
{
    return self->is_halved[ref->buffer->id];
}

static void keep_whole(splitter *self, const jm_buffer *buffer)
{
    self->changed |= self->is_halved[buffer->id];
    self->is_halved[buffer->id] = false;
}

/* ---- Statements over all rows ---- */

/* The dimension along which a reference would be cut in two, or -1. */
static int cut_dimension(const splitter *self, const jm_ref *ref)
{
    if (ref->kind != JM_REGION)
        return -1;
    int d = 0;
    while (d < ref->buffer->rank - 1 && jm_equals(ref->extent[d], 1))
        d++;
    int64_t extent;
    if (!jm_is_const(ref->extent[d], &extent) || extent % 2)
        return -1;
    return !is_halved(self, ref) || (d == 0 && jm_equals(ref->start[0], 0) && extent == rows_of(ref->buffer))
               ? d
               : -1;
}

static int64_t cut_extent(const splitter *self, const jm_ref *ref)
{
    int d = cut_dimension(self, ref);
    return d < 0 ? 0 : ref->extent[d]->value.i;
}

static int64_t size_of(const splitter *self, const jm_ref *ref)
{
    int64_t size = -1;
    jm_is_const(jm_ref_size(self->module, ref), &size);
    return size;
}

/* The operand that every core needs all of: the row that a broadcast repeats. */
static bool is_shared_row(const jm_stmt *op, int index)
{
    return op->op == JM_OP_BROADCAST && index == 1 && jm_equals(op->args[2].expr, 0);
}

static bool is_matrix(const splitter *self, const jm_ref *ref)
{
    return cut_dimension(self, ref) >= 0 && cut_dimension(self, ref) == ref->buffer->rank - 2;
}

static bool copies_from(const jm_stmt *stmt, const void *buffer)
{
    return jm_is_copy(stmt) && stmt->args[1].ref->buffer == buffer;
}

/* Whether the first half of each operand goes with the first half of the others. */
static bool halves_agree(const splitter *self, const jm_stmt *op)
{
    const jm_ref *dst = op->args[0].ref, *src = op->arg_count > 1 && op->args[1].ref ? op->args[1].ref : dst;
    jm_form form = jm_ops[op->op].form;
    if (form == JM_FORM_REDUCE)
        return jm_equals(op->args[2].expr, 1) && is_matrix(self, src) &&
               size_of(self, dst) == cut_extent(self, src);
    if (form == JM_FORM_BROADCAST)
        return is_matrix(self, dst) && (is_shared_row(op, 1) ? size_of(self, src) != size_of(self, dst)
                                                             : size_of(self, src) == cut_extent(self, dst));
    bool is_masked = form == JM_FORM_COMPARE || form == JM_FORM_SELECT;
    if (!is_masked && form != JM_FORM_MAP && form != JM_FORM_CONVERT && !jm_is_copy(op))
        return false;
    int64_t size = size_of(self, is_masked ? src : dst);
    int mask = is_masked ? jm_operand_named(op->op, "bits") : -1;
    /* A count may be the whole, or already the half that upstream would need. */
    if (op->count && !jm_equals(op->count, size) && !jm_equals(op->count, size / 2))
        return false;
    for (int i = 0; i < op->arg_count; i++) {
        const jm_ref *ref = op->args[i].ref;
        if (ref && i != mask && size_of(self, ref) != size)
            return false;
        if (ref && i == mask && size_of(self, ref) * 8 * jm_size_of(ref->buffer->dtype) != size &&
            (!is_halved(self, ref) || jm_find_in_block(&self->kernel->body, copies_from, ref->buffer)))
            return false;
    }
    return true;
}

static bool is_vector_op(const jm_stmt *stmt)
{
    for (int i = 0; stmt->kind == JM_OP && i < stmt->arg_count; i++)
        if (stmt->args[i].ref && stmt->args[i].ref->buffer->space == JM_UB)
            return true;
    return false;
}

/* The second half of a buffer that stays whole must start on a block. */
static bool has_aligned_halves(const splitter *self, const jm_ref *ref)
{
    if (ref->buffer->space != JM_UB || is_halved(self, ref))
        return true;
    int64_t stride = jm_stride(self->module, ref->buffer, cut_dimension(self, ref))->value.i;
    return cut_extent(self, ref) / 2 * stride * jm_size_of(ref->buffer->dtype) % 32 == 0;
}

/* Each core can do the statement for its half if the result is halved or in GM. */
static bool is_shared_op(const splitter *self, const jm_stmt *op)
{
    if (!is_vector_op(op) || !op->args[0].ref || self->loop)
        return false;
    if (!is_halved(self, op->args[0].ref) && op->args[0].ref->buffer->space != JM_GM)
        return false;
    for (int i = 0; i < op->arg_count; i++)
        if (op->args[i].ref && (is_shared_row(op, i) ? is_halved(self, op->args[i].ref)
                                                     : cut_dimension(self, op->args[i].ref) < 0 ||
                                                           !has_aligned_halves(self, op->args[i].ref)))
            return false;
    return halves_agree(self, op);
}

/* ---- Loops over rows ---- */

static bool is_own_row(const jm_stmt *loop, const jm_ref *ref)
{
    const jm_expr *row = ref->start[0];
    return loop && ref->kind != JM_WINDOW && jm_is_var(row, loop->var) && jm_equals(ref->extent[0], 1) &&
           jm_equals(loop->value, rows_of(ref->buffer));
}

typedef struct loop_survey {
    splitter *splitter;
    jm_stmt *loop;
    bool has_own_row, is_sound;
    bool *must_be_private; /* by buffer id: to one trip */
    const jm_stmt *lanes;  /* the latest task for the Vector pipe */
} loop_survey;

static void survey_row(void *context, const jm_ref *ref, jm_effect effect)
{
    loop_survey *self = context;
    const splitter *owner = self->splitter;
    const jm_buffer *storage = ref->buffer->storage;
    self->has_own_row |= is_halved(owner, ref) && is_own_row(self->loop, ref);
    self->is_sound &= jm_space_owner(storage->space) != JM_CUBE;
    if (!(effect & JM_WRITES) || (is_halved(owner, ref) && is_own_row(self->loop, ref)))
        return;
    if (storage->space == JM_GM)
        self->is_sound &= effect == JM_ATOMIC || jm_ref_depends_on(&owner->facts, ref, self->loop->var);
    else
        self->must_be_private[storage->id] = true;
}

/* The scalar units of two cores must not store into one cache line. */
static bool keeps_lines_apart(const loop_survey *self, const jm_ref *element)
{
    const splitter *owner = self->splitter;
    jm_linear offset = jm_linear_of(&owner->facts, jm_offset(owner->module, element));
    int64_t trips = 0, stride = jm_factor_of(&offset, self->loop->var) % 64;
    jm_is_const(self->loop->value, &trips);
    return trips / 2 % 64 * stride * jm_size_of(element->buffer->dtype) % 64 == 0;
}

static bool survey_stmt(void *context, jm_stmt *stmt)
{
    loop_survey *self = context;
    if (stmt->kind == JM_TASK && stmt->task == JM_TASK_LANES)
        self->lanes = stmt;
    if (stmt->kind == JM_STORE && stmt->ref->buffer->space == JM_GM &&
        !(self->lanes && jm_contains(self->lanes, stmt)))
        self->is_sound &= keeps_lines_apart(self, stmt->ref);
    self->is_sound &= stmt->kind != JM_ASSIGN || stmt->var->id > self->loop->var->id;
    self->is_sound &= stmt->kind != JM_BREAK && !jm_has_form(stmt, JM_FORM_DEBUG);
    return true;
}

static bool is_shared_loop(splitter *self, jm_stmt *loop)
{
    if (loop->kind == JM_TASK && loop->task == JM_TASK_LANES)
        self->lanes = loop;
    if (loop->kind != JM_FOR || self->loop || !jm_equals(loop->start, 0))
        return false;
    loop_survey survey = {
        self,       loop, false, true, JM_NEW_ARRAY(self->module->arena, bool, self->module->buffers.count),
        self->lanes};
    jm_visit_block(&(jm_visitor){&survey, .stmt = survey_stmt, .ref = survey_row}, &loop->body);
    bool is_shared = survey.has_own_row && survey.is_sound;
    JM_EACH (item, self->kernel->buffers)
        if (is_shared && survey.must_be_private[(*item)->id])
            is_shared = !jm_reads_before_writing(&self->facts, loop->body.first, NULL, *item) &&
                        !jm_is_read_after(&self->facts, &self->kernel->body, loop, *item);
    return is_shared;
}

/* ---- Deciding ---- */

static cut cut_of(const splitter *self, const jm_ref *ref)
{
    for (int d = 0; d < ref->buffer->rank; d++) {
        cut result = {d, 0, jm_linear_of(&self->facts, ref->start[d])};
        if (!self->loop && d == cut_dimension(self, ref)) {
            result.extent = cut_extent(self, ref);
            return result;
        }
        if (self->loop && jm_factor_of(&result.start, self->loop->var) == 1) {
            jm_linear row = jm_linear_of(&self->facts, jm_use(self->module, self->loop->var));
            result.extent = jm_add_linear(&result.start, &row, -1) ? self->loop->value->value.i : 0;
            return result;
        }
    }
    return (cut){0};
}

/* Whether both give every element to the same core. */
static bool cuts_agree(const cut *a, const cut *b)
{
    jm_linear shift = a->start;
    bool agree = a->extent && a->extent == b->extent && a->dimension == b->dimension &&
                 jm_add_linear(&shift, &b->start, -1) && shift.constant % a->extent == 0;
    for (int i = 0; agree && i < shift.count; i++)
        agree = shift.terms[i].factor % a->extent == 0;
    return agree;
}

static void note_gm(splitter *self, const jm_ref *ref, jm_effect effect, bool is_shared)
{
    tensor_use *use = &self->uses[ref->buffer->storage->id];
    cut own = is_shared ? cut_of(self, ref) : (cut){0};
    use->has_atomics |= effect == JM_ATOMIC;
    use->effects |= effect == JM_ATOMIC ? 0 : effect;
    use->is_whole |= !is_shared;
    if (self->loop) { /* rows that the data chooses may be any core's */
        jm_linear offset = jm_linear_of(&self->facts, jm_offset(self->module, ref));
        use->has_other_cuts |= !jm_factor_of(&offset, self->loop->var);
    }
    if (!use->count++)
        use->first = own;
    else if (own.extent || use->first.extent)
        use->has_other_cuts |= !cuts_agree(&use->first, &own);
}

static void constrain_ref(void *context, const jm_ref *ref, jm_effect effect)
{
    splitter *self = context;
    if (ref->buffer->space == JM_GM)
        note_gm(self, ref, effect, self->loop);
    if (!is_halved(self, ref) || is_own_row(self->loop, ref))
        return;
    keep_whole(self, ref->buffer);
    self->is_row_buffer[ref->buffer->id] = self->loop && effect & JM_WRITES;
}

static void constrain_block(splitter *self, const jm_block *block)
{
    jm_visitor visitor = {self, .ref = constrain_ref};
    for (jm_stmt *stmt = block->first; stmt; stmt = stmt->next) {
        bool is_shared = is_shared_op(self, stmt);
        for (int i = 0; is_shared && i < stmt->arg_count; i++) {
            const jm_ref *ref = stmt->args[i].ref;
            jm_visit_expr(&visitor, stmt->args[i].expr);
            if (ref)
                jm_visit_expr(&visitor, jm_offset(self->module, ref));
            if (ref && ref->buffer->space == JM_GM)
                note_gm(self, ref, jm_effect_on(stmt, i), true);
        }
        if (!is_shared && (stmt->kind != JM_OP || is_vector_op(stmt)))
            jm_visit_parts(&visitor, stmt);
        jm_stmt *outer = self->loop;
        self->loop = is_shared_loop(self, stmt) ? stmt : outer;
        constrain_block(self, &stmt->body);
        constrain_block(self, &stmt->otherwise);
        self->loop = outer;
    }
}

/* Two cores would race where one reads, or adds to, what the other writes. */
static bool would_race(const splitter *self)
{
    for (const tensor_use *use = self->uses; use < self->uses + self->module->buffers.count; use++)
        if ((use->is_whole || use->has_other_cuts) &&
            (use->has_atomics ? use->effects != 0 : use->effects == JM_MODIFIES))
            return true;
    return false;
}

/* ---- Rewriting ---- */

static const jm_expr *own_start(jm_module *module, int64_t half)
{
    return jm_with(module, JM_FN_MUL, jm_builtin_value(module, JM_VECTOR_ID), half);
}

static const jm_ref *own_half(const splitter *self, const jm_ref *ref)
{
    int d = cut_dimension(self, ref);
    int64_t half = ref->extent[d]->value.i / 2;
    jm_ref *part = jm_copy_ref(self->module, ref);
    part->extent[d] = jm_int(self->module, half);
    if (!is_halved(self, ref))
        part->start[d] = jm_add(self->module, ref->start[d], own_start(self->module, half));
    return part;
}

static void rebase_row(void *context, jm_ref *ref)
{
    const splitter *self = context;
    if (is_halved(self, ref))
        ref->start[0] =
            jm_sub(self->module, ref->start[0], own_start(self->module, rows_of(ref->buffer) / 2));
}

static bool writes_gm(const jm_stmt *stmt)
{
    const jm_ref *target = stmt->kind == JM_STORE                   ? stmt->ref
                           : is_vector_op(stmt) && jm_is_copy(stmt) ? stmt->args[0].ref
                                                                    : NULL;
    return target && target->buffer->space == JM_GM && (stmt->kind == JM_OP || jm_reads_memory(stmt->value));
}

static void warn_if_unadjusted(jm_module *module, const jm_stmt *op)
{
    jm_form form = jm_ops[op->op].form;
    bool has_whole_count = form == JM_FORM_CONVERT &&
                           !(op->count && !jm_same_expr(op->count, jm_ref_size(module, op->args[0].ref)));
    if (has_whole_count || form == JM_FORM_BROADCAST || form == JM_FORM_SELECT || op->op == JM_OP_SIGMOID)
        jm_fix(jm_warn(module, op->loc,
                       "with threads=2 upstream halves the buffers of this `%s`, but not its sizes",
                       jm_ops[op->op].text),
               "use threads=1, or share the work by `vid` yourself");
}

static bool share(void *context, jm_block *block, jm_stmt *stmt)
{
    splitter *self = context;
    jm_module *module = self->module;
    if (is_shared_op(self, stmt)) {
        warn_if_unadjusted(module, stmt);
        for (int i = 0; i < stmt->arg_count; i++)
            if (stmt->args[i].ref && !is_shared_row(stmt, i))
                stmt->args[i].ref = own_half(self, stmt->args[i].ref);
        stmt->count = NULL;
    } else if (is_shared_loop(self, stmt)) {
        int64_t half = stmt->value->value.i / 2;
        jm_rewrite_block(&(jm_rewriter){module, self, .ref = rebase_row}, &stmt->body);
        stmt->start = jm_cast(module, stmt->var->dtype, own_start(module, half));
        stmt->value = jm_with(module, JM_FN_ADD, stmt->start, half);
        return false;
    } else if (writes_gm(stmt)) {
        jm_wrap(module, block, stmt, JM_IF)->value =
            jm_with(module, JM_FN_EQ, jm_builtin_value(module, JM_VECTOR_ID), 0);
    }
    return true;
}

static void decide(splitter *self)
{
    JM_EACH (item, self->kernel->buffers)
        self->is_halved[(*item)->id] = (*item)->space == JM_UB && rows_of(*item) % 2 == 0;
    JM_EACH (item, self->kernel->buffers)
        if ((*item)->storage != *item)
            self->is_halved[(*item)->id] = self->is_halved[(*item)->storage->id] = false;
    do {
        self->changed = false;
        memset(self->uses, 0, (size_t)self->module->buffers.count * sizeof *self->uses);
        constrain_block(self, &self->kernel->body);
    } while (self->changed);
}

void jm_pass_split_vectors(jm_module *module, jm_kernel *kernel)
{
    if (!kernel->splits_vectors)
        return;
    kernel->splits_vectors = false;
    int count = module->buffers.count;
    splitter self = {module,
                     kernel,
                     jm_gather_facts(module, kernel),
                     .is_halved = JM_NEW_ARRAY(module->arena, bool, count),
                     .is_row_buffer = JM_NEW_ARRAY(module->arena, bool, count),
                     .uses = JM_NEW_ARRAY(module->arena, tensor_use, count)};
    decide(&self);
    JM_EACH (item, kernel->buffers)
        if ((*item)->space == JM_UB && !self.is_halved[(*item)->id] && !self.is_row_buffer[(*item)->id] &&
            rows_of(*item) > 1)
            jm_fix(jm_warn(module, (*item)->loc,
                           "with threads=2 upstream gives each Vector core half of `%s`, but this kernel "
                           "does not use it row by row",
                           (*item)->name),
                   "use threads=1, or share the work by `vid` yourself");
    if (would_race(&self)) {
        jm_fix(jm_warn(module, kernel->loc,
                       "with threads=2 one Vector core would use what the other writes to a tensor, so Jumar "
                       "runs this kernel on one; upstream would race"),
               "use threads=1");
        kernel->vectors = 1;
        return;
    }
    jm_edit_block(&kernel->body, share, &self);
    JM_EACH (item, kernel->buffers)
        if (self.is_halved[(*item)->id])
            (*item)->shape[0] = jm_int(module, rows_of(*item) / 2);
}
